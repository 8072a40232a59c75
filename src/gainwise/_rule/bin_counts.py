"""How the training cases fell into an additive model's bins, for its card."""

from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._core.cases import case_weights
from gainwise._models.additive.counting import count
from gainwise._models.sample import Sample
from gainwise._models.source import Source

# Class shares are saved with the rule, so they must not describe a few individuals.
_FEWEST_FOR_SHARES = 10


@dataclass(frozen=True)
class BinCounts:
    """One column's, by bin."""

    cases: tuple[int, ...]
    shares: tuple[tuple[float, ...] | None, ...]  # of each class


def count_bins(source: Source, sample: Sample, class_shares: FloatVector | None) -> tuple[BinCounts, ...]:
    """`class_shares` are those of all the cases, where the sample is stratified."""
    if (form := source.additive_form()) is None:
        return ()
    codes = source.encode_sample(sample)
    weights = case_weights(sample.truth, sample.weights, class_shares)
    tables = count(form.columns, codes, sample.truth, weights, sample.class_count).by_column
    found = []
    for column, table in zip(codes, tables, strict=True):
        cases = np.bincount(column, minlength=len(table)).tolist()
        shares = (
            tuple((row / row.sum()).round(4).tolist()) if size >= _FEWEST_FOR_SHARES else None
            for row, size in zip(table, cases, strict=True)
        )
        found.append(BinCounts(tuple(cases), tuple(shares)))
    return tuple(found)
