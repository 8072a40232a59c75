"""Binned training cases for a latent class model, and empirical Bayes shrinkage of the components' histograms."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntMatrix, IntVector
from gainwise._models.binning.bins import FIRST_BIN, Bins
from gainwise._models.binning.placement import Column, binned, even_gaps
from gainwise._models.latent.mixture import LatentClasses
from gainwise._models.sample import Sample, TextFeature

_MOST_BINS = 16
_MOST_BREAKS = 10
_MOST_CATEGORIES = 32
# A number's histogram is shrunk in bands of these frequencies: a shift, a change of spread, and finer detail.
_BANDS = (0, 1, 2, 4)


@dataclass(frozen=True, eq=False)
class Histograms:
    """Cases as bins. Arrays over columns and bins are padded to the widest column."""

    columns: tuple[Bins, ...]
    codes: IntMatrix  # [case, column], from 0; negative where there is no value
    truth: IntVector
    weights: FloatVector  # they add up to each class's effective number of cases
    classes: int

    @classmethod
    def of(cls, sample: Sample) -> "Histograms":
        fine = binned(sample)
        columns = tuple(
            _coarse(column, len(sample), isinstance(feature, TextFeature))
            for column, feature in zip(fine.columns, sample.features, strict=True)
        )
        codes = np.column_stack(sample.codes(columns)).astype(np.intp) - FIRST_BIN
        # Equal cases are merged, which makes discrete results quick to learn from.
        keys = np.column_stack([codes, sample.truth]) @ np.random.default_rng(0).integers(2**62, size=len(columns) + 1)
        _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
        weights = np.bincount(inverse, fine.outcomes.weights).astype(np.float64)
        return cls(columns, codes[first], sample.truth[first].astype(np.intp), weights, sample.class_count)

    @cached_property
    def sizes(self) -> IntVector:
        return np.array([bins.size - FIRST_BIN for bins in self.columns])

    @cached_property
    def width(self) -> int:
        return int(self.sizes.max())

    @cached_property
    def indicators(self) -> Any:
        """A sparse `[case, column and bin]`."""
        from scipy.sparse import csr_array

        rows, columns = np.nonzero(self.codes >= 0)
        where = (rows, columns * self.width + self.codes[rows, columns])
        return csr_array((np.ones(len(rows)), where), shape=(len(self.codes), len(self.columns) * self.width))

    def counts(self, masses: FloatMatrix) -> FloatMatrix:
        """`[column, bin, component]`, from `masses[case, component]`."""
        return np.asarray(self.indicators.T @ masses).reshape(len(self.columns), self.width, -1)

    @cached_property
    def pooled(self) -> FloatMatrix:
        """`[column, bin, 1]`: the shares among all cases."""
        counts = self.counts(self.weights[:, None]) + 0.1 * (np.arange(self.width) < self.sizes[:, None])[:, :, None]
        return unit(counts)

    @cached_property
    def by_class(self) -> FloatMatrix:
        """`[column, bin, class]`: the shrunk shares in each class."""
        return self.shrunk(self.counts(np.eye(self.classes)[self.truth] * self.weights[:, None]), self.pooled, 1)

    @cached_property
    def basis(self) -> FloatMatrix:
        """`[column, frequency, bin]`: cosines of the rank, made orthonormal under the pooled shares."""
        basis = np.zeros((len(self.columns), max(self.width - 1, 1), self.width))
        for at, size in enumerate(self.sizes.tolist()):
            shares = self.pooled[at, :size, 0]
            waves = np.cos(np.pi * np.outer(np.cumsum(shares) - shares / 2, np.arange(size)))
            q, r = np.linalg.qr(np.sqrt(shares)[:, None] * waves)
            basis[at, : size - 1, :size] = (q * np.where(r.diagonal() < 0, -1, 1) / np.sqrt(shares)[:, None]).T[1:]
        return basis

    @cached_property
    def _same_band(self) -> FloatMatrix:
        """`[column, frequency, frequency]`: weights that average over a band. Categories have one band."""
        frequencies = np.arange(self.basis.shape[1])
        ordered = np.array([bins.kind != "text" for bins in self.columns])
        band = np.searchsorted(_BANDS, frequencies, side="right") * ordered[:, None]
        same = (band[:, :, None] == band[:, None, :]) & (frequencies < self.sizes[:, None] - 1)[:, None, :]
        return np.asarray(same / np.maximum(same.sum(axis=2, keepdims=True), 1))

    def shrunk(self, counts: FloatMatrix, expected: FloatMatrix, fitted: int) -> FloatMatrix:
        """Shares between the counts' own and those `expected`, as near the first as their differences are real.

        This is the James-Stein estimator, band by band. `fitted` is how many histograms `expected` was fitted with.
        """
        totals = counts.sum(axis=1, keepdims=True)
        departures = self.basis @ (counts - totals * expected) / np.maximum(totals, 1e-9)
        free = max(counts.shape[2] - fitted, 1)
        noise = self._same_band @ (self.basis**2 @ expected - (self.basis @ expected) ** 2).clip(1e-9)
        energy = self._same_band @ (totals * departures**2 / noise.clip(1e-9)).sum(axis=2, keepdims=True)
        # The sizes' spread takes from the degrees of freedom, as in a one-way analysis of variance.
        whole = np.maximum(totals.sum(axis=2, keepdims=True), 1e-9)
        reach = whole - (totals**2).sum(axis=2, keepdims=True) / whole
        signal = totals * self._excess(energy, free) / np.maximum(reach, 1e-9)
        shares = expected + self.pooled * (self.basis.transpose(0, 2, 1) @ (departures * signal / (1 + signal)))
        spread = self.sizes[:, None, None]
        return unit(np.maximum(shares, 0.3 * (counts + spread * expected) / (totals + spread)))

    def _excess(self, energy: FloatMatrix, free: int) -> FloatMatrix:
        """A band counts as far as it stands out from chance, or as far as the same band does across the columns."""
        real = (np.arange(energy.shape[1]) < self.sizes[:, None] - 1)[:, :, None]
        chance = np.sqrt(2 * free * self._same_band.max(axis=2, keepdims=True))
        columns = real.sum(axis=0).clip(1)
        typical = (np.minimum(energy, free + 4 * chance) * real).sum(axis=0) / columns - chance / np.sqrt(4 * columns)
        return np.asarray((np.maximum(energy - 2 * chance, typical) - free).clip(0))

    def mixture(self, owners: IntVector, masses: FloatVector, shares: FloatMatrix, measured: int) -> LatentClasses:
        """Seven digits are kept, so that the saved rule is small and is the very rule that was validated."""
        within = masses / np.bincount(owners, masses)[owners]
        tables = tuple(_rounded(shares[at, :size]) for at, size in enumerate(self.sizes.tolist()))
        return LatentClasses(self.columns, measured, owners, within, tables, np.full(self.classes, 1 / self.classes))


def unit(counts: FloatMatrix) -> FloatMatrix:
    """`[column, bin, component]` as shares of each histogram."""
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300))


def _rounded(shares: FloatMatrix) -> FloatMatrix:
    scale = 10.0 ** np.minimum(6 - np.floor(np.log10(np.maximum(shares, 1e-16))), 22)
    return np.asarray(np.round(shares * scale) / scale)


def _coarse(column: Column, cases: int, is_text: bool) -> Bins:
    bins = column.bins
    sizes = column.sizes[FIRST_BIN:]
    if is_text:
        commonest = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_CATEGORIES])
        return replace(bins, categories=tuple(bins.categories[at] for at in commonest) or ("(none)",))
    if len(bins.edges) < 2:
        return bins
    even = even_gaps(sizes, int(np.clip(1.5 * cases ** (1 / 3), 4, _MOST_BINS)))
    breaks = column.breaks[
        np.unique(np.linspace(0, len(column.breaks) - 1, min(len(column.breaks), _MOST_BREAKS)).round().astype(int))
    ]
    return replace(bins, edges=tuple(bins.edges[gap] for gap in np.union1d(even, breaks).tolist()))
