"""The sections that pages of several kinds share."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from gainwise._base.errors import quoted
from gainwise._base.text import file_name, number, percent
from gainwise._core.gains import GainTable
from gainwise._core.limit_report import LimitReport
from gainwise._evaluation.breakdown import Breakdown
from gainwise._evaluation.regions import RegionFigures
from gainwise._evaluation.roc.area import Auc
from gainwise._evaluation.roc.curves import CurveSet
from gainwise._report.blocks import Block, Grid
from gainwise._report.charts.roc import draw_cost, draw_roc
from gainwise._report.html.figures import figure
from gainwise._report.html.parts import Bullets, Caption, Item, Panel, Section, Shaded, Width
from gainwise._report.text.breakdown import segment_blocks, swap_blocks
from gainwise._report.text.confusion import Confusion, confusion_grid, rates_of
from gainwise._report.text.frontier import plot_frontier
from gainwise._report.text.policy import gains_grid, override_grids, range_blocks, stated_limits_grid
from gainwise._report.text.regions import plot_regions, regions_grid
from gainwise._rule.frontier import FrontierFigures

# Larger tables would break the page's size limit, and nobody reads them on a page.
_MOST_CELLS = 5_000
_MOST_COLUMNS_IN_HALF = 5
_MOST_ACTIONS_IN_HALF = 3


def stakes_section(table: GainTable, confusion: Confusion | None, counts: Confusion | None = None) -> Section:
    lead = f"What each action {table.verb} in each true class"
    lead += ", and which action each class gets." if confusion else "."
    if table.constants.size > _MOST_CELLS:
        large = f"With {len(table.classes)} classes and {len(table.actions)} actions, the tables are too large to show."
        return Section("Stakes", "What is at stake", f"{large} The output of --json holds the confusion matrix.")
    half = len(table.actions) <= _MOST_ACTIONS_IN_HALF and confusion is not None
    width: Width = "half" if half else "full"
    panels = [Panel(f"{table.sense.capitalize()} table", [gains_grid(table)], width)]
    if confusion is not None:
        panels.append(Panel("Who gets what", _confusion_items(table, confusion, counts), width))
    return Section("Stakes", "What is at stake", lead, panels)


def _confusion_items(table: GainTable, confusion: Confusion, counts: Confusion | None) -> list[Item]:
    grid, caption = confusion_grid(table, confusion, counts)
    return [Shaded(grid, [[*row, 0] for row in rates_of(confusion)]), Caption(caption)]


def source_of(table: GainTable) -> list[tuple[str, str]]:
    """The table's file, if it came from one."""
    if table.source == f"the {table.sense} table":
        return []
    return [(f"{table.sense.capitalize()} table", file_name(table.source))]


def table_panel(grid: Grid) -> Panel:
    most = _MOST_CELLS // len(grid.header)
    rest = [Caption(f"The first {most:,} of {len(grid.rows):,} rows; --json has them all.")] * (len(grid.rows) > most)
    items: list[Item] = [Grid("", grid.header, grid.rows[:most]), *rest]
    return Panel(grid.title, items, "half" if len(grid.header) <= _MOST_COLUMNS_IN_HALF else "full")


def regions_section(regions: RegionFigures, table: GainTable) -> Section:
    lead = f"The rule weighs how likely each class is, then takes the action with {regions._aim}."
    if len(table.classes) == 3:
        key = "Each point is three probabilities: the nearer a corner, the likelier that class."
        height = 2.4
    else:
        key = "Each colour is a range of probability in which an action is taken."
        height = 0.6 * len(regions._strips)
    chart = figure(partial(plot_regions, regions), " ".join([key, *regions.notes]), height=height)
    grid = regions_grid(regions)
    panels = [Panel("", [chart]), *([table_panel(grid)] if grid.rows else [])]
    return Section("Boundaries", "Where each action is taken", lead, panels)


def area_interval(auc: Auc, digits: int) -> str:
    return "undefined" if auc.low is None or auc.high is None else f"{auc.low:.{digits}f} to {auc.high:.{digits}f}"


def roc_panel(analysis: CurveSet, title: str = "ROC curve", height: float = 2.8) -> Panel:
    caption = (
        f"Each point is a threshold: the share of {quoted(analysis.study.positive)} cases that it finds, against the "
        "share of the others that it flags. Nearer the top left is better. Whatever the costs, the best threshold is "
        "a corner of the thin line, the hull."
    )
    caption += " Large dots mark the rule's actions." * bool(analysis.curves[0]._marks)
    return Panel(title, [figure(partial(draw_roc, analysis.curves), caption, height=height)])


def cost_panel(analysis: CurveSet) -> Panel:
    caption = "Lower is better. It shows what the best threshold costs as a miss grows dearer or likelier."
    return Panel("Cost curve", [figure(partial(draw_cost, analysis.study.shares, analysis.costs), caption, height=2.5)])


def limits_section(report: LimitReport, frontiers: Sequence[FrontierFigures] = ()) -> Section:
    rows = [[use.limit.sentence, percent(use.used), number(use.price)] for use in report.uses]
    panels = [Panel("", [Grid("", ["limit", "used", "price"], rows)])] if rows else []
    lead = "A limit's price is what allowing one more case would be worth. At a price of 0 it costs nothing."
    if any(use.limit.parts for use in report.uses):
        lead = "A limit's price is what loosening it would be worth. At a price of 0 it costs nothing."
        panels = [Panel("", [replace(stated_limits_grid(report), title="")], "full")]
    panels += [
        *full_panels(override_grids(report)),
        *(
            [Panel("", [Bullets(report.sentences)], "full" if report.overrides or len(rows) > 2 else "half")]
            if report.sentences
            else []
        ),
    ]
    name = "Policy" if report.overrides or report.ranges else "Limits"
    return Section(
        name,
        name,
        lead if rows else "",
        [*panels, *map(_frontier_panel, frontiers), *full_panels(range_blocks(report))],
    )


def _frontier_panel(frontier: FrontierFigures) -> Panel:
    caption = (
        "What the probabilities expect as this limit moves and any others stay. The dotted line is today's limit. "
        "Where the curve is flat, the limit costs nothing. No outcomes have checked these figures."
    )
    return Panel(f"Moving {frontier._limit.text}", [figure(partial(plot_frontier, frontier), caption, height=1.7)])


def breakdown_sections(breakdown: Breakdown, table: GainTable, versus: str | None) -> list[Section]:
    found = {
        ("Swaps", "Who is treated differently"): swap_blocks(breakdown.swaps, table, versus),
        ("Groups", "How it treats each group"): segment_blocks(breakdown, table),
    }
    return [Section(*names, "", full_panels(blocks)) for names, blocks in found.items() if blocks]


def full_panels(blocks: Sequence[Block]) -> list[Panel]:
    return [
        Panel(block.title, [replace(block, title="")], "full")
        if isinstance(block, Grid)
        else Panel("", [block], "full")
        for block in blocks
    ]
