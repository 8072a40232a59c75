"""A small neural network as a term of a model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector, blocks

F = TypeVar("F", np.float32, np.float64)

_OUTPUT_BITS = 12
_BLOCK_ROWS = 2_048
_ONE_THREAD = 2**18  # multiplications; OpenBLAS shares a larger product among threads


class Signal(NamedTuple):
    """A number for each of a column's bins. It is 0 for a typical case, and where there is no evidence."""

    column: int
    values: FloatVector


@dataclass(frozen=True, eq=False)
class Network:
    """Scores are `max(0, signals @ weights + biases) @ outputs`.

    A fitted network's numbers lie on a binary grid, so its sums are exact in any order and on any engine.
    """

    signals: tuple[Signal, ...]
    weights: FloatMatrix  # [signal, unit]
    biases: FloatVector
    outputs: FloatMatrix  # [unit, class]

    @classmethod
    def trimmed(
        cls, signals: Sequence[Signal], weights: FloatMatrix, biases: FloatVector, outputs: FloatMatrix
    ) -> "Network":
        """Without the units and signals that make no difference."""
        outputs = on_grid(outputs, _OUTPUT_BITS)
        units = outputs.any(axis=1) & (weights.any(axis=0) | (biases > 0))
        used = np.flatnonzero(weights[:, units].any(axis=1))
        return cls(tuple(signals[at] for at in used.tolist()), weights[used][:, units], biases[units], outputs[units])

    def scaled(self, factor: float) -> "Network":
        return replace(self, outputs=on_grid(self.outputs * factor, _OUTPUT_BITS))

    def scores(self, codes: Sequence[IntVector]) -> FloatMatrix:
        scores = np.empty((len(codes[0]), self.outputs.shape[1]))
        for rows in blocks(len(scores), _BLOCK_ROWS):
            units = product(read(self.signals, [column[rows] for column in codes]), self.weights)
            units += self.biases
            scores[rows] = product(np.maximum(units, 0, out=units), self.outputs)
        return scores

    def at_rest(self) -> FloatVector:
        """The scores where every signal is 0."""
        return np.maximum(self.biases, 0) @ self.outputs

    def shares(self, codes: Sequence[IntVector]) -> Iterator[tuple[int, FloatMatrix]]:
        """Each column that is read, and its part `[class, case]` of the change from rest, by integrated gradients.

        On the straight way from rest to a case, a column counts through a unit for as long as that unit is above 0.
        """
        signals = read(self.signals, codes)
        moves = product(signals, self.weights)
        changes = np.maximum(moves + self.biases, 0) - np.maximum(self.biases, 0)
        active = np.divide(changes, moves, out=np.tile(1.0 * (self.biases > 0), (len(moves), 1)), where=moves != 0)
        columns = np.array([signal.column for signal in self.signals])
        for column in np.unique(columns).tolist():
            inflow = product(signals[:, columns == column], self.weights[columns == column])
            yield column, product(inflow * active, self.outputs).T


def read(signals: Sequence[Signal], codes: Sequence[IntVector]) -> FloatMatrix:
    """`[case, signal]`."""
    found = np.empty((len(signals), len(codes[0])))
    for row, (column, values) in zip(found, signals, strict=True):
        row[:] = values.take(codes[column])
    return found.T


def on_grid(values: NDArray[np.floating[Any]], bits: int) -> FloatMatrix:
    """Rounded to this many binary places."""
    return np.round(values.astype(np.float64) * 2.0**bits) / 2.0**bits + 0.0


def product(left: NDArray[F], right: NDArray[F]) -> NDArray[F]:
    """`left @ right`, in pieces that each run on one thread, so that the number of threads cannot change a digit."""
    result = np.empty((len(left), right.shape[1]), dtype=left.dtype)
    for rows in blocks(len(left), max(_ONE_THREAD // max(right.size, 1), 1)):
        np.matmul(left[rows], right, out=result[rows])
    return result
