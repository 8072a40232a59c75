"""One SELECT that yields a table's columns and each row's action."""

from dataclasses import replace
from typing import Any

from gainwise._base.errors import InputError, listed, quoted, suggestion
from gainwise._base.refusals import accepting, is_accepted
from gainwise._core.priors import Prior
from gainwise._data.options import NO_OPTIONS, ReadOptions
from gainwise._export.sql.actions import action_labels, best_action, formula_cells
from gainwise._export.sql.columns import bin_of
from gainwise._export.sql.decision_tree import overridden, tree_action
from gainwise._export.sql.dialect import Dialect
from gainwise._export.sql.for_duckdb import DuckDb
from gainwise._export.sql.for_postgres import Postgres
from gainwise._export.sql.for_spark import Spark
from gainwise._export.sql.for_sqlite import Sqlite
from gainwise._export.sql.probabilities import estimated_values, source_probabilities
from gainwise._export.sql.scorecard import card_probabilities, total_points
from gainwise._export.sql.steps import Steps
from gainwise._export.sql.syntax import case, joined
from gainwise._export.sql.undecided import guarded_action
from gainwise._models.scorecard.points import PointsModel
from gainwise._policies.bands import Bands
from gainwise._policies.bayes import BayesPolicy
from gainwise._policies.tree import TreePolicy
from gainwise._rule.data import RuleData

DIALECTS: dict[str, Dialect] = {"sqlite": Sqlite(), "duckdb": DuckDb(), "postgres": Postgres(), "spark": Spark()}


def rule_to_sql(
    rule: RuleData,
    dialect: str,
    *,
    table: str,
    draw: str | None = None,
    prior: Prior | None = None,
    action: str = "action",
    reading: ReadOptions = NO_OPTIONS,
) -> str:
    if dialect not in DIALECTS:
        raise InputError(
            f"--sql: {quoted(dialect)} is not a dialect. Choose from {listed(DIALECTS)}.{suggestion(dialect, DIALECTS)}"
        )
    if rule.plan is not None:
        raise InputError(
            "SQL cannot run a plan of tests. Use decide, serve or gainwise.spark, which give next_test. "
            "For SQL, fit a rule without --tests on the columns that every case will have."
        )
    rule.require_no_batch("SQL")
    points, problem = (name if action == "action" else f"{action}_{name}" for name in ("points", "problem"))
    taken = {name.lower() for name in (*rule.columns, *([draw] if draw else []))}
    if action.lower() in taken:
        raise InputError(f"The cases already have a column {quoted(action)}. Name the new one with --action NAME.")
    if isinstance(rule.source, PointsModel) and points.lower() in taken:
        raise InputError(
            f"The cases already have a column {quoted(points)}. With --action NAME, the total is NAME_points."
        )
    reading = replace(reading, missing=(*rule.recipe.missing, *reading.missing))
    with accepting(rule.safeguards.accept):
        rule = rule.with_prior(stated_prior(prior))
        steps = Steps(DIALECTS[dialect], reading)
        closed = rule.closed_readings.items()
        steps.closed_readings = {asked: known for asked, known in closed if not is_accepted("category", asked.column)}
        for estimate in rule.estimates:
            steps.estimates |= estimated_values(steps, estimate)
        chosen = _action(steps, rule, draw)
        further = []
        total = f"CAST({total_points(steps, rule.source)} AS BIGINT)" if isinstance(rule.source, PointsModel) else None
        readable = steps.let("usable", joined(steps.requirements, " AND ")) if steps.requirements else None
        if total is not None:
            total = steps.let("points", steps.dialect.sealed(case([(readable, total)]) if readable else total))
            # Reading the total puts the action in a later step, and Spark can seal only one value in each.
            readable = f"({total} IS NOT NULL)"
            further = [(points, total)]
        chosen, cause = guarded_action(steps, rule, chosen, readable)
    if cause is not None:
        further.insert(0, (problem, steps.let("problem", cause)))
    return steps.select(chosen, table, action, further)


def _action(steps: Steps, rule: RuleData, draw: str | None) -> str:
    policy = rule.policy
    if isinstance(policy, BayesPolicy) and isinstance(rule.source, PointsModel):
        return best_action(steps, policy, card_probabilities(steps, rule.source), draw)
    if isinstance(policy, BayesPolicy):
        return best_action(steps, policy, source_probabilities(steps, rule.source), draw)
    if isinstance(policy, TreePolicy):
        return overridden(steps, policy, tree_action(steps, policy, rule.source))
    if isinstance(policy, Bands):
        formula_cells(steps, rule.table)
        labels = action_labels(steps.dialect, rule.table)
        bands = policy.merged()
        lines = [(str(code), labels[a]) for code, a in enumerate(bands.actions)]
        return overridden(steps, policy, case(lines, of=bin_of(steps, bands.bins)))
    raise InputError("SQL cannot run this kind of policy. Use decide, serve or gainwise.spark.")


def stated_prior(prior: Prior | str | None) -> Any:
    if prior == "estimate":
        raise InputError("--prior estimate needs the cases. Run decide with it, and give the shares that it finds.")
    return prior
