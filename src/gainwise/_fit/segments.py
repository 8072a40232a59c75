"""For which cases a test pays: segments of cases that look alike before it."""

from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import Amounts, BoolVector, FloatMatrix, FloatVector, IntVector
from gainwise._base.figures import Figures
from gainwise._core.cases import case_weights
from gainwise._core.gains import GainTable
from gainwise._core.kernel import best_actions
from gainwise._core.labels import Label
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.tally import EvaluationCases, MeanSums
from gainwise._models.additive.counting import quantile_edges

_BANDS = 5  # at most, for each action
_FEWEST_CASES = 100  # in a band, where there are several


@dataclass(frozen=True)
class Segment(Figures):
    """Cases with the same best action before the test, and a similar amount at stake."""

    action: Label
    at_stake: tuple[float, float]  # the range of what knowing the true class is expected to add
    probabilities: dict[Label, tuple[float, float]]  # each class's range before the test
    share: float
    worth: float
    measure: bool


@dataclass(frozen=True, eq=False)
class Placement:
    segments: IntVector
    at_stake: FloatVector
    probabilities: FloatMatrix


@dataclass(frozen=True, eq=False)
class Segmentation:
    table: GainTable
    edges: tuple[tuple[float, ...], ...]  # by action

    @classmethod
    def of(cls, table: GainTable, probabilities: FloatMatrix, amounts: Amounts) -> "Segmentation":
        actions, at_stake = _stakes(table, probabilities, amounts)
        by_action = (at_stake[actions == action] for action in range(len(table.actions)))
        bands = ((stakes, min(_BANDS, len(stakes) // _FEWEST_CASES)) for stakes in by_action)
        return cls(table, tuple(quantile_edges(stakes, count) if count > 1 else () for stakes, count in bands))

    def place(self, probabilities: FloatMatrix, amounts: Amounts) -> Placement:
        actions, at_stake = _stakes(self.table, probabilities, amounts)
        segments = actions.astype(np.intp) * _BANDS
        for action, edges in enumerate(self.edges):
            segments[actions == action] += np.searchsorted(edges, at_stake[actions == action], side="right")
        return Placement(segments, at_stake, probabilities)

    @property
    def by_probability(self) -> bool:
        """With two classes and fixed gains, one probability says all that is known of a case."""
        return len(self.table.classes) == 2 and not self.table.formulas

    def span(self, segment: Segment) -> tuple[float, float]:
        return segment.probabilities[self.table.classes[1]] if self.by_probability else segment.at_stake


def choose_segments(
    judged: EvaluationCases,
    segmentation: Segmentation,
    places: Placement,
    folds: IntVector,
    price: float,
    prior: FloatVector | None,
) -> tuple[tuple[Segment, ...], IntVector, Interval]:
    """The segments, the numbers of those where the test beats its price, and what measuring only those nets.

    `judged.actions` are the actions with the test, and `judged.versus` those without. For the net figure,
    each fold is measured where the other folds say that it pays.
    """
    table = judged.table
    positions = np.arange(len(judged))
    weights = case_weights(judged.truth, judged.weights, prior)

    def nets(truth: IntVector) -> FloatVector:
        realised = table.realised(truth, judged.amounts)
        net: FloatVector = realised[positions, judged.actions] - realised[positions, judged.versus] - price
        return net

    def totals(rows: BoolVector | slice) -> FloatVector:
        return np.bincount(places.segments[rows], (weights * net)[rows], _BANDS * len(table.actions)).astype(np.float64)

    net = nets(judged.truth)
    measured = np.zeros(len(judged), dtype=bool)
    for fold in np.unique(folds):
        measured[folds == fold] = (totals(folds != fold) > 0)[places.segments[folds == fold]]
    extremes = np.array([np.where(measured, nets(np.full(len(judged), c)), 0) for c in range(len(table.classes))])
    sampling = case_weights(judged.truth, judged.weights, None)
    possible = (extremes.min(axis=1), extremes.max(axis=1))
    sums = MeanSums.of(net * measured, judged, sampling, possible)
    overall = totals(slice(None))
    segments = []
    for at in np.unique(places.segments).tolist():
        members = places.segments == at
        share = float(weights[members].sum())
        spans = map(_span, places.probabilities[members].T)
        ranges = _span(places.at_stake[members]), dict(zip(table.classes, spans, strict=True))
        # The price goes back on case by case, so that a test that changes nothing is worth exactly 0.
        worth = float(weights[members] @ (net[members] + price) / share)
        segments.append(Segment(table.actions[at // _BANDS], *ranges, share, worth, bool(overall[at] > 0)))
    if segmentation.by_probability:
        segments.sort(key=segmentation.span)
    return tuple(segments), np.flatnonzero(overall > 0), sums.interval(prior)


def _span(values: FloatVector) -> tuple[float, float]:
    return float(values.min()), float(values.max())


def _stakes(table: GainTable, probabilities: FloatMatrix, amounts: Amounts) -> tuple[IntVector, FloatVector]:
    """Each case's best action, and the expected value of perfect information: no test can add more."""
    actions = best_actions(probabilities, table, amounts)
    positions = np.arange(len(probabilities))
    at_stake = np.zeros(len(actions))
    for true_class, column in enumerate(probabilities.T):
        gains = table.realised(np.full(len(actions), true_class), amounts)
        at_stake += column * (gains.max(axis=1) - gains[positions, actions])
    return actions, at_stake
