"""What a policy's limits used and its overrides did, as sums that add up over chunks."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gainwise._base.arrays import FloatMatrix, IntVector
from gainwise._base.errors import quoted
from gainwise._base.sums import Sums
from gainwise._base.text import counted
from gainwise._core.cases import WeightedCases
from gainwise._core.expression import compute
from gainwise._core.limit_report import OverrideUse
from gainwise._core.limit_set import Limits
from gainwise._core.policy_tally import part_sums
from gainwise._policies.policy import Policy

_STEEP = 20
_NORMAL_95 = 1.96


def override_sums(policy: Policy, cases: WeightedCases) -> FloatMatrix:
    """By override, in cases: matched, changed, the cost and its square, and left open by a missing value.

    Each is added to those before it, so the costs add up. Gains are after prices, since what an override frees of a
    limit is used elsewhere. The gains are those of the true class where that is known; the charges are expected.
    """
    overrides = policy.limits.overrides
    amounts = cases.amounts
    rows = np.arange(len(cases))
    sums = np.zeros((len(overrides), 5))
    if not overrides or not len(cases):
        return sums
    weights = len(cases) * cases.shares
    for at, override in enumerate(overrides):
        unknown = np.broadcast_to(np.isnan(compute(override.condition, amounts)), len(cases))
        sums[at, [0, 4]] = weights @ override.matches(amounts, len(cases)), unknown.sum()
    for share, branch in policy.deterministic_parts():
        charges = branch.payoffs[0].expected(cases.probabilities, amounts) - cases.expected
        # A price that dwarfs the gains marks the edge of what is possible, and is not what the limit's room is worth.
        is_steep = np.abs(charges).mean() > _STEEP * np.abs(cases.expected).mean()
        values = cases.realised + (0 if is_steep else charges)
        stages = (branch.with_overrides(overrides[:count]) for count in range(len(overrides) + 1))
        for at, (before, after) in enumerate(pairwise(stage.choose(cases.probabilities, amounts) for stage in stages)):
            cost = weights * (values[rows, before] - values[rows, after])
            sums[at, 1:4] += share * np.array([weights @ (before != after), cost.sum(), cost @ cost])
    return sums


def override_uses(limits: Limits, sums: FloatMatrix, cases: float, *, observed: bool) -> tuple[OverrideUse, ...]:
    uses = []
    for override, (matched, changed, cost, squares, _) in zip(
        limits.overrides, (sums / (cases or 1)).tolist(), strict=True
    ):
        margin = _NORMAL_95 * (max(0.0, squares - cost**2) / (cases or 1)) ** 0.5 if observed else None
        uses.append(OverrideUse(override, matched, changed, cost, margin))
    return tuple(uses)


def gap_sentences(limits: Limits, sums: FloatMatrix) -> list[str]:
    return [
        f"The condition of {quoted(override.name)} lacks a value in {counted(int(gaps), 'case')}. "
        "Where that could change the action, such a case is not decided. "
        'Give it --otherwise, or add "or COLUMN is missing" to the condition.'
        for override, gaps in zip(limits.overrides, sums[:, 4], strict=True)
        if gaps
    ]


@dataclass(frozen=True, eq=False)
class PolicyTally(Sums):
    cases: int
    parts: FloatMatrix
    overrides: FloatMatrix

    @classmethod
    def of(cls, policy: Policy, cases: WeightedCases, actions: IntVector) -> PolicyTally:
        return cls(len(cases), part_sums(policy.limits, cases, actions), override_sums(policy, cases))
