"""An ROC analysis in plain sentences and small tables, in the user's own sense."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from gainwise._base.errors import quoted
from gainwise._base.text import counted, number, percent
from gainwise._evaluation.breakdown import SMALL
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.roc.best import BestCuts, Range, RateCut
from gainwise._evaluation.roc.curves import CurveSet, ScoreCurve
from gainwise._evaluation.roc.study import Score, Study
from gainwise._evaluation.roc.verdict import Pair
from gainwise._report.blocks import Block, Grid
from gainwise._report.text.breakdown import ranged, ranged_share, segment_blocks
from gainwise._report.text.evaluation import span
from gainwise._report.text.money import total_sentences
from gainwise._report.text.precision import digits_to_add_up

_MOST_SENTENCES = 3
_ROWS_SHOWN = 12
NO_GUARANTEE = (
    "A rate met on these cases is often missed on new ones. For a guarantee, use fit --score with --at-most "
    "and --confidence."
)


def roc_brief(analysis: CurveSet) -> list[Block]:
    """One screen: what was asked for, which score is better, and the best one's thresholds."""
    bests = analysis.bests
    stated = [curve for curve in analysis.curves if curve.at_threshold and not curve.at_threshold.chosen]
    asked: list[Block] = [grid for curve in stated for grid in _accuracy_blocks(curve)[1:]]
    asked += [block for curve in analysis.curves for block in _segment_blocks(curve)[:1]]
    if len(analysis.curves) > 1 and not asked:
        asked = ranking_blocks(analysis)[:1]
    return [
        *_verdict_blocks(analysis),
        *(best_blocks(bests[0], roc_digits(analysis)) if bests else ()),
        *asked,
        f"{_cases(analysis.study)} {_closing(analysis)}",
    ]


def _closing(analysis: CurveSet) -> str:
    bests = analysis.bests
    return bests[0]._stakes.table.sentence() if bests else "Give gains or losses to find the best threshold."


def asked_sentences(analysis: CurveSet) -> list[str]:
    """For each score, the answer to a stated rate or threshold."""
    sentences = [point_sentence(curve._point) for curve in analysis.curves if curve._point]
    for curve in analysis.curves:
        if (found := curve.at_threshold) and not found.chosen:
            rates = (percent(rate.value if rate else None) for rate in (found.sensitivity, found.specificity))
            flag = f"{quoted(curve.name)} at {_condition(curve._score, found.threshold)}"
            sentences.append("Flagging {} has a sensitivity of {} and a specificity of {}.".format(flag, *rates))
    return sentences


def roc_blocks(analysis: CurveSet) -> list[Block]:
    return [*decision_blocks(analysis), *ranking_blocks(analysis), _cases(analysis.study), _closing(analysis)]


def _verdict_blocks(analysis: CurveSet) -> list[Block]:
    curves = analysis.curves
    pairs = analysis.pairs
    study = analysis.study
    bests = analysis.bests
    blocks: list[Block] = [*asked_sentences(analysis), *[NO_GUARANTEE] * any(curve._point for curve in curves)]
    digits = roc_digits(analysis)
    if not analysis.defined:
        absent, rate = ("No", "negative") if study.sides[1].count else ("Every", "positive")
        blocks.append(f"{absent} case is {quoted(study.positive)}, so AUC and the false-{rate} rate are undefined.")
    elif len(pairs) > _MOST_SENTENCES:
        blocks.append(_verdict_grid(pairs))
    elif pairs:
        blocks += [_verdict(pair, digits) for pair in pairs]
    elif not bests:
        auc = curves[0].auc
        interval = f"95% interval {_areas(auc.low, auc.high)}"
        blocks.append(f"{quoted(curves[0].name)} has an AUC of {_areas(auc.value)} ({interval}).")
    return blocks


def decision_blocks(analysis: CurveSet) -> list[Block]:
    """Which score to use, and where to cut it."""
    curves = analysis.curves
    pairs = analysis.pairs
    blocks = _verdict_blocks(analysis)
    for best in analysis.bests:
        blocks += best_blocks(best, roc_digits(analysis))
    blocks += [_ratio_grid(pair) for pair in pairs if pair.cost_ratios and any(r.better for r in pair.cost_ratios)]
    for curve in curves:
        blocks += _accuracy_blocks(curve) + _segment_blocks(curve)
    return blocks


def ranking_blocks(analysis: CurveSet) -> list[Block]:
    areas = [[c.name, _areas(c.auc.value), _areas(c.auc.low, c.auc.high), _areas(c.hull_auc)] for c in analysis.curves]
    blocks: list[Block] = [Grid("Area under the ROC curve", ["score", "AUC", "95% interval", "hull AUC"], areas)]
    tested = [pair for pair in analysis.pairs if pair.auc_p_value is not None]
    if tests := [f"{_p_value(pair.auc_p_value or 0)} for {pair.first} against {pair.second}" for pair in tested]:
        blocks.append(
            f"DeLong's paired test of equal AUC gives {'; '.join(tests)}. That is about ranking, over all thresholds. "
            "It does not say which score is worth more: at your costs, the one with the lower AUC can be."
        )
    return blocks


def _accuracy_blocks(curve: ScoreCurve) -> list[Block]:
    if (found := curve.at_threshold) is None:
        return []
    counts = found.counts
    study = curve._score.study
    title = f"{curve.name}, flagged at {_condition(curve._score, found.threshold)}"
    cells = [(study.positive, counts["tp"], counts["fn"]), ("the others", counts["fp"], counts["tn"])]
    prevalence = f"at a prevalence of {percent(study.shares[0])}"
    rows = [
        ["sensitivity", ranged_share(found.sensitivity)],
        ["specificity", ranged_share(found.specificity)],
        [f"positive predictive value, {prevalence}", ranged_share(found.ppv)],
        [f"negative predictive value, {prevalence}", ranged_share(found.npv)],
        ["likelihood ratio of a flag", ranged(found.lr_positive)],
        ["likelihood ratio of no flag", ranged(found.lr_negative)],
    ]
    caveat = " (flattered, since these cases chose the threshold)" if found.chosen else ""
    return [
        Grid(title, ["true class", "flagged", "not flagged"], [[name, f"{a:,}", f"{b:,}"] for name, a, b in cells]),
        Grid(f"Accuracy of {title}{caveat}", ["", "value (95% interval)"], rows),
    ]


def _segment_blocks(curve: ScoreCurve) -> list[Block]:
    blocks: list[Block] = []
    for column in dict.fromkeys(segment.column for segment in curve._segments):
        rows = [
            [
                segment.value + " *" * segment.small,
                f"{segment.cases:,}",
                _areas(segment.auc.value),
                _areas(segment.auc.low, segment.auc.high),
            ]
            + (
                [ranged_share(segment.accuracy.sensitivity), ranged_share(segment.accuracy.specificity)]
                if segment.accuracy
                else []
            )
            for segment in curve._segments
            if segment.column == column
        ]
        header = [column, "cases", "AUC", "95% interval", "sensitivity", "specificity"][: len(rows[0])]
        blocks.append(Grid(f"{curve.name}, by {column}", header, rows))
    if curve._best:
        return blocks + segment_blocks(curve._breakdown, curve._best._stakes.table)
    return blocks + [f"* Under {SMALL} cases: too few to judge by."] * any(segment.small for segment in curve._segments)


def roc_digits(analysis: CurveSet) -> int:
    gains = [best.unseen_gain for best in analysis.bests]
    return digits_to_add_up(gains[0], gains[1:]) if gains else 3


def best_blocks(best: BestCuts, digits: int = 3) -> list[Block]:
    score = best._score
    table = best._stakes.table
    unseen = Interval(best.unseen_gain, *best.unseen_gain_range)
    single = table.earns(float(best._stakes.means.max()))
    total = "".join(f"{sentence} " for sentence in total_sentences(table, unseen))
    conclusion = (
        f"On new cases, expect that {quoted(score.name)} {table.earns(unseen.value, digits)} a case (95% interval "
        f"{span(unseen, table)}): {instruction(best)}. {total}That {table.earns(best.gain)} on the cases that chose "
        "it, with "
        f"a false-negative rate of {percent(best.false_negative_rate)} and a false-positive rate of "
        f"{percent(best.false_positive_rate)}. The best single action, {quoted(best._single_action)}, {single}."
    )
    if len(best._stakes.ladder) == 2 or len(best.bands) == 1:
        moved = _range(best.threshold_range)
        return [f"{conclusion} In 95% of resamples the best threshold is {moved}."]
    ranges = [*map(_range, best._band_ranges()), ""]
    rows = [
        [band.action, _condition(score, band.threshold), percent(band.share), ends]
        for band, ends in zip(best.bands, ranges, strict=True)
    ]
    header = ["action", "score", "cases", "threshold in 95% of resamples"]
    return [conclusion, Grid(f"Bands of {score.name}: the first that fits applies", header, rows)]


def instruction(best: BestCuts) -> str:
    *flagged, rest = best.bands
    if not flagged:
        return f"flag nobody, so that every case gets {quoted(rest.action)}"
    steps = [f"{quoted(band.action)} at {_condition(best._score, band.threshold)}" for band in flagged]
    unused = " (which none of these cases gets)" if rest.share < 1e-12 else ""
    return f"{', else '.join(steps)}, else {quoted(rest.action)}{unused}"


def point_sentence(point: RateCut) -> str:
    score = point._score
    threshold = point.threshold
    if threshold is None:
        flag = "nobody"
    elif point.probability_at_threshold == 1:
        flag = _condition(score, threshold)
    else:
        side = "under" if score.low else "over"
        chance = percent(point.probability_at_threshold)
        flag = f"scores {side} {full_score(threshold)}, and a random {chance} of those equal to it"
    return (
        f"For a false-positive rate of {percent(point.false_positive_rate)} and a false-negative rate of "
        f"{percent(point.false_negative_rate)} with {quoted(score.name)}, flag {flag}."
    )


def full_score(score: float) -> str:
    """A score in full, since a rounded threshold would flag other cases; a widened 32-bit float as it was typed."""
    if score.is_integer() and abs(score) < 1e15:
        return str(int(score))
    narrow = abs(score) < 1e15 and float(np.float32(score)) == score and len(repr(score)) > 15
    return str(np.float32(score)) if narrow else repr(score)


def _condition(score: Score, threshold: float | None) -> str:
    return "any other" if threshold is None else f"{full_score(threshold)} or {'less' if score.low else 'more'}"


def _range(ends: Range) -> str:
    scores = [full_score(end) for end in sorted({end for end in ends if end is not None})]
    if None in ends:
        return f'from {scores[0]} to "flag nobody"' if scores else '"flag nobody"'
    return f"from {scores[0]} to {scores[1]}" if len(scores) == 2 else scores[0]


def _verdict(pair: Pair, digits: int) -> str:
    first = quoted(pair.first)
    second = quoted(pair.second)
    if (lead := pair.advantage) is not None and lead.low is not None and lead.high is not None:
        if lead.value < 0:
            first, second, lead = second, first, Interval(-lead.value, -lead.high, -lead.low)
        by = f"by {number(lead.value, digits)} a case (95% interval {span(lead)})"
        if pair.better:
            return f"With these stakes, {first} is better than {second} {by}."
        return f"With these stakes, the cases cannot tell {first} from {second}: {first} is ahead {by}."
    ranges = pair.cost_ratios or ()
    wins = [
        f"{quoted(r.better)} is better where a miss costs {_ratios(r.low, r.high)} false alarms"
        for r in ranges
        if r.better
    ]
    if not wins:
        tried = _ratios(ranges[0].low, ranges[-1].high)
        return f"These cases cannot tell {first} from {second} at any cost of a miss from {tried} false alarms."
    if pair.better:
        return f"Of {first} and {second}, {', and '.join(wins)}. It is nowhere clearly worse."
    return f"Which of {first} and {second} is better depends on the costs: {', and '.join(wins)}."


def _verdict_grid(pairs: Sequence[Pair]) -> Grid:
    header = ["first", "second", "better"]
    rows = []
    for pair in pairs:
        depends = any(ratio.better for ratio in pair.cost_ratios or ())
        rows.append([pair.first, pair.second, pair.better or ("depends on the costs" if depends else "cannot tell")])
        rows[-1] += [number(pair.advantage.value), span(pair.advantage)] if pair.advantage else []
    header += ["first's advantage a case", "95% interval"] if pairs[0].advantage else []
    return Grid("Which score is better", header, rows)


def _ratio_grid(pair: Pair) -> Grid:
    rows = [[_ratios(ratio.low, ratio.high), ratio.better or "cannot tell"] for ratio in pair.cost_ratios or ()]
    return Grid(f"{pair.first} against {pair.second}", ["cost of a miss, in false alarms", "better"], rows)


def _ratios(low: float, high: float) -> str:
    return f"{low:,g}" if low == high else f"{low:,g} to {high:,g}"


def _areas(*values: float | None) -> str:
    return "undefined" if None in values else " to ".join(f"{value:.3f}" for value in values)


def _p_value(value: float) -> str:
    return "p < 0.0001" if value < 1e-4 else f"p = {number(value, 2)}"


def _cases(study: Study) -> str:
    share = percent(study.shares[0])
    basis = f"taken to be {share} of all" if study.prior is not None else share
    basis += " by weight" if study.prior is None and study.sides[0].weights is not None else ""
    positives = f"{study.sides[0].count:,} of them {quoted(study.positive)}"
    return f"Measured on {counted(study.cases, 'case')}, {positives} ({basis})."


def points_grid(title: str, frame: pl.DataFrame) -> Grid:
    shown = frame[np.unique(np.linspace(0, frame.height - 1, _ROWS_SHOWN).round().astype(int))]
    rows = [[number(cell) if isinstance(cell, float) else cell or "-" for cell in row] for row in shown.rows()]
    return Grid(f"{title}: {shown.height} of {counted(frame.height, 'point')}", shown.columns, rows)
