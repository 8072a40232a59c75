"""A policy in the rule file: the gains and limits as they were stated, and apart from them, the limits' report."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from itertools import pairwise
from typing import Annotated, Any, Literal, TypeAlias, cast

import numpy as np
from msgspec import Meta, convert, field

from gainwise._core.constraints import Constraint, ShareLimit
from gainwise._core.gains import GainTable, parse_table
from gainwise._core.limit_report import LimitReport, LimitUse, OverrideUse, RangeUse
from gainwise._core.limit_set import Limits
from gainwise._core.named_values import read_let
from gainwise._core.overrides import Override, untried_override
from gainwise._core.periods import Traffic
from gainwise._core.rational import share, written
from gainwise._core.stated_limits import Budget, Demand, GroupRatio, StatedLimit
from gainwise._core.statements import parse_limit, parse_override
from gainwise._data.policy_columns import MOST_GROUPS
from gainwise._export.storage.record import Record, require
from gainwise._export.storage.source_schema import ColumnRecord, Position, bins_from, column_record
from gainwise._export.storage.tree_schema import NodeRecords, leaves_from, node_records
from gainwise._models.source import Source
from gainwise._optimize.pricing import Branch
from gainwise._policies.bands import Bands
from gainwise._policies.bayes import BayesPolicy
from gainwise._policies.policy import Policy
from gainwise._policies.tree import TreePolicy

LabelRecord = str | int | bool
Confidence = Annotated[float, Meta(ge=0.5, lt=1)]
Price = Annotated[float, Meta(ge=-1e200, le=1e200)]


class GainsRecord(Record):
    sense: Literal["gain", "loss"]
    classes: list[LabelRecord]
    actions: list[LabelRecord]
    cells: list[list[str]]
    let: dict[str, str] = field(default_factory=dict)
    afterwards: tuple[str, ...] = ()
    changes_outcome: bool = False
    currency: str | None = None
    volume: str | None = None


class ShareLimitRecord(Record, tag="share"):
    action: LabelRecord
    true_class: LabelRecord | None
    bound: str  # an exact fraction
    text: str | None = None


class TrafficRecord(Record):
    mean: Annotated[float, Meta(gt=0)]
    volumes: Annotated[tuple[Annotated[float, Meta(gt=0)], ...], Meta(min_length=1)]
    arrived: tuple[float, ...]


class DemandRecord(Record):
    prices: Annotated[tuple[Price, ...], Meta(min_length=1)]
    uses: tuple[float, ...]
    place: Annotated[float, Meta(gt=0)]


class StatedLimitRecord(Record, tag="stated"):
    """A ratio has a price for each ordered pair of its groups."""

    text: str
    groups: Annotated[tuple[str | tuple[str, ...], ...], Meta(max_length=MOST_GROUPS)] = ()
    shares: tuple[Annotated[float, Meta(ge=0, le=1.001)], ...] = ()  # of the cases that set the prices, by group
    strictness: Annotated[float, Meta(ge=0, le=1)] = 0.0
    traffic: TrafficRecord | None = None
    demand: DemandRecord | None = None


class OverrideRecord(Record):
    kind: Literal["always", "never"]
    text: str
    untried: bool = False
    below: tuple[Position, float] | None = None  # in place of a text to read: an action, and its least propensity


class BranchRecord(Record):
    until: float
    prices: list[Price]
    class_weights: list[Price]


class BayesRecord(Record, tag="bayes"):
    limits: list[ShareLimitRecord | StatedLimitRecord]
    confidence: Confidence | None
    minimax: bool
    branches: list[BranchRecord]
    overrides: tuple[OverrideRecord, ...] = ()


class BandsRecord(Record, tag="bands"):
    column: ColumnRecord
    actions: tuple[Position, ...]
    fallbacks: tuple[Position, ...] = ()
    limits: tuple[ShareLimitRecord | StatedLimitRecord, ...] = ()
    overrides: tuple[OverrideRecord, ...] = ()
    confidence: Confidence | None = None
    minimax: bool = False


class TreePolicyRecord(Record, tag="tree"):
    nodes: NodeRecords
    fallbacks: tuple[Position, ...]
    limits: list[ShareLimitRecord | StatedLimitRecord]
    overrides: tuple[OverrideRecord, ...]
    confidence: Confidence | None = None
    minimax: bool = False


PolicyRecord: TypeAlias = BayesRecord | BandsRecord | TreePolicyRecord


class ReportRecord(Record):
    uses: list[tuple[float | None, float]]  # for each limit: used, price
    guarantee_cost: float | None
    worst_prior: tuple[tuple[LabelRecord, float], ...] | None
    worst_gain: float | None
    sentences: tuple[str, ...]
    overrides: tuple[tuple[float, float, float, float | None], ...] = ()  # share, changed, cost, margin
    ranges: tuple[tuple[str, float, float, float, float], ...] = ()  # name, low, high, worst regret, worth of knowing
    margin_cost: float | None = None


def gains_record(table: GainTable) -> GainsRecord:
    let = {value.name: value.text for value in table.values}
    cells = [list(row) for row in table.texts]
    rest = table.afterwards, table.changes_outcome, table.units.currency, table.units.volume
    return GainsRecord(table.sense, [*table.classes], [*table.actions], cells, let, *rest)


def policy_record(policy: Policy) -> PolicyRecord:

    limits = policy.limits
    overrides = tuple(map(_override_record, limits.overrides))
    stated = [_limit_record(limit, limits) for limit in limits.stated]
    rest = overrides, limits.confidence, limits.minimax
    if isinstance(policy, Bands):
        return BandsRecord(column_record(policy.bins), policy.actions, policy.fallbacks, tuple(stated), *rest)
    if isinstance(policy, TreePolicy):
        return TreePolicyRecord([*node_records(policy.grown, policy.table)], policy.fallbacks, stated, *rest)
    if not isinstance(policy, BayesPolicy):
        raise TypeError(f"the rule file has no form for a {type(policy).__name__}")
    branches = [
        BranchRecord(branch.until, branch.prices.tolist(), branch.class_weights.tolist()) for branch in policy.branches
    ]
    return BayesRecord(stated, limits.confidence, limits.minimax, branches, overrides)


def policy_from(record: PolicyRecord, table: GainTable, source: Source) -> Policy:
    rows = tuple(row for limit in record.limits for row in _constraints_from(limit, table))
    overrides = tuple(_override_from(override, table) for override in record.overrides)
    limits = Limits(rows, record.confidence, record.minimax, overrides)
    if not isinstance(record, BayesRecord):
        fallbacks = record.fallbacks or tuple(range(len(table.actions)))
        require(sorted(fallbacks) == [*range(len(table.actions))], "the fallbacks are not the actions")
        if isinstance(record, TreePolicyRecord):
            return TreePolicy.of(table, limits, leaves_from(record.nodes, table), fallbacks)
        bins = bins_from(record.column)
        fits = len(record.actions) == bins.size and max(record.actions) < len(table.actions)
        require(fits and [column.size for column in source.fingerprinted] == [bins.size], "the bands do not fit")
        return replace(Bands.of(table, source, bins, record.actions), fallbacks=fallbacks).under(table, limits)
    ends = [0.0, *(branch.until for branch in record.branches)]
    require(ends[-1] == 1 and all(low < high for low, high in pairwise(ends)), "the branches' shares do not add up")
    shapes = {(len(branch.prices), len(branch.class_weights)) for branch in record.branches}
    require(shapes == {(len(rows), len(table.classes))}, "the prices have the wrong shape")
    branches = (
        Branch(branch.until, np.array(branch.prices), np.array(branch.class_weights)) for branch in record.branches
    )
    return BayesPolicy(table, limits, tuple(branches))


def _override_record(override: Override) -> OverrideRecord:
    below = (override.action, float(cast(Any, override.condition).right)) if override.yields else None
    return OverrideRecord("always" if override.always else "never", override.text, override.untried, below)


def _override_from(record: OverrideRecord, table: GainTable) -> Override:
    if record.below is None:
        always = record.kind == "always"
        return replace(parse_override(record.text, table, always=always), untried=record.untried and always)
    require(record.below[0] < len(table.actions), "an override names an action that is not there")
    return untried_override(table.actions, *record.below)


def report_record(report: LimitReport) -> ReportRecord:
    uses = [(use.used, use.price) for use in report.uses]
    overrides = tuple((use.share, use.changed, use.cost, use.margin) for use in report.overrides)
    figures = report.guarantee_cost, report.worst_prior, report.worst_gain, report.sentences
    return ReportRecord(uses, *figures, overrides, tuple(map(astuple, report.ranges)), report.margin_cost)


def report_from(record: ReportRecord, limits: Limits) -> LimitReport:
    require(len(record.uses) == len(limits.constraints), "the limits and their report differ")
    uses = tuple(LimitUse(limit, *use) for limit, use in zip(limits.constraints, record.uses, strict=True))
    # Overrides that were added or removed by hand no longer match their figures.
    figures = record.overrides if len(record.overrides) == len(limits.overrides) else ()
    overrides = tuple(OverrideUse(override, *use) for override, use in zip(limits.overrides, figures, strict=False))
    worst = (record.worst_prior, record.worst_gain)
    ranges = tuple(RangeUse(*use) for use in record.ranges)
    return LimitReport(
        uses, limits.confidence, record.guarantee_cost, *worst, record.sentences, overrides, ranges, record.margin_cost
    )


def _constraints_from(record: ShareLimitRecord | StatedLimitRecord, table: GainTable) -> Sequence[Constraint]:
    if isinstance(record, ShareLimitRecord):
        return [limit_from(record, table)]
    if isinstance(limit := parse_limit(record.text, table), Budget) and limit.period:
        demand = record.demand
        require(
            record.traffic and demand and len(demand.prices) == len(demand.uses), "a limit per period lacks its figures"
        )
        traffic = convert(record.traffic, Traffic, from_attributes=True)
        return [replace(limit, traffic=traffic, demand=convert(demand, Demand, from_attributes=True))]
    if not isinstance(limit, GroupRatio):
        return [limit.stricter(record.strictness)]
    require(2 <= len(record.groups) == len(record.shares), "a ratio's groups and their shares differ")
    groups = [(group,) if isinstance(group, str) else group for group in record.groups]
    require(all(len(group) == len(limit.by) for group in groups), "a ratio's groups and its columns differ")
    return [replace(x, shares=(record.shares[x.pair[0]], record.shares[x.pair[1]])) for x in limit.between(groups)]


def _limit_record(limit: Constraint, limits: Limits) -> ShareLimitRecord | StatedLimitRecord:
    if isinstance(limit, GroupRatio):
        shares = {x.pair[0]: x.shares[0] for x in limits.only([limit]).constraints if isinstance(x, GroupRatio)}
        groups = tuple(group if len(group) > 1 else group[0] for group in limit.groups)
        return StatedLimitRecord(limit.text, groups, tuple(shares.values()))
    if isinstance(limit, Budget) and limit.period:
        traffic = convert(limit.traffic, TrafficRecord, from_attributes=True)
        return StatedLimitRecord(
            limit.text, traffic=traffic, demand=convert(limit.demand, DemandRecord, from_attributes=True)
        )
    if isinstance(limit, StatedLimit):
        return StatedLimitRecord(limit.text, strictness=getattr(limit, "strictness", 0.0))
    if not isinstance(limit, ShareLimit):
        raise TypeError(f"the rule file has no form for a {type(limit).__name__}")
    return ShareLimitRecord(
        limit.to_dict()["action"], limit.to_dict()["class"], written(limit.bound), limit.written or None
    )


def limit_from(record: ShareLimitRecord, table: GainTable) -> ShareLimit:
    true_class = None if record.true_class is None else table.class_index.find(record.true_class, "a limit")
    action = table.action_index.find(record.action, "a limit")
    bound = share(record.bound, "a limit")
    return ShareLimit(table=table, action=action, true_class=true_class, bound=bound, written=record.text or "")


def gains_from(record: GainsRecord) -> GainTable:
    shape = (len(record.classes), len(record.actions))
    require(len(record.cells) == shape[0] and all(len(row) == shape[1] for row in record.cells), "the gains are ragged")
    require((len(set(record.classes)), len(set(record.actions))) == shape, "a class or an action stands twice")
    rows = {
        name: dict(zip(record.actions, row, strict=True))
        for name, row in zip(record.classes, record.cells, strict=True)
    }
    table = parse_table(rows, record.sense, f"the rule's {record.sense} table", read_let(record.let))
    table = table.in_units(record.currency, record.volume)
    return replace(table, afterwards=record.afterwards, changes_outcome=record.changes_outcome)
