"""The one Lagrangian driver: column generation (Dantzig and Wolfe) over any oracle for the best rule at given prices.

A master problem mixes the rules that are known so far as well as the limits allow. Its dual values are prices, and the
oracle answers them with the best deterministic rule. The master here works in floats, and `ExactMaster` in fractions.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Protocol, TypeVar

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._optimize.pricing import Trial
from gainwise._optimize.programme import Mix, Programme

ROUNDING_OF_SUMS = 1e-9

Duals_co = TypeVar("Duals_co", covariant=True)
Rule_contra = TypeVar("Rule_contra", contravariant=True)
D = TypeVar("D")
R = TypeVar("R")


class Master(Protocol[Duals_co, Rule_contra]):
    def solve(self) -> Duals_co:
        """The best mixture of the known rules, with its prices."""

    def extend(self, rules: Iterable[Rule_contra]) -> bool:
        """Take in the oracle's rules, and say whether solving again could help."""


def generate_columns(master: Master[D, R], best_responses: Callable[[D], Iterable[R]], rounds: int | None = None) -> D:
    for done in count(1):
        solution = master.solve()
        if done == rounds or not master.extend(best_responses(solution)):
            break
    return solution


@dataclass(eq=False)
class FloatMaster:
    """With `penalties`, or where the bounds conflict, it seeks the mixture that exceeds them least."""

    trials: list[Trial]  # it grows, so a later master can start from all that an earlier one tried
    bounds: FloatVector
    scale: float  # of the gains
    penalties: FloatVector | None = None
    _value: float = field(default=-np.inf, init=False)
    _patience: int = field(default=0, init=False)

    def solve(self) -> Mix:
        gains, used, class_gains = (
            np.array([[getattr(trial, name) for trial in self.trials]]) for name in ("gain", "used", "class_gains")
        )
        programme = Programme(np.ones(1), gains, used, class_gains, self.bounds, np.zeros(class_gains.shape[2]))
        mix = programme.best() if self.penalties is None else None
        mix = mix or programme.least_excess(np.ones(len(self.bounds)) if self.penalties is None else self.penalties)
        rose = abs(mix.value - self._value) > ROUNDING_OF_SUMS * (self.scale if mix.gain_weight else 1)
        self._patience = 5 * (len(self.bounds) + len(mix.worst_prior)) if rose else self._patience - 1
        if self.penalties is not None and not mix.excess.any():
            self._patience = -1
        self._value = mix.value
        return mix

    def extend(self, rules: Iterable[Trial]) -> bool:
        known = {trial.figures: trial for trial in self.trials}
        for trial in rules if self._patience >= 0 else ():
            known.setdefault(trial.figures, trial)
        grew = len(known) > len(self.trials)
        self.trials[:] = known.values()
        return grew
