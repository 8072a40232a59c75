"""How one table writes its numbers and dates. It is settled on the whole table, so that all chunks are read alike."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import note
from gainwise._data.dates import time_readings
from gainwise._data.distinct import as_strings, nameless
from gainwise._data.kinds import Census, take_census
from gainwise._data.numerals import GLANCE, cell_readings, opens_with_point
from gainwise._data.options import NO_OPTIONS, ReadOptions
from gainwise._data.spellings import BLANKS, category_key
from gainwise._data.value_labels import NO_LABELS, ValueLabels


def weigh(parts: Iterable[pl.Series], readings_of: Callable[[pl.Series], pl.DataFrame]) -> tuple[list[str], str | None]:
    """The conventions that fit the values, and a value that they read differently, if there is one.

    It reads until one convention is left. Where values contradict each other, the earliest wins.
    """
    fitting = readings_of(pl.Series([], dtype=pl.String)).columns
    doubt = None
    for part in (piece for whole in parts for piece in (whole[:GLANCE], whole[GLANCE:])):
        text = part.filter(part.str.contains("[-.,/]")).unique(maintain_order=True)
        if text.is_empty():
            continue
        readings = readings_of(text).select(fitting)
        readable = readings.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
        text = text.filter(readable)
        readings = readings.filter(readable)
        lasts = {name: [*readings[name].is_null().arg_true().head(1), len(text)][0] for name in fitting}
        fitting = [name for name in fitting if lasts[name] == max(lasts.values())]
        if len(fitting) == 1:
            return fitting, None
        for name in fitting[1:]:
            doubt = doubt or next(iter(text.filter(readings[name] != readings[fitting[0]])), None)
    return fitting, doubt


def usual_mark(doubt: str, separator: str | None, place: str, column: str | None = None) -> str:
    """The decimal mark where no value shows it: a point, unless the file's kind leaves that in real doubt."""
    if separator == ";" or ("," in doubt and separator != ","):
        raise InputError(f"{place}: {_mark_question(doubt)}", column=column)
    if "," in doubt:
        note(f"{place}: read the comma in {quoted(doubt)} as marking thousands. If not, add --decimal comma.")
    return "."


@dataclass(eq=False)
class Conventions:
    """Shared by all chunks of a table. Each question is answered on first need, reading no further than it must."""

    name: str
    scan: Callable[[], Iterable[pl.DataFrame]]  # all of the table's rows, afresh
    options: ReadOptions = NO_OPTIONS
    separator: str | None = None  # of a text file, whose columns have no types of their own
    head: Sequence[Sequence[str]] = ()  # a sheet's first rows, in case the names are in another of them
    other_sheets: Sequence[str] = ()  # of a workbook whose sheet was not named, in case the cases are on one of them
    labels: ValueLabels = NO_LABELS
    fitted: ReadOptions = NO_OPTIONS  # those of the rule that reads the table
    renamed: Mapping[str, str] = field(default_factory=dict)  # by a name's key, the column to read in its place
    _marks: dict[str, str] = field(default_factory=dict, init=False)
    _orders: dict[str, str] = field(default_factory=dict, init=False)
    _censuses: dict[str, Census] | None = field(default=None, init=False)

    def without_missing(self, series: pl.Series) -> pl.Series:
        """Null in place of the values that --missing names."""
        if not self.options.missing:
            return series
        words = pl.Series([category_key(word) for word in self.options.missing])
        text = as_strings(series)
        found = text.str.strip_chars(BLANKS).str.to_lowercase().is_in(words.implode())
        found |= text.cast(pl.Float64, strict=False).is_in(words.cast(pl.Float64, strict=False).drop_nulls().implode())
        return series.to_frame("value").select(pl.when(~found.fill_null(False)).then("value").alias(series.name))[:, 0]

    def census(self, column: str) -> Census:
        """One pass counts every text column."""
        if self._censuses is None:
            totals: dict[str, Census] = {}
            for frame in self.scan():
                for series in (series for series in frame if series.dtype == pl.String):
                    counted = take_census(self.without_missing(nameless(series)))
                    totals[series.name] = totals.get(series.name, Census()) + counted
            self._censuses = totals
        return self._censuses.get(column, Census())

    def decimal_mark(self, column: str) -> str:
        if column not in self._marks:
            try:
                self._marks[column] = self.options.decimal or self._settle_mark(column)
            except InputError:
                # A new file may have another decimal mark than the old one, so the rule's only settles a doubt.
                if self.fitted.decimal is None:
                    raise
                self._marks[column] = self.fitted.decimal
        return self._marks[column]

    def date_order(self, column: str) -> str:
        if column not in self._orders:
            self._orders[column] = self.options.date_order or self._settle_order(column)
        return self._orders[column]

    def _values(self, column: str) -> Iterator[pl.Series]:
        return (self.without_missing(nameless(frame[column])).cast(pl.String) for frame in self.scan())

    def _settle_mark(self, column: str) -> str:
        if opens_with_point(next(self._values(column))):
            return "."
        fitting, doubt = weigh(self._values(column), cell_readings)
        if doubt is None:
            return fitting[0]
        place = f"{self.name}, column {quoted(column)}"
        shown = self._marks_of_other_columns() if self.head or "," in doubt else set()
        if len(shown) > 1:
            raise InputError(f"{place}: {_mark_question(doubt)}", column=column)
        if shown == {","} and self.separator != ";":
            note(f"{place}: read {quoted(doubt)} with a decimal comma, like other columns. See --decimal.")
        return shown.pop() if shown else usual_mark(doubt, self.separator, place, column)

    def _marks_of_other_columns(self) -> set[str]:
        schema = next(iter(self.scan())).schema
        marks = {min(one.marks) for one in map(self.census, schema) if not one.others and len(one.marks) == 1}
        # A text file's column can only have become floats by way of a point.
        return marks | {"."} if self.separator and pl.Float64 in schema.values() else marks

    def _settle_order(self, column: str) -> str:
        fitting, doubt = weigh(self._values(column), time_readings)
        if doubt is not None:
            raise InputError(
                f"{self.name}, column {quoted(column)}: no date shows which part of {quoted(doubt)} is the "
                f"day and which the month. Add {' or '.join(f'--date-order {order}' for order in fitting)}.",
                column=column,
            )
        return fitting[0]


def _mark_question(doubt: str) -> str:
    return (
        f"nothing shows whether the {'comma' if ',' in doubt else 'point'} in {quoted(doubt)} marks decimals or "
        "thousands. Name the decimal mark: add --decimal point or --decimal comma."
    )
