"""Making the evaluator that a user's options ask for: of a rule, of a column of actions, or of a model's outputs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import note
from gainwise._base.refusals import accepting
from gainwise._checks.outputs import screen_outputs
from gainwise._core.gains import GainTable
from gainwise._core.priors import Prior, read_prior
from gainwise._data.cases import absent_from
from gainwise._data.population import TablePopulation
from gainwise._data.table import Table
from gainwise._evaluation.findings import EvaluationFigures, Setting
from gainwise._models.external.outputs import Outputs
from gainwise._models.outcomes import OutcomeReader
from gainwise._policies.bayes import BayesPolicy
from gainwise._rule.data import Recipe, RuleData
from gainwise._rule.evaluator import ActionColumn, Evaluator
from gainwise._rule.needed_columns import check_new_cases, require_columns, table_for
from gainwise._rule.played import offered_by
from gainwise._rule.runner import Runner


def column_evaluator(
    table: GainTable,
    truth: str,
    action: str,
    versus: str | None,
    weight: str | None,
    group: str | None,
    prior: Prior | None,
) -> Evaluator:
    shares = None if prior is None else read_prior(prior, table.class_index)
    other = None if versus is None else ActionColumn(table, versus)
    return Evaluator(
        Setting(table, shares, versus=versus and quoted(versus)),
        truth,
        ActionColumn(table, action),
        other,
        weight,
        group,
    )


def evaluate_rule(
    rule: RuleData,
    cases: Table,
    notes: list[str],
    *,
    versus: str | RuleData | None,
    by: str | Sequence[str] | None,
    taken: str | None = None,
    propensity: str | None = None,
    time: str | None = None,
    every: str | None = None,
    recorded: bool = False,
    **options: Any,
) -> EvaluationFigures:
    """`notes` is the list being collected."""
    with accepting(rule.safeguards.accept):
        cases = table_for(rule, cases)
        if isinstance(versus, RuleData):
            require_columns(versus, cases)
        check_new_cases(rule, cases)
        population = TablePopulation(cases)
        evaluator = rule_evaluator(rule, cases.columns, versus=versus, **options).broken_down(population, by)
        evaluator = replace(evaluator, actor=replace(cast(Runner, evaluator.actor), recorded=recorded))
        evaluator = evaluator.with_actions(population, taken, propensity).by_period(time, every)
        totals = evaluator.over(cases)
        same = is_training_set(rule, cases, totals.outcomes.tally.cases, evaluator.truth, evaluator.weight)
        return evaluator.findings(totals, population, notes, training_set=same)


def rule_evaluator(
    rule: RuleData,
    columns: Sequence[str],
    *,
    truth: str | None,
    versus: str | RuleData | None,
    weight: str | None,
    group: str | None,
    prior: Prior | None,
    draw: str | None,
    keep_actions: bool = False,
    gains: GainTable | None = None,
) -> Evaluator:
    """Everything that an evaluation needs before it sees a case. `gains` judge the actions, in place of the rule's."""
    table = gains or rule.table
    if gains is not None:
        rule.require_estimates(gains)
        if rule.plan:
            raise InputError("A plan's baselines would choose other tests under other gains. Revise it with them.")
        note("These are the actions that the rule takes now, under other gains. To see it adapt to them, use revise.")
    recipe = rule.recipe
    truth = recipe.truth if truth is None else truth
    if truth is None:
        raise InputError("The rule does not know which column holds the true class. Give --truth.")
    (weight, group) = carried_roles(recipe, columns, weight, group)
    shares = None
    if prior is not None:
        shares = read_prior(prior, table.class_index)
    elif keep_actions:
        raise InputError("--keep-actions reweighs the cases to a --prior without deciding again. Give the --prior.")
    moved = None if keep_actions else prior
    decider = rule.with_prior(moved)
    if decider.source is not rule.source:
        note(
            "With --prior the rule decides again, so these are not the actions that it takes as saved. "
            "To judge those under the new class shares, add --keep-actions."
        )
    other: Runner | ActionColumn | None = None
    name = None
    if isinstance(versus, RuleData):
        other = Runner(versus.with_prior(moved), draw)
        name = "the other rule"
        if gains is None and _cells(versus.table) != _cells(table):
            note("The two rules were made for different gains. Both are scored with the first rule's.")
    elif versus is not None:
        other = ActionColumn(table, versus)
        name = quoted(versus)
    setting = Setting(table, shares, None, name, rule.policy, rule.report, offered=offered_by(rule.plan))
    return Evaluator(setting, truth, Runner(decider, draw), other, weight, group)


def carried_roles(
    recipe: Recipe, columns: Sequence[str], weight: str | None = None, group: str | None = None
) -> tuple[str | None, str | None]:
    """The columns of weights and groups: those that are given, or else those that the rule was fitted with."""

    def carried(option: str, column: str | None) -> str | None:
        if column is not None and absent_from(columns, [column]):
            note(f"The rule was fitted with {option} {quoted(column)}. These cases lack it, and are taken as they are.")
            return None
        if column is not None:
            note(f"{quoted(column)} is used as {option}, as it was when the rule was fitted.")
        return column

    return weight or carried("--weight", recipe.weight), group or carried("--group", recipe.group)


def is_training_set(rule: RuleData, cases: Table, count: int, truth: str, weight: str | None) -> bool:
    """Whether the table's `count` usable cases are the very ones that the rule was fitted on."""
    if count != rule.recipe.cases or absent_from(cases.columns, rule.measured):
        return False
    return rule.recipe.fingerprint == OutcomeReader(rule.table, truth, weight).fingerprint(
        rule.source, TablePopulation(cases)
    )


def _cells(table: GainTable) -> dict[tuple[str, str], object]:
    rows = zip(table.classes, table.cells, strict=True)
    return {
        (str(name), str(action)): cell for name, row in rows for action, cell in zip(table.actions, row, strict=True)
    }


def outputs_evaluator(evaluator: Evaluator, outputs: Outputs, cases: Table) -> Evaluator:
    """The same evaluator, of the Bayes rule on an outside model's outputs."""
    first = next(cases.chunks())
    policy = BayesPolicy(evaluator.setting.table)
    truth = first.labels(evaluator.truth, policy.table.class_index)
    screen_outputs(outputs, [values[truth >= 0] for values in outputs.encode(first)], truth[truth >= 0])
    return replace(
        evaluator, actor=Runner(RuleData(outputs, policy)), setting=replace(evaluator.setting, policy=policy)
    )
