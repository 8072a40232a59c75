"""`fit`: a DataFrame as the population that large fits sample and sum over."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import TypeVar

import numpy as np
import polars as pl

from gainwise._base.arrays import IntVector
from gainwise._data.cases import Cases
from gainwise._data.kinds import Census, Kind
from gainwise.spark._partitions import NAME, Partitions

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class SparkPopulation:
    cases: Partitions

    @property
    def names(self) -> list[str]:
        return self.cases.names

    def total(self, measure: Callable[[Cases], T], columns: list[str] | None) -> T:
        cases = self.cases.only(self.names if columns is None else columns)
        return cases.total(lambda chunks: reduce(operator.add, map(measure, chunks)))

    def stream(self, measure: Callable[[Cases], T]) -> Iterator[T]:
        return self.cases.only(self.names).stream(measure)

    def keep(self, choose: Callable[[Cases], IntVector] | None) -> tuple[Cases, IntVector]:
        def chosen(chunk: Cases) -> tuple[pl.DataFrame, IntVector]:
            rows = np.arange(len(chunk)) if choose is None else choose(chunk)
            return chunk.frame if choose is None else chunk.take(rows).frame, chunk.start + rows

        frames, positions = zip(*self.stream(chosen), strict=True)
        name = NAME if choose is None else f"the sample of {NAME}"
        return Cases(pl.concat(frames, rechunk=True), name), np.concatenate(positions)

    def kind(self, column: str) -> Kind:
        return self._no_rows.declared_kind(column) or self._censuses[self.cases.find(column)].kind

    @cached_property
    def _no_rows(self) -> Cases:
        return self.cases.head(0)

    @cached_property
    def _censuses(self) -> dict[str, Census]:
        """What each column of text holds, found in one pass."""
        names = self._no_rows.frame.select(pl.col(pl.String)).columns
        # An array of objects adds up element by element.
        found = self.total(lambda cases: np.array([cases.census(name) for name in names], dtype=object), names)
        return dict(zip(names, found, strict=True))
