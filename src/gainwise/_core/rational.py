"""Numbers as the user meant them: 0.1 is one tenth, and 2% is one fiftieth."""

import math
import numbers
import re
from decimal import Decimal
from fractions import Fraction

from gainwise._base.errors import InputError, quoted
from gainwise._base.text import number

_LONGEST_EXACT = 11
_NUMBER = re.compile(r"[-+]?(\d{1,100}\.?\d{0,100}|\.\d{1,100})([eE][-+]?\d{1,2})?|[-+]?\d{1,100}/0*[1-9]\d{0,100}")


def exact(value: object, place: str) -> Fraction:
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        return Fraction(int(value.numerator), int(value.denominator))
    if isinstance(value, numbers.Real | Decimal) and not isinstance(value, bool) and math.isfinite(value):
        return Fraction(str(value))
    if isinstance(value, str):
        text = value.strip()
        digits = text.removesuffix("%").strip()
        if _NUMBER.fullmatch(digits):
            return Fraction(digits) / (100 if text.endswith("%") else 1)
    raise InputError(f"{place}: {quoted(value)} is not a number. Write it like 0.25, 1/4 or 25%.")


def share(value: object, place: str) -> Fraction:
    result = exact(value, place)
    if not 0 <= result <= 1:
        cure = f" Did you mean {value}%?" if 1 < result <= 100 and "%" not in str(value) else ""
        raise InputError(f"{place}: {quoted(value)} is not between 0 and 1 (0% and 100%).{cure}")
    return result


def written(value: Fraction) -> str:
    """A decimal where that is exact and short, else a fraction."""
    if value.denominator == 1:
        return str(value.numerator)
    if abs(value) < 10**15 and Fraction(decimal := repr(float(value))) == value:
        return decimal
    return str(value)


def readable(value: Fraction) -> str:
    """Exact where that is short, with the decimal beside a fraction: 1.02, or 811/850 (0.9541)."""
    text = written(value)
    if len(text) > _LONGEST_EXACT:
        return number(float(value), 4)
    return f"{text} ({number(float(value), 4)})" if "/" in text else text


def brief(value: Fraction) -> str:
    """The same without the decimal, for use inside arithmetic."""
    text = written(value)
    return text if len(text) <= _LONGEST_EXACT else number(float(value), 4)
