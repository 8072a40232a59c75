"""A model's scores as a baseline plus one part for each column, whatever its terms are."""

from collections.abc import Iterator
from functools import cached_property, reduce
from typing import Protocol

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntMatrix, IntVector, blocks
from gainwise._models.binning.bins import Bins
from gainwise._models.boosting.flat_trees import FlatTrees
from gainwise._models.boosting.forest import Forest
from gainwise._models.network.network import Network
from gainwise._models.terms import Cells, Codes, Lookup, Term, Tree

_MOST_LEAVES_AT_ONCE = 250_000
_MOST_DENSE_CELLS = 80  # columns times classes; beyond it a sparse product is faster


class ShapleyValues:
    """A column's mean effect on the score, over every order in which the columns could be learned.

    At a split on a column not yet learned, a case goes both ways in the training cases' proportions. A leaf
    is then reached with a product over its path's columns: of `passes` (0 or 1) for those learned, and of
    `share` for the rest. The Shapley value of column j in such a product is
    `(passes[j] - share[j]) * integral from 0 to 1 of prod over k != j of (share[k] + t * (passes[k] - share[k])) dt`,
    and Gauss-Legendre quadrature integrates that polynomial exactly.
    """

    def __init__(self, nodes: FlatTrees, column_count: int, class_count: int) -> None:
        self._nodes = nodes
        self._shape = (column_count, class_count)
        leaf, steps = nodes.paths
        # The steps of one path that test the same column form one factor of its product.
        keys = leaf * column_count + nodes.column[nodes.parent[steps]]
        order = np.argsort(keys, kind="stable")
        self._steps = steps[order]
        self._factor_starts = _run_starts(keys[order])
        leaf, column = np.divmod(keys[order][self._factor_starts], column_count)
        step_shares = nodes.share[self._steps] / nodes.share[nodes.parent[self._steps]]
        self._share = np.multiply.reduceat(step_shares, self._factor_starts)
        self._value = nodes.mean[leaf]
        self._cell = column * class_count + nodes.true_class[leaf]
        self._path_starts = _run_starts(leaf)
        self._path_lengths = np.diff(self._path_starts, append=len(leaf))
        points, weights = np.polynomial.legendre.leggauss((int(self._path_lengths.max()) + 1) // 2)
        self._quadrature = list(zip((points + 1) / 2, weights / 2, strict=True))

    def of(self, bins: IntVector) -> FloatMatrix:
        """`[column, class]` for the case with these bins."""
        turns = self._nodes.turns(bins[:, None])[:, 0]
        change = np.logical_and.reduceat(turns[self._steps], self._factor_starts) - self._share
        integral = np.zeros(len(change))
        for point, weight in self._quadrature:
            factors = self._share + point * change
            integral += (
                np.repeat(weight * np.multiply.reduceat(factors, self._path_starts), self._path_lengths) / factors
            )
        totals = np.bincount(self._cell, self._value * change * integral, self._shape[0] * self._shape[1])
        return totals.reshape(self._shape).astype(np.float64)


class PathChanges:
    """How far the splits on a column moved the mean, along each of a case's paths.

    This is one order of learning the columns where Shapley values average all. It depends on the leaves alone, so it
    is far quicker for many cases.
    """

    def __init__(self, nodes: FlatTrees, column_count: int, class_count: int) -> None:
        from scipy.sparse import csr_array

        leaf, step = nodes.paths
        cells = nodes.column[nodes.parent[step]] * class_count + nodes.true_class[step]
        self._cells, cells = np.unique(cells, return_inverse=True)
        moves = nodes.mean[step] - nodes.mean[nodes.parent[step]]
        shape = (len(nodes.parent), len(self._cells))
        table = csr_array((moves, (leaf, cells)), shape=shape)
        self._table = table.toarray() if shape[1] <= _MOST_DENSE_CELLS else table
        self._first_leaves = nodes.first_leaves.astype(np.int32)
        self._shape = (column_count, class_count)

    def of(self, leaves: IntMatrix) -> FloatMatrix:
        """`[column, class, case]`, from each case's leaf in each tree."""
        from scipy.sparse import csr_array, issparse

        changes = np.zeros((self._shape[0] * self._shape[1], len(leaves)))
        trees = leaves.shape[1]
        for cases in blocks(len(leaves), max(1, _MOST_LEAVES_AT_ONCE // trees)):
            reached = (leaves[cases] + self._first_leaves).ravel()
            starts = np.arange(0, len(reached) + 1, trees, dtype=np.int32)
            shape = len(starts) - 1, self._table.shape[0]
            sums = csr_array((np.ones(len(reached)), reached, starts), shape=shape) @ self._table
            changes[self._cells, cases] = (sums.toarray() if issparse(sums) else sums).T
        return changes.reshape(*self._shape, len(leaves))


def _run_starts(ascending: IntVector) -> IntVector:
    return np.flatnonzero(np.diff(ascending, prepend=-1))


class Attribution:
    """A lookup belongs to its column. A cell needs all of its columns, so they share it equally."""

    def __init__(self, model: "Terms") -> None:
        self._model = model
        self._class_count = len(model.intercept)
        trees = [term for term in model.terms if isinstance(term, Tree)]
        self._nodes = FlatTrees(trees) if trees else None

    @cached_property
    def baseline(self) -> FloatVector:
        """Each class's score where every column's evidence is zero: with trees at their means and networks at rest."""
        start = self._model.intercept + sum(term.at_rest() for term in self._model.terms if isinstance(term, Network))
        if (nodes := self._nodes) is None:
            return start
        means = np.bincount(nodes.true_class[nodes.roots], nodes.mean[nodes.roots], self._class_count)
        return start + means

    def of_case(self, codes: Codes) -> FloatMatrix:
        """`[column, class]` for the one case in `codes`, with Shapley values for trees."""
        evidence = np.array([part[:, 0] for part in self._from_tables(codes)])
        return evidence if self._shapley is None else evidence + self._shapley.of(np.concatenate(codes))

    def by_column(self, codes: Codes) -> Iterator[FloatMatrix]:
        """`[class, case]` for each column in turn, with path changes for trees."""
        if self._paths is None or (forest := self._model.forest) is None:
            return self._from_tables(codes)
        return map(np.add, self._from_tables(codes), self._paths.of(forest.leaves(codes)))

    @cached_property
    def _paths(self) -> PathChanges | None:
        return None if self._nodes is None else PathChanges(self._nodes, len(self._model.columns), self._class_count)

    @cached_property
    def _shapley(self) -> ShapleyValues | None:
        return None if self._nodes is None else ShapleyValues(self._nodes, len(self._model.columns), self._class_count)

    def _from_tables(self, codes: Codes) -> Iterator[FloatMatrix]:
        lookups: list[list[Lookup]] = [[] for _ in codes]
        shares: list[list[FloatMatrix]] = [[] for _ in codes]
        for term in self._model.terms:
            if isinstance(term, Lookup):
                lookups[term.column].append(term)
            elif isinstance(term, Cells):
                share = term.scores(codes).T / len(term.columns)
                for column in term.columns:
                    shares[column].append(share)
            elif isinstance(term, Network):
                for column, share in term.shares(codes):
                    shares[column].append(share)
        for bins, column_lookups, shared in zip(codes, lookups, shares, strict=True):
            parts = [*(lookup.values.T.take(bins, axis=1) for lookup in column_lookups), *shared]
            yield reduce(np.add, parts) if parts else np.zeros((self._class_count, len(bins)))


class Terms(Protocol):
    """What attribution reads of a model."""

    @property
    def columns(self) -> tuple[Bins, ...]: ...

    @property
    def intercept(self) -> FloatVector: ...

    @property
    def terms(self) -> tuple[Term, ...]: ...

    @property
    def forest(self) -> Forest | None: ...
