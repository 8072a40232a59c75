"""A card for the screen, and as a table to export."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from gainwise._base.errors import quoted
from gainwise._base.text import number, percent
from gainwise._models.binning.names import BASE
from gainwise._report.blocks import Block, Grid, Lines
from gainwise._rule.card import CardRow, PointsCard
from gainwise._rule.card_figures import CardFigures
from gainwise._rule.cutoffs import Cutoff

_WIDEST_GROUP = 48


def card_blocks(figures: CardFigures) -> list[Block]:
    card = figures.card
    classes = figures.card.policy.table.classes
    shown = [] if card.favoured is None else [1 - card.favoured]
    header = ["column", "bin", *_points_names(card), "cases", *(classes[c] for c in shown)]
    cells = [[BASE, "", *(_points(card, base) for base in card.base), "", *[""] * len(shown)]]
    for rows in card.columns:
        for at, row in enumerate(_grouped(rows)):
            shares = (percent(row.shares[c]) if row.shares else "" for c in shown)
            cases = "" if row.cases is None else f"{row.cases:,}"
            points = [_points(card, x) for x in row.points]
            cells.append(["" if at else row.column, row.bin, *points, cases, *shares])
    return [Grid("Scorecard", header, cells), scale_sentence(card), *cutoff_blocks(figures)]


def scale_sentence(card: PointsCard) -> str:
    scale = card.scale
    add = "Add the base and one bin's points for each column"
    if card.favoured is None:
        return f"{add}, class by class. A lead of {number(scale.pdo)} points makes a class twice as likely as another."
    lowest, highest = (_points(card, card.extreme(pick)) for pick in (min, max))
    return (
        f"{add}; totals run from {lowest} to {highest}. At {number(scale.points)} points the odds of "
        f"{quoted(card.policy.table.classes[card.favoured])} are {number(scale.odds)} to 1, "
        f"and they double with every {number(scale.pdo)} more."
    )


def cutoff_blocks(figures: CardFigures) -> list[Block]:
    card = figures.card
    examples = figures.examples
    policy = card.policy
    lines = Lines([f"  {line}" for line in figures.lines])
    lots = " The draw is a uniform number from 0 to 1, for each case." * policy.randomised
    if figures.fixed and (columns := policy.payoffs[0].columns):
        lots += f" The cut-offs hold for any {columns[0]} above 0."
    if not figures.fixed:
        priced = ", less the limits' prices" * any(branch.prices.any() for branch in policy.branches)
        lots += f" An action's worth is in proportion to its expected gain{priced}."
    if figures.fixed or not examples:
        return [
            f"To decide, go down these lines.{lots}",
            lines,
            *out_of_reach(card, next(iter(examples.values()), ())),
        ]
    actions = list(dict.fromkeys(cutoff.action for example in examples.values() for cutoff in example))
    spans = [{cutoff.action: points_span(card, cutoff) for cutoff in example} for example in examples.values()]
    rows = [[case or "any", *(span.get(a, "-") for a in actions)] for case, span in zip(examples, spans, strict=True)]
    unsettled = any(not set(x.columns) <= set(policy.payoffs[0].columns) for x in policy.limits.overrides)
    aside = ", before overrides on other columns" * unsettled + ", with the likeliest draw" * policy.randomised
    blocks: list[Block] = [Grid(f"Points for each action{aside}", ["for", *actions], rows)]
    if moving := " and ".join(column.name for column in policy.payoffs[0].inputs("")):
        blocks.insert(0, f"The stakes depend on {moving}, so each case has its own cut-off.")
        if figures.moving:
            upper, formula = figures.moving
            start = f"Where both parts of the ratio are above zero, {quoted(upper.action)} starts at these points:"
            blocks += [start, Lines([f"  {formula}"])]
    return [*blocks, f"To decide any case, go down these lines.{lots}", lines]


def out_of_reach(card: PointsCard, cutoffs: Sequence[Cutoff]) -> list[str]:
    lowest = card.extreme(min)
    highest = card.extreme(max)
    idle = [x for x in cutoffs if (x.low is not None and x.low > highest) or (x.high is not None and x.high <= lowest)]
    if not idle or card.policy.randomised:
        return []
    return [f"No total on this card leads to {' or '.join(quoted(cutoff.action) for cutoff in idle)}."]


def cutoff_dicts(figures: CardFigures) -> list[dict[str, Any]]:
    return [{"case": case or None, **vars(cutoff)} for case, example in figures.examples.items() for cutoff in example]


def card_frame(figures: CardFigures) -> pl.DataFrame:
    """The base row also holds the lines that lead from points to an action."""
    card = figures.card
    classes = card.policy.table.classes
    rows = [row for column in card.columns for row in column]
    total = None if not rows or rows[0].cases is None else sum(row.cases or 0 for row in card.columns[0])
    schema = {
        **dict.fromkeys(("column", "bin"), pl.String),
        **dict.fromkeys(("low", "high"), pl.Float64),
        **dict.fromkeys(_points_names(card), pl.Int64 if card.whole else pl.Float64),
        "cases": pl.Int64,
        **{f"share_{name}": pl.Float64 for name in classes},
        **dict.fromkeys(("woe", "iv"), pl.Float64),
        **dict.fromkeys(("fixed_points", "decision"), pl.String),
    }
    no_shares = (None,) * len(classes)
    base = (BASE, None, None, None, *card.base, total, *no_shares, None, None, None, "; ".join(figures.lines))
    bins = (
        (x.column, x.bin, x.low, x.high, *x.points, x.cases, *(x.shares or no_shares), x.woe, x.iv, None, None)
        for x in rows
    )
    return pl.DataFrame([base, *bins], schema, orient="row")


def _points_names(card: PointsCard) -> list[str]:
    return ["points"] if card.favoured is not None else [f"points_{name}" for name in card.policy.table.classes]


def _points(card: PointsCard, points: float) -> str:
    return f"{points:.0f}" if card.whole else f"{points:.2f}"


def points_span(card: PointsCard, cutoff: Cutoff) -> str:
    if cutoff.high is None:
        return "any" if cutoff.low is None else f"{_points(card, cutoff.low)} or more"
    if cutoff.low is None:
        return f"under {_points(card, cutoff.high)}"
    return f"{_points(card, cutoff.low)} to {_points(card, cutoff.high - card.whole)}"


def by_bin(rows: Sequence[CardRow]) -> list[list[CardRow]]:
    """One column's rows. Categories with the same points come together, in order of points."""
    groups: dict[tuple[float, ...], list[CardRow]] = {}
    for row in sorted((row for row in rows if row.is_category), key=lambda row: row.points):
        groups.setdefault(row.points, []).append(row)
    return [*groups.values(), *([row] for row in rows if not row.is_category)]


def _grouped(rows: Sequence[CardRow]) -> Iterator[CardRow]:
    """As many categories to a row as fit."""
    for members in by_bin(rows):
        while members:
            widths = np.cumsum([len(row.bin) + 2 for row in members[:_WIDEST_GROUP]])
            fitting = max(1, int((widths <= _WIDEST_GROUP).sum()))
            yield joined_rows(members[:fitting])
            members = members[fitting:]


def joined_rows(members: Sequence[CardRow]) -> CardRow:
    name = ", ".join(f'"{row.bin}"' if row.is_category and "," in row.bin else row.bin for row in members)
    cases = None if members[0].cases is None else sum(row.cases or 0 for row in members)
    known = [(row.shares, row.cases or 0) for row in members if row.shares]
    # Rare categories keep no shares, so a group has some only if the others are nearly all of it.
    enough = known and sum(size for _, size in known) >= 0.9 * (cases or 0)
    shares = tuple(np.average([x for x, _ in known], 0, [size for _, size in known])) if enough else None
    iv = None if members[0].iv is None else sum(row.iv or 0 for row in members)
    return replace(members[0], bin=name, cases=cases, shares=shares, iv=iv)
