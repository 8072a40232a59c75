"""Combinations of discrete results, and the exact class rates of the best rule over them.

Payoffs are by class and action, with the prior folded in: a measurement d gets the first action that maximises
the sum over c of P(d | c) * payoff(c, action). Floats settle what is clear, and whole numbers settle the rest.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector
from gainwise._stated.evidence import DiscreteTest
from gainwise._stated.simplex import ONE, ZERO, Matrix, whole_numbers

# Far above any rounding error, so floats that differ by more are in their true order.
_CLEAR = 1e-9


@dataclass(frozen=True, eq=False)
class Combinations:
    """P(combination | class) is `counts[combination, class] / totals[class]`, in Python's unbounded integers."""

    counts: NDArray[Any]
    totals: NDArray[Any]

    @classmethod
    def of(cls, tests: Sequence[DiscreteTest], classes: int) -> Self:
        """Every combination, with the last test's result changing fastest."""
        found = cls(np.ones((1, classes), dtype=object), np.ones(classes, dtype=object))
        for test in tests:
            found = found.times(test)
        return found

    def __len__(self) -> int:
        return len(self.counts)

    def times(self, test: DiscreteTest) -> Self:
        counts, totals = zip(*map(whole_numbers, test.likelihood), strict=True)
        products = self.counts[:, None] * np.array(counts, dtype=object).T
        return type(self)(products.reshape(-1, len(totals)), self.totals * np.array(totals, dtype=object))

    def merged(self) -> Self:
        """Those with the same likelihood ratios as one, since every Bayes rule treats them alike."""
        sizes: dict[tuple[int, ...], int] = {}
        for row in self.counts.tolist():
            if size := math.gcd(*row):
                ratios = tuple(count // size for count in row)
                sizes[ratios] = sizes.get(ratios, 0) + size
        counts = np.array(list(sizes), dtype=object) * np.array(list(sizes.values()), dtype=object)[:, None]
        return type(self)(counts, self.totals)

    @cached_property
    def likelihood(self) -> Matrix:
        """[class][combination]"""
        return [
            [Fraction(count, whole) for count in row] for row, whole in zip(self.counts.T, self.totals, strict=True)
        ]

    @cached_property
    def logs(self) -> FloatMatrix:
        """`[combination, class]`: the log likelihoods."""
        counts = [math.log(count) if count else -math.inf for count in self.counts.flat]
        logs: FloatMatrix = np.reshape(counts, self.counts.shape) - [*map(math.log, self.totals)]
        return logs

    def best(self, payoffs: Matrix) -> BoolVector:
        """`[combination, action]`: whether no other action is better."""
        values = self._relative @ unit_floats(payoffs)
        best: BoolVector = values >= values.max(axis=1, keepdims=True) - _CLEAR
        if len(close := np.flatnonzero(best.sum(axis=1) > 1)):
            whole = np.array(whole_numbers([*chain(*payoffs)])[0], dtype=object).reshape(len(payoffs), -1)
            exactly = self.counts[close].dot(whole * (math.lcm(*self.totals) // self.totals)[:, None])
            best[close] = exactly == exactly.max(axis=1, keepdims=True)
        return best

    def actions(self, payoffs: Matrix) -> IntVector:
        actions: IntVector = self.best(payoffs).argmax(axis=1)
        return actions

    def rates(self, payoffs: Matrix) -> Matrix:
        sums = np.zeros((len(payoffs[0]), len(payoffs)), dtype=object)
        np.add.at(sums, self.actions(payoffs), self.counts)
        return [[Fraction(count, whole) for count in row] for row, whole in zip(sums.T, self.totals, strict=True)]

    @cached_property
    def _relative(self) -> FloatMatrix:
        top = self.logs.max(axis=1, keepdims=True)
        relative: FloatMatrix = np.exp(self.logs - np.where(np.isfinite(top), top, 0))
        return relative


class Halves:
    """Two classes, and the tests in two halves, so that n combinations in each stand for n * n.

    One half is sorted by likelihood ratio. For each combination of the other, a binary search then finds all the
    partners that keep the product under a threshold (meeting in the middle).
    """

    def __init__(self, first: Combinations, second: Combinations) -> None:
        self._totals = first.totals * second.totals
        (self._outer, self._outer_logs) = _sorted(first)
        (self._inner, self._inner_logs) = _sorted(second)
        self._sums = np.vstack([np.zeros(2, dtype=object), self._inner.cumsum(axis=0)])

    def rates(self, payoffs: Matrix) -> Matrix:
        sums = np.zeros((len(payoffs[0]), 2), dtype=object)
        done = np.zeros(2, dtype=object)
        low = ZERO
        for edge in ratio_edges(payoffs):
            below, equal = self._split(edge)
            sums[best_at(payoffs, (low + edge) / 2, ONE)] += below - done
            sums[best_at(payoffs, edge, ONE)] += equal
            done = below + equal
            low = edge
        shared = self._outer.sum(axis=0) * self._sums[-1]
        sums[best_at(payoffs, low + 1, ONE)] += shared - done
        # What is left of each class is where the other is ruled out.
        sums[best_at(payoffs, ONE, ZERO), 0] += self._totals[0] - shared[0]
        sums[best_at(payoffs, ZERO, ONE), 1] += self._totals[1] - shared[1]
        return [[Fraction(count, whole) for count in row] for row, whole in zip(sums.T, self._totals, strict=True)]

    def _split(self, ratio: Fraction) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each class's count where the likelihood ratio is under this one, and where it is equal."""
        wanted = math.log(ratio.numerator) - math.log(ratio.denominator) - self._outer_logs
        starts, ends = (np.searchsorted(self._inner_logs, wanted + margin) for margin in (-_CLEAR, _CLEAR))
        below = (self._outer * self._sums[starts]).sum(axis=0)
        equal = np.zeros(2, dtype=object)
        left = ratio.denominator * self._totals[1]
        right = ratio.numerator * self._totals[0]
        for at in np.flatnonzero(starts < ends):
            close = self._outer[at] * self._inner[starts[at] : ends[at]]
            lead = close[:, 0] * left - close[:, 1] * right
            below = below + close[lead < 0].sum(axis=0)
            equal = equal + close[lead == 0].sum(axis=0)
        return below, equal


def ratio_edges(payoffs: Matrix) -> list[Fraction]:
    """With two classes: the likelihood ratios, for the first class, at which the best action changes. Ascending."""
    lines = list(zip(*payoffs, strict=True))
    (slope, height) = max(lines, key=lambda line: line[::-1])
    edges = []
    while steeper := [
        ((height - intercept) / (rise - slope), -rise, intercept) for rise, intercept in lines if rise > slope
    ]:
        edge, fall, height = min(steeper)
        edges.append(edge)
        slope = -fall
    return edges


def best_at(payoffs: Matrix, *likelihoods: Fraction) -> int:
    values = [sum(map(Fraction.__mul__, likelihoods, column)) for column in zip(*payoffs, strict=True)]
    return values.index(max(values))


def unit_floats(payoffs: Matrix) -> FloatMatrix:
    """Scaled so that the largest is about 1 in size, however large or small the fractions are."""
    cells = [(cell.numerator, cell.denominator) for row in payoffs for cell in row]
    bits = max((top.bit_length() - bottom.bit_length() for top, bottom in cells if top), default=0)
    scaled = [top / (bottom << bits) if bits > 0 else (top << -bits) / bottom for top, bottom in cells]
    return np.reshape(scaled, (len(payoffs), -1))


def _sorted(half: Combinations) -> tuple[NDArray[Any], FloatVector]:
    """The counts of the combinations that both classes can give, and their log likelihood ratios, ascending."""
    rows = np.flatnonzero(np.isfinite(half.logs).all(axis=1))
    logs = half.logs[rows, 0] - half.logs[rows, 1]
    order = np.argsort(logs)
    return half.counts[rows[order]], logs[order]
