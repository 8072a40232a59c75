"""Many trees as flat arrays, so that all of them can be worked on at once."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import IntMatrix, IntVector
from gainwise._models.binning.bins import FIRST_BIN
from gainwise._models.terms import Tree

# Keeps a mean defined where no training case reached a leaf.
_LEAST_SHARE = 1e-12


class FlatTrees:
    """Every tree's splits, numbered first, and then every tree's leaves."""

    def __init__(self, trees: Sequence[Tree]) -> None:
        splits = [split for tree in trees for split in tree.splits]
        self.column, self._up_to, left, right = (
            _integers(map(attrgetter(field), splits)) for field in ("column", "up_to", "left", "right")
        )
        self._also_split = np.repeat(np.arange(len(splits)), _integers(len(split.also) for split in splits))
        self._also_bin = _integers(chain.from_iterable(split.also for split in splits))

        split_counts = _integers(len(tree.splits) for tree in trees)
        leaf_counts = _integers(len(tree.leaves) for tree in trees)
        self.roots = np.cumsum(split_counts) - split_counts
        first_split = np.repeat(self.roots, split_counts)
        self.first_leaves = len(splits) + np.cumsum(leaf_counts) - leaf_counts
        first_leaf = np.repeat(self.first_leaves, split_counts)
        self.left, self.right = (np.where(side < 0, first_leaf + ~side, first_split + side) for side in (left, right))
        classes = _integers(tree.true_class for tree in trees)
        self.true_class = np.concatenate([np.repeat(classes, split_counts), np.repeat(classes, leaf_counts)])
        self.parent = np.full(len(self.true_class), -1)
        self.parent[self.left] = self.parent[self.right] = np.arange(len(splits))

        self.levels: list[IntVector] = []  # the splits at each depth
        level: IntVector = self.roots
        while len(level):
            self.levels.append(level)
            children = np.concatenate([self.left[level], self.right[level]])
            level = children[children < len(splits)]

        # A node's share of the training cases, and the mean leaf value among them.
        self.share, self.mean = np.zeros((2, len(self.parent)))
        self.share[len(splits) :] = np.maximum([share for tree in trees for share in tree.leaf_shares], _LEAST_SHARE)
        self.mean[len(splits) :] = [value for tree in trees for value in tree.leaves]
        for level in reversed(self.levels):
            sides = np.stack([self.left[level], self.right[level]])
            self.share[level] = self.share[sides].sum(axis=0)
            self.mean[level] = (self.share[sides] * self.mean[sides]).sum(axis=0) / self.share[level]

    @cached_property
    def paths(self) -> tuple[IntVector, IntVector]:
        """Pairs of a leaf and a node on the way to it, itself included and the root left out."""
        leaf = node = np.arange(len(self.column), len(self.parent))
        leaves = []
        steps = []
        while (below_root := self.parent[node] >= 0).any():
            leaf = leaf[below_root]
            node = node[below_root]
            leaves.append(leaf)
            steps.append(node)
            node = self.parent[node]
        return np.concatenate(leaves), np.concatenate(steps)

    def turns(self, codes: IntMatrix) -> NDArray[np.bool_]:
        """`[node, case]`: whether the split above the node would send the case to it. `codes` is `[column, case]`."""
        codes = codes.astype(np.min_scalar_type(max(codes.max(), self._up_to.max(), self._also_bin.max(initial=0))))
        bins = codes[self.column]
        left = bins <= self._up_to.clip(0).astype(codes.dtype)[:, None]
        left &= bins >= FIRST_BIN
        listed = bins[self._also_split] == self._also_bin.astype(codes.dtype)[:, None]
        entries, cases = np.divmod(np.flatnonzero(listed), codes.shape[1])
        left[self._also_split[entries], cases] = True
        turns = np.ones((len(self.parent), codes.shape[1]), dtype=np.bool_)
        turns[self.left] = left
        turns[self.right] = ~left
        return turns


def _integers(values: Iterable[int]) -> NDArray[np.intp]:
    return np.fromiter(values, dtype=np.intp)
