"""Rules that a person can follow: a tree as a flow chart, and a scorecard with its cut-offs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from gainwise._base.text import percent
from gainwise._core.labels import Label
from gainwise._policies.tree import Leaf, TreePolicy
from gainwise._report.blocks import Grid
from gainwise._report.charts.style import tint
from gainwise._report.html.opening import after_overrides, steps_panel
from gainwise._report.html.parts import Caption, Flow, Item, Panel, Section
from gainwise._report.html.sections import full_panels
from gainwise._report.text.scorecard import card_blocks, cutoff_blocks, points_span
from gainwise._report.text.tree import chance_words, override_blocks
from gainwise._rule.card_figures import CardFigures


def tree_panel(policy: TreePolicy) -> Panel:
    def flow(leaves: Sequence[Leaf], depth: int, answer: str) -> Flow:
        first = leaves[0]
        if len(leaves) == 1:
            detail = f"{percent(first.share)} of cases; {chance_words(policy, first)}"
            return Flow(answer, str(policy.table.actions[first.action]), detail, tint(first.action))
        sides = groupby(leaves, key=lambda leaf: leaf.route[depth][1])
        branches = [flow(list(side), depth + 1, "yes:" if yes else "no:") for yes, side in sides]
        return Flow(answer, f"{first.route[depth][0].text}?", "", None, branches)

    caption = "A missing value answers no, unless the question asks about it. The figures are of the training cases."
    items: list[Item] = [*override_blocks(policy), flow(policy.leaves, 0, ""), Caption(caption)]
    return Panel("What to do", items, "half" if len(policy.table.classes) == 2 else "full")


def card_panel(figures: CardFigures, shares: Mapping[Label, float] | None) -> Panel:
    policy = figures.card.policy
    add = "Add up the case's points on the scorecard below"
    if figures.fixed and figures.examples and not policy.randomised:
        when = {x.action: f"points: {points_span(figures.card, x)}" for x in next(iter(figures.examples.values()))}
        return after_overrides(steps_panel("What to do", policy.table, shares, when, f"{add}."), policy.limits)
    examples = [replace(block, title="") for block in cutoff_blocks(figures) if isinstance(block, Grid)]
    moves = f"{add}. There is no one cut-off, so decide by the lines under it."
    moves += " The table gives the points for some examples only." * bool(examples)
    panel = Panel("What to do", [moves, *examples, *steps_panel("", policy.table, shares, {}).items])
    return after_overrides(panel, policy.limits)


def card_section(figures: CardFigures) -> Section:
    grid, scale, *cutoffs = card_blocks(figures)
    cutoffs = [block for block in cutoffs if not isinstance(block, Grid)]  # the first screen has the examples
    points = [replace(grid, title="")] if isinstance(grid, Grid) else []
    return Section("Scorecard", "The scorecard", str(scale), [Panel("", points, "full"), *full_panels(cutoffs)])
