"""`report`: gathers the figures that a result's page shows, and writes it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from gainwise._api.curves import Analysis
from gainwise._api.evaluation import Evaluation
from gainwise._api.monitoring import Monitoring
from gainwise._api.planned import PlanSolution
from gainwise._api.result import Result
from gainwise._api.rule import Rule
from gainwise._api.solve import Solution
from gainwise._base.errors import InputError
from gainwise._base.notes import progress
from gainwise._base.text import file_name
from gainwise._data.atomic import replacing
from gainwise._evaluation.findings import EvaluationFigures
from gainwise._evaluation.misses import misses_of
from gainwise._evaluation.solutions import solution_basis, solution_regions
from gainwise._evaluation.views import review, threshold_basis
from gainwise._evaluation.what_if import main_what_ifs
from gainwise._export.storage.fingerprints import file_fingerprints, rows_fingerprint
from gainwise._export.storage.rule_file import rule_fingerprint
from gainwise._models.stated_knowledge import StatedKnowledge
from gainwise._report.html.comparison import characteristics_section, comparison_section
from gainwise._report.html.monitoring_page import monitoring_page
from gainwise._report.html.page import render, render_part
from gainwise._report.html.parts import Page
from gainwise._report.html.plan_page import plan_page
from gainwise._report.html.roc_page import roc_page, with_threshold, with_what_was_asked
from gainwise._report.html.rule_page import evaluation_page, rule_page
from gainwise._report.html.solution_page import solution_page, stated_rule_page
from gainwise._rule.data import RuleData
from gainwise._rule.frontier import main_frontiers
from gainwise._rule.instruction import Instruction, instruction_of


def report(result: Result, path: str | os.PathLike[str]) -> None:
    """Write a one-file HTML report that a manager can read and a reviewer can check.

    `result` is a rule, an evaluation, or what `solve` or `roc` returned. The page needs no
    network, and lists no cases.
    """
    write_page(result, path, command=None)


class FirstScreen:
    """The top of a result's report, as HTML for a page of your own. Users' text in it is escaped."""

    def __init__(self, page: Page) -> None:
        self._page = page

    @cached_property
    def headline(self) -> str:
        """The conclusion, any warnings and the main figures."""
        return render_part(self._page, "headline.html")

    @cached_property
    def details(self) -> str:
        """What to do, and what that assumes. It takes longer, since it has charts."""
        return render_part(self._page, "opening.html")


def first_screen(result: Result) -> FirstScreen:
    """The first screen of `report`, without the work that the rest takes."""
    return FirstScreen(_page_for(result, brief=True))


def write_page(result: Result, path: str | os.PathLike[str], *, command: str | None, files: Sequence[str] = ()) -> None:
    progress("Writing the report")
    page = _page_for(result)
    prints = [*_fingerprints(result), *((file_name(path), digest) for path, digest in file_fingerprints(files))]
    html = render(page, command, [f"{name}: {digest}" for name, digest in prints])
    with replacing(path) as file:
        # A file name that is not UTF-8 reaches the command line as lone surrogates.
        file.write(html.encode(errors="backslashreplace"))


def _page_for(result: object, *, brief: bool = False) -> Page:
    if isinstance(result, Rule):
        data = result._data
        validation = data.validation
        page = rule_page(data, _evaluation_page(validation, data, brief) if validation else instruction_of(data))
        return stated_rule_page(page, data, data.source) if isinstance(data.source, StatedKnowledge) else page
    if isinstance(result, Monitoring):
        return monitoring_page(result)
    if isinstance(result, Evaluation):
        page = _evaluation_page(result, result._rule, brief)
        before = result._rule.validation if result._rule and result._setting.method is None else None
        first = [comparison_section(before, result)] if before else []
        last = [characteristics_section(*cards)] if (cards := result._cards) else []
        return replace(page, sections=[*first, *page.sections, *last])
    if isinstance(result, PlanSolution):
        return plan_page(result)
    if isinstance(result, Solution):
        regions = None if result._limits else solution_regions(result)
        return solution_page(result, regions, main_what_ifs(solution_basis(result)))
    if isinstance(result, Analysis):
        analysis = result._set
        page = roc_page(result._set, result.notes)
        if analysis.defined and analysis.bests:
            basis, confusion, counts = threshold_basis(analysis.bests)
            page = with_threshold(page, analysis, confusion, counts, main_what_ifs(basis))
        return with_what_was_asked(page, analysis)
    raise InputError(
        f"There is no report for a {type(result).__name__}. "
        "Pass what fit, load, evaluate, monitor, solve or roc returned."
    )


def _evaluation_page(findings: EvaluationFigures, rule: RuleData | None, brief: bool) -> Page:
    reviewed = review(findings, brief=brief)
    policy = findings._setting.policy
    instruction = Instruction(policy, reviewed.regions) if policy else None
    # Under a new prior, the policy that was judged is not the one that the rule holds.
    if rule is not None and (findings._setting.prior is None or findings._setting.method):
        instruction = instruction_of(rule, reviewed.regions)
    misses = misses_of(findings, rule.typical if rule else {})
    return evaluation_page(reviewed, instruction, misses, [] if brief else main_frontiers(findings))


def _fingerprints(result: Result) -> Iterator[tuple[str, str]]:
    rule = (
        result._data
        if isinstance(result, Rule)
        else result._rule
        if isinstance(result, Evaluation | Monitoring)
        else None
    )
    if rule is not None:
        yield "The rule", rule_fingerprint(rule)
        if rule.recipe.fingerprint is not None:
            yield "Its training cases (CRC-32 of their counts)", f"{rule.recipe.fingerprint:08x}"
    findings = (
        result if isinstance(result, Evaluation) else result._data.validation if isinstance(result, Rule) else None
    )
    if findings is not None and (judged := findings._judged) is not None and len(judged) == findings.cases:
        yield "The cases judged", rows_fingerprint([judged.truth, judged.actions, *judged.amounts.values()])
    if isinstance(result, Analysis):
        scores = [curve._score.keys for curve in result._set.curves]
        positive = np.repeat([1, 0], [len(side) for side in scores[0]])
        yield "The cases judged", rows_fingerprint([positive, *map(np.concatenate, scores)])
