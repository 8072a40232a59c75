"""The best rule under linear limits, in exact fractions.

Gains and limits are linear in the class rates P(action | class), and a randomised rule is a mixture of
deterministic ones. So the simplex method runs over those, making each one only when its prices call for it
(Dantzig and Wolfe). The basis has a row per limit, however many measurements there are.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from gainwise._optimize.lagrangian import generate_columns

ZERO = Fraction(0)
ONE = Fraction(1)

Matrix: TypeAlias = Sequence[Sequence[Fraction]]

# Prices swing widely on their way to the optimum. Asking for rules near the best prices so far
# (Wentges's smoothing) takes several times fewer steps where there are many limits.
_SMOOTHING = 0.8
_FEWEST_ROWS_SMOOTHED = 4


@dataclass(frozen=True)
class Row:
    """The class rates times `usage`, plus the floor where `lifts_floor`, are at most `bound` (not negative)."""

    usage: Matrix  # [class][action]
    bound: Fraction
    lifts_floor: bool = False

    @cached_property
    def cells(self) -> list[tuple[int, int, Fraction]]:
        return [(c, a, cell) for c, cells in enumerate(self.usage) for a, cell in enumerate(cells) if cell]

    def used(self, rates: Matrix) -> Fraction:
        return sum((cell * rates[c][a] for c, a, cell in self.cells if rates[c][a]), ZERO)


@dataclass(frozen=True, eq=False)
class Response:
    """A deterministic rule."""

    rates: Matrix  # [class][action]: P(action | class)
    rule: Any  # in whatever form its maker knows it by


@dataclass(frozen=True)
class Optimum:
    mixture: list[tuple[Fraction, Response]]  # each with its share, which is above zero
    value: Fraction
    prices: list[Fraction]  # the first is exactly what relaxing its row earns, even at a corner
    degenerate: bool  # at a corner, where other prices may fit too

    @cached_property
    def rates(self) -> Matrix:
        return mixed([(share, response.rates) for share, response in self.mixture])


# The best deterministic rule for the objective at some weight, less each row's usage at its price.
Respond: TypeAlias = Callable[[Fraction, Sequence[Fraction]], Response]


@dataclass(frozen=True)
class _Column:
    """In whole numbers: its true entries and value times `scale`."""

    entries: list[int]
    value: int
    scale: int = 1
    response: Response | None = None


class ExactMaster:
    """The master problem in fractions.

    Each row of the tableau is a basic variable's level, then its row of the inverse, all times the determinant.

    That keeps them whole numbers (Edmonds's pivoting), which spares reducing a fraction at every step.
    """

    def __init__(self, bounds: Sequence[Fraction], known: Iterable[_Column], tolerance: Fraction) -> None:
        size = len(bounds) + 1
        (levels, self._unit) = whole_numbers([*bounds, ONE])
        *slacks, self._artificial = (_Column([int(i == j) for j in range(size)], 0) for i in range(size))
        self._known = [*slacks, *known]
        self._tolerance = tolerance
        self._columns = [*slacks, self._artificial]
        self._determinant = 1
        rows = [[level, *column.entries] for level, column in zip(levels, self._columns, strict=True)]
        self._tableau = np.array(rows, dtype=object)
        self._price()

    def profit(self, column: _Column) -> int:
        """The reduced cost, times the column's scale and the determinant."""
        return int((0 if self.seeking else column.value * self._determinant) - self._duals.dot(column.entries))

    def solve(self) -> Self:
        while column := next((column for column in self._known if self.profit(column) > 0), None):
            self.enter(column)
        return self

    def extend(self, rules: Iterable[_Column]) -> bool:
        needed = 0 if self.seeking else self._tolerance * self._determinant
        if column := next((column for column in rules if self.profit(column) > needed * column.scale), None):
            self.enter(column)
        return column is not None

    @property
    def prices(self) -> list[Fraction]:
        return [Fraction(dual, self._determinant) for dual in self._duals[:-1]]

    def enter(self, column: _Column) -> None:
        tableau = self._tableau
        direction = self._tableau[:, 1:].dot(np.array(column.entries, dtype=object))
        leaving, *others = (i for i, step in enumerate(direction) if step > 0)
        # Comparing whole rows is the lexicographic rule: it never cycles, and acts as if each bound were a hair looser.
        for i in others:
            if list(tableau[i] * direction[leaving]) < list(tableau[leaving] * direction[i]):
                leaving = i
        self._tableau = (tableau * direction[leaving] - np.outer(direction, tableau[leaving])) // self._determinant
        self._tableau[leaving] = tableau[leaving]
        self._determinant = direction[leaving]
        self._columns[leaving] = column
        self._price()

    def optimum(self) -> Optimum:
        levels = [Fraction(level, self._determinant * self._unit) for level in self._tableau[:, 0]]
        pairs = list(zip(levels, self._columns, strict=True))
        mixture = [(level * column.scale, column.response) for level, column in pairs if level and column.response]
        return Optimum(
            mixture, sum((level * column.value for level, column in pairs), ZERO), self.prices, ZERO in levels
        )

    def _price(self) -> None:
        self.seeking = any(column is self._artificial for column in self._columns)
        costs = [-int(column is self._artificial) if self.seeking else column.value for column in self._columns]
        self._duals = np.array(costs, dtype=object).dot(self._tableau[:, 1:])


def maximise(
    objective: Matrix,
    rows: Sequence[Row],
    respond: Respond,
    *,
    known: Iterable[Response] = (),
    tolerance: Fraction = ZERO,
) -> Optimum | None:
    """Maximise the class rates times `objective`, plus a floor if any row has one. None if the rows cannot be met.

    The `known` rules are tried first. A new one must improve on the mixture by more than `tolerance`.
    """
    aim = Row(objective, ZERO)
    smoother = _Smoother(rows)

    def column_of(response: Response) -> _Column:
        (value, *entries), scale = whole_numbers([row.used(response.rates) for row in (aim, *rows)])
        return _Column([*entries, scale], value, scale, response)

    floor = [_Column([*(int(row.lifts_floor) for row in rows), 0], 1)] if any(row.lifts_floor for row in rows) else []

    def best_responses(master: ExactMaster) -> Iterator[_Column]:
        for prices in [master.prices] if master.seeking else smoother.trials(master.prices):
            column = column_of(respond(Fraction(not master.seeking), prices))
            if not master.seeking:
                smoother.record(prices, column)
            yield column

    master = ExactMaster([row.bound for row in rows], [*floor, *map(column_of, known)], tolerance)
    return None if generate_columns(master, best_responses).seeking else master.optimum()


class _Smoother:
    """Remembers, in floats, the prices whose Lagrangian gave the lowest bound on the optimum."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._bounds = np.array([float(row.bound) for row in rows])
        self._lowest = math.inf
        self._centre = np.empty(0)

    def trials(self, prices: list[Fraction]) -> list[list[Fraction]]:
        """The true prices come last, since only they can prove that nothing is better."""
        if len(self._centre) < _FEWEST_ROWS_SMOOTHED:
            return [prices]
        near = _SMOOTHING * self._centre + (1 - _SMOOTHING) * np.array(prices, dtype=np.float64)
        return [[*map(Fraction, near.tolist())], prices]

    def record(self, prices: list[Fraction], column: _Column) -> None:
        if len(prices) >= _FEWEST_ROWS_SMOOTHED:
            asked = np.array(prices, dtype=np.float64)
            used = [entry / column.scale for entry in column.entries[:-1]]
            if (bound := column.value / column.scale + asked @ (self._bounds - used)) < self._lowest:
                self._lowest = bound
                self._centre = asked


def whole_numbers(values: Sequence[Fraction]) -> tuple[list[int], int]:
    """The numerators over their least common denominator, and that denominator."""
    scale = math.lcm(*(value.denominator for value in values))
    return [value.numerator * (scale // value.denominator) for value in values], scale


def dot(left: Iterable[Fraction], right: Iterable[Fraction]) -> Fraction:
    return sum((a * b for a, b in zip(left, right, strict=True) if a and b), ZERO)


def total(matrix: Matrix, rates: Matrix) -> Fraction:
    return sum(map(dot, matrix, rates), ZERO)


def mixed(parts: Sequence[tuple[Fraction, Matrix]]) -> Matrix:
    shares, matrices = zip(*parts, strict=True)
    return [[dot(shares, cells) for cells in zip(*rows, strict=True)] for rows in zip(*matrices, strict=True)]


def priced(objective: Matrix, rows: Sequence[Row], prices: Sequence[Fraction], weight: Fraction = ONE) -> Matrix:
    """The Lagrangian's payoffs."""
    payoffs = [list(cells) if weight == 1 else [weight * cell for cell in cells] for cells in objective]
    for row, price in zip(rows, prices, strict=True):
        for c, a, cell in row.cells if price else ():
            payoffs[c][a] -= price * cell
    return payoffs
