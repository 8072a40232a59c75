"""What every learner gives: a rule's source and policy, and each fold's."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import FloatVector, IntVector
from gainwise._core.cases import WeightedCases
from gainwise._core.draws import uniform_draws
from gainwise._core.limit_report import LimitReport
from gainwise._core.limit_set import Limits
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.tally import EvaluationCases, advantage_of
from gainwise._fit.training_cases import TrainingCases
from gainwise._models.out_of_fold import OutOfFold, Trained
from gainwise._models.source import Source
from gainwise._policies.bayes import BayesPolicy
from gainwise._policies.periods import Kept, keep_periods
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
        if shared := self.in_periods:
            return shared[1].actions[: len(self.predictions.rows)]
        return self._by_fold(lambda policy, cases, draws: policy.choose(cases.probabilities, cases.amounts, draws))

    @cached_property
    def unlabelled(self) -> WeightedCases | None:
        """The cases without an outcome, where the limits need none and so are shared with them.

        They matter because outcomes are often known only for the cases that used a limit, such as the approved loans.
        """
        training = self.training
        others = training.without_outcomes
        policy = self.policy
        if others is None or training.prior is not None or training.table.expectations.keys() - others.amounts.keys():
            return None
        if policy.limits.by_class or policy.plan or not policy.by_probability:
            return None
        weights = np.ones(len(others.sample)) if others.sample.weights is None else others.sample.weights
        known = len(training.sample) if training.sample.weights is None else training.sample.weights.sum()
        return WeightedCases(
            table=training.table,
            amounts=others.amounts,
            probabilities=self.source.of_sample(others.sample),
            weights=weights / known,
            times=others.times,
        )

    def with_unlabelled(self, cases: WeightedCases) -> WeightedCases:
        """`cases` stand for all those with an outcome."""
        if (others := self.unlabelled) is None:
            return cases
        return replace(cases, truth=None, groups=None, weights=cases.shares) + others

    @cached_property
    def in_periods(self) -> tuple[WeightedCases, Kept] | None:
        """Where limits are kept in each period, each period's cases share its places. The judged ones come first."""
        limits = self.policy.limits
        if not (limits.per_period and limits.margin):
            return None
        cases = self.training.weighted(self.predictions)
        actions = self._by_fold(lambda x, some, draws: _untimed(x).choose(some.probabilities, some.amounts, draws))
        values = self._by_fold(lambda policy, some, draws: _untimed(policy).values(some, draws))
        draws = uniform_draws(self.seed, self.predictions.rows)
        if (others := self.unlabelled) is not None:
            is_late = np.floor(np.asarray(others.times)) >= np.floor(np.min(np.asarray(cases.times)))
            others = others.take(is_late)
            lots = uniform_draws(~self.seed, np.arange(len(others)))
            policy = _untimed(self.policy)
            actions = np.r_[actions, policy.choose(others.probabilities, others.amounts, lots)]
            values = np.vstack([values, policy.values(others, lots)])
            draws = np.r_[draws, lots]
            cases = replace(cases, truth=None, groups=None, weights=None) + others
        closed = limits.closed_to(cases)
        return cases, keep_periods(cases, limits.per_period, actions, values, closed, draws, self.training.arrivals[0])

    def _by_fold(self, work: Callable[[Policy, WeightedCases, FloatVector], NDArray[Any]]) -> NDArray[Any]:
        found = self.predictions
        amounts = self.training.amounts_of(found)
        cases = WeightedCases(table=self.training.table, amounts=amounts, probabilities=found.probabilities)
        draws = uniform_draws(self.seed, found.rows)
        if not (self.fold_policies and self.out_of_fold):
            return work(self.policy, cases, draws)
        folds = [np.flatnonzero(found.folds == fold) for fold in np.unique(found.folds)]
        parts = [work(self.policy_of(int(found.folds[rows[0]])), cases.take(rows), draws[rows]) for rows in folds]
        return np.asarray(np.concatenate(parts)[np.argsort(np.concatenate(folds))])

    def judged(self) -> EvaluationCases:
        return self.training.judged(self.predictions, self.actions)


def _untimed(policy: Policy) -> Policy:
    return policy.without(policy.limits.per_period)


def lead_over(other: Fitted, fitted: Fitted) -> Interval:
    """What `fitted` earned more. Folds follow from the cases and the seed alone, so the two are paired case by case."""
    theirs = np.full(len(fitted.training.sample), -1)
    theirs[other.predictions.rows] = other.actions
    judged = replace(fitted.judged(), versus=theirs[fitted.predictions.rows])
    return advantage_of(judged.take(theirs[fitted.predictions.rows] >= 0), fitted.training.prior)
