"""Whether a table has the columns and the names that a rule reads."""

from collections.abc import Sequence
from difflib import get_close_matches

from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.refusals import accepting, refuse
from gainwise._core.limit_set import Limits, formula_inputs
from gainwise._data.cases import absent_from
from gainwise._data.policy_columns import (
    check_named_values,
    check_new_spellings,
)
from gainwise._data.remembered import table_as_fitted
from gainwise._data.table import Table
from gainwise._rule.data import RuleData


def table_for(rule: RuleData, cases: Table) -> Table:
    """The table, read as the rule's training cases were. It must have the rule's columns."""
    require_columns(rule, cases)
    return table_as_fitted(cases, rule.reading, rule.fitted_columns)


def check_new_cases(rule: RuleData, cases: Table) -> None:
    """The names that the rule's formulas use, against those in the first chunk."""
    first = next(cases.chunks())
    known = {name: vocabulary.categories for name, vocabulary in rule.vocabularies.items()}
    # A closed vocabulary already leaves each case with a strange category undecided.
    inputs = formula_inputs(rule.table, Limits(overrides=rule.policy.limits.overrides))
    inputs = tuple(x for x in inputs if not any(reading in rule.closed_readings for reading in x.readings))
    with accepting(rule.safeguards.accept):
        check_new_spellings(first, inputs, known)
        if rule.recipe.model == "given":
            check_named_values(first, rule.table)


def _check_near_names(rule: RuleData, names: Sequence[str]) -> None:
    """A misspelt column would pass for a test that is not done, and the test would be ordered again."""
    absent = absent_from(names, rule.measured)
    unread = absent_from([*rule.columns, rule.recipe.truth or ""], names) if absent else []
    for column in absent:
        for near in get_close_matches(column.lower(), {name.lower() for name in unread}, n=1, cutoff=0.75):
            refuse(
                f"There is no column {quoted(column)}, so that test would count as not done. "
                f"If {quoted(near)} holds its results, rename it.",
                "spelling",
                [column],
            )


def require_columns(rule: RuleData, cases: Table) -> None:
    missing = []
    with accepting(rule.safeguards.accept):
        _check_near_names(rule, cases.columns)
    for column in rule.columns_among(cases.columns):
        try:
            cases.find(column)
        except InputError as error:
            missing.append((column, error))
    if len(missing) == 1:
        raise InputError(f"{missing[0][1]} The rule needs that column.", column=missing[0][0])
    if missing:
        names = listed(quoted(column) for column, _ in missing)
        raise InputError(f"{cases.name} lacks columns that the rule needs: {names}. Add them.", column=missing[0][0])
