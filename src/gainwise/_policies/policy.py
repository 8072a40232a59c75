"""What every policy can do. Nothing outside storage and the exporters needs to know which kind it has."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np
import polars as pl

from gainwise._base.arrays import Amounts, FloatMatrix, FloatVector, IntVector
from gainwise._core.cases import WeightedCases
from gainwise._core.constraints import Constraint
from gainwise._core.gains import GainTable
from gainwise._core.inputs import Input
from gainwise._core.limit_set import NO_LIMITS, Limits, formula_inputs
from gainwise._core.overrides import Override
from gainwise._core.payoffs import Payoffs
from gainwise._models.source import Encoded, Source
from gainwise._optimize.price_search import PriceSearch
from gainwise._optimize.pricing import Branch, Mixture
from gainwise._policies.sequential.planner import Plan, Planner


@dataclass(frozen=True, eq=False)
class Change:
    """What a policy is priced again for."""

    table: GainTable
    limits: Limits
    source: Source
    factors: FloatVector  # by which each class's odds have moved from the old source's
    # Cases like those that the rule will meet: as the source encodes them, and the columns that policies read.
    sample: Callable[[], tuple[Encoded, Amounts]]


@dataclass(frozen=True, eq=False)
class Seen:
    """What a policy sees of past cases."""

    encoded: Encoded
    amounts: Amounts
    testing: FloatMatrix | None = None  # under a plan, each case's record of tests


@dataclass(frozen=True, eq=False)
class Orders:
    """What a plan adds to the actions."""

    names: tuple[str, ...]
    next_tests: IntVector  # -1 to stop
    costs: FloatVector  # of the tests that are done

    def series(self) -> pl.Series:
        return pl.Series("next_test", [None, *self.names], dtype=pl.Enum(self.names)).gather(self.next_tests + 1)

    def counts(self) -> Counter[str]:
        counts = np.bincount(self.next_tests + 1, minlength=len(self.names) + 1)[1:]
        return +Counter(dict(zip(self.names, counts.tolist(), strict=True)))


@dataclass(frozen=True, eq=False)
class Grounds:
    """Why some cases got their actions."""

    rivals: IntVector  # the action that each case wanted, or else its best other one
    attributions: list[tuple[str, FloatVector]]  # by a column's, override's or limit's name, its pull on each case
    class_weights: FloatMatrix | None = None  # `[class, case]`: how the source's evidence counts, if it does


@dataclass(frozen=True)
class Flip:
    """Past `threshold`, a case would get `action`."""

    true_class: int | None  # whose probability moves; None for the score of a rule of thresholds
    direction: Literal["below", "above"]
    threshold: float
    action: int


@dataclass(frozen=True, eq=False)
class Policy(ABC):
    """Turns probabilities into actions, within limits and overrides."""

    table: GainTable
    limits: Limits = NO_LIMITS
    branches: tuple[Branch, ...] = ()  # the last one's `until` is 1. By default there is one, without prices.

    # Whether the action follows from the probabilities. If not, they only explain it.
    by_probability: ClassVar[bool] = True

    def __post_init__(self) -> None:
        free = Branch(1.0, np.zeros(len(self.limits.constraints)), np.ones(len(self.table.classes)))
        object.__setattr__(self, "branches", self.branches or (free,))

    @abstractmethod
    def choose(self, probabilities: FloatMatrix, amounts: Amounts, draws: FloatVector | None = None) -> IntVector: ...

    @abstractmethod
    def values(self, cases: WeightedCases, draws: FloatVector) -> FloatMatrix:
        """`[case, action]`: what a batch maximises. Where no limit binds, that gives the policy's own actions."""

    @abstractmethod
    def reprice(self, change: Change) -> Self:
        """The best policy of this form after the change. New limits have no prices until `search` has found them."""

    @abstractmethod
    def search(self, cases: WeightedCases) -> PriceSearch:
        """The search for the best policy of this form that keeps its limits on these cases."""

    @abstractmethod
    def priced(self, search: PriceSearch, found: Mixture) -> Self: ...

    @abstractmethod
    def best_chances(self, cases: WeightedCases) -> FloatMatrix | None:
        """`[case, action]`, under the best policy of this form by the probabilities; None if the limits conflict."""

    @abstractmethod
    def grounds(
        self, actions: IntVector, cases: WeightedCases, draws: FloatVector | None, typical: Mapping[str, float]
    ) -> Grounds:
        """`typical` has a middling value for each column that the gains or the limits read."""

    @property
    def description(self) -> str | None:
        """In a few words, where the policy says more of the rule than its source does."""
        return None

    def flips(self, amounts: Amounts) -> list[Flip]:
        """For one case, where the action does not follow from the probabilities: what would change it."""
        return []

    @property
    def plan(self) -> Plan | None:
        """The tests that it may order before it acts."""
        return None

    def planner_for(self, amounts: Amounts) -> Planner | None:
        """For one case."""
        return None

    def orders(self, encoded: Encoded, amounts: Amounts) -> Orders | None:
        return None

    def play(self, encoded: Encoded, amounts: Amounts, truth: IntVector, seed: int) -> Seen:
        """What it would come to see of past cases, whose record may hold results that it would not have ordered."""
        return Seen(encoded, amounts)

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        """The columns that it and its gains read. `choose` gets them as `amounts`."""
        return formula_inputs(self.table, self.limits)

    @property
    def randomised(self) -> bool:
        return len(self.branches) > 1

    @cached_property
    def payoffs(self) -> tuple[Payoffs, ...]:
        """The gains after each branch's prices."""
        return tuple(branch.priced(self.table, self.limits) for branch in self.branches)

    @property
    def branch_shares(self) -> FloatVector:
        return np.diff([0, *(branch.until for branch in self.branches)])

    def branch_of(self, draws: FloatVector) -> IntVector:
        return np.searchsorted([branch.until for branch in self.branches[:-1]], draws, side="right")

    def deterministic_parts(self) -> Iterator[tuple[float, Self]]:
        """Each branch's share of the draws, and the policy that always takes it."""
        return zip(self.branch_shares, (replace(self, branches=(branch,)) for branch in self.branches), strict=True)

    def under(self, table: GainTable, limits: Limits) -> Self:
        """Its prices stay only if the limits are its own."""
        return replace(self, table=table, limits=limits, branches=self.branches if limits is self.limits else ())

    def with_overrides(self, overrides: tuple[Override, ...]) -> Self:
        return replace(self, limits=replace(self.limits, overrides=overrides))

    def charging(self, further: Sequence[Constraint], prices: Sequence[float]) -> Self:
        """With these limits after its own."""
        limits = replace(self.limits, constraints=(*self.limits.constraints, *further))
        return replace(
            self, limits=limits, branches=tuple(replace(x, prices=np.r_[x.prices, prices]) for x in self.branches)
        )

    def without(self, dropped: Container[Constraint]) -> Self:
        kept = [at for at, limit in enumerate(self.limits.constraints) if limit not in dropped]
        limits = replace(self.limits, constraints=tuple(self.limits.constraints[at] for at in kept))
        branches = tuple(replace(branch, prices=branch.prices[kept]) for branch in self.branches)
        return replace(self, limits=limits, branches=branches)
