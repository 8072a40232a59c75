"""A saved plan as steps, found by asking the rule what it does after each combination of results."""

import numpy as np

from gainwise._base.notes import muted
from gainwise._core.inputs import Input
from gainwise._policies.sequential.steps import PlanStep, PlanSteps
from gainwise._rule.data import RuleData
from gainwise._rule.runner import Runner
from gainwise._rule.samples import as_cases

_MOST_STATES = 20_000
_MOST_RESULTS = 12
_UNDONE = -1


def plan_steps(rule: RuleData) -> PlanSteps | None:
    """None unless a few named results settle every step. A plan that reads numbers has too many to write out."""
    if (plan := rule.plan) is None or rule.policy.randomised or len(plan.prices.columns) > len(plan.prices):
        return None
    mixture = rule.source.as_mixture(len(plan.prices))
    inputs = {column.name: column for column in rule.inputs}
    columns = [inputs[bins.name] for bins in mixture.columns]
    results = [_results(column) for column in columns]
    fits = all(len(names) == len(table) for names, table in zip(results, mixture.likelihoods, strict=True))
    if len(columns) < len(inputs) or not fits:
        return None
    runner = Runner(rule.unchecked(), stops=False)
    steps: list[PlanStep] = []
    level = [(_UNDONE,) * len(columns)]
    while level:
        first_later = len(steps) + len(level)
        if first_later > _MOST_STATES:
            return None
        values = np.where(np.array(level) == _UNDONE, np.nan, level)
        cases = as_cases({column.name: values[:, at] for at, column in enumerate(columns)}, columns)
        with muted():
            choice = runner.decide(cases)
        beliefs = mixture.beliefs(mixture.encode(cases))
        next_tests = choice.orders.next_tests.tolist() if choice.orders else []
        later: dict[tuple[int, ...], int] = {}
        for row, (state, at) in enumerate(zip(level, next_tests, strict=True)):
            unread = [at for at in range(len(plan.prices), len(columns)) if state[at] == _UNDONE]
            at = unread[0] if unread else at
            onward = []
            for result, chance in enumerate([] if at < 0 else (mixture.likelihoods[at] @ beliefs[row]).tolist()):
                if chance > 0:
                    to = later.setdefault((*state[:at], result, *state[at + 1 :]), len(later))
                    onward.append((results[at][result], chance, first_later + to))
            test = None if at < 0 else columns[at].name if unread else plan.prices.names[at]
            posterior = tuple(choice.probabilities[row].tolist())
            steps.append(
                PlanStep(test, rule.table.actions[choice.actions[row]], posterior, tuple(onward), bool(unread))
            )
        level = list(later)
    return PlanSteps(rule.table, tuple(rule.source.prior.tolist()), tuple(steps))


def _results(column: Input) -> tuple[str, ...]:
    if column.kind == "text":
        return column.categories if len(column.categories) <= _MOST_RESULTS else ()
    return ("false", "true") if column.kind == "boolean" else ("0", "1") if column.flag else ()
