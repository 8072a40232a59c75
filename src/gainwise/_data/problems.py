"""What is wrong with some of the cases, kept by row so that the other cases can still be decided."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import BoolVector
from gainwise._base.errors import quoted
from gainwise._base.refusals import Check


@dataclass(frozen=True, eq=False)
class CaseProblem:
    column: str | None
    rows: BoolVector
    cause: str  # the same for every row, and without a case's values, since it may be logged
    cure: str = ""
    detail: Callable[[int], str] | None = None  # for one row, in place of the cause and the cure
    check: Check | None = None  # the one that --accept can overrule

    @property
    def summary(self) -> str:
        return self.cause if self.column is None else f"{quoted(self.column)}: {self.cause}"

    def complaint(self, row: int) -> str:
        return f"{self.cause}. {self.cure}".strip() if self.detail is None else self.detail(row)


def rows_of(problems: Iterable[CaseProblem], count: int) -> BoolVector:
    """The cases that have any of the problems."""
    rows = np.zeros(count, dtype=bool)
    for problem in problems:
        rows |= problem.rows
    return rows
