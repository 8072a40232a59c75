"""Columns with a job other than being a feature: amounts, weights, groups, times and draws."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np

from gainwise._base.arrays import Amounts, BoolVector, FloatVector, IntVector
from gainwise._base.errors import InputError, quoted
from gainwise._core.draws import uniform_draws
from gainwise._core.expression import Formula, columns_of, compute, leaves_of
from gainwise._core.gains import GainTable
from gainwise._core.inputs import Input, Reading
from gainwise._data.cases import Cases, gap
from gainwise._data.problems import CaseProblem, rows_of
from gainwise._data.spellings import ANY_MISSING, MISSING, MISSING_UNLESS_KNOWN, aliases, category_key


def read_amounts(cases: Cases, table: GainTable) -> Amounts:
    """The columns that the formulas read, checked so that every cell is finite for every case."""
    if not table.formulas:
        return {}
    inputs = table.inputs("a formula in the gains")
    for column in inputs:
        try:
            cases.find(column.name)
        except InputError as error:
            cure = f"If {quoted(column.name)} in {table.source} is a named value, give it: --let {column.name}=..."
            raise InputError(f"{error} {cure}", column=error.column) from None
    amounts = {x.name: cases.numbers(x.name, needed_for=x.needed_for) for x in inputs if x.kind == "number"}
    amounts |= read_answers(cases, inputs)
    # An estimate always has a value.
    checked = amounts | {name: np.ones(len(cases)) for name in table.expectations}
    for c, a, formula in table.formulas:
        require_value(cases, formula, checked, f"the formula {quoted(table.texts[c][a])}")
    return amounts


def read_afterwards(cases: Cases, table: GainTable, truth: IntVector, taken: IntVector | None) -> Amounts:
    """The columns that are known only after acting. Each case needs those that its class, and any action, reads."""
    if not table.afterwards:
        return {}
    inputs = table.in_hindsight.inputs("")
    for column in inputs:
        try:
            cases.find(column.name)
        except InputError as error:
            raise InputError(f"{error} What a case really earned depends on it.", column=error.column) from None
    amounts = {x.name: cases.numbers(x.name) for x in inputs if x.kind == "number"} | read_answers(cases, inputs)
    for c, a, formula in table.in_hindsight.formulas:
        rows = (truth == c) & (True if taken is None else taken == a)
        what = f"the formula {quoted(table.texts[c][a])} for the class {quoted(table.classes[c])}"
        require_value(cases, formula, amounts, what, rows)
    return amounts


def read_taken(cases: Cases, column: str, table: GainTable) -> IntVector:
    taken = cases.labels(column, table.action_index)
    if (gaps := taken < 0).any():
        cure = "If it got none, write the name that the gains have for doing nothing."
        raise cases.error(column, int(gaps.argmax()), f"the action that the case got is missing. {cure}")
    return taken


def read_propensities(cases: Cases, column: str) -> FloatVector:
    chances = cases.numbers(column, needed_for="--propensity")
    if (outside := (chances <= 0) | (chances > 1)).any():
        raise cases.error(
            column,
            row := int(outside.argmax()),
            f"{chances[row]:g} cannot be the chance that the case had of getting the action that it got. "
            "Give a number above 0 and at most 1, or leave out --propensity to have it estimated.",
        )
    return chances


def require_value(cases: Cases, formula: Formula, amounts: Amounts, what: str, rows: BoolVector | bool = True) -> None:
    """Rejects the cases for which the formula has no finite value."""
    if (finite := np.isfinite(compute(formula, amounts)) | ~np.asarray(rows)).all():
        return
    undefined = ~np.asarray(finite)
    for leaf in leaves_of(formula):
        if any(columns_of(leaf)):
            cases.reject(gap(next(columns_of(leaf)), undefined & np.isnan(compute(leaf, amounts)), what))
    cause = f"{what} divides by zero or overflows, or a log or a power in it is undefined"
    cases.reject(CaseProblem(next(columns_of(formula)), undefined, cause, "Guard it with max(...)."))


def read_answers(cases: Cases, inputs: Iterable[Input]) -> dict[str, FloatVector]:
    return {reading.key: _answers(cases, reading) for column in inputs for reading in column.readings}


def categories_for(reading: Reading) -> tuple[str, ...]:
    """Its values come last. Beside them, "none" and its like are other categories rather than missing."""
    others = MISSING_UNLESS_KNOWN - set(map(category_key, reading.values)) if reading.values else ()
    return (*sorted(others), *reading.values)


def answers_by_key(reading: Reading) -> dict[str, float]:
    """For a question about text. Any other category answers 0."""
    if reading.asks == "missing":
        return dict.fromkeys(ANY_MISSING, 1.0)
    named = set(map(category_key, reading.values))
    return dict.fromkeys(MISSING, np.nan) | dict.fromkeys([*aliases(named), *named], 1.0)


def _answers(cases: Cases, reading: Reading) -> FloatVector:
    if reading.asks == "true":
        return cases.booleans(reading.column)
    distinct = cases.distinct(reading.column)
    by_key = answers_by_key(reading)
    return np.array([by_key.get(category_key(text or ""), 0.0) for text in distinct.spellings]).take(distinct.codes)


def read_weights(cases: Cases, column: str) -> FloatVector:
    weights = cases.numbers(column, needed_for="--weight")
    if (negative := weights < 0).any():
        raise cases.error(column, int(negative.argmax()), "a weight cannot be negative. Use 0 to leave a case out.")
    return weights


def read_groups(cases: Cases, column: str) -> IntVector:
    """Each row's group, numbered in the order of the groups' names."""
    names, codes = _group_names(cases, column)
    numbers = {name: number for number, name in enumerate(sorted(set(names)))}
    return np.array([numbers[name] for name in names], dtype=np.int64)[codes]


def read_group_keys(cases: Cases, column: str) -> IntVector:
    """Each row's group as a hash of 62 bits, which is the same in every chunk and on every machine."""
    names, codes = _group_names(cases, column)
    digests = b"".join([blake2b(name.encode(), digest_size=8).digest() for name in names])
    keys: IntVector = (np.frombuffer(digests, dtype="<u8") >> np.uint64(2)).astype(np.int64)
    return keys[codes]


def _group_names(cases: Cases, column: str) -> tuple[list[str], IntVector]:
    distinct = cases.distinct(column)
    names = [category_key(text or "") for text in distinct.spellings]
    missing = np.array([name in MISSING for name in names], dtype=bool)[distinct.codes]
    if not missing.any():
        return names, distinct.codes
    # A case without a group is a group of its own.
    rows = np.flatnonzero(missing)
    codes = distinct.codes.astype(np.intp)
    codes[rows] = len(names) + np.arange(len(rows))
    return [*names, *(f"\0{cases.row_number(row)}" for row in rows.tolist())], codes


def read_order(cases: Cases, column: str) -> FloatVector:
    """Numbers that put the cases in time order, from dates or from numbers such as years."""
    if cases.kind(column) == "number":
        return cases.numbers(column, needed_for="--time")
    return cases.times(column, needed_for="--time").dt.epoch("us").to_numpy().astype(np.float64)


def read_draws(cases: Cases, column: str | None, seed: int) -> FloatVector:
    """A uniform number for each case: from the column, or else from the seed and the row number."""
    if column is None:
        return uniform_draws(seed, np.arange(cases.start, cases.start + len(cases)))
    draws = cases.numbers(column, needed_for="--draw")
    if (outside := (draws < 0) | (draws > 1)).any():
        raise cases.error(column, int(outside.argmax()), "a draw must be a uniform random number from 0 to 1.")
    return draws


def usable(truth: IntVector, weights: FloatVector | None) -> IntVector:
    return np.flatnonzero((truth >= 0) if weights is None else (truth >= 0) & (weights > 0))


def has_gains(cases: Cases, table: GainTable) -> BoolVector:
    """The cases for which every cell of the gains has a value."""
    read_amounts(cases.noting(problems := list[CaseProblem]()), table)
    return ~rows_of(problems, len(cases))


def read_times(cases: Cases, column: str) -> FloatVector:
    """In days since 1970, as the clock showed them."""
    times = cases.times(column, needed_for="--time", local=True)
    return times.dt.epoch("us").to_numpy().astype(np.float64) / 86_400e6
