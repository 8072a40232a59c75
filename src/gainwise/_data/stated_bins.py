"""The file of `--bins`: an exported card that someone has edited, or just its columns column, bin, low and high."""

from typing import NamedTuple

from gainwise._base.errors import InputError, listed, quoted, suggestion
from gainwise._base.text import file_name
from gainwise._data.cells import read_beside
from gainwise._data.options import NO_OPTIONS, ReadOptions
from gainwise._data.table import Tabular, is_file

NEUTRAL = "neutral"
_READ = ("column", "bin", "low", "high", "points", "fixed_points")
_MOST_POINTS = 10**6


class BinRow(NamedTuple):
    column: str
    bin: str
    low: float | None
    high: float | None
    group: str  # categories that share this, such as their old points, are one bin
    fixed: int | str | None  # points, or NEUTRAL
    place: str


def read_stated_bins(source: Tabular, reading: ReadOptions = NO_OPTIONS) -> tuple[BinRow, ...]:
    if isinstance(source, tuple) and all(isinstance(row, BinRow) for row in source):
        return source
    cells = read_beside(source, reading)
    name = file_name(cells.name) if is_file(source) else "the bins"
    keys = cells.header_keys
    for text in (text for text, key in zip(cells.header, keys, strict=True) if key not in _READ or keys.count(key) > 1):
        # Leaving out a misspelt heading would drop the edits under it.
        if close := suggestion(text, _READ):
            raise InputError(f"{name}: the column {quoted(text)} is misnamed, or stands twice.{close}")
    if "column" not in keys or not {"bin", "low", "high"} & set(keys):
        raise InputError(f"{name} has the columns {listed(cells.header)}. Give it column, bin, low and high.")
    ends = [key for key in ("low", "high") if key in keys]
    rows = []
    for at, (row, numbers) in enumerate(
        zip(cells.rows, cells.values([*map(keys.index, ends)], reading.decimal), strict=True)
    ):
        cell = dict.fromkeys(_READ, "") | dict(zip(keys, row, strict=True)) | dict(zip(ends, numbers, strict=True))
        place = f"{name}, row {cells.row_numbers[at]}"
        if not cell["column"]:
            raise InputError(f"{place}: the cell under column is empty. Name the column in every row.")
        low, high = (_end(cell[key], key, place) for key in ("low", "high"))
        rows.append(
            BinRow(cell["column"], cell["bin"], low, high, cell["points"], _fixed(cell["fixed_points"], place), place)
        )
    return tuple(rows)


def _end(text: str, key: str, place: str) -> float | None:
    try:
        value = float(text or "inf")
    except ValueError:
        raise InputError(f"{place}: {key} is {quoted(text)}. Give a number, or leave it empty for no bound.") from None
    return value if abs(value) < float("inf") else None


def _fixed(text: str, place: str) -> int | str | None:
    if text.lower() in ("", NEUTRAL):
        return text.lower() or None
    digits = text.replace("\u2212", "-").replace(",", ".").removesuffix(".00").removesuffix(".0")
    if not digits.lstrip("+-").isdecimal() or digits[1:2] in ("+", "-") or abs(int(digits)) > _MOST_POINTS:
        raise InputError(f"{place}: fixed_points is {quoted(text)}. Give whole points, or {NEUTRAL}, or nothing.")
    return int(digits)
