"""The page of what monitoring found."""

from dataclasses import replace
from functools import partial

from gainwise._base.text import counted
from gainwise._core.limit_report import LimitReport
from gainwise._monitoring.monitor import MonitorFigures
from gainwise._report.html.checks import reliability_panel
from gainwise._report.html.figures import figure
from gainwise._report.html.opening import gain_card
from gainwise._report.html.parts import Bullets, Card, Facts, Page, Panel, Section
from gainwise._report.html.sections import breakdown_sections, full_panels, source_of
from gainwise._report.text import monitoring
from gainwise._report.text.calibration import calibration_verdict
from gainwise._report.text.evaluation import span
from gainwise._report.text.policy import limit_blocks

_MOST_ALARMS = 2  # on the first page


def monitoring_page(found: MonitorFigures) -> Page:
    whole = found._whole
    table = found._rule.table
    caption = "Lines are 95% intervals. The estimate comes from the rule's own probabilities."
    caption += " If delivery and estimate part ways, the model is out of date." * bool(whole.outcomes)
    over = " over time" if found._periods else ""
    chart = Panel(
        f"What it {table.verb}{over}", [figure(partial(monitoring.plot_monitoring, found), caption, height=1.9)]
    )
    mix = "The share of cases that gets each action. A step can show a broken feed before any outcome is known."
    actions = Panel("", [replace(monitoring.actions_grid(found), title="")])
    if len(found._periods) > 1:
        actions = Panel("", [figure(partial(monitoring.plot_actions, found), mix, height=1.9)])
    figures = [
        *monitoring.period_grids(found),
        *[monitoring.actions_grid(found)] * (len(found._periods) > 1),
        *limit_blocks(LimitReport(whole.limits)),
    ]
    moved = "PSI measures how far a column's shares have moved. It raises no alarm unless the change costs something."
    sections = [
        Section("Figures", "The figures", " ".join(monitoring.gain_sentences(found)), full_panels(figures)),
        Section("Columns", "How far each column has moved", moved, full_panels([monitoring.columns_grid(found, None)])),
        *breakdown_sections(whole.breakdown, table, None),
    ]
    if further := [alarm.text for alarm in whole.alarms[_MOST_ALARMS:]]:
        sections.append(Section("Alarms", "Further alarms", "", [Panel("", [Bullets(further)], "full")], is_open=True))
    if whole.outcomes and whole.outcomes.calibration:
        lead = calibration_verdict(whole.outcomes)
        curve = reliability_panel(whole.outcomes.calibration)
        sections.append(Section("Calibration", "Do the probabilities still hold?", lead, [curve]))
    return Page(
        kind="Monitoring",
        basis=counted(whole.cases, "case")
        + (f" in {counted(len(found._periods), 'period')}" if found._periods else ""),
        headline=monitoring.headline(found),
        verdict=monitoring.reach(found),
        cards=_cards(found),
        opening=[*_alarm_panels(found), chart, replace(actions, title=f"What it does{over}")],
        assumptions=[f"For the estimate, {monitoring.ASSUMPTION}.", f"The {table.sense} table is still right."],
        sections=sections,
        notes=found.notes,
        method=[("Model", found._rule.recipe.description), *source_of(table)],
    )


def _cards(found: MonitorFigures) -> list[Card]:
    """Under an alarm they are for the worst period, since a year's average would hide it."""
    table = found._rule.table
    batch = found._whole
    when = ""
    cards = []
    if alarm := next(iter(batch.alarms), None):
        dated = {name: period for name in alarm.periods if (period := found._periods[name])}
        if dated:
            worst = max(dated, key=lambda name: max(x.at_stake for x in dated[name].alarms))
            batch = dated[worst]
            when = f" in {worst}"
        if stake := batch.feed_cost or alarm.at_stake:
            detail = f"about {table.money(float(f'{stake * batch.cases:.2g}'), 2)} on {counted(batch.cases, 'case')}"
            cards.append(Card("stake", f"At stake{when}: per case", table.money(stake, 2), detail, is_alarm=True))
    validation = found._rule.validation
    gains = {
        ("delivered", f"Delivered{when}"): batch.outcomes.gain if batch.outcomes and not batch.undecidable else None,
        # An estimate from broken values means nothing.
        ("estimated", f"Estimated{when}"): None if alarm and alarm._blames_feed else batch.estimated_gain,
        ("validated", "In validation"): validation.gain if validation else None,
    }
    return cards + [
        gain_card(*names, gain.value, f"95% interval {span(gain, table)}", table)
        for names, gain in gains.items()
        if gain
    ]


def _alarm_panels(found: MonitorFigures) -> list[Panel]:
    if not (alarms := found._whole.alarms):
        return [Panel("", ["No change is both beyond chance and large enough to matter."], "full")]
    panels = []
    for alarm in alarms[:_MOST_ALARMS]:
        stake = (
            "Unknown"
            if not alarm.at_stake and alarm.kind in ("unfamiliar", "undecidable")
            else f"About {found._rule.table.money(alarm.at_stake, 2)} a case"
        )
        stake += ", in the worst period" * bool(alarm.periods and alarm.at_stake)
        facts = [("What changed", alarm._finding), ("At stake", f"{stake}."), ("What to do", alarm._cure)]
        panels.append(Panel("", [Facts(facts)], "full"))
    further = f"There are {len(alarms):,} alarms in all, and the others are listed below."
    return panels + [Panel("", [further], "full")] * (len(alarms) > _MOST_ALARMS)
