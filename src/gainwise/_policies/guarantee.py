"""Error rates that hold with a stated confidence, set on cases that the model never saw.

One limit needs only an order statistic, as in the umbrella algorithm of Tong, Feng and Li. With more,
each price moves the other limits' rates, so a list of ever looser rules is drawn up without the held-out
cases and tested in that order, stopping at the first failure: fixed-sequence testing.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from gainwise._base.arrays import BoolVector, FloatVector, IntVector
from gainwise._core.constraints import Constraint
from gainwise._optimize.margins import errors_allowed, margins
from gainwise._optimize.price_search import PriceSearch
from gainwise._optimize.pricing import Mixture
from gainwise._policies.policy import Policy

# The list's aims, in standard errors from what the test allows, and as multiples beyond both ends.
_STEPS = (-4, -3, -2.5, -2, *np.arange(-1.5, 1.6, 0.25), 2, 2.5, 3, 4)
_STRICTER = (0, 0.01, 0.1, 0.5)
_LOOSER = (1.5, 2, 4, 10, 100)


@dataclass(frozen=True, eq=False)
class Certified:
    policy: Policy
    prices: FloatVector
    actions: IntVector  # for every held-out case


class Certifier:
    """Finds the loosest rule that makes no more than the allowed errors on held-out cases."""

    def __init__(
        self, policy: Policy, training: PriceSearch, held_out: PriceSearch, draws: FloatVector, risk: float
    ) -> None:
        self._policy = policy
        self._training = training
        self._held_out = held_out
        self._draws = draws
        self._risk = risk
        self._limits = held_out.limits.rates
        self._bounds = held_out.limits.bounds
        self._rates = [held_out.limits.constraints.index(limit) for limit in self._limits]
        self._listed: list[Certified] = []

    @property
    def counted(self) -> BoolVector:
        """The held-out cases on which the prices depend."""
        classes = [limit.true_class for limit in self._limits]
        truth = np.asarray(self._held_out.cases.truth)
        return np.ones(len(truth), dtype=bool) if None in classes else np.isin(truth, np.array(classes))

    def certify(self) -> Certified | None:
        rule = self._loosest(kept := self.counted)
        # An override can force more errors than are allowed, whatever the price.
        return None if rule is None or self._errs(rule, kept) else rule

    def policy_without(self, left_out: BoolVector) -> Policy:
        """One that is set without some cases, and is on average as strict as the certified one."""
        return (self._loosest(self.counted & ~left_out) or self._listed[0]).policy

    def _allowed(self, limit: Constraint, among: BoolVector, kept: BoolVector) -> int:
        """The errors that the test allows in all these trials, scaled to those that are kept."""
        size = int(among.sum())
        fewer = int((among & kept).sum())
        allowed = errors_allowed(size, float(limit.rate or 0), self._risk)
        return allowed if fewer == size else max(0, round((allowed + 1) * (fewer + 1) / (size + 1) - 1))

    def _errs(self, rule: Certified, kept: BoolVector) -> bool:
        tried = ((limit, *limit.trials(self._held_out.cases, rule.actions)) for limit in self._limits)
        return any((errors & kept).sum() > self._allowed(limit, among, kept) for limit, errors, among in tried)

    def _loosest(self, kept: BoolVector) -> Certified | None:
        if len(self._bounds) == 1 and self._limits[0].true_class is not None and self._held_out.can_randomise:
            return self._by_order_statistic(kept, self._allowed(self._limits[0], self.counted, kept))
        passed = None
        for rule in self._in_order():
            if self._errs(rule, kept):
                break
            passed = rule
        return passed

    def _by_order_statistic(self, members: BoolVector, allowed: int) -> Certified:
        """Ranked by critical price and then by draw no two cases tie, so the usual bound is exact."""
        count = max(1, int(members.sum()))
        pricing = replace(
            self._held_out,
            cases=replace(self._held_out.cases, weights=members.astype(np.float64) if members.any() else None),
        )
        bound = np.array([allowed / count])
        cut = pricing.cut(0, bound[0], np.zeros(1))
        if cut is None:
            return self._applied(Mixture.only(pricing.trial(np.zeros(1))))
        strict = pricing.trial(np.array([cut.above]))
        price = np.array([cut.price])
        if cut.room <= pricing.negligible(bound)[0]:
            return self._applied(Mixture([strict], np.ones(1), price))
        share = np.sort(self._draws[cut.tied[members[cut.tied]]])[round(cut.room * count)]
        trials = [pricing.trial(np.array([cut.below])), strict]
        return self._applied(Mixture(trials, np.array([share, 1 - share]), price))

    def _in_order(self) -> Iterator[Certified]:
        yield from list(self._listed)
        for rule in self._unlisted:
            self._listed.append(rule)
            yield rule

    @cached_property
    def _unlisted(self) -> Iterator[Certified]:
        return self._ever_looser()

    def _ever_looser(self) -> Iterator[Certified]:
        # Probabilities tell apart rates that are too small to observe; outcomes correct their level.
        observed = self._training
        rates = self._rates
        expected = replace(observed, cases=replace(observed.cases, truth=None))
        bounds = self._bounds.copy()
        of_class = self._held_out.is_share[rates]
        # The held-out classes' sizes fix what the test allows of an error rate. Other shares' trials follow the rule.
        truth = self._held_out.cases.truth
        gaps = margins(observed, observed.nearest(bounds).trials[0].actions, self._risk)[rates]
        sizes = np.array([np.count_nonzero(truth == limit.true_class) or 1 for limit in self._limits])
        allowed = np.array(
            [errors_allowed(int(n), float(x.rate or 0), self._risk) for n, x in zip(sizes, self._limits, strict=True)]
        ).clip(0)
        bounds[rates] = np.where(of_class, (allowed + 0.5) / sizes, -gaps)
        first = expected.nearest(bounds)
        one_case = 1 / observed.sizes[rates]
        seen = (first.shares @ np.array([observed.used(trial.actions) for trial in first.trials]))[rates]
        used = first.mean("used")[rates]
        target = bounds[rates]
        centre = np.where(of_class, target * (used + one_case) / (np.abs(seen) + one_case), target + used - seen)
        error = np.sqrt(1 / (allowed + 1) + 1 / (np.abs(target) * observed.sizes[rates] + 1))
        gap_error = math.sqrt(2) * gaps / max(1.0, NormalDist().inv_cdf(1 - self._risk))
        aims = [np.where(of_class, centre * np.exp(step * error), centre + step * gap_error) for step in _STEPS]
        stricter = (np.where(of_class, aims[0] * times, aims[0]) for times in _STRICTER)
        looser = (np.where(of_class, aims[-1] * times, aims[-1] + times * gap_error) for times in _LOOSER)
        prices = None
        for aim in [*stricter, *aims, *looser]:
            bounds[rates] = aim.clip(max=1)
            if found := expected.within(bounds, prices):
                yield self._applied(found)
                prices = found.prices
                if not prices[rates].any():
                    return

    def _applied(self, mixture: Mixture) -> Certified:
        cases = self._held_out.cases
        policy = self._policy.priced(self._held_out, mixture)
        return Certified(policy, mixture.prices, policy.choose(cases.probabilities, cases.amounts, self._draws))
