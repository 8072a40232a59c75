"""Choosing a scorecard's columns, bins and log odds.

Columns enter one at a time, and after each all are cut again: forward selection with backfitting. The targets are
probabilities rather than outcomes, and the measure is their log likelihood.
"""

from dataclasses import dataclass, field

import numpy as np

from gainwise._base.arrays import FloatVector, IntVector
from gainwise._models.binning.bins import FIRST_BIN, Bins
from gainwise._models.binning.round_cuts import awkwardness
from gainwise._models.scorecard.step_functions import Trend, best_steps, with_trend

_LONGEST_STEP = 2.0  # in log odds; Newton's method overshoots where a class is rare
_RIDGE = 1e-3
_MOST_ORDERED = 200
_SETTLING = 3
_FOR_A_DIGIT = 0.6  # of a bin's price, so that the rounder of two like cuts wins
_CLEAR_TURN = 5.0  # in log likelihood


@dataclass(eq=False)
class Characteristic:
    """A column in fine bins, and the step function that the card gives it so far."""

    bins: Bins
    codes: IntVector
    levels: IntVector  # for each range or category; rare categories share one
    sizes: FloatVector  # by level, the cases
    trends: tuple[Trend, ...]  # none for categories
    apart: list[int]  # the bins of missing values and special codes that have enough cases for points of their own
    luck: float  # the log likelihood that grouping its categories would gain by chance
    is_stated: bool = False  # each level is a step, and the column is on the card whatever it adds
    pinned: IntVector | None = None  # by bin, points that are settled
    values: FloatVector = field(init=False)  # by bin, in log odds
    steps: IntVector = field(init=False)  # by level
    awkward: FloatVector = field(init=False)  # by cut, its digits beyond the column's mean

    def __post_init__(self) -> None:
        self.values, self.steps = np.zeros(self.bins.size), np.zeros(len(self.sizes), dtype=np.intp)
        digits = np.array([awkwardness(cut) for cut in self.bins.edges])
        self.awkward = (digits - digits.sum() / max(len(digits), 1)).clip(-1.5, 1.5)

    def by_level(self, by_bin: FloatVector) -> FloatVector:
        return np.bincount(self.levels, by_bin[FIRST_BIN:][: len(self.levels)], len(self.sizes)).astype(np.float64)


@dataclass(frozen=True)
class CardBudget:
    bins: int
    columns: int
    smallest: float  # cases in a bin
    price: float  # the log likelihood that a bin must add
    column_price: float  # and the least that a column must


class CardSearch:
    def __init__(self, targets: FloatVector, weights: FloatVector, budget: CardBudget) -> None:
        self.targets = targets
        self.weights = weights
        self.budget = budget
        self.chosen: list[Characteristic] = []
        share = np.average(targets, weights=weights)
        self.scores = np.full(len(targets), np.log(share / (1 - share)))
        self._update()

    def select(self, columns: list[Characteristic]) -> None:
        self.chosen = [column for column in columns if column.is_stated]
        for _ in range(_SETTLING):
            self._recut()
        for _ in range(2 * len(columns)):
            waiting = [column for column in columns if column not in self.chosen]
            worths = [self._proposal(column)[0] for column in waiting]
            if len(self.chosen) >= self.budget.columns or max(worths, default=0) <= 0:
                break
            self.chosen.insert(0, waiting[int(np.argmax(worths))])
            self._recut()
        for _ in range(_SETTLING):
            self._recut()

    def round_to(self, unit: float) -> None:
        """Round the values to whole multiples of `unit`, a column at a time, so that the others make up for it."""
        for column in [column for column in self.chosen if column.pinned is None] * 2:
            wanted, curvature = self._working(column)
            values = self._stepped(column, column.steps, wanted, curvature)
            shifts = np.linspace(0, 1, 16, endpoint=False)[:, None]
            errors = np.round(values / unit + shifts) - (values / unit + shifts)
            errors -= (errors @ curvature / curvature.sum())[:, None]
            whole = np.round(values / unit + shifts[int((errors**2 @ curvature).argmin())]) * unit
            self.scores += np.average(values - whole, weights=curvature)
            self._move(column, whole)
        for _ in range(_SETTLING):
            self.scores += np.clip(
                self._gradient.sum() / (self._curvature.sum() + _RIDGE), -_LONGEST_STEP, _LONGEST_STEP
            )
            self._update()

    def pin(self, column: Characteristic, points: IntVector, unit: float) -> None:
        column.pinned = points
        values = points * unit
        self._move(column, values + np.average((column.values - values).take(column.codes), weights=self.weights))

    def _recut(self) -> None:
        for column in list(self.chosen):
            worth, column.steps, values = self._proposal(column)
            self._move(column, values)
            if worth <= 0:
                self.chosen.remove(column)

    def _update(self) -> None:
        probabilities = 0.5 + 0.5 * np.tanh(self.scores / 2)
        self._gradient = self.weights * (self.targets - probabilities)
        self._curvature = self.weights * probabilities * (1 - probabilities)

    def _move(self, column: Characteristic, values: FloatVector) -> None:
        self.scores += (values - column.values).take(column.codes)
        column.values = values
        self._update()

    def _working(self, column: Characteristic) -> tuple[FloatVector, FloatVector]:
        """By bin: the value after a Newton step, and its weight."""
        slope, curvature = (np.bincount(column.codes, x, column.bins.size) for x in (self._gradient, self._curvature))
        step = np.clip(slope / (curvature + _RIDGE), -_LONGEST_STEP, _LONGEST_STEP)
        return column.values + step, curvature.astype(np.float64) + 1e-9

    def _proposal(self, column: Characteristic) -> tuple[float, IntVector, FloatVector]:
        """What the column's best steps add to the log likelihood beyond their price; the steps; and their values."""
        budget = self.budget
        (wanted, curvature) = self._working(column)
        weights = column.by_level(curvature)
        means = column.by_level(wanted * curvature) / weights
        steps: IntVector = np.zeros(len(means), dtype=np.intp)
        if column.is_stated:
            steps = np.arange(len(means))
            return np.inf, steps, self._stepped(column, steps, wanted, curvature)
        if len(means) > 1:
            # Joining neighbours keeps a trend, and the best groups of categories are neighbours in order of value.
            shaped = with_trend(means, weights, column.trends) if column.trends else means
            rank = np.arange(len(means)) if column.trends else np.argsort(np.argsort(means, kind="stable"))
            rank = rank * min(len(rank), _MOST_ORDERED) // len(rank)
            weight, total, size = (
                np.bincount(rank, summed).astype(np.float64) for summed in (weights, weights * shaped, column.sizes)
            )
            prices = np.full(len(size), budget.price)
            prices[1 : 1 + len(column.awkward)] *= 1 + _FOR_A_DIGIT * column.awkward
            steps = best_steps(total / weight, weight, size, budget.bins, budget.smallest, prices)[rank]
        values = self._stepped(column, steps, wanted, curvature)
        mean = np.average(wanted, weights=curvature)
        gain = curvature @ ((wanted - mean) ** 2 - (wanted - values) ** 2) / 2
        worth = float(gain - column.luck - max(budget.price * max(steps.max(initial=0) + 1, 2), budget.column_price))
        return (worth, steps, values) if worth > 0 else (worth, 0 * steps, np.full(len(values), mean))

    def _stepped(
        self, column: Characteristic, steps: IntVector, wanted: FloatVector, curvature: FloatVector
    ) -> FloatVector:
        values = np.full(len(wanted), np.average(wanted, weights=curvature))
        if len(steps):
            weights = np.bincount(steps, column.by_level(curvature)).astype(np.float64)
            means = np.bincount(steps, column.by_level(wanted * curvature)) / weights
            means = with_trend(means, weights, column.trends) if column.trends else means
            values[FIRST_BIN : FIRST_BIN + len(column.levels)] = means[steps[column.levels]]
        values[column.apart] = wanted[column.apart]
        return values


def clear_trends(scores: FloatVector, slope: FloatVector, curvature: FloatVector) -> tuple[Trend, ...]:
    """A turn is allowed only where it explains the outcomes clearly better than either direction does.

    By bin: the additive model's log odds for the column, and the slope and curvature of the log likelihood there.
    """
    weights = curvature + 1.0
    values = scores + slope / weights
    straight: tuple[Trend, ...] = ("rising", "falling")

    def loss(*trends: Trend) -> float:
        return float(weights @ (with_trend(values, weights, trends) - values) ** 2) / 2

    turn: Trend = min(("peak", "valley"), key=loss)
    return (*straight, turn) if loss(*straight) - loss(turn) > _CLEAR_TURN else straight
