"""How records become units. Plain data that pickles, so that files, logs and Spark all run the same kernel."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TypeAlias

import polars as pl

from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note
from gainwise._data.cases import Cases
from gainwise._data.records.measures import BY_VALUE, Kind, Measure, evenly_spaced, plain, read_condition, values_of
from gainwise._data.records.partials import FIRST, LAST, WINDOW, Partial, merged, merged_stream
from gainwise._data.records.spans import Span, read_gap, read_window

Names: TypeAlias = str | Sequence[str] | None


@dataclass(frozen=True)
class Grouping:
    by: tuple[str, ...]
    time: str | None
    every: str | float | None
    gap: timedelta | float | None
    measures: tuple[Measure, ...]
    time_is_number: bool = False
    # From a log reader: a row stands for as many records as its `records` says, and any text is a real value.
    from_log: bool = False

    @classmethod
    def of(
        cls,
        sample: Cases,
        *,
        by: Names = None,
        time: str | None = None,
        every: Span | None = None,
        gap: Span | None = None,
        count: Names = None,
        **columns: Names,
    ) -> "Grouping":
        """Check `group`'s options against some of the records. `columns` holds distinct, sum, mean and the rest."""
        if every is not None and gap is not None:
            raise InputError("Give --every for fixed windows or --gap for spells of activity, not both.")
        timed = every is not None or gap is not None
        if not as_names(by) and not timed:
            raise InputError(f"Say what makes a unit: --by COL, --every 10m or --gap 30m. {_offer(sample)}")
        measures = [read_condition(text, sample.columns) for text in as_names(count)]
        kinds: tuple[Kind, ...] = ("distinct", "sum", "mean", "min", "max", "commonest", "keep")
        measures += [Measure(kind, name) for kind in kinds for name in as_names(columns.pop(kind, None))]
        if columns:
            raise TypeError(f"group() got an unexpected keyword argument {next(iter(columns))!r}")
        time = sample.find(time) if time is not None else _only_time_column(sample) if timed else None
        grouping = cls(
            tuple(dict.fromkeys(sample.find(name) for name in as_names(by))),
            time,
            None if every is None else read_window(every),
            None if gap is None else read_gap(gap),
            tuple(dict.fromkeys(replace(measure, column=sample.find(measure.column)) for measure in measures)),
        )
        return grouping._with_clock(sample).checked()

    @property
    def columns(self) -> list[str]:
        """The records' columns that are read."""
        timing = [] if self.time is None else [self.time]
        return list(dict.fromkeys([*self.by, *timing, *(measure.column for measure in self.measures)]))

    def checked(self) -> "Grouping":
        timing = [] if self.time is None else ["start", "duration"]
        names = Counter([*self.by, *timing, "records", *(measure.name for measure in self.measures)])
        if twice := [name for name, times in names.items() if times > 1]:
            raise InputError(
                f"The units would have two columns named {quoted(twice[0])}. "
                "Ask for it once, or rename that column in the records."
            )
        return self

    def units(self, chunks: Iterable[Cases]) -> pl.DataFrame:
        """A row for each unit, in no set order. There must be a chunk, though it may be empty."""
        return self.finish(merged_stream(map(self.partial, chunks), self.gap))

    def partial(self, cases: Cases) -> Partial:
        weights = cases.frame["records"] if self.from_log else pl.ones(len(cases), pl.Int64, eager=True)
        columns = {f"key {number}": self._key(cases.series(name)) for number, name in enumerate(self.by)}
        columns["sum records"] = weights
        if self.time is not None:
            columns[FIRST] = columns[LAST] = times = self._times(cases, self.time)
            if isinstance(self.every, str):
                columns[WINDOW] = times.dt.truncate(self.every)
            elif self.every is not None:
                # Without the rounding, 0.3 would fall in the window of width 0.1 that starts at 0.2.
                columns[WINDOW] = ((times / self.every).round(9).floor() * self.every).round_sig_figs(15)
        for measure in self.measures:
            columns |= measure.shares(cases)
        by_value = {measure.column for measure in self.measures if measure.kind in BY_VALUE}
        values = {column: values_of(cases, column, weights, verbatim=self.from_log) for column in by_value}
        return merged([Partial(pl.DataFrame(columns), values)], self.gap)

    def finish(self, partial: Partial) -> pl.DataFrame:
        units = partial.units
        columns = {name: units[f"key {number}"] for number, name in enumerate(self.by)}
        if self.time is not None:
            columns["start"] = units[FIRST if self.every is None else WINDOW]
            duration = units[LAST] - units[FIRST]
            columns["duration"] = duration if self.time_is_number else duration.dt.total_microseconds() / 1e6
        columns["records"] = units["sum records"]
        for measure in self.measures:
            if measure.kind == "keep":
                self._require_one_value(measure.column, partial.values[measure.column], columns)
            columns[measure.name] = measure.result(partial)
        return pl.DataFrame(columns)

    def in_order(self, units: pl.DataFrame) -> pl.DataFrame:
        """By key, with numbers in a text column in numeric order, then by time."""
        order = []
        for name in self.by:
            keys = units[name]
            if keys.dtype == pl.String:
                different = keys.drop_nulls().unique().to_frame()
                ordered = different.sort(pl.first().cast(pl.Float64, strict=False), pl.first(), nulls_last=True)
                keys = keys.cast(pl.Enum(ordered.to_series())).to_physical()
            order.append(pl.lit(keys))
        return units.sort(*order, *([] if self.time is None else ["start"]), nulls_last=True)

    def _key(self, series: pl.Series) -> pl.Series:
        series = plain(series)
        return evenly_spaced(series).replace("", None) if series.dtype == pl.String and not self.from_log else series

    def _times(self, cases: Cases, column: str) -> pl.Series:
        if self.time_is_number:
            return pl.Series(cases.numbers(column, needed_for="--time"))
        # A day, a week or a month begins at midnight where the record was made.
        by_calendar = isinstance(self.every, str) and not self.every.endswith("us")
        return cases.times(column, needed_for="--time", local=by_calendar)

    def _with_clock(self, sample: Cases) -> "Grouping":
        if self.time is None:
            return self
        span = self.every or self.gap
        if not len(sample) and sample.frame[self.time].dtype in (pl.String, pl.Null):
            return replace(self, time_is_number=isinstance(span, float))
        numbers = sample.kind(self.time) == "number"
        flag = "--every" if self.every else "--gap"
        if numbers and span is not None and not isinstance(span, float):
            cure = f"Give {flag} as a number in the same unit, such as 600 for ten minutes of seconds."
            raise sample.error(self.time, None, f"it holds numbers, whose unit of time is unknown. {cure}")
        if not numbers and isinstance(span, float):
            raise InputError(f"{flag}: {span:g} of what? Add a unit, such as {span:g}s, {span:g}m or {span:g}d.")
        return replace(self, time_is_number=numbers)

    def _require_one_value(self, column: str, values: pl.DataFrame, known: dict[str, pl.Series]) -> None:
        mixed = values.filter(pl.col("unit").is_duplicated())
        if mixed.height:
            unit = mixed["unit"].sort()[0]
            names = [*self.by, *([] if self.time is None else ["start"])]
            place = ", ".join(f"{name} {quoted(known[name][unit])}" for name in names)
            raise InputError(
                f"--keep: {quoted(column)} has several values ({listed(mixed.filter(unit=unit)['value'].sort())}) "
                f"in the unit with {place}. Use --commonest or --max for it, or add it to --by.",
                column=column,
            )


def as_names(names: Names) -> list[str]:
    return [] if names is None else [names] if isinstance(names, str) else [str(name) for name in names]


def _offer(sample: Cases) -> str:
    return f"The columns of {sample.name} are {listed(sample.columns)}."


def _only_time_column(sample: Cases) -> str:
    found = [name for name in sample.columns if not sample.frame[name].dtype.is_nested()]
    found = [name for name in found if sample.kind(name) == "time"]
    if len(found) != 1:
        raise InputError(f"Name the column that holds each record's time, with --time COL. {_offer(sample)}")
    note(f"Took each record's time from {quoted(found[0])}, the only column of times.")
    return found[0]
