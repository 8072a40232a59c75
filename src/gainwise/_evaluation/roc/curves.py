"""One score's ROC curve, and the further curves and verdicts of one or several."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import TypeAlias

import numpy as np
import polars as pl

from gainwise._base.arrays import FloatVector
from gainwise._base.errors import InputError
from gainwise._core.rational import share
from gainwise._evaluation.breakdown import Breakdown
from gainwise._evaluation.intervals import Z
from gainwise._evaluation.roc import verdict
from gainwise._evaluation.roc.accuracy import Accuracy, ScoreSegment
from gainwise._evaluation.roc.area import Auc, area_under_hull
from gainwise._evaluation.roc.best import BestCuts, RateCut
from gainwise._evaluation.roc.study import Score, Study, effective_cases
from gainwise._evaluation.roc.sweep import Points
from gainwise._evaluation.roc.verdict import Pair

Tables: TypeAlias = Mapping[str, pl.DataFrame]  # by score


@dataclass(frozen=True, eq=False, repr=False)
class ScoreCurve:
    auc: Auc
    _score: Score
    _best: BestCuts | None = None  # for the gains given to `roc`
    _point: RateCut | None = None  # at the rate given to `roc`
    notes: tuple[str, ...] = ()
    # Where a rule stands on its own curve: what counts as flagged, and the false and true positive rates.
    _marks: tuple[tuple[str, float, float], ...] = ()
    at_threshold: Accuracy | None = None  # at the stated threshold, or else the chosen one
    _segments: Sequence[ScoreSegment] = ()
    _breakdown: Breakdown = field(default_factory=Breakdown)  # of the best thresholds

    @property
    def name(self) -> str:
        return self._score.name

    @property
    def hull_auc(self) -> float | None:
        return area_under_hull(self._score.sweep)

    @property
    def _lines(self) -> tuple[Points, Points, Points]:
        """The curve, its hull and the best thresholds."""
        sweep = self._score.sweep
        return sweep.everywhere(), sweep.hull, sweep.at(np.unique(self._best._cuts) if self._best else np.empty(0))


@dataclass(frozen=True, eq=False)
class CurveSet:
    """Curves on the same cases."""

    curves: Sequence[ScoreCurve]

    @property
    def study(self) -> Study:
        return self.curves[0]._score.study

    @property
    def defined(self) -> bool:
        return self.curves[0]._score.sweep.defined

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        scores = [curve._score for curve in self.curves]
        if len(scores) < 2 or not self.defined:
            return tuple(Pair(first.name, second.name, None) for first, second in combinations(scores, 2))
        bests = [curve._best for curve in self.curves if curve._best]
        return verdict.pairs_for_gains(bests) if bests else verdict.pairs_over_ratios(scores)

    @property
    def bests(self) -> list[BestCuts]:
        """The highest gain first."""
        return sorted((curve._best for curve in self.curves if curve._best), key=lambda best: -best.unseen_gain)

    @property
    def rates(self) -> Tables:
        return {curve.name: rates_frame(curve._score, curve._score.sweep.everywhere()) for curve in self.curves}

    @property
    def hulls(self) -> Tables:
        return self._each(lambda score: rates_frame(score, score.sweep.hull))

    @property
    def precision_recall(self) -> Tables:
        return self._each(precision_recall_frame)

    @property
    def costs(self) -> Tables:
        return self._each(cost_frame)

    def net_benefit(self, risks: Sequence[float] | None = None) -> Tables:
        given = np.arange(1, 100) / 100 if risks is None else np.array([float(share(r, "risks")) for r in risks])
        if not len(given) or given.max() == 1:
            raise InputError("risks needs at least one probability, and each must be under 1.")
        return self._each(lambda score: net_benefit_frame(score, given))

    def require_both_classes(self) -> None:
        if not self.defined:
            raise InputError("The curve is undefined, since these cases have only one class. Add cases of the other.")

    def _each(self, frame: Callable[[Score], pl.DataFrame]) -> Tables:
        self.require_both_classes()
        return {curve.name: frame(curve._score) for curve in self.curves}


def rates_frame(score: Score, points: Points) -> pl.DataFrame:
    """Null where a figure is undefined, and as the threshold that flags nobody."""
    (positive, negative) = score.study.shares
    sides = score.study.sides
    flagged = positive * points.hits + negative * points.alarms
    hits = points.hits if sides[0].count else np.full(len(flagged), np.nan)
    columns = {
        "threshold": np.where(np.isinf(points.cuts), np.nan, score.turned(points.cuts)),
        "false_positive_rate": points.alarms if sides[1].count else np.full(len(flagged), np.nan),
        "false_negative_rate": 1 - hits,
        "true_positive_rate": hits,
        "precision": positive * points.hits / np.where(flagged > 0, flagged, np.nan),
        "flagged": flagged,
    }
    return pl.DataFrame(columns, nan_to_null=True)


def precision_recall_frame(score: Score) -> pl.DataFrame:
    return rates_frame(score, score.sweep.everywhere()).select("threshold", "precision", recall="true_positive_rate")


def cost_frame(score: Score) -> pl.DataFrame:
    """Drummond and Holte's cost curve. Each hull vertex is a line, and neighbours cross at the envelope's corners."""
    hull = score.sweep.hull
    (positive, negative) = score.study.shares
    rises = np.diff(hull.hits)
    runs = np.diff(hull.alarms)
    # A row's threshold is best from its probability cost to the next row's.
    starts = np.r_[0.0, runs / (rises + runs)]
    rows = np.flatnonzero(np.r_[np.diff(starts) > 0, starts[-1] < 1])
    where = np.r_[starts[rows], 1.0]
    hull = hull.take(np.r_[rows, rows[-1]])
    return pl.DataFrame(
        {
            "probability_cost": where,
            "cost_ratio": np.r_[where[:-1] / (1 - where[:-1]) * negative / positive, np.inf],
            "normalised_cost": where * (1 - hull.hits) + (1 - where) * hull.alarms,
            "threshold": rates_frame(score, hull)["threshold"],
        }
    )


def net_benefit_frame(score: Score, risks: FloatVector) -> pl.DataFrame:
    """Vickers and Elkin's decision curve: true positives a case, less false positives at the odds of each risk."""
    sweep = score.sweep
    (positive, negative) = score.study.shares
    exchange = negative * risks / (1 - risks)
    as_risk = sweep.at(score.turned(risks))
    keys = [ranked.keys[end] for ranked in (sweep.positives, sweep.negatives) for end in (0, -1)]
    is_risk = not score.low and min(keys) >= -1 and max(keys) <= 0
    hull = sweep.hull
    best = hull.take(np.array([(positive * hull.hits - rate * hull.alarms).argmax() for rate in exchange]))
    columns = {"risk": risks}
    for name, points in (("net_benefit", as_risk), ("best_net_benefit", best)):
        columns[name] = positive * points.hits - exchange * points.alarms
    columns["flag_everybody"] = positive - exchange
    for name, points in (("net_benefit", as_risk), ("best_net_benefit", best)):
        reach = Z * _net_benefit_error(score.study, points, risks / (1 - risks))
        columns[f"{name}_low"], columns[f"{name}_high"] = columns[name] - reach, columns[name] + reach
    if not is_risk:
        columns |= {name: np.full(len(risks), np.nan) for name in columns if name.startswith("net_benefit")}
    return pl.DataFrame(columns, nan_to_null=True)


def _net_benefit_error(study: Study, points: Points, odds: FloatVector) -> FloatVector:
    """At each risk on its own. One more case of each class, half flagged, keeps the band open where none is."""
    (positive, negative) = study.shares
    sizes = [side.effective_cases for side in study.sides]
    hits, alarms = (
        (rate * size + 0.5) / (size + 1) for rate, size in zip((points.hits, points.alarms), sizes, strict=True)
    )
    variance = positive**2 * hits * (1 - hits) / sizes[0] + (negative * odds) ** 2 * alarms * (1 - alarms) / sizes[1]
    if study.prior is None:
        variance += (hits + odds * alarms) ** 2 * positive * negative / effective_cases(study.sides)
    error: FloatVector = np.sqrt(variance)
    return error
