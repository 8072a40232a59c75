"""The first screen of a rule's or a policy's page: what to do, what it earns, and what that assumes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._base.errors import quoted
from gainwise._base.text import counted, number, of_interest, percent
from gainwise._core.constraints import Constraint, Limits
from gainwise._core.gains import GainTable
from gainwise._core.labels import Label
from gainwise._evaluation.findings import EvaluationFigures
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.regions import RegionFigures
from gainwise._report.charts.style import tint
from gainwise._report.html.figures import figure
from gainwise._report.html.parts import ActionList, Caption, Card, Panel, Step
from gainwise._report.text.evaluation import (
    bounds_sentences,
    digits_for,
    observed_apart,
    open_bounds,
    over_all_cases,
    span,
    why_bounds,
)
from gainwise._report.text.regions import in_words, plot_map, regions_grid

_MOST_STEPS = 7
_MOST_SHARES = 4


def headline(evaluation: EvaluationFigures, over_single: Interval | None, subject: str) -> tuple[str, str]:
    """The conclusion, against the other policy or else the best single action, and how sure each comparison is."""
    setting = evaluation._setting
    gain = evaluation._known_gain.value
    rivals: list[tuple[str, float, Interval | None]] = []
    digits = digits_for(evaluation)
    bounds = open_bounds(evaluation)
    if evaluation.advantage is not None and bounds is None:
        rivals.append((str(setting.versus), evaluation.advantage.value, evaluation.advantage))
    single = evaluation.best_single_action
    table = setting.table
    rivals.append((f"{quoted(single.action)} for everyone", gain - single.gain, over_single))
    if evaluation._testing is not None:
        # Beating one action for everyone could be the work of the free columns alone.
        untested = evaluation._testing.baselines[0].advantage
        rivals[-1:] = [("acting with no test", untested.value, untested)] if untested.value else rivals[-1:]
    sides = {name: lead._side for name, _, lead in rivals if lead is not None}
    verdict = " ".join(
        _how_sure(side, [name for name in sides if sides[name] == side]) for side in dict.fromkeys(sides.values())
    )
    if evaluation._known_gain.low is not None:
        verdict += f" On average, expect {span(evaluation._known_gain, table)} a case."
    name, value, lead = rivals[0]
    against = f"{margin(value, table, digits)} {name}"
    if lead is not None and not lead._side:
        against = f"not clearly {'better' if value >= 0 else 'worse'} than {name}"
    title = f"{subject} {table.earns(gain, digits)} a case, {against}"
    if bounds is not None:
        title = f"{subject} {table.earns(gain, digits)} a case where the outcome is known"
        verdict = " ".join(bounds_sentences(evaluation, bounds, subject))
    if (observed := observed_apart(evaluation)) and not setting.method:
        title, verdict = (
            f"{subject} {table.earns(observed.gain.value)} a case on these cases",
            f"The rest of this page is reweighed to the prior. There, {title[0].lower()}{title[1:]}. {verdict}",
        )
    if evaluation.gain_where_known is not None:
        known = f"The rest of this page is about those others. On them it {table.earns(gain, digits)} a case."
        compared = bounds_sentences(evaluation, bounds, subject) if bounds else []
        return over_all_cases(evaluation, subject), " ".join([why_bounds(evaluation), known, *compared])
    return title, verdict


def _how_sure(side: int, rivals: Sequence[str]) -> str:
    if side:
        return f"It is clearly {'better' if side > 0 else 'worse'} than {', and than '.join(rivals)}."
    return f"Any difference from {', or from '.join(rivals)} could be chance."


def margin(lead: float, table: GainTable, digits: int = 3) -> str:
    """'0.2 less than', in the table's sense."""
    if abs(lead) <= 1e-12 * np.abs(table.constants.max(axis=1)).max():
        return "the same as"
    return f"{number(abs(lead), digits)} {'more' if table.in_sense(lead) > 0 else 'less'} than"


def cards(evaluation: EvaluationFigures, subject: str) -> list[Card]:
    setting = evaluation._setting
    gain = evaluation._known_gain
    single = evaluation.best_single_action
    table = setting.table
    advantage = evaluation.advantage
    card = partial(gain_card, table=table, digits=(digits := digits_for(evaluation)))
    headline = card("gain", subject, gain.value, f"95% interval {span(gain, table)}")
    always = f"{quoted(single.action)} for everyone{',' * bool(setting.single_scope)}{setting.single_scope}"
    simplest = card("single", "Best single action", single.gain, always)
    if observed := observed_apart(evaluation):
        detail = f"{headline.detail}; as observed, {number(table.in_sense(observed.gain.value))}"
        headline = card("gain", f"{subject}, reweighed", gain.value, detail)
    if evaluation.gain_where_known is not None:
        detail = f"{number(table.in_sense(gain.value), digits)} where the outcome is known"
        headline = Card("gain", f"{subject}: {table.sense} per case", span(evaluation.gain, table), detail)
    if advantage is None:
        return [headline, simplest]
    if bounds := open_bounds(evaluation):
        reach = f"{signed(bounds.low)} to {signed(bounds.high)}"
        label = f"Advantage over {setting.versus}"
        return [headline, Card("advantage", label, reach, "depending on the unknown outcomes"), simplest]
    lead = f"95% interval {span(advantage)}"
    return [
        headline,
        Card("advantage", f"Advantage over {setting.versus}", signed(advantage.value, digits), lead),
        simplest,
    ]


def gain_card(key: str, label: str, gain: float, detail: str, table: GainTable, digits: int = 3) -> Card:
    return Card(key, f"{label}: {table.sense} per case", number(table.in_sense(gain), digits), detail)


def signed(value: float, digits: int = 3) -> str:
    return "+" * (value > 0) + number(value, digits)


def action_shares(confusion: Mapping[Label, Mapping[Label, float]], table: GainTable) -> dict[Label, float]:
    return {action: sum(row[action] for row in confusion.values()) for action in table.actions}


def what_to_do(
    title: str, table: GainTable, shares: Mapping[Label, float] | None, regions: RegionFigures | None
) -> Panel:
    """Cut-offs are stated only where they hold for every case."""
    if regions is None:
        return steps_panel(title, table, shares, {})
    lots = " Near a boundary, the rule draws lots." * regions._randomised
    if len(table.classes) > 2:
        return steps_panel(title, table, shares, {}, f"Each case gets the action with {regions._aim}.{lots}")
    strip = regions._strips[len(regions._strips) // 2]
    if not regions._moved_by:
        when = {action: f"chance of {strip.true_class} {in_words(low, high)}" for action, low, high in strip.bands}
        return steps_panel(title, table, shares, when, lots)
    moves = (
        f"There is no one cut-off: the action depends on the chance of {strip.true_class} and on {regions._moved_by}."
    )
    steps = steps_panel(title, table, shares, {}).items
    if regions._map is not None:
        caption = f"{moves} Find both on the map.{lots}"
        return Panel(title, [figure(partial(plot_map, regions, regions._map), caption, height=1.5), *steps])
    examples = Caption(f"{moves} The table gives examples only.{lots}")
    return Panel(title, [replace(regions_grid(regions), title=""), examples, *steps])


def after_overrides(panel: Panel, limits: Limits) -> Panel:
    if not limits.overrides:
        return panel
    first = f"First, whatever the chances: {'; '.join(override.name for override in limits.overrides)}. Then:"
    return replace(panel, items=[first, *panel.items])


def among_known(panel: Panel, findings: EvaluationFigures | None) -> Panel:
    if findings is None or not findings.unknown_outcomes:
        return panel
    left_out = f"These shares leave out {counted(findings.unknown_outcomes, 'case')} with no known outcome."
    return replace(panel, items=[*panel.items, Caption(left_out)])


def steps_panel(
    title: str, table: GainTable, shares: Mapping[Label, float] | None, when: Mapping[Label, str], remark: str = ""
) -> Panel:
    """The actions in the order of `when`, and then the commonest of the rest."""
    rest = [action for action in table.actions if action not in when]
    order = [*when, *(sorted(rest, key=lambda action: -shares[action]) if shares else rest)]
    steps = [
        Step(action, shares[action] if shares else None, when.get(action, ""), tint(table.actions.index(action)))
        for action in order[:_MOST_STEPS]
    ]
    remarks = ["Bars show the share of cases."] if shares else []
    if len(order) > len(steps):
        remarks.append(f"Not shown: {counted(len(order) - len(steps), 'other action')}.")
    return Panel(title, [ActionList(steps), Caption(" ".join([*remarks, remark]))])


def cases_like(prior_given: bool) -> str:
    return "New cases resemble these" + (", but with the class shares that were given" if prior_given else "")


def assumptions(table: GainTable, shares: FloatVector, limits: Limits, about_cases: str) -> list[str]:
    if len(shares) == 2:
        shown: Sequence[int] = [of_interest(shares)]
    else:
        shown = np.argsort(-shares, kind="stable")[:_MOST_SHARES].tolist()
    mix = ", ".join(f"{percent(shares[c])} {quoted(table.classes[c])}" for c in shown)
    mix += ", and so on" if len(shares) > _MOST_SHARES else ""
    cell = table.sentence().removeprefix(f"Read from {table.title}: ")
    return [
        f"{about_cases}: {mix}.",
        f"The {table.sense} table is right. For instance, {cell}",
        *(f"{_footing(limit, limits)}, {limit.words}." for limit in limits.stated),
        *(
            f"{x.name} is anywhere {x.words}. The figures are means over that, and leave out its doubt."
            for x in table.ranges
        ),
        *(f"An override says: {override.name}." for override in limits.overrides),
    ]


def _footing(limit: Constraint, limits: Limits) -> str:
    if limit.period:
        return f"Each {limit.period}"
    if not limit.by_class:
        return "On average"
    return f"With {percent(limits.confidence)} confidence" if limits.confidence and not limit.parts else "On past cases"
