"""Giving a few cases an action at random, so that later cases can show what the other actions would have earned.

A case that explores takes any of its open actions with equal chance, its usual one included. Its propensity is then
known even where the usual action depends on the rest of a batch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gainwise._base.arrays import BoolVector, FloatVector, IntVector, Rows
from gainwise._base.errors import InputError, quoted, refuse_beside
from gainwise._base.notes import note
from gainwise._base.text import counted
from gainwise._core.cases import WeightedCases
from gainwise._core.constraints import Constraint
from gainwise._core.overrides import closed_actions
from gainwise._core.periods import period_numbers
from gainwise._core.rational import share
from gainwise._policies.policy import Policy


@dataclass(frozen=True, eq=False)
class Exploration:
    usual: IntVector  # each case's action, had it not explored
    chances: FloatVector  # of exploring
    options: IntVector  # how many actions it could then get
    costs: FloatVector  # that were expected before the draw

    def propensities(self, actions: IntVector) -> FloatVector:
        return np.asarray(self.chances / self.options + (1 - self.chances) * (actions == self.usual))

    def sums(self, actions: IntVector) -> FloatVector:
        return np.array([np.count_nonzero(actions != self.usual), self.costs.sum()])

    def take(self, rows: Rows) -> "Exploration":
        return Exploration(*(array[rows] for array in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Lottery:
    """Which cases explore, and what they get."""

    is_open: BoolVector  # by case and action
    chances: FloatVector
    picks: IntVector  # negative for a case that does not explore

    @classmethod
    def of(cls, rate: float, is_open: BoolVector, draws: FloatVector) -> "Lottery":
        """So that `rate` of the cases with a choice get another action than their usual one."""
        options = is_open.sum(axis=1)
        chances = np.where(options > 1, rate * options / (options - 1).clip(1), 0)
        place = draws / chances.clip(1e-300) * options
        picks = (is_open.cumsum(axis=1) > place[:, None]).argmax(axis=1)
        return cls(is_open, chances, np.where(draws < chances, picks, -1))

    def within(self, limits: Sequence[Constraint], cases: WeightedCases) -> "Lottery":
        """Without the draws that would by themselves pass a capacity or a budget of this batch."""
        picks = self.picks.copy()
        for limit in limits:
            rows = np.flatnonzero(picks >= 0)
            some = cases.take(rows)
            used = limit.usage.mean_of(picks[rows], some.probabilities, some.amounts)
            periods = period_numbers(np.asarray(some.times), limit.period) if limit.period else 0 * rows
            if limit.true_class is None and (used >= 0).all() and (quota := limit.quota(len(cases))) >= 0:
                for period in np.unique(periods):
                    own = used * (periods == period)
                    picks[rows[(own > 0) & (own.cumsum() > quota)]] = -1
        if dropped := int((picks != self.picks).sum()):
            note(
                f"The limits left no room for {counted(dropped, 'draw')}, so some propensities are too high. Lower "
                "--explore."
            )
        return replace(self, picks=picks)

    def settled(self, policy: Policy, cases: WeightedCases, usual: IntVector) -> tuple[IntVector, Exploration]:
        """The actions. Costs are after the limits' prices, since what one case frees of a limit another uses."""
        values = policy.payoffs[0].expected(cases.probabilities, cases.amounts)
        options = self.is_open.sum(axis=1).clip(1)
        at_random = np.where(self.is_open, values, 0).sum(axis=1) / options
        costs = self.chances * (values[np.arange(len(usual)), usual] - at_random)
        actions = np.where(self.picks >= 0, self.picks, usual).astype(usual.dtype)
        return actions, Exploration(usual, self.chances, options, costs)


def read_rate(given: object, policy: Policy) -> float:
    if given is None:
        return 0.0
    rate = share(given, "--explore")
    if not 0 < rate <= 0.5:
        raise InputError(f"--explore: {quoted(given)} must be above 0 and at most 50%, such as 2%.")
    promises = {
        "A guarantee": policy.limits.confidence,
        "A minimax rule": policy.limits.minimax,
        "A plan of tests": policy.plan,
    }
    refuse_beside("--explore", "it would not hold with actions drawn at random", promises)
    return float(rate)


def open_actions(policy: Policy, cases: WeightedCases, pinned: IntVector) -> BoolVector:
    """By case and action. Exploring keeps the user's overrides, and passes those that stand for a lack of cases."""
    stated = policy.limits.stated_overrides
    is_open: BoolVector = ~closed_actions(stated, cases.amounts, len(policy.table.actions), len(cases)).T
    return is_open & (pinned < 0)[:, None]


def affordable(limits: Sequence[Constraint], cases: WeightedCases, usual: IntVector | None) -> BoolVector:
    """By case and action: in a batch, what one case has room for. Alone, what uses no more than its `usual` action."""
    found = np.ones((len(cases), len(cases.table.actions)), dtype=bool)
    for limit in limits:
        used = limit.usage.expected(cases.probabilities, cases.amounts)
        if usual is not None:
            found &= used <= used[np.arange(len(used)), usual, None]
        elif limit.true_class is None and used.min(initial=0) >= 0:
            found &= used <= limit.quota(len(cases))
    return found
