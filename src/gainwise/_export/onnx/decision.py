"""The kernel, the overrides and the cases that cannot be decided, in ONNX. `_rule/undecided.py` defines the last."""

import json
from typing import Any

import numpy as np
from onnx import ModelProto

from gainwise._base.errors import InputError, quoted
from gainwise._base.refusals import is_accepted
from gainwise._core.expression import Formula, compute
from gainwise._core.kernel import TIE_TOLERANCE, slack_of
from gainwise._core.payoffs import Payoffs
from gainwise._export.onnx.columns import Columns
from gainwise._export.onnx.graph import OnnxGraph, any_of
from gainwise._export.onnx.probabilities import probabilities_of
from gainwise._models.binning.bins import UNSEEN_BIN, Bins
from gainwise._policies.bands import Bands
from gainwise._policies.bayes import BayesPolicy
from gainwise._policies.tree import Query, TreePolicy
from gainwise._rule.data import RuleData
from gainwise._rule.fields import fields_of
from gainwise._rule.undecided import is_waived

_OUTPUTS = ("action", "expected_gains", "probabilities", "undecided")


class Translation:
    def __init__(self, rule: RuleData, draw: str | None) -> None:
        fields = fields_of(rule, draw)
        if clashes := [field.name for field in fields if field.name in _OUTPUTS]:
            raise InputError(
                f"The rule reads a column {quoted(clashes[0])}, which is an output's name. Rename it, and fit again."
            )
        self._rule = rule
        self._graph = graph = OnnxGraph()
        self._columns = columns = Columns(graph, rule, fields)
        self._draws = None if draw is None else columns.numbers(draw)
        if self._draws is not None:
            columns.faults.append(~((self._draws >= 0) & (self._draws <= 1)))
        self._probabilities = probabilities_of(columns, rule.source)
        self._amounts = self._read_amounts()
        self._actions = range(len(rule.table.actions))

    def _read_amounts(self) -> dict[str, Any]:
        rule = self._rule
        columns = self._columns
        amounts = {x.name: columns.numbers(x.name) for x in rule.policy.inputs if x.kind == "number"}
        amounts |= {reading.key: columns.answer(reading) for x in rule.policy.inputs for reading in x.readings}
        for reading, categories in rule.closed_readings.items():
            if not is_accepted("category", reading.column):
                codes = columns.bins(Bins(reading.column, "text", categories=(*categories, *reading.values)))
                amounts[reading.key] = np.where(codes == UNSEEN_BIN, np.nan, amounts[reading.key])
        for estimate in rule.estimates:
            chances = probabilities_of(columns, estimate.model) if estimate.model else columns.zeros.upright() + 1
            amounts |= {name: chances.times(estimate.values).column(at) for at, name in enumerate(estimate.names)}
        return amounts

    def model(self, fingerprint: str) -> ModelProto:
        rule = self._rule
        table = rule.table
        graph = self._graph
        metered = (part for limit in rule.policy.limits.stated for part in limit.parts[:1])
        for _, _, formula in (cell for payoffs in (table, *metered) for cell in payoffs.formulas):
            self._columns.faults.append(~(abs(self._value(formula)) < np.inf))
        closed = self._closed()
        chosen = self._chosen(closed)
        unread = any_of([*self._columns.faults], self._columns.never) | _all(closed)
        action, undecided = self._settled(chosen, closed, unread)
        unobserved = [
            np.nan if at // len(table.classes) in rule.source.unobserved else 0
            for at in range(len(table.outcome_names))
        ]
        expected, probabilities = (
            np.where(unread.upright(), np.nan, figures)
            for figures in (self._expected(table)[0], self._probabilities + np.array(unobserved))
        )
        labels = [*map(str, table.actions)]
        outputs: dict[str, Any] = {
            "action": (graph.take([*labels, ""], action), ["cases"]),
            "expected_gains": (expected, ["cases", len(labels)]),
            "probabilities": (probabilities, ["cases", len(unobserved)]),
        }
        if rule.otherwise is not None:
            outputs["undecided"] = undecided, ["cases"]
        names = {"actions": labels, "classes": [*map(str, table.outcome_names)]}
        return graph.model(outputs, {"rule": fingerprint, **{key: json.dumps(x) for key, x in names.items()}})

    def _value(self, formula: Formula) -> Any:
        return self._columns.zeros + compute(formula, self._amounts)

    def _expected(self, payoffs: Payoffs) -> tuple[Any, Any]:
        """By case and action, and how far each may be off by rounding."""
        payoffs = payoffs.by_own_outcomes if self._rule.table.changes_outcome else payoffs
        chances = self._probabilities
        gains, slack = chances.times(payoffs.constants), chances.times(slack_of(payoffs.constants))
        for c, a, formula in payoffs.formulas:
            cell, place = self._value(formula), np.arange(len(self._actions)) == a
            gains = gains + np.where(place, (chances.column(c) * cell).upright(), 0)
            slack = slack + np.where(
                place, (TIE_TOLERANCE * (chances.column(c) + TIE_TOLERANCE) * abs(cell)).upright(), 0
            )
        return gains, slack

    def _closed(self) -> list[Any]:
        never = self._columns.never
        closed = [never for _ in self._actions]
        settled = never
        for override in self._rule.policy.limits.overrides:
            matches = self._value(override.condition) == 1
            others = [test for a, test in enumerate(closed) if a != override.action]
            if override.always:
                closed = [x if a == override.action else x | (matches & ~settled) for a, x in enumerate(closed)]
                settled = settled | matches
            else:
                closed[override.action] = closed[override.action] | (
                    matches & ~_all(others) if override.yields else matches
                )
        return closed

    def _chosen(self, closed: list[Any]) -> Any:
        policy = self._rule.policy
        graph = self._graph
        if isinstance(policy, BayesPolicy):
            shut = graph.stack(closed)
            chosen = None
            for branch, payoffs in reversed(list(zip(policy.branches, policy.payoffs, strict=True))):
                gains, slack = self._expected(payoffs)
                enough = graph.where(shut, -np.inf, gains - slack).reduced("Max")
                first = graph.where(~shut & (gains + slack >= enough), np.array(self._actions), len(self._actions) - 1)
                best = first.reduced("Min").column(0)
                chosen = best if chosen is None else graph.where(self._draws < branch.until, best, chosen)  # type: ignore[operator]
            return chosen
        if isinstance(policy, Bands):
            named: Any = graph.take(np.array(policy.actions, dtype=np.float64), self._columns.bins(policy.bins))
        elif isinstance(policy, TreePolicy):
            named = self._columns.zeros + policy.leaves[-1].action
            for leaf in reversed(policy.leaves[:-1]):
                named = np.where(_all([self._answer(query) for query, yes in leaf.route if yes]), leaf.action, named)
        else:
            raise InputError("ONNX cannot run this kind of policy. Use decide, serve or gainwise.spark.")
        instead = named
        for a in reversed(policy.fallbacks):
            instead = np.where(closed[a], instead, a)
        return np.where(any_of([closed[a] & (named == a) for a in self._actions], self._columns.never), instead, named)

    def _answer(self, query: Query) -> Any:
        if query.readings:
            return any_of(
                [self._amounts[x.key] == (query.asks != "false") for x in query.readings], self._columns.never
            )
        value = self._amounts[query.column]
        return value < query.cut if query.asks == "<" else value >= query.cut

    def _settled(self, action: Any, closed: list[Any], unread: Any) -> tuple[Any, Any]:
        """The action, or the position after the last for none; and whether the case could not be decided."""
        rule = self._rule
        limits = rule.policy.limits
        never = self._columns.never
        forced = never
        for a in (a for a in self._actions if a not in limits.metered_actions):
            only = ~closed[a] & _all([test for b, test in enumerate(closed) if b != a])
            action, forced = np.where(only, a, action), forced | only
        problems = [unread & ~forced]
        asked = {column for override in limits.overrides for column in override.columns}
        for name, possible in rule.possible_values.items():
            if not is_accepted("range", name):
                values = self._columns.numbers(name)
                impossible = any_of(
                    [values == code for code in possible.codes], (values < possible.low) | (values > possible.high)
                )
                problems.append(impossible if name in asked else impossible & ~forced)
        settled = never
        for override in limits.overrides:
            value = self._value(override.condition)
            if not is_waived(override):
                problems.append(
                    np.isnan(value)
                    & (~settled & (action != override.action) if override.always else action == override.action)
                )
            settled = settled | (value == 1) if override.always else settled
        stuck = undecided = any_of(problems, never)
        if (otherwise := rule.otherwise) is not None:
            stuck = undecided & ((closed[otherwise] & ~_all(closed)) | (unread & (otherwise in limits.metered_actions)))
            action = np.where(undecided, otherwise, action)
        return np.where(stuck, len(self._actions), action), undecided


def _all(tests: list[Any]) -> Any:
    return ~any_of([~test for test in tests[1:]], ~tests[0])
