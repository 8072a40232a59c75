"""What a policy's limits used and its overrides did, as sums that add up over chunks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gainwise._base.arrays import FloatMatrix, IntVector, blocks
from gainwise._base.errors import quoted
from gainwise._base.text import counted, percent
from gainwise._decision.cases import WeightedCases
from gainwise._decision.constraints import Limits
from gainwise._decision.expression import compute
from gainwise._decision.kernel import best_actions
from gainwise._decision.limit_report import LimitReport, LimitUse, OverrideUse
from gainwise._decision.payoffs import Payoffs
from gainwise._decision.policy import BayesPolicy, Policy, with_overrides
from gainwise._decision.stated_limits import GroupRatio, StatedLimit

_MOST_PARTS = 4
_NORMAL_95 = 1.96


def part_sums(limits: Limits, cases: WeightedCases, actions: IntVector) -> FloatMatrix:
    """By limit and part, in cases: the weights are scaled to average one."""
    sums = np.zeros((len(limits.each), _MOST_PARTS))
    for rows in blocks(len(cases) if limits.has_stated else 0, 100_000):
        some, known = cases.take(rows), dict[object, float]()
        weighed = some.membership * (len(cases) * cases.shares[rows, None])
        for at, limit in enumerate(limits.each):
            for place, part in enumerate(limit.parts):
                # A ratio's pairs share their groups' parts.
                if (key := (part.constants.tobytes(), part.formulas)) not in known:
                    known[key] = float((weighed * part.of_actions(actions[rows], some.amounts)).sum())
                sums[at, place] += known[key]
    return sums


def in_own_units(report: LimitReport, sums: FloatMatrix, cases: float) -> LimitReport:
    """From uses and prices as the programme has them. `sums` are those of `part_sums`."""
    uses = tuple(
        replace(use, used=use.limit.measured(own, cases), price=use.limit.own_price(use.price, own))
        if use.limit.parts
        else use
        for use, own in zip(report.uses, sums, strict=True)
    )
    return replace(report, uses=uses, sentences=(*_group_shares(uses, sums), *report.sentences))


def _group_shares(uses: Sequence[LimitUse], sums: FloatMatrix) -> list[str]:
    """A ratio can be met by treating everyone worse, so the shares behind it are shown."""
    found: dict[str, dict[str, float]] = {}
    for use, own in zip(uses, sums, strict=True):
        if isinstance(limit := use.limit, GroupRatio) and own[1]:
            found.setdefault(limit.subject, {})[limit.groups[limit.pair[0]]] = own[0] / own[1]
    return [
        f"The shares behind {subject}: {', '.join(f'{quoted(name)} {percent(x)}' for name, x in shares.items())}."
        for subject, shares in found.items()
    ]


def ratio_caveats(limits: Limits) -> list[str]:
    return [
        f"The ratio makes a case's action depend on its {quoted(column)}, even if the model ignores that column. "
        "That is unlawful in some fields, such as US lending."
        for column in dict.fromkeys(limit.column for limit in limits.each if isinstance(limit, GroupRatio))
    ]


def measured_uses(limits: Limits, sums: FloatMatrix, cases: float) -> tuple[LimitUse, ...]:
    """Of the limits that are stated in the language, without prices."""
    pairs = zip(limits.each, sums, strict=True)
    uses = tuple(LimitUse(x, x.measured(own, cases), 0.0) for x, own in pairs if isinstance(x, StatedLimit))
    return LimitReport(uses).stated


def came_to(uses: Sequence[LimitUse]) -> str:
    return "; ".join(
        f"{quoted(use.limit.text)} came to {use.limit.shown(use.used)}{'' if use.is_kept else ', past its bound'}"
        for use in uses
    )


def override_sums(policy: Policy, cases: WeightedCases) -> FloatMatrix:
    """By override, in cases: matched, changed, the cost and its square, and left open by a missing value.

    Each is added to those before it, so the costs add up. Gains are after prices, since what an override frees of a
    limit is used elsewhere. The gains are those of the true class where that is known; the charges are expected.
    """
    overrides, amounts, each = policy.limits.overrides, cases.amounts, np.arange(len(cases))
    sums = np.zeros((len(overrides), 5))
    if not overrides or not len(cases):
        return sums
    weights = len(cases) * cases.shares
    for at, override in enumerate(overrides):
        unknown = np.broadcast_to(np.isnan(compute(override.condition, amounts)), len(cases))
        sums[at, [0, 4]] = weights @ override.matches(amounts, len(cases)), unknown.sum()
    luck = cases.table.expected(cases.membership - cases.probabilities, amounts)
    for share, payoffs, stages in _stages(policy, cases):
        values = payoffs.expected(cases.probabilities, amounts) + luck
        for at, (before, after) in enumerate(pairwise(stages)):
            cost = weights * (values[each, before] - values[each, after])
            sums[at, 1:4] += share * np.array([weights @ (before != after), cost.sum(), cost @ cost])
    return sums


def _stages(policy: Policy, cases: WeightedCases) -> Iterator[tuple[float, Payoffs, list[IntVector]]]:
    """For each branch: its share, its priced gains, and its actions under no override, the first, the first two..."""
    overrides, probabilities, amounts = policy.limits.overrides, cases.probabilities, cases.amounts
    firsts = [overrides[:count] for count in range(len(overrides) + 1)]
    if not isinstance(policy, BayesPolicy):
        yield 1.0, policy.table, [with_overrides(policy, some).choose(probabilities, amounts, None) for some in firsts]
        return
    for share, payoffs in zip(policy.branch_shares, policy.payoffs, strict=True):
        yield share, payoffs, [best_actions(probabilities, payoffs.under(some), amounts) for some in firsts]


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
        "Where that could change "
        'the action, such a case is not decided. Give it --otherwise, or add "or COLUMN is missing" to the condition.'
        for override, gaps in zip(limits.overrides, sums[:, 4], strict=True)
        if gaps
    ]


@dataclass(frozen=True, eq=False)
class PolicyTally:
    cases: int
    parts: FloatMatrix
    overrides: FloatMatrix

    @classmethod
    def of(cls, policy: Policy, cases: WeightedCases, actions: IntVector) -> "PolicyTally":
        return cls(len(cases), part_sums(policy.limits, cases, actions), override_sums(policy, cases))

    def __add__(self, other: "PolicyTally") -> "PolicyTally":
        return PolicyTally(self.cases + other.cases, self.parts + other.parts, self.overrides + other.overrides)
