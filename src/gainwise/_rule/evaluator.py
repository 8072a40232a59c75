"""Judging a policy on cases with known outcomes, a chunk at a time."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain, islice
from typing import cast

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import note, progress
from gainwise._base.refusals import refusing_together
from gainwise._base.sums import Sums
from gainwise._base.text import percent
from gainwise._checks.experiment import check_tried, check_versus
from gainwise._checks.figures import check_groups, check_promise, differ_in_shares
from gainwise._checks.sketch import Overlap, refuse_overlap
from gainwise._checks.units import unit_among
from gainwise._core.cases import case_weights
from gainwise._core.gains import GainTable
from gainwise._core.periods import read_every
from gainwise._core.policy_tally import came_to, measured_uses
from gainwise._data.cases import Cases, absent_from
from gainwise._data.population import Population
from gainwise._data.roles import (
    has_gains,
    read_afterwards,
    read_amounts,
    read_group_keys,
    read_groups,
    read_taken,
    read_times,
    read_weights,
    usable,
)
from gainwise._data.table import Table
from gainwise._evaluation.bin_counts import as_bin_counts, bin_tables
from gainwise._evaluation.by_period import Periods
from gainwise._evaluation.findings import EvaluationFigures, Setting, conclude
from gainwise._evaluation.sampling import SampledTally
from gainwise._evaluation.tally import EvaluationCases, Tally
from gainwise._evaluation.unknown import UnknownOutcomes
from gainwise._models.effects.source import NO_PRIOR
from gainwise._models.segmenting import Segmenter, read_segmenters, read_segments, segment_names
from gainwise._policies.tally import PolicyTally, override_uses
from gainwise._rule.choice import Choice, DecisionTally
from gainwise._rule.past_actions import AS_DONE, PastActions, action_roles
from gainwise._rule.played import refuse_unknown_outcomes, tell_of_testing
from gainwise._rule.run import note_capacities
from gainwise._rule.runner import Runner


@dataclass(frozen=True, eq=False)
class ActionColumn:
    """Actions that were taken already, in place of a runner."""

    table: GainTable
    column: str

    def decide(self, cases: Cases) -> Choice:
        actions = cases.labels(self.column, self.table.action_index)
        return Choice(self.table, actions, np.empty((len(cases), 0)), read_amounts(cases, self.table))

    def differences(self, other: str, cases: Cases) -> int:
        """How many cases have another action in that column."""
        ours, theirs = (cases.labels(name, self.table.action_index) for name in (self.column, other))
        return int(np.count_nonzero(ours != theirs))

    def tally(self, cases: Cases, choice: Choice) -> DecisionTally:
        return replace(choice, actions=choice.actions[choice.actions >= 0]).tally()


@dataclass(frozen=True, eq=False)
class EvaluationTally(Sums):
    """What an evaluator emits for each chunk. Two may be added when their tallies may."""

    outcomes: SampledTally
    decisions: DecisionTally
    unknown: UnknownOutcomes | None
    overlaps: tuple[Overlap, ...]  # for each of the evaluator's rules
    scores: FloatVector | None = None  # the weight in each band of the score's profile
    bins: tuple[FloatMatrix, ...] = ()  # for a scorecard, as `bin_tables` gives them


@dataclass(frozen=True, eq=False)
class Evaluator:
    setting: Setting
    truth: str
    actor: Runner | ActionColumn
    versus: Runner | ActionColumn | None = None
    weight: str | None = None
    group: str | None = None
    by: tuple[Segmenter, ...] = ()
    scattered: bool = False  # a group's cases may lie in several chunks
    widening: float = 1.0  # of the intervals, where the cases also trained the models
    past: PastActions | None = None  # where the action changes the outcome
    time: str | None = None  # for the setting's calendar

    def __post_init__(self) -> None:
        for role, runner in (("actor", self.actor), ("versus", self.versus)):
            if isinstance(runner, Runner):
                object.__setattr__(self, role, replace(runner, truth=self.truth))

    def broken_down(self, population: Population, by: str | Sequence[str] | None) -> "Evaluator":
        segmenters = read_segmenters(population, by)
        return replace(self, by=segmenters, setting=replace(self.setting, by=segment_names(segmenters)))

    def by_period(self, time: str | None, every: str | None) -> "Evaluator":
        """Without `time`, there are periods only where a rule keeps a limit in each."""
        evaluator = self._with_runners(lambda runner: replace(runner, time=time))
        time = time or next((x.clock for x in self._runners.values() if x.rule.batch_limits and x.clock), None)
        read_every(every, time)
        calendar = Periods.of(self.setting.limits, every) if time else None
        if calendar and self.past and self.past.usual:
            calendar = replace(calendar, has_totals=False)
        return replace(evaluator, time=time, setting=replace(self.setting, calendar=calendar))

    def with_actions(self, population: Population, taken: str | None, propensity: str | None) -> "Evaluator":
        """For cases in which the outcome followed from the action taken, if they or the rule say so."""
        rule = cast(Runner, self.actor).rule
        taken, propensity = action_roles(rule, population.names, taken, propensity)
        if taken is None:
            return self
        if self.setting.prior is not None:
            raise InputError(NO_PRIOR)
        if rule.plan or rule.policy.limits.error_rates:
            raise InputError("--taken cannot judge a plan of tests, or a limit on a share of one class. Leave it out.")
        recorded = cast(Runner, self.actor).recorded
        past = PastActions.learn(rule, population, self.truth, taken, propensity, self.weight, recorded=recorded)
        if past.usual:
            note("These cases explored. The figures are for the actions that the rule gave before exploring.")
        as_done = self.versus is None or (
            isinstance(other := self.versus, ActionColumn)
            and not population.total(partial(other.differences, taken), [*{other.column, taken}])
        )
        setting = replace(self.setting, design=past.policy.design, versus=AS_DONE if as_done else self.setting.versus)
        return replace(self, setting=setting, past=past, versus=None if as_done else self.versus)

    def _with_runners(self, change: Callable[[Runner], Runner]) -> "Evaluator":
        actor, versus = (change(side) if isinstance(side, Runner) else side for side in (self.actor, self.versus))
        return replace(self, actor=actor or self.actor, versus=versus)

    def unchecked(self) -> "Evaluator":
        return self._with_runners(lambda runner: replace(runner, rule=runner.rule.unchecked()))

    @property
    def _runners(self) -> dict[str, Runner]:
        named = {"the rule": self.actor, "the other rule": self.versus}
        return {name: side for name, side in named.items() if isinstance(side, Runner)}

    def __call__(self, cases: Cases, rates: FloatVector | None = None) -> EvaluationTally:
        judged, choice = self._decided(cases)
        rows = usable(judged.truth, judged.weights)
        unknown = int((judged.truth < 0).sum())
        outcomes = SampledTally.of(
            judged.take(rows), unknown, cases.start, rates, calendar=self.setting.calendar if self.time else None
        )
        known = cases if len(rows) == len(cases) else cases.take(rows)
        overlaps = tuple(runner.overlap(known) for runner in self._runners.values())
        tally = EvaluationTally(
            outcomes, self.actor.tally(cases, choice), None if self.past else UnknownOutcomes.of(judged), overlaps
        )
        if self.past or not isinstance(self.actor, Runner):
            return tally
        rule = self.actor.rule
        if rule.source.card:
            codes = [column[rows] for column in choice.encoded]
            weights = None if judged.weights is None else judged.weights[rows]
            tally = replace(
                tally, bins=bin_tables(rule.source.card.additive_form(), codes, judged.truth[rows], weights)
            )
        return replace(
            tally,
            scores=rule.score_profile.counts(choice.probabilities, judged.weights) if rule.score_profile else None,
        )

    def unknown_outcomes(self, cases: Cases) -> UnknownOutcomes:
        return UnknownOutcomes.of(self._decided(cases)[0])

    def _decided(self, cases: Cases) -> tuple[EvaluationCases, Choice]:
        table = self.setting.table
        truth = cases.labels(self.truth, table.class_index)
        choice = self.actor.decide(cases)
        other = self.versus.decide(cases) if self.versus else None
        weights = None if self.weight is None else read_weights(cases, self.weight)
        amounts = choice.amounts
        if table is not choice.table:
            amounts = {**read_amounts(cases.noting([]) if choice.undecided else cases, table), **amounts}
        taken = read_taken(cases, self.past.taken, table) if self.past else None
        amounts = {**read_afterwards(cases, table, truth, taken), **amounts}
        if choice.undecided and (unpriced := choice.undecided.unread & ~has_gains(cases, table)).any():
            note("Left out: the cases whose gains cannot be worked out, for want of an amount.")
            weights = np.where(unpriced, 0.0, 1.0 if weights is None else weights)
        judged = EvaluationCases(
            table=table,
            amounts=amounts,
            probabilities=choice.probabilities,
            truth=truth,
            weights=weights,
            actions=choice.actions,
            groups=self._groups(cases),
            scattered=self.scattered,
            versus=_in_table(other, table) if other else None,
            testing=choice.testing,
            widening=self.widening,
            costs=self._costs(self.actor, choice, cases),
            versus_costs=self._costs(self.versus, other, cases) if self.versus and other else None,
            segments=read_segments(cases, self.by),
            times=read_times(cases, self.time) if self.time else None,
        )
        for actions in (judged.actions, judged.versus):
            if actions is not None and (gaps := (actions < 0) & (truth >= 0)).any():
                raise cases.error(None, int(gaps.argmax()), "the action is missing. Fill it in, or remove the row.")
        if judged.versus_costs is not None and (truth < 0).any():
            refuse_unknown_outcomes()
        return self.past.judged(cases, judged) if self.past else judged, choice

    def _groups(self, cases: Cases) -> IntVector | None:
        if self.group is None:
            return None
        # Each chunk numbers its groups from zero.
        return read_group_keys(cases, self.group) if self.scattered else read_groups(cases, self.group) + cases.start

    def _costs(self, actor: Runner | ActionColumn, choice: Choice, cases: Cases) -> FloatVector | None:
        """Beside a plan, a policy without one pays for the tests that are on record and that it may have read."""
        if choice.orders is not None:
            return choice.orders.costs
        for runner in self._runners.values():
            if plan := runner.rule.plan:
                prices = plan.prices
                done = plan.done(runner.rule.source.encode(runner.read(cases)))
                unread = absent_from(actor.rule.columns, prices.columns) if isinstance(actor, Runner) else []
                return prices.cost(done & [not set(test.columns) <= set(unread) for test in prices.tests])
        return None

    def over(self, cases: Table) -> EvaluationTally:
        chunks = cases.chunks()
        first = list(islice(chunks, 2))
        evaluator = replace(self, scattered=len(first) > 1)._with_runners(lambda runner: runner.over(cases))
        if self.group is None:
            truth = first[0].labels(self.truth, self.setting.table.class_index)
            evaluator = replace(evaluator, group=unit_among(first[0], truth >= 0, truth))

        def judged(chunk: Cases) -> EvaluationTally:
            progress("Evaluating", chunk.start + len(chunk))
            return evaluator(chunk)

        totals = reduce(operator.add, map(judged, chain(first, chunks)))
        return replace(totals, outcomes=totals.outcomes.closed())

    def findings(
        self, totals: EvaluationTally, cases: Population, notes: list[str], *, training_set: bool = False
    ) -> EvaluationFigures:
        """`notes` is the list being collected. `training_set` says that these are known to be the rule's own cases."""
        tally = totals.outcomes.tally
        actor = self.actor
        with refusing_together():
            for (name, runner), overlap in zip(self._runners.items(), totals.overlaps, strict=True):
                exact = training_set and runner is actor
                share = runner.rule.sketch.trained_share(overlap) if runner.rule.sketch else 0.0
                if share or exact:
                    refuse_overlap(share, overlap.cases, exact=exact, rule=name)
            if isinstance(actor, Runner):
                actor.check(totals.decisions, cases)
        if isinstance(actor, Runner) and not actor.rule.batch_limits:
            note_capacities(self.setting.policy, tally.action_shares(self.setting.prior))
        findings = conclude(totals.outcomes, self.setting, totals.unknown)
        if findings._effects:
            check_tried(findings._effects.untried, self.setting.table)
        if isinstance(self.versus, ActionColumn):
            check_compared(findings)
        _note_policy(findings)
        check_groups(tally.gain.units, self.group)
        planned = any(runner.rule.plan for runner in self._runners.values())
        tell_of_testing(findings._testing, self.setting.versus if planned else None)
        prior = self.setting.prior
        if isinstance(actor, Runner):
            if totals.scores is not None and (profile := actor.rule.score_profile):
                findings = replace(findings, score_psi=profile.psi(totals.scores))
            if totals.bins:
                findings = replace(
                    findings, _bin_counts=as_bin_counts(actor.rule.source.card.additive_form(), totals.bins)
                )
            stored = actor.rule.source.prior
            shares = findings._shares.sum(axis=1)
            if (
                prior is None
                and actor.rule.recipe.prior_given
                and shares.all()
                and differ_in_shares(shares, stored, tally.cases)
            ):
                _note_stored_prior(self.setting.table, tally, stored)
            elif prior is None or np.allclose(prior, stored):
                check_promise(findings, actor.rule.validation if self.setting.table is actor.rule.table else None)
        return replace(findings, notes=tuple(notes))


def check_compared(findings: EvaluationFigures) -> None:
    """For a comparison with a column of actions, where the action changes the outcome."""
    judged = findings._judged
    if judged is not None and judged.assignment and judged.versus is not None and judged.compares_actions:
        check_versus(judged.versus, judged.assignment, str(findings._setting.versus))


def _note_stored_prior(table: GainTable, tally: Tally, prior: FloatVector) -> None:
    stored = ",".join(f"{name}={percent(share)}" for name, share in zip(table.classes, prior, strict=True))
    note(
        "These cases' class shares differ from the rule's prior, and the figures are what they earned. If the shares "
        f"have changed, revise the rule. If the cases were sampled by class, add --prior {stored}: the rule then "
        f"{table.earns(tally.gain.interval(prior).value)} a case."
    )


def _note_policy(findings: EvaluationFigures) -> None:
    """Whether the limits held, and what the overrides cost, by these cases' true classes."""
    setting = findings._setting
    judged = findings._judged
    if judged is None or setting.policy is None or not setting.limits.go_beyond_shares:
        return
    shares = None if judged.assignment else findings._shares.sum(axis=1)
    cases = replace(judged, weights=case_weights(judged.truth, judged.weights, shares))
    tally = PolicyTally.of(setting.policy, cases, judged.actions)
    where = "On these cases" if len(cases) == findings.cases else f"On a sample of {len(cases):,} of these cases"
    where += " with outcomes" * bool(findings.unknown_outcomes)
    if uses := measured_uses(setting.limits, tally.parts, tally.cases):
        note(f"{where}, {came_to(uses)}.")
    for use in override_uses(setting.limits, tally.overrides, tally.cases, observed=True):
        if use.override.yields:
            continue
        note(
            f"{where}, {quoted(use.override.name)} changed {percent(use.changed)} of the actions, "
            f"and cost {use.priced} a case.{' A cost below 0 means that it helped.' * (use.cost < 0)}"
        )


def _in_table(choice: Choice, table: GainTable) -> IntVector:
    """Another policy's actions, as positions in this table."""
    positions = [table.action_index.find(action, "The other rule") for action in choice.table.actions]
    return np.array([*positions, -1])[choice.actions]
