"""The small linear programme behind every search for prices: share a few groups of cases among a few options."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector
from gainwise._base.notes import on_command_line

# Minimax also counts the mean gain a little, so that of two rules with the same worst case the better one wins.
MEAN_GAIN_WEIGHT = 1e-6
_NO_EXCESS = 1e-9
_HIGHS = {"presolve": False, "primal_feasibility_tolerance": 1e-9, "dual_feasibility_tolerance": 1e-9}
_HIGHS_WHOLE = {"mip_rel_gap": 1e-3, "mip_max_nodes": 500}


@dataclass(frozen=True, eq=False)
class Mix:
    """How much of each group takes each option, and the dual values that make this best."""

    counts: FloatMatrix
    value: float
    gain_weight: float  # 0 where the aim was only to get within the bounds
    prices: FloatVector
    worst_prior: FloatVector  # empty unless minimax
    excess: FloatVector  # by how much each bound is exceeded


@dataclass(frozen=True, eq=False)
class Programme:
    """All figures are for one unit of a group under an option."""

    sizes: FloatVector  # by group
    gains: FloatMatrix  # by group and option
    usage: FloatMatrix  # by group, option and limit
    class_gains: FloatMatrix  # by group, option and class; no classes unless minimax
    bounds: FloatVector
    earned: FloatVector  # each class's gain from cases outside the programme
    closed: BoolVector | None = None  # by group and option

    def best(self, *, whole: bool = False) -> Mix | None:
        """The highest gain, or under minimax the highest worst class's gain; None if the bounds cannot be kept."""
        limits = len(self.bounds)
        classes = len(self.earned)
        gain_weight = MEAN_GAIN_WEIGHT if classes else 1.0
        best_gains = self.gains.max(axis=1, keepdims=True)
        regret = (best_gains - self.gains).ravel()
        scale = float(max(regret.max(), np.abs(self.class_gains).max(initial=0))) or 1.0
        # One more variable, the worst class's gain, which no class's own may be under.
        rows = np.vstack([self._rows(self.usage / self.units), -self._rows(self.class_gains) / scale])
        rows = np.column_stack([rows, np.r_[np.zeros(limits), np.ones(classes)]])
        costs = np.r_[gain_weight * regret / scale, -1.0]
        worst_range = (None, None) if classes else (0, 0)
        found = self._solve(costs, rows, np.r_[self.bounds / self.units, self.earned / scale], [worst_range], whole)
        if found is None:
            return None
        duals = np.zeros(limits + classes) if whole else np.maximum(0, -found.ineqlin.marginals)
        value = gain_weight * float(self.sizes @ best_gains[:, 0]) - found.fun * scale
        return Mix(
            self._counts(found),
            value,
            gain_weight,
            duals[:limits] * scale / self.units,
            duals[limits:],
            np.zeros(limits),
        )

    def least_excess(self, penalties: FloatVector) -> Mix:
        """Exceed the bounds as little as possible, whatever the gain. The penalties are for one of each `units`."""
        rows = np.hstack([self._rows(self.usage / self.units), -np.eye(len(penalties))])
        costs = np.r_[np.zeros(self.gains.size), penalties]
        found = self._solve(costs, rows, self.bounds / self.units, [(0, None)] * len(penalties), False)
        if found is None:
            raise ArithmeticError("HiGHS failed on a programme that always has a solution")
        prices = np.maximum(0, -found.ineqlin.marginals) / self.units
        excess = found.x[self.gains.size :]
        excess = np.where(excess > _NO_EXCESS * self.sizes.sum() ** 0.5, excess + _NO_EXCESS, 0) * self.units
        return Mix(self._counts(found), -found.fun, 0.0, prices, np.zeros(len(self.earned)), excess)

    @cached_property
    def units(self) -> FloatVector:
        """For each limit, about the size of its usage. HiGHS's tolerances are absolute, and money has any scale."""
        sizes = np.abs(self.usage).max(axis=(0, 1), initial=0)
        sizes = np.where(sizes > 0, sizes, np.abs(self.bounds) / self.sizes.sum())
        return np.asarray(1024.0 ** np.round(np.log2(np.where(sizes > 0, sizes, 1)) / 10))

    def _rows(self, figures: FloatMatrix) -> FloatMatrix:
        return figures.reshape(self.gains.size, figures.shape[2]).T

    def _counts(self, found: Any) -> FloatMatrix:
        counts: FloatMatrix = np.maximum(0, found.x[: self.gains.size]).reshape(self.gains.shape)
        return counts

    def _solve(self, costs: FloatVector, rows: FloatMatrix, most: FloatVector, extra: list[Any], whole: bool) -> Any:
        from scipy.optimize import linprog
        from scipy.sparse import csr_array

        size = self.gains.size
        options = self.gains.shape[1]
        each_once = csr_array(
            (np.ones(size), np.arange(size), np.arange(0, size + 1, options)), shape=(len(self.sizes), len(costs))
        )
        shut = [False] * size if self.closed is None else self.closed.ravel().tolist()
        ranges = [(0, 0 if closed else None) for closed in shut]
        problem = (costs, csr_array(rows), most, each_once, self.sizes, ranges + extra)
        if whole:
            with _output_dropped():
                found = linprog(*problem, integrality=np.arange(len(costs)) < size, options=_HIGHS_WHOLE)
            return None if found.x is None else found
        # The simplex method ends on a vertex, where no more groups are split than there are limits.
        found = linprog(*problem, method="highs-ds", options=_HIGHS)
        if found.status not in (0, 2):
            found = linprog(*problem, method="highs-ds")
        return found if found.status == 0 else None


@contextmanager
def _output_dropped() -> Iterator[None]:
    """HiGHS's search for whole numbers can print a line of its own, which would land in a command's CSV or JSON."""
    if not on_command_line():  # a program's other threads may be printing
        yield
        return
    kept = os.dup(1)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)
