"""What the library does not say of an xlsx sheet: its size, its errors, its merged cells and its stale formulas."""

import io
import re
import zipfile
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from gainwise._base.bounds import MAX_SHEET_CELLS_PER_VALUE, MAX_SPARSE_SHEET_CELLS, MAX_WORKBOOK_BYTES
from gainwise._base.errors import InputError, quoted

_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})([0-9]{1,9})"[^>]*+(?<!/)>(?!</)')
_FORMULA = rb"(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)"
_ERROR_CELL = re.compile(rb'<c r="([A-Z]+[0-9]+)"[^>]* t="e"[^>]*>%b?<v>(#(?!N/A)[^<]*)' % _FORMULA)
_FORMULA_CELL = re.compile(rb'<c r="([A-Z]+[0-9]+)"([^>]*)>%b(?:<v>([^<]*))?' % _FORMULA)
# Such as #SPILL! and #CALC!, at which the library gives up on the whole sheet.
_NEWER_ERROR = re.compile(rb'( t="e"[^>]*>%b?<v>)#(?!N/A|DIV/0!|NAME\?|NULL!|NUM!|REF!|VALUE!)[^<]*' % _FORMULA)
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})([0-9]{1,9}):([A-Z]{1,3})([0-9]{1,9})"')


@dataclass(frozen=True)
class CellRange:
    """Rows count from the sheet's first, and columns from the first that holds a value, as the library gives them."""

    rows: slice
    columns: slice


@dataclass
class Survey:
    error: str = ""  # the first cell that holds one
    has_newer_errors: bool = False
    uncalculated: str = ""  # the first formula that has no value
    merged: list[CellRange] = field(default_factory=list)


class Archive:
    """Workbooks in other formats have no members here, and their surveys find nothing."""

    def __init__(self, path: Path, name: str) -> None:
        self._name = name
        self._content: Path | io.BytesIO = path
        self._members: dict[str, str] = {}
        self._surveys: dict[str, Survey] = {}
        if not zipfile.is_zipfile(path):
            return
        with zipfile.ZipFile(path) as archive:
            if (size := sum(member.file_size for member in archive.infolist())) > MAX_WORKBOOK_BYTES:
                raise InputError(
                    f"{name} unpacks to {size / 2**30:.1f} GB, and the limit is {MAX_WORKBOOK_BYTES / 2**30:g}. "
                    "Save the sheet as CSV."
                )
            if "xl/workbook.xml" not in archive.namelist():
                return
            links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
            book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
        paths = {link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/xl/") for link in links}
        for sheet in book.iterfind(".//{*}sheet"):
            self._members |= {sheet.get("name", ""): paths[to] for key, to in sheet.items() if key.endswith("}id")}
        # A program that cannot calculate stores 0 for each formula, and asks whoever opens the file to calculate.
        self._asks_to_calculate = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None

    def survey(self, sheet: str) -> Survey:
        if sheet not in self._surveys:
            self._surveys[sheet] = self._surveyed(sheet) if sheet in self._members else Survey()
        return self._surveys[sheet]

    def with_known_errors(self, sheet: str) -> bytes | None:
        """The workbook with #VALUE! in place of the sheet's newer errors; None if it has none."""
        if not (survey := self.survey(sheet)).has_newer_errors:
            return None
        mended = io.BytesIO()
        with zipfile.ZipFile(self._content) as old, zipfile.ZipFile(mended, "w", zipfile.ZIP_DEFLATED, True, 1) as new:
            for name in old.namelist():
                content = old.read(name)
                new.writestr(
                    name, _NEWER_ERROR.sub(rb"\1#VALUE!", content) if name == self._members[sheet] else content
                )
        survey.has_newer_errors = False
        self._content = mended
        return mended.getvalue()

    def _surveyed(self, sheet: str) -> Survey:
        """Refuses a far-off cell, since the library allocates the whole rectangle."""
        survey = Survey()
        letters = set[bytes]()
        height = 0
        filled = 0
        first_formula = b""
        all_zero = True
        rest = b""
        with zipfile.ZipFile(self._content) as archive, archive.open(self._members[sheet]) as stream:
            while block := stream.read(2**20):
                block, end, rest = (rest + block).rpartition(b"row>")
                if b't="e"' in block and (error := _ERROR_CELL.search(block)):
                    survey.error = survey.error or f"{error[2].decode(errors='replace')} in {error[1].decode()}"
                    survey.has_newer_errors |= bool(_NEWER_ERROR.search(block))
                for cell, attributes, value in _FORMULA_CELL.findall(block) if b"<f" in block else ():
                    first_formula = first_formula or cell
                    all_zero &= value == b"0"
                    if not value and b't="str"' not in attributes:
                        survey.uncalculated = survey.uncalculated or cell.decode()
                if cells := _FILLED_CELL.findall(block + end):
                    letters.update(column for column, _ in cells)
                    height = max(height, int(cells[-1][1]))
                    filled = filled + len(cells)
        first, last = (end(letters or {b"A"}, key=_column_number) for end in (min, max))
        if _column_number(last) * height > max(MAX_SPARSE_SHEET_CELLS, MAX_SHEET_CELLS_PER_VALUE * filled):
            raise InputError(
                f"{self._name}: the sheet {quoted(sheet)} reaches to {last.decode()}{height} but has only {filled:,} "
                "values, which is past the limit on empty cells. Delete any stray cell out there, or save it as CSV."
            )
        if all_zero and self._asks_to_calculate:
            survey.uncalculated = first_formula.decode()
        offset = _column_number(first)
        for left, top, right, bottom in _MERGED.findall(rest):
            if _column_number(left) >= offset:
                columns = slice(_column_number(left) - offset, _column_number(right) - offset + 1)
                survey.merged.append(CellRange(slice(int(top) - 1, int(bottom)), columns))
        return survey


def _column_number(letters: bytes) -> int:
    return int(sum((sign - 64) * 26**at for at, sign in enumerate(letters[::-1])))
