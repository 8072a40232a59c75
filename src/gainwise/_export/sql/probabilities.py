"""Each class's probability: from a model, from someone else's columns, or from stated knowledge."""

from collections.abc import Mapping, Sequence

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector
from gainwise._base.errors import InputError
from gainwise._export.sql.columns import bin_of, needed_number, optional_number
from gainwise._export.sql.steps import Steps
from gainwise._export.sql.syntax import case, joined
from gainwise._models.binning.bins import FIRST_BIN, UNSEEN_BIN, Bins
from gainwise._models.effects.source import ByAction
from gainwise._models.estimates import Estimate
from gainwise._models.external.outputs import LARGEST_LOGIT, Outputs, sum_tolerance
from gainwise._models.model import Model
from gainwise._models.network.network import Network
from gainwise._models.source import Source
from gainwise._models.stated_knowledge import StatedKnowledge, StatedNormal, StatedResults
from gainwise._models.terms import Cells, Lookup, Tree

# PostgreSQL stops the query at an underflow. A probability this small is far inside the tie tolerance.
_LOWEST_SCORE = -200.0
_LOWEST_PROBABILITY = 1e-100
# Stands for the logarithm of 0: far below any score that a possible class can have.
_RULED_OUT = -1e200


def source_probabilities(steps: Steps, source: Source) -> list[str]:
    if isinstance(source, Model):
        return _softmax(steps, _model_scores(steps, source))
    if isinstance(source, ByAction):
        return _probabilities_by_action(steps, source)
    if isinstance(source, Outputs):
        return _outside_probabilities(steps, source)
    if isinstance(source, StatedKnowledge):
        return _stated_probabilities(steps, source)
    raise InputError("SQL cannot compute this rule's probabilities. Use decide, serve or gainwise.spark.")


def estimated_values(steps: Steps, estimate: Estimate) -> dict[str, str]:
    chances = source_probabilities(steps, estimate.model) if estimate.model else [steps.dialect.number(1)]
    sums = (steps.let("estimate", _weighed(steps, chances, values)) for values in estimate.values.T)
    return dict(zip(estimate.names, sums, strict=True))


def _probabilities_by_action(steps: Steps, source: ByAction) -> list[str]:
    """Each action's, side by side. Any amount that all the model's scores lack cancels in the mixing."""
    outputs = [steps.let("output", score) for score in _model_scores(steps, source.model)]
    scores = [_weighed(steps, outputs, weights) for weights in source.mixing.T]
    classes = len(source.prior)
    return [
        chance
        for first in range(0, len(scores), classes)
        for chance in _softmax(steps, scores[first : first + classes])
    ]


def _weighed(steps: Steps, names: Sequence[str], weights: FloatVector) -> str:
    number = steps.dialect.number
    return joined([f"{number(x)} * {name}" for name, x in zip(names, weights, strict=True) if x] or [number(0)], " + ")


def _model_scores(steps: Steps, model: Model) -> list[str]:
    dialect = steps.dialect
    bins = {column: bin_of(steps, column_bins) for column, column_bins in enumerate(model.columns)}
    parts = [[dialect.number(value)] for value in model.intercept]
    for term in model.terms:
        if isinstance(term, Lookup):
            _add_table(steps, parts, term.values, bins[term.column])
        elif isinstance(term, Cells):
            with_no_cell = np.vstack([term.values, np.zeros(len(parts))])
            _add_table(steps, parts, with_no_cell, _cell(steps, term, [bins[column] for column in term.columns]))
        elif isinstance(term, Network):
            _add_network(steps, parts, term, bins)
    for true_class, class_terms in enumerate(parts):
        if trees := [term for term in model.terms if isinstance(term, Tree) and term.true_class == true_class]:
            class_terms.append(dialect.forest(trees, bins, steps.let))
    return [joined(part, "\n    + ") for part in parts]


def _stated_probabilities(steps: Steps, stated: StatedKnowledge) -> list[str]:
    dialect = steps.dialect
    terms = [_result_logs(steps, x) if isinstance(x, StatedResults) else _normal_logs(steps, x) for x in stated.tests]
    by_class = zip(map(dialect.number, np.log(stated.prior)), *terms, strict=True)
    scores = [steps.let("score", joined(addends, "\n    + ")) for addends in by_class]
    steps.require(f"{steps.let('top', dialect.extreme('max', scores))} > {dialect.number(_RULED_OUT / 2)}")
    return _softmax(steps, scores)


def _result_logs(steps: Steps, test: StatedResults) -> list[str]:
    code = bin_of(steps, test.bins)
    steps.require(f"{code} <> {UNSEEN_BIN}")
    return [steps.dialect.element(logs.tolist(), code) for logs in np.maximum(test.logs, _RULED_OUT).T]


def _normal_logs(steps: Steps, test: StatedNormal) -> list[str]:
    dialect = steps.dialect
    number = steps.dialect.number
    known = f"{bin_of(steps, Bins(test.name, 'number'))} = {FIRST_BIN}"
    given = optional_number(steps, test.name)
    (low, high) = map(number, test.span)
    value = steps.let("value", case([(known, dialect.extreme("min", [dialect.extreme("max", [given, low]), high]))]))
    logs = []
    for mean, deviation in zip(test.means, test.deviations, strict=True):
        gap = steps.let("gap", f"{value} - {number(mean)}")
        score = steps.let(
            "z", case([(f"abs({gap}) > {number(_LOWEST_PROBABILITY)}", f"{gap} / {number(deviation)}")], number(0))
        )
        logs.append(steps.let("density", f"{number(-0.5)} * {score} * {score} - {number(np.log(deviation))}"))
    top = steps.let("top", dialect.extreme("max", logs))
    return [case([(known, f"{log} - {top}")], number(0)) for log in logs]


def _softmax(steps: Steps, expressions: Sequence[str]) -> list[str]:
    return _normalised(steps, _below_top(steps, expressions)[1])


def _below_top(steps: Steps, expressions: Sequence[str]) -> tuple[list[str], list[str]]:
    """Each score less the highest, and its exponential."""
    dialect = steps.dialect
    scores = [steps.let("score", expression) for expression in expressions]
    top = steps.let("top", dialect.extreme("max", scores))
    lowest = dialect.number(_LOWEST_SCORE)
    gaps = [f"{score} - {top}" for score in scores]
    return gaps, [f"exp({dialect.extreme('max', [gap, lowest])})" for gap in gaps]


def _outside_probabilities(steps: Steps, outputs: Outputs) -> list[str]:
    number = steps.dialect.number
    extreme = steps.dialect.extreme
    if outputs.logits:
        logits = [number(0)] * len(outputs.labels)
        for c, name in outputs.columns.items():
            logits[c] = _clipped(steps, needed_number(steps, name))
        gaps, odds = _below_top(steps, logits)
        total = steps.let("total", f"ln({joined(odds, ' + ')})")
        logs = [f"({gap} - {total})" for gap in gaps]
    elif outputs.calibration != "none":
        shares = zip(_normalised(steps, _given(steps, outputs)), outputs.floor, strict=True)
        logs = [f"ln({extreme('max', [share, number(floor)])})" for share, floor in shares]
    else:
        given = _given(steps, outputs, _LOWEST_PROBABILITY)
        factors = np.exp(outputs.bias)
        moved = [f"{share} * {number(factor)}" for share, factor in zip(given, factors, strict=True)]
        return _normalised(steps, moved) if outputs.bias.any() else given
    terms = zip(logs, outputs.scale, outputs.bias, strict=True)
    return _softmax(steps, [f"{number(scale)} * {log} + {number(bias)}" for log, scale, bias in terms])


def _clipped(steps: Steps, logit: str) -> str:
    number = steps.dialect.number
    size = f"abs({logit})"
    huge = (f"{size} > {number(LARGEST_LOGIT)}", f"sign({logit}) * {number(LARGEST_LOGIT)}")
    return case([huge, (f"{size} < {number(_LOWEST_PROBABILITY)}", number(0))], logit)


def _given(steps: Steps, outputs: Outputs, lowest: float = 1e-300) -> list[str]:
    """The given probabilities, with any under `lowest` as 0."""
    number = steps.dialect.number
    tolerance = sum_tolerance(len(outputs.labels))
    given = {c: needed_number(steps, name) for c, name in outputs.columns.items()}
    if len(given) == 1:
        given |= {1 - c: steps.let("amount", f"1 - {value}") for c, value in given.items()}
    shares = []
    for _, value in sorted(given.items()):
        # NULL for what is no probability, so that no arithmetic on it can overflow or divide by zero.
        tiny = (f"{value} BETWEEN 0 AND {number(lowest)}", number(0))
        shares.append(steps.let("given", case([tiny, (f"{value} BETWEEN 0 AND {number(1 + tolerance)}", value)])))
    steps.require(f"{joined(shares, ' + ')} BETWEEN {number(1 - tolerance)} AND {number(1 + tolerance)}")
    return shares


def _add_table(steps: Steps, parts: Sequence[list[str]], values: FloatMatrix, position: str) -> None:
    # Only differences between classes matter, which saves the first class's table.
    for part, column in zip(parts, (values - values[:, :1]).T, strict=True):
        if column.any():
            part.append(steps.dialect.element(column.tolist(), position))


def _add_network(steps: Steps, parts: Sequence[list[str]], network: Network, bins: Mapping[int, str]) -> None:
    dialect = steps.dialect
    number = steps.dialect.number

    def weighed(names: Sequence[str], weights: FloatVector) -> list[str]:
        return [f"{number(weight)} * {name}" for name, weight in zip(names, weights, strict=True) if weight]

    signals = [steps.let("signal", dialect.element(values.tolist(), bins[at])) for at, values in network.signals]
    units = []
    for bias, weights in zip(network.biases, network.weights.T, strict=True):
        total = joined([number(bias), *weighed(signals, weights)], " + ")
        units.append(steps.let("unit", dialect.extreme("max", [total, number(0)])))
    for part, outputs in zip(parts, (network.outputs - network.outputs[:, :1]).T, strict=True):
        part.extend(weighed(units, outputs))


def _cell(steps: Steps, term: Cells, bins: Sequence[str]) -> str:
    """The case's row in the term's keys, or the one after the last."""
    dialect = steps.dialect
    key = steps.let("key", joined([f"CAST({code} AS {dialect.text_type})" for code in bins], " || ' ' || "))
    positions = {" ".join(map(str, cell)): at for at, cell in enumerate(term.keys.tolist())}
    return steps.let("cell", f"coalesce({dialect.position(key, positions)}, {len(positions)})")


def _normalised(steps: Steps, expressions: Sequence[str]) -> list[str]:
    odds = [steps.let("odds", expression) for expression in expressions]
    total = steps.let("total", f"nullif({joined(odds, ' + ')}, 0)")
    return [steps.let("p", f"{part} / {total}") for part in odds]
