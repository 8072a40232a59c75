"""What monitoring keeps of each chunk. All of it adds up, over chunks, periods and machines."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector, Rows
from gainwise._base.sums import Sums
from gainwise._checks.feed import watched
from gainwise._core.cases import WeightedCases
from gainwise._core.payoffs import following
from gainwise._core.periods import check_span, period_numbers
from gainwise._core.policy_tally import usage_sums
from gainwise._data.cases import Cases
from gainwise._data.roles import has_gains, read_afterwards, read_group_keys, read_taken, read_times, read_weights
from gainwise._evaluation.breakdown import SegmentKey, rows_by_code, rows_by_segment
from gainwise._evaluation.group_sums import GroupSums
from gainwise._evaluation.sampling import SampledTally
from gainwise._evaluation.tally import EvaluationCases
from gainwise._models.segmenting import Segmenter, read_segments
from gainwise._rule.choice import Choice, DecisionTally
from gainwise._rule.past_actions import PastActions
from gainwise._rule.runner import Runner
from gainwise._rule.samples import ValueSample

_MOST_SAMPLED = 2_000  # to price a change on
_MOST_CALIBRATED = 20_000


@dataclass(frozen=True, eq=False)
class Expectation(Sums):
    """What the probabilities say of the actions that were taken."""

    cases: int
    actions: FloatVector  # the weight that got each
    gain: float  # weight x expected gain, summed over cases
    best: float  # the same, were each case of its best class
    variance: float  # of the first sum, from the luck of the outcomes, were the cases independent
    squares: float  # of the weights
    groups: GroupSums | None  # of the weights, where the cases come in groups

    @property
    def weight(self) -> float:
        return float(self.actions.sum())

    @cached_property
    def effective(self) -> float:
        """As how many independent cases these count. A group counts as one, since its rows may move as one."""
        return self.weight**2 / (self.squares if self.groups is None else float(self.groups.products()[1][0, 0]))

    @property
    def one_case(self) -> float:
        """The variance of one case's gain."""
        return self.variance / self.squares


@dataclass(frozen=True, eq=False)
class Pending(Sums):
    """The outcomes that are known, beside those that have yet to come. All are sums of weights."""

    predicted: FloatVector  # each class's probability, over the cases with outcomes
    awaited: FloatVector  # and over those whose outcome is to come
    headroom: float  # how much more than expected those would earn, were each of its best class


@dataclass(frozen=True, eq=False)
class Watch(Sums):
    """Of one period."""

    decisions: DecisionTally
    expected: Expectation
    segments: Mapping[SegmentKey, Expectation]
    bins: Mapping[str, FloatVector]  # by column: the weight in each bin of its profile, then those outside its range
    usage: FloatMatrix  # by limit: the sums of its cases, their use and its square; then of its parts
    sample: ValueSample
    outcomes: SampledTally | None
    pending: Pending
    undecidable: Counter[tuple[str | None, str]]  # by column and cause, the cases at which `decide` would stop
    scores: FloatVector | None  # the weight in each band of the score's profile

    def as_counts(self, sums: NDArray[Any]) -> NDArray[Any]:
        """Sums of weights, as if they were of independent cases."""
        return np.asarray(sums * (self.expected.effective / self.expected.weight))


@dataclass(frozen=True, eq=False)
class Watches(Sums):
    by_period: Mapping[int, Watch]


@dataclass(frozen=True, eq=False)
class Watcher:
    runner: Runner
    truth: str | None
    time: str | None
    every: str
    by: tuple[Segmenter, ...]
    weight: str | None = None
    group: str | None = None
    past: PastActions | None = None

    @property
    def columns(self) -> list[str]:
        jobs = (
            self.truth,
            self.weight,
            self.group,
            self.time,
            self.runner.draw,
            "action" if self.runner.recorded else None,
            *self._with_outcomes,
            *(segmenter.bins.name for segmenter in self.by),
        )
        return [*self.runner.rule.columns, *filter(None, jobs)]

    @property
    def _with_outcomes(self) -> list[str]:
        """The further columns that judging needs."""
        return [*self.runner.rule.table.afterwards, *(self.past.columns if self.past else ())] if self.truth else []

    def __call__(self, cases: Cases) -> Watches:
        if not len(cases):
            return Watches({})
        # Decided before the chunk is cut up, so that each row draws as it does in `decide`.
        choice = self.runner.decide(cases := self.runner.read(cases))
        counted = np.ones(len(cases), dtype=bool) if self.weight is None else read_weights(cases, self.weight) > 0
        unpriced = ~has_gains(cases, choice.table) if choice.undecided else np.zeros(len(cases), dtype=bool)
        if unpriced.any():
            choice = self._with_usual_amounts(choice, unpriced)
        cases = cases.noting([])
        if not counted.all():
            cases = cases.take(rows := np.flatnonzero(counted)).noting([])
            choice = choice.take(rows)
        if not len(cases):
            return Watches({})
        if self.time is None:
            return Watches({0: self._watch(cases, choice)})
        periods = period_numbers(read_times(cases, self.time), self.every)
        check_span(int(periods.min()), int(periods.max()), self.every, self.time)
        cases = self._typed(cases)
        return Watches(
            {
                number: self._watch(_part(cases, rows).noting([]), choice.take(rows))
                for number, rows in rows_by_code(periods)
            }
        )

    def _with_usual_amounts(self, choice: Choice, unpriced: BoolVector) -> Choice:
        """Cases that lack an amount still count, so that a period with no others has figures and raises its alarm."""
        rule = self.runner.rule
        usual = {column.name: known.median for column, known in watched(rule.profile, rule.inputs) if known.medians}
        amounts = {name: np.where(unpriced, usual.get(name, x), x) for name, x in choice.amounts.items()}
        return replace(choice, amounts=amounts)

    def _typed(self, cases: Cases) -> Cases:
        """The columns that a period needs, read once, since reading text again for each period takes longest."""
        others = [*filter(None, [self.truth, self.weight, self.group]), *(segmenter.bins.name for segmenter in self.by)]
        others += self._with_outcomes
        if self.truth is not None:
            cases.labels(self.truth, self.runner.rule.table.class_index)  # for an error with its row's number
        columns = {name: cases.frame[name] for name in map(cases.find, [*self.runner.rule.columns, *others])}
        for column in self.runner.rule.inputs:
            if (name := cases.find(column.name)) in map(cases.find, others):
                continue
            if column.kind == "number":
                columns[name] = cases.number_series(name)
            elif columns[name].dtype == pl.String:
                distinct = cases.distinct(name)
                kind = pl.Enum([text for text in distinct.spellings if text is not None])
                columns[name] = pl.Series(distinct.spellings, dtype=kind).gather(distinct.codes)
        return Cases(pl.DataFrame(columns), cases.name, start=cases.start, conventions=cases.conventions)

    def _watch(self, cases: Cases, choice: Choice) -> Watch:
        rule = self.runner.rule
        membership = choice.distributions()
        chances = following(choice.actions, membership)
        segments = read_segments(cases, self.by)
        by_class = rule.table.of_actions(choice.actions, choice.amounts)
        gains = np.einsum("nc,nc->n", chances, by_class)
        variances = np.einsum("nc,nc->n", chances, (by_class - gains[:, None]) ** 2)
        costs = choice.orders.costs if choice.orders else None
        headroom = by_class.max(axis=1) - gains
        gains = gains if costs is None else gains - costs
        stated = None if self.weight is None else read_weights(cases, self.weight)
        weights = np.ones(len(cases)) if stated is None else stated
        groups = None if self.group is None else read_group_keys(cases, self.group)

        def expected(rows: Rows) -> Expectation:
            counted = weights[rows]
            by_group = None
            if groups is not None:
                by_group = GroupSums.of(
                    groups[rows], np.zeros(len(counted), dtype=np.int64), np.array([counted, counted]), 1
                )
            counts = np.bincount(choice.actions[rows], counted, len(rule.table.actions)).astype(np.float64)
            totals = float(counted @ gains[rows]), float(counted @ (gains[rows] + headroom[rows]))
            squares = float(counted**2 @ variances[rows]), float(counted @ counted)
            return Expectation(len(counted), counts, *totals, *squares, by_group)

        outcomes = None
        pending = Pending(np.zeros(chances.shape[1]), np.zeros(chances.shape[1]), 0.0)
        if self.truth is not None:
            truth = cases.labels(self.truth, rule.table.class_index)
            if choice.undecided:
                truth = np.where(has_gains(cases, rule.table) & ~choice.undecided.stuck, truth, -1)
            taken = read_taken(cases, self.past.taken, rule.table) if self.past else None
            judged = EvaluationCases(
                table=rule.table,
                amounts={**read_afterwards(cases, rule.table, truth, taken), **choice.amounts},
                probabilities=membership,
                truth=truth,
                actions=choice.actions,
                segments=segments,
                costs=costs,
                weights=stated,
                groups=groups,
                scattered=True,
            )
            if self.past:
                judged = self.past.judged(cases, judged)
                truth = judged.truth if (truth >= 0).any() else truth
            judged = judged.take(np.flatnonzero(truth >= 0))
            outcomes = SampledTally.of(judged, len(cases) - len(judged), cases.start, most=_MOST_CALIBRATED)
            awaited = weights * ((truth < 0) & choice.awaits_outcome())
            pending = Pending((weights * (truth >= 0)) @ chances, awaited @ chances, float(awaited @ headroom))
            if rule.policy.limits.by_class and not self.past:
                membership = np.where(truth[:, None] >= 0, truth[:, None] == np.arange(chances.shape[1]), chances)
        # A case's class counts where it is known, and its probabilities where it is not.
        counted = WeightedCases(
            table=rule.table, amounts=choice.amounts, probabilities=membership.astype(np.float64), weights=weights
        )
        return Watch(
            self.runner.tally(cases, replace(choice, undecided=None)),
            expected(slice(None)),
            {key: expected(rows) for key, rows in rows_by_segment(segments)},
            self._bins(cases, stated),
            usage_sums(rule.policy.limits, counted, choice.actions),
            ValueSample.of(rule.inputs, _MOST_SAMPLED, cases),
            outcomes,
            pending,
            _undecidable(choice),
            rule.score_profile.counts(chances, stated) if rule.score_profile else None,
        )

    def _bins(self, cases: Cases, weights: FloatVector | None) -> dict[str, FloatVector]:
        def total(rows: BoolVector) -> float:
            return float(np.count_nonzero(rows) if weights is None else weights @ rows)

        found: dict[str, FloatVector] = {}
        for column, profiled in watched(self.runner.rule.profile, self.runner.rule.inputs):
            if column.optional:  # the plan chooses who is tested, so its results are not like those of training
                continue
            bins = profiled.bins(column)
            if profiled.low is None or profiled.high is None:
                counts = np.bincount(bins.read(cases), weights, bins.size)
                found[column.name] = np.r_[counts, counts[0]]
            else:
                values = cases.numbers(column.name)
                outside = total(values < profiled.low) + total(values > profiled.high)
                missing = np.isnan(values)
                # Counting from each edge up is several times quicker than giving each case its bin.
                above = np.array([total(~missing), *(total(values >= edge) for edge in profiled.edges), 0])
                found[column.name] = np.r_[0, total(missing), (-np.diff(above)).clip(0), outside]
        return found


def _undecidable(choice: Choice) -> Counter[tuple[str | None, str]]:
    if (found := choice.undecided) is None:
        return Counter()
    return Counter((found.columns[at], found.texts[at]) for at in found.causes[found.stuck].tolist())


def _part(cases: Cases, rows: IntVector) -> Cases:
    together = rows[-1] - rows[0] == len(rows) - 1
    return cases.slice(int(rows[0]), len(rows)) if together else cases.take(rows)
