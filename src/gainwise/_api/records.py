"""`read_cases` and `group`: from files and records to a frame of cases."""

import os
from collections.abc import Sequence
from typing import Any

import polars as pl

from gainwise._base.notes import warning_of_notes
from gainwise._base.refusals import Accept, accepting
from gainwise._data.files import expanded
from gainwise._data.options import ReadOptions
from gainwise._data.records.grouping import group_sources
from gainwise._data.records.spans import Span
from gainwise._data.records.specification import Names
from gainwise._data.table import Tabular, open_table, read_typed


def read_cases(
    path: str | os.PathLike[str],
    *,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    no_header: bool = False,
    decimal: str | None = None,
    date_order: str | None = None,
    missing: Sequence[str] = (),
    as_text: Sequence[str] = (),
    accept: Accept = None,
) -> pl.DataFrame:
    """Read a table of cases into a polars frame, with each column's type judged on the whole file.

    Functions that take cases also take a path. Call this first when a file needs one of the options:
    `sheet` names a workbook's sheet, `header_row` counts from 1, `decimal` is "." or ",", and `date_order`
    is "dmy", "mdy" or "ymd". `missing` lists further spellings of missing, and `as_text` lists columns
    that hold categories though they look like numbers. With `no_header`, the columns are column_1, column_2
    and so on. Whatever the reader had to assume or leave out is raised as a `GainwiseWarning`.
    """
    options = ReadOptions(sheet, separator, encoding, header_row, decimal, date_order, missing, as_text, no_header)
    with accepting(accept), warning_of_notes():
        return read_typed(path, options)


def open_cases(path: str | os.PathLike[str], **options: Any) -> Tabular:
    """A file with the options of `read_cases`, to pass wherever cases are taken. It streams, as a path does.

    A rule that is fitted on it remembers `missing` and `decimal`, and reads new cases by them.
    """
    return open_table(path, ReadOptions(**options))


def group(
    records: Tabular | Sequence[Tabular],
    *,
    by: Names = None,
    time: str | None = None,
    every: Span | None = None,
    gap: Span | None = None,
    count: Names = None,
    distinct: Names = None,
    sum: Names = None,
    mean: Names = None,
    min: Names = None,
    max: Names = None,
    commonest: Names = None,
    keep: Names = None,
    format: str | None = None,
    year: int | None = None,
    accept: Accept = None,
) -> pl.DataFrame:
    """Turn records into one case per unit, ready for `fit` and `decide`.

    Args:
        records: A polars or pandas frame, a dictionary of columns, a path, or a list of paths or frames.
        by: The columns whose values name a unit.
        time: The column of times. It adds `start` and `duration`, in seconds.
        every: Cut units into fixed windows, such as "10m", "1d" or "1mo".
        gap: Start a new unit after more than this long without a record, such as "30m".
        count: Conditions to count records by: "status=failed", "amount>100", or a true-or-false column.
        distinct: Columns whose different values are counted.
        sum: Columns to add up. Like `mean`, `min` and `max`, it passes over missing values.
        mean: Columns to average.
        min: Columns whose least value is wanted.
        max: Columns whose greatest value is wanted.
        commonest: Columns whose most frequent value is wanted.
        keep: Columns that have one value in each unit, such as its true class.
        format: "sshd" to read OpenSSH server logs instead of tables.
        year: The year in which a log without years starts; by default it follows from the file's date.
        accept: Checks to overrule.

    >>> group({"card": ["a", "b", "a"], "amount": [5, 7, 20]}, by="card", count="amount>10", sum="amount").rows()
    [('a', 2, 1, 25.0), ('b', 1, 0, 7.0)]
    """
    options = {"by": by, "time": time, "every": every, "gap": gap, "count": count, "distinct": distinct}
    options |= {"sum": sum, "mean": mean, "min": min, "max": max, "commonest": commonest, "keep": keep}
    with accepting(accept):
        return group_sources(_as_sources(records), options, format=format, year=year).units


def _as_sources(records: Tabular | Sequence[Tabular]) -> Sequence[Tabular]:
    """A list of dictionaries is one table; any other list holds several."""
    several = isinstance(records, list | tuple) and records and not isinstance(records[0], dict)
    return expanded(records if several else [records])
