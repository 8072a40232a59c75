"""Charts with one named row each: policies' gains, columns' importance, and the effect of a column's values."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector
from gainwise._report.charts.style import COLOURS, GUIDE, INK, Axes, axes, legend, wrapped

_TIMES = "\N{MULTIPLICATION SIGN}"
_DIVIDED = "\N{DIVISION SIGN}"
_PALE = "#C5CAD1"


def draw_estimates(
    bars: Sequence[tuple[str, float, str]], label: str, ax: Axes | None, *, interval: tuple[float, float] | None
) -> Axes:
    """Each bar has a name, a value and that value's text. The first stands out, and carries the interval."""
    names, values, texts = zip(*bars, strict=True)
    ax = _rows(names, label, ax)
    ax.barh(range(len(bars)), values, 0.6, color=[COLOURS[0], *[_PALE] * (len(bars) - 1)])
    ends = [max(0.0, value) for value in values]
    if interval is not None:
        ax.plot(interval, [0, 0], color=INK, linewidth=1.3, marker="|", markersize=8, markeredgewidth=1.3)
        ends[0] = max(ends[0], *interval)
    _write_beside(ax, ends, texts)
    return ax


def draw_ranking(bars: Sequence[tuple[str, float]], label: str, ax: Axes | None) -> Axes:
    names, values = zip(*bars, strict=True)
    ax = _rows(names, label, ax)
    ax.barh(range(len(bars)), values, 0.62, color=COLOURS[0])
    _write_beside(ax, values, [f"{value:.2f}" for value in values])
    return ax


def draw_odds(names: Sequence[str], log_odds: FloatVector, label: str, strongest: float, ax: Axes | None) -> Axes:
    """Bars to the right multiply the odds, and bars to the left divide them. `strongest` sets the scale."""
    ax = _rows(names, label, ax)
    ax.barh(range(len(names)), log_odds, 0.62, color=[COLOURS[int(value > 0)] for value in log_odds])
    reach = max(0.45, 1.05 * strongest)
    factor = max(step for step in (1.3, 1.5, 2, 3, 5, 10, 30, 100, 1000, 10**6) if math.log(step) <= 0.9 * reach)
    ticks = [f"{_DIVIDED}{factor:,}", "no effect", f"{_TIMES}{factor:,}"]
    ax.set_xticks([-math.log(factor), 0, math.log(factor)], ticks)
    ax.set_xlim(-reach, reach)
    return ax


def draw_evidence_grid(
    names: Sequence[str], classes: Sequence[Any], evidence: FloatMatrix, strongest: float, ax: Axes | None
) -> Axes:
    """A triangle for each value and class: up for the class, down against it, and larger the stronger."""
    ax = _rows(names, "", ax)
    sizes = 150 * (np.abs(evidence) / (strongest or 1)) ** 0.75
    for shown, marker, fill, name in (
        (evidence > 0, "^", COLOURS[1], "for"),
        (evidence < 0, "v", COLOURS[0], "against"),
    ):
        rows, columns = np.nonzero(shown)
        ax.scatter(columns, rows, sizes[shown], fill, marker=marker, linewidths=0)
        ax.scatter([], [], 50, fill, marker=marker, linewidths=0, label=f"evidence {name}")
    level = len(classes) * max(len(word) for name in classes for word in str(name).split() or [""]) <= 24
    names = [wrapped(name, 24 // len(classes) if level else 24 if len(classes) <= 4 else 100) for name in classes]
    ax.set_xticks(range(len(classes)), names, rotation=0 if level else 90)
    ax.set_xlim(-0.5, len(classes) - 0.5)
    ax.lines[0].remove()
    legend(ax)
    return ax


def _rows(names: Sequence[object], label: str, ax: Axes | None) -> Axes:
    ax = axes(ax)
    ax.set_yticks(range(len(names)), [wrapped(name) for name in names])
    ax.set(ylim=(len(names) - 0.4, -0.6), xlabel=wrapped(label, 26))
    ax.axvline(0, color=GUIDE, linewidth=0.8)
    ax.xaxis.set_major_formatter("{x:,.6g}")
    ax.locator_params(axis="x", nbins=3)
    ax.grid(axis="y", visible=False)
    ax.spines["left"].set_visible(False)
    return ax


def _write_beside(ax: Axes, ends: Sequence[float], texts: Sequence[str]) -> None:
    for row, (end, text) in enumerate(zip(ends, texts, strict=True)):
        ax.annotate(text, (end, row), (5, 0), textcoords="offset points", va="center_baseline", color=INK)
    left, right = ax.get_xlim()
    ax.set_xlim(left, right + 0.05 * max(map(len, texts)) * (right - left))
