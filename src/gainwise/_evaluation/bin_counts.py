"""How cases fell into an additive model's bins, for its card."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._base.reuse import reusable
from gainwise._core.cases import case_weights
from gainwise._models.additive.counting import count
from gainwise._models.binning.bins import FIRST_BIN
from gainwise._models.sample import Sample
from gainwise._models.source import AdditiveForm, Encoded, Source

# Class shares are saved with the rule, so they must not describe a few individuals.
_FEWEST_FOR_SHARES = 10


@dataclass(frozen=True)
class BinCounts:
    """One column's, by bin."""

    cases: tuple[int, ...]
    shares: tuple[tuple[float, ...] | None, ...]  # of each class
    # For two classes: the weight of evidence for the first, and the bin's part of the information value.
    evidence: tuple[tuple[float, float] | None, ...] = ()


@reusable
def count_bins(source: Source, sample: Sample, class_shares: FloatVector | None) -> tuple[BinCounts, ...]:
    """`class_shares` are those of all the cases, where the sample is stratified."""
    if (form := source.additive_form()) is None:
        return ()
    weights = case_weights(sample.truth, sample.weights, class_shares)
    return as_bin_counts(form, bin_tables(form, source.encode_sample(sample), sample.truth, weights))


def bin_tables(
    form: AdditiveForm, codes: Encoded, truth: IntVector, weights: FloatVector | None
) -> tuple[FloatMatrix, ...]:
    """For each column, by bin: the cases, and then each class's weight. They add up over chunks."""
    tables = count(form.columns, codes, truth, weights, len(form.intercept)).by_column
    return tuple(np.c_[np.bincount(x, minlength=len(table)), table] for x, table in zip(codes, tables, strict=True))


def as_bin_counts(form: AdditiveForm, tables: Sequence[FloatMatrix]) -> tuple[BinCounts, ...]:
    found = []
    for bins, points, table in zip(form.columns, form.tables, tables, strict=True):
        shares = (
            tuple((row[1:] / row[1:].sum()).round(4).tolist()) if row[0] >= _FEWEST_FOR_SHARES else None
            for row in table
        )
        groups = np.arange(bins.size)
        if bins.kind == "text":
            groups[FIRST_BIN:] = FIRST_BIN + np.unique(points[FIRST_BIN:], axis=0, return_inverse=True)[1].ravel()
        evidence = _evidence(table, groups) if table.shape[1] == 3 and table.any(axis=0).all() else ()
        found.append(BinCounts(tuple(table[:, 0].astype(np.int64).tolist()), tuple(shares), evidence))
    return tuple(found)


def _evidence(table: FloatMatrix, groups: IntVector) -> tuple[tuple[float, float] | None, ...]:
    """Categories with the same points are one bin. They share its weight of evidence, and divide its value by cases."""
    cases, *by_class = (np.bincount(groups, figure)[groups] for figure in table.T)
    # A class that a bin lacks counts as half a case, since the logarithm would be infinite.
    half = table[:, 1:].sum() / table[:, 0].sum() / 2
    first, second = (
        np.where(x > 0, x, half) / total for x, total in zip(by_class, table[:, 1:].sum(axis=0), strict=True)
    )
    woe = np.log(first / second)
    parts = (first - second) * woe * table[:, 0] / np.maximum(cases, 1)
    figures = zip(woe.round(8).tolist(), parts.round(8).tolist(), strict=True)
    return tuple(pair if size >= _FEWEST_FOR_SHARES else None for pair, size in zip(figures, cases, strict=True))
