"""The tests that can be ordered, and what they cost."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector

MOST_MEASURED = 60  # columns, so that a set of them fits in one integer
MOST_REPEATS = 200
# A test must be worth more than its price by this share of the stakes. Tests that are as close as that tie.
TOLERANCE = 1e-11


@dataclass(frozen=True)
class PricedTest:
    name: str
    price: Fraction
    columns: tuple[str, ...]
    setup: str | None = None  # paid once, by the first test that needs it
    setup_price: Fraction = Fraction(0)
    repeats: int = 1  # how often it can be done in all


@dataclass(frozen=True)
class PriceList:
    tests: tuple[PricedTest, ...]
    source: str = "the tests"

    def __len__(self) -> int:
        return len(self.tests)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(test.name for test in self.tests)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The measured columns, test by test."""
        return tuple(name for test in self.tests for name in test.columns)

    @cached_property
    def test_of(self) -> IntVector:
        """Each measured column's test."""
        return np.repeat(np.arange(len(self)), [len(test.columns) for test in self.tests])

    @cached_property
    def first_columns(self) -> IntVector:
        return np.searchsorted(self.test_of, np.arange(len(self)))

    @cached_property
    def setups(self) -> dict[str, Fraction]:
        return {test.setup: test.setup_price for test in self.tests if test.setup is not None}

    @cached_property
    def _needs(self) -> FloatMatrix:
        """`[test, setup]`."""
        return np.array([[test.setup == name for name in self.setups] for test in self.tests], dtype=np.float64)

    @cached_property
    def _prices(self) -> tuple[FloatVector, FloatVector]:
        return np.array([float(test.price) for test in self.tests]), np.array([*map(float, self.setups.values())])

    def cost(self, done: BoolVector) -> FloatVector:
        """Of each row of `done[case, test]`."""
        direct, shared = self._prices
        return np.asarray(done @ direct + (done @ self._needs > 0) @ shared)

    def further_cost(self, done: BoolVector) -> FloatMatrix:
        """`[case, test]`: its price, and its set-up's if no test that is done has paid that."""
        direct, shared = self._prices
        return np.asarray(direct + ((done @ self._needs == 0) * shared) @ self._needs.T)

    def exact_cost(self, times: Iterable[int]) -> Fraction:
        """Of doing each test so many times."""
        used = [(test, count) for test, count in zip(self.tests, times, strict=True) if count]
        setups = {test.setup: test.setup_price for test, _ in used}
        return sum((test.price * count for test, count in used), sum(setups.values(), Fraction(0)))


def best_test(worths: FloatMatrix, stakes: float | FloatVector) -> IntVector:
    """From `worths[case, test]` net of prices: the first of the best tests, or -1 where none pays."""
    slack = TOLERANCE * stakes
    top = worths.max(axis=1)
    return np.where(top > slack, (worths >= (top - slack)[:, None]).argmax(axis=1), -1)
