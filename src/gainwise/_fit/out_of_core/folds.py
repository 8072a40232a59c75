"""Folds for cases that are never all in view: each case works out its own part, from its place, group or time."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gainwise._base.arrays import BoolVector, FloatVector, IntVector
from gainwise._checks.rows import row_keys
from gainwise._core.draws import uniform_draws
from gainwise._core.gains import GainTable
from gainwise._core.inputs import Input
from gainwise._data.cases import Cases
from gainwise._data.roles import read_group_keys, read_order
from gainwise._fit.training_cases import Roles
from gainwise._models.binning.bins import read_values
from gainwise._models.folds import comparable, make_folds
from gainwise._models.outcomes import OutcomeReader
from gainwise._models.sample import Sample, TextFeature

# Random draws would deal so few groups unevenly, so the sample's folds place them.
_FEW_GROUPS = 5_000


@dataclass(frozen=True, eq=False)
class FoldAssignment:
    """Fold `k` holds part `k`. One further part, which no fold holds, is the first period in time order."""

    outcomes: OutcomeReader
    seed: int
    reported: tuple[bool, ...] = ()
    group: str | None = None
    time: str | None = None
    starts: FloatVector | None = None  # of the folds' periods
    placed: tuple[IntVector, IntVector] | None = None  # some groups' keys, ascending, and their parts
    contents: tuple[Input, ...] = ()  # the columns by which copies find the same part

    @classmethod
    def of(cls, cases: Cases, sample: Sample, roles: Roles, table: GainTable, folds: int, seed: int) -> Self | None:
        """`cases` are the sample as it was read. None where fair folds would need all the cases in view."""
        outcomes = OutcomeReader(table, roles.truth, roles.weight)
        if not folds:
            return cls(outcomes, seed)
        if sample.order is not None and sample.groups is not None:
            return None  # a group belongs to the period of its first case, which may not be in the sample
        plan = make_folds(sample, folds)
        bare = cls(outcomes, seed, tuple(fold.reported for fold in plan))
        if sample.order is not None:
            starts = np.array([sample.order[fold.held].min() for fold in plan])
            enough = comparable(plan, range(len(plan)), len(sample)) and sum(bare.reported) > 1
            return replace(bare, time=roles.time, starts=starts) if enough else None
        if roles.group is None or sample.groups is None:
            return replace(bare, contents=() if sample.groups is None else _inputs(sample))
        keys = read_group_keys(cases, roles.group)
        parts = np.empty(len(sample), dtype=np.intp)
        for k, fold in enumerate(plan):
            parts[fold.held] = k
        distinct, first = np.unique(keys, return_index=True)
        return replace(
            bare, group=roles.group, placed=(distinct, parts[first]) if len(distinct) <= _FEW_GROUPS else None
        )

    @property
    def folds(self) -> int:
        return len(self.reported)

    @property
    def training(self) -> list[BoolVector]:
        """For each fold and then the final model, which parts it learns from."""
        part = np.arange(self.folds + 1)
        by_fold = [part != k if self.time is None else (part < k) | (part == self.folds) for k in range(self.folds)]
        return [*by_fold, part >= 0]

    @property
    def numbers(self) -> IntVector:
        """Each part's place among the reported folds, or -1."""
        return np.where([*self.reported, False], np.cumsum([*self.reported, False]) - 1, -1)

    def of_cases(self, cases: Cases, positions: IntVector | None = None) -> IntVector:
        """Each one's part. `positions` are for a sample, whose cases did not lie together."""
        if self.time is not None and self.starts is not None:
            period = np.searchsorted(self.starts, read_order(cases, self.time), side="right") - 1
            return (period % (self.folds + 1)).astype(np.int8)
        if self.group is not None:
            units = read_group_keys(cases, self.group)
        elif self.contents:
            units = row_keys([read_values(cases, column) for column in self.contents])
        else:
            units = cases.start + np.arange(len(cases)) if positions is None else positions
        # Another stream than the sample's, and than a randomised rule's.
        parts = (uniform_draws(self.seed + 2**32, units) * self.folds).astype(np.int8)
        if self.placed is not None:
            known, theirs = self.placed
            at = np.searchsorted(known, units).clip(max=len(known) - 1)
            parts = np.where(known[at] == units, theirs[at], parts).astype(np.int8)
        return parts


def _inputs(sample: Sample) -> tuple[Input, ...]:
    return tuple(
        Input(feature.name, "text", None, feature.categories)
        if isinstance(feature, TextFeature)
        else Input(feature.name, feature.kind)
        for feature in sample.features
    )
