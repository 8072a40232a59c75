"""Sources for one case at a time, on plain Python values. The parity suite holds them to the arrays' results."""

import math
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._data.spellings import category_key
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, UNSEEN_BIN, Bins
from gainwise._models.boosting.forest import SingleCaseForest
from gainwise._models.effects.source import ByAction
from gainwise._models.external.outputs import LARGEST_LOGIT, Outputs, sum_tolerance
from gainwise._models.model import Model
from gainwise._models.network.network import Network
from gainwise._models.source import Source
from gainwise._models.terms import Cells, Lookup, Tree

# From a case's values to its probabilities, or None if they are wrong; and its bins, where the source has any.
Predictor: TypeAlias = Callable[[Sequence[Any]], tuple[list[float] | None, list[int]]]


def predictor(source: Source, places: Mapping[str, int]) -> Predictor | None:
    """`places` say where each column stands among the values. There is none for a kind that only arrays can serve."""
    if isinstance(source, Outputs):
        return _of_outputs(source, places)
    model = source.model if isinstance(source, ByAction) else source
    if not isinstance(model, Model):
        return None
    scores_of = _Scorer(model)
    readers = [(places[bins.name], bin_reader(bins)) for bins in model.columns]
    mixing = source.mixing if isinstance(source, ByAction) else None
    classes = len(source.prior)

    def predict(values: Sequence[Any]) -> tuple[list[float], list[int]]:
        codes = [read(values[at]) for at, read in readers]
        if mixing is None:
            return _softmax(scores_of(codes).tolist()), codes
        scores = scores_of(codes).dot(mixing).reshape(-1, classes).tolist()
        return [chance for some in scores for chance in _softmax(some)], codes

    return predict


def bin_reader(bins: Bins) -> Callable[[Any], int]:
    if bins.kind == "text":
        by_key = bins.bin_by_key
        spellings = [None, *bins.categories]
        exact = dict(zip(spellings, bins.of_spellings(spellings).tolist(), strict=True))
        return lambda text: exact.get(text) or by_key.get(category_key(text), UNSEEN_BIN)
    edges = bins.edges
    apart: dict[Any, int] = dict(zip((None, *bins.specials), (MISSING_BIN, *bins.special_bins), strict=True))
    if bins.flag:
        apart |= dict(zip((0.0, 1.0), bins.of_numbers(np.array([0.0, 1.0])).tolist(), strict=True))
        return lambda value: apart.get(value, UNSEEN_BIN)
    return lambda value: apart.get(value) or FIRST_BIN + bisect_right(edges, value)


class _Scorer:
    """The lookups and the networks' first layers share one table, whose rows for a case's bins add up."""

    def __init__(self, model: Model) -> None:
        networks = [term for term in model.terms if isinstance(term, Network)]
        starts = np.cumsum([0, *(bins.size for bins in model.columns)])
        self._classes = classes = len(model.intercept)
        self._starts = starts[:-1]
        self._table = np.zeros((starts[-1], classes + sum(len(network.biases) for network in networks)))
        self._table[: starts[1]] = np.concatenate([model.intercept, *(network.biases for network in networks)])
        for term in model.terms:
            if isinstance(term, Lookup):
                self._table[starts[term.column] : starts[term.column + 1], :classes] += term.values
        first = classes
        for network in networks:
            units = slice(first, first := first + len(network.biases))
            for (column, values), weights in zip(network.signals, network.weights, strict=True):
                self._table[starts[column] : starts[column + 1], units] += np.outer(values, weights)
        self._outputs = np.vstack([network.outputs for network in networks]) if networks else None
        self._ones = np.ones(len(model.columns))
        cells = (term for term in model.terms if isinstance(term, Cells))
        self._cells = [(x.columns, dict(zip(map(tuple, x.keys.tolist()), x.values, strict=True))) for x in cells]
        trees = [term for term in model.terms if isinstance(term, Tree)]
        self._forest = SingleCaseForest(trees, model.columns, classes) if trees else None

    def __call__(self, codes: list[int]) -> FloatVector:
        sums = self._ones.dot(self._table.take(self._starts + codes, axis=0))
        scores: FloatVector = sums[: self._classes]
        if self._outputs is not None:
            scores += np.maximum(sums[self._classes :], 0).dot(self._outputs)
        for columns, values in self._cells:
            scores += values.get(tuple(codes[at] for at in columns), 0.0)
        if self._forest:
            scores += self._forest.scores(codes)
        return scores


def _of_outputs(outputs: Outputs, places: Mapping[str, int]) -> Predictor:
    columns = [(c, places[name]) for c, name in outputs.columns.items()]
    count = len(outputs.labels)
    tolerance = sum_tolerance(count)
    terms = list(zip(outputs.scale.tolist(), outputs.bias.tolist(), outputs.floor.tolist(), strict=True))
    factors = np.exp(outputs.bias).tolist()

    def predict(values: Sequence[Any]) -> tuple[list[float] | None, list[int]]:
        given = [0.0] * count
        for c, at in columns:
            given[c] = values[at]
        if outputs.logits:
            given = [min(max(logit, -LARGEST_LOGIT), LARGEST_LOGIT) for logit in given]
            top = max(given)
            total = top + math.log(sum(math.exp(logit - top) for logit in given))
            return _softmax([scale * (x - total) + bias for x, (scale, bias, _) in zip(given, terms, strict=True)]), []
        if len(columns) == 1:
            given[1 - c] = 1 - given[c]
        if min(given) < 0 or abs((total := sum(given)) - 1) > tolerance:
            return None, []
        if outputs.calibration == "none":
            total = sum(moved := [share * factor for share, factor in zip(given, factors, strict=True)])
            return [share / total for share in moved], []
        pairs = zip(given, terms, strict=True)
        return _softmax([scale * math.log(max(x / total, floor)) + bias for x, (scale, bias, floor) in pairs]), []

    return predict


def _softmax(scores: list[float]) -> list[float]:
    top = max(scores)
    odds = [math.exp(score - top) for score in scores]
    total = sum(odds)
    return [part / total for part in odds]
