"""Where each action is taken, as a table and a chart."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gainwise._base.arrays import FloatMatrix
from gainwise._base.text import percent
from gainwise._evaluation.regions import AmountMap, RegionFigures
from gainwise._report.blocks import Grid
from gainwise._report.charts.style import ACROSS, COLOURS, INK, MUTED, Axes, axes, legend, letters, plain, tint, wrapped

_CORNERS = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
_LETTER_POINTS = 6


def plot_regions(regions: RegionFigures, ax: Axes | None) -> Axes:
    if regions._polygons:
        return _draw_triangle(regions._polygons, regions._classes, regions._actions, ax)
    if len(regions._classes) == 2:
        strips = [(strip.case, strip.bands) for strip in regions._strips]
        return _draw_strips(strips, f"Probability of {regions._strips[0].true_class}", regions._actions, ax)
    strips = [(str(strip.true_class), strip.bands) for strip in regions._strips]
    return _draw_strips(strips, "Probability of the class", regions._actions, ax)


def regions_grid(regions: RegionFigures) -> Grid:
    strips = regions._strips
    if len(regions._classes) > 2:
        # Rounding down would claim the action for cases that do not get it.
        rows = [
            [strip.true_class, in_words(math.ceil(round(low * 1000, 6)) / 1000 if low < 0.999 else low, 1), action]
            for strip in strips
            for action, low, _ in strip.bands
        ]
        case = f", with {strips[0].case}" if regions._moved_by else ""
        return Grid(f"Where one class settles the action{case}", ["class", "probability", "action"], rows)
    ranges = [{action: in_words(low, high) for action, low, high in strip.bands} for strip in strips]
    order = dict.fromkeys([*max(ranges, key=len), *regions._actions])
    rows = [[action, *(value.get(action, "never") for value in ranges)] for action in order]
    title = f"The probability of {strips[0].true_class} at which each action is taken"
    return Grid(title, ["action", *(strip.case or "probability" for strip in strips)], rows)


def in_words(low: float, high: float) -> str:
    if low == 0:
        return "anything" if high == 1 else f"under {_edge(high)}"
    return f"over {_edge(low)}" if high == 1 else f"{_edge(low)} to {_edge(high)}"


def _edge(probability: float) -> str:
    """A threshold close to 0 or 1 gets the digits that it needs, since "under <0.001%" cannot be acted on."""
    if (usual := percent(probability))[0] not in "<>":
        return usual
    distance = 100 * min(probability, 1 - probability)
    return f"{100 * probability:.{min(12, 1 - int(np.floor(np.log10(distance))))}f}%"


def plot_map(regions: RegionFigures, chart: AmountMap, ax: Axes | None) -> Axes:
    from matplotlib.ticker import LogLocator, PercentFormatter

    ax = axes(ax)
    amounts = [strip.amounts[chart.column] for strip in chart.strips]
    bands = [{action: ends for action, *ends in strip.bands} for strip in chart.strips]
    for position, action in enumerate(regions._actions):
        low, high = np.array([band.get(action, [np.nan] * 2) for band in bands]).T
        if not np.isnan(low).all():
            # Each strip reaches to the next, so that an action which begins between two leaves no gap.
            ends = np.repeat([*amounts, amounts[-1]], 2)[1:-1], low.repeat(2), high.repeat(2)
            ax.fill_between(*ends, color=tint(position), linewidth=0, label=plain(action))
    if chart.logarithmic:
        ax.set_xscale("log")
        decades = np.log10(amounts[-1] / amounts[0])
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 2 else (1,), numticks=5))
        ax.minorticks_off()
    else:
        ax.locator_params(axis="x", nbins=4)
    # The top of the scale is spent on the boundaries, not on the last action.
    cuts = [0.0, *(low for strip in chart.strips for _, low, _ in strip.bands)]
    ax.set(xlim=(amounts[0], amounts[-1]), ylim=(0, min(1, 1.5 * max(cuts)) or 1))
    ax.set(xlabel=wrapped(chart.column, ACROSS), ylabel=wrapped(f"Probability of {chart.strips[0].true_class}", 24))
    ax.xaxis.set_major_formatter("{x:,.10g}")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.set_axisbelow(False)
    ax.grid(color="white", alpha=0.6)
    legend(ax)
    return ax


def _draw_strips(
    strips: Sequence[tuple[str, Sequence[tuple[Any, float, float]]]],
    label: str,
    actions: Sequence[Any],
    ax: Axes | None,
) -> Axes:
    """Each strip has a title and its bands: action, from, to."""
    from matplotlib.ticker import PercentFormatter

    ax = axes(ax)
    titles = [wrapped(title, 16) for title, _ in strips]
    beside = max(letters(line) for title in titles for line in title.split("\n"))
    room = ax.bbox.width / 0.8 / ax.figure.dpi * 72 / _LETTER_POINTS - beside - 6
    named = set()
    for row, (_, bands) in enumerate(strips):
        last_cut = -1.0
        for action, low, high in bands:
            fits = (high - low) * room >= letters(action)
            entry = None if action in named or (fits and len(actions) > len(COLOURS)) else plain(action)
            fill = tint(actions.index(action))
            ax.barh(row, high - low, 0.48, low, color=fill, edgecolor="white", linewidth=1.5, label=entry)
            named |= {action} if entry else set()
            if fits:
                ax.text((low + high) / 2, row, plain(action), ha="center", va="center_baseline", color=INK)
            if low > 0 and (low - last_cut) * room > 7:
                ax.text(low, row - 0.27, percent(low), ha="center", va="bottom", color=INK)
                last_cut = low
    ax.set(xlim=(0, 1), ylim=(len(strips) - 0.6, -0.65), xlabel=wrapped(label, 30))
    ax.set_yticks(range(len(strips)), titles)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.grid(visible=False)
    ax.spines["left"].set_visible(False)
    ax.locator_params(axis="x", nbins=4)
    legend(ax)
    return ax


def _draw_triangle(
    polygons: Mapping[Any, FloatMatrix], classes: Sequence[Any], actions: Sequence[Any], ax: Axes | None
) -> Axes:
    """`polygons` holds each action's corners, as the three classes' probabilities."""
    ax = axes(ax)
    for action, corners in polygons.items():
        points = corners @ _CORNERS
        ax.fill(*points.T, facecolor=tint(actions.index(action)), edgecolor="white", lw=1.5, label=plain(action))
    for name, (x, y) in zip(classes, _CORNERS, strict=True):
        # Offsets in points, so that the names' room does not depend on the plot's height.
        place: dict[str, Any] = {"xytext": (0, 3), "va": "bottom"} if y else {"xytext": (0, -4), "va": "top"}
        text = wrapped(f"surely {name}", ACROSS if y else 20)
        ax.annotate(text, (0.1 + 0.8 * x, y), textcoords="offset points", ha="center", color=MUTED, **place)
    ax.set(xlim=(-0.25, 1.25), ylim=(0, _CORNERS[2, 1]))
    legend(ax, raised=6 + 13 * len(wrapped(f"surely {classes[2]}", ACROSS).splitlines()))
    ax.set_axis_off()
    return ax
