"""What a plan's tests came to on some cases, and what three simpler ways of testing would have earned."""

from dataclasses import dataclass

from gainwise._base.figures import Figures
from gainwise._evaluation.intervals import Interval

BASELINES = ("no_test", "every_test", "best_fixed_set")
# The columns of a case's record: the baselines' net gains, then these, and then a flag for each test that it got.
COST, DRAWN, INCOMPLETE, FIRST_TEST = range(len(BASELINES), len(BASELINES) + 4)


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
class TestingFigures:
    shares: dict[str, float]  # of the cases, those that get each test
    cost: float
    baselines: tuple[Baseline, ...]  # in the order of BASELINES
    drawn: float  # the share of cases for which the plan asked for a result that was not on record
    incomplete: float  # the share that lack any result
