"""Small labelled grids: gain tables, probability tables and tables of outcomes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, cached_property
from typing import TypeAlias

from gainwise._base.bounds import MAX_ACTIONS, MAX_CLASSES
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import muted, note
from gainwise._base.text import file_name, name_key
from gainwise._core.formula import parse_formula
from gainwise._core.gains import GainTable, parse_table
from gainwise._core.labels import LabelIndex
from gainwise._data.cases import find_column
from gainwise._data.cells import Rectangle, read_cells
from gainwise._data.layout import TOTAL
from gainwise._data.options import NO_OPTIONS, ReadOptions
from gainwise._data.spellings import ANY_MISSING, category_key
from gainwise._data.table import Tabular

# Called only when the corner cell does not say which side holds the classes.
ClassesInData: TypeAlias = Callable[[], Sequence[object]]

_CLASS_CORNERS = ("true class", "true", "class", "actual", "state")
_ACTION_CORNERS = ("action", "assigned", "predicted", "decision")
_REMARKS = ("note", "remark", "comment", "description")
_SAY_WHICH = (
    'Type "true class" in the corner cell if the rows are the true classes, or "action" if they are the actions.'
)


@dataclass(frozen=True)
class _Grid:
    name: str
    corner: str
    rows: list[str]
    columns: list[str]
    read: Callable[[], Iterable[Sequence[str]]]  # put off, so that a table past a limit is refused at once

    @cached_property
    def values(self) -> dict[str, dict[str, str]]:
        return {
            row: dict(zip(self.columns, cells, strict=True)) for row, cells in zip(self.rows, self.read(), strict=True)
        }

    def transposed(self) -> "_Grid":
        return _Grid(self.name, self.corner, self.columns, self.rows, lambda: zip(*self.read(), strict=True))


def read_gain_table(
    source: Tabular, *, losses: bool, options: ReadOptions | None = None, classes: ClassesInData | None = None
) -> GainTable:
    """`options` describe a command's main table, so they only settle what this file leaves open."""
    options = options or NO_OPTIONS
    try:
        grid = read_grid(source, ReadOptions(decimal=options.decimal, encoding=options.encoding and "utf-8"))
    except InputError:
        if options.encoding is None or source == "-":
            raise
        grid = read_grid(source, ReadOptions(decimal=options.decimal, encoding=options.encoding))
    return gain_table_in(grid, losses, classes)


def read_probability_table(
    source: Tabular, table: GainTable, options: ReadOptions | None = None
) -> dict[str, dict[str, Fraction]]:
    """{class: {measurement: probability or count}} from a grid with the classes as rows."""
    grid = read_grid(source, options or NO_OPTIONS)
    across, down = (_matches(table.classes, side) for side in (grid.columns, grid.rows))
    if across > down or (across == down == len(table.classes) and grid.corner in (*_ACTION_CORNERS, "measurement")):
        note(f"{file_name(grid.name)} has the classes as its columns, so its rows were read as the measurements.")
        grid = grid.transposed()
    numbers = {
        row: {
            column: _fraction(text, f"{grid.name}, class {quoted(row)}, measurement {quoted(column)}")
            for column, text in cells.items()
        }
        for row, cells in grid.values.items()
    }
    return _without_totals(numbers, grid.name, table)


def read_outcomes(source: Tabular, options: ReadOptions | None = None) -> list[tuple[str, Fraction, Fraction]]:
    """(action, gain, probability) from a table with those three columns."""
    options = options or NO_OPTIONS
    cells = read_cells(source, options)
    names = [find_column(name, cells.header, cells.name) for name in ("action", "gain", "probability")]
    _check_labels([name for name in cells.header if name in names], cells.name, "column")
    action, gain, chance = map(cells.header.index, names)
    outcomes = []
    spellings = dict[str, str]()
    for row, texts in enumerate(cells.values([gain, chance], options.decimal)):
        if not (name := cells.rows[row][action]):
            raise InputError(f"{cells.place(row, action)}: the cell is empty. Name the action in every row.")
        numbers = _fraction(texts[0], cells.place(row, gain)), _fraction(texts[1], cells.place(row, chance))
        outcomes.append((spellings.setdefault(name_key(name), name), *numbers))
    return outcomes


def read_grid(source: Tabular, options: ReadOptions) -> _Grid:
    cells = _names_first(read_cells(source, options))
    _check_names(cells)
    read = cache(lambda: cells.values(range(1, len(cells.header)), options.decimal))
    return _Grid(cells.name, _corner(cells.header[0]), [row[0] for row in cells.rows], cells.header[1:], read)


def _corner(text: str) -> str:
    return name_key(text.replace("_", " "))


def _names_first(cells: Rectangle) -> Rectangle:
    """With the column of names moved to the front, where its heading shows that it is elsewhere, and no remarks."""
    order = list(range(len(cells.header)))
    wordy = [at for at in order if not any(re.fullmatch(r"[^\w]*[0-9][^a-zA-Z]*", row[at]) for row in cells.rows)]
    named = [at for at in order if _corner(cells.header[at]) in _CLASS_CORNERS + _ACTION_CORNERS]
    starts_with_values = any(re.match(r"[^\w]*[0-9]", row[0]) for row in cells.rows)
    if cells.header[0] and starts_with_values and len(named) == 1 and named[0] in wordy:
        order.insert(0, order.pop(named[0]))
    for at in [at for at in order[1:] if at in wordy and _corner(cells.header[at]).removesuffix("s") in _REMARKS]:
        note(f"{cells.name}: left out the column {quoted(cells.header[at])}.")
        order.remove(at)
    if len(order) < 2:
        raise InputError(f"{cells.name} has names but no values. Add a column for each action or measurement.")
    header, *rows = ([row[at] for at in order] for row in (cells.header, *cells.rows))
    return replace(cells, header=header, rows=rows)


def _check_names(cells: Rectangle) -> None:
    for row, number in zip(cells.rows, cells.row_numbers, strict=True):
        if not row[0]:
            raise InputError(f"{cells.name}, row {number}: the first cell is empty. Give the row its name.")
        if stray := [cell for name, cell in zip(cells.header[1:], row[1:], strict=True) if cell and not name]:
            raise InputError(
                f"{cells.name}, row {number}: {quoted(stray[0])} is in a column with no name. Start the header with "
                "a corner cell and name every column, and put quotes around a value that holds the separator."
            )
    _check_labels(cells.header[1:], cells.name, "column")
    _check_labels([row[0] for row in cells.rows], cells.name, "row")


def _check_labels(labels: Sequence[str], name: str, side: str) -> None:
    if twice := [label for label, count in Counter(labels).items() if count > 1]:
        raise InputError(f"{name}: two {side}s are named {quoted(twice[0])}. Give each its own name.")


def gain_table_in(grid: _Grid, losses: bool, classes: ClassesInData | None) -> GainTable:
    if max(len(grid.rows), len(grid.columns)) > max(MAX_CLASSES, MAX_ACTIONS):
        raise InputError(
            f"{grid.name} has {len(grid.rows):,} rows and {len(grid.columns):,} columns, but a gain table has at most "
            f"{MAX_CLASSES} classes and {MAX_ACTIONS} actions. Is it the right file?"
        )
    if grid.corner in _ACTION_CORNERS or (grid.corner not in _CLASS_CORNERS and _classes_are_columns(grid, classes)):
        grid = grid.transposed()
    return parse_table(grid.values, "loss" if losses else "gain", grid.name)


def _classes_are_columns(grid: _Grid, classes: ClassesInData | None) -> bool:
    if _is_symmetric(grid):
        return False
    if classes is None:
        raise InputError(f"{grid.name} does not say which side holds the true classes. {_SAY_WHICH}")
    sides = LabelIndex(grid.rows, "class"), LabelIndex(grid.columns, "class")
    with muted():
        named = [
            name
            for name in classes()
            if category_key(str(name)) not in ANY_MISSING or any(side.get(name) is not None for side in sides)
        ]
    down = _matches(named, grid.rows)
    across = _matches(named, grid.columns)
    if down != across:
        return across > down
    if not down:
        raise InputError(
            f"{grid.name}: neither its rows ({listed(grid.rows)}) nor its columns ({listed(grid.columns)}) are the "
            f"data's classes ({listed(sorted(map(str, named)))}). Use the same names in both."
        )
    # A side that also has "refer" holds the actions, if the other is just the classes.
    if (down == len(grid.rows)) != (across == len(grid.columns)):
        return across == len(grid.columns)
    raise InputError(f"{grid.name}: both sides name the data's classes, and the table is not symmetric. {_SAY_WHICH}")


def _matches(classes: Sequence[object], labels: Sequence[str]) -> int:
    """How many of the labels are among the classes."""
    index = LabelIndex(labels, "class")
    return len({index.get(name) for name in classes} - {None})


def _is_symmetric(grid: _Grid) -> bool:
    index = LabelIndex(grid.columns, "class")
    twins = {row: grid.columns[at] for row in grid.rows if (at := index.get(row)) is not None}
    if not len(set(twins.values())) == len(grid.rows) == len(grid.columns):
        return False
    pairs = {(grid.values[one][twins[two]], grid.values[two][twins[one]]) for one in twins for two in twins}
    return all(a == b or (a and b and parse_formula(a, grid.name) == parse_formula(b, grid.name)) for a, b in pairs)


def _fraction(text: str, place: str) -> Fraction:
    if not text:
        raise InputError(f"{place}: the cell is empty. Write 0 if that is what it means.")
    value = parse_formula(text, place)
    if not isinstance(value, Fraction):
        raise InputError(f"{place}: {quoted(text)} is not a number. Write it like 0.25, 1/4 or 25%.")
    return value


def _without_totals(
    numbers: dict[str, dict[str, Fraction]], name: str, table: GainTable
) -> dict[str, dict[str, Fraction]]:
    """A last row or column of totals would otherwise count as a class or a measurement."""
    *rows, last_row = numbers
    if rows and TOTAL.fullmatch(last_row) and table.class_index.get(last_row) is None:
        note(f"{name}: left out the row {quoted(last_row)}.")
        numbers = {row: numbers[row] for row in rows}
    *columns, last = next(iter(numbers.values()))
    if len(columns) > 1 and TOTAL.fullmatch(last):
        # Each row's cells, the total among them, add up to twice the total, give or take rounding.
        if all(abs(sum(row.values()) - 2 * row[last]) <= row[last] / 50 for row in numbers.values()):
            note(f"{name}: left out the column {quoted(last)}, which holds each row's sum.")
            return {row: {column: cells[column] for column in columns} for row, cells in numbers.items()}
        note(f"{name}: the column {quoted(last)} is not each row's sum, so it was read as a measurement.")
    return numbers
