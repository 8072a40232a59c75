"""A column cut into bins: the one definition of missing values, unseen categories and bin edges."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from gainwise._base.arrays import Amounts, FloatVector, IntVector, blocks
from gainwise._base.text import number
from gainwise._core.gains import GainTable
from gainwise._core.inputs import Input, InputKind
from gainwise._data.cases import Cases
from gainwise._data.roles import read_amounts, read_answers
from gainwise._data.spellings import MISSING, MISSING_UNLESS_KNOWN, aliases, category_key

# Every column's bins are numbered alike.
UNSEEN_BIN = 0  # a category that training did not keep: no evidence
MISSING_BIN = 1
FIRST_BIN = 2

# For few edges and many values, comparing with every edge is quicker than a binary search, which branches.
_MOST_COMPARED = 100
_FEWEST_COMPARED = 2_000


@dataclass(frozen=True)
class Bins:
    """A number's bin is FIRST_BIN plus the count of edges at or below it, compared as 64-bit floats.

    A special code's bin comes after those. A boolean is the number 0 or 1.
    A category's bin is FIRST_BIN plus its position, matched by `category_key`.
    """

    name: str
    kind: InputKind
    edges: tuple[float, ...] = ()
    categories: tuple[str, ...] = ()
    flag: bool = False  # a number that was only ever 0 or 1 in training, so that any other value is unseen
    favours: int | None = field(default=None, compare=False)  # in fitting, the class of a stated direction
    specials: tuple[float, ...] = ()  # on a scorecard, codes such as -9 that belong to no range
    unordered: tuple[float, ...] = field(default=(), compare=False)  # in fitting, codes that edges set apart

    @property
    def size(self) -> int:
        return FIRST_BIN + (len(self.categories) if self.kind == "text" else len(self.edges) + 1) + len(self.specials)

    @property
    def special_bins(self) -> range:
        return range(self.size - len(self.specials), self.size)

    @property
    def input(self) -> Input:
        return Input(self.name, self.kind, None, self.categories, self.flag)

    @cached_property
    def bin_by_key(self) -> dict[str, int]:
        """For text. Any other key is unseen."""
        known = {category_key(text): FIRST_BIN + position for position, text in enumerate(self.categories)}
        other_spellings = {alias: known[key] for alias, key in aliases(known).items()}
        return dict.fromkeys(MISSING | MISSING_UNLESS_KNOWN, MISSING_BIN) | other_spellings | known

    @cached_property
    def twins(self) -> dict[str | None, int]:
        """A rule from an earlier release may tell apart categories that share a key. Those go by their exact text."""
        codes = enumerate(self.categories, start=FIRST_BIN)
        return {text: code for code, text in codes if self.bin_by_key[category_key(text)] != code}

    def read(self, cases: Cases) -> IntVector:
        if self.kind == "text":
            distinct = cases.distinct(self.name)
            return self.of_spellings(distinct.spellings).take(distinct.codes)
        return self.of_numbers(cases.numbers(self.name) if self.kind == "number" else cases.booleans(self.name))

    def of_values(self, values: FloatVector) -> IntVector:
        """From a column as `read_values` gives it."""
        if self.kind != "text":
            return self.of_numbers(values)
        return np.nan_to_num(values + FIRST_BIN, nan=MISSING_BIN).astype(np.intp)

    def of_spellings(self, spellings: list[str | None]) -> IntVector:
        found = [
            self.twins.get(text) or self.bin_by_key.get(category_key(text or ""), UNSEEN_BIN) for text in spellings
        ]
        return np.array(found, dtype=np.min_scalar_type(self.size))

    def of_numbers(self, values: FloatVector) -> IntVector:
        codes = np.full(len(values), FIRST_BIN, dtype=np.min_scalar_type(self.size))
        if len(self.edges) > _MOST_COMPARED or len(values) < _FEWEST_COMPARED:
            codes += np.searchsorted(self._edge_array, values, side="right").astype(codes.dtype)
        else:
            for rows in blocks(len(values), 32_768):
                block = np.ascontiguousarray(values[rows], dtype=np.float64)
                counted = codes[rows]
                for edge in self.edges:
                    counted += (block >= edge).view(np.uint8)
        for code, special in zip(self.special_bins, self.specials, strict=True):
            codes[values == special] = code
        if self.flag:
            codes[(values != 0) & (values != 1)] = UNSEEN_BIN
        codes[np.isnan(values)] = MISSING_BIN
        return codes

    @cached_property
    def _edge_array(self) -> FloatVector:
        return np.array(self.edges, dtype=np.float64)

    def describe(self, code: int) -> str:
        if code < FIRST_BIN:
            return "missing" if code == MISSING_BIN else "not seen in training"
        if code in self.special_bins:
            return f"code {self.specials[code - self.size]:.15g}"
        position = code - FIRST_BIN
        if self.kind != "number":
            return self.categories[position] if self.kind == "text" else ("false", "true")[position]
        low = number(self.edges[position - 1], 4) if position else None
        high = number(self.edges[position], 4) if position < len(self.edges) else None
        return f"{low} to {high}" if low and high else f"{low} and up" if low else f"under {high}" if high else "any"


def read_values(cases: Cases, column: Input) -> FloatVector:
    """Any column as numbers, with NaN where missing. A category is its position, and negative if it is not listed."""
    if column.kind == "number":
        return cases.numbers(column.name, needed_for=column.needed_for)
    if column.kind == "boolean":
        return cases.booleans(column.name)
    return as_positions(Bins(column.name, "text", categories=column.categories).read(cases))


def as_positions(codes: IntVector) -> FloatVector:
    return np.where(codes == MISSING_BIN, np.nan, codes - float(FIRST_BIN))


def read_inputs(cases: Cases, table: GainTable, further: Iterable[Input]) -> Amounts:
    """The columns that the gains' formulas read, and any further ones."""
    amounts = dict(read_amounts(cases, table))
    further = sorted(further, key=lambda column: column.kind != "number")
    for column in further:
        # Read again only to name a missing value that this reader needs.
        if column.name not in amounts or (column.needed_for and np.isnan(amounts[column.name]).any()):
            amounts[column.name] = read_values(cases, column)
    return amounts | read_answers(cases, further)
