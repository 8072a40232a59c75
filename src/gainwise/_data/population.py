"""Cases that can be visited in chunks, wherever they lie."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Protocol, TypeVar, runtime_checkable

import numpy as np

from gainwise._base.arrays import IntVector
from gainwise._base.notes import progress
from gainwise._core.draws import uniform_draws
from gainwise._data.cases import Cases
from gainwise._data.kinds import Kind
from gainwise._data.table import Table

T = TypeVar("T")


@runtime_checkable
class Population(Protocol):
    """Cases that can be visited in chunks, on one machine or many. The functions passed in can be pickled.

    A case's position is its chunk's `start` plus its row there. Positions ascend, and samples and folds are drawn by
    them, so they must be the same in every pass that reads all the columns.
    """

    @property
    def names(self) -> Sequence[str]:
        """The columns."""

    def total(self, measure: Callable[[Cases], T], columns: list[str] | None) -> T:
        """The sum of `measure` over the chunks, which need hold only these columns; all of them for None."""

    def stream(self, measure: Callable[[Cases], T]) -> Iterator[T]:
        """`measure` of each chunk, in order, without holding them all."""

    def keep(self, choose: Callable[[Cases], IntVector] | None) -> tuple[Cases, IntVector]:
        """The rows that `choose` picks from each chunk, together, and their positions; all rows for None."""

    def kind(self, column: str) -> Kind:
        """What a column holds, judged on all the cases."""


@dataclass(frozen=True)
class TablePopulation:
    source: Table

    @property
    def names(self) -> Sequence[str]:
        return self.source.columns

    def total(self, measure: Callable[[Cases], T], columns: list[str] | None) -> T:
        return reduce(operator.add, self.stream(measure, columns))

    def stream(self, measure: Callable[[Cases], T], columns: list[str] | None = None) -> Iterator[T]:
        for cases in self.source.chunks(columns):
            progress("Reading cases", cases.start + len(cases))
            yield measure(cases)

    def keep(self, choose: Callable[[Cases], IntVector] | None) -> tuple[Cases, IntVector]:
        if choose is None:
            return (cases := self.source.read()), np.arange(len(cases))
        parts, positions = zip(
            *self.stream(lambda chunk: (chunk.take(rows := choose(chunk)), chunk.start + rows)), strict=True
        )
        return Cases.joined(parts), np.concatenate(positions)

    def kind(self, column: str) -> Kind:
        return self.source.kind(column)


def random_rows(rate: float, cases: Cases) -> IntVector:
    """For `keep`: each row with this chance."""
    return np.flatnonzero(uniform_draws(~3, cases.start + np.arange(len(cases))) < rate)
