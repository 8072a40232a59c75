"""The tree that earns the most, by dynamic programming over a few promising questions at each node.

With every question at every node this is the exact search of policytree and pystreed. Taking the candidates from a
greedy criterion instead follows Kohler, Akrour and Preux's DPDT.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._models.tree.questions import Questions
from gainwise._models.tree.structure import Fork, Node
from gainwise._models.tree.ties import NEAR_TIE, descending, first_max

# The best trees of at most 1, 2, ... leaves: what each earns, less the price of its questions.
Ladder: TypeAlias = list[tuple[float, Node]]


@dataclass(frozen=True, eq=False)
class Search:
    questions: Questions
    gains: FloatMatrix  # by case and action, already weighted
    price: float  # that a question must earn, times its length

    def trees(self, leaves: int, effort: float) -> list[Node]:
        """One for each first question that was tried, the best first. `effort` is about the number of greedy trees."""
        rows = np.arange(len(self.gains))
        # A last column counts the cases.
        figures = np.column_stack([self.gains - self.gains.mean(axis=1, keepdims=True), np.ones(len(rows))])
        depth = math.ceil(math.log2(leaves)) + 1
        ladders = self._ladders(figures, rows, self.questions.sums(rows, figures), leaves, depth, effort)
        order = descending([ladder[-1][0] for ladder in ladders], self._tolerance)
        return list(dict.fromkeys(ladders[at][-1][1] for at in order))

    @cached_property
    def _tolerance(self) -> float:
        return NEAR_TIE * float(np.ptp(self.gains, axis=1).sum())

    def _best_action(self, sums: FloatVector) -> int:
        return first_max(sums[:-1], self._tolerance)

    def _ladders(
        self, figures: FloatMatrix, rows: IntVector, yes: FloatMatrix, leaves: int, depth: int, effort: float
    ) -> list[Ladder]:
        """`yes` holds each question's sums of the rows' figures."""
        total = figures[rows].sum(axis=0)
        leaf: tuple[float, Node] = (float(total[:-1].max()), self._best_action(total))
        no = total - yes
        splits = (yes[:, -1] > 0.5) & (no[:, -1] > 0.5)
        if leaves < 2 or not splits.any():
            return [[leaf]]
        prices = self.price * self.questions.lengths
        direct = np.where(splits, yes[:, :-1].max(axis=1) + no[:, :-1].max(axis=1) - prices, -np.inf)
        best = first_max(direct, self._tolerance)
        stump = Fork(self.questions.offered[best], self._best_action(yes[best]), self._best_action(no[best]))
        pays = direct[best] > leaf[0] + self._tolerance
        ladders: list[Ladder] = [[leaf, (float(direct[best]), stump) if pays else leaf]]
        if leaves == 2 or depth == 1 or figures[rows, :-1].max(axis=1).sum() - leaf[0] <= 2 * self.price:
            return ladders
        width = len(yes) if effort == math.inf else math.ceil(math.sqrt(effort) - 0.25)
        candidates = self._promising(yes, no, np.flatnonzero(splits), best, width)
        for at in candidates:
            question = self.questions.offered[at]
            answers = question.answers(self.questions.codes[question.column][rows])
            parts = (rows[answers], rows[~answers])
            smaller = int(yes[at, -1] > no[at, -1] + 0.5)
            smaller_sums = self.questions.sums(parts[smaller], figures[parts[smaller]])
            below = [
                self._best(
                    self._ladders(
                        figures,
                        part,
                        smaller_sums if side == smaller else yes - smaller_sums,
                        leaves - 1,
                        depth - 1,
                        rest,
                    )
                )
                for side, part in enumerate(parts)
                for rest in [max(1.0, effort / len(candidates))]
            ]
            ladder = [leaf] * min(leaves, len(below[0]) + len(below[1]))
            for i, (left, if_yes) in enumerate(below[0]):
                for j, (right, if_no) in enumerate(below[1][: leaves - 1 - i]):
                    if (value := left + right - prices[at]) > ladder[i + j + 1][0] + self._tolerance:
                        ladder[i + j + 1] = (value, Fork(question, if_yes, if_no))
            ladders.append(self._best([ladder]))
        return ladders

    def _promising(self, yes: FloatMatrix, no: FloatMatrix, able: IntVector, direct: int, width: int) -> list[int]:
        """The questions that most separate the actions' gains, one a column at first; and the best last question."""
        spread = sum((side[able, :-1] ** 2).sum(axis=1) / side[able, -1] for side in (yes, no))
        order = able[descending(spread, NEAR_TIE * float(np.max(spread)))]
        firsts = order[np.sort(np.unique(self.questions.column_of[order], return_index=True)[1])].tolist()
        return list(dict.fromkeys([firsts[0], direct, *firsts[:width], *order[:width].tolist()]))[:width]

    def _best(self, ladders: list[Ladder]) -> Ladder:
        best: Ladder = []
        for size in range(max(map(len, ladders))):
            rivals = [*best[-1:], *(ladder[size] for ladder in ladders if size < len(ladder))]
            enough = max(value for value, _ in rivals) - self._tolerance
            best.append(next(rival for rival in rivals if rival[0] >= enough))
        return best
