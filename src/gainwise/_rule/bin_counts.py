"""How the training cases fell into an additive model's bins, for its card."""

from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._decision.cases import case_weights
from gainwise._estimation.counting import count
from gainwise._estimation.sample import Sample
from gainwise._estimation.source import Source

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
    codes, weights = source.encode_sample(sample), case_weights(sample.truth, sample.weights, class_shares)
    tables, found = count(form.columns, codes, sample.truth, weights, sample.class_count).by_column, []
    for own, table in zip(codes, tables, strict=True):
        cases = np.bincount(own, minlength=len(table)).tolist()
        shares = (
            tuple((row / row.sum()).round(4).tolist()) if size >= _FEWEST_FOR_SHARES else None
            for row, size in zip(table, cases, strict=True)
        )
        found.append(BinCounts(tuple(cases), tuple(shares)))
    return tuple(found)
