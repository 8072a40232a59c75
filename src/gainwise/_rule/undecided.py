"""The cases that a rule cannot decide: one with an unreadable or impossible value, or with an override left open.

`_export/sql/undecided.py` restates this.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from gainwise._base.arrays import Amounts, BoolVector, IntVector
from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import note
from gainwise._base.refusals import is_accepted, overruling
from gainwise._base.text import counted
from gainwise._core.expression import columns_of, compute, leaves_of
from gainwise._core.inputs import Reading
from gainwise._core.overrides import Override, closed_actions, open_questions
from gainwise._data.cases import Cases
from gainwise._data.problems import CaseProblem, rows_of
from gainwise._rule.choice import Choice, Undecided
from gainwise._rule.data import RuleData
from gainwise._rule.screening import Screened

OR_OTHERWISE = "To give such cases an action of your choice, add --otherwise ACTION."


def unanswered(override: Override, amounts: Amounts, rows: BoolVector) -> Iterator[CaseProblem]:
    """For each column that leaves an override's condition without a value on some of these rows."""
    cure = 'Correct it, or say in the condition what a missing value means, with "is missing".'
    for leaf in leaves_of(override.condition):
        if isinstance(leaf, str | Reading) and (unknown := rows & np.isnan(compute(leaf, amounts))).any():
            yield CaseProblem(next(columns_of(leaf)), unknown, open_override(override), cure, check="override")
    yield CaseProblem(override.columns[0], rows, open_override(override), cure, check="override")


def open_override(override: Override) -> str:
    return f"the value is missing or unknown, so {quoted(override.name)} cannot be checked"


def is_waived(override: Override) -> bool:
    """Whether the user accepts that a condition without a value counts as false."""
    return all(is_accepted("override", column) for column in override.columns)


def settle(
    rule: RuleData,
    cases: Cases,
    screened: Screened,
    choice: Choice,
    sways: Callable[[CaseProblem], bool] | None,
    *,
    stop: bool = True,
) -> Choice:
    """The choice with `--otherwise` in place for the cases that cannot be decided; without one, an error for them.

    Where the error would stop a whole batch, `sways` says whether an impossible value makes any difference. An engine
    that must not `stop` gets no action for such cases instead.
    """
    limits = screened.limits
    amounts = screened.amounts
    count = len(cases)
    if not (screened.unreadable or screened.impossible or limits.overrides):
        return choice
    closed = closed_actions(limits.overrides, amounts, len(rule.table.actions), count)
    only_open = closed.argmin(axis=0)
    forced = ((~closed).sum(axis=0) == 1) & ~np.isin(only_open, limits.metered_actions)
    impossible = screened.impossible
    if rule.otherwise is None and sways is not None:
        impossible = [problem for problem in impossible if sways(problem)]
    # Where the overrides leave one action, no value matters but a false one that they read.
    asked = {column for override in limits.overrides for column in override.columns}
    problems = [replace(x, rows=x.rows & ~forced) for x in screened.unreadable]
    problems += [x if x.column in asked else replace(x, rows=x.rows & ~forced) for x in impossible]
    unread = rows_of(screened.unreadable, count)
    actions = np.where(forced, only_open, choice.actions).astype(choice.actions.dtype)
    pinned = unread.copy()
    for override, rows in open_questions(limits.overrides, amounts, count):
        if rows.any() and is_waived(override):
            note(f"As was accepted, {quoted(override.name)} did not apply to the cases that lack a value for it.")
        elif rows.any():
            # The action stands whatever the answer, so a batch must not move these cases to another.
            pinned |= rows
            problems += unanswered(override, amounts, rows & override.would_change(actions))
    problems = [problem for problem in problems if problem.rows.any()]
    undecided = rows_of(problems, count)
    causes = np.full(count, -1)
    for at, problem in reversed(list(enumerate(problems))):
        causes[problem.rows] = at
    stuck = undecided
    if (otherwise := rule.otherwise) is not None:
        stuck = undecided & closed[otherwise] & ~closed.all(axis=0)
        if otherwise in limits.metered_actions:
            stuck |= undecided & unread
        actions[undecided] = otherwise
    if stop and stuck.any():
        raise _error(rule, cases, problems, stuck, causes)
    dealt_with = undecided | (forced & rows_of(screened.impossible, count))
    found = Undecided(
        causes,
        tuple(problem.summary for problem in problems),
        tuple(problem.column for problem in problems),
        unread,
        pinned | undecided,
        stuck,
        dealt_with,
    )
    if orders := choice.orders:
        orders = replace(orders, next_tests=np.where(undecided, -1, orders.next_tests))
    return replace(choice, actions=actions, undecided=found, orders=orders)


def _error(
    rule: RuleData, cases: Cases, problems: list[CaseProblem], stuck: BoolVector, causes: IntVector
) -> InputError:
    """A line for the first case of each problem."""
    errors = []
    for at, row in sorted(
        zip(*np.unique(np.where(stuck, causes, -1), return_index=True), strict=True), key=lambda x: x[1]
    ):
        if at < 0:
            continue
        problem = problems[at]
        others = int((stuck & (causes == at)).sum()) - 1
        text = problem.complaint(int(row)) + f" The same holds for {counted(others, 'later case')}." * bool(others)
        if rule.otherwise is None:
            text += f" {OR_OTHERWISE}"
        else:
            text += f" An override or a limit rules out --otherwise {rule.safeguards.otherwise} for such a case."
        if problem.check and problem.column:
            text += f" To go on as it is, add {overruling(problem.check, [problem.column])}."
        errors.append(cases.error(problem.column, int(row), text))
        errors[-1].kind = problem.check or errors[-1].kind
    return cases.joined_errors(errors)
