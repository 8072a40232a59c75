"""What a plan's tests came to on some cases, and what three simpler ways of testing would have earned."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._base.figures import Figures
from gainwise._evaluation.intervals import Interval
from gainwise._policies.sequential.steps import tests_on

BASELINES = ("no_test", "every_test", "best_fixed_set")
# The columns of a case's record: the baselines' net gains, then these, and then a flag for each test that it got.
COST, DRAWN, INCOMPLETE, ROUTE, FIRST_TEST = range(len(BASELINES), len(BASELINES) + 5)
_MOST_ROUTES = 40


@dataclass(frozen=True)
class Offered:
    """The tests by name, and those of the best fixed set."""

    names: tuple[str, ...]
    panel: tuple[str, ...]


@dataclass(frozen=True)
class Baseline(Figures):
    tests: tuple[str, ...]
    gain: float  # net of prices
    advantage: Interval  # the plan's over it, case by case


@dataclass(frozen=True)
class Route:
    """The tests that some cases got, in order, and the action that followed."""

    tests: tuple[str, ...]
    goes_on: bool  # they got further tests, which are not listed
    action: int
    share: float


@dataclass(frozen=True)
class TestingFigures:
    shares: dict[str, float]  # of the cases, those that get each test
    cost: float
    baselines: tuple[Baseline, ...]  # in the order of BASELINES
    drawn: float  # the share of cases for which the plan asked for a result that was not on record
    incomplete: float  # the share that lack any result
    routes: tuple[Route, ...] = ()  # the commonest first


def routes_of(
    records: FloatMatrix, actions: IntVector, weights: FloatVector, names: Sequence[str]
) -> tuple[Route, ...]:
    rows = np.column_stack([records[:, ROUTE], records[:, FIRST_TEST:].sum(axis=1), actions]).astype(np.int64)
    kinds, kind_of = np.unique(rows, axis=0, return_inverse=True)
    shares: dict[tuple[tuple[str, ...], bool, int], float] = defaultdict(float)
    for (route, count, action), share in zip(
        kinds.tolist(), np.bincount(kind_of.ravel(), weights).tolist(), strict=True
    ):
        tests = tuple(names[at] for at in tests_on(route))
        shares[tests, count > len(tests), action] += share
    commonest = sorted(shares, key=lambda key: -shares[key])[:_MOST_ROUTES]
    return tuple(Route(*key, shares[key]) for key in commonest)
