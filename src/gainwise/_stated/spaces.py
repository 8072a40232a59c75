"""The space of all results, and the most exact way to add up over it that stays quick."""

import math
from collections.abc import Sequence
from typing import Protocol

from gainwise._stated.combinations import Combinations, Halves
from gainwise._stated.evidence import DiscreteTest, Evidence
from gainwise._stated.normal import NormalLine, grid_of
from gainwise._stated.simplex import Matrix
from gainwise._stated.simulation import Simulation

_MOST_LISTED = 4_096
_MOST_LISTED_CELLS = 200_000
_MOST_LISTED_WITH_NORMAL = 64
_MOST_MERGED_CELLS = 400_000
_MOST_IN_A_HALF = 2**17
_MOST_ON_A_LINE = 4_096
_MOST_GRID_CELLS = 1_500_000
_MOST_BITS = 20_000  # of a likelihood's denominator


class Space(Protocol):
    def rates(self, payoffs: Matrix) -> Matrix:
        """P(action | class) when each d gets the first action with the highest sum of P(d | c) * payoff(c, a)."""


def is_listed(evidence: Evidence, classes: int, actions: int) -> bool:
    """Whether there are few enough combinations of discrete results to name each one."""
    size = math.prod(len(test.results) for test in evidence.discrete)
    if len(evidence.tests) == 1:
        return True
    if evidence.normal:
        return len(evidence.normal) == 1 and size <= min(_MOST_LISTED_WITH_NORMAL, _room_on_line(evidence, classes))
    return size <= _MOST_LISTED and size * classes * actions <= _MOST_LISTED_CELLS


def space_of(evidence: Evidence, classes: int, actions: int) -> Space:
    discrete = evidence.discrete
    normal = evidence.normal
    if is_listed(evidence, classes, actions):
        every = Combinations.of(discrete, classes)
        return NormalLine(normal[0], every) if normal else every
    if len(normal) == 1 and (parts := _merged(discrete, classes, 1, _room_on_line(evidence, classes))):
        return NormalLine(normal[0], parts[0])
    if not normal:
        most = _MOST_LISTED if classes == 2 else _MOST_MERGED_CELLS // max(classes, actions)
        if parts := _merged(discrete, classes, 1, most):
            return parts[0]
        if classes == 2 and (parts := _merged(discrete, classes, 2, _MOST_IN_A_HALF)):
            return Halves(*parts)
    return Simulation(evidence, classes)


def _room_on_line(evidence: Evidence, classes: int) -> int:
    return min(_MOST_ON_A_LINE, _MOST_GRID_CELLS // (classes * len(grid_of(evidence.normal[0]))))


def _merged(tests: Sequence[DiscreteTest], classes: int, count: int, most: int) -> list[Combinations] | None:
    """The tests in `count` parts of about one size; None if a part would have more than `most` likelihood ratios."""
    parts = [Combinations.of([], classes)] * count
    for test in sorted(tests, key=lambda test: -len(test.results)):
        smallest, *others = sorted(parts, key=len)
        if len(smallest) * len(test.results) > 4 * most:
            return None
        parts = [grown := smallest.times(test).merged(), *others]
        if len(grown) > most or max(grown.totals).bit_length() > _MOST_BITS:
            return None
    return parts
