"""The gain table as users hold it."""

import os
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from gainwise._api.result import Result
from gainwise._base.errors import InputError
from gainwise._base.notes import warning_of_notes
from gainwise._core.equivalence import decide_alike
from gainwise._core.gains import GainTable, NestedCells, parse_table, with_let
from gainwise._core.labels import Label
from gainwise._core.named_values import Let
from gainwise._data.grids import gain_table_in, read_grid
from gainwise._data.options import ReadOptions
from gainwise._report.blocks import Block
from gainwise._report.text.policy import gains_grid


class Gains(Result):
    """What each action is worth in each true class: `{class: {action: gain}}`.

    A cell is a number, or a formula over a case's columns such as `"0.2 * amount"`.
    `let` gives names in formulas a value, `{"lgd": 0.6}`, or a range, `{"lgd": (0.45, 0.75)}`.
    Ties between actions go to the one listed first.

    >>> Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -5, "decline": 0}}).actions
    ('approve', 'decline')
    """

    __slots__ = ("_table",)
    _table: GainTable

    def __init__(self, gains: NestedCells, *, let: Let | None = None) -> None:
        self._table = with_let(parse_table(gains, "gain"), let)

    @classmethod
    def from_losses(cls, losses: NestedCells, *, let: Let | None = None) -> "Gains":
        """The same from `{class: {action: loss}}`. Text then speaks of losses; Python and JSON still hold gains."""
        return as_gains(with_let(parse_table(losses, "loss"), let))

    @property
    def notes(self) -> tuple[str, ...]:
        return self._table.remarks

    @property
    def classes(self) -> tuple[Label, ...]:
        return self._table.classes

    @property
    def actions(self) -> tuple[Label, ...]:
        return self._table.actions

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that the formulas read."""
        return self._table.columns

    @property
    def let(self) -> dict[str, Any]:
        """The named values that the formulas use: each a number, or a range's (low, high)."""
        used = (value for value in self._table.values if value.name in self._table.names)
        return {x.name: (float(x.low), float(x.high)) if x.is_range else float(x.low) for x in used}

    @property
    def holds_losses(self) -> bool:
        return self._table.sense == "loss"

    @property
    def cells(self) -> list[list[str]]:
        """As they were written, by class and then action. Those of a loss table are losses."""
        return [[*row] for row in self._table.texts]

    def decides_like(self, other: "Gains") -> bool:
        """Whether both tables have the same best actions, whatever the probabilities.

        A positive factor, a constant for each class and actions that are never best make no difference.
        Tables with formulas are compared at 200 positive values of their columns, from 0.001 to 1e9.
        """

        return decide_alike(self._table, table_of(other))

    def to_dict(self) -> dict[Any, Any]:
        """`{class: {action: gain}}`, as `Gains` takes it. A loss table comes back negated."""
        table = self._table
        wrap = "-({})" if table.sense == "loss" else "{}"
        return {
            name: {
                action: float(cell) if isinstance(cell, Fraction) else wrap.format(text)
                for action, cell, text in zip(table.actions, cells, texts, strict=True)
            }
            for name, cells, texts in zip(table.classes, table.cells, table.texts, strict=True)
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Gains) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[object, ...]:
        return self.classes, self.actions, self._table.cells

    def _blocks(self) -> list[Block]:
        return [gains_grid(self._table), self._table.sentence()]


def table_of(gains: Gains | None) -> GainTable:
    if not isinstance(gains, Gains):
        raise InputError(
            f"gains is a {type(gains).__name__}, which does not say whether it holds gains or losses. "
            "Pass gw.Gains({class: {action: gain}}), gw.Gains.from_losses(...) or gw.read_gains(path)."
        )
    return gains._table


def as_gains(table: GainTable) -> Gains:
    gains = Gains.__new__(Gains)
    gains._table = table
    return gains


def in_units(gains: Gains | None, currency: str | None, volume: str | None) -> Gains | None:
    """For a function whose gains are optional."""
    if gains is None and (currency or volume):
        raise InputError("--currency and --volume describe the gains. Give --gains FILE or --losses FILE.")
    return None if gains is None else as_gains(table_of(gains).in_units(currency, volume))


def read_gains(
    path: str | os.PathLike[str],
    *,
    losses: bool = False,
    classes: Sequence[object] | None = None,
    sheet: str | None = None,
    separator: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    decimal: str | None = None,
    let: Let | None = None,
) -> Gains:
    """Read a gain table, or with `losses=True` a loss table.

    Its corner cell says what the rows are: "true class" or "action". With any other corner,
    `classes` picks the side that holds them. The other options are those of `read_cases`.
    """
    with warning_of_notes():
        grid = read_grid(path, ReadOptions(sheet, separator, encoding, header_row, decimal))
    return as_gains(with_let(gain_table_in(grid, losses, None if classes is None else lambda: list(classes)), let))
