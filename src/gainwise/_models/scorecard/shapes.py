"""The shapes that a scorecard may give a column, as directions in which its bins' scores can move together."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, UNSEEN_BIN
from gainwise._models.binning.placement import EVEN_BINS, Column, even_gaps

_BENDS = 3
_WALK_SCALE = 3.0  # so that the slowest bend is about half as large as the line
_OUTLYING = 3.0  # standard deviations
_BREAK_LENGTH = 0.1  # a break may jump as far as the curve may wander over this share of the cases


class Shape(IntEnum):
    LINE = 0
    BEND = 1  # the slowest departures from the line
    DETAIL = 2
    LEVEL = 3  # a category, or being missing


@dataclass(frozen=True, eq=False)
class ShapeBasis:
    """A sparse matrix from coefficients to a column's bins' scores, and each coefficient's shape."""

    bins: IntVector
    coefficients: IntVector
    entries: FloatVector
    shapes: IntVector


def shaped(fine: Column) -> tuple[Column, ShapeBasis]:
    """A column in the scorecard's bins, and its basis."""
    if not fine.has_scale:
        levels = np.flatnonzero(fine.sizes)
        return fine, _basis(np.empty((0, 0)), levels[levels != UNSEEN_BIN] if len(levels) > 1 else levels[:0])
    column = fine.coarsened(np.union1d(even_gaps(fine.sizes[FIRST_BIN:], EVEN_BINS), fine.breaks))
    shares = column.sizes[FIRST_BIN:] / column.sizes[FIRST_BIN:].sum()
    curves = _curves(straight_line(column.centres, shares), shares, column.breaks)
    return column, _basis(curves, np.array([MISSING_BIN] if column.sizes[MISSING_BIN] else [], dtype=np.intp))


def straight_line(means: FloatVector, shares: FloatVector) -> FloatVector:
    """The bins' values in standard deviations, with outliers drawn in."""
    for _ in range(2):
        means = np.clip(_standard(means, shares), -_OUTLYING, _OUTLYING)
    return _standard(means, shares)


def _standard(values: FloatVector, shares: FloatVector) -> FloatVector:
    values = values - (values * shares).sum()
    standard: FloatVector = values / max(float(np.sqrt((values**2 * shares).sum())), 1e-150)
    return standard


def _curves(line: FloatVector, shares: FloatVector, breaks: IntVector) -> FloatMatrix:
    """The line, then the principal components of a random walk about it, slowest first."""
    steps = (shares[:-1] + shares[1:]) / 2
    steps[breaks] += _BREAK_LENGTH
    walk = np.tri(len(shares), len(steps), -1) * np.sqrt(steps)
    for direction in (np.ones(len(shares)), line):
        walk -= np.outer(direction, (direction * shares) @ walk)
    _, turns = np.linalg.eigh((walk.T * shares) @ walk)
    components = walk @ turns[:, :0:-1]
    # Rounding and a fixed sign hide the differences between linear algebra libraries.
    components = np.round(components * np.where(components[0] < 0, -1, 1), 6)
    return np.column_stack([line, _WALK_SCALE * components])


def _basis(curves: FloatMatrix, levels: IntVector) -> ShapeBasis:
    bins, coefficients = np.indices(curves.shape).reshape(2, -1)
    rank = np.arange(curves.shape[1])
    shapes = np.where(rank == 0, Shape.LINE, np.where(rank <= _BENDS, Shape.BEND, Shape.DETAIL))
    return ShapeBasis(
        np.concatenate([FIRST_BIN + bins, levels]),
        np.concatenate([coefficients, len(rank) + np.arange(len(levels))]),
        np.concatenate([curves.ravel(), np.ones(len(levels))]),
        np.concatenate([shapes, np.full(len(levels), Shape.LEVEL)]),
    )
