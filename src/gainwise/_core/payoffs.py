"""A figure for each class and action, which may vary by case.

Probabilities are by case and class or, where the action changes the outcome, by case, action and class.
"""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from gainwise._base.arrays import Amounts, FloatMatrix, FloatVector, IntVector
from gainwise._core.expression import Formula, Operation, columns_of, compute, inputs_of
from gainwise._core.inputs import Input, merged_formula_inputs
from gainwise._core.overrides import Override


class Payoffs:
    """Gains, a constraint's usage, or gains less priced usage. A formula adds to its cell's constant."""

    constants: FloatMatrix  # by class and action
    formulas: tuple[tuple[int, int, Formula], ...]  # class, action, formula
    overrides: tuple[Override, ...] = ()  # the kernel takes no action that these close

    def __init__(
        self,
        constants: FloatMatrix,
        formulas: Iterable[tuple[int, int, Formula]] = (),
        overrides: tuple[Override, ...] = (),
    ) -> None:
        self.constants = constants
        self.formulas = tuple(formulas)
        self.overrides = overrides

    @staticmethod
    def of(cells: Sequence[Sequence[Formula]]) -> "Payoffs":
        constants = np.array([[float(cell) if isinstance(cell, Fraction) else 0.0 for cell in row] for row in cells])
        every = ((c, a, cell) for c, row in enumerate(cells) for a, cell in enumerate(row))
        return Payoffs(constants, (entry for entry in every if not isinstance(entry[2], Fraction)))

    def under(self, overrides: tuple[Override, ...]) -> "Payoffs":
        return Payoffs(self.constants, self.formulas, overrides)

    def inputs(self, needed_for: str) -> tuple[Input, ...]:
        return merged_formula_inputs(column for _, _, cell in self.formulas for column in inputs_of(cell, needed_for))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for _, _, formula in self.formulas for name in columns_of(formula)))

    def expected(self, probabilities: FloatMatrix, amounts: Amounts) -> FloatMatrix:
        """`[case, action]`: the sum over c of P(c | case) * cell(c, action)."""
        if probabilities.ndim == 3:
            return self.by_own_outcomes.expected(side_by_side(probabilities), amounts)
        result = probabilities @ self.constants
        for c, a, formula in self.formulas:
            result[:, a] += probabilities[:, c] * compute(formula, amounts)
        return result

    @cached_property
    def by_own_outcomes(self) -> "Payoffs":
        """With a row for each action and class, for probabilities that are `side_by_side`."""
        classes, actions = self.constants.shape
        constants = np.eye(actions)[:, None, :] * self.constants
        formulas = ((a * classes + c, a, formula) for c, a, formula in self.formulas)
        return Payoffs(constants.reshape(-1, actions), formulas, self.overrides)

    def mean_of(self, actions: IntVector, probabilities: FloatMatrix, amounts: Amounts) -> FloatVector:
        """By case, the expected figure of its action."""
        return np.asarray(np.einsum("nc,nc->n", following(actions, probabilities), self.of_actions(actions, amounts)))

    def realised(self, truth: IntVector, amounts: Amounts) -> FloatMatrix:
        """`[case, action]`, given each case's true class."""
        result: FloatMatrix = self.constants[truth]
        for c, a, formula in self.formulas:
            result[:, a] += np.where(truth == c, compute(formula, amounts), 0)
        return result

    def of_actions(self, actions: IntVector, amounts: Amounts) -> FloatMatrix:
        """`[case, class]`, given each case's action."""
        result: FloatMatrix = self.constants.T.take(actions, axis=0)
        for c, a, formula in self.formulas:
            result[:, c] += np.where(actions == a, compute(formula, amounts), 0)
        return result

    def by_action(self, probabilities: FloatMatrix, amounts: Amounts) -> dict[int, FloatVector]:
        """The columns of `expected` that are not all zero. Most constraints touch few actions."""
        if probabilities.ndim == 3:
            return self.by_own_outcomes.by_action(side_by_side(probabilities), amounts)
        found = {
            a: probabilities @ column if np.ptp(column) else np.broadcast_to(column[0], len(probabilities))
            for a, column in enumerate(self.constants.T)
            if column.any()
        }
        for (a, formula), classes in self._alike.items():
            chance = 1.0 if classes == [*range(len(self.constants))] else probabilities[:, classes].sum(axis=1)
            found[a] = found.get(a, 0.0) + chance * np.asarray(compute(formula, amounts))
        return found

    @cached_property
    def _alike(self) -> dict[tuple[int, Formula], list[int]]:
        """The classes that share an action's formula."""
        alike: dict[tuple[int, Formula], list[int]] = {}
        for c, a, formula in self.formulas:
            alike.setdefault((a, formula), []).append(c)
        return alike

    def scaled(self, factors: FloatVector | float) -> "Payoffs":
        """Each class's row times its factor."""
        by_class = np.broadcast_to(factors, len(self.constants))
        formulas = (
            (c, a, formula if by_class[c] == 1 else Operation("*", Fraction(float(by_class[c])), formula))
            for c, a, formula in self.formulas
            if by_class[c]
        )
        return Payoffs(by_class[:, None] * self.constants, formulas)

    def __add__(self, other: "Payoffs") -> "Payoffs":
        return Payoffs(self.constants + other.constants, (*self.formulas, *other.formulas))


def side_by_side(probabilities: FloatMatrix) -> FloatMatrix:
    """One row for each case, in the order of `GainTable.outcome_names`."""
    return probabilities.reshape(len(probabilities), math.prod(probabilities.shape[1:]))


def following(actions: IntVector, probabilities: FloatMatrix) -> FloatMatrix:
    """By case and class, the probabilities that follow from each case's action."""
    return probabilities if probabilities.ndim == 2 else probabilities[np.arange(len(actions)), actions]
