"""Two ways to find a latent class model's components: expectation-maximisation, and the leaves of trees."""

import heapq
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._core.calibrator import softmax
from gainwise._models.additive.smoothing import Histograms, unit
from gainwise._models.latent.mixture import LatentClasses

_ROUNDS = 16
_SHARED_ROUNDS = 4
_MOST_LEAVES = 16
_TREES = 6
_MOST_COMPONENTS = 128


def uninformative(cases: Histograms, measured: int) -> LatentClasses:
    """Results that say nothing of the class: what any other model has to beat."""
    shares = cases.pooled.repeat(cases.classes, axis=2)
    return cases.mixture(np.arange(cases.classes), np.ones(cases.classes), shares, measured)


def independent(cases: Histograms, measured: int) -> LatentClasses:
    """One component a class: naive Bayes."""
    return cases.mixture(np.arange(cases.classes), np.ones(cases.classes), cases.by_class, measured)


def averaged(models: Sequence[LatentClasses]) -> LatentClasses:
    """One model with all their components, in which each has the same say before any result."""
    return replace(
        models[0],
        owners=np.concatenate([model.owners for model in models]),
        shares=np.concatenate([model.shares / len(models) for model in models]),
        likelihoods=tuple(map(np.hstack, zip(*(model.likelihoods for model in models), strict=True))),
    )


def latent(cases: Histograms, measured: int, kinds: int, seed: int, *, shared: bool = False) -> LatentClasses:
    """Each class has the same latent kinds of case, and departs from their common effect as far as the cases show.

    With `shared` it never departs, much as linear discriminant analysis pools one covariance. That suits few cases.
    """
    classes = cases.classes
    resemblance = _clusters(cases, kinds, seed)
    members = [np.flatnonzero(cases.truth == c) for c in range(classes)]
    parts = [cases.indicators[rows] for rows in members]
    turned = [part.T.tocsr() for part in parts]
    for _ in range(_SHARED_ROUNDS if shared else _ROUNDS):
        masses = [resemblance[rows] * cases.weights[rows, None] for rows in members]
        counts = np.stack([matrix @ mass for matrix, mass in zip(turned, masses, strict=True)], axis=1)
        sizes = np.array([mass.sum(axis=0) for mass in masses])
        # A rare class takes the others' shares of the kinds.
        sizes = sizes + kinds * (sizes.sum(axis=0) + 1e-3) / sizes.sum()
        counts = counts.reshape(len(cases.columns), cases.width, classes, kinds)
        shares = _without_interaction(cases, counts)
        if shared:
            sizes = np.outer(sizes.sum(axis=1), sizes.sum(axis=0)) / sizes.sum()
        else:
            shares = cases.shrunk(counts.reshape(shares.shape), shares, classes + kinds - 1)
        logs = np.log(np.maximum(shares, 1e-300)).reshape(-1, classes, kinds)
        for c, (rows, part) in enumerate(zip(members, parts, strict=True)):
            resemblance[rows] = softmax(part @ logs[:, c] + np.log(sizes[c])) if len(rows) else 0
    return cases.mixture(np.repeat(np.arange(classes), kinds), sizes.ravel(), shares, measured)


def _without_interaction(cases: Histograms, counts: FloatMatrix) -> FloatMatrix:
    """From `counts[column, bin, class, kind]`: each component's shares by a log-linear model."""
    totals = counts.sum(axis=1, keepdims=True) + 1e-9
    by_class = cases.by_class[..., None] * totals.sum(axis=3, keepdims=True)
    by_kind = cases.shrunk(counts.sum(axis=2), cases.pooled, 1)[:, :, None] * totals.sum(axis=2, keepdims=True)
    fitted = cases.pooled[..., None] * totals
    for _ in range(3):  # iterative proportional fitting
        for target, axis in ((by_kind, 2), (by_class, 3), (totals, 1)):
            fitted *= target / np.maximum(fitted.sum(axis=axis, keepdims=True), 1e-300)
    return unit(fitted.reshape(*counts.shape[:2], -1))


def _clusters(cases: Histograms, kinds: int, seed: int) -> FloatMatrix:
    """A start: k-means on the leading principal components of the ranks' departures from their class's mean."""
    known = cases.codes >= 0
    ranks = cases.basis[np.arange(len(cases.columns)), 0, np.maximum(cases.codes, 0)]
    means = np.einsum("jb,jbc->cj", cases.basis[:, 0], cases.by_class)
    residuals = (ranks - means[cases.truth]) * known
    shares = cases.weights / cases.weights.sum()
    residuals /= np.sqrt(shares @ residuals**2 + 1e-9)
    variances, directions = np.linalg.eigh((residuals.T * shares) @ residuals)
    # Directions count as far as columns share them.
    points = residuals @ (directions * np.sqrt(np.maximum(variances - 0.8, 0.02) / np.maximum(variances, 1e-3)))
    random = np.random.default_rng(seed)
    centres = points[random.choice(len(points), kinds, p=shares)] + 0.1 * random.normal(size=(kinds, points.shape[1]))
    for _ in range(6):
        nearest = np.eye(kinds)[(points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)]
        masses = nearest.T * shares
        centres = (masses @ points + 1e-9 * centres) / (masses.sum(axis=1, keepdims=True) + 1e-9)
    return np.asarray(0.98 * nearest + 0.02 / kinds)


def leaves(cases: Histograms, measured: int, seed: int) -> LatentClasses:
    """A generative forest (Correia, Peharz and de Campos, 2020): a component for each class in each leaf."""
    random = np.random.default_rng(seed)
    classes = cases.classes
    owners = [np.arange(classes)]
    masses = []
    boxes = []
    trees = 0
    while trees < _TREES and (not trees or sum(map(len, owners)) * (trees + 1) / trees <= _MOST_COMPONENTS):
        # The Bayesian bootstrap, for merged cases.
        for reach, box in _grown(cases, random.gamma(cases.weights), random):
            mass = np.eye(classes)[cases.truth] * (reach * cases.weights)[:, None]
            present = np.flatnonzero(mass.sum(axis=0) > 0.5)
            owners.append(present)
            masses.append(mass[:, present])
            boxes.append(np.repeat(box[:, :, None], len(present), axis=2))
        trees += 1
    mass = np.hstack(masses)
    owner = np.concatenate(owners)
    box = np.dstack(boxes)
    counts = cases.counts(mass) * box
    expected = unit(cases.by_class[:, :, owner[classes:]] * box)
    shares = unit(cases.shrunk(counts, expected, classes) * box)
    # Naive Bayes stays in as a few cases of each class, so that no result is impossible.
    sizes = np.concatenate([np.full(classes, 2.0 * trees), mass.sum(axis=0)])
    return cases.mixture(owner, sizes, np.dstack([cases.by_class, shares]), measured)


def _grown(
    cases: Histograms, weights: FloatVector, random: np.random.Generator
) -> list[tuple[FloatVector, FloatMatrix]]:
    """Each leaf of one tree: how far each case is in it, and `[column, bin]`, the bins that it holds."""
    by_class = np.eye(cases.classes)[cases.truth] * weights[:, None]
    waiting: list[tuple[float, int, int, FloatVector, FloatVector, FloatMatrix]] = []
    numbers = iter(range(4 * _MOST_LEAVES))

    def offer(reach: FloatVector, box: FloatMatrix) -> None:
        gain, column, left = _best_split(cases, cases.counts(by_class * reach[:, None]) * box[:, :, None], random)
        heapq.heappush(waiting, (-gain, next(numbers), column, left, reach, box))

    offer(np.ones(len(weights)), np.ones((len(cases.columns), cases.width)))
    while len(waiting) < _MOST_LEAVES and -waiting[0][0] > cases.classes + 2:
        _, _, column, left, reach, box = heapq.heappop(waiting)
        codes = cases.codes[:, column]
        known = codes >= 0
        goes_left = left[np.maximum(codes, 0)]
        # A case without the value goes both ways, as the others of its class do.
        totals = by_class.T @ np.column_stack([reach * known * goes_left, reach * known])
        goes_left = np.where(known, goes_left, ((totals[:, 0] + 0.01) / (totals[:, 1] + 0.02))[cases.truth])
        for side, bins in ((goes_left, left), (1 - goes_left, 1 - left)):
            narrower = box.copy()
            narrower[column] *= bins
            offer(reach * side, narrower)
    return [(reach, box) for *_, reach, box in waiting]


def _best_split(cases: Histograms, counts: FloatMatrix, random: np.random.Generator) -> tuple[float, int, FloatVector]:
    """The log likelihood that it gains, its column, and the bins that go left."""
    order: IntVector = np.tile(np.arange(cases.width), (len(counts), 1))
    if (text := np.array([bins.kind == "text" for bins in cases.columns])).any():
        rates = counts[text][:, :, random.integers(cases.classes)] / (counts[text].sum(axis=2) + 1e-9)
        order[text] = np.argsort(rates, axis=1, kind="stable")
    left = np.cumsum(np.take_along_axis(counts, order[:, :, None], axis=1), axis=1)
    gains = _log_likelihood(left) + _log_likelihood(left[:, -1:] - left) - _log_likelihood(left[:, -1:])
    column, cut = np.unravel_index(gains.argmax(), gains.shape)
    return (
        float(gains[column, cut]),
        int(column),
        np.isin(np.arange(cases.width), order[column, : cut + 1]).astype(float),
    )


def _log_likelihood(counts: FloatMatrix) -> FloatMatrix:
    counts = np.maximum(counts, 1e-12)
    return np.asarray((counts * np.log(counts / counts.sum(axis=2, keepdims=True))).sum(axis=2))
