"""Judging a policy where some outcomes were never seen: Manski's bounds, and the rate that breaks even."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntMatrix, Rows, amounts_at
from gainwise._base.sums import Sums
from gainwise._core.gains import GainTable
from gainwise._core.labels import Label
from gainwise._evaluation.intervals import Interval, Z
from gainwise._evaluation.tally import EvaluationCases, exposures_of

_SELECTIVE = 3.3  # standard errors


@dataclass(frozen=True, eq=False)
class UnknownOutcomes(Sums):
    """Sums that add up over chunks."""

    weights: FloatVector  # of the cases with an outcome, and of those without
    gains: FloatVector  # weight x gain of those without: in their worst class, as expected, and in their best
    squares: FloatVector  # of the terms of the first and the last of those sums
    # For the cases with an outcome and those without: their number, the sums of some traits, and of their squares.
    traits: FloatMatrix
    versus: "UnknownDifferences | None"

    @classmethod
    def of(cls, judged: EvaluationCases) -> "UnknownOutcomes":
        """A negative class stands for an unknown outcome."""
        table = judged.table
        known = judged.truth >= 0
        weights = np.ones(len(known)) if judged.weights is None else judged.weights
        rows = np.flatnonzero(~known & (judged.actions >= 0) & (weights > 0))
        by_class = table.of_actions(judged.actions[rows], amounts_at(judged.amounts, rows))
        by_class = (by_class if judged.costs is None else by_class - judged.costs[rows, None]) * weights[rows, None]
        ends = np.array([by_class.min(axis=1), by_class.max(axis=1)])
        expected = (
            (by_class * judged.probabilities[rows]).sum() if judged.has_probabilities else ends.mean(axis=0).sum()
        )

        def traits(some: Rows) -> FloatVector:
            policies = [taken[some] for taken in (judged.actions, judged.versus) if taken is not None]
            counts = [np.bincount(policy[policy >= 0], minlength=len(table.actions)) for policy in policies]
            chances = judged.probabilities[some] if judged.has_probabilities else np.empty((0, 0))
            return np.concatenate([[len(policies[0])], *counts, chances.sum(axis=0), *counts, (chances**2).sum(axis=0)])

        return cls(
            np.array([weights[known].sum(), weights[rows].sum()]),
            np.array([ends[0].sum(), expected, ends[1].sum()]),
            (ends**2).sum(axis=1),
            np.array([traits(slice(None) if known.all() else known), traits(rows)]),
            None if judged.versus is None else UnknownDifferences.of(judged),
        )

    @property
    def are_selective(self) -> bool:
        """Whether the cases without outcomes differ from the others, in their actions or their probabilities."""
        sizes = self.traits[:, :1]
        (sums, squares) = np.hsplit(self.traits[:, 1:], 2)
        if not sizes.all():
            return False
        variance = squares.sum(axis=0) / sizes.sum() - (sums.sum(axis=0) / sizes.sum()) ** 2
        gaps = np.abs(np.diff(sums / sizes, axis=0)[0])
        return bool((gaps > _SELECTIVE * np.sqrt(variance.clip(1e-12) * (1 / sizes).sum())).any())

    @property
    def matter(self) -> bool:
        """Whether any of the cases without an outcome got an action whose gain depends on it."""
        return bool(self.gains[0] < self.gains[2])

    def over_all(self, known: Interval) -> Interval:
        """The gain a case over all cases. Its interval holds whatever the unknown outcomes were."""
        share = self.weights[0] / self.weights.sum()
        (worst, expected, best) = self.gains / self.weights.sum()
        value = share * known.value
        chance = Z * np.sqrt(self.squares) / self.weights.sum()
        if known.low is None or known.high is None:
            return Interval(float(value + expected), None, None)
        below, above = np.hypot(share * np.array([known.value - known.low, known.high - known.value]), chance)
        return Interval(float(value + expected), float(value + worst - below), float(value + best + above))


@dataclass(frozen=True, eq=False)
class UnknownDifferences(Sums):
    """The same for two policies. Where they agree, an unknown outcome cancels."""

    known_weight: float
    unknown_weight: float
    open_cases: int  # with no outcome, on which the policies differ
    by_class: FloatVector  # weight x the difference in gain, were all of those of one class
    extremes: FloatVector  # the same, were each of its worst class for the first policy, or its best
    squares: FloatVector  # of the terms of those two sums
    moves: IntMatrix  # the cases with no outcome, by the other policy's action and the first's
    exposures: Mapping[str, FloatMatrix]  # their amounts, likewise

    @classmethod
    def of(cls, judged: EvaluationCases) -> "UnknownDifferences":
        table = judged.table
        amounts = judged.amounts
        truth = judged.truth
        actions = judged.actions
        versus = judged.versus
        if versus is None:
            raise TypeError("there is no other policy")
        weights = np.ones(len(truth)) if judged.weights is None else judged.weights
        unknown = (truth < 0) & (actions >= 0) & (versus >= 0) & (weights > 0)
        rows = np.flatnonzero(unknown & (actions != versus))
        positions = np.arange(len(rows))
        their_amounts = amounts_at(amounts, rows)
        gains = (table.realised(np.full(len(rows), c), their_amounts) for c in range(len(table.classes)))
        terms = (
            np.array([one[positions, actions[rows]] - one[positions, versus[rows]] for one in gains]) * weights[rows]
        )
        moves = np.zeros((len(table.actions),) * 2, dtype=np.int64)
        np.add.at(moves, (versus[rows], actions[rows]), 1)
        ends = np.array([terms.min(axis=0), terms.max(axis=0)])
        known = float(weights[truth >= 0].sum())
        others = float(weights[unknown].sum())
        sums = terms.sum(axis=1), ends.sum(axis=1), (ends**2).sum(axis=1)
        return cls(known, others, len(rows), *sums, moves, exposures_of(judged.take(rows)))


@dataclass(frozen=True)
class AdvantageBounds:
    """The advantage a case over all cases, whatever the unknown outcomes were."""

    low: float
    high: float
    open_cases: int  # with no outcome, on which the policies differ
    _verdict: int  # 1 or -1 if the policy is better, or worse, whatever they were and beyond chance; else 0
    # With two classes: the policies earn the same if this share of the open cases is of this class.
    break_even_class: Label | None = None
    break_even: float | None = None
    better_below: bool = True

    def to_dict(self) -> dict[str, Any]:
        """Keys that join an evaluation's own."""
        even = {"class": self.break_even_class, "share": self.break_even, "cases": self.open_cases}
        even |= {"better": "below" if self.better_below else "above"}
        return {
            "advantage_bounds": {"low": self.low, "high": self.high},
            "break_even": None if self.break_even is None else even,
        }


def bounds_of(sums: UnknownDifferences, known: Interval, table: GainTable, worse: int) -> AdvantageBounds:
    """`known` is the advantage on the cases with outcomes, and `worse` the class to state the break-even rate of."""
    total = sums.known_weight + sums.unknown_weight
    share = sums.known_weight / total
    low, high = (share * known.value + sums.extremes / total).tolist()
    verdict = 0
    if known.low is not None and known.high is not None:
        reaches = share * np.array([known.value - known.low, known.high - known.value])
        below, above = np.hypot(reaches, Z * np.sqrt(sums.squares) / total)
        verdict = int(low > below) - int(high < -above)
    bounds = AdvantageBounds(low, high, sums.open_cases, verdict)
    if len(table.classes) == 2:
        if_all, if_none = (share * known.value + sums.by_class[[worse, 1 - worse]] / total).tolist()
        if if_all * if_none < 0:
            rate = if_none / (if_none - if_all)
            return replace(bounds, break_even_class=table.classes[worse], break_even=rate, better_below=if_none > 0)
    return bounds
