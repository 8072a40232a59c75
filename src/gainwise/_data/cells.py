"""A small grid's cells, with their numbers rewritten in the plain form that formulas use."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from gainwise._base.bounds import MAX_FORMULA_LENGTH, MAX_TABLE_CELLS
from gainwise._base.errors import InputError, quoted
from gainwise._base.text import name_key
from gainwise._data.conventions import usual_mark, weigh
from gainwise._data.distinct import spelled
from gainwise._data.files import File
from gainwise._data.layout import HEAD_ROWS, find_header
from gainwise._data.numerals import CURRENCY, number_readings
from gainwise._data.options import ReadOptions
from gainwise._data.spellings import MISSING, category_key
from gainwise._data.table import SHEET_READERS, Tabular, is_file, open_file, open_table

_PLAIN = re.compile(r"-?(?:[0-9]+|0?\.[0-9]+|[0-9]+\.[0-9]{1,2})")
# In a formula: a quoted or bare name, which is left alone, or a number with any marks and currency sign.
_PIECE = re.compile(
    rf"`[^`]*`|(?:{CURRENCY} ?)?(?P<number>\.?[0-9]+(?:[.,][0-9]+|[ '\u00a0\u202f][0-9]{{3}}(?![0-9]))*)"
    rf"(?P<power>[eE][-+]?[0-9]+)?(?: ?{CURRENCY}(?!\w))?|\w+"
)
# What a spreadsheet makes of 1/6.
_DATE = re.compile(
    r"[0-9]{4}-[0-9]{2}-[0-9]{2}.*|[0-9]{1,2}/[0-9]{1,2}/[0-9]{4}"
    r"|(?:[0-9]{1,2}[-. ]+)?(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:-[0-9]{2})?"
)


@dataclass(frozen=True)
class Rectangle:
    """A header and the rows under it, trimmed and of one width, without empty rows and columns."""

    name: str
    header: list[str]
    rows: list[list[str]]
    row_numbers: list[int]
    separator: str | None

    @property
    def header_keys(self) -> list[str]:
        """For matching fixed headings, so that "Fixed points" is found as fixed_points."""
        return [name_key(text).replace(" ", "_").replace("-", "_") for text in self.header]

    def place(self, row: int, column: int) -> str:
        return f"{self.name}, column {quoted(self.header[column])}, row {self.row_numbers[row]}"

    def values(self, columns: Sequence[int], decimal: str | None) -> list[list[str]]:
        """These columns' cells as plain numbers or formulas."""
        spots = [(row, column) for row in range(len(self.rows)) for column in columns]
        texts = {self.rows[row][column]: (row, column) for row, column in reversed(spots)}
        if decimal != "," and all(map(_PLAIN.fullmatch, texts)):
            return [[row[column] for column in columns] for row in self.rows]
        places = {text: self.place(*spot) for text, spot in reversed(texts.items())}
        alone = {text: found for text, found in _readings(list(places)).items() if any(found.values())}
        formulas = {text: _formula(text, place) for text, place in places.items() if text not in alone}
        inside = [found["number"] for text in formulas.values() for found in _PIECE.finditer(text) if found["number"]]
        readings = alone | _readings(inside)
        # A spreadsheet rewrites number cells for its locale, but leaves formulas as they were typed.
        cell_mark = self._mark([*alone], inside, decimal)
        formula_mark = self._mark(inside, [*alone], decimal)

        def plain(number: str, mark: str, place: str) -> str:
            if (reading := readings[number][mark]) is None:
                other = any(readings[number].values())
                cause = "has another decimal mark than earlier cells" if other else "is no number"
                raise InputError(f"{place}: {quoted(number)} {cause}. Write every number like 1234.5.")
            return reading

        def piece(place: str, found: re.Match[str]) -> str:
            return plain(found["number"], formula_mark, place) + (found["power"] or "") if found["number"] else found[0]

        done = {text: plain(text, cell_mark, places[text]) for text in alone}
        done |= {text: _PIECE.sub(partial(piece, places[text]), formula) for text, formula in formulas.items()}
        return [[done[row[column]] for column in columns] for row in self.rows]

    def _mark(self, numbers: list[str], others: list[str], decimal: str | None) -> str:
        marks, doubt = weigh([pl.Series(numbers, dtype=pl.String)], number_readings)
        if doubt is None:
            return marks[0]
        theirs, _ = weigh([pl.Series(others, dtype=pl.String)], number_readings)
        sure = len(theirs) == 1 and (self.separator, *theirs) != (";", ".")
        return decimal or (theirs[0] if sure else usual_mark(doubt, self.separator, self.name))


def read_cells(source: Tabular, options: ReadOptions) -> Rectangle:
    name, rows, separator, header = _rows_of(source, options)
    kept = []
    count = 0
    for row in rows:
        while row and not row[-1].strip():
            row.pop()
        if (count := count + max(1, len(row))) > MAX_TABLE_CELLS:
            raise InputError(f"{name} has more than {MAX_TABLE_CELLS:,} cells, the limit here. Is it the right file?")
        kept.append([cell.strip() for cell in (_rejoined(row, separator) if separator else row)])
    if header is None:
        header = find_header(kept[: max(HEAD_ROWS, options.header_row or 0)], name, options.header_row)
    filled = {number: row for number, row in enumerate(kept[header:], start=header + 1) if row}
    used = sorted({at for row in filled.values() for at, cell in enumerate(row) if cell})
    if len(filled) < 2 or len(used) < 2:
        raise InputError(f"{name} needs a row of names, and below it rows that each have a name and values.")
    if len(filled) * len(used) > MAX_TABLE_CELLS:
        raise InputError(f"{name} has more than {MAX_TABLE_CELLS:,} cells, the limit here. Is it the right file?")
    first, *body = ([row[at] if at < len(row) else "" for at in used] for row in filled.values())
    return Rectangle(name, first, body, list(filled)[1:], separator)


def read_beside(source: Tabular, reading: ReadOptions) -> Rectangle:
    """`reading` describes a command's main table, so it only settles what this file leaves open."""
    try:
        return read_cells(source, ReadOptions(decimal=reading.decimal, encoding=reading.encoding and "utf-8"))
    except InputError:
        if reading.encoding is None or source == "-":
            raise
        return read_cells(source, ReadOptions(decimal=reading.decimal, encoding=reading.encoding))


def _rows_of(source: Tabular, options: ReadOptions) -> tuple[str, Iterator[list[str]], str | None, int | None]:
    """The name, the rows, a text file's separator, and the header's position where the format fixes it."""
    file = File(source, options) if is_file(source) else None
    if options.no_header:
        raise InputError("This table needs a row of names. Add one, and leave out --no-header.")
    if file is not None and file.format in SHEET_READERS:
        cells = SHEET_READERS[file.format](file)
        return file.name, cells.rows(), cells.separator, None
    table = open_table(source, options) if file is None else open_file(file)

    def rows() -> Iterator[list[str]]:
        yield list(table.columns)
        for cases in table.chunks():
            for row in zip(*(spelled(cases.series(name)) for name in table.columns), strict=True):
                yield [cell or "" for cell in row]

    return table.name, rows(), None, 0


def _rejoined(row: list[str], separator: str) -> list[str]:
    """Undo the split of a formula such as min(a, b) that was typed without quotes."""
    cells: list[str] = []
    for cell in row:
        last = cells[-1] if cells else ""
        if last.count("(") > last.count(")") and re.search(r"(?i)\b(min|max|normal) *\(", last):
            cells[-1] += separator + cell
        else:
            cells.append(cell)
    return cells


def _readings(texts: list[str]) -> dict[str, dict[str, str | None]]:
    return dict(zip(texts, number_readings(pl.Series(texts, dtype=pl.String)).to_dicts(), strict=True))


def _formula(text: str, place: str) -> str:
    """The formula, with a space after each comma that parts the values of min or max."""
    if len(text) > MAX_FORMULA_LENGTH:
        raise InputError(f"{place}: a formula has at most {MAX_FORMULA_LENGTH:,} characters. Compute it as a column.")
    if text and category_key(text) in MISSING | {"na"}:
        raise InputError(f"{place}: {quoted(text)} is not a number. Every cell needs one, even if it is 0.")
    if _DATE.fullmatch(text):
        raise InputError(f"{place}: {quoted(text)} is a date. If a spreadsheet made it of a fraction, type =1/6 there.")
    text = text.removeprefix("=").strip()
    opened: list[list[int] | None] = []  # for each open bracket: a call's commas and semicolons so far, or None
    spaced = []
    for found in re.finditer(r"(?i)`[^`]*`|(?:\b(?:min|max)\s*)?\(|[),;]", text):
        if found[0].endswith("("):
            opened.append(None if found[0] == "(" else [])
        elif found[0] in ",;" and opened and opened[-1] is not None:
            opened[-1].append(found.start())
        elif found[0] == ")" and opened and (marks := opened.pop()) and all(text[at] == "," for at in marks):
            tight = [at for at in marks if text[at - 1].isdigit() and text[at + 1].isdigit()]
            if tight and len(marks) > 1:
                raise InputError(
                    f"{place}: in {quoted(text)}, a comma between digits may part two values or belong to a number. "
                    "Part the values of min and max with semicolons, or put a space after each such comma."
                )
            spaced += tight
    return "".join(f"{sign} " if at in spaced else sign for at, sign in enumerate(text))
