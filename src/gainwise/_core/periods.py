"""Calendar periods. A time is a number of days since 1970 on the case's own clock, and a period a whole number."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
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


def covered_spans(times: FloatVector, every: str) -> FloatMatrix:
    """For each period that has cases, the shares of its length at which their record starts and ends.

    The first and the last period may be cut short. Days without cases count as that only if there are more of them
    than usual, so that a weekend does not, and nor does a file that gives each month a single date.
    """
    days = np.unique(np.floor(times))
    numbers = np.unique(period_numbers(days, every))
    spans = np.tile([0.0, 1.0], (len(numbers), 1))
    if len(days) > len(numbers):
        usual_gap = np.quantile(np.diff(days), 0.9)
        for end, day, outer in ((0, days[0], numbers[0]), (-1, days[-1] + 1, numbers[-1])):
            edges = period_starts(outer + np.arange(2), every)
            if abs(day - edges[end]) >= usual_gap:
                spans[end, end] = (day - edges[0]) / (edges[1] - edges[0])
    return spans


def coverage(times: FloatVector, every: str) -> FloatVector:
    """For each period that has cases, the share of it that their record covers."""
    return np.diff(covered_spans(times, every))[:, 0]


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
        spans = covered_spans(times, every)
        covered = np.diff(spans)[:, 0]
        # A part of a period says little of its volume, and a first or last day may be a part without showing it.
        usual = np.arange(1, len(counts) - 1) if len(counts) > 4 else np.flatnonzero(covered >= covered.max() / 2)
        volumes = np.quantile((counts / covered)[usual], (np.arange(_QUANTILES) + 0.5) / _QUANTILES)
        starts = period_starts(numbers, every)
        elapsed = (times - starts) / (period_starts(numbers + 1, every) - starts)
        arrived = (0.0, *_arrived(elapsed, spans).round(6).tolist()) * bool(elapsed.any())
        return cls(float(counts[usual].sum() / covered[usual].sum()), tuple(volumes.tolist()), arrived)


def _arrived(elapsed: FloatVector, spans: FloatMatrix) -> FloatVector:
    """Where no period's record covers a stretch, cases are taken to come at their mean rate."""
    steps = 2 * _QUANTILES
    exposure = np.diff(np.arange(steps + 1).clip(spans[:, :1] * steps, spans[:, 1:] * steps)).sum(axis=0)
    lacking = (1 - exposure).clip(0)
    counts = np.bincount((elapsed * steps).astype(np.intp), minlength=steps)
    rates = (counts + lacking * len(elapsed) / exposure.sum()) / (exposure + lacking)
    return np.asarray(rates.cumsum() / rates.sum())
