"""Numbers that a rule works out for each case beside its probabilities: a propensity, or an amount yet to come."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector
from gainwise._core.inputs import Input
from gainwise._data.cases import Cases
from gainwise._models.cross_fitting import Folding, cross_fit
from gainwise._models.model import Model
from gainwise._models.sample import Sample

_MOST_LEVELS = 6
_CASES_FOR_A_LEVEL = 60
_LLOYD_ROUNDS = 20
_MOST_IN_A_LEVEL = 0.98  # of the cases, so that one extreme value is no level of its own


@dataclass(frozen=True, eq=False)
class Estimate:
    """Each number is a mean of `values`, weighed by the probabilities of the model's classes."""

    names: tuple[str, ...]
    model: Model | None  # None where the columns tell nothing
    values: FloatMatrix  # by class and name; without a model, one row

    @classmethod
    def of(cls, names: Iterable[str], model: Model, values: FloatMatrix) -> "Estimate":
        return (
            cls(tuple(names), model, values) if model.terms else cls(tuple(names), None, (model.prior @ values)[None])
        )

    @property
    def inputs(self) -> tuple[Input, ...]:
        return self.model.inputs if self.model else ()

    @property
    def typical(self) -> dict[str, float]:
        means = self.model.prior @ self.values if self.model else self.values[0]
        return dict(zip(self.names, means.tolist(), strict=True))

    def of_cases(self, cases: Cases) -> dict[str, FloatVector]:
        chances = self.model.probabilities(self.model.encode(cases)) if self.model else np.ones((len(cases), 1))
        return dict(zip(self.names, np.einsum("nc,ck->kn", chances, self.values), strict=True))


def read_estimates(estimates: Iterable[Estimate], cases: Cases) -> dict[str, FloatVector]:
    return {name: values for estimate in estimates for name, values in estimate.of_cases(cases).items()}


def fit_estimate(
    name: str, values: FloatVector, sample: Sample, rows: BoolVector, folding: Folding, seed: int
) -> tuple[Estimate, FloatVector]:
    """The expected value, learned from these `rows`, and each case's by a model that had not seen it.

    The values are cut into a few levels, whose probabilities the default model learns. The estimate is then calibrated
    and within the values' range, and every engine can run it.
    """
    weights = np.ones(rows.sum()) if sample.weights is None else sample.weights[rows]
    levels = np.zeros(len(sample), dtype=np.intp)
    levels[rows] = _levels(values[rows])
    means = np.bincount(levels[rows], weights * values[rows]) / np.bincount(levels[rows], weights)
    if len(means) == 1:
        return Estimate((name,), None, means[None]), np.full(len(sample), means[0])
    # A direction that was stated for the classes says nothing of these levels.
    levelled = replace(sample.undirected(), truth=levels, class_count=len(means))
    model, _, probabilities = cross_fit(levelled, rows, folding, "auto", seed)
    return Estimate.of([name], model, means[:, None]), probabilities @ means


def _levels(values: FloatVector) -> IntVector:
    """Lloyd's quantiser, which keeps as much of the values' variance as so few levels can."""
    count = min(_MOST_LEVELS, max(2, len(values) // _CASES_FOR_A_LEVEL))
    if len(distinct := np.unique(values)) <= count:
        return distinct.searchsorted(values)
    clipped = values.clip(*np.quantile(values, [1 - _MOST_IN_A_LEVEL, _MOST_IN_A_LEVEL]))
    centres = np.quantile(np.unique(clipped), (np.arange(count) + 0.5) / count)
    levels = np.zeros(len(values), dtype=np.intp)
    for _ in range(_LLOYD_ROUNDS):
        levels = np.unique(np.searchsorted(centres[1:] / 2 + centres[:-1] / 2, clipped), return_inverse=True)[1]
        centres = np.bincount(levels, clipped) / np.bincount(levels)
    return levels
