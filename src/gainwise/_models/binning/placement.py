"""Training cases in fine bins, with edges where the class changes."""

import heapq
from dataclasses import dataclass, replace

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, UNSEEN_BIN, Bins
from gainwise._models.ordering import in_order_of_appearance
from gainwise._models.sample import Feature, NumberFeature, Sample, TextFeature, shares_of

EVEN_BINS = 32  # of the additive model
_FINE_BINS = 220  # with the breaks, few enough for one byte
_CANDIDATE_BINS = 4096
_MOST_BREAKS = 30
_MOST_CATEGORIES = 10_000


@dataclass(frozen=True, eq=False)
class Outcomes:
    """The classes that a sample has, and weights that say how much each case can teach."""

    present: IntVector  # the classes with a case
    labels: IntVector  # each case's position in `present`
    weights: FloatVector
    prior: FloatVector  # every class's share of those weights


@dataclass(frozen=True, eq=False)
class Column:
    bins: Bins
    codes: IntVector
    sizes: FloatVector  # each bin's weight
    # For numbers only:
    centres: FloatVector  # the mean value in each bin from FIRST_BIN on, on some scale
    breaks: IntVector  # the positions of the edges at which the class clearly changes

    def coarsened(self, gaps: IntVector) -> "Column":
        """With only the edges at these positions."""
        bins = replace(self.bins, edges=tuple(self.bins.edges[gap] for gap in gaps.tolist()))
        into = np.append([UNSEEN_BIN, MISSING_BIN], FIRST_BIN + gaps.searchsorted(np.arange(len(self.centres))))
        sizes = np.bincount(into, self.sizes).astype(np.float64)
        totals = np.bincount(into[FIRST_BIN:] - FIRST_BIN, self.centres * self.sizes[FIRST_BIN:])
        breaks = np.flatnonzero((gaps[:, None] == self.breaks).any(axis=1))
        return Column(bins, into.astype(np.uint8).take(self.codes), sizes, totals / sizes[FIRST_BIN:], breaks)

    @property
    def has_scale(self) -> bool:
        return len(self.centres) > 1


@dataclass(frozen=True, eq=False)
class Binned:
    outcomes: Outcomes
    columns: tuple[Column, ...]

    @property
    def bins(self) -> tuple[Bins, ...]:
        return tuple(column.bins for column in self.columns)

    @property
    def codes(self) -> list[IntVector]:
        return [column.codes for column in self.columns]


def outcomes_of(sample: Sample) -> Outcomes:
    present = in_order_of_appearance(sample.truth)
    position = np.zeros(sample.class_count, dtype=np.int16)
    position[present] = np.arange(len(present))
    weights = effective_weights(sample.truth, sample.weights)
    prior = shares_of(np.bincount(sample.truth, weights, sample.class_count).astype(np.float64))
    return Outcomes(present, position[sample.truth], weights, prior)


def effective_weights(truth: IntVector, weights: FloatVector | None) -> FloatVector:
    """Scale each class's weights to add up to its effective number of cases (Kish).

    That changes only the prior, which is put back later. A rare class that was oversampled, and so has
    small weights, would otherwise be shrunk as if it had few cases.
    """
    if weights is None:
        return np.ones(len(truth))
    scaled: FloatVector = weights * np.bincount(truth, weights)[truth] / np.bincount(truth, weights**2)[truth]
    return scaled


def binned(sample: Sample) -> Binned:
    outcomes = outcomes_of(sample)
    return Binned(outcomes, tuple(_column(feature, outcomes) for feature in sample.features))


def even_gaps(sizes: FloatVector, most_bins: int) -> IntVector:
    """The gaps between neighbouring values that cut them into bins of about equal size."""
    if len(sizes) <= most_bins:
        return np.arange(max(len(sizes) - 1, 0))
    for _ in range(3):  # a value that fills many bins, such as zero, leaves all but one of them to the others
        sizes = np.minimum(sizes, sizes.sum() / most_bins)
    below = np.cumsum(sizes)[:-1] / sizes.sum()
    return np.unique(np.searchsorted(below[:-1] / 2 + below[1:] / 2, np.arange(1, most_bins) / most_bins))


def edges_at(distinct: FloatVector, gaps: IntVector) -> tuple[float, ...]:
    """Edges halfway between observed values, so that no engine's rounding can move a known value across one."""
    low = distinct[gaps]
    high = distinct[gaps + 1]
    middle = low / 2 + high / 2
    return tuple(np.where(middle > low, middle, high).tolist())


def class_table(levels: IntVector, size: int, labels: IntVector, weights: FloatVector, classes: int) -> FloatMatrix:
    joint = levels.astype(np.intp) * classes + labels
    return np.bincount(joint, weights, size * classes).astype(np.float64).reshape(size, classes)


def _column(feature: Feature, outcomes: Outcomes) -> Column:
    centres = np.empty(0)
    breaks: IntVector = np.empty(0, dtype=np.intp)
    if isinstance(feature, TextFeature):
        bins = _common_categories(feature)
    elif feature.kind == "boolean":
        bins = Bins(feature.name, "boolean", edges=(0.5,))
    else:
        bins, breaks = _placed(feature, outcomes)
    if isinstance(feature, NumberFeature):
        bins = replace(bins, favours=feature.favours)
    codes = feature.binned(bins)
    sizes = np.bincount(codes, outcomes.weights, bins.size).astype(np.float64)
    if bins.kind == "number" and bins.edges:
        values = np.nan_to_num(feature.values)
        if isinstance(feature, NumberFeature) and bins.unordered and np.nanmax(np.abs(feature.ordinary), initial=0):
            values[np.isin(values, bins.unordered)] = np.nanmedian(feature.ordinary)
        centres = np.bincount(codes, outcomes.weights * (values / np.abs(values).max()))[FIRST_BIN:] / sizes[FIRST_BIN:]
    return Column(bins, codes, sizes, centres, breaks)


def _placed(feature: NumberFeature, outcomes: Outcomes) -> tuple[Bins, IntVector]:
    known = ~np.isnan(feature.values)
    distinct, level = np.unique(feature.values[known], return_inverse=True)
    labels = outcomes.labels[known]
    weights = outcomes.weights[known]
    # Rare classes count for more, so that the bins are fine where they live.
    sizes = np.bincount(level, weights / np.sqrt(outcomes.prior[outcomes.present])[labels]).astype(np.float64)
    candidates = even_gaps(sizes, _CANDIDATE_BINS)
    candidate = np.searchsorted(candidates, np.arange(len(distinct))).take(level)
    breaks = candidates[_breaks(class_table(candidate, len(candidates) + 1, labels, weights, len(outcomes.present)))]
    codes = np.flatnonzero(np.isin(distinct, feature.specials))
    breaks = np.union1d(breaks, np.r_[codes[codes > 0] - 1, codes[codes < len(distinct) - 1]])
    most = min(max(len(known) // 6, EVEN_BINS), _FINE_BINS - 2 * len(codes))
    gaps = np.union1d(even_gaps(sizes, most), breaks)
    bins = Bins(feature.name, "number", edges_at(distinct, gaps), unordered=tuple(distinct[codes].tolist()))
    return bins, np.searchsorted(gaps, breaks)


def _common_categories(feature: TextFeature) -> Bins:
    counts = feature.counts() * feature.shared()
    commonest = np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]
    kept = np.sort(commonest[counts[commonest] > 0])
    return Bins(feature.name, "text", categories=tuple(feature.categories[position] for position in kept))


def _breaks(table: FloatMatrix) -> IntVector:
    """Split where the classes differ most, for as long as a split pays for itself by Schwarz's criterion."""
    totals = np.vstack([np.zeros(table.shape[1]), np.cumsum(table, axis=0)])
    price = (table.shape[1] + 1) / 2 * np.log(max(totals[-1].sum(), 2))
    waiting: list[tuple[float, int, int, int]] = []

    def offer(low: int, high: int) -> None:
        if high - low > 1:
            inner = totals[low + 1 : high + 1]
            fit = _log_likelihood(inner - totals[low]) + _log_likelihood(totals[high] - inner)
            if (gain := fit.max() - fit[-1]) > price:
                heapq.heappush(waiting, (-gain, low, low + 1 + int(fit.argmax()), high))

    found: list[int] = []
    offer(0, len(table))
    while waiting and len(found) < _MOST_BREAKS:
        _, low, cut, high = heapq.heappop(waiting)
        found.append(cut - 1)
        offer(low, cut)
        offer(cut, high)
    return np.array(sorted(found), dtype=np.intp)


def _log_likelihood(counts: FloatMatrix) -> FloatVector:
    """Of each row's counts, under their own shares."""
    counts = np.maximum(counts, 1e-12)
    fit: FloatVector = (counts * np.log(counts / counts.sum(axis=1, keepdims=True))).sum(axis=1)
    return fit
