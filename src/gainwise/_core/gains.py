"""What each action is worth in each true class."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, Literal, TypeAlias

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix
from gainwise._base.bounds import MAX_ACTIONS, MAX_CLASSES
from gainwise._base.errors import InputError, listed, quoted, suggestion
from gainwise._base.notes import collecting, note
from gainwise._base.refusals import Accept, accepting, refuse
from gainwise._base.text import file_name
from gainwise._core.afterwards import in_expectation
from gainwise._core.expression import Estimated, Formula, UndefinedError, negated
from gainwise._core.formula import check_typed_numbers, names_in, parse_formula
from gainwise._core.formula_text import formula_text
from gainwise._core.labels import Label, LabelIndex, as_label
from gainwise._core.named_values import Let, NamedValue, mean_over, read_let
from gainwise._core.payoffs import Payoffs
from gainwise._core.rational import exact, written
from gainwise._core.sanity import is_total, looks_reversed, never_best
from gainwise._core.units import Units

Sense: TypeAlias = Literal["gain", "loss"]
NestedCells: TypeAlias = Mapping[Any, Mapping[Any, Any]]

_LARGEST_GAIN = 10**100


@dataclass(frozen=True, eq=False)
class GainTable(Payoffs):
    """The working form: classes as rows, actions as columns, always gains."""

    classes: tuple[Label, ...]
    actions: tuple[Label, ...]
    cells: tuple[tuple[Formula, ...], ...]
    texts: tuple[tuple[str, ...], ...]  # as the user wrote them, in the user's sense
    sense: Sense
    source: str = "the gain table"
    values: tuple[NamedValue, ...] = ()  # the cells hold them already, and for a range, the mean over it
    afterwards: tuple[str, ...] = ()  # the columns that are known only after acting
    changes_outcome: bool = False  # each action has its own probabilities
    units: Units = field(default_factory=Units)

    @property
    def ranges(self) -> list[NamedValue]:
        return [value for value in self.values if value.is_range and value.name in self.names]

    @cached_property
    def names(self) -> set[str]:
        """Every name in the cells as written."""
        return names_in(text for row in self.texts for text in row)

    def with_values(self, values: Iterable[NamedValue]) -> "GainTable":
        """These join the table's own, or take their place."""
        merged = tuple({named.name: named for named in (*self.values, *values)}.values())
        rows = {
            name: dict(zip(self.actions, row, strict=True)) for name, row in zip(self.classes, self.texts, strict=True)
        }
        return self if merged == self.values else parse_table(rows, self.sense, self.source, merged).like(self)

    def like(self, other: "GainTable") -> "GainTable":
        """With the other's account of what is known when, of whether actions change the outcome, and of units."""
        units = other.units | self.units
        return replace(self, afterwards=other.afterwards, changes_outcome=other.changes_outcome, units=units)

    def in_units(self, currency: str | None, volume: str | None) -> "GainTable":
        units = self.units | Units.read(currency, volume)
        return self if units == self.units else replace(self, units=units)

    def money(self, value: float, digits: int = 3) -> str:
        return self.units.money(value, digits)

    @cached_property
    def class_index(self) -> LabelIndex:
        return LabelIndex(self.classes, "class", self.source)

    @cached_property
    def action_index(self) -> LabelIndex:
        return LabelIndex(self.actions, "action", self.source)

    @cached_property
    def formulas(self) -> tuple[tuple[int, int, Formula], ...]:  # type: ignore[override]
        """(class, action, formula) for each cell that depends on the case, as it is known when deciding."""
        return self._expectations[0]

    @property
    def expectations(self) -> dict[Estimated, tuple[Formula, int, int | None]]:
        """What `formulas` need estimated: each part's expected value in a class, and perhaps under an action."""
        return self._expectations[1]

    @cached_property
    def _expectations(
        self,
    ) -> tuple[tuple[tuple[int, int, Formula], ...], dict[Estimated, tuple[Formula, int, int | None]]]:
        found: dict[Estimated, tuple[Formula, int, int | None]] = {}

        def expected(c: int, a: int, part: Formula) -> Formula:
            under = f" after {self.actions[a]}" * self.changes_outcome
            name = Estimated(f"expected {formula_text(part)} if {self.classes[c]}{under}")
            found[name] = part, c, a if self.changes_outcome else None
            return name

        formulas = tuple(
            (c, a, in_expectation(cell, self.afterwards, partial(expected, c, a)) if self.afterwards else cell)
            for c, row in enumerate(self.cells)
            for a, cell in enumerate(row)
            if not isinstance(cell, Fraction)
        )
        return formulas, found

    @cached_property
    def in_hindsight(self) -> "GainTable":
        """With every column at its real value."""
        return replace(self, afterwards=()) if self.afterwards else self

    @cached_property
    def needs_outcome(self) -> BoolVector:
        """By action, whether its gain is unknown until the outcome is."""
        cells = {(c, a): formula for c, a, formula in self.formulas}
        rows = [[cells.get((c, a), cell) for a, cell in enumerate(row)] for c, row in enumerate(self.cells)]
        return np.array([len(set(column)) > 1 for column in zip(*rows, strict=True)])

    @property
    def outcome_names(self) -> list[Label]:
        """What a case's probabilities are of, in their order."""
        if not self.changes_outcome:
            return list(self.classes)
        return [f"{name}_if_{action}" for action in self.actions for name in self.classes]

    @cached_property
    def constants(self) -> FloatMatrix:  # type: ignore[override]
        """The cells that are numbers, with zero where a formula stands."""
        return np.array([[float(cell) if isinstance(cell, Fraction) else 0.0 for cell in row] for row in self.cells])

    @cached_property
    def remarks(self) -> tuple[str, ...]:
        idle = () if self.formulas or self.changes_outcome else never_best(self.constants)
        return tuple(
            f"In {self.title}, {quoted(self.actions[a])} is never better than all other actions, "
            "whatever the probabilities."
            for a in idle
        )

    @property
    def title(self) -> str:
        """Its source, for text that is saved or handed round."""
        return file_name(self.source)

    def fractions(self, purpose: str) -> list[list[Fraction]]:
        if self.formulas:
            raise InputError(
                f"{self.source}: {purpose} has no cases to read {listed(self.columns)} from. "
                f"Use numbers in every cell, or give each name a value: --let {self.columns[0]}=..."
            )
        return [[cell for cell in row if isinstance(cell, Fraction)] for row in self.cells]

    def in_sense(self, gain: float) -> float:
        return (-gain if self.sense == "loss" else gain) + 0.0

    @property
    def verb(self) -> str:
        return "costs" if self.sense == "loss" else "earns"

    def earns(self, gain: float, digits: int = 3) -> str:
        """'earns 1.02' or 'costs 0.5', in the user's sense."""
        return f"{self.verb} {self.money(self.in_sense(gain), digits)}"

    def sentence(self) -> str:
        """One cell in words, chosen so that a table read the wrong way round would sound wrong."""
        stakes = np.abs(self.constants)
        for c, a, _ in self.formulas:
            stakes[c, a] = np.inf
        np.fill_diagonal(stakes, np.minimum(stakes.diagonal(), 1e100) * 1e-110)
        c, a = divmod(int(stakes.argmax()), len(self.actions))
        used = names_in([self.texts[c][a]])
        values = " and ".join(f"{value.name} {value.words}" for value in self.values if value.name in used)
        return (
            f"Read from {self.title}: when the true class is {quoted(self.classes[c])}, "
            f"the action {quoted(self.actions[a])} {self.verb} {self.texts[c][a]}{values and f', with {values}'}."
        )


def check_gains(table: GainTable) -> None:
    """Refuses a table that is not what its author can have meant."""
    for text in (text for row in table.texts for text in row):
        check_typed_numbers(text, table.source)
    for remark in table.remarks:
        note(remark)
    if totals := [name for name in (*table.classes, *table.actions) if is_total(name)]:
        refuse(f"In {table.title}, {quoted(totals[0])} looks like a spreadsheet's sum. Remove it.", "gains")
    if all(looks_reversed(table.classes, table.actions, cells) for cells in _examples(table.in_hindsight)):
        meant, flag = (
            ("losses", "--losses (Gains.from_losses") if table.sense == "gain" else ("gains", "--gains (Gains")
        )
        given = "gains" if table.sense == "gain" else "losses"
        refuse(
            f"In {table.title}, the cells look like {meant}, but were given as {given}. If so, use {flag} in Python).",
            "gains",
        )


def _examples(table: GainTable) -> Iterator[FloatMatrix]:
    """The cells for a small, a middling and a large value of every column that they read."""
    columns = table.inputs("")
    classes = np.arange(len(table.classes))
    for size in (1e2, 1e4, 1e6) if table.formulas else (0.0,):
        amounts = {column.name: np.full(len(classes), size) for column in columns}
        amounts |= {reading.key: np.zeros(len(classes)) for column in columns for reading in column.readings}
        yield table.realised(classes, amounts)


@contextmanager
def checking(table: GainTable | None, accept: Accept) -> Iterator[list[str]]:
    """The start of a public function that takes gains: it checks them, and gathers the notes made inside the block."""
    with accepting(accept), collecting() as notes:
        if table is not None:
            check_gains(table)
        yield notes


def with_let(table: GainTable, let: Let | None, also_in: Iterable[str] = ()) -> GainTable:
    """`also_in` are the limits and overrides, which may use the names too. A value that nothing uses is a slip."""
    given = read_let(let)
    used = table.names | names_in(also_in)
    for named in given:
        if named.name not in used:
            cure = suggestion(named.name, sorted(used)) or " Use it in a formula, or leave it out."
            raise InputError(f"--let {named.name}: no formula uses that name.{cure}")
    valued = table.with_values(given)
    for named in valued.ranges:
        # Quadrature never visits a range's ends, so a formula that fails there would pass unnoticed.
        for end in (named.low, named.high):
            replace(valued, source=f"{table.source} at {named.name} = {written(end)}").with_values(
                [NamedValue(named.name, end, end)]
            )
    return valued


def parse_table(
    rows: NestedCells, sense: Sense, source: str | None = None, values: tuple[NamedValue, ...] = ()
) -> GainTable:
    source = source or f"the {sense} table"
    if not isinstance(rows, Mapping) or not all(isinstance(row, Mapping) for row in rows.values()):
        raise InputError(f"{source} needs names: give it as {{class: {{action: {sense}}}}}.")
    classes = _labels(list(rows), "classes", MAX_CLASSES, source)
    named = dict.fromkeys(action for row in rows.values() for action in row)
    actions = _labels(list(named), "actions", MAX_ACTIONS, source)
    texts = []
    cells = []
    for name, row in rows.items():
        places = [f"{source}, class {quoted(name)}, action {quoted(action)}" for action in named]
        parsed = [_cell(row.get(action), place, values) for action, place in zip(named, places, strict=True)]
        texts.append(tuple(text for text, _ in parsed))
        cells.append(tuple(negated(cell) if sense == "loss" else cell for _, cell in parsed))
    return GainTable(classes, actions, tuple(cells), tuple(texts), sense, source, values)


def _labels(names: Sequence[object], plural: str, most: int, source: str) -> tuple[Label, ...]:
    labels = tuple(as_label(name) for name in names)
    if not 2 <= len(labels) <= most:
        raise InputError(f"{source} needs from 2 to {most} {plural}, and has {len(labels):,} ({listed(labels)}).")
    if len({str(label).strip() for label in labels}) < len(labels):
        raise InputError(f"{source}: two {plural} have the same name ({listed(labels)}). Give each its own.")
    return labels


def _cell(value: object, place: str, values: tuple[NamedValue, ...]) -> tuple[str, Formula]:
    if value is None or (isinstance(value, str) and not value.strip()):
        raise InputError(f"{place}: the cell is empty. Write 0 if the action is worth nothing there.")
    cell = _mean_formula(value, place, values) if isinstance(value, str) else exact(value, place)
    if not isinstance(cell, Fraction):
        return str(value).strip(), cell
    if abs(cell) > _LARGEST_GAIN:
        raise InputError(f"{place}: the number is beyond 1e100. Use a larger unit.")
    if 0 < abs(cell) * _LARGEST_GAIN < 1:
        raise InputError(f"{place}: the number is under 1e-100. Write 0, or use a smaller unit.")
    as_written = isinstance(value, str) and (names_in([value]) - {"min", "max"} or "^" in value or "**" in value)
    return str(value).strip() if as_written else written(cell), cell


def _mean_formula(text: str, place: str, values: tuple[NamedValue, ...]) -> Formula:
    formula = parse_formula(text, place, {value.name: value.low for value in values if not value.is_range})
    ranges = {value.name: value for value in values if value.is_range}
    try:
        return mean_over(formula, ranges) if ranges else formula
    except UndefinedError as error:
        raise InputError(f"{place}: {quoted(text)} has no mean: {error}. Narrow a range, or fix a value.") from None
