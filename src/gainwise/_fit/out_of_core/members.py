"""The members that learn from all the cases: counts from sums over chunks, and trees from a byte for each value."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import BoolVector, FloatVector, IntVector
from gainwise._base.notes import note, progress
from gainwise._base.threads import thread_count
from gainwise._data.cases import Cases
from gainwise._data.population import Population
from gainwise._fit.out_of_core.folds import FoldAssignment
from gainwise._models.additive.counting import count, counted_model
from gainwise._models.binning.bins import Bins
from gainwise._models.binning.placement import Binned, Outcomes, outcomes_of
from gainwise._models.boosting.growing import Growth, Regrowth, boost, growths_for
from gainwise._models.folds import Fold
from gainwise._models.members import Member
from gainwise._models.model import Model
from gainwise._models.outcomes import sampling_rates
from gainwise._models.sample import Sample, TextFeature

_MOST_WATCHED = 200_000
_MOST_TREES = 1_600
# The best number of rounds grows about as this power of the cases.
_ROUNDS_POWER = 0.4
# The folds' trees learn from at most this many cases in all, which bounds their time.
MOST_IN_FOLDS = 4_000_000


@dataclass(frozen=True, eq=False)
class _Codes(TextFeature):
    """A column that is in its bins already."""

    def binned(self, bins: Bins) -> IntVector:
        return self.values


@dataclass(frozen=True, eq=False)
class ChunkedCases:
    population: Population
    assignment: FoldAssignment
    by_class: FloatVector  # how many there are
    room: int  # for so many cases as bins
    cure: str  # for too little room

    def counted(self, name: str, columns: tuple[Bins, ...], *, cells: bool) -> Member:
        progress("Counting")
        by_part = self.population.total(partial(_counts_by_part, self.assignment, columns, cells), None)
        *folds, final = (counted_model(columns, reduce(operator.add, by_part[x])) for x in self.assignment.training)
        return Member(name, folds, lambda: final)

    def boosted(self, name: str, data: Binned, plan: Sequence[Fold], seed: int) -> Member:
        progress("Gathering cases for the trees")
        rates = sampling_rates(self.by_class, self.room)
        chunks = list(self.population.stream(partial(_as_bins, self.assignment, data.bins, rates)))
        *trainings, everyone = self.assignment.training
        if rates.min() < 1:
            note(f"The trees learned from a stratified sample of {sum(map(len, chunks)):,}.{self.cure}")

        most = min(MOST_IN_FOLDS, self.room) // len(plan)
        parts = [_binned(data, _joined(chunks, training, most)) for training in trainings]
        held = [_joined(chunks, np.arange(len(everyone)) == k, _MOST_WATCHED) for k in range(len(plan))]
        largest = max((part.outcomes for part in parts), key=lambda outcomes: len(outcomes.labels))
        folds, stopped = boost(data, parts, held, plan, _growth(data, largest, seed))
        wanted = round(stopped.rounds * (sum(map(len, chunks)) / len(largest.labels)) ** _ROUNDS_POWER)

        def final() -> Model:
            training = _binned(data, _joined(chunks, everyone, None))
            chunks.clear()
            growth = _growth(data, training.outcomes, seed)
            # LightGBM's deterministic mode gives the same trees on any number of threads, if it works by column.
            threaded = {"num_threads": thread_count(), "force_row_wise": False, "force_col_wise": True}
            return Regrowth(
                training, replace(growth, settings=growth.settings | threaded), min(growth.rounds, wanted)
            )()

        return Member(name, folds, final)


def _as_bins(assignment: FoldAssignment, columns: tuple[Bins, ...], rates: FloatVector, cases: Cases) -> Sample:
    """The draws are the sample's, so these cases include it."""
    truth, weights, _ = assignment.outcomes.read(cases)
    features = tuple(_Codes(bins.name, (), bins.read(cases)) for bins in columns)
    sample = Sample(features, truth, len(rates), weights, folds=assignment.of_cases(cases))
    return sample.take(assignment.outcomes.sampled(rates, assignment.seed, cases))


def _counts_by_part(assignment: FoldAssignment, columns: tuple[Bins, ...], cells: bool, cases: Cases) -> NDArray[Any]:
    classes = len(assignment.outcomes.table.classes)
    sample = _as_bins(assignment, columns, np.ones(classes), cases)
    parts = (sample.take(np.asarray(sample.folds == part)) for part in range(assignment.folds + 1))
    # An array of objects adds up element by element.
    return np.array([count(columns, x.codes(columns), x.truth, x.weights, classes, cells=cells) for x in parts], object)


def _joined(chunks: list[Sample], parts: BoolVector, most: int | None) -> Sample:
    """The cases of some parts, or about so many of them. Without `most`, all the cases."""
    if most is not None:
        rows = [np.flatnonzero(parts[np.asarray(chunk.folds)]) for chunk in chunks]
        *starts, total = np.cumsum([0, *map(len, rows)])
        step = total // most + 1
        # The stride runs on across chunks, so that their size changes nothing.
        chunks = [chunk.take(at[-start % step :: step]) for chunk, at, start in zip(chunks, rows, starts, strict=True)]
    first = chunks[0]
    features = tuple(
        _Codes(feature.name, (), np.concatenate([chunk.features[at].values for chunk in chunks]))
        for at, feature in enumerate(first.features)
    )
    weights = None if first.weights is None else np.concatenate([np.asarray(chunk.weights) for chunk in chunks])
    return Sample(features, np.concatenate([chunk.truth for chunk in chunks]), first.class_count, weights)


def _binned(placed: Binned, sample: Sample) -> Binned:
    outcomes = outcomes_of(sample)
    columns = (
        replace(column, codes=codes, sizes=np.bincount(codes, outcomes.weights, column.bins.size).astype(np.float64))
        for column, codes in zip(placed.columns, sample.codes(placed.bins), strict=True)
    )
    return Binned(outcomes, tuple(columns))


def _growth(data: Binned, outcomes: Outcomes, seed: int) -> Growth:
    """As for the sample, but many cases pay for more rounds, a look at every column, and firmer shrinkage."""
    usual = growths_for(data, seed)[0]
    by_class = np.bincount(outcomes.labels)
    rounds = max(usual.rounds, _MOST_TREES // len(data.outcomes.present))
    settings = {
        "learning_rate": min(max(float(np.clip(0.1 * (by_class.sum() / 500_000) ** 0.3, 0.1, 0.12)), 40 / rounds), 0.3),
        # A leaf with little of the rarest class in it is mostly noise.
        "lambda_l2": 2 * float(by_class.min()) ** 0.5,
        "feature_fraction_bynode": 1.0,
    }
    return Growth(rounds, usual.settings | settings)
