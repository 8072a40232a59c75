"""Whether probabilities mean what they say, as a verdict and a chart."""

from typing import Any

import numpy as np

from gainwise._base.errors import quoted
from gainwise._base.text import percent
from gainwise._core.labels import Label
from gainwise._evaluation.calibration import CalibrationFigures, ReliabilityPoint
from gainwise._evaluation.findings import EvaluationFigures
from gainwise._report.charts.style import COLOURS, GUIDE, MARKERS, Axes, axes, colour, legend, plain, wrapped
from gainwise._report.text.money import priced

_MOST_NAMED = 7


def calibration_verdict(evaluation: EvaluationFigures) -> str:
    """One verdict from two tests: of each band's outcomes, and of the gain against what was promised."""
    calibration = evaluation.calibration
    gain = evaluation._known_gain
    promised = evaluation.promised_gain
    if calibration is None or promised is None:
        return ""
    lost = calibration.gain_lost
    cost = "Correcting them would not clearly choose better actions."
    if lost._side > 0:
        cost = f"Correcting them is worth {priced(lost, evaluation._setting.table)} a case."
    if off := calibration._off:
        return (
            f"The probabilities are off by more than chance: of {off[0].cases:,} cases whose chance of "
            f"{quoted(off[0].true_class)} was put at {percent(off[0].predicted)}, it was {percent(off[0].observed)}. "
            f"{cost}"
        )
    if gain.low is None or gain.high is None:
        return "There are too few cases to tell whether the probabilities hold."
    if not gain.low <= promised <= gain.high:
        way = "hopeful" if promised > gain.high else "gloomy"
        return f"The probabilities are too {way}, so go by the delivered figure. {cost}"
    if lost._side > 0:
        return f"The probabilities are off by more than chance. {cost}"
    return "The outcomes agree with the probabilities, within chance."


def plot_reliability(calibration: CalibrationFigures, ax: Axes | None) -> Axes:
    from matplotlib.ticker import PercentFormatter

    curves: dict[Label, list[ReliabilityPoint]] = {}
    for point in calibration.reliability:
        curves.setdefault(point.true_class, []).append(point)
    ax = axes(ax)
    ax.plot([0, 1], [0, 1], color=GUIDE, linewidth=1, linestyle=":")
    ax.set(xlabel="Predicted probability", ylabel="Observed share")
    if len(curves) == 2:
        # One curve mirrors the other, so the class that is usually the less likely one says it all.
        name = min(curves, key=lambda key: np.mean([point.predicted for point in curves[key]]))
        _draw(ax, curves[name], marker="o", color=COLOURS[0])
        ax.set_xlabel(wrapped(f"Predicted probability of {name}", 36))
    elif len(curves) > _MOST_NAMED:
        label = f"bands of all {len(curves)} classes"
        _draw(ax, list(calibration.reliability), marker="o", color=COLOURS[0], alpha=0.4, linestyle="", label=label)
    else:
        for at, (name, curve) in enumerate(curves.items()):
            _draw(ax, curve, marker=MARKERS[at], color=colour(at), linewidth=1, label=plain(name))
    legend(ax)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def _draw(ax: Axes, points: list[ReliabilityPoint], **style: Any) -> None:
    ax.plot([point.predicted for point in points], [point.observed for point in points], markersize=4, **style)
    if bars := [(point.predicted, interval.low, interval.high) for point in points if (interval := point._interval())]:
        ax.vlines(*np.array(bars).T, color=style["color"], alpha=0.4, linewidth=1.2)
