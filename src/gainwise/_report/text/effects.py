"""An evaluation in which the action changes the outcome, in words, tables and charts."""

from typing import Any

from gainwise._base.errors import listed, quoted
from gainwise._base.text import number, percent
from gainwise._core.gains import GainTable
from gainwise._evaluation.effects import EffectFigures
from gainwise._evaluation.findings import EvaluationFigures
from gainwise._evaluation.intervals import Interval
from gainwise._report.blocks import Grid
from gainwise._report.charts.style import ACROSS, GUIDE, MARKERS, Axes, axes, colour, legend, plain, wrapped
from gainwise._report.text.breakdown import ranged
from gainwise._report.text.money import priced

_NEARLY_ALL = 0.995


def design_sentence(effects: EffectFigures) -> str:
    """What the figures assume of how past actions were chosen."""
    design = effects.design
    if design.basis == "followed":
        return (
            "Every case got the rule's own action, so these cases cannot show what another would have earned. "
            "To learn that, decide with --explore."
        )
    if design.basis == "stated":
        return "The figures assume that each action was drawn with the stated propensity."
    if design.basis == "random":
        text = "The past actions look random, since no column predicts them. If they were not drawn at random, the"
    else:
        text = f"The past actions were not random: they depend on {listed(map(quoted, design.columns))}. The"
    text += " figures assume that nothing outside the columns swayed both the action and the outcome."
    if (factor := effects.hidden_cause) is not None:
        text += (
            f" A hidden cause that changed the odds of an action {number(factor, 2)} times could undo the lead over "
            "what was done."
        )
    return text


def single_sentence(evaluation: EvaluationFigures, effects: EffectFigures) -> str:
    setting = evaluation._setting
    single = evaluation.best_single_action
    a = setting.table.actions.index(single.action)
    lead = effects.leads[a]
    start = (
        f"The best single action{setting.single_scope}, {everyone(setting.table, effects, a)}, "
        f"{setting.table.earns(single.gain)}."
    )
    if not (lead.value or lead.low or lead.high):
        return f"{start} The rule does just that."
    verdict = {
        1: "The rule beats it by",
        0: "These cases cannot tell the rule from it: the lead is",
        -1: "The rule's lead over it is",
    }
    return f"{start} {verdict[lead._side]} {priced(lead, setting.table)}."


def everyone(table: GainTable, effects: EffectFigures, action: int) -> str:
    return (
        f"{quoted(table.actions[action])} "
        f"{'for everyone' if effects.tried[action] > _NEARLY_ALL else 'wherever it was tried'}"
    )


def actions_grid(evaluation: EvaluationFigures, effects: EffectFigures) -> Grid:
    table = evaluation._setting.table
    shares = evaluation._shares.sum(axis=0)
    rows = [
        [
            name,
            percent(shares[a]),
            number(table.in_sense(evaluation.gain.value - effects.leads[a].value)) if effects.tried[a] else "-",
            ranged(effects.effects[a - 1]) if a else "-",
            percent(effects.tried[a]),
        ]
        for a, name in enumerate(table.actions)
    ]
    is_whole = min(effects.tried) > _NEARLY_ALL
    header = [
        "action",
        "the rule gives it to",
        f"{table.sense} if {'all get it' if is_whole else 'given wherever tried'}",
        f"better than {table.actions[0]} by{'' if is_whole else ', where both were'}",
        "tried for",
    ]
    shown = 2 if not evaluation._compares else 4 if is_whole else 5
    title = "Each action" + ", per case, with 95% intervals" * evaluation._compares
    return Grid(title, header[:shown], [row[:shown] for row in rows])


def bands_grid(table: GainTable, effects: EffectFigures) -> Grid:
    rows = [[table.actions[x.action], f"{x.cases:,}", number(x.predicted), ranged(x.observed)] for x in effects.bands]
    return Grid(
        f"Effect against {quoted(table.actions[0])}, by band of predicted effect",
        ["action", "cases", "predicted", "observed"],
        rows,
    )


def plot_curve(table: GainTable, effects: EffectFigures, now: float, ax: Axes | None) -> Axes:
    """`now` is the share that the rule treats."""
    from matplotlib.ticker import PercentFormatter

    ax = axes(ax)
    points = [(0.0, Interval(0, 0, 0)), *effects.curve]
    shares = [share for share, _ in points]
    lows, highs = zip(*(_ends(lead) for _, lead in points), strict=True)
    ax.fill_between(shares, lows, highs, color=colour(0), alpha=0.15, linewidth=0)
    ax.plot(shares, [lead.value for _, lead in points], color=colour(0))
    ax.axhline(0, color=GUIDE, linewidth=0.8)
    ax.axvline(now, color=GUIDE, linewidth=1, linestyle=":")
    ax.set(
        xlabel=wrapped(f"Share that gets another action than {table.actions[0]}", ACROSS), ylabel="Better by, per case"
    )
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    return ax


def plot_bands(table: GainTable, effects: EffectFigures, ax: Axes | None) -> Axes:
    ax = axes(ax)
    for a in dict.fromkeys(band.action for band in effects.bands):
        bands = [band for band in effects.bands if band.action == a]
        predicted = [band.predicted for band in bands]
        ax.vlines(
            predicted, *zip(*(_ends(band.observed) for band in bands), strict=True), color=colour(a - 1), linewidth=1
        )
        style: dict[str, Any] = {
            "marker": MARKERS[(a - 1) % len(MARKERS)],
            "color": colour(a - 1),
            "label": plain(table.actions[a]),
        }
        ax.plot(predicted, [band.observed.value for band in bands], linestyle="", **style)
    ends = [min(band.predicted for band in effects.bands), max(band.predicted for band in effects.bands)]
    ax.plot(ends, ends, color=GUIDE, linewidth=1, linestyle=":")
    ax.set(xlabel="Predicted effect", ylabel="Observed effect")
    ax.locator_params(nbins=5)
    legend(ax)
    return ax


def _ends(interval: Interval) -> tuple[float, float]:
    return (
        interval.value if interval.low is None else interval.low,
        interval.value if interval.high is None else interval.high,
    )
