"""The one way in: a path, standard input, a frame or a dictionary of columns becomes a `Table`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from itertools import islice
from typing import Any, TypeAlias

import polars as pl

from gainwise._base.errors import InputError
from gainwise._base.forking import has_lost_threads
from gainwise._data.arff import Arff
from gainwise._data.cases import Cases
from gainwise._data.conventions import Conventions
from gainwise._data.counts import Repeated
from gainwise._data.delimited import Delimited, NotPlainError
from gainwise._data.files import File
from gainwise._data.frames import as_frame, check_names
from gainwise._data.kinds import Kind
from gainwise._data.layout import Part, Reader, Sheet
from gainwise._data.options import NO_OPTIONS, ReadOptions
from gainwise._data.r_data import RData
from gainwise._data.retyping import typed_frame
from gainwise._data.statistics import Statistics
from gainwise._data.typed_files import JsonLines, Parquet
from gainwise._data.value_labels import NO_LABELS
from gainwise._data.workbook import Workbook

# A path, "-", an open file, a polars or pandas frame, a dictionary of columns, a list of dictionaries, or a Table.
Tabular: TypeAlias = Any

CHUNK_ROWS = 200_000
SHEET_READERS: dict[str, type[Delimited | Workbook]] = {"csv": Delimited, "workbook": Workbook}
_READERS: dict[str, Any] = {"parquet": Parquet, "jsonl": JsonLines, "arff": Arff, "rds": RData, "rda": RData}


class Table:
    """An opened source. It can be read more than once, standard input included."""

    def __init__(self, rows: pl.DataFrame | Reader, name: str, options: ReadOptions, separator: str | None = None):
        self.name = name
        self.count: str | None = None  # the column by which its rows have been repeated
        self.is_file = not isinstance(rows, pl.DataFrame)
        parts = _Parts(rows)
        self._parts = parts
        self.columns = parts.first.frame.columns
        check_names(self.columns, name)
        self._conventions = Conventions(
            name,
            parts.frames,
            options,
            separator,
            rows.head if isinstance(rows, Sheet) else (),
            rows.other_sheets if isinstance(rows, Sheet) else (),
            NO_LABELS if isinstance(rows, pl.DataFrame) else getattr(rows, "labels", NO_LABELS),
        )
        self._first = self._cases(parts.first, 0)
        for column in options.as_text:
            self.find(column)

    def find(self, column: str) -> str:
        return self._first.find(column)

    def repeated(self, count: str | None) -> "Table":
        """With each row written out as many times as that column says, and without the column."""
        if count is None:
            return self
        table = copy(self)
        table.count = self.find(count)
        table._parts = _Parts(Repeated(self.chunks, table.count, CHUNK_ROWS))
        table._first = table._cases(table._parts.first, 0)
        table.columns = table._first.columns
        return table

    def kind(self, column: str) -> Kind:
        """What the column holds, judged on all rows in bounded memory. One pass serves every column."""
        if self._parts.is_whole or self._first.declared_kind(column):
            return self._first.kind(column)
        if (kind := self._conventions.census(self.find(column)).kind) == "text":
            self._first.remark_on_categories(column)
        return kind

    def read(self, columns: Sequence[str] | None = None) -> Cases:
        """All rows. Columns other than those named may be left out."""
        return self._first if self._parts.is_whole else Cases.joined(list(self._read(columns)))

    def chunks(self, columns: Sequence[str] | None = None) -> Iterator[Cases]:
        """All rows in order, in bounded memory. There is always a chunk, though it may be empty."""
        for cases in [self._first] if self._parts.is_whole else self._read(columns):
            if len(cases) <= CHUNK_ROWS:
                yield cases
            else:
                yield from (cases.slice(start, CHUNK_ROWS) for start in range(0, len(cases), CHUNK_ROWS))

    def _read(self, columns: Sequence[str] | None) -> Iterator[Cases]:
        wanted = list(dict.fromkeys(map(self.find, columns))) if columns else None
        start = 0
        for part in self._parts.read(wanted):
            frame = part.frame if wanted is None else pl.DataFrame({name: part.frame[name] for name in wanted})
            yield self._cases(Part(frame, part.rows), start)
            start += frame.height

    def _cases(self, part: Part, start: int) -> Cases:
        return Cases(part.frame, self.name, start=start, row_numbers=part.rows, conventions=self._conventions)


class _Parts:
    """A reader's parts. The first is kept, since it answers most questions and is all of a small file."""

    def __init__(self, rows: pl.DataFrame | Reader) -> None:
        if isinstance(rows, pl.DataFrame):
            self.first = Part(rows, range(rows.height))
            self._reader = None
        else:
            self.first, *more = islice(rows.parts(), 2)
            self._reader = rows if more else None
        self.is_whole = self._reader is None

    def frames(self) -> Iterator[pl.DataFrame]:
        return (part.frame for part in self.read())

    def read(self, columns: Sequence[str] | None = None) -> Iterator[Part]:
        if columns is not None and self._reader is not None:
            yield from self._reader.parts(columns)
            return
        yield self.first
        if self._reader is not None:
            yield from islice(self._reader.parts(), 1, None)


def is_file(source: Tabular) -> bool:
    return isinstance(source, str | os.PathLike) or (hasattr(type(source), "read") and not isinstance(source, Table))


def open_table(source: Tabular, options: ReadOptions | None = None) -> Table:
    if isinstance(source, Table):
        return source
    _refuse_after_fork()
    options = options or NO_OPTIONS
    return open_file(File(source, options)) if is_file(source) else Table(as_frame(source), "the cases", options)


def open_file(file: File) -> Table:
    name = file.name
    options = file.options
    if file.format in SHEET_READERS:
        cells = SHEET_READERS[file.format](file)
        return Table(cells.sheet(), name, options, cells.separator)
    if options.no_header:
        raise InputError(f"{name} is in a format that names its own columns. Leave out --no-header.")
    return Table(_READERS.get(file.format, Statistics)(file), name, options, "," if file.format == "arff" else None)


def read_typed(path: Tabular, options: ReadOptions) -> pl.DataFrame:
    """A whole table, with each column's type judged on all of it."""
    _refuse_after_fork()
    file = File(path, options) if is_file(path) else None
    if file and file.format == "csv" and not (options.decimal or options.missing or options.as_text):
        with suppress(NotPlainError):
            text = Delimited(file)
            return typed_frame(Table(text.sheet(floats=True), file.name, options, text.separator).read())
    return typed_frame((open_file(file) if file else open_table(path, options)).read())


def _refuse_after_fork() -> None:
    if has_lost_threads():
        raise InputError(
            "This process was forked from one that had used polars, which would now hang. "
            'Start the workers afresh, as with multiprocessing.get_context("spawn").Pool().'
        )
