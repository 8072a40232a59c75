"""A small neural network: one layer of rectified units, trained by Adam with dropout.

Tables and trees cut along one column at a time. A unit weighs many columns at once, so it follows a slanted or curved
boundary from far fewer cases.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import FloatMatrix, FloatVector
from gainwise._base.notes import progress
from gainwise._core.calibrator import softmax
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN
from gainwise._models.binning.placement import Binned, Column, effective_weights
from gainwise._models.folds import Fold
from gainwise._models.model import Model
from gainwise._models.network.network import Network, Signal, on_grid, product, read
from gainwise._models.sample import Sample
from gainwise._models.scorecard.shapes import straight_line
from gainwise._models.stopping import stopping_points
from gainwise._models.terms import Lookup

Singles: TypeAlias = NDArray[np.float32]

MOST_SIGNALS = 256  # keeps the rule and its SQL small
_MOST_AVERAGED = 2_000  # cases
_UNITS = 64
_BATCH = 256
_STRIDE = 50  # steps between looks at the held-out loss
_MOST_LOOKS = 30
_RATE = 0.015
_DROPOUT = 0.25
_RIDGE = 2.0
_GROUP_LASSO = 3.0  # on each signal's weights together, so that noise fades from all units
_MOST_CATEGORIES = 16
_LEAST_SHARE = 0.01  # of the cases, for a category to be read


def signals_of(data: Binned) -> tuple[Signal, ...]:
    """A column with a stated direction has none, since units could turn it either way."""
    free = ((at, column) for at, column in enumerate(data.columns) if column.bins.favours is None)
    return tuple(Signal(at, on_grid(values, 7)) for at, column in free for values in _tables(column))


def _tables(column: Column) -> list[FloatVector]:
    """Each averages zero, which is also what an unseen or empty bin reads."""
    shares = column.sizes / column.sizes.sum()
    tables = []
    if column.has_scale:
        known = shares[FIRST_BIN:] / shares[FIRST_BIN:].sum()
        # Halfway between the value and its rank, so that a long tail does not squeeze the other cases together.
        line = straight_line(column.centres, known) + straight_line(np.cumsum(known) - known / 2, known)
        tables.append(np.append(np.zeros(FIRST_BIN), line / 2))
        levels = [MISSING_BIN]
    else:
        # Of two levels, one says it all.
        most = 1 if np.count_nonzero(shares) == 2 else _MOST_CATEGORIES
        levels = np.argsort(-shares, kind="stable")[:most].tolist()
    for level in levels:
        if _LEAST_SHARE <= shares[level] <= 1 - _LEAST_SHARE:
            tables.append(np.where(shares > 0, (np.arange(len(shares)) == level) - shares[level], 0))
    return tables


class Optimiser:
    """One network in training, and its model after each stride."""

    def __init__(self, data: Binned, seed: int, held: Sample | None = None) -> None:
        self.models: list[Model] = []
        self._data = data
        self._held = held
        self._signals = signals_of(data)
        self._held_codes = [] if held is None else held.codes(data.bins)
        outcomes = data.outcomes
        self._random = np.random.default_rng(seed)
        cases = len(outcomes.labels)
        classes = len(outcomes.present)
        self._inputs = np.ones((cases, len(self._signals) + 1), dtype=np.float32)  # the last is for the biases
        self._inputs[:, :-1] = read(self._signals, data.codes)
        self._weights = (outcomes.weights / outcomes.weights.mean() / _BATCH).astype(np.float32)
        # More classes need more weights to tell them apart, so each weight costs less.
        self._penalty = 1 / float(outcomes.weights.sum()) / max(classes - 1, 1)
        self._offset = np.log(outcomes.prior[outcomes.present]).astype(np.float32)
        self._point = np.zeros(self._inputs.shape[1] * _UNITS + (_UNITS + 1) * classes, dtype=np.float32)
        first, second, _ = self._layers(self._point)
        first[:] = self._random.normal(0, 0.5 / len(data.columns) ** 0.5, first.shape)
        second[:] = self._random.normal(0, 0.1 / _UNITS**0.5, second.shape)
        self._mean_slope, self._mean_square = np.zeros_like(self._point), np.zeros_like(self._point)
        # Each batch takes a random run of these rows, which is far quicker than drawing its own.
        self._kept = ((self._random.random((8 * _BATCH, _UNITS)) > _DROPOUT) / (1 - _DROPOUT)).astype(np.float32)

    def learn(self) -> float:
        """Take a stride of steps, and return the total held-out log loss of their average, which is steadier."""
        total = np.zeros_like(self._point)
        done = _STRIDE * len(self.models)
        for step in range(done + 1, done + _STRIDE + 1):
            slope = self._gradient()
            self._mean_slope += 0.1 * (slope - self._mean_slope)
            self._mean_square += 0.01 * (slope * slope - self._mean_square)
            rate = _RATE * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step)
            self._point -= rate * self._mean_slope / (np.sqrt(self._mean_square) + 1e-7)
            # Weights that fade would reach subnormal numbers, on which processors are very slow.
            self._point[np.abs(self._point) < 1e-8] = 0
            total += self._point
        total /= _STRIDE
        self.models.append(self._model(total))
        if self._held is None:
            return 0.0
        truth = self._held.truth
        right = softmax(self.models[-1].scores(self._held_codes))[np.arange(len(truth)), truth]
        return -float((effective_weights(truth, self._held.weights) * np.log(np.maximum(right, 1e-15))).sum())

    def _layers(self, flat: Singles) -> tuple[Singles, Singles, Singles]:
        """Views of `[input, unit]`, `[unit, class]` and the classes' intercepts."""
        cut = self._inputs.shape[1] * _UNITS
        classes = len(self._offset)
        return flat[:cut].reshape(-1, _UNITS), flat[cut:-classes].reshape(_UNITS, classes), flat[-classes:]

    def _gradient(self) -> Singles:
        """Of a random batch's mean log loss, with the penalties."""
        first, second, intercept = self._layers(self._point)
        rows = self._random.integers(len(self._inputs), size=_BATCH)
        inputs = self._inputs.take(rows, axis=0)
        start = self._random.integers(len(self._kept) - _BATCH)
        units = product(inputs, first)
        gates = (units > 0) * self._kept[start : start + _BATCH]
        units *= gates
        errors = product(units, second).T.copy()
        errors += (intercept + self._offset)[:, None]
        errors = np.exp(errors - errors.max(axis=0))
        errors /= errors.sum(axis=0)
        errors[self._data.outcomes.labels[rows], np.arange(_BATCH)] -= 1
        errors *= self._weights[rows]
        slope = _RIDGE * self._penalty * self._point
        of_first, of_second, of_intercept = self._layers(slope)
        of_first += product(inputs.T, product(errors.T, second.T) * gates)
        of_first += _GROUP_LASSO * self._penalty * first / (np.sqrt((first * first).sum(axis=1, keepdims=True)) + 0.01)
        of_second += product(errors, units).T
        of_intercept += errors.sum(axis=1)
        return slope

    def _model(self, point: Singles) -> Model:
        first, second, last_intercept = self._layers(point)
        outcomes = self._data.outcomes
        outputs: FloatMatrix = np.zeros((_UNITS, len(outcomes.prior)))
        outputs[:, outcomes.present] = second
        intercept = np.log(outcomes.prior)
        intercept[outcomes.present] += last_intercept
        network = Network.trimmed(self._signals, on_grid(first[:-1], 8), on_grid(first[-1], 8), outputs)
        return Model(self._data.bins, intercept, (network,), outcomes.prior)


def train_network(
    whole: Binned, parts: Sequence[Binned], held: Sequence[Sample], folds: Sequence[Fold], seed: int
) -> tuple[list[Model], Callable[[], Model]]:
    """Each fold's network, stopped where its inner folds did best; and the way to train the final one."""
    learners = [Optimiser(part, seed, held_out) for part, held_out in zip(parts, held, strict=True)]
    learning = [learner.learn for learner in learners]
    stops, final = stopping_points(learning, folds, whole, most=_MOST_LOOKS, doing="Training a network")
    models = [_neutral(x.models[stop - 1], part) for x, stop, part in zip(learners, stops, parts, strict=True)]
    return models, partial(_final, whole, seed, final)


def _final(whole: Binned, seed: int, looks: int) -> Model:
    learner = Optimiser(whole, seed)
    for done in range(looks):
        progress("Training the final network", done, looks)
        learner.learn()
    return _neutral(learner.models[-1], whole)


def _neutral(model: Model, data: Binned) -> Model:
    """A value that training never had reads as the mean, and a network's output at the mean is not its mean output.

    Lookups take that difference back, so that such a value gives no evidence.
    """
    (network,) = model.terms
    if not isinstance(network, Network) or not network.signals:
        return model
    rows = slice(None, None, -(-len(data.outcomes.labels) // _MOST_AVERAGED))
    weights = data.outcomes.weights[rows] / data.outcomes.weights[rows].sum()
    signals = read(network.signals, [codes[rows] for codes in data.codes]).astype(np.float64)
    sums = product(signals, network.weights) + network.biases
    usual = weights @ np.maximum(sums, 0)
    owners = np.array([signal.column for signal in network.signals])
    lookups = []
    for column in np.unique(owners).tolist():
        blanked = weights @ np.maximum(
            sums - product(signals[:, owners == column], network.weights[owners == column]), 0
        )
        is_blank = data.columns[column].sizes[:FIRST_BIN] == 0
        values = np.zeros((model.columns[column].size, len(model.prior)))
        values[:FIRST_BIN][is_blank] = (usual - blanked) @ network.outputs
        lookups.append(Lookup(column, values))
    return replace(model, terms=(network, *lookups))
