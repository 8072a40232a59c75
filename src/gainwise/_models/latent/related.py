"""Which of the columns known at the start bear on the tests' results, beyond what they say of the class."""

from dataclasses import replace

import numpy as np

from gainwise._models.additive.smoothing import Histograms
from gainwise._models.sample import Feature, Sample

_MOST_RELATED = 6
_MOST_GLANCED = 20_000
_GROUPS = 4
_CLEAR = 4.0  # standard deviations of chi-square


def related_columns(sample: Sample, measured: tuple[Feature, ...], known: tuple[Feature, ...]) -> list[Feature]:
    """By a chi-square test of quartiles within each class. The sample is shuffled."""
    if not known:
        return []
    cases = Histograms.of(replace(sample, features=(*measured, *known)).take(slice(_MOST_GLANCED)))
    shares = cases.pooled[:, :, 0]
    quartiles = ((np.cumsum(shares, axis=1) - shares / 2) * _GROUPS).astype(np.intp).clip(0, _GROUPS - 1)
    groups = np.where(cases.sizes[:, None] <= _GROUPS, np.arange(cases.width), quartiles)
    flags = groups[np.arange(len(groups)), cases.codes.clip(0)][:, :, None] == np.arange(_GROUPS)
    flags &= (cases.codes >= 0)[:, :, None]
    excess, free = np.zeros((2, len(measured), len(known)))
    for c in np.unique(cases.truth):
        members = flags[cases.truth == c].astype(np.float32)
        weights = cases.weights[cases.truth == c]
        counts = np.tensordot(members[:, : len(measured)] * weights[:, None, None], members[:, len(measured) :], (0, 0))
        rows = counts.sum(axis=3, keepdims=True)
        columns = counts.sum(axis=1, keepdims=True)
        expected = rows * columns / np.maximum(rows.sum(axis=1, keepdims=True), 1e-9)
        excess += ((counts - expected) ** 2 / (expected + 0.5)).sum(axis=(1, 3))
        free += ((rows > 0).sum(axis=(1, 3)) - 1).clip(0) * ((columns > 0).sum(axis=(1, 3)) - 1).clip(0)
    strength = ((excess - free) / np.sqrt(2 * free + 1)).max(axis=0)
    return [known[at] for at in np.argsort(-strength, kind="stable")[:_MOST_RELATED] if strength[at] > _CLEAR]
