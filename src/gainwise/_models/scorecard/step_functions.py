"""The step function of a few steps and a simple trend that is nearest to given values, by weighted least squares."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from gainwise._base.arrays import FloatVector, IntVector

Trend: TypeAlias = Literal["rising", "falling", "peak", "valley"]


def with_trend(values: FloatVector, weights: FloatVector, trends: Sequence[Trend]) -> FloatVector:
    """The nearest values that follow one of the trends."""
    fits = (fit for trend in trends for fit in _candidates(values, weights, trend))
    return min(fits, key=lambda fit: float(weights @ (fit - values) ** 2))


def _candidates(values: FloatVector, weights: FloatVector, trend: Trend) -> list[FloatVector]:
    from scipy.optimize import isotonic_regression

    def part(rows: slice, rising: bool) -> FloatVector:
        fit: FloatVector = isotonic_regression(values[rows], weights=weights[rows], increasing=rising).x
        return fit

    if trend in ("rising", "falling") or len(values) < 3:
        return [part(slice(None), trend in ("rising", "peak"))]
    # The best turn is at a local extreme of the values.
    rises = np.diff(values if trend == "peak" else -values) >= 0
    turns = np.flatnonzero(np.append(True, rises) & np.append(~rises, True)).clip(1)
    return [np.append(part(slice(at), trend == "peak"), part(slice(at, None), trend != "peak")) for at in turns]


def best_steps(
    values: FloatVector, weights: FloatVector, sizes: FloatVector, most: int, smallest: float, prices: FloatVector
) -> IntVector:
    """Each value's step, numbered from 0, by dynamic programming.

    It minimises half the squared error plus the price at each step's start, among steps whose `sizes` reach `smallest`.
    """
    weight, total, size = (np.append(0, np.cumsum(summed)) for summed in (weights, weights * values, sizes))
    # `worth[start, stop]` of making that range one step.
    worth = (total - total[:, None]) ** 2 / np.maximum(weight - weight[:, None], 1e-12) / 2
    worth[:-1] -= prices[:, None]
    worth[size - size[:, None] < max(smallest, 1e-12)] = -np.inf
    best = worth[0]
    starts = []
    totals = [worth[0, -1]]
    for _ in range(min(most, len(values)) - 1):
        options = best[:, None] + worth
        starts.append(options.argmax(axis=0))
        best = options.max(axis=0)
        totals.append(best[-1])
    steps = np.zeros(len(values), dtype=np.intp)
    stop = len(values)
    for start in reversed(starts[: int(np.argmax(totals))]):
        stop = start[stop]
        steps[stop:] += 1
    return steps
