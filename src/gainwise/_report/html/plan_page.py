"""The page of an exact plan, and the parts that a plan adds to a rule's page."""

import numpy as np

from gainwise._base.text import number
from gainwise._core.gains import GainTable
from gainwise._core.limit_set import NO_LIMITS
from gainwise._evaluation.findings import EvaluationFigures
from gainwise._evaluation.testing import TestingFigures
from gainwise._policies.sequential.planner import Plan
from gainwise._report.blocks import Grid
from gainwise._report.html import opening
from gainwise._report.html.parts import Card, Page, Panel, Section
from gainwise._report.html.readable import step_sections
from gainwise._report.html.sections import source_of, stakes_section
from gainwise._report.text import plans
from gainwise._stated.plan import PlanFigures

_TITLE = "Which tests are ordered"


def plan_page(solved: PlanFigures) -> Page:
    table = solved._table
    (start, *rest) = plans.exact_plan_sentences(solved)
    nothing, _, fixed = solved._baselines
    shares = {name: float(share) for name, share in solved.tests.items()}
    panels = [_panel(plans.prices_grid(solved._prices, shares))]
    confusion = {name: {action: float(x) for action, x in row.items()} for name, row in solved.confusion.items()}
    right = "The stated probabilities are right, as are the class shares"
    return Page(
        kind="Plan of tests",
        basis="From stated knowledge",
        headline=start.removesuffix("."),
        verdict=" ".join([*rest, "No cases have validated that."]),
        cards=[
            opening.gain_card("gain", "The plan", float(solved.expected_gain), "with the tests' prices", table),
            *opening.total_cards(table, float(solved.expected_gain)),
            opening.gain_card("fixed", "Best fixed set", float(fixed.gain), "the same tests for everyone", table),
            opening.gain_card("single", "No test", float(nothing.gain), "acting at once", table),
        ],
        opening=[
            Panel("What to do", opening.plan_items(solved._chart)),
            _panel(plans.exact_comparison(solved)),
        ],
        assumptions=[
            *opening.assumptions(table, np.array(solved._prior, dtype=np.float64), NO_LIMITS, right),
            "The tests are independent given the class, and waiting for a result costs nothing beyond its price.",
        ],
        sections=[
            *step_sections(solved._chart),
            Section("Plan", _TITLE, "", panels),
            stakes_section(table, confusion),
        ],
        notes=solved.notes,
        method=[("Method", "backward induction over every combination of results"), *source_of(table)],
    )


def testing_section(evaluation: EvaluationFigures, testing: TestingFigures) -> Section:
    table = evaluation._setting.table
    lead = f"The rule {table.earns(evaluation.gain.value)} a case. {plans.spending_sentence(testing, table)}"
    return Section("Tests", _TITLE, lead, [*map(_panel, plans.testing_grids(testing, table, evaluation.gain))])


def testing_card(testing: TestingFigures, table: GainTable) -> Card:
    tests = number(sum(testing.shares.values()), 2)
    detail = f"{tests} {'test' if tests == '1' else 'tests'} a case; counted in the other figures"
    return Card("tests", "Spent on tests per case", table.money(testing.cost), detail)


def prices_section(plan: Plan) -> Section:
    return Section("Prices", "What the tests cost", plans.plan_sentence(plan), [_panel(plans.prices_grid(plan.prices))])


def _panel(grid: Grid) -> Panel:
    return Panel(grid.title, [Grid("", grid.header, grid.rows)])
