"""A decision problem whose probabilities are stated."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, TypeAlias

from gainwise._base.errors import InputError, listed, quoted
from gainwise._core.gains import GainTable, NestedCells
from gainwise._core.labels import LabelIndex, as_label
from gainwise._core.rational import share
from gainwise._stated.combinations import Combinations
from gainwise._stated.evidence import ROUNDING, DiscreteTest, Evidence, distribution, read_cell
from gainwise._stated.simplex import ONE, ZERO, Matrix, dot
from gainwise._stated.spaces import Space, is_listed, space_of

Given: TypeAlias = Literal["joint", "likelihood", "counts", "evidence", "outcomes"]

# The column from which a table's saved rule reads each case's measurement.
MEASUREMENT = "measurement"


@dataclass(frozen=True)
class Problem:
    table: GainTable
    evidence: Evidence
    space: Space
    prior: Sequence[Fraction]
    prior_known: bool = True  # if not, `prior` is even, or for minimax the worst
    detects: tuple[int, int] | None = None  # without gains: the class, and the action that as many of it should get

    @classmethod
    def of(
        cls, table: GainTable, evidence: Evidence, prior: Sequence[Fraction] | None, detects: tuple[int, int] | None
    ) -> "Problem":
        table.fractions("solve")
        size = len(table.classes)
        space = space_of(evidence, size, len(table.actions))
        return cls(table, evidence, space, prior or [Fraction(1, size)] * size, prior is not None, detects)

    @cached_property
    def gains(self) -> Matrix:
        return self.table.fractions("solve")

    @cached_property
    def objective(self) -> Matrix:
        """[class][action]: what each class rate adds to the expected gain."""
        return self.weighed(self.gains)

    @property
    def is_listed(self) -> bool:
        return is_listed(self.evidence, len(self.table.classes), len(self.table.actions))

    def weighed(self, by_class: Matrix) -> Matrix:
        return [[p * cell for cell in row] for p, row in zip(self.prior, by_class, strict=True)]

    def expected(self, class_weights: Sequence[Fraction]) -> list[Fraction]:
        return [dot(class_weights, column) for column in zip(*self.gains, strict=True)]


def read_table(cells: NestedCells, table: GainTable, given: Given, source: str) -> tuple[Evidence, list[Fraction]]:
    """A probability table as one test, and the class shares that its rows add up to."""
    by_class = dict(zip(table.class_index.find_each_once(cells, source), cells.values(), strict=True))
    if absent := [name for c, name in enumerate(table.classes) if c not in by_class]:
        raise InputError(f"{source} has no row for the class {listed(absent)}. Add one, with the classes as rows.")
    names = list(dict.fromkeys(name for row in cells.values() for name in row))
    if not names or len(set(map(str, names))) < len(names):
        raise InputError(f"{source} needs a column for each measurement, each with a name of its own.")
    rows = [
        [read_cell(by_class[c].get(d), f"{source}, class {quoted(label)}, measurement {quoted(d)}") for d in names]
        for c, label in enumerate(table.classes)
    ]
    totals = [sum(row, ZERO) for row in rows]
    _check_totals(totals, table, given, source)
    likelihood = [[cell / (value or ONE) for cell in row] for row, value in zip(rows, totals, strict=True)]
    test = DiscreteTest(MEASUREMENT, tuple(map(as_label, names)), likelihood)
    return Evidence((test,), source, is_table=True, as_given=(given, rows)), [value / sum(totals) for value in totals]


def absent_classes(evidence: Evidence) -> list[int]:
    """Those whose row in a table is all zero."""
    return [c for test in evidence.discrete for c, row in enumerate(test.likelihood) if not any(row)]


def read_rule(versus: Mapping[Any, Any], problem: Problem) -> Matrix:
    """The class rates of {measurement: action} or {measurement: {action: probability}}."""
    if not isinstance(versus, Mapping):
        raise InputError("versus must be a dictionary from each measurement to an action, or to {action: probability}.")
    index, likelihood = _what_it_reads(versus, problem)
    choices = dict(zip(index.find_each_once(versus, "--versus"), versus.values(), strict=True))
    if absent := [name for d, name in enumerate(index.labels) if d not in choices]:
        raise InputError(f"--versus gives no action for {listed(absent)}. A rule needs one for every measurement.")
    rule = []
    for d, name in enumerate(index.labels):
        place = f"--versus {name}"
        mixture = choices[d] if isinstance(choices[d], Mapping) else {choices[d]: 1}
        positions = problem.table.action_index.find_each_once(mixture, place)
        chances = dict(zip(positions, distribution([share(p, place) for p in mixture.values()], place), strict=True))
        rule.append([chances.get(a, ZERO) for a in range(len(problem.table.actions))])
    return rates_of(likelihood, rule)


def rates_of(likelihood: Matrix, rule: Matrix) -> Matrix:
    """P(action | class), from P(measurement | class) and a rule by measurement and action."""
    by_action = list(zip(*rule, strict=True))
    return [[dot(chances, taken) for taken in by_action] for chances in likelihood]


def _what_it_reads(versus: Mapping[Any, Any], problem: Problem) -> tuple[LabelIndex, Matrix]:
    """A given rule's measurements, and their likelihoods: one test's results, or the combinations of all."""
    evidence = problem.evidence
    tests = problem.evidence.discrete
    if evidence.is_table:
        return LabelIndex(tests[0].results, "measurement", "the probability table"), tests[0].likelihood
    for test in tests:
        named = Evidence((test,), evidence.source).combinations()
        for names in (named, test.results) if len(tests) == 1 else (named,):
            index = LabelIndex(names, "result", f"the test {quoted(test.name)}")
            if any(index.get(key) is not None for key in versus):
                return index, test.likelihood
    if problem.is_listed and len(tests) > 1:
        index = LabelIndex(evidence.combinations(), "combination of results", evidence.source)
        if any(index.get(key) is not None for key in versus):
            return index, Combinations.of(tests, len(problem.prior)).likelihood
    if not tests:
        raise InputError(f"--versus scores a rule on discrete results, and {evidence.source} has none. Leave it out.")
    example = ",".join(f"{tests[0].name} {result}=ACTION" for result in tests[0].results[:2])
    raise InputError(
        f"--versus: {listed(map(quoted, versus))} names no result in {evidence.source}. "
        f'Give an action for each result of one test, as in "{example}".'
    )


def _check_totals(totals: list[Fraction], table: GainTable, given: Given, source: str) -> None:
    each_row_is_one = all(abs(value - 1) <= ROUNDING for value in totals)
    if given == "joint":
        cure = "Each row does, so use --given likelihood." if each_row_is_one else "For counts, use --given counts."
        distribution(totals, source, cure)
    elif given == "likelihood":
        whole_is_one = abs(sum(totals, ZERO) - 1) <= ROUNDING
        cure = "The whole table does, so use --given joint." if whole_is_one else "Each row is P(measurement | class)."
        for name, value in zip(table.classes, totals, strict=True):
            distribution([value], f"{source}, class {quoted(name)}", cure)
    elif not any(totals):
        raise InputError(f"{source}: every count is zero. Fill in the cases that were seen.")
