"""The learners whose rule is the Bayes rule: on a built-in model, a score, a scorecard or another model's outputs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from gainwise._base.errors import InputError, listed, refuse_beside
from gainwise._base.notes import muted, note
from gainwise._base.text import name_key
from gainwise._checks.values import note_rare_categories
from gainwise._core.gains import GainTable
from gainwise._core.limit_set import NO_LIMITS, Limits
from gainwise._core.welcome import favoured_class
from gainwise._evaluation.bin_counts import count_bins
from gainwise._evaluation.intervals import Interval
from gainwise._fit.fitted import Fitted, lead_over
from gainwise._fit.importance import column_importance
from gainwise._fit.learners.base import Learner
from gainwise._fit.options import ModelOptions, anchor_of
from gainwise._fit.training_cases import Roles, TrainingCases
from gainwise._models.binning.bins import Bins
from gainwise._models.external.calibration import calibrate_outputs
from gainwise._models.external.outputs import Outputs
from gainwise._models.model import Model
from gainwise._models.out_of_fold import Trained
from gainwise._models.sample import Feature, NumberFeature, Sample
from gainwise._models.scorecard.points import CardOptions, Scale
from gainwise._models.scorecard.training import train_scorecard
from gainwise._models.training import Method, train
from gainwise._rule.data import RuleData


@dataclass(frozen=True, eq=False)
class ModelLearner(Learner):
    @property
    def uses_all_cases(self) -> bool:
        return self.only_counts or self.name in ("auto", "boosted")

    @property
    def keeps_codes_apart(self) -> bool:
        return self.name in ("auto", "additive", "boosted", "scorecard")

    def roles(self, roles: Roles, table: GainTable) -> Roles:
        both = {name_key(name) for name, _ in roles.special} & {name_key(name) for name, _ in roles.monotone}
        if both and self.name == "boosted":
            raise InputError("Boosted trees cannot leave a --special code out of a --monotone order. Use --model auto.")
        if self.name == "table":
            refuse_beside("--model table", "it counts each cell by itself", {"--monotone": roles.monotone})
        return roles

    def learn(self, training: TrainingCases, limits: Limits) -> Fitted:
        if self.name != "table":
            note_rare_categories(training.sample.features)
        trained = self._train(training)
        model = cast(Model, trained.model)
        trained = replace(trained, model=replace(model, columns=flagged(model.columns, training.sample)))
        return replace(Fitted.of(training, trained, limits, self.options.seed), keeps_order=self.name == "score")

    def _train(self, training: TrainingCases) -> Trained:
        method = cast(Method, self.name)
        return train(training.sample, method, folds=self.options.folds, seed=self.options.seed, more=training.more)

    def described(self, rule: RuleData, fitted: Fitted) -> RuleData:
        training = fitted.training
        # Plain counting is kept quick.
        if self.options.folds or not self.only_counts:
            shares = None if training.sampled_from is None else np.array(training.sampled_from)
            rule = replace(rule, bin_counts=count_bins(rule.source, training.sample, shares))
        return with_importance(self, rule, fitted)


@dataclass(frozen=True, eq=False)
class ScoreLearner(ModelLearner):
    """Calibrates the one column that it is given."""

    @property
    def name(self) -> str:
        return "score"


@dataclass(frozen=True, eq=False)
class ScorecardLearner(ModelLearner):
    def roles(self, roles: Roles, table: GainTable) -> Roles:
        if len(table.classes) != 2:
            raise InputError(
                f"--model scorecard weighs one class against another, and there are {len(table.classes)} "
                f"({listed(table.classes)}). Use --model tree, or --model additive, "
                "whose card has points for each class."
            )
        return replace(roles, finds_codes=True)

    def _train(self, training: TrainingCases) -> Trained:
        given = self.options
        usual = CardOptions()
        scale = usual.scale if given.points is None else Scale(*anchor_of(given.points))
        scale = replace(scale, pdo=float(given.pdo or scale.pdo))
        card = CardOptions(given.max_bins or usual.max_bins, given.max_columns, scale)
        sample, prior = training.sample, training.prior
        typical = {name: float(np.median(x)) for name, x in training.amounts.items() if name in training.table.columns}
        favoured = favoured_class(training.table, typical, sample.class_shares() if prior is None else prior)
        return train_scorecard(sample, card, favoured, prior, given.folds, given.seed, given.bins or ())

    def described(self, rule: RuleData, fitted: Fitted) -> RuleData:
        rule = super().described(rule, fitted)
        if not (self.options.bins and fitted.out_of_fold):
            return rule
        automatic = ScorecardLearner(replace(self.options, bins=None))
        return replace(rule, bins_cost=_lead_of(automatic, "the stated bins cost", rule, fitted))


@dataclass(frozen=True, eq=False)
class OutputsLearner(Learner):
    outputs: Outputs  # as they stand
    calibrate: bool

    @property
    def name(self) -> str:
        return "logit" if self.outputs.logits else "probability"

    def roles(self, roles: Roles, table: GainTable) -> Roles:
        if roles.monotone:
            raise InputError("--monotone cannot change another model's outputs. Set it where that model is fitted.")
        return replace(roles, source=self.outputs, outputs=self.outputs)

    def learn(self, training: TrainingCases, limits: Limits) -> Fitted:
        if not self.calibrate and training.stated_prior and not training.sampled_from:
            note("--prior moves the probabilities from these cases' class shares, which they are taken to assume.")
        shares = training.sample.class_shares()
        outputs = self.outputs.assuming(np.array(training.sampled_from or shares)).with_prior(shares)
        options = self.options
        trained = calibrate_outputs(
            outputs, training.sample, calibrate=self.calibrate, folds=options.folds, seed=options.seed
        )
        fitted = replace(Fitted.of(training, trained, limits, options.seed), keeps_order=True)
        # Probabilities can fit better on the whole, and still be worse just where the action changes.
        if self.calibrate and fitted.out_of_fold and (worth := self._worth(fitted))._side < 0:
            note(f"Calibrating the outputs was worth {worth} a case in validation, so they are used as they stand.")
            with muted():
                return replace(self, calibrate=False).learn(training, limits)
        return fitted

    def described(self, rule: RuleData, fitted: Fitted) -> RuleData:
        return replace(rule, calibration_worth=self._worth(fitted)) if self.calibrate and fitted.out_of_fold else rule

    def _worth(self, fitted: Fitted) -> Interval:
        """What the Bayes rule gains from calibration, on cases that the calibration had not seen."""
        with muted():
            raw = OutputsLearner(replace(self.options, folds=0), self.outputs, False).learn(fitted.training, NO_LIMITS)
        return lead_over(raw, replace(fitted, policy=raw.policy, fold_policies={}))


def with_importance(learner: Learner, rule: RuleData, fitted: Fitted) -> RuleData:
    rule = replace(rule, importance=column_importance(cast(Model, rule.source), fitted.training.sample))
    return with_readability_cost(learner, ModelLearner, rule, fitted)


def with_readability_cost(
    learner: Learner, rival: Callable[[ModelOptions], Learner], rule: RuleData, fitted: Fitted
) -> RuleData:
    """For a rule that people can read, how much more `auto` earns with the same folds, limits and overrides."""
    if not (learner.readable and fitted.out_of_fold):
        return rule
    auto = rival(ModelOptions("auto", folds=learner.options.folds, seed=learner.options.seed))
    return replace(rule, readability_cost=_lead_of(auto, "readability costs", rule, fitted))


def _lead_of(rival: Learner, cost: str, rule: RuleData, fitted: Fitted) -> Interval | None:
    try:
        with muted():
            return lead_over(fitted, rival.fit(replace(fitted.training, more=None), rule.policy.limits))
    except InputError as error:
        note(f"What {cost} is unknown, since --model {rival.name} could not be fitted to compare with. {error}")
        return None


def flagged(columns: tuple[Bins, ...], sample: Sample) -> tuple[Bins, ...]:
    """A column of only 0 and 1 is a pair of categories, so that a later 2 is unseen rather than taken for a 1.

    Not so under a stated direction, where a 2 must count for no less than a 1.
    """

    def is_flag(feature: Feature) -> bool:
        if not isinstance(feature, NumberFeature) or feature.kind != "number" or feature.favours is not None:
            return False
        return bool(((feature.values == 0) | (feature.values == 1) | np.isnan(feature.values)).all())

    def fits(bins: Bins) -> bool:
        return not bins.specials and len(bins.edges) < 2 and all(0 < edge <= 1 for edge in bins.edges)

    return tuple(replace(bins, flag=fits(bins) and is_flag(sample.feature(bins.name))) for bins in columns)
