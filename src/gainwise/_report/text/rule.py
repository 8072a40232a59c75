"""A rule: what it earns, what it does, and how it was made."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from gainwise._base.errors import listed
from gainwise._base.text import counted, percent
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.misses import Miss
from gainwise._evaluation.testing import Route
from gainwise._models.external.outputs import Outputs
from gainwise._report.blocks import Block, Grid, Lines
from gainwise._report.text.evaluation import advantage_sentence, evaluation_blocks, evaluation_brief, who_gets_what
from gainwise._report.text.instruction import instruction_blocks
from gainwise._report.text.policy import limit_blocks, limit_sentences
from gainwise._report.text.readability import bins_sentences, readability_sentences
from gainwise._report.text.scorecard import card_blocks
from gainwise._rule.data import RULE_BEFORE, RuleData
from gainwise._rule.instruction import Instruction

_MOST_MOVES = 12


def rule_brief(rule: RuleData, instruction: Instruction, misses: Sequence[Miss]) -> list[Block]:
    validation = rule.validation
    headline, *tables, reading = evaluation_brief(validation, misses) if validation else _unvalidated(rule)
    how = instruction_blocks(instruction, routes_of(rule))
    # There is room for one table. A rule that needs one of its own has who gets what in words.
    if validation and not validation._breakdown.segments:
        if any(isinstance(block, Grid) for block in how) or len(rule.policy.limits.stated) > 1:
            tables = [*(x for x in tables if isinstance(x, str)), who_gets_what(validation, misses)]
        elif any(isinstance(block, Lines) for block in how):
            tables = [x for x in tables if isinstance(x, str)]
    remarks = [
        *limit_sentences(rule.report, rule.table),
        *_overrun_sentences(rule),
        *rule.safeguards.sentences(),
        *bins_sentences(rule.bins_cost),
        *readability_sentences(rule.readability_cost),
        *calibration_sentences(rule),
    ]
    said = [x for x in tables if isinstance(x, str)]
    # Several limits get a paragraph of their own, apart from the cautions about them.
    count = len(rule.report.stated) if rule.report else 0
    paragraphs = [said, remarks[:count], remarks[count:]] if count > 1 else [said + remarks]
    return [
        *filter(None, [" ".join(revision_sentences(rule))]),
        headline,
        *how,
        *(x for x in tables if not isinstance(x, str)),
        *filter(None, map(" ".join, paragraphs)),
        f"{needs_sentence(rule)} {reading}",
    ]


def _overrun_sentences(rule: RuleData) -> list[str]:
    """Why a share that was just given can be a little over its capacity."""
    shares = rule.validation._shares.sum(axis=0) if rule.validation else np.zeros(len(rule.table.actions))
    capacities = (x for x in rule.batch_limits if x.counts_cases and not (x.parts or x.by_class or x.period))
    if all(round(float(shares @ x.usage.constants[0]), 3) <= float(x.bound) for x in capacities):
        return []
    return ["Validation went a little over, because other cases set its prices. Deciding a whole batch does not."]


def routes_of(rule: RuleData) -> Sequence[Route]:
    return rule.validation._testing.routes if rule.validation and rule.validation._testing else ()


def _unvalidated(rule: RuleData) -> list[Block]:
    lead = "The rule was not validated, so what it earns is unknown."
    if rule.recipe.model == "stated":
        lead = "The rule follows from what was stated, and was not validated on cases."
    if rule.recipe.model == "roc" and rule.revision is None:
        lead = f"A rule of {rule.recipe.description}."
    return [lead, rule.table.sentence()]


def rule_blocks(rule: RuleData, instruction: Instruction) -> list[Block]:
    recipe = rule.recipe
    size = f"{counted(recipe.cases - recipe.held_out, 'case')} and {counted(len(rule.source.inputs), 'column')}"
    made = f"Model: {recipe.description}{'' if recipe.model == 'stated' else f'; fitted on {size}'}."
    *findings, reading = evaluation_blocks(rule.validation) if rule.validation else _unvalidated(rule)
    return [
        *revision_blocks(rule),
        *findings[:1],
        *bins_sentences(rule.bins_cost),
        *(
            card_blocks(card)
            if (card := instruction.card)
            else instruction_blocks(instruction, routes_of(rule), full=True)
        ),
        *findings[1:],
        *limit_blocks(rule.report),
        *rule.safeguards.sentences(),
        made,
        needs_sentence(rule),
        *(f"More {column} never makes {label} less likely." for column, label in recipe.monotone),
        *calibration_sentences(rule),
        *readability_sentences(rule.readability_cost),
        reading,
    ]


def needs_sentence(rule: RuleData) -> str:
    needed = listed(name for name in rule.columns if name not in rule.measured) or "no column"
    later = f" It estimates {listed(rule.table.afterwards)}." * bool(rule.table.afterwards)
    dated = f", and {rule.recipe.time} for the limits" * bool(rule.policy.limits.per_period)
    return f"New cases need {needed}{dated}.{later}"


def calibration_sentences(rule: RuleData) -> list[str]:
    if (worth := rule.calibration_worth) is None:
        return []
    if cast(Outputs, rule.source).calibration == "none":
        return ["The model's outputs are used as they stand, since these cases show no need to calibrate them."]
    doubt = {1: "", 0: " That could be chance.", -1: " That is a clear loss: fit again."}[worth._side]
    scope = ", before any limits" if rule.policy.limits else ""
    return [f"Calibrating is worth {worth} a case over its outputs as they stand{scope}.{doubt}"]


def revision_sentences(rule: RuleData) -> list[str]:
    """What changed, and how the new rule compares with the old one where the headline does not say."""
    if (revision := rule.revision) is None:
        return []
    sentences = [f"Revised from the rule {revision.parent[:12]}, with the same model."]
    sentences += revision.changes or ["The gains, class shares and limits are as they were."]
    if revision.cases and revision.moved is not None:
        share = percent(revision.moved / revision.cases)
        sentences.append(f"Of {counted(revision.cases, 'case')}, {revision.moved:,} ({share}) get another action.")
    if (advantage := further_advantage(rule)) is not None:
        sentences.append(advantage_sentence("The new rule", advantage, RULE_BEFORE, rule.table))
    return sentences


def further_advantage(rule: RuleData) -> Interval | None:
    """A revised rule's advantage over its parent, where its validation compares it with something else."""
    is_told = rule.validation is None or rule.validation._setting.versus == RULE_BEFORE
    return None if is_told or rule.revision is None else rule.revision.advantage


def revision_blocks(rule: RuleData) -> list[Block]:
    if (revision := rule.revision) is None:
        return []
    blocks: list[Block] = [" ".join(revision_sentences(rule))]
    if rule.policy.limits and rule.validation and revision.moved:
        blocks.append(
            "The moves are by the saved prices. Validation sets prices in each fold, so its counts may differ."
        )
    rows = [[old, new, f"{count:,}"] for old, new, count in revision.moves[:_MOST_MOVES]]
    title = "Decisions that move" + (f" (the {len(rows)} commonest ways)" if len(rows) < len(revision.moves) else "")
    return [*blocks, *([Grid(title, ["from", "to", "cases"], rows)] if rows else [])]
