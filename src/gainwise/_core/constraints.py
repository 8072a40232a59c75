"""Constraints: what each case, class and action uses of something, and a bound on that."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from gainwise._base.arrays import BoolVector, FloatVector, IntVector
from gainwise._base.errors import quoted
from gainwise._base.text import percent
from gainwise._core.cases import WeightedCases, spread_of_sum
from gainwise._core.expression import Formula
from gainwise._core.gains import GainTable
from gainwise._core.inputs import Input, Reading
from gainwise._core.payoffs import Payoffs
from gainwise._core.rational import written

# An error rate's price is charged as if the class were never less likely than this, so that some finite
# price keeps any case from the action, however sure the model is.
LEAST_PROBABILITY = 1e-7
Group: TypeAlias = tuple[str, ...]  # a category of each column


@dataclass(frozen=True, eq=False, kw_only=True)
class Constraint(ABC):
    """A linear limit on a rule: the mean usage of the actions taken is at most `bound`."""

    table: GainTable
    bound: Fraction
    true_class: int | None = None  # the mean is over this class's cases, or else over all
    written: str = ""  # where --limit stated it
    places: int | None = None  # for one batch: so many cases, in place of a share
    by: tuple[str, ...] = ()  # the columns whose groups it compares, if it does
    groups: tuple[Group, ...] = ()  # none until cases have been seen
    period: str | None = None  # its bound is for each day, week or month

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def words(self) -> str:
        """The limit as a clause: "at most 10% of all cases get ..."."""

    @property
    def sentence(self) -> str:
        return self.words.replace("at most", "At most", 1) if self.words.startswith("at most") else self.words

    @property
    def text(self) -> str:
        """As it was written."""
        return self.name

    @property
    def key(self) -> object:
        """What it is a limit on. A later limit with the same key takes its place; a ratio's pairs share one."""
        return self.name

    @property
    def at_least(self) -> bool:
        return False

    @property
    def level(self) -> Fraction:
        """The bound in the user's own units."""
        return self.bound

    @property
    def loosest(self) -> Fraction | None:
        return Fraction(not self.at_least)

    @property
    def price_unit(self) -> str:
        return "one case more"

    @property
    def parts(self) -> tuple[Payoffs, ...]:
        """What to sum over cases for `measured`; nothing if the mean usage is in the user's units already."""
        return ()

    @property
    def cells(self) -> Sequence[Sequence[Formula]]:
        """The usage, exactly."""
        return [[Fraction(str(cell)) for cell in row] for row in self.usage.constants.tolist()]

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self.usage.inputs(f"the limit {quoted(self.name)}")

    @property
    def topic(self) -> str:
        """What it is a limit on, in words."""
        return self.name

    @property
    def is_total(self) -> bool:
        """Whether its bound is for all the cases together, so that only one batch can keep it."""
        return False

    @property
    def members(self) -> list[list[Reading]]:
        """For each group, the questions to which its cases all answer yes."""
        return [
            [Reading(column, "among", (name,)) for column, name in zip(self.by, x, strict=True)] for x in self.groups
        ]

    def between(self, groups: Sequence[Group]) -> list[Self]:
        """The constraints that it stands for, once its groups are known."""
        return [self]

    def group_share(self, sums: FloatVector) -> dict[str, float]:
        """Where it compares groups: the share that one of them gets, from the sums of its parts."""
        return {}

    def excess(self, cases: float, total: float, squares: float, sums: FloatVector) -> tuple[float, float]:
        """How far some cases' mean usage is past the bound, and the standard error of that."""
        return total / cases - float(self.bound), math.sqrt(max(0.0, squares / cases - (total / cases) ** 2) / cases)

    @property
    def is_estimated(self) -> bool:
        """Whether it needs a margin. `decide` keeps a ratio exactly, but the other engines rely on its saved prices."""
        return self.by_class or bool(self.by)

    @property
    def kept_in_batch(self) -> bool:
        """Whether a batch sets its price again."""
        return not self.by_class

    @property
    def rate(self) -> Fraction | None:
        """For a limit on a share that outcomes can be counted for: the most errors that it allows, for each trial."""
        return None

    def trials(self, cases: WeightedCases, actions: IntVector) -> tuple[BoolVector, BoolVector]:
        """For a limit with a `rate`, on cases with outcomes: those that are errors, and those that are trials."""
        raise TypeError("the limit has no rate")

    def standard_error(self, cases: WeightedCases, actions: IntVector) -> float:
        """Of the mean usage, as an estimate of that on new cases."""
        used = self.usage.mean_of(actions, cases.membership, cases.amounts)
        return spread_of_sum(cases.shares * (used - cases.shares @ used), cases.groups)

    def has_a_place(self, cases: WeightedCases) -> bool:
        """Whether these cases are enough for the limit to leave room for one of them."""
        return not self.bound or self.quota(len(cases)) >= 1

    def measured(self, sums: FloatVector, cases: float) -> float | None:
        return None

    def price_in_stated_units(self, price: float, sums: FloatVector) -> float:
        """From the Lagrange multiplier, the worth of `price_unit`."""
        return price

    def shown(self, value: float | None) -> str:
        return percent(value)

    def typed(self, level: Fraction) -> str:
        return f"{written(level * 100)}%" if "/" not in written(level * 100) else written(level)

    def at(self, level: Fraction) -> Self:
        return replace(self, bound=level)

    def on(self, cases: WeightedCases) -> Self:
        """With whatever its usage takes from the cases as a whole."""
        return self

    @property
    @abstractmethod
    def usage(self) -> Payoffs: ...

    @property
    def charge(self) -> Payoffs:
        """What its price is paid on."""
        return self.usage

    def stricter(self, strictness: float) -> Self:
        """With a charge that lets a high price shut out more cases, if it has one."""
        return self

    @cached_property
    def by_class(self) -> bool:
        """Whether its use depends on the true classes, so that a batch can keep it only in expectation."""
        usage = self.usage
        classes = range(len(self.table.classes))
        formulas = {tuple((a, formula) for row, a, formula in usage.formulas if row == c) for c in classes}
        return self.true_class is not None or len(formulas) > 1 or bool(np.ptp(usage.constants, axis=0).any())

    @cached_property
    def counts_cases(self) -> bool:
        """Whether each case uses one place or none."""
        return not self.by_class and not self.usage.formulas and bool(np.isin(self.usage.constants, (0, 1)).all())

    def quota(self, cases: float) -> float:
        """What so many cases may use in all."""
        return math.floor(self.bound * int(cases)) if self.counts_cases else float(self.bound) * cases

    def to_dict(self) -> dict[str, Any]:
        return {"action": None, "class": None if self.true_class is None else self.table.classes[self.true_class]}


@dataclass(frozen=True, eq=False, kw_only=True)
class ShareLimit(Constraint):
    """At most a share of the cases get an action: a capacity or, within one class, an error rate."""

    action: int

    @property
    def text(self) -> str:
        return self.written or f"{self.name}={self.typed(self.bound) if self.places is None else self.places}"

    @property
    def key(self) -> object:
        return self.true_class, self.action

    @property
    def level(self) -> Fraction:
        return self.bound if self.places is None else Fraction(self.places)

    @property
    def loosest(self) -> Fraction | None:
        return Fraction(1) if self.places is None else None

    def at(self, level: Fraction) -> Self:
        if self.places is not None:
            return replace(self, places=math.floor(level))
        text = self.written and f"{self.written[: self.written.rindex(')') + 1]} <= {self.typed(level)}"
        return replace(self, bound=level, written=text)

    @property
    def name(self) -> str:
        action = str(self.table.actions[self.action])
        return action if self.true_class is None else f"{self.table.classes[self.true_class]}:{action}"

    @property
    def words(self) -> str:
        cases = "all cases" if self.true_class is None else f"{quoted(self.table.classes[self.true_class])} cases"
        return f"at most {percent(float(self.bound))} of {cases} get {quoted(self.table.actions[self.action])}"

    @cached_property
    def usage(self) -> Payoffs:
        constants = np.zeros_like(self.table.constants)
        constants[slice(None) if self.true_class is None else self.true_class, self.action] = 1
        return Payoffs(constants)

    @cached_property
    def charge(self) -> Payoffs:
        constants = self.usage.constants
        return Payoffs(constants + self.by_class * LEAST_PROBABILITY * constants.max(axis=0))

    @property
    def rate(self) -> Fraction | None:
        return self.bound if self.by_class else None

    def trials(self, cases: WeightedCases, actions: IntVector) -> tuple[BoolVector, BoolVector]:
        members = np.asarray(cases.truth == self.true_class)
        return members & (actions == self.action), members

    def quota(self, cases: float) -> float:
        return super().quota(cases) if self.places is None else min(self.places, cases)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"action": self.table.actions[self.action]}
