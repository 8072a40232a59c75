"""The one decision: take the action with the highest expected gain; ties go to the one listed first."""

import threading
from itertools import combinations

import numpy as np

from gainwise._base.arrays import Amounts, FloatMatrix, IntVector, amounts_at, for_each_block
from gainwise._core.expression import compute
from gainwise._core.overrides import closed_actions
from gainwise._core.payoffs import Payoffs, side_by_side

# An action's expected gain is trusted to this share of the terms that it sums. Actions whose ranges overlap tie.
TIE_TOLERANCE = 1e-12
_PROHIBITIVE = 1e3  # times the size of any case's two best actions
_MOST_PAIRED = 3  # actions: up to here, there are fewer pairs of them than ends of their ranges
_MOST_GLANCED = 20_000


class NotProbabilitiesError(Exception):
    """Some row in this block is not a probability distribution."""

    def __init__(self, rows: slice) -> None:
        self.rows = rows


def best_actions(
    probabilities: FloatMatrix, gains: Payoffs, amounts: Amounts, *, sum_tolerance: float | None = None
) -> IntVector:
    """Each case's best action. With `sum_tolerance`, checks the probabilities in the same pass."""
    if probabilities.ndim == 3:
        return best_actions(side_by_side(probabilities), gains.by_own_outcomes, amounts)
    constants = gains.constants
    last = gains.constants.shape[1] - 1
    # Actions as rows keep every step on contiguous memory; a row of ones yields each case's total.
    slack = slack_of(constants)
    tops = (constants + slack).T
    bottoms = (constants - slack).T
    paired = last < _MOST_PAIRED and not gains.formulas and not gains.overrides
    forms = [tops[a] - bottoms[b] for a, b in combinations(range(last + 1), 2)] if paired else [tops[:-1], bottoms[1:]]
    stacked = np.vstack(forms if sum_tolerance is None else [*forms, np.ones(len(constants))])
    actions = np.empty(len(probabilities), dtype=np.min_scalar_type(last + 1))
    scratch = threading.local()

    def decide(rows: slice) -> None:
        block = probabilities[rows]
        # Fresh memory for each block can cost more than the arithmetic. A thread's first block is its longest.
        if not hasattr(scratch, "product"):
            scratch.product = np.empty((len(stacked), len(block)))
        with np.errstate(invalid="ignore", over="ignore"):
            product = np.matmul(stacked, block.T, out=scratch.product[:, : len(block)])
        totals = product[-1]
        if sum_tolerance is not None and not (
            block.min() >= 0 and totals.min() >= 1 - sum_tolerance and totals.max() <= 1 + sum_tolerance
        ):
            raise NotProbabilitiesError(rows)
        if paired:
            _first_unbeaten(product[: len(forms)], actions[rows])
            return
        highs = product[:last]
        lows = product[last : 2 * last]
        for c, a, formula in gains.formulas:
            cell = compute(formula, amounts_at(amounts, rows))
            term = block[:, c] * cell
            room = TIE_TOLERANCE * (block[:, c] + TIE_TOLERANCE) * np.abs(cell)
            if a < last:
                highs[a] += term + room
            if a:
                lows[a - 1] += term - room
        if gains.overrides:
            closed = closed_actions(gains.overrides, amounts_at(amounts, rows), last + 1, len(block))
            highs[closed[:-1]] = lows[closed[1:]] = -np.inf
        first_best(highs, lows, actions[rows])

    for_each_block(decide, len(probabilities))
    return actions


def slack_of(cells: FloatMatrix) -> FloatMatrix:
    """By class and action: times the probabilities, how far each expected gain may be off.

    A cell counts as far as its class is likely, so a huge one cannot make other actions tie.
    """
    sizes = np.abs(cells)
    slack: FloatMatrix = TIE_TOLERANCE * (sizes + TIE_TOLERANCE * sizes.sum(axis=0))
    return slack


def working_scale(values: FloatMatrix) -> float:
    """Of `values[case, action]`: the largest size, leaving aside a penalty that only keeps an action from use."""
    largest = float(max(values.max(initial=0), -values.min(initial=0)))
    if values.shape[1] == 2 or not len(values):
        return largest
    contenders = np.sort(values[:: 1 + len(values) // _MOST_GLANCED], axis=1)[:, -2:]
    return min(largest, _PROHIBITIVE * float(np.abs(contenders).max()) or largest)


def _first_unbeaten(leads: FloatMatrix, out: IntVector) -> None:
    """Of two or three actions. Each pair has a row: the top of the earlier's range less the bottom of the later's."""
    behind = leads < 0
    if len(behind) == 1:
        out[:] = behind[0].view(np.uint8)
    else:
        first = behind[0] | behind[1]
        np.add(first.view(np.uint8), (first & behind[2]).view(np.uint8), out=out)


def first_best(highs: FloatMatrix, lows: FloatMatrix, out: IntVector) -> None:
    """Count the leading actions that fall short of another, which is far quicker than argmax.

    The rows hold the top of each action's range but the last's, and the bottom of each but the first's.
    """
    good_enough = lows.max(axis=0) if len(lows) > 1 else lows[0]
    behind = highs[0] < good_enough
    out[:] = behind
    for row in highs[1:]:
        behind &= row < good_enough
        out += behind
