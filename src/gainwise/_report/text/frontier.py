"""A frontier, as a table and a chart."""

from gainwise._base.errors import quoted
from gainwise._base.text import counted, number, percent
from gainwise._report.blocks import Block, Grid
from gainwise._report.charts.style import ACROSS, COLOURS, GUIDE, Axes, axes, wrapped
from gainwise._rule.frontier import FrontierFigures


def frontier_blocks(found: FrontierFigures) -> list[Block]:
    table = found._table
    limit = found._limit
    now = found._now.gain
    rows = []
    for point in found._points:
        bound = limit.shown(point.bound) + " (now)" * (point is found._now)
        if point.gain is None or point.shares is None:
            rows.append([bound, "cannot be met", *[""] * (1 + len(table.actions))])
        else:
            same = now is None or abs(point.gain - now) <= 1e-7 * abs(now)
            change = "" if now is None else "0" if same else number(table.in_sense(point.gain - now))
            rows.append([bound, number(table.in_sense(point.gain), 4), change, *map(percent, point.shares)])
    result = "it cannot be met" if now is None else f"by its probabilities the rule {table.earns(now)} a case"
    header = ["at least" if limit.at_least else "at most", f"expected {table.sense}", "change", *table.actions]
    return [
        f"With {quoted(limit.text)} on these {counted(found.cases, 'case')}, {result}.",
        Grid("As that limit moves, and any others stay (per case)", header, rows),
    ]


def plot_frontier(found: FrontierFigures, ax: Axes | None) -> Axes:
    from matplotlib.ticker import PercentFormatter

    ax = axes(ax)
    table = found._table
    limit = found._limit
    met = [(point.bound, table.in_sense(point.gain)) for point in found._points if point.gain is not None]
    ax.plot([x for x, _ in met], [y for _, y in met], marker="o", markersize=4, color=COLOURS[0])
    ax.axvline(float(limit.level), color=GUIDE, linewidth=1, linestyle=":")
    ax.set(xlabel=wrapped(f"Bound of {limit.text}", ACROSS), ylabel=f"Expected {table.sense} per case")
    ax.locator_params(axis="x", nbins=5)
    if limit.loosest is not None:
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax
