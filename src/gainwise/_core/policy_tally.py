"""What limits used, as sums that add up over chunks."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gainwise._base.arrays import FloatMatrix, IntVector, blocks
from gainwise._base.errors import quoted
from gainwise._base.text import percent
from gainwise._core.cases import WeightedCases
from gainwise._core.limit_report import LimitReport, LimitUse
from gainwise._core.limit_set import Limits

_MOST_PARTS = 4


def part_sums(limits: Limits, cases: WeightedCases, actions: IntVector) -> FloatMatrix:
    """By limit and part, in cases: the weights are scaled to average one."""
    sums = np.zeros((len(limits.constraints), _MOST_PARTS))
    for rows in blocks(len(cases) if limits.has_stated else 0, 100_000):
        some = cases.take(rows)
        known = dict[object, float]()
        weights = len(cases) * cases.shares[rows]
        for at, limit in enumerate(limits.constraints):
            for place, part in enumerate(limit.parts):
                # A ratio's pairs share their groups' parts.
                if (key := (part.constants.tobytes(), part.formulas)) not in known:
                    known[key] = float(weights @ part.mean_of(actions[rows], some.membership, some.amounts))
                sums[at, place] += known[key]
    return sums


def usage_sums(limits: Limits, cases: WeightedCases, actions: IntVector) -> FloatMatrix:
    """By limit, at the cases' own weights: the sums of the cases that it is about, their use, its square, and its
    parts.
    """
    weights = np.ones(len(cases)) if cases.weights is None else cases.weights
    sums = []
    for limit in limits.constraints:
        used = limit.usage.mean_of(actions, cases.membership, cases.amounts)
        scope = weights.sum() if limit.true_class is None else weights @ cases.membership[:, limit.true_class]
        sums.append((scope, weights @ used, weights @ used**2))
    parts = part_sums(limits, cases, actions) * weights.sum() / max(1, len(cases))
    return np.hstack([np.array(sums, dtype=np.float64).reshape(-1, 3), parts])


def used_of(limits: Limits, sums: FloatMatrix) -> list[float | None]:
    """From `usage_sums`, in the user's units."""
    pairs = zip(limits.constraints, sums, strict=True)
    return [x.measured(row[3:], row[0]) if x.parts else float(row[1] / (row[0] or 1)) for x, row in pairs]


def in_stated_units(report: LimitReport, sums: FloatMatrix, cases: float) -> LimitReport:
    """From uses and prices as the programme has them. `sums` are those of `part_sums`."""
    uses = tuple(
        replace(use, used=use.limit.measured(parts, cases), price=use.limit.price_in_stated_units(use.price, parts))
        if use.limit.parts
        else use
        for use, parts in zip(report.uses, sums, strict=True)
    )
    return replace(report, uses=uses, sentences=(*_group_shares(uses, sums), *report.sentences))


def _group_shares(uses: Sequence[LimitUse], sums: FloatMatrix) -> list[str]:
    """A ratio can be met by treating everyone worse, so the shares behind it are shown."""
    found: dict[str, dict[str, float]] = {}
    for use, parts in zip(uses, sums, strict=True):
        if share := use.limit.group_share(parts):
            found.setdefault(use.limit.topic, {}).update(share)
    return [
        f"The shares behind {subject}: {', '.join(f'{quoted(name)} {percent(x)}' for name, x in shares.items())}."
        for subject, shares in found.items()
    ]


def ratio_caveats(limits: Limits) -> list[str]:
    return [
        f"The ratio makes a case's action depend on its {quoted(column)}, even if the model ignores that column. "
        "That is unlawful in some fields, such as US lending."
        for column in limits.group_columns
    ]


def measured_uses(limits: Limits, sums: FloatMatrix, cases: float) -> tuple[LimitUse, ...]:
    """Of the limits that are stated in the language, without prices."""
    pairs = zip(limits.constraints, sums, strict=True)
    uses = tuple(LimitUse(x, x.measured(parts, cases), 0.0) for x, parts in pairs if x.parts and not x.period)
    return LimitReport(uses).stated


def came_to(uses: Sequence[LimitUse]) -> str:
    return "; ".join(
        f"{quoted(use.limit.text)} came to {use.limit.shown(use.used)}{'' if use.is_kept else ', past its bound'}"
        for use in uses
    )
