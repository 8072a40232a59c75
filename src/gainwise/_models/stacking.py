"""Stacking: each model's weight, from its out-of-fold predictions. For one model, that is its calibration."""

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._core.calibrator import LogisticFit, fit_logistic
from gainwise._models.binning.placement import effective_weights
from gainwise._models.sample import shares_of

# Calibrated models start with equal weights; this is how firmly. It matters only when cases are few.
_EVENNESS = 40.0
# A model with under the least share is dropped. One with a minor share, or that alone has a minor part of the
# blend's gain, must add some log likelihood for each case.
_LEAST_SHARE = 0.05
_MINOR_SHARE = 0.15
_MINOR_GAIN = 0.25
_LEAST_GAIN = 1e-4


def stack(evidence: FloatMatrix, truth: IntVector, weights: FloatVector | None) -> LogisticFit:
    """Weights for `evidence[model, class, case]`, and an intercept, both to be added to the log of any prior."""
    models, classes, cases = evidence.shape
    if cases == 0 or truth.min() == truth.max():
        return LogisticFit(np.full(models, 1 / models), np.zeros(classes), 0.0)
    counts = np.zeros((classes, cases))
    counts[truth, np.arange(cases)] = effective_weights(truth, weights)
    offset = np.log(shares_of(counts.sum(axis=1)))
    alone = [fit_logistic(evidence[[model]], counts, offset, np.ones(1), np.eye(1)) for model in range(models)]
    # The log likelihood that luck may gain: Akaike's 1, or twice that because the folds share their training
    # cases. A handful of cases cannot gain 2 however clear they are.
    luck = float(np.clip(cases / 50, 1, 2))
    scales = np.array([fit.weights[0] for fit in alone])

    def together(kept: list[int]) -> LogisticFit:
        fit = alone[kept[0]]
        all_weights = np.zeros(models)
        all_weights[kept] = scales[kept]
        if len(kept) > 1:
            even = np.full(len(kept), 1 / len(kept))
            precision = _EVENNESS * (np.eye(len(kept)) - even) + 1
            fit = fit_logistic(evidence[kept] * scales[kept, None, None], counts, offset, even, precision)
            all_weights[kept] *= fit.weights
        return LogisticFit(all_weights, fit.intercept, fit.gain)

    kept = [model for model in range(models) if alone[model].gain > luck and scales[model] > 0]
    if not kept:
        return LogisticFit(np.zeros(models), np.zeros(classes), 0.0)
    best = together(kept)
    for model in sorted(kept, key=lambda model: alone[model].gain * best.weights[model] / scales[model])[:-1]:
        share = best.weights[model] / scales[model]
        weak = alone[model].gain < _MINOR_GAIN * best.gain
        if share < _MINOR_SHARE or weak:
            without = together([other for other in kept if other != model])
            if share < _LEAST_SHARE or best.gain - without.gain < _LEAST_GAIN * cases + luck * weak:
                kept.remove(model)
                best = without
    # Shrink by the part of the gain that luck would explain, as James and Stein would.
    trust = 1 - luck / max(best.gain, luck)
    return LogisticFit(best.weights * trust, best.intercept * trust, best.gain)
