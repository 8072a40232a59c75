"""Early stopping: the folds' models learn side by side, until their held-out loss no longer falls."""

from collections.abc import Callable, Sequence

import numpy as np

from gainwise._base.notes import progress
from gainwise._base.threads import in_threads
from gainwise._models.binning.placement import Binned
from gainwise._models.folds import Fold, comparable

_PATIENCE = 3  # looks without a gain


def stopping_points(
    learners: Sequence[Callable[[], float]],
    folds: Sequence[Fold],
    whole: Binned,
    *,
    most: int,
    doing: str,
    overshoot: float = 1,
) -> tuple[list[int], int]:
    """After how many looks each fold's model stops, by its inner folds' losses; and the final model, by all.

    A fold's learner trains a little more each time that it is called, and returns its total held-out log loss.
    """
    cases = len(whole.outcomes.labels)
    watched = comparable(folds, range(len(folds)), cases)
    looks: list[list[float]] = []

    def stop(by: Sequence[int]) -> int:
        return min(round(overshoot * _best(looks, by)), most)

    while len(looks) < most and (not looks or len(looks) < max(_best(looks, watched) + _PATIENCE, stop(watched))):
        progress(doing, len(looks))
        looks.append(list(in_threads(lambda learn: learn(), learners, size=cases * len(whole.columns))))
    return [min(stop(fold.inner_folds), len(looks)) for fold in folds], stop(watched)


def _best(looks: list[list[float]], folds: Sequence[int]) -> int:
    """After how many looks the loss came within a trifle of its lowest."""
    if not folds:
        return _PATIENCE  # with no inner fold, a modest number
    losses = np.array(looks)[:, list(folds)].sum(axis=1)
    return 1 + int(np.argmax(losses <= losses.min() * 1.0003 + 0.1))
