"""Limits that cannot all hold: a smallest set that conflicts, and the nearest bounds that work."""

import math
from collections.abc import Callable
from fractions import Fraction
from itertools import combinations
from typing import TypeAlias

from gainwise._base.errors import InputError, quoted
from gainwise._core.constraints import Constraint
from gainwise._core.limit_set import Limits

Test: TypeAlias = Callable[[Limits], bool]

_MOST_TRIED_IN_FULL = 6
_MOST_DOUBLINGS = 40
_MOST_STEPS = 12


def conflict_among(limits: Limits, possible: Test, works: Test, where: str) -> InputError:
    """`possible` is quick, and may pass limits for which `works` then finds no rule."""
    if possible(limits):
        possible = works
    culprits = _smallest_conflict(limits, possible)
    cures = _cures(culprits, limits, possible, works)
    rest = ""
    if not cures and len(culprits) < len(limits.stated):
        cures = _cures(culprits, limits.only(culprits), possible, works)
        rest = " Other limits conflict as well."
    names = " and ".join(quoted(limit.text) for limit in culprits)
    cause = f"limits {names} cannot be met together" if len(culprits) > 1 else f"limit {names} cannot be met"
    overrides = ", given the overrides" if limits.overrides else ""
    cure = f"The nearest that can: {', or '.join(cures)}." if cures else "Loosen more than one of them."
    return InputError(f"The {cause} {where}{overrides}. {cure}{rest}")


def _smallest_conflict(limits: Limits, possible: Test) -> list[Constraint]:
    stated = limits.stated
    if len(stated) <= _MOST_TRIED_IN_FULL:
        subsets = (some for size in range(1, len(stated)) for some in combinations(stated, size))
        return list(next((some for some in subsets if not possible(limits.only(some))), stated))
    # Of many limits, a set from which none can be left out.
    for limit in limits.stated:
        if (rest := [other for other in stated if other is not limit]) and not possible(limits.only(rest)):
            stated = rest
    return stated


def _cures(culprits: list[Constraint], limits: Limits, possible: Test, works: Test) -> list[str]:
    levels = ((limit, _nearest(limit, limits, possible, works)) for limit in culprits)
    return [quoted(limit.at(level).text) for limit, level in levels if level is not None]


def _nearest(limit: Constraint, limits: Limits, possible: Test, works: Test) -> Fraction | None:
    """To three digits, and tried as it is written."""
    way = -1 if limit.at_least else 1
    tight = limit.level
    loose = limit.loosest
    if loose is None:
        if len(limits.stated) > 1 and not possible(limits.only([x for x in limits.stated if x is not limit])):
            return None
        farther = (tight + way * (abs(tight) or 1) * 2**power for power in range(_MOST_DOUBLINGS))
        loose = next((level for level in farther if possible(limits.moved(limit, level))), None)
    if loose is None or not possible(limits.moved(limit, loose)):
        return None
    while abs(loose - tight) > (step := _third_digit(max(abs(tight), abs(loose), abs(limit.level) / 100))):
        middle = round((tight + loose) / 2 / step) * step
        if middle in (tight, loose) or step < 1e-9 * (abs(limit.level) or 1):
            break
        tight, loose = (tight, middle) if possible(limits.moved(limit, middle)) else (middle, loose)
    start = way * math.ceil(way * loose / step) * step
    for level in (start + way * (2**count - 1) * step for count in range(_MOST_STEPS)):
        if limit.loosest is not None and way * level > way * limit.loosest:
            level = limit.loosest
        if works(limits.moved(limit, level)):
            return Fraction(level)
    return None


def _third_digit(size: Fraction) -> Fraction:
    return Fraction(10) ** (math.floor(math.log10(size or 1)) - 2)
