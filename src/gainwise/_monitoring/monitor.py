"""Monitoring, from top to bottom: a rule and recent cases in; figures and alarms, for all and for each period, out."""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce

import numpy as np

from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import collecting, muted, note, progress, warn
from gainwise._base.text import counted, name_key
from gainwise._checks.drift import ColumnDrift, drift_of
from gainwise._checks.experiment import MOST_UNTRIED
from gainwise._checks.feed import feed_faults
from gainwise._checks.profile import Profile, profile_of
from gainwise._checks.score_profile import ScoreProfile
from gainwise._core.limit_report import LimitUse
from gainwise._core.periods import check_span, period_name, read_every
from gainwise._core.policy_tally import used_of
from gainwise._data.cases import absent_from
from gainwise._data.population import Population
from gainwise._evaluation.breakdown import Breakdown, SegmentFigures, large_enough, share_intervals
from gainwise._evaluation.findings import EvaluationFigures, Setting, conclude
from gainwise._evaluation.intervals import Interval, Z
from gainwise._models.sample import NumberFeature
from gainwise._models.segmenting import read_segmenters, segment_names
from gainwise._monitoring.alarms import Alarm, Alarms
from gainwise._monitoring.broken_feed import feed_alarms
from gainwise._monitoring.tallies import Expectation, Watch, Watcher
from gainwise._rule.data import RuleData
from gainwise._rule.evaluating import carried_roles
from gainwise._rule.past_actions import AS_DONE, PastActions, action_roles
from gainwise._rule.runner import Runner, note_unknown, sample_of
from gainwise._rule.samples import as_cases
from gainwise._rule.screening import screen
from gainwise._rule.stakes import Appraiser

_MOST_REFERENCE = 200_000
_FEW = 100  # cases, in which only a large change can be told from chance
# A model's errors do not cancel as independent ones would. benchmarks/monitoring.py measures the coverage.
_MODEL_ERROR = 2.0


@dataclass(frozen=True)
class Watched:
    """Which column does what."""

    truth: str | None = None
    time: str | None = None
    every: str | None = None
    by: str | Sequence[str] | None = None
    draw: str | None = None
    taken: str | None = None
    propensity: str | None = None
    recorded: bool = False  # the cases are a ledger's, and keep the actions that they got


@dataclass(frozen=True, eq=False)
class BatchFigures:
    cases: int
    alarms: tuple[Alarm, ...]  # the most harmful first
    estimated_gain: Interval
    actions: tuple[float, ...]  # shares
    columns: Mapping[str, ColumnDrift]
    limits: tuple[LimitUse, ...]
    outcomes: EvaluationFigures | None
    breakdown: Breakdown
    feed_cost: float  # what a broken feed costs a case, over all its columns
    score_psi: float | None
    undecidable: int  # cases
    delivered: Interval | None  # over all the cases, like the estimate


@dataclass(frozen=True, eq=False, repr=False)
class MonitorFigures:
    notes: tuple[str, ...]
    _rule: RuleData
    _whole: BatchFigures
    _periods: Mapping[str, BatchFigures | None]  # None for one without cases


def monitor_rule(
    rule: RuleData, cases: Population, names: Sequence[str], reference: Population | None, options: Watched
) -> MonitorFigures:
    """`names` are the cases' columns."""
    with collecting() as notes:
        every = read_every(options.every, options.time)
        truth = options.truth
        if truth is None and rule.recipe.truth and name_key(rule.recipe.truth) in map(name_key, names):
            truth = rule.recipe.truth
        # A fault in the feed is something to report here, and no reason to stop.
        rule = replace(rule, profile=_profile(rule, reference))
        by = read_segmenters(cases, options.by)
        runner = Runner(rule.unchecked(), options.draw, stops=False, recorded=options.recorded)
        watcher = Watcher(runner, truth, options.time, every, by, *carried_roles(rule.recipe, names))
        taken, propensity = action_roles(rule, names, options.taken, options.propensity) if truth else (None, None)
        if truth and taken:
            past = PastActions.learn(rule, cases, truth, taken, propensity, watcher.weight, recorded=options.recorded)
            watcher = replace(watcher, past=past)
        absent = absent_from(names, rule.measured)
        watches = cases.total(watcher, [name for name in watcher.columns if name not in absent]).by_period
        if not watches:
            raise InputError("There are no cases to monitor. Check the feed that should have supplied them.")
        check_span(min(watches), max(watches), every, options.time or "")

        # Searching every period must not multiply the false alarms.
        looks = len(watches) + (len(watches) > 1)
        everything = reduce(operator.add, watches.values())
        whole = _figures(rule, everything, watcher, looks)
        periods = dict[str, BatchFigures | None]()
        for number in range(min(watches), max(watches) + 1) if options.time else ():
            progress("Checking periods", len(periods), max(watches) + 1 - min(watches))
            period = _figures(rule, watches[number], watcher, looks) if number in watches else None
            periods[period_name(number, every)] = period
        whole = _over_periods(whole, periods)
        _remark(rule, everything, whole, periods)
        if rule.batch_limits and not options.recorded:
            note(
                "These figures are for the saved prices, which SQL and the service use. "
                "For what the actions of decide earned on a batch, run evaluate on that batch."
            )
        return MonitorFigures(tuple(notes), rule, whole, periods)


def _profile(rule: RuleData, reference: Population | None) -> Profile:
    if reference is None:
        if rule.profile is None:
            raise InputError(
                "This rule holds no profile of its training cases to compare with. "
                "Give --reference CASES: those that it was fitted on, or others from a time when all was well."
            )
        return rule.profile
    if absent := absent_from(reference.names, rule.measured):
        raise InputError(f"--reference lacks {listed(map(quoted, absent))}. Add a column for each test, even if empty.")
    sample = reference.total(partial(sample_of, rule, _MOST_REFERENCE), list(rule.columns))
    if not len(sample):
        raise InputError("--reference has no cases. Give some from a time when all was well.")
    features = {name: NumberFeature(name, "number", values) for name, values in sample.values.items()}
    profile = profile_of(rule.inputs, list(features), features, None, slice(None))
    if len(rule.table.classes) != 2 or rule.plan or rule.table.changes_outcome:
        return profile
    encoded = screen(rule, as_cases(sample.values, rule.inputs)).encoded
    return replace(profile, score=ScoreProfile.of(rule.source.probabilities(encoded), None))


def _figures(rule: RuleData, watch: Watch, watcher: Watcher, looks: int) -> BatchFigures:
    if (profile := rule.profile) is None:
        raise TypeError("monitoring needs a profile")
    drifts = {
        name: drift_of(profile.columns[name], watch.as_counts(column), profile.effective_cases)
        for name, column in watch.bins.items()
    }
    estimate = partial(_estimate, rule, max((drift.divergence for drift in drifts.values()), default=0.0))
    prices = [use.price for use in rule.report.uses] if rule.report else [0.0] * len(watch.usage)
    limits = tuple(map(LimitUse, rule.policy.limits.constraints, used_of(rule.policy.limits, watch.usage), prices))
    outcomes = None
    names = segment_names(watcher.by)
    if watch.outcomes is not None and watch.outcomes.tally.cases:
        setting = Setting(rule.table, policy=rule.policy, report=rule.report, by=names)
        if watcher.past:
            setting = replace(setting, design=watcher.past.policy.design, versus=AS_DONE)
        with muted():
            outcomes = conclude(watch.outcomes.closed(), setting)
        if outcomes._effects and outcomes._effects.untried > MOST_UNTRIED:
            note("Where too few cases got the rule's actions and have outcomes, what it delivered is not shown.")
            outcomes = None
    judged = {(segment.column, segment.value): segment for segment in outcomes._breakdown.segments} if outcomes else {}
    segments = []
    for (at, code), expected in large_enough(watch.segments, lambda expected: expected.cases):
        key = (names[at][0], names[at][1][code])
        shares = share_intervals(expected.actions, expected.effective)
        segment = SegmentFigures(*key, expected.cases, expected.effective, shares, estimated_gain=estimate(expected))
        if known := judged.get(key):
            segment = replace(
                segment, gain=known.gain, class_rates=known.class_rates, discrimination=known.discrimination
            )
        segments.append(segment)
    appraiser = Appraiser(rule, watch.sample)
    faults = list(feed_faults(profile, watch.decisions.feed, looks))
    search = Alarms(rule, watch, appraiser, looks)
    broken = feed_alarms(watch, appraiser, faults, drifts, looks)
    # Broken values explain a shift or a shortfall, and its cure would be to learn from them.
    alarms = broken or [
        *search.of_columns(drifts, faults),
        *search.of_limits(limits, kept_in_periods=watcher.runner.recorded or bool(rule.batch_limits)),
        *(search.of_outcomes(outcomes) if outcomes else ()),
    ]
    if shifted := [quoted(alarm.column) for alarm in alarms if alarm.kind == "drift"]:
        # Learning from a column that is now measured differently would make the fault permanent.
        first = f"First check that the feed of {listed(shifted)} is sound."
        alarms = [replace(x, _cure=f"{first} {x._cure}") if x.column is None else x for x in alarms]
    return BatchFigures(
        cases=watch.expected.cases,
        alarms=tuple(sorted(alarms, key=_harm)),
        estimated_gain=estimate(watch.expected),
        actions=tuple((watch.expected.actions / watch.expected.weight).tolist()),
        columns=drifts,
        limits=limits,
        outcomes=outcomes,
        breakdown=Breakdown.of(segments),
        undecidable=watch.undecidable.total(),
        delivered=_delivered(watch, outcomes) if outcomes else None,
        feed_cost=sum(alarm.at_stake for alarm in broken),
        score_psi=profile.score.psi(watch.scores) if profile.score and watch.scores is not None else None,
    )


def _delivered(watch: Watch, outcomes: EvaluationFigures) -> Interval:
    """Where only some cases have outcomes, their shortfall is taken to hold for all whose gain depends on one.

    The others, such as declined loans, earn just what was estimated.
    """
    gain = outcomes.gain
    promised = outcomes.promised_gain
    if not outcomes.unknown_outcomes or promised is None:
        return gain
    expected = watch.expected
    share = float(watch.pending.predicted.sum() + watch.pending.awaited.sum()) / expected.weight
    base = expected.gain / expected.weight - share * promised
    low, high = (None if end is None else base + share * end for end in (gain.low, gain.high))
    return Interval(base + share * gain.value, low, high)


def _harm(alarm: Alarm) -> tuple[bool, float, bool]:
    return not alarm._blames_feed, -alarm.at_stake, alarm.column is None


def _estimate(rule: RuleData, divergence: float, expected: Expectation) -> Interval:
    """The interval is for what these very cases will earn: the luck of their outcomes, and the model's own error."""
    cases = expected.effective
    validation = rule.validation
    trained = rule.recipe.cases - rule.recipe.held_out
    mean = expected.gain / expected.weight
    one_case = expected.one_case
    variance = one_case / cases + (_MODEL_ERROR * (1 + divergence) * one_case / trained if trained else 0.0)
    if validation is not None and validation.promised_gain is not None:
        variance += (validation.promised_gain - validation._known_gain.value) ** 2
    reach = Z * math.sqrt(variance)
    cells = [-np.inf, expected.best / expected.weight] if rule.table.formulas else rule.table.constants
    return Interval(mean, *np.clip([mean - reach, mean + reach], np.min(cells), np.max(cells)).tolist())


def _over_periods(whole: BatchFigures, periods: Mapping[str, BatchFigures | None]) -> BatchFigures:
    """One alarm of each kind for each column, from wherever most is at stake: a bad month drowns in a good year."""
    if len(periods) < 2:
        return whole
    filled = {name: figures for name, figures in periods.items() if figures}
    found: dict[tuple[str, str | None], dict[str, Alarm]] = {}
    for name, figures in filled.items():
        for alarm in figures.alarms:
            found.setdefault(("feed" if alarm._blames_feed else alarm.kind, alarm.column), {})[name] = alarm
    if any(kind == "feed" for kind, _ in found):
        cost = sum(figures.cases * figures.feed_cost for figures in filled.values())
        whole = replace(whole, alarms=(), feed_cost=cost / whole.cases)
    alarms = [alarm for alarm in whole.alarms if (alarm.kind, alarm.column) not in found]
    for dated in found.values():
        name, worst = max(dated.items(), key=lambda pair: pair[1].at_stake)
        first, *later = dated
        others = f" and {counted(len(later), 'other period')}, worst in {name}" if later else ""
        finding = f"In {first}{others}: {worst._finding}"
        if worst._blames_feed:
            last = [*dated][-1]
            began = "It was there from the start" if first == next(iter(filled)) else f"It began in {first}"
            finding += f" {began}, and {'has not ended' if last == [*filled][-1] else f'ended after {last}'}."
        alarms.append(replace(worst, _finding=finding, periods=tuple(dated)))
    return replace(whole, alarms=tuple(sorted(alarms, key=_harm)))


def _remark(rule: RuleData, watch: Watch, whole: BatchFigures, periods: Mapping[str, BatchFigures | None]) -> None:
    if empty := [name for name, figures in periods.items() if figures is None]:
        warn(f"There are no cases in {listed(empty)}. If there should be, check the feed.", "empty_period")
    if np.median([figures.cases for figures in periods.values() if figures] or [whole.cases]) < _FEW:
        note(f"With under {_FEW} cases{' a period' if periods else ''}, only a large change can raise an alarm.")
    blamed = {alarm.column for alarm in whole.alarms}
    for fault in feed_faults(rule.profile, watch.decisions.feed):
        if fault.column not in blamed:
            note(f"{quoted(fault.column)} {fault.text}. It is too little, or too uncertain, for an alarm.")
    note_unknown(watch.decisions)
    if rule.plan is not None:
        note(
            "The figures are for the results on record, net of those tests' prices. A test's column is checked for "
            "faulty values, but not for gaps or drift, since the plan chooses who is tested."
        )
    if waiting := watch.decisions.next_tests.total():
        note(f"The plan would order a further test for {counted(waiting, 'case')}, counted here as if they stopped.")
    if rule.profile and (unwatched := [name for name in rule.columns if name not in rule.profile.columns]):
        note(f"The rule has no profile of {listed(map(quoted, unwatched))}. To watch that too, give --reference.")
    awaited = whole.outcomes.unknown_outcomes - whole.undecidable if whole.outcomes else 0
    if awaited > 0 and watch.pending.awaited.any():
        note(
            f"{'At least ' * bool(whole.undecidable)}{counted(awaited, 'case')} have no outcome yet. If some outcomes "
            "arrive sooner than others, as defaults do before repayments, what was delivered is biased until the rest "
            "are in. No alarm is raised that they could overturn."
        )
