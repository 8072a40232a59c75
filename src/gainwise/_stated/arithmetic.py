"""Numbers and sums as worked arithmetic writes them."""

from collections.abc import Iterable
from fractions import Fraction

from gainwise._base.text import number
from gainwise._core.rational import brief, readable

# A fraction with a longer denominator is never shown, and may have too many digits for Python to write.
_LONGEST = 10**20


def term(value: Fraction) -> str:
    return brief(value) if value.denominator < _LONGEST else number(float(value), 4)


def result(value: Fraction) -> str:
    return readable(value) if value.denominator < _LONGEST else number(float(value), 4)


def factor(value: Fraction) -> str:
    text = term(value)
    return f"({text})" if value < 0 or "/" in text else text


def products(pairs: Iterable[tuple[Fraction, Fraction]]) -> str:
    return " + ".join(f"{factor(left)} x {factor(right)}" for left, right in pairs)
