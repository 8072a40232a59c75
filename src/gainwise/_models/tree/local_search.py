"""Improving a tree by local moves: change, add or drop one question, or change one leaf's action."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._models.tree.questions import Questions
from gainwise._models.tree.structure import Fork, Node, Path, collapsed, leaves_of, questions_of, reached, with_node
from gainwise._models.tree.ties import NEAR_TIE, descending, first_max

_SWAPS = 3  # of the questions that are cheapest to drop, to spend the leaf elsewhere
_EXCESS_STEPS = 2**20  # to a case
_MOST_KEPT = 10_000_000  # numbers


@dataclass(frozen=True, eq=False)
class _Move:
    worth: float  # of the tree after it
    tree: Node
    added: int  # leaves


@dataclass(frozen=True, eq=False)
class LocalSearch:
    questions: Questions
    # By case, action and figure, already weighted. The first figure is the gain, and each other a limit's usage.
    values: NDArray[np.float64]
    bounds: FloatVector
    price: float  # that a question must earn, times its length
    leaves: int  # at most
    _known: dict[Node, list[_Move]] = field(default_factory=dict)
    _sums: dict[tuple[Path, Node], FloatMatrix] = field(default_factory=dict)

    def totals(self, tree: Node) -> FloatVector:
        totals: FloatVector = self._values(tree, np.arange(len(self.values))).sum(axis=0)
        return totals

    def worth(self, tree: Node) -> float:
        return float(self._worth(self.totals(tree))) - self._price_of(tree)

    def best_of(self, trees: Sequence[Node]) -> Node:
        return trees[first_max([self.worth(tree) for tree in trees], self._noise)]

    def excess(self, totals: NDArray[np.float64]) -> NDArray[np.float64]:
        """How far each bound is passed, in typical cases. It is rounded, since the penalty would magnify noise."""
        steps = np.rint((totals[..., 1:] - self.bounds).clip(0) / self._typical_use * _EXCESS_STEPS)
        excess: NDArray[np.float64] = steps / _EXCESS_STEPS
        return excess

    def best(self, tree: Node) -> Node:
        """Climb, and for as long as it pays, trade one question for others."""
        tree = self.climbed(tree)
        while True:
            moves = self._moves(tree)
            starts = [move.tree for move in moves if move.added < 0][:_SWAPS]
            for grown in [move.tree for move in moves if move.added > 0][:_SWAPS]:
                starts += [move.tree for move in self._moves(grown) if move.added < 0 and move.tree != tree][:1]
            needed = self.worth(tree) + self._noise
            better = next((found for found in map(self.climbed, starts) if self.worth(found) > needed), None)
            if better is None:
                return tree
            tree = better

    def climbed(self, tree: Node) -> Node:
        worth = self.worth(tree)
        while True:
            room = self.leaves - len(leaves_of(tree))
            move = next(move for move in self._moves(tree) if move.added <= room)
            if move.worth <= worth + self._noise:
                return collapsed(tree)
            tree = move.tree
            worth = move.worth

    @cached_property
    def _stake(self) -> float:
        return float(np.ptp(self.values[:, :, 0], axis=1).sum()) or 1.0

    @property
    def _noise(self) -> float:
        return NEAR_TIE * self._stake

    @cached_property
    def _typical_use(self) -> FloatVector:
        spans = np.ptp(self.values[:, :, 1:], axis=1)
        typical = spans.sum(axis=0) / np.maximum((spans > 0).sum(axis=0), 1)
        return np.where(typical > 0, typical, 1)

    def _worth(self, totals: NDArray[np.float64]) -> NDArray[np.float64]:
        if not len(self.bounds):
            return totals[..., 0]
        # Passing a bound by one case costs more than any tree could earn.
        worth: NDArray[np.float64] = totals[..., 0] - 100 * self._stake * self.excess(totals).sum(axis=-1)
        return worth

    def _price_of(self, node: Node) -> float:
        return self.price * sum(self.questions.lengths[self.questions.position[q]] for q in questions_of(node))

    def _values(self, node: Node, rows: IntVector) -> FloatMatrix:
        return self.values[rows, reached(node, self.questions.codes, rows)]

    def _moves(self, tree: Node) -> list[_Move]:
        """The best of each kind at each node, the best first."""
        if tree not in self._known:
            moves = list(self._moves_at(tree, self.totals(tree), (), tree, np.arange(len(self.values))))
            self._known[tree] = [moves[at] for at in descending([move.worth for move in moves], self._noise)]
        return self._known[tree]

    def _moves_at(self, tree: Node, totals: FloatVector, path: Path, node: Node, rows: IntVector) -> Iterator[_Move]:
        node_sums = self._side(path, node, rows)
        spent = self._price_of(tree)
        size = len(leaves_of(node))
        others = totals - node_sums[-1]
        elsewhere = spent - self._price_of(node)
        leaves = [self._side(path, action, rows) for action in range(self.values.shape[1])]

        def instead(new: Node, sums: FloatMatrix) -> _Move:
            worth = float(self._worth(others + sums[-1])) - elsewhere - self._price_of(new)
            return _Move(worth, with_node(tree, path, new), len(leaves_of(new)) - size)

        def asking(pairs: list[tuple[tuple[Node, FloatMatrix], tuple[Node, FloatMatrix]]]) -> Iterator[_Move]:
            """The best question to put between any of these pairs of subtrees, either way round."""
            pairs = pairs + [(second, first) for first, second in pairs]
            after = np.array([others + yes[:-1] + no[-1] - no[:-1] for (_, yes), (_, no) in pairs])
            worths = self._worth(after) - self.price * self.questions.lengths
            if worths.size:
                pair, at = divmod(first_max(worths, self._noise), worths.shape[1])
                (yes, _), (no, _) = pairs[pair]
                new = Fork(self.questions.offered[at], yes, no)
                worth = float(worths[pair, at]) - elsewhere - self._price_of(yes) - self._price_of(no)
                yield _Move(worth, with_node(tree, path, new), len(leaves_of(new)) - size)

        yield from asking([((a, sums), (node, node_sums)) for a, sums in enumerate(leaves) if a != node])
        if isinstance(node, int):
            yield from (instead(action, sums) for action, sums in enumerate(leaves))
            return
        sides = [(child, self._side(path, child, rows)) for child in (node.yes, node.no)]
        yield from (instead(*side) for side in sides)
        yield from asking([(sides[0], sides[1])])
        answers = node.question.answers(self.questions.codes[node.question.column][rows])
        for yes, child, part in ((True, node.yes, rows[answers]), (False, node.no, rows[~answers])):
            yield from self._moves_at(tree, totals, (*path, (node.question, yes)), child, part)

    def _side(self, path: Path, node: Node, rows: IntVector) -> FloatMatrix:
        """`[question, figure]`: what the rows that answer yes would come to under the node. A last row is for all."""
        if (path, node) not in self._sums:
            _, actions, width = self.values.shape
            if len(self._sums) * len(self.questions.offered) * width > _MOST_KEPT:
                self._sums.clear()
            nodes: list[Node] = [*range(actions)] if isinstance(node, int) else [node]
            values = self.values[rows] if isinstance(node, int) else self._values(node, rows)
            values = values.reshape(len(rows), len(nodes) * width)
            sums = np.vstack([self.questions.sums(rows, values), values.sum(axis=0)])
            self._sums.update(zip(((path, node) for node in nodes), np.hsplit(sums, len(nodes)), strict=True))
        return self._sums[path, node]
