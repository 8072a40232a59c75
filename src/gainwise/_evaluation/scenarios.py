"""What a rule would earn, and what the best rule would, had a class share or a gain been different."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Literal

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntMatrix, IntVector
from gainwise._core.cases import WeightedCases
from gainwise._core.expression import Operation
from gainwise._core.kernel import best_actions
from gainwise._core.labels import Label
from gainwise._core.limit_report import LimitReport
from gainwise._core.limit_set import NO_LIMITS, Limits
from gainwise._core.named_values import NamedValue
from gainwise._core.priors import shifted
from gainwise._evaluation.tally import EvaluationCases, advantage_of
from gainwise._optimize.price_search import PriceSearch
from gainwise._optimize.pricing import Pricing
from gainwise._optimize.programme import Programme

ROUNDING = 1e-9


@dataclass(frozen=True)
class Contender:
    """A policy that could take the rule's place."""

    kind: Literal["best", "single", "versus", "score"]
    name: Label | None  # of the single action, or of the score
    gain: float
    is_clearly_ahead: bool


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
    clearly_behind: bool  # the best rule by more than the tolerance, or a simpler policy; and by more than chance
    _contenders: tuple[Contender, ...]

    @property
    def _leader(self) -> Contender:
        """The best of those that are clearly ahead of the rule or, if none is, of them all."""
        return max(self._contenders, key=lambda contender: (contender.is_clearly_ahead, contender.gain))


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
    ranks: IntMatrix | None = None  # for thresholds: by case, its rank on this score and then on each rival
    flagged: int = 0  # the class that the first ranks point to

    def single_action_gain(self) -> float:
        """The most that one action for every case earns. Actions that a limit rations count only if all are."""
        realised = self.realised
        return float(max([x.gain for x in self._singles(realised).values()] or self.shares @ realised))

    def _singles(self, realised: FloatMatrix) -> dict[Label, _Outcome]:
        singles = self.limits.single_actions(self).items()
        return {self.table.actions[a]: self._outcome(realised, given) for a, given in singles}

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
        moved = self.probabilities
        if self.has_probabilities:
            moved = shifted(moved, np.ones(len(ratios)), ratios)
        return replace(self, weights=self.shares * ratios[self.truth], probabilities=moved)

    def with_value(self, named: NamedValue, multiple: float) -> "ScenarioCases":
        """It moves in every cell that names it."""
        factor = Fraction(str(multiple))
        moved = NamedValue(named.name, *sorted((factor * named.low, factor * named.high)))
        return replace(self, table=self.table.with_values([moved]))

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
        contenders = [Contender("best", None, best.gain, self._leads(best, present, tolerance))]
        # Without probabilities the best rule is a single action, which is judged below.
        contenders = contenders if self.has_probabilities else []
        singles = self._singles(realised)
        if (single := max(singles, key=lambda name: singles[name].gain, default=None)) is not None:
            contenders.append(Contender("single", single, singles[single].gain, self._leads(singles[single], present)))
        if rival is not None:
            ahead = any(self._leads(other, present, tolerance) for other in rivals.values())
            contenders.append(Contender("score", rival, rivals[rival].gain, ahead))
        elif versus is not None:
            contenders.append(Contender("versus", None, versus.gain, self._leads(versus, present)))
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
            clearly_behind=any(contender.is_clearly_ahead for contender in contenders),
            _contenders=tuple(contenders),
        )

    def _leads(self, other: _Outcome, present: _Outcome, tolerance: float = 0.0) -> bool:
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
        for (name, flattery), ranks in zip(self.rivals, () if self.ranks is None else self.ranks.T[1:], strict=True):
            best = self._best_thresholds(realised, ranks)
            found[name] = replace(best, gain=best.gain - flattery)
        return found

    def _best_thresholds(self, realised: FloatMatrix, ranks: IntVector) -> _Outcome:
        """By dynamic programming. Actions follow one another in order of what they add in the flagged class."""
        weighed = realised * self.shares[:, None]
        is_flagged = self.truth == self.flagged
        means = [weighed[side].sum(axis=0) / self.shares[side].sum() for side in (is_flagged, ~is_flagged)]
        ladder = np.argsort(means[1] - means[0], kind="stable")
        totals = [np.r_[0, np.bincount(ranks, weighed[:, a]).cumsum()] for a in ladder]
        best = totals[0]
        handovers = []
        for total in totals[1:]:
            handovers.append(best - total)
            best = np.maximum.accumulate(handovers[-1]) + total
        cuts = [len(best)]
        for handover in reversed(handovers):
            cuts.insert(0, int(handover[: cuts[0] + 1].argmax()))
        return self._outcome(realised, ladder[np.searchsorted(cuts, ranks, side="right")])

    def _best(self, realised: FloatMatrix) -> _Outcome:
        if not self.has_probabilities:
            return self._outcome(realised, np.full(len(self.truth), (self.shares @ realised).argmax()))
        if self.ranks is not None:
            return self._best_thresholds(realised, self.ranks[:, 0])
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
