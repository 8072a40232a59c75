"""Budgets, shares among some cases, and ratios between groups, each as linear constraints."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import permutations
from typing import Any, Self, TypeAlias

import numpy as np

from gainwise._base.arrays import BoolVector, FloatVector, IntVector, blocks
from gainwise._base.errors import quoted
from gainwise._base.text import number
from gainwise._core.cases import WeightedCases, spread_of_sum
from gainwise._core.constraints import Constraint, Group
from gainwise._core.expression import ONE, ZERO, Formula, combined, joined
from gainwise._core.inputs import Input, merged_formula_inputs
from gainwise._core.payoffs import Payoffs
from gainwise._core.periods import Traffic
from gainwise._core.rational import written

Cells: TypeAlias = tuple[tuple[Formula, ...], ...]  # by class and action

_MOST_GLANCED = 10_000


@dataclass(frozen=True, eq=False, kw_only=True)
class StatedLimit(Constraint):
    """A limit in the language of --limit. `target` is the bound as the user gave it."""

    subject: str  # the text left of the comparison
    counted: Cells
    target: Fraction
    floor: bool = False  # at least, in place of at most
    bound: Fraction = ZERO

    def __post_init__(self) -> None:
        object.__setattr__(self, "bound", self._bound())

    def _bound(self) -> Fraction:
        return ZERO

    @property
    def name(self) -> str:
        return self.written

    @property
    def topic(self) -> str:
        return " ".join(self.subject.split()) + " from below" * (self.floor and not self.by)

    @property
    def at_least(self) -> bool:
        return self.floor

    @property
    def level(self) -> Fraction:
        return self.target

    @property
    def words(self) -> str:
        return f"{self.subject} is {'at least' if self.floor else 'at most'} {self.shown(float(self.target))}"

    @cached_property
    def usage(self) -> Payoffs:
        return Payoffs.of(self.cells)

    @cached_property
    def counts_cases(self) -> bool:
        return False

    @property
    def kept_in_batch(self) -> bool:
        return True

    @property
    def inputs(self) -> tuple[Input, ...]:
        needed_for = f"the limit {quoted(self.name)}"
        return merged_formula_inputs(column for part in self.parts for column in part.inputs(needed_for))

    def has_a_place(self, cases: WeightedCases) -> bool:
        nearer = min(self.target, 1 - self.target)
        return not nearer or len(cases) * nearer >= 1 + bool(self.by)

    def at(self, level: Fraction) -> Self:
        text = f"{self.subject} {'>=' if self.floor else '<='} {self.typed(level)}"
        return replace(self, target=level, written=text)

    def _values(self, cases: WeightedCases, actions: IntVector) -> list[FloatVector]:
        """What each case adds to each of the parts."""
        return [part.mean_of(actions, cases.membership, cases.amounts) for part in self.parts]

    @property
    def _sign(self) -> Fraction:
        return Fraction(-1 if self.floor else 1)


@dataclass(frozen=True)
class Demand:
    """How much of a limit a case would use on average, as its price falls to zero."""

    prices: tuple[float, ...]
    uses: tuple[float, ...]
    place: float  # what one case usually takes, if it takes any


@dataclass(frozen=True, eq=False, kw_only=True)
class Budget(StatedLimit):
    """sum(amount if approve) <= b, for each case, for each period or in all."""

    unit: str
    per_case: bool
    traffic: Traffic | None = None  # for a period, once cases have been seen
    demand: Demand | None = None  # and once it has a price

    @property
    def is_total(self) -> bool:
        return not (self.per_case or self.period)

    def _bound(self) -> Fraction:
        return self._sign * self.target / Fraction(self.traffic.mean if self.traffic else 1)

    @property
    def key(self) -> object:
        return "sum", self.counted, self.floor, self.period

    @property
    def loosest(self) -> Fraction | None:
        return None

    @property
    def price_unit(self) -> str:
        return f"one {'less' if self.floor else 'more'} {self.unit}"

    @cached_property
    def cells(self) -> Cells:
        return _sum((self._sign, self.counted))

    @cached_property
    def parts(self) -> tuple[Payoffs, ...]:
        return (Payoffs.of(self.counted),)

    def has_a_place(self, cases: WeightedCases) -> bool:
        if self.period:
            return True
        some = cases.take(slice(_MOST_GLANCED))
        uses = np.abs(self.usage.expected(some.probabilities, some.amounts)).max(axis=1)
        return not (self.bound and uses.any()) or abs(self.quota(len(cases))) >= float(np.median(uses[uses > 0]))

    def quota(self, cases: float) -> float:
        return float(self._sign * self.target) * (cases if self.per_case else 1)

    def measured(self, sums: FloatVector, cases: float) -> float | None:
        """For a period, the use in one with the usual number of cases."""
        return float(sums[0] / (cases if self.per_case else cases / self.traffic.mean if self.traffic else 1))

    def shown(self, value: float | None) -> str:
        whole = value is not None and self.period and float(value).is_integer()
        return (f"{value:,.0f}" if whole else number(value, 4)) + self._per()

    def typed(self, level: Fraction) -> str:
        return written(level) + self._per()

    def _per(self) -> str:
        return f" per {self.period}" if self.period else " per case" * self.per_case


@dataclass(frozen=True, eq=False, kw_only=True)
class ShareAmong(StatedLimit):
    """share(A if B) <= r, as [A and B] - r [B] <= 0."""

    among: Cells
    unit: str  # what is counted, as written
    # At any price, a case is welcome if its probability is within the bound. Where the model understates the share
    # among such cases, no price can keep the limit, so the price is paid as if the bound were this much stricter.
    strictness: float = 0.0  # up to 1, for a bound of no errors at all

    @property
    def key(self) -> object:
        return "share", self.counted, self.among, self.floor

    @property
    def price_unit(self) -> str:
        return f"one {'fewer' if self.floor else 'more'} {quoted(self.unit)} case"

    @cached_property
    def cells(self) -> Cells:
        return _sum((self._sign, self.counted), (-self._sign * self.target, self.among))

    @cached_property
    def parts(self) -> tuple[Payoffs, ...]:
        return Payoffs.of(self.counted), Payoffs.of(self.among)

    @cached_property
    def charge(self) -> Payoffs:
        aim = self.target + (self.floor - self.target) * Fraction(str(self.strictness))
        return replace(self, target=aim).usage if self.strictness else self.usage

    def stricter(self, strictness: float) -> Self:
        return replace(self, strictness=strictness) if self.by_class else self

    @property
    def rate(self) -> Fraction | None:
        if not self.by_class or self.table.changes_outcome:
            return None
        return 1 - self.target if self.floor else self.target

    def trials(self, cases: WeightedCases, actions: IntVector) -> tuple[BoolVector, BoolVector]:
        counted, among = (values > 0.5 for values in self._values(cases, actions))
        return among & (counted != self.floor), among

    def measured(self, sums: FloatVector, cases: float) -> float | None:
        return float(sums[0] / sums[1]) if sums[1] else None


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupRatio(StatedLimit):
    """ratio(A if B by column) >= r, for one ordered pair of groups: r P(A | B, high) - P(A | B, low) <= 0."""

    among: Cells
    pair: tuple[int, int] = (0, 0)  # low, high
    shares: tuple[float, float] = (0.0, 0.0)  # P(B and low), P(B and high)

    @property
    def key(self) -> object:
        return "ratio", self.counted, self.among, self.by

    @property
    def price_unit(self) -> str:
        return "one percentage point less, per case"

    @property
    def inputs(self) -> tuple[Input, ...]:
        readings = (tuple(dict.fromkeys(member[at] for member in self.members)) for at in range(len(self.by)))
        columns = (Input(name, "text", readings=asked) for name, asked in zip(self.by, readings, strict=True))
        return merged_formula_inputs([*super().inputs, *columns])

    def group_share(self, sums: FloatVector) -> dict[str, float]:
        return {", ".join(self.groups[self.pair[0]]): sums[0] / sums[1]} if sums[1] else {}

    def between(self, groups: Sequence[Group]) -> list[Self]:
        return [replace(self, groups=tuple(groups), pair=(i, j)) for i, j in permutations(range(len(groups)), 2)]

    def on(self, cases: WeightedCases) -> Self:
        shares = np.zeros(2)
        for rows in blocks(len(cases), 500_000):
            some = cases.take(rows)
            among = (
                x.mean_of(np.zeros(len(some), dtype=np.intp), some.membership, some.amounts) for x in self.parts[1::2]
            )
            weight = len(some) / len(cases) if cases.weights is None else cases.shares[rows].sum()
            shares += [weight * some.shares @ included for included in among]
        return replace(self, shares=(float(shares[0]), float(shares[1])))

    @cached_property
    def cells(self) -> Cells:
        if not all(self.shares):
            return _sum((ZERO, self.counted))
        low, high = (_within(self.counted, self.members[at]) for at in self.pair)
        return _sum((Fraction(-1 / self.shares[0]), low), (Fraction(float(self.target) / self.shares[1]), high))

    @cached_property
    def by_class(self) -> bool:
        return len(set(self.counted)) > 1 or len(set(self.among)) > 1

    @cached_property
    def parts(self) -> tuple[Payoffs, ...]:
        if not self.groups:
            return Payoffs.of(self.counted), Payoffs.of(self.among)
        members = (self.members[at] for at in self.pair)
        return tuple(Payoffs.of(_within(cells, member)) for member in members for cells in (self.counted, self.among))

    def measured(self, sums: FloatVector, cases: float) -> float | None:
        return float(sums[0] / sums[1] * sums[3] / sums[2]) if sums[1:4].all() else None

    def price_in_stated_units(self, price: float, sums: FloatVector) -> float:
        return float(price * sums[2] / sums[3] / 100) if sums[3] else 0.0

    def standard_error(self, cases: WeightedCases, actions: IntVector) -> float:
        """The groups' sizes are no matter of luck, so each case is measured from its own group's share."""
        values = self._values(cases, actions)
        terms = np.zeros(len(cases))
        for counted, among, factor in zip(values[::2], values[1::2], (-1, float(self.target)), strict=True):
            if size := cases.shares @ among:
                terms += factor * cases.shares * (counted - among * (cases.shares @ counted) / size) / size
        return spread_of_sum(terms, cases.groups)

    def excess(self, cases: float, total: float, squares: float, sums: FloatVector) -> tuple[float, float]:
        """By the groups' own shares, since the usage holds their old shares of the cases, which may have changed."""
        if not (sums[1] and sums[3]):
            return 0.0, math.inf
        low = sums[0] / sums[1]
        high = sums[2] / sums[3]
        target = float(self.target)
        due = target * high
        return float(due - low), math.sqrt(due * (1 - due) / sums[1] + target**2 * high * (1 - high) / sums[3])

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"by": ", ".join(self.by)}


def _within(cells: Cells, member: Sequence[Formula]) -> Cells:
    condition = joined("and", list(member))
    return tuple(tuple(ZERO if cell == 0 else combined("if", condition, cell, ZERO) for cell in row) for row in cells)


def _sum(*terms: tuple[Fraction, Cells]) -> Cells:
    def cell(c: int, a: int) -> Formula:
        live = [(factor, cells[c][a]) for factor, cells in terms if factor and cells[c][a] != 0]
        return joined("+", [term if factor == ONE else combined("*", factor, term) for factor, term in live] or [ZERO])

    return tuple(tuple(cell(c, a) for a in range(len(row))) for c, row in enumerate(terms[0][1]))
