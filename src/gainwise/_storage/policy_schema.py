"""A policy in the rule file: the gains and limits as they were stated, and apart from them, the limits' report."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from itertools import pairwise
from typing import Annotated, Literal, TypeAlias

import numpy as np
from msgspec import Meta, field

from gainwise._decision.constraints import Constraint, Limits, ShareLimit
from gainwise._decision.gains import GainTable, parse_table
from gainwise._decision.limit_report import LimitReport, LimitUse, OverrideUse, RangeUse
from gainwise._decision.named_values import read_let
from gainwise._decision.rational import share, written
from gainwise._decision.stated_limits import GroupRatio, StatedLimit
from gainwise._decision.statements import parse_limit, parse_override
from gainwise._estimation.source import Source
from gainwise._limits.pricing import Branch
from gainwise._policies.bands import Bands
from gainwise._policies.bayes import BayesPolicy
from gainwise._policies.policy import Policy
from gainwise._policies.tree import TreePolicy
from gainwise._storage.record import Record, require
from gainwise._storage.source_schema import ColumnRecord, Position, bins_from, column_record
from gainwise._storage.tree_schema import NodeRecords, leaves_from, node_records
from gainwise._tables.policy_columns import MOST_GROUPS

LabelRecord = str | int | bool
Confidence = Annotated[float, Meta(ge=0.5, lt=1)]
Price = Annotated[float, Meta(ge=-1e200, le=1e200)]


class GainsRecord(Record):
    sense: Literal["gain", "loss"]
    classes: list[LabelRecord]
    actions: list[LabelRecord]
    cells: list[list[str]]
    let: dict[str, str] = field(default_factory=dict)


class ShareLimitRecord(Record, tag="share"):
    action: LabelRecord
    true_class: LabelRecord | None
    bound: str  # an exact fraction
    text: str | None = None


class StatedLimitRecord(Record, tag="stated"):
    """A ratio has a price for each ordered pair of its groups."""

    text: str
    groups: Annotated[tuple[str, ...], Meta(max_length=MOST_GROUPS)] = ()
    shares: tuple[Annotated[float, Meta(ge=0, le=1.001)], ...] = ()  # of the cases that set the prices, by group


class OverrideRecord(Record):
    kind: Literal["always", "never"]
    text: str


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
    let = {each.name: each.text for each in table.values}
    return GainsRecord(table.sense, list(table.classes), list(table.actions), [list(row) for row in table.texts], let)


def policy_record(policy: Policy) -> PolicyRecord:

    limits = policy.limits
    overrides = tuple(OverrideRecord("always" if each.always else "never", each.text) for each in limits.overrides)
    stated = [_limit_record(limit, limits) for limit in limits.stated]
    rest = overrides, limits.confidence, limits.minimax
    if isinstance(policy, Bands):
        return BandsRecord(column_record(policy.bins), policy.actions, policy.fallbacks, tuple(stated), *rest)
    if isinstance(policy, TreePolicy):
        return TreePolicyRecord([*node_records(policy.grown, policy.table)], policy.fallbacks, stated, *rest)
    if not isinstance(policy, BayesPolicy):
        raise TypeError(f"the rule file has no form for a {type(policy).__name__}")
    branches = [BranchRecord(each.until, each.prices.tolist(), each.class_weights.tolist()) for each in policy.branches]
    return BayesRecord(stated, limits.confidence, limits.minimax, branches, overrides)


def policy_from(record: PolicyRecord, table: GainTable, source: Source) -> Policy:
    rows = tuple(row for limit in record.limits for row in _constraints_from(limit, table))
    overrides = tuple(parse_override(each.text, table, always=each.kind == "always") for each in record.overrides)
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
    branches = (Branch(each.until, np.array(each.prices), np.array(each.class_weights)) for each in record.branches)
    return BayesPolicy(table, limits, tuple(branches))


def report_record(report: LimitReport) -> ReportRecord:
    uses = [(use.used, use.price) for use in report.uses]
    overrides = tuple((use.share, use.changed, use.cost, use.margin) for use in report.overrides)
    figures = report.guarantee_cost, report.worst_prior, report.worst_gain, report.sentences
    return ReportRecord(uses, *figures, overrides, tuple(map(astuple, report.ranges)), report.margin_cost)


def report_from(record: ReportRecord, limits: Limits) -> LimitReport:
    require(len(record.uses) == len(limits.each), "the limits and their report differ")
    uses = tuple(LimitUse(limit, *use) for limit, use in zip(limits.each, record.uses, strict=True))
    # Overrides that were added or removed by hand no longer match their figures.
    figures = record.overrides if len(record.overrides) == len(limits.overrides) else ()
    overrides = tuple(OverrideUse(each, *use) for each, use in zip(limits.overrides, figures, strict=False))
    worst, ranges = (record.worst_prior, record.worst_gain), tuple(RangeUse(*use) for use in record.ranges)
    return LimitReport(
        uses, limits.confidence, record.guarantee_cost, *worst, record.sentences, overrides, ranges, record.margin_cost
    )


def _constraints_from(record: ShareLimitRecord | StatedLimitRecord, table: GainTable) -> Sequence[Constraint]:
    if isinstance(record, ShareLimitRecord):
        return [limit_from(record, table)]
    if not isinstance(limit := parse_limit(record.text, table), GroupRatio):
        return [limit]
    require(2 <= len(record.groups) == len(record.shares), "a ratio's groups and their shares differ")
    return [
        replace(x, shares=(record.shares[x.pair[0]], record.shares[x.pair[1]])) for x in limit.between(record.groups)
    ]


def _limit_record(limit: Constraint, limits: Limits) -> ShareLimitRecord | StatedLimitRecord:
    if isinstance(limit, GroupRatio):
        shares = {x.pair[0]: x.shares[0] for x in limits.only([limit]).each if isinstance(x, GroupRatio)}
        return StatedLimitRecord(limit.text, limit.groups, tuple(shares.values()))
    if isinstance(limit, StatedLimit):
        return StatedLimitRecord(limit.text)
    if not isinstance(limit, ShareLimit):
        raise TypeError(f"the rule file has no form for a {type(limit).__name__}")
    return ShareLimitRecord(
        limit.to_dict()["action"], limit.to_dict()["class"], written(limit.bound), limit.written or None
    )


def limit_from(record: ShareLimitRecord, table: GainTable) -> ShareLimit:
    true_class = None if record.true_class is None else table.class_index.find(record.true_class, "a limit")
    action, bound = table.action_index.find(record.action, "a limit"), share(record.bound, "a limit")
    return ShareLimit(table=table, action=action, true_class=true_class, bound=bound, written=record.text or "")


def gains_from(record: GainsRecord) -> GainTable:
    shape = (len(record.classes), len(record.actions))
    require(len(record.cells) == shape[0] and all(len(row) == shape[1] for row in record.cells), "the gains are ragged")
    require((len(set(record.classes)), len(set(record.actions))) == shape, "a class or an action stands twice")
    rows = {
        name: dict(zip(record.actions, row, strict=True))
        for name, row in zip(record.classes, record.cells, strict=True)
    }
    return parse_table(rows, record.sense, f"the rule's {record.sense} table", read_let(record.let))
