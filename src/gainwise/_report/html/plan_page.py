"""The page of an exact plan, and the parts that a plan adds to a rule's page."""

import numpy as np

from gainwise._base.text import number, percent
from gainwise._core.constraints import NO_LIMITS
from gainwise._evaluation.findings import EvaluationFigures
from gainwise._evaluation.testing import TestingFigures
from gainwise._policies.sequential.planner import Plan
from gainwise._report.blocks import Grid
from gainwise._report.charts.style import tint
from gainwise._report.html import opening
from gainwise._report.html.parts import Caption, Card, Flow, Page, Panel, Section
from gainwise._report.html.sections import source_of, stakes_section
from gainwise._report.text import plans
from gainwise._stated.plan import Branching, PlanFigures

_MOST_BOXES = 13
_MOST_BOXES_IN_FULL = 200
_TITLE = "Which tests are ordered"


def plan_page(solved: PlanFigures) -> Page:
    table = solved._table
    (start, *rest) = plans.exact_plan_sentences(solved)
    nothing, _, fixed = solved._baselines
    shares = {name: float(share) for name, share in solved.tests.items()}
    root = solved._unfolded(_MOST_BOXES)
    key = "A white box orders a test, and a coloured one stops with an action."
    panels = [_panel(plans.prices_grid(solved._prices, shares))]
    if plans.is_cut_short(root):
        key += " The rarer paths go on below."
        more = solved._unfolded(_MOST_BOXES_IN_FULL)
        rest_of_it = [Caption("The rarest paths are cut short; explain follows any.")] * plans.is_cut_short(more)
        panels.insert(0, Panel("Step by step", [_flow(solved, more, None), *rest_of_it], "full"))
    confusion = {name: {action: float(x) for action, x in row.items()} for name, row in solved.confusion.items()}
    right = "The stated probabilities are right, as are the class shares"
    return Page(
        kind="Plan of tests",
        basis="From stated knowledge",
        headline=start.removesuffix("."),
        verdict=" ".join([*rest, "No cases have validated that."]),
        cards=[
            opening.gain_card("gain", "The plan", float(solved.expected_gain), "with the tests' prices", table),
            opening.gain_card("fixed", "Best fixed set", float(fixed.gain), "the same tests for everyone", table),
            opening.gain_card("single", "No test", float(nothing.gain), "acting at once", table),
        ],
        opening=[
            Panel("What to do", [_flow(solved, root, None), Caption(key)]),
            _panel(plans.exact_comparison(solved)),
        ],
        assumptions=[
            *opening.assumptions(table, np.array(solved._prior, dtype=np.float64), NO_LIMITS, right),
            "The tests are independent given the class, and waiting for a result costs nothing beyond its price.",
        ],
        sections=[
            Section("Plan", _TITLE, "", panels),
            stakes_section(table, confusion),
        ],
        notes=solved.notes,
        method=[("Method", "backward induction over every combination of results"), *source_of(table)],
    )


def _flow(solved: PlanFigures, node: Branching, test: str | None) -> Flow:
    step = node.step
    return Flow(
        answer="" if test is None else f"{node.result}:",
        text=plans.step_words(step) + (", and go on" if step.test is not None and not node.branches else ""),
        detail=f"{percent(node.share)} of cases; {plans.risk_words(solved, step)}",
        colour=tint(solved._table.actions.index(step.action)) if step.test is None else None,
        branches=[_flow(solved, branch, step.test) for branch in node.branches],
    )


def testing_section(evaluation: EvaluationFigures, testing: TestingFigures) -> Section:
    table = evaluation._setting.table
    lead = f"The rule {table.earns(evaluation.gain.value)} a case. {plans.spending_sentence(testing, table)}"
    return Section("Tests", _TITLE, lead, [*map(_panel, plans.testing_grids(testing, table, evaluation.gain))])


def testing_card(testing: TestingFigures) -> Card:
    tests = number(sum(testing.shares.values()), 2)
    detail = f"{tests} {'test' if tests == '1' else 'tests'} a case; counted in the other figures"
    return Card("tests", "Spent on tests per case", number(testing.cost), detail)


def prices_section(plan: Plan) -> Section:
    return Section("Prices", "What the tests cost", plans.plan_sentence(plan), [_panel(plans.prices_grid(plan.prices))])


def _panel(grid: Grid) -> Panel:
    return Panel(grid.title, [Grid("", grid.header, grid.rows)])
