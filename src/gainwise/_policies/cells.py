"""Policies that give one action to each cell of a partition: a tree's leaves, or a score's bands."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from gainwise._base.arrays import Amounts, BoolVector, FloatMatrix, FloatVector, IntVector, amounts_at
from gainwise._core.cases import WeightedCases
from gainwise._core.inputs import Input, merged_formula_inputs
from gainwise._core.kernel import working_scale
from gainwise._core.limit_set import NO_LIMITS, formula_inputs
from gainwise._core.overrides import closed_actions, first_open, given_actions, order_of_fallbacks
from gainwise._core.welcome import Welcome, welcome_of
from gainwise._models.source import Source
from gainwise._optimize.cell_search import CellSearch, Ladder
from gainwise._optimize.price_search import PriceSearch
from gainwise._optimize.pricing import Mixture
from gainwise._policies.attribution import LIMIT, limit_name
from gainwise._policies.policy import Change, Grounds, Policy

_BORROWED = 200  # cases whose amounts stand in for those of a cell that the sample misses


@dataclass(frozen=True, eq=False, kw_only=True)
class CellPolicy(Policy):
    """A person can follow it by hand. Its cells' actions keep the limits, so it has prices only within a batch."""

    actions: tuple[int, ...]  # by cell
    fallbacks: tuple[int, ...] = ()  # every action; a case whose own is overridden gets the first that is open

    by_probability: ClassVar[bool] = False

    @property
    @abstractmethod
    def questions(self) -> Iterable[Input]:
        """The columns that place a case."""

    @abstractmethod
    def cells(self, amounts: Amounts, count: int) -> IntVector:
        """Each case's cell."""

    @abstractmethod
    def cell_probabilities(self, source: Source) -> FloatMatrix: ...

    @abstractmethod
    def column_ranks(
        self, cells: IntVector, amounts: Amounts, welcome: Welcome | None
    ) -> Iterator[tuple[str, FloatVector]]:
        """For each column, how far it led each case to its cell's action. Only the order means anything."""

    def ladder(self, cases: WeightedCases) -> Ladder | None:
        """Any order that the cells' actions must keep."""
        return None

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        return merged_formula_inputs([*self.questions, *formula_inputs(self.table, self.limits)])

    def choose(self, probabilities: FloatMatrix, amounts: Amounts, draws: FloatVector | None = None) -> IntVector:
        count = len(probabilities)
        actions: IntVector = np.array(self.actions).take(self.cells(amounts, count))
        return first_open(actions, self._closed(amounts, count), self.fallbacks) if self.limits.overrides else actions

    def values(self, cases: WeightedCases, draws: FloatVector) -> FloatMatrix:
        """A case keeps its cell's action wherever it can, and gives way where that loses least."""
        values = cases.expected - 1e-6 * working_scale(cases.expected)
        values[np.arange(len(cases)), self.choose(cases.probabilities, cases.amounts)] = cases.expected.max(axis=1)
        return values

    def reprice(self, change: Change) -> Self:
        """The cells stay. Each gets its best action, unless only the overrides change."""
        table = change.table
        limits = change.limits
        same_gains = (table.actions, table.cells) == (self.table.actions, self.table.cells)
        settled = same_gains and np.allclose(change.factors, 1, rtol=1e-9, atol=0) and not self.limits
        closed = [override.action for override in limits.overrides if not override.always]
        policy = self.under(table, limits)
        if settled and (len(table.actions) == 2 or not closed or limits.overrides == self.limits.overrides):
            return replace(policy, fallbacks=self.fallbacks or tuple(range(len(table.actions))))
        # One case stands for each cell, and where the gains vary by case, the sample's cases join them.
        probabilities = self.cell_probabilities(change.source)
        cells = np.arange(len(probabilities))
        weights = self.cell_shares
        amounts = dict[str, FloatVector]()
        if table.formulas:
            encoded, sampled = change.sample()
            count = len(encoded[0])
            placed = self.cells(sampled, count)
            empty = np.setdiff1d(cells, placed)
            borrowed = np.linspace(0, count - 1, _BORROWED).astype(np.intp)
            cells = np.r_[placed, empty.repeat(_BORROWED)]
            weights = weights[cells] / np.bincount(cells)[cells]
            amounts = dict(amounts_at(sampled, np.r_[np.arange(count), np.tile(borrowed, len(empty))]))
        cases = WeightedCases(table=table, amounts=amounts, probabilities=probabilities[cells], weights=weights)
        actions = self.actions
        if not settled:
            as_named = np.tile(np.arange(len(table.actions)), (len(cells), 1))
            search = CellSearch(cases, NO_LIMITS, cells, as_named, self.actions, policy.ladder(cases))
            actions = search.required().trials[0].by_cell
        overridden = np.isin(np.array(actions)[cells], closed)
        return replace(
            policy, actions=actions, fallbacks=order_of_fallbacks(weights[:, None] * cases.expected, overridden)
        )

    @property
    def cell_shares(self) -> FloatVector:
        """Of the training cases, where they are known."""
        return np.ones(len(self.actions))

    def search(self, cases: WeightedCases) -> PriceSearch:
        given = given_actions(self._closed(cases.amounts, len(cases)), self.fallbacks or range(len(self.table.actions)))
        return CellSearch(
            cases, self.limits, self.cells(cases.amounts, len(cases)), given, self.actions, self.ladder(cases)
        )

    def priced(self, search: PriceSearch, found: Mixture) -> Self:
        return replace(self, limits=search.limits, actions=found.trials[0].by_cell)

    def best_chances(self, cases: WeightedCases) -> FloatMatrix | None:
        found = self.search(replace(cases, truth=None)).within(self.limits.bounds)
        return None if found is None else np.eye(len(self.table.actions))[found.trials[0].actions]

    def grounds(
        self, actions: IntVector, cases: WeightedCases, draws: FloatVector | None, typical: Mapping[str, float]
    ) -> Grounds:
        """The columns that placed a case, or the overrides or limits that decided instead."""
        amounts = cases.amounts
        rows = np.arange(len(actions))
        cells = self.cells(amounts, len(actions))
        named = np.array(self.actions).take(cells)
        unlimited = self.choose(cases.probabilities, amounts)
        welcome = welcome_of(self.table, typical)
        worth = welcome.by_action if welcome else np.zeros(len(self.table.actions))
        found: list[tuple[str, FloatVector]] = []
        for limit, price in zip(self.limits.constraints, self.branches[0].prices, strict=True):
            if price > 0:
                usage = limit.usage.expected(cases.probabilities, amounts)
                moved = (usage[rows, unlimited] > usage[rows, actions]) & (worth[unlimited] >= worth[actions])
                found.append((limit_name(limit), np.where(moved, LIMIT, 0.0)))
        forced = np.zeros(len(actions), dtype=bool)
        for override in self.limits.overrides:
            decides = override.matches(amounts, len(actions)) & ~forced & (override.always or named == override.action)
            forced |= decides & override.always
            found.append((override.name, decides.astype(np.float64)))
        followed = ~forced & (named == actions)
        found += [(column, ranks * followed) for column, ranks in self.column_ranks(cells, amounts, welcome)]
        gains = cases.expected.copy()
        gains[rows, actions] = -np.inf
        rivals = gains.argmax(axis=1)
        return Grounds(np.where(actions == welcome.wanted, rivals, welcome.wanted) if welcome else rivals, found)

    def _closed(self, amounts: Amounts, count: int) -> BoolVector:
        return closed_actions(self.limits.overrides, amounts, len(self.table.actions), count)
