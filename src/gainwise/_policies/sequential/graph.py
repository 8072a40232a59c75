"""A plan as a policy graph over a latent class model, as for a partially observed Markov decision process.

A node stops with an action, or measures a column and goes to another node by the result. Given the component, results
are independent, so a node's value is linear in the posterior over components: it is an alpha vector. A case takes the
best node that needs no result it already has. That looks as far ahead as the graph is deep, for one matrix product.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import Amounts, BoolVector, FloatMatrix, FloatVector, IntMatrix, IntVector, Rows, blocks
from gainwise._core.expression import compute
from gainwise._core.gains import GainTable
from gainwise._core.price_list import PriceList
from gainwise._models.latent.mixture import LatentClasses
from gainwise._policies.sequential.requirements import Requirements, as_bits, no_requirements

# The column that it measures, and the node after each result. The first nodes are the actions, and are not listed.
Node: TypeAlias = tuple[int, tuple[int, ...]]
_MOST_SCORES = 500_000
_BARRED = -1e30  # the gain of an action that a case cannot get


@dataclass(frozen=True, eq=False)
class Graph:
    nodes: tuple[Node, ...]  # each leads only to earlier ones
    # For the sets of known columns that the plan often meets, as bits: the nodes that are ever best there.
    entries: dict[int, tuple[int, ...]]


@dataclass(frozen=True, eq=False)
class BeliefPoints:
    """What is known of some cases."""

    beliefs: FloatMatrix  # [case, component]
    known: IntVector  # the measured columns that cannot be ordered, as bits
    cells: FloatMatrix  # [case, 1 + formula]: one, and then the gains that vary by case

    def __len__(self) -> int:
        return len(self.known)

    def take(self, rows: Rows) -> "BeliefPoints":
        return BeliefPoints(self.beliefs[rows], self.known[rows], self.cells[rows])

    def features(self) -> FloatMatrix:
        """`[case, cell, component]`."""
        return self.cells[:, :, None] * self.beliefs[:, None, :]

    def by_known(self) -> Iterator[tuple[int, IntVector]]:
        order = np.argsort(self.known, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(self.known[order])) + 1) if len(order) else ():
            yield int(self.known[rows[0]]), rows


def cells_of(table: GainTable, amounts: Amounts, cases: int) -> FloatMatrix:
    values = (np.broadcast_to(compute(formula, amounts), cases) for _, _, formula in table.formulas)
    return np.column_stack([np.ones(cases), *values])


class Alphas:
    """The nodes' values. `vectors[node, row, component]` has a row for the constant gains less unshared prices, one for
    each formula's chance of applying, and one for each shared fee's chance of being needed."""

    def __init__(
        self,
        mixture: LatentClasses,
        table: GainTable,
        prices: PriceList,
        nodes: Sequence[Node] = (),
        requirements: Requirements | None = None,
    ) -> None:
        """A test that an action needs is a fee which that action shares with the test, so it is paid only once."""
        requirements = requirements or no_requirements(table)
        needed = as_bits(requirements.needs(prices)[:, prices.test_of])
        self.mixture = mixture
        self.table = table
        self.prices = prices
        self.actions = len(table.actions)
        self.cells = 1 + len(table.formulas)
        self.direct_fees, self.fees, self.covers = _fees(prices, int(np.bitwise_or.reduce(needed)))
        self.nodes: list[Node] = []
        self._numbers: dict[Node, int] = {}
        self._vectors = np.zeros((self.actions + 64, self.cells + len(self.fees), len(mixture.owners)))
        self._uses = np.zeros(len(self._vectors), dtype=np.int64)
        self._columns = np.full(len(self._vectors), -1)
        self._vectors[: self.actions, 0] = table.constants[mixture.owners].T
        for row, (c, a, _) in enumerate(table.formulas, start=1):
            self._vectors[a, row] = mixture.owners == c
        self._vectors[: self.actions, 0][requirements.barred] = _BARRED
        self._needed_fees = needed[:, None] & self.covers > 0
        self._vectors[: self.actions, self.cells :] = self._needed_fees[:, :, None]
        self._fees_of = [int(as_bits(self.covers >> column & 1 > 0)) for column in range(len(self.direct_fees))]
        for node in nodes:
            self.add(node)

    def __len__(self) -> int:
        return self.actions + len(self.nodes)

    @property
    def columns(self) -> IntVector:
        """What each node measures; -1 for the actions."""
        return self._columns[: len(self)]

    def add(self, node: Node) -> int:
        if node in self._numbers:
            return self._numbers[node]
        (column, after) = node
        at = len(self)
        if at == len(self._vectors):
            self._vectors, self._uses, self._columns = map(_doubled, (self._vectors, self._uses, self._columns))
        vector = np.einsum("bk,brk->rk", self.mixture.likelihoods[column], self._vectors[list(after)])
        vector[0] -= self.direct_fees[column]
        vector[self.cells :][self.covers >> column & 1 > 0] = 1
        self._vectors[at] = vector
        self._columns[at] = column
        self._uses[at] = np.bitwise_or.reduce(self._uses[list(after)]) | 1 << column
        self.nodes.append(node)
        self._numbers[node] = at
        return at

    def usable(self, known: int) -> IntVector:
        return np.flatnonzero(self._uses[: len(self)] & known == 0)

    def stopping(self, points: BeliefPoints) -> FloatMatrix:
        """`[case, action]`, less the prices of any tests that the action still needs."""
        gains = points.features().reshape(len(points), -1) @ self._priced(np.arange(self.actions), -1).T
        if self._needed_fees.any():
            gains -= (self.fees * (points.known[:, None] & self.covers == 0)) @ self._needed_fees.T
        return np.asarray(gains)

    def undecided(self, points: BeliefPoints) -> BoolVector:
        """Whether even knowing the class would pay for the cheapest test that is left."""
        probabilities = points.beliefs @ self.mixture.membership
        gains = np.repeat(self.table.constants[None], len(points) if self.cells > 1 else 1, axis=0)
        for row, (c, a, _) in enumerate(self.table.formulas, start=1):
            gains[:, c, a] += points.cells[:, row]
        perfect = (probabilities * gains.max(axis=2)).sum(axis=1) - self.stopping(points).max(axis=1)
        sets, which = np.unique(points.known, return_inverse=True)
        bits = 1 << np.arange(len(self.direct_fees))
        costs = self.direct_fees + ((sets[:, None] & self.covers == 0) * self.fees) @ (self.covers[:, None] & bits > 0)
        return np.asarray(perfect > np.where(sets[:, None] & bits, np.inf, costs).min(axis=1)[which])

    def values(self, points: BeliefPoints, known: int, nodes: IntVector) -> FloatMatrix:
        """`[case, node]`, for cases that all have the same columns."""
        return np.asarray(points.features().reshape(len(points), -1) @ self._priced(nodes, known).T)

    def best_nodes(self, points: BeliefPoints) -> IntVector:
        """For cases that differ in what they have."""
        weights = np.hstack([points.cells, -self.fees * (points.known[:, None] & self.covers == 0)])
        features = (weights[:, :, None] * points.beliefs[:, None, :]).reshape(len(points), -1)
        nodes = self.usable(int(np.bitwise_and.reduce(points.known)))
        values = features @ self._vectors[nodes].reshape(len(nodes), -1).T
        values[points.known[:, None] & self._uses[nodes] != 0] = -np.inf
        return np.asarray(nodes[values.argmax(axis=1)])

    def backup(
        self, points: BeliefPoints, known: int, columns: Sequence[int]
    ) -> tuple[FloatMatrix, dict[int, IntMatrix]]:
        """`[case, column]`: the value of measuring it and going on to the best nodes; and by column, those nodes."""
        values = np.full((len(points), len(self.direct_fees)), -np.inf)
        after = dict[int, IntMatrix]()
        nodes = self.usable(known)
        features = points.features()
        for fees in {self._fees_of[column] for column in columns}:
            alike = np.array([column for column in columns if self._fees_of[column] == fees])
            tables = [self.mixture.likelihoods[column] for column in alike]
            sizes = np.array([*map(len, tables)])
            stacked = np.vstack(tables)
            starts = np.cumsum(sizes) - sizes
            priced = self._priced(nodes, known | 1 << int(alike[0]))
            barred = np.where(self._uses[nodes] >> alike[:, None] & 1, -np.inf, 0).repeat(sizes, axis=0)
            best = np.empty((len(points), len(stacked)), dtype=np.intp)
            for rows in blocks(len(points), max(_MOST_SCORES // barred.size, 1)):
                joint = (features[rows, None] * stacked[:, None]).reshape(-1, priced.shape[1])
                scores = (joint @ priced.T).reshape(-1, *barred.shape)
                scores += barred
                best[rows] = scores.argmax(axis=2)
                top = np.take_along_axis(scores, best[rows, :, None], axis=2)[:, :, 0]
                values[rows, alike] = np.add.reduceat(top, starts, axis=1)
            due = self.fees @ ((self.covers & known == 0) & (self.covers >> int(alike[0]) & 1 > 0))
            values[:, alike] -= self.direct_fees[alike] + due
            chosen = nodes[best]
            after |= {int(c): chosen[:, at : at + size] for c, at, size in zip(alike, starts, sizes, strict=True)}
        return values, after

    def _priced(self, nodes: IntVector, known: int) -> FloatMatrix:
        """`[node, cell and component]`, less the fees that are still to pay."""
        vectors = self._vectors[nodes]
        if len(self.fees):
            vectors[:, 0] -= (self.fees * (self.covers & known == 0)) @ vectors[:, self.cells :]
        return vectors[:, : self.cells].reshape(len(nodes), -1)


def _doubled(array: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([array, np.zeros_like(array)])


def _fees(prices: PriceList, needed: int) -> tuple[FloatVector, FloatVector, IntVector]:
    """Each column's own price; the fees that several share, as set-ups or as one test; and those columns, as bits."""
    direct = np.zeros(len(prices.columns))
    shared = dict[int, float]()
    charges = [(prices.test_of == at, test.price) for at, test in enumerate(prices.tests)]
    for name, price in prices.setups.items():
        charges.append((np.array([test.setup == name for test in prices.tests])[prices.test_of], price))
    for columns, price in charges:
        if columns.sum() == 1 and not as_bits(columns) & needed:
            direct[columns] += float(price)
        elif price:
            bits = int(as_bits(columns))
            shared[bits] = shared.get(bits, 0) + float(price)
    return direct, np.array([*shared.values()], dtype=np.float64), np.array([*shared], dtype=np.int64)
