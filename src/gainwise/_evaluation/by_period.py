"""An evaluation's figures for each day, week or month."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector
from gainwise._base.bounds import FEWEST_UNITS
from gainwise._base.sums import Sums
from gainwise._core.gains import GainTable
from gainwise._core.limit_report import LimitReport, LimitUse
from gainwise._core.limit_set import Limits
from gainwise._core.periods import PERIODS, period_name, period_numbers
from gainwise._core.policy_tally import usage_sums, used_of
from gainwise._evaluation.breakdown import rows_by_code
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.tally import EvaluationCases, Tally

_MOST_KEPT = 2_000  # periods, the latest


@dataclass(frozen=True, eq=False)
class Periods:
    """How the cases are cut into periods, and the limits whose use each period shows."""

    every: str
    limits: Limits
    has_totals: bool = True  # whether the judged actions are all those that used a period's quota

    @classmethod
    def of(cls, limits: Limits, every: str | None = None) -> "Periods":
        """By default, the shortest period that a limit has, or else months."""
        return cls(every or min((str(x.period) for x in limits.per_period), key=PERIODS.index, default="month"), limits)

    def sums(self, cases: EvaluationCases) -> dict[int, "PeriodSums"]:
        parts = ((x, cases.take(rows)) for x, rows in rows_by_code(period_numbers(np.asarray(cases.times), self.every)))
        return {x: PeriodSums.of(some, self.limits) for x, some in parts}


@dataclass(frozen=True, eq=False)
class PeriodSums(Sums):
    tally: Tally
    usage: FloatMatrix
    outcomes: int  # the cases that have one

    @classmethod
    def of(cls, cases: EvaluationCases, limits: Limits) -> "PeriodSums":
        outcomes = int(np.count_nonzero(cases.assignment.follow_up)) if cases.assignment else len(cases)
        return cls(Tally.of(cases), usage_sums(limits, cases, cases.actions), outcomes)


@dataclass(frozen=True)
class PeriodFigures:
    """A period with very few outcomes shows none, so that nobody can be picked out."""

    period: str
    cases: int
    actions: tuple[float, ...]  # shares
    classes: tuple[float, ...] | None
    gain: Interval | None
    used: tuple[float | None, ...]  # for each constraint; of a limit per period, the total

    def uses(self, limits: Limits) -> tuple[LimitUse, ...]:
        return LimitReport(
            tuple(LimitUse(x, used, 0.0) for x, used in zip(limits.constraints, self.used, strict=False))
        ).stated

    def to_dict(self, table: GainTable, limits: Limits) -> dict[str, Any]:
        return {
            "period": self.period,
            "cases": self.cases,
            "actions": dict(zip(map(str, table.actions), self.actions, strict=True)),
            "classes": self.classes and dict(zip(map(str, table.classes), self.classes, strict=True)),
            "gain": self.gain and self.gain.to_dict(),
            "limits": [{"text": use.limit.text, "used": use.used} for use in self.uses(limits)],
        }


def period_figures(
    calendar: Periods, sums: Mapping[int, PeriodSums], scale: FloatVector, unknown: int
) -> Iterator[PeriodFigures]:
    """`scale` weighs each class as the whole evaluation does. The `unknown` cases were left out of the sums."""
    has_totals = calendar.has_totals and not unknown
    limits = calendar.limits
    for number in sorted(sums)[-_MOST_KEPT:]:
        tally, usage = sums[number].tally.closed(), sums[number].usage
        confusion = (tally.confusion * scale[:, None]).clip(0)
        confusion /= confusion.sum()
        shown = sums[number].outcomes >= FEWEST_UNITS
        totals = zip(limits.constraints, usage[:, 1].tolist(), used_of(limits, usage), strict=True)
        yield PeriodFigures(
            period_name(number, calendar.every),
            tally.cases,
            tuple(confusion.sum(axis=0).tolist()),
            tuple(confusion.sum(axis=1).tolist()) if shown else None,
            tally.gain.reweighed(scale).interval(None) if shown else None,
            tuple((total if has_totals else None) if limit.period else used for limit, total, used in totals),
        )
