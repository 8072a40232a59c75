"""Values that a training column should not hold: codes for "unknown", and weights that balance the classes."""

from collections.abc import Iterable

import numpy as np

from gainwise._base.arrays import Amounts, FloatVector, IntVector
from gainwise._base.bounds import FEWEST_UNITS
from gainwise._base.errors import quoted
from gainwise._base.notes import note
from gainwise._base.refusals import refuse
from gainwise._base.text import counted, percent
from gainwise._checks.profile import codes_outside
from gainwise._checks.rows import FEWEST_CASES, row_keys
from gainwise._data.spellings import is_no_result
from gainwise._models.sample import Feature, Sample, TextFeature

_MANY_RARE = 0.1  # of the cases
_MOST_KINDS = 0.85  # of case, for each row of a table of counts
_BALANCED = 1.02  # the heaviest class's total weight, over the lightest's


def check_amounts(amounts: Amounts, names: Iterable[str]) -> None:
    """A model gives a code its own bin, but a formula would take it for money."""
    for name in (name for name in names if name in amounts):
        values = amounts[name]
        coded = np.isin(np.abs(values), [10.0**digits - 1 for digits in range(2, 11)])
        if coded.any() and len(rest := values[~coded & ~np.isnan(values)]) >= FEWEST_CASES:
            for code in np.intersect1d(values[coded], codes_outside(rest.min(), rest.max(), whole=False))[:1]:
                refuse(
                    f"{quoted(name)} is {code:.0f} in {counted(int((values == code).sum()), 'case')}, "
                    "far from its other "
                    "values, and the gains would take that for a real amount. If it stands for unknown, fill in the "
                    "amounts or remove those rows.",
                    "range",
                    [name],
                )


def check_results(features: Iterable[Feature]) -> None:
    """For the columns that priced tests measure."""
    for feature in features:
        for text in feature.categories if isinstance(feature, TextFeature) else ():
            if is_no_result(text):
                refuse(
                    f"{quoted(feature.name)} holds {quoted(text)}, which would be learned as one of "
                    f"the test's results. If it means that there is none yet, add --missing {quoted(text)}.",
                    "category",
                    [feature.name],
                )


def balances_classes(truth: IntVector, weights: FloatVector) -> bool:
    """Whether the weights are the same within each class, and give unequal classes equal totals."""
    counts = np.bincount(truth)
    totals = np.bincount(truth, weights)
    counts, totals, means = counts[counts > 0], totals[counts > 0], totals / np.maximum(counts, 1)
    uniform = np.allclose(weights, means[truth], rtol=1e-6, atol=0)
    return bool(uniform and totals.max() < _BALANCED * totals.min() and counts.max() > 1.25 * counts.min())


def are_counts(sample: Sample) -> bool:
    """Whether the weights are whole, and the rows are the cells of a table: one for each class of a kind of case."""
    weights = sample.weights
    if weights is None or (weights % 1).any() or weights.mean() < 2:
        return False
    keys = row_keys([feature.values for feature in sample.features])
    each_once = len(np.unique(keys + sample.truth.astype(np.uint64))) == len(keys)
    return each_once and len(np.unique(keys)) <= _MOST_KINDS * len(keys)


def note_rare_categories(features: Iterable[Feature]) -> None:
    """A rule names no category that could single people out. That matters to its answers only if many are in one."""
    for feature in features:
        if (
            isinstance(feature, TextFeature)
            and (share := feature.counts()[~feature.shared()].sum() / len(feature.values)) >= _MANY_RARE
        ):
            note(
                f"In {quoted(feature.name)}, {percent(share)} of the cases have a category that fewer than "
                f"{FEWEST_UNITS} share. A rule does not name those, so they give no evidence. To count them all the "
                "same, use --model table."
            )
