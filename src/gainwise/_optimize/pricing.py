"""What given prices do to some cases, and the search along one price. A price is a Lagrange multiplier."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector, amounts_at
from gainwise._core.cases import WeightedCases
from gainwise._core.gains import GainTable
from gainwise._core.kernel import TIE_TOLERANCE, best_actions, working_scale
from gainwise._core.limit_set import Limits
from gainwise._core.overrides import closed_actions
from gainwise._core.payoffs import Payoffs
from gainwise._optimize.programme import Mix

# A saved price stays this far, relatively, from the case that set it, so that no engine's rounding matters.
CLEARANCE = 1e-6
# A capacity of 0 charges this many times the largest gain seen, so that larger new cases are kept out too.
_BAR = 1e4


@dataclass(frozen=True, eq=False)
class Branch:
    """One deterministic way to decide, taken by the cases whose draw is below `until` and in no earlier branch."""

    until: float
    prices: FloatVector  # one for each limit
    class_weights: FloatVector  # all one, unless minimax

    def priced(self, table: GainTable, limits: Limits) -> Payoffs:
        """The Lagrangian: the gains, less each limit's usage at its price."""
        charges = (limit.charge.scaled(-price) for limit, price in zip(limits.constraints, self.prices, strict=True))
        return sum(charges, table.scaled(self.class_weights)).under(limits.overrides)


@dataclass(frozen=True, eq=False)
class Trial:
    """A deterministic rule, and what it does on the cases."""

    class_weights: FloatVector
    prices: FloatVector  # one for each limit
    actions: IntVector
    gain: float  # expected, a case
    used: FloatVector  # one share for each limit
    class_gains: FloatVector  # empty unless minimax
    by_cell: tuple[int, ...] = ()  # for a partition, each cell's action

    @property
    def figures(self) -> tuple[float, ...]:
        return self.gain, *self.used, *self.class_gains


@dataclass(frozen=True, eq=False)
class Mixture:
    """Deterministic rules, and the share of draws that goes to each."""

    trials: Sequence[Trial]
    shares: FloatVector
    prices: FloatVector  # what allowing one more case would earn
    worst_prior: FloatVector | None = None

    @classmethod
    def only(cls, trial: Trial, worst_prior: FloatVector | None = None) -> "Mixture":
        return cls([trial], np.ones(1), trial.prices, worst_prior)

    def mean(self, figure: str) -> FloatVector:
        mean: FloatVector = self.shares @ np.array([getattr(trial, figure) for trial in self.trials])
        return mean


@dataclass(frozen=True, eq=False)
class Cut:
    """Where a limit runs out, as its price falls."""

    price: float  # at which the first case that does not fit is indifferent
    above: float  # a price just high enough to keep it out, with the cases that tie with it
    below: float  # and one just low enough to let them in
    tied: IntVector
    room: float  # what is left of the limit without them


@dataclass(frozen=True, eq=False)
class Pricing:
    """Limits, on cases that stand for those a rule will meet."""

    cases: WeightedCases
    limits: Limits

    def __post_init__(self) -> None:
        object.__setattr__(self, "limits", self.limits.on(self.cases))

    @cached_property
    def scope_shares(self) -> FloatVector:
        """The share of all cases that each limit is about."""
        shares = self.cases.class_shares
        return np.array(
            [1 if limit.true_class is None else shares[limit.true_class] for limit in self.limits.constraints]
        )

    @cached_property
    def loads(self) -> list[dict[int, FloatVector]]:
        """For each limit and each action that uses it, what each case would add to its mean usage."""
        cases = self.cases
        usages = (limit.usage.by_action(cases.membership, cases.amounts) for limit in self.limits.constraints)
        return [
            {a: cases.shares * used / (scope or 1) for a, used in usage.items()}
            for usage, scope in zip(usages, self.scope_shares, strict=True)
        ]

    @cached_property
    def sizes(self) -> FloatVector:
        """For each limit, the effective number of cases."""
        members = (self.cases.members(limit.true_class) for limit in self.limits.constraints)
        return np.array([1 / (shares @ shares) if shares.any() else 1.0 for shares in members])

    @cached_property
    def scale(self) -> float:
        return max(working_scale(self.cases.expected), working_scale(self.cases.table.constants)) or 1.0

    @cached_property
    def usual_uses(self) -> FloatVector:
        """For each limit, about what one case uses: 1 for a share, and an amount for a budget."""
        means = [max((np.abs(x).sum() for x in loads.values()), default=1.0) for loads in self.loads]
        return np.where(self.is_share, 1.0, means)

    def used(self, actions: IntVector) -> FloatVector:
        return np.array([sum(load @ (actions == a) for a, load in loads.items()) for loads in self.loads])

    def negligible(self, bounds: FloatVector) -> FloatVector:
        """How much of each limit may go unused rather than randomise: under a case, or lost in sampling error."""
        one_case = np.array([max((np.abs(x).max() for x in loads.values()), default=0) for loads in self.loads])
        half_error = np.sqrt((bounds * (1 - bounds)).clip(0) / self.sizes) / 2
        negligible: FloatVector = np.maximum.reduce([one_case * (1 - 1e-6), half_error, bounds / 50])
        return np.where(self.is_share, negligible, np.maximum(one_case, self._spreads / 4))

    def allowance(self, bounds: FloatVector) -> FloatVector:
        """How far a sum may pass its bound by rounding alone."""
        return np.where(self.is_share, 2e-9 * bounds, 1e-9 * (np.abs(bounds) + self._spreads))

    def aims(self, bounds: FloatVector) -> FloatVector:
        """Prices approach from the side where a limit is exceeded, so with many cases aim a few short."""
        short = np.floor(bounds * self.sizes / 1000) / self.sizes
        return bounds - np.where(self.is_share, short, self._spreads / 25)

    @cached_property
    def is_share(self) -> BoolVector:
        return np.array([not limit.parts for limit in self.limits.constraints], dtype=bool)

    @cached_property
    def _spreads(self) -> FloatVector:
        """About the standard error of each limit's use."""
        return np.array(
            [max((np.linalg.norm(x - x.mean()) for x in load.values()), default=0.0) for load in self.loads]
        )

    def prices_of(self, mix: Mix) -> FloatVector:
        """A programme's dual values are for a share of each limit's own cases, and a price is for one case."""
        return mix.prices / np.where(self.scope_shares > 0, self.scope_shares, 1)

    def worst_prior(self, mix: Mix) -> FloatVector:
        prior = np.zeros(len(self.cases.class_shares))
        prior[self.cases.class_shares > 0] = mix.worst_prior if self.limits.minimax else 0
        return prior

    def dense_loads(self) -> list[FloatMatrix]:
        """For each limit, `[case, action]`."""
        zero = np.zeros(len(self.cases))
        actions = range(len(self.cases.table.actions))
        return [np.column_stack([loads.get(a, zero) for a in actions]) for loads in self.loads]

    def branches(self, mixture: Mixture) -> tuple[Branch, ...]:
        ends = [*np.cumsum(mixture.shares)[:-1].tolist(), 1.0]
        barred = (
            np.array([limit.counts_cases and limit.bound == 0 for limit in self.limits.constraints]) * _BAR * self.scale
        )
        pairs = zip(ends, mixture.trials, strict=True)
        return tuple(Branch(end, trial.prices + barred, trial.class_weights) for end, trial in pairs)

    def trial(self, prices: FloatVector, class_weights: FloatVector | None = None) -> Trial:
        """The best response to some prices."""
        gains, class_weights = self._priced(prices, class_weights)
        return self.measured(best_actions(self.cases.probabilities, gains, self.cases.amounts), prices, class_weights)

    def measured(self, actions: IntVector, prices: FloatVector, class_weights: FloatVector) -> Trial:
        cases = self.cases
        gain = float(cases.shares @ cases.expected[np.arange(len(actions)), actions])
        classes = np.flatnonzero(cases.class_shares).tolist() if self.limits.minimax else []
        class_gains = [cases.members(c) @ cases.gains_in(c, actions) for c in classes]
        return Trial(class_weights, prices, actions, gain, self.used(actions), np.array(class_gains))

    def cut(self, at: int, bound: float, prices: FloatVector, class_weights: FloatVector | None = None) -> Cut | None:
        """Where one limit runs out while the other prices stay; None if no price would change whether it holds."""
        others, class_weights = self._priced(with_entry(prices, at, 0), class_weights)
        (rows, critical, saved, freed), least_used = self._moves(at, others)
        order = np.flatnonzero(freed)
        order = order[np.argsort(-critical[order])]
        too_many = least_used + np.cumsum(freed[order]) > bound + self.allowance(np.full(len(prices), bound))[at] / 2
        if not self.is_share[at]:
            # A share among some cases can pass its bound by luck and come back, so the last crossing counts.
            too_many = np.logical_and.accumulate(too_many[::-1])[::-1]
        if not too_many.any():
            return None
        first = order[too_many.argmax()]
        # A case moves at its critical price, give or take the kernel's tolerance for ties.
        largest = self.scale * class_weights.max() + working_scale(others.constants)
        price = max(0.0, critical[first])
        near = 100 * TIE_TOLERANCE * (largest + abs(critical[first])) / saved[first]
        tied = np.abs(critical - price) <= 2 * near
        higher = critical[~tied & (critical > price)]
        lower = critical[~tied & (critical < price)]
        step = max(CLEARANCE * price, 4 * near)
        above = price + min(step, (higher.min(initial=np.inf) + 2 * near - price) / 2 + near)
        below = price - min(step, (price - lower.max(initial=-np.inf) + 2 * near) / 2 + near)
        room = bound - least_used - freed[~tied & (critical > price)].sum()
        return Cut(float(price), float(above), float(max(0.0, below)), rows[tied], float(room))

    def _priced(self, prices: FloatVector, class_weights: FloatVector | None) -> tuple[Payoffs, FloatVector]:
        class_weights = np.ones(len(self.cases.table.classes)) if class_weights is None else class_weights
        return Branch(1.0, prices, class_weights).priced(self.cases.table, self.limits), class_weights

    def _moves(self, at: int, gains: Payoffs) -> tuple[list[NDArray[Any]], float]:
        """As one price rises from zero, cases move to actions that are charged less.

        For each move: its row, its critical price, the charge saved and the load freed. Then the use after all moves.
        """
        cases = self.cases
        charges = self.limits.constraints[at].charge.by_action(cases.probabilities, cases.amounts)
        actions = best_actions(cases.probabilities, gains, cases.amounts)
        # Unless some charge is negative, only a case that pays one can move.
        rebates = any(charge.min() < 0 for charge in charges.values())
        rows = np.flatnonzero(np.isin(actions, list(charges)) | rebates)
        values = gains.expected(cases.probabilities[rows], amounts_at(cases.amounts, rows)).T
        charged, loads = np.zeros((2, *values.shape))
        for dense, sparse in ((charged, charges), (loads, self.loads[at])):
            for a, column in sparse.items():
                dense[a] = column[rows]
        if gains.overrides:
            charged[closed_actions(gains.overrides, amounts_at(cases.amounts, rows), *values.shape)] = np.inf
        moves = [[rows[:0], *np.empty((3, 0))]]
        moving = np.arange(len(rows))
        least = charged.min(axis=0)
        while len(moving := moving[charged[actions[rows[moving]], moving] > least[moving]]):
            now = actions[rows[moving]], moving
            saved = charged[now] - charged[:, moving]
            lead = values[now] - values[:, moving]
            critical = np.divide(lead, saved, out=np.full_like(lead, np.inf), where=saved > 0)
            actions[rows[moving]] = best = critical.argmin(axis=0)
            taken = best, np.arange(len(moving))
            moves.append([rows[moving], critical[taken], saved[taken], loads[now] - loads[best, moving]])
        return [*map(np.concatenate, zip(*moves, strict=True))], float(self.used(actions)[at])


def with_entry(values: FloatVector, at: int, value: float) -> FloatVector:
    changed = values.copy()
    changed[at] = value
    return changed
