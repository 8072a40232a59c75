"""An evaluation, in the user's own sense."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from gainwise._base.errors import quoted
from gainwise._base.text import counted, number, of_interest, percent
from gainwise._core.gains import GainTable
from gainwise._evaluation.discrimination import Discrimination
from gainwise._evaluation.findings import EvaluationFigures, Observed, Setting
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.misses import Miss
from gainwise._evaluation.unknown import AdvantageBounds
from gainwise._report.blocks import Block, Grid
from gainwise._report.charts.bars import draw_estimates
from gainwise._report.charts.style import Axes
from gainwise._report.text.breakdown import first_segment_grids, ranged, segment_blocks, swap_blocks
from gainwise._report.text.calibration import calibration_verdict
from gainwise._report.text.confusion import confusion_grid
from gainwise._report.text.effects import actions_grid, bands_grid, design_sentence, single_sentence
from gainwise._report.text.money import priced, total_sentences
from gainwise._report.text.plans import spending_sentence, testing_grids
from gainwise._report.text.precision import digits_to_add_up

_MOST_PERIODS = 12
_MOST_CLASSES = 5
_MOST_MISSES = 3


def evaluation_brief(evaluation: EvaluationFigures, misses: Sequence[Miss]) -> list[Block]:
    """One screen: the conclusion, and the table that was asked for or else who gets what."""
    setting = evaluation._setting
    table = setting.table
    # An empty method leaves out the details of how a fit was validated.
    blocks: list[Block] = [" ".join(_conclusion(evaluation, replace(setting, method=setting.method and "")))]
    asked = [*first_segment_grids(evaluation._breakdown, table), *([] if setting.method else period_grids(evaluation))]
    if effects := evaluation._effects:
        blocks += [design_sentence(effects), *(asked or [actions_grid(evaluation, effects)])]
    elif asked:
        blocks += [grid.first(_MOST_PERIODS) for grid in asked]
    elif max(table.constants.shape) <= _MOST_CLASSES + 1:
        rows = [[name, *map(percent, row.values())] for name, row in evaluation.class_rates.items()]
        rows.append(["all", *map(percent, evaluation._shares.sum(axis=0).tolist())])
        blocks.append(Grid("The share of each class that gets each action", ["true class", *table.actions], rows))
    else:
        blocks.append(who_gets_what(evaluation, misses))
    return [*blocks, table.sentence()]


def who_gets_what(evaluation: EvaluationFigures, misses: Sequence[Miss]) -> str:
    table = evaluation._setting.table
    shares = dict(zip(table.actions, evaluation._shares.sum(axis=0).tolist(), strict=True))
    commonest = sorted(filter(shares.__getitem__, shares), key=lambda action: -shares[action])[:_MOST_CLASSES]
    given = ", ".join(f"{percent(shares[action])} get {quoted(action)}" for action in commonest)
    dearest = [f"The largest shortfall from perfect decisions is that {x}" for x in miss_sentences(misses[:1], table)]
    return " ".join([f"Of all cases, {given}.", *dearest])


def miss_sentences(misses: Sequence[Miss], table: GainTable) -> list[str]:
    return [
        f"{percent(x.rate)} of {quoted(x.true_class)} cases get {quoted(x.action)}"
        + ("." if x.cost is None else f", at a cost of {table.money(x.cost)} a case.")
        for x in misses[:_MOST_MISSES]
    ]


def evaluation_blocks(evaluation: EvaluationFigures) -> list[Block]:
    setting = evaluation._setting
    table = evaluation._setting.table
    blocks: list[Block] = [" ".join(_conclusion(evaluation, setting)), _comparison(evaluation, setting)]
    if effects := evaluation._effects:
        blocks[1:1] = [design_sentence(effects)]
        blocks += [actions_grid(evaluation, effects), *([bands_grid(table, effects)] if effects.bands else [])]
        return [*blocks, *segment_blocks(evaluation._breakdown, table), *period_grids(evaluation), table.sentence()]
    blocks += testing_grids(evaluation._testing, table, evaluation._known_gain) if evaluation._testing else []
    grid, caption = confusion_grid(table, evaluation.confusion, evaluation.counts)
    blocks.append(replace(grid, title=f"Confusion matrix. {caption}"))
    blocks += swap_blocks(evaluation._breakdown.swaps, table, setting.versus)
    blocks += [*segment_blocks(evaluation._breakdown, table), *period_grids(evaluation)]
    if ranking := [*discrimination_sentences(evaluation.discrimination), *stability_sentences(evaluation.score_psi)]:
        blocks.append(" ".join(ranking))
    if calibration := evaluation.calibration:
        blocks.append(f"Log loss is {number(calibration.log_loss)}. {calibration_verdict(evaluation)}".strip())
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
            *(
                "-" if use.used is None else use.limit.shown(use.used).removesuffix(f" per {use.limit.period}")
                for use in x.uses(limits)
            ),
            ranged(x.gain, table),
        ]
        for x in periods
    ]
    header = ["period", "cases", *(table.classes[c] for c in classes), *(x.topic for x in limits.stated), table.sense]
    latest = f" (the last {most} of {len(evaluation._periods):,})" * (len(evaluation._periods) > most)
    return [
        Grid(f"By period{', for the cases with outcomes' * bool(evaluation.unknown_outcomes)}{latest}", header, rows)
    ]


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
        + " that it had not seen" * (setting.method is not None)
        + f" ({setting.method})" * bool(setting.method)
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
        if setting.method is not None:  # a fit is for the cases that its prior describes
            sentences = [
                f"{subject} {earned} on {cases}, reweighed to {assumed}.",
                *[f"On the cases as they are, {mix}, it {seen}."] * bool(setting.method),
            ]
    if evaluation.gain_where_known is not None:
        sentences = [f"{over_all_cases(evaluation, subject)}.", why_bounds(evaluation), f"On the {cases}, it {earned}."]
        under = " on those"
    at = 2 if observed and setting.method is None else 1
    sentences[at:at] = total_sentences(table, evaluation.gain, is_bounded=evaluation._is_bounded)
    if not evaluation._compares:
        return sentences
    sentences += [spending_sentence(evaluation._testing, table, under)] if evaluation._testing else []
    always = setting.for_everyone(single.action)
    if evaluation._effects is None:
        sentences.append(f"The best single action{scope}, {always}, {table.earns(single.gain, digits)}{under}.")
    bounds = open_bounds(evaluation)
    if bounds is not None:
        sentences += bounds_sentences(evaluation, bounds, subject)
    elif (advantage := evaluation.advantage) is not None:
        sentences.append(advantage_sentence(subject, advantage, str(setting.versus), table, digits, under))
    return sentences + ([single_sentence(evaluation, evaluation._effects)] if evaluation._effects else [])


def advantage_sentence(
    subject: str, advantage: Interval, other: str, table: GainTable, digits: int = 3, under: str = ""
) -> str:
    if advantage._side > 0:
        return f"{subject} beats {other} by {priced(advantage, table, digits)} a case{under}."
    if advantage._side < 0 and advantage.low is not None and advantage.high is not None:
        behind = Interval(-advantage.value, -advantage.high, -advantage.low)
        return f"{subject} is worse than {other} by {priced(behind, table, digits)} a case{under}."
    return f"These cases cannot tell it from {other}: its advantage is {priced(advantage, table, digits)}{under}."


def over_all_cases(evaluation: EvaluationFigures, subject: str) -> str:
    table = evaluation._setting.table
    if not evaluation._is_bounded:
        return f"{subject} {table.earns(evaluation.gain.value)} a case (95% interval {span(evaluation.gain, table)})"
    return (
        f"{subject} {table.verb} {table.units.label(span(evaluation.gain, table))} a case, depending on outcomes that "
        "were never seen"
    )


def why_bounds(evaluation: EvaluationFigures) -> str:
    unknown = evaluation.unknown_outcomes
    cases = evaluation.cases
    cause = "and they are not like the others" if evaluation._is_bounded else "but what they earn does not depend on it"
    return f"Of {unknown + cases:,} cases, {unknown:,} have no outcome, {cause}."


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
    if evaluation.advantage is not None and evaluation._compares:
        rows.append((str(setting.versus), evaluation._known_gain.value - evaluation.advantage.value, ""))
    rows += [(f"always {single.action}", single.gain, "")] * evaluation._compares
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
    rows += [(f"always {single.action}", single.gain)] * evaluation._compares
    interval = None if gain.low is None or gain.high is None else (sense(gain.low), sense(gain.high))
    bars = [(name, sense(value), number(sense(value), digits_for(evaluation))) for name, value in rows]
    scope = ", where the outcome is known" if open_bounds(evaluation) or evaluation.gain_where_known else ""
    return draw_estimates(bars, f"{setting.table.sense.capitalize()} per case{scope}", ax, interval=interval)
