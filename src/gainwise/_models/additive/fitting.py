"""The additive model: a logistic model with one table per column, which learns how far to shrink each.

Coefficients have normal priors. Each shape (line, bend, detail, level) has a typical variance, and each column
its own multiple of that. Newton steps on the coefficients alternate with MacKay's evidence updates of the
variances, so no case has to be held back for tuning.
"""

from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntMatrix, IntVector
from gainwise._core.calibrator import softmax
from gainwise._models.binning.bins import UNSEEN_BIN, Bins
from gainwise._models.binning.placement import Binned, Column, Outcomes
from gainwise._models.model import Model
from gainwise._models.scorecard.shapes import Shape, ShapeBasis, shaped
from gainwise._models.terms import Lookup

_ROUNDS = 10
_SOLVER_STEPS = 15
_SOLVER_TOLERANCE = 0.05
# Before seeing data: the variance of the log odds that all columns together owe to each shape.
_EXPECTED_VARIANCE = np.array([2.0, 0.2, 0.2, 2.0])
# How many well-measured coefficients it takes to move a column halfway from what is typical to its own variance.
_POOLING = 4.0
_INTERCEPT_PRECISION = 0.01


def fit_additive(data: Binned) -> Model:
    return solve_additive(data).model()


def solve_additive(data: Binned) -> "AdditiveFit":
    outcomes = data.outcomes
    coarse, bases = zip(*map(shaped, data.columns), strict=True)
    columns = tuple(column.bins for column in coarse)
    if len(outcomes.present) < 2 or not any(len(basis.shapes) for basis in bases):
        return AdditiveFit(columns, outcomes, None, np.empty((0, 0)), np.empty((0, 0)))
    design = _Design(coarse, bases, outcomes.weights)
    return AdditiveFit(columns, outcomes, design, *_fitted(design, outcomes, bases))


@dataclass(frozen=True, eq=False)
class AdditiveFit:
    """The coefficients and their prior, from which sums over further cases can go on."""

    columns: tuple[Bins, ...]
    outcomes: Outcomes
    design: "_Design | None"  # None where there is nothing to learn
    coefficients: FloatMatrix
    precision: FloatMatrix

    @property
    def classes(self) -> IntVector:
        """Those that have coefficients."""
        return self.outcomes.present[-self.coefficients.shape[1] :]

    def model(self) -> Model:
        prior = self.outcomes.prior
        lookups = []
        intercept = np.log(prior)
        if self.design is not None:
            intercept[self.classes] += self.coefficients[0]
            for column, table in enumerate(self.design.tables(self.coefficients)):
                values = np.zeros((len(table), len(intercept)))
                values[:, self.classes] = table
                lookups.append(Lookup(column, values - values.mean(axis=1, keepdims=True)))
        return Model(self.columns, intercept, tuple(lookups), prior)

    def newton_step(
        self, residuals: FloatMatrix, curvature: FloatMatrix, probabilities: FloatMatrix, weights: FloatVector
    ) -> tuple[FloatMatrix, float]:
        """For more cases than it was fitted on, and the log likelihood that the step should gain.

        `residuals` and `curvature` are their sums by bin. Its own cases, with these weights, stand in for the Hessian.
        """
        if (design := self.design) is None:
            return self.coefficients, 0.0
        weighted = probabilities * weights[:, None]
        information = design.information(weighted * (1 - probabilities))
        # Where its own cases have too few of a rare category, the step would overshoot.
        lacking = np.maximum(design.information_in_bins(curvature) - 1.2 * information, 0)
        slope = design.gathered_from_bins(residuals) - self.precision * self.coefficients
        step = _Hessian(design, probabilities, weighted, self.precision + lacking, information).solve(slope)
        return step, float((slope * step).sum()) / 2


class _Design:
    """The linear map from coefficients to the cases' scores. The first is the intercept; the rest average zero."""

    def __init__(self, columns: tuple[Column, ...], bases: tuple[ShapeBasis, ...], weights: FloatVector) -> None:
        from scipy.sparse import csr_array

        self._starts = np.cumsum([0, *(column.bins.size for column in columns)])
        firsts = np.cumsum([1, *(len(basis.shapes) for basis in bases)])
        index = np.int32 if len(weights) * len(columns) < 2**31 else np.int64
        bins: IntMatrix = np.stack([column.codes for column in columns], axis=1, dtype=index)
        bins += self._starts[:-1].astype(index)
        ends = np.arange(0, bins.size + 1, len(columns), dtype=index)
        self._cases = csr_array((np.ones(bins.size), bins.ravel(), ends), shape=(len(weights), self._starts[-1]))
        places = (
            np.concatenate([basis.bins + start for basis, start in zip(bases, self._starts, strict=False)]),
            np.concatenate([basis.coefficients + first for basis, first in zip(bases, firsts, strict=False)]),
        )
        entries = np.concatenate([basis.entries for basis in bases])
        self._basis = csr_array((entries, places), shape=(self._starts[-1], firsts[-1]))
        self._cases_back, self._basis_back = self._cases.T, self._basis.T
        self._squares_back = self._basis.power(2).T
        self._shares = self._cases_back @ (weights / weights.sum())
        self._means = self._basis_back @ self._shares
        self._means[0] = -1

    def scores(self, coefficients: FloatMatrix) -> FloatMatrix:
        scores: FloatMatrix = self._cases @ (self._basis @ coefficients)
        scores -= np.einsum("p,pk->k", self._means, coefficients)
        return scores

    def gathered(self, by_case: FloatMatrix) -> FloatMatrix:
        """The transpose of `scores`."""
        return self.gathered_from_bins(self._cases_back @ by_case)

    def gathered_from_bins(self, by_bin: FloatMatrix) -> FloatMatrix:
        total = by_bin[: self._starts[1]].sum(axis=0)
        gathered: FloatMatrix = self._basis_back @ by_bin - self._means[:, None] * total
        return gathered

    def information(self, curvature: FloatMatrix) -> FloatMatrix:
        """The diagonal of the Hessian."""
        return self.information_in_bins(self._cases_back @ curvature)

    def information_in_bins(self, by_bin: FloatMatrix) -> FloatMatrix:
        means = self._means[:, None]
        total = by_bin[: self._starts[1]].sum(axis=0)
        diagonal = self._squares_back @ by_bin - 2 * means * (self._basis_back @ by_bin) + means**2 * total
        information: FloatMatrix = np.maximum(diagonal, 0)
        return information

    def tables(self, coefficients: FloatMatrix) -> list[FloatMatrix]:
        """Each column's scores by bin, averaging zero. An empty or unseen bin scores that average."""
        cuts = self._starts[1:-1]
        tables = np.split(self._basis @ coefficients, cuts)
        for table, shares in zip(tables, np.split(self._shares, cuts), strict=True):
            table -= (table * shares[:, None]).sum(axis=0)
            table[shares == 0] = table[UNSEEN_BIN] = 0
        return tables


@dataclass(frozen=True, eq=False)
class _Hessian:
    design: _Design
    probabilities: FloatMatrix
    weighted: FloatMatrix  # the probabilities times the cases' weights
    precision: FloatMatrix
    information: FloatMatrix

    def times(self, vector: FloatMatrix) -> FloatMatrix:
        moves = self.design.scores(vector)
        moves -= np.einsum("nk,nk->n", self.probabilities, moves)[:, None]
        moves *= self.weighted
        return self.design.gathered(moves) + self.precision * vector

    def solve(self, target: FloatMatrix, start: FloatMatrix | None = None) -> FloatMatrix:
        """Roughly, by conjugate gradients on the system scaled to a unit diagonal."""
        from scipy.sparse.linalg import LinearOperator, cg

        unit = (self.information + self.precision) ** -0.5
        start = 0 * target if start is None else start
        residual = unit * (target - self.times(start) if start.any() else target)
        shape = (target.size, target.size)
        system = LinearOperator(shape, lambda flat: unit * self.times(unit * flat.reshape(unit.shape)), dtype=float)
        step = cg(system, residual.ravel(), rtol=_SOLVER_TOLERANCE, atol=1e-3, maxiter=_SOLVER_STEPS)[0]
        solution: FloatMatrix = start + unit * step.reshape(unit.shape)
        return solution


class _Variances:
    """The prior variance of each column's coefficients of each shape."""

    def __init__(self, bases: tuple[ShapeBasis, ...], outputs: int) -> None:
        self._group = np.concatenate([column * len(Shape) + basis.shapes for column, basis in enumerate(bases)])
        self._expected = _EXPECTED_VARIANCE / len(bases)
        self._typical = self._expected
        self._multiple = np.ones((len(bases), len(Shape)))
        self._signs = np.random.default_rng(0).choice([-1.0, 1.0], (1 + len(self._group), outputs))
        self._probe: FloatMatrix | None = None

    def precision(self) -> FloatMatrix:
        variances = (self._typical * self._multiple).ravel()[self._group]
        return np.concatenate([[_INTERCEPT_PRECISION], 1 / variances])[:, None]

    def update(self, coefficients: FloatMatrix, hessian: _Hessian) -> None:
        squares = self._by_group(coefficients**2)
        measured = self._measured(hessian)
        for _ in range(3):
            self._typical = ((squares / self._multiple).sum(axis=0) + self._expected) / (measured.sum(axis=0) + 1)
            self._multiple = (squares / self._typical + _POOLING) / (measured + _POOLING)

    def _measured(self, hessian: _Hessian) -> FloatMatrix:
        """How many of each group's coefficients the data determine, rather than the prior.

        The Hessian's diagonal overstates that where columns overlap; a random probe (Hutchinson's) says by how much.
        """
        alone = self._by_group(hessian.information / (hessian.information + hessian.precision))
        push = self._signs * np.sqrt(hessian.precision)
        self._probe = hessian.solve(push, self._probe)
        together = np.maximum(self._by_group(1 - push * self._probe).sum(axis=0), 0)
        measured: FloatMatrix = alone * np.minimum((together + 1) / (alone.sum(axis=0) + 1), 1)
        return measured

    def _by_group(self, values: FloatMatrix) -> FloatMatrix:
        totals = np.bincount(self._group, values[1:].sum(axis=1), self._multiple.size)
        return totals.astype(np.float64).reshape(self._multiple.shape)


def _fitted(design: _Design, outcomes: Outcomes, bases: tuple[ShapeBasis, ...]) -> tuple[FloatMatrix, FloatMatrix]:
    """Coefficients for each class (with two classes, for the second alone), and their prior precision."""
    classes = len(outcomes.present)
    weights = outcomes.weights[:, None]
    offset = np.log(outcomes.prior[outcomes.present])
    outputs = classes if classes > 2 else 1
    hits = outcomes.labels[:, None] == np.arange(classes)[-outputs:]

    def judged(coefficients: FloatMatrix) -> tuple[FloatMatrix, float]:
        if outputs > 1:
            probabilities = softmax(design.scores(coefficients) + offset)
            right = probabilities[hits]
        else:
            probabilities = 0.5 + 0.5 * np.tanh((design.scores(coefficients) + (offset[1] - offset[0])) / 2)
            right = np.where(hits, probabilities, 1 - probabilities)[:, 0]
        return probabilities, -float((outcomes.weights * np.log(np.maximum(right, 1e-300))).sum())

    variances = _Variances(bases, outputs)
    coefficients = np.zeros((len(variances.precision()), outputs))
    probabilities, loss = judged(coefficients)
    for turn in range(_ROUNDS):
        precision = variances.precision()
        weighted = probabilities * weights
        information = design.information(weighted * (1 - probabilities))
        hessian = _Hessian(design, probabilities, weighted, precision, information)
        step = hessian.solve(design.gathered(weights * hits - weighted) - precision * coefficients)
        to_beat = loss + (precision * coefficients**2).sum() / 2
        for length in 0.5 ** np.arange(12):
            trial = coefficients + length * step
            trial_probabilities, trial_loss = judged(trial)
            if trial_loss + (precision * trial**2).sum() / 2 <= to_beat:
                coefficients = trial
                probabilities = trial_probabilities
                loss = trial_loss
                break
        if 0 < turn < _ROUNDS - 2:
            variances.update(coefficients, hessian)
    return coefficients, precision
