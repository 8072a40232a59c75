"""Any additive rule as a card: the points of each bin, which add up to what the rule decides on."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import FloatMatrix
from gainwise._base.errors import InputError
from gainwise._core.welcome import favoured_class
from gainwise._evaluation.bin_counts import BinCounts
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, UNSEEN_BIN, Bins
from gainwise._models.binning.names import bin_ends, bin_name
from gainwise._models.scorecard.points import Scale
from gainwise._policies.policy import Policy
from gainwise._rule.data import RuleData


@dataclass(frozen=True)
class CardRow:
    """A number is in the bin if `low` <= it < `high`. A special code, which is both, comes before the ranges."""

    column: str
    bin: str
    low: float | None
    high: float | None
    points: tuple[float, ...]  # one figure for two classes; else one for each class
    cases: int | None
    shares: tuple[float, ...] | None
    is_category: bool = False
    woe: float | None = None  # for the class that more points make likelier
    iv: float | None = None


@dataclass(frozen=True, eq=False)
class PointsCard:
    policy: Policy
    scale: Scale
    favoured: int | None  # of two classes, the one that more points make likelier
    whole: bool
    base: tuple[float, ...]
    columns: tuple[tuple[CardRow, ...], ...]

    def extreme(self, pick: Callable[[Iterable[float]], float]) -> float:
        """With `min` or `max`, that total of a card for two classes."""
        return self.base[0] + sum(pick(row.points[0] for row in rows) for rows in self.columns)


def card_of(rule: RuleData) -> PointsCard:
    source = rule.source
    policy = rule.policy
    if rule.plan is not None:
        _refuse("it is a plan of tests")
    if not policy.by_probability:
        _refuse(f"it decides by {policy.description}")
    favoured: int | None
    tables: list[NDArray[Any]]
    if (form := source.additive_form()) is None:
        _refuse(f"its model ({rule.recipe.description}) weighs columns together, or reads them without bins")
    if card := source.card:
        scale = card.scale
        favoured = card.favoured
        base = np.array([card.base])
        tables = [points[:, None] for points in card.points]
    else:
        scale = Scale()
        intercept = form.intercept
        favoured = favoured_class(rule.table, rule.typical, source.prior) if len(intercept) == 2 else None
        # For two classes, the log odds; for more, each class's score less the mean.
        contrast = np.eye(len(intercept)) - 1 / len(intercept)
        contrast = (contrast if favoured is None else 2 * contrast[:, [favoured]]) / scale.unit
        base = intercept @ contrast + (0 if favoured is None else scale.points_at(0))
        tables = [table @ contrast + 0.0 for table in form.tables]
    counts = rule.bin_counts or [None] * len(tables)
    whole = card is not None
    rows = (
        tuple(_rows(bins, table, count, favoured, digits=12 if whole else 6, others=rule.recipe.model != "stated"))
        for bins, table, count in zip(form.columns, tables, counts, strict=True)
        if table.any() or (whole and bins.kind == "number" and bins.edges)
    )
    return PointsCard(policy, scale, favoured, whole, tuple(base.tolist()), tuple(rows))


def _refuse(cause: str) -> NoReturn:
    raise InputError(
        f"This rule has no card: it is not a sum of points for each column, since {cause}. "
        "Fit one with --model scorecard, or with --model additive."
    )


def _rows(
    bins: Bins, points: FloatMatrix, counts: BinCounts | None, favoured: int | None, *, digits: int, others: bool
) -> Iterator[CardRow]:
    unseen = [UNSEEN_BIN] * (others and (bins.kind == "text" or bins.flag))
    for code in (*bins.special_bins, *range(FIRST_BIN, bins.special_bins.start), MISSING_BIN, *unseen):
        cases, shares = (counts.cases[code], counts.shares[code]) if counts else (None, None)
        name = bin_name(bins, code, digits)
        is_category = bins.kind == "text" and code >= FIRST_BIN
        row = CardRow(bins.name, name, *bin_ends(bins, code), tuple(points[code].tolist()), cases, shares, is_category)
        if counts and counts.evidence and (found := counts.evidence[code]):
            row = replace(row, woe=-found[0] if favoured else found[0], iv=found[1])
        yield row
