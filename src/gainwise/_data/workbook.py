"""One sheet of an Excel workbook."""

import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import numpy as np
import polars as pl

from gainwise._base.errors import InputError, listed, quoted, suggestion
from gainwise._base.notes import note
from gainwise._base.text import file_name, name_key
from gainwise._data.compression import DAMAGE
from gainwise._data.distinct import spelled
from gainwise._data.files import File
from gainwise._data.layout import HEAD_ROWS, Part, Sheet, find_cases
from gainwise._data.xlsx import Archive

_DAMAGE = (*DAMAGE, pl.exceptions.PanicException, zipfile.BadZipFile, ElementTree.ParseError, KeyError, RuntimeError)
_DATE_CELL = r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?$"


class Workbook:
    """The chosen sheet's cells, as text, and which of them are numbers."""

    separator = None

    def __init__(self, file: File) -> None:
        import fastexcel

        self._name = file.name
        self._options = file.options
        self._is_named = file.sheet is not None
        try:
            self._archive = Archive(file.path, file.name)
            self._book = fastexcel.read_excel(file.path.read_bytes())
            self._sheet, text = self._choose(file.sheet)
            # As text, the library rounds numbers to nine decimals; and only numbers can be read as booleans.
            numbers = self._load(self._sheet, "float")[0]
            flags = self._load(self._sheet, "boolean")[0]
        except (*_DAMAGE, fastexcel.FastExcelError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"{file.name} cannot be read as a workbook ({cause}). Save it as xlsx without a password, or as CSV."
            ) from None
        self._survey = self._archive.survey(self._sheet)
        if cell := self._survey.uncalculated:
            raise InputError(
                f"{file.name}: formulas such as the one in {cell} were never calculated, so they have no values. "
                "Open the workbook in a spreadsheet program, and save it again."
            )
        if self._survey.error:
            note(
                f"{file_name(file.name)}: cells that hold an error, such as {self._survey.error}, are read as missing."
            )
        self._columns = [_exact(*loads) for loads in zip(text, numbers, flags, strict=True)]

    def rows(self, most: int | None = None) -> Iterator[list[str]]:
        columns = [_unmistakable(text[:most], numbers[:most]) for text, numbers in self._columns]
        return ([cell or "" for cell in row] for row in zip(*columns, strict=True))

    def sheet(self) -> Sheet:
        head = list(self.rows(HEAD_ROWS + (self._options.header_row or 0)))
        names, start = find_cases(head, self._name, self._options)
        columns = [_typed(text[start:], numbers[start:]) for text, numbers in self._unmerged(start)]
        frame = pl.DataFrame([self._as_duration(one, start) if one.dtype.is_temporal() else one for one in columns])
        cells = [text[head.index(list(names))] for text, _ in self._columns] if any(names) else names
        header = [(cell or "").removesuffix(" 00:00:00") for cell in cells]
        others = [name for name in self._book.sheet_names if name != self._sheet and not self._is_named]
        part = Part(frame, range(start + 1, start + 1 + frame.height))
        return Sheet(self._name, header, lambda: iter([part]), head, others)

    def _unmerged(self, start: int) -> list[tuple[pl.Series, pl.Series]]:
        """With a merged cell's value in every cell that it covers. Titles above `start` stay as they are."""
        ranges = [cells for cells in self._survey.merged if cells.rows.start >= start]
        if not ranges:
            return self._columns
        height = len(self._columns[0][0])
        origins = np.arange(len(self._columns) * height).reshape(-1, height)
        for cells in ranges:
            covered = origins[cells.columns, cells.rows]
            covered[:] = covered[:1, :1]
        texts, numbers = (pl.concat(list(kind)) for kind in zip(*self._columns, strict=True))
        pairs = zip(self._columns, origins, strict=True)
        return [
            (texts.gather(places).alias(text.name), numbers.gather(places).alias(text.name))
            for (text, _), places in pairs
        ]

    def _as_duration(self, times: pl.Series, start: int) -> pl.Series:
        """A sheet stores a duration and a time of day as it does a date, so as text they are dates from 1899 on."""
        if (times.dt.year() > 1950).any():
            return times
        sheet = self._book.load_sheet(self._sheet, header_row=None, skip_rows=start, use_columns=[times.name])
        if (typed := pl.DataFrame(sheet).to_series()).dtype == pl.Duration:
            return typed
        return times.dt.time() if times.dtype == pl.Datetime and (times.dt.year() == 1899).all() else times

    def _choose(self, wanted: str | None) -> tuple[str, pl.DataFrame]:
        names = self._book.sheet_names
        if wanted is not None:
            for name in names:
                if name_key(name) == name_key(str(wanted)):
                    return name, self._load(name, "string")[0]
            cure = suggestion(wanted, names)
            raise InputError(f"{self._name} has no sheet {quoted(wanted)}. Its sheets are {listed(names)}.{cure}")
        if not names:
            raise InputError(f"{self._name} has no sheets. Save it again.")
        # A cover or a page of notes is passed over.
        sheets = ((name, *self._load(name, "string")) for name in names)
        tables = ((name, text) for name, text, visible in sheets if visible and min(text.shape) > 1)
        name, text = next(tables, None) or (names[0], self._load(names[0], "string")[0])
        if len(names) > 1:
            note(
                f"{self._name}: read the sheet {quoted(name)}. For another of {listed(names)}, "
                f"write {self._name}#NAME, or for the cases add --sheet."
            )
        return name, text

    def _load(self, name: str, dtype: Any) -> tuple[pl.DataFrame, bool]:
        """The sheet's cells, and whether it is visible."""
        import fastexcel

        if (mended := self._archive.with_known_errors(name)) is not None:
            self._book = fastexcel.read_excel(mended)
        sheet = self._book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        return pl.DataFrame(sheet) if sheet.width else pl.DataFrame(), sheet.visible == "visible"


def _exact(text: pl.Series, numbers: pl.Series, flags: pl.Series) -> tuple[pl.Series, pl.Series]:
    """A column's cells as text with every digit, and those of them that are numbers."""
    if text.null_count() == len(text):
        return text, numbers
    numbers = numbers.set((flags.is_null() | text.is_in(["true", "false"])).fill_null(True), None)
    return spelled(numbers).fill_null(text), numbers


def _typed(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """A column whose cells are all of one type gets that type."""
    if text.null_count() == len(text):
        return text
    if numbers.null_count() == text.null_count():
        whole = ((numbers == numbers.round()) & (numbers.abs() < 2**53)).all()
        return numbers.cast(pl.Int64) if whole else numbers
    if text.is_in(["true", "false"]).all():
        return text == "true"
    if text.str.contains(_DATE_CELL).all():
        times = text.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="us", strict=False)
        if times.null_count() == text.null_count():
            return times.dt.date() if text.str.ends_with(" 00:00:00").all() else times
    return _unmistakable(text, numbers)


def _unmistakable(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """A number cell of 1.234 becomes 1.2340, which cannot be taken for thousands."""
    if numbers.null_count() == len(numbers):
        return text
    doubtful = numbers.is_not_null() & text.str.contains(r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$")
    return (text + "0").zip_with(doubtful.fill_null(False), text)
