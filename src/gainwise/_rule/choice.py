"""The actions chosen for some cases, the figures behind them, and their tally."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from gainwise._base.arrays import (
    BLOCK_ROWS,
    Amounts,
    BoolVector,
    FloatMatrix,
    FloatVector,
    IntVector,
    amounts_at,
    blocks,
)
from gainwise._base.sums import Sums
from gainwise._checks.feed import FeedTally
from gainwise._core.gains import GainTable
from gainwise._core.labels import Label
from gainwise._core.limit_report import LimitReport
from gainwise._core.payoffs import side_by_side
from gainwise._models.source import Encoded
from gainwise._policies.exploring import Exploration
from gainwise._policies.policy import Orders, Policy

_FEW_LABELS = range(2, 5)  # choosing among so few by masks is several times as fast as gathering


@dataclass(frozen=True, eq=False)
class DecisionTally(Sums):
    """What a runner emits for each chunk. Tallies add up, so chunks and machines can each count their own cases."""

    counts: IntVector  # by action
    unknown: Counter[str]  # by column, the cases whose category the source does not know
    feed: FeedTally = field(default_factory=FeedTally)
    next_tests: Counter[str] = field(default_factory=Counter)
    problems: Counter[str] = field(default_factory=Counter)  # by cause, the cases that got --otherwise
    explored: FloatVector = field(default_factory=lambda: np.zeros(2))  # the cases, and the cost that was expected


@dataclass(frozen=True, eq=False)
class Undecided:
    """Which cases the rule could not decide, and why."""

    causes: IntVector  # by case, a position among the texts; -1 if it was decided
    texts: tuple[str, ...]
    columns: tuple[str | None, ...]  # by text, the one to blame
    unread: BoolVector  # a value could not be read, so the case's figures rest on a stand-in
    pinned: BoolVector  # a batch must leave the case's action as it is
    stuck: BoolVector  # the case has no action, not even that of --otherwise
    dealt_with: BoolVector  # the case has a fault, but --otherwise or an override settles its action

    @property
    def rows(self) -> BoolVector:
        return self.causes >= 0

    def take(self, rows: IntVector) -> "Undecided":
        masks = (self.unread, self.pinned, self.stuck, self.dealt_with)
        return Undecided(self.causes[rows], self.texts, self.columns, *(mask[rows] for mask in masks))

    def series(self) -> pl.Series:
        return pl.Series("problem", [None, *self.texts], dtype=pl.String).gather(self.causes + 1)

    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for text, count in zip(
            self.texts, np.bincount(self.causes + 1, minlength=len(self.texts) + 1)[1:], strict=True
        ):
            counts[text] += int(count)
        return +counts


@dataclass(frozen=True, eq=False)
class Choice:
    """Decisions as arrays."""

    table: GainTable
    actions: IntVector
    probabilities: FloatMatrix  # in the table's class order; rows may be rounded, so not sum exactly to one
    amounts: Amounts
    unknown: Mapping[str, IntVector] = field(default_factory=dict)  # by column, the rows
    draws: FloatVector | None = None
    report: LimitReport | None = None  # of a batch
    orders: Orders | None = None
    policy: Policy | None = None  # the one that chose, with any prices that a batch set
    encoded: Encoded = ()
    points: IntVector | None = None  # a scorecard's totals
    undecided: Undecided | None = None
    shows_problems: bool = False  # with --otherwise
    testing: FloatMatrix | None = None  # where a plan was played through, each case's record of tests
    unobserved: tuple[int, ...] = ()  # the actions whose own probabilities rest on no outcome
    exploration: Exploration | None = None

    def problems(self) -> pl.Series:
        if self.undecided is None:
            return pl.repeat(None, len(self.actions), dtype=pl.String, eager=True).alias("problem")
        return self.undecided.series()

    def pinned(self) -> IntVector:
        """The action that a batch has to leave each case, or -1 where it is free."""
        return np.where(self.undecided.pinned if self.undecided else False, self.actions.astype(np.int16), np.int16(-1))

    def shown(self, figures: pl.Series) -> pl.Series:
        """A figure for each case, without those that rest on a stand-in."""
        if self.undecided is None or not self.undecided.unread.any():
            return figures
        return figures.clone().scatter(np.flatnonzero(self.undecided.unread), None)

    def distributions(self, rows: slice = slice(None)) -> FloatMatrix:
        block = self.probabilities[rows]
        return block / (block @ np.ones(block.shape[-1]))[..., None]

    def named_probabilities(self, rows: slice = slice(None)) -> FloatMatrix:
        """By case and `table.outcome_names`; NaN under an action of which nothing is known."""
        block = self.distributions(rows)
        if self.unobserved:
            block[:, self.unobserved] = np.nan
        return side_by_side(block)

    def expected_gains(self, rows: slice = slice(None)) -> FloatMatrix:
        return self.table.expected(self.distributions(rows), amounts_at(self.amounts, rows))

    def expected_gain(self) -> FloatVector:
        result = np.empty(len(self.actions))
        for rows in blocks(len(result)):
            result[rows] = np.take_along_axis(self.expected_gains(rows), self.actions[rows, None], axis=1)[:, 0]
        return result

    def awaits_outcome(self) -> BoolVector:
        """Whether the class matters to each case's gain. It does not for a declined loan, whose outcome never comes."""
        varies: BoolVector = np.ptp(self.table.of_actions(self.actions, self.amounts), axis=1) > 0
        return varies

    def margin(self) -> FloatVector:
        result = np.empty(len(self.actions))
        for rows in blocks(len(result)):
            gains = self.expected_gains(rows)
            taken = (np.arange(rows.stop - rows.start), self.actions[rows])
            of_action = gains[taken]
            gains[taken] = -np.inf
            result[rows] = of_action - gains.max(axis=1)
        return result

    def take(self, rows: IntVector) -> "Choice":
        """Rows in ascending order."""
        unknown = {
            name: np.flatnonzero(np.isin(rows, strange)) for name, strange in self.unknown.items() if len(strange)
        }
        draws = None if self.draws is None else self.draws[rows]
        ordered = self.orders
        amounts = amounts_at(self.amounts, rows)
        orders = ordered and Orders(ordered.names, ordered.next_tests[rows], ordered.costs[rows])
        taken = Choice(self.table, self.actions[rows], self.probabilities[rows], amounts, unknown, draws, None, orders)
        return replace(taken, undecided=self.undecided and self.undecided.take(rows))

    def tally(self) -> DecisionTally:
        unknown = Counter({name: len(rows) for name, rows in self.unknown.items()})
        counts = np.bincount(self.actions, minlength=len(self.table.actions))
        waiting = self.orders.counts() if self.orders else Counter()
        problems = self.undecided.counts() if self.undecided else Counter()
        explored = self.exploration.sums(self.actions) if self.exploration else np.zeros(2)
        return DecisionTally(counts, +unknown, next_tests=waiting, problems=problems, explored=explored)

    def frame(self) -> pl.DataFrame:
        """The columns that `decide` adds to a table."""
        actions = label_series("action", self.table.actions, self.actions)
        if self.undecided and self.undecided.stuck.any():
            actions = actions.scatter(np.flatnonzero(self.undecided.stuck), None)
        columns = [
            actions,
            *([self.orders.series()] if self.orders else []),
            *([pl.Series("propensity", self.exploration.propensities(self.actions))] if self.exploration else []),
            *([self.problems()] if self.shows_problems else []),
        ]
        shares = zip(self.table.outcome_names, self.named_probabilities().T, strict=True)
        figures = [
            *([] if self.points is None else [pl.Series("points", self.points)]),
            pl.Series("expected_gain", self.expected_gain()),
            *(pl.Series(f"p_{name}", column, nan_to_null=bool(self.unobserved)) for name, column in shares),
        ]
        return pl.DataFrame([*columns, *map(self.shown, figures)])


def label_series(name: str, labels: Sequence[Label], positions: IntVector) -> pl.Series:
    if len({type(label) for label in labels}) == 1 and not isinstance(labels[0], str):
        values = pl.Series(name, labels)
    else:
        texts = [str(label) for label in labels]
        values = pl.Series(name, texts, dtype=pl.Enum(texts))
    if len(labels) not in _FEW_LABELS or len(positions) <= BLOCK_ROWS:
        return values.gather(positions)
    chosen = values[:1]
    for at in range(1, len(labels)):
        chosen = values[at : at + 1].zip_with(pl.Series(positions == at), chosen)
    return chosen
