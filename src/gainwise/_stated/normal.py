"""One normal measurement beside any discrete results: where the best action changes, and the class rates."""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector, blocks
from gainwise._core.densities import FARTHEST, log_densities
from gainwise._stated.combinations import Combinations, unit_floats
from gainwise._stated.evidence import NormalTest
from gainwise._stated.simplex import Matrix

_TIE = 1e-12
_UNDERFLOW = 1e-200
# In standard deviations. Boundaries are found to the first, and a range narrower than the second is dropped.
_PRECISION = 1e-13
_SLIVER = 1e-9
_GRID_STEP = 1 / 128
_NEGLIGIBLE = 1e-18
_CELLS_AT_ONCE = 1_000_000


@dataclass(frozen=True, eq=False)
class Ranges:
    """The ranges of the measurement that get one action, in order, for one combination of results after another."""

    combination: IntVector
    low: FloatVector
    high: FloatVector
    action: IntVector
    likelihood: FloatMatrix  # [range, class]: of the combination and the range together


class NormalLine:
    """The best action is compared along a grid, and bisection finds each place where it changes.

    With two classes the likelihood ratio turns at most once, so three points miss nothing. With more, the grid
    is fine enough that only an action's island narrower than its step could be missed.
    """

    def __init__(self, test: NormalTest, results: Combinations) -> None:
        self.test = test
        self._logs = results.logs
        self._means, self._deviations = (np.array(x, dtype=np.float64) for x in (test.means, test.deviations))
        self._unit = float(self._deviations.min())
        self._grid = grid_of(test)

    def rates(self, payoffs: Matrix) -> Matrix:
        ranges = self.ranges(payoffs)
        return as_rates(
            np.array([np.bincount(ranges.action, chances, len(payoffs[0])) for chances in ranges.likelihood.T])
        )

    def ranges(self, payoffs: Matrix) -> Ranges:
        regrets = unit_floats(
            [[top - cell for cell in row] for row, top in zip(payoffs, map(max, payoffs), strict=True)]
        )
        possible = np.flatnonzero(np.isfinite(self._logs).any(axis=1))
        rows = np.repeat(possible, len(self._grid))
        values = np.tile(self._grid, len(possible))
        actions = self._choose(regrets, rows, values)
        at = np.flatnonzero((actions[:-1] != actions[1:]) & (rows[:-1] == rows[1:]))
        # Where each range starts: its combination, its lower end and its action.
        starts = [(possible, np.full(len(possible), -np.inf), actions[:: len(self._grid)])]
        row = rows[at]
        low = values[at]
        high = values[at + 1]
        below = actions[at]
        above = actions[at + 1]
        while len(row):
            middle = (low + high) / 2
            done = (high - low < _PRECISION * self._unit) | (middle == low) | (middle == high)
            starts.append((row[done], high[done], above[done]))
            between = self._choose(regrets, row, middle)
            # A third action in the middle leaves a change on both sides.
            halves = zip((row, low, middle, below, between), (row, middle, high, between, above), strict=True)
            keep = np.concatenate([~done & (between != below), ~done & (between != above)])
            row, low, high, below, above = (np.concatenate(pair)[keep] for pair in halves)
        return self._tidied(*map(np.concatenate, zip(*starts, strict=True)))

    def _tidied(self, row: IntVector, low: FloatVector, action: IntVector) -> Ranges:
        order = np.lexsort((low, row))
        order = order[_ends(low[order]) - low[order] > _SLIVER * self._unit]
        order = order[np.isinf(low[order]) | (action[order] != np.roll(action[order], 1))]
        # Rounding away the tolerance for ties lets a boundary at 0 or 1 read as that.
        decimals = 11 - math.floor(math.log10(self._unit))
        low = np.array([round(value, decimals) + 0.0 for value in low[order].tolist()])
        lower, upper = ((ends[:, None] - self._means) / self._deviations for ends in (low, _ends(low)))
        # The nearer tail is subtracted from, which keeps a small probability's digits.
        side = np.where(lower > 0, 1, -1)
        within = np.abs(_upper_tail(side * lower) - _upper_tail(side * upper))
        return Ranges(row[order], low, _ends(low), action[order], within * np.exp(self._logs[row[order]]))

    def _choose(self, regrets: FloatMatrix, rows: IntVector, values: FloatVector) -> IntVector:
        actions = np.empty(len(rows), dtype=np.intp)
        for part in blocks(len(rows), max(1, _CELLS_AT_ONCE // regrets.size)):
            scores = log_densities(values[part], self._means, self._deviations) + self._logs[rows[part]]
            scores -= scores.max(axis=1, keepdims=True)
            with np.errstate(divide="ignore"):
                expected = np.log(np.exp(scores) @ regrets)
                # Far out, the classes that part two actions may be too unlikely for a float.
                faint = (expected < math.log(_UNDERFLOW)).sum(axis=1) > 1
                expected[faint] = np.logaddexp.reduce(scores[faint, :, None] + np.log(regrets), axis=1)
            actions[part] = (expected <= expected.min(axis=1, keepdims=True) + _TIE).argmax(axis=1)
        return actions


def grid_of(test: NormalTest) -> FloatVector:
    pairs = sorted(set(zip(test.means, test.deviations, strict=True)))
    turns = [(m * t**2 - n * s**2) / (t**2 - s**2) for (m, s), (n, t) in combinations(pairs, 2) if s != t]
    tail = np.geomspace(8, FARTHEST, 200)
    scores = np.r_[-tail, np.arange(-8, 8, _GRID_STEP), tail] if len(test.means) > 2 else np.r_[-FARTHEST, 0, FARTHEST]
    grid = np.concatenate([float(mean) + float(deviation) * scores for mean, deviation in pairs])
    return np.unique(np.r_[grid, np.clip(np.array(turns, dtype=np.float64), grid.min(), grid.max())])


def as_rates(masses: FloatMatrix) -> Matrix:
    """Each class's row as fractions that add up to exactly 1. A rate lost in rounding is 0, so that it can meet 0."""
    shares = masses / masses.sum(axis=1, keepdims=True)
    rates = [[Fraction(share if share > _NEGLIGIBLE else 0) for share in row] for row in shares.tolist()]
    for row in rates:
        row[row.index(max(row))] += 1 - sum(row)
    return rates


def _ends(starts: FloatVector) -> FloatVector:
    following = np.roll(starts, -1)
    return np.where(np.isinf(following), np.inf, following)


def _upper_tail(scores: FloatMatrix) -> FloatMatrix:
    return np.reshape([math.erfc(z) / 2 for z in (scores / math.sqrt(2)).ravel().tolist()], scores.shape)
