"""Columns of text given their real types, for `read_cases` and for outputs that have types."""

from functools import partial

import polars as pl

from gainwise._base.errors import InputError
from gainwise._base.notes import muted, note
from gainwise._base.threads import in_threads
from gainwise._data.cases import Cases
from gainwise._data.dates import with_offsets
from gainwise._data.distinct import spelled
from gainwise._data.kinds import Census, opens_with_words, take_census


def typed_frame(cases: Cases) -> pl.DataFrame:
    """A whole table, typed as fitting would read it."""
    columns = in_threads(partial(_typed, cases), cases.columns)
    return pl.DataFrame(dict(zip(cases.columns, columns, strict=True)))


def passed_through(cases: Cases) -> pl.DataFrame:
    """A text file's chunk with numbers as numbers, in the columns where the whole file allows that without loss."""
    if cases.conventions.separator is None:
        return cases.frame
    return pl.DataFrame({name: _passed_through(cases, name) for name in cases.columns})


def _typed(cases: Cases, name: str) -> pl.Series:
    if cases.frame[name].dtype.is_nested() or cases.frame[name].dtype == pl.Binary:
        return cases.frame[name]
    series = cases.series(name)
    declared = cases.declared_kind(name)
    if declared:
        return spelled(series).cast(pl.Categorical) if declared == "text" and series.dtype != pl.Enum else series
    # Words in more than half of the rows settle it, without a look at the rest.
    if opens_with_words(series) and 2 * take_census(series.head(len(series) * 51 // 100 + 1)).words > len(series):
        return series
    census = cases.census(name)
    if census.kind == "time":
        return _times(cases, name)
    if census.kind == "boolean":
        return _booleans(cases, name)
    # An older rule may know >4 as a category. Only a decimal comma would be lost by leaving it as it is written.
    if census.bounds and census.kind == "number" and cases.conventions.decimal_mark(name) == ".":
        return series
    return _numbers(cases, name, census) if census.kind == "number" and not census.codes else series


def _passed_through(cases: Cases, name: str) -> pl.Series:
    census = cases.conventions.census(name)
    if cases.declared_kind(name) is None and not census.words + census.times + census.codes + census.bounds:
        if census.booleans and not census.numbers:
            return _booleans(cases, name)
        if census.numbers and not census.booleans and _has_one_mark(cases, name, census):
            return _numbers(cases, name, census)
    return cases.frame[name]


def _has_one_mark(cases: Cases, name: str, census: Census) -> bool:
    try:
        with muted():
            return census.whole or cases.conventions.decimal_mark(name) in census.marks
    except InputError:
        return False


def _numbers(cases: Cases, name: str, census: Census) -> pl.Series:
    numbers = cases.number_series(name)
    numbers = numbers.fill_nan(None) if numbers.dtype.is_float() and census.whole else numbers
    return numbers.cast(pl.Int64 if census.whole else pl.Float64)


def _booleans(cases: Cases, name: str) -> pl.Series:
    return pl.Series(name, cases.booleans(name), nan_to_null=True).cast(pl.Boolean)


def _times(cases: Cases, name: str) -> pl.Series:
    """Dates that cannot be read stay text, which is refused only if they are ever used as times."""
    try:
        times = cases.times(name)
    except InputError as error:
        note(f"{error} The column is left as text.")
        return cases.series(name)
    if not (local := cases.times(name, local=True)).equals(times):
        return with_offsets(times, local)
    return times.dt.date() if (times == times.dt.truncate("1d")).all() else times
