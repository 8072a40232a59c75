"""All the constraints and overrides that a rule is held to, taken together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from gainwise._base.arrays import BoolVector, FloatVector, IntVector
from gainwise._core.cases import WeightedCases
from gainwise._core.constraints import Constraint
from gainwise._core.expression import inputs_of
from gainwise._core.gains import GainTable
from gainwise._core.inputs import Input, merged_formula_inputs
from gainwise._core.overrides import Override, closed_actions, first_open, order_of_fallbacks


@dataclass(frozen=True)
class Limits:
    """All that a rule is held to."""

    constraints: tuple[Constraint, ...] = ()
    confidence: float | None = None  # with which the error rates are guaranteed
    minimax: bool = False
    overrides: tuple[Override, ...] = ()  # those that say always come first
    margin: bool = False  # while fitting: leave room for the luck of the cases in a rate that is estimated from them

    def __bool__(self) -> bool:
        """Whether anything needs a price. Overrides need none."""
        return bool(self.constraints) or self.minimax

    @property
    def stated(self) -> list[Constraint]:
        """One for each limit as the user wrote it."""
        first: dict[object, Constraint] = {}
        for limit in self.constraints:
            first.setdefault(limit.key, limit)
        return list(first.values())

    @property
    def has_stated(self) -> bool:
        """Whether any limit is more than a capacity or an error rate."""
        return any(limit.parts for limit in self.constraints)

    @property
    def metered_actions(self) -> list[int]:
        """The actions whose use of a limit depends on the case's columns."""
        return sorted(
            {a for limit in self.constraints for part in limit.parts[:1] for _, a, _ in part.formulas if not limit.by}
        )

    @property
    def per_period(self) -> list[Constraint]:
        return [limit for limit in self.constraints if limit.period]

    @property
    def stated_overrides(self) -> tuple[Override, ...]:
        """Those that the user gave."""
        return tuple(override for override in self.overrides if not override.untried)

    @property
    def go_beyond_shares(self) -> bool:
        return self.has_stated or bool(self.overrides)

    @cached_property
    def inputs(self) -> tuple[Input, ...]:
        conditions = (column for override in self.overrides for column in inputs_of(override.condition, None))
        return merged_formula_inputs([*(column for limit in self.constraints for column in limit.inputs), *conditions])

    def on(self, cases: WeightedCases) -> "Limits":
        return (
            replace(self, constraints=tuple(limit.on(cases) for limit in self.constraints)) if self.has_stated else self
        )

    def only(self, kept: Iterable[Constraint]) -> "Limits":
        keys = {limit.key for limit in kept}
        return replace(self, constraints=tuple(limit for limit in self.constraints if limit.key in keys))

    def moved(self, limit: Constraint, level: Fraction) -> "Limits":
        return replace(
            self,
            constraints=tuple(
                constraint.at(level) if constraint.key == limit.key else constraint for constraint in self.constraints
            ),
        )

    def replaced_by(self, later: Sequence[Constraint]) -> "Limits":
        """A later limit takes the place of one on the same thing."""
        by_key: dict[object, list[Constraint]] = {}
        for some in (self.constraints, later):
            keys = dict.fromkeys(limit.key for limit in some)
            by_key |= {key: [limit for limit in some if limit.key == key] for key in keys}
        return replace(self, constraints=tuple(limit for rows in by_key.values() for limit in rows))

    @property
    def bounds(self) -> FloatVector:
        return np.array([float(limit.bound) for limit in self.constraints])

    @property
    def capacities(self) -> list[Constraint]:
        return [limit for limit in self.constraints if not limit.by_class]

    @property
    def error_rates(self) -> list[Constraint]:
        return [limit for limit in self.constraints if limit.true_class is not None]

    @property
    def with_margins(self) -> list[Constraint]:
        return [limit for limit in self.stated if self.margin and limit.is_estimated]

    @property
    def group_columns(self) -> list[str]:
        return list(dict.fromkeys(column for limit in self.constraints for column in limit.by))

    def closed_to(self, cases: WeightedCases) -> BoolVector | None:
        """`[action, case]`; None without overrides."""
        actions = len(cases.table.actions)
        return closed_actions(self.overrides, cases.amounts, actions, len(cases)) if self.overrides else None

    @property
    def rates(self) -> list[Constraint]:
        """The error rates, and any other limit on a share that only outcomes can show."""
        return [limit for limit in self.constraints if limit.rate is not None]

    @property
    def by_class(self) -> bool:
        return self.minimax or any(limit.by_class for limit in self.constraints)

    def open_actions(self, table: GainTable) -> list[int]:
        """The actions that every case could get without breaking a limit."""
        closed = {
            int(a)
            for limit in self.constraints
            for a in np.flatnonzero(limit.usage.constants.max(axis=0) > limit.bound)
        }
        closed |= {a for limit in self.constraints for _, a, _ in limit.usage.formulas}
        every = range(len(table.actions))
        closed |= {a for override in self.overrides for a in every if (a == override.action) != override.always}
        return [a for a in every if a not in closed]

    def single_actions(self, cases: WeightedCases) -> dict[int, IntVector]:
        """What the cases get if all whom the overrides allow get one action, for each action that keeps the limits.

        The others all get the action that earns most among them, as far as the overrides allow that.
        """
        count = len(cases.table.actions)
        closed = closed_actions(self.overrides, cases.amounts, count, len(cases))
        gains = cases.shares[:, None] * cases.realised
        found = {
            a: first_open(np.full(len(cases), a), closed, order_of_fallbacks(gains, closed[a]))
            for a in range(count)
            if not closed[a].all()
        }
        for limit in self.on(cases).constraints:
            if limit.period:
                # A busy period would break the limit, whatever the mean is.
                used = limit.usage.expected(cases.membership, cases.amounts)
                found = {a: given for a, given in found.items() if not used[:, a].any()}
                continue
            scope = 1 if limit.true_class is None else cases.class_shares[limit.true_class] or 1
            usage = cases.shares[:, None] * limit.usage.expected(cases.membership, cases.amounts) / scope
            most = float(limit.bound) + 1e-9 * float(np.abs(usage).sum(axis=0).max())
            found = {a: given for a, given in found.items() if usage[np.arange(len(cases)), given].sum() <= most}
        return found


NO_LIMITS = Limits()


def formula_inputs(table: GainTable, limits: Limits = NO_LIMITS) -> tuple[Input, ...]:
    return merged_formula_inputs([*table.inputs("a formula in the gains"), *limits.inputs])
