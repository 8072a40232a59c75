"""The pieces that a model adds up. Each gives a score per class from some columns' bins."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import polars as pl

from gainwise._base.arrays import FloatMatrix, IntMatrix, IntVector
from gainwise._models.network.network import Network

# For each of a model's columns, each case's bin.
Codes: TypeAlias = Sequence[IntVector]


@dataclass(frozen=True, eq=False)
class Lookup:
    """One column's table: `values[bin, class]`."""

    column: int
    values: FloatMatrix

    def scaled(self, factor: float) -> "Lookup":
        return replace(self, values=self.values * factor)


@dataclass(frozen=True, eq=False)
class Cells:
    """A table over several columns: a case whose bins equal `keys[i]` scores `values[i]`, and any other scores 0."""

    columns: tuple[int, ...]
    keys: IntMatrix
    values: FloatMatrix

    def scaled(self, factor: float) -> "Cells":
        return replace(self, values=self.values * factor)

    def positions(self, codes: Codes) -> IntVector:
        """Each case's row in `keys`, or -1."""
        cases = _frame([codes[column] for column in self.columns])
        cells = _frame(list(self.keys.T)).with_row_index("cell")
        found = cases.join(cells, on=cases.columns, how="left", maintain_order="left")
        return found["cell"].cast(pl.Int64).fill_null(-1).to_numpy()

    def scores(self, codes: Codes) -> FloatMatrix:
        return np.vstack([self.values, np.zeros(self.values.shape[1])])[self.positions(codes)]


@dataclass(frozen=True)
class Split:
    """A case goes left if FIRST_BIN <= its bin <= `up_to`, or its bin is in `also`.

    A child is a later split's position, or `~leaf` (so negative).
    """

    column: int
    up_to: int
    also: tuple[int, ...]
    left: int
    right: int


@dataclass(frozen=True)
class Tree:
    """Adds its leaf's value to one class's score. The first split is the root, and there is at least one."""

    true_class: int
    splits: tuple[Split, ...]
    leaves: tuple[float, ...]
    leaf_shares: tuple[float, ...]  # of the training cases, for explanations

    def scaled(self, factor: float) -> "Tree":
        return replace(self, leaves=tuple(value * factor for value in self.leaves))


MAX_LEAVES = 32

Term: TypeAlias = Lookup | Cells | Tree | Network


def _frame(columns: Codes) -> pl.DataFrame:
    return pl.DataFrame({str(position): codes.astype(np.uint32) for position, codes in enumerate(columns)})
