"""A test's accuracy at one threshold, as STARD asks for it, and a score's figures in each segment."""

from dataclasses import dataclass, replace

import numpy as np

from gainwise._base.arrays import BoolVector, IntMatrix
from gainwise._base.figures import Figures
from gainwise._evaluation.breakdown import (
    SMALL,
    Breakdown,
    SegmentNames,
    large_enough,
    rows_by_segment,
    segment_figures,
)
from gainwise._evaluation.intervals import Interval, ratio_interval, share_interval
from gainwise._evaluation.roc.area import Auc, area_under
from gainwise._evaluation.roc.best import BestCuts
from gainwise._evaluation.roc.study import Score, Side, effective_cases, renumbered
from gainwise._evaluation.tally import Tally, class_scale


@dataclass(frozen=True)
class Accuracy(Figures):
    """Scores at or beyond `threshold` are flagged. A figure is None where it would divide by zero."""

    threshold: float
    chosen: bool  # on these same cases, which flatters it
    counts: dict[str, int]  # tp, fn, fp and tn
    sensitivity: Interval | None
    specificity: Interval | None
    ppv: Interval | None
    npv: Interval | None
    lr_positive: Interval | None
    lr_negative: Interval | None


def accuracy_at(score: Score, threshold: float, *, chosen: bool) -> Accuracy:
    sides = score.study.sides
    prior = score.study.prior
    cut = float(score.turned(np.array(threshold)))
    hit, alarm = flagged = [keys <= cut for keys in score.keys]
    counts = dict(zip(("tp", "fn", "fp", "tn"), (int(x.sum()) for x in (hit, ~hit, alarm, ~alarm)), strict=True))
    sizes = [side.effective_cases for side in sides]
    caught, false = (min(1.0, float(side.shares() @ flags)) for side, flags in zip(sides, flagged, strict=True))
    rates = [
        share_interval(rate, size) if size else None for rate, size in zip((caught, 1 - false), sizes, strict=True)
    ]
    ratios = (
        [None, None]
        if not all(sizes)
        else [ratio_interval(a, sizes[0], b, sizes[1]) for a, b in ((caught, false), (1 - caught, 1 - false))]
    )
    if prior is None:
        values = [_share_of(sides, hit, alarm, 0), _share_of(sides, ~hit, ~alarm, 1)]
    else:
        values = [_by_bayes(prior, caught, false, sizes), _by_bayes(1 - prior, 1 - false, 1 - caught, sizes[::-1])]
    return Accuracy(threshold, chosen, counts, rates[0], rates[1], values[0], values[1], ratios[0], ratios[1])


def _share_of(sides: tuple[Side, Side], positives: BoolVector, negatives: BoolVector, c: int) -> Interval | None:
    """The share of class `c` among some of the cases."""
    parts = [side.take(rows) for side, rows in zip(sides, (positives, negatives), strict=True)]
    total = parts[0].total + parts[1].total
    return share_interval(parts[c].total / total, effective_cases(parts)) if total else None


def _by_bayes(prior: float, rate: float, other: float, sizes: list[float]) -> Interval | None:
    """A predictive value at a stated prevalence, from the likelihood ratio (Mercaldo and others, 2007)."""
    against = ratio_interval(other, sizes[1], rate, sizes[0])
    if against is None or against.low is None or against.high is None:
        return Interval(0.0, 0.0, None) if other else None
    value, low, high = (prior / (prior + (1 - prior) * ratio) for ratio in (against.value, against.high, against.low))
    return Interval(value, low, high)


@dataclass(frozen=True, eq=False)
class ScoreSegment:
    column: str
    value: str
    cases: int
    auc: Auc
    accuracy: Accuracy | None

    @property
    def small(self) -> bool:
        return self.cases < SMALL


def score_segments(
    score: Score, accuracy: Accuracy | None, codes: IntMatrix, names: SegmentNames
) -> list[ScoreSegment]:
    """`codes` are for every row that was given."""
    study = score.study
    found = []
    values = np.full(len(codes), np.nan)
    for side, keys in zip(study.sides, score.keys, strict=True):
        values[side.rows] = score.turned(keys)
    for (at, code), _ in large_enough(dict(rows_by_segment(codes[~np.isnan(values)])), len):
        first, second = (side.take(codes[side.rows, at] == code) for side in study.sides)
        # The prior's reweighing applies to every segment alike, so each keeps a prevalence of its own.
        masses = [
            share * part.total / (side.total or 1)
            for share, part, side in zip(study.shares, (first, second), study.sides, strict=True)
        ]
        prior = None if study.prior is None or not all(masses) else masses[0] / sum(masses)
        within = Score(replace(study, sides=renumbered(first, second), prior=prior), score.name, values, low=score.low)
        figures = accuracy_at(within, accuracy.threshold, chosen=accuracy.chosen) if accuracy else None
        found.append(
            ScoreSegment(
                names[at][0], names[at][1][code], within.study.cases, area_under(within.sweep, within), figures
            )
        )
    return found


def best_by_segment(best: BestCuts, codes: IntMatrix, names: SegmentNames) -> Breakdown:
    """What the best thresholds do in each segment."""
    cases = best._cases()
    sides = best._score.study.sides
    scale = class_scale(Tally.of(cases).confusion.sum(axis=1), best._prior)
    rows = dict(rows_by_segment(np.vstack([codes[side.rows] for side in sides])))
    return Breakdown.of(
        [
            segment_figures(names[at][0], names[at][1][code], Tally.of(cases.take(members)), scale)
            for (at, code), members in large_enough(rows, len)
        ]
    )
