"""A tree policy as one CASE, with a line for each leaf."""

import re

from gainwise._core.inputs import Reading
from gainwise._data.roles import categories_for
from gainwise._export.sql.actions import action_labels, closed_tests
from gainwise._export.sql.columns import bin_of, optional_number
from gainwise._export.sql.formulas import formula_sql
from gainwise._export.sql.steps import Steps
from gainwise._export.sql.syntax import case
from gainwise._models.binning.bins import FIRST_BIN, Bins
from gainwise._models.source import Source
from gainwise._policies.cells import CellPolicy
from gainwise._policies.tree import Query, TreePolicy

_LONGEST_HINT = 40


def tree_action(steps: Steps, policy: TreePolicy, source: Source) -> str:
    labels = action_labels(steps.dialect, policy.table)
    # Python reads all of the source's columns, so one that is unreadable leaves a case without an action.
    for column in source.inputs:
        if column.kind != "text":
            formula_sql(steps, column.name if column.kind == "number" else Reading(column.name, "true"))
    tests = {query: _test(steps, query) for query in policy.queries}
    # A case takes the first line that fits, so each needs only the questions that it answers with yes.
    *lines, (_, last) = (
        (" AND ".join(tests[query] for query, yes in leaf.route if yes), labels[leaf.action]) for leaf in policy.leaves
    )
    whens = "".join(f"\n    WHEN {test} THEN {label}" for test, label in lines)
    return f"CASE{whens}\n    ELSE {last}\n  END" if lines else last


def overridden(steps: Steps, policy: CellPolicy, chosen: str) -> str:
    """`chosen` is the action of the case's cell."""
    labels = action_labels(steps.dialect, policy.table)
    if not (closed := closed_tests(steps, policy)):
        return chosen
    chosen = steps.let("tree", chosen)
    is_open = {a: f"NOT ({test})" for a, test in closed.items()}
    kept = [(f"{chosen} = {label} AND {is_open.get(a, 'TRUE')}", label) for a, label in enumerate(labels)]
    return case([*kept, *((is_open.get(a, "TRUE"), labels[a]) for a in policy.fallbacks)])


def _test(steps: Steps, query: Query) -> str:
    """NULL, as for a missing value, answers no."""
    if not query.readings:
        value = _named(steps, query.column, optional_number(steps, query.column))
        return f"{value} {query.asks} {steps.dialect.number(query.cut)}"
    tests = []
    for reading in query.readings:
        if reading.asks == "among":
            bins = Bins(query.column, "text", categories=categories_for(reading))
            texts = query.categories
            codes = range(FIRST_BIN + len(bins.categories) - len(texts), bins.size)
            literals = [*map(steps.dialect.text, texts)]
            category = case([*zip(map(str, codes), literals, strict=True)], of=bin_of(steps, bins))
            tests.append(f"{_named(steps, query.column, category)} IN ({', '.join(literals)})")
        else:
            name = query.column + "missing" * (reading.asks == "missing")
            tests.append(f"{_named(steps, name, formula_sql(steps, reading))} = {int(query.asks != 'false')}")
    return tests[0] if len(tests) == 1 else f"({' OR '.join(tests)})"


def _named(steps: Steps, column: str, value: str) -> str:
    """The value under a name that recalls its column."""
    return steps.let(re.sub("[^a-z]", "", column.lower())[-_LONGEST_HINT:] or "column", f"({value})")
