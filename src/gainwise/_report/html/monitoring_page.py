"""The page of what monitoring found."""

from dataclasses import replace
from functools import partial

from gainwise._base.text import counted, number
from gainwise._core.limit_report import LimitReport
from gainwise._monitoring.monitor import MonitorFigures
from gainwise._report.html.checks import reliability_panel
from gainwise._report.html.figures import figure
from gainwise._report.html.opening import gain_card
from gainwise._report.html.parts import Facts, Page, Panel, Section
from gainwise._report.html.sections import breakdown_sections, full_panels, source_of
from gainwise._report.text import monitoring
from gainwise._report.text.calibration import reliability_verdict
from gainwise._report.text.evaluation import span
from gainwise._report.text.policy import limit_blocks


def monitoring_page(found: MonitorFigures) -> Page:
    whole = found._whole
    table = found._rule.table
    validation = found._rule.validation
    gains = {
        ("delivered", "Delivered"): whole.outcomes.gain if whole.outcomes else None,
        ("estimated", "Estimated"): whole.estimated_gain,
        ("validated", "In validation"): validation.gain if validation else None,
    }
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
    if whole.outcomes and whole.outcomes.calibration:
        lead = reliability_verdict(whole.outcomes.calibration)
        curve = reliability_panel(whole.outcomes.calibration)
        sections.append(Section("Calibration", "Do the probabilities still hold?", lead, [curve]))
    return Page(
        kind="Monitoring",
        basis=counted(whole.cases, "case")
        + (f" in {counted(len(found._periods), 'period')}" if found._periods else ""),
        headline=monitoring.headline(found),
        verdict=monitoring.reach(found),
        cards=[
            gain_card(*names, gain.value, f"95% interval {span(gain, table)}", table)
            for names, gain in gains.items()
            if gain
        ],
        opening=[*_alarm_panels(found), chart, replace(actions, title=f"What it does{over}")],
        assumptions=[f"For the estimate, {monitoring.ASSUMPTION}.", f"The {table.sense} table is still right."],
        sections=sections,
        notes=found.notes,
        method=[("Model", found._rule.recipe.description), *source_of(table)],
    )


def _alarm_panels(found: MonitorFigures) -> list[Panel]:
    if not (alarms := found._whole.alarms):
        return [Panel("", ["No change is both beyond chance and large enough to matter."], "full")]
    panels = []
    for alarm in alarms:
        stake = "Unknown" if alarm.kind == "unfamiliar" else f"About {number(alarm.at_stake, 2)} a case"
        stake += ", in the worst period" * bool(alarm.periods and alarm.at_stake)
        facts = [("What changed", alarm._finding), ("At stake", f"{stake}."), ("What to do", alarm._cure)]
        panels.append(Panel("", [Facts(facts)], "full"))
    return panels
