"""Each column of a scorecard, in the cases that it was developed on and in later ones."""

from collections.abc import Iterator
from typing import Any

from gainwise._base.text import number, percent
from gainwise._report.blocks import Grid
from gainwise._report.text.scorecard import by_bin, joined_rows
from gainwise._rule.card import CardRow, PointsCard


def _pairs(before: PointsCard, after: PointsCard) -> Iterator[list[tuple[CardRow, CardRow]]]:
    for columns in zip(before.columns, after.columns, strict=True):
        old, new = ([*map(joined_rows, by_bin(rows))] for rows in columns)
        yield [pair for pair in zip(old, new, strict=True) if pair[0].cases or pair[1].cases]


def characteristic_dicts(before: PointsCard, after: PointsCard) -> list[dict[str, Any]]:
    def figures(row: CardRow) -> dict[str, Any]:
        shares = row.shares and dict(zip(map(str, before.policy.table.classes), map(float, row.shares), strict=True))
        return {"cases": row.cases, "shares": shares, "woe": row.woe, "iv": row.iv}

    return [
        {
            "column": old.column,
            "bin": old.bin,
            "points": old.points[0],
            "development": figures(old),
            "now": figures(new),
        }
        for pairs in _pairs(before, after)
        for old, new in pairs
    ]


def characteristic_grids(before: PointsCard, after: PointsCard) -> Iterator[Grid]:
    c = 1 - (before.favoured or 0)
    names = ("cases", before.policy.table.classes[c], "WoE", "IV")
    header = ["bin", "points", *(f"{name} {when}" for when in ("then", "now") for name in names)]

    def cells(row: CardRow) -> list[str]:
        figures = ("-" if x is None else f"{x:.3f}" for x in (row.woe, row.iv))
        return ["-" if row.cases is None else f"{row.cases:,}", percent(row.shares[c]) if row.shares else "-", *figures]

    def totals(rows: tuple[CardRow, ...]) -> list[str]:
        value = f"{sum(row.iv or 0 for row in rows):.3f}" if any(row.iv is not None for row in rows) else "-"
        return [f"{sum(row.cases or 0 for row in rows):,}", "", "", value]

    for pairs in _pairs(before, after):
        rows = [[old.bin, number(old.points[0], 8), *cells(old), *cells(new)] for old, new in pairs]
        last = ["all", "", *(cell for side in zip(*pairs, strict=True) for cell in totals(side))]
        yield Grid(pairs[0][0].column, header, [*rows, last])
