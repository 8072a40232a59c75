"""A rule in a sentence or two, with the small table or list that it needs."""

from collections.abc import Sequence

from gainwise._base.errors import listed, quoted
from gainwise._base.text import counted
from gainwise._core.labels import Label
from gainwise._evaluation.regions import RegionFigures
from gainwise._evaluation.testing import Route
from gainwise._policies.policy import Policy
from gainwise._report.blocks import Block, Grid
from gainwise._report.text.cells import cell_wording
from gainwise._report.text.plans import outline_blocks, plan_sentence, routes_flow
from gainwise._report.text.precision import score_range
from gainwise._report.text.regions import in_words, regions_grid
from gainwise._report.text.scorecard import out_of_reach, points_span
from gainwise._rule.card_figures import CardFigures
from gainwise._rule.instruction import Instruction

_MOST_OVERRIDES = 4
_MOST_COLUMNS = 8
ROUTES = (
    "The chart shows the commonest routes. A case's own route depends on its values, and explain gives its next step."
)


def instruction_blocks(instruction: Instruction, routes: Sequence[Route] = (), *, full: bool = False) -> list[Block]:
    policy = instruction.policy
    if blocks := cell_wording(policy).blocks:
        return [*blocks]
    words = instruction_text(instruction)
    if instruction.steps:
        return [words, *outline_blocks(instruction.steps, full=full)]
    if routes:
        return [f"{words} {ROUTES}", routes_flow(routes, policy.table).as_lines()]
    return [words, *example_grids(instruction)]


def instruction_text(instruction: Instruction) -> str:
    """Cut-offs are stated only where they hold for every case."""
    policy = instruction.policy
    sentences = [*override_sentences(policy), *_how(instruction)]
    has_cutoffs = instruction.card or instruction.score or (instruction.regions and len(policy.table.classes) == 2)
    if instruction.corrects_outputs and has_cutoffs:
        sentences.append("That is the calibrated probability, and not the model's own.")
    if instruction.prices_each_batch and has_cutoffs:
        sentences.append("To keep the limits, the cut-offs move with each batch of cases.")
    return " ".join([*sentences, *["Near a boundary, the rule draws lots."] * policy.randomised])


def override_sentences(policy: Policy) -> list[str]:
    names = [
        x.name + " (added, for lack of outcomes there)" * (x.untried and not x.yields) for x in policy.limits.overrides
    ]
    more = [counted(len(names) - _MOST_OVERRIDES, "other")] * (len(names) > _MOST_OVERRIDES)
    return [f"Overrides come first: {'; '.join([*names[:_MOST_OVERRIDES], *more])}."] * bool(names)


def _how(instruction: Instruction) -> list[str]:
    policy = instruction.policy
    regions = instruction.regions
    if policy.plan:
        return [plan_sentence(policy.plan)]
    if instruction.card:
        return _by_points(instruction.card)
    if instruction.score and regions:
        score = quoted(instruction.score)
        if regions._moved_by:
            return [f"The action follows from {score} and from {regions._moved_by}, so there is no one cut-off."]
        (cuts,) = instruction.score_cuts
        bands = _bands([(action, score_range(low, high)) for action, low, high in cuts.bands])
        return [f"The action follows from {score}: {bands}.", f"A case without a score gets {quoted(cuts.missing)}."]
    if regions is None or len(policy.table.classes) > 2:
        aim = "lowest expected loss" if policy.table.sense == "loss" else "highest expected gain"
        within = " in the worst case" if policy.limits.minimax else " that the limits allow" * bool(policy.limits)
        return [f"Each case gets the action with the {aim}{within}."]
    return [_by_probability(regions)]


def _by_probability(regions: RegionFigures) -> str:
    strip = regions._strips[len(regions._strips) // 2]
    chance = f"the probability of {quoted(strip.true_class)}"
    if regions._moved_by:
        return f"The action follows from {chance} and from {regions._moved_by}, so there is no one cut-off."
    if len(strip.bands) == 1:
        return f"The action is {quoted(strip.bands[0][0])}, whatever {chance}."
    return f"The action follows from {chance}: {_bands([(a, in_words(low, high)) for a, low, high in strip.bands])}."


def _by_points(figures: CardFigures) -> list[str]:
    card = figures.card
    columns = [rows[0].column for rows in card.columns]
    add = listed(columns) if 0 < len(columns) <= _MOST_COLUMNS else counted(len(columns), "column")
    add = f"The scorecard adds up points for {add}."
    if not (figures.fixed and figures.examples) or card.policy.randomised:
        return [add, "There is no one cut-off on the total."]
    cutoffs = next(iter(figures.examples.values()))
    bands = _bands([(x.action, points_span(card, x)) for x in cutoffs])
    return [add, f"The action follows from the total: {bands}.", *out_of_reach(card, cutoffs)]


def _bands(bands: Sequence[tuple[Label, str]]) -> str:
    return ", ".join(
        f"{quoted(action)} {'' if words.startswith(('under', 'over')) else 'at '}{words}" for action, words in bands
    )


def example_grids(instruction: Instruction) -> list[Grid]:
    """Where the cut-offs move from case to case, those of a few cases."""
    regions = instruction.regions
    examples: dict[str, dict[Label, str]] = {}
    if figures := instruction.card:
        what = "points"
        if not figures.fixed or figures.card.policy.randomised:
            examples = {
                case: {x.action: points_span(figures.card, x) for x in cutoffs}
                for case, cutoffs in figures.examples.items()
            }
    elif instruction.score:
        what = instruction.score
        for cuts in instruction.score_cuts:
            by_action = examples.setdefault(cuts.case, {})
            for action, low, high in cuts.bands:
                by_action[action] = ", or ".join([*filter(None, [by_action.get(action)]), score_range(low, high)])
        examples.pop("", None)
    else:
        return [regions_grid(regions)] if regions and regions._moved_by and len(regions._classes) == 2 else []
    actions = [*dict.fromkeys(action for by_action in sorted(examples.values(), key=len)[::-1] for action in by_action)]
    rows = [[case or "any", *(by_action.get(a, "never") for a in actions)] for case, by_action in examples.items()]
    return [Grid(f"The {what} at which each action is taken", ["for example", *actions], rows)] if rows else []
