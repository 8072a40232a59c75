"""The one validation: each case is judged by the source and the prices of its fold, which had not seen it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import cast

import numpy as np
import polars as pl

from gainwise._base.errors import quoted
from gainwise._base.notes import note
from gainwise._base.text import counted
from gainwise._checks.experiment import check_tried
from gainwise._core.overrides import open_questions
from gainwise._data.cases import Cases
from gainwise._data.writing import Output, write_table
from gainwise._evaluation.by_period import Periods
from gainwise._evaluation.findings import EvaluationFigures, Setting, conclude
from gainwise._evaluation.sampling import SampledTally
from gainwise._evaluation.tally import EvaluationCases
from gainwise._evaluation.testing import COST, FIRST_TEST
from gainwise._fit.fitted import Fitted
from gainwise._fit.loading import Loaded
from gainwise._fit.out_of_core.validation import FoldRules, beside_cases
from gainwise._models.segmenting import segment_names
from gainwise._rule.choice import Choice
from gainwise._rule.data import RULE_BEFORE, RuleData
from gainwise._rule.evaluator import ActionColumn, Evaluator, check_compared
from gainwise._rule.past_actions import AS_DONE
from gainwise._rule.played import offered_by, refuse_unknown_outcomes, tell_of_testing
from gainwise._rule.runner import Runner
from gainwise._rule.undecided import is_waived


def validate(
    rule: RuleData,
    fitted: Fitted,
    loaded: Loaded,
    notes: list[str],
    *,
    before: Runner | None = None,
    decisions: Output = None,
) -> EvaluationFigures | None:
    """`before` is the rule whose actions are the training cases' `versus`, if no column holds those."""
    training = fitted.training
    roles = loaded.roles
    found = fitted.out_of_fold
    if found is None:
        if training.unknown:
            note(f"Left out: {counted(training.unknown, 'case')} with no known outcome.")
        return None
    other = before if roles.versus is None else ActionColumn(rule.table, roles.versus)
    name = quoted(roles.versus) if roles.versus is not None else RULE_BEFORE if before else None
    if training.versus is not None and training.versus.min() == len(rule.table.actions):
        name = AS_DONE
    setting = Setting(rule.table, roles.prior, found.method, name, rule.policy, rule.report, design=training.design)
    setting = replace(setting, by=segment_names(roles.by), offered=offered_by(rule.plan))
    setting = replace(setting, calendar=None if training.times is None else Periods.of(rule.policy.limits))
    evaluator = Evaluator(setting, roles.truth, Runner(rule), other, roles.weight)

    unknown = None
    if training.unknown and rule.plan is None:
        # The rule has not seen the cases without outcomes, so its own actions for them are fair.
        read = [roles.versus] if before is None or roles.versus else before.rule.columns
        columns = [*filter(None, (roles.truth, roles.weight, *rule.columns, *read))]
        unknown = loaded.population.total(evaluator.unchecked().unknown_outcomes, columns)
    elif training.unknown and other is not None:
        refuse_unknown_outcomes()

    if (
        rules := FoldRules.of(
            rule,
            fitted,
            loaded,
            replace(evaluator, group=roles.group, by=roles.by, time=roles.time if setting.calendar else None),
        )
    ) is not None:
        sums = replace(rules.tally(loaded), unknown=training.unknown)
        frames = loaded.population.stream(partial(rules.decisions, decisions))
    else:
        judged = _judged(rule, fitted, paid_by_column=roles.versus is not None)
        sums = SampledTally.of(judged, training.unknown, calendar=setting.calendar)
        shares = None if training.sampled_from is None else np.array(training.sampled_from)
        setting = replace(setting, prior=training.prior, sampled_from=shares)
        frames = _decisions(loaded, fitted, judged, decisions)
    findings = conclude(sums, setting, unknown)
    if findings._effects and roles.revising:
        check_tried(findings._effects.untried, rule.table)
    if roles.versus is not None:
        check_compared(findings)
    tell_of_testing(findings._testing, name if rule.plan and roles.versus else None)
    if decisions is not None:
        if skipped := (training.unknown + loaded.total if rules else len(loaded.cases or ())) - findings.cases:
            note(f"In {decisions}, the action is empty for {counted(skipped, 'case')} that validation did not judge.")
        write_table(frames, decisions)
    return replace(findings, notes=tuple(notes))


def _judged(rule: RuleData, fitted: Fitted, *, paid_by_column: bool) -> EvaluationCases:
    judged = fitted.judged()
    if rule.plan and paid_by_column:
        # Beside a plan, today's actions pay for every result that is on record.
        on_record = rule.plan.done(rule.source.encode_sample(fitted.training.sample))[fitted.predictions.rows]
        judged = replace(judged, versus_costs=rule.plan.prices.cost(on_record))
    elif rule.plan:
        judged = replace(judged, versus_costs=fitted.training.versus_costs)
    if rule.otherwise is None:
        return judged
    # Here too, a case gets --otherwise where an override that cannot be checked could change its action.
    undecided = np.zeros(len(judged), dtype=bool)
    for override, rows in open_questions(rule.policy.limits.overrides, judged.amounts, len(judged)):
        undecided |= rows & override.would_change(judged.actions) & (not is_waived(override))
    return replace(judged, actions=np.where(undecided, rule.otherwise, judged.actions))


def _decisions(loaded: Loaded, fitted: Fitted, judged: EvaluationCases, path: Output) -> Iterator[pl.DataFrame]:
    found = fitted.predictions
    decided = Choice(
        judged.table, judged.actions, judged.probabilities, judged.amounts, unobserved=fitted.source.unobserved
    ).frame()
    if (plan := fitted.policy.plan) and found.testing is not None:
        ordered = [", ".join(compress(plan.prices.names, flags)) for flags in found.testing[:, FIRST_TEST:]]
        decided = decided.with_columns(tests=pl.Series(ordered, dtype=pl.String), test_cost=found.testing[:, COST])
    rows = np.asarray(fitted.training.rows)[found.rows]
    yield beside_cases(cast(Cases, loaded.cases), rows, decided.with_columns(fold=found.folds + 1), path)
