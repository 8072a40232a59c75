"""Classic syslog writes no year. It is worked out from the file's date, and carried over New Year."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
import polars as pl

from gainwise._base.errors import InputError
from gainwise._data.records.sshd.files import OPENING_BYTES, LogFile
from gainwise._data.records.sshd.headers import NO_YEAR, read_headers


class LeapDayError(InputError):
    years_since_leap = 0


@dataclass
class Calendar:
    """One file's dates. Each falls in the year that puts it nearest to the one before."""

    file: LogFile
    year: int
    hour: datetime  # as written in the first line, and then in the latest that has no year
    second: int

    def seconds(self, lines: pl.DataFrame) -> pl.Series:
        """Each line's time, in seconds since 1970."""
        lengths, hours = lines["hour"].rle().struct.unnest()
        starts = pl.Series(map(self._dated, hours), dtype=pl.Datetime).dt.epoch("s").to_numpy()
        return pl.Series(np.repeat(starts, lengths.to_numpy())) + lines["seconds"]

    def _dated(self, hour: datetime) -> datetime:
        if hour.year != NO_YEAR:
            return hour
        self.year = self.year + round((self.hour.month - hour.month) / 12)
        self.hour = hour
        try:
            return hour.replace(year=self.year)
        except ValueError:
            cure = "Give --year, the year of the oldest log's first line."
            error = LeapDayError(f"{self.file.name}: a line of {hour:%B %d} would fall in {self.year}. {cure}")
            error.years_since_leap = self.year % 4
            raise error from None


def calendars(files: Sequence[LogFile], year: int | None) -> tuple[list[Calendar], int | None]:
    """A calendar for each file that is not empty, oldest first; and the first year of those that give none."""
    if year is not None and year not in range(1970, 3000):
        raise InputError(f"--year: {year} is not a year that a log can start in. Write it like 2024.")
    found = [calendar for file in files if (calendar := _calendar(file))]
    guessed = [calendar for calendar in found if calendar.hour.year == NO_YEAR]
    first = min((calendar.year for calendar in guessed), default=0)
    for calendar in guessed:
        calendar.year += (year or first) - first
    found.sort(key=lambda calendar: (calendar.year, calendar.hour.replace(year=NO_YEAR), calendar.second))
    return found, (year or first) if guessed else None


def _calendar(file: LogFile) -> Calendar | None:
    """The year is that nearest to a line that has one; else the latest that does not follow the file's date."""
    empty = True
    for text in map(pl.read_lines, file.blocks(OPENING_BYTES)):
        empty &= text.to_series().str.contains(r"^(?:--|\s*$)").all()
        if (lines := read_headers(text.to_series()).drop_nulls(["hour", "message"])).height:
            first = lines["hour"][0]
            dated = lines["hour"].filter(lines["hour"].dt.year() != NO_YEAR)
            latest = file.modified + timedelta(days=2)  # the log may be from a zone ahead of this one
            year = latest.year - ((first.month, first.day) > (latest.month, latest.day))
            year = dated[0].year + round((dated[0].month - first.month) / 12) if len(dated) else year
            return Calendar(file, year, first, lines["seconds"][0])
    if empty:
        return None
    raise InputError(
        f'{file.name}: no line starts with a time and a program, as in "Jan  1 00:00:02 gate sshd[102]: ...". '
        "Give a syslog file, or journalctl -o short-iso or -o json."
    )
