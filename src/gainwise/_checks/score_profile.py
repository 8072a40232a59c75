"""How a rule's score was spread in training, for the population stability index of the score itself."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector
from gainwise._models.binning.placement import edges_at, even_gaps

_BANDS = 10
LEAST_SHARE = 1e-4  # for an empty bin, whose logarithm is not finite


@dataclass(frozen=True)
class ScoreProfile:
    """Deciles of the first class's log odds, of two. Equal scores share a band."""

    edges: tuple[float, ...]
    shares: tuple[float, ...]

    @classmethod
    def of(cls, probabilities: FloatMatrix, weights: FloatVector | None) -> Self:
        # Scores that differ only by rounding must not be parted by an edge.
        distinct, level = np.unique(_log_odds(probabilities).round(4), return_inverse=True)
        edges = edges_at(distinct, even_gaps(np.bincount(level, weights).astype(np.float64), _BANDS))
        counts = cls(edges, ()).counts(probabilities, weights)
        return cls(edges, tuple((counts / counts.sum()).round(6).tolist()))

    def counts(self, probabilities: FloatMatrix, weights: FloatVector | None) -> FloatVector:
        bands = np.searchsorted(self.edges, _log_odds(probabilities), side="right")
        return np.bincount(bands, weights, len(self.edges) + 1).astype(np.float64)

    def psi(self, counts: FloatVector) -> float:
        return stability_index(np.array(self.shares), counts / (counts.sum() or 1))

    def with_odds_times(self, factors: FloatVector) -> Self:
        shift = float(np.log(factors[0] / factors[1]))
        return replace(self, edges=tuple(edge + shift for edge in self.edges))


def stability_index(old: FloatVector, new: FloatVector) -> float:
    old, new = np.maximum([old, new], LEAST_SHARE)
    return float((new - old) @ np.log(new / old))


def _log_odds(probabilities: FloatMatrix) -> FloatVector:
    chances = np.maximum(probabilities, 1e-30, dtype=np.float64)
    return np.log(chances[:, 0] / chances[:, 1])
