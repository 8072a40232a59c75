"""What past cases show of actions that they did not get: doubly robust scores (Dudik, Langford and Li, 2011).

A score is a model's expectation, plus the model's error on the case if it got that action, over the chance of getting
it. The mean score of a rule's actions estimates the rule's gain if either the model or those chances are right.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gainwise._base.arrays import Amounts, BoolVector, FloatMatrix, FloatVector, IntVector, Rows
from gainwise._core.payoffs import Payoffs, following


@dataclass(frozen=True, eq=False)
class Assignment:
    """How some cases came by their actions."""

    taken: IntVector
    propensities: FloatVector  # of the action that was taken
    tried: BoolVector  # by case and action: cases like it got the action, or its gain needs no outcome
    # Zero without an outcome. Otherwise, how many cases with its action the case stands for, itself included.
    follow_up: FloatVector
    modelled: FloatMatrix  # by case, action and class, by a model that had not seen the case

    def take(self, rows: Rows) -> Self:
        return type(self)(*(array[rows] for array in vars(self).values()))

    def __add__(self, other: Self) -> Self:
        return type(self)(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))

    def class_scores(self, truth: IntVector) -> FloatMatrix:
        """By case, action and class: the scores of being in that class."""
        errors = np.eye(self.modelled.shape[2])[truth] - following(self.taken, self.modelled)
        scores = self.modelled.copy()
        scores[np.arange(len(truth)), self.taken] += errors * (self.follow_up / self.propensities)[:, None]
        return scores

    def gain_scores(self, gains: Payoffs, amounts: Amounts, by_action: FloatMatrix) -> FloatMatrix:
        """By case and action, and in one more column, for what was done. `by_action` are the gains in its class."""
        scores = gains.expected(self.modelled, amounts)
        own = np.arange(len(scores)), self.taken
        errors = np.where(self.follow_up > 0, by_action[own] - scores[own], 0) * self.follow_up
        done = scores[own] + errors
        scores[own] += errors / self.propensities
        return np.column_stack([scores, done])
