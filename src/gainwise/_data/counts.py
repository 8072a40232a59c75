"""`--count`: a table whose rows each stand for several cases, read as if they were written out."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._data.cases import Cases, as_array
from gainwise._data.layout import Part

_MOST_CASES = 100_000_000


class Repeated:
    def __init__(self, chunks: Callable[[Sequence[str] | None], Iterator[Cases]], column: str, size: int) -> None:
        """`size` is the most rows in a part."""
        self._chunks = chunks
        self._column = column
        self._size = size
        total = 0.0
        for cases in chunks([column]):
            if (total := total + self._counts(cases).sum()) > _MOST_CASES:
                cure = "Divide them by a common factor and round them, which only widens the intervals."
                raise cases.error(column, None, f"the counts add up to over {_MOST_CASES:,}, the limit. {cure}")

    def parts(self, columns: Sequence[str] | None = None) -> Iterator[Part]:
        for cases in self._chunks(None if columns is None else [*columns, self._column]):
            if columns is None and len(cases.columns) == 1:
                raise cases.error(self._column, None, "there is nothing but counts. Add the columns that they count.")
            counts = self._counts(cases)
            total = int(counts.sum())
            ends = counts.cumsum()
            row_numbers = as_array(cases._row_numbers)
            frame = cases.frame.drop(self._column)
            for start in range(0, max(total, 1), self._size):
                rows = ends.searchsorted(np.arange(start, min(start + self._size, total)), side="right")
                yield Part(frame[rows], row_numbers[rows])

    def _counts(self, cases: Cases) -> FloatVector:
        counts = cases.numbers(self._column, needed_for="--count")
        if (wrong := (counts < 0) | (counts % 1 > 0)).any():
            complaint = "a count must be a whole number, 0 or more. For sampling weights, use --weight."
            raise cases.error(self._column, int(wrong.argmax()), complaint)
        return counts
