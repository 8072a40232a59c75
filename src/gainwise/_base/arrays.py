"""Names for the array shapes that the layers pass to each other."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gainwise._base.threads import in_threads, thread_count

FloatVector: TypeAlias = NDArray[np.float64]
FloatMatrix: TypeAlias = NDArray[np.float64]
IntVector: TypeAlias = NDArray[np.integer[Any]]
IntMatrix: TypeAlias = NDArray[np.integer[Any]]
BoolVector: TypeAlias = NDArray[np.bool_]
Rows: TypeAlias = slice | IntVector | BoolVector

# The columns that a policy and its gains read, one number per case. Empty for a plain table of numbers.
Amounts: TypeAlias = Mapping[str, FloatVector]

# Small enough that a block's working arrays stay in the processor's cache.
BLOCK_ROWS = 16_384
_MOST_THREADS = 4
_FEWEST_FOR_A_THREAD = 500_000


def blocks(rows: int, size: int = BLOCK_ROWS) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def for_each_block(work: Callable[[slice], None], rows: int) -> None:
    """Very many rows are shared among a few threads, in runs. The earliest run's error is the one raised."""
    threads = min(thread_count(), _MOST_THREADS, rows // _FEWEST_FOR_A_THREAD)

    # With longer blocks, threads wait less for Python's lock.
    size = BLOCK_ROWS if threads < 2 else 2 * BLOCK_ROWS

    def run(span: slice) -> None:
        for start in range(span.start, span.stop, size):
            work(slice(start, min(start + size, span.stop)))

    if threads < 2:
        run(slice(0, rows))
    else:
        list(in_threads(run, blocks(rows, -(-rows // threads))))


def amounts_at(amounts: Amounts, rows: Rows) -> Amounts:
    return {name: values[rows] for name, values in amounts.items()}


def compact(values: FloatVector) -> NDArray[Any]:
    """In single precision, if that changes no value."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return single if np.array_equal(single, values, equal_nan=True) else values


def drained(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """The parts end to end. The list is emptied on the way, so that no part is held twice."""
    if len(parts) == 1:
        return parts.pop()
    end = sum(map(len, parts))
    whole = np.empty((end, *parts[0].shape[1:]), dtype=np.result_type(*{part.dtype for part in parts}))
    while parts:
        part = parts.pop()
        whole[end - len(part) : end] = part
        end -= len(part)
    return whole


def sums_by(labels: IntVector, values: FloatMatrix, count: int = 0) -> FloatMatrix:
    """The sum of the rows that have each label."""
    return np.column_stack([np.bincount(labels, column, count) for column in values.T])
