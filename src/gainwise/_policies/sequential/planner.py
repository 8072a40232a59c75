"""A plan as plain data, and the planner that applies it: which test to order next, given the results so far."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from gainwise._base.arrays import Amounts, BoolVector, FloatMatrix, FloatVector, IntVector, amounts_at, blocks
from gainwise._core.gains import GainTable
from gainwise._core.price_list import PriceList, best_test
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN
from gainwise._models.latent.mixture import LatentClasses
from gainwise._models.source import Encoded
from gainwise._policies.sequential.graph import Alphas, BeliefPoints, Graph, cells_of
from gainwise._policies.sequential.induction import Axis, Induction
from gainwise._policies.sequential.requirements import Requirements, as_bits

# "exact" is worked out from stated knowledge, "learned" follows a graph, and "panel" gives everyone the same tests.
PlanKind: TypeAlias = Literal["exact", "learned", "panel", "none"]
_BLOCK = 8_192


@dataclass(frozen=True, eq=False)
class Plan:
    prices: PriceList  # its columns are the source's first
    kind: PlanKind
    panel: tuple[int, ...]  # the best fixed set of tests, whether or not the plan is to order it
    graph: Graph | None = None
    learned_from: int = 0  # cases; 0 where the model is taken to be exact
    margin: float = 0.0  # what a test must be worth beyond its price

    @cached_property
    def hurdles(self) -> PriceList:
        """The prices by which it looks ahead."""
        tests = tuple(replace(test, price=test.price + Fraction(self.margin)) for test in self.prices.tests)
        return replace(self.prices, tests=tests)

    def done(self, encoded: Encoded) -> BoolVector:
        """`[case, test]`: whether any of its columns has a value."""
        done = np.zeros((len(self.prices), len(encoded[0])), dtype=bool)
        for test, codes in zip(self.prices.test_of, encoded, strict=False):
            done[test] |= codes != MISSING_BIN
        return done.T


@dataclass(frozen=True, eq=False)
class Planner:
    plan: Plan
    mixture: LatentClasses
    table: GainTable
    requirements: Requirements  # of the cases that it is asked about

    def next_tests(self, encoded: Encoded, amounts: Amounts) -> IntVector:
        """Each case's next test, or -1 to stop."""
        plan = self.plan
        done = self.plan.done(encoded)
        chosen = np.full(len(done), -1, dtype=np.int8)
        if plan.kind == "exact":
            return self.induction.choice[self._states(encoded)]
        for test in plan.panel[::-1] if plan.kind == "panel" else ():
            chosen[~done[:, test]] = test
        if plan.kind == "learned":
            first, inverse = _distinct(encoded, amounts, len(self.mixture.columns))
            for block in blocks(len(first), _BLOCK):
                rows = first[block]
                points = self._points([codes[rows] for codes in encoded], amounts_at(amounts, rows), done[rows])
                open_rows = np.flatnonzero(self._alphas.undecided(points))
                points = points.take(open_rows)
                stakes = np.abs(self.table.constants).max() + np.abs(points.cells[:, 1:]).sum(axis=1)
                chosen[rows[open_rows]] = best_test(self._looked_ahead(points), stakes)
            chosen = chosen[first][inverse]
        if (needs := self.requirements.needs(plan.prices)).any() and len(rows := np.flatnonzero(chosen < 0)):
            points = self._points([codes[rows] for codes in encoded], amounts_at(amounts, rows), done[rows])
            due = needs[self._alphas.stopping(points).argmax(axis=1)] & ~done[rows]
            chosen[rows] = np.where(due.any(axis=1), due.argmax(axis=1), -1)
        return chosen

    def worths(self, encoded: Encoded, amounts: Amounts) -> FloatMatrix:
        """`[case, test]`: what ordering it next, and going on by the plan, adds to stopping now, net of prices.

        It is minus infinity for a test that is done, or that the plan does not weigh.
        """
        if self.plan.kind == "exact":
            return self.induction.worths(self._states(encoded))
        done = self.plan.done(encoded)
        if self.plan.kind != "learned":
            return np.full(done.shape, -np.inf)
        return self._looked_ahead(self._points(encoded, amounts, done))

    def worths_alone(self, encoded: Encoded, amounts: Amounts) -> FloatVector:
        """For one case, by test: what its first result would add if nothing could follow it, before its price."""
        done = self.plan.done(encoded)
        prices = self.plan.prices
        alphas = Alphas(self.mixture, self.table, prices, (), self.requirements)
        points = self._points(encoded, amounts, np.zeros_like(done))
        values, _ = alphas.backup(points, 0, prices.first_columns.tolist())
        gross = values[0, prices.first_columns] + prices.further_cost(np.zeros(len(prices), dtype=bool))
        return np.asarray(np.maximum(gross - alphas.stopping(points).max(), 0))

    def _points(self, encoded: Encoded, amounts: Amounts, done: BoolVector) -> BeliefPoints:
        known = as_bits(done[:, self.plan.prices.test_of])
        return BeliefPoints(self.mixture.beliefs(encoded), known, cells_of(self.table, amounts, len(done)))

    def _looked_ahead(self, points: BeliefPoints) -> FloatMatrix:
        alphas = self._alphas
        prices = self.plan.prices
        entries = self.plan.graph.entries if self.plan.graph else {}
        worths = np.full((len(prices), len(points)), -np.inf)
        for known, rows in points.by_known():
            chosen = points.take(rows)
            if known in entries and not self.requirements.closed.any():
                nodes = np.array(entries[known], dtype=np.intp)
                values = alphas.values(chosen, known, nodes).T if len(nodes) else nodes
                tests = prices.test_of[alphas.columns[nodes]]
                for test in set(tests.tolist()):
                    worths[test, rows] = values[tests == test].max(axis=0)
            elif columns := [column for column in range(len(prices.columns)) if not known >> column & 1]:
                # The graph lists no nodes for such a case, so its first step is worked out afresh.
                values = alphas.backup(chosen, known, columns)[0]
                worths[:, rows] = np.maximum.reduceat(values, prices.first_columns, axis=1).T
        return (worths - alphas.stopping(points).max(axis=1)).T if len(points) else worths.T

    @cached_property
    def _alphas(self) -> Alphas:
        nodes = self.plan.graph.nodes if self.plan.graph else ()
        return Alphas(self.mixture, self.table, self.plan.hurdles, nodes, self.requirements)

    @cached_property
    def induction(self) -> Induction:
        axes = [Axis(table, 1) for table in self.mixture.likelihoods]
        return Induction(axes, self.mixture.prior, self.table.constants, self.plan.prices, self.requirements)

    def _states(self, encoded: Encoded) -> IntVector:
        places = np.column_stack(encoded).astype(np.intp) - (FIRST_BIN - 1)
        return np.asarray(np.maximum(places, 0) @ self.induction.strides)


def _distinct(encoded: Encoded, amounts: Amounts, columns: int) -> tuple[IntVector, IntVector]:
    """The first of each set of equal cases, and each case's set. It is worth finding where all is in a few bins."""
    every = np.arange(len(encoded[0]))
    if amounts or len(encoded) > columns or len(every) < 2:
        return every, every
    keys = np.zeros(len(every), dtype=np.int64)
    span = 1
    for codes in encoded:
        low = int(codes.min())
        high = int(codes.max())
        if (span := span * (high - low + 1)) >= 2**62:
            return every, every
        if high > low:
            keys = keys * (high - low + 1) + (codes - low)
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    return first, inverse
