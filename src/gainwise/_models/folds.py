"""Which cases train, and which judge. The sample must be shuffled already."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gainwise._base.arrays import FloatVector, IntVector
from gainwise._base.errors import InputError
from gainwise._base.notes import note
from gainwise._models.ordering import in_order_of_appearance
from gainwise._models.sample import Sample

# A model says little about one that learns from more than this many times its cases.
_MOST_GROWTH = 4
_MOST_BALANCED = 5_000


@dataclass(frozen=True, eq=False)
class Fold:
    training: IntVector
    held: IntVector
    inner_folds: tuple[int, ...]  # the folds whose held cases may choose this fold's rounds, weights and calibration
    reported: bool = True  # or else it only serves as an inner fold


def make_folds(sample: Sample, wanted: int) -> list[Fold]:
    """As many folds as wanted, or as the cases allow."""
    folds = _across(sample, wanted) if sample.order is None else _by_time(sample.order, sample.groups, wanted)
    return [replace(fold, inner_folds=comparable(folds, fold.inner_folds, len(fold.training))) for fold in folds]


def comparable(folds: Sequence[Fold], among: Iterable[int], cases: int) -> tuple[int, ...]:
    """The folds that train on enough to tune a model of this many cases."""
    return tuple(k for k in among if _MOST_GROWTH * len(folds[k].training) >= cases)


def _across(sample: Sample, wanted: int) -> list[Fold]:
    if (fold := sample.folds) is None:
        truth = sample.truth
        fold = _stratified(truth, wanted) if sample.groups is None else _grouped(truth, sample.groups, wanted)
    numbers = range(int(fold.max()) + 1)
    if len(numbers) < 2:
        raise InputError(
            "--group: all cases are in one group, so no other is left to validate on. "
            "Leave out --group, or use a column with several groups."
        )
    return [
        Fold(np.flatnonzero(fold != k), np.flatnonzero(fold == k), tuple(other for other in numbers if other != k))
        for k in numbers
    ]


def _renumbered(labels: IntVector) -> IntVector:
    distinct = in_order_of_appearance(labels)
    numbers = np.zeros(int(distinct.max()) + 1, dtype=np.min_scalar_type(len(distinct)))
    numbers[distinct] = np.arange(len(distinct))
    return numbers[labels]


def _stratified(truth: IntVector, folds: int) -> IntVector:
    """Stratified folds: each class's cases go to the folds in turn."""
    fold = np.empty(len(truth), dtype=np.int16)
    fold[np.argsort(_renumbered(truth), kind="stable")] = np.arange(len(truth)) % folds
    return fold


def _grouped(truth: IntVector, groups: IntVector, folds: int) -> IntVector:
    """Grouped folds: give each group, the weightiest first, to the fold that is shortest of its classes."""
    truth = _renumbered(truth)
    groups = _renumbered(groups)
    shares = np.zeros((int(groups.max()) + 1, int(truth.max()) + 1))
    np.add.at(shares, (groups, truth), 1)
    shares /= shares.sum(axis=0)
    held = np.zeros((min(folds, len(shares)), shares.shape[1]))
    fold = np.empty(len(shares), dtype=np.int16)
    order = np.argsort(-shares.max(axis=1), kind="stable")
    # Past the weightiest, groups are so light that dealing them out by class is as even, and far quicker.
    light = order[_MOST_BALANCED:]
    fold[light[np.argsort(shares[light].argmax(axis=1), kind="stable")]] = np.arange(len(light)) % len(held)
    for turn, group in enumerate(order[:_MOST_BALANCED]):
        fold[group] = turn if turn < len(held) else (held * shares[group]).sum(axis=1).argmin()
        held[fold[group]] += shares[group]
    return fold[groups]


def _by_time(order: FloatVector, groups: IntVector | None, wanted: int) -> list[Fold]:
    if order.min() == order.max():
        raise InputError(
            "--time: all cases have the same time, so there are no later cases to validate on. Leave out --time."
        )
    if groups is not None:
        folds = _forward(order, groups, wanted)
        usable = sum(len(folds[k].held) for k in comparable(folds, range(len(folds)), len(order)))
        if _MOST_GROWTH * usable >= len(order):
            return folds
        note(
            "Too few groups start late to validate on new groups, so validation used later cases of any group, "
            "known ones too. To measure the rule on new groups, leave out --time."
        )
    return _forward(order, None, wanted)


def _forward(order: FloatVector, groups: IntVector | None, folds: int) -> list[Fold]:
    """Cut time into periods, and judge each by what came before it. A group belongs to the period it starts in."""
    start = order
    if groups is not None:
        first = np.full(int(groups.max()) + 1, np.inf)
        np.minimum.at(first, groups, order)
        start = first[groups]
    cuts = _cuts(start, folds + 1)
    if not cuts:
        return []
    # The end of the first period is the inner fold of the first reported fold, which would otherwise go uncalibrated.
    rehearsal = _cuts(start[start < cuts[0]], 3)[-1:]
    return [
        Fold(np.flatnonzero(order < low), np.flatnonzero((start >= low) & (start < high)), (*range(k),), low >= cuts[0])
        for k, (low, high) in enumerate(pairwise([*rehearsal, *cuts, np.inf]))
    ]


def _cuts(times: FloatVector, periods: int) -> list[float]:
    """The first time of every period but the first, for periods as equal in cases as ties allow."""
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) <= periods:
        return [float(time) for time in distinct[1:]]
    before = np.cumsum(counts)[:-1] / len(times)
    nearest = np.searchsorted(before[:-1] / 2 + before[1:] / 2, np.arange(1, periods) / periods)
    return [float(time) for time in distinct[1:][np.unique(nearest)]]
