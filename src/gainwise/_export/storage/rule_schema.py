"""A whole rule in the rule file, in the current format."""

from dataclasses import asdict, astuple, replace
from typing import Annotated, Any, Literal

import msgspec

from gainwise._core.overrides import chance_of
from gainwise._data.stated_bins import BinRow
from gainwise._evaluation.bin_counts import BinCounts
from gainwise._export.storage.plan_schema import PlanRecord, plan_record, with_plan
from gainwise._export.storage.policy_schema import (
    GainsRecord,
    LabelRecord,
    PolicyRecord,
    ReportRecord,
    gains_from,
    gains_record,
    policy_from,
    policy_record,
    report_from,
    report_record,
)
from gainwise._export.storage.profile_schema import ProfileRecord, profile_from, profile_record
from gainwise._export.storage.record import Record, require
from gainwise._export.storage.source_schema import (
    EstimateRecord,
    Position,
    SourceRecord,
    estimate_from,
    estimate_record,
    source_from,
    source_record,
)
from gainwise._export.storage.validation_schema import (
    IntervalRecord,
    NotesRecord,
    ValidationRecord,
    interval_from,
    interval_record,
    notes_from,
    notes_record,
    validation_from,
    validation_record,
)
from gainwise._models.model import Model
from gainwise._models.scorecard.points import CardOptions
from gainwise._models.source import Source
from gainwise._rule.data import Effect, Importance, Recipe, Revision, RuleData
from gainwise._rule.safeguards import Safeguards

FORMAT = "gainwise-rule"
VERSION = 3


class RecipeRecord(Record):
    truth: str | None
    model: str
    description: str
    cases: int
    folds: int
    seed: Position
    version: str
    weight: str | None
    group: str | None
    time: str | None
    prior_given: bool
    fingerprint: int | None
    held_out: int = 0
    missing: tuple[str, ...] = ()
    decimal: Literal[".", ","] | None = None
    monotone: tuple[tuple[str, LabelRecord], ...] = ()
    options: dict[str, int | float | str | tuple[BinRow, ...]] = msgspec.field(default_factory=dict)
    special: tuple[tuple[str, tuple[float, ...]], ...] = ()
    count: str | None = None
    taken: str | None = None
    propensity: str | None = None


class ImportanceRecord(Record):
    column: str
    evidence: float
    effects: list[tuple[str, float, tuple[float, ...]]]  # values, share, evidence by class


class BinCountsRecord(Record):
    cases: tuple[Annotated[int, msgspec.Meta(ge=0, lt=2**53)], ...]
    shares: tuple[tuple[float, ...] | None, ...]
    evidence: tuple[tuple[float, float] | None, ...] = ()


class RevisionRecord(Record):
    parent: str
    changes: tuple[str, ...]
    cases: int | None
    moves: tuple[tuple[LabelRecord, LabelRecord, int], ...]
    advantage: IntervalRecord | None = None


class SafeguardsRecord(Record):
    accept: tuple[str, ...] = ()
    otherwise: LabelRecord | None = None
    on_average: bool = False


class RuleRecord(Record):
    format: str
    version: int
    recipe: RecipeRecord
    notes: NotesRecord
    gains: GainsRecord
    policy: PolicyRecord
    report: ReportRecord | None
    validation: ValidationRecord | None
    importance: list[ImportanceRecord]
    source: SourceRecord
    calibration_worth: IntervalRecord | None = None
    revision: RevisionRecord | None = None
    profile: ProfileRecord | None = None
    plan: PlanRecord | None = None
    readability_cost: IntervalRecord | None = None
    bin_counts: tuple[BinCountsRecord, ...] = ()
    safeguards: SafeguardsRecord | None = None
    bins_cost: IntervalRecord | None = None
    estimates: tuple[EstimateRecord, ...] = ()
    checksum: str | None = None  # of all the rest but the notes


def rule_record(rule: RuleData) -> RuleRecord:
    return RuleRecord(
        format=FORMAT,
        version=VERSION,
        recipe=RecipeRecord(**asdict(rule.recipe)),
        notes=notes_record(rule.notes),
        gains=gains_record(rule.table),
        policy=policy_record(rule.policy),
        report=report_record(rule.report) if rule.report else None,
        validation=validation_record(rule.validation) if rule.validation else None,
        importance=[ImportanceRecord(x.column, x.evidence, [*map(astuple, x.effects)]) for x in rule.importance],
        source=source_record(rule.source),
        calibration_worth=interval_record(rule.calibration_worth) if rule.calibration_worth else None,
        revision=msgspec.convert(rule.revision, RevisionRecord | None, from_attributes=True),
        profile=profile_record(rule.profile) if rule.profile else None,
        plan=plan_record(rule.plan) if rule.plan else None,
        readability_cost=interval_record(rule.readability_cost) if rule.readability_cost else None,
        bin_counts=tuple(BinCountsRecord(**vars(count)) for count in rule.bin_counts),
        safeguards=None if rule.safeguards == Safeguards() else SafeguardsRecord(**vars(rule.safeguards)),
        bins_cost=interval_record(rule.bins_cost) if rule.bins_cost else None,
        estimates=tuple(map(estimate_record, rule.estimates)),
    )


def rule_from(record: RuleRecord) -> RuleData:
    table = gains_from(record.gains)
    source = source_from(record.source, table)
    policy = with_plan(record.plan, source, policy_from(record.policy, table, source))
    classes = len(table.classes)
    recipe = Recipe(**msgspec.structs.asdict(record.recipe))
    if record.version < 3 and source.card:
        recipe = replace(recipe, options=_card_options(source.card.options))
    report = report_from(record.report, policy.limits) if record.report else None
    estimates = tuple(map(estimate_from, record.estimates))
    needed = {*table.expectations, *(chance_of(table.actions[x.action]) for x in policy.limits.overrides if x.yields)}
    require(needed <= {name for estimate in estimates for name in estimate.names}, "an estimate is missing")
    inputs = RuleData(source, policy, estimates=estimates).inputs
    return RuleData(
        source,
        policy,
        recipe,
        report,
        validation_from(record.validation, policy, report) if record.validation else None,
        notes_from(record.notes),
        tuple(_importance_from(entry, classes) for entry in record.importance),
        interval_from(record.calibration_worth) if record.calibration_worth else None,
        _revision_from(record.revision) if record.revision else None,
        profile_from(record.profile, inputs) if record.profile else None,
        interval_from(record.readability_cost) if record.readability_cost else None,
        _bin_counts_from(record.bin_counts, source),
        Safeguards(**msgspec.structs.asdict(record.safeguards or SafeguardsRecord())),
        interval_from(record.bins_cost) if record.bins_cost else None,
        estimates,
    )


def _revision_from(record: RevisionRecord) -> Revision:
    advantage = interval_from(record.advantage) if record.advantage else None
    return Revision(record.parent, record.changes, record.cases, record.moves, advantage)


def _card_options(card: CardOptions) -> dict[str, Any]:
    """Format 2 kept a scorecard's options only in its source."""
    sizes = {"max_bins": card.max_bins} | ({"max_columns": card.max_columns} if card.max_columns else {})
    return sizes | {"points": f"{card.scale.points}@{card.scale.odds}", "pdo": card.scale.pdo}


def _bin_counts_from(records: tuple[BinCountsRecord, ...], source: Source) -> tuple[BinCounts, ...]:
    sizes = [bins.size for bins in source.columns] if isinstance(source, Model) and records else []
    widths = {len(row) for record in records for row in record.shares if row is not None}
    fits = [len(record.cases) for record in records] == [len(record.shares) for record in records] == sizes
    fits = fits and all(len(record.evidence) in (0, len(record.cases)) for record in records)
    require(fits and widths <= {len(source.prior)}, "the counts of cases do not match the model's bins")
    return tuple(BinCounts(record.cases, record.shares, record.evidence) for record in records)


def _importance_from(record: ImportanceRecord, classes: int) -> Importance:
    effects = tuple(Effect(*effect) for effect in record.effects)
    require(all(len(effect.evidence) == classes for effect in effects), "a column's effects have the wrong shape")
    return Importance(record.column, record.evidence, effects)
