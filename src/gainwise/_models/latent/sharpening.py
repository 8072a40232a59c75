"""Tuning a latent class model toward telling the classes apart: a hybrid of generative and discriminative training.

A few components cannot hold all that the columns share, so they count some evidence twice. Tilts undo that.
"""

from dataclasses import replace

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector
from gainwise._core.calibrator import softmax
from gainwise._models.additive.smoothing import Histograms, unit
from gainwise._models.latent.mixture import LatentClasses

_STEPS = 20
_MOST_CASES = 8_000


def sharpened(model: LatentClasses, cases: Histograms, seed: int, spread: float) -> LatentClasses:
    """Each case is seen with all of its results, and with a random part of them.

    `spread` is the standard deviation of a tilt's prior.
    """
    from scipy.optimize import minimize
    from scipy.sparse import vstack

    # Merged cases are parted again: were each to hide the same results, which are hidden would tell the class.
    random = np.random.default_rng(seed)
    merged = cases.weights[:_MOST_CASES]
    copies = np.ceil(merged * min(1, _MOST_CASES / merged.sum()) - 1e-9).clip(1).astype(np.intp)
    rows = np.repeat(np.arange(len(merged)), copies)
    part = cases.indicators[rows].tocoo()
    shown = random.random(part.nnz) < random.uniform(0.2, 0.8, part.shape[0])[part.row]
    part.data *= shown | (part.col >= model.measured * cases.width)
    seen = vstack([cases.indicators[rows], part]).tocsr()
    seen.eliminate_zeros()
    turned = seen.T.tocsr()
    truth = np.tile(cases.truth[rows], 2)
    weights = np.tile((merged / copies)[rows], 2) / 2
    sizes = model.shares * (np.bincount(truth, weights, cases.classes) + 0.5)[model.owners]
    start = np.zeros((len(cases.columns), cases.width, len(sizes)))
    for at, table in enumerate(model.likelihoods):
        start[at, : len(table)] = table
    of_class = model.owners == truth[:, None]
    smooth = cases.basis[:, :1].transpose(0, 2, 1)
    # A step tilts one column in one class: along its ranks, or by a power of its likelihood ratios.
    logs = np.log((cases.by_class + 1e-9) / (cases.pooled + 1e-9))
    tilts = spread * np.stack([smooth.repeat(cases.classes, axis=2), 2 * logs])
    shape = (2, len(cases.columns), 1, cases.classes)

    def shares_at(steps: FloatVector) -> FloatMatrix:
        return unit(start * np.exp((steps.reshape(shape) * tilts).sum(axis=0).clip(-20, 20))[:, :, model.owners])

    def loss(steps: FloatVector) -> tuple[float, FloatVector]:
        shares = shares_at(steps)
        beliefs = softmax(seen @ np.log(shares + 1e-30).reshape(-1, len(sizes)) + np.log(sizes))
        right = (beliefs * of_class).sum(axis=1) + 1e-12
        pull = (turned @ (beliefs * (weights[:, None] - of_class * (weights / right)[:, None]))).reshape(start.shape)
        slope = (((pull - shares * pull.sum(axis=1, keepdims=True)) @ model.membership) * tilts).sum(axis=2)
        return float(steps @ steps / 2 - weights @ np.log(right)), slope.ravel() + steps

    found = minimize(
        loss, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options={"maxiter": _STEPS, "maxcor": 5}
    )
    return replace(cases.mixture(model.owners, model.shares, shares_at(found.x), model.measured), prior=model.prior)
