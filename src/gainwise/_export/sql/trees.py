"""Trees in two forms: as CASE expressions, and as arrays for engines that would compile those for minutes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from gainwise._export.sql.syntax import case
from gainwise._models.binning.bins import FIRST_BIN
from gainwise._models.terms import Split, Tree


def tree_as_case(tree: Tree, goes_left: Callable[[Split], str], number: Callable[[float], str]) -> str:
    """Only a split's smaller side is nested, so the depth is at most the logarithm of the count of leaves."""

    @cache
    def leaves(node: int) -> int:
        return 1 if node < 0 else leaves(tree.splits[node].left) + leaves(tree.splits[node].right)

    def written(node: int) -> str:
        branches = []
        while node >= 0:
            split = tree.splits[node]
            left = goes_left(split)
            if leaves(split.left) <= leaves(split.right):
                branches.append((left, written(split.left)))
                node = split.right
            else:
                branches.append((f"NOT ({left})", written(split.right)))
                node = split.left
        return case(branches, number(tree.leaves[~node]))

    return written(0)


def left_bins(split: Split) -> tuple[range, list[int]]:
    """The bins that go left: a run of them, which may be empty, and the others."""
    low = FIRST_BIN
    while split.up_to >= FIRST_BIN and low - 1 in split.also:
        low -= 1
    run = range(low, split.up_to + 1)
    return run, sorted(code for code in split.also if code not in run)


@dataclass
class Nodes:
    """Trees side by side. A node is a split's number from 1, or minus a leaf's number from 1."""

    bins: list[str]
    roots: list[int] = field(default_factory=list)
    column: list[int] = field(default_factory=list)  # a place in `bins`, from 1
    up_to: list[int] = field(default_factory=list)
    also: list[tuple[int, ...]] = field(default_factory=list)
    left: list[int] = field(default_factory=list)
    right: list[int] = field(default_factory=list)
    leaves: list[float] = field(default_factory=list)
    depth: int = 0

    @classmethod
    def of(cls, trees: Sequence[Tree], bins: Mapping[int, str]) -> "Nodes":
        used = sorted({split.column for tree in trees for split in tree.splits})
        places = {column: place for place, column in enumerate(used, start=1)}
        nodes = cls([bins[column] for column in used])
        for tree in trees:
            nodes._add(tree, places)
        return nodes

    def _add(self, tree: Tree, places: Mapping[int, int]) -> None:
        root = len(self.column) + 1
        depths = {0: 0}
        self.roots.append(root)
        for position, split in enumerate(tree.splits):
            self.column.append(places[split.column])
            self.up_to.append(split.up_to)
            self.also.append(split.also)
            for side, child in ((self.left, split.left), (self.right, split.right)):
                side.append(child - len(self.leaves) if child < 0 else root + child)
                depths[child] = depths[position] + 1
        self.leaves.extend(map(float, tree.leaves))
        self.depth = max(self.depth, *depths.values())
