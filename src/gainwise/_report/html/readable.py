"""Rules that a person can follow: a tree as a flow chart, a scorecard, and a plan's steps."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import cast

from gainwise._base.text import percent
from gainwise._policies.sequential.steps import PlanSteps
from gainwise._policies.tree import Leaf, TreePolicy
from gainwise._report.blocks import Flow, Grid
from gainwise._report.html.parts import Caption, Item, Panel, Section
from gainwise._report.text.plans import is_cut_short, step_blocks
from gainwise._report.text.scorecard import card_blocks
from gainwise._report.text.tree import chance_words, override_blocks
from gainwise._rule.card_figures import CardFigures
from gainwise._rule.instruction import Instruction

_MOST_LEAVES = 8  # on the first page


def tree_panel(title: str, policy: TreePolicy) -> Panel:
    if len(policy.leaves) > _MOST_LEAVES:
        return Panel(title, [f"Follow the tree below, which has {len(policy.leaves)} leaves."])
    return Panel(title, _tree_items(policy), "half" if len(policy.table.classes) == 2 else "full")


def _tree_items(policy: TreePolicy) -> list[Item]:
    def flow(leaves: Sequence[Leaf], depth: int, answer: str) -> Flow:
        first = leaves[0]
        if len(leaves) == 1:
            detail = f"{percent(first.share)} of cases; {chance_words(policy, first)}"
            return Flow(answer, str(policy.table.actions[first.action]), detail, first.action)
        sides = groupby(leaves, key=lambda leaf: leaf.route[depth][1])
        branches = [flow(list(side), depth + 1, "yes:" if yes else "no:") for yes, side in sides]
        return Flow(answer, f"{first.route[depth][0].text}?", "", None, branches)

    caption = "A missing value answers no, unless the question asks about it. The figures are of the training cases."
    return [*override_blocks(policy), flow(policy.leaves, 0, ""), Caption(caption)]


def whole_rule_sections(instruction: Instruction) -> list[Section]:
    """A card, a tree or a plan that is too long for the first page."""
    policy = instruction.policy
    if instruction.card:
        return [_card_section(instruction.card)]
    if isinstance(policy, TreePolicy) and len(policy.leaves) > _MOST_LEAVES:
        return [Section("Tree", "The tree", "", [Panel("", _tree_items(policy), "full")], is_open=True)]
    return step_sections(instruction.steps) if instruction.steps else []


def step_sections(plan: PlanSteps) -> list[Section]:
    if not is_cut_short(plan):
        return []
    items = [replace(block, title="") if isinstance(block, Grid) else block for block in step_blocks(plan)]
    return [Section("Steps", "Every step of the plan", "Start at step 1.", [Panel("", items, "full")], is_open=True)]


def _card_section(figures: CardFigures) -> Section:
    """Each column has a narrow table of its own, which stays a table on a phone."""
    grid, scale, *cutoffs = card_blocks(figures)
    base, *rows = cast(Grid, grid).rows
    by_column: dict[object, list[Sequence[object]]] = {}
    for column, *row in rows:
        by_column.setdefault(column or [*by_column][-1], []).append(row)
    panels = [
        Panel(str(name), [Grid("", cast(Grid, grid).header[1:], bins)], "third") for name, bins in by_column.items()
    ]
    lines = [block for block in cutoffs if not isinstance(block, Grid)]  # the first page has the examples
    lead = f"Every case starts with a base of {base[2]} points. {scale}"
    return Section(
        "Scorecard", "The scorecard", lead, [*panels, Panel("From points to an action", lines, "full")], True
    )
