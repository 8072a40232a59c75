"""Who gets what, as one table."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np

from gainwise._base.text import percent
from gainwise._core.gains import GainTable
from gainwise._core.labels import Label
from gainwise._report.blocks import Grid

Confusion: TypeAlias = Mapping[Label, Mapping[Label, Any]]

_FEWEST_DENSE = 7


def action_shares(confusion: Confusion, table: GainTable) -> dict[Label, float]:
    return {action: sum(row[action] for row in confusion.values()) for action in table.actions}


def rates_of(confusion: Confusion) -> list[list[float]]:
    return [[share / (sum(row.values()) or 1) for share in row.values()] for row in confusion.values()]


def confusion_grid(table: GainTable, confusion: Confusion, counts: Confusion | None) -> tuple[Grid, str]:
    """The table, and its caption."""
    rates = [*rates_of(confusion), [*action_shares(confusion, table).values()]]
    dense = len(table.actions) >= _FEWEST_DENSE
    if counts is None:
        cells = [[f"{100 * rate:.1f}" * bool(rate) if dense else percent(rate) for rate in row] for row in rates]
        caption = f"The share of each class that gets each action{', in per cent' * dense}."
    else:
        cases = np.array([*(list(row.values()) for row in counts.values()), [*action_shares(counts, table).values()]])
        written = (lambda n, _: f"{n:,}" * bool(n)) if dense else (lambda n, rate: f"{n:,} ({percent(rate)})")
        cells = [
            [*map(written, counts_of_class, row), f"{sum(counts_of_class):,}"]
            for counts_of_class, row in zip(cases.tolist(), rates, strict=True)
        ]
        caption = "Cases by class and action." if dense else "Cases, and their share of the row."
        if not np.allclose(cases / np.maximum(1, cases.sum(axis=1, keepdims=True)), rates):
            caption += " The shares are weighted, and the counts are not."
    header = ["true class", *table.actions, *["cases"] * (counts is not None)]
    return Grid("", header, [[name, *row] for name, row in zip([*table.classes, "all"], cells, strict=True)]), caption
