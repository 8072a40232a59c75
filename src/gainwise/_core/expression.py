"""The one language of gains, conditions and limits: what a formula is, and what each operator means.

A condition is 1, 0 or missing. Whatever is undefined is missing, and so is any result of a missing value, except
that `and` and `or` answer if the other side settles it, and `if` takes its last value.
`_export/sql/formulas.py` restates this.
"""

import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, TypeAlias, cast

import numpy as np

from gainwise._base.arrays import Amounts, FloatVector
from gainwise._core.inputs import Input, Reading


@dataclass(frozen=True)
class Operation:
    operator: str
    left: "Formula"
    right: "Formula"


@dataclass(frozen=True)
class Call:
    function: str  # log, exp or not
    argument: "Formula"


@dataclass(frozen=True)
class Conditional:
    condition: "Formula"
    then: "Formula"
    otherwise: "Formula"


@dataclass(frozen=True)
class IsOneOf:
    """In a limit: whether the action, or the true class, is one of these. Each cell of its usage settles that."""

    what: Literal["action", "class"]
    positions: frozenset[int]


class Estimated(str):
    """The name of a number that the rule works out for each case, so that no column has to hold it."""

    __slots__ = ()


# Any other str is a column's name.
Formula: TypeAlias = Fraction | str | Reading | IsOneOf | Operation | Call | Conditional

ZERO = Fraction(0)
ONE = Fraction(1)
# A power is undefined above about 1e100 and 0 below 1e-100, since some databases fail where floats run out.
LARGEST_EXPONENT = 230.0
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_ON_NUMBERS: dict[str, Callable[..., Any]] = {
    **_ARITHMETIC,
    **COMPARISONS,
    "/": operator.truediv,
    "min": min,
    "max": max,
}
_LARGEST = 10**150
_MOST_EXACT_BITS = 490


class UndefinedError(Exception):
    """Arithmetic on numbers alone has no result. The message is the cause."""


def _exp(power: Any) -> Any:
    return np.where(power > LARGEST_EXPONENT, np.nan, np.where(power < -LARGEST_EXPONENT, 0, np.exp(power)))


def _power(base: Any, exponent: Any) -> Any:
    size = exponent * np.log(np.where(base == 0, 1, np.abs(base)))
    defined = ((base > 0) | ((base == 0) & (exponent >= 0)) | ((base < 0) & (exponent == np.floor(exponent)))) & (
        size <= LARGEST_EXPONENT
    )
    return np.where(defined, np.where(size < -LARGEST_EXPONENT, 0, np.power(base, exponent)), np.nan)


def _compared(test: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: np.where(np.isnan(left) | np.isnan(right), np.nan, test(left, right))


_ON_ARRAYS: dict[str, Callable[..., Any]] = {
    **_ARITHMETIC,
    **{sign: _compared(test) for sign, test in COMPARISONS.items()},
    "/": lambda left, right: left / np.where(right == 0, np.nan, right),
    "^": _power,
    "min": np.minimum,
    "max": np.maximum,
    "and": lambda left, right: np.where((left == 0) | (right == 0), 0, left * right),
    "or": lambda left, right: np.where((left == 1) | (right == 1), 1, left + right),
    "not": lambda value: 1 - value,
    "log": lambda value: np.log(np.where(value > 0, value, np.nan)),
    "exp": _exp,
}


def compute(formula: Formula, amounts: Amounts) -> FloatVector | np.float64:
    """The formula's value for each case; NaN where that is missing."""
    if isinstance(formula, Fraction):
        return np.float64(formula)
    if isinstance(formula, str | Reading):
        return amounts[formula if isinstance(formula, str) else formula.key]
    if isinstance(formula, IsOneOf):
        raise TypeError("a limit's formula is computed for one class and action at a time")
    values = [compute(part, amounts) for part in parts_of(formula)]
    if isinstance(formula, Conditional):
        return np.where(values[0] == 1, values[1], values[2])
    with np.errstate(all="ignore"):
        name = formula.function if isinstance(formula, Call) else formula.operator
        return cast(FloatVector, _ON_ARRAYS[name](*values))


def for_one_case(formula: Formula) -> Callable[[Mapping[str, float]], float]:
    """`compute` on plain floats, which is far quicker for a single case. Uncommon operators go by `compute` itself."""
    if isinstance(formula, Fraction):
        value = float(formula)
        return lambda amounts: value
    if isinstance(formula, str | Reading):
        return operator.itemgetter(formula if isinstance(formula, str) else formula.key)
    if isinstance(formula, Operation) and formula.operator in (*_ARITHMETIC, *COMPARISONS):
        apply, left, right = _ON_NUMBERS[formula.operator], for_one_case(formula.left), for_one_case(formula.right)
        if formula.operator in _ARITHMETIC:
            return lambda amounts: apply(left(amounts), right(amounts))
        return lambda x: math.nan if math.isnan(a := left(x)) | math.isnan(b := right(x)) else float(apply(a, b))
    return lambda amounts: float(compute(formula, {name: np.asarray(value) for name, value in amounts.items()}))


def parts_of(formula: Formula) -> tuple[Formula, ...]:
    if isinstance(formula, Operation):
        return formula.left, formula.right
    if isinstance(formula, Conditional):
        return formula.condition, formula.then, formula.otherwise
    return (formula.argument,) if isinstance(formula, Call) else ()


def leaves_of(formula: Formula) -> Iterator[Formula]:
    if not (parts := parts_of(formula)):
        yield formula
    for part in parts:
        yield from leaves_of(part)


def columns_of(formula: Formula) -> Iterator[str]:
    return (column.name for column in inputs_of(formula, None))


def inputs_of(formula: Formula, needed_for: str | None) -> Iterator[Input]:
    """A column is needed where the formula has no value without it."""
    if isinstance(formula, str) and not isinstance(formula, Estimated):
        yield Input(formula, needed_for=needed_for)
    elif isinstance(formula, Reading):
        yield Input(formula.column, "text", readings=(formula,))
    forgives = isinstance(formula, Conditional) or (
        isinstance(formula, Operation) and formula.operator in ("and", "or")
    )
    for part in parts_of(formula):
        yield from inputs_of(part, None if forgives else needed_for)


def is_condition(formula: Formula) -> bool:
    if isinstance(formula, Operation):
        return formula.operator in (*COMPARISONS, "and", "or")
    if isinstance(formula, Call):
        return formula.function == "not"
    return isinstance(formula, Reading | IsOneOf) or formula in (ZERO, ONE)


def negated(formula: Formula) -> Formula:
    return -formula if isinstance(formula, Fraction) else Operation("*", Fraction(-1), formula)


def combined(name: str, *parts: Formula) -> Formula:
    """An operator or a function of these parts, worked out as far as numbers allow."""
    first = parts[0]
    last = parts[-1]
    if name == "if":
        return (parts[1] if first == 1 else last) if isinstance(first, Fraction) else Conditional(*parts)
    if name in ("and", "or"):
        for known, other in ((first, last), (last, first)):
            if isinstance(known, Fraction):
                return known if known == (name == "or") else other
    if name == "/" and last == 0:
        raise UndefinedError("it divides by zero")
    if isinstance(first, Fraction) and isinstance(last, Fraction):
        return _worked_out(name, [first, last][: len(parts)])
    return Operation(name, first, last) if len(parts) == 2 else Call(name, first)


def joined(name: str, parts: Sequence[Formula]) -> Formula:
    """One operator between many parts, as a shallow tree."""
    half = len(parts) // 2
    return combined(name, joined(name, parts[:half]), joined(name, parts[half:])) if half else parts[0]


def rewritten(formula: Formula, leaf: Callable[[Formula], Formula]) -> Formula:
    if not (parts := [rewritten(part, leaf) for part in parts_of(formula)]):
        return leaf(formula)
    if isinstance(formula, Operation | Call):
        return combined(formula.function if isinstance(formula, Call) else formula.operator, *parts)
    return combined("if", *parts)


def _worked_out(name: str, numbers: list[Fraction]) -> Fraction:
    """Exactly, unless the result is irrational or has very many digits."""
    first = numbers[0]
    last = numbers[-1]
    bits = max(abs(first.numerator), first.denominator).bit_length()
    if name in _ON_NUMBERS:
        value = Fraction(_ON_NUMBERS[name](first, last))
    elif name == "^" and first and last.denominator == 1 and bits * abs(last) <= _MOST_EXACT_BITS:
        value = first ** int(last)
    else:
        with np.errstate(all="ignore"):
            rounded = float(_ON_ARRAYS[name](*map(np.float64, numbers)))
        if math.isnan(rounded):
            raise UndefinedError(f"{'a power' if name == '^' else name} in it is undefined or beyond 1e100")
        value = Fraction(repr(rounded))
    if max(abs(value.numerator), value.denominator) <= _LARGEST:
        return value
    if not Fraction(1, _LARGEST) < abs(value) < _LARGEST:
        raise UndefinedError("a number in it is too large")
    return Fraction(repr(float(value)))
