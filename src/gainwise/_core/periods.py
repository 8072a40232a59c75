"""Calendar periods. A time is a number of days since 1970 on the case's own clock, and a period a whole number."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from gainwise._base.arrays import FloatVector, IntVector
from gainwise._base.errors import InputError, listed, quoted

MOST_PERIODS = 400
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
PERIODS = ("day", "week", *_MONTHS)
EPOCH = date(1970, 1, 1)
_AFTER_MONDAY = 3  # the epoch's weekday
_QUANTILES = 24


def read_every(every: str | None, time: str | None) -> str:
    if every is not None and time is None:
        raise InputError("--every needs --time COL: the column that holds each case's date.")
    if every not in (None, *PERIODS):
        raise InputError(f"--every: {quoted(every)} is not a period. Choose from {listed(PERIODS)}.")
    return every or "month"


def period_numbers(times: FloatVector, every: str) -> IntVector:
    days = np.floor(times).astype(np.int64)
    if every in _MONTHS:
        return days.astype("M8[D]").astype("M8[M]").astype(np.int64) // _MONTHS[every]
    return days if every == "day" else (days + _AFTER_MONDAY) // 7


def period_starts(numbers: IntVector, every: str) -> IntVector:
    if every in _MONTHS:
        return (numbers * _MONTHS[every]).astype("M8[M]").astype("M8[D]").astype(np.int64)
    return numbers if every == "day" else 7 * numbers - _AFTER_MONDAY


def check_span(first: int, last: int, every: str, column: str) -> None:
    if last - first >= MOST_PERIODS:
        raise InputError(
            f"--time {quoted(column)} runs from {period_name(first, every)} to {period_name(last, every)}, which is "
            f"more than {MOST_PERIODS} {every}s. Choose a longer --every, or correct any stray date."
        )


def period_name(number: int, every: str) -> str:
    day = EPOCH + timedelta(days=int(period_starts(np.array([number]), every)[0]))
    week = "{}-W{:02}".format(*day.isocalendar())
    names = {"day": str(day), "week": week, "month": f"{day:%Y-%m}", "quarter": f"{day.year}-Q{(day.month + 2) // 3}"}
    return names.get(every, str(day.year))


@dataclass(frozen=True)
class Traffic:
    """How cases arrive, over the periods that had any."""

    mean: float  # cases a period
    volumes: tuple[float, ...]  # quantiles of that number
    # The share of a period's cases that has come by evenly spaced times. It is empty if the times were only dates.
    arrived: tuple[float, ...]

    @classmethod
    def of(cls, times: FloatVector, every: str) -> "Traffic":
        numbers = period_numbers(times, every)
        counts = np.unique(numbers, return_counts=True)[1]
        # The first and the last period may have been cut short.
        counts = counts[1:-1] if len(counts) > 4 else counts
        starts = period_starts(numbers, every)
        elapsed = (times - starts) / (period_starts(numbers + 1, every) - starts)
        steps = 2 * _QUANTILES
        arrived = np.bincount((elapsed * steps).astype(np.intp), minlength=steps).cumsum() / len(times)
        volumes = np.quantile(counts, (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
        return cls(
            float(counts.mean()), tuple(volumes.tolist()), (0.0, *arrived.round(6).tolist()) * bool(elapsed.any())
        )
