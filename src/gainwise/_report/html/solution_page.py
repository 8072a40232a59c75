"""The page of a solution, and of a rule saved from one."""

from dataclasses import replace
from functools import partial

import numpy as np

from gainwise._base.errors import listed, quoted
from gainwise._base.text import counted, number, percent
from gainwise._core.gains import GainTable
from gainwise._core.labels import Label
from gainwise._core.limit_report import LimitReport
from gainwise._evaluation.regions import RegionFigures
from gainwise._evaluation.what_if import WhatIfFigures
from gainwise._models.stated_knowledge import StatedKnowledge
from gainwise._report.blocks import Grid, Lines
from gainwise._report.charts.solution import draw_densities, draw_stated_roc
from gainwise._report.html import opening
from gainwise._report.html.figures import figure
from gainwise._report.html.parts import Card, Page, Panel, Section
from gainwise._report.html.sections import limits_section, regions_section, source_of, stakes_section, table_panel
from gainwise._report.html.what_if import what_if_section
from gainwise._report.text.confusion import action_shares
from gainwise._report.text.policy import limit_blocks, range_blocks
from gainwise._report.text.precision import digits_to_add_up
from gainwise._report.text.solution import (
    conclusion,
    detection_sentence,
    footing,
    has_shares,
    is_written_out,
    measured,
    rates_grid,
    roc_grid,
    shown,
    solution_blocks,
)
from gainwise._report.text.stated_knowledge import source_grid
from gainwise._rule.data import RuleData
from gainwise._stated.solution import SolutionFigures

_MOST_ROC_ROWS = 20
_MOST_CURVES = 8
_INDEPENDENCE = "The tests are independent given the class. Tests that tend to err together tell less than this."


def solution_page(solution: SolutionFigures, regions: RegionFigures | None, what_ifs: list[WhatIfFigures]) -> Page:
    problem = solution._problem
    report = solution._report
    table = problem.table
    evidence = problem.evidence
    confusion = {name: {a: float(share) for a, share in row.items()} for name, row in solution.confusion.items()}
    sections = [Section("Rule", "The rule in full", conclusion(solution), _details(solution), is_open=True)]
    sections += [_roc_section(solution)] if solution.roc else []
    if not problem.detects:
        sections.append(stakes_section(table, confusion))
        report = replace(report or LimitReport(), ranges=solution._ranges) if solution._ranges else report
        sections += [limits_section(report)] if report else []
        sections += [regions_section(regions, table)] if regions else []
        sections.append(what_if_section(what_ifs))
    shares = action_shares(confusion, table) if has_shares(solution) else None
    size = counted(len(solution.rule), "measurement") if evidence.is_table else counted(len(evidence.tests), "test")
    exact = "The probabilities were given, so this is exact, and has no interval."
    return Page(
        kind="Solution" if solution.approximation else "Exact solution",
        basis=f"{size} and {counted(len(table.classes), 'class')}",
        headline=_headline(solution),
        verdict=footing(solution) or exact,
        cards=_detection_cards(solution, *problem.detects) if problem.detects else _cards(solution, table),
        opening=_opening(solution, table, shares),
        assumptions=_assumptions(solution),
        sections=sections,
        notes=solution.notes,
        method=[("Solved by", _method(solution)), *source_of(table)],
    )


def stated_rule_page(page: Page, rule: RuleData, source: StatedKnowledge) -> Page:
    """A rule's page, with nothing that speaks of fitting."""
    lead = "Each result's probability in each class. A result that is left empty is no evidence."
    stated = Section("Stated", "What was stated", lead, [table_panel(source_grid(source, rule.table.classes))])
    method = [fact for fact in page.method if fact[0] != "Fitted on"]
    page = replace(page, sections=[stated, *page.sections], method=method)
    if rule.validation:
        return page
    right = "The stated probabilities are right, as are the class shares"
    assumptions = opening.assumptions(rule.table, source.prior, rule.policy.limits, right)
    return replace(
        page,
        basis="From stated knowledge",
        headline="The rule follows from what was stated, and no cases have validated it",
        verdict="Before relying on it, evaluate it on cases with known outcomes.",
        assumptions=[*map(_as_stated, assumptions), *[_INDEPENDENCE] * (len(source.tests) > 1)],
    )


def _as_stated(assumption: str) -> str:
    return assumption.replace("On past cases, at most", "By what was stated, at most", 1)


def _assumptions(solution: SolutionFigures) -> list[str]:
    problem = solution._problem
    right = "The probability table is right" if problem.evidence.is_table else "The stated probabilities are right"
    prior = np.array(problem.prior, dtype=np.float64)
    about = f"{right}, as are the class shares" if problem.prior_known else f"{right}. The figures use the worst shares"
    first, gains, *limits = opening.assumptions(problem.table, prior, solution._limits, about)
    several = [_INDEPENDENCE] * (len(problem.evidence.tests) > 1)
    opening_lines = [first if has_shares(solution) else f"{right}.", *several, *solution._cautions]
    return [*opening_lines, *([] if problem.detects else [gains]), *map(_as_stated, limits)]


def _headline(solution: SolutionFigures) -> str:
    table = solution._problem.table
    detects = solution._problem.detects
    if detects:
        return detection_sentence(solution.class_rates, table, *detects, subject="The best rule")
    subject = "The minimax rule" if solution._limits.minimax else "The best rule"
    lead = opening.margin(float(solution.worth_of_measurement), table, digits := _digits(solution))
    return f"{subject} {table.earns(float(solution.expected_gain), digits)} a case, {lead} without {measured(solution)}"


def _digits(solution: SolutionFigures) -> int:
    others = [solution.gain_without_measurement, *([solution.versus.expected_gain] if solution.versus else [])]
    return digits_to_add_up(float(solution.expected_gain), [*map(float, others)])


def _method(solution: SolutionFigures) -> str:
    how = "linear programming" if solution._limits else "the Bayes rule"
    rough = solution.approximation
    if rough is None:
        return f"{how}, in exact fractions"
    return f"{how}, " + ("on simulated results" if rough.confidence else "with the normal distribution function")


def _details(solution: SolutionFigures) -> list[Panel]:
    elsewhere = [
        conclusion(solution),
        footing(solution),
        *limit_blocks(solution._report),
        *range_blocks(LimitReport(ranges=solution._ranges)),
    ]
    elsewhere += [] if solution._problem.detects else [rates_grid(solution)]
    elsewhere += [solution._problem.table.sentence(), *([roc_grid(solution)] if solution.roc else [])]
    panels = [
        table_panel(block) if isinstance(block, Grid) else Panel("Working" * isinstance(block, Lines), [block], "full")
        for block in solution_blocks(solution)
        if block not in elsewhere and not (isinstance(block, str) and block.startswith("The ROC curve has"))
    ]
    # Combinations of results have long names.
    return [replace(panels[0], width="full"), *panels[1:]] if len(solution._problem.evidence.tests) > 1 else panels


def _roc_section(solution: SolutionFigures) -> Section:
    first, second = map(quoted, solution._problem.table.classes)
    lead = (
        f"Each threshold on the likelihood ratio flags a share of the {first} cases, and wrongly a share of the "
        f"{second} cases. The curve needs neither gains nor class shares: those choose the point on it."
    )
    caption = "Nearer the top left is better. Large dots mark the rule's actions."
    panels = [Panel("ROC curve", [figure(partial(draw_stated_roc, solution), caption, height=2.8)])]
    if len(solution.roc or ()) <= _MOST_ROC_ROWS:
        panels.append(table_panel(roc_grid(solution)))
    return Section("ROC", "How well the classes can be told apart", lead, panels)


def _cards(solution: SolutionFigures, table: GainTable) -> list[Card]:
    gain = solution.expected_gain
    blind = solution.gain_without_measurement
    rough = solution.approximation
    card = partial(opening.gain_card, table=table, digits=(digits := _digits(solution)))
    exactly = shown(-gain if table.sense == "loss" else gain).split()[0]
    detail = f"exactly {exactly}" if "/" in exactly else "on average"
    detail = f"give or take {number(rough.gain_error, 2)}" if rough and rough.confidence else detail
    detail += "" if solution.accuracy is None else f", with accuracy {percent(float(solution.accuracy))}"
    worth = f"so measuring is worth {number(float(solution.worth_of_measurement), digits)}"
    worth += "" if solution._problem.evidence.is_table else ", before its own price"
    cards = [
        card("gain", "The rule", float(gain), detail),
        *opening.total_cards(table, float(gain)),
        card("single", "Without measuring", float(blind), worth),
    ]
    if versus := solution.versus:
        against = f"{opening.margin(float(versus.expected_gain - gain), table, digits)} the best rule"
        cards.insert(1, card("versus", "The given rule", float(versus.expected_gain), against))
    elif not solution._limits:
        most = f"so no test can be worth more than {number(float(solution.worth_of_knowing_class))}"
        cards.append(
            opening.gain_card(
                "perfect", "Knowing the class", float(blind + solution.worth_of_knowing_class), most, table
            )
        )
    return cards


def _detection_cards(solution: SolutionFigures, sought: int, flag: int) -> list[Card]:
    table = solution._problem.table
    action = table.actions[flag]
    names = (table.classes[sought], table.classes[1 - sought])
    return [
        Card(
            key,
            label,
            percent(float(solution.class_rates[name][action])),
            f"of {quoted(name)} cases get {quoted(action)}",
        )
        for key, label, name in zip(("found", "wrong"), ("Rightly", "Wrongly"), names, strict=True)
    ]


def _opening(solution: SolutionFigures, table: GainTable, shares: dict[Label, float] | None) -> list[Panel]:
    def when(action: Label) -> str:
        if not is_written_out(solution):
            return ""
        chances = {name: float(row[action]) for name, row in solution.rule.items() if row[action]}
        names = [name if chance == 1 else f"{percent(chance)} of {name} by lot" for name, chance in chances.items()]
        if len(solution._problem.evidence.tests) > 1 and names:
            return f"on {names[0]}" if len(names) == 1 else f"on {len(names)} of the {len(solution.rule)} rows below"
        return f"on {listed(names)}" if names else "never"

    steps = opening.steps_panel("What to do", table, shares, {a: when(a) for a in table.actions})
    if solution.boundaries is None or len(table.classes) > _MOST_CURVES:
        return [replace(steps, width="full")]
    chart = figure(
        partial(draw_densities, solution), "Each curve is a class's results, and each colour an action.", height=1.6
    )
    return [steps, Panel("Where it cuts", [chart])]
