"""Gains in the user's unit, and at the user's volume."""

from gainwise._base.text import number
from gainwise._core.gains import GainTable
from gainwise._evaluation.intervals import Interval


def priced(interval: Interval, table: GainTable, digits: int = 3) -> str:
    """A difference of gains: '86 EUR (95% interval 50 to 126)'."""
    return f"{table.money(interval.value, digits)} (95% interval {number(interval.low)} to {number(interval.high)})"


def total(table: GainTable, gain: float) -> str:
    """For one period, in the table's sense."""
    return table.money(table.units.total(table.in_sense(gain)))


def total_range(table: GainTable, interval: Interval) -> str:
    ends = sorted(table.units.total(table.in_sense(end)) for end in (interval.low, interval.high) if end is not None)
    return " to ".join(map(number, ends)) or "undefined"


def total_sentences(table: GainTable, gain: float | Interval, *, is_bounded: bool = False) -> list[str]:
    """There is none without a volume. `is_bounded` says that only the ends of the interval mean something."""
    units = table.units
    if not units.cases:
        return []
    if not isinstance(gain, Interval):
        return [f"{units.at_volume}, it {table.verb} {total(table, gain)} a {units.period}."]
    if is_bounded:
        return [f"{units.at_volume}, it {table.verb} {units.label(total_range(table, gain))} a {units.period}."]
    about = f"{table.verb} about {total(table, gain.value)} a {units.period}"
    return [f"{units.at_volume}, it {about} ({total_range(table, gain)})."]
