"""Segments and swaps, as small tables."""

from collections.abc import Sequence
from dataclasses import replace

from gainwise._base.errors import quoted
from gainwise._base.text import number, percent
from gainwise._core.gains import GainTable
from gainwise._evaluation.breakdown import SMALL, Breakdown, SegmentFigures, Swap
from gainwise._evaluation.intervals import Interval
from gainwise._report.blocks import Block, Grid

_MOST_ACTIONS = 8
_MOST_RATES = 9  # classes times actions
_MOST_SWAPS = 12


def ranged(interval: Interval | None, table: GainTable | None = None) -> str:
    """'1.2 (0.9 to 1.5)'; in the table's sense if one is given."""
    if interval is None:
        return "-"
    sense = table.in_sense if table else float
    if interval.low is None or interval.high is None:
        return number(sense(interval.value))
    low, high = sorted(map(sense, (interval.low, interval.high)))
    return f"{number(sense(interval.value))} ({number(low)} to {number(high)})"


def ranged_share(share: Interval | None) -> str:
    return "-" if share is None else f"{percent(share.value)} ({percent(share.low)} to {percent(share.high)})"


def segment_blocks(breakdown: Breakdown, table: GainTable) -> list[Block]:
    blocks: list[Block] = []
    for column in dict.fromkeys(segment.column for segment in breakdown.segments):
        segments = [segment for segment in breakdown.segments if segment.column == column]
        blocks += _segment_grids(column, segments, table)
        ratios = [ratio for ratio in breakdown.ratios if ratio.column == column][:_MOST_ACTIONS]
        if rows := [[table.actions[r.action], r.lowest, r.highest, ranged(r.ratio)] for r in ratios]:
            title = f"Who gets each action least, by {column}"
            title += " (the extremes of several groups differ by chance too)" if len(segments) > 2 else ""
            blocks.append(Grid(title, ["action", "least", "most", "ratio of their shares"], rows))
    if any(segment.small for segment in breakdown.segments):
        blocks.append(f"* Under {SMALL} cases: too few to judge by, and left out of the ratios.")
    return blocks


def first_segment_grids(breakdown: Breakdown, table: GainTable) -> list[Grid]:
    """For each column, the table of its segments' sizes and gains."""
    grids = []
    for column in dict.fromkeys(segment.column for segment in breakdown.segments):
        segments = [segment for segment in breakdown.segments if segment.column == column]
        grid = _segment_grids(column, [replace(x, discrimination=None) for x in segments], table)[0]
        small = f" (* marks under {SMALL} cases)" * any(segment.small for segment in segments)
        grids.append(Grid(grid.title + small, grid.header, grid.rows))
    return grids


def _segment_grids(column: str, segments: Sequence[SegmentFigures], table: GainTable) -> list[Grid]:
    names = [segment.value + " *" * segment.small for segment in segments]
    figures = {
        "cases": [f"{segment.cases:,}" for segment in segments],
        f"estimated {table.sense}": [ranged(segment.estimated_gain, table) for segment in segments],
        table.sense: [ranged(segment.gain, table) for segment in segments],
        "advantage": [ranged(segment.advantage) for segment in segments],
        "Gini": [ranged(x.discrimination.gini if x.discrimination else None) for x in segments],
    }
    shown = [(name, cells) for name, cells in figures.items() if set(cells) != {"-"}]
    for a, action in enumerate(table.actions[:_MOST_ACTIONS]):
        shown.append((str(action), [percent(segment.actions[a].value) for segment in segments]))
    rows = list(zip(names, *(cells for _, cells in shown), strict=True))
    grids = [Grid(f"By {column}, with 95% intervals", [column, *(name for name, _ in shown)], rows)]
    rates = [
        [name, true_class, *map(ranged_share, rate)]
        for name, segment in zip(names, segments, strict=True)
        for true_class, rate in zip(table.classes, segment.class_rates, strict=False)
        if rate is not None
    ]
    if rates and table.constants.size <= _MOST_RATES:
        grids.append(Grid(f"Rates by {column}: share of each class", [column, "true class", *table.actions], rates))
    return grids


def swap_blocks(swaps: Sequence[Swap] | None, table: GainTable, versus: str | None) -> list[Block]:
    if not swaps:
        return []
    unknown = any(swap.unknown_outcomes for swap in swaps)
    classes = table.classes[:_MOST_ACTIONS]
    # Of several columns in the gains, the largest is the money, and the others are rates or terms.
    exposure = sorted(swaps[0].exposure, key=lambda name: -abs(swaps[0].exposure[name]))[:1]
    rows = [
        [
            table.actions[swap.before],
            table.actions[swap.after],
            f"{swap.cases:,}",
            *[f"{swap.unknown_outcomes:,}"] * unknown,
            *(number(swap.exposure[name]) if swap.exposure else "-" for name in exposure),
            *(percent(swap.classes[c]) if swap.classes else "-" for c in range(len(classes))),
            "-" if swap.gain is None else number(swap.gain),
        ]
        for swap in swaps[:_MOST_SWAPS]
    ]
    header = [
        "from",
        "to",
        "cases",
        *["no outcome"] * unknown,
        *(f"total {name}" for name in exposure),
        *map(quoted, classes),
        "better by, each",
    ]
    some = f" (the {len(rows)} commonest moves)" if len(rows) < len(swaps) else ""
    return [Grid(f"Who is treated differently than by {versus}{some}", header, rows)]
