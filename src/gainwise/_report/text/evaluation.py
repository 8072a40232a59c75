"""An evaluation, and the rule that it validates, in the user's own sense."""

from collections.abc import Iterable
from typing import cast

from matplotlib.axes import Axes as Axes

from gainwise._base.errors import listed, quoted
from gainwise._base.notes import warnings_among
from gainwise._base.text import counted, number, of_interest, percent
from gainwise._core.gains import GainTable
from gainwise._evaluation.discrimination import Discrimination
from gainwise._evaluation.findings import EvaluationFigures, Observed, Setting
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.unknown import AdvantageBounds
from gainwise._models.external.outputs import Outputs
from gainwise._report.blocks import Block, Grid
from gainwise._report.charts.bars import draw_estimates
from gainwise._report.text.breakdown import ranged, segment_blocks, swap_blocks
from gainwise._report.text.cells import cell_wording
from gainwise._report.text.effects import actions_grid, bands_grid, design_sentence, single_sentence
from gainwise._report.text.plans import plan_sentence, spending_sentence, testing_grids
from gainwise._report.text.policy import limit_blocks
from gainwise._report.text.precision import digits_to_add_up
from gainwise._report.text.readability import bins_sentences, readability_sentences
from gainwise._report.text.scorecard import card_blocks
from gainwise._rule.card_figures import CardFigures
from gainwise._rule.data import RuleData

_MOST_MOVES = 12
_MOST_PERIODS = 12
_MOST_CLASSES = 5


def evaluation_blocks(evaluation: EvaluationFigures) -> list[Block]:
    setting = evaluation._setting
    table = evaluation._setting.table
    blocks: list[Block] = [" ".join(_conclusion(evaluation, setting)), _comparison(evaluation, setting)]
    if effects := evaluation._effects:
        blocks[1:1] = [design_sentence(effects)]
        blocks += [actions_grid(evaluation, effects), *([bands_grid(table, effects)] if effects.bands else [])]
        return [*blocks, *segment_blocks(evaluation._breakdown, table), *period_grids(evaluation), table.sentence()]
    blocks += testing_grids(evaluation._testing, table, evaluation._known_gain) if evaluation._testing else []
    header = ["true class", *table.actions]
    confusion = evaluation.confusion
    totals = ["all", *(percent(sum(row[action] for row in confusion.values())) for action in table.actions)]
    shares = [[name, *map(percent, row.values())] for name, row in confusion.items()]
    rates = [[name, *map(percent, row.values())] for name, row in evaluation.class_rates.items()]
    if counts := evaluation.counts:
        blocks.append(
            Grid("Cases", header, [[name, *map("{:,}".format, row.values())] for name, row in counts.items()])
        )
    reweighed = "" if setting.prior is None else ", reweighed to the prior"
    blocks += [Grid(f"Confusion matrix: share of all cases{reweighed}", header, [*shares, totals])]
    blocks += [Grid("Rates: share of each class", header, rates)]
    blocks += swap_blocks(evaluation._breakdown.swaps, table, setting.versus)
    blocks += [*segment_blocks(evaluation._breakdown, table), *period_grids(evaluation)]
    if ranking := [*discrimination_sentences(evaluation.discrimination), *stability_sentences(evaluation.score_psi)]:
        blocks.append(" ".join(ranking))
    if calibration := evaluation.calibration:
        lost = calibration.gain_lost
        cost = f"costs {lost} a case" if lost.low is not None and lost.low > 0 else "has no clear cost"
        finding = f"miscalibration {cost}"
        if not lost._side > 0 and any(warning.kind == "promise" for warning in warnings_among(evaluation.notes)):
            finding = "the probabilities are off, though correcting them would not clearly choose better actions"
        blocks.append(f"Log loss is {number(calibration.log_loss)}, and {finding}.")
    if setting.prior is not None:
        others = "These" if evaluation.observed is None else "Apart from the counts and what was observed, these"
        blocks.append(f"{others} figures assume the class shares {_mix(table, setting.prior)}.")
    return [*blocks, table.sentence()]


def period_grids(evaluation: EvaluationFigures, most: int = _MOST_PERIODS) -> list[Grid]:
    if not (periods := evaluation._periods[-most:]):
        return []
    table = evaluation._setting.table
    limits = evaluation._setting.limits
    shares = evaluation._shares.sum(axis=1)
    classes = [of_interest(shares)] if len(shares) == 2 else range(min(len(shares), _MOST_CLASSES))
    rows = [
        [
            x.period,
            f"{x.cases:,}",
            *(percent(x.classes[c]) if x.classes else "-" for c in classes),
            *(use.limit.shown(use.used).removesuffix(f" per {use.limit.period}") for use in x.uses(limits)),
            ranged(x.gain, table),
        ]
        for x in periods
    ]
    header = ["period", "cases", *(table.classes[c] for c in classes), *(x.topic for x in limits.stated), table.sense]
    latest = f" (the last {most} of {len(evaluation._periods):,})" * (len(evaluation._periods) > most)
    return [Grid(f"By period{latest}", header, rows)]


def discrimination_sentences(found: Discrimination | None) -> list[str]:
    return [f"AUC is {ranged(found.auc)}, Gini {ranged(found.gini)} and KS {ranged(found.ks)}."] if found else []


def stability_sentences(psi: float | None) -> list[str]:
    return [] if psi is None else [f"The score's population stability index (PSI) is {psi:.3f}."]


def span(interval: Interval, table: GainTable | None = None) -> str:
    """'1.2 to 3.4'; in the table's sense if one is given."""
    if interval.low is None or interval.high is None:
        return "undefined"
    ends = sorted(map(table.in_sense, (interval.low, interval.high))) if table else (interval.low, interval.high)
    return " to ".join(map(number, ends))


def digits_for(evaluation: EvaluationFigures) -> int:
    """For the headline's three figures: the gain, its first rival's, and their difference."""
    gain = evaluation._known_gain.value
    testing = evaluation._testing
    rival = testing.baselines[0].gain if testing else evaluation.best_single_action.gain
    return digits_to_add_up(gain, [gain - evaluation.advantage.value if evaluation.advantage else rival])


def _conclusion(evaluation: EvaluationFigures, setting: Setting) -> list[str]:
    table = setting.table
    single = evaluation.best_single_action
    subject = "This policy" if evaluation.promised_gain is None else "The rule"
    cases = (
        counted(evaluation.cases, "case")
        + " with outcomes" * (evaluation.gain_where_known is not None)
        + (f" that it had not seen ({setting.method})" if setting.method else "")
    )
    gain = evaluation._known_gain
    scope = setting.single_scope
    under = " under that prior" if observed_apart(evaluation) else ""
    digits = digits_for(evaluation)
    earned = f"{table.earns(gain.value, digits)} a case (95% interval {span(gain, table)})"
    sentences = [f"{subject} {earned} on {cases}."]
    if observed := observed_apart(evaluation):
        seen = f"{table.earns(observed.gain.value)} a case (95% interval {span(observed.gain, table)})"
        mix = _mix(table, observed.prior.values())
        assumed = _mix(table, evaluation._shares.sum(axis=1))
        sentences = [f"{subject} {seen} on {cases}, which are {mix}.", f"Reweighed to {assumed}, it {earned}."]
        if setting.method:  # a fit is for the cases that its prior describes
            sentences = [
                f"{subject} {earned} on {cases}, reweighed to {assumed}.",
                f"On the cases as they are, {mix}, it {seen}.",
            ]
    if evaluation.gain_where_known is not None:
        sentences = [f"{over_all_cases(evaluation, subject)}.", why_bounds(evaluation), f"On the {cases}, it {earned}."]
        under = " on those"
    sentences += [spending_sentence(evaluation._testing, table, under)] if evaluation._testing else []
    always = f"{quoted(single.action)} for everyone"
    if evaluation._effects is None:
        sentences.append(f"The best single action{scope}, {always}, {table.earns(single.gain, digits)}{under}.")
    bounds = open_bounds(evaluation)
    if bounds is not None:
        sentences += bounds_sentences(evaluation, bounds, subject)
    elif (advantage := evaluation.advantage) is not None:
        if advantage.low is not None and advantage.low > 0:
            sentences.append(f"{subject} beats {setting.versus} by {advantage._text(digits)} a case{under}.")
        elif advantage.low is not None and advantage.high is not None and advantage.high < 0:
            behind = Interval(-advantage.value, -advantage.high, -advantage.low)
            sentences.append(f"{subject} is worse than {setting.versus} by {behind._text(digits)} a case{under}.")
        else:
            lead = advantage._text(digits)
            sentences.append(f"These cases cannot tell it from {setting.versus}: its advantage is {lead}{under}.")
    return sentences + ([single_sentence(evaluation, evaluation._effects)] if evaluation._effects else [])


def over_all_cases(evaluation: EvaluationFigures, subject: str) -> str:
    table = evaluation._setting.table
    return f"{subject} {table.verb} {span(evaluation.gain, table)} a case, depending on outcomes that were never seen"


def why_bounds(evaluation: EvaluationFigures) -> str:
    unknown = evaluation.unknown_outcomes
    cases = evaluation.cases
    return f"Of {unknown + cases:,} cases, {unknown:,} have no outcome, and they are not like the others."


def observed_apart(evaluation: EvaluationFigures) -> Observed | None:
    """What was observed, where a prior makes the other figures differ from it."""
    prior = evaluation._setting.prior
    observed = evaluation.observed
    return None if prior is None or observed is None or observed.gain == evaluation._known_gain else observed


def open_bounds(evaluation: EvaluationFigures) -> AdvantageBounds | None:
    bounds = evaluation.advantage_bounds
    return bounds if bounds is not None and bounds.open_cases else None


def bounds_sentences(evaluation: EvaluationFigures, bounds: AdvantageBounds, subject: str) -> list[str]:
    versus = evaluation._setting.versus
    them = counted(bounds.open_cases, "case")
    verdict = {
        1: f"{subject} beats {versus} whatever the unknown outcomes were.",
        0: f"These cases cannot tell it from {versus}.",
        -1: f"{subject} is worse than {versus} whatever the unknown outcomes were.",
    }[bounds._verdict]
    sentences = [
        verdict,
        f"The two differ on {them} with no known outcome, so over all cases its advantage is anywhere from "
        f"{number(bounds.low)} to {number(bounds.high)} a case.",
    ]
    if bounds.break_even is not None:
        sentences.append(
            f"They break even if {percent(bounds.break_even)} of those are {quoted(bounds.break_even_class)}; "
            f"it is ahead if {'fewer' if bounds.better_below else 'more'} are."
        )
    return sentences


def _mix(table: GainTable, shares: Iterable[float]) -> str:
    return ", ".join(f"{name} {percent(share)}" for name, share in zip(table.classes, shares, strict=True))


def _comparison(evaluation: EvaluationFigures, setting: Setting) -> Grid:
    table = setting.table
    single = evaluation.best_single_action
    rows = [("delivered", evaluation._known_gain.value, span(evaluation._known_gain, table))]
    if observed := observed_apart(evaluation):
        rows = [("observed", observed.gain.value, span(observed.gain, table)), ("reweighed", *rows[0][1:])]
    if evaluation.promised_gain is not None:
        rows.append(("promised by its probabilities", evaluation.promised_gain, ""))
    if evaluation.advantage is not None:
        rows.append((str(setting.versus), evaluation._known_gain.value - evaluation.advantage.value, ""))
    rows.append((f"always {single.action}", single.gain, ""))
    cells = [[name, number(table.in_sense(gain), digits_for(evaluation)), interval] for name, gain, interval in rows]
    scope = ", where the outcome is known" if open_bounds(evaluation) or evaluation.gain_where_known else ""
    return Grid(f"{table.sense.capitalize()} per case{scope}", ["", table.sense, "95% interval"], cells)


def plot_gains(evaluation: EvaluationFigures, ax: Axes | None) -> Axes:
    setting = evaluation._setting
    gain = evaluation._known_gain
    single = evaluation.best_single_action
    sense = setting.table.in_sense
    rows = [("this policy" if evaluation.promised_gain is None else "this rule", gain.value)]
    if evaluation.advantage is not None:
        rows.append((str(setting.versus), gain.value - evaluation.advantage.value))
    if evaluation._testing is not None:
        names = ("no test", "every test", "best fixed set")
        rows += [(name, baseline.gain) for name, baseline in zip(names, evaluation._testing.baselines, strict=True)]
    rows.append((f"always {single.action}", single.gain))
    interval = None if gain.low is None or gain.high is None else (sense(gain.low), sense(gain.high))
    bars = [(name, sense(value), number(sense(value), digits_for(evaluation))) for name, value in rows]
    scope = ", where the outcome is known" if open_bounds(evaluation) or evaluation.gain_where_known else ""
    return draw_estimates(bars, f"{setting.table.sense.capitalize()} per case{scope}", ax, interval=interval)


def rule_blocks(rule: RuleData, card: CardFigures | None) -> list[Block]:
    recipe = rule.recipe
    if recipe.model == "roc" and rule.revision is None:
        return [f"A rule of {recipe.description}.", rule.table.sentence()]
    size = f"{counted(recipe.cases - recipe.held_out, 'case')} and {counted(len(rule.source.inputs), 'column')}"
    unvalidated = ["The rule was not validated, so what it earns is unknown.", rule.table.sentence()]
    made = f"Model: {recipe.description}; fitted on {size}."
    if recipe.model == "stated":
        unvalidated[0] = "The rule follows from what was stated, and was not validated on cases."
        made = f"Model: {recipe.description}."
    *findings, reading = evaluation_blocks(rule.validation) if rule.validation else unvalidated
    return [
        *revision_blocks(rule),
        *findings[:1],
        *bins_sentences(rule.bins_cost),
        *cell_wording(rule.policy).blocks,
        *(card_blocks(card) if card else ()),
        *findings[1:],
        *limit_blocks(rule.report),
        *rule.safeguards.sentences(),
        *([plan_sentence(rule.plan)] if rule.plan else []),
        made,
        needs_sentence(rule),
        *(f"More {column} never makes {label} less likely." for column, label in recipe.monotone),
        *calibration_sentences(rule),
        *readability_sentences(rule.readability_cost),
        reading,
    ]


def needs_sentence(rule: RuleData) -> str:
    needed = listed(name for name in rule.columns if name not in rule.measured) or "no column"
    later = f" It estimates {listed(rule.table.afterwards)}." * bool(rule.table.afterwards)
    dated = f", and {rule.recipe.time} for the limits" * bool(rule.policy.limits.per_period)
    return f"New cases need {needed}{dated}.{later}"


def calibration_sentences(rule: RuleData) -> list[str]:
    if (worth := rule.calibration_worth) is None:
        return []
    if cast(Outputs, rule.source).calibration == "none":
        return ["These cases do not justify calibrating it."]
    doubt = {1: "", 0: " That could be chance.", -1: " That is a clear loss: fit again."}[worth._side]
    scope = ", before any limits" if rule.policy.limits else ""
    return [f"Calibrating is worth {worth} a case over its outputs as they stand{scope}.{doubt}"]


def revision_blocks(rule: RuleData) -> list[Block]:
    if (revision := rule.revision) is None:
        return []
    changes = " ".join(revision.changes) or "The gains, class shares and limits are as they were."
    blocks: list[Block] = [f"Revised from the rule {revision.parent[:12]}, with the same model. {changes}"]
    if revision.cases and revision.moved is not None:
        share = percent(revision.moved / revision.cases)
        blocks.append(f"Of {counted(revision.cases, 'case')}, {revision.moved:,} ({share}) get another action.")
        if rule.policy.limits and rule.validation and revision.moved:
            blocks.append("That is by the saved prices. Validation sets prices in each fold, so its counts may differ.")
    rows = [[old, new, f"{count:,}"] for old, new, count in revision.moves[:_MOST_MOVES]]
    title = "Decisions that move" + (f" (the {len(rows)} commonest ways)" if len(rows) < len(revision.moves) else "")
    return [*blocks, *([Grid(title, ["from", "to", "cases"], rows)] if rows else [])]
