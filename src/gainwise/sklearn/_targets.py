"""The classes in scikit-learn's `y`, and the gains that make accuracy the aim."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from gainwise._base.errors import InputError
from gainwise._core.gains import GainTable, parse_table


def accuracy_table(classes: NDArray[Any], present: NDArray[Any]) -> GainTable:
    if len(set(present.tolist())) < 2:
        raise InputError("y has no more than 1 class among cases with a weight above zero. Fitting needs two.")
    names = classes.tolist()
    return parse_table({name: {said: int(said == name) for said in names} for name in names}, "gain", "y")


def read_targets(y: Any) -> NDArray[Any]:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    y = column_or_1d(y, warn=True)
    assert_all_finite(y, input_name="y")
    check_classification_targets(y)
    return np.asarray(y)
