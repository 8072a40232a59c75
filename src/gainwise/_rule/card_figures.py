"""A card together with all that leads from its points to an action."""

from dataclasses import dataclass

from gainwise._base.text import number
from gainwise._rule.card import PointsCard, card_of
from gainwise._rule.cutoffs import Cutoff, example_cutoffs
from gainwise._rule.data import RuleData
from gainwise._rule.decision_lines import decision_lines, has_fixed_cutoffs, moving_cutoff


@dataclass(frozen=True, eq=False)
class CardFigures:
    card: PointsCard
    lines: list[str]
    fixed: bool  # the lines hold the cut-offs themselves
    examples: dict[str, tuple[Cutoff, ...]]
    moving: tuple[Cutoff, str] | None  # the upper of two actions, and the formula of where it starts


def card_figures(rule: RuleData) -> CardFigures:
    card = card_of(rule)
    fixed = has_fixed_cutoffs(card)
    examples = example_cutoffs(card, rule.profile, fixed=fixed)
    widest = max(examples.values(), key=len, default=())
    formula = moving_cutoff(card, widest)
    lines = decision_lines(card)
    if not fixed and rule.report:
        lines += [
            f"(these lines include a price of {number(x.price, 4)}, which keeps the limit {x.limit.text})"
            for x in rule.report.stated
            if x.price
        ]
    return CardFigures(card, lines, fixed, examples, (widest[1], formula) if formula else None)
