"""Weighted cases with probabilities: what prices are set on, batches share out and evaluations sum over."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from gainwise._base.arrays import Amounts, FloatMatrix, FloatVector, IntVector, Rows, amounts_at
from gainwise._core.assignment import Assignment
from gainwise._core.gains import GainTable
from gainwise._core.payoffs import following
from gainwise._core.periods import period_numbers


@dataclass(frozen=True, eq=False, kw_only=True)
class WeightedCases:
    table: GainTable
    amounts: Amounts
    probabilities: FloatMatrix = field(default_factory=lambda: np.empty((0, 0)))  # no columns where there are none
    truth: IntVector | None = None  # without it, a case counts toward each class by its probability
    weights: FloatVector | None = None  # their scale means nothing
    groups: IntVector | None = None  # the cases of one group are not independent
    times: FloatVector | None = None  # in days, where there are periods
    # Where the action changes the outcome. `truth` is then the class under the action taken, or 0 if that is unknown.
    assignment: Assignment | None = None

    def __len__(self) -> int:
        return len(self.probabilities if self.truth is None else self.truth)

    @property
    def has_probabilities(self) -> bool:
        return bool(self.probabilities.shape[1])

    @cached_property
    def shares(self) -> FloatVector:
        """The weights, scaled to sum to one."""
        return np.full(len(self), 1 / len(self)) if self.weights is None else self.weights / self.weights.sum()

    @cached_property
    def membership(self) -> FloatMatrix:
        """How far each case belongs to each class, under each action if that matters."""
        if self.truth is None:
            return self.probabilities
        return (
            self.assignment.class_scores(self.truth) if self.assignment else np.eye(len(self.table.classes))[self.truth]
        )

    @cached_property
    def realised(self) -> FloatMatrix:
        """`[case, action]`: the gains by the outcomes, or without any, by the probabilities."""
        return self.expected if self.truth is None else self.scores()[:, : len(self.table.actions)]

    def scores(self, supposed: int | None = None) -> FloatMatrix:
        """`realised`, and any further column that the assignment adds.

        Every case may be `supposed` to be of one class.
        """
        table = self.table
        truth = cast(IntVector, self.truth)
        if supposed is None:
            gains = table.in_hindsight.realised(truth, self.amounts)
        else:
            gains = table.realised(np.full(len(self), supposed), self.amounts)
        if supposed is not None and table.afterwards:
            real = table.in_hindsight.realised(truth, self.amounts)
            gains = np.where((truth == supposed)[:, None] & np.isfinite(real), real, gains)
        return self.assignment.gain_scores(self.table, self.amounts, gains) if self.assignment else gains

    @cached_property
    def class_shares(self) -> FloatVector:
        if self.truth is None:
            return self.shares @ following(np.zeros(len(self), dtype=np.intp), self.probabilities)
        return np.bincount(self.truth, self.shares, len(self.table.classes)).astype(np.float64)

    @cached_property
    def expected(self) -> FloatMatrix:
        return self.table.expected(self.probabilities, self.amounts)

    def members(self, true_class: int | None) -> FloatVector:
        """Each case's share of a class, or of all cases."""
        if true_class is None:
            return self.shares
        shares: FloatVector = self.shares * self.membership[:, true_class] / (self.class_shares[true_class] or 1)
        return shares

    def gains_in(self, true_class: int, actions: IntVector) -> FloatVector:
        return self.table.realised(np.full(len(actions), true_class), self.amounts)[np.arange(len(actions)), actions]

    def take(self, rows: Rows) -> Self:
        taken: dict[str, Any] = {name: array[rows] for name, array in self._arrays().items()}
        assignment = self.assignment and self.assignment.take(rows)
        return replace(self, amounts=amounts_at(self.amounts, rows), assignment=assignment, **taken)

    def thinned(self, most: int) -> Self:
        """About so many of them, at even steps. Of cases with times, whole months are kept, or else all of them."""
        step = -(-len(self) // most)
        if self.times is None:
            return self.take(slice(None, None, step))
        months = period_numbers(self.times, "month")
        return self.take((months - months.min() - np.ptp(months) // 2) % step == 0)

    def __add__(self, other: Self) -> Self:
        arrays: dict[str, Any] = {name: np.concatenate([a, getattr(other, name)]) for name, a in self._arrays().items()}
        # The folds' trees ask about different columns, and only what all of them read is kept.
        shared = ((name, values) for name, values in self.amounts.items() if name in other.amounts)
        amounts = {name: np.concatenate([values, other.amounts[name]]) for name, values in shared}
        assignment = self.assignment and other.assignment and self.assignment + other.assignment
        return replace(self, amounts=amounts, assignment=assignment, **arrays)

    def _arrays(self) -> dict[str, Any]:
        values = {declared.name: getattr(self, declared.name) for declared in fields(self)}
        return {name: array for name, array in values.items() if isinstance(array, np.ndarray) and all(array.shape[1:])}


def case_weights(truth: IntVector, weights: FloatVector | None, prior: FloatVector | None) -> FloatVector:
    """Weights that sum to one; with a prior, each class's weights sum to its share."""
    result = np.ones(len(truth)) if weights is None else weights
    if prior is not None:
        result = result * prior[truth] / np.bincount(truth, result)[truth]
    normalised: FloatVector = result / result.sum()
    return normalised


def spread_of_sum(terms: FloatVector, groups: IntVector | None) -> float:
    """The standard error of a sum of terms with mean zero. A group's terms may move together."""
    alone = float(np.linalg.norm(terms))
    return alone if groups is None else max(alone, float(np.linalg.norm(np.bincount(groups, terms))))
