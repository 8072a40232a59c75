"""Someone else's score, turned into probabilities that keep its ranking."""

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector
from gainwise._core.calibrator import fit_logistic
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, Bins
from gainwise._models.binning.placement import class_table, edges_at, even_gaps, outcomes_of
from gainwise._models.directions import projected
from gainwise._models.model import Model
from gainwise._models.sample import Sample
from gainwise._models.terms import Lookup

_MOST_BINS = 1_000
_RAMPS = (0, 4, 12, 36)  # how many equal steps of rank may each add a slope of their own
_LINE_PRECISION = 0.1
_RAMP_PRECISION = 1.0
_LEAST_SLOPE = 1e-3  # from the lowest score to the highest, so that different bins never tie
_MISSING_PSEUDOCOUNT = 2.0
_OVERLAP_BINS = 20


def fit_monotone(sample: Sample) -> Model:
    """Each class's log odds against the commonest class only rise, or only fall, with the score."""
    (feature,) = sample.features
    outcomes = outcomes_of(sample)
    known = ~np.isnan(feature.values)
    present = outcomes.present
    distinct, level = np.unique(feature.values[known].astype(np.float64), return_inverse=True)
    sizes = np.bincount(level, (outcomes.weights / outcomes.prior[sample.truth])[known]).astype(np.float64)
    gaps = even_gaps(sizes, _MOST_BINS)
    bins = Bins(feature.name, "number", edges_at(distinct, gaps), favours=getattr(feature, "favours", None))
    table = class_table(feature.binned(bins), bins.size, outcomes.labels, outcomes.weights, len(present))
    values = np.zeros((bins.size, sample.class_count))
    totals = table.sum(axis=0)
    shares = totals / totals.sum()
    if known.any():
        middles = distinct[(np.r_[0, gaps + 1] + np.r_[gaps, len(distinct) - 1]) // 2]
        values[FIRST_BIN:, present] = _chained_log_odds(middles, table[FIRST_BIN:], shares) - np.log(shares)
        values[FIRST_BIN:] -= np.logaddexp.reduce(values[FIRST_BIN:] + np.log(outcomes.prior), axis=1, keepdims=True)
    if table[MISSING_BIN].any():
        missing = table[MISSING_BIN] + _MISSING_PSEUDOCOUNT * shares
        values[MISSING_BIN, present] = np.log(missing / missing.sum() / shares)
    model = Model((bins,), np.log(outcomes.prior), (Lookup(0, np.round(values, 10)),), outcomes.prior)
    return projected(model, [table.sum(axis=1)])


def _chained_log_odds(scores: FloatVector, counts: FloatMatrix, shares: FloatVector) -> FloatMatrix:
    """By bin and class, against the commonest class.

    Two classes that the score separates say little about their odds. So each class is fitted against the one that
    it overlaps most, of those between it and the commonest, and the odds are multiplied along that chain.
    """
    totals = counts.sum(axis=0)
    sizes = counts.sum(axis=1)
    smoothed = np.log(totals + _MISSING_PSEUDOCOUNT * shares)
    base = int(totals.argmax())
    log_odds = np.tile(smoothed - smoothed[base], (len(counts), 1))
    if len(counts) == 1:
        return log_odds
    ranks = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    places = ranks @ counts / np.where(totals > 0, totals, 1)
    places -= places[base]
    coarse = (ranks * _OVERLAP_BINS).astype(np.intp) == np.arange(_OVERLAP_BINS)[:, None]
    profile = coarse @ counts
    fitted = [base]
    for other in sorted((c for c in np.flatnonzero(totals).tolist() if c != base), key=lambda c: abs(places[c])):
        between = [c for c in reversed(fitted) if places[c] * places[other] >= 0]
        link = max(between, key=lambda c: np.minimum(profile[:, c], profile[:, other]).sum())
        log_odds[:, other] = log_odds[:, link] + _log_odds(scores, counts[:, [link, other]].T)
        fitted.append(other)
    # A class that never has a score stays unlikely wherever there is one.
    log_odds[:, totals == 0] += np.logaddexp.reduce(log_odds[:, fitted], axis=1, keepdims=True) - np.log(
        totals.sum() / totals[base]
    )
    return log_odds


def _log_odds(scores: FloatVector, counts: FloatMatrix) -> FloatVector:
    """Of the second class in each bin: a sum, with no negative weight, of curves that all run one way."""
    totals = counts.sum(axis=1)
    shares = (counts / totals[:, None]).mean(axis=0)
    ranks = np.cumsum(shares) - shares / 2
    direction = 1 if (ranks * counts[1]).sum() / totals[1] >= 0.5 else -1
    lines = _lines(scores, ranks, shares)
    fits = []
    merits = []
    for pieces in (pieces for pieces in _RAMPS if pieces**2 <= 4 * totals.min()):
        ramps = np.clip(ranks * pieces - np.arange(pieces)[:, None], 0, 1)
        curves = direction * np.vstack([lines, ramps])
        curves -= (curves * shares).sum(axis=1, keepdims=True)
        precision = np.diag(np.repeat([_LINE_PRECISION, _RAMP_PRECISION], [len(lines), pieces]))
        evidence = np.stack([np.zeros_like(curves), curves], axis=1)
        fit = fit_logistic(evidence, counts, np.log(totals), np.zeros(len(curves)), precision)
        fits.append(np.einsum("c,cb->b", fit.weights, curves) + np.diff(np.log(totals) + fit.intercept))
        merits.append(fit.gain - np.count_nonzero(fit.weights) - np.log1p(pieces))
    # Akaike's weights, with a preference for few ramps: a score that is straight on some scale stays so.
    log_odds: FloatVector = np.average(fits, axis=0, weights=np.exp(np.array(merits) - max(merits)))
    return np.clip(log_odds, -200, 200) + direction * _LEAST_SLOPE * np.linspace(-0.5, 0.5, len(scores))


def _lines(scores: FloatVector, ranks: FloatVector, shares: FloatVector) -> FloatMatrix:
    """The scales on which a score is commonly straight in the log odds, each in standard deviations."""
    scales = [scores / np.abs(scores).max(), _logit(ranks)]
    if scores[0] >= 0 and scores[-1] <= 1:
        scales.append(_logit(scores))
    elif scores[0] > 0:
        scales.append(np.log(scores))
    lines = np.array(scales)
    lines -= (lines * shares).sum(axis=1, keepdims=True)
    spreads = np.sqrt((lines**2 * shares).sum(axis=1, keepdims=True))
    standard: FloatMatrix = np.clip(lines / np.maximum(spreads, 1e-150), -6, 6)
    return standard


def _logit(shares: FloatVector) -> FloatVector:
    """With 0 and 1 taken as halfway from the nearest other value."""
    inner = shares[(shares > 0) & (shares < 1)]
    shares = np.clip(shares, max(inner.min(initial=0.5) / 2, 1e-300), min(0.5 + inner.max(initial=0.5) / 2, 1 - 1e-15))
    return np.log(shares) - np.log1p(-shares)
