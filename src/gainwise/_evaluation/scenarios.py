"""What a rule would earn, and what the best rule would, had a class share or a gain been different."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._core.cases import WeightedCases
from gainwise._core.constraints import NO_LIMITS, Limits
from gainwise._core.expression import Operation
from gainwise._core.kernel import best_actions
from gainwise._core.labels import Label
from gainwise._core.limit_report import LimitReport
from gainwise._core.priors import shifted
from gainwise._evaluation.tally import EvaluationCases, advantage_of
from gainwise._optimize.price_search import PriceSearch
from gainwise._optimize.pricing import Pricing
from gainwise._optimize.programme import Programme

ROUNDING = 1e-9


@dataclass(frozen=True)
class Scenario:
    """Gains per case at one setting of a class share, or one multiple of a gain."""

    value: float
    gain: float  # of the rule as it stands
    best_gain: float  # of the rule made again for this setting; without probabilities, of the best single action
    versus_gain: float | None
    shares: dict[Label, float]  # of all cases that get each action from the rule as it stands
    best_shares: dict[Label, float]
    broken_limits: tuple[str, ...]  # that the rule as it stands would overrun
    clearly_behind: bool  # by more than the tolerance, and by more than chance
    _rival: str | None = None  # where scores compete, the best other one; `versus_gain` is then its gain

    @property
    def _top_gain(self) -> float:
        return self.best_gain if self._rival is None else max(self.best_gain, self.versus_gain or 0)


@dataclass(frozen=True, eq=False)
class _Outcome:
    gain: float
    shares: FloatVector
    actions: IntVector | None  # of a mixture, the likeliest ones


@dataclass(frozen=True, eq=False, kw_only=True)
class ScenarioCases(EvaluationCases):
    """Cases that stand for all, with the action that the rule gave each."""

    limits: Limits = NO_LIMITS
    report: LimitReport | None = None
    exact: bool = False  # the probabilities are the true ones, and a case stands for a mass that can be divided
    rivals: tuple[tuple[str, float], ...] = ()  # other scores, and how much more these cases flatter each
    rival_probabilities: FloatMatrix | None = None  # by case, rival and class

    def single_action_gain(self) -> float:
        """The most that one action for every case earns. Actions that a limit rations count only if all are."""
        realised = self.realised
        singles = self.limits.single_actions(self).values()
        gains = [self.shares @ realised[np.arange(len(self)), given] for given in singles]
        return float(max(gains or self.shares @ realised))

    def perfect_gain(self) -> float:
        """What knowing each case's class would earn."""
        return float(self.shares @ self.realised.max(axis=1))

    def stakes(self) -> FloatMatrix:
        """How much each cell of the table weighs in the rule's gain."""
        earned = self.realised[np.arange(len(self.truth)), self.actions]
        cells = self.truth.astype(np.intp) * len(self.table.actions) + self.actions
        sums = np.bincount(cells, np.abs(earned) * self.shares, self.table.constants.size)
        return sums.reshape(self.table.constants.shape).astype(np.float64)

    def with_share(self, true_class: int, share: float) -> "ScenarioCases":
        """The other classes keep their proportions, and each class's cases look as they did."""
        ratios = np.full(len(self.class_shares), (1 - share) / (1 - self.class_shares[true_class]))
        ratios[true_class] = share / self.class_shares[true_class]
        moved, rivals = (
            chances if chances is None or not chances.size else _reweighed(chances, ratios)
            for chances in (self.probabilities, self.rival_probabilities)
        )
        changed: dict[str, Any] = {"probabilities": moved, "rival_probabilities": rivals}
        return replace(self, weights=self.shares * ratios[self.truth], **changed)

    def with_multiple(self, true_class: int, action: int, multiple: float) -> "ScenarioCases":
        rows = [list(row) for row in self.table.cells]
        factor = Fraction(str(multiple))
        cell = rows[true_class][action]
        rows[true_class][action] = factor * cell if isinstance(cell, Fraction) else Operation("*", factor, cell)
        return replace(self, table=replace(self.table, cells=tuple(map(tuple, rows))))

    def scenario(self, value: float, given: "ScenarioCases", tolerance: float = math.inf) -> Scenario:
        """`given` is the population before it was changed."""
        realised = self.scores()
        actions = self.table.actions
        present = self._outcome(realised, self.actions)
        best = self._best(realised)
        rivals = self._rivals(realised)
        rival = max(rivals, key=lambda name: rivals[name].gain, default=None)
        versus = rivals[rival] if rival else None if self.versus is None else self._outcome(realised, self.versus)
        # A capacity holds only on average, so it counts as broken when use grows past both the limit and today's.
        capacities = Limits(tuple(limit for limit in self.limits.constraints if limit.kept_in_batch))
        now, before = (Pricing(cases, capacities).used(self.actions) for cases in (self, given))
        broken = dict.fromkeys(
            capacities.constraints[at].name for at in np.flatnonzero(now > 1e-9 + np.maximum(capacities.bounds, before))
        )
        return Scenario(
            value=value,
            gain=present.gain,
            best_gain=best.gain,
            versus_gain=None if versus is None else versus.gain,
            shares=dict(zip(actions, present.shares.tolist(), strict=True)),
            best_shares=dict(zip(actions, best.shares.tolist(), strict=True)),
            broken_limits=tuple(broken),
            clearly_behind=any(self._leads(other, present, tolerance) for other in (best, *rivals.values())),
            _rival=rival,
        )

    def _leads(self, other: _Outcome, present: _Outcome, tolerance: float) -> bool:
        if (lead := other.gain - present.gain) <= tolerance + ROUNDING * abs(present.gain):
            return False
        if self.exact or other.actions is None:
            return True
        # The class shares are supposed, so only the cases within each class are left to chance.
        shares = self.class_shares if self.class_shares.all() and not self.assignment else None
        paired = advantage_of(replace(self, actions=other.actions, versus=self.actions), shares)
        return paired.low is not None and lead > paired.value - paired.low

    def _rivals(self, realised: FloatMatrix) -> dict[str, _Outcome]:
        found = {}
        by_rival = () if self.rival_probabilities is None else self.rival_probabilities.swapaxes(0, 1)
        for (name, flattery), probabilities in zip(self.rivals, by_rival, strict=True):
            best = self._outcome(realised, best_actions(np.ascontiguousarray(probabilities), self.table, self.amounts))
            found[name] = replace(best, gain=best.gain - flattery)
        return found

    def _best(self, realised: FloatMatrix) -> _Outcome:
        if not self.has_probabilities:
            return self._outcome(realised, np.full(len(self.truth), (self.shares @ realised).argmax()))
        if self.report and self.report.uses:
            return self._best_within(self.report, realised)
        return self._outcome(
            realised, best_actions(self.probabilities, self.table.under(self.limits.overrides), self.amounts)
        )

    def _best_within(self, report: LimitReport, realised: FloatMatrix) -> _Outcome:
        # A guarantee needs a margin, so the best rule is held to the error rates that the margin led to.
        guaranteed = [limit.key for limit in self.limits.error_rates if report.confidence]
        bounds = np.array(
            [x.used if x.limit.key in guaranteed and x.price else float(x.limit.bound) for x in report.uses]
        )
        # Exact probabilities say more than the one class that each case stands for.
        by_chance = WeightedCases(table=self.table, amounts={}, probabilities=self.probabilities, weights=self.weights)
        pricing = PriceSearch(
            by_chance if self.exact else self, Limits(self.limits.constraints, overrides=self.limits.overrides)
        )
        if self.exact:
            usage = np.stack(pricing.dense_loads(), axis=2) / self.shares[:, None, None]
            if mix := Programme(self.shares, self.expected, usage, usage[:, :, :0], bounds, bounds[:0]).best():
                return _Outcome(float((mix.counts * self.expected).sum()), mix.counts.sum(axis=0), None)
        mixture = pricing.nearest(bounds)
        outcomes = [self._outcome(realised, trial.actions) for trial in mixture.trials]
        gain = mixture.shares @ [x.gain for x in outcomes]
        shares = mixture.shares @ np.array([x.shares for x in outcomes])
        return _Outcome(float(gain), shares, outcomes[mixture.shares.argmax()].actions)

    def _outcome(self, realised: FloatMatrix, actions: IntVector) -> _Outcome:
        gain = float(self.shares @ realised[np.arange(len(actions)), actions])
        return _Outcome(gain, np.bincount(actions, self.shares, len(self.table.actions)).astype(np.float64), actions)


def _reweighed(probabilities: FloatMatrix, ratios: FloatVector) -> FloatMatrix:
    """The classes are on the last axis."""
    return shifted(probabilities.reshape(-1, len(ratios)), np.ones(len(ratios)), ratios).reshape(probabilities.shape)
