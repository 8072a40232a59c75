"""What `revise` was asked for, with all else carried over from the rule."""

from collections.abc import Sequence
from dataclasses import dataclass

from gainwise._base.arrays import FloatVector
from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import note
from gainwise._base.text import file_name, name_key
from gainwise._core.constraints import Limits
from gainwise._core.gains import GainTable
from gainwise._core.limits import checked_limits
from gainwise._data.population import TablePopulation
from gainwise._data.table import Table
from gainwise._fit.training_cases import Roles
from gainwise._models.segmenting import read_segmenters
from gainwise._rule.changes import carried_limits
from gainwise._rule.data import RuleData
from gainwise._rule.evaluator import carried_roles
from gainwise._rule.past_actions import action_roles
from gainwise._rule.safeguards import Safeguards


@dataclass(frozen=True, eq=False)
class Changes:
    table: GainTable  # with the old classes, in their order
    prior: FloatVector | None
    limits: Limits
    safeguards: Safeguards
    shares_are_real: bool  # the cases' class shares are the real ones, whatever prior the rule had
    time: str | None = None  # in place of the rule's own column


def revised_limits(
    old: Limits, table: GainTable, new: Limits, confidence: object, *, minimax: bool, has_prior: bool
) -> Limits:
    """`old` are those to carry over, and `new` the limits and overrides that were given."""
    both = carried_limits(old, table).replaced_by(new.constraints)
    confidence = old.confidence if confidence is None else confidence
    minimax = minimax or old.minimax
    if old.minimax and has_prior:
        raise InputError("The rule is minimax, which is for an unknown prior. To give it one, add --no-limits.")
    return checked_limits(
        both.constraints, (*both.overrides, *new.overrides), confidence, minimax=minimax, has_prior=has_prior
    )


def outcome_roles(
    rule: RuleData,
    cases: Table,
    truth: str | None,
    weight: str | None,
    group: str | None,
    versus: str | None,
    by: str | Sequence[str] | None,
    taken: str | None,
    propensity: str | None,
    time: str | None,
) -> Roles | None:
    """None if the cases have no outcomes. Columns keep the jobs that they had in `fit`."""
    recipe = rule.recipe
    present = set(map(name_key, cases.columns))
    name = str(recipe.truth if truth is None else truth)
    if truth is None and (recipe.truth is None or name_key(recipe.truth) not in present):
        lacking = (
            f"{file_name(cases.name)} has no column {quoted(recipe.truth)}"
            if recipe.truth
            else "The rule names no outcomes"
        )
        note(f"{lacking}. If {'another' if recipe.truth else 'a column'} holds the outcomes, give --truth.")
    elif any((chunk.labels(name, rule.table.class_index) >= 0).any() for chunk in cases.chunks([name])):
        weight, group = carried_roles(recipe, cases.columns, weight, group)
        time = time or (recipe.time if recipe.time and name_key(recipe.time) in present else None)
        taken, propensity = action_roles(rule, cases.columns, taken, propensity)
        return Roles(
            name,
            taken=taken,
            propensity=propensity,
            revising=True,
            weight=weight,
            group=group,
            time=time,
            versus=versus,
            by=read_segmenters(TablePopulation(cases), by),
        )
    if given := [
        flag for flag, value in (("--weight", weight), ("--group", group), ("--versus", versus), ("--by", by)) if value
    ]:
        raise InputError(f"{given[0]} is for validation, and {cases.name} has no known outcomes. Leave it out.")
    return None
