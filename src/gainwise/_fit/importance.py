"""Which columns matter to a model, and how. Every fit works this out, so it looks at a bounded sample."""

import math
from dataclasses import replace

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector, blocks
from gainwise._base.reuse import reusable
from gainwise._models.attribution import Attribution
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, Bins
from gainwise._models.model import Model
from gainwise._models.sample import Feature, Sample
from gainwise._models.source import Source
from gainwise._models.terms import Tree
from gainwise._rule.data import Effect, Importance

_MOST_CASES = 10_000
_FEWEST_CASES = 400
_MOST_CASES_TIMES_TERMS = 500_000
_MOST_COLUMNS_WITH_EFFECTS = 30
_MOST_EFFECTS = 10
# An effect is saved with the rule, so it must not describe a few individuals.
_FEWEST_IN_EFFECT = 10
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@reusable
def column_importance(model: Model, sample: Sample) -> tuple[Importance, ...]:
    """Each of the model's columns, the most important first.

    With more than two classes, a case's weight of evidence is taken between the two that it moves furthest apart.
    """
    sample = replace(sample, features=tuple(sample.feature(bins.name) for bins in model.columns))
    trees = sum(isinstance(term, Tree) for term in model.terms)
    affordable = _MOST_CASES_TIMES_TERMS // (len(model.columns) + trees)
    sample = sample.take(_representative_rows(sample, min(_MOST_CASES, max(_FEWEST_CASES, affordable))))
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    weights = weights / weights.sum()
    codes = [feature.binned(bins) for feature, bins in zip(sample.features, model.columns, strict=True)]
    evidence = list(Attribution(model).by_column(codes))
    sizes = [float((part.max(axis=0) - part.min(axis=0)) @ weights) for part in evidence]
    ranked = sorted(range(len(sizes)), key=lambda column: -sizes[column])
    effects = {
        column: _effects(model.columns[column], sample.features[column], codes[column], evidence[column], weights)
        for column in ranked[:_MOST_COLUMNS_WITH_EFFECTS]
    }
    return tuple(Importance(model.columns[column].name, sizes[column], effects.get(column, ())) for column in ranked)


@reusable
def column_sizes(source: Source, sample: Sample) -> tuple[Importance, ...]:
    """Where the action changes the outcome: how far each column moves the log odds, under the action where it moves
    them most.
    """
    sample = sample.take(_representative_rows(sample, 5 * _FEWEST_CASES))
    shape = (-1, sample.class_count, len(sample))
    parts = source.contributions(source.encode_sample(sample))[1]
    sizes = [float(np.ptp(part.reshape(shape), axis=1).mean(axis=1).max()) for part in parts]
    found = map(Importance, (column.name for column in source.inputs), sizes)
    return tuple(sorted(found, key=lambda entry: -entry.evidence))


def _representative_rows(sample: Sample, most: int) -> IntVector:
    """Rows at even steps through the order of their values' hashes.

    The file's order then plays no part, and a row that is repeated is drawn in proportion.
    """
    columns = [feature.values for feature in sample.features] + ([] if sample.weights is None else [sample.weights])
    row_mask = np.uint64(2 ** len(sample).bit_length() - 1)
    keys = np.zeros(len(sample), dtype=np.uint64)
    for rows in blocks(len(sample)):
        hashes = keys[rows]
        for values in columns:
            hashes ^= values[rows].view(f"u{values.itemsize}")
            hashes ^= hashes >> np.uint64(32)
            hashes *= _ODD_MULTIPLIER
        # With the row number in the low bits, a plain sort does the work of the much slower argsort.
        hashes &= ~row_mask
        hashes |= np.arange(rows.start, rows.stop, dtype=np.uint64)
    keys.sort()
    count = min(most, len(keys))
    return (keys[(2 * np.arange(count) + 1) * len(keys) // (2 * count)] & row_mask).astype(np.intp)


def _effects(
    bins: Bins, feature: Feature, codes: IntVector, evidence: FloatMatrix, weights: FloatVector
) -> tuple[Effect, ...]:
    counts = np.bincount(codes, minlength=bins.size)
    if bins.kind == "number":
        ranges = _ranges(
            replace(bins, specials=()),
            counts[: bins.special_bins.start],
            whole=not (np.floor(feature.values) < feature.values).any(),
        )
        groups = [(_only_value(feature, codes, members) or words, members) for words, members in ranges]
        groups += [(bins.describe(code), np.array([code])) for code in bins.special_bins]
    else:
        groups = _categories(bins, counts)
    shares = np.bincount(codes, weights, bins.size)
    totals = np.array([np.bincount(codes, part * weights, bins.size) for part in evidence])
    totals -= totals.mean(axis=0)
    return tuple(
        Effect(words, float(share := shares[members].sum()), tuple((totals[:, members].sum(axis=1) / share).tolist()))
        for words, members in [*groups, (bins.describe(MISSING_BIN), np.array([MISSING_BIN]))]
        if counts[members].sum() >= _FEWEST_IN_EFFECT
    )


def _categories(bins: Bins, counts: IntVector) -> list[tuple[str, IntVector]]:
    commonest = FIRST_BIN + np.argsort(-counts[FIRST_BIN:], kind="stable")[:_MOST_EFFECTS]
    named = np.sort(commonest[counts[commonest] >= _FEWEST_IN_EFFECT])
    rest = np.delete(np.arange(bins.size), [MISSING_BIN, *named])
    return [*((bins.describe(int(code)), np.array([code])) for code in named), ("any other", rest)]


def _ranges(bins: Bins, counts: IntVector, *, whole: bool) -> list[tuple[str, IntVector]]:
    """Neighbouring bins joined into ranges with about equal numbers of cases."""
    present = counts[FIRST_BIN:]
    below = np.cumsum(present)[:-1]
    total = int(present.sum())
    gaps = np.flatnonzero(present[:-1])
    if len(gaps) > _MOST_EFFECTS:
        wanted = np.arange(1, _MOST_EFFECTS) * total / _MOST_EFFECTS
        gaps = np.unique(gaps[np.abs(below[gaps, None] - wanted).argmin(axis=0)])
    cuts: list[int] = []
    for gap in gaps.tolist():
        if min(below[gap] - (below[cuts[-1]] if cuts else 0), total - below[gap]) >= _FEWEST_IN_EFFECT:
            cuts.append(gap)
    joined = replace(bins, edges=tuple(bins.edges[gap] for gap in cuts))
    members = np.split(np.arange(FIRST_BIN, bins.size), [gap + 1 for gap in cuts])
    return [
        (_whole_range(joined.edges, position) if whole and cuts else joined.describe(FIRST_BIN + position), group)
        for position, group in enumerate(members)
    ]


def _only_value(feature: Feature, codes: IntVector, members: IntVector) -> str | None:
    """A flag's "0" says more than "up to 0"."""
    values = feature.values[(codes >= members[0]) & (codes <= members[-1])]
    return f"{values[0]:,.10g}" if len(values) and values.min() == values.max() else None


def _whole_range(edges: tuple[float, ...], position: int) -> str:
    """For a column of whole numbers: "2", where the edges would say "1.5 to 2.5"."""
    if position == len(edges):
        return f"{math.ceil(edges[-1]):,} and up"
    high = math.ceil(edges[position]) - 1
    if position == 0:
        return f"up to {high:,}"
    low = math.ceil(edges[position - 1])
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"
