"""A runner's pass over a whole table, under the prior that was stated or that the table suggests."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from gainwise._base.arrays import FloatVector, IntVector
from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import note, progress
from gainwise._base.refusals import accepting
from gainwise._base.text import counted, number, percent
from gainwise._checks.label_shift import check_label_shift
from gainwise._core.cases import WeightedCases
from gainwise._core.limit_report import LimitReport
from gainwise._core.priors import Prior, estimated_prior
from gainwise._data.cases import Cases
from gainwise._data.population import TablePopulation
from gainwise._data.roles import read_times
from gainwise._data.table import Table
from gainwise._models.effects.source import NO_PRIOR
from gainwise._policies.policy import Policy
from gainwise._rule.choice import Choice, DecisionTally
from gainwise._rule.data import RuleData
from gainwise._rule.needed_columns import check_new_cases, table_for
from gainwise._rule.policy_figures import PolicyWatch
from gainwise._rule.runner import Runner, sample_of
from gainwise._rule.samples import as_cases
from gainwise._rule.screening import screen

_MOST_SAMPLED = 1_000_000
_MOST_FOR_A_SHIFT = 50_000


def note_exploration(tally: DecisionTally) -> None:
    explored, cost = tally.explored.tolist()
    note(
        f"{counted(int(explored), 'case')} got another action at random. By the rule's model, exploring is expected to "
        f"cost {number(cost / max(1, tally.counts.sum()))} a case, or {number(cost)} in all. Keep the columns action "
        "and propensity with the outcomes, and give them to fit as --taken and --propensity."
    )


def note_capacities(policy: Policy | None, given: FloatVector | IntVector) -> None:
    """Under saved prices. `given` is how many cases, or what share of them, got each action."""
    for limit in policy.limits.capacities if policy and given.any() else ():
        if limit.counts_cases:
            share = limit.usage.constants[0] @ given / given.sum()
            bound = float(limit.bound)
            note(
                f"{quoted(limit.name)} went to {percent(share)} of these cases, "
                f"{'over' if share > bound + 1e-12 else 'within'} its limit of {percent(bound)}, "
                "which is kept only on average here."
            )


class Run:
    """A runner's pass over a table. `tally` and `report` are complete once the last chunk has been taken."""

    def __init__(self, runner: Runner, cases: Table, prior: Prior | str | None = None, *, batch: bool = False) -> None:
        cases = table_for(runner.rule, cases)
        rule = under_prior(runner.rule, cases, prior, batch=batch or bool(runner.further))
        check_new_cases(rule, cases)
        self._runner = replace(runner, rule=rule).over(cases, batch=batch)
        self._cases = cases
        self.rule = rule
        self.prior = None if prior is None else rule.source.prior
        self.tally = DecisionTally(np.zeros(len(rule.table.actions), dtype=np.int64), Counter())
        self.report: LimitReport | None = None

    def chunks(self, *, whole: bool = False) -> Iterator[tuple[Cases, Choice]]:
        runner = self._runner
        policy = self._runner.rule.policy
        watch = PolicyWatch(policy, runner.rule.report, batch=runner.allotment is not None)
        # The last chunk waits for the checks, so that nothing is written of a table that is refused whole.
        waiting: list[tuple[Cases, Choice]] = []
        for cases in [self._cases.read()] if whole else self._cases.chunks():
            while waiting:
                yield waiting.pop()
            waiting.append((cases, choice := runner.decide(cases)))
            self.tally = self.tally + runner.tally(cases, choice)
            self.report = choice.report
            watch.add(choice, cases.start, choice.report)
            progress("Deciding", cases.start + len(cases))
        runner.check(self.tally, TablePopulation(self._cases))
        self.report = watch.report(self.report)
        if runner.allotment and (timed := runner.allotment.decided.policy.limits.per_period):
            note(f"These cases got each {timed[0].period}'s whole quota. To keep it across calls, use serve --ledger.")
        if runner.explore:
            note_exploration(self.tally)
        if runner.allotment is None:
            note_capacities(policy, self.tally.counts)
        yield from waiting

    def whole(self) -> Choice:
        ((_, choice),) = self.chunks(whole=True)
        return replace(choice, report=self.report)


def under_prior(rule: RuleData, cases: Table, prior: Prior | str | None, *, batch: bool = False) -> RuleData:
    if not isinstance(prior, str) or prior != "estimate":
        return rule.with_prior(prior, batch=batch)  # type: ignore[arg-type]
    if rule.table.changes_outcome:
        raise InputError(NO_PRIOR)
    shares = estimated_prior(spread_sample(rule, cases).probabilities, rule.source.prior, rule.table.classes)
    if rule.profile is not None:
        sample = TablePopulation(cases).total(
            partial(sample_of, rule, _MOST_FOR_A_SHIFT), rule.columns_among(cases.columns)
        )
        probabilities = rule.source.probabilities(screen(rule, as_cases(sample.values, rule.inputs)).encoded)
        with accepting(rule.safeguards.accept):
            check_label_shift(
                rule.profile, rule.source.inputs, sample.values, probabilities @ (shares / rule.source.prior)
            )
    return rule.with_prior(shares, batch=batch)


def spread_sample(rule: RuleData, cases: Table, clock: str | None = None) -> WeightedCases:
    """All the cases with their probabilities or, of very many without a `clock`, some at even steps."""
    sample = None
    step = 1
    for chunk in cases.chunks():
        choice = Runner(rule).decide(chunk)
        part = WeightedCases(table=rule.table, amounts=choice.amounts, probabilities=choice.probabilities)
        part = replace(part, times=read_times(chunk, clock)) if clock else part
        part = part.take(slice(-chunk.start % step, None, step))
        sample = part if sample is None else sample + part
        while len(sample) > _MOST_SAMPLED and not clock:
            sample = sample.take(slice(None, None, 2))
            step = step * 2
    if sample is None:
        raise TypeError("a table always has a chunk")
    return sample
