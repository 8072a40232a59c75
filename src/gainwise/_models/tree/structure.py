"""A small tree of questions about columns, which a person can follow by hand."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntMatrix, IntVector
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, Bins
from gainwise._models.model import Model
from gainwise._models.terms import Codes, Split, Tree


@dataclass(frozen=True)
class Question:
    """Is the case in one of these bins? Of a number, they are its lowest. An unseen category always answers no."""

    column: int
    bins: frozenset[int]

    def answers(self, codes: IntVector) -> BoolVector:
        return self._table.take(codes, mode="clip")

    @cached_property
    def _table(self) -> BoolVector:
        return np.isin(np.arange(max(self.bins) + 2), list(self.bins))


@dataclass(frozen=True)
class Fork:
    question: Question
    yes: "Node"
    no: "Node"


# A leaf is a number: its action, or whatever else the tree's holder says.
Node: TypeAlias = Fork | int
# The questions on the way to a node, and their answers.
Path: TypeAlias = tuple[tuple[Question, bool], ...]


def walk(node: Node) -> Iterator[Node]:
    """Each node before those below it, and yes before no. Leaves are numbered in this order."""
    yield node
    if isinstance(node, Fork):
        yield from walk(node.yes)
        yield from walk(node.no)


def leaves_of(node: Node) -> list[int]:
    return [node] if isinstance(node, int) else leaves_of(node.yes) + leaves_of(node.no)


def questions_of(node: Node) -> list[Question]:
    return [] if isinstance(node, int) else [node.question, *questions_of(node.yes), *questions_of(node.no)]


def with_leaves(node: Node, leaves: Iterator[int]) -> Node:
    if isinstance(node, int):
        return int(next(leaves))
    return Fork(node.question, with_leaves(node.yes, leaves), with_leaves(node.no, leaves))


def with_questions(node: Node, change: Callable[[Question], Question]) -> Node:
    if isinstance(node, int):
        return node
    return Fork(change(node.question), with_questions(node.yes, change), with_questions(node.no, change))


def with_node(node: Node, path: Path, new: Node) -> Node:
    if not path or isinstance(node, int):
        return new
    if path[0][1]:
        return Fork(node.question, with_node(node.yes, path[1:], new), node.no)
    return Fork(node.question, node.yes, with_node(node.no, path[1:], new))


def collapsed(node: Node) -> Node:
    """Without the questions whose answers lead to the same."""
    if isinstance(node, int):
        return node
    yes = collapsed(node.yes)
    no = collapsed(node.no)
    return yes if yes == no else Fork(node.question, yes, no)


def reached(node: Node, codes: Codes | IntMatrix, rows: IntVector) -> IntVector:
    """The leaf of each of these rows."""
    if isinstance(node, int):
        return np.full(len(rows), node)
    yes = node.question.answers(codes[node.question.column][rows])
    found = np.empty(len(rows), dtype=np.intp)
    found[yes] = reached(node.yes, codes, rows[yes])
    found[~yes] = reached(node.no, codes, rows[~yes])
    return found


@dataclass(frozen=True, eq=False)
class DecisionTree:
    columns: tuple[Bins, ...]  # at least one
    root: Node  # its leaves are actions

    @cached_property
    def actions(self) -> IntVector:
        """By leaf."""
        return np.array(leaves_of(self.root))

    @cached_property
    def numbered(self) -> Node:
        return with_leaves(self.root, iter(range(len(self.actions))))

    def leaves(self, codes: Codes) -> IntVector:
        """Each case's leaf."""
        return reached(self.numbered, codes, np.arange(len(codes[0])))

    def ready_for_gaps(self, codes: Codes) -> "DecisionTree":
        """Where no case that was asked about a number lacked it, one that does will go with the larger side."""

        def readied(node: Node, rows: IntVector) -> Node:
            if isinstance(node, int):
                return node
            question = node.question
            reaching = codes[node.question.column][rows]
            yes = question.answers(reaching)
            if self.columns[question.column].kind != "text" and (reaching != MISSING_BIN).all():
                gap = {MISSING_BIN} if yes.mean() > 0.5 else set()
                question = replace(question, bins=question.bins - {MISSING_BIN} | gap)
            return Fork(question, readied(node.yes, rows[yes]), readied(node.no, rows[~yes]))

        return replace(self, root=readied(self.root, np.arange(len(codes[0]))))

    def trimmed(self) -> "DecisionTree":
        """With only the columns and the edges that its questions use."""
        questions = questions_of(self.root)
        kept = list(dict.fromkeys(question.column for question in questions)) or [0]
        tops = {c: sorted({max(q.bins) for q in questions if q.column == c} - {MISSING_BIN}) for c in kept}

        def column(c: int) -> Bins:
            bins = self.columns[c]
            return replace(bins, edges=tuple(bins.edges[t - FIRST_BIN] for t in tops[c])) if numeric(c) else bins

        def numeric(c: int) -> bool:
            return self.columns[c].kind == "number"

        def moved(question: Question) -> Question:
            c = question.column
            bins = question.bins
            if numeric(c):
                below = sum(top <= max(bins) for top in tops[c])
                bins = frozenset(range(FIRST_BIN, FIRST_BIN + below)) | (bins & {MISSING_BIN})
            return Question(kept.index(c), bins)

        return DecisionTree(tuple(map(column, kept)), with_questions(self.root, moved))

    def model(self, probabilities: FloatMatrix, shares: Sequence[float], prior: FloatVector) -> Model:
        """The source that gives each leaf its row of probabilities."""
        scores = np.log(probabilities / prior)
        if isinstance(self.root, int):
            return Model(self.columns, np.log(probabilities[0]), (), prior)
        forks = [node for node in walk(self.numbered) if isinstance(node, Fork)]

        def child(node: Node) -> int:
            return ~node if isinstance(node, int) else forks.index(node)

        splits = tuple(
            Split(fork.question.column, *self._as_split(fork.question), child(fork.yes), child(fork.no))
            for fork in forks
        )
        terms = (Tree(c, splits, tuple(leaf_scores), tuple(shares)) for c, leaf_scores in enumerate(scores.T.tolist()))
        return Model(self.columns, np.log(prior), tuple(terms), prior)

    def _as_split(self, question: Question) -> tuple[int, tuple[int, ...]]:
        if self.columns[question.column].kind == "text":
            return MISSING_BIN, tuple(sorted(question.bins))
        return max(question.bins), tuple(question.bins & {MISSING_BIN})
