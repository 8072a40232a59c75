"""Figures written so that rounding cannot contradict an action, or another figure."""

import math
from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np

from gainwise._base.text import number, percent
from gainwise._core.gains import GainTable

_NEARLY_CERTAIN = 1e-5
_LONGEST_TYPED_NUMBER = 15


def digits_to_add_up(gain: float, others: Sequence[float]) -> int:
    """The fewest significant digits at which each printed difference is that of the two printed figures."""

    def adds_up(other: float, digits: int) -> bool:
        first, second, gap = (_printed(x, digits) for x in (gain, other, gain - other))
        unit = 10.0 ** min(0, math.floor(math.log10(max(abs(gain), abs(other), 1e-300))) + 1 - digits)
        return abs(first - second - gap) <= unit / 2

    return next((digits for digits in range(3, 9) if all(adds_up(other, digits) for other in others)), 3)


def printed_gap(higher: float, lower: float, table: GainTable) -> str:
    """The difference of two figures as `number` prints them, unless that rounds it away."""
    return table.money(float(_printed(higher) - _printed(lower)) or higher - lower)


def _printed(value: float, digits: int = 3) -> Decimal:
    return Decimal(number(value, digits).replace(",", ""))


def signed(log_odds: float) -> str:
    return f"{log_odds:+.2f}" if round(log_odds, 2) else "0.00"


def odds(log_odds: float) -> str:
    return number(math.exp(log_odds) if log_odds < 700 else math.inf)


def probability(share: float, thresholds: Iterable[float] = ()) -> str:
    if min(share, 1 - share) < _NEARLY_CERTAIN:
        return "under 0.001%" if share < 0.5 else "over 99.999%"
    return percent_apart(share, thresholds)


def percent_apart(share: float, others: Iterable[float]) -> str:
    """A percentage, with enough decimals to tell it from the others and from certainty."""
    nearest = min((gap for other in (*others, 1) if (gap := abs(share - other)) > 1e-12), default=1.0)
    return percent(share) if nearest >= 1e-3 else f"{share:.{math.ceil(-math.log10(nearest)) - 2}%}"


def sides_of(edge: float) -> tuple[str, str]:
    """The scores on each side of a band's edge, which may lie a rounding error from the threshold that it keeps."""
    near = (edge, math.nextafter(edge, -math.inf), float(f"{edge:.6g}") if abs(edge) < 1e6 else edge)
    typed = [
        candidate
        for candidate in near
        if len(repr(candidate)) <= _LONGEST_TYPED_NUMBER and math.isclose(candidate, edge, rel_tol=2e-7)
    ]
    threshold = typed[0] if typed else edge
    text = np.format_float_positional(threshold, trim="-")
    return (f"under {text}", f"{text} or more") if threshold >= edge else (f"{text} or less", f"over {text}")


def score_range(low: float | None, high: float | None) -> str:
    """The scores from `low` up to, but not including, `high`."""
    ends = [*([] if low is None else sides_of(low)[1:]), *([] if high is None else sides_of(high)[:1])]
    return " and ".join(ends) or "any"
