"""Giving each case of a batch one action, within quotas.

The programme over all cases is never built. Cases are pooled, the pools are shared out, and a pool is
split wherever its cases disagree at the resulting prices. Once none does, the prices and the sharing
are optimal for the whole (the method of Bienstock and Zuckerberg).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector, Rows, amounts_at, blocks
from gainwise._core.cases import WeightedCases
from gainwise._core.constraints import Constraint
from gainwise._core.expression import compute
from gainwise._core.kernel import TIE_TOLERANCE, first_best, working_scale
from gainwise._optimize.programme import Mix, Programme

# Any price between the last case in and the first case out clears a whole quota. With this sliver
# of a place added only the lowest does, and that is what one more place would earn.
_SLIVER = 1e-4
_MOST_POOLS = 500
_PIECES = 32
_NEAR_THE_MARGIN = 100
_SMALL_BATCH = 2_000


@dataclass(frozen=True, eq=False)
class Batch:
    cases: WeightedCases
    values: FloatMatrix  # by action and case
    limits: Sequence[Constraint]
    quotas: FloatVector  # the most that each limit's expected usage may add up to
    class_scale: FloatVector  # one over each class's share; empty unless minimax
    closed: BoolVector | None = None  # by action and case
    weights: FloatVector | None = None  # they scale each case's usage; `values` hold them already

    def __len__(self) -> int:
        return len(self.values[0])

    def used(self, actions: IntVector) -> FloatVector:
        return self._totals(slice(None), actions)[0]

    def keeps(self, actions: IntVector) -> bool:
        return bool((self.used(actions) <= self.quotas + self.rounding + 1e-12 * np.abs(self.quotas)).all())

    @property
    def rounding(self) -> FloatVector:
        return 1e-6 * np.minimum(self._sizes, 1) + 1e-12 * self._sizes

    @cached_property
    def _sizes(self) -> FloatVector:
        """For each limit, the most that one case uses."""
        return np.array([max((np.abs(x).max() for x in usage.values()), default=0) for usage in self._usages])

    def class_gains(self, actions: IntVector) -> FloatVector:
        """Under minimax, each class's mean gain."""
        return self._totals(slice(None), actions)[1] / len(self)

    def optimum(self, penalties: FloatVector | None = None) -> tuple[Mix, IntVector]:
        """The best sharing and each case's pool. Where the quotas conflict, the one that exceeds them least."""
        pools = self._first_pools()
        bounds = self.quotas + (_SLIVER if penalties is None else 0) * self._whole_cases
        merged_at = (-1.0, -np.inf)
        while True:
            programme = replace(self._programme(slice(None), pools), bounds=bounds)
            mix = programme.best() if penalties is None else None
            mix = mix or programme.least_excess(np.ones(len(bounds)) if penalties is None else penalties)
            best = self.best_at(mix)
            count = len(programme.sizes)
            finer = _crossed(pools, best, len(self.values))
            if finer.max() + 1 == count:
                return mix, pools
            # Merging keeps this sharing on offer, and waits for progress, so the search cannot go in circles.
            if count > _MOST_POOLS and (mix.gain_weight, mix.value) > merged_at:
                merged_at = (mix.gain_weight, mix.value + 1e-12 * abs(mix.value))
                alike = np.where(_is_split(mix), len(self.values) + np.arange(count), mix.counts.argmax(axis=1))
                finer = self._apart(_crossed(alike[pools], best, len(self.values)))
            pools = finer

    def whole_actions(self, mix: Mix, pools: IntVector, draws: FloatVector) -> IntVector | None:
        """Cut the pools that are split among actions ever finer, in the order of their draws, down to single cases."""
        actions = np.zeros(len(self), dtype=np.intp)
        rows: IntVector = np.arange(len(self))
        while len(rows):
            programme = self._remainder(rows, pools, actions)
            shared = programme.best() or programme.least_excess(np.ones(len(self.quotas)))
            actions[rows] = shared.counts.argmax(axis=1)[pools]
            split = _is_split(shared)
            rows = rows[split[pools]]
            pools = pools[split[pools]]
            if len(rows) == split.sum():
                break
            order = np.lexsort((draws[rows], pools))
            rows, pieces = rows[order], np.arange(len(rows)) * _PIECES * int(split.sum()) // len(rows)
            pools = _crossed(pools[order], pieces, int(pieces[-1]) + 1)
        settled = self._settled(rows, actions)
        # Under a budget or a ratio cases differ in size, so in a small batch swapping some can earn noticeably more.
        if settled is None or (len(self) <= _SMALL_BATCH and any(limit.parts for limit in self.limits)):
            found = (settled, self._settled(np.union1d(rows, self._near_the_margin(mix)), actions))
            positions = np.arange(len(self))
            settled = max(
                (x for x in found if x is not None), key=lambda x: self.values[x, positions].sum(), default=None
            )
        return None if settled is None else self._ties_to_first(settled, mix)

    def best_at(self, mix: Mix) -> IntVector:
        actions = np.empty(len(self), dtype=np.min_scalar_type(len(self.values)))
        tolerance = TIE_TOLERANCE * (self._largest * (mix.gain_weight > 0) + (mix.prices * self._sizes).max(initial=0))
        for rows in blocks(len(self)):
            values = self._priced(rows, mix)
            first_best(values[:-1], values[1:] - tolerance, actions[rows])
        return actions

    @cached_property
    def _largest(self) -> float:
        return working_scale(self.values.T)

    @cached_property
    def _whole_cases(self) -> FloatVector:
        return np.array([limit.counts_cases for limit in self.limits], dtype=np.float64)

    @cached_property
    def _usages(self) -> list[dict[int, FloatVector]]:
        usages = [limit.usage.by_action(self.cases.probabilities, self.cases.amounts) for limit in self.limits]
        weights = self.weights
        return usages if weights is None else [{a: weights * used for a, used in usage.items()} for usage in usages]

    def _priced(self, rows: slice, mix: Mix) -> FloatMatrix:
        values = mix.gain_weight * self.values[:, rows]
        if mix.worst_prior.any():
            weighted = self.cases.probabilities[rows] * (mix.worst_prior * self.class_scale)
            values += self.cases.table.expected(weighted, amounts_at(self.cases.amounts, rows)).T
        for usage, price in zip(self._usages, mix.prices, strict=True):
            for a, used in usage.items():
                values[a] -= price * used[rows]
        if self.closed is not None:
            values[self.closed[:, rows]] = -np.inf
        return values

    def _apart(self, pools: IntVector) -> IntVector:
        """Cases share a pool only if the same actions are open to them."""
        for closed in () if self.closed is None else self.closed:
            pools = _crossed(pools, closed, 2)
        return pools

    def _first_pools(self) -> IntVector:
        return self._apart(_crossed(np.zeros(len(self), dtype=np.intp), self.values.argmax(axis=0), len(self.values)))

    def _programme(self, rows: Rows, pools: IntVector) -> Programme:
        sizes = np.bincount(pools).astype(np.float64)

        def mean(figure: FloatVector | BoolVector) -> FloatVector:
            return np.bincount(pools, figure) / sizes

        gains = np.column_stack([mean(values[rows]) for values in self.values])
        usage = np.zeros((*gains.shape, len(self.limits)))
        for at, by_action in enumerate(self._usages):
            for a, used in by_action.items():
                usage[:, a, at] = 1 if self.limits[at].counts_cases and self.weights is None else mean(used[rows])
        class_gains = np.zeros((*gains.shape, len(self.class_scale)))
        for c in range(len(self.class_scale)):
            class_gains[:, :, c] = mean(self.cases.probabilities[rows, c])[:, None] * self.cases.table.constants[c]
        for c, a, formula in self.cases.table.formulas if len(self.class_scale) else ():
            class_gains[:, a, c] = mean(
                self.cases.probabilities[rows, c] * compute(formula, amounts_at(self.cases.amounts, rows))
            )
        earned = np.zeros(len(self.class_scale))
        closed = None if self.closed is None else np.column_stack([mean(shut[rows]) > 0 for shut in self.closed])
        return Programme(sizes, gains, usage, class_gains * self.class_scale, self.quotas, earned, closed)

    def _totals(self, rows: Rows, actions: IntVector) -> tuple[FloatVector, FloatVector]:
        """What these rows use of each quota, and earn for each class."""
        taken = np.flatnonzero(np.bincount(actions[rows], minlength=1))
        if not len(taken):
            return np.zeros(len(self.quotas)), np.zeros(len(self.class_scale))
        programme = self._programme(rows, np.searchsorted(taken, actions[rows]))
        cells = (np.arange(len(taken)), taken)
        return programme.sizes @ programme.usage[cells], programme.sizes @ programme.class_gains[cells]

    def _remainder(self, rows: IntVector, pools: IntVector, actions: IntVector) -> Programme:
        """The programme for some rows, given the actions of all the others."""
        others = np.ones(len(self), dtype=bool)
        others[rows] = False
        used, earned = self._totals(others, actions)
        # Sums over many cases are rounded, which must not make a quota that is just met look exceeded.
        bounds = self.quotas + 1e-12 * np.abs(self.quotas) * (1 - self._whole_cases) - used
        return replace(self._programme(rows, pools), bounds=bounds, earned=earned - earned.min(initial=np.inf))

    def _settled(self, rows: IntVector, actions: IntVector) -> IntVector | None:
        actions = actions.copy()
        if len(rows):
            mix = self._remainder(rows, np.arange(len(rows)), actions).best(whole=True)
            if mix is None:
                return None
            actions[rows] = mix.counts.argmax(axis=1)
        return actions if self.keeps(actions) else None

    def _near_the_margin(self, mix: Mix) -> IntVector:
        ranked = np.sort(self._priced(slice(None), mix), axis=0)
        return np.argsort(ranked[-1] - ranked[-2], kind="stable")[:_NEAR_THE_MARGIN]

    def _ties_to_first(self, actions: IntVector, mix: Mix) -> IntVector:
        """The programme breaks ties as it likes. Where no limit is at stake, the action listed first wins."""
        if len(self.class_scale):
            return actions
        limited = [a for usage in self._usages for a in usage]
        prices = np.zeros(len(self.values))
        np.add.at(prices, limited, np.repeat(mix.prices, [*map(len, self._usages)]))
        best = self.best_at(mix)
        moved = np.where((prices[actions] == 0) & ~np.isin(best, limited), best, actions)
        # Leaving an action can break a floor, even one that has no price.
        return moved if not any(limit.parts for limit in self.limits) or self.keeps(moved) else actions


def _is_split(mix: Mix) -> BoolVector:
    split: BoolVector = mix.counts.sum(axis=1) - mix.counts.max(axis=1) > 1e-8
    return split


def _crossed(pools: IntVector, labels: IntVector | BoolVector, label_count: int) -> IntVector:
    """Numbers, from 0 without gaps, each combination of pool and label that occurs."""
    combined = pools * label_count
    combined += labels
    numbers: IntVector = np.cumsum(np.bincount(combined) > 0) - 1
    return numbers.take(combined)
