"""What it costs to know a value only as a range: the worst regret, and its mean, the worth of knowing (EVPPI)."""

import heapq
from collections.abc import Callable
from fractions import Fraction
from functools import cache

from gainwise._core.gains import GainTable
from gainwise._core.limit_report import RangeUse
from gainwise._core.named_values import NamedValue

_CLOSE_ENOUGH = 1e-10


def range_uses(table: GainTable, regret: Callable[[GainTable], float], most_points: int) -> tuple[RangeUse, ...]:
    """`regret` is what the rule made for a table would earn more. The other ranges are averaged first."""
    return tuple(_range_use(table, value, regret, most_points) for value in table.ranges)


def _range_use(table: GainTable, value: NamedValue, regret: Callable[[GainTable], float], most_points: int) -> RangeUse:
    """By Simpson's rule, halving the least certain part first: regret has a kink wherever an action changes."""
    seen: list[float] = []

    @cache
    def at(place: Fraction) -> float:
        known = value.low + place * (value.high - value.low)
        seen.append(max(0.0, regret(table.with_values([NamedValue(value.name, known, known)]))))
        return seen[-1]

    def simpson(start: Fraction, end: Fraction) -> float:
        return float(end - start) * (at(start) + 4 * at((start + end) / 2) + at(end)) / 6

    def part(start: Fraction, end: Fraction) -> tuple[float, Fraction, Fraction, float]:
        finer = simpson(start, (start + end) / 2) + simpson((start + end) / 2, end)
        return -abs(finer - simpson(start, end)), start, end, finer

    parts = sorted([part(Fraction(0), Fraction(1, 2)), part(Fraction(1, 2), Fraction(1))])
    while len(seen) + 4 <= most_points and -parts[0][0] > _CLOSE_ENOUGH * max(seen):
        _, start, end, _ = heapq.heappop(parts)
        for half in (part(start, (start + end) / 2), part((start + end) / 2, end)):
            heapq.heappush(parts, half)
    return RangeUse(value.name, float(value.low), float(value.high), max(seen), sum(part[3] for part in parts))
