"""Finding the table among a sheet's rows: below any title, without empty rows, and above a row of totals."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Protocol, TypeAlias

import numpy as np
import polars as pl

from gainwise._base.arrays import IntVector
from gainwise._base.errors import InputError, listed
from gainwise._base.notes import note
from gainwise._data.cases import as_array
from gainwise._data.distinct import as_strings, nameless
from gainwise._data.frames import check_names, check_twins, repeated_names
from gainwise._data.kinds import is_word
from gainwise._data.numerals import number_readings
from gainwise._data.options import ReadOptions

Grid: TypeAlias = Sequence[Sequence[str]]

HEAD_ROWS = 100
PART_CELLS = 4_000_000
TOTAL = re.compile(r"\s*(?:(?:grand |row |column )?totals?|sum|summe|gesamt)\s*:?\s*", re.IGNORECASE)
_NUMBER = re.compile(r"\s*[-+(]?[$€£]?[0-9.,]*[0-9][%)]?\s*")


@dataclass(frozen=True, eq=False)
class Part:
    """Some rows of a file, and the number by which the user knows each."""

    frame: pl.DataFrame
    rows: range | IntVector


class Reader(Protocol):
    """One format's way to read a file."""

    def parts(self, columns: Sequence[str] | None = None) -> Iterator[Part]:
        """All rows in order, in at least one part. Columns other than those named may be left out."""


def find_header(rows: Grid, name: str, header_row: int | None) -> int:
    header = _header(rows, name, header_row)
    above = (cell for row in rows[:header] for cell in row)
    if header_row is None and any(cell.strip() and not cell.lower().startswith("sep=") for cell in above):
        note(f"{name}: read the column names from row {header + 1}. If they are elsewhere, add --header-row.")
    return header


def find_cases(rows: Grid, name: str, options: ReadOptions) -> tuple[Sequence[str], int]:
    """The names, and the position of the first case. Titles, names, units and empty rows are not cases."""
    if options.no_header:
        _header(rows, name, None)  # refuses an empty file
        filled = [at for at, row in enumerate(rows) if "".join(row).strip()]
        cases = (at for at in filled if len(rows[at]) > 1 and (any(rows[at][1:]) or " " not in rows[at][0]))
        if (start := next(cases, filled[0])) != filled[0]:
            note(f"{name}: read the cases from row {start + 1}, below a title.")
        return [""] * len(rows[start]), start
    at = find_header(rows, name, options.header_row)
    body = [row for row in rows[at + 1 :] if "".join(row).strip() and row != rows[at]]
    if options.header_row is None and _is_case(rows[at], body, name):
        raise InputError(
            f"{name}: row {at + 1} ({listed(rows[at])}) looks like a case, not like column names. Add --no-header, "
            f"which names the columns column_1, column_2 and so on, or --header-row {at + 1} if they are names."
        )
    header = rows[at]
    while body and _is_label_row(body[0], body[1:], options.missing):
        at = rows.index(body.pop(0), at + 1)
        note(f"{name}: left out row {at + 1}, a row of units or names. To use its names, add --header-row {at + 1}.")
    return header, at + 1


def _over_columns(row: Sequence[str], below: Grid) -> Iterator[tuple[str, list[str], bool]]:
    """Each cell, the filled cells under it, and whether those are mostly numbers or dates."""
    for cell, *cells in zip_longest(row, *below, fillvalue=""):
        cells = [text.strip() for text in cells if text.strip()]
        yield cell.strip(), cells, 2 * sum(map(is_word, cells[:20])) < len(cells[:20]) > 1


def _is_case(row: Sequence[str], below: Grid, name: str) -> bool:
    numbers = []
    repeats = []
    for cell, cells, numeric in _over_columns(row, below):
        if numeric and is_word(cell):
            return False
        if numeric and _NUMBER.fullmatch(cell):
            numbers.append(cell)
        elif not numeric and cell:
            repeats.append(cell in cells)
    # Years, classes, wavelengths and the 0, 1, 2 of pandas are names: they run in order.
    sizes = [(len(cell.partition(".")[0]), cell) for cell in numbers]
    in_order = sorted(set(sizes)) in (sizes, sizes[::-1]) and (len(sizes) > 3 or "".join(numbers).isdigit())
    if numbers and in_order and not repeats:
        note(f"{name}: read {listed(numbers)} as column names. If they are a case, add --no-header.")
    return any(repeats) or not in_order if numbers else 2 * sum(repeats) > len(repeats) > 1


def _is_label_row(row: Sequence[str], below: Grid, missing: Sequence[str]) -> bool:
    if len(row) < 2 or any(map(_NUMBER.fullmatch, row)):
        return False
    columns = [column for column in _over_columns(row, below) if is_word(column[0]) and column[0] not in missing]
    words = {cell for cell, _, numeric in columns if numeric}
    # One word over numbers may be a slip in a case, unless the row's categories are unheard of too.
    odd = all(numeric or 2 * len(set(cells)) <= len(cells) for _, cells, numeric in columns)
    return len(words) > (0 if odd else 1) and not any(cell in cells for cell, cells, _ in columns)


def _header(rows: Grid, name: str, header_row: int | None) -> int:
    """The position of the first row that names the columns which the later rows fill."""
    filled = {at: found for at, row in enumerate(rows) if (found := {i for i, cell in enumerate(row) if cell.strip()})}
    if not filled:
        raise InputError(f"{name} is empty. It needs a row of column names, and the rows below it.")
    if header_row is not None:
        if header_row - 1 not in filled:
            raise InputError(f"{name}: row {header_row} is empty. Give --header-row the row with the column names.")
        return header_row - 1
    body = list(filled.values())[len(filled) // 2 :]
    used = sorted(at for at, count in Counter(at for row in body for at in row).items() if 2 * count >= len(body))
    # The first column may lack a name, as a grid's corner or a pandas index does.
    needed = set(used[1:] or used)
    header = next((at for at, found in filled.items() if needed <= found and (len(found) > 1 or len(used) < 3)), None)
    first = min(filled)
    if header is None or header == first:
        header = first
    elif _is_data(rows[header], rows[header + 1 :]):
        above = max(at for at in filled if at < header)
        numeric = all(
            _NUMBER.fullmatch(rows[header][at]) for at in used[:1] + sorted(filled[header]) if at in filled[header]
        )
        if (2 * len(filled[above]) > len(used) and above == header - 1) or (numeric and used[0] in filled[header]):
            header = _header(rows[:header], name, None) if above != first else first
    if header == first and len(used) == 1 and first + 1 not in filled and len(filled) > 2:
        # In one column, only an empty row sets a title apart.
        after = sorted(filled)[1:3]
        if not _is_data(rows[after[0]], rows[after[0] + 1 :]) and _is_data(rows[after[1]], []):
            header = after[0]
    return header


def _is_data(row: Sequence[str], below: Grid) -> bool:
    cells = [(at, cell) for at, cell in enumerate(row) if cell.strip()]
    return any(_NUMBER.fullmatch(cell) or any(cell in later[at : at + 1] for later in below) for at, cell in cells)


class Sheet:
    """The cases under a header, from parts whose columns are known by position."""

    def __init__(
        self,
        name: str,
        header: Sequence[str],
        below: Callable[[], Iterator[Part]],
        head: Grid,
        other_sheets: Sequence[str] = (),
    ) -> None:
        self.other_sheets = other_sheets
        self._name = name
        self._below = below
        self.head = head
        self._sums_match: bool | None = None
        names = [cell.strip().strip("\ufeff") for cell in header]
        stem = "unnamed" if any(names) else "column"
        check_names([*map(str, range(len(names)))], name)
        empty = {at for at, name in enumerate(names) if not name}
        names = [name or f"{stem}_{at + 1}" for at, name in enumerate(names)]
        twins = repeated_names(names)
        for part in below() if empty or twins else ():
            gaps = part.frame.null_count().row(0)
            empty = {at for at in empty if gaps[at] == part.frame.height or _blank(part.frame.to_series(at)).all()}
            check_twins(twins, part.frame.get_columns(), names, name)
            if not (empty or twins):
                break
        self._names = {at: name for at, name in enumerate(names) if at not in empty and at not in twins}

    def parts(self, columns: Sequence[str] | None = None) -> Iterator[Part]:
        filled = self._filled()
        held = next(filled)
        for part in filled:
            if part.frame.height:
                if held.frame.height:
                    yield held
                held = part
        if self._ends_in_totals(held):
            note(f"{self._name}: left out row {held.rows[-1]}, which holds totals.")
            held = Part(held.frame[:-1], held.rows[:-1])
        yield held

    def _filled(self) -> Iterator[Part]:
        last = None
        for part in self._below():
            columns = part.frame.get_columns()
            part = Part(pl.DataFrame({name: columns[at] for at, name in self._names.items()}), part.rows)
            last = last or (part.rows[0] - 1 if len(part.rows) else None)
            if (empty := _empty_rows(part.frame)) is not None:
                part = Part(part.frame.filter(~empty), as_array(part.rows)[~empty.to_numpy()])
            if last is not None and part.frame.height:
                if len(self._names) == 1:
                    part = _with_gaps(part, last + 1)
                last = int(part.rows[-1])
            yield part

    def _ends_in_totals(self, last: Part) -> bool:
        """Whether the last row is called a total, and one of its numbers is indeed its column's sum."""
        cells = [cell for cell in last.frame.row(-1) if cell not in (None, "")] if last.frame.height else []
        if self._sums_match is None and any(isinstance(cell, str) and TOTAL.fullmatch(cell) for cell in cells[:2]):
            sums = np.zeros((last.frame.width, 2))
            rows = 0
            for part in self._filled():
                sums = sums + _sums(part.frame)
                rows = rows + part.frame.height
            totals = _sums(last.frame.tail(1))
            self._sums_match = rows > 2 and bool(
                (np.isclose(sums, 2 * totals, rtol=1e-4, atol=0) & (totals != 0)).any()
            )
        return bool(self._sums_match)


def _sums(columns: Iterable[pl.Series]) -> IntVector:
    """Each column's sum under each decimal mark."""
    return np.array([number_readings(as_strings(nameless(one))).cast(pl.Float64).sum().row(0) for one in columns])


def _with_gaps(part: Part, first: int) -> Part:
    """In a table of one column, an empty row between others is a case whose value is missing."""
    rows = range(first, int(part.rows[-1]) + 1)
    if len(rows) == part.frame.height:
        return Part(part.frame, rows)
    positions = pl.repeat(None, len(rows), dtype=pl.UInt32, eager=True)
    positions.scatter(as_array(part.rows) - first, np.arange(part.frame.height))
    return Part(nameless(part.frame.to_series()).gather(positions).to_frame(part.frame.columns[0]), rows)


def _empty_rows(frame: pl.DataFrame) -> pl.Series | None:
    """None if there are none, which one look at a column usually shows."""
    empty = None
    for series in map(nameless, sorted(frame, key=lambda column: column.dtype == pl.String)):
        # Text that is blank sorts before "!", and comparing is far quicker than trimming.
        if not series.has_nulls() and (series.dtype != pl.String or not (series < "!").any()):
            return None
        if not (empty := _blank(series) if empty is None else empty & _blank(series)).any():
            return None
    return empty


def _blank(series: pl.Series) -> pl.Series:
    return (series.str.strip_chars() == "").fill_null(True) if series.dtype == pl.String else series.is_null()
