"""Fitting, from top to bottom: past cases and gains in; a rule, and what it will earn, out."""

from dataclasses import replace

import numpy as np

from gainwise._base.arrays import FloatVector, amounts_at
from gainwise._base.errors import quoted
from gainwise._base.notes import note
from gainwise._base.refusals import refusing_together
from gainwise._base.text import counted
from gainwise._base.version import __version__
from gainwise._checks.profile import Profile, profile_of, vocabularies_of
from gainwise._checks.values import note_rare_categories
from gainwise._decision.cases import case_weights
from gainwise._decision.constraints import Limits
from gainwise._decision.gains import GainTable
from gainwise._decision.kernel import best_actions
from gainwise._decision.overrides import open_questions
from gainwise._decision.policy import BayesPolicy, formula_inputs
from gainwise._estimation.counting import count, fingerprint
from gainwise._estimation.model import Model
from gainwise._estimation.out_of_fold import OutOfFold, Trained
from gainwise._estimation.outcomes import fingerprint_columns
from gainwise._estimation.sample import NumberFeature, Sample
from gainwise._estimation.segmenting import segment_names
from gainwise._estimation.source import Source
from gainwise._evaluation.findings import Findings, Setting, conclude
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.sampling import SampledTally
from gainwise._evaluation.tally import advantage_of
from gainwise._fitting.holdout import guaranteed_policy, held_out
from gainwise._fitting.importance import column_importance
from gainwise._fitting.large import Loaded, load_cases
from gainwise._fitting.memory import Memory
from gainwise._fitting.policies import Priced, best_policy, require_classes
from gainwise._fitting.readability import readability_cost
from gainwise._fitting.tied_blocks import probabilities_of
from gainwise._fitting.trainer import Trainer
from gainwise._fitting.training_cases import Roles, TrainingCases
from gainwise._fitting.trees import fit_tree
from gainwise._fitting.unseen_outcomes import overrides_for_the_unseen
from gainwise._fitting.validated_decisions import write_decisions
from gainwise._fitting.whole.steps import Whole, learns_from_all, tell_of_sample
from gainwise._rule.bin_counts import count_bins
from gainwise._rule.data import Recipe, RuleData
from gainwise._rule.judging import ActionColumn, Judge
from gainwise._rule.runner import Runner
from gainwise._rule.safeguards import Safeguards
from gainwise._rule.undecided import is_waived
from gainwise._tables.policy_columns import with_groups
from gainwise._tables.population import Population
from gainwise._tables.writing import Output


def fit_rule(
    population: Population,
    table: GainTable,
    roles: Roles,
    trainer: Trainer,
    limits: Limits,
    safeguards: Safeguards,
    notes: list[str],
    decisions: Output = None,
    memory: Memory | None = None,
) -> RuleData:
    # Read the cases, or a stratified sample of very many.
    def load(limits: Limits) -> Loaded:
        own = replace(roles, further=formula_inputs(table, limits), limits=limits)
        fill = not learns_from_all(trainer, own)
        return load_cases(population, table, own, trainer, keep=decisions is not None, memory=memory, fill=fill)

    with refusing_together():
        loaded = load(limits := with_groups(replace(limits, margin=not safeguards.on_average), population))
    # Where no outcome was ever seen, the model could only guess.
    if cautious := overrides_for_the_unseen(population, loaded.past, roles.truth, limits):
        stated = limits.overrides
        limits = replace(limits, overrides=tuple(sorted((*stated, *cautious), key=lambda each: not each.always)))
        loaded = load(limits)
    past, roles, prior_given, trainer = loaded.past, loaded.roles, trainer.prior is not None, loaded.trainer
    require_classes(past, limits)
    if trainer.method != "table":
        note_rare_categories(past.sample.features)

    # Train the source, and find the best policy for it. From a sample, each step goes on to all the cases if it can.
    held = np.zeros(len(past.sample), dtype=bool)
    if whole := Whole.learned(loaded, roles):
        trained, priced = whole.trained, whole.priced(limits)
    elif limits.confidence is None:
        trained, priced = _on_the_loaded(past, trainer, limits)
        whole = Whole.around(loaded, replace(roles, further=priced.policy.inputs), trained)
        if whole and limits and isinstance(priced.policy, BayesPolicy):
            priced = whole.priced(limits)
    else:
        # A guarantee needs cases that the source never learns from.
        past, held = held_out(past, limits, trainer.seed)
        trained = trainer.train(past.take(~held))
        priced = guaranteed_policy(past, trainer, limits, trained, held)
    tell_of_sample(loaded, whole)

    source, description = trained.model, trained.description
    if held.any():
        description += f", with {held.sum():,} cases held out to set the prices"
    recipe = recipe_for(loaded, roles, source, description, prior_given=prior_given)
    recipe = replace(recipe, held_out=int(held.sum()))
    if whole and whole.fingerprint is not None:
        recipe = replace(recipe, cases=loaded.total, fingerprint=whole.fingerprint)
    rule = RuleData(source, priced.policy, recipe, priced.report, safeguards=safeguards)
    priced = with_otherwise(rule, past, priced)

    # Measure the actions that cases got from a source and prices that had not seen them.
    other = None if roles.versus is None else ActionColumn(table, roles.versus)
    sums = whole.validated(priced, decisions) if whole else None
    validation = validate(rule, population, replace(loaded, past=past), priced, roles, other, notes, sums)
    if loaded.cases is not None and priced.tested and not whole:
        write_decisions(loaded.cases, past, *priced.tested, decisions)

    rule = replace(rule, readability_cost=readability_cost(past, trainer, limits, held, priced.tested))
    if trainer.method != "tree" and (trainer.folds or not trainer.only_counts):  # plain counting is kept quick
        rule = replace(rule, bin_counts=count_bins(source, past.sample, loaded.shares))
    importance = column_importance(source, past.sample) if isinstance(source, Model) else ()
    worth = calibration_worth(past, trainer, priced.tested[0]) if priced.tested else None
    profile = profile_for(rule, past, trainer.prior)
    profile = replace(profile, vocabularies=vocabularies_of(limits, population, roles.group))
    if whole and profile.sketch:
        # The sketch holds the sample, so only that share of the training cases will match it.
        alone = profile.sketch.alone * len(past.sample) / recipe.cases
        profile = replace(profile, sketch=replace(profile.sketch, alone=alone))
    return replace(
        rule, validation=validation, notes=tuple(notes), importance=importance, calibration_worth=worth, profile=profile
    )


def _on_the_loaded(past: TrainingCases, trainer: Trainer, limits: Limits) -> tuple[Trained, Priced]:
    if trainer.method == "tree":
        return fit_tree(past, trainer, limits)
    trained = trainer.train(past)
    return trained, best_policy(past, trainer, limits, trained)


def with_otherwise(rule: RuleData, past: TrainingCases, priced: Priced) -> Priced:
    """In validation too, a case gets --otherwise where an override that cannot be checked could change its action."""
    if priced.tested is None or rule.otherwise is None:
        return priced
    predictions, actions = priced.tested
    amounts, undecided = amounts_at(past.amounts, predictions.rows), np.zeros(len(actions), dtype=bool)
    for override, rows in open_questions(rule.policy.limits.overrides, amounts, len(actions)):
        undecided |= rows & override.would_change(actions) & (not is_waived(override))
    return replace(priced, tested=(predictions, np.where(undecided, rule.otherwise, actions)))


def recipe_for(loaded: Loaded, roles: Roles, source: Source, description: str, *, prior_given: bool) -> Recipe:
    trainer, sample, classes = loaded.trainer, loaded.past.sample, loaded.past.table.classes
    numbers = (each for each in sample.features if isinstance(each, NumberFeature))
    return Recipe(
        truth=roles.truth,
        model=trainer.name,
        description=description,
        cases=len(sample),
        folds=trainer.folds,
        seed=trainer.seed,
        version=__version__,
        weight=roles.weight,
        group=roles.group,
        time=roles.time,
        prior_given=prior_given,
        fingerprint=fingerprint_of(source, sample),
        missing=tuple(loaded.reading.missing),
        decimal=loaded.reading.decimal,
        monotone=tuple((each.name, classes[each.favours]) for each in numbers if each.favours is not None),
    )


def validate(
    rule: RuleData,
    population: Population,
    loaded: Loaded,
    priced: Priced,
    roles: Roles,
    other: Runner | ActionColumn | None,
    notes: list[str],
    sums: SampledTally | None = None,
) -> Findings | None:
    """`other` is the policy whose actions are the cases' `versus`. `sums` cover all the cases, beyond those loaded."""
    past, unknown = loaded.past, None
    if priced.tested is None:
        if past.unknown:
            note(f"Left out: {counted(past.unknown, 'case')} with no known outcome.")
        return None
    name = quoted(other.column) if isinstance(other, ActionColumn) else "the rule before" if other else None
    method = priced.tested[0].method
    setting = Setting(past.table, loaded.trainer.prior, method, name, priced.policy, priced.report, loaded.shares)
    setting = replace(setting, by=segment_names(roles.by))
    if sums is not None and loaded.sampling is not None:
        setting = replace(setting, prior=loaded.sampling.prior, sampled_from=None)
    if past.unknown:
        # The rule has not seen the cases without outcomes, so its own actions for them are fair.
        judge = Judge(setting, roles.truth, Runner(rule), other, roles.weight)
        read = [other.column] if isinstance(other, ActionColumn) else other.rule.columns if other else ()
        columns = [*filter(None, (roles.truth, roles.weight)), *rule.columns, *read]
        unknown = population.total(judge.unchecked().unknown_outcomes, columns)
    findings = conclude(sums or SampledTally.of(past.judged(*priced.tested), past.unknown), setting, unknown)
    return replace(findings, notes=tuple(notes))


def profile_for(rule: RuleData, past: TrainingCases, prior: FloatVector | None) -> Profile:
    """Its shares are those of the cases that the rule is meant for."""
    sample = past.sample
    weights = sample.weights if prior is None else case_weights(sample.truth, sample.weights, prior)
    distinct = slice(None) if past.distinct is None else past.distinct
    units = None if sample.groups is None else len(np.unique(sample.groups))
    return profile_of(rule.inputs, [each.name for each in rule.source.inputs], past.columns, weights, distinct, units)


def fingerprint_of(source: Source, sample: Sample) -> int:
    columns = fingerprint_columns(source)
    codes = [sample.feature(bins.name).binned(bins) for bins in columns]
    return fingerprint(count(columns, codes, sample.truth, None, sample.class_count))


def calibration_worth(past: TrainingCases, trainer: Trainer, predictions: OutOfFold) -> Interval | None:
    """What the Bayes rule gains from calibrating an outside model, on cases that the calibration had not seen."""
    if trainer.outputs is None or not trainer.calibrate:
        return None
    raw, amounts = trainer.as_they_stand(past), amounts_at(past.amounts, predictions.rows)
    before = probabilities_of(raw if trainer.prior is None else raw.with_prior(trainer.prior), past.sample)
    judged = past.judged(predictions, best_actions(predictions.probabilities, past.table, amounts))
    return advantage_of(
        replace(judged, versus=best_actions(before[predictions.rows], past.table, amounts)), trainer.prior
    )
