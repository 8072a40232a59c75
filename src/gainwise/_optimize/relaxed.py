"""The most that some cases can be expected to earn within limits, if a case may be split between actions.

That is smooth in the gains and the bounds, so small differences between two problems are not lost in rounding.
"""

from dataclasses import replace

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._core.cases import WeightedCases
from gainwise._core.gains import GainTable
from gainwise._core.kernel import best_actions, working_scale
from gainwise._core.limit_report import RangeUse
from gainwise._core.limit_set import Limits
from gainwise._core.regret import range_uses
from gainwise._optimize.allotment import Batch

MOST_FOR_RANGES = 20_000
_POINTS = 65
_POINTS_WITH_LIMITS = 13


def best_sharing(cases: WeightedCases, limits: Limits, met_by: IntVector | None = None) -> FloatMatrix | None:
    """Each case's chance of each action; None if the limits conflict. They give way to admit the actions `met_by`."""
    cases = replace(cases, truth=None)
    weights = len(cases) * cases.shares
    limits = limits.on(cases)
    if limits.constraints:
        values = np.maximum(cases.expected.T, -working_scale(cases.expected), order="C") * weights
        sizes = [
            len(cases) * (1 if x.true_class is None else cases.class_shares[x.true_class]) for x in limits.constraints
        ]
        quotas: FloatVector = limits.bounds * sizes
        batch = Batch(cases, values, limits.constraints, quotas, np.empty(0), limits.closed_to(cases), weights)
        mix, pools = batch.optimum()
        if not mix.gain_weight and met_by is not None:
            mix, pools = replace(batch, quotas=np.maximum(quotas, batch.used(met_by)) + batch.rounding).optimum()
        if not mix.gain_weight:
            return None
        return np.asarray((mix.counts / mix.counts.sum(axis=1, keepdims=True))[pools])
    actions = best_actions(cases.probabilities, cases.table.under(limits.overrides), cases.amounts)
    return np.asarray(np.eye(len(cases.table.actions))[actions])


def mean_gain(cases: WeightedCases, chances: FloatMatrix) -> float:
    return float(cases.shares @ np.einsum("na,na->n", chances, cases.expected))


def ranges_on(cases: WeightedCases, limits: Limits, actions: IntVector) -> tuple[RangeUse, ...]:
    """The rule made for a value keeps the same limits and overrides. `actions` are those that the rule gave."""
    if not cases.table.ranges or not len(cases):
        return ()
    rows = slice(None, None, -(-len(cases) // MOST_FOR_RANGES))
    cases = cases.take(rows)
    actions = actions[rows]
    # Exact limits may admit no split at all on a sample; the rule's own actions then stand for the best.
    chosen = best_sharing(cases, limits, actions)
    chances = np.eye(len(cases.table.actions))[actions] if chosen is None else chosen

    def regret(table: GainTable) -> float:
        known = replace(cases, table=table)
        best = best_sharing(known, limits, actions)
        kept = mean_gain(known, chances)
        lead = 0.0 if best is None else mean_gain(known, best) - kept
        return 0.0 if lead < 1e-9 * abs(kept) else lead

    return range_uses(cases.table, regret, _POINTS_WITH_LIMITS if limits.constraints else _POINTS)
