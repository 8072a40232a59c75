"""A policy turns probabilities into actions. The usual one is the Bayes rule, after any limits' prices."""

from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self, cast

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import Amounts, FloatMatrix, FloatVector, IntVector, amounts_at
from gainwise._decision.constraints import NO_LIMITS, Constraint, Limits
from gainwise._decision.gains import GainTable
from gainwise._decision.inputs import Input, merged_formula_inputs
from gainwise._decision.kernel import best_actions
from gainwise._decision.overrides import Override
from gainwise._decision.payoffs import Payoffs


class Policy(Protocol):
    @property
    def table(self) -> GainTable: ...

    @property
    def limits(self) -> Limits: ...

    @property
    def inputs(self) -> tuple[Input, ...]:
        """The columns that it and its gains read. `choose` gets them as `amounts`."""

    @property
    def randomised(self) -> bool: ...

    def choose(self, probabilities: FloatMatrix, amounts: Amounts, draws: FloatVector | None) -> IntVector: ...


def with_overrides(policy: Policy, overrides: tuple[Override, ...]) -> Policy:
    """Every policy is a dataclass with its limits as a field."""
    changed: Policy = replace(cast(Any, policy), limits=replace(policy.limits, overrides=overrides))
    return changed


@dataclass(frozen=True, eq=False)
class Branch:
    """One deterministic way to decide, taken by the cases whose draw is below `until` and in no earlier branch."""

    until: float
    prices: FloatVector  # one for each limit
    class_weights: FloatVector  # all one, unless minimax

    def priced(self, table: GainTable, limits: Limits) -> Payoffs:
        """The Lagrangian: the gains, less each limit's usage at its price."""
        charges = (limit.charge.scaled(-price) for limit, price in zip(limits.each, self.prices, strict=True))
        return sum(charges, table.scaled(self.class_weights)).under(limits.overrides)


@dataclass(frozen=True, eq=False)
class BayesPolicy:
    """The action with the highest expected gain after prices."""

    table: GainTable
    limits: Limits
    branches: tuple[Branch, ...]  # the last one's `until` is 1

    @classmethod
    def plain(cls, table: GainTable, limits: Limits = NO_LIMITS) -> Self:
        """With no prices: of the limits, only the overrides have any effect."""
        return cls(table, limits, (Branch(1.0, np.zeros(len(limits.each)), np.ones(len(table.classes))),))

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        return formula_inputs(self.table, self.limits)

    @property
    def randomised(self) -> bool:
        return len(self.branches) > 1

    @cached_property
    def payoffs(self) -> tuple[Payoffs, ...]:
        """What each branch maximises."""
        return tuple(branch.priced(self.table, self.limits) for branch in self.branches)

    @property
    def branch_shares(self) -> FloatVector:
        return np.diff([0, *(branch.until for branch in self.branches)])

    def without(self, dropped: Container[Constraint]) -> Self:
        kept = [at for at, limit in enumerate(self.limits.each) if limit not in dropped]
        limits = replace(self.limits, each=tuple(self.limits.each[at] for at in kept))
        return replace(self, limits=limits, branches=tuple(replace(b, prices=b.prices[kept]) for b in self.branches))

    def branch_of(self, draws: FloatVector) -> IntVector:
        return np.searchsorted([branch.until for branch in self.branches[:-1]], draws, side="right")

    def choose(self, probabilities: FloatMatrix, amounts: Amounts, draws: FloatVector | None) -> IntVector:
        return self.by_branch(best_actions, probabilities, amounts, draws)

    def by_branch(
        self, work: Callable[..., Any], probabilities: FloatMatrix, amounts: Amounts, draws: FloatVector | None
    ) -> NDArray[Any]:
        """`work(probabilities, payoffs, amounts)`, with each case under the payoffs of the branch that it draws."""
        if not self.randomised:
            return np.asarray(work(probabilities, self.payoffs[0], amounts))
        if draws is None:
            raise TypeError("a randomised policy needs draws")
        chosen = self.branch_of(draws)
        rows = [np.flatnonzero(chosen == number) for number in range(len(self.branches))]
        parts = (work(probabilities[r], own, amounts_at(amounts, r)) for r, own in zip(rows, self.payoffs, strict=True))
        in_branch_order = np.concatenate(list(parts))
        result = np.empty_like(in_branch_order)
        result[np.concatenate(rows)] = in_branch_order
        return result


def formula_inputs(table: GainTable, limits: Limits = NO_LIMITS) -> tuple[Input, ...]:
    return merged_formula_inputs([*table.inputs("a formula in the gains"), *limits.inputs])
