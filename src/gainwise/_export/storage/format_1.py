"""Format 1, and its migration. It held a matrix of charges in place of prices, and limits only in their report."""

from fractions import Fraction
from typing import Annotated

import numpy as np
from msgspec import Meta

from gainwise._base.notes import WARNING
from gainwise._core.constraints import LEAST_PROBABILITY, ShareLimit
from gainwise._core.gains import GainTable
from gainwise._export.storage.policy_schema import (
    BandsRecord,
    BayesRecord,
    BranchRecord,
    GainsRecord,
    LabelRecord,
    Price,
    ReportRecord,
    ShareLimitRecord,
    gains_from,
    limit_from,
)
from gainwise._export.storage.record import Record, require
from gainwise._export.storage.rule_schema import ImportanceRecord, RecipeRecord, RuleRecord
from gainwise._export.storage.source_schema import ModelRecord, Position
from gainwise._export.storage.validation_schema import ValidationRecord, WarningRecord


class _Branch1(Record):
    until: float
    class_weights: list[Price]
    charges: list[list[Price]]


class _Limit1(Record):
    action: LabelRecord
    true_class: LabelRecord | None
    at_most: Annotated[float, Meta(ge=0, le=1)]
    used: float
    price: float


class _Limits1(Record):
    limits: list[_Limit1]
    confidence: float | None
    guarantee_cost: float | None
    worst_prior: tuple[tuple[LabelRecord, float], ...] | None
    worst_gain: float | None
    sentences: tuple[str, ...]


class _Policy1(Record):
    gains: GainsRecord
    branches: list[_Branch1]
    limits: _Limits1 | None


class Format1(Record):
    format: str
    version: int
    recipe: RecipeRecord
    notes: tuple[str, ...]
    policy: _Policy1
    bands: tuple[Position, ...] | None
    validation: ValidationRecord | None
    importance: list[ImportanceRecord]
    model: ModelRecord


def migrated(old: Format1) -> RuleRecord:
    gains = old.policy.gains
    saved = old.policy.limits
    report = None
    policy: BayesRecord | BandsRecord = _policy(old.policy)
    if saved is not None:
        uses = [(limit.used, limit.price) for limit in saved.limits]
        report = ReportRecord([*uses], saved.guarantee_cost, saved.worst_prior, saved.worst_gain, saved.sentences)
    if old.bands is not None:
        require(old.model.columns, "the model has no columns")
        policy = BandsRecord(old.model.columns[0], old.bands)
    # That format held its warnings as plain text.
    notes = tuple(
        WarningRecord("input", (), x.removeprefix(WARNING)) if x.startswith(WARNING) else x for x in old.notes
    )
    return RuleRecord(
        old.format, 2, old.recipe, notes, gains, policy, report, old.validation, old.importance, old.model
    )


def _policy(old: _Policy1) -> BayesRecord:
    saved = old.limits or _Limits1([], None, None, None, None, ())
    limits = [ShareLimitRecord(limit.action, limit.true_class, _fraction(limit.at_most)) for limit in saved.limits]
    table = gains_from(old.gains)
    constraints = [limit_from(limit, table) for limit in limits]
    branches = [BranchRecord(x.until, _prices(x.charges, constraints, table), x.class_weights) for x in old.branches]
    return BayesRecord([*limits], saved.confidence, saved.worst_prior is not None, branches)


def _fraction(share: float) -> str:
    simple = Fraction(share).limit_denominator(10**9)
    return str(simple) if float(simple) == share else repr(share)


def _prices(rows: list[list[float]], limits: list[ShareLimit], table: GainTable) -> list[float]:
    """A capacity charged its action alike in every class. An error rate charged its own class, and a trifle to all."""
    classes, actions = table.constants.shape
    require([len(row) for row in rows] == [actions] * classes, "the prices have the wrong shape")
    charges = np.array(rows)
    prices = np.zeros(len(limits))
    for action in {limit.action for limit in limits}:
        by_class = {limit.true_class: at for at, limit in enumerate(limits) if limit.action == action}
        column = charges[:, action]
        rates = [c for c in by_class if c is not None]
        shared = (
            column.min() if None in by_class else column.sum() * LEAST_PROBABILITY / (1 + classes * LEAST_PROBABILITY)
        )
        prices[[by_class[c] for c in rates]] = (column[rates] - shared).clip(0)
        if None in by_class:
            prices[by_class[None]] = max(0.0, shared - LEAST_PROBABILITY * (column[rates] - shared).sum())
    again = sum(price * limit.charge.constants for price, limit in zip(prices, limits, strict=True))
    require(np.abs(again - charges).max() <= 1e-6 * np.abs(charges).max(), "the prices do not fit the limits")
    return [float(price) for price in prices]
