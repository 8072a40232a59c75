"""The wording of a policy that is its own instruction. This is the one place that picks it by the policy's kind."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from gainwise._base.arrays import Amounts
from gainwise._base.errors import quoted
from gainwise._core.labels import Label
from gainwise._models.binning.bins import MISSING_BIN
from gainwise._policies.bands import Bands
from gainwise._policies.policy import Policy
from gainwise._policies.tree import TreePolicy
from gainwise._report.blocks import Block, Grid
from gainwise._report.text.precision import score_range
from gainwise._report.text.tree import route_sentence, tree_blocks


@dataclass(frozen=True)
class CellWording:
    blocks: Sequence[Block] = ()  # the whole policy
    route: Callable[[Amounts], str | None] | None = None  # the answers that placed one case
    leaves: list[dict[str, Any]] | None = None
    bands: Sequence[tuple[str, Label]] = ()


def cell_wording(policy: Policy) -> CellWording:
    if isinstance(policy, TreePolicy):
        return CellWording(tree_blocks(policy), partial(route_sentence, policy), policy.leaf_dicts())
    if not isinstance(policy, Bands):
        return CellWording()
    rows = [(score_range(low, high), action) for low, high, action in policy.ranges()]
    rows.append(("missing", policy.actions[MISSING_BIN]))
    bands = [(words, policy.table.actions[action]) for words, action in rows]
    score = policy.bins.name
    blocks: list[Block] = [
        f"Thresholds on {quoted(score)} alone decide.",
        Grid("Each band's action", [score, "action"], bands),
    ]
    return CellWording(blocks, bands=bands)
