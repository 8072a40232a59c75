"""The two counting models, naive Bayes and the full table. Counts add up, so they stream and distribute."""

import zlib
from dataclasses import dataclass

import numpy as np
import polars as pl

from gainwise._base.arrays import FloatMatrix, FloatVector, IntMatrix, IntVector, blocks
from gainwise._base.bounds import FEWEST_UNITS
from gainwise._models.binning.bins import FIRST_BIN, Bins
from gainwise._models.binning.placement import edges_at
from gainwise._models.directions import projected
from gainwise._models.model import Model
from gainwise._models.sample import Feature, TextFeature, shares_of
from gainwise._models.terms import Cells, Codes, Lookup

_MOST_BINS = 10
# A cell's counts are joined by this many imagined cases, split as naive Bayes would split them.
_BACKOFF_CASES = 2.0


@dataclass(frozen=True, eq=False)
class Counts:
    """Total weight by class: overall, in each column's bins and, for the table model, in each distinct cell."""

    cases: int
    by_class: FloatVector
    by_column: tuple[FloatMatrix, ...]
    cell_keys: IntMatrix | None = None
    by_cell: FloatMatrix | None = None

    def __add__(self, other: "Counts") -> "Counts":
        by_column = tuple(mine + theirs for mine, theirs in zip(self.by_column, other.by_column, strict=True))
        totals = (self.cases + other.cases, self.by_class + other.by_class, by_column)
        if self.cell_keys is None or other.cell_keys is None or self.by_cell is None or other.by_cell is None:
            return Counts(*totals)
        keys, cell = _distinct_rows(list(np.vstack([self.cell_keys, other.cell_keys]).T))
        by_cell = np.zeros((len(keys), len(self.by_class)))
        np.add.at(by_cell, cell, np.vstack([self.by_cell, other.by_cell]))
        return Counts(*totals, keys, by_cell)


def counting_bins(feature: Feature, *, every_value: bool = False) -> Bins:
    """A bin for each category, or for each value where there are few, or else for each tenth of the cases.

    A bin's counts show its cases' outcomes, so a value that only a few have gets none, unless `every_value` must.
    """
    if isinstance(feature, TextFeature):
        kept = feature.counts() > 0 if every_value else feature.shared()
        return Bins(feature.name, "text", categories=tuple(np.array(feature.categories, dtype=object)[kept]))
    fewest = 1 if every_value else FEWEST_UNITS
    edges = (0.5,) if feature.kind == "boolean" else quantile_edges(feature.values, _MOST_BINS, fewest)
    return Bins(feature.name, feature.kind, edges, favours=feature.favours)


def quantile_edges(values: FloatVector, most_bins: int, fewest: int = 1) -> tuple[float, ...]:
    """Each bin holds at least `fewest` values."""
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    gaps = np.arange(len(distinct) - 1)
    if len(distinct) > most_bins:
        below = np.cumsum(counts)[:-1] / counts.sum()
        wanted = np.arange(1, most_bins) / most_bins
        gaps = np.unique(np.searchsorted(below[:-1] / 2 + below[1:] / 2, wanted))
    kept = []
    last = 0
    total = counts.sum()
    for gap, size in zip(gaps.tolist(), np.cumsum(counts)[gaps].tolist(), strict=True):
        if min(size - last, total - size) >= fewest:
            kept.append(gap)
            last = size
    return edges_at(distinct, np.array(kept, dtype=np.intp))


def count(
    columns: tuple[Bins, ...],
    codes: Codes,
    truth: IntVector,
    weights: FloatVector | None,
    class_count: int,
    *,
    cells: bool = False,
) -> Counts:
    by_column = tuple(
        _cross_count(column, bins.size, truth, weights, class_count)
        for bins, column in zip(columns, codes, strict=True)
    )
    totals = (len(truth), by_column[0].sum(axis=0), by_column)
    if not cells:
        return Counts(*totals)
    keys, cell = _distinct_rows(codes)
    return Counts(*totals, keys, _cross_count(cell, len(keys), truth, weights, class_count))


def fingerprint(counts: Counts) -> int:
    """A checksum of unweighted counts in a model's first few columns: the same for the same cases in any order."""
    return zlib.crc32(np.concatenate(counts.by_column).astype("<i8").tobytes())


def counted_model(columns: tuple[Bins, ...], counts: Counts) -> Model:
    """Naive Bayes; and where cells were counted, one more term that moves each cell toward its own counts."""
    unit = counts.cases / counts.by_class.sum()  # so that the scale of the weights means nothing
    prior = shares_of(counts.by_class * unit)
    lookups = tuple(Lookup(column, _log_ratios(table * unit)) for column, table in enumerate(counts.by_column))
    naive = projected(Model(columns, np.log(prior), lookups, prior), [table.sum(axis=1) for table in counts.by_column])
    if counts.cell_keys is None or counts.by_cell is None:
        return naive
    scores = naive.scores(list(counts.cell_keys.T))
    log_naive = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
    with np.errstate(divide="ignore"):
        log_cell = np.logaddexp(np.log(counts.by_cell * unit), np.log(_BACKOFF_CASES) + log_naive)
    correction = log_cell - np.logaddexp.reduce(log_cell, axis=1, keepdims=True) - log_naive
    return Model(
        columns, naive.intercept, (*lookups, Cells(tuple(range(len(columns))), counts.cell_keys, correction)), prior
    )


def _log_ratios(table: FloatMatrix) -> FloatMatrix:
    """log P(bin | class) / P(bin), with one imagined case in each bin of each class. Empty bins say nothing."""
    seen = table.sum(axis=1) > 0
    seen[: FIRST_BIN - 1] = False
    ratios = np.zeros_like(table)
    if seen.any():
        smoothed = table[seen] + 1
        overall = smoothed.sum(axis=1, keepdims=True) / smoothed.sum()
        ratios[seen] = np.log(smoothed / smoothed.sum(axis=0) / overall)
    ratios[:, table.sum(axis=0) == 0] = 0
    return ratios


def _cross_count(
    codes: IntVector, size: int, truth: IntVector, weights: FloatVector | None, classes: int
) -> FloatMatrix:
    table = np.zeros(size * classes)
    for rows in blocks(len(codes), max(65_536, len(table))):
        joint = codes[rows].astype(np.intp)
        joint *= classes
        joint += truth[rows]
        table += np.bincount(joint, None if weights is None else weights[rows], len(table))
    return table.reshape(size, classes)


def _distinct_rows(codes: Codes) -> tuple[IntMatrix, IntVector]:
    """The distinct combinations of bins, sorted, and each case's position among them."""
    frame = pl.DataFrame({str(position): column.astype(np.uint32) for position, column in enumerate(codes)})
    keys = frame.unique().sort(frame.columns)
    found = frame.join(keys.with_row_index("cell"), on=frame.columns, how="left", maintain_order="left")
    return keys.to_numpy(), found["cell"].to_numpy()
