"""What monitoring found, in sentences, small tables and a chart."""

from typing import Any

import numpy as np

from gainwise._base.errors import listed, quoted
from gainwise._base.text import counted, number, percent
from gainwise._core.limit_report import LimitReport
from gainwise._evaluation.intervals import Interval
from gainwise._monitoring.monitor import MonitorFigures
from gainwise._report.blocks import Block, Grid
from gainwise._report.charts.style import COLOURS, GUIDE, INK, Axes, axes, legend, plain, tint
from gainwise._report.text.breakdown import first_segment_grids, ranged, segment_blocks
from gainwise._report.text.evaluation import discrimination_sentences, span, stability_sentences
from gainwise._report.text.policy import limit_blocks

ASSUMPTION = "P(class | measurement) has not changed: cases that look alike turn out as they did in training"
_MOST_COLUMNS = 15
_MOST_ACTIONS = 8
_MOST_TICKS = 4
_MOST_BRIEF = 8  # periods
_MOST_ALARMS = 3


def monitoring_brief(found: MonitorFigures) -> list[Block]:
    """One screen: the alarms, and the gain in each period or else the actions."""
    whole = found._whole
    further = [f"There are {len(whole.alarms) - _MOST_ALARMS:,} more."] * (len(whole.alarms) > _MOST_ALARMS)
    alarms = [*_alarm_blocks(found)[: 1 + _MOST_ALARMS], *further]
    asked = first_segment_grids(whole.breakdown, found._rule.table)
    if found._periods:
        return [*alarms, _latest_periods(found), f"The estimate assumes that {ASSUMPTION}.", *asked]
    if _is_broken(found):
        return alarms
    return [*alarms, gain_sentences(found)[0], *(asked or [actions_grid(found)])]


def _is_broken(found: MonitorFigures) -> bool:
    return any(alarm._blames_feed for alarm in found._whole.alarms)


def _latest_periods(found: MonitorFigures) -> Grid:
    """With only each period's cases, gains and alarms."""
    (grid,) = period_grids(found)
    header, *rows = ([*row[: 3 + bool(found._whole.outcomes)], row[-1]] for row in (grid.header, *grid.rows))
    shown = [*(row for row in rows[:-_MOST_BRIEF] if row[-1]), *rows[-_MOST_BRIEF:]]
    return Grid(grid.title + " (the latest, and those with alarms)" * (len(shown) < len(rows)), header, shown)


def _alarm_blocks(found: MonitorFigures) -> list[Block]:
    alarms = [f"{at}. {alarm.text}" for at, alarm in enumerate(found._whole.alarms, start=1)]
    return [f"{headline(found)}. {reach(found)}".strip(), *alarms]


def monitoring_blocks(found: MonitorFigures) -> list[Block]:
    whole = found._whole
    return [
        *_alarm_blocks(found),
        *gain_sentences(found),
        *period_grids(found),
        actions_grid(found),
        *limit_blocks(LimitReport(whole.limits)),
        columns_grid(found),
        *segment_blocks(whole.breakdown, found._rule.table),
    ]


def headline(found: MonitorFigures) -> str:
    """What is most wrong, when it was, and what it costs."""
    whole = found._whole
    if not whole.alarms:
        return f"No alarm on {counted(whole.cases, 'case')}"
    alarm = whole.alarms[0]
    table = found._rule.table
    when = ""
    if alarm.periods:
        first, *later = alarm.periods
        when = f" in {first}" + f" and {counted(len(later), 'later period')}" * bool(later)
    if alarm._blames_feed:
        columns = listed(dict.fromkeys(quoted(x.column) for x in whole.alarms if x._blames_feed and x.column))
        cost = f", at a cost of about {feed_cost(found)} in all" * (whole.feed_cost > 0)
        cost = f", and {counted(whole.undecidable, 'case')} cannot be decided" if whole.undecidable else cost
        return f"The feed{f' of {columns}' * bool(columns)} {'broke' if when else 'is broken'}{when}{cost}"
    stake = f"{'up to' if len(alarm.periods) > 1 else 'about'} {table.money(alarm.at_stake, 2)} a case"
    column = quoted(alarm.column)
    return {
        "gain": f"The rule fell short of its promise{when}, by {stake}",
        "calibration": f"The class shares changed{when}, and recalibrating is worth {stake}",
        "drift": f"{column} shifted{when}, with {stake} at stake",
        "unfamiliar": f"{column} had values{when} that the rule never saw",
        "limit": f"A limit was not kept{when}",
    }[alarm.kind]


def feed_cost(found: MonitorFigures) -> str:
    """Over all the cases."""
    return found._rule.table.money(float(f"{found._whole.feed_cost * found._whole.cases:.2g}"), 2)


def reach(found: MonitorFigures) -> str:
    """What the headline does not mean."""
    whole = found._whole
    sentences = []
    if whole.outcomes is None:
        sentences.append("Without outcomes, a change in how cases turn out cannot be seen.")
    elif whole.outcomes.unknown_outcomes:
        sentences.append(f"What was delivered is known for only {counted(whole.outcomes.cases, 'case')}.")
    if not whole.alarms:
        sentences.insert(0, f"Only the columns that the rule reads are watched: {listed(whole.columns)}.")
    if _is_broken(found):
        when = "" if found._periods else " To see when it began, add --time."
        sentences.insert(0, f"Where the feed is broken, the gains are unreliable and other alarms are held back.{when}")
    if alarms := len(whole.alarms):
        sentences.insert(
            0, f"There {'is' if alarms == 1 else 'are'} {counted(alarms, 'alarm')} on {counted(whole.cases, 'case')}."
        )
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
            f"On {counted(known.cases, 'case')} with outcomes{' and actions' * bool(whole.undecidable)}, the rule "
            f"{table.earns(known.gain.value)} a case (95% interval {span(known.gain, table)}); "
            f"its probabilities promised {number(table.in_sense(known.promised_gain))}."
        )
        if known.calibration and known.calibration.gain_lost._side > 0 and not _is_broken(found):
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
    guessed = ", with a guess for the cases that cannot be decided" * bool(found._whole.undecidable)
    return Grid(f"Actions{guessed}", ["action", "now", "in validation"][: len(rows[0])], rows)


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
            *[ranged(period.delivered, table)] * delivered,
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
        "delivered": [period.delivered if period else None for period in periods.values()],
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
    return _by_period(ax, list(periods), found)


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
    return _by_period(ax, list(found._periods), found)


def _by_period(ax: Axes, periods: list[str], found: MonitorFigures) -> Axes:
    marked = [at for at, name in enumerate(periods) if any(name in alarm.periods for alarm in found._whole.alarms)]
    if marked:
        style: dict[str, Any] = {"color": INK, "transform": ax.get_xaxis_transform(), "zorder": 5}
        ax.plot(marked, [0.95] * len(marked), "v", label="alarm", **style)
    step = -(-len(periods) // (_MOST_TICKS - (len(periods[0]) > 8)))
    ax.set_xticks(range(0, len(periods), step), periods[::step])
    legend(ax)
    return ax
