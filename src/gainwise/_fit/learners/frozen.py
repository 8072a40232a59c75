"""The learner behind `revise`: the source and the form of the policy are given, so only prices are left to learn."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from gainwise._core.draws import uniform_draws
from gainwise._core.limit_set import Limits
from gainwise._core.priors import shifted
from gainwise._fit.afterwards import with_estimates
from gainwise._fit.fitted import Fitted
from gainwise._fit.learners.base import Learner
from gainwise._fit.learners.effects import past_policy, with_assignment
from gainwise._fit.training_cases import TrainingCases
from gainwise._rule.data import RuleData


@dataclass(frozen=True, eq=False)
class FrozenLearner(Learner):
    rule: RuleData
    # On the very cases that the rule was fitted on, its own learner has to predict them out of fold.
    original: Learner | None = None

    def estimated(self, training: TrainingCases) -> TrainingCases:
        return (
            with_estimates(training, self.original.options) if self.original and training.table.afterwards else training
        )

    def learn(self, training: TrainingCases, limits: Limits) -> Fitted:
        source = self.rule.source
        policy = self.rule.policy
        policy = policy.under(policy.table, limits) if limits.per_period else policy
        seed = self.options.seed
        if self.original is None:
            sample = replace(training.sample, order=None)
            training = replace(training, sample=sample)
            found = training.predicted(source, policy, seed)
            folds = uniform_draws(seed, found.rows if sample.groups is None else sample.groups) * self.options.folds
            found = replace(found, folds=folds.astype(np.intp))
            if training.taken is not None:
                past, chances = past_policy(training, seed)
                training = with_assignment(training, past, chances, found.probabilities)
            return Fitted(training, source, policy, self.rule.recipe.description, found, seed)
        again = self.original.learn(training, limits)
        found = again.predictions
        if training.taken is None:
            found = replace(found, probabilities=shifted(found.probabilities, again.source.prior, source.prior))
        return replace(again, source=source, policy=policy, out_of_fold=found)
