"""A shuffle that depends only on what the cases hold and on the seed, never on how the table was laid out."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import IntVector
from gainwise._core.draws import scramble
from gainwise._models.sample import Feature, Sample

_Hashes = NDArray[np.uint64]


@dataclass(frozen=True, eq=False)
class Shuffled:
    sample: Sample
    rows: IntVector  # where each of its rows stood
    columns: list[int]  # where each of its features stood

    @classmethod
    def not_at_all(cls, sample: Sample) -> Self:
        return cls(sample, np.empty(0, dtype=np.intp), [*range(len(sample.features))])


def shuffled(sample: Sample, seed: int) -> Shuffled:
    keys = np.full(len(sample), seed, dtype=np.uint64)
    fingerprints = []
    class_sizes = np.bincount(sample.truth).astype(np.uint64)[sample.truth]
    for feature in sample.features:
        hashes = _hashes(feature)
        fingerprint = hashes.sum(dtype=np.uint64)
        keys += scramble(hashes ^ fingerprint)
        fingerprints.append((int(fingerprint), int((hashes * class_sizes).sum()), feature.name))
    keys = scramble(keys)
    # Single precision hides the rounding that a change in the weights' scale leaves behind.
    weights = None if sample.weights is None else (sample.weights / sample.weights.max()).astype(np.float32)
    class_keys = np.zeros(sample.class_count, dtype=np.uint64)
    np.add.at(class_keys, sample.truth, keys)
    rows = _shuffle([sample.groups, sample.order, weights, sample.truth, class_keys[sample.truth], keys])
    rows = rows if sample.shuffled_as is None else sample.shuffled_as
    columns = sorted(range(len(fingerprints)), key=fingerprints.__getitem__)
    features = tuple(sample.features[column] for column in columns)
    rounded = None if weights is None else np.maximum(weights.astype(np.float64), 1e-30)
    return Shuffled(replace(sample, features=features, weights=rounded).take(rows), rows, columns)


def in_order_of_appearance(labels: IntVector) -> IntVector:
    """The distinct labels. In a shuffled sample their order owes nothing to how they are numbered."""
    distinct, first = np.unique(labels, return_index=True)
    return distinct[np.argsort(first)]


def _shuffle(keys: list[NDArray[np.generic] | None]) -> IntVector:
    """Sort by the keys, last first; then scatter, so that equal rows do not stay side by side."""
    rows = np.lexsort([key for key in keys if key is not None])
    return rows[np.random.default_rng(len(rows)).permutation(len(rows))]


def _hashes(feature: Feature) -> _Hashes:
    values = np.nan_to_num(feature.values.astype(np.float64) + 0.0, nan=np.inf)  # one zero, and one kind of NaN
    return scramble(values.view(np.uint64))
