"""What monitoring found, in sentences, small tables and a chart."""

import numpy as np
from matplotlib.axes import Axes as Axes

from gainwise._base.text import counted, number, percent
from gainwise._core.limit_report import LimitReport
from gainwise._evaluation.intervals import Interval
from gainwise._monitoring.monitor import MonitorFigures
from gainwise._report.blocks import Block, Grid
from gainwise._report.charts.style import COLOURS, GUIDE, axes, legend, plain, tint
from gainwise._report.text.breakdown import ranged, segment_blocks
from gainwise._report.text.evaluation import discrimination_sentences, span, stability_sentences
from gainwise._report.text.policy import limit_blocks

ASSUMPTION = "P(class | measurement) has not changed: cases that look alike turn out as they did in training"
_MOST_COLUMNS = 15
_MOST_ACTIONS = 8
_MOST_TICKS = 4


def monitoring_blocks(found: MonitorFigures) -> list[Block]:
    whole = found._whole
    alarms = [f"{at}. {alarm.text}" for at, alarm in enumerate(whole.alarms, start=1)]
    return [
        f"{headline(found)}. {reach(found)}".strip(),
        *alarms,
        *gain_sentences(found),
        *period_grids(found),
        actions_grid(found),
        *limit_blocks(LimitReport(whole.limits)),
        columns_grid(found),
        *segment_blocks(whole.breakdown, found._rule.table),
    ]


def headline(found: MonitorFigures) -> str:
    alarms = found._whole.alarms
    cases = counted(found._whole.cases, "case")
    return f"{counted(len(alarms), 'alarm')} on {cases}" if alarms else f"No alarm on {cases}"


def reach(found: MonitorFigures) -> str:
    """What the headline does not mean."""
    whole = found._whole
    sentences = []
    if whole.outcomes is None:
        sentences.append("Without outcomes, a change in how cases turn out cannot be seen.")
    elif whole.outcomes.unknown_outcomes:
        sentences.append(f"What was delivered is known for only {whole.outcomes.cases:,} of them.")
    if any(alarm._blames_feed for alarm in whole.alarms):
        cost = whole.feed_cost
        priced = f", at a cost of about {number(cost, 2)} a case, or {number(cost * whole.cases, 2)} in all" * (
            cost > 0
        )
        when = "" if found._periods else " To see when it began, add --time."
        broken = "Where it is broken, the gains are unreliable and other alarms are held back."
        sentences.insert(0, f"The feed is broken{priced}. {broken}{when}")
    return " ".join(sentences)


def gain_sentences(found: MonitorFigures) -> list[str]:
    whole = found._whole
    table = found._rule.table
    validation = found._rule.validation
    estimate = whole.estimated_gain
    known = whole.outcomes
    sentences = []
    if known is not None and known.promised_gain is not None:
        sentences.append(
            f"On {counted(known.cases, 'case')} with outcomes, the rule {table.earns(known.gain.value)} a case (95% "
            f"interval {span(known.gain, table)}); "
            f"its probabilities promised {number(table.in_sense(known.promised_gain))}."
        )
        if known.calibration and known.calibration.gain_lost._side > 0:
            sentences[0] += f" Recalibrating them is worth {known.calibration.gain_lost} a case."
    before = f" In validation it was {number(table.in_sense(validation.gain.value))}." if validation else ""
    sentences.append(
        f"By its own probabilities, the rule {table.earns(estimate.value)} a case here (95% interval "
        f"{span(estimate, table)}).{before} That estimate assumes that {ASSUMPTION}."
    )
    ranking = [
        *discrimination_sentences(known.discrimination if known else None),
        *stability_sentences(whole.score_psi),
    ]
    return [*sentences, *[" ".join(ranking)] * bool(ranking)]


def actions_grid(found: MonitorFigures) -> Grid:
    table = found._rule.table
    validation = found._rule.validation
    rows = [[action, percent(share)] for action, share in zip(table.actions, found._whole.actions, strict=True)]
    if validation is not None:
        rows = [[*row, percent(share)] for row, share in zip(rows, validation._shares.sum(axis=0), strict=True)]
    return Grid("Actions", ["action", "now", "in validation"][: len(rows[0])], rows)


def columns_grid(found: MonitorFigures, most: int | None = _MOST_COLUMNS) -> Grid:
    ranked = sorted(found._whole.columns.items(), key=lambda item: -item[1].psi)
    rows = [
        [name, f"{column.psi:.3f}", percent(column.missing), percent(column.outside)] for name, column in ranked[:most]
    ]
    some = f"The {len(rows)} of {len(ranked):,} columns that moved most" if len(rows) < len(ranked) else "Columns"
    return Grid(some, ["column", "PSI", "missing", "outside training"], rows)


def period_grids(found: MonitorFigures) -> list[Grid]:
    table = found._rule.table
    delivered = found._whole.outcomes is not None
    actions = table.actions[:_MOST_ACTIONS]
    scored = found._whole.score_psi is not None
    ranked = bool(found._whole.outcomes and found._whole.outcomes.discrimination)
    rows = []
    for name, period in found._periods.items():
        if period is None:
            rows.append([name, "0", *["-"] * (1 + delivered + ranked + scored + len(actions)), ""])
            continue
        blamed = ", ".join(dict.fromkeys(alarm.column or alarm.kind for alarm in period.alarms))
        gains = [
            ranged(period.estimated_gain, table),
            *[ranged(period.outcomes.gain if period.outcomes else None, table)] * delivered,
        ]
        ranking = period.outcomes and period.outcomes.discrimination
        gains += [
            *[f"{ranking.gini.value:.3f}" if ranking else "-"] * ranked,
            *[f"{period.score_psi or 0:.3f}"] * scored,
        ]
        rows.append([name, f"{period.cases:,}", *gains, *map(percent, period.actions[: len(actions)]), blamed])
    header = [
        "period",
        "cases",
        f"estimated {table.sense}",
        *["delivered"] * delivered,
        *["Gini"] * ranked,
        *["score PSI"] * scored,
        *actions,
        "alarms",
    ]
    return [Grid("By period, with 95% intervals", header, rows)] if rows else []


def plot_monitoring(found: MonitorFigures, ax: Axes | None) -> Axes:
    ax = axes(ax)
    table = found._rule.table
    periods = found._periods or {"all cases": found._whole}
    series: dict[str, list[Interval | None]] = {
        "estimated": [period.estimated_gain if period else None for period in periods.values()],
        "delivered": [period.outcomes.gain if period and period.outcomes else None for period in periods.values()],
    }
    for at, (name, intervals) in enumerate(series.items()):
        points = [(x + 0.15 * at, interval) for x, interval in enumerate(intervals) if interval is not None]
        for x, estimate in points:
            if estimate.low is not None and estimate.high is not None:
                ax.plot(
                    [x, x], [table.in_sense(estimate.low), table.in_sense(estimate.high)], color=COLOURS[at], alpha=0.5
                )
        if points:
            places, values = zip(*((x, table.in_sense(estimate.value)) for x, estimate in points), strict=True)
            ax.plot(places, values, "os"[at], color=COLOURS[at], markersize=4, label=name)
    if validation := found._rule.validation:
        ax.axhline(
            table.in_sense(validation.gain.value), color=GUIDE, linewidth=1, linestyle=":", label="in validation"
        )
    ax.set(ylabel=f"{table.sense.capitalize()} per case", xlim=(-0.5, len(periods) - 0.35))
    return _by_period(ax, list(periods))


def plot_actions(found: MonitorFigures, ax: Axes | None) -> Axes:
    from matplotlib.ticker import PercentFormatter

    ax = axes(ax)
    actions = found._rule.table.actions
    shares = np.array([period.actions if period else [0] * len(actions) for period in found._periods.values()]).T
    for at, (action, heights, top) in enumerate(zip(actions, shares, shares.cumsum(axis=0), strict=True)):
        label = plain(action) if at < _MOST_ACTIONS else None
        ax.bar(range(len(heights)), heights, 0.85, top - heights, color=tint(at) if label else GUIDE, label=label)
    ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.set(ylabel="Share of cases", ylim=(0, 1))
    return _by_period(ax, list(found._periods))


def _by_period(ax: Axes, periods: list[str]) -> Axes:
    step = -(-len(periods) // (_MOST_TICKS - (len(periods[0]) > 8)))
    ax.set_xticks(range(0, len(periods), step), periods[::step])
    legend(ax)
    return ax
