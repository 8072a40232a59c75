"""Fixed sets of tests: an order by information for the price, and the best set to give everyone."""

from itertools import product

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, IntMatrix
from gainwise._models.latent.mixture import normalise
from gainwise._policies.sequential.graph import Alphas, BeliefPoints
from gainwise._policies.sequential.requirements import as_bits

_MOST_ENUMERATED = 5  # tests, for which every set is tried


class Panels:
    """Judged by the model's own expected gain on some cases, which is steadier than their outcomes."""

    def __init__(self, alphas: Alphas, start: BeliefPoints, results: IntMatrix) -> None:
        self._alphas = alphas
        self._start = start
        self._prices = alphas.prices
        tables = alphas.mixture.tables
        test_of = self._prices.test_of
        self._evidence = [
            normalise(np.prod([tables[j][results[:, j]] for j in np.flatnonzero(test_of == test)], axis=0))
            for test in range(len(self._prices))
        ]
        self._gains: dict[bytes, float] = {}

    def order(self) -> list[int]:
        """Greedily, by the entropy that a test takes from the class for each unit of its price."""
        done = np.zeros(len(self._prices), dtype=bool)
        beliefs = self._start.beliefs
        order = []
        floor = 0.01 * float(self._prices.cost(~done)) / len(done) + 1e-300
        while len(left := np.flatnonzero(~done)):
            learned = self._entropy(beliefs) - np.array([self._entropy(beliefs * self._evidence[t]) for t in left])
            order.append(int(left[(learned / (self._prices.further_cost(done)[left] + floor)).argmax()]))
            done[order[-1]] = True
            beliefs = normalise(beliefs * self._evidence[order[-1]])
        return order

    def best(self, order: list[int]) -> tuple[int, ...]:
        """The best beginning of the order, improved by adding or dropping a test or a set-up's tests at a time."""
        count = len(order)
        rank = np.argsort(order)
        if count <= _MOST_ENUMERATED:
            sets = sorted((np.array(flags) for flags in product((False, True), repeat=count)), key=np.sum)
        else:
            sets = [rank < size for size in range(count + 1)]
        shared = [np.array([test.setup == name for test in self._prices.tests]) for name in self._prices.setups]
        best = max(sets, key=self._gain)
        moves = [*np.eye(count, dtype=bool), *shared]
        while True:
            better = max((other for move in moves for other in (best | move, best & ~move)), key=self._gain)
            if self._gain(better) <= self._gain(best):
                return tuple(test for test in order if best[test])
            best = better

    def _gain(self, done: BoolVector) -> float:
        if (key := done.tobytes()) not in self._gains:
            beliefs = self._start.beliefs.copy()
            for test in np.flatnonzero(done):
                beliefs *= self._evidence[test]
            known = self._start.known | as_bits(done[self._prices.test_of])
            points = BeliefPoints(normalise(beliefs), known, self._start.cells)
            self._gains[key] = float(self._alphas.stopping(points).max(axis=1).mean() - self._prices.cost(done))
        return self._gains[key]

    def _entropy(self, beliefs: FloatMatrix) -> float:
        probabilities = normalise(beliefs @ self._alphas.mixture.membership)
        return float(-(probabilities * np.log(probabilities + 1e-300)).sum() / len(probabilities))
