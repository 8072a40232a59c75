"""`--time` and `--every`: the period that each case falls in, as a whole number, and its name."""

from datetime import date, timedelta

import numpy as np
import polars as pl

from gainwise._base.arrays import IntVector
from gainwise._base.errors import InputError, listed, quoted
from gainwise._data.cases import Cases

MOST_PERIODS = 400
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_NAMES = ("day", "week", *_MONTHS)
_MONDAY = date(1969, 12, 29)


def read_every(every: str | None, time: str | None) -> str:
    if every is not None and time is None:
        raise InputError("--every needs --time COL: the column that holds each case's date.")
    if every not in (None, *_NAMES):
        raise InputError(f"--every: {quoted(every)} is not a period. Choose from {listed(_NAMES)}.")
    return every or "month"


def period_numbers(cases: Cases, column: str, every: str) -> IntVector:
    times = cases.times(column, needed_for="--time", local=True)
    if every in _MONTHS:
        numbers = (times.dt.year().cast(pl.Int64) * 12 + times.dt.month() - 1) // _MONTHS[every]
    else:
        numbers = (times.dt.date() - _MONDAY).dt.total_days() // (7 if every == "week" else 1)
    return np.asarray(numbers.to_numpy(), dtype=np.int64)


def check_span(first: int, last: int, every: str, column: str) -> None:
    if last - first >= MOST_PERIODS:
        raise InputError(
            f"--time {quoted(column)} runs from {period_name(first, every)} to {period_name(last, every)}, which is "
            f"more than {MOST_PERIODS} {every}s. Choose a longer --every, or correct any stray date."
        )


def period_name(number: int, every: str) -> str:
    if every not in _MONTHS:
        day = _MONDAY + timedelta(days=number * (7 if every == "week" else 1))
        return day.isoformat() if every == "day" else "{}-W{:02}".format(*day.isocalendar())
    year, month = divmod(number * _MONTHS[every], 12)
    return {"month": f"{year}-{month + 1:02}", "quarter": f"{year}-Q{month // 3 + 1}", "year": str(year)}[every]
