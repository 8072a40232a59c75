"""How far each column, override and limit moved each of many cases toward its action.

An unwelcome action is set against the one that the case wanted, and any other against the next best.
Some classes speak for the action and some for that rival. The action wins where the expected gain from the
first outweighs the expected loss from the second. A column's attribution is what it adds to the log of that ratio.
With two classes that is its weight of evidence. With more, each class counts by its part in the gain or the loss.
Where the action changes the outcome, the attribution is what the column adds to the action's lead in expected gain.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainwise._base.arrays import Amounts, BoolVector, FloatMatrix, FloatVector, IntVector
from gainwise._core.constraints import Constraint
from gainwise._core.kernel import best_actions
from gainwise._core.limit_set import Limits
from gainwise._core.overrides import closed_actions
from gainwise._core.payoffs import Payoffs, following, side_by_side
from gainwise._core.welcome import Welcome
from gainwise._policies.policy import Policy

# Overrides come before any column, and limits after them all.
OVERRIDING = 1e200
LIMIT = 1e-8
_MOST = 1e9
_LEAST_PROBABILITY = 1e-150  # a class that is ruled out still needs a side, or a certain case would have no reason
_MINIMAX = "minimax"


def limit_name(limit: Constraint) -> str:
    return f"limit {limit.text}"


def policy_names(limits: Limits) -> list[str]:
    """The reasons that are not columns."""
    names = [
        *(override.name for override in limits.overrides),
        *map(limit_name, limits.constraints),
        *[_MINIMAX] * limits.minimax,
    ]
    return list(dict.fromkeys(names))


@dataclass(frozen=True, eq=False)
class Contest:
    """Each case's action against its rival. All the cases drew the same branch of the policy."""

    policy: Policy
    branch: int
    actions: IntVector
    probabilities: FloatMatrix
    amounts: Amounts
    welcome: Welcome | None

    @cached_property
    def rivals(self) -> IntVector:
        """The wanted action, or else the rule's next choice. Where overrides left none, the best that they closed."""
        if len(self.policy.table.actions) == 2:
            return self.actions ^ 1
        values = self._expected.copy()
        if self._gains.overrides:
            values[(self._closed & ~self._forced).T] = -np.inf
        values[self._cases, self.actions] = -np.inf
        rivals: IntVector = values.argmax(axis=1)
        return rivals if self.welcome is None else np.where(self._is_unwelcome, self.welcome.wanted, rivals)

    def class_weights(self) -> FloatMatrix:
        """`[class, case]`: the slope of the log ratio in each class's score; zero where the classes play no part."""
        if self.probabilities.ndim == 3:
            return self._slopes()
        stakes = self._stakes
        (gain, loss) = _sides(self._stakes)
        matters = (gain > 0) & (loss > 0) & self._heeded
        weights: FloatMatrix = stakes / np.where(matters, np.where(stakes > 0, gain, loss), np.inf)
        return weights

    def _slopes(self) -> FloatMatrix:
        """Where each action has its own probabilities: the slope of the action's lead in each of their scores."""
        slopes = np.zeros(self.probabilities.shape)
        for sign, actions in ((1, self.actions), (-1, self.rivals)):
            cells = self._gains.of_actions(actions, self.amounts) - self._expected[self._cases, actions, None]
            slopes[self._cases, actions] += sign * following(actions, self.probabilities) * cells
        return np.asarray(side_by_side(slopes).T * self._heeded)

    def of_amount(self, column: str, typical: float) -> FloatVector:
        """For a column that the gains read: against the same case with a typical value there."""
        if column not in (*self._gains.columns, *self.policy.table.expectations):
            return np.zeros(len(self.actions))
        if self.probabilities.ndim == 3:
            moves = self._expected - self._gains.expected(
                self.probabilities, {**self.amounts, column: np.full(len(self.actions), typical)}
            )
            return np.asarray((moves[self._cases, self.actions] - moves[self._cases, self.rivals]) * self._heeded)
        with np.errstate(all="ignore"):
            usual = self._stakes_at({**self.amounts, column: np.full(len(self.actions), typical)})
            (gain, loss) = _sides(self._stakes)
            (usual_gain, usual_loss) = _sides(usual)
            change = np.log(gain / loss) - np.log(usual_gain / usual_loss)
        # Favourable stakes must not hide the points that the same column cost.
        attributions: FloatVector = np.nan_to_num(change).clip(np.where(self._is_unwelcome, 0, -_MOST), _MOST)
        return attributions * self._heeded

    def of_policy(self) -> Iterator[tuple[str, FloatVector]]:
        yield from self._of_overrides()
        if self.policy.limits:
            yield from self._of_limits()

    def _of_overrides(self) -> Iterator[tuple[str, FloatVector]]:
        """Those that left the case one action, or closed a better one."""
        overrides = self._gains.overrides
        count = len(self.actions)
        settled = np.zeros(count, dtype=bool)
        for override in sorted(overrides, key=lambda override: not override.always):
            decided = override.matches(self.amounts, count) & ~settled
            if override.always:
                settled |= decided
            else:
                better = self._expected[:, override.action] > self._expected[self._cases, self.actions]
                decided &= self._forced | better | (self._free == override.action)
            yield override.name, np.where(decided, OVERRIDING, 0.0)

    def _of_limits(self) -> Iterator[tuple[str, FloatVector]]:
        """Where prices left a case worse off than its best action would: the limits that charge more for that one."""
        limits = self.policy.limits
        table = self.policy.table
        best = best_actions(self.probabilities, table.under(limits.overrides), self.amounts)
        held = best != self.actions
        if self.welcome is not None:
            held &= self.welcome.by_action[best] >= self.welcome.by_action[self.actions]
        named = np.zeros(len(best), dtype=bool)
        prices = self.policy.branches[self.branch].prices
        extra = [self._charge(limit, best) for limit in limits.constraints]
        priced = sum((price * usage > 0 for price, usage in zip(prices, extra, strict=True)), named)
        for limit, price, usage in zip(limits.constraints, prices, extra, strict=True):
            # A batch's last places can be short although they have no price.
            attribution = np.where(priced, price * usage, 0 if limits.minimax else usage).clip(0) * held
            named = named | (attribution > 0)
            yield limit_name(limit), LIMIT * (attribution > 0) * (1 + np.log1p(attribution))
        if limits.minimax:
            yield _MINIMAX, LIMIT * (held & ~named)

    def _charge(self, limit: Constraint, best: IntVector) -> FloatVector:
        charges = limit.charge.expected(self.probabilities, self.amounts)
        extra: FloatVector = charges[self._cases, best] - charges[self._cases, self.actions]
        return extra

    def _stakes_at(self, amounts: Amounts) -> FloatMatrix:
        """`[class, case]`: each class's part in the action's lead."""
        leads = self._gains.of_actions(self.actions, amounts) - self._gains.of_actions(self.rivals, amounts)
        return np.multiply(leads.T, np.maximum(self.probabilities.T, _LEAST_PROBABILITY, dtype=np.float64), order="C")

    @cached_property
    def _stakes(self) -> FloatMatrix:
        return self._stakes_at(self.amounts)

    @property
    def _gains(self) -> Payoffs:
        return self.policy.payoffs[self.branch]

    @cached_property
    def _cases(self) -> IntVector:
        return np.arange(len(self.actions))

    @cached_property
    def _expected(self) -> FloatMatrix:
        return self._gains.expected(self.probabilities, self.amounts)

    @cached_property
    def _closed(self) -> BoolVector:
        return closed_actions(self._gains.overrides, self.amounts, len(self.policy.table.actions), len(self.actions))

    @cached_property
    def _forced(self) -> BoolVector:
        forced: BoolVector = (~self._closed).sum(axis=0) == 1
        return forced

    @cached_property
    def _free(self) -> IntVector:
        """The action without overrides."""
        return best_actions(self.probabilities, self._gains.under(()), self.amounts)

    @cached_property
    def _heeded(self) -> BoolVector | bool:
        """Columns are no reason for an action that was forced against them."""
        if not self._gains.overrides:
            return True
        earned_it = self._is_unwelcome & (self._free == self.rivals)
        return np.asarray((~self._forced | (self._free == self.actions)) & ~earned_it)

    @cached_property
    def _is_unwelcome(self) -> BoolVector:
        return np.asarray(self.actions != (self.welcome.wanted if self.welcome else self.actions))


def _sides(stakes: FloatMatrix) -> tuple[FloatVector, FloatVector]:
    return np.maximum(stakes, 0).sum(axis=0), np.maximum(-stakes, 0).sum(axis=0)
