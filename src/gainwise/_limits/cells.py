"""The best action for each of a few cells, such as a tree's leaves, within limits: a multiple-choice knapsack."""

from collections.abc import Sequence

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector

_BEAM = 20_000
_DIGITS = 9  # so that the last digits of a sum, which differ between processors, choose nothing


def best_cell_actions(gains: FloatMatrix, loads: Sequence[FloatMatrix], bounds: FloatVector) -> IntVector | None:
    """None if no choice was found that keeps the limits. The matrices are by cell and action.

    A beam search takes the cells in turn, and ranks partial choices by their gain less their usage at the linear
    programme's prices. It is exact while the choices fit the beam, as those of 9 cells and 3 actions do. HiGHS's
    integer solver is no substitute, since it sometimes prints to standard output.
    """
    from scipy.optimize import linprog

    cells, actions = gains.shape
    gains = np.round((gains - gains.max(axis=1, keepdims=True)) / (np.ptp(gains, axis=1).max() or 1), _DIGITS)
    scales = np.array([np.abs(load).max() or 1 for load in loads])
    usage, room = np.stack(loads, axis=2) / scales, bounds / scales + 10.0**-_DIGITS
    one_each = np.kron(np.eye(cells), np.ones(actions))
    relaxed = linprog(-gains.ravel(), usage.reshape(gains.size, -1).T, room, one_each, np.ones(cells))
    if relaxed.x is None:
        return None
    priced = gains + usage @ relaxed.ineqlin.marginals
    least_to_come = usage.min(axis=1).sum(axis=0) - usage.min(axis=1).cumsum(axis=0)
    choices, used, scores = np.zeros((1, 0), dtype=np.intp), np.zeros((1, len(loads))), np.zeros(1)
    for cell in range(cells):
        parent, action = np.divmod(np.arange(len(scores) * actions), actions)
        used, scores = used[parent] + usage[cell, action], scores[parent] + priced[cell, action]
        kept = np.flatnonzero((used + least_to_come[cell] <= room).all(axis=1))
        kept = np.sort(kept[np.argsort(-scores[kept].round(_DIGITS), kind="stable")[:_BEAM]])
        choices, used, scores = np.column_stack([choices[parent[kept]], action[kept]]), used[kept], scores[kept]
    return choices[gains[np.arange(cells), choices].sum(axis=1).round(_DIGITS).argmax()] if len(choices) else None
