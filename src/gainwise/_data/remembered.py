"""Reading cases as a rule's training cases were read: with its options, and past the columns that `decide` adds."""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from gainwise._base.errors import quoted
from gainwise._base.notes import note
from gainwise._base.text import name_key
from gainwise._data.cases import Cases
from gainwise._data.options import NO_OPTIONS, ReadOptions
from gainwise._data.table import Table

_FIRST_ADDED = re.compile(r"action(_input)*")
_ADDED = re.compile(
    r"(next_test|propensity|problem|points|expected_gain|p_.+|reason_[0-9]+|tests|test_cost|fold)(_input)*"
)


def added_by_decide(columns: Sequence[str]) -> list[str]:
    """If the table is an output of `decide` or of `fit --decisions`, the columns that those added."""
    added: list[str] = []
    run: list[str] = []
    for name in (*columns, ""):
        if run and _ADDED.fullmatch(name):
            run.append(name)
            continue
        added += run if any(column.startswith("expected_gain") for column in run) else []
        run = [name] if _FIRST_ADDED.fullmatch(name) else []
    return added


def making_way(columns: Sequence[str], added: Sequence[str]) -> list[str]:
    """The names that input columns have to give up. An old propensity would pass for that of the new action."""
    return [*added, *["propensity"] * ("action" in added and "propensity" in added_by_decide(columns))]


def displaced(columns: Sequence[str]) -> dict[str, str]:
    """By its name's key, each input column that `decide` renamed to make way for its own, and its name now."""
    by_key = {name_key(name): name for name in columns}
    keys = (name_key(name) for name in added_by_decide(columns))
    return {key: by_key[f"{key}_input"] for key in keys if f"{key}_input" in by_key}


def as_fitted(cases: Cases, fitted: ReadOptions, columns: Sequence[str]) -> Cases:
    """`columns` are those that the rule reads."""
    given = cases.conventions
    moved = displaced(cases.columns)
    if given.fitted == fitted and not moved.keys() - given.renamed.keys():
        return cases
    keys = set(map(name_key, columns)) if moved else set()
    renamed = {key: name for key, name in moved.items() if key in keys and name_key(name) not in keys}
    if fitted == NO_OPTIONS and not renamed:
        return cases
    for name in renamed.values():
        note(f"These cases were decided before, so the rule reads {quoted(name)}, which is the column as it came in.")
    options = replace(given.options, missing=tuple(dict.fromkeys((*given.options.missing, *fitted.missing))))
    conventions = replace(given, options=options, fitted=fitted, renamed={**given.renamed, **renamed})
    return Cases(cases.frame, cases.name, start=cases.start, row_numbers=cases._row_numbers, conventions=conventions)


def table_as_fitted(table: Table, fitted: ReadOptions, columns: Sequence[str]) -> Table:
    """Its chunks share what is settled about the file, as `as_fitted` on each would not."""
    table = copy(table)
    table._first = as_fitted(table._first, fitted, columns)
    table._conventions = table._first.conventions
    return table
