"""Class rates from simulated results, where there are too many combinations to add up."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._core.calibrator import softmax
from gainwise._core.densities import log_densities
from gainwise._core.kernel import best_actions
from gainwise._core.payoffs import Payoffs
from gainwise._stated.combinations import unit_floats
from gainwise._stated.evidence import DiscreteTest, Evidence, NormalTest
from gainwise._stated.normal import as_rates
from gainwise._stated.simplex import Matrix

CONFIDENCE = 0.999
_REPLICATES = 16
_MOST_POINTS = 2**19
_MOST_TERMS = 10**8  # points x classes x tests
_FEWEST_OF_A_CLASS = 32  # in each replicate


class Simulation:
    """Randomised quasi-Monte Carlo: independent scramblings of a Sobol sequence, whose spread gives the error.

    Equally many points are drawn from each class. Each counts toward every class in proportion to its likelihood
    there (multiple importance sampling), which varies far less than counting it toward its own.
    """

    def __init__(self, evidence: Evidence, classes: int, most_points: int = _MOST_POINTS) -> None:
        from scipy.stats.qmc import Sobol

        points = min(most_points, _MOST_TERMS // (classes * len(evidence.tests)))
        size = 2 ** int(math.log2(max(_FEWEST_OF_A_CLASS, points // (classes * _REPLICATES))))
        random = np.random.default_rng(0)
        parts = []
        for _ in range(_REPLICATES):
            # Half a step keeps a draw off 0, whose normal score is infinite.
            draws = Sobol(len(evidence.tests), bits=30, seed=random).random(size) + 2.0**-31
            logs = np.zeros((classes * size, classes))
            for test, uniforms in zip(evidence.tests, draws.T, strict=True):
                logs += (
                    _discrete_logs(test, uniforms) if isinstance(test, DiscreteTest) else _normal_logs(test, uniforms)
                )
            parts.append(softmax(logs))
        self.likelihood = np.concatenate(parts)  # [point, class], scaled to add up to 1 for each point
        self._replicate = np.repeat(np.arange(_REPLICATES), classes * size)

    def first(self, most: int) -> FloatMatrix:
        """`[point, class]`: each class's shares over as many whole replicates as fit, and at least one."""
        size = len(self.likelihood) // _REPLICATES
        points = self.likelihood[: size * max(1, most // size)]
        shares: FloatMatrix = points / points.sum(axis=0)
        return shares

    def actions(self, payoffs: Matrix) -> IntVector:
        return best_actions(self.likelihood, Payoffs(unit_floats(payoffs)), {})

    def rates(self, payoffs: Matrix) -> Matrix:
        return as_rates(self._replicated(payoffs).mean(axis=0))

    def errors(self, mixture: Sequence[tuple[Fraction, Matrix]], objective: Matrix) -> tuple[float, float]:
        """How far the expected gain, and any one class rate, may be off. `mixture` holds shares and payoffs."""
        from scipy.special import stdtrit

        rates = np.sum([float(share) * self._replicated(payoffs) for share, payoffs in mixture], axis=0)
        weights = np.array(objective, dtype=np.float64)
        reach = stdtrit(_REPLICATES - 1, (1 + CONFIDENCE) / 2) / math.sqrt(_REPLICATES)
        # The spread says nothing of results too rare to have been drawn at all.
        unseen = -math.log(1 - CONFIDENCE) * len(weights) / len(self.likelihood)
        gain = reach * (rates * weights).sum(axis=(1, 2)).std(ddof=1) + unseen * np.ptp(weights, axis=1).sum()
        return float(gain), float(reach * rates.std(axis=0, ddof=1).max() + unseen)

    def _replicated(self, payoffs: Matrix) -> FloatMatrix:
        """`[replicate, class, action]`"""
        actions = len(payoffs[0])
        cells = self._replicate * actions + self.actions(payoffs)
        sums = np.array([np.bincount(cells, chances, _REPLICATES * actions) for chances in self.likelihood.T])
        masses = sums.reshape(len(payoffs), _REPLICATES, actions).swapaxes(0, 1)
        rates: FloatMatrix = masses / masses.sum(axis=2, keepdims=True)
        return rates


def _discrete_logs(test: DiscreteTest, draws: FloatVector) -> FloatMatrix:
    likelihood = np.array(test.likelihood, dtype=np.float64)
    results = [np.searchsorted(row.cumsum()[:-1], draws, side="right") for row in likelihood]
    with np.errstate(divide="ignore"):
        logs: FloatMatrix = np.log(likelihood.T)[np.concatenate(results)]
    return logs


def _normal_logs(test: NormalTest, draws: FloatVector) -> FloatMatrix:
    from scipy.special import ndtri

    means, deviations = (np.array(x, dtype=np.float64) for x in (test.means, test.deviations))
    return log_densities((means[:, None] + deviations[:, None] * ndtri(draws)).ravel(), means, deviations)
