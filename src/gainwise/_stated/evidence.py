"""What is stated about some tests: the distribution of each one's result in each class."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from statistics import NormalDist
from typing import Any

from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note
from gainwise._core.densities import LARGEST_PARAMETER, SMALLEST_DEVIATION
from gainwise._core.labels import Label, LabelIndex, as_label, label_key
from gainwise._core.rational import exact
from gainwise._stated.simplex import ZERO, Matrix

ROUNDING = Fraction(11, 1000)

_NORMAL = re.compile(r"(?i)\s*normal\s*\(([^,;]*)[,;]([^,;]*)\)\s*")
_POSITIVE = ("positive", "pos", "+", "abnormal")
_MOST_TESTS = 2_000


@dataclass(frozen=True)
class DiscreteTest:
    name: str
    results: tuple[Label, ...]
    likelihood: Matrix  # [class][result]; all zero for a class that never occurs


@dataclass(frozen=True)
class NormalTest:
    name: str
    means: tuple[Fraction, ...]  # by class
    deviations: tuple[Fraction, ...]


@dataclass(frozen=True)
class Evidence:
    """Tests whose results are independent given the class. A probability table is one discrete test."""

    tests: tuple[DiscreteTest | NormalTest, ...]
    source: str
    is_table: bool = False
    as_given: tuple[str, Matrix] | None = None  # a table's kind, and its cells by class and measurement

    @property
    def discrete(self) -> list[DiscreteTest]:
        return [test for test in self.tests if isinstance(test, DiscreteTest)]

    @property
    def normal(self) -> list[NormalTest]:
        return [test for test in self.tests if isinstance(test, NormalTest)]

    def combinations(self) -> list[Label]:
        """A name for each combination of the discrete tests' results. The last test's result changes fastest."""
        if self.is_table:
            return list(self.discrete[0].results)
        names = ([f"{test.name} {result}" for result in test.results] for test in self.discrete)
        return [", ".join(parts) for parts in product(*names)]


def read_evidence(cells: Mapping[Any, Any], classes: LabelIndex, source: str) -> Evidence:
    """From {test: {result: {class: probability}}}, where a normal test is {class: "normal(mean, deviation)"}."""
    if not 1 <= len(cells) <= _MOST_TESTS:
        raise InputError(f"{source} needs from 1 to {_MOST_TESTS:,} tests, and has {len(cells):,}.")
    _check_distinct(list(cells), source, "test")
    tests = []
    for name, rows in cells.items():
        place = f"{source}, test {quoted(name)}"
        read = _discrete if _has_results(rows) else _normal
        tests.append(read(str(as_label(name)).strip(), rows, classes, place))
    return Evidence(tuple(tests), source)


def classes_in(cells: Mapping[Any, Any]) -> list[Any]:
    """The classes that the first test names."""
    rows: Mapping[Any, Any] = next(iter(cells.values()), {})
    return list(next(iter(rows.values())) if _has_results(rows) else rows)


def distribution(chances: Sequence[Fraction], place: str, cure: str = "") -> list[Fraction]:
    """The probabilities, rescaled if they miss 1 by no more than rounding."""
    whole = sum(chances, ZERO)
    if abs(whole - 1) > ROUNDING:
        raise InputError(f"{place}: the probabilities add up to {decimal(whole)}, not 1. {cure or 'Correct them.'}")
    if abs(whole - 1) > 1e-12:
        note(f"{place}: the probabilities add up to {decimal(whole)}, and were rescaled to 1.")
    return [chance / whole for chance in chances]


def decimal(value: Fraction) -> str:
    """A few digits, and more only where those would read as 1."""
    texts = [f"{float(value):.{digits}g}" for digits in range(6, 16)]
    return next((text for text in texts if text != "1"), "1")


def read_cell(value: object, place: str) -> Fraction:
    if value is None:
        raise InputError(f"{place}: the cell is empty. Write 0 if that never happens.")
    if (result := exact(value, place)) < 0:
        raise InputError(f"{place}: {decimal(result)} is negative, which no probability or count can be. Correct it.")
    return result


def _has_results(rows: Mapping[Any, Any]) -> bool:
    return bool(rows) and all(isinstance(row, Mapping) for row in rows.values())


def _discrete(name: str, rows: Mapping[Any, Any], classes: LabelIndex, place: str) -> DiscreteTest | NormalTest:
    _check_distinct(list(rows), place, "result")
    by_result = [_by_class(row, classes, f"{place}, result {quoted(result)}") for result, row in rows.items()]
    likelihood = []
    for label, values in zip(classes.labels, zip(*by_result, strict=True), strict=True):
        where = f"{place}, class {quoted(label)}"
        chances = [read_cell(value, f"{where}, result {quoted(row)}") for row, value in zip(rows, values, strict=True)]
        likelihood.append(distribution(chances, where, _cure(chances, list(rows))))
    test = DiscreteTest(name, tuple(map(as_label, rows)), likelihood)
    _note_specificity(test, place)
    return test


def _note_specificity(test: DiscreteTest, place: str) -> None:
    """Papers give a sensitivity and a specificity, and both are easily typed into the positive row."""
    for result, *chances in zip(test.results, *test.likelihood, strict=True):
        if len(chances) == len(test.results) == 2 and label_key(result) in _POSITIVE and min(chances) > 0.5:
            note(
                f"{place} is {quoted(result)} in most cases of both classes ({' and '.join(map(decimal, chances))}). "
                "That is right for a test with a specificity under 50%. "
                "If one of those is itself a specificity, it belongs in the other row."
            )


def _cure(chances: list[Fraction], results: list[Any]) -> str:
    if max(chances) > 1:
        return "Write each as a share of the class, such as 0.9, 90% or 45/50."
    if len(chances) == 1:
        return f"Give every result a row, not only {quoted(results[0])}."
    return (
        f"Each is P(result | class), over all of the test's results ({listed(results)}). "
        "Without the condition, a positive result has the probability 1 - specificity."
    )


def _normal(name: str, row: Mapping[Any, Any], classes: LabelIndex, place: str) -> DiscreteTest | NormalTest:
    cells = zip(classes.labels, _by_class(row, classes, place), strict=True)
    means, deviations = zip(*(_parameters(cell, f"{place}, class {quoted(c)}") for c, cell in cells), strict=True)
    return NormalTest(name, means, deviations)


def _parameters(cell: object, place: str) -> tuple[Fraction, Fraction]:
    if isinstance(cell, NormalDist):
        mean = exact(cell.mean, place)
        deviation = exact(cell.stdev, place)
    elif isinstance(cell, str) and (found := _NORMAL.fullmatch(cell)):
        mean = exact(found[1], place)
        deviation = exact(found[2], place)
    else:
        raise InputError(
            f"{place}: {quoted(cell)} is not a distribution. For a continuous measurement write "
            "normal(mean, standard deviation); for probabilities, name the result that each belongs to."
        )
    if deviation <= 0:
        raise InputError(
            f"{place}: the standard deviation is {decimal(deviation)}, and must be above 0. "
            "Write normal(mean, standard deviation)."
        )
    if max(abs(mean), deviation) > LARGEST_PARAMETER or deviation < max(SMALLEST_DEVIATION, abs(float(mean)) / 1e9):
        raise InputError(f"{place}: numbers of these sizes would lose their precision. Use another unit or origin.")
    return mean, deviation


def _by_class(row: Mapping[Any, Any], classes: LabelIndex, place: str) -> list[Any]:
    values = dict(zip(classes.find_each_once(row, place), row.values(), strict=True))
    if absent := [name for c, name in enumerate(classes.labels) if c not in values]:
        raise InputError(f"{place}: nothing is stated for the class {listed(absent)}. Give every class a column.")
    return [values[c] for c in range(len(values))]


def _check_distinct(names: list[Any], place: str, what: str) -> None:
    seen = set()
    for name in names:
        if label_key(name) in seen:
            raise InputError(f"{place}: the {what} {quoted(name)} stands twice. Give each {what} its own name.")
        seen.add(label_key(name))
