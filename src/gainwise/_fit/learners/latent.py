"""Choosing the latent class model by which a plan looks ahead."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector
from gainwise._base.notes import progress
from gainwise._base.reuse import reusable
from gainwise._base.threads import in_threads
from gainwise._core.cases import case_weights
from gainwise._core.price_list import PriceList
from gainwise._models.additive.smoothing import Histograms
from gainwise._models.binning.bins import MISSING_BIN
from gainwise._models.folds import Fold
from gainwise._models.latent.components import averaged, independent, latent, leaves, uninformative
from gainwise._models.latent.mixture import LatentClasses
from gainwise._models.latent.sharpening import sharpened
from gainwise._models.sample import Sample
from gainwise._models.source import Encoded

_KINDS = (3, 8, 20)  # latent kinds of case to try, for as long as more predict better
_SHARED_KINDS = 8
_CASES_A_COMPONENT = 60
# How far sharpening may tilt a model. One component a class counts more evidence twice, so it needs more room.
_SPREAD, _SPREAD_ALONE = 0.15, 0.3
# In log loss, summed over cases. One component a class is the steadiest, so another must beat it by more than luck.
_HEAD_START = 6.0
_FEWEST_TO_CHOOSE = 1_000  # cases. With fewer, validation cannot tell the families apart, and their average does best.
_MOST_COMPONENTS = 160
_MOST_LEARNED = 60_000  # cases from which a model is learned
_MOST_JUDGING = 4_000  # of a fold's held cases, to compare models

Family = Callable[[Histograms, int], LatentClasses]


@dataclass(frozen=True, eq=False)
class Task:
    """Shuffled cases. The sample's features are the measured columns, and then any that bear on their results."""

    sample: Sample
    prices: PriceList
    prior: FloatVector | None
    opening: FloatMatrix | None  # each case's probabilities before any test, from a model that had not seen it
    seed: int
    closing: FloatMatrix | None = None  # the same once every result is known

    def encoded(self, mixture: LatentClasses, rows: IntVector) -> Encoded:
        codes = mixture.encode_sample(self.sample.take(rows))
        return mixture.with_probabilities(codes, *(x if x is None else x[rows] for x in (self.opening, self.closing)))

    def weights(self, rows: IntVector) -> FloatVector:
        stated = self.sample.weights
        return case_weights(self.sample.truth[rows], None if stated is None else stated[rows], self.prior)


@reusable
def best_mixtures(
    task: Task, folds: Sequence[Fold], trainings: list[IntVector], inner_folds: list[Sequence[int]]
) -> tuple[list[LatentClasses], BoolVector]:
    """For each training set, the model of the family that best predicted its inner folds' held cases.

    Also whether the tests' results predicted those cases better than no results did.
    """
    sample = task.sample
    measured = len(task.prices.columns)
    cases = [Histograms.of(sample.take(_at_most(sample.truth, rows))) for rows in trainings]

    def fitted(family: Family, k: int) -> LatentClasses:
        prior = replace(sample, features=()).take(trainings[k]).class_shares() if task.prior is None else task.prior
        return family(cases[k], measured).with_prior(prior)

    families: list[Family] = []
    models: list[list[LatentClasses]] = []
    losses: list[list[float]] = []

    def attempt(family: Family) -> float:
        progress("Modelling the tests", len(families), len(_KINDS) + 4)
        families.append(family)
        models.append(list(in_threads(partial(fitted, family), range(len(folds)), size=len(sample))))
        losses.append([_log_loss(task, model, fold.held) for model, fold in zip(models[-1], folds, strict=True)])
        return sum(losses[-1])

    most = max(_MOST_COMPONENTS // sample.class_count, 1)
    one_each = partial(_one_each, seed=task.seed)
    shared = partial(_latent, kinds=min(_SHARED_KINDS, most), seed=task.seed, shared=True)
    forest = partial(leaves, seed=task.seed)
    attempt(uninformative)
    if len(sample) < _FEWEST_TO_CHOOSE:
        attempt(lambda *given: averaged([family(*given) for family in (one_each, shared, forest)]))
    else:
        best = attempt(one_each)
        attempt(shared)
        for kinds in _KINDS:
            affordable = kinds <= most and kinds * sample.class_count * _CASES_A_COMPONENT <= len(sample)
            loss = attempt(partial(_latent, kinds=kinds, seed=task.seed)) if affordable else np.inf
            if loss >= best - _HEAD_START:
                break
            best = loss
        attempt(forest)
    totals = np.array([np.array(losses)[:, list(fold)].sum(axis=1) for fold in inner_folds])
    informative = totals[:, 1:].min(axis=1) < totals[:, 0]
    totals[:, 0] = np.inf
    totals[:, 1] -= _HEAD_START
    chosen = totals.argmin(axis=1).tolist()
    final = fitted(families[chosen[-1]], len(folds))
    return [*(models[at][k] for k, at in enumerate(chosen[:-1])), final], informative


def closes_better(closed: Task, task: Task, folds: Sequence[Fold], mixtures: Sequence[LatentClasses]) -> bool:
    """Whether the closing model predicted the held cases that have every result better than the mixtures did."""
    pairs = list(zip(mixtures, folds, strict=False))
    with_it, without = (sum(_log_loss(x, model, fold.held, (1,)) for model, fold in pairs) for x in (closed, task))
    return with_it < without - _HEAD_START / 3


def _one_each(cases: Histograms, measured: int, *, seed: int) -> LatentClasses:
    """Naive Bayes, sharpened until it is much like a logistic regression that can leave out any column."""
    return sharpened(independent(cases, measured), cases, seed, _SPREAD_ALONE)


def _latent(cases: Histograms, measured: int, *, kinds: int, seed: int, shared: bool = False) -> LatentClasses:
    return sharpened(latent(cases, measured, kinds, seed, shared=shared), cases, seed, _SPREAD)


def _at_most(truth: IntVector, rows: IntVector) -> IntVector:
    """Of very many shuffled rows, the first of each class. The prior is set apart, so the classes' sizes are free."""
    if len(rows) <= _MOST_LEARNED:
        return rows
    present = np.unique(truth[rows])
    return np.sort(np.concatenate([rows[truth[rows] == c][: _MOST_LEARNED // len(present)] for c in present]))


def _log_loss(task: Task, mixture: LatentClasses, rows: IntVector, shares: Sequence[float] = (1, 0.7, 0.4)) -> float:
    """With every result, and with random subsets of them, as a plan meets both."""
    rows = rows[:_MOST_JUDGING]
    random = np.random.default_rng(task.seed)
    encoded = task.encoded(mixture, rows)
    truth = task.sample.truth[rows]
    total = 0.0
    for share in shares:
        shown = random.random((len(task.prices), len(rows))) < share
        masked = [
            np.where(shown[t], codes, MISSING_BIN) for t, codes in zip(task.prices.test_of, encoded, strict=False)
        ]
        chances = mixture.probabilities([*masked, *encoded[len(masked) :]])[np.arange(len(rows)), truth]
        total -= len(rows) * float(task.weights(rows) @ np.log(np.maximum(chances, 1e-9)))
    return total
