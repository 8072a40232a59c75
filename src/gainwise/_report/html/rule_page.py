"""The page of a rule, and of an evaluation."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from gainwise._base.errors import quoted
from gainwise._base.text import counted
from gainwise._evaluation.effects import EffectFigures
from gainwise._evaluation.findings import EvaluationFigures
from gainwise._evaluation.misses import Miss
from gainwise._evaluation.views import Review
from gainwise._report.html import opening, what_if
from gainwise._report.html.checks import band_sections, promise_sections, separation_sections, unknown_sections
from gainwise._report.html.figures import figure
from gainwise._report.html.parts import Heading, Item, Page, Panel, Section
from gainwise._report.html.plan_page import prices_section, testing_card, testing_section
from gainwise._report.html.readable import whole_rule_sections
from gainwise._report.html.sections import (
    breakdown_sections,
    full_panels,
    limits_section,
    regions_section,
    source_of,
    stakes_section,
)
from gainwise._report.text.effects import actions_grid, design_sentence, plot_bands, plot_curve, single_sentence
from gainwise._report.text.evaluation import (
    period_grids,
    plot_gains,
)
from gainwise._report.text.importance import MOST_DRAWN, plot_effects, plot_ranking
from gainwise._report.text.readability import bins_sentences, readability_sentences
from gainwise._report.text.rule import calibration_sentences, further_advantage, needs_sentence, revision_sentences
from gainwise._rule.data import RULE_BEFORE, Revision, RuleData
from gainwise._rule.frontier import FrontierFigures
from gainwise._rule.instruction import Instruction

_MOST_EFFECTS = 5
_MOST_PERIODS = 36
_LACKING = (
    "Not shown",
    "A rule by itself keeps no cases, so this page lacks what needs them, such as the what-if figures and the ROC "
    "curve. For these, run: gainwise evaluate CASES --rule RULE --report FILE, on cases with known outcomes.",
)


def rule_page(data: RuleData, start: Page | Instruction) -> Page:
    """It starts from the page of its validation or, if it has none, from what it says to do."""
    page = start if isinstance(start, Page) else _unvalidated_page(data, start)
    sections = [*page.sections, *([prices_section(data.plan)] if data.plan else [])]
    sections += [_columns_section(data)] if data.importance else []
    notes = (*data.safeguards.sentences(), *data.notes)
    page = replace(page, kind="Decision rule", sections=sections, notes=notes, method=[*_recipe(data), *page.method])
    return page if data.revision is None else _revised(page, data, data.revision)


def _revised(page: Page, data: RuleData, revision: Revision) -> Page:
    """What changed comes first, and the comparison with the old rule stands beside any other."""
    changes = " ".join(revision.changes) or "The gains, class shares and limits are as they were."
    page = replace(page, kind="Revised rule", opening=[Panel("What was revised", [changes], "full"), *page.opening])
    if (advantage := further_advantage(data)) is None:
        return page
    table = data.table
    against = f"{opening.margin(advantage.value, table)} {RULE_BEFORE}"
    # The worse news is the one that a reader must not miss.
    headline = f"{page.headline}, but {against}" if advantage._side < 0 else page.headline
    card = opening.advantage_card("before", RULE_BEFORE, advantage, table)
    return replace(
        page,
        headline=headline,
        verdict=f"{opening.how_sure(advantage._side, [RULE_BEFORE])} {page.verdict}",
        cards=[*page.cards[:-1], card] if len(page.cards) > 3 else [*page.cards[:-1], card, page.cards[-1]],
    )


def evaluation_page(
    review: Review, instruction: Instruction | None, misses: Sequence[Miss], frontiers: Sequence[FrontierFigures]
) -> Page:
    evaluation = review.findings
    regions = review.regions
    setting = review.findings._setting
    table = setting.table
    limits = setting.limits
    is_rule = evaluation.promised_gain is not None
    subject = "The rule" if is_rule else "This policy"
    caption = f"{'Shorter' if table.sense == 'loss' else 'Further right'} is better. The line is a 95% interval."
    chart = figure(partial(plot_gains, evaluation), caption, height=1)
    steps = "What to do" if is_rule else "What it does"
    sections = [*unknown_sections(evaluation, subject), stakes_section(table, evaluation.confusion, evaluation.counts)]
    assumed = opening.assumptions(
        table, evaluation._shares.sum(axis=1), limits, opening.cases_like(setting.prior is not None)
    )
    if effects := evaluation._effects:
        sections = [_effects_section(evaluation, effects), stakes_section(table, None)]
        assumed[0] = f"New cases resemble these. {design_sentence(effects)}"
    sections += [regions_section(regions, table)] if regions else []
    sections += [limits_section(setting.report, frontiers)] if setting.report else []
    sections += breakdown_sections(evaluation._breakdown, table, setting.versus)
    if grids := period_grids(evaluation, _MOST_PERIODS):
        sections.append(Section("Periods", "From period to period", "", full_panels(grids)))
    if testing := evaluation._testing:
        sections.insert(0, testing_section(evaluation, testing))
    elif review.what_ifs is not None:
        sections.append(what_if.what_if_section(review.what_ifs))
    sections += [*promise_sections(evaluation), *band_sections(review), *separation_sections(review)]
    earnings: list[Item] = [Heading(f"What it {table.verb}"), chart]
    beside = opening.consequences(evaluation, misses)
    if beside and not testing:
        sections.insert(0, Section("Gain", f"What it {table.verb}", "", [Panel("", [chart])]))
    else:
        beside = [*earnings, *beside]
    sections += whole_rule_sections(instruction) if instruction else []
    to_do = opening.what_to_do(steps, instruction, table, evaluation)
    unseen = " that the model had not seen" if setting.method else ""
    return Page(
        "Evaluation",
        f"Measured on {counted(evaluation.cases, 'case')}{unseen}",
        *opening.headline(evaluation, review.lead, subject),
        [*opening.cards(evaluation, subject), *([testing_card(testing, table)] if testing else [])],
        [to_do, Panel("", beside, to_do.shown_width)],
        assumed,
        sections,
        evaluation.notes,
        _measurement(evaluation),
    )


def _effects_section(evaluation: EvaluationFigures, effects: EffectFigures) -> Section:
    table = evaluation._setting.table
    panels = full_panels([actions_grid(evaluation, effects)])
    if effects.curve:
        caption = (
            f"Cases are treated in the order of their predicted effect, against {quoted(table.actions[0])} for "
            "everyone. "
            "The band is a 95% interval, and the dotted line is the share that the rule treats. Limits are left out."
        )
        now = 1 - float(evaluation._shares[:, 0].sum())
        panels.append(Panel("As more cases are treated", [figure(partial(plot_curve, table, effects, now), caption)]))
    if effects.bands:
        caption = "Each point is a band of cases, with its 95% interval. On the dotted line, effects are as predicted."
        panels.append(Panel("Predicted and observed effects", [figure(partial(plot_bands, table, effects), caption)]))
    return Section("Effects", "What each action changes", single_sentence(evaluation, effects), panels)


def _unvalidated_page(data: RuleData, instruction: Instruction) -> Page:
    regions = instruction.regions
    table = data.table
    limits = data.policy.limits
    prior = data.source.prior
    bands = data.recipe.model == "roc"
    sections = [*whole_rule_sections(instruction), stakes_section(table, None)]
    sections += [regions_section(regions, table)] if regions else []
    sections += [limits_section(data.report)] if data.report else []
    headline = f"The rule was not validated, so what it {table.verb} is unknown"
    verdict = "Before relying on it, fit it again without --folds 0, or evaluate it on cases that it has not seen."
    if data.revision or data.recipe.folds:
        verdict = "Before relying on it, evaluate it on cases that it has not seen."
    if bands:
        headline = "A rule of thresholds on one score"
        verdict = "The notes under Method say what to expect."
    return Page(
        kind="Decision rule",
        basis=f"Fitted on {counted(data.recipe.cases - data.recipe.held_out, 'case')}",
        headline=headline,
        verdict=verdict,
        cards=(),
        opening=[replace(opening.what_to_do("What to do", instruction, table, None), width="full")],
        assumptions=opening.assumptions(table, prior, limits, opening.cases_like(data.recipe.prior_given)),
        sections=sections,
        notes=data.notes,
        method=[_LACKING],
    )


def _columns_section(data: RuleData) -> Section:
    shown = data.importance[:MOST_DRAWN]
    ranking = figure(
        partial(plot_ranking, data), "The longer its bar, the further a column moves the probabilities.", height=0.3
    )
    title = "All columns" if shown == data.importance else f"The first {len(shown)} of {len(data.importance):,} columns"
    panels = [Panel(title, [ranking])]
    key = "Values with bars to the right raise the odds, and the others lower them."
    if len(data.table.classes) > 2:
        key = "A triangle points up where the value speaks for the class. The larger, the stronger."
    for entry in [entry for entry in shown if entry.effects and entry.evidence > 0][:_MOST_EFFECTS]:
        effect = figure(partial(plot_effects, data, entry), key, height=0.3)
        panels.append(Panel(entry.column, [effect]))
    lead = (
        f"The rule leans most on {quoted(shown[0].column)}. The first chart shows how far each column moves the "
        f"probabilities{', and the others show which way' * (len(panels) > 1)}. These are associations, not causes."
    )
    return Section("Columns", "Which columns matter", lead, panels)


def _recipe(data: RuleData) -> list[tuple[str, str]]:
    recipe = data.recipe
    roles = {"True class": recipe.truth, "Weights": recipe.weight, "Groups": recipe.group, "Time order": recipe.time}
    roles |= {"Action taken": recipe.taken, "Propensity": recipe.propensity}
    size = f"{counted(recipe.cases - recipe.held_out, 'case')} and {counted(len(data.source.inputs), 'column')}"
    return [
        ("Model", recipe.description),
        *(("Calibration", text) for text in calibration_sentences(data)),
        *(("Stated bins", text) for text in bins_sentences(data.bins_cost)),
        *(("Readability", text) for text in readability_sentences(data.readability_cost)),
        *(("Revision", text) for text in revision_sentences(data)),
        ("Fitted on", f"{size}, by gainwise {recipe.version}"),
        *((role, f"the column {quoted(column)}") for role, column in roles.items() if column is not None),
        ("Columns", needs_sentence(data)),
        ("Seed", str(recipe.seed)),
    ]


def _measurement(evaluation: EvaluationFigures) -> list[tuple[str, str]]:
    setting = evaluation._setting
    facts = [
        ("Measured by", setting.method or "scoring each case's action against its known outcome"),
        *source_of(setting.table),
        ("Intervals", "95%, for the mean over new cases; they allow for a rare, large loss not having occurred yet"),
    ]
    facts += [_LACKING] * (evaluation._judged is None)
    return facts + ([("Comparison", f"with {setting.versus}, case by case")] if evaluation.advantage else [])
