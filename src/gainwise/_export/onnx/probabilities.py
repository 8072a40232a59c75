"""Each class's probability in ONNX: from a model, from another model's outputs, or from stated knowledge."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
from onnx import numpy_helper

from gainwise._base.errors import InputError
from gainwise._export.onnx.columns import Columns
from gainwise._export.onnx.graph import OnnxGraph
from gainwise._models.binning.bins import FIRST_BIN, UNSEEN_BIN
from gainwise._models.effects.source import ByAction
from gainwise._models.external.outputs import LARGEST_LOGIT, Outputs, sum_tolerance
from gainwise._models.model import Model
from gainwise._models.network.network import Network
from gainwise._models.source import Source
from gainwise._models.stated_knowledge import StatedKnowledge, StatedResults
from gainwise._models.terms import Cells, Lookup, Tree

_RULED_OUT = -1e200  # stands for the logarithm of 0


def probabilities_of(columns: Columns, source: Source) -> Any:
    """By case and outcome, with each action's side by side."""
    if isinstance(source, Model):
        return _scores(columns, source).softmax()
    if isinstance(source, ByAction):
        outcomes, classes = source.mixing.shape[1], len(source.prior)
        scores = _scores(columns, source.model).times(source.mixing)
        return scores.reshaped(0, outcomes // classes, classes).softmax().reshaped(0, outcomes)
    if isinstance(source, Outputs):
        return _outside(columns, source)
    if isinstance(source, StatedKnowledge):
        return _stated(columns, source)
    raise InputError("ONNX cannot compute this rule's probabilities. Use decide, serve or gainwise.spark.")


def _scores(columns: Columns, model: Model) -> Any:
    graph = columns.graph
    codes = [columns.bins(bins) for bins in model.columns]
    scores = columns.zeros.upright() + model.intercept
    for term in model.terms:
        if isinstance(term, Lookup):
            scores = scores + graph.take(term.values, codes[term.column])
        elif isinstance(term, Network):
            signals = graph.stack([graph.take(values, codes[column]) for column, values in term.signals])
            scores = scores + np.maximum(signals.times(term.weights) + term.biases, 0).times(term.outputs)
        elif isinstance(term, Cells):
            scores = scores + graph.take(
                np.vstack([term.values, 0 * model.intercept]), _cell(graph, term, model, codes)
            )
    trees = [term for term in model.terms if isinstance(term, Tree)]
    return scores + _forest(graph, trees, model, codes) if trees else scores


def _cell(graph: OnnxGraph, term: Cells, model: Model, codes: Sequence[Any]) -> Any:
    """The case's row in the keys, or the one after the last. Keys are numbered anew at each column, to stay small."""
    found = codes[0] * 0
    known = np.zeros(len(term.keys), dtype=np.int64)
    for at, column in enumerate(term.columns):
        size = model.columns[column].size
        keys, known = np.unique(known * size + term.keys[:, at], return_inverse=True)
        values = np.argsort(known) if at == len(term.columns) - 1 else np.arange(len(keys))
        table = {"keys_int64s": keys.tolist(), "values_int64s": values.tolist(), "default_int64": len(term.keys)}
        found = graph.node(
            "LabelEncoder", "i", graph.tensor(found * size + codes[column], "i"), domain="ai.onnx.ml", **table
        )
    return found


def _forest(graph: OnnxGraph, trees: Sequence[Tree], model: Model, codes: Sequence[Any]) -> Any:
    """Every split becomes "at most", on a copy of its column in which the bins that it names come first."""
    splits = [split for tree in trees for split in tree.splits]
    copies = {key: at for at, key in enumerate(sorted({(split.column, split.also) for split in splits}))}
    tables = []
    for column, keys in groupby(copies, lambda key: key[0]):
        bins = np.arange(size := model.columns[column].size)
        table = [np.where(np.isin(bins, also), -1, np.where(bins < FIRST_BIN, size, bins)) for _, also in keys]
        tables.append(graph.tensor(graph.take(np.array(table, dtype=np.float64).T, codes[column]), "f"))
    roots = np.cumsum([0, *(len(tree.splits) for tree in trees)]).tolist()
    # ONNX Runtime 1.22 takes a root for a leaf if its two children have the same number, although one is a split and
    # the other a leaf. Unused leaves come first, so that no leaf shares its number with a split.
    unused = [0] * len(splits)
    firsts = np.cumsum([len(unused), *(len(tree.leaves) for tree in trees)]).tolist()
    branches: dict[str, list[int]] = {}
    for side, name in (("left", "true"), ("right", "false")):
        children = [(getattr(split, side), t) for t, tree in enumerate(trees) for split in tree.splits]
        branches[f"nodes_{name}leafs"] = [int(child < 0) for child, _ in children]
        branches[f"nodes_{name}nodeids"] = [firsts[t] + ~x if x < 0 else roots[t] + x for x, t in children]
    return graph.node(
        "TreeEnsemble",
        "f",
        graph.node("Concat", "f", *tables, axis=1),
        domain="ai.onnx.ml",
        n_targets=len(model.intercept),
        tree_roots=roots[:-1],
        nodes_featureids=[copies[split.column, split.also] for split in splits],
        nodes_splits=numpy_helper.from_array(np.array([split.up_to + 0.5 for split in splits])),
        nodes_modes=numpy_helper.from_array(np.zeros(len(splits), dtype=np.uint8)),
        leaf_targetids=unused + [tree.true_class for tree in trees for _ in tree.leaves],
        leaf_weights=numpy_helper.from_array(
            np.array(unused + [leaf for tree in trees for leaf in tree.leaves], dtype=np.float64)
        ),
        **branches,
    )


def _outside(columns: Columns, outputs: Outputs) -> Any:
    graph = columns.graph
    given = {c: columns.numbers(name) for c, name in outputs.columns.items()}
    columns.faults += map(np.isnan, given.values())
    rest = columns.zeros if outputs.logits else 1 - next(iter(given.values()))
    matrix: Any = graph.stack([given.get(c, rest) for c in range(len(outputs.labels))])
    if outputs.logits:
        matrix = np.minimum(np.maximum(matrix, -LARGEST_LOGIT), LARGEST_LOGIT)
        matrix = matrix - matrix.reduced("Max")
        logs = matrix - np.log(np.exp(matrix).reduced("Sum"))
    else:
        total = matrix.reduced("Sum")
        columns.faults.append(
            ((matrix.reduced("Min") < 0) | (abs(total - 1) > sum_tolerance(len(outputs.labels)))).column(0)
        )
        if outputs.calibration == "none":
            return (moved := matrix * np.exp(outputs.bias)) / moved.reduced("Sum")
        logs = np.log(np.maximum(matrix / total, outputs.floor))
    return (logs * outputs.scale + outputs.bias).softmax()


def _stated(columns: Columns, stated: StatedKnowledge) -> Any:
    scores = columns.zeros.upright() + np.log(stated.prior)
    for test in stated.tests:
        if isinstance(test, StatedResults):
            columns.faults.append((codes := columns.bins(test.bins)) == UNSEEN_BIN)
            scores = scores + columns.graph.take(np.maximum(test.logs, _RULED_OUT), codes)
        else:
            values = columns.numbers(test.name).upright()
            distances = (np.minimum(np.maximum(values, test.span[0]), test.span[1]) - test.means) / test.deviations
            logs = -0.5 * distances * distances - np.log(test.deviations)
            scores = scores + np.where(np.isnan(values), 0, logs - logs.reduced("Max"))
    columns.faults.append(scores.reduced("Max").column(0) < _RULED_OUT / 2)
    return scores.softmax()
