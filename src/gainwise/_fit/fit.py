"""Fitting, from top to bottom: past cases and gains in; a rule, and what it will earn, out."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from gainwise._base.errors import InputError, quoted, refuse_beside
from gainwise._base.refusals import refusing_together
from gainwise._base.version import __version__
from gainwise._checks.profile import Profile, dependence_of, profile_of, vocabularies_of
from gainwise._checks.rows import glance
from gainwise._checks.score_profile import ScoreProfile
from gainwise._core.cases import case_weights
from gainwise._core.gains import GainTable
from gainwise._core.limit_set import Limits, formula_inputs
from gainwise._core.overrides import in_order
from gainwise._data.policy_columns import with_groups
from gainwise._data.population import Population, TablePopulation
from gainwise._data.writing import Output
from gainwise._fit.afterwards import check_afterwards
from gainwise._fit.fitted import Fitted
from gainwise._fit.learners.base import Learner
from gainwise._fit.learners.effects import check_limits
from gainwise._fit.loading import Loaded, load_cases, tell_of_sample
from gainwise._fit.memory import Memory
from gainwise._fit.options import of_one_model
from gainwise._fit.training_cases import Roles, TrainingCases
from gainwise._fit.unseen_outcomes import overrides_for_the_unseen
from gainwise._fit.validate import validate
from gainwise._models.additive.counting import count, fingerprint
from gainwise._models.outcomes import OutcomeReader
from gainwise._models.sample import NumberFeature, Sample
from gainwise._models.source import Source
from gainwise._rule.data import Recipe, RuleData
from gainwise._rule.runner import sample_of
from gainwise._rule.safeguards import Safeguards

_MOST_PROFILED = 200_000  # cases


def fit_rule(
    population: Population,
    table: GainTable,
    roles: Roles,
    learner: Learner,
    limits: Limits,
    safeguards: Safeguards,
    notes: list[str],
    decisions: Output = None,
    memory: Memory | None = None,
) -> RuleData:
    def load(limits: Limits) -> Loaded:
        reading = replace(learner.roles(roles, table), further=formula_inputs(table, limits), limits=limits)
        return load_cases(population, table, reading, learner, keep=decisions is not None, memory=memory, in_full=True)

    check_combination(table, limits, roles)
    with refusing_together():
        loaded = load(limits := with_groups(replace(limits, margin=not safeguards.on_average), population))
    # Where no outcome was ever seen, the model could only guess.
    if cautious := overrides_for_the_unseen(population, loaded.training, roles.truth, limits):
        loaded = load(limits := replace(limits, overrides=in_order((*limits.overrides, *cautious))))

    tell_of_sample(loaded)
    fitted = replace(learner, options=replace(learner.options, folds=loaded.folds)).fit(loaded.training, limits)

    recipe = _recipe(population, loaded, learner, fitted)
    rule = RuleData(
        fitted.source, fitted.policy, recipe, fitted.report, safeguards=safeguards, estimates=fitted.training.estimates
    )
    validation = validate(rule, fitted, loaded, notes, decisions=decisions)
    rule = learner.described(rule, fitted)

    profile = profile_for(rule, fitted.training)
    if cautious and not (roles.weight or roles.prior is not None or rule.plan):
        profile = _of_all_cases(profile, rule, population)
    profile = replace(profile, vocabularies=vocabularies_of(limits, population, recipe.group))
    profile = replace(profile, score=_score_profile(fitted))
    if profile.sketch:
        # The sketch holds only the cases in memory, so only their share of the training cases will match it.
        alone = profile.sketch.alone * len(fitted.training.sample) / recipe.cases
        profile = replace(profile, sketch=replace(profile.sketch, alone=alone))
    rule = replace(rule, validation=validation, profile=profile).in_units(table.units)
    return replace(rule, notes=tuple(notes))


def check_combination(table: GainTable, limits: Limits, roles: Roles | None) -> None:
    for limit in limits.per_period if roles else ():
        if roles is None or roles.time is None:
            raise InputError(f"{quoted(limit.text)} needs each case's date. Give --time COL.")
        others = {"--weight": roles.weight, "--prior": roles.prior is not None, "--confidence": limits.confidence}
        refuse_beside(quoted(limit.text), f"that limit counts each {limit.period}'s cases just as they came", others)
    check_afterwards(table, limits)
    if table.changes_outcome:
        check_limits(limits)


def _recipe(population: Population, loaded: Loaded, learner: Learner, fitted: Fitted) -> Recipe:
    roles = loaded.roles
    sample = fitted.training.sample
    table = fitted.training.table
    numbers = [feature for feature in sample.features if isinstance(feature, NumberFeature)]
    cases = len(sample)
    checksum = fingerprint_of(fitted.source, fitted.training.with_outcomes)
    if loaded.sampling is not None:
        cases = loaded.total
        checksum = OutcomeReader(table, roles.truth, roles.weight).fingerprint(fitted.source, population)
    held_out = f", with {fitted.held_out:,} cases held out to set the prices" * bool(fitted.held_out)
    return Recipe(
        truth=roles.truth,
        model=learner.name,
        description=fitted.description + held_out,
        cases=cases,
        folds=learner.options.folds,
        seed=learner.options.seed,
        version=__version__,
        weight=roles.weight,
        group=roles.group,
        time=roles.time,
        taken=roles.taken,
        propensity=roles.propensity,
        prior_given=roles.prior is not None,
        fingerprint=checksum,
        held_out=fitted.held_out,
        missing=tuple(loaded.reading.missing),
        decimal=loaded.reading.decimal,
        monotone=tuple((x.name, table.classes[x.favours]) for x in numbers if x.favours is not None),
        options=of_one_model(learner.options),
        special=tuple((x.name, x.specials) for x in numbers if x.specials),
        count=population.source.count if isinstance(population, TablePopulation) else None,
    )


def profile_for(rule: RuleData, training: TrainingCases) -> Profile:
    """Its shares are those of the cases that the rule is meant for."""
    sample = training.sample
    weights = sample.weights if training.prior is None else case_weights(sample.truth, sample.weights, training.prior)
    distinct = slice(None) if training.distinct is None else training.distinct
    units = None if sample.groups is None else len(np.unique(sample.groups))
    inputs = [column for column in rule.inputs if column.name in training.columns]
    profile = profile_of(inputs, [x.name for x in rule.source.inputs], training.columns, weights, distinct, units)
    # Plain counting is kept quick.
    if not rule.recipe.folds and rule.recipe.model in ("naive", "table"):
        return profile
    importance = {entry.column: entry.evidence for entry in rule.importance}
    inputs.sort(key=lambda column: -importance.get(column.name, np.inf))
    return replace(profile, dependence=dependence_of(profile, inputs, training.columns, sample.truth, weights))


def _of_all_cases(profile: Profile, rule: RuleData, population: Population) -> Profile:
    """Where outcomes are selective, new cases are like all the past ones, and not like those with an outcome."""
    sample = population.total(partial(sample_of, rule, _MOST_PROFILED), rule.columns_among(population.names))
    features = {name: NumberFeature(name, "number", values) for name, values in sample.values.items()}
    columns = profile_of(rule.inputs, [*features], features, None, slice(None)).columns
    return replace(profile, columns={name: columns[name] for name in profile.columns}, dependence=None)


def _score_profile(fitted: Fitted) -> ScoreProfile | None:
    """A flexible model is surer of its own cases than of new ones, so its scores are taken out of fold."""
    training = fitted.training
    if len(training.table.classes) != 2 or fitted.policy.plan or training.table.changes_outcome:
        return None
    if fitted.out_of_fold and not (
        fitted.keeps_order or fitted.source.additive_form() or not fitted.policy.by_probability
    ):
        cases = training.weighted(fitted.out_of_fold)
        return ScoreProfile.of(cases.probabilities, cases.shares)
    sample = training.sample.take(glance(len(training.sample)))
    weights = case_weights(sample.truth, sample.weights, training.prior)
    return ScoreProfile.of(fitted.source.of_sample(sample), weights)


def fingerprint_of(source: Source, sample: Sample) -> int:
    codes = [sample.feature(bins.name).binned(bins) for bins in source.fingerprinted]
    return fingerprint(count(source.fingerprinted, codes, sample.truth, None, sample.class_count))
