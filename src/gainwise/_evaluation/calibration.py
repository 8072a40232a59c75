"""Whether probabilities mean what they say, and what it costs where they do not."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._base.reuse import reusable
from gainwise._core.calibrator import fit_logistic, softmax
from gainwise._core.cases import case_weights
from gainwise._core.kernel import best_actions
from gainwise._core.labels import Label
from gainwise._evaluation.intervals import TAIL, Interval, share_interval
from gainwise._evaluation.tally import EvaluationCases, advantage_of

_BINS = 10
_FOLDS = 5
_SMALLEST = 1e-15


@dataclass(frozen=True)
class ReliabilityPoint:
    true_class: Label
    predicted: float
    observed: float
    cases: int
    _effective: float | None = None  # cases, allowing for weights and groups; format 1 did not keep it

    def _interval(self, tail: float = TAIL) -> Interval | None:
        return None if self._effective is None else share_interval(self.observed, self._effective, tail)


@dataclass(frozen=True)
class CalibrationFigures:
    """The reliability curve, the log loss, and the gain a case that recalibrating would add."""

    log_loss: float
    gain_lost: Interval
    reliability: tuple[ReliabilityPoint, ...]

    @property
    def _off(self) -> list[ReliabilityPoint] | None:
        """The bands that are off by more than chance among so many, the furthest first; None if that is unknown."""
        off = []
        for point in self.reliability:
            if (interval := point._interval(TAIL / len(self.reliability))) is None:
                return None
            if not (interval.low or 0) <= point.predicted <= (interval.high or 1):
                off.append(point)
        return sorted(off, key=lambda point: (-round(abs(point.predicted - point.observed), 9), point.predicted))


def assess_calibration(judged: EvaluationCases, prior: FloatVector | None) -> CalibrationFigures:
    table = judged.table
    truth = judged.truth
    probabilities = judged.probabilities
    weights = case_weights(truth, judged.weights, prior)
    logs = np.log(np.maximum(probabilities, _SMALLEST))
    points = [
        ReliabilityPoint(name, *point)
        for c, name in enumerate(table.classes)
        for point in _reliability(probabilities[:, c], truth == c, weights, judged.groups)
    ]
    as_given = best_actions(probabilities, table, judged.amounts)
    recalibrated = best_actions(_recalibrated(logs, truth, weights, judged.groups), table, judged.amounts)
    paired = replace(judged, actions=recalibrated, versus=as_given)
    return CalibrationFigures(
        float(-weights @ logs[np.arange(len(truth)), truth]), advantage_of(paired, prior), tuple(points)
    )


@reusable
def _reliability(
    predicted: FloatVector, happened: Any, weights: FloatVector, groups: IntVector | None
) -> list[tuple[float, float, int, float]]:
    """Tenths of the cases, cut again at each tenth of probability so that a rare class's top end shows."""
    fewest = max(25, len(predicted) // 500)
    ordered = np.sort(predicted)
    cuts = np.r_[ordered[np.arange(1, _BINS) * len(ordered) // _BINS], np.arange(1, _BINS) / _BINS]
    edges = []
    last = 0
    for cut in np.unique(cuts):
        below = int(np.searchsorted(ordered, cut))
        if below - last >= fewest and len(ordered) - below >= fewest:
            edges.append(cut)
            last = below
    bins = np.searchsorted(edges, predicted, side="right")
    total = np.bincount(bins, weights)
    means = (np.bincount(bins, weights * values) / total for values in (predicted, happened))
    figures = zip(*means, np.bincount(bins), effective_cases(bins, weights, groups), strict=True)
    return [(float(p), float(o), int(n), round(float(effective), 3)) for p, o, n, effective in figures]


def effective_cases(bins: IntVector, weights: FloatVector, groups: IntVector | None) -> FloatVector:
    """Kish's number for each bin. A group's rows in it count as one case, since they may move as one."""
    if groups is not None:
        _, first, units = np.unique(np.column_stack([bins, groups]), axis=0, return_index=True, return_inverse=True)
        bins = bins[first]
        weights = np.bincount(units.ravel(), weights).astype(np.float64)
    return np.bincount(bins, weights).astype(np.float64) ** 2 / np.bincount(bins, weights**2)


@reusable
def _recalibrated(logs: FloatMatrix, truth: IntVector, weights: FloatVector, groups: IntVector | None) -> FloatMatrix:
    """Each case's probabilities after a slope and an intercept per class, both fitted on the other folds."""
    fold: IntVector = np.empty(len(truth), dtype=np.int64)
    fold[np.lexsort((logs[:, 0], truth))] = np.arange(len(truth))
    fold = (fold if groups is None else groups) % _FOLDS
    by_class = np.ascontiguousarray(logs.T)
    result = np.empty_like(logs)
    counts = np.zeros_like(by_class)
    counts[truth, np.arange(len(truth))] = weights * len(truth)
    for held in (fold == number for number in range(_FOLDS)):
        # The pull toward "no change" is worth about one case, and keeps a separable sample finite.
        evidence = by_class.compress(~held, axis=1)[None]
        kept = counts.compress(~held, axis=1)
        fit = fit_logistic(evidence, kept, np.zeros(len(counts)), np.ones(1), np.eye(1), 1.0)
        result[held] = softmax(fit.weights * logs[held] + fit.intercept)
    return result
