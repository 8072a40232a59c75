"""The best plan for tests that are independent given the class, by backward induction over every state.

A state holds how often each test has given each result. The induction runs in floating point, on whole levels at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations_with_replacement
from math import comb, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import FloatMatrix, FloatVector, IntMatrix, IntVector, blocks
from gainwise._base.errors import InputError
from gainwise._core.price_list import PriceList, best_test
from gainwise._policies.sequential.requirements import Requirements

MOST_STATES = 5_000_000
_MOST_CELLS = 20_000_000  # states times classes or actions
_MOST_ON_AXIS = 200_000  # one test's states are listed one by one


@dataclass(frozen=True, eq=False)
class Axis:
    """One test's states. The first is "not done", and the next are its single results, in order."""

    likelihood: FloatMatrix  # [result, class]
    repeats: int

    @property
    def size(self) -> int:
        return comb(self.repeats + len(self.likelihood), self.repeats)

    @cached_property
    def results(self) -> list[tuple[int, ...]]:
        outcomes = range(len(self.likelihood))
        return [seen for times in range(self.repeats + 1) for seen in combinations_with_replacement(outcomes, times)]

    @cached_property
    def times(self) -> IntVector:
        return np.array([*map(len, self.results)])

    @cached_property
    def after(self) -> IntMatrix:
        """`[state, result]`: the next state, for those in which the test can be done again."""
        position = {seen: at for at, seen in enumerate(self.results)}
        outcomes = range(len(self.likelihood))
        unfinished = (seen for seen in self.results if len(seen) < self.repeats)
        return np.array([[position[tuple(sorted((*seen, result)))] for result in outcomes] for seen in unfinished])

    @cached_property
    def logs(self) -> FloatMatrix:
        """`[state, class]`: the log probability of these results in any order, given how many there are."""
        chances = np.zeros((self.size, self.likelihood.shape[1]))
        with np.errstate(divide="ignore"):
            logs = np.log(chances)
            single = np.log(self.likelihood)
        logs[0] = 0
        for times in range(self.repeats):
            states = np.flatnonzero(self.times == times)
            np.logaddexp.at(logs, self.after[states], logs[states, None] + single)
        return logs


def check_size(axes: Sequence[Axis], width: int, source: str) -> None:
    """`width` is the number of classes or of actions, whichever is greater."""
    states = prod(axis.size for axis in axes)
    limit = min(MOST_STATES, _MOST_CELLS // width)
    if (widest := max(axis.size for axis in axes)) > _MOST_ON_AXIS:
        states = widest
        limit = _MOST_ON_AXIS
    if states > limit:
        count = f"{states:,}" if states < 10**12 else f"about 10^{len(str(states)) - 1}"
        raise InputError(
            f"{source}: an exact plan would weigh {count} combinations of results, and the limit is {limit:,}. "
            "Use fewer tests, results or repeats, or learn a plan from cases, real or simulated, with fit --tests."
        )


class Induction:
    """`axes` are the priced tests in the list's order, and then those that are known at the start."""

    def __init__(
        self, axes: Sequence[Axis], prior: FloatVector, gains: FloatMatrix, prices: PriceList, required: Requirements
    ) -> None:
        self.axes = axes
        self.prices = prices
        self.requirements = required
        self.sizes = np.array([axis.size for axis in axes])
        self.strides = np.array([prod(self.sizes[at + 1 :].tolist()) for at in range(len(axes))])
        self.stakes = float(np.abs(gains).max())
        with np.errstate(divide="ignore"):
            logs = self.spread([np.log(prior)[None], *(axis.logs for axis in axes)])
        top = np.nan_to_num(logs.max(axis=1, keepdims=True), neginf=0)
        self.posterior = np.exp(logs - top, out=logs)
        total = self.posterior.sum(axis=1, keepdims=True)
        self.posterior /= np.where(total > 0, total, 1)
        self.chance = (total * np.exp(top))[:, 0]  # of each state, given which tests were done
        expected = self.posterior @ gains
        if required.closed.any():
            bits = np.zeros(len(axes), dtype=np.int16)
            bits[required.tests] = 1 << np.arange(len(required.tests))
            sets = self.spread([bit * (axis.times > 0) for bit, axis in zip(bits, axes, strict=True)])
            # No gain could make up for this, and yet it leaves room for the digits of the others.
            expected[required.closed[sets]] = -1e3 * (self.stakes + prices.cost(np.ones(len(prices), dtype=bool)))
        self.stopping = expected.max(axis=1)
        self.value = self.stopping.copy()
        self.choice = np.full(len(logs), -1, dtype=np.int8)
        level = self.spread([axis.times.astype(np.int16) for axis in axes])
        order = np.argsort(level, kind="stable")
        for states in np.split(order, np.cumsum(np.bincount(level))[:-1])[::-1]:
            for rows in blocks(len(states)):
                worths = self.worths(current := states[rows])
                self.choice[current] = best_test(worths, self.stakes)
                self.value[current] += np.maximum(worths.max(axis=1), 0)

    @staticmethod
    def spread(parts: Sequence[NDArray[Any]]) -> NDArray[Any]:
        """For every state, the sum of each axis's figure."""
        return reduce(lambda a, b: (a[:, None] + b[None]).reshape(-1, *a.shape[1:]), parts)

    def worths(self, states: IntVector) -> FloatMatrix:
        """`[state, test]`: what doing it next, and then the best plan, adds to stopping. Net of prices."""
        count = len(self.prices)
        places = states[:, None] // self.strides[:count] % self.sizes[:count]
        worths = -self.prices.further_cost(places > 0) - self.stopping[states, None]
        posterior = self.posterior[states]
        for at, axis in enumerate(self.axes[:count]):
            is_open = places[:, at] < len(axis.after)
            place = places[is_open, at]
            later = states[is_open, None] + (axis.after[place] - place[:, None]) * self.strides[at]
            worths[is_open, at] += np.einsum("sr,sr->s", posterior[is_open] @ axis.likelihood.T, self.value[later])
            worths[~is_open, at] = -np.inf
        return np.asarray(worths)

    def best_fixed(self) -> tuple[int, ...]:
        """How often to do each priced test, if every case is to get the same."""
        count = len(self.prices)
        shape = [axis.repeats + 1 for axis in self.axes]
        steps = [prod(shape[at + 1 :]) for at in range(len(shape))]
        design = self.spread([axis.times * step for axis, step in zip(self.axes, steps, strict=True)])
        gains = np.bincount(design, self.chance * self.stopping).reshape(prod(shape[:count]), -1)[:, -1]
        times = np.indices(shape[:count]).reshape(count, -1).T
        again = np.maximum(times - 1, 0) @ [float(test.price) for test in self.prices.tests]
        net = gains - self.prices.cost(times > 0) - again
        tied = np.flatnonzero(net >= net.max() - 1e-12 * self.stakes)
        return tuple(times[tied[times[tied].sum(axis=1).argmin()]].tolist())
