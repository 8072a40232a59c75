"""The columns that limits and overrides read: their groups, and checks of their values."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import partial

import numpy as np
import polars as pl

from gainwise._base.arrays import Amounts, amounts_at
from gainwise._base.bounds import FEWEST_UNITS
from gainwise._base.errors import InputError, listed, quoted, suggestion
from gainwise._base.notes import note
from gainwise._base.refusals import refuse
from gainwise._base.text import counted, name_key
from gainwise._core.constraints import Constraint, Group
from gainwise._core.gains import GainTable
from gainwise._core.inputs import Input, Reading
from gainwise._core.limit_set import Limits, formula_inputs
from gainwise._core.overrides import NO_ACTION_LEFT, closed_actions, in_force, no_action_left
from gainwise._data.cases import Cases
from gainwise._data.population import Population
from gainwise._data.problems import CaseProblem
from gainwise._data.roles import read_answers, require_value
from gainwise._data.spellings import MISSING, aliases, category_key

# Every ordered pair of groups is a constraint.
MOST_GROUPS = 12
_MOST_KEPT = 300  # categories. With more, a column is likelier to name people than kinds of case.
_FEWEST_IN_A_GROUP = 30
_NEARLY_THE_SAME = 0.85  # difflib's ratio; "male" and "female" have 0.8


def with_groups(limits: Limits, cases: Population | Cases, *, saved: bool = True) -> Limits:
    """Each ratio that has no groups yet, as one constraint for each pair of the groups in these cases.

    Limits that will be `saved` in a rule leave out any group of a few people, whom its name could single out.
    """
    constraints: list[Constraint] = []
    for limit in limits.constraints:
        if limit.by and not limit.groups:
            count = partial(_combinations, limit.by)
            found = count(cases) if isinstance(cases, Cases) else cases.total(count, [*limit.by])
            constraints += limit.between(_groups(limit, found, FEWEST_UNITS if saved else 1))
        else:
            constraints.append(limit)
    return replace(limits, constraints=tuple(constraints))


def _spellings(column: str, cases: Cases) -> Counter[str]:
    distinct = cases.distinct(column)
    counts = np.bincount(distinct.codes, minlength=len(distinct.spellings)).tolist()
    return +Counter({text: count for text, count in zip(distinct.spellings, counts, strict=True) if text is not None})


def _combinations(columns: tuple[str, ...], cases: Cases) -> Counter[Group]:
    found = [cases.distinct(column) for column in columns]
    counts = pl.DataFrame({str(at): distinct.codes for at, distinct in enumerate(found)}).group_by(pl.all()).len()
    named = Counter[Group]()
    for *codes, count in counts.iter_rows():
        named[tuple(distinct.spellings[code] or "" for distinct, code in zip(found, codes, strict=True))] += count
    return named


def _groups(limit: Constraint, combinations: Counter[Group], fewest: int) -> list[Group]:
    spellings = [Counter[str]() for _ in limit.by]
    for group, count in combinations.items():
        for counts, text in zip(spellings, group, strict=True):
            counts[text] += count
    names = [{category_key(text): text for text in _by_category(counts)} for counts in spellings]
    sizes = Counter[Group]()
    for group, count in combinations.items():
        if all(usual := tuple(x.get(category_key(text), "") for x, text in zip(names, group, strict=True))):
            sizes[usual] += count
    place = f"--limit: {quoted(limit.text)}"
    if not 2 <= len(sizes) <= MOST_GROUPS:
        cure = "Add a column that puts its values in a few groups." if len(sizes) > 1 else "Leave out the limit."
        raise InputError(
            f"{place} needs from 2 to {MOST_GROUPS} groups, and {' with '.join(map(quoted, limit.by))} has "
            f"{len(sizes):,} ({listed(map(' and '.join, sorted(sizes)))}). {cure}",
            column=limit.by[0],
        )
    if small := [
        f"{quoted(', '.join(x))} ({counted(n, 'case')})" for x, n in sorted(sizes.items()) if n < _FEWEST_IN_A_GROUP
    ]:
        refuse(
            f"{place} also holds for {listed(small)}, where a few cases can move everyone's actions. "
            "Correct a misspelt group, or merge small ones.",
            "limits",
            limit.by,
        )
    return sorted(group for group, size in sizes.items() if size >= fewest)


def check_cases(cases: Cases, table: GainTable, limits: Limits, amounts: Amounts) -> None:
    """Every case needs an open action, and a value for what each action would use of each limit."""
    if limits.overrides:
        shut = closed_actions(limits.overrides, amounts, len(table.actions), len(cases)).all(axis=0)

        def detail(row: int) -> str:
            return no_action_left(in_force(limits.overrides, amounts_at(amounts, slice(row, row + 1))))

        cases.reject(CaseProblem(None, np.asarray(shut), NO_ACTION_LEFT, detail=detail))
    for limit in limits.stated if limits.has_stated else ():
        for formula in dict.fromkeys(formula for part in limit.parts[:1] for _, _, formula in part.formulas):
            require_value(cases, formula, amounts, f"the limit {quoted(limit.text)}")


def check_spellings(cases: Cases, table: GainTable, limits: Limits) -> None:
    """Slips that only past cases can show: a category that none has, and a value named like a column."""
    check_named_values(cases, table)
    for reading, text, spellings in _absent_categories(cases, formula_inputs(table, limits)):
        found = f"None of {counted(len(cases), 'case')} has {quoted(text)} in {quoted(reading.column)}."
        cure = suggestion(text, spellings)
        # A list, such as one of embargoed countries, may well have entries that no case has.
        if cure or not (_answers_yes(cases, reading)):
            refuse(found + (cure or f" Check the spelling against {listed(spellings)}."), "spelling", [reading.column])
        else:
            note(found)


def check_named_values(cases: Cases, table: GainTable) -> None:
    columns = {name_key(name) for name in cases.columns}
    for value in table.values:
        if name_key(value.name) in columns:
            text = f"--let {value.name} would take the place of the column of that name in every formula."
            refuse(f"{text} Rename the value.", "let", [value.name])


def check_new_spellings(cases: Cases, inputs: Iterable[Input], known: Mapping[str, Sequence[str]]) -> None:
    """New cases may well lack a named category. It is a slip if they have a longer or shorter form of it instead.

    `known` holds, by column, the categories that stood beside the named ones in training.
    """
    for reading, text, spellings in _absent_categories(cases, inputs, fewest=1):
        key = category_key(text)
        others = set(map(category_key, (*known.get(reading.column, ()), *reading.values)))
        strange = [
            spelt for spelt in map(category_key, spellings) if spelt not in others and min(len(spelt), len(key)) > 1
        ]
        near = [
            spelt for spelt in strange if (spelt.startswith(key) or key.startswith(spelt)) and not spelt[-1].isdigit()
        ]
        if len(cases) >= _FEWEST_IN_A_GROUP:
            near += get_close_matches(key, strange, n=1, cutoff=_NEARLY_THE_SAME)
        if near:
            refuse(
                f"No case has {quoted(text)} in {quoted(reading.column)}, but some have {quoted(near[0])}. "
                "If that is the same thing, spell it alike in the cases and in the condition.",
                "spelling",
                [reading.column],
            )


def _answers_yes(cases: Cases, reading: Reading) -> bool:
    return bool((read_answers(cases, [Input(reading.column, readings=(reading,))])[reading.key] == 1).any())


def _absent_categories(
    cases: Cases, inputs: Iterable[Input], fewest: int = FEWEST_UNITS
) -> Iterator[tuple[Reading, str, list[str]]]:
    """Each category that a formula names and no case has, with the spellings that at least `fewest` cases have."""
    for reading in (reading for column in inputs for reading in column.readings if reading.values and len(cases)):
        counts = _spellings(reading.column, cases)
        named = {category_key(text): text for text in reading.values}
        other = aliases(named)
        present = {other.get(key, key) for key in map(category_key, counts)}
        for text in (text for key, text in named.items() if key not in present):
            yield reading, text, sorted(spelling for spelling, count in counts.items() if count >= fewest)


def note_strays(strays: Counter[str]) -> None:
    for column, count in strays.items():
        note(
            f"{quoted(column)} is missing, or a group that the rule does not know, "
            f"in {counted(count, 'case')}. No ratio counts those."
        )


def count_strays(limits: Limits, amounts: Amounts) -> Counter[str]:
    """By a ratio's column, the cases that are in none of its groups."""
    strays: Counter[str] = Counter()
    for limit in limits.stated:
        if limit.groups:
            member = np.any([np.all([amounts[x.key] == 1 for x in asked], axis=0) for asked in limit.members], axis=0)
            strays[", ".join(limit.by)] = int((~member).sum())
    return +strays


def common_categories(population: Population, column: str) -> tuple[tuple[str, ...], bool]:
    """The categories that enough cases share for a rule to hold them, and whether there were no others."""
    sizes = _by_category(population.total(partial(_spellings, column), [column]))
    common = sorted(name for name, size in sizes.items() if size >= FEWEST_UNITS)
    return (tuple(common), len(common) == len(sizes)) if len(common) <= _MOST_KEPT else ((), False)


def _by_category(spellings: Counter[str]) -> Counter[str]:
    """Each category under its commonest spelling, and how many cases have it."""
    names: dict[str, str] = {}
    sizes: Counter[str] = Counter()
    for text, count in sorted(spellings.items(), key=lambda entry: (-entry[1], entry[0])):
        if (key := category_key(text)) not in MISSING:
            sizes[names.setdefault(key, text.strip())] += count
    return sizes
