"""A file of cases as the first step shows it."""

from dataclasses import dataclass
from textwrap import shorten
from typing import Any

import polars as pl

import gainwise as gw
from gainwise._app.settings import CaseFile
from gainwise._base.notes import collecting
from gainwise._base.text import number

MAX_FILE_BYTES = 200 * 10**6
TOO_LARGE = f"The workbench takes files of up to {MAX_FILE_BYTES // 10**6} MB. For a larger one, use the command line."
MOST_CLASSES = 30
_LETTERS = 60


@dataclass(frozen=True)
class ColumnView:
    name: str
    kind: str
    empty: int
    examples: str
    values: list[str]  # the commonest first; none if they are too many to be classes or actions


@dataclass(frozen=True, eq=False)
class OpenFile:
    file: CaseFile
    opened: Any
    rows: int
    columns: dict[str, ColumnView]
    notes: list[str]

    @classmethod
    def read(cls, file: CaseFile) -> "OpenFile":
        if file.path.is_file() and file.path.stat().st_size > MAX_FILE_BYTES:
            raise gw.InputError(f"{file.path.name} is too large. {TOO_LARGE}")
        with collecting() as notes:
            frame = gw.read_cases(file.path, **file.reading)
            opened = gw.open_cases(file.path, **file.reading)
        return cls(file, opened, len(frame), {series.name: _column(series) for series in frame}, notes)


def _column(series: pl.Series) -> ColumnView:
    known = series.drop_nulls()
    if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object) or known.is_empty():
        return ColumnView(series.name, "empty" if known.is_empty() else "other", series.null_count(), "", [])
    counts = known.rename("value").value_counts().sort("count", "value", descending=[True, False])["value"]
    values = [*map(_text, counts.head(MOST_CLASSES + 1))]
    if series.dtype.is_numeric() or series.dtype.is_temporal():
        kind = "numbers" if series.dtype.is_numeric() else "dates"
        examples = " to ".join(number(x, 4) if isinstance(x, float) else str(x) for x in (known.min(), known.max()))
    else:
        kind = "true or false" if series.dtype == pl.Boolean else f"{len(counts):,} categories"
        examples = shorten(", ".join(values), _LETTERS, placeholder=" ...")
    return ColumnView(series.name, kind, series.null_count(), examples, values if len(values) <= MOST_CLASSES else [])


def _text(value: object) -> str:
    return (
        f"{value:.15g}" if isinstance(value, float) else str(value).lower() if isinstance(value, bool) else str(value)
    )
