"""Prices that keep a rule within its limits, with randomisation only where tied cases call for it.

Setting each price in turn usually settles on one deterministic rule. Where it does not, column
generation takes over: mix the rules tried so far as well as possible, and try the rule that the
mixture's dual values suggest.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import product, starmap
from typing import ClassVar, Self

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._core.limit_set import Limits
from gainwise._optimize.conflicts import conflict_among
from gainwise._optimize.lagrangian import ROUNDING_OF_SUMS, FloatMaster, generate_columns
from gainwise._optimize.margins import RISK, margins
from gainwise._optimize.pricing import CLEARANCE, Mixture, Pricing, Trial, with_entry
from gainwise._optimize.programme import MEAN_GAIN_WEIGHT, Mix

_MOST_SWEEPS = 25
_MOST_ROUNDS = 300
_MARGIN_ROUNDS = 2
_STRICTNESS = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)


class PriceSearch(Pricing):
    """The search for the best rule within the limits, where each case is free to get any open action."""

    can_randomise: ClassVar[bool] = True

    def within(self, bounds: FloatVector, start: FloatVector | None = None) -> Mixture | None:
        """The best rule that uses at most `bounds` of the limits; None if there is none."""
        if not self.limits.minimax:
            if len(bounds) == 1:
                return _one_limit(self, bounds)
            if trial := _swept(self, bounds, np.zeros(len(bounds)) if start is None else start):
                return Mixture.only(trial)
        search = _Search(self)
        mix = search.run(bounds)
        return search.simplest(mix, bounds) if mix.gain_weight else None

    def nearest(self, bounds: FloatVector) -> Mixture:
        """The best rule within the bounds or, where they conflict, within the least that they must be raised to."""
        if found := self.within(bounds):
            return found
        search = _Search(self)
        raised = bounds + search.run(bounds, np.ones(len(bounds))).excess + 10 * self.allowance(bounds)
        return search.mixture(search.run(raised))

    def strict_enough(self) -> Self:
        """The search with the mildest charges under which prices can keep the limits and their margins, if any can."""
        constraints = self.limits.constraints
        if self.cases.truth is None or all(limit.stricter(1) is limit for limit in constraints):
            return self
        stricter = (tuple(limit.stricter(strictness) for limit in constraints) for strictness in _STRICTNESS)
        searches = [replace(self, limits=replace(self.limits, constraints=some)) for some in stricter]
        for with_margins, search in product((True, False), searches):
            found = search.within(search.safe_bounds() if with_margins else search.limits.bounds)
            if found and found.mean("gain") > self._emptiest:
                return search
        return self

    @cached_property
    def _emptiest(self) -> float:
        """A little over the gain of the best single action within the limits, which keeps a share by giving up."""
        rows = np.arange(len(self.cases))
        singles = self.limits.single_actions(self.cases).values()
        gains = [self.cases.shares @ self.cases.expected[rows, given] for given in singles]
        return float(max(gains, default=-np.inf)) + ROUNDING_OF_SUMS * self.scale

    def required(self) -> Mixture:
        if mixture := self.within(self.limits.bounds):
            return mixture
        raise conflict_among(self.limits, self._is_possible, self._works, "with this model")

    def safe_bounds(self, risk: float = RISK) -> FloatVector:
        """The limits' bounds less their margins, if they are to have any."""
        limits = self.limits
        bounds = limits.bounds
        if all(limit.true_class is not None for limit in limits.with_margins):
            # An error rate's trials are the cases of its class, whatever the rule does with them.
            anything = np.zeros(len(self.cases), dtype=np.intp)
            return bounds - margins(self, anything, risk) if limits.with_margins else bounds
        # Any other margin depends on the rule, which depends on the margin.
        for _ in range(_MARGIN_ROUNDS):
            mixture = self.nearest(bounds)
            bounds = limits.bounds - margins(self, mixture.trials[int(mixture.shares.argmax())].actions, risk)
        return bounds

    def _is_possible(self, limits: Limits) -> bool:
        mix = _Search(replace(self, limits=limits).strict_enough()).run(limits.bounds, np.ones(len(limits.constraints)))
        return not mix.excess.any()

    def _works(self, limits: Limits) -> bool:
        return replace(self, limits=limits).strict_enough().within(limits.bounds) is not None


def _one_limit(pricing: Pricing, bounds: FloatVector) -> Mixture | None:
    cut = pricing.cut(0, bounds[0], np.zeros(1))
    strict = pricing.trial(np.array([cut.above if cut else 0.0]))
    if not _keeps(pricing, strict, bounds):
        return None
    if cut is None:
        return Mixture.only(strict)
    price = np.array([cut.price])
    unused = bounds[0] - strict.used[0]
    if unused <= pricing.negligible(bounds)[0]:
        return Mixture([strict], np.ones(1), price)
    lenient = pricing.trial(np.array([cut.below]))
    share = unused / max(lenient.used[0] - strict.used[0], unused * (1 + ROUNDING_OF_SUMS))
    return Mixture([lenient, strict], np.array([share, 1 - share]), price)


def _swept(
    pricing: Pricing, bounds: FloatVector, prices: FloatVector, class_weights: FloatVector | None = None
) -> Trial | None:
    """Set each price in turn, until every limit holds and none that has a price is wasted."""
    aims = pricing.aims(bounds)
    negligible = pricing.negligible(bounds)
    earlier = None
    for _ in range(_MOST_SWEEPS):
        for at, aim in enumerate(aims):
            cut = pricing.cut(at, aim, prices, class_weights)
            prices = with_entry(prices, at, cut.above if cut else 0)
        trial = pricing.trial(prices, class_weights)
        if _keeps(pricing, trial, bounds) and ((prices == 0) | (bounds - trial.used <= negligible)).all():
            return trial
        if earlier is not None and np.array_equal(earlier, trial.actions):
            return None
        earlier = trial.actions
    return None


def _keeps(pricing: Pricing, trial: Trial, bounds: FloatVector) -> bool:
    return bool((trial.used <= bounds + pricing.allowance(bounds)).all())


class _Search:
    """Column generation. The rules that it has tried are kept from one run to the next."""

    def __init__(self, pricing: Pricing) -> None:
        self._pricing = pricing
        self._trials = [pricing.trial(np.zeros(len(pricing.limits.constraints)))]
        # Observed classes differ from the probabilities, so the dual values are then only a hint.
        self._exact = pricing.cases.truth is None or not pricing.limits.by_class

    def run(self, bounds: FloatVector, penalties: FloatVector | None = None) -> Mix:
        """The best mixture; with penalties, or where the bounds conflict, the one that exceeds them least."""
        master = FloatMaster(self._trials, bounds, self._pricing.scale, penalties)
        return generate_columns(master, partial(self._best_responses, bounds), _MOST_ROUNDS)

    def mixture(self, mix: Mix) -> Mixture:
        chosen = np.flatnonzero(mix.counts[0] > ROUNDING_OF_SUMS)
        shares = mix.counts[0, chosen]
        (prices, class_weights) = self._suggested(mix)
        trials = [self._drawn_toward(self._trials[at], prices, class_weights) for at in chosen]
        return Mixture(
            trials,
            shares / shares.sum(),
            prices,
            self._pricing.worst_prior(mix) if self._pricing.limits.minimax else None,
        )

    def simplest(self, mix: Mix, bounds: FloatVector) -> Mixture:
        """One deterministic rule if it does about as well as the mixture."""
        pricing = self._pricing
        mixture = self.mixture(mix)
        negligible = pricing.negligible(bounds)
        enough = mix.value - mix.prices @ negligible - self._sampling_error(mixture) - ROUNDING_OF_SUMS * pricing.scale
        if len(mixture.trials) == 1:
            return mixture
        for start in (self._suggested(mix), (mixture.mean("prices"), mixture.mean("class_weights"))):
            if swept := _swept(pricing, bounds, *start):
                if not pricing.limits.minimax:
                    return Mixture.only(swept)
                FloatMaster(self._trials, bounds, pricing.scale).extend([swept])
        if len(bounds):
            self.run((bounds - negligible / 2).clip(np.where(pricing.is_share, 0, -np.inf)))
        best = max((trial for trial in self._trials if _keeps(pricing, trial, bounds)), key=self._value, default=None)
        if best is None or self._value(best) < enough:
            return mixture
        return replace(mixture, trials=[self._drawn_toward(best, *self._suggested(mix))], shares=np.ones(1))

    def _suggested(self, mix: Mix) -> tuple[FloatVector, FloatVector]:
        """The prices and class weights that the dual values stand for."""
        pricing = self._pricing
        prices = pricing.prices_of(mix)
        if not mix.gain_weight:
            # Gains still break ties, so that the rules tried on the way are of use later.
            prices = prices * pricing.scale / MEAN_GAIN_WEIGHT / ((prices * pricing.usual_uses).max() or 1)
        shares = np.where(pricing.cases.class_shares > 0, pricing.cases.class_shares, 1)
        return prices, (mix.gain_weight or 1) + self._pricing.worst_prior(mix) / shares

    def _best_responses(self, bounds: FloatVector, mix: Mix) -> Iterator[Trial]:
        pricing = self._pricing
        (prices, class_weights) = self._suggested(mix)
        proposals = [(prices, class_weights)]
        if not self._exact:
            chosen = np.flatnonzero(mix.counts[0] > ROUNDING_OF_SUMS)
            mixed = Mixture([self._trials[at] for at in chosen], mix.counts[0, chosen], prices)
            proposals.append((mixed.mean("prices"), mixed.mean("class_weights")))
            for at, bound in enumerate(bounds):
                if cut := pricing.cut(at, bound, prices, class_weights):
                    proposals += [(with_entry(prices, at, price), class_weights) for price in (cut.above, cut.below)]
        yield from starmap(pricing.trial, proposals)

    def _value(self, trial: Trial) -> float:
        return (
            float(trial.class_gains.min() + MEAN_GAIN_WEIGHT * trial.gain)
            if self._pricing.limits.minimax
            else trial.gain
        )

    def _sampling_error(self, mixture: Mixture) -> float:
        """The standard error of the least certain class's gain, among those that the worst prior holds."""
        if mixture.worst_prior is None:
            return 0.0
        errors = []
        for c in np.flatnonzero(mixture.worst_prior).tolist():
            members = self._pricing.cases.members(c)
            gains = np.array([self._pricing.cases.gains_in(c, trial.actions) for trial in mixture.trials])
            spread = mixture.shares @ (gains - mixture.shares @ gains @ members) ** 2
            errors.append(float(np.sqrt(members**2 @ spread)))
        return max(errors)

    def _drawn_toward(self, trial: Trial, prices: FloatVector, class_weights: FloatVector) -> Trial:
        """Many prices treat these cases alike. Those next to the optimal ones also suit cases not yet seen."""
        away = trial.prices - prices
        weights_away = trial.class_weights - class_weights
        distance = max((np.abs(away) / (prices + self._pricing.scale)).max(initial=0), np.abs(weights_away).max())
        for reach in (10 * CLEARANCE, 1e-3, 1e-1, 10):
            if reach < distance:
                moved = self._pricing.trial(
                    prices + away * reach / distance, class_weights + weights_away * reach / distance
                )
                if np.array_equal(moved.actions, trial.actions):
                    return moved
        return trial
