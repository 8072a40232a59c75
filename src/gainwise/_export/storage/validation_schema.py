"""A rule's validation in the rule file: the figures, never the cases."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta, convert, field, structs

from gainwise._base.notes import WARNING, WarningNote
from gainwise._core.limit_report import LimitReport
from gainwise._evaluation.breakdown import Breakdown, SegmentFigures, Swap
from gainwise._evaluation.by_period import PeriodFigures
from gainwise._evaluation.calibration import CalibrationFigures, ReliabilityPoint
from gainwise._evaluation.discrimination import Discrimination
from gainwise._evaluation.effects import EffectFigures
from gainwise._evaluation.findings import EvaluationFigures, Observed, Setting, SingleAction, by_class_and_action
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.testing import TestingFigures
from gainwise._evaluation.unknown import AdvantageBounds
from gainwise._export.storage.policy_schema import LabelRecord
from gainwise._export.storage.record import Record, require
from gainwise._export.storage.source_schema import Position
from gainwise._models.effects.propensity import Basis
from gainwise._policies.policy import Policy


class IntervalRecord(Record):
    value: float
    low: float | None
    high: float | None


class DiscriminationRecord(Record):
    auc: IntervalRecord
    gini: IntervalRecord
    ks: IntervalRecord


class CalibrationRecord(Record):
    log_loss: float
    gain_lost: IntervalRecord
    reliability: list[tuple[LabelRecord, float, float, int]]  # class, predicted, observed, cases
    effective_cases: list[float] | None = None  # for each of those


class WarningRecord(Record):
    kind: str
    columns: tuple[str, ...]
    text: str


NotesRecord = tuple[str | WarningRecord, ...]


class BoundsRecord(Record):
    low: float
    high: float
    open_cases: int
    verdict: Literal[-1, 0, 1]
    break_even_class: LabelRecord | None
    break_even: float | None
    better_below: bool


class SegmentRecord(Record):
    column: str
    value: str
    cases: int
    effective_cases: float
    actions: tuple[IntervalRecord, ...]
    gain: IntervalRecord | None
    class_rates: tuple[tuple[IntervalRecord, ...] | None, ...]
    advantage: IntervalRecord | None
    discrimination: DiscriminationRecord | None = None


class SwapRecord(Record):
    before: Position
    after: Position
    cases: int
    unknown_outcomes: int
    classes: tuple[float, ...] | None
    gain: float | None
    contribution: float
    exposure: dict[str, float] = field(default_factory=dict)


class BaselineRecord(Record):
    tests: tuple[str, ...]
    gain: float
    advantage: IntervalRecord


class RouteRecord(Record):
    tests: tuple[str, ...]
    goes_on: bool
    action: Position
    share: float


class TestingRecord(Record):
    shares: dict[str, float]
    cost: float
    baselines: tuple[BaselineRecord, BaselineRecord, BaselineRecord]
    drawn: float
    incomplete: float
    routes: tuple[RouteRecord, ...] = ()


class DesignRecord(Record):
    basis: Basis
    columns: tuple[str, ...]


class EffectBandRecord(Record):
    action: Position
    cases: int
    predicted: float
    observed: IntervalRecord


class EffectsRecord(Record):
    design: DesignRecord
    effects: tuple[IntervalRecord | None, ...]
    leads: tuple[IntervalRecord, ...]
    tried: tuple[float, ...]
    untried: float
    hidden_cause: float | None
    bands: tuple[EffectBandRecord, ...]
    curve: tuple[tuple[float, IntervalRecord], ...]


class PeriodRecord(Record):
    period: str
    cases: int
    actions: tuple[float, ...]
    classes: tuple[float, ...] | None
    gain: IntervalRecord | None
    used: tuple[float | None, ...]


class ValidationRecord(Record):
    method: str | None
    versus: str | None
    prior: list[float] | None
    cases: int
    unknown_outcomes: int
    gain: IntervalRecord
    promised_gain: float | None
    best_single_action: tuple[LabelRecord, float]
    advantage: IntervalRecord | None
    confusion: list[list[Annotated[float, Meta(ge=0)]]]
    calibration: CalibrationRecord | None
    notes: NotesRecord
    counts: list[list[int]] | None = None
    observed: tuple[IntervalRecord, list[float]] | None = None  # the gain, and the class shares
    advantage_bounds: BoundsRecord | None = None
    segments: tuple[SegmentRecord, ...] = ()
    swaps: tuple[SwapRecord, ...] | None = None
    testing: TestingRecord | None = None
    open_actions: tuple[Position, ...] | None = None
    gain_where_known: IntervalRecord | None = None
    unknown_outcomes_matter: bool = True
    discrimination: DiscriminationRecord | None = None
    effects: EffectsRecord | None = None
    periods: tuple[PeriodRecord, ...] = ()


def validation_record(evaluation: EvaluationFigures) -> ValidationRecord:
    setting = evaluation._setting
    single = evaluation.best_single_action
    calibration = None
    if found := evaluation.calibration:
        points = [(point.true_class, point.predicted, point.observed, point.cases) for point in found.reliability]
        effective = [point._effective for point in found.reliability if point._effective is not None]
        calibration = CalibrationRecord(found.log_loss, interval_record(found.gain_lost), points, effective or None)
    counts = evaluation.counts
    observed = evaluation.observed
    bounds = evaluation.advantage_bounds
    return ValidationRecord(
        method=setting.method,
        versus=setting.versus,
        prior=None if setting.prior is None else setting.prior.tolist(),
        cases=evaluation.cases,
        unknown_outcomes=evaluation.unknown_outcomes,
        gain=interval_record(evaluation.gain),
        promised_gain=evaluation.promised_gain,
        best_single_action=(single.action, single.gain),
        advantage=interval_record(evaluation.advantage) if evaluation.advantage else None,
        confusion=[list(row.values()) for row in evaluation.confusion.values()],
        calibration=calibration,
        notes=notes_record(evaluation.notes),
        counts=None if counts is None else [list(row.values()) for row in counts.values()],
        observed=(interval_record(observed.gain), list(observed.prior.values())) if observed else None,
        advantage_bounds=BoundsRecord(*astuple(bounds)) if bounds else None,
        segments=convert(evaluation._breakdown.segments, tuple[SegmentRecord, ...], from_attributes=True),
        swaps=convert(evaluation._breakdown.swaps, tuple[SwapRecord, ...] | None, from_attributes=True),
        testing=convert(evaluation._testing, TestingRecord | None, from_attributes=True),
        open_actions=setting.open_actions,
        periods=convert(evaluation._periods, tuple[PeriodRecord, ...], from_attributes=True),
        effects=convert(evaluation._effects, EffectsRecord | None, from_attributes=True),
        discrimination=convert(evaluation.discrimination, DiscriminationRecord | None, from_attributes=True),
        gain_where_known=interval_record(evaluation.gain_where_known) if evaluation.gain_where_known else None,
        unknown_outcomes_matter=evaluation._is_bounded or not evaluation.gain_where_known,
    )


def validation_from(record: ValidationRecord, policy: Policy, report: LimitReport | None) -> EvaluationFigures:
    table = policy.table
    prior = None if record.prior is None else np.array(record.prior)
    classes, actions = table.constants.shape
    require([len(row) for row in record.confusion] == [actions] * classes, "the confusion matrix has the wrong shape")
    require(record.prior is None or len(record.prior) == classes, "the validation's prior has the wrong length")
    calibration = None
    if found := record.calibration:
        sizes: Sequence[float | None] = found.effective_cases or [None] * len(found.reliability)
        require(len(sizes) == len(found.reliability), "the reliability curve has the wrong length")
        points = tuple(ReliabilityPoint(*point, size) for point, size in zip(found.reliability, sizes, strict=True))
        calibration = CalibrationFigures(found.log_loss, interval_from(found.gain_lost), points)
    counts = record.counts
    observed = record.observed
    bounds = record.advantage_bounds
    require(counts is None or [len(row) for row in counts] == [actions] * classes, "the counts have the wrong shape")
    require(observed is None or len(observed[1]) == classes, "the observed class shares have the wrong length")
    shapes = {(len(x.actions), classes if x.classes is None else len(x.classes)) for x in record.periods}
    require(shapes <= {(actions, classes)}, "a period's figures have the wrong shape")
    require(record.best_single_action[0] in table.actions, "the best single action is not an action")
    routes = record.testing.routes if record.testing else ()
    require(all(route.action < actions for route in routes), "a route through the plan does not fit the gains")
    effects = convert(record.effects, EffectFigures | None, from_attributes=True)
    if effects:
        fits = len(effects.effects) + 1 == len(effects.leads) == len(effects.tried) == actions
        require(fits and all(band.action < actions for band in effects.bands), "the effects do not fit the gains")
    setting = Setting(table, prior, record.method, record.versus, policy, report, open_actions=record.open_actions)
    return EvaluationFigures(
        cases=record.cases,
        unknown_outcomes=record.unknown_outcomes,
        gain=interval_from(record.gain),
        promised_gain=record.promised_gain,
        best_single_action=SingleAction(*record.best_single_action),
        advantage=interval_from(record.advantage) if record.advantage else None,
        confusion=by_class_and_action(table, record.confusion),
        calibration=calibration,
        notes=notes_from(record.notes),
        _setting=replace(setting, design=effects.design if effects else None),
        _effects=effects,
        _periods=convert(record.periods, tuple[PeriodFigures, ...], from_attributes=True),
        counts=None if counts is None else by_class_and_action(table, counts),
        observed=observed and Observed(interval_from(observed[0]), dict(zip(table.classes, observed[1], strict=True))),
        advantage_bounds=AdvantageBounds(*structs.astuple(bounds)) if bounds else None,
        gain_where_known=interval_from(record.gain_where_known) if record.gain_where_known else None,
        _is_bounded=bool(record.gain_where_known and record.unknown_outcomes_matter),
        discrimination=convert(record.discrimination, Discrimination | None, from_attributes=True),
        _breakdown=_breakdown_from(record, classes, actions),
        _testing=convert(record.testing, TestingFigures | None, from_attributes=True),
    )


def _breakdown_from(record: ValidationRecord, classes: int, actions: int) -> Breakdown:
    for segment in record.segments:
        shapes = {len(row) for row in (segment.actions, *segment.class_rates) if row is not None}
        fits = shapes == {actions} and len(segment.class_rates) == classes and segment.effective_cases > 0
        require(fits, "a segment's figures have the wrong shape")
    for swap in record.swaps or ():
        fits = max(swap.before, swap.after) < actions and (swap.classes is None or len(swap.classes) == classes)
        require(fits, "a swap does not fit the gains")
    segments = convert(record.segments, tuple[SegmentFigures, ...], from_attributes=True)
    return Breakdown.of(segments, convert(record.swaps, tuple[Swap, ...] | None, from_attributes=True))


def notes_record(notes: tuple[str, ...]) -> NotesRecord:
    return tuple(
        WarningRecord(text.kind, text.columns, text.removeprefix(WARNING)) if isinstance(text, WarningNote) else text
        for text in notes
    )


def notes_from(record: NotesRecord) -> tuple[str, ...]:
    return tuple(
        entry if isinstance(entry, str) else WarningNote.of(entry.text, entry.kind, entry.columns) for entry in record
    )


def interval_record(interval: Interval) -> IntervalRecord:
    return IntervalRecord(interval.value, interval.low, interval.high)


def interval_from(record: IntervalRecord) -> Interval:
    return Interval(record.value, record.low, record.high)
