"""Keeping trees to the likeliest of very many columns, as in sure independence screening (Fan and Lv, 2008)."""

from dataclasses import replace

import numpy as np

from gainwise._models.binning.bins import FIRST_BIN, Bins
from gainwise._models.binning.placement import Binned, Column, Outcomes, class_table, even_gaps

_KEPT = 200  # columns
_BEYOND_CHANCE = 3.0  # standard deviations


def screened(data: Binned) -> Binned:
    """Of very many columns, only the strongest and any that clearly tell the class keep their bins.

    Each fold is screened on its own training cases, so validation stays honest.
    """
    if len(data.columns) <= _KEPT:
        return data
    strengths = np.array([_strength(column, data.outcomes) for column in data.columns])
    kept = strengths > _BEYOND_CHANCE
    kept[np.argsort(-strengths, kind="stable")[:_KEPT]] = True
    return replace(data, columns=tuple(x if keep else _blank(x) for x, keep in zip(data.columns, kept, strict=True)))


def _strength(column: Column, outcomes: Outcomes) -> float:
    """Pearson's statistic as a normal deviate (Wilson and Hilferty). A number is tried in thirds and in tenths."""
    table = class_table(column.codes, column.bins.size, outcomes.labels, outcomes.weights, len(outcomes.present))
    tables = [table]
    if column.has_scale:
        starts = (FIRST_BIN + 1 + even_gaps(column.sizes[FIRST_BIN:], parts) for parts in (3, 10))
        tables = [np.add.reduceat(table, np.r_[0, FIRST_BIN, some]) for some in starts]
    deviates = [-np.inf]
    for counts in (x[x.any(axis=1)] for x in tables):
        if freedom := (len(counts) - 1) * (counts.shape[1] - 1):
            expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
            spread = 2 / (9 * freedom)
            deviates.append((np.cbrt(((counts - expected) ** 2 / expected).sum() / freedom) - 1 + spread) / spread**0.5)
    return max(deviates)


def _blank(column: Column) -> Column:
    """All its cases share a bin, so no tree can ask about it."""
    bins = Bins(column.bins.name, column.bins.kind, edges=column.bins.edges[: column.bins.kind == "boolean"])
    code = 0 if bins.kind == "text" else FIRST_BIN
    sizes = np.eye(bins.size)[code] * column.sizes.sum()
    return Column(bins, np.broadcast_to(np.uint8(code), column.codes.shape), sizes, np.empty(0), column.breaks[:0])
