"""What a policy earned on cases whose class is known."""

from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.figures import Figures
from gainwise._base.notes import note
from gainwise._base.text import counted
from gainwise._core.cases import case_weights
from gainwise._core.gains import GainTable
from gainwise._core.labels import Label
from gainwise._core.limit_report import LimitReport
from gainwise._core.limit_set import NO_LIMITS, Limits
from gainwise._core.periods import coverage
from gainwise._core.units import Units
from gainwise._evaluation.bin_counts import BinCounts
from gainwise._evaluation.breakdown import (
    Breakdown,
    SegmentFigures,
    SegmentNames,
    large_enough,
    rows_by_segment,
    segment_figures,
    swaps_of,
)
from gainwise._evaluation.by_period import PeriodFigures, Periods, period_figures
from gainwise._evaluation.calibration import CalibrationFigures, assess_calibration
from gainwise._evaluation.discrimination import Discrimination, discrimination_of
from gainwise._evaluation.effects import EffectFigures, effects_of
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.sampling import SampledTally
from gainwise._evaluation.tally import EvaluationCases, Tally, class_scale
from gainwise._evaluation.testing import (
    BASELINES,
    COST,
    DRAWN,
    FIRST_TEST,
    INCOMPLETE,
    Baseline,
    Offered,
    TestingFigures,
    routes_of,
)
from gainwise._evaluation.unknown import AdvantageBounds, UnknownOutcomes, bounds_of
from gainwise._models.effects.propensity import Design
from gainwise._policies.policy import Policy

T = TypeVar("T")


@dataclass(frozen=True)
class SingleAction:
    """The best that can be done by giving every case the same action, within any limits that allow one."""

    action: Label
    gain: float


@dataclass(frozen=True)
class Observed(Figures):
    """What these cases earned with these actions, and their own class shares: nothing is reweighed to a prior."""

    gain: Interval
    prior: dict[Label, float]


@dataclass(frozen=True, eq=False)
class Setting:
    """What an evaluation's figures are about."""

    table: GainTable
    prior: FloatVector | None = None
    method: str | None = None  # how the cases were kept from the model, where `fit` did that
    versus: str | None = None  # the other policy's name
    policy: Policy | None = None  # what turned the probabilities into actions
    report: LimitReport | None = None
    sampled_from: FloatVector | None = None  # for a sample drawn by class, the class shares of all the cases
    by: SegmentNames = ()
    offered: Offered | None = None  # under a plan of tests
    open_actions: tuple[int, ...] | None = None  # where only the cases can show which actions all of them could get
    design: Design | None = None  # where the action changes the outcome
    calendar: Periods | None = None  # where the cases have dates

    @property
    def unlimited_actions(self) -> list[int]:
        return self.limits.open_actions(self.table) if self.open_actions is None else list(self.open_actions)

    @property
    def single_scope(self) -> str:
        """What the best single action is held to, in words that follow its name."""
        if not (allowed := self.unlimited_actions):
            return " if there were no limits"
        return " within the limits" * (bool(self.limits.constraints) and len(allowed) < len(self.table.actions))

    def for_everyone(self, action: Label) -> str:
        """Giving one action to every case, in words."""
        at = self.table.actions.index(action)
        closed = self.design is None and any(x.always != (x.action == at) for x in self.limits.overrides)
        return f"{quoted(action)} {'wherever the overrides allow it' if closed else 'for everyone'}"

    @property
    def limits(self) -> Limits:
        return NO_LIMITS if self.policy is None else self.policy.limits


@dataclass(frozen=True, eq=False, repr=False)
class EvaluationFigures:
    """Gain per case with its 95% interval, beside what was promised and what simpler policies earn."""

    cases: int
    unknown_outcomes: int
    gain: Interval
    promised_gain: float | None
    best_single_action: SingleAction
    advantage: Interval | None
    confusion: dict[Label, dict[Label, float]]
    calibration: CalibrationFigures | None
    notes: tuple[str, ...]
    _setting: Setting
    # The cases, or a random sample of very many. Never saved, so a loaded rule's validation has none.
    _judged: EvaluationCases | None = field(default=None)
    # A validation saved in format 1 has none of these.
    counts: dict[Label, dict[Label, int]] | None = None
    observed: Observed | None = None
    advantage_bounds: AdvantageBounds | None = None
    _breakdown: Breakdown = field(default_factory=Breakdown)
    _testing: TestingFigures | None = None
    # Where the cases without outcomes differ from the others, `gain` is over all cases and this is over the others.
    gain_where_known: Interval | None = None
    _is_bounded: bool = False  # the unknown outcomes could move `gain`, so only its interval means something
    discrimination: Discrimination | None = None
    score_psi: float | None = None  # against the rule's training cases
    _bin_counts: tuple[BinCounts, ...] = ()  # of these cases, on a scorecard
    _effects: EffectFigures | None = None
    _periods: tuple[PeriodFigures, ...] = ()

    def _in_units(self, units: Units) -> "EvaluationFigures":
        table = replace(self._setting.table, units=self._setting.table.units | units)
        return replace(self, _setting=replace(self._setting, table=table))

    def _at_own_volume(self) -> "EvaluationFigures":
        """Under a limit per period, with the volume that these cases had, if the stated one is unlike it."""
        judged = self._judged
        if not (timed := self._setting.limits.per_period) or judged is None or judged.times is None:
            return self
        every = str(timed[0].period)
        cases = (self.cases + self.unknown_outcomes) / float(coverage(judged.times, every).sum())
        return self._in_units(self._setting.table.units.under_quota(timed[0].text, cases, every))

    @property
    def periods(self) -> list[dict[str, Any]]:
        """Where the cases have dates: each period's cases, shares of actions and classes, gain, and use of limits."""
        return [period.to_dict(self._setting.table, self._setting.limits) for period in self._periods]

    @property
    def effects(self) -> dict[Label, Interval | None] | None:
        """Where the action changes the outcome: what giving everyone an action earns more than the first action."""
        return (
            None
            if self._effects is None
            else dict(zip(self._setting.table.actions[1:], self._effects.effects, strict=True))
        )

    @property
    def hidden_cause(self) -> float | None:
        """How many times a cause outside the columns would have to change an action's odds, to undo the advantage."""
        return self._effects.hidden_cause if self._effects else None

    @property
    def _compares(self) -> bool:
        """Whether the cases can show what any other actions would have earned."""
        return self._effects is None or self._effects.design.basis != "followed"

    @property
    def _known_gain(self) -> Interval:
        """On the cases with outcomes, like the confusion matrix and every comparison."""
        return self.gain_where_known or self.gain

    @property
    def tests(self) -> dict[str, float] | None:
        """Under a plan of tests, the share of cases that got each."""
        return None if self._testing is None else dict(self._testing.shares)

    @property
    def test_cost(self) -> float | None:
        """Under a plan of tests, what they cost a case. `gain` is net of it."""
        return None if self._testing is None else self._testing.cost

    @property
    def baselines(self) -> dict[str, dict[str, Any]] | None:
        """Under a plan of tests: what `no_test`, `every_test` and `best_fixed_set` earned, and its lead over each."""
        if self._testing is None:
            return None
        return {name: baseline.to_dict() for name, baseline in zip(BASELINES, self._testing.baselines, strict=True)}

    @property
    def _verdict(self) -> int:
        """1 or -1 if it is clearly better, or worse, than the other policy, whatever any unknown outcomes were."""
        side = self.advantage._side if self.advantage else 0
        bounds = self.advantage_bounds
        return side if bounds is None or not bounds.open_cases else bounds._verdict

    @property
    def _shares(self) -> FloatMatrix:
        return np.array([list(row.values()) for row in self.confusion.values()])

    @property
    def class_rates(self) -> dict[Label, dict[Label, float | None]]:
        """The share of each class that got each action; None for a class with no cases."""
        return {
            name: {action: share / sum(row.values()) if any(row.values()) else None for action, share in row.items()}
            for name, row in self.confusion.items()
        }


def conclude(sums: SampledTally, setting: Setting, unseen: UnknownOutcomes | None = None) -> EvaluationFigures:
    """The notes are left for the caller to add, once it has checked the figures."""
    if setting.design is not None:
        return _conclude_on_effects(sums, setting, setting.design)
    table = setting.table
    prior = setting.prior
    tally = sums.tally
    unknown = sums.unknown
    class_weights = tally.confusion.sum(axis=1)
    if not class_weights.any():
        raise InputError("No case has a known outcome and a weight above zero, so there is nothing to evaluate.")
    if absent := [name for name, weight in zip(table.classes, class_weights, strict=True) if weight == 0]:
        if prior is not None:
            raise InputError(
                f"The prior gives a share to {listed(absent)}, but no judged case has that class. Add some."
            )
        note(f"No judged case has the class {listed(absent)}, so its rates are undefined.")
    selective = unseen is not None and unseen.are_selective
    if unknown and not selective:
        note(
            f"Left out: {counted(unknown, 'case')} with no known outcome. If outcomes are missing because of "
            "the action taken, as with declined loans, the figures hold only for cases like the rest."
        )
    scale = class_scale(class_weights, prior)
    single = scale @ tally.single_action
    kept = sums.sample()
    if setting.limits.go_beyond_shares:
        weights = case_weights(kept.truth, kept.weights, scale * class_weights)
        singles = setting.limits.single_actions(replace(kept, weights=weights))
        setting = replace(setting, open_actions=tuple(singles))
        realised = kept.realised
        for a, given in singles.items():
            single[a] += weights @ (realised[np.arange(len(kept)), given] - realised[:, a])
    best = max(setting.unlimited_actions or range(len(single)), key=lambda a: single[a])
    shares = (scale[:, None] * tally.confusion).tolist()
    calibration = assess_calibration(kept, prior) if kept.has_probabilities else None
    real = setting.sampled_from
    observed_shares = class_weights / class_weights.sum() if real is None else real
    bounds = None
    differences = unseen.versus if unseen else None
    gain = tally.gain.interval(prior)
    if differences is not None and differences.unknown_weight and tally.advantage is not None:
        worse = int((tally.single_action.max(axis=1) / np.where(class_weights > 0, class_weights, np.inf)).argmin())
        bounds = bounds_of(differences, tally.advantage.interval(real), table, worse)
    segments = _segments(sums, kept, setting, scale)
    swaps = swaps_of(tally, differences, class_scale(class_weights, real))
    return EvaluationFigures(
        cases=tally.cases,
        unknown_outcomes=unknown,
        gain=unseen.over_all(tally.gain.interval(real)) if unseen and selective else gain,
        gain_where_known=gain if selective else None,
        _is_bounded=bool(unseen and selective and unseen.matter),
        promised_gain=None if tally.promised is None else float(scale @ tally.promised),
        best_single_action=SingleAction(table.actions[best], float(single[best])),
        advantage=tally.advantage.interval(prior) if tally.advantage else None,
        confusion=by_class_and_action(table, shares),
        calibration=calibration,
        notes=(),
        _setting=setting,
        _judged=kept,
        counts=by_class_and_action(table, tally.counts.tolist()),
        observed=Observed(tally.gain.interval(real), dict(zip(table.classes, observed_shares.tolist(), strict=True))),
        advantage_bounds=bounds,
        _breakdown=Breakdown.of(segments, swaps),
        discrimination=discrimination_of(kept),
        _testing=_testing(tally, kept, setting, scale),
        _periods=tuple(period_figures(setting.calendar, sums.periods, scale, sums.unknown)) if setting.calendar else (),
    )


def _conclude_on_effects(sums: SampledTally, setting: Setting, design: Design) -> EvaluationFigures:
    """Counts, calibration and discrimination are of a class that stays the same whatever is done, so there are none."""
    table = setting.table
    tally = sums.tally
    weights = tally.gain.totals[0]
    scale = class_scale(weights, None)
    kept = sums.sample()
    effects = effects_of(tally, kept, design)
    gain = tally.gain.interval(None)
    allowed = replace(setting.limits, overrides=()).single_actions(kept)
    best = min(allowed or range(len(table.actions)), key=lambda a: (effects.tried[a] == 0, effects.leads[a].value))
    # An estimated share can be negative.
    confusion = tally.confusion.clip(0)
    confusion *= tally.confusion.sum(axis=0).clip(0) / confusion.sum(axis=0).clip(1e-300) / weights.sum()
    return EvaluationFigures(
        cases=tally.cases,
        unknown_outcomes=sums.unknown,
        gain=gain,
        promised_gain=None if tally.promised is None else float(scale @ tally.promised),
        best_single_action=SingleAction(table.actions[best], gain.value - effects.leads[best].value),
        advantage=tally.advantage.interval(None) if tally.advantage else None,
        confusion=by_class_and_action(table, confusion.tolist()),
        calibration=None,
        notes=(),
        _setting=replace(setting, open_actions=tuple(allowed)),
        _judged=kept,
        _breakdown=Breakdown.of(_segments(sums, kept, setting, scale)),
        _effects=effects,
        _periods=tuple(period_figures(setting.calendar, sums.periods, scale, sums.unknown)) if setting.calendar else (),
    )


def _segments(sums: SampledTally, kept: EvaluationCases, setting: Setting, scale: FloatVector) -> list[SegmentFigures]:
    members = dict(rows_by_segment(kept.segments))
    return [
        replace(
            segment_figures(setting.by[at][0], setting.by[at][1][code], segment_tally, scale),
            discrimination=discrimination_of(kept.take(members.get((at, code), slice(0)))),
        )
        for (at, code), segment_tally in large_enough(sums.segments, lambda tally: tally.gain.units)
    ]


def _testing(tally: Tally, kept: EvaluationCases, setting: Setting, scale: FloatVector) -> TestingFigures | None:
    if tally.testing is None or (offered := setting.offered) is None:
        return None
    means = (scale @ tally.testing).tolist()
    sets = zip(((), offered.names, offered.panel), means, tally.leads, strict=False)
    baselines = tuple(Baseline(tests, gain, lead.interval(setting.prior)) for tests, gain, lead in sets)
    shares = {name: min(share, 1.0) for name, share in zip(offered.names, means[FIRST_TEST:], strict=True)}
    weights = case_weights(kept.truth, kept.weights, scale * tally.confusion.sum(axis=1))
    routes = routes_of(np.asarray(kept.testing), kept.actions, weights, offered.names)
    return TestingFigures(shares, means[COST], baselines, means[DRAWN], means[INCOMPLETE], routes)


def by_class_and_action(table: GainTable, rows: list[list[T]]) -> dict[Label, dict[Label, T]]:
    return {name: dict(zip(table.actions, row, strict=True)) for name, row in zip(table.classes, rows, strict=True)}
