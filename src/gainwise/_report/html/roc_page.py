"""The page of one score's ROC analysis, or of a comparison of scores."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from gainwise._base.arrays import FloatMatrix, IntMatrix
from gainwise._base.errors import listed, quoted
from gainwise._base.text import counted, number, percent
from gainwise._core.limit_set import NO_LIMITS
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.roc.best import BestCuts
from gainwise._evaluation.roc.curves import CurveSet, ScoreCurve
from gainwise._evaluation.what_if import WhatIfFigures
from gainwise._report.blocks import Block, Grid
from gainwise._report.charts.bars import draw_estimates
from gainwise._report.charts.roc import draw_net_benefit, draw_precision_recall
from gainwise._report.html import opening
from gainwise._report.html.figures import figure
from gainwise._report.html.parts import Card, Page, Panel, Section
from gainwise._report.html.sections import (
    area_interval,
    cost_panel,
    roc_panel,
    source_of,
    stakes_section,
    table_panel,
)
from gainwise._report.html.what_if import what_if_section
from gainwise._report.text.evaluation import span
from gainwise._report.text.roc import (
    NO_GUARANTEE,
    asked_sentences,
    decision_blocks,
    full_score,
    ranking_blocks,
    roc_digits,
)

_MOST_CARDS = 3


def roc_page(analysis: CurveSet, notes: Sequence[str]) -> Page:
    """What the page says without gains; with them, `with_threshold` puts the best threshold first."""
    study = analysis.study
    curves = analysis.curves
    defined = curves[0].auc.value is not None
    ranked = sorted(curves, key=lambda curve: -(curve.auc.value or 0))
    which = "Which score to use, and where to cut it" if analysis.pairs else "Where to cut the score"
    ranking = "AUC is the chance that a score ranks a case of the class above another. It ignores what mistakes cost."
    sections = [
        Section("Findings", which if analysis.bests else "The findings", "", _panels(decision_blocks(analysis))),
        Section("Ranking", "How well the cases are ranked", ranking, _panels(ranking_blocks(analysis))),
    ]
    return Page(
        kind="ROC analysis",
        basis=f"Measured on {counted(study.cases, 'case')}, {study.sides[0].count:,} of them {quoted(study.positive)}",
        headline=_headline(analysis, ranked) if defined else "These cases have only one class, so there is no curve",
        verdict="Give gains or losses to learn where to cut." if defined else "Add cases of the other class.",
        cards=[_area_card(*pair) for pair in enumerate(ranked[:_MOST_CARDS])] if defined else (),
        opening=[roc_panel(analysis), cost_panel(analysis)] if defined else (),
        assumptions=[f"New cases resemble these: {percent(study.shares[0])} {quoted(study.positive)}."],
        sections=[
            *sections,
            *([Section("Curves", "Further curves", "", _further_panels(analysis))] if defined else ()),
        ],
        notes=notes,
        method=[
            ("Intervals", f"95%: DeLong's for AUC, and {study.resamples:,} resamples for thresholds and verdicts"),
            ("Seed", str(study.seed)),
        ],
    )


def _panels(blocks: Sequence[Block]) -> list[Panel]:
    return [table_panel(block) if isinstance(block, Grid) else Panel("", [block], "full") for block in blocks]


def _headline(analysis: CurveSet, ranked: Sequence[ScoreCurve]) -> str:
    top = ranked[0]
    pairs = analysis.pairs
    if not pairs:
        positive = quoted(analysis.study.positive)
        return f"{quoted(top.name)} ranks a {positive} case above another {percent(top.auc.value)} of the time"
    for curve in ranked:
        if sum(pair.better == curve.name for pair in pairs) == len(ranked) - 1:
            return f"{quoted(curve.name)} is better at some costs, and clearly worse at none"
    if any(len({ratio.better for ratio in pair.cost_ratios or ()} - {None}) > 1 for pair in pairs):
        return "Which score is better depends on the costs"
    return f"{quoted(top.name)} has the highest AUC, but these cases show no clear winner"


def _area_card(position: int, curve: ScoreCurve) -> Card:
    label = f"{curve.name}: area under the curve"
    detail = f"95% interval {area_interval(curve.auc, 3)}"
    return Card(f"auc-{position}", label, f"{curve.auc.value:.3f}", detail)


def _further_panels(analysis: CurveSet) -> list[Panel]:
    precision = "Of the cases flagged, how many are real (precision), against how many real ones are caught (recall)."
    benefit = "Higher is better, at the risk from which you would act. The band is a 95% interval at each risk."
    return [
        Panel("Precision and recall", [figure(partial(draw_precision_recall, analysis.precision_recall), precision)]),
        Panel("Net benefit", [figure(partial(draw_net_benefit, analysis.net_benefit()), benefit)]),
    ]


def with_threshold(
    page: Page, analysis: CurveSet, shares: FloatMatrix, counts: IntMatrix, what_ifs: list[WhatIfFigures]
) -> Page:
    """`shares` and `counts` are the confusion matrix of the best score's thresholds."""
    bests = analysis.bests
    best = analysis.bests[0]
    study = analysis.study
    table = best._stakes.table
    name = best._score.name
    confusion, cases = (
        {c: dict(zip(table.actions, row, strict=True)) for c, row in zip(table.classes, matrix.tolist(), strict=True)}
        for matrix in (shares, counts)
    )
    single = float(best._stakes.means.max())
    digits = roc_digits(analysis)
    (findings, ranking, curves) = page.sections
    cards = [_gain_card(best, f"gain-{at}" if at else "gain", digits) for at, best in enumerate(bests[:_MOST_CARDS])]
    bars = [(best._score.name, best.unseen_gain) for best in bests] + [("no score", single)]
    drawn = [(name, table.in_sense(gain), number(table.in_sense(gain), digits)) for name, gain in bars]
    chart = partial(draw_estimates, drawn, f"{table.sense.capitalize()} per case", interval=None)
    better = "Shorter" if table.sense == "loss" else "Further right"
    caption = f"What each score {table.verb} on new cases, at its own best threshold. {better} is better."
    always = f"{quoted(best._single_action)} for everyone"
    side = "less" if best._score.low else "more"
    when = {
        band.action: f"at {full_score(band.threshold)} or {side}" for band in best.bands if band.threshold is not None
    }
    when[best.bands[-1].action] = "otherwise" if when else "always"
    used = dict.fromkeys(table.actions, 0.0) | {band.action: band.share for band in best.bands}
    steps = opening.steps_panel(f"What to do with {name}", table, used, when, "The first that fits applies.")
    earns = f"{table.earns(best.unseen_gain, digits)} a case, against {number(table.in_sense(single))} with no score"
    return replace(
        page,
        headline=f"At its best threshold, {quoted(name)} {earns}",
        verdict=_rivals(analysis, name) + "The figures allow for the threshold having been chosen on these cases.",
        cards=[
            *cards,
            *opening.total_cards(table, Interval(best.unseen_gain, *best.unseen_gain_range)),
            opening.gain_card("single", "Best single action", single, always, table),
        ],
        opening=[steps, Panel(f"What it {table.verb}", [figure(chart, caption, height=1)])],
        assumptions=opening.assumptions(
            table, shares.sum(axis=1), NO_LIMITS, opening.cases_like(study.prior is not None)
        ),
        sections=[
            findings,
            stakes_section(table, confusion, cases),
            what_if_section(what_ifs),
            replace(ranking, panels=[page.opening[0], *ranking.panels]),
            replace(curves, panels=[page.opening[1], *curves.panels]),
        ],
        method=[*page.method, *source_of(table)],
    )


def _gain_card(best: BestCuts, key: str, digits: int) -> Card:
    table = best._stakes.table
    interval = Interval(best.unseen_gain, *best.unseen_gain_range)
    return opening.gain_card(
        key, best._score.name, best.unseen_gain, f"95% interval {span(interval, table)}", table, digits
    )


def _rivals(analysis: CurveSet, name: str) -> str:
    contests = [pair for pair in analysis.pairs if name in (pair.first, pair.second)]
    others = {pair.second if pair.first == name else pair.first: pair.better == name for pair in contests}
    beaten, level = (listed(quoted(other) for other in others if others[other] == won) for won in (True, False))
    clear = f"It is clearly better than {beaten}. " if beaten else ""
    return clear + (f"These cases cannot tell it from {level}. " if level else "")


def with_what_was_asked(page: Page, analysis: CurveSet) -> Page:
    """The answer to a stated rate or threshold comes before all else."""
    if not (sentences := asked_sentences(analysis)):
        return page
    first, *others = sentences
    caveat = [NO_GUARANTEE] * any(curve._point for curve in analysis.curves)
    rest = [f"{page.headline}.", page.verdict] if analysis.bests else []
    findings = [replace(section, is_open=section.is_open or section.name == "Findings") for section in page.sections]
    verdict = " ".join([*others, *caveat, *rest])
    return replace(page, headline=first.removesuffix("."), verdict=verdict, sections=findings)
