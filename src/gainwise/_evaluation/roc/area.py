"""The area under the curve, with DeLong's interval and paired test.

The area is the mean, over either class, of each case's own area: the share of the other class that it is ranked
rightly against, with ties counting half. DeLong's variance is that of these two means. Where cases come
in groups, each group's terms are added up first, in both classes at once (Obuchowski, 1997).
"""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist

import numpy as np

from gainwise._base.arrays import FloatVector, blocks
from gainwise._evaluation.intervals import TAIL
from gainwise._evaluation.roc.study import Score, Study
from gainwise._evaluation.roc.sweep import Sweep


@dataclass(frozen=True, eq=False, repr=False)
class Auc:
    """The area under the ROC curve, with DeLong's 95% interval. Each is None where it is undefined."""

    value: float | None
    _sweep: Sweep
    _score: Score | None = None  # needed where the cases come in groups

    @property
    def low(self) -> float | None:
        return None if self.value is None or self._margin is None else max(0.0, self.value - self._margin)

    @property
    def high(self) -> float | None:
        return None if self.value is None or self._margin is None else min(1.0, self.value + self._margin)

    def to_dict(self) -> dict[str, float | None]:
        return {"value": self.value, "low": self.low, "high": self.high}

    def __repr__(self) -> str:
        return f"Auc(value={self.value}, low={self.low}, high={self.high})"

    @cached_property
    def _margin(self) -> float | None:
        sweep = self._sweep
        positives = self._sweep.positives
        negatives = self._sweep.negatives
        if self.value is None or min(len(positives), len(negatives)) < 2:
            return None
        if self._score is not None and (groups := self._score.study.groups):
            variance = _grouped_variance(self._score.study, _own_areas(self._score))
            return None if groups < 2 else multiple_for(groups) * math.sqrt(variance)
        of_positives = np.diff(positives.squares(sweep.starts)) @ (1 - _alarms(sweep, slice(None)) - self.value) ** 2
        # Negatives share their own area with all others between the same two steps, or tied with the same step.
        ahead = positives.share(sweep.starts) - self.value
        before = negatives.squares(np.r_[sweep.before, len(negatives)])
        through = negatives.squares(np.r_[0, sweep.through])
        of_negatives = (before - through) @ ahead**2
        of_negatives += (through[1:] - before[:-1]) @ ((ahead[:-1] + ahead[1:]) / 2) ** 2
        variance = _unbiased(float(of_positives), len(positives)) + _unbiased(float(of_negatives), len(negatives))
        return NormalDist().inv_cdf(1 - TAIL) * math.sqrt(variance)


def area_under(sweep: Sweep, score: Score | None = None) -> Auc:
    if not sweep.defined:
        return Auc(None, sweep)
    above = 0.0
    for steps in blocks(len(sweep.before)):
        rises = np.diff(sweep.positives.share(sweep.starts[steps.start : steps.stop + 1]))
        above += float(rises @ _alarms(sweep, steps))
    return Auc(max(0.0, 1 - above), sweep, score)


def area_under_hull(sweep: Sweep) -> float | None:
    return float(np.trapezoid(sweep.hull.hits, sweep.hull.alarms)) if sweep.defined else None


def auc_p_value(first: Score, second: Score) -> float | None:
    """DeLong's paired test, two-sided."""
    sides = first.study.sides
    if min(side.count for side in sides) < 2:
        return None
    differences = [a - b for a, b in zip(_own_areas(first), _own_areas(second), strict=True)]
    gap = float(sides[0].shares() @ differences[0])
    groups = first.study.groups
    if groups is None:
        pairs = zip(sides, differences, strict=True)
        variance = sum(
            _unbiased(float(side.shares() ** 2 @ (placements - gap) ** 2), side.count) for side, placements in pairs
        )
    elif groups > 1:
        variance = _grouped_variance(first.study, differences)
    else:
        return None
    if variance < 1e-24:
        return 1.0 if abs(gap) < 1e-12 else None
    if groups is None:
        return math.erfc(abs(gap) / math.sqrt(2 * variance))
    from scipy.special import stdtr

    return float(2 * stdtr(groups - 1, -abs(gap) / math.sqrt(variance)))


def multiple_for(groups: int) -> float:
    """Of a standard error, for a 95% interval that rests on so many groups."""
    from scipy.special import stdtrit

    return float(stdtrit(max(groups - 1, 1), 1 - TAIL))


def _own_areas(score: Score) -> list[FloatVector]:
    return [1 - score.sweep.negatives.midranks(score.keys[0]), score.sweep.positives.midranks(score.keys[1])]


def _grouped_variance(study: Study, areas: list[FloatVector]) -> float:
    totals = np.zeros(study.groups or 0)
    for side, area in zip(study.sides, areas, strict=True):
        shares = side.shares()
        np.add.at(totals, side.groups if side.groups is not None else [], shares * (area - shares @ area))
    return _unbiased(float(totals @ totals), max(len(totals), 2))


def _alarms(sweep: Sweep, steps: slice) -> FloatVector:
    """The share of negatives that come before each step, with ties counting half."""
    before = sweep.negatives.share(sweep.before[steps])
    return before if sweep.through is sweep.before else (before + sweep.negatives.share(sweep.through[steps])) / 2


def _unbiased(variance: float, cases: int) -> float:
    return variance * cases / (cases - 1)
