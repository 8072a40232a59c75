"""Predictions for training cases, each made without that case, and a source that comes with them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np

from gainwise._base.arrays import Amounts, BoolVector, FloatMatrix, FloatVector, IntVector, amounts_at
from gainwise._base.notes import note
from gainwise._base.text import counted
from gainwise._core.calibrator import softmax
from gainwise._core.priors import shifted
from gainwise._models.folds import Fold
from gainwise._models.ordering import Shuffled
from gainwise._models.sample import Sample
from gainwise._models.source import Source

# Each case also trains the models that judge the others, and the final model is none of those, so the usual interval
# is too narrow (Bates, Hastie and Tibshirani, 2023). Chosen by simulation; see benchmarks/honesty.py.
LUCK_OF_TRAINING = 1.28


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Probabilities for some of the sample's rows, each made without that row, under the sample's own class shares."""

    rows: IntVector  # ascending; all of them unless validation is by time
    probabilities: FloatMatrix
    folds: IntVector  # each row's fold
    method: str  # completes "Measured by ...", such as "5-fold cross-validation"
    widening: float = 1.0  # of the intervals, for the luck of training
    source_of: Callable[[int], Source] | None = None  # each fold's, for cases that are not in memory
    # Under a plan of tests: what the policy got to see of the columns that it reads, and each case's record of tests.
    amounts: Amounts | None = None
    testing: FloatMatrix | None = None

    def take(self, kept: BoolVector) -> Self:
        arrays: dict[str, Any] = {name: x[kept] for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        return replace(self, amounts=self.amounts and amounts_at(self.amounts, kept), **arrays)


@dataclass(frozen=True, eq=False)
class Trained:
    model: Source  # its prior is the sample's class shares
    out_of_fold: OutOfFold | None  # None with folds=0
    description: str  # such as "naive Bayes, calibrated"

    def with_prior(self, prior: FloatVector | None) -> Self:
        if prior is None:
            return self
        if (found := self.out_of_fold) is not None:
            factors = prior / self.model.prior
            source_of = found.source_of

            def moved(fold: int) -> Source:
                source = cast(Callable[[int], Source], source_of)(fold)
                return source.with_prior(source.prior * factors / (source.prior @ factors))

            probabilities = shifted(found.probabilities, self.model.prior, prior)
            found = replace(found, probabilities=probabilities, source_of=source_of and moved)
        return replace(self, model=self.model.with_prior(prior), out_of_fold=found)


def gather_folds(
    mixed: Shuffled,
    plan: Sequence[Fold],
    source_of: Callable[[int], Source],
    asked: int,
    scores_of: Callable[[int], FloatMatrix] | None = None,
) -> OutOfFold:
    """`scores_of` gives the scores of one fold's held cases, where there is a quicker way than by its source."""

    def by_source(k: int) -> FloatMatrix:
        source = source_of(k)
        return source.scores(source.encode_sample(mixed.sample.take(plan[k].held)))

    sample = mixed.sample
    reported = [k for k, fold in enumerate(plan) if fold.reported]
    by_fold = [*map(scores_of or by_source, reported)]
    scores = np.empty((len(sample), *by_fold[0].shape[1:]))
    numbers = np.full(len(sample), -1)
    for number, k in enumerate(reported):
        rows = mixed.rows[plan[k].held]
        scores[rows] = by_fold[number]
        numbers[rows] = number
    method = method_of(sample, plan, asked)
    rows = np.flatnonzero(numbers >= 0)
    return OutOfFold(
        rows, softmax(scores[rows]), numbers[rows], method, LUCK_OF_TRAINING, lambda n: source_of(reported[n])
    )


def method_of(sample: Sample, plan: Sequence[Fold], asked: int) -> str:
    """It completes "Measured by ..."."""
    count = sum(fold.reported for fold in plan)
    if count < asked:
        units = "times" if sample.order is not None else "cases" if sample.groups is None else "groups"
        note(f"There are too few {units} for {asked} folds, so validation used {count}.")
    together = " on whole groups" if sample.grouped_by == "groups" else " with copies kept together"
    method = f"{count}-fold cross-validation" + ("" if sample.groups is None else together)
    if sample.order is not None:
        last = plan[-1]
        groups = sample.groups if sample.grouped_by == "groups" else None
        later = "cases" if groups is None or np.isin(groups[last.held], groups[last.training]).any() else "groups"
        method = f"validation on later {later}, in {counted(count, 'period')}"
    return method
