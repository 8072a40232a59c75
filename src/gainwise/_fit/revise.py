"""Revising a rule: its source stays, and its gains, prior or limits change."""

from dataclasses import replace
from typing import cast

import numpy as np

from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import muted, note, warnings_among
from gainwise._base.refusals import refuse
from gainwise._base.text import file_name
from gainwise._checks.figures import differ_in_shares
from gainwise._checks.profile import Profile, vocabularies_of
from gainwise._checks.rows import values_of
from gainwise._checks.sketch import refuse_overlap
from gainwise._core.cases import WeightedCases
from gainwise._core.draws import uniform_draws
from gainwise._core.priors import shifted
from gainwise._data.cases import absent_from
from gainwise._data.policy_columns import check_spellings, with_groups
from gainwise._data.population import TablePopulation
from gainwise._data.table import Table
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.testing import COST
from gainwise._fit.fit import check_combination
from gainwise._fit.fitted import Fitted
from gainwise._fit.learners.choosing import learner_of
from gainwise._fit.learners.frozen import FrozenLearner
from gainwise._fit.loading import load_cases
from gainwise._fit.prices import priced_on, with_round_prices
from gainwise._fit.recalibration import Recalibration, recalibration_for, recent_outcomes
from gainwise._fit.revising_options import Changes
from gainwise._fit.training_cases import Roles, TrainingCases
from gainwise._fit.validate import validate
from gainwise._models.directions import read_directions
from gainwise._models.outcomes import OutcomeReader
from gainwise._models.source import Source
from gainwise._models.stated_knowledge import StatedKnowledge
from gainwise._policies.periods import with_demand, with_traffic
from gainwise._rule.changes import changes_between
from gainwise._rule.data import Revision, RuleData
from gainwise._rule.evaluating import is_training_set
from gainwise._rule.from_solution import priced_as_stated
from gainwise._rule.needed_columns import require_columns, table_for
from gainwise._rule.policy_figures import with_policy_figures
from gainwise._rule.run import spread_sample
from gainwise._rule.runner import Runner

_FOLDS = 5
_OF_THE_MODEL = ("leak", "id", "oversampled", "class", "outputs", "edited")  # the warnings that outlive a revision


def revise_rule(
    parent: RuleData,
    fingerprint: str,
    changes: Changes,
    cases: Table | None,
    roles: Roles | None,
    notes: list[str],
) -> RuleData:
    """`roles` is None where there are no outcomes."""
    table = changes.table
    prior = changes.prior
    limits = changes.limits
    check_combination(table, limits, roles)
    time = changes.time or parent.recipe.time
    parent.require_estimates(table)
    recipe = replace(parent.recipe, prior_given=parent.recipe.prior_given or prior is not None)
    recipe = replace(recipe, time=time if limits.per_period else recipe.time)
    source = parent.source if prior is None else parent.source.with_prior(prior)
    limits = limits if cases is None else with_groups(limits, TablePopulation(cases))
    same = False
    shift = None
    if cases is not None and roles is not None:
        require_columns(parent, cases)
        outcomes = OutcomeReader(table, roles.truth, roles.weight)
        census = TablePopulation(cases).total(outcomes.census, outcomes.columns)[0]
        same = is_training_set(
            parent, cases, int(census[: None if roles.taken else -1].sum()), roles.truth, roles.weight
        )
        if not (same or roles.taken):
            shift, keeps_prior = _recalibration(parent, source, changes, cases, roles, int(census.sum()))
            recipe = replace(recipe, prior_given=keeps_prior)
    if same and roles and not parent.policy.by_probability:
        # Its cells were picked from choices that it does not keep, so its method cannot be validated again.
        if roles.versus or roles.by:
            raise InputError("--versus and --by need cases that did not choose the rule's cuts. Give other cases.")
        note("These cases chose the rule's cuts, so they cannot validate it. Fit again, or give other cases.")
        roles = None
    factors = source.prior / parent.source.prior * (shift.factors if shift else 1)
    some = None if cases is None else TablePopulation(table_for(parent, cases))
    policy = parent.repriced(table, limits, shift.applied(source) if shift else source, factors, some)
    if not policy.by_probability and (table.cells != parent.table.cells or not np.allclose(factors, 1)):
        note("The rule keeps its cuts, and each cell gets its best action. One fitted afresh may earn more.")
    rule = RuleData(source, policy, recipe, importance=parent.importance, bin_counts=parent.bin_counts)
    rule = replace(rule, estimates=parent.estimates)
    profile = _kept_profile(parent, rule, cases)
    rule = replace(rule, safeguards=changes.safeguards, profile=profile and profile.with_odds_times(factors))
    said = [
        *changes_between(parent, rule),
        *(x for x in rule.safeguards.sentences() if x not in parent.safeguards.sentences()),
    ]
    if shift is not None:
        rule = replace(rule, source=shift.applied(source))
        said = [*said, shift.sentence(table.classes)]
    revision = Revision(fingerprint, tuple(said))
    for warning in warnings_among(parent.notes):
        if warning.kind in _OF_THE_MODEL:
            note(warning)
    if cases is None and _differs_only_in_units(parent, rule):
        return replace(parent.in_units(table.units), revision=revision)
    if cases is None and not revision.changes:
        raise InputError(
            "Nothing would change. Give new gains, a --let, a --prior, a limit or an override, or cases to validate on."
        )
    if (
        limits
        and cases is None
        and recipe.model == "stated"
        and not limits.per_period
        and not (limits.confidence or policy.inputs or policy.plan)
    ):
        return replace(priced_as_stated(rule, cast(StatedKnowledge, source)), notes=tuple(notes), revision=revision)
    if limits and (cases is None or (roles is None and limits.by_class)):
        names = listed([*(quoted(limit.name) for limit in limits.stated), *["minimax"] * limits.minimax])
        kind = "cases with known outcomes" if limits.by_class else "cases like those that the rule will meet"
        raise InputError(f"The prices for {names} have to be set again, on {kind}. Give such cases, or --no-limits.")
    if cases is not None:
        require_columns(rule, cases)
        require_columns(parent, cases)
    if cases is not None and roles is not None:
        rule, advantage = _validated(parent, rule, cases, roles, notes, same=same)
        revision = replace(revision, advantage=advantage)
    else:
        if cases is not None and (limits or limits.overrides or table.ranges):
            sample = _unlabelled(rule, cases)
            report = None
            check_spellings(next(cases.chunks()), table, limits)
            if limits.per_period:
                policy = policy.under(table, with_traffic(limits, np.asarray(sample.times)))
            if limits:
                policy, report = priced_on(policy, sample, "these cases")
                policy = with_demand(with_round_prices(policy, sample) if source.card else policy, sample)
            actions = policy.choose(
                sample.probabilities, sample.amounts, uniform_draws(recipe.seed, np.arange(len(sample)))
            )
            rule = replace(rule, policy=policy, report=with_policy_figures(report, policy, sample, actions))
        elif limits.overrides or table.ranges:
            note("To learn what the overrides and ranges cost, and to check the columns that they name, give cases.")
        dropped = (
            "The old validation no longer applies, and was dropped" if parent.validation else "It is not validated"
        )
        note(f"{dropped}. To learn what the revised rule earns, give cases with known outcomes.")
    if cases is not None:
        revision = _with_moves(revision, parent, rule, cases)
    recipe = replace(recipe, description=rule.policy.description or recipe.description)
    rule = rule.in_units(table.units)
    return replace(rule, recipe=recipe, notes=tuple(notes), revision=revision)


def _differs_only_in_units(parent: RuleData, rule: RuleData) -> bool:
    """Then no decision changes, so the prices and the validation still hold."""
    relabelled = replace(parent, policy=replace(parent.policy, table=replace(parent.table, units=rule.table.units)))
    same = rule.safeguards == parent.safeguards and not any(changes_between(relabelled, rule))
    return same and rule.table.units != parent.table.units


def _recalibration(
    parent: RuleData, source: Source, changes: Changes, cases: Table, roles: Roles, count: int
) -> tuple[Recalibration | None, bool]:
    """What new outcomes say of the source, and whether they are to be reweighed to a prior."""
    judged, pending = recent_outcomes(parent.unchecked(), source, cases, roles, count)
    prior = changes.prior
    if prior is None and parent.recipe.prior_given and not changes.shares_are_real:
        observed = parent.validation.observed if parent.validation else None
        trained = source.prior if observed is None else np.array(list(observed.prior.values()))
        if not differ_in_shares(judged.class_shares, source.prior, len(judged)):
            prior = source.prior
        elif differ_in_shares(trained, source.prior, parent.recipe.cases):
            # The rule was fitted on a sample drawn by class, so these cases may be one too.
            refuse(
                "These cases' class shares differ from the rule's prior. If they were sampled by class, give the real "
                "shares with --prior. If they are the real shares now, give --prior estimate.",
                "prior",
            )
            prior = source.prior
    return recalibration_for(judged, pending, prior), prior is not None


def _kept_profile(parent: RuleData, rule: RuleData, cases: Table | None) -> Profile | None:
    """Without the columns that the new policy reads in another way."""
    if parent.profile is None:
        return None
    was, now = (
        {column.name: (column.kind, column.categories) for column in version.inputs} for version in (parent, rule)
    )
    columns = {name: column for name, column in parent.profile.columns.items() if now.get(name) == was.get(name)}
    found = {} if cases is None else vocabularies_of(rule.policy.limits, TablePopulation(cases), rule.recipe.group)
    return replace(parent.profile, columns=columns, vocabularies={**parent.profile.vocabularies, **found})


def _unlabelled(rule: RuleData, cases: Table) -> WeightedCases:
    if not len(sample := spread_sample(rule, cases, Runner(rule).clock)):
        raise InputError(f"{cases.name} has no cases to set the prices on. Give some, or --no-limits.")
    if rule.plan and rule.policy.limits:
        raise InputError(
            "A plan's limits are priced on the results that it would order, so they need past cases with outcomes. "
            "Give such cases, or --no-limits."
        )
    return sample


def _validated(
    parent: RuleData, rule: RuleData, cases: Table, roles: Roles, notes: list[str], *, same: bool
) -> tuple[RuleData, Interval | None]:
    """The rule with its validation, and its advantage over the parent.

    `same` says that these are the very cases that the parent was fitted on.
    """
    recipe = rule.recipe
    limits = rule.policy.limits
    original = learner_of(rule, recipe.folds or _FOLDS)
    learner = FrozenLearner(replace(original.options, folds=_FOLDS), rule, original if same else None)
    roles = replace(
        original.roles(roles, rule.table),
        source=rule.source,
        further=(*parent.policy.inputs, *rule.policy.inputs),
        limits=limits,
        estimates=rule.estimates,
        prior=rule.source.prior if recipe.prior_given else None,
    )
    loaded = load_cases(
        TablePopulation(cases), rule.table, _as_first_read(rule, cases, roles) if same else roles, learner
    )
    share = 0.0 if same else _trained_share(parent, loaded.training)
    if (limits.confidence and (same or share)) or (same and parent.policy.limits.confidence):
        raise InputError(
            f"{cases.name} holds {'the ' * same}cases that the rule was fitted on, and a guarantee rests on cases that "
            "its model had not seen. Give other cases, or fit again."
        )
    if share:
        refuse_overlap(share, loaded.total)
    if same:
        note("These are the cases that the rule was fitted on, so its method was validated again out of fold.")
    else:
        _check_feed(parent, cases)
    fitted = learner.fit(loaded.training, limits)
    compared = _with_old_actions(parent, rule, fitted, same=same)
    rule = replace(rule, policy=fitted.policy, report=fitted.report)
    if compared and roles.versus is None and roles.taken is None:
        validation = against_parent = validate(rule, compared, loaded, notes, before=Runner(parent))
    else:
        validation = validate(rule, fitted, loaded, notes)
        alone = replace(loaded, roles=replace(loaded.roles, versus=None))
        with muted():
            against_parent = validate(rule, compared, alone, [], before=Runner(parent)) if compared else None
    # Where the two differ on cases without outcomes, the figure for the other cases would mislead.
    bounds = against_parent.advantage_bounds if against_parent else None
    advantage = against_parent.advantage if against_parent and not (bounds and bounds.open_cases) else None
    return replace(rule, validation=validation), advantage


def _as_first_read(rule: RuleData, cases: Table, roles: Roles) -> Roles:
    """With the stated directions, and with the columns that a scorecard was chosen from but does not keep."""
    names = [column.name for column in rule.source.inputs]
    if card := rule.source.card:
        if absent := absent_from(cases.columns, card.offered):
            refuse(
                f"{file_name(cases.name)} lacks {listed(map(quoted, absent))}, which the card's columns were chosen "
                "from, so the figures would be too hopeful. Give the cases as they were fitted on, or other cases.",
                "overlap",
            )
        names = [name for name in card.offered if name not in absent]
        roles = replace(roles, source=None, features=names)
    stated = {name: label for name, label in rule.recipe.monotone if name in names}
    return replace(
        roles,
        special=tuple(x for x in rule.recipe.special if x[0] in names),
        monotone=read_directions(stated, rule.table.class_index),
    )


def _with_old_actions(parent: RuleData, rule: RuleData, fitted: Fitted, *, same: bool) -> Fitted | None:
    """With what the parent does, as the policy to compare with; None if that cannot be told fairly."""
    positions = [rule.table.action_index.get(action) for action in parent.table.actions]
    training = fitted.training
    found = fitted.predictions
    if None in positions or (parent.plan and (same or training.unknown)):
        return None
    if same:
        old = replace(found, probabilities=shifted(found.probabilities, rule.source.prior, parent.source.prior))
    else:
        old = training.predicted(parent.source, parent.policy, fitted.seed)
        old = old.take(np.isin(old.rows, found.rows))
    draws = uniform_draws(parent.recipe.seed, old.rows)
    actions = np.zeros(len(training.sample), dtype=np.intp)
    actions[old.rows] = np.array(positions)[parent.policy.choose(old.probabilities, training.amounts_of(old), draws)]
    costs = None if old.testing is None else old.testing[:, COST]
    return replace(fitted, training=replace(training, versus=actions, versus_costs=costs))


def _check_feed(rule: RuleData, cases: Table) -> None:
    """A rule must not be recalibrated or priced on values that `decide` would refuse."""
    runner = Runner(replace(rule, policy=rule.policy.with_overrides(())))
    first = next(cases.chunks())
    runner.check(runner.tally(first, runner.decide(first)), TablePopulation(cases))


def _trained_share(rule: RuleData, training: TrainingCases) -> float:
    if (sketch := rule.sketch) is None:
        return 0.0
    inputs = {column.name: column for column in rule.inputs}
    sample = training.sample
    overlap = sketch.overlap(lambda name, rows: values_of(sample.feature(name), inputs[name], rows), len(sample))
    return sketch.trained_share(overlap)


def _with_moves(revision: Revision, parent: RuleData, rule: RuleData, cases: Table) -> Revision:
    old = parent.table.actions
    new = rule.table.actions
    counts = np.zeros(len(old) * len(new), dtype=np.int64)
    for chunk in cases.chunks():
        before, after = (
            Runner(version.unchecked()).decide(chunk).actions.astype(np.intp) for version in (parent, rule)
        )
        counts += np.bincount(before * len(new) + after, minlength=len(counts))
    pairs = ((divmod(at, len(new)), int(counts[at])) for at in np.argsort(-counts, kind="stable").tolist())
    moves = tuple(
        (old[a], new[b], count) for (a, b), count in pairs if count and rule.table.action_index.get(old[a]) != b
    )
    return replace(revision, cases=int(counts.sum()), moves=moves)
