"""Overrides close actions to a case, before gains or prices are compared."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from gainwise._base.arrays import Amounts, BoolVector, FloatMatrix, IntMatrix, IntVector
from gainwise._base.errors import quoted
from gainwise._core.expression import Estimated, Formula, Operation, columns_of, compute
from gainwise._core.labels import Label

NO_ACTION_LEFT = "the overrides leave no action"


@dataclass(frozen=True)
class Override:
    text: str  # as written
    always: bool  # or else never
    action: int
    condition: Formula
    # The fit added it, since no past case shows what another action would do here. Exploring may pass it.
    untried: bool = False

    @property
    def yields(self) -> bool:
        """Whether it leaves its action open where the others have closed all the rest. These come last."""
        return self.untried and not self.always

    @property
    def name(self) -> str:
        return f"{'always' if self.always else 'never'} {self.text}"

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(columns_of(self.condition)))

    def would_change(self, actions: IntVector) -> BoolVector:
        """Whether each of these actions would have to give way, were the condition true."""
        changed: BoolVector = (actions == self.action) != self.always
        return changed

    def matches(self, amounts: Amounts, cases: int) -> BoolVector:
        """A condition that is missing does not match. `open_questions` finds the cases where that matters."""
        return np.broadcast_to(compute(self.condition, amounts) == 1, cases)


def closed_actions(overrides: Sequence[Override], amounts: Amounts, actions: int, cases: int) -> BoolVector:
    """`[action, case]`. Of those that say always, the first that matches closes every other action."""
    closed = np.zeros((actions, cases), dtype=bool)
    settled = np.zeros(cases, dtype=bool)
    for override in overrides:
        matches = override.matches(amounts, cases)
        if override.always:
            closed[np.arange(actions) != override.action] |= matches & ~settled
            settled |= matches
        elif override.yields:
            closed[override.action] |= matches & ((~closed).sum(axis=0) > 1)
        else:
            closed[override.action] |= matches
    return closed


def open_questions(
    overrides: Sequence[Override], amounts: Amounts, cases: int
) -> Iterator[tuple[Override, BoolVector]]:
    """Each override with the cases for which its condition is missing, unless an earlier one has settled them."""
    settled = np.zeros(cases, dtype=bool)
    for override in overrides:
        value = np.broadcast_to(compute(override.condition, amounts), cases)
        yield override, np.isnan(value) & ~(settled & override.always)
        if override.always:
            settled = settled | (value == 1)


def first_open(actions: IntVector, closed: BoolVector, fallbacks: Sequence[int]) -> IntVector:
    """For a policy that names one action: each case's own or, where that is closed, the first open fallback."""
    rows = np.flatnonzero(closed[actions, np.arange(len(actions))])
    order = np.array(fallbacks)
    given = actions.copy()
    given[rows] = order[closed[:, rows][order].argmin(axis=0)]
    return given


def order_of_fallbacks(gains: FloatMatrix, overridden: BoolVector) -> tuple[int, ...]:
    """The actions, by what they earn where the first choice is overridden. `gains[case, action]` are weighted."""
    totals = gains[overridden if overridden.any() else slice(None)].sum(axis=0)
    return tuple(np.argsort(-totals, kind="stable").tolist())


def in_force(overrides: Sequence[Override], amounts: Amounts) -> list[Override]:
    """Those that bear on one case."""
    matching = [override for override in overrides if override.matches(amounts, 1)[0]]
    return [override for override in matching if override.always][:1] + [
        override for override in matching if not override.always
    ]


def no_action_left(overrides: Sequence[Override]) -> str:
    names = " and ".join(quoted(override.name) for override in overrides)
    return f"the overrides {names} leave no action. Narrow one of them with a condition."


def given_actions(closed: BoolVector, fallbacks: Sequence[int]) -> IntMatrix:
    """By case and the action that a policy names, what the case gets once the overrides have had their say."""
    return np.column_stack([first_open(np.full(closed.shape[1], a), closed, fallbacks) for a in range(len(closed))])


def in_order(overrides: Iterable[Override]) -> tuple[Override, ...]:
    """Those that say always, then those that say never, and last those that yield."""
    return tuple(sorted(overrides, key=lambda override: (not override.always, override.yields)))


def chance_of(action: Label) -> Estimated:
    """The name of a case's estimated propensity for an action."""
    return Estimated(f"past chance of {action}")


def untried_override(actions: Sequence[Label], action: int, below: float) -> Override:
    condition = Operation("<", chance_of(actions[action]), Fraction(below))
    return Override(f"{actions[action]} where cases like this never got it", False, action, condition, untried=True)
