"""The first screen of a rule's or a policy's page: what to do, what it earns, and what that assumes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._base.errors import quoted
from gainwise._base.text import counted, number, of_interest, percent
from gainwise._core.constraints import Constraint
from gainwise._core.gains import GainTable
from gainwise._core.labels import Label
from gainwise._core.limit_set import Limits
from gainwise._evaluation.findings import EvaluationFigures
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.misses import Miss
from gainwise._policies.sequential.steps import PlanSteps
from gainwise._policies.tree import TreePolicy
from gainwise._report.blocks import Block, Grid
from gainwise._report.charts.style import tint
from gainwise._report.html.figures import figure
from gainwise._report.html.parts import ActionList, Bullets, Caption, Card, Heading, Item, Panel, Step
from gainwise._report.html.readable import tree_panel
from gainwise._report.text.cells import cell_wording
from gainwise._report.text.confusion import action_shares
from gainwise._report.text.evaluation import (
    bounds_sentences,
    digits_for,
    miss_sentences,
    observed_apart,
    open_bounds,
    over_all_cases,
    span,
    why_bounds,
)
from gainwise._report.text.instruction import ROUTES, example_grids, instruction_text, override_sentences
from gainwise._report.text.money import total, total_range
from gainwise._report.text.plans import flow_of, is_cut_short, routes_flow
from gainwise._report.text.regions import plot_map
from gainwise._rule.instruction import Instruction

_MOST_STEPS = 7
_MOST_SHARES = 4
_MOST_MOVES = 4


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
    if not evaluation._compares:
        expect = f"On average, expect {table.units.label(span(evaluation.gain, table))} a case."
        return f"{subject} {table.earns(gain, digits)} a case", expect
    rivals.append((setting.for_everyone(single.action), gain - single.gain, over_single))
    if evaluation._testing is not None:
        # Beating one action for everyone could be the work of the free columns alone.
        untested = evaluation._testing.baselines[0].advantage
        rivals[-1:] = [("acting with no test", untested.value, untested)] if untested.value else rivals[-1:]
    sides = {name: lead._side for name, _, lead in rivals if lead is not None}
    verdict = " ".join(
        how_sure(side, [name for name in sides if sides[name] == side]) for side in dict.fromkeys(sides.values())
    )
    if evaluation._known_gain.low is not None:
        verdict += f" On average, expect {table.units.label(span(evaluation._known_gain, table))} a case."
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
        known = (
            f"The rest of this page is about the cases with outcomes. On them it {table.earns(gain, digits)} a case."
        )
        compared = bounds_sentences(evaluation, bounds, subject) if bounds else []
        return over_all_cases(evaluation, subject), " ".join([why_bounds(evaluation), known, *compared])
    return title, verdict


def how_sure(side: int, rivals: Sequence[str]) -> str:
    if side:
        return f"It is clearly {'better' if side > 0 else 'worse'} than {', and than '.join(rivals)}."
    return f"Any difference from {', or from '.join(rivals)} could be chance."


def margin(lead: float, table: GainTable, digits: int = 3) -> str:
    """'0.2 less than', in the table's sense."""
    if abs(lead) <= 1e-12 * np.abs(table.constants.max(axis=1)).max():
        return "the same as"
    return f"{table.money(abs(lead), digits)} {'more' if table.in_sense(lead) > 0 else 'less'} than"


def cards(evaluation: EvaluationFigures, subject: str) -> list[Card]:
    setting = evaluation._setting
    gain = evaluation._known_gain
    single = evaluation.best_single_action
    table = setting.table
    advantage = evaluation.advantage
    card = partial(gain_card, table=table, digits=(digits := digits_for(evaluation)))
    headline = card("gain", subject, gain.value, f"95% interval {span(gain, table)}")
    always = f"{setting.for_everyone(single.action)}{',' * bool(setting.single_scope)}{setting.single_scope}"
    simplest = card("single", "Best single action", single.gain, always)
    if observed := observed_apart(evaluation):
        detail = f"{headline.detail}; as observed, {number(table.in_sense(observed.gain.value))}"
        headline = card("gain", f"{subject}, reweighed", gain.value, detail)
    if evaluation.gain_where_known is not None:
        detail = f"{number(table.in_sense(gain.value), digits)} where the outcome is known"
        headline = Card("gain", f"{subject}: {table.sense} per case", span(evaluation.gain, table), detail)
        headline = headline if evaluation._is_bounded else card("gain", subject, evaluation.gain.value, detail)
        simplest = card("single", "Best single action", single.gain, f"{always}, where the outcome is known")
    totals = total_cards(table, evaluation.gain, is_bounded=evaluation._is_bounded)
    if not evaluation._compares:
        return [headline, *totals]
    if advantage is None:
        return [headline, *totals, simplest]
    if bounds := open_bounds(evaluation):
        reach = f"{signed(bounds.low)} to {signed(bounds.high)}"
        label = f"Advantage over {setting.versus}"
        return [headline, *totals, Card("advantage", label, reach, "depending on the unknown outcomes"), simplest]
    return [headline, *totals, advantage_card("advantage", str(setting.versus), advantage, table, digits), simplest]


def advantage_card(key: str, other: str, advantage: Interval, table: GainTable, digits: int = 3) -> Card:
    detail = f"95% interval {span(advantage)}"
    if table.units.cases:
        detail += f"; about {table.money(table.units.total(advantage.value))} a {table.units.period}"
    figure = "+" * (advantage.value > 0) + table.money(advantage.value, digits)
    return Card(key, f"Advantage over {other}", figure, detail, is_alarm=advantage._side < 0)


def gain_card(key: str, label: str, gain: float, detail: str, table: GainTable, digits: int = 3) -> Card:
    return Card(key, f"{label}: {table.sense} per case", table.money(table.in_sense(gain), digits), detail)


def total_cards(table: GainTable, gain: float | Interval, *, is_bounded: bool = False) -> list[Card]:
    if not table.units.cases:
        return []
    label = f"{table.sense.capitalize()} a {table.units.period}, on {counted(table.units.cases, 'case')}"
    if not isinstance(gain, Interval):
        return [Card("total", label, total(table, gain), "on average")]
    if is_bounded:
        return [Card("total", label, table.units.label(total_range(table, gain)), "depending on the unknown outcomes")]
    return [Card("total", label, total(table, gain.value), f"95% interval {total_range(table, gain)}")]


def signed(value: float, digits: int = 3) -> str:
    return "+" * (value > 0) + number(value, digits)


def what_to_do(
    title: str, instruction: Instruction | None, table: GainTable, findings: EvaluationFigures | None
) -> Panel:
    """The rule in words, with its chart or examples, and how many cases get each action."""
    shares = action_shares(findings.confusion, table) if findings else None
    steps = steps_panel(title, table, shares, {})
    if instruction is None:
        return among_known(steps, findings)
    policy = instruction.policy
    if isinstance(policy, TreePolicy):
        return tree_panel(title, policy)
    if blocks := cell_wording(policy).blocks:
        return Panel(title, [*override_sentences(policy), *(untitled(block) for block in blocks)])
    words = instruction_text(instruction)
    regions = instruction.regions
    if instruction.steps:
        return Panel(title, [words, *plan_items(instruction.steps)])
    if findings and findings._testing and findings._testing.routes:
        return Panel(title, [words, routes_flow(findings._testing.routes, table), Caption(ROUTES)])
    drawn: list[Item] = [x for grid in example_grids(instruction) for x in (untitled(grid), Caption(f"{grid.title}."))]
    if regions and regions._map and not (instruction.card or instruction.score):
        drawn = [
            figure(
                partial(plot_map, regions, regions._map),
                "Find a case on the map, and its colour gives the action.",
                height=1.4,
            )
        ]
    return among_known(Panel(title, [words, *drawn, *(steps.items if shares else ())]), findings)


def untitled(block: Block) -> Block:
    return replace(block, title="") if isinstance(block, Grid) else block


def plan_items(plan: PlanSteps) -> list[Item]:
    key = "A white box orders a test, and a coloured one stops with an action."
    return [flow_of(plan), Caption(key + " The numbered steps are listed below." * is_cut_short(plan))]


def consequences(findings: EvaluationFigures, misses: Sequence[Miss]) -> list[Item]:
    """What changes from the other policy, and the mistakes that remain."""
    setting = findings._setting
    table = setting.table
    items: list[Item] = []
    if swaps := findings._breakdown.swaps:
        cases = findings.cases + findings.unknown_outcomes
        rows = [
            [
                table.actions[x.before],
                table.actions[x.after],
                f"{x.cases:,}",
                "unknown" if x.gain is None else signed(x.gain),
            ]
            for x in swaps[:_MOST_MOVES]
        ]
        moved = sum(swap.cases for swap in swaps)
        some = f" These are the {len(rows)} commonest moves." * (len(rows) < len(swaps))
        items += [
            Heading(f"What changes from {setting.versus}"),
            f"{counted(moved, 'case')} ({percent(moved / cases)}) get another action.{some}",
            Grid("", ["from", "to", "cases", "better by, each"], rows),
        ]
    if misses:
        items += [Heading("The misses that matter"), Bullets(miss_sentences(misses, table))]
        if misses[0].cost is not None:
            items.append(
                Caption("Each cost is against the best action for that class, and is averaged over all cases.")
            )
    return items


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
        *(_kept(limit, limits) for limit in limits.stated),
        *(
            f"{x.name} is anywhere {x.words}. The figures are means over that, and leave out its doubt."
            for x in table.ranges
        ),
    ]


def _kept(limit: Constraint, limits: Limits) -> str:
    if limit.period:
        return f"Each {limit.period}, {limit.words}."
    if not limit.by_class:
        return f"{limit.sentence}."
    sure = limits.confidence and not limit.parts
    return f"{f'With {percent(limits.confidence)} confidence' if sure else 'On past cases'}, {limit.words}."
