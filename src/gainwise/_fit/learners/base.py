"""What every learner can do."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

from gainwise._base.errors import InputError, refuse_beside
from gainwise._core.gains import GainTable
from gainwise._core.limit_set import Limits
from gainwise._fit.afterwards import with_estimates
from gainwise._fit.fitted import Fitted
from gainwise._fit.holdout import held_out, with_guarantee
from gainwise._fit.options import ModelOptions
from gainwise._fit.prices import require_classes, with_figures, with_pacing, with_prices
from gainwise._fit.training_cases import Roles, TrainingCases
from gainwise._models.binning.special_codes import read_special
from gainwise._models.directions import read_directions
from gainwise._policies.periods import with_traffic
from gainwise._rule.data import RuleData


@dataclass(frozen=True, eq=False)
class Learner(ABC):
    options: ModelOptions

    @property
    def name(self) -> str:
        return self.options.model

    @property
    def only_counts(self) -> bool:
        return self.name in ("naive", "table")

    @property
    def readable(self) -> bool:
        """Made for people to read, and so compared with `auto`."""
        return self.name in ("scorecard", "tree")

    @property
    def keeps_codes_apart(self) -> bool:
        """Whether it can give special codes bins of their own."""
        return False

    @property
    def uses_all_cases(self) -> bool:
        """Whether it learns from cases beyond the sample that is in memory."""
        return False

    def with_shapes(self, roles: Roles, table: GainTable) -> Roles:
        """With the directions and the special codes that its options state."""
        if roles.measured:
            refuse_beside(
                "--tests", "a plan's model has no bins for special codes", {"--special": self.options.special}
            )
        if self.options.special and not self.keeps_codes_apart:
            raise InputError(
                "--special needs --model auto, additive, boosted or scorecard. With another model, "
                "name the codes with --missing, or read the column with --as-text."
            )
        directions = read_directions(self.options.monotone, table.class_index)
        return replace(roles, monotone=directions, special=read_special(self.options.special))

    def roles(self, roles: Roles, table: GainTable) -> Roles:
        """With the columns that it needs. It refuses here, before any case is read, what it cannot work with."""
        return roles

    @abstractmethod
    def learn(self, training: TrainingCases, limits: Limits) -> Fitted:
        """The source and the policy, and each fold's. Unless it gives a report, the limits have no prices yet."""

    def estimated(self, training: TrainingCases) -> TrainingCases:
        """With what to expect of the columns that come afterwards, unless that is known already."""
        unknown = training.table.expectations.keys() - training.amounts.keys()
        return with_estimates(training, self.options) if unknown else training

    def fit(self, training: TrainingCases, limits: Limits) -> Fitted:
        require_classes(training, limits)
        training = self.estimated(training)
        limits = with_traffic(limits, training.arrivals[0]) if limits.per_period else limits
        if limits.confidence is not None:
            # A guarantee needs cases that the source never learns from.
            training, held = held_out(training, limits, self.options.seed)
            fitted = self.learn(replace(training, more=None).take(~held), limits)
            return with_figures(with_guarantee(fitted, training, held, validated=bool(self.options.folds)))
        fitted = self.learn(training, limits)
        return with_figures(with_pacing(with_prices(fitted) if limits and fitted.report is None else fitted))

    def described(self, rule: RuleData, fitted: Fitted) -> RuleData:
        """With the figures that only this learner's rules have."""
        return rule
