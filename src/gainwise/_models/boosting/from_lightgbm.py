"""LightGBM's trees, read from its model text into our own terms."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gainwise._models.binning.bins import MISSING_BIN, UNSEEN_BIN
from gainwise._models.terms import Lookup, Split, Tree

_MISSING_GOES_LEFT = 2  # a bit of LightGBM's decision type


@dataclass(frozen=True, eq=False)
class Coding:
    """How a column's bins are shown to LightGBM."""

    values: NDArray[np.float32]  # for each bin; NaN for a missing number or a rare category
    categorical: bool
    blank: tuple[int, ...]  # the bins that must give no evidence

    @cached_property
    def bin_by_value(self) -> dict[int, int]:
        return {int(self.values[code]): int(code) for code in np.flatnonzero(~np.isnan(self.values))}


def copied_trees(text: str, codings: Sequence[Coding], classes: Sequence[int]) -> list[Tree]:
    trees = []
    for position, block in enumerate(text.partition("end of trees")[0].split("\nTree=")[1:]):
        lines = (line.partition("=") for line in block.splitlines())
        fields = {name: values.split() for name, _, values in lines}
        if fields["num_leaves"] != ["1"]:
            trees.append(_tree(fields, codings, classes[position % len(classes)]))
    return trees


def neutral_lookups(trees: Sequence[Tree], codings: Sequence[Coding], class_count: int) -> list[Lookup]:
    """A blank bin follows the larger branch. These take back what that adds to the score of the average case."""
    drift: defaultdict[int, list[float]] = defaultdict(lambda: [0.0] * class_count)
    for tree in trees:
        for column, amount in _drifts(tree, 0)[2].items():
            drift[column][tree.true_class] += amount
    lookups = []
    for column, amounts in sorted(drift.items()):
        values = np.zeros((len(codings[column].values), class_count))
        values[list(codings[column].blank)] -= amounts
        lookups.append(Lookup(column, values))
    return lookups


def _tree(fields: dict[str, list[str]], codings: Sequence[Coding], true_class: int) -> Tree:
    leaf_counts = [*map(int, fields["leaf_count"])]
    counts = [*map(int, fields["internal_count"]), *reversed(leaf_counts)]  # so that a child is its own index
    splits = []
    names = ("split_feature", "threshold", "decision_type", "left_child", "right_child")
    for feature, threshold, decision, low, high in zip(*(fields[name] for name in names), strict=True):
        column = int(feature)
        left = int(low)
        right = int(high)
        coding = codings[column]
        also = list(coding.blank) if counts[left] >= counts[right] else []
        if coding.categorical:
            up_to = 0
            also += [coding.bin_by_value[value] for value in _categories(fields, int(threshold))]
        else:
            up_to = int(min(max(float(threshold), 0), len(coding.values) - 1))
            if MISSING_BIN not in coding.blank and int(decision) & _MISSING_GOES_LEFT:
                also.append(MISSING_BIN)
        splits.append(Split(column, up_to, tuple(sorted(also)), left, right))
    shares = tuple(count / counts[0] for count in leaf_counts)
    return Tree(true_class, tuple(splits), tuple(map(float, fields["leaf_value"])), shares)


def _categories(fields: dict[str, list[str]], number: int) -> list[int]:
    """The members of a set that is stored as bits in 32-bit words."""
    start, stop = map(int, fields["cat_boundaries"][number : number + 2])
    bits = sum(int(word) << 32 * place for place, word in enumerate(fields["cat_threshold"][start:stop]))
    return [value for value in range(bits.bit_length()) if bits >> value & 1]


def _drifts(tree: Tree, node: int) -> tuple[float, float, dict[int, float]]:
    """A node's share of the cases, its mean score, and how far that mean moves if a column is blank."""
    if node < 0:
        return max(tree.leaf_shares[~node], 1e-12), tree.leaves[~node], {}
    split = tree.splits[node]
    left = _drifts(tree, split.left)
    right = _drifts(tree, split.right)
    share = left[0] + right[0]
    mean = (left[0] * left[1] + right[0] * right[1]) / share
    drifts = {column: amount * left[0] / share for column, amount in left[2].items()}
    for column, amount in right[2].items():
        drifts[column] = drifts.get(column, 0.0) + amount * right[0] / share
    _, followed_mean, followed = left if UNSEEN_BIN in split.also else right
    drifts[split.column] = followed_mean + followed.get(split.column, 0.0) - mean
    return share, mean, drifts
