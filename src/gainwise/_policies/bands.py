"""A policy of thresholds on one score."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gainwise._base.arrays import Amounts, FloatMatrix, FloatVector, IntVector
from gainwise._base.errors import quoted
from gainwise._core.cases import WeightedCases
from gainwise._core.gains import GainTable
from gainwise._core.inputs import Input, merged_inputs
from gainwise._core.limit_set import formula_inputs
from gainwise._core.welcome import Welcome
from gainwise._models.binning.bins import FIRST_BIN, Bins
from gainwise._models.source import Source
from gainwise._optimize.cell_search import Ladder
from gainwise._policies.cells import CellPolicy
from gainwise._policies.policy import Flip


@dataclass(frozen=True, eq=False, kw_only=True)
class Bands(CellPolicy):
    """Its cells are the bins of the source's one column. Neighbours with the same action make up a band."""

    bins: Bins
    rising: bool = True  # a higher score makes the second class likelier

    @classmethod
    def of(cls, table: GainTable, source: Source, bins: Bins, actions: Iterable[int]) -> Self:
        """`bins` are the source's own."""
        lowest, highest = source.probabilities([np.array([FIRST_BIN, bins.size - 1])] * len(source.inputs))[:, 1]
        fallbacks = tuple(range(len(table.actions)))
        return cls(table, bins=bins, actions=tuple(actions), fallbacks=fallbacks, rising=bool(highest >= lowest))

    @property
    def questions(self) -> Iterable[Input]:
        return [self.bins.input]

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        return merged_inputs([*self.questions, *formula_inputs(self.table, self.limits)])

    @property
    def description(self) -> str:
        return f"thresholds on {quoted(self.bins.name)}"

    def cells(self, amounts: Amounts, count: int) -> IntVector:
        return self.bins.of_values(amounts[self.bins.name])

    def cell_probabilities(self, source: Source) -> FloatMatrix:
        return source.probabilities([np.arange(self.bins.size)])

    def column_ranks(
        self, cells: IntVector, amounts: Amounts, welcome: Welcome | None
    ) -> Iterator[tuple[str, FloatVector]]:
        yield self.bins.name, np.ones(len(cells))

    def ladder(self, cases: WeightedCases) -> Ladder | None:
        """As the score moves toward a class, the actions move toward the one that suits that class best."""
        first, second = (cases.shares @ cases.table.realised(np.full(len(cases), c), cases.amounts) for c in (0, 1))
        return Ladder(
            FIRST_BIN, np.argsort(np.argsort(second - first if self.rising else first - second, kind="stable"))
        )

    def flips(self, amounts: Amounts) -> list[Flip]:
        """The nearest threshold on each side."""
        score = amounts[self.bins.name][0]
        bands = self.ranges()
        below = [Flip(None, "below", high, action) for _, high, action in bands if high is not None and high <= score]
        above = [Flip(None, "above", low, action) for low, _, action in bands if low is not None and low > score]
        return [*below[-1:], *above[:1]]

    def ranges(self) -> list[tuple[float | None, float | None, int]]:
        """Each band's lower edge, its upper edge, and its action."""
        bands = self.merged()
        ends = [None, *bands.bins.edges, None]
        return list(zip(ends, ends[1:], bands.actions[FIRST_BIN:], strict=False))

    def merged(self) -> Self:
        """With one bin for each band."""
        if self.bins.kind != "number":
            return self
        cuts = np.flatnonzero(np.diff(self.actions[FIRST_BIN:])).tolist()
        actions = (*self.actions[: FIRST_BIN + 1], *(self.actions[FIRST_BIN + at + 1] for at in cuts))
        return replace(self, bins=replace(self.bins, edges=tuple(self.bins.edges[at] for at in cuts)), actions=actions)
