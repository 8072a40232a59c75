"""`decide` and `to_sql`: the Bayes rule on anyone's probabilities."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gainwise._api.decisions import Decisions, index_of
from gainwise._api.gains import Gains, table_of
from gainwise._base.arrays import Amounts, FloatMatrix, IntVector
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.refusals import Accept
from gainwise._core.cases import WeightedCases
from gainwise._core.gains import GainTable, checking, with_let
from gainwise._core.kernel import NotProbabilitiesError, best_actions
from gainwise._core.labels import Label
from gainwise._core.limit_set import formula_inputs
from gainwise._core.limits import AtMost, Places, Statements, read_limits, texts_in
from gainwise._core.named_values import Let
from gainwise._core.priors import Prior, estimated_prior, read_prior, read_trained_prior, shifted
from gainwise._data.cases import Cases
from gainwise._data.frames import refuse_a_model
from gainwise._data.policy_columns import (
    check_named_values,
    check_new_spellings,
    count_strays,
    note_strays,
    with_groups,
)
from gainwise._data.problems import CaseProblem
from gainwise._data.roles import read_draws, read_times
from gainwise._data.table import Tabular, open_table
from gainwise._export.sql.select import rule_to_sql, stated_prior
from gainwise._models.external.outputs import (
    OutputColumns,
    class_positions,
    in_class_order,
    not_probabilities,
    sum_tolerance,
)
from gainwise._policies.batch import decide_batch
from gainwise._policies.bayes import BayesPolicy
from gainwise._rule.choice import Choice
from gainwise._rule.data import outside_rule
from gainwise._rule.policy_figures import PolicyWatch
from gainwise._rule.runner import Runner, note_undecided
from gainwise._rule.screening import screen, with_stand_ins
from gainwise._rule.undecided import settle


def decide(
    probabilities: Any,
    gains: Gains,
    *,
    classes: Sequence[Any] | None = None,
    cases: Tabular | None = None,
    prior: Prior | str | None = None,
    trained_prior: Prior | None = None,
    at_most: AtMost | None = None,
    places: Places | None = None,
    minimax: bool = False,
    draw: str | None = None,
    time: str | None = None,
    seed: int = 0,
    let: Let | None = None,
    limit: Statements = None,
    always: Statements = None,
    never: Statements = None,
    otherwise: Label | None = None,
    accept: Accept = None,
) -> Decisions:
    """The action with the highest expected gain for each case, from any model's probabilities.

    `probabilities` is a frame or dictionary with a column per class, or an array whose columns
    `classes` names. With two classes, one of them is enough. Formulas in the gains read `cases`.
    An array is not copied: read what you need from the result before you change it.
    `let`, `limit`, `always`, `never`, `otherwise` and `accept` are as in `fit`. Limits hold exactly on these cases,
    and a sum may be a total. For a limit per day, `time` names the column of dates.

    >>> gains = Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -5, "decline": 0}})
    >>> decide({"bad": [0.1, 0.3]}, gains).action.to_list()
    ['approve', 'decline']
    """
    table = with_let(table_of(gains), let, texts_in(limit, always, never))
    with checking(table, accept) as notes:
        trained = read_trained_prior(prior, trained_prior, table.class_index)
        limits = read_limits(
            table,
            at_most=at_most,
            places=places,
            minimax=minimax,
            has_prior=prior is not None,
            limit=limit,
            always=always,
            never=never,
            batch=True,
        )
        matrix = _matrix(probabilities, classes, table, strict=otherwise is None)
        if cases is None and (
            needed := [*(column.name for column in formula_inputs(table, limits)), *filter(None, [draw, time])]
        ):
            raise InputError(
                f"There is no table to read {listed(map(quoted, needed))} from. Pass cases=. A named value needs let=."
            )
        rows = None if cases is None else open_table(cases).read()
        if rows is not None and len(rows) != len(matrix):
            raise InputError(f"There are {len(matrix):,} rows of probabilities for {len(rows):,} cases. Give one each.")
        limits = limits if rows is None or not len(rows) else with_groups(limits, rows, saved=False)
        rule = outside_rule(table, "{class}", None, limits.overrides).guarded(otherwise)
        given = Cases(pl.DataFrame(height=len(matrix)), "The probabilities") if rows is None else rows
        if rows is not None:
            check_named_values(rows, table)
            check_new_spellings(rows, formula_inputs(table, limits), {})
        screened = screen(rule, given, further=limits, encoded=())
        amounts = with_stand_ins(table, screened, len(matrix))
        note_strays(count_strays(limits, amounts))
        policy = BayesPolicy(table, rule.policy.limits)
        shares = None
        report = None
        matrix, actions = _checked_actions(matrix, policy, amounts, screened.unreadable)
        if trained is not None:
            stated: Any = prior
            estimate = isinstance(prior, str) and prior == "estimate"
            shares = (
                estimated_prior(matrix, trained, table.classes) if estimate else read_prior(stated, table.class_index)
            )
            matrix = shifted(matrix, trained, shares)
            actions = policy.choose(matrix, amounts, None)
        choice = Choice(table, actions, matrix, amounts, shows_problems=otherwise is not None)
        choice = settle(rule, given, screened, choice, None)
        if limits:
            batch = WeightedCases(
                table=table, amounts=amounts, probabilities=matrix / matrix.sum(axis=1, keepdims=True)
            )
            draws = read_draws(given, draw, seed)
            if clock := Runner(rule, further=limits, time=time).clock:
                batch = replace(batch, times=read_times(given, clock))
            decided = decide_batch(batch, policy, limits, draws, pinned=choice.pinned())
            choice = replace(choice, actions=decided.actions)
            report = decided.report
        if choice.undecided:
            note_undecided(choice.tally(), otherwise)
        index = next(
            (x for x in map(index_of, (cases, probabilities)) if x is not None and len(x) == len(matrix)), None
        )
        watch = PolicyWatch(policy, None, batch=bool(limits))
        watch.add(choice, 0, report)
        return Decisions(replace(choice, report=watch.report(report)), shares, tuple(notes), _index=index)


def _matrix(probabilities: Any, classes: Sequence[Any] | None, table: GainTable, *, strict: bool) -> FloatMatrix:
    """Unless it is `strict`, a value that cannot be read becomes NaN."""
    refuse_a_model(probabilities)
    if hasattr(probabilities, "iloc") and probabilities.ndim == 1 and len(probabilities) == len(table.classes):
        # A pandas Series indexed by class is one case, and its names count for more than its order.
        labels = probabilities.index.tolist()
        if labels != [*range(len(labels))] and None not in map(table.class_index.get, labels):
            probabilities = probabilities.to_dict()
    if isinstance(probabilities, Mapping) or hasattr(probabilities, "columns"):
        if isinstance(probabilities, Mapping):
            probabilities = {name: [value] if np.isscalar(value) else value for name, value in probabilities.items()}
        cases = open_table(probabilities).read()
        names = [_class_of(column, table) for column in cases.columns]
        classes = names if classes is None else classes
        by_frame, told = ([table.class_index.get(name) for name in listing] for listing in (names, classes))
        if by_frame != told and None not in by_frame and names != [str(n) for n in range(len(names))]:
            raise InputError(f"The columns ({listed(names)}) disagree with classes=. Leave out classes=.")
        cases = cases if strict else cases.noting([])
        probabilities = np.column_stack([cases.numbers(column, needed_for="a decision") for column in cases.columns])
    if classes is None:
        raise InputError("An array does not say which column is which class. Pass classes=, such as model.classes_.")
    names = [classes] if isinstance(classes, str) else list(classes)
    try:
        array = np.asarray(probabilities)
        array = array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"The probabilities are not a table of numbers ({error}).") from None
    if array.ndim == 1:
        array = array[:, None] if len(names) == 1 else array[None, :]
    if array.ndim != 2 or array.shape[1] != len(names):
        raise InputError(
            f"The probabilities have shape {np.shape(probabilities)}, but classes= names {listed(names)}. "
            "Give a row per case and a column per class, or name just the one class that a single column is for."
        )
    return _aligned(array, names, table)


def _class_of(column: str, table: GainTable) -> str:
    return column if table.class_index.get(column) is not None else column.removeprefix("p_")


def _aligned(given: FloatMatrix, names: list[Any], table: GainTable) -> FloatMatrix:
    return in_class_order(given, class_positions(table, names, "The probabilities"), len(table.classes))


def _checked_actions(
    matrix: FloatMatrix, policy: BayesPolicy, amounts: Amounts, problems: list[CaseProblem]
) -> tuple[FloatMatrix, IntVector]:
    """The Bayes rule, which checks the probabilities in the same pass. Rows that fail join the problems."""
    classes = policy.table.classes
    with suppress(NotProbabilitiesError):
        return matrix, best_actions(matrix, policy.payoffs[0], amounts, sum_tolerance=sum_tolerance(len(classes)))
    problems.append(problem := not_probabilities(matrix, classes))
    even = np.where(problem.rows[:, None], 1 / len(classes), matrix)
    return even, best_actions(even, policy.payoffs[0], amounts)


def to_sql(
    probabilities: OutputColumns,
    gains: Gains,
    dialect: str,
    *,
    table: str,
    prior: Prior | None = None,
    trained_prior: Prior | None = None,
    action: str = "action",
    let: Let | None = None,
    always: Statements = None,
    never: Statements = None,
    otherwise: Label | None = None,
    accept: Accept = None,
) -> str:
    """One SELECT that decides from anyone's probabilities, as `decide` does. For a rule, use `rule.to_sql`.

    Args:
        probabilities: Each class's column, as `{"bad": "p_default"}` or `"p_{class}"`. Two classes need only one.
        gains: What each action is worth in each class. Formulas read the table's columns.
        dialect: "sqlite", "duckdb", "postgres" or "spark".
        table: The table or view that holds the cases, as `name` or `schema.name`.
        prior: The cases' real class shares; it needs `trained_prior`.
        trained_prior: The class shares that the model learned.
        action: The name of the added column.
        let: Named values for the formulas.
        always: Overrides, as in `fit`. So is `never`.
        otherwise: The action for a case that cannot be decided, in place of NULL. It adds the column `problem`.
        accept: Checks to overrule.
    """
    stated = with_let(table_of(gains), let, texts_in(always, never))
    prior = stated_prior(prior)
    with checking(stated, accept):
        trained = read_trained_prior(prior, trained_prior, stated.class_index)
        rule = outside_rule(stated, probabilities, trained, read_limits(stated, always=always, never=never).overrides)
        return rule_to_sql(rule.guarded(otherwise), dialect, table=table, prior=prior, action=action)
