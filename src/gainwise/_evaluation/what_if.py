"""What if a class share, a named value or one cell of the gain table is not what was assumed?"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import progress
from gainwise._base.text import of_interest, percent
from gainwise._core.formula import names_in
from gainwise._core.labels import Label
from gainwise._core.named_values import NamedValue
from gainwise._evaluation.scenarios import ROUNDING, Contender, Scenario, ScenarioCases

# What a gain, or a class's odds, is multiplied by.
_MULTIPLES = (0.25, 0.33, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5, 1.75, 2.0, 2.5, 3.0, 4.0)
# A rule is near the best while it trails by at most this share of its lead over the best single action, or of
# what its mistakes cost if that is less. Neither changes when a constant is added to a class's gains.
NEAR = 0.1
# How many of each a report varies.
MOST_SHARES = 3
MOST_CELLS = 9
_MOST_VALUES = 3


@dataclass(frozen=True, eq=False)
class Basis:
    """What what-if figures are measured on, and how to speak of them."""

    population: ScenarioCases
    notes: tuple[str, ...] = ()
    versus: str | None = None  # the other policy's name
    # Where the population is a sample: the rule's gain and the other policy's on all the cases.
    whole: tuple[float, float | None] | None = None
    # What the headline says of other policies. At the given numbers, the what-if figures say the same.
    known: tuple[Contender, ...] = ()


@dataclass(frozen=True)
class Varied:
    """A named value; or else a class's share; or, with an action, that cell of the gain table."""

    true_class: int = 0
    action: int | None = None
    named: NamedValue | None = None

    @property
    def is_share(self) -> bool:
        return self.action is None and self.named is None


@dataclass(frozen=True, eq=False, repr=False)
class WhatIfFigures:
    """The rule beside the best rule, as one class's share or a multiple of one gain varies."""

    true_class: Label | None
    action: Label | None
    given: float
    scenarios: tuple[Scenario, ...]
    tolerance: float
    near_best: tuple[float, float] | None
    notes: tuple[str, ...]
    _basis: Basis
    _varied: Varied

    def _is_near(self, scenario: Scenario) -> bool:
        return _is_near(scenario, self.tolerance)

    @property
    def _kept_at(self) -> tuple[float, float] | None:
        """Where there is no clear reason to change the rule."""
        middle = [scenario.value for scenario in self.scenarios].index(self.given)
        return _unbroken(self.scenarios, middle, [scenario.clearly_behind for scenario in self.scenarios])


def what_if(basis: Basis, true_class: object, action: object = None, let: str | None = None) -> WhatIfFigures:
    """Vary the class's share or, given an action too, that cell of the gain table; or else a named value."""
    table = basis.population.table
    if (let is None) == (true_class is None) or (let is not None and action is not None):
        raise InputError("what_if varies one thing. Give a class, a class and an action, or let=NAME.")
    if let is not None:
        named = {value.name: value for value in _movable(basis.population)}
        if let not in named:
            cure = f"Choose from {listed(named)}." if named else "The gains have none."
            raise InputError(f"what_if: {quoted(let)} is not a named value whose multiples can be tried. {cure}")
        return _vary(basis, Varied(named=named[let]))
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
    return _vary(basis, Varied(c, a))


def main_what_ifs(basis: Basis) -> list[WhatIfFigures]:
    """For the classes and the cells that weigh most in the rule's gain."""
    population = basis.population
    table = population.table
    shares = population.class_shares
    stakes = population.stakes()
    classes = [of_interest(shares)] if len(shares) == 2 else np.argsort(-stakes.sum(axis=1), kind="stable").tolist()
    cells = [divmod(at, len(table.actions)) for at in np.argsort(-stakes, axis=None, kind="stable").tolist()]
    named = _movable(population)[:_MOST_VALUES]
    # A value that several cells name cannot be off in only one of them.
    uses = Counter(name for row in table.texts for text in row for name in names_in([text]))
    shared = {value.name for value in table.values if uses[value.name] > 1}
    cells = [(c, a) for c, a in cells if table.cells[c][a] != 0 and not shared & names_in([table.texts[c][a]])]
    varied = [
        *[Varied(c) for c in classes if _can_vary(shares[c]) and not population.assignment][:MOST_SHARES],
        *(Varied(named=value) for value in named),
        *(Varied(c, a) for c, a in cells[: max(0, MOST_CELLS - len(named))]),
    ]
    return [_vary(basis, one) for one in varied]


def _movable(population: ScenarioCases) -> list[NamedValue]:
    table = population.table
    used = (value for value in table.values if value.name in table.names and (value.low or value.high))
    return [value for value in used if len(_multiples(population, value)) > 1]


def _multiples(population: ScenarioCases, named: NamedValue) -> list[float]:
    """Those at which every gain can still be worked out. A value from 0 to 1 is taken for a rate, and stays there."""

    def is_defined(multiple: float) -> bool:
        try:
            moved = population.with_value(named, multiple)
        except InputError:
            return False
        if moved.table.expectations.keys() != population.table.expectations.keys():
            return False
        return bool(np.isfinite(moved.realised).all())

    most = 1 / named.high if named.low >= 0 and named.high <= 1 else np.inf
    return [multiple for multiple in _MULTIPLES if multiple == 1 or (multiple <= most and is_defined(multiple))]


def _can_vary(share: float) -> bool:
    return 0 < share < 1 - 1e-12


def _vary(basis: Basis, varied: Varied) -> WhatIfFigures:
    progress("Trying other numbers")
    population = basis.population
    table = population.table
    c, a = varied.true_class, varied.action
    given = 1.0
    if varied.named is not None:
        values = _multiples(population, varied.named)
        changed = map(partial(population.with_value, varied.named), values)
    elif a is None:
        values = _shares_around(given := float(population.class_shares[c]))
        changed = map(partial(population.with_share, c), values)
    else:
        values = list(_MULTIPLES)
        changed = map(partial(population.with_multiple, c, a), values)
    middle = values.index(given)
    now = population.scenario(given, population)
    top = max(now.gain, now.best_gain)
    room = min(top - population.single_action_gain(), population.perfect_gain() - top)
    tolerance = NEAR * room if room > ROUNDING * abs(top) else 0.0
    scenarios = [cases.scenario(value, population, tolerance) for cases, value in zip(changed, values, strict=True)]
    if basis.whole is not None:
        scenarios = [_anchored(scenario, now, basis.whole) for scenario in scenarios]
    scenarios[middle] = _as_known(scenarios[middle], basis.known)
    return WhatIfFigures(
        true_class=None if varied.named else table.classes[c],
        action=None if a is None else table.actions[a],
        given=given,
        scenarios=tuple(scenarios),
        tolerance=tolerance,
        near_best=_unbroken(scenarios, middle, [not _is_near(scenario, tolerance) for scenario in scenarios]),
        notes=basis.notes,
        _basis=basis,
        _varied=varied,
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
    contenders = tuple(
        replace(x, gain=gain + (x.gain - now.gain) if x.kind in ("best", "single") or versus is None else versus)
        for x in scenario._contenders
    )
    return replace(
        scenario,
        gain=gain + (scenario.gain - now.gain),
        best_gain=gain + (scenario.best_gain - now.gain),
        versus_gain=versus,
        _contenders=contenders,
    )


def _as_known(scenario: Scenario, known: Sequence[Contender]) -> Scenario:
    contenders = tuple({x.kind: x for x in (*scenario._contenders, *known)}.values())
    return replace(scenario, clearly_behind=any(x.is_clearly_ahead for x in contenders), _contenders=contenders)


def _is_near(scenario: Scenario, tolerance: float) -> bool:
    top = max(scenario.best_gain, *(contender.gain for contender in scenario._contenders))
    return top - scenario.gain <= tolerance + ROUNDING * abs(scenario.gain)


def _unbroken(scenarios: Sequence[Scenario], middle: int, breaks: list[bool]) -> tuple[float, float] | None:
    far = [at for at, broken in enumerate(breaks) if broken]
    if middle in far:
        return None
    low = max((at + 1 for at in far if at < middle), default=0)
    high = min((at - 1 for at in far if at > middle), default=-1)
    return scenarios[low].value, scenarios[high].value
