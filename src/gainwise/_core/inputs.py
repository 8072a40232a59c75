"""A column that a source or a policy reads."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

InputKind: TypeAlias = Literal["number", "boolean", "text"]

# Starts a reading's key among the amounts, so that it cannot be a column's name.
READING = "\0"


@dataclass(frozen=True)
class Reading:
    """A question about a column that is not read as a number. Each case's answer is 1, 0 or missing."""

    column: str
    asks: Literal["among", "true", "missing"]
    values: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        answer = " or ".join(map(repr, self.values)) if self.asks == "among" else f"is {self.asks}"
        return f"{READING}{self.column} {answer}"


@dataclass(frozen=True)
class Input:
    name: str
    kind: InputKind = "number"
    needed_for: str | None = None  # what cannot do without a value
    categories: tuple[str, ...] = ()
    flag: bool = False  # a number that was only ever 0 or 1
    optional: bool = False  # a test measures it, so it is empty or absent until that is done
    # Each matches the cell's own text, so it makes no difference which categories a source knows.
    readings: tuple[Reading, ...] = ()
    plausible: tuple[float, float] | None = None  # where stated knowledge bounds a number


def merged_inputs(inputs: Iterable[Input]) -> tuple[Input, ...]:
    """One for each column, read as its first reader does. It needs a value if any of its readers does."""
    by_name: dict[str, Input] = {}
    for later in inputs:
        first = by_name.setdefault(later.name, later)
        readings = tuple(dict.fromkeys((*first.readings, *later.readings)))
        by_name[later.name] = replace(first, needed_for=first.needed_for or later.needed_for, readings=readings)
    return tuple(by_name.values())


def merged_formula_inputs(inputs: Iterable[Input]) -> tuple[Input, ...]:
    """The same for formulas: a column is a number if any reads it so, and its categories are all that they name."""
    given = list(inputs)
    numeric = {column.name for column in given if column.kind == "number"}
    merged = []
    for column in merged_inputs(given):
        named = tuple(dict.fromkeys(value for reading in column.readings for value in reading.values))
        if column.name in numeric:
            merged.append(replace(column, kind="number", categories=()))
        elif not named and any(reading.asks == "true" for reading in column.readings):
            merged.append(replace(column, kind="boolean"))
        else:
            merged.append(replace(column, kind="text", categories=named))
    return tuple(merged)
