"""One sheet of an Excel workbook."""

import re
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import polars as pl

from gainwise._base.bounds import MAX_SHEET_CELLS_PER_VALUE, MAX_SPARSE_SHEET_CELLS, MAX_WORKBOOK_BYTES
from gainwise._base.errors import InputError, listed, quoted, suggestion
from gainwise._base.notes import note
from gainwise._base.text import file_name, name_key
from gainwise._data.compression import DAMAGE
from gainwise._data.distinct import spelled
from gainwise._data.files import File
from gainwise._data.layout import HEAD_ROWS, Part, Sheet, find_cases

_DAMAGE = (*DAMAGE, pl.exceptions.PanicException, zipfile.BadZipFile, ElementTree.ParseError, KeyError, RuntimeError)
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})([0-9]{1,9})"[^>]*+(?<!/)>(?!</)')
_ERROR_CELL = re.compile(rb'<c r="([A-Z]+[0-9]+)"[^>]* t="e"[^>]*>(?:<f[^>]*/>|<f.*?</f>)?<v>(#(?!N/A)[^<]*)')
_DATE_CELL = r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}(\.[0-9]+)?$"


class Workbook:
    """The chosen sheet's cells, as text, and which of them are numbers."""

    separator = None

    def __init__(self, file: File) -> None:
        import fastexcel

        self._name = file.name
        self._path = file.path
        self._options = file.options
        self._errors: dict[str, str] = {}
        try:
            self._members = self._sheet_members()
            self._book = fastexcel.read_excel(file.path.read_bytes())
            name, text = self._choose(file.sheet)
            # As text, the library rounds numbers to nine decimals; and only numbers can be read as booleans.
            numbers = self._load(name, "float")[0]
            flags = self._load(name, "boolean")[0]
        except (*_DAMAGE, fastexcel.FastExcelError) as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"{file.name} cannot be read as a workbook ({cause}). Save it as xlsx without a password, or as CSV."
            ) from None
        if self._errors[name]:
            note(
                f"{file_name(file.name)}: cells that hold an error, such as {self._errors[name]}, are read as missing."
            )
        self._columns = [_exact(*loads) for loads in zip(text, numbers, flags, strict=True)]

    def rows(self, most: int | None = None) -> Iterator[list[str]]:
        columns = [_unmistakable(text[:most], numbers[:most]) for text, numbers in self._columns]
        return ([cell or "" for cell in row] for row in zip(*columns, strict=True))

    def sheet(self) -> Sheet:
        head = list(self.rows(HEAD_ROWS + (self._options.header_row or 0)))
        names, start = find_cases(head, self._name, self._options)
        frame = pl.DataFrame([_typed(text[start:], numbers[start:]) for text, numbers in self._columns])
        cells = [text[head.index(list(names))] for text, _ in self._columns] if any(names) else names
        header = [(cell or "").removesuffix(" 00:00:00") for cell in cells]
        return Sheet(self._name, header, lambda: iter([Part(frame, range(start + 1, start + 1 + frame.height))]), head)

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
        if name not in self._errors:
            self._errors[name] = self._survey(name) if name in self._members else ""
        sheet = self._book.load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)
        return pl.DataFrame(sheet) if sheet.width else pl.DataFrame(), sheet.visible == "visible"

    def _sheet_members(self) -> dict[str, str]:
        """Where each sheet lies in an xlsx archive, once its size has been checked."""
        if not zipfile.is_zipfile(self._path):
            return {}
        with zipfile.ZipFile(self._path) as archive:
            if (size := sum(member.file_size for member in archive.infolist())) > MAX_WORKBOOK_BYTES:
                raise InputError(
                    f"{self._name} unpacks to {size / 2**30:.1f} GB, and the limit is {MAX_WORKBOOK_BYTES / 2**30:g}. "
                    "Save the sheet as CSV."
                )
            if "xl/workbook.xml" not in archive.namelist():
                return {}
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        paths = {link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/xl/") for link in links}
        return {
            sheet.get("name", ""): paths[to] for sheet in sheets for key, to in sheet.items() if key.endswith("}id")
        }

    def _survey(self, name: str) -> str:
        """The first error cell, if any. Refuses a far-off cell, since the library allocates the whole rectangle."""
        letters = {b"A"}
        height = 0
        filled = 0
        error = None
        rest = b""
        with zipfile.ZipFile(self._path) as archive, archive.open(self._members[name]) as stream:
            while block := stream.read(2**20):
                block, end, rest = (rest + block).rpartition(b"row>")
                error = error or (b't="e"' in block and _ERROR_CELL.search(block))
                if cells := _FILLED_CELL.findall(block + end):
                    letters.update(column for column, _ in cells)
                    height = max(height, int(cells[-1][1]))
                    filled = filled + len(cells)
        width, last = max((sum((sign - 64) * 26**at for at, sign in enumerate(one[::-1])), one) for one in letters)
        if width * height > max(MAX_SPARSE_SHEET_CELLS, MAX_SHEET_CELLS_PER_VALUE * filled):
            raise InputError(
                f"{self._name}: the sheet {quoted(name)} reaches to {last.decode()}{height} but has only {filled:,} "
                "values, which is past the limit on empty cells. Delete any stray cell out there, or save it as CSV."
            )
        return f"{error[2].decode(errors='replace')} in {error[1].decode()}" if error else ""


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
