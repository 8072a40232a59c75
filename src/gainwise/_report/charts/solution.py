"""Charts of a solution: its ROC curve, and normal classes with the boundaries between actions."""

import numpy as np

from gainwise._report.charts.roc import draw_marks
from gainwise._report.charts.style import (
    ACROSS,
    COLOURS,
    GUIDE,
    INK,
    LINE_STYLES,
    Axes,
    axes,
    legend,
    plain,
    tint,
    wrapped,
)
from gainwise._stated.solution import SolutionFigures

_MOST_DOTS = 40
_MOST_MARKS = 3
_SHOWN = 3.5  # standard deviations


def draw_stated_roc(solution: SolutionFigures, ax: Axes | None) -> Axes:
    ax = axes(ax)
    points = solution.roc or []
    (first, second) = solution._problem.table.classes
    alarms, misses = np.array([(p.false_positive_rate, p.false_negative_rate) for p in points], dtype=np.float64).T
    corners = not solution.approximation and bool(solution.rule) and len(points) <= _MOST_DOTS
    ax.plot([0, 1], [0, 1], color=GUIDE, linewidth=1, linestyle=":")
    ax.plot(alarms, 1 - misses, color=COLOURS[0], marker="o" if corners else "", markersize=4)
    hits, wrong = ({a: float(rate) for a, rate in solution.class_rates[name].items()} for name in (first, second))
    # The action whose cases are most often of the first class, then that and the next one, and so on.
    ladder = sorted((a for a in hits if hits[a] + wrong[a]), key=lambda a: wrong[a] / (hits[a] + wrong[a]))
    flagged = [ladder[:step] for step in range(1, min(len(ladder), _MOST_MARKS + 1))]
    draw_marks(ax, [(" or ".join(map(str, x)), sum(wrong[a] for a in x), sum(hits[a] for a in x)) for x in flagged])
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    ax.set(xlabel=wrapped(f"Share of {second} flagged", ACROSS), ylabel=wrapped(f"Share of {first} flagged", 32))
    return ax


def draw_densities(solution: SolutionFigures, ax: Axes | None) -> Axes:
    ax = axes(ax)
    problem = solution._problem
    boundaries = solution.boundaries or []
    table = problem.table
    test = problem.evidence.normal[0]
    means, deviations = (np.array(x, dtype=np.float64) for x in (test.means, test.deviations))
    x = np.sort((means[:, None] + deviations[:, None] * np.linspace(-_SHOWN, _SHOWN, 101)).ravel())
    x = np.union1d(x, np.linspace(x[0], x[-1], 101))
    weights = problem.prior if problem.prior_known else [1] * len(means)
    for at, (name, mean, deviation) in enumerate(zip(table.classes, means, deviations, strict=True)):
        density = float(weights[at]) * np.exp(-0.5 * ((x - mean) / deviation) ** 2) / deviation
        style = LINE_STYLES[at % len(LINE_STYLES)]
        ax.plot(x, density, color=(INK, GUIDE)[at // len(LINE_STYLES) % 2], linestyle=style, label=plain(name))
    ends = np.clip([x[0], *(boundary.at for boundary in boundaries), x[-1]], x[0], x[-1])
    actions = [max(chances, key=chances.__getitem__) for chances in solution.rule.values()]
    for at, (action, low, high) in enumerate(zip(actions, ends, ends[1:], strict=False)):
        label = None if action in actions[:at] else plain(action)
        ax.axvspan(low, high, color=tint(table.actions.index(action)), alpha=0.6, linewidth=0, zorder=0, label=label)
    ax.set(xlabel=wrapped(test.name, ACROSS), xlim=(x[0], x[-1]), ylim=(0, None), yticks=[])
    ax.set_ylabel("Share of cases" if problem.prior_known else "Density")
    legend(ax)
    return ax
