"""Scoring many trees at once, without walking them (after QuickScorer, Lucchese et al. 2015).

A column's bin rules out some of each tree's leaves. With a bit for each leaf, a table gives those that remain, for
all trees in one row. ANDing the columns' rows leaves one bit for each tree: the case's leaf.

Lookups cost the most, so small columns share a table, and two trees share a table of their leaves' sums.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntMatrix, IntVector, blocks, for_each_block
from gainwise._models.binning.bins import FIRST_BIN, Bins
from gainwise._models.terms import Codes, Split, Tree

_GROVE_TREES = 512
_BLOCK_VALUES = 262_144  # cases times trees, so that the working arrays stay in the processor's cache
# A table that columns share has a row for each combination of theirs: at most so many, and so many times their sum.
_MOST_SHARED_ROWS = 512
_MOST_GROWTH = 10
# De Bruijn sequences, by a mask's width. Times a single bit, their top bits differ for each: the leaf's slot.
_DE_BRUIJN = {8: 0x17, 16: 0x09AF, 32: 0x077CB531}

# A split, its tree's place, and the bits of the leaves on its left and on its right.
_Fork: TypeAlias = tuple[Split, int, int, int]


class Forest:
    def __init__(self, trees: Sequence[Tree], columns: Sequence[Bins], class_count: int) -> None:
        order = sorted(range(len(trees)), key=lambda at: (_width(trees[at]), trees[at].true_class))
        alike = [list(group) for _, group in groupby(order, lambda at: _width(trees[at]))]
        self._members = [group[part] for group in alike for part in blocks(len(group), _GROVE_TREES)]
        self._groves = [_Grove([trees[at] for at in members], columns) for members in self._members]
        self._class_count = class_count

    def scores(self, codes: Codes) -> FloatMatrix:
        scores = np.zeros((len(codes[0]), self._class_count))

        def score(rows: slice) -> None:
            for grove in self._groves:
                scores[rows, grove.classes] += grove.scores([column[rows] for column in codes])

        for_each_block(score, len(scores))
        return scores

    def leaves(self, codes: Codes) -> IntMatrix:
        """`[case, tree]`: the position of the case's leaf, with the trees in the order given."""
        leaves = np.empty((len(codes[0]), sum(map(len, self._members))), dtype=np.uint8)
        for members, grove in zip(self._members, self._groves, strict=True):
            for rows, masks in grove.masks(codes):
                leaves[rows, members] = np.bitwise_count(masks[:, grove.places] - 1)
        return leaves


class SingleCaseForest:
    """The same tables for one case at a time: one stack of rows, so that numpy is called only a few times."""

    def __init__(self, trees: Sequence[Tree], columns: Sequence[Bins], class_count: int) -> None:
        width = max(map(_width, trees))
        everything = np.array([2 ** len(tree.leaves) - 1 for tree in trees], dtype=f"u{width // 8}")
        forks = _forks(trees, range(len(trees))).items()
        tables = [(column, _table(column, some, columns[column].size, everything)) for column, some in forks]
        starts = np.cumsum([0, *(len(table.masks) for _, table in tables)])
        self._rows = [
            (at, (table.steps[at] + start).tolist()) for (at, table), start in zip(tables, starts, strict=False)
        ]
        self._masks = np.vstack([table.masks for _, table in tables])
        self._leaves = np.array([tree.leaves + (0.0,) * (width - len(tree.leaves)) for tree in trees]).ravel()
        self._firsts = np.arange(len(trees)) * width
        self._classes = np.eye(class_count)[:, [tree.true_class for tree in trees]].copy()

    def scores(self, codes: Sequence[int]) -> FloatVector:
        masks = np.bitwise_and.reduce(self._masks.take([rows[codes[at]] for at, rows in self._rows], axis=0))
        masks -= 1
        return np.asarray(self._classes.dot(self._leaves.take(self._firsts + np.bitwise_count(masks))))


@dataclass(frozen=True, eq=False)
class _Table:
    """Each tree's leaves that some columns leave possible. A case's row is the sum of its bins' `steps`."""

    steps: dict[int, IntVector]
    masks: IntMatrix

    def rows(self, codes: Codes) -> IntVector:
        first, *others = (steps.take(codes[column]) for column, steps in self.steps.items())
        return sum(others, first)

    def __and__(self, other: "_Table") -> "_Table":
        steps = {column: steps * len(other.masks) for column, steps in self.steps.items()} | other.steps
        return _Table(steps, (self.masks[:, None] & other.masks).reshape(-1, self.masks.shape[1]))


class _Grove:
    """A few hundred trees with masks of one width, sorted by class."""

    def __init__(self, trees: Sequence[Tree], columns: Sequence[Bins]) -> None:
        self._width = width = _width(trees[0])
        self.classes, counts = np.unique([tree.true_class for tree in trees], return_counts=True)
        # A class with an odd count of trees gets a blank one, which has a single leaf of 0.
        pairs = (counts + 1) // 2
        self._firsts = pairs.cumsum() - pairs
        self.places = np.concatenate([2 * first + np.arange(n) for first, n in zip(self._firsts, counts, strict=True)])
        everything = np.ones(2 * pairs.sum(), dtype=f"u{width // 8}")
        everything[self.places] = [2 ** len(tree.leaves) - 1 for tree in trees]
        leaves = np.zeros((len(everything), width))
        slots = self._slots((1 << np.arange(width, dtype=np.uint64)).astype(everything.dtype))
        leaves[self.places[:, None], slots] = [tree.leaves + (0.0,) * (width - len(tree.leaves)) for tree in trees]
        self._sums = (leaves[1::2, :, None] + leaves[::2, None, :]).ravel()
        self._starts = np.arange(0, len(self._sums), width**2, dtype=np.min_scalar_type(len(self._sums) - 1))
        forks = _forks(trees, self.places.tolist()).items()
        self._tables = _shared(
            [_table(column, column_forks, columns[column].size, everything) for column, column_forks in forks]
        )

    def masks(self, codes: Codes) -> Iterator[tuple[slice, IntMatrix]]:
        """For each block of cases, `[case, place]`: the bit of the case's leaf."""
        (first, first_keys), *others = [(table.masks, table.rows(codes)) for table in self._tables]
        for rows in blocks(len(first_keys), _BLOCK_VALUES // first[0].size):
            remaining = first.take(first_keys[rows], axis=0)
            for masks, keys in others:
                remaining &= masks.take(keys[rows], axis=0)
            yield rows, remaining

    def scores(self, codes: Codes) -> FloatMatrix:
        scores = np.empty((len(codes[0]), len(self.classes)))
        for rows, masks in self.masks(codes):
            # Two neighbours' slots, as the digits of one number: in base 256, and then in base `width`.
            both = self._slots(masks).view("<u2")
            both -= (both >> 8) * np.uint16(256 - self._width)
            np.add.reduceat(self._sums.take(both + self._starts), self._firsts, axis=1, out=scores[rows])
        return scores

    def _slots(self, masks: IntMatrix) -> IntMatrix:
        """Overwrites the masks. This is several times as fast as counting bits."""
        masks *= _DE_BRUIJN[self._width]
        masks >>= self._width - (self._width - 1).bit_length()
        return masks.astype(np.uint8, copy=False)


def _width(tree: Tree) -> int:
    return min(width for width in _DE_BRUIJN if width >= len(tree.leaves))


def _shared(tables: list[_Table]) -> list[_Table]:
    """Each table, from the longest down, takes in as many of the shortest as it has room for."""
    waiting = sorted(tables, key=lambda table: len(table.masks))
    shared = []
    while waiting:
        table = waiting.pop()
        apart = len(table.masks)
        while waiting:
            apart += len(waiting[0].masks)
            if len(table.masks) * len(waiting[0].masks) > min(_MOST_SHARED_ROWS, _MOST_GROWTH * apart):
                break
            table &= waiting.pop(0)
        shared.append(table)
    return shared


def _forks(trees: Sequence[Tree], places: Sequence[int]) -> dict[int, list[_Fork]]:
    forks = defaultdict(list)
    for place, tree in zip(places, trees, strict=True):
        # Children are later splits or ~leaf, so each child is its own index here.
        below = [0] * len(tree.splits) + [1 << leaf for leaf in reversed(range(len(tree.leaves)))]
        for node in reversed(range(len(tree.splits))):
            split = tree.splits[node]
            below[node] = below[split.left] | below[split.right]
            forks[split.column].append((split, place, below[split.left], below[split.right]))
    return forks


def _table(column: int, forks: list[_Fork], size: int, everything: IntVector) -> _Table:
    """Neighbouring bins that no split tells apart share a row."""
    splits, trees, on_left, on_right = zip(*forks, strict=True)
    up_to = np.array([split.up_to for split in splits])
    named = np.array([(at, code) for at, split in enumerate(splits) for code in split.also], dtype=np.intp)
    naming, codes = named.reshape(-1, 2).T
    firsts = np.unique(np.concatenate([[0, FIRST_BIN], up_to + 1, codes, codes + 1]))
    row_of = np.searchsorted(firsts, np.arange(size), side="right") - 1
    goes_left = (firsts >= FIRST_BIN) & (firsts <= up_to[:, None])
    goes_left[naming, row_of[codes]] = True
    sides = np.array([on_right, on_left], dtype=everything.dtype)[:, :, None]
    splitting, starts = np.unique(trees, return_index=True)
    table = np.tile(everything, (len(firsts), 1))
    table[:, splitting] &= ~np.bitwise_or.reduceat(np.where(goes_left, sides[0], sides[1]), starts).T
    return _Table({column: row_of}, table)
