"""Boosted trees for what single columns and pairs leave of an effect, for as long as held-out cases bear them out."""

from collections.abc import Sequence

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._models.boosting.from_lightgbm import copied_trees
from gainwise._models.boosting.growing import QUIET, coding_of, load_lightgbm
from gainwise._models.effects.shapes import Shapes
from gainwise._models.terms import Tree

_FOLDS = 3
_ENOUGH_HELD = 10_000  # cases
_STRIDE = 10  # rounds
_MOST_STRIDES = 20
_SETTINGS = {
    "objective": "regression",
    "boost_from_average": False,
    "learning_rate": 0.05,
    "num_leaves": 32,
    "extra_trees": True,  # sharp steps have been found already, and random cuts fit less luck
    "min_data_in_leaf": 10,
    "lambda_l2": 10.0,
    "max_cat_to_onehot": 256,
    "min_data_in_bin": 1,
    "feature_pre_filter": False,
    "deterministic": True,
    "force_row_wise": True,
}


def boosted_effect(
    columns: Sequence[Shapes], gradients: FloatVector, curvature: FloatVector, least_gain: float
) -> list[Tree]:
    """Trees for one Newton step on each case's effect.

    There are none unless they add `least_gain` to the held-out log likelihood.
    """
    lightgbm = load_lightgbm()
    codings = [coding_of(x.bins, np.bincount(x.codes, minlength=x.bins.size).astype(np.float64)) for x in columns]
    values = np.column_stack([coding.values[x.codes] for coding, x in zip(codings, columns, strict=True)])
    weights = curvature + 1e-6
    targets = gradients / weights
    settings = _SETTINGS | QUIET
    categorical = [at for at, coding in enumerate(codings) if coding.categorical]
    whole = lightgbm.Dataset(values, targets, weight=weights, categorical_feature=categorical, params=settings)
    folds = np.arange(len(values)) % _FOLDS
    # With many cases one fold is test enough, and takes a third of the time.
    tested = 1 if len(values) >= _FOLDS * _ENOUGH_HELD else _FOLDS
    boosters = []
    for k in range(tested):
        boosters.append(booster := lightgbm.Booster(settings, whole.subset(np.flatnonzero(folds != k))))
        booster.add_valid(whole.subset(np.flatnonzero(folds == k)), "held")
    sizes = np.bincount(folds, weights)[:tested]
    before = np.bincount(folds, weights * targets**2)[:tested].sum()
    gains = [0.0]
    while len(gains) <= _MOST_STRIDES and gains[-1] == max(gains):
        for booster in boosters * _STRIDE:
            booster.update()
        gains.append((before - sizes @ [booster.eval_valid()[0][2] for booster in boosters]) / 2)
    if max(gains) < least_gain:
        return []
    final = lightgbm.train(settings, whole, _STRIDE * int(np.argmax(gains)))
    return copied_trees(final.model_to_string(), codings, [0])
