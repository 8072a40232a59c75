"""Learning a rule where the action changes the outcome."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, IntVector
from gainwise._base.errors import InputError, listed, quoted, refuse_beside
from gainwise._base.notes import note, progress
from gainwise._base.text import percent
from gainwise._base.threads import in_threads
from gainwise._checks.experiment import check_experiment, check_overlap
from gainwise._core.assignment import Assignment
from gainwise._core.gains import GainTable
from gainwise._core.limit_set import Limits
from gainwise._core.overrides import chance_of, in_order, untried_override
from gainwise._fit.fitted import Fitted
from gainwise._fit.importance import column_sizes
from gainwise._fit.learners.base import Learner
from gainwise._fit.learners.models import flagged, with_readability_cost
from gainwise._fit.learners.tree import TreeLearner
from gainwise._fit.training_cases import Roles, TrainingCases
from gainwise._models.cross_fitting import Folding, cross_fit
from gainwise._models.effects.fitting import Effects, Experience, fit_effects
from gainwise._models.effects.propensity import PastPolicy, cutoff_for
from gainwise._models.effects.shapes import Shapes
from gainwise._models.effects.source import NO_PRIOR, ByAction
from gainwise._models.estimates import Estimate
from gainwise._models.model import Model
from gainwise._models.out_of_fold import LUCK_OF_TRAINING, OutOfFold
from gainwise._models.training import Method
from gainwise._policies.bayes import BayesPolicy
from gainwise._rule.data import RuleData

_MODELS = ("auto", "additive", "boosted", "tree")


@dataclass(frozen=True, eq=False)
class EffectLearner(Learner):
    """The option `model` is that of the risk that the actions share. A tree is taught by the default one."""

    @property
    def keeps_codes_apart(self) -> bool:
        return self.name != "tree"

    def roles(self, roles: Roles, table: GainTable) -> Roles:
        if self.name not in _MODELS:
            raise InputError(f"--model {self.name} cannot learn effects. With --taken, choose from {listed(_MODELS)}.")
        refuse_beside("--taken", "an effect may run against that direction", {"--monotone": roles.monotone})
        if roles.prior is not None:
            raise InputError(NO_PRIOR)
        return roles

    def learn(self, training: TrainingCases, limits: Limits) -> Fitted:
        options = self.options
        table = training.table
        past, chances = past_policy(training, options.seed)
        folding = Folding.of(training.sample, options.folds, options.seed)
        known = cast(BoolVector, training.known)
        # Overlap needs no model of the outcome, so a refusal need not wait for one.
        training = with_assignment(training, past, chances, np.empty((len(known), 0)))
        assignment = cast(Assignment, training.assignment)
        check_overlap(table, past.design, assignment, chances)
        method = cast(Method, "auto" if self.name == "tree" else self.name)
        risk, described, baseline = cross_fit(training.sample, known, folding, method, options.seed)
        experience = _experience(training, risk, baseline, chances)

        def effects_of(rows: BoolVector | IntVector) -> Effects:
            rows = np.arange(len(known))[rows]
            return fit_effects(experience.take(rows[known[rows]]))

        def predicted(effects: Effects, rows: BoolVector | IntVector) -> FloatMatrix:
            return effects.probabilities([x.codes[rows] for x in experience.columns], experience.baseline[rows])

        folds = folding.folds
        numbers = range(folding.in_time, int(folds.max()) + 1)
        trainings = [*(folds < k if folding.in_time else folds != k for k in numbers), known]
        progress("Learning the effects")
        *by_fold, final = in_threads(effects_of, trainings, size=len(known) * len(experience.columns))
        probabilities = np.empty((len(known), len(table.actions), len(table.classes)))
        for k, effects in enumerate([by_fold[0]] * folding.in_time + by_fold):
            probabilities[folds == k] = predicted(effects, folds == k)

        training = replace(training, assignment=replace(assignment, modelled=probabilities))
        training, limits = _within_overlap(training, past, chances, limits)
        unobserved = tuple(np.setdiff1d(np.arange(len(table.actions)), experience.taken[known]).tolist())
        if self.name == "tree":
            fitted = TreeLearner(options, lambda rows: predicted(effects_of(rows), rows)).learn(training, limits)
            return replace(fitted, source=replace(cast(ByAction, fitted.source), unobserved=unobserved))
        source = ByAction.of(risk, final, unobserved)
        source = replace(source, model=replace(source.model, columns=flagged(source.model.columns, training.sample)))
        rows = np.flatnonzero(folds >= folding.in_time)
        found = OutOfFold(rows, probabilities[rows], folds[rows] - folding.in_time, folding.method, LUCK_OF_TRAINING)
        description = f"{described} for the risk that the actions share, and {_in_words(final)}"
        return Fitted(
            training, source, BayesPolicy(table, limits), description, found if options.folds else None, options.seed
        )

    def described(self, rule: RuleData, fitted: Fitted) -> RuleData:
        rule = replace(rule, importance=column_sizes(cast(ByAction, rule.source), fitted.training.sample))
        return with_readability_cost(self, EffectLearner, rule, fitted)


def check_limits(limits: Limits) -> None:
    """What is said of one class's cases has no meaning where the action moves cases between the classes."""
    others = {"--minimax": limits.minimax, "--confidence": limits.confidence}
    refuse_beside("--taken", "that needs cases whose class is the same under every action", others)
    for limit in limits.error_rates:
        raise InputError(
            f"{quoted(limit.text)} is a share of one class, and here the action changes the class. "
            'Limit a share of those who get an action instead, such as --limit "share(CLASS if ACTION) <= 5%".'
        )


def past_policy(training: TrainingCases, seed: int) -> tuple[PastPolicy, FloatMatrix]:
    progress("Checking how actions were chosen")
    taken = cast(IntVector, training.taken)
    folding = Folding.of(training.sample, 0, seed)
    return PastPolicy.learn(training.sample, taken, training.propensities, len(training.table.actions), folding, seed)


def with_assignment(
    training: TrainingCases, past: PastPolicy, chances: FloatMatrix, modelled: FloatMatrix
) -> TrainingCases:
    table = training.table
    taken = cast(IntVector, training.taken)
    known = cast(BoolVector, training.known)
    assignment = past.assignment(table, taken, training.propensities, chances, known, modelled)
    check_experiment(table, training.sample, assignment, past.design)
    return replace(training, assignment=assignment, design=past.design)


def _experience(training: TrainingCases, risk: Model, baseline: FloatMatrix, chances: FloatMatrix) -> Experience:
    sample = training.sample
    taken = cast(IntVector, training.taken)
    known = cast(BoolVector, training.known)
    if training.propensities is not None and chances.shape[1] == 2:
        chances = np.where(
            taken[:, None] == np.arange(2), training.propensities[:, None], 1 - training.propensities[:, None]
        )
    # Among the cases with outcomes, an action is as much rarer as its outcomes are.
    chances = chances * np.bincount(taken, known, chances.shape[1]) / np.bincount(taken, None, chances.shape[1]).clip(1)
    chances /= chances.sum(axis=1, keepdims=True).clip(1e-300)
    logs = np.log(baseline.clip(1e-9))
    weights = (
        np.ones(len(sample))
        if sample.weights is None
        else sample.weights * sample.weights.sum() / (sample.weights**2).sum()
    )
    columns = [Shapes.of(feature, bins) for feature, bins in zip(sample.features, risk.columns, strict=True)]
    return Experience(columns, logs - logs.mean(axis=1, keepdims=True), taken, chances, sample.truth, weights)


def _within_overlap(
    training: TrainingCases, past: PastPolicy, chances: FloatMatrix, limits: Limits
) -> tuple[TrainingCases, Limits]:
    """With an override for each action that was never tried for some kind of case."""
    table = training.table
    names = [*map(chance_of, table.actions)]
    overrides = [override for override in limits.overrides if not override.yields]
    amounts = dict(training.amounts)
    estimates = [x for x in training.estimates if x.names[0] not in names]
    untried = np.flatnonzero(table.needs_outcome & (past.cutoffs > 0)).tolist()
    if past.model is None or not untried:
        return training, replace(limits, overrides=tuple(overrides))
    final = past.model.of_sample(training.sample)
    for a in untried:
        share = float((chances[:, a] < past.cutoffs[a]).mean())
        cutoff = cutoff_for(final[:, a], share)
        overrides.append(untried_override(table.actions, a, cutoff))
        # The folds' models have a scale of their own, so each case is put on its own side of the final cut-off.
        amounts[names[a]] = chances[:, a] * cutoff / past.cutoffs[a]
        note(
            f"{percent(share)} of the cases are of a kind that next to never got {quoted(table.actions[a])}, going by "
            f"{listed(map(quoted, past.design.columns))}. The rule keeps it from them. To learn about them, use "
            "--explore."
        )
    estimates.append(Estimate(tuple(names[a] for a in untried), past.model, np.eye(len(names))[:, untried]))
    training = replace(training, amounts=amounts, estimates=tuple(estimates))
    return training, replace(limits, overrides=in_order(overrides))


def _in_words(effects: Effects) -> str:
    if effects.modifiers is None:
        return "effects on the odds that are the same for every case"
    return f"effects that differ most with {listed(effects.modifiers) or 'that risk'}"
