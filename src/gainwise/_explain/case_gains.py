"""What each action is worth for one case, and how far the case is from another action."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from gainwise._base.arrays import Amounts, BoolVector, FloatMatrix, FloatVector
from gainwise._core.calibrator import softmax
from gainwise._core.kernel import TIE_TOLERANCE, best_actions, slack_of
from gainwise._core.overrides import Override, closed_actions, in_force
from gainwise._core.payoffs import Payoffs
from gainwise._policies.policy import Flip, Policy

Direction: TypeAlias = Literal["below", "above"]


@dataclass(frozen=True, eq=False)
class CaseGains:
    policy: Policy
    action: int
    probabilities: FloatVector  # in the order of the table's `outcome_names`
    amounts: Amounts
    draw: float | None  # None unless the policy is randomised

    @cached_property
    def gains(self) -> FloatMatrix:
        """The gain table with this case's amounts in its formulas."""
        return self._cells(self.policy.table)

    @cached_property
    def priced(self) -> FloatMatrix:
        """The same after the prices of the branch that this case drew."""
        if not self.policy.by_probability:
            return self.gains
        branch = 0 if self.draw is None else self.policy.branch_of(np.array([self.draw]))[0]
        return self._cells(self.policy.payoffs[branch])

    def _cells(self, payoffs: Payoffs) -> FloatMatrix:
        return self._by_outcome(payoffs).expected(np.eye(len(self.probabilities)), self.amounts)

    def _by_outcome(self, payoffs: Payoffs) -> Payoffs:
        return payoffs.by_own_outcomes if self.policy.table.changes_outcome else payoffs

    @cached_property
    def overrides(self) -> list[Override]:
        """Those that bear on the case."""
        return in_force(self.policy.limits.overrides, self.amounts)

    @cached_property
    def closed(self) -> BoolVector:
        return closed_actions(self.overrides, self.amounts, len(self.policy.table.actions), 1)[:, 0]

    @property
    def is_forced(self) -> bool:
        return bool((~self.closed).sum() == 1)

    @property
    def open_gains(self) -> FloatMatrix:
        """`priced`, with the action's own in place of each closed one's, so that those never overtake it."""
        return np.where(self.closed, self.priced[:, [self.action]], self.priced)

    @property
    def has_prices(self) -> bool:
        return not np.array_equal(self.priced, self.gains)

    @cached_property
    def expected(self) -> FloatVector:
        return self.probabilities @ self.gains

    @cached_property
    def expected_after_prices(self) -> FloatVector:
        return self.probabilities @ self.priced

    @property
    def runner_up(self) -> int:
        """The action that the rule would take next."""
        return self._best_other(np.where(self.closed & (not self.is_forced), -np.inf, self.expected_after_prices))

    @property
    def best_other(self) -> int:
        """The best other action, leaving prices aside."""
        return self._best_other(self.expected)

    @property
    def margin(self) -> float:
        return float(self.expected[self.action] - self.expected[self.best_other])

    @property
    def is_tied(self) -> bool:
        return abs(self.margin) <= self._slack(self.gains, self.action, self.best_other)

    @property
    def is_held_back(self) -> bool:
        return self.margin < 0 and not self.is_tied

    def contending_classes(self) -> tuple[int, int]:
        """The classes that speak most for the action, and most for the runner-up."""
        if self.policy.table.changes_outcome:
            # The best and the worst class, under the first of the two actions for which the class matters.
            actions = len(self.policy.table.actions)
            own = [self.priced.reshape(actions, -1, actions)[a, :, a] for a in (self.action, self.runner_up)]
            order = np.argsort(-own[0] if np.ptp(own[0]) else own[1], kind="stable")
            return int(order[0]), int(order[-1])
        support = self.probabilities * (self.priced[:, self.action] - self.priced[:, self.runner_up])
        order = np.argsort(-support, kind="stable")
        return int(order[0]), int(order[-1])

    @cached_property
    def chances(self) -> FloatVector:
        """Each action's probability for this case, before the draw."""
        policy = self.policy
        case = self.probabilities[None, :]
        if not policy.by_probability:
            return np.eye(len(policy.table.actions))[self.action, :]
        actions = [best_actions(case, self._by_outcome(gains), self.amounts)[0] for gains in policy.payoffs]
        return np.bincount(actions, policy.branch_shares, len(policy.table.actions)).astype(np.float64)

    @property
    def hurdle(self) -> tuple[int, int, float, float] | None:
        """Where prices bear on the case: the better action, the worse, its lead, and the lead that the prices ask."""
        # Where the case was held back, the question is why the better action lost; else why this one was affordable.
        if self.is_forced:
            return None
        rival = self._best_other(np.where(self.closed, -np.inf, self.expected))
        held_back = self.expected[rival] - self.expected[self.action] > self._slack(self.gains, self.action, rival)
        better, worse = (rival, self.action) if held_back else (self.action, self.runner_up)
        lead = self.expected[better] - self.expected[worse]
        needed = lead - (self.expected_after_prices[better] - self.expected_after_prices[worse])
        matters = held_back or needed > self._slack(self.priced, better, worse)
        return (better, worse, lead, needed) if self.has_prices and matters else None

    def _slack(self, cells: FloatMatrix, one: int, other: int) -> float:
        return float((self.probabilities @ slack_of(cells))[[one, other]].sum())

    def _best_other(self, values: FloatVector) -> int:
        return int(np.where(np.arange(len(values)) == self.action, -np.inf, values).argmax())


def probability_flips(scores: FloatVector, gains: FloatMatrix, action: int, true_class: int) -> list[Flip]:
    """Where `action` stops being best as one class's probability falls or rises, the others keeping their ratios."""
    leads = gains[:, [action]] - gains
    others = softmax(np.delete(scores, true_class)[None, :])[0]
    slack = slack_of(gains)
    at_zero = others @ np.delete(leads, true_class, axis=0)
    at_one = leads[true_class]
    slacks = {"below": others @ np.delete(slack, true_class, axis=0), "above": slack[true_class]}
    flips = []
    ends: tuple[tuple[Direction, FloatVector, FloatVector], ...] = (
        ("below", at_zero, at_one),
        ("above", at_one, at_zero),
    )
    for direction, at_end, at_other_end in ends:
        tolerance = slacks[direction] + slacks[direction][action]
        rivals = np.flatnonzero((at_end < -tolerance) & (at_end < at_other_end))
        if len(rivals):
            distances = (at_end[rivals] / (at_end[rivals] - at_other_end[rivals])).clip(max=1)
            # Of rivals that take over at the same point, the steepest is best beyond it.
            nearest = rivals[distances >= distances.max() - TIE_TOLERANCE]
            threshold = distances.max() if direction == "below" else 1 - distances.max()
            flips.append(Flip(true_class, direction, float(threshold), int(nearest[at_end[nearest].argmin()])))
    return flips
