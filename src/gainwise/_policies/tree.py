"""A policy of questions about columns, which a person can follow by hand. The probabilities only explain it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from gainwise._base.arrays import Amounts, BoolVector, FloatMatrix, FloatVector, IntVector
from gainwise._core.formula_text import formula_text, name_text
from gainwise._core.gains import GainTable
from gainwise._core.inputs import Input, Reading
from gainwise._core.limit_set import Limits
from gainwise._core.welcome import Welcome
from gainwise._data.spellings import MISSING_UNLESS_KNOWN, category_key
from gainwise._models.source import Source
from gainwise._policies.cells import CellPolicy
from gainwise._policies.policy import Change

Asks: TypeAlias = Literal["<", ">=", "missing", "true", "false", "among"]


@dataclass(frozen=True)
class Query:
    """One question, which means what its text does in the language of conditions. A missing value answers no."""

    column: str
    asks: Asks
    cut: float = 0.0  # for "<" and ">="
    categories: tuple[str, ...] = ()  # for "among"
    or_missing: bool = False  # for "among": a missing value answers yes

    @property
    def readings(self) -> tuple[Reading, ...]:
        """Any of which answers yes with a 1, or for "false" with a 0. None if it compares a number."""
        if self.asks in ("true", "false"):
            return (Reading(self.column, "true"),)
        among = (Reading(self.column, "among", self.categories),) * (self.asks == "among")
        return among + (Reading(self.column, "missing"),) * (self.asks == "missing" or self.or_missing)

    @property
    def inputs(self) -> tuple[Input, ...]:
        return (Input(self.column, "text" if self.readings else "number", readings=self.readings),)

    def answers(self, amounts: Amounts) -> BoolVector:
        if self.readings:
            return np.asarray(
                np.any([amounts[reading.key] == (self.asks != "false") for reading in self.readings], axis=0)
            )
        return amounts[self.column] < self.cut if self.asks == "<" else amounts[self.column] >= self.cut

    @property
    def text(self) -> str:
        if self.asks in ("<", ">="):
            return f"{self._name} {self.asks} {repr(self.cut).removesuffix('.0')}"
        if self.asks != "among":
            return f"{self._name} is missing" if self.asks == "missing" else f"{self._name} == {self.asks}"
        return formula_text(self.readings[0]) + f" or {self._name} is missing" * self.or_missing

    def answered(self, yes: bool) -> str:
        """A condition that holds for just the cases that give this answer, to be joined to others by `and`."""
        if yes:
            return f"({self.text})" if self.or_missing else self.text
        if self.asks == "missing":
            return f"{self._name} is not missing"
        if self.or_missing:
            return f"not ({self.text})"
        if MISSING_UNLESS_KNOWN.intersection(map(category_key, self.categories)):
            # A category such as "none" is missing too, and answers yes.
            return f"if({self.text}, 1, 0) == 0"
        if self.asks == "among":
            sign, denial = (" == ", " != ") if len(self.categories) == 1 else (" in ", " not in ")
            other = self._name + denial + self.text.removeprefix(self._name + sign)
        else:
            other = replace(self, asks=_OPPOSITES[self.asks]).text
        return f"({other} or {self._name} is missing)"

    @property
    def _name(self) -> str:
        return name_text(self.column)


_OPPOSITES: dict[Asks, Asks] = {"<": ">=", ">=": "<", "true": "false", "false": "true"}

# The questions on the way to a leaf, and their answers.
Route: TypeAlias = tuple[tuple[Query, bool], ...]


@dataclass(frozen=True, eq=False)
class Leaf:
    route: Route
    action: int
    share: float  # of the training cases
    probabilities: FloatVector

    @property
    def condition(self) -> str:
        return " and ".join(query.answered(yes) for query, yes in self.route) or "1"

    @property
    def last_turn(self) -> int:
        """How many of its questions the leaves before it were asked too."""
        return max((depth + 1 for depth, (_, yes) in enumerate(self.route) if not yes), default=0)


@dataclass(frozen=True, eq=False, kw_only=True)
class TreePolicy(CellPolicy):
    """Its cells are the leaves as they were grown, yes before no."""

    routes: tuple[Route, ...]
    shares: FloatVector
    probabilities: FloatMatrix

    @classmethod
    def of(cls, table: GainTable, limits: Limits, leaves: Sequence[Leaf], fallbacks: tuple[int, ...]) -> Self:
        routes, actions, shares, probabilities = zip(*(vars(leaf).values() for leaf in leaves), strict=True)
        figures: dict[str, Any] = {"shares": np.array(shares), "probabilities": np.array(probabilities)}
        return cls(table, limits, actions=actions, fallbacks=fallbacks, routes=routes, **figures)

    @cached_property
    def grown(self) -> list[Leaf]:
        return list(map(Leaf, self.routes, self.actions, self.shares.tolist(), self.probabilities))

    @cached_property
    def leaves(self) -> list[Leaf]:
        """Those that count: new gains can give siblings one action."""
        return list(_merged(self.grown, 0))

    @cached_property
    def queries(self) -> list[Query]:
        return list(dict.fromkeys(query for leaf in self.leaves for query, _ in leaf.route))

    @property
    def description(self) -> str:
        return f"a tree of {len(self.leaves)} leaves" if self.queries else "a tree of one leaf"

    def reached(self, amounts: Amounts, cases: int) -> IntVector:
        """Each case's position in `leaves`."""
        return leaf_positions(self.leaves, amounts, cases)

    @property
    def questions(self) -> Iterable[Input]:
        return (column for route in self.routes for query, _ in route for column in query.inputs)

    @property
    def cell_shares(self) -> FloatVector:
        return self.shares

    def cells(self, amounts: Amounts, count: int) -> IntVector:
        return leaf_positions(self.grown, amounts, count)

    def cell_probabilities(self, source: Source) -> FloatMatrix:
        return self.probabilities

    def reprice(self, change: Change) -> Self:
        if self.table.changes_outcome:
            return CellPolicy.reprice(self, change)
        masses = self.probabilities * change.factors
        totals = masses.sum(axis=1)
        moved = replace(
            self, shares=self.shares * totals / (self.shares @ totals), probabilities=masses / totals[:, None]
        )
        return CellPolicy.reprice(moved, change)

    def column_ranks(
        self, cells: IntVector, amounts: Amounts, welcome: Welcome | None
    ) -> Iterator[tuple[str, FloatVector]]:
        ranks = [self._ranks(leaf, welcome) for leaf in self.leaves]
        leaves = self.reached(amounts, len(cells))
        for column in dict.fromkeys(query.column for query in self.queries):
            yield column, np.array([by_column.get(column, 0.0) for by_column in ranks]).take(leaves)

    def _ranks(self, leaf: Leaf, welcome: Welcome | None) -> dict[str, float]:
        """From 1 upward, by how far each column's answers raised the share of cases that get the leaf's action.

        For an unwelcome action that is the share which get no better one, and only answers that raised it count.
        """
        is_unwelcome = welcome is not None and leaf.action != welcome.wanted
        alike = np.arange(len(self.table.actions)) == leaf.action
        if welcome is not None and is_unwelcome:
            alike = welcome.by_action <= welcome.by_action[leaf.action]

        def share(depth: int) -> float:
            below = [other for other in self.leaves if other.route[:depth] == leaf.route[:depth]]
            return sum(x.share for x in below if alike[x.action]) / sum(x.share for x in below)

        rises: dict[str, float] = defaultdict(float)
        for depth, (query, yes) in enumerate(leaf.route):
            rise = share(depth + 1) - share(depth)
            # Having given a value is no reason, although cases without one may fare better.
            if not is_unwelcome or (rise > 1e-12 and (yes or query.asks != "missing")):
                rises[query.column] += rise
        return {column: float(rank) for rank, column in enumerate(sorted(rises, key=rises.__getitem__), start=1)}

    def leaf_dicts(self) -> list[dict[str, Any]]:
        actions = self.table.actions
        return [{"condition": x.condition, "action": actions[x.action], "share": x.share} for x in self.leaves]


def leaf_positions(leaves: Sequence[Leaf], amounts: Amounts, cases: int) -> IntVector:
    """With yes before no, a case's leaf is the first to whose every yes it says yes."""
    answers = {query: query.answers(amounts) for query in {query for leaf in leaves for query, _ in leaf.route}}
    found = np.zeros(cases, dtype=np.uint8)
    passed = np.ones(cases, dtype=bool)
    for leaf in leaves[:-1]:
        passed &= ~np.logical_and.reduce([answers[query] for query, yes in leaf.route if yes])
        found += passed
    return found


def _merged(leaves: Sequence[Leaf], depth: int) -> Iterator[Leaf]:
    """Of a subtree, with one leaf for any part that has one action."""
    if len({leaf.action for leaf in leaves}) > 1:
        for _, side in groupby(leaves, key=lambda leaf: leaf.route[depth][1]):
            yield from _merged(list(side), depth + 1)
        return
    shares = np.array([leaf.share for leaf in leaves])
    probabilities = np.tensordot(shares, np.array([leaf.probabilities for leaf in leaves]), 1) / shares.sum()
    yield Leaf(leaves[0].route[:depth], leaves[0].action, float(shares.sum()), probabilities)
