"""Bayesian regression as a sum of single effects (SuSiE; Wang, Sarkar, Carbonetto and Stephens, 2020).

Each single effect is a posterior over which one candidate matters, if any does, and by how much. They are updated in
turn, each on what the others leave. Effects of actions are weak, so averaging over the candidates beats picking one.
"""

from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import FloatMatrix

# The prior's sizes of an effect, in log odds for one standard deviation of a shape.
_VARIANCES = np.array([0.1, 0.2, 0.4])[:, None, None] ** 2
_COMMON_VARIANCE = 0.7**2
_COMMON_ODDS = 4.0  # that an action which somebody tried has some effect


@dataclass(frozen=True, eq=False)
class SingleEffect:
    coefficients: FloatMatrix  # the posterior mean, were there an effect
    log_evidence: float  # the log of the Bayes factor against none

    @classmethod
    def of(cls, gradients: FloatMatrix, information: FloatMatrix, priors: FloatMatrix) -> "SingleEffect":
        """From each candidate's gradient and information at zero, and prior probability."""
        precision = information + 1 / _VARIANCES
        logs = (gradients**2 / precision - np.log(precision * _VARIANCES)) / 2
        top = logs[:, priors > 0].max()
        masses = priors * np.exp(np.minimum(logs - top, 0)) / len(_VARIANCES)
        total = masses.sum()
        return cls((masses * gradients / precision).sum(axis=0) / total, float(top + np.log(total / priors.sum())))

    @property
    def mean(self) -> FloatMatrix:
        """With even prior odds that there is an effect."""
        return np.asarray(self.coefficients / (1 + np.exp(-self.log_evidence)))


def common_effect(gradient: float, information: float) -> float:
    """The posterior mean of an effect that all cases share, or zero where none is likelier than some."""
    precision = information + 1 / _COMMON_VARIANCE
    log_odds = (gradient**2 / precision - np.log(precision * _COMMON_VARIANCE)) / 2 + np.log(_COMMON_ODDS)
    return 0.0 if log_odds < 0 else float(gradient / precision / (1 + np.exp(-log_odds)))
