"""A plan of tests around the Bayes rule, and playing it through on past cases."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from gainwise._base.arrays import Amounts, BoolVector, FloatMatrix, FloatVector, IntVector, Rows, amounts_at, blocks
from gainwise._base.errors import InputError, quoted
from gainwise._base.text import name_key
from gainwise._core.inputs import Input, Reading
from gainwise._core.kernel import best_actions
from gainwise._core.limit_set import Limits, formula_inputs
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN
from gainwise._models.latent.mixture import LatentClasses
from gainwise._models.source import Encoded
from gainwise._policies.bayes import BayesPolicy
from gainwise._policies.policy import Change, Orders, Policy, Seen
from gainwise._policies.sequential.graph import Alphas, BeliefPoints, cells_of
from gainwise._policies.sequential.panels import Panels
from gainwise._policies.sequential.planner import Plan, Planner
from gainwise._policies.sequential.requirements import (
    awaiting_results,
    measured_inputs,
    no_requirements,
    requirements_of,
)
from gainwise._policies.sequential.search import grow_graph
from gainwise._policies.sequential.steps import with_next_tests

MOST_PLANNED = 2_000  # cases on which a plan is grown


@dataclass(frozen=True, eq=False, kw_only=True)
class SequentialPolicy(BayesPolicy):
    """It orders tests for as long as they pay, and then acts. Limits price the final action, and not the tests."""

    planner: Planner  # for a case that no override bears on
    _planners: dict[bytes, Planner] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, policy: Policy, plan: Plan, mixture: LatentClasses) -> Self:
        """The plan, and then the Bayes rule under that policy's gains, limits and prices."""
        table = policy.table
        for _, column in measured_inputs(formula_inputs(table, Limits(policy.limits.constraints)), plan.prices):
            raise InputError(
                f"A formula in the gains or a limit reads {quoted(column.name)}, so every case needs it at the start, "
                "and yet a test measures it. Change the formula, or remove the test."
            )
        if plan.kind == "exact" and table.formulas:
            raise InputError("An exact plan needs numbers for gains. For formulas, learn a plan with fit --tests.")
        overrides = tuple(awaiting_results(override, table, plan.prices) for override in policy.limits.overrides)
        planner = Planner(plan, mixture, table, no_requirements(table))
        return cls(table, replace(policy.limits, overrides=overrides), policy.branches, planner=planner)

    @property
    def plan(self) -> Plan:
        return self.planner.plan

    def with_plan(self, plan: Plan) -> Self:
        return replace(self, planner=replace(self.planner, plan=plan))

    def planner_for(self, amounts: Amounts) -> Planner:
        return self._by_requirements(amounts, 1)[0][1]

    def orders(self, encoded: Encoded, amounts: Amounts) -> Orders:
        prices = self.plan.prices
        return Orders(prices.names, self._next_tests(encoded, amounts), prices.cost(self.plan.done(encoded)))

    def reprice(self, change: Change) -> Self:
        mixture = change.source.as_mixture(len(self.plan.prices))
        policy = self.of(self.under(change.table, change.limits), self.plan, mixture)
        if self.plan.kind == "exact":
            panel = np.flatnonzero(policy.planner.induction.best_fixed())
            return policy.with_plan(replace(self.plan, panel=tuple(panel.tolist())))
        settled = change.table.cells == self.table.cells and np.allclose(change.factors, 1, rtol=1e-9, atol=0)
        if settled and (self.plan.graph is None or policy.limits.overrides == self.limits.overrides):
            return policy
        return policy.grown(*change.sample(), seed=0)

    def grown(self, encoded: Encoded, amounts: Amounts, seed: int) -> Self:
        """With a plan for cases like these. Their results are drawn from the model, so it cannot fit their luck."""
        mixture = self.planner.mixture
        prices = self.plan.prices
        rows = np.linspace(0, len(encoded[0]) - 1, MOST_PLANNED).astype(np.intp)
        nothing = np.zeros((len(rows), len(prices)), dtype=bool)
        untested = self._shown(Seen([codes[rows] for codes in encoded], amounts_at(amounts, rows)), nothing)
        drawn = with_draws(mixture, untested.encoded, ~nothing[:, prices.test_of], np.full(len(rows), -1), seed + 1)
        results = np.column_stack(drawn[: mixture.measured])
        cells = cells_of(self.table, untested.amounts, len(rows))
        start = BeliefPoints(mixture.beliefs(untested.encoded), np.zeros(len(rows), dtype=np.int64), cells)

        # One graph serves all cases. It is grown for the commonest kind that still has a choice of actions.
        kinds = requirements_of(self.table, self.limits, prices, untested.amounts, len(rows))
        _, requirements = max(kinds, key=lambda kind: ((~kind[1].barred).sum() > 1, len(kind[0])))
        plan = replace(self.plan, kind="learned", margin=self._margin(untested))
        alphas = Alphas(mixture, self.table, plan.hurdles, (), requirements)
        panels = Panels(alphas, start, results)
        order = panels.order()
        graph = grow_graph(alphas, start, results, order, seed)
        return self.with_plan(replace(plan, panel=panels.best(order), graph=graph))

    def _margin(self, untested: Seen) -> float:
        """The cost of one mistake, spread over the cases that the model learned from.

        The tests that look best in few cases are partly the lucky ones. Like Akaike's penalty, this allows for that.
        """
        chances = self.planner.mixture.probabilities(untested.encoded)
        rows = np.arange(len(chances))
        actions = best_actions(chances, self.table, untested.amounts)
        gains = (self.table.realised(np.full_like(rows, c), untested.amounts) for c in range(chances.shape[1]))
        regrets = np.column_stack([by_action.max(axis=1) - by_action[rows, actions] for by_action in gains])
        mistakes = chances[regrets > 0].sum() * self.plan.learned_from
        return float(f"{(chances * regrets).sum() / mistakes:.3g}") if mistakes else 0.0

    def play(self, encoded: Encoded, amounts: Amounts, truth: IntVector, seed: int) -> Seen:
        """A result that is not on record is drawn from the model, given the case's class and all that it has."""
        prices = self.plan.prices
        lacking = ~self.plan.done(encoded)
        drawn = with_draws(self.planner.mixture, encoded, lacking[:, prices.test_of], truth, seed)
        whole = Seen(drawn, self._with_drawn_values(encoded, drawn, amounts))

        done = np.zeros_like(lacking)
        routes = np.zeros(len(done))
        rows = np.arange(len(done))
        while len(rows):
            shown = self._shown(Seen([codes[rows] for codes in drawn], amounts_at(whole.amounts, rows)), done[rows])
            tests = self._next_tests(shown.encoded, shown.amounts)
            rows = rows[tests >= 0]
            if len(rows):
                routes[rows] = with_next_tests(routes[rows], tests[tests >= 0], int(done[rows[0]].sum()))
            done[rows, tests[tests >= 0]] = True

        every = np.arange(len(prices))
        baselines = [self._net_gains(whole, np.isin(every, tests), truth) for tests in ((), every, self.plan.panel)]
        flags = [(done & lacking).any(axis=1), lacking.any(axis=1)]
        records = np.column_stack([*baselines, prices.cost(done), *flags, routes, done]).astype(np.float64)
        return replace(self._shown(whole, done), testing=records)

    def _net_gains(self, whole: Seen, tests: BoolVector, truth: IntVector) -> FloatVector:
        """Where every case gets these tests, and limits play no part."""
        shown = self._shown(whole, np.tile(tests, (len(truth), 1)))
        probabilities = self.planner.mixture.probabilities(shown.encoded)
        actions = best_actions(probabilities, self.table.under(self.limits.overrides), shown.amounts)
        gains = self.table.realised(truth, shown.amounts)[np.arange(len(truth)), actions]
        return np.asarray(gains - self.plan.prices.cost(tests))

    def _next_tests(self, encoded: Encoded, amounts: Amounts) -> IntVector:
        chosen = np.empty(len(encoded[0]), dtype=np.int8)
        for rows, planner in self._by_requirements(amounts, len(chosen)):
            chosen[rows] = planner.next_tests([codes[rows] for codes in encoded], amounts_at(amounts, rows))
        return chosen

    def _by_requirements(self, amounts: Amounts, count: int) -> list[tuple[Rows, Planner]]:
        if not self.limits.overrides:
            return [(slice(None), self.planner)]
        return [
            (rows, self._planners.setdefault(kind.closed.tobytes(), replace(self.planner, requirements=kind)))
            for rows, kind in requirements_of(self.table, self.limits, self.plan.prices, amounts, count)
        ]

    def _shown(self, cases: Seen, done: BoolVector) -> Seen:
        """Without the results of the tests that are not done."""
        prices = self.plan.prices
        pairs = zip(prices.test_of, cases.encoded, strict=False)
        results = [np.where(done[:, test], codes, MISSING_BIN) for test, codes in pairs]
        amounts = dict(cases.amounts)
        for test, column in measured_inputs(self.inputs, prices):
            for key, absent in _values_when_missing(column).items():
                amounts[key] = np.where(done[:, test], amounts[key], absent)
        return Seen([*results, *cases.encoded[len(results) :]], amounts)

    def _with_drawn_values(self, recorded: Encoded, drawn: Encoded, amounts: Amounts) -> Amounts:
        """An override reads a drawn result as that of a case on record in the same bin (hot-deck imputation)."""
        filled = dict(amounts)
        names = [*map(name_key, self.plan.prices.columns)]
        for _, column in measured_inputs(self.inputs, self.plan.prices):
            at = names.index(name_key(column.name))
            donors = np.arange(len(drawn[at]))
            for code in np.unique(drawn[at][drawn[at] != recorded[at]]):
                donors[(drawn[at] == code) & (recorded[at] != code)] = np.argmax(recorded[at] == code)
            filled |= {key: amounts[key][donors] for key in _values_when_missing(column)}
            filled[Reading(column.name, "missing").key] = (drawn[at] == MISSING_BIN).astype(np.float64)
        return filled


def _values_when_missing(column: Input) -> dict[str, float]:
    return {column.name: np.nan} | {x.key: 1.0 if x.asks == "missing" else np.nan for x in column.readings}


def with_draws(mixture: LatentClasses, encoded: Encoded, lacking: BoolVector, truth: IntVector, seed: int) -> Encoded:
    """`lacking[case, column]` marks what to draw. `truth` is negative where the class is unknown."""
    incomplete = np.flatnonzero(lacking.any(axis=1))
    random = np.random.default_rng(seed)
    filled = list(encoded)
    columns = np.flatnonzero(lacking.any(axis=0))
    for column in columns:
        filled[column] = filled[column].copy()
    for rows in (incomplete[block] for block in blocks(len(incomplete))):
        beliefs = mixture.beliefs([codes[rows] for codes in encoded])
        classes = truth[rows, None]
        components = _drawn((beliefs + 1e-300) * ((mixture.owners == classes) | (classes < 0)), random)
        for column in columns:
            wanted = lacking[rows, column]
            filled[column][rows[wanted]] = FIRST_BIN + _drawn(mixture.likelihoods[column].T[components[wanted]], random)
    return filled


def _drawn(weights: FloatMatrix, random: np.random.Generator) -> IntVector:
    ends = np.cumsum(weights, axis=1)
    return np.asarray((ends > random.random((len(ends), 1)) * ends[:, -1:]).argmax(axis=1))
