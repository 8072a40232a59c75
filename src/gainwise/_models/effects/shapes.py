"""The shapes that an effect may take in each column: a slope, a bend, a step, or one category apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, Bins
from gainwise._models.binning.placement import edges_at, even_gaps
from gainwise._models.sample import Feature, NumberFeature

_BINS = 16
_MOST_CATEGORIES = 26  # so that a tree has a leaf for each
_FEWEST_CASES = 15  # on either side of a step
# Of a column's prior probability.
_SLOPES = 0.65
_BENDS = 0.1
_STEPS = 0.25


@dataclass(frozen=True, eq=False)
class Shapes:
    """One column's. Each has mean zero and variance one over the cases, and is zero in a bin that has none."""

    bins: Bins
    codes: IntVector
    tables: FloatMatrix  # by bin and shape
    priors: FloatVector  # they add up to one
    is_step: IntVector  # 1 for a shape with only two values

    @classmethod
    def of(cls, feature: Feature, like: Bins) -> "Shapes":
        """A column of text keeps the categories that `like` has."""
        bins = like
        if isinstance(feature, NumberFeature) and like.kind == "number":
            distinct, counts = np.unique(feature.values[~np.isnan(feature.values)], return_counts=True)
            bins = replace(like, edges=edges_at(distinct, even_gaps(counts.astype(np.float64), _BINS)))
        codes = feature.binned(bins)
        sizes = np.bincount(codes, minlength=bins.size).astype(np.float64)
        families = [(_STEPS, 1, [x for x in _steps(bins, sizes) if min(sizes @ x, sizes @ (1 - x)) >= _FEWEST_CASES])]
        if isinstance(feature, NumberFeature) and len(bins.edges) > 1:
            slopes, bends = _curves(feature.values, codes, sizes)
            families += [(_SLOPES, 0, slopes), (_BENDS, 0, bends)]
        found = [(share / len(tables), step, table) for share, step, tables in families for table in tables]
        tables = np.array([table for _, _, table in found]).reshape(len(found), bins.size).T
        shares = sizes / sizes.sum()
        tables = (tables - shares @ tables) * (sizes > 0)[:, None]
        priors = np.array([prior for prior, _, _ in found])
        steps = np.array([step for _, step, _ in found], dtype=np.intp)
        return cls(bins, codes, tables / np.sqrt(shares @ tables**2).clip(1e-12), priors / (priors.sum() or 1), steps)


def _steps(bins: Bins, sizes: FloatVector) -> Iterator[FloatVector]:
    codes = np.arange(bins.size)
    yield (codes == MISSING_BIN).astype(np.float64)
    if bins.kind == "text":
        for code in FIRST_BIN + np.argsort(-sizes[FIRST_BIN:], kind="stable")[:_MOST_CATEGORIES]:
            yield (codes == code).astype(np.float64)
    else:
        for first in range(FIRST_BIN + 1, bins.size):
            yield (codes >= first).astype(np.float64)


def _curves(values: FloatVector, codes: IntVector, sizes: FloatVector) -> Sequence[list[FloatVector]]:
    """Slopes in the rank and in the value, and bends at the median. A missing value counts as average."""
    known = sizes[FIRST_BIN:]
    ranks = (known.cumsum() - known / 2) / known.sum() - 0.5
    clipped = np.nan_to_num(values.clip(*np.nanquantile(values, [0.01, 0.99])))
    means = np.bincount(codes, clipped / (np.abs(clipped).max() or 1), len(sizes))[FIRST_BIN:] / known.clip(1)

    def whole(curve: FloatVector) -> FloatVector:
        return np.concatenate([np.full(FIRST_BIN, known @ curve / known.sum()), curve])

    slopes = [curve for curve in (ranks, means) if np.ptp(curve) > 1e-9]
    bends = [curve for curve in (ranks.clip(0), ranks.clip(max=0), ranks**2) if np.ptp(curve) > 1e-9]
    return [[*map(whole, slopes)], [*map(whole, bends)]]
