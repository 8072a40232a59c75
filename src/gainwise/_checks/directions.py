"""Whether the cases contradict a stated direction."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from gainwise._base.arrays import BoolVector, FloatVector, IntVector
from gainwise._base.errors import quoted
from gainwise._base.refusals import refuse
from gainwise._base.text import number, percent
from gainwise._core.labels import Label
from gainwise._models.additive.counting import quantile_edges
from gainwise._models.sample import Feature, NumberFeature

_BINS = 6
# In standard errors. Up to 70 pairs of ranges are compared, and a column with no effect passes this once in 100.
_CLEAR = 3.3
_LEAST_ODDS_RATIO = 1.2


def check_directions(features: Sequence[Feature], truth: IntVector, classes: Sequence[Label]) -> None:
    """Each column is taken alone, as someone who checks the rule against a table of rates would take it."""
    for feature in features:
        if isinstance(feature, NumberFeature) and feature.favours is not None:
            _check(replace(feature, values=feature.ordinary), truth == feature.favours, classes[feature.favours])


def _check(feature: NumberFeature, hits: BoolVector, label: Label) -> None:
    known = ~np.isnan(feature.values)
    values = feature.values[known]
    edges = quantile_edges(feature.values, _BINS)
    codes = np.searchsorted(edges, values, side="right")
    cases, found = (np.append(0, np.bincount(codes, weights).cumsum()) for weights in (None, hits[known]))
    worst = _CLEAR
    text = None
    for a, b, c, d in combinations_with_replacement(range(len(cases)), 4):
        if a == b or c == d:
            continue
        sizes = cases[[b, d]] - cases[[a, c]]
        totals = found[[b, d]] - found[[a, c]]
        (low, high) = totals / sizes
        pooled = totals.sum() / sizes.sum()
        if low * (1 - high) > _LEAST_ODDS_RATIO * high * (1 - low):
            drop = (low - high) / np.sqrt(pooled * (1 - pooled) * (1 / sizes).sum())
            if drop > worst:
                first, second = (_span(values[(codes >= start) & (codes < stop)]) for start, stop in ((a, b), (c, d)))
                worst = drop
                text = f"{percent(low)} of the cases at {first}, but {percent(high)} of those at {second}"
    if text:
        refuse(
            f"The cases contradict --monotone for {quoted(feature.name)}: {quoted(label)} is {text}. "
            "Check that you named the right class.",
            "monotone",
            [feature.name],
        )


def _span(values: FloatVector) -> str:
    return " to ".join(dict.fromkeys(number(float(end), 4) for end in (values.min(), values.max())))
