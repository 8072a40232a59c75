"""Synthetic samples whose true probabilities are known."""

import numpy as np

from gainwise._models.sample import NumberFeature, Sample, TextFeature

METHODS = ["auto", "additive", "boosted", "naive", "table"]


def feature(name, values):
    values = np.asarray(values)
    if values.dtype.kind != "U":
        return NumberFeature(name, "boolean" if values.dtype == bool else "number", values.astype(np.float64))
    categories, codes = np.unique(values, return_inverse=True)
    return TextFeature(name, tuple(categories.tolist()), codes + 1)


def sample_of(truth, *, classes=None, weights=None, groups=None, order=None, **columns):
    truth = np.asarray(truth).astype(np.int16)
    features = tuple(feature(name, values) for name, values in columns.items())
    return Sample(features, truth, classes or int(truth.max()) + 1, weights, groups, order)


def predicted(model, sample):
    by_name = {feature.name: feature for feature in sample.features}
    return model.probabilities([by_name[bins.name].binned(bins) for bins in model.columns])


def drawn(probabilities, random):
    return (random.random((len(probabilities), 1)) > probabilities.cumsum(axis=1)).sum(axis=1)


def sigmoid(log_odds):
    return 1 / (1 + np.exp(-log_odds))


def mixed(rows, seed=0, classes=3):
    """Numbers, gaps, categories, a flag and an interaction; and the true probabilities."""
    random = np.random.default_rng(seed)
    x, y, z = random.normal(size=(3, rows))
    kind, flag = random.integers(7, size=rows), random.random(rows) < 0.3
    gap = random.random(rows) < 0.15
    scores = np.stack([x + 1.5 * y * (z > 0), np.cos(kind) - x - flag, np.abs(z) + gap - 1.5], axis=1)[:, :classes]
    truth = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    columns = {"x": x.round(1), "y": y, "z": np.where(gap, np.nan, z), "kind": np.array(list("abcdefg"))[kind]}
    return sample_of(drawn(truth, random), classes=classes, flag=flag, **columns), truth


def divergence(truth, probabilities):
    return float((truth * np.log(truth / probabilities)).sum(axis=1).mean())
