"""The best action for each of a few cells, such as a tree's leaves, within limits: a multiple-choice knapsack."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntMatrix, IntVector, sums_by
from gainwise._core.limit_set import Limits
from gainwise._optimize.margins import RISK, margins
from gainwise._optimize.price_search import PriceSearch
from gainwise._optimize.pricing import Mixture
from gainwise._optimize.programme import Mix, Programme

_BEAM = 20_000
_DIGITS = 9  # so that the last digits of a sum, which differ between processors, choose nothing
_MOST_TIGHTENINGS = 100


@dataclass(frozen=True, eq=False)
class Ladder:
    """From one cell on, the actions' ranks never fall, so that a score keeps a single cut between two actions."""

    first: int
    ranks: IntVector  # by action


@dataclass(frozen=True, eq=False)
class CellSearch(PriceSearch):
    """All the cases of a cell get one action, unless an override closes it to them."""

    can_randomise: ClassVar[bool] = False

    cells: IntVector  # by case
    given: IntMatrix  # by case and its cell's action, what the case would get
    usual: tuple[int, ...]  # by cell, the action that it keeps if it has no cases
    ladder: Ladder | None = None

    def within(self, bounds: FloatVector, start: FloatVector | None = None) -> Mixture | None:
        programme = replace(self._programme, bounds=bounds + self.allowance(bounds))
        mix = programme.best()
        actions = None if mix is None else best_whole_actions(programme, mix, self.ladder)
        return None if mix is None or actions is None else self._mixture(actions, mix)

    def nearest(self, bounds: FloatVector) -> Mixture:
        if found := self.within(bounds):
            return found
        mix = replace(self._programme, bounds=bounds).least_excess(np.ones(len(bounds)))
        return self._mixture(mix.counts.argmax(axis=1), replace(mix, prices=0 * mix.prices))

    def safe_bounds(self, risk: float = RISK) -> FloatVector:
        """The actions are picked from many choices, so the risk is halved. Those that fail are ruled out in turn."""
        limits = self.limits
        bounds = limits.bounds
        fixed = np.array([limit.true_class is not None for limit in limits.constraints])
        for _ in range(_MOST_TIGHTENINGS if limits.with_margins else 0):
            if (found := self.within(bounds)) is None:
                break
            trial = found.trials[0]
            safe = limits.bounds - margins(self, trial.actions, risk / 2)
            if not (over := trial.used > safe + self.allowance(limits.bounds)).any():
                break
            bounds = np.where(over, np.where(fixed, safe, trial.used - 0.02 * np.abs(safe - limits.bounds)), bounds)
        return bounds

    def _is_possible(self, limits: Limits) -> bool:
        return self._works(limits)

    def _mixture(self, by_cell: IntVector, mix: Mix) -> Mixture:
        actions = self.given[np.arange(len(self.cells)), by_cell[self.cells]]
        trial = self.measured(actions, self.prices_of(mix), np.ones(len(self.cases.table.classes)))
        worst = self.worst_prior(mix) if self.limits.minimax else None
        return Mixture.only(replace(trial, by_cell=tuple(by_cell.tolist())), worst)

    @cached_property
    def _programme(self) -> Programme:
        cases = self.cases
        count = len(self.usual)

        def by_cell(figures: list[FloatMatrix]) -> FloatMatrix:
            sums = [sums_by(self.cells, np.take_along_axis(values, self.given, axis=1), count) for values in figures]
            return np.stack(sums, axis=2) if sums else np.zeros((count, len(cases.table.actions), 0))

        gains = by_cell([cases.shares[:, None] * cases.expected])[:, :, 0]
        empty = np.flatnonzero(np.bincount(self.cells, minlength=count) == 0)
        gains[empty, np.array(self.usual)[empty]] = 1e-6 * (np.ptp(gains, axis=1).max() or 1)
        classes = np.flatnonzero(cases.class_shares).tolist() if self.limits.minimax else []
        realised = (cases.table.realised(np.full(len(cases), c), cases.amounts) for c in classes)
        class_gains = by_cell([cases.members(c)[:, None] * values for c, values in zip(classes, realised, strict=True)])
        usage = by_cell(self.dense_loads())
        return Programme(np.ones(count), gains, usage, class_gains, self.limits.bounds, np.zeros(len(classes)))


def best_whole_actions(programme: Programme, relaxed: Mix, ladder: Ladder | None = None) -> IntVector | None:
    """One action for each of the programme's groups; None if no choice was found that keeps its bounds.

    A beam search takes the cells in turn, and ranks partial choices by their gain less their usage at the prices of the
    `relaxed` solution. It is exact while the choices fit the beam, as those of 9 cells and 3 actions do. HiGHS's
    integer solver is no substitute, since it sometimes prints to standard output.
    """
    usage = programme.usage
    cells, actions = programme.gains.shape
    gains = relaxed.gain_weight * (programme.gains - programme.gains.max(axis=1, keepdims=True))
    priced = gains - usage @ relaxed.prices + programme.class_gains @ relaxed.worst_prior
    scale = max(np.ptp(priced, axis=1).max(), np.ptp(gains, axis=1).max()) or 1
    least_to_come = usage.min(axis=1).sum(axis=0) - usage.min(axis=1).cumsum(axis=0)
    # For each partial choice: its priced gain, its gain, its usage of each limit, and its gain in each class.
    figures = np.concatenate([priced[:, :, None] / scale, gains[:, :, None], usage, programme.class_gains], axis=2)
    limits = slice(2, 2 + usage.shape[2])
    sums = np.zeros((1, figures.shape[2]))
    steps: list[tuple[IntVector, IntVector]] = []
    for cell in range(cells):
        parent, action = np.divmod(np.arange(len(sums) * actions), actions)
        if ladder is not None and cell > ladder.first:
            in_order = ladder.ranks[action] >= ladder.ranks[steps[-1][1][parent]]
            parent = parent[in_order]
            action = action[in_order]
        elif not np.ptp(figures[cell, :, 2:], axis=0).any() and (ladder is None or cell < ladder.first):
            # No limit depends on this cell's action.
            parent = np.arange(len(sums))
            action = np.full(len(sums), gains[cell].argmax())
        sums = sums[parent] + figures[cell, action]
        kept = np.flatnonzero((sums[:, limits] + least_to_come[cell] <= programme.bounds + 1e-12).all(axis=1))
        if len(kept) > _BEAM:
            kept = np.sort(kept[np.argsort(-sums[kept, 0].round(_DIGITS), kind="stable")[:_BEAM]])
        sums = sums[kept]
        steps.append((parent[kept], action[kept]))
    if not len(sums):
        return None
    worst = sums[:, limits.stop :].min(axis=1) if len(programme.earned) else 0
    best = ((sums[:, 1] + worst) / scale).round(_DIGITS).argmax()
    chosen = np.empty(cells, dtype=np.intp)
    for cell, (parent, action) in reversed(list(enumerate(steps))):
        chosen[cell] = action[best]
        best = parent[best]
    return chosen
