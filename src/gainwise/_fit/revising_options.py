"""What `revise` was asked for, with all else carried over from the rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from gainwise._base.arrays import FloatVector
from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import note
from gainwise._base.text import file_name, name_key
from gainwise._core.formula import names_in
from gainwise._core.gains import GainTable, with_let
from gainwise._core.limit_set import NO_LIMITS, Limits
from gainwise._core.limits import checked_limits
from gainwise._core.named_values import Let
from gainwise._core.priors import Prior
from gainwise._data.population import TablePopulation
from gainwise._data.table import Table
from gainwise._fit.training_cases import Roles
from gainwise._models.segmenting import read_segmenters
from gainwise._policies.bayes import BayesPolicy
from gainwise._rule.changes import carried_limits, in_class_order_of, stressed
from gainwise._rule.data import RuleData
from gainwise._rule.evaluating import carried_roles
from gainwise._rule.past_actions import action_roles
from gainwise._rule.run import under_prior
from gainwise._rule.safeguards import Safeguards


@dataclass(frozen=True, eq=False)
class Changes:
    table: GainTable  # with the old classes, in their order
    prior: FloatVector | None
    limits: Limits
    safeguards: Safeguards
    shares_are_real: bool  # the cases' class shares are the real ones, whatever prior the rule had
    time: str | None = None  # in place of the rule's own column


def kept_limits(old: RuleData, *, no_limits: bool, no_overrides: bool) -> Limits:
    kept = NO_LIMITS if no_limits else old.policy.limits
    return replace(kept, overrides=tuple(x for x in old.policy.limits.overrides if x.yields or not no_overrides))


def revised_table(
    old: RuleData, gains: GainTable | None, let: Let | None, kept: Limits, given: Sequence[str]
) -> GainTable:
    """`given` are the texts of the new limits and overrides."""
    texts = [*given, *(limit.text for limit in kept.constraints), *(x.text for x in kept.overrides)]
    table = old.table if gains is None else in_class_order_of(old.table, gains)
    if old.table.changes_outcome:
        table = cast(GainTable, stressed(old.table, table, None))
    # New gains take the rule's named values, unless they bring their own.
    used = table.names | names_in(texts)
    return with_let(table.with_values([*(x for x in old.table.values if x.name in used), *table.values]), let, texts)


def revised_shares(old: RuleData, table: GainTable, prior: Prior | str, cases: Table | None) -> FloatVector:
    # Without its limits, which are priced again, the rule takes any prior.
    free = replace(old, policy=BayesPolicy(table))
    return (free.with_prior(cast(Prior, prior)) if cases is None else under_prior(free, cases, prior)).source.prior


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
