"""What the user has chosen and typed, as plain data."""

import csv
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import field

import gainwise as gw
from gainwise._data.escape import escaped_text

# The options of `fit` that name one column, in the page's words.
MAIN_ROLES = {"truth": "Outcome", "versus": "Today's action", "taken": "Action taken"}
OTHER_ROLES = {
    "group": "Customer or patient",
    "time": "Date of the case",
    "count": "Number of cases",
    "weight": "Sampling weight",
    "propensity": "Chance of its action",
}
ROLES = MAIN_ROLES | OTHER_ROLES
STATEMENTS = ("limit", "always", "never", "let")
_BIN_KEYS = ("column", "bin", "low", "high", "points")


class CaseFile(msgspec.Struct, frozen=True):
    path: Path
    reading: dict[str, Any] = field(default_factory=dict)  # the options of `read_cases`


class TypedGains(msgspec.Struct):
    """The gain table as typed, with each class's real share and each action's capacity. Any of those may be empty."""

    classes: list[str] = []
    actions: list[str] = []
    cells: list[list[str]] = []
    losses: bool = False
    shares: dict[str, str] = {}
    at_most: dict[str, str] = {}

    @classmethod
    def of(cls, gains: gw.Gains) -> "TypedGains":
        return cls([*map(str, gains.classes)], [*map(str, gains.actions)], gains.cells, gains.holds_losses)

    def csv(self) -> str:
        rows = ([name, *cells] for name, cells in zip(self.classes, self.cells, strict=True))
        return as_csv([["true class", *self.actions], *rows])

    def add_action(self) -> None:
        self.actions.append(f"action {len(self.actions) + 1}")
        for row in self.cells:
            row.append("")

    def drop_action(self, at: int) -> None:
        self.at_most.pop(self.actions.pop(at), None)
        for row in self.cells:
            del row[at]

    def rename_action(self, at: int, name: str) -> None:
        self.at_most[name] = self.at_most.pop(self.actions[at], "")
        self.actions[at] = name


class Settings(msgspec.Struct):
    cases: CaseFile | None = None
    saved_rule: Path | None = None  # to revise, in place of fitting
    roles: dict[str, str] = {}
    ignore: list[str] = []
    stakes: TypedGains = field(default_factory=TypedGains)
    statements: dict[str, str] = {}  # by option, one a line
    prices: dict[str, str] = {}  # of the columns that are tests
    model: str = "auto"
    bins: dict[str, list[dict[str, Any]]] = {}  # by column, rows of an exported card
    accept: list[str] = []
    on_average: bool = False
    no_limits: bool = False  # the saved rule's own limits and overrides are dropped

    def give_role(self, column: str, role: str) -> None:
        """`role` is one of `ROLES`, "ignore", or empty for a column to learn from."""
        self.roles = {key: name for key, name in self.roles.items() if name != column and key != role}
        self.ignore = [name for name in self.ignore if name != column]
        if role == "ignore":
            self.ignore.append(column)
        elif role in ROLES and column:
            self.roles[role] = column
        if role:
            self.prices.pop(column, None)
            self.bins.pop(column, None)

    def keep_columns(self, names: Sequence[str]) -> None:
        """For another file. What was accepted of the last one is not taken on trust for this one."""
        self.roles = {role: name for role, name in self.roles.items() if name in names}
        self.ignore = [name for name in self.ignore if name in names]
        self.prices = {name: price for name, price in self.prices.items() if name in names}
        self.bins = {name: rows for name, rows in self.bins.items() if name in names}
        self.accept = []

    def edit_bin(self, card: Sequence[dict[str, Any]], at: int, how: str, value: str) -> None:
        """Moves the upper end of the card's row `at`, merges it with the next, or groups it with the row `value`."""
        rows = [{key: row[key] for key in _BIN_KEYS} for row in card]
        edited = rows[at]
        if how == "cut":
            edited["high"] = rows[at + 1]["low"] = value
        elif how == "merge":
            edited["high"] = rows.pop(at + 1)["high"]
        else:
            edited["points"] = rows[int(value)]["points"]
        self.bins[edited["column"]] = [row for row in rows if row["column"] == edited["column"]]

    def bins_csv(self) -> str:
        return as_csv([_BIN_KEYS, *(row.values() for rows in self.bins.values() for row in rows)])


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([escaped_text("" if cell is None else str(cell)) for cell in row] for row in rows)
    return text.getvalue()
