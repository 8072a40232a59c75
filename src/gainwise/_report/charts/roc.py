"""The ROC curve and the curves that follow from it."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._evaluation.roc.curves import ScoreCurve, Tables
from gainwise._report.charts.style import COLOURS, GUIDE, LINE_STYLES, MARKERS, Axes, axes, legend, plain

Line = tuple[FloatVector, FloatVector]

_PIXELS = 1_000
_UNIT = (-0.02, 1.02)


def draw_roc(curves: Sequence[ScoreCurve], ax: Axes | None) -> Axes:
    ax = _roc_axes(ax)
    for position, curve in enumerate(curves):
        colour = _style(position)["color"]
        label = plain(f"{curve.name} (AUC {curve.auc.value:.3f})")
        line, hull, chosen = ((points.alarms, points.hits) for points in curve._lines)
        ax.plot(*_thinned(*line), label=label, **_style(position))
        ax.plot(*hull, color=colour, linewidth=0.8, alpha=0.5)
        ax.plot(*chosen, "o", color=colour, markeredgecolor="white", markersize=8, zorder=3)
    ax.plot([], [], color=GUIDE, linewidth=0.8, label="convex hull")
    if any(curve._best for curve in curves):
        ax.plot([], [], "o", color=GUIDE, label="best threshold")
    draw_marks(ax, curves[0]._marks)
    return ax


def draw_marks(ax: Axes, marks: Sequence[tuple[str, float, float]]) -> None:
    """Where a rule's actions stand, and then the legend."""
    for marker, (name, x, y) in zip(MARKERS, marks, strict=False):
        ax.plot(x, y, marker, color=COLOURS[1], markeredgecolor="white", markersize=9, zorder=4, label=plain(name))
    legend(ax)


def draw_hull(tables: Tables, ax: Axes | None) -> Axes:
    ax = _roc_axes(ax)
    _draw_each(ax, tables, "false_positive_rate", "true_positive_rate", marker="o", markersize=3)
    legend(ax)
    return ax


def draw_precision_recall(tables: Tables, ax: Axes | None) -> Axes:
    ax = axes(ax)
    # Straight lines between points would promise precision that no threshold gives.
    _draw_each(ax, tables, "recall", "precision", drawstyle="steps-pre")
    ax.axhline(next(iter(tables.values()))["precision"][-1], color=GUIDE, linewidth=1, linestyle=":", label="no score")
    ax.set(xlabel="Recall", ylabel="Precision", xlim=_UNIT, ylim=_UNIT)
    legend(ax)
    return ax


def draw_cost(shares: tuple[float, float], tables: Tables, ax: Axes | None) -> Axes:
    # The cost ratio in the middle, where flagging everybody costs the same as flagging nobody.
    ax = axes(ax)
    even_ratio = shares[1] / shares[0]
    _draw_each(ax, tables, "probability_cost", "normalised_cost")
    ax.plot([0, 0.5, 1], [0, 0.5, 0], color=GUIDE, linewidth=1, linestyle=":", label="no score")
    ax.set(xlabel="Probability cost", ylabel="Normalised expected cost", xlim=(0, 1), ylim=(0, 0.52))
    power = round(math.log10(even_ratio))
    ratios = [digit * 10.0**exponent for exponent in range(power - 2, power + 2) for digit in (1, 2, 5)]
    ticks = {at: f"{ratio:g}" for ratio in ratios if 0.06 < (at := ratio / (ratio + even_ratio)) < 0.94}
    places = list(ticks)
    ticks = {at: ticks[at] for at in (places if max(map(len, ticks.values()), default=0) < 4 else places[::2])}
    top = ax.secondary_xaxis("top")
    top.set_xticks(list(ticks), list(ticks.values()))
    top.set_xlabel("Cost of a miss, in false alarms")
    legend(ax, raised=36)
    return ax


def draw_net_benefit(tables: Tables, ax: Axes | None) -> Axes:
    ax = axes(ax)
    # If any score is no probability, all are drawn at their best thresholds, so that the lines can be compared.
    raw = any(table["net_benefit"].has_nulls() for table in tables.values())
    for position, (name, table) in enumerate(tables.items()):
        label = f"{name}, at its best threshold" if raw else name
        drawn = "best_net_benefit" if raw else "net_benefit"
        ax.plot(table["risk"], table[drawn], label=plain(label), **_style(position))
        band = table["risk"], table[f"{drawn}_low"], table[f"{drawn}_high"]
        ax.fill_between(*band, color=_style(position)["color"], alpha=0.15, linewidth=0)
    first = next(iter(tables.values()))
    ax.plot(first["risk"], first["flag_everybody"], color=GUIDE, linewidth=1, linestyle="--", label="flag everybody")
    ax.axhline(0, color=GUIDE, linewidth=1, linestyle=":", label="flag nobody")
    highest = max(table["best_net_benefit"].to_numpy().max() for table in tables.values()) or 0.01
    ax.set(xlabel="Risk at which to act", ylabel="Net benefit", ylim=(-0.2 * highest, 1.1 * highest))
    legend(ax)
    return ax


def _roc_axes(ax: Axes | None) -> Axes:
    ax = axes(ax)
    ax.plot([0, 1], [0, 1], color=GUIDE, linewidth=1, linestyle=":")
    ax.set(xlabel="False-positive rate", ylabel="True-positive rate", xlim=_UNIT, ylim=_UNIT)
    return ax


def _draw_each(ax: Axes, tables: Tables, x: str, y: str, **options: Any) -> None:
    for position, (name, table) in enumerate(tables.items()):
        points = table.drop_nulls([x, y])
        ax.plot(*_thinned(points[x].to_numpy(), points[y].to_numpy()), label=plain(name), **_style(position), **options)


def _style(position: int) -> dict[str, Any]:
    return {"color": COLOURS[position % len(COLOURS)], "linestyle": LINE_STYLES[position % len(LINE_STYLES)]}


def _thinned(x: FloatVector, y: FloatVector) -> Line:
    """Without the points that fall on the same pixel as the one before."""
    if len(x) <= _PIXELS:
        return x, y
    moved = (np.diff(np.rint(x * _PIXELS)) != 0) | (np.diff(np.rint(y * _PIXELS)) != 0)
    keep = np.r_[True, moved[:-1], True]
    return x[keep], y[keep]
