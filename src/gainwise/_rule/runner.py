"""The one runner. Files, frames, the service and Spark all apply a rule through it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector, compact, drained
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note, progress
from gainwise._base.refusals import accepting
from gainwise._base.text import counted
from gainwise._checks.feed import check_feed, tally_feed
from gainwise._checks.sketch import Overlap
from gainwise._core.cases import WeightedCases
from gainwise._core.constraints import Constraint
from gainwise._core.draws import scramble, uniform_draws
from gainwise._core.labels import Label
from gainwise._core.limit_set import NO_LIMITS, Limits
from gainwise._data.cases import Cases
from gainwise._data.policy_columns import (
    check_new_spellings,
    count_strays,
    note_strays,
    with_groups,
)
from gainwise._data.population import Population, TablePopulation
from gainwise._data.problems import CaseProblem
from gainwise._data.remembered import as_fitted
from gainwise._data.roles import read_draws, read_times
from gainwise._data.table import Table
from gainwise._models.binning.bins import read_values
from gainwise._policies.batch import Decided, decide_batch, with_a_place
from gainwise._policies.exploring import Exploration, Lottery, affordable, open_actions
from gainwise._policies.periods import note_short_periods
from gainwise._policies.policy import Policy
from gainwise._rule.choice import Choice, DecisionTally
from gainwise._rule.data import RuleData
from gainwise._rule.samples import ValueSample
from gainwise._rule.screening import choice_for, screen, with_stand_ins
from gainwise._rule.stakes import Appraiser
from gainwise._rule.undecided import settle

_MOST_APPRAISED = 2_000


@dataclass(frozen=True, eq=False)
class Allotment:
    """The actions of all of a table's cases, within limits that hold for the table as a whole."""

    decided: Decided
    probabilities: FloatMatrix | None = None
    exploration: Exploration | None = None

    def policy_for(self, rows: slice) -> Policy:
        """One case is explained by its own period's prices."""
        policy = self.decided.policy
        if (prices := self.decided.period_prices) is None or len(prices[rows]) != 1:
            return policy
        timed = policy.limits.per_period
        return policy.without(timed).charging(timed, prices[rows][0].tolist())


@dataclass(frozen=True, eq=False)
class Runner:
    """It decides by the saved prices, until `over` has shared a table's places among its cases."""

    rule: RuleData
    draw: str | None = None
    seed: int | None = None  # by default the rule's own
    alone: bool = False  # what becomes of a case must not depend on those that happen to come with it
    stops: bool = True  # at a case that cannot be decided; or else that case gets no action
    further: Limits = NO_LIMITS  # for one table, besides the rule's own
    allotment: Allotment | None = None
    truth: str | None = None  # of past cases, on which a plan is played through and sees only what it asks for
    explore: float = 0.0  # the share of cases that get another action at random
    time: str | None = None  # by default the rule's own column
    recorded: bool = False  # the cases are a ledger's, and keep the actions that they got

    def over(self, table: Table, *, batch: bool = False) -> "Runner":
        """The runner for this table, on which it keeps the limits exactly.

        With `batch` it does so even where the rule keeps them only on average, or the table is too small for a place.
        """
        rule = self.rule
        batch = batch or bool(self.further) or bool(self.explore and rule.policy.limits)
        if self.recorded or not (batch or rule.batch_limits):
            return self
        if not len(first := next(table.chunks())):
            return self
        runner = replace(self, further=with_groups(self.further, TablePopulation(table), saved=False))
        check_new_spellings(first, runner.further.inputs, {})
        cases, draws, pinned, lots = runner._gathered(table)
        note_strays(count_strays(runner.further, cases.amounts))
        saved = [limit for limit in rule.policy.limits.constraints if limit.kept_in_batch or self.explore]
        if not batch:
            saved = with_a_place(saved, cases)
            if not saved:
                return self
        lottery = None
        if self.explore:
            held = [*saved, *runner.further.constraints]
            is_open = open_actions(rule.policy, cases, pinned) & affordable(held, cases, None)
            lottery = Lottery.of(self.explore, is_open, lots).within(held, cases)
            pinned = np.where(lottery.picks >= 0, lottery.picks, pinned)
        margins = not rule.safeguards.on_average
        is_past = self.truth is not None
        decided = decide_batch(
            cases, rule.policy, runner.further, draws, saved, pinned, margins=margins, prorated=is_past
        )
        if is_past and cases.times is not None:
            note_short_periods(decided.policy.limits.per_period, cases.times)
        exploration = None
        if lottery:
            usual = decided.policy.choose(cases.probabilities, cases.amounts, draws)
            usual = np.where(lottery.picks >= 0, usual, decided.actions)
            exploration = lottery.settled(decided.policy, cases, usual)[1]
        return replace(runner, allotment=Allotment(decided, cases.probabilities, exploration))

    @property
    def clock(self) -> str | None:
        """The column of times, if some limit is per period."""
        timed = [*self.rule.policy.limits.per_period, *self.further.per_period]
        if timed and not (self.time or self.rule.recipe.time):
            raise InputError(f"{quoted(timed[0].text)} needs each case's date. Give --time COL.")
        return self.time or self.rule.recipe.time if timed else None

    def _gathered(self, table: Table) -> tuple[WeightedCases, FloatVector, IntVector, FloatVector]:
        """Only the figures that a batch needs: the cases, their draws, any action that each has to keep, and any lots
        for exploring.
        """
        probabilities = []
        draws = []
        pinned = []
        lots = [np.empty(0)]
        times = []
        amounts: dict[str, list[FloatVector]] = defaultdict(list)
        for cases in table.chunks():
            choice = replace(self, explore=0).decide(cases)
            lots += [self._lots(cases, choice)] if self.explore else []
            probabilities.append(choice.probabilities)
            draws.append(self._draws(cases))
            pinned.append(choice.pinned())
            times += [read_times(cases, self.clock)] if self.clock else []
            for name, values in choice.amounts.items():
                amounts[name].append(compact(values))
            progress("Sharing the places", cases.start + len(cases))
        whole = {name: drained(parts) for name, parts in amounts.items()}
        batch = WeightedCases(table=self.rule.table, amounts=whole, probabilities=drained(probabilities))
        batch = replace(batch, times=drained(times)) if times else batch
        return batch, drained(draws), drained(pinned), drained(lots)

    def _draws(self, cases: Cases) -> FloatVector:
        return read_draws(cases, self.draw, self.rule.recipe.seed if self.seed is None else self.seed)

    def _lots(self, cases: Cases, choice: Choice) -> FloatVector:
        """Without a column of draws they also follow from the case, lest the same rows of every sorted file explore."""
        keys = self._draws(cases).view(np.uint64)
        for column in choice.encoded if self.draw is None else ():
            keys = scramble(keys) ^ np.nan_to_num(column.astype(np.float64)).view(np.uint64)
        return uniform_draws(~5, keys)

    def read(self, cases: Cases) -> Cases:
        """As the training cases were. A test whose columns are absent has not been done."""
        return as_fitted(cases, self.rule.reading, self.rule.fitted_columns).with_empty(self.rule.measured)

    def decide(self, cases: Cases, found: Sequence[CaseProblem] = ()) -> Choice:
        """`found` are the problems that an engine met while it took the cases in."""
        rule = self.rule
        allotment = self.allotment
        cases = self.read(cases)
        known = allotment.probabilities if allotment else None
        rows = slice(cases.start, cases.start + len(cases))
        with accepting(rule.safeguards.accept):
            screened = screen(rule, cases, found, self.further)
            testing = None
            if self.truth is not None and rule.plan:
                truth = cases.labels(self.truth, rule.table.class_index)
                amounts = with_stand_ins(rule.table, screened, len(cases))
                seen = rule.policy.play(screened.encoded, amounts, truth, cases.start)
                screened = replace(screened, encoded=seen.encoded, amounts=seen.amounts)
                testing = seen.testing
            draws = self._draws(cases) if rule.policy.randomised else None
            choice = choice_for(rule, screened, draws, None if known is None else known[rows])
            choice = settle(
                rule, cases, screened, choice, None if self.alone else partial(self._sways, cases), stop=self.stops
            )
        choice = replace(choice, testing=testing)
        if self.recorded:
            return replace(choice, actions=cases.labels("action", rule.table.action_index))
        if allotment is None:
            return self.explored(cases, choice, rule.policy.limits.constraints) if self.explore else choice
        choice = replace(choice, exploration=allotment.exploration and allotment.exploration.take(rows))
        return replace(
            choice,
            actions=allotment.decided.actions[rows],
            report=allotment.decided.report,
            policy=allotment.policy_for(rows),
        )

    def explored(self, cases: Cases, choice: Choice, priced: Sequence[Constraint]) -> Choice:
        """Only saved prices keep the `priced` limits, so no case explores into a greater use of them."""
        policy = self.rule.policy
        some = WeightedCases(table=choice.table, amounts=choice.amounts, probabilities=choice.probabilities)
        is_open = open_actions(policy, some, choice.pinned()) & affordable(priced, some, choice.actions)
        lottery = Lottery.of(self.explore, is_open, self._lots(cases, choice))
        actions, exploration = lottery.settled(policy, some, choice.actions)
        return replace(choice, actions=actions, exploration=exploration)

    def _sways(self, cases: Cases, problem: CaseProblem) -> bool:
        sample = ValueSample.of(self.rule.inputs, _MOST_APPRAISED, cases.take(np.flatnonzero(problem.rows)))
        return Appraiser(self.rule, sample).matters(problem.column or "", None)

    def tally(self, cases: Cases, choice: Choice) -> DecisionTally:
        with accepting(self.rule.safeguards.accept):
            feed = tally_feed(self.rule.profile, self.rule.inputs, self._decided(cases, choice).noting([]))
        return replace(choice.tally(), feed=feed)

    def _decided(self, cases: Cases, choice: Choice) -> Cases:
        """Without those whose faults are dealt with."""
        cases = self.read(cases)
        undecided = choice.undecided
        return cases.take(np.flatnonzero(~undecided.dealt_with)) if undecided and undecided.dealt_with.any() else cases

    def check(self, tally: DecisionTally, cases: Population) -> None:
        """Once all the cases are in: refuse a broken feed, and say what became of those with a problem."""
        rule = self.rule

        @cache
        def appraiser() -> Appraiser:
            sample = partial(sample_of, rule, _MOST_APPRAISED)
            return Appraiser(rule, cases.total(sample, rule.columns_among(cases.names)))

        with accepting(rule.safeguards.accept):
            check_feed(rule.profile, tally.feed, lambda fault: appraiser().matters(fault.column, fault.zone))
        note_unknown(tally)
        note_undecided(tally, rule.safeguards.otherwise)

    def overlap(self, cases: Cases) -> Overlap:
        """With the cases that the rule was fitted on."""
        sketch = self.rule.sketch
        inputs = {column.name: column for column in self.rule.inputs}
        if sketch is None:
            return Overlap()
        cases = self.read(cases)
        return sketch.overlap(lambda name, rows: read_values(cases.noting([]), inputs[name])[rows], len(cases))


def note_unknown(tally: DecisionTally) -> None:
    if tally.unknown:
        columns = listed(f"{quoted(name)} in {counted(cases, 'case')}" for name, cases in tally.unknown.most_common())
        note(f"A category that the rule does not know gave no evidence: {columns}.")


def note_undecided(tally: DecisionTally, otherwise: Label | None) -> None:
    if tally.problems:
        causes = " ".join(f"In {count:,}, {cause}." for cause, count in tally.problems.most_common(5))
        note(f"{counted(tally.problems.total(), 'case')} could not be decided, and got {quoted(otherwise)}. {causes}")


def sample_of(rule: RuleData, most: int, cases: Cases) -> ValueSample:
    return ValueSample.of(rule.inputs, most, Runner(rule).read(cases))
