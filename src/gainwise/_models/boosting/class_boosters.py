"""Boosting for three or more classes under stated directions.

LightGBM gives every class's trees the same monotone constraint, which says nothing about probabilities. Here each class
has a booster of its own: the favoured class's trees may only rise with the column, and the others' only fall.
"""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector
from gainwise._core.calibrator import softmax


class ClassBoosters:
    """It has the methods of LightGBM's `Booster` that a `Grower` uses. The datasets have no initial scores."""

    def __init__(
        self,
        lightgbm: ModuleType,
        settings: dict[str, Any],
        training: Any,
        signs: Sequence[Sequence[int]],
        start: FloatVector,
    ) -> None:
        alone = settings | {"objective": "none", "num_class": 1, "metric": "None"}
        self._boosters = [lightgbm.Booster(alone | {"monotone_constraints": list(sign)}, training) for sign in signs]
        self._training = training
        self._held = training
        self._start = start

    def add_valid(self, held: Any, name: str) -> None:
        self._held = held
        for booster in self._boosters:
            booster.add_valid(held, name)

    def update(self) -> None:
        probabilities = self._probabilities("eval_train")
        classes = len(self._boosters)
        labels, weights = _outcomes(self._training)
        for k, (booster, chances) in enumerate(zip(self._boosters, probabilities.T, strict=True)):
            # The factor is that of Friedman's multiclass step, as in LightGBM's own objective.
            sums = (weights * (chances - (labels == k)), weights * chances * (1 - chances) * classes / (classes - 1))
            booster.update(fobj=lambda *_, sums=sums: sums)

    def eval_valid(self) -> list[tuple[str, str, float]]:
        labels, weights = _outcomes(self._held)
        right = self._probabilities("eval_valid")[np.arange(len(labels)), labels]
        return [("held", "multi_logloss", -float(np.average(np.log(right.clip(1e-15)), weights=weights)))]

    def texts(self, rounds: int) -> list[str]:
        return [booster.model_to_string(rounds) for booster in self._boosters]

    def _probabilities(self, evaluation: str) -> FloatMatrix:
        """A metric is the one public way to see the scores that a booster keeps."""
        scores: list[FloatVector] = []

        def keep(predictions: FloatVector, _: Any) -> list[Any]:
            scores.append(predictions)
            return []

        for booster in self._boosters:
            getattr(booster, evaluation)(keep)
        return softmax(np.column_stack(scores) + self._start)


def _outcomes(dataset: Any) -> tuple[Any, FloatVector]:
    labels = dataset.get_label().astype(np.intp)
    weights = dataset.get_weight()
    return labels, np.ones(len(labels)) if weights is None else weights
