"""Models that serve another model's validation, and so have to keep to its folds."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, IntVector
from gainwise._base.notes import muted
from gainwise._base.reuse import reusable
from gainwise._models.folds import make_folds
from gainwise._models.model import Model
from gainwise._models.ordering import shuffled
from gainwise._models.out_of_fold import method_of
from gainwise._models.sample import Sample
from gainwise._models.training import TUNING_FOLDS, Method, train, tunable


@dataclass(frozen=True, eq=False)
class Folding:
    """Each case's fold. In time order, those of fold 0 are only learned from."""

    folds: IntVector
    in_time: bool = False
    method: str = ""  # in words

    @classmethod
    def of(cls, sample: Sample, wanted: int, seed: int) -> "Folding":
        """The folds that a learner makes of this sample."""
        mixed = shuffled(sample if wanted else tunable(sample), seed)
        in_time = mixed.sample.order is not None
        folds = np.zeros(len(sample), dtype=np.intp)
        plan = make_folds(mixed.sample, wanted or TUNING_FOLDS)
        for number, fold in enumerate((fold for fold in plan if fold.reported), start=in_time):
            folds[mixed.rows[fold.held]] = number
        return cls(folds, in_time, method_of(mixed.sample, plan, wanted))


@reusable
def cross_fit(
    sample: Sample, rows: BoolVector, folding: Folding, method: Method, seed: int
) -> tuple[Model, str, FloatMatrix]:
    """The model of the classes of these `rows`, its description, and every case's probabilities by its fold's model."""
    present, folds = np.unique(folding.folds[rows], return_inverse=True)
    part = replace(sample.take(rows), groups=None, order=None, folds=None)
    if len(present) > 1:
        part = replace(part, order=folds.astype(np.float64)) if folding.in_time else replace(part, folds=folds)
    with muted():
        trained = train(part, method, folds=max(2, len(present)), seed=seed)
    found = trained.out_of_fold
    if found is None or found.source_of is None:
        raise TypeError("folds were asked for")
    probabilities = np.empty((len(sample), sample.class_count))
    positions = np.flatnonzero(rows)[found.rows]
    probabilities[positions] = found.probabilities
    left = np.ones(len(sample), dtype=bool)
    left[positions] = False
    # A fold without a model of its own takes that of the nearest earlier fold, or else the first.
    served, first = np.unique(folding.folds[positions], return_index=True)
    numbers = found.folds[first][(served.searchsorted(folding.folds, side="right") - 1).clip(0)]
    for number in np.unique(numbers[left]).tolist():
        others = left & (numbers == number)
        probabilities[others] = found.source_of(number).of_sample(sample.take(others))
    return cast(Model, trained.model), trained.description, probabilities
