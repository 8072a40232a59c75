"""Lengths of time as people write them: 30s, 10m, 1h30m, 7d, 1mo."""

import math
import re
from datetime import timedelta
from typing import TypeAlias

from gainwise._base.errors import InputError, quoted

Span: TypeAlias = str | float | timedelta

_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PART = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?(ms|min|sec|[smhdw]) ?")
_CALENDAR = re.compile(r"[1-9][0-9]{0,2}(?:mo|y)")
_SHORTEST = timedelta(milliseconds=1)
_LONGEST = timedelta(days=36_500)


def read_duration(span: Span, flag: str) -> timedelta:
    if isinstance(span, timedelta):
        seconds = span.total_seconds()
    elif (text := str(span).strip()) and not _PART.sub("", text):
        seconds = sum(float(amount) * _SECONDS[unit] for amount, unit in _PART.findall(text))
    else:
        raise InputError(f"{flag}: cannot read {quoted(span)}. Write it like 30s, 10m, 1h30m, 7d or 2w.")
    if not _SHORTEST.total_seconds() <= seconds <= _LONGEST.total_seconds():
        raise InputError(f"{flag}: {quoted(span)} is not between a millisecond and a century. Write it like 10m.")
    return timedelta(seconds=seconds)


def read_gap(span: Span, flag: str = "--gap") -> timedelta | float:
    """A duration, or a bare number for a time column that holds numbers."""
    try:
        number = float(str(span))
    except ValueError:
        return read_duration(span, flag)
    if not 0 < number < math.inf:
        raise InputError(f"{flag}: {quoted(span)} is not above zero. Write it like 10m.")
    return number


def read_window(span: Span) -> str | float:
    """A window as polars spells it, or a bare number. Weeks start on Monday; months and years follow the calendar."""
    if isinstance(span, str) and _CALENDAR.fullmatch(span.strip()):
        return span.strip()
    length = read_gap(span, "--every")
    if not isinstance(length, timedelta):
        return length
    for unit, size in (("w", timedelta(weeks=1)), ("d", timedelta(days=1))):
        if not length % size:
            return f"{length // size}{unit}"
    return f"{length // timedelta(microseconds=1)}us"
