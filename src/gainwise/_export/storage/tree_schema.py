"""A tree policy's questions and leaves in the rule file: each question, then its yes side, then its no side."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from gainwise._core.gains import GainTable
from gainwise._export.storage.record import Record, require
from gainwise._models.terms import MAX_LEAVES
from gainwise._policies.tree import Asks, Leaf, Query, Route

Share = Annotated[float, Meta(ge=0, le=1.001)]


class QuestionRecord(Record, tag="question"):
    column: str
    asks: Asks
    cut: float = 0.0
    categories: tuple[str, ...] = ()
    or_missing: bool = False


class LeafRecord(Record, tag="leaf"):
    action: str | int | bool
    share: Annotated[float, Meta(gt=0, le=1.001)]
    probabilities: list[Share]


NodeRecords = Annotated[list[QuestionRecord | LeafRecord], Meta(max_length=2 * MAX_LEAVES - 1)]


def node_records(leaves: Sequence[Leaf], table: GainTable) -> Iterator[QuestionRecord | LeafRecord]:
    for leaf in leaves:
        yield from (QuestionRecord(**vars(query)) for query, _ in leaf.route[leaf.last_turn :])
        yield LeafRecord(table.actions[leaf.action], leaf.share, leaf.probabilities.ravel().tolist())


def leaves_from(records: Sequence[QuestionRecord | LeafRecord], table: GainTable) -> tuple[Leaf, ...]:
    waiting: list[Route] = [()]
    leaves = []
    shape = (len(table.actions), -1) if table.changes_outcome else (-1,)
    for record in records:
        require(waiting, "the tree's branches do not join up")
        route = waiting.pop()
        if isinstance(record, LeafRecord):
            require(
                len(record.probabilities) == len(table.outcome_names), "a leaf's probabilities have the wrong shape"
            )
            action = table.action_index.find(record.action, "a leaf")
            leaves.append(Leaf(route, action, record.share, np.array(record.probabilities).reshape(shape)))
        else:
            fits = bool(record.categories) == (record.asks == "among") and (record.categories or not record.or_missing)
            require(fits, "a question's categories do not fit what it asks")
            query = Query(record.column, record.asks, record.cut, record.categories, record.or_missing)
            waiting += [(*route, (query, False)), (*route, (query, True))]
    require(not waiting, "the tree's branches do not join up")
    return tuple(leaves)
