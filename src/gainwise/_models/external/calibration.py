"""Calibrating an outside model only as far as its cases justify.

The forms are nested: none, a temperature, a bias for each class as well, and a scale for each class. The one with
the highest marginal likelihood wins, so a further parameter has to earn its place. Each is shrunk toward no change.
"""

from dataclasses import replace

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._base.notes import progress
from gainwise._core.calibrator import LogisticFit, fit_logistic
from gainwise._models.external.outputs import CalibrationKind, Outputs
from gainwise._models.folds import make_folds
from gainwise._models.ordering import shuffled
from gainwise._models.out_of_fold import Trained, gather_folds
from gainwise._models.sample import Sample

_BIAS_SPREADS = (0.5, 2.0)  # before seeing data, in log odds: a slight bias, or that of rebalanced classes
_SCALE_SPREAD = 0.3  # of one class's scale, as a share of the common one
_TIMID = 0.2  # the usual distance of a log probability from its mean
_NO_BIAS = 1e9  # a precision
_MOST_FINAL, _MOST_IN_A_FOLD = 2_000_000, 200_000  # cases times classes


def calibrate_outputs(outputs: Outputs, sample: Sample, *, calibrate: bool, folds: int, seed: int) -> Trained:
    """`outputs` must assume the sample's class shares."""
    mixed = shuffled(sample, seed)
    plan = make_folds(mixed.sample, folds) if folds else []

    def fitted(rows: IntVector, most: int) -> Outputs:
        # The first rows of a shuffled sample are a random part of it.
        return _calibrated(outputs, mixed.sample.take(rows[: most // sample.class_count])) if calibrate else outputs

    def source_of(k: int) -> Outputs:
        progress("Calibrating", k, len(plan))
        return fitted(plan[k].training, _MOST_IN_A_FOLD)

    final = fitted(np.arange(len(sample)), _MOST_FINAL)
    # So few parameters add next to no luck of training.
    out_of_fold = replace(gather_folds(mixed, plan, source_of, folds), widening=1.0) if folds else None
    return Trained(final, out_of_fold, final.description)


def _calibrated(outputs: Outputs, sample: Sample) -> Outputs:
    encoded = outputs.encode_sample(sample)
    classes = sample.class_count
    floored = outputs if outputs.logits else replace(outputs, floor=_floors(np.exp(outputs.log_given(encoded))))
    logs = np.ascontiguousarray(floored.log_given(encoded).T)
    counts = np.zeros((classes, len(sample)))
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    # Unequal weights teach less: they add up to Kish's effective number of cases.
    counts[sample.truth, np.arange(len(sample))] = weights * weights.sum() / (weights @ weights)

    def fit(evidence: FloatMatrix, precision: FloatMatrix, bias_precision: float) -> LogisticFit:
        return fit_logistic(evidence, counts, outputs.bias, np.ones(len(precision)), precision, bias_precision)

    def log_likelihood(scores: FloatMatrix) -> float:
        return float((counts * (scores - np.logaddexp.reduce(scores, axis=0))).sum())

    temperature = fit(logs[None], np.eye(1), _NO_BIAS)
    apart = (np.eye(classes) - 1 / classes) / (_SCALE_SPREAD * max(temperature.weights[0], 1e-3)) ** 2
    forms: list[tuple[CalibrationKind, LogisticFit]] = [("temperature", temperature)]
    forms += [("bias", fit(logs[None], np.eye(1), spread**-2)) for spread in _BIAS_SPREADS]
    forms += [("scale", fit(logs, apart + classes**-2, spread**-2)) for spread in _BIAS_SPREADS]
    offset = outputs.bias[:, None]
    candidates = [(log_likelihood(logs + offset), outputs)]
    for kind, found in forms:
        bias = outputs.bias + (0 if kind == "temperature" else found.intercept)
        source = replace(floored, calibration=kind, scale=found.weights * np.ones(classes), bias=bias)
        candidates.append((log_likelihood(offset) + found.gain - found.complexity, source))
    # Timid outputs, such as AdaBoost's, need a scale far beyond the reach of a prior that expects no change.
    centres = logs.mean(axis=1)
    departures = logs - centres[:, None]
    if 1e-9 < (spread := float(departures.std(axis=0).mean())) < _TIMID:
        shares = np.log(outputs.prior)
        found = fit_logistic(departures[None] / spread, counts, shares, np.ones(1), np.eye(1) / 4)
        scale = found.weights / spread * np.ones(classes)
        source = replace(floored, calibration="bias", scale=scale, bias=shares + found.intercept - scale * centres)
        candidates.append((log_likelihood(shares[:, None]) + found.gain - found.complexity, source))
    return max(candidates, key=lambda candidate: candidate[0])[1]


def _floors(given: FloatMatrix) -> FloatVector:
    """A class's zeros, as from rounding or a forest's votes, are taken as half of its least other value."""
    zeros = given < 2e-300
    least = np.where(zeros, np.inf, given).min(axis=0) / 2
    floors: FloatVector = np.where(zeros.any(axis=0) & ~zeros.all(axis=0), least, np.minimum(least, 1e-15))
    return floors
