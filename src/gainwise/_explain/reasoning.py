"""Why one case gets its action."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector
from gainwise._base.errors import InputError
from gainwise._base.notes import collecting, note
from gainwise._base.text import counted
from gainwise._core.inputs import Input
from gainwise._core.labels import Label
from gainwise._core.priors import Prior
from gainwise._data.cases import Cases
from gainwise._data.population import TablePopulation
from gainwise._data.table import Table
from gainwise._explain.case_gains import CaseGains, probability_flips
from gainwise._explain.next_test import Advice, advice_for
from gainwise._models.binning.bins import read_values
from gainwise._policies.policy import Flip
from gainwise._rule.data import RuleData
from gainwise._rule.needed_columns import table_for
from gainwise._rule.run import under_prior
from gainwise._rule.runner import Runner


@dataclass(frozen=True, eq=False, repr=False)
class Reasoning:
    """Why one case gets its action. `baseline` plus the values of `evidence` equals `log_odds`."""

    _rule: RuleData
    _stakes: CaseGains
    _scores: FloatVector
    _values: dict[str, float | bool | str | None]
    _unknown: frozenset[str]  # the columns whose category the rule does not know
    _baseline: FloatVector
    _evidence: FloatMatrix  # [column, class]
    _row: int
    _row_in_file: int | None
    notes: tuple[str, ...] = ()
    _advice: Advice | None = None

    @property
    def next_test(self) -> str | None:
        """Under a plan of tests, the one to order next; None when it is best to stop."""
        return self._advice.next_test if self._advice else None

    @property
    def test_worths(self) -> dict[str, dict[str, float | None]] | None:
        """For each test not done: its `price`, its worth `alone` before that, and its `net` worth with later tests."""
        if self._advice is None:
            return None
        return {x.test: {"price": x.price, "alone": x.alone, "net": x.net} for x in self._advice.options}

    @property
    def action(self) -> Label:
        return self._rule.table.actions[self._stakes.action]

    @property
    def expected_gain(self) -> float:
        """That of the action."""
        return self.expected_gains[self.action]

    @property
    def expected_gains(self) -> dict[Label, float]:
        """Every action's."""
        return dict(zip(self._rule.table.actions, self._stakes.expected.tolist(), strict=True))

    @property
    def margin(self) -> float:
        """Expected gain over the best other action. Negative where a limit kept the case from its best action."""
        return self._stakes.margin

    @property
    def probabilities(self) -> dict[Label, float]:
        """By class, or by `<class>_if_<action>` for each action under which outcomes were seen."""
        named = enumerate(zip(self._rule.table.outcome_names, self._stakes.probabilities.tolist(), strict=True))
        return dict(
            pair for at, pair in named if at // len(self._rule.table.classes) not in self._rule.source.unobserved
        )

    @property
    def for_class(self) -> Label:
        """The class that speaks most for the action. Positive evidence is evidence for it."""
        return self._rule.table.classes[self._pair[0]]

    @property
    def against_class(self) -> Label:
        """The class that speaks most for the action that the rule would take next."""
        return self._rule.table.classes[self._pair[1]]

    @property
    def log_odds(self) -> float:
        """The natural log of P(`for_class`) / P(`against_class`).

        Where the action changes the outcome, it is the log of those odds under the action over those under the next
        best.
        """
        return self._between(self._scores)

    @property
    def baseline(self) -> float:
        """The log odds of a typical case, or the stated prior's, which the evidence is measured from."""
        return self._between(self._baseline)

    @property
    def evidence(self) -> dict[str, float]:
        """What each column adds to the log odds, the strongest first."""
        return {self._rule.columns[at]: self._between(self._evidence[at]) for at in self._strongest_first}

    @property
    def flips(self) -> list[dict[str, Any]]:
        """Where the action would change: as a class's probability, or a threshold rule's column, passes a threshold."""
        table = self._rule.table
        score = self._rule.columns[0]
        return [
            {
                "class": None if flip.true_class is None else table.classes[flip.true_class],
                "column": score if flip.true_class is None else None,
                "direction": flip.direction,
                "threshold": flip.threshold,
                "action": table.actions[flip.action],
            }
            for flip in self._flips
        ]

    @cached_property
    def _points(self) -> dict[str, int] | None:
        """On a scorecard, each column's points, which its evidence restates."""
        if not (card := self._rule.source.card):
            return None
        leads = (self._evidence[:, card.favoured] - self._evidence[:, 1 - card.favoured]) / card.scale.unit
        return {
            bins.name: round(mean + lead) for bins, mean, lead in zip(card.columns, card.means, leads, strict=False)
        }

    @cached_property
    def _pair(self) -> tuple[int, int]:
        return self._stakes.contending_classes()

    @cached_property
    def _strongest_first(self) -> list[int]:
        return sorted(range(len(self._evidence)), key=lambda at: -abs(self._between(self._evidence[at])))

    @cached_property
    def _flips(self) -> list[Flip]:
        rule = self._rule
        stakes = self._stakes
        if not rule.policy.by_probability:
            return rule.policy.flips(stakes.amounts)
        if rule.table.changes_outcome:
            return []
        moving = self._pair[:1] if len(rule.table.classes) == 2 else self._pair
        return [flip for c in moving for flip in probability_flips(self._scores, stakes.open_gains, stakes.action, c)]

    def _between(self, by_class: FloatVector) -> float:
        by_action = by_class.reshape(-1, len(self._rule.table.classes))
        odds = by_action[:, self._pair[0]] - by_action[:, self._pair[1]]
        if not self._rule.table.changes_outcome:
            return float(odds[0])
        # Where one of the two actions needs no outcome, only the other's odds matter.
        own, other = (odds * self._rule.table.needs_outcome)[[self._stakes.action, self._stakes.runner_up]]
        return float(own - other if self._rule.table.needs_outcome[self._stakes.action] else other)


def explain_row(rule: RuleData, table: Table, row: int, *, prior: Prior | str | None, draw: str | None) -> Reasoning:
    if not isinstance(row, Integral) or isinstance(row, bool) or row < 0:
        raise InputError(f"--row: {row!r} must be a whole number. The first case is row 0.")
    table = table_for(rule, table)
    with collecting() as notes:
        rule = under_prior(rule, table, prior)
        runner = Runner(rule, draw).over(table)
        seen = 0
        for cases in table.chunks():
            if row < (seen := cases.start + len(cases)):
                case = cases.slice(int(row) - cases.start, 1)
                runner.check(runner.tally(case, runner.decide(case)), TablePopulation(table))
                return explain_case(runner, case, in_file=table.is_file, earlier_notes=notes)
    cure = f" Rows count from 0, so the last is {seen - 1}." if seen else ""
    raise InputError(f"--row {row}: there is no such row in {table.name}, with {counted(seen, 'case')}.{cure}")


def explain_case(runner: Runner, case: Cases, *, in_file: bool = False, earlier_notes: Sequence[str] = ()) -> Reasoning:
    """The action is the runner's own, so an explanation cannot disagree with `decide`."""
    with collecting(earlier_notes) as notes:
        case = runner.read(case)
        choice = runner.decide(case)
        if (undecided := choice.undecided) and (undecided.rows[0] or undecided.unread[0]):
            cause = undecided.series()[0] or "a value is missing or unreadable, and an override settles the action"
            raise case.error(None, 0, f"{cause}. So the rule has no figures to explain its action by.")
        rule = replace(runner.rule, policy=choice.policy or runner.rule.policy)
        encoded = choice.encoded
        if runner.allotment and choice.actions[0] != replace(runner, allotment=None).decide(case).actions[0]:
            note("The limits are kept on these cases as a whole. Decided by itself, this one would get another action.")
        for remark in rule.source.remarks(encoded, rule.table.classes):
            note(remark)
    drawn = None if choice.draws is None else float(choice.draws[0])
    baseline, evidence = rule.source.contributions(encoded, shapley=True)
    advice = None
    if (planner := rule.policy.planner_for(choice.amounts)) and choice.orders:
        advice = advice_for(rule.policy, planner, encoded, choice.amounts, int(choice.orders.next_tests[0]))
    return Reasoning(
        rule,
        CaseGains(rule.policy, int(choice.actions[0]), choice.probabilities[0].ravel(), choice.amounts, drawn),
        rule.source.scores(encoded)[0].ravel(),
        {column.name: _value(case, column) for column in rule.source.inputs},
        frozenset(choice.tally().unknown),
        baseline,
        np.array(evidence)[:, :, 0],
        case.start,
        case.row_number(0) if in_file else None,
        tuple(notes),
        advice,
    )


def _value(case: Cases, column: Input) -> float | bool | str | None:
    if np.isnan(value := read_values(case, column)[0]):
        return None
    if column.kind == "text":
        distinct = case.distinct(column.name)
        return str(distinct.spellings[distinct.codes[0]]).strip()
    return float(value) if column.kind == "number" else bool(value)
