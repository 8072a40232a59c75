"""A tally of every case, with a random sample of bounded size for the figures that sums cannot give."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._base.notes import note
from gainwise._base.sums import added
from gainwise._base.text import counted
from gainwise._core.draws import lowest_draws, uniform_draws
from gainwise._evaluation.breakdown import SegmentKey, rows_by_segment
from gainwise._evaluation.by_period import Periods, PeriodSums
from gainwise._evaluation.tally import EvaluationCases, Tally

# Calibration and a report's what-if figures use at most about this many cases.
MOST_KEPT = 200_000


@dataclass(frozen=True, eq=False)
class SampledTally:
    """Each case has a random number, and each class keeps its lowest, so samples merge as the sums do."""

    tally: Tally
    kept: EvaluationCases
    draws: FloatVector
    unknown: int  # cases left out for want of an outcome
    segments: Mapping[SegmentKey, Tally]
    most: int
    periods: Mapping[int, PeriodSums]

    @classmethod
    def of(
        cls,
        cases: EvaluationCases,
        unknown: int,
        start: int = 0,
        rates: FloatVector | None = None,
        most: int | None = None,
        calendar: Periods | None = None,
    ) -> Self:
        """`start` numbers the cases apart from other chunks'. `rates` bound the share of each class that is kept."""
        # The complement keeps these draws apart from a randomised rule's.
        draws = uniform_draws(~0, start + np.arange(len(cases)))
        rows = slice(None) if rates is None else draws < rates[cases.truth]
        segments = {key: Tally.of(cases.take(members)) for key, members in rows_by_segment(cases.segments)}
        most = most or MOST_KEPT
        return cls(
            Tally.of(cases),
            *_lowest(cases.take(rows), draws[rows], most),
            unknown,
            segments,
            most,
            calendar.sums(cases) if calendar else {},
        )

    def __add__(self, other: "SampledTally") -> "SampledTally":
        kept, draws = _lowest(self.kept + other.kept, np.r_[self.draws, other.draws], self.most)
        segments = added(self.segments, other.segments)
        return SampledTally(
            self.tally + other.tally,
            kept,
            draws,
            self.unknown + other.unknown,
            segments,
            self.most,
            added(self.periods, other.periods),
        )

    def closed(self) -> "SampledTally":
        """Once every chunk has been added, scattered groups are whole."""
        segments = {key: segment.closed() for key, segment in self.segments.items()}
        return replace(self, tally=self.tally.closed(), kept=replace(self.kept, scattered=False), segments=segments)

    def sample(self) -> EvaluationCases:
        """The kept cases, weighted to stand for all."""
        kept = self.kept
        if len(kept) == self.tally.cases:
            return kept
        note(f"Calibration is measured on a random sample of {counted(len(kept), 'case')}.")
        shortfall = self.tally.gain.totals[0][kept.truth] / kept.class_shares[kept.truth]
        return replace(kept, weights=kept.shares * shortfall)


def keeping_rates(by_class: FloatVector) -> FloatVector:
    """The share of each class that chunks need keep, given how many cases there are in all."""
    per_class = MOST_KEPT if by_class.sum() <= MOST_KEPT else MOST_KEPT // len(by_class)
    return np.minimum(1, per_class / np.maximum(by_class, 1))


def _lowest(cases: EvaluationCases, draws: FloatVector, size: int) -> tuple[EvaluationCases, FloatVector]:
    if len(cases) <= size:
        return cases, draws
    most = size // len(cases.table.classes)
    keep = np.zeros(len(cases), dtype=bool)
    for true_class in np.flatnonzero(np.bincount(cases.truth)):
        rows = np.flatnonzero(cases.truth == true_class)
        keep[rows[lowest_draws(draws[rows], most)]] = True
    return cases.take(np.flatnonzero(keep)), draws[keep]
