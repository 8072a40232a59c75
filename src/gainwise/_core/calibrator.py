"""The one calibrator: a small logistic model whose weights may not be negative."""

from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, blocks


@dataclass(frozen=True, eq=False)
class LogisticFit:
    """Scores are `offset + intercept + sum(weights * evidence)`."""

    weights: FloatVector
    intercept: FloatVector
    gain: float  # in log likelihood over the offset alone
    complexity: float = 0.0  # what Laplace's approximation takes from that for the marginal likelihood


def fit_logistic(
    evidence: FloatMatrix,
    counts: FloatMatrix,
    offset: FloatVector,
    centre: FloatVector,
    precision: FloatMatrix,
    intercept_precision: float = 0.1,
) -> LogisticFit:
    """The most probable weights under a normal prior, given `counts[class, case]`.

    `evidence[source, class, case]` gets a weight for each source, and `evidence[class, case]` one for each class.
    """
    from scipy.optimize import minimize

    size = len(centre)
    sizes = counts.sum(axis=0)
    forward, back = ("s,skn->kn", "skn,kn->s") if evidence.ndim == 3 else ("k,kn->kn", "kn,kn->k")
    prior = np.diag(np.full(size + len(offset), intercept_precision))
    prior[:size, :size] = precision
    middle = np.r_[centre, np.zeros(len(offset))]

    def judged(point: FloatVector) -> tuple[float, FloatMatrix]:
        """Minus the log likelihood, and the counts that the model expects."""
        scores = np.einsum(forward, point[:size], evidence)
        scores += (offset + point[size:])[:, None]
        scores -= scores.max(axis=0)
        expected = np.exp(scores)
        totals = expected.sum(axis=0)
        expected *= sizes / totals
        return float((sizes * np.log(totals)).sum() - np.einsum("kn,kn->", counts, scores)), expected

    def cost(steps: FloatVector) -> tuple[float, FloatVector]:
        (loss, errors) = judged(steps * unit)
        away = steps * unit - middle
        errors -= counts
        slope = np.r_[np.einsum(back, evidence, errors), errors.sum(axis=1)] + prior @ away
        return loss + float(away @ prior @ away) / 2, slope * unit

    def information(point: FloatVector) -> FloatVector:
        """The Hessian's diagonal. A source's evidence counts by how it varies among each case's classes."""
        expected = judged(point)[1]
        shares = expected / np.maximum(sizes, 1e-300)
        spread = expected * (1 - shares)
        if evidence.ndim == 2:
            return np.append(np.einsum(back, evidence**2, spread), spread.sum(axis=1))
        centred = evidence - np.einsum("skn,kn->sn", evidence, shares)[:, None]
        return np.append(np.einsum(back, centred**2, expected), spread.sum(axis=1))

    # Steps are in rough standard errors, which takes a fraction of the iterations.
    unit = (information(middle) + prior.diagonal()) ** -0.5
    bounds = [(0, None)] * size + [(None, None)] * len(offset)
    options = {"ftol": 1e-14, "gtol": 1e-5, "maxcor": 30}
    found = minimize(cost, middle / unit, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    # Rounding hides the last digits, which vary with the number of threads.
    point = np.round(found.x * unit, 7)
    gain = round(judged(0 * point)[0] - judged(point)[0], 5)
    away = point - middle
    narrowing = np.linalg.slogdet(prior + np.diag(information(point)))[1] - np.linalg.slogdet(prior)[1]
    return LogisticFit(point[:size], point[size:], gain, float(away @ prior @ away + narrowing) / 2)


def softmax(scores: FloatMatrix) -> FloatMatrix:
    """Over the last axis."""
    if scores.ndim == 3:
        return softmax(scores.reshape(-1, scores.shape[2])).reshape(scores.shape)
    probabilities = np.empty_like(scores)
    for rows in blocks(len(scores)):
        # With classes as rows, the reductions run along contiguous memory.
        block = scores[rows].T.copy()
        block -= block.max(axis=0)
        np.exp(block, out=block)
        block /= block.sum(axis=0)
        probabilities[rows] = block.T
    return probabilities
