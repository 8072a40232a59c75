"""Cases in bands by the probability of one class, as validators tabulate a score."""

from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._core.cases import case_weights
from gainwise._evaluation.calibration import effective_cases
from gainwise._evaluation.intervals import Interval, share_interval
from gainwise._evaluation.tally import EvaluationCases

_BANDS = 10
_FEWEST = 10
_FOR_RARE = (0.001, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9)


@dataclass(frozen=True)
class ScoreBand:
    low: float
    high: float
    cases: int
    predicted: float
    observed: Interval
    caught: float  # the share of the class that is in this band or a likelier one
    gain: float
    actions: tuple[float, ...]


def score_bands(judged: EvaluationCases, true_class: int, prior: FloatVector | None) -> list[ScoreBand]:
    """The likeliest first. Equal probabilities share a band, and none has so few cases as to give one away."""
    if len(judged) < _FEWEST:
        return []
    predicted = judged.probabilities[:, true_class]
    weights = case_weights(judged.truth, judged.weights, prior)
    ordered = np.sort(predicted)
    edges = []
    last = 0
    cuts = ordered[np.arange(1, _BANDS) * len(ordered) // _BANDS]
    if cuts[-2] < _FOR_RARE[1]:
        # Tenths would put all of a rare class in the first band.
        cuts = np.array(_FOR_RARE)
    for cut in cuts:
        if last + _FEWEST <= (below := int(np.searchsorted(ordered, cut))) <= len(ordered) - _FEWEST:
            edges.append(cut)
            last = below
    bins = len(edges) - np.searchsorted(edges, predicted, side="right")
    members = judged.truth == true_class
    earned = judged.realised[np.arange(len(judged)), judged.actions]
    earned = earned if judged.costs is None else earned - judged.costs
    caught = np.bincount(bins, weights * members).cumsum() / (weights @ members or 1)
    bands = []
    for band, effective in enumerate(effective_cases(bins, weights, judged.groups).tolist()):
        rows = bins == band
        shares = weights[rows] / weights[rows].sum()
        chances = predicted[rows]
        bands.append(
            ScoreBand(
                low=float(chances.min()),
                high=float(chances.max()),
                cases=len(shares),
                predicted=float(shares @ chances),
                observed=share_interval(float(shares @ members[rows]), effective),
                caught=float(caught[band]),
                gain=float(shares @ earned[rows]),
                actions=tuple(np.bincount(judged.actions[rows], shares, len(judged.table.actions)).tolist()),
            )
        )
    return bands
