"""Values that formulas call by name. One that is known only as a range is uniform over it, whatever the others are."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._base.errors import InputError, listed, quoted
from gainwise._core.expression import (
    Conditional,
    Formula,
    Operation,
    UndefinedError,
    combined,
    compute,
    joined,
    leaves_of,
    rewritten,
)
from gainwise._core.formula import parse_formula
from gainwise._core.rational import brief, exact, written

# A number, a pair (low, high), or text such as "0.45..0.75".
Let: TypeAlias = Mapping[str, Any]

_NAME = re.compile(r"[^\W\d]\w*")
# By the number of ranges that a part is not linear in: Gauss-Legendre panels for each, and points in a panel.
# A part that also reads a column gets few, since each point becomes a term of the saved formula.
_ALONE = {1: (4096, 4), 2: (128, 4), 3: (16, 4)}
_WITH_COLUMNS = {1: (16, 2), 2: (4, 2), 3: (1, 4)}


@dataclass(frozen=True)
class NamedValue:
    name: str
    low: Fraction
    high: Fraction

    @property
    def is_range(self) -> bool:
        return self.low != self.high

    @property
    def text(self) -> str:
        """As --let takes it."""
        return "..".join(map(written, dict.fromkeys((self.low, self.high))))

    @property
    def words(self) -> str:
        return f"from {brief(self.low)} to {brief(self.high)}" if self.is_range else brief(self.low)


def read_let(let: Let | None) -> tuple[NamedValue, ...]:
    if let is not None and not isinstance(let, Mapping):
        raise InputError('let must be a dictionary, such as {"lgd": 0.6} or {"lgd": (0.45, 0.75)}.')
    return tuple(_named_value(name, value) for name, value in (let or {}).items())


def _named_value(name: object, value: object) -> NamedValue:
    place = f"--let {name}"
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InputError(
            f"--let: {quoted(name)} cannot name a value. Use letters, digits and _, and start with a letter."
        )
    ends = value.split("..") if isinstance(value, str) else list(value) if isinstance(value, tuple | list) else [value]
    # 45-75 would be read as a subtraction, and the third dot of 0...5 as a decimal point.
    if len(ends) not in (1, 2) or (isinstance(value, str) and re.search(r"[\d%]\s*[-\u2013]\s*[\d.]|\.\.\.", value)):
        raise InputError(f"{place}: cannot read {quoted(value)}. Write a number, or a range like 0.45..0.75.")
    low, high = (_number(end, place) for end in (ends[0], ends[-1]))
    if isinstance(value, str) and "%" in str(ends[-1]) and "%" not in str(ends[0]) and low:
        raise InputError(f"{place}: only one end of {quoted(value)} is a percentage. Write it like 45%..75%.")
    if low > high:
        raise InputError(f"{place}: the range runs backwards. Write {written(high)}..{written(low)}.")
    return NamedValue(name, low, high)


def _number(given: object, place: str) -> Fraction:
    value = parse_formula(given, place) if isinstance(given, str) else exact(given, place)
    if not isinstance(value, Fraction) or abs(value) > 10**100:
        raise InputError(f"{place}: {quoted(given)} is not a number up to 1e100. Write it like 0.25, 1/4 or 25%.")
    return value


def mean_over(formula: Formula, ranges: Mapping[str, NamedValue]) -> Formula:
    """The formula's mean over the ranges: exact where it is linear in each, and otherwise by quadrature."""
    if not (names := _ranged(formula, ranges)):
        return formula
    if isinstance(formula, str):
        return (ranges[formula].low + ranges[formula].high) / 2
    if isinstance(formula, Operation):
        name = formula.operator
        left = _ranged(formula.left, ranges)
        right = _ranged(formula.right, ranges)
        if name in ("+", "-") or (name == "*" and not left & right) or (name == "/" and not right):
            return combined(name, mean_over(formula.left, ranges), mean_over(formula.right, ranges))
        if name == "/" and not left & right and formula.left != 1:
            return mean_over(Operation("*", formula.left, Operation("/", Fraction(1), formula.right)), ranges)
    if isinstance(formula, Conditional) and not _ranged(formula.condition, ranges):
        return combined("if", formula.condition, mean_over(formula.then, ranges), mean_over(formula.otherwise, ranges))
    return _integrated(formula, [ranges[name] for name in sorted(names)])


def _ranged(formula: Formula, ranges: Mapping[str, NamedValue]) -> set[str]:
    return {leaf for leaf in leaves_of(formula) if isinstance(leaf, str) and leaf in ranges}


def _integrated(formula: Formula, ranges: list[NamedValue]) -> Formula:
    names = [value.name for value in ranges]
    if len(names) not in _ALONE:
        raise UndefinedError(
            f"it is not linear in {listed(names)}, and at most {len(_ALONE)} such ranges can be averaged"
        )
    alone = all(isinstance(leaf, Fraction) or leaf in names for leaf in leaves_of(formula))
    places, weights = _quadrature(*(_ALONE if alone else _WITH_COLUMNS)[len(names)])
    points = [float(value.low) + float(value.high - value.low) * places for value in ranges]
    if alone:
        values = compute(formula, dict(zip(names, np.meshgrid(*points, indexing="ij"), strict=True)))
        for _ in names:
            values = values @ weights
        if not np.isfinite(values):
            raise UndefinedError(f"it is undefined for some values of {listed(names)}")
        mean = Fraction(f"{float(values):.15g}")
        # A polynomial's mean is a simple fraction, which rounding would hide.
        return simple if abs((simple := mean.limit_denominator(10**5)) - mean) <= abs(mean) / 10**13 else mean
    terms = []
    for at in product(range(len(places)), repeat=len(names)):
        known = {name: Fraction(f"{point[i]:.15g}") for name, point, i in zip(names, points, at, strict=True)}
        terms.append(combined("*", Fraction(f"{weights[list(at)].prod():.15g}"), _with_values(formula, known)))
    return joined("+", terms)


def _with_values(formula: Formula, known: Mapping[str, Fraction]) -> Formula:
    return rewritten(formula, lambda leaf: known.get(leaf, leaf) if isinstance(leaf, str) else leaf)


def _quadrature(panels: int, points: int) -> tuple[FloatVector, FloatVector]:
    """Places from 0 to 1, and weights that sum to one."""
    places, weights = np.polynomial.legendre.leggauss(points)
    return (np.arange(panels)[:, None] + (places + 1) / 2).ravel() / panels, np.tile(weights, panels) / (2 * panels)
