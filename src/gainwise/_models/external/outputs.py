"""An outside model's probabilities or logits, as a source."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, blocks
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.refusals import refuse
from gainwise._base.text import name_key, number
from gainwise._core.calibrator import softmax
from gainwise._core.gains import GainTable
from gainwise._core.inputs import Input
from gainwise._core.labels import Label
from gainwise._core.priors import shifted
from gainwise._data.cases import Cases
from gainwise._data.problems import CaseProblem
from gainwise._data.table import Table
from gainwise._models.sample import Sample
from gainwise._models.source import Contributions, Encoded, Source

_CURE = "Probabilities lie from 0 to 1 and add up to 1. For logits use fit --logit, and for a raw score fit --score."
_EACH_CLASS = "{class}"
_PROBABILITY_WORDS = ("p", "pr", "prob", "proba", "probability", "logit", "score")
# Far beyond any real logit, and small enough that no engine overflows.
LARGEST_LOGIT = 1e6

# Each class's column, or one name in which "{class}" stands for each class.
OutputColumns: TypeAlias = Mapping[Any, str] | str
CalibrationKind: TypeAlias = Literal["none", "temperature", "bias", "scale"]


@dataclass(frozen=True, eq=False)
class Outputs(Source):
    """P(class) is in proportion to exp(scale * log(given) + bias). With two classes, one column is enough.

    Logits become log probabilities first, so a constant added to all of a case's changes nothing.
    """

    labels: tuple[Label, ...]  # of all the classes
    columns: Mapping[int, str]  # by class
    logits: bool
    prior: FloatVector
    bias: FloatVector
    scale: FloatVector
    floor: FloatVector  # once calibrated, a given probability counts as at least this, since 0 has no logarithm
    calibration: CalibrationKind = "none"

    @classmethod
    def of(
        cls, table: GainTable, columns: OutputColumns, prior: FloatVector | None = None, *, logits: bool = False
    ) -> Self:
        """As they stand. `prior` is what the model was trained on, and matters only for moving to another."""
        flag = "--logit" if logits else "--probability"
        size = len(table.classes)
        named = named_columns(table, columns, flag)
        if twice := [name for name, uses in Counter(named.values()).items() if uses > 1]:
            raise InputError(f"{flag}: the column {quoted(twice[0])} is given for two classes. Give each its own.")
        by_class = dict(sorted(zip(class_positions(table, named, flag), named.values(), strict=True)))
        if size == 2:
            _check_column_names(table, by_class, flag)
        prior = np.full(size, 1 / size) if prior is None else prior
        return cls(table.classes, by_class, logits, prior, np.zeros(size), np.ones(size), np.full(size, 1e-300))

    @property
    def inputs(self) -> tuple[Input, ...]:
        return tuple(Input(name, needed_for="a decision") for name in self.columns.values())

    @property
    def description(self) -> str:
        temperature = f"a temperature of {number(1 / max(self.scale[0], 1e-9))}"
        how = {
            "none": "as they stand",
            "temperature": f"calibrated by {temperature}",
            "bias": f"calibrated by {temperature} and a bias for each class",
            "scale": "calibrated by a scale and a bias for each class",
        }
        return f"another model's {'logits' if self.logits else 'probabilities'}, {how[self.calibration]}"

    def encode(self, cases: Cases) -> Encoded:
        encoded = [cases.numbers(name, needed_for="a decision") for name in self.columns.values()]
        wrong = np.isnan(encoded).any(axis=0)
        if not self.logits:
            column = self.inputs[0].name if len(encoded) == 1 else None
            cases.reject(problem := not_probabilities(self._given(encoded), self.labels, column))
            wrong = problem.rows
        # A rejected case gets even chances, which are never shown.
        return [np.where(wrong, 1 / len(self.labels), values) for values in encoded] if wrong.any() else encoded

    def encode_sample(self, sample: Sample) -> Encoded:
        return [sample.feature(name).values for name in self.columns.values()]

    def log_given(self, encoded: Encoded) -> FloatMatrix:
        """The model's own log probabilities."""
        if not self.logits:
            given = self._given(encoded)
            floored: FloatMatrix = np.maximum(given / given.sum(axis=1, keepdims=True), self.floor)
            return np.log(floored)
        logits = np.zeros((len(self.labels), len(encoded[0])))
        logits[list(self.columns)] = np.clip(encoded, -LARGEST_LOGIT, LARGEST_LOGIT)
        logits -= logits.max(axis=0)
        logs: FloatMatrix = logits - np.log(np.exp(logits).sum(axis=0))
        return logs.T

    def scores(self, encoded: Encoded) -> FloatMatrix:
        return self.scale * self.log_given(encoded) + self.bias

    def probabilities(self, encoded: Encoded) -> FloatMatrix:
        if self.logits or self.calibration != "none":
            return softmax(self.scores(encoded))
        # Without logarithms, a zero stays zero.
        return shifted(self._given(encoded), np.ones(len(self.bias)), np.exp(self.bias))

    def contributions(self, encoded: Encoded, *, shapley: bool = False) -> tuple[FloatVector, Contributions]:
        """A class's column answers for how far that class is from its usual share; a lone column, for both classes."""
        scores = self.scores(encoded).T
        baseline = np.log(self.prior)
        moved = scores - baseline[:, None]
        if len(self.columns) == 1:
            return baseline, [moved]
        moved -= np.logaddexp.reduce(scores)
        return baseline, [mask[:, None] * moved for mask in np.eye(len(baseline))]

    def made_valid(self, values: Mapping[str, FloatVector]) -> Mapping[str, FloatVector]:
        if self.logits or len(self.columns) == 1:
            return values
        total = sum(values[name] + 1e-9 for name in self.columns.values())
        return {**values, **{name: (values[name] + 1e-9) / total for name in self.columns.values()}}

    def with_prior(self, prior: FloatVector) -> Self:
        return replace(self, bias=self.bias + np.log(prior / self.prior), prior=prior)

    def _given(self, encoded: Encoded) -> FloatMatrix:
        return in_class_order(np.array(encoded).T, list(self.columns), len(self.labels))


def _check_column_names(table: GainTable, columns: Mapping[int, str], flag: str) -> None:
    """A column such as "p_good" that is given for the other of two classes."""
    for c, name in columns.items():
        words = re.split(r"[\W_]+", name.casefold())
        named, other = (str(table.classes[at]).casefold() for at in (c, 1 - c))
        if words[-1] == other and named not in words and words[0] in _PROBABILITY_WORDS and len(words) == 2:
            text = (
                f"{flag}: {quoted(name)} is given for {quoted(table.classes[c])}, but is named after the other class."
            )
            refuse(f"{text} Check which class it is for.", "outputs", [name])


def named_columns(table: GainTable, columns: OutputColumns, flag: str, cases: Table | None = None) -> Mapping[Any, str]:
    """Spell out the shorthand. Given the cases, check each class's column; of two classes, one may have none."""
    if isinstance(columns, Mapping) and columns and all(isinstance(name, str) for name in columns.values()):
        return columns
    if not isinstance(columns, str) or _EACH_CLASS not in columns:
        raise InputError(f'{flag}: Name the column of each class, such as {{"bad": "p_default"}} or "p_{{class}}".')
    named = {label: columns.replace(_EACH_CLASS, str(label)) for label in table.classes}
    present = set(map(name_key, named.values() if cases is None else cases.columns))
    absent = [label for label, name in named.items() if name_key(name) not in present]
    if cases is not None and absent and (len(named), len(absent)) != (2, 1):
        raise InputError(
            f"{cases.name} has no column for the class {listed(map(quoted, absent))}: {flag} expects "
            f"{listed(quoted(named[label]) for label in absent)}, and its columns are {listed(cases.columns)}. "
            f"Add what is missing, or name each column with {flag} CLASS=COL."
        )
    return {label: name for label, name in named.items() if label not in absent}


def read_outputs(
    table: GainTable, cases: Table | None, probability: OutputColumns | None, logit: OutputColumns | None
) -> Outputs | None:
    if probability is not None and logit is not None:
        raise InputError("--probability and --logit say the same thing in two ways. Give the one that you have.")
    if (columns := probability if logit is None else logit) is None:
        return None
    named = named_columns(table, columns, "--probability" if logit is None else "--logit", cases)
    found = named if cases is None else {label: cases.find(name) for label, name in named.items()}
    return Outputs.of(table, found, logits=logit is not None)


def sum_tolerance(classes: int) -> float:
    """How far from 1 a row may add up: enough for rounding each probability to two decimals."""
    return min(0.05, 0.005 * classes) + 1e-9


def class_positions(table: GainTable, names: Iterable[Any], place: str) -> list[int]:
    positions = table.class_index.find_each_once(names, place)
    absent = [name for c, name in enumerate(table.classes) if c not in positions]
    if absent and (len(table.classes), len(absent)) != (2, 1):
        what = "logit" if place == "--logit" else "probability"
        raise InputError(f"{place}: there is no {what} for {listed(absent)}. Give each class one.")
    return positions


def in_class_order(given: FloatMatrix, positions: list[int], classes: int) -> FloatMatrix:
    """Of two classes, one that has no column gets the rest."""
    if positions == list(range(classes)):
        return given
    aligned = np.empty((classes, len(given)))
    for rows in blocks(len(given)):
        aligned[positions, rows] = given[rows].T
    if len(positions) < classes:
        np.subtract(1, aligned[positions[0]], out=aligned[1 - positions[0]])
    return aligned.T


def not_probabilities(given: FloatMatrix, labels: Sequence[Label], column: str | None = None) -> CaseProblem:
    """The rows that are not a probability distribution."""
    with np.errstate(invalid="ignore", over="ignore"):
        totals = given.sum(axis=1, dtype=np.float64)
    wrong = ~(given >= 0).all(axis=1) | ~(np.abs(totals - 1) <= sum_tolerance(len(labels)))

    def detail(row: int) -> str:
        shown = listed(f"{name} {value:.6g}" for name, value in zip(labels, given[row], strict=True))
        in_range = ((given[row] >= 0) & (given[row] <= 1)).all()
        return (
            f"the values ({shown}) {f'add up to {totals[row]:.6g}' if in_range else 'are not probabilities'}. {_CURE}"
        )

    return CaseProblem(column, wrong, "the values are not probabilities", detail=detail)
