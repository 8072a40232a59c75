"""What every learner gives: a rule's source and policy, and each fold's."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from gainwise._base.arrays import IntVector, amounts_at
from gainwise._core.constraints import Limits
from gainwise._core.draws import uniform_draws
from gainwise._core.limit_report import LimitReport
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.tally import EvaluationCases, advantage_of
from gainwise._fit.training_cases import TrainingCases
from gainwise._models.out_of_fold import OutOfFold, Trained
from gainwise._models.source import Source
from gainwise._policies.bayes import BayesPolicy
from gainwise._policies.policy import Policy


@dataclass(frozen=True, eq=False)
class Fitted:
    training: TrainingCases
    source: Source
    policy: Policy
    description: str
    out_of_fold: OutOfFold | None  # None where there is no validation
    seed: int
    fold_policies: Mapping[int, Policy] = field(default_factory=dict)  # for a fold that has none, the final one serves
    report: LimitReport | None = None  # once the limits are kept
    held_out: int = 0  # the cases that only set a guarantee's prices
    # A source that only calibrates a score cannot memorise cases, so each fold's own curve would only add noise.
    keeps_order: bool = False

    @classmethod
    def of(cls, training: TrainingCases, trained: Trained, limits: Limits, seed: int) -> Self:
        """The Bayes rule on a trained source, under the cases' prior."""
        trained = trained.with_prior(training.prior)
        policy = BayesPolicy(training.table, limits)
        return cls(training, trained.model, policy, trained.description, trained.out_of_fold, seed)

    @property
    def predictions(self) -> OutOfFold:
        """Out of fold or, without validation, by the final source."""
        return self.out_of_fold or self.in_sample

    @cached_property
    def in_sample(self) -> OutOfFold:
        return self.training.predicted(self.source, self.policy, self.seed)

    def policy_of(self, fold: int) -> Policy:
        return self.fold_policies.get(fold, self.policy)

    @cached_property
    def actions(self) -> IntVector:
        """For the rows of `predictions`, each by its fold's policy."""
        found = self.predictions
        amounts = self.training.amounts_of(found)
        draws = uniform_draws(self.seed, found.rows)
        if not (self.fold_policies and self.out_of_fold):
            return self.policy.choose(found.probabilities, amounts, draws)
        actions = np.empty(len(draws), dtype=np.intp)
        for fold in np.unique(found.folds).tolist():
            rows = found.folds == fold
            actions[rows] = self.policy_of(fold).choose(
                found.probabilities[rows], amounts_at(amounts, rows), draws[rows]
            )
        return actions

    def judged(self) -> EvaluationCases:
        return self.training.judged(self.predictions, self.actions)


def lead_over(other: Fitted, fitted: Fitted) -> Interval:
    """What `fitted` earned more. Folds follow from the cases and the seed alone, so the two are paired case by case."""
    theirs = np.full(len(fitted.training.sample), -1)
    theirs[other.predictions.rows] = other.actions
    judged = replace(fitted.judged(), versus=theirs[fitted.predictions.rows])
    return advantage_of(judged.take(theirs[fitted.predictions.rows] >= 0), fitted.training.prior)
