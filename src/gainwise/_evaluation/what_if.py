"""What if a class share, or one cell of the gain table, is not what was assumed?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import progress
from gainwise._base.text import of_interest, percent
from gainwise._core.labels import Label
from gainwise._evaluation.scenarios import ROUNDING, Scenario, ScenarioCases

# What a gain, or a class's odds, is multiplied by.
_MULTIPLES = (0.25, 0.33, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0)
# A rule is near the best while it trails by at most this share of its lead over the best single action, or of
# what its mistakes cost if that is less. Neither changes when a constant is added to a class's gains.
NEAR = 0.1
MOST_SHARES, MOST_CELLS = 3, 9  # that a report varies


@dataclass(frozen=True, eq=False)
class Basis:
    """What what-if figures are measured on, and how to speak of them."""

    population: ScenarioCases
    notes: tuple[str, ...] = ()
    versus: str | None = None  # the other policy's name
    # Where the population is a sample: the rule's gain and the other policy's on all the cases.
    whole: tuple[float, float | None] | None = None


@dataclass(frozen=True, eq=False, repr=False)
class WhatIfFigures:
    """The rule beside the best rule, as one class's share or a multiple of one gain varies."""

    true_class: Label
    action: Label | None
    given: float
    scenarios: tuple[Scenario, ...]
    tolerance: float
    near_best: tuple[float, float] | None
    notes: tuple[str, ...]
    _basis: Basis
    _cell: tuple[int, int | None]  # the class and any action, as positions

    def _is_near(self, scenario: Scenario) -> bool:
        return _is_near(scenario, self.tolerance)

    @property
    def _kept_at(self) -> tuple[float, float] | None:
        """Where there is no clear reason to change the rule."""
        middle = [scenario.value for scenario in self.scenarios].index(self.given)
        return _unbroken(self.scenarios, middle, [scenario.clearly_behind for scenario in self.scenarios])


def what_if(basis: Basis, true_class: object, action: object = None) -> WhatIfFigures:
    """Vary the class's share or, given an action too, that cell of the gain table."""
    table = basis.population.table
    c = table.class_index.find(true_class, "what_if")
    a = None if action is None else table.action_index.find(action, "what_if")
    if a is None and basis.population.assignment:
        raise InputError("The action changes the outcome, so the class shares depend on the rule. Name an action too.")
    if a is None and not _can_vary(basis.population.class_shares[c]):
        raise InputError(f"The share of {quoted(true_class)} cannot be varied without cases both in it and outside it.")
    if a is not None and table.cells[c][a] == 0:
        raise InputError(
            f"The {table.sense} of {quoted(action)} when {quoted(true_class)} is 0, so every multiple of it is too. "
            "Choose another cell."
        )
    return _vary(basis, c, a)


def main_what_ifs(basis: Basis) -> list[WhatIfFigures]:
    """For the classes and the cells that weigh most in the rule's gain."""
    population = basis.population
    table = population.table
    shares = population.class_shares
    stakes = population.stakes()
    classes = [of_interest(shares)] if len(shares) == 2 else np.argsort(-stakes.sum(axis=1), kind="stable").tolist()
    cells = [divmod(at, len(table.actions)) for at in np.argsort(-stakes, axis=None, kind="stable").tolist()]
    of_shares = [
        _vary(basis, c, None)
        for c in [c for c in classes if _can_vary(shares[c]) and not population.assignment][:MOST_SHARES]
    ]
    return of_shares + [
        _vary(basis, c, a) for c, a in [(c, a) for c, a in cells if table.cells[c][a] != 0][:MOST_CELLS]
    ]


def _can_vary(share: float) -> bool:
    return 0 < share < 1 - 1e-12


def _vary(basis: Basis, c: int, a: int | None) -> WhatIfFigures:
    progress("Trying other numbers")
    population = basis.population
    table = population.table
    given = float(population.class_shares[c]) if a is None else 1.0
    values = _shares_around(given) if a is None else list(_MULTIPLES)
    changed = (population.with_share(c, at) if a is None else population.with_multiple(c, a, at) for at in values)
    middle = values.index(given)
    now = population.scenario(given, population)
    top = max(now.gain, now.best_gain)
    room = min(top - population.single_action_gain(), population.perfect_gain() - top)
    tolerance = NEAR * room if room > ROUNDING * abs(top) else 0.0
    scenarios = [varied.scenario(value, population, tolerance) for varied, value in zip(changed, values, strict=True)]
    if basis.whole is not None:
        scenarios = [_anchored(scenario, now, basis.whole) for scenario in scenarios]
    return WhatIfFigures(
        true_class=table.classes[c],
        action=None if a is None else table.actions[a],
        given=given,
        scenarios=tuple(scenarios),
        tolerance=tolerance,
        near_best=_unbroken(scenarios, middle, [not _is_near(scenario, tolerance) for scenario in scenarios]),
        notes=basis.notes,
        _basis=basis,
        _cell=(c, a),
    )


def _shares_around(given: float) -> list[float]:
    """Round shares whose odds run from a quarter of the given ones to four times them."""

    def rounded(share: float) -> float:
        return float(f"{share:.2g}") if share < 0.9 else 1 - float(f"{1 - share:.2g}")

    others = (rounded(m * given / (m * given + 1 - given)) for m in _MULTIPLES if m != 1)
    return sorted({given, *(share for share in others if percent(share) != percent(given))})


def _anchored(scenario: Scenario, now: Scenario, whole: tuple[float, float | None]) -> Scenario:
    """A sample measures the change from today; the level comes from all the cases."""
    gain, versus = whole
    if scenario.versus_gain is not None and now.versus_gain is not None:
        versus = scenario.versus_gain + (gain - now.gain if versus is None else versus - now.versus_gain)
    return replace(
        scenario,
        gain=gain + (scenario.gain - now.gain),
        best_gain=gain + (scenario.best_gain - now.gain),
        versus_gain=versus,
    )


def _is_near(scenario: Scenario, tolerance: float) -> bool:
    return scenario._top_gain - scenario.gain <= tolerance + ROUNDING * abs(scenario.gain)


def _unbroken(scenarios: Sequence[Scenario], middle: int, breaks: list[bool]) -> tuple[float, float] | None:
    far = [at for at, broken in enumerate(breaks) if broken]
    if middle in far:
        return None
    low = max((at + 1 for at in far if at < middle), default=0)
    high = min((at - 1 for at in far if at > middle), default=-1)
    return scenarios[low].value, scenarios[high].value
