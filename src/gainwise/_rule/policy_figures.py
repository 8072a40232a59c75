"""What a policy's limits, overrides and ranges came to on the cases that it decided."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from gainwise._base.arrays import IntVector
from gainwise._base.errors import quoted
from gainwise._core.cases import WeightedCases
from gainwise._core.limit_report import LimitReport
from gainwise._core.limit_set import Limits
from gainwise._core.named_values import NamedValue
from gainwise._core.policy_tally import came_to, measured_uses
from gainwise._core.rational import brief
from gainwise._data.policy_columns import count_strays, note_strays
from gainwise._optimize.relaxed import MOST_FOR_RANGES, ranges_on
from gainwise._policies.policy import Policy
from gainwise._policies.tally import PolicyTally, gap_sentences, override_uses
from gainwise._rule.choice import Choice


def with_policy_figures(
    report: LimitReport | None, policy: Policy, cases: WeightedCases, actions: IntVector, where: str | None = None
) -> LimitReport | None:
    """Adds the overrides and the ranges. With `where`, the cases set no prices, so the limits' use is news too."""
    limits = policy.limits
    if not (limits.go_beyond_shares or policy.table.ranges):
        return report
    report = report or LimitReport()
    tally = PolicyTally.of(policy, cases, actions)
    uses = measured_uses(limits, tally.parts, tally.cases)
    sentences = [f"{where}, {came_to(uses)}."] if where and uses else []
    note_strays(count_strays(limits, cases.amounts))
    return replace(
        report,
        sentences=(
            *report.sentences,
            *sentences,
            *gap_sentences(limits, tally.overrides),
            *_at_the_ends(cases, actions),
        ),
        overrides=override_uses(limits, tally.overrides, tally.cases, observed=cases.truth is not None),
        ranges=ranges_on(cases, limits, actions),
    )


def _at_the_ends(cases: WeightedCases, actions: IntVector) -> Iterator[str]:
    """A value can leave every action as it is, and still decide what the rule earns."""

    def earns(name: str, value: Fraction) -> str:
        table = cases.table.with_values([NamedValue(name, value, value)])
        gain = cases.shares @ replace(cases, table=table).realised[np.arange(len(actions)), actions]
        return f"{table.earns(float(gain))} a case if {name} is {brief(value)}"

    for named in cases.table.ranges:
        yield f"With the same actions, the rule {earns(named.name, named.low)}, and {earns(named.name, named.high)}."


class PolicyWatch:
    """The same figures for `decide`, a chunk at a time."""

    def __init__(self, policy: Policy, saved: LimitReport | None, *, batch: bool) -> None:
        self._policy = policy
        self._saved = saved
        self._batch = batch
        self._tally: PolicyTally | None = None
        self._strays: Counter[str] = Counter()
        self._sample: tuple[WeightedCases, IntVector] | None = None
        self._step = 1

    def add(self, choice: Choice, start: int, report: LimitReport | None) -> None:
        # A saved rule's ranges were reported when it was made.
        limits = self._policy.limits
        sampled = self._policy.table.ranges and not (self._saved and self._saved.ranges)
        if not (limits.go_beyond_shares or sampled) or not len(choice.actions):
            return
        cases = WeightedCases(table=choice.table, amounts=choice.amounts, probabilities=choice.distributions())
        self._strays += count_strays(limits, choice.amounts)
        if not (report and (report.uses or report.worst_prior)):
            tally = PolicyTally.of(self._policy, cases, choice.actions)
            self._tally = tally if self._tally is None else self._tally + tally
        if sampled:
            rows = slice(-start % self._step, None, self._step)
            cases = cases.take(rows)
            actions = choice.actions[rows]
            if self._sample:
                cases = self._sample[0] + cases
                actions = np.r_[self._sample[1], actions]
            while len(cases) > MOST_FOR_RANGES:
                cases = cases.take(slice(None, None, 2))
                actions = actions[::2]
                self._step = 2 * self._step
            self._sample = cases, actions

    def report(self, report: LimitReport | None) -> LimitReport | None:
        """`report` is the batch's own, if the cases were one."""
        limits = self._policy.limits
        tally = self._tally
        note_strays(self._strays)
        if tally is not None and limits.go_beyond_shares:
            prices = {use.limit.key: use.price for use in self._saved.stated} if self._saved else {}
            uses = measured_uses(limits, tally.parts, tally.cases)
            sentences = []
            if uses:
                expected = " Figures for a class are what the probabilities expect." * any(
                    x.limit.by_class for x in uses
                )
                profiled = "".join(
                    f"{quoted(use.limit.text)} is past its bound here. " for use in uses if not use.is_kept
                )
                sentences.append(f"{profiled}Limits are kept only on average here.{expected}")
            report = LimitReport(
                tuple(replace(use, price=prices.get(use.limit.key, 0.0)) for use in uses),
                sentences=tuple(sentences),
                overrides=override_uses(limits, tally.overrides, tally.cases, observed=False),
            )
        if self._sample:
            held = (
                Limits(tuple(use.limit for use in report.uses), overrides=limits.overrides)
                if report and self._batch
                else limits
            )
            report = replace(report or LimitReport(), ranges=ranges_on(self._sample[0], held, self._sample[1]))
        return report
