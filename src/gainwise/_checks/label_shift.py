"""Whether new cases differ from the training cases only in their class shares, as `--prior estimate` assumes.

If they do, weighting each by the inverse of how much likelier the new shares make it restores the training cases'
distribution, and so that of every column.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._base.errors import listed, quoted
from gainwise._base.refusals import refuse
from gainwise._checks.drift import drift_of
from gainwise._checks.feed import watched
from gainwise._checks.profile import Profile
from gainwise._core.inputs import Input

_CHANCE = 0.005  # of refusing cases that do fit
_MATERIAL = 0.02  # as a population stability index; a model's own errors leave less than this


def check_label_shift(
    profile: Profile, inputs: Sequence[Input], values: Mapping[str, FloatVector], ratios: FloatVector
) -> None:
    """`ratios` are each case's likelihood under the estimated shares, over that under the trained ones."""
    weights = 1 / ratios
    if not (columns := watched(profile, [column for column in inputs if not column.optional])) or not len(weights):
        return
    effective = weights.sum() ** 2 / (weights @ weights)
    misfits = {}
    for column, profiled in columns:
        bins = profiled.bins(column)
        counts = np.bincount(bins.of_values(values[column.name]), weights, bins.size) * effective / weights.sum()
        drift = drift_of(profiled, np.append(counts, 0), profile.effective_cases)
        if drift.p_value < _CHANCE / len(columns) and drift.psi > _MATERIAL:
            misfits[column.name] = drift.psi
    if misfits:
        refuse(
            "--prior estimate holds only if each class looks as it did in training, and no class shares explain how "
            f"these cases differ in {listed(map(quoted, sorted(misfits, key=lambda name: -misfits[name])))}. The rule "
            "already follows such a change, so leave the option out. With recent outcomes, revise recalibrates it.",
            "prior",
        )
