"""A SELECT built in steps, each of which names values that later ones read without computing them again."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace

from gainwise._base.errors import InputError, quoted
from gainwise._core.inputs import Reading
from gainwise._data.options import NO_OPTIONS, ReadOptions
from gainwise._export.sql.dialect import Dialect
from gainwise._export.sql.syntax import case

_NAME = re.compile(r"\bgw_[a-z]+_[0-9]+\b")
_TABLE_PART = re.compile(r'"((?:[^"]|"")+)"(?=\.|\Z)|`((?:[^`]|``)+)`(?=\.|\Z)|([^.]+)')
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"|`[^`]*`")
_ITEM = "gw_item"
_SMALLER = "Fit with fewer columns or a simpler model, or use decide, serve or gainwise.spark."


@dataclass(frozen=True)
class _Value:
    name: str
    expression: str
    step: int


@dataclass(frozen=True)
class _Array:
    name: str
    positions: dict[str, int] = field(default_factory=dict)  # of its texts


class Steps:
    def __init__(self, dialect: Dialect, reading: ReadOptions = NO_OPTIONS) -> None:
        self.dialect = dialect
        self.reading = reading
        self.closed_readings: Mapping[Reading, tuple[str, ...]] = {}  # as `RuleData` defines them
        self.estimates: dict[str, str] = {}  # the value of each by its name
        self._arrays: dict[tuple[str, int], _Array] = {}  # by expression and step
        self._values: dict[str, _Value] = {}
        self._by_expression: dict[str, str] = {}
        self._last_read: dict[str, int] = {}
        self._hints: Counter[str] = Counter()
        self._requirements: dict[str, None] = {}
        self._names: dict[str, str] = {}

    def column(self, name: str) -> str:
        self._claim(name)
        # Unqualified, SQLite would take an unknown name in double quotes for a string.
        return f"cases.{self.dialect.name(name)}"

    def let(self, hint: str, expression: str) -> str:
        """A name for the expression, which goes into the first step after those that it reads."""
        if expression in self._values:
            return expression
        if expression not in self._by_expression:
            step = self._step_for(expression)
            self._hints[hint] += 1
            name = self._by_expression[expression] = f"gw_{hint}_{self._hints[hint]}"
            self._values[name] = _Value(name, expression, step)
        return self._by_expression[expression]

    def read_with(self, read: Callable[[str], str], text: str, when: str) -> str:
        """`read(text)`, for use only where the condition holds.

        Texts that are read alike share an array, so that a long expression is written once for any number of them.
        """
        dialect = self.dialect
        if not dialect.has_arrays:
            return read(text)
        text = case([(when, text)])
        expression = case([(f"{_ITEM} IS NOT NULL", read(_ITEM))])
        if (key := (expression, self._step_for(text))) not in self._arrays:
            self._arrays[key] = _Array(self.let("items", dialect.mapped([text], _ITEM, expression)))
        array = self._arrays[key]
        return dialect.item(array.name, array.positions.setdefault(text, len(array.positions)))

    def require(self, condition: str) -> None:
        """Python refuses a case that fails this, so its action is NULL."""
        self._requirements[condition] = None

    @property
    def requirements(self) -> list[str]:
        return list(self._requirements)

    def select(self, result: str, table: str, alias: str, further: Iterable[tuple[str, str]] = ()) -> str:
        """The table's columns, the result under the alias, and then each further alias with its earlier value."""
        dialect = self.dialect
        result = self.let("action", dialect.sealed(result))
        source = self._table(table)
        added = {dialect.name(self._claim(name)): value for name, value in ((alias, result), *further)}
        for (expression, _), array in self._arrays.items():
            whole = dialect.mapped(list(array.positions), _ITEM, expression)
            self._values[array.name] = replace(self._values[array.name], expression=whole)

        def up_to(value: str, selected: str) -> str:
            last = self._values[value].step
            steps = ",\n".join(self._step(number, source) for number in range(1, last + 1))
            return f"WITH\n{steps}\nSELECT {selected}\nFROM gw_step{last}"

        if dialect.exclude:
            last = self._values[result].step
            working = ", ".join(name for name, value in self._values.items() if value.step <= last)
            named = ", ".join(f"{value} AS {name}" for name, value in added.items())
            sql = up_to(result, f"* {dialect.exclude} ({working}), {named}")
        else:
            named = ", ".join(f"({up_to(value, value)}) AS {name}" for name, value in added.items())
            sql = f"SELECT cases.*, {named}\nFROM {source} AS cases"
        # With two columns of one name, some engines would quietly hand the older one to whoever asks for the action.
        ones = ", ".join(f"1 AS {name}" for name in added)
        nulls = "".join(f" AND {name} IS NULL" for name in added)
        sql += (
            "\n-- Always true. It fails as ambiguous if the table has such a column: export with --action NAME."
            f"\nWHERE NOT EXISTS (SELECT 1 FROM {source} AS gw_old, (SELECT {ones}) AS gw_new WHERE 1 = 0{nulls})"
        )
        self._check(len(sql), dialect.most_characters, "characters of SQL")
        self._check(len(_QUOTED.sub("", sql)), dialect.most_code, "characters of SQL outside quotes")
        return sql

    def _claim(self, name: str) -> str:
        if (other := self._names.setdefault(self.dialect.as_compared(name), name)) != name:
            raise InputError(
                f"{self.dialect.title} would take {quoted(other)} and {quoted(name)} for one column, since it cannot "
                "tell such names apart. Give one a shorter or another name, and fit again."
            )
        return name

    def _step_for(self, expression: str) -> int:
        """The first step that can compute it. The values that it reads are kept until then."""
        reads = [self._values[name] for name in set(_NAME.findall(expression)) if name in self._values]
        step = 1 + max((value.step for value in reads), default=0)
        for value in reads:
            self._last_read[value.name] = max(step, self._last_read.get(value.name, 0))
        return step

    def _step(self, number: int, source: str) -> str:
        dialect = self.dialect
        values = self._values.values()
        new = [f"{value.expression} AS {value.name}" for value in values if value.step == number]
        kept = [value.name for value in values if value.step < number < self._last_read.get(value.name, 0)]
        self._check(len(new) + len(kept), dialect.most_values, "values in one step")
        earlier = f"gw_step{number - 1}"
        if dialect.exclude:
            kept = ["*"]
            origin = f"\n  FROM {source if number == 1 else earlier} AS cases"
        else:
            origin = "" if number == 1 else f"\n  FROM {earlier}"
        lines = ",\n  ".join([", ".join(kept), *new] if kept else new)
        return f"gw_step{number} AS (SELECT {lines}{origin}{dialect.fence})"

    def _table(self, table: str) -> str:
        parts = list(_TABLE_PART.finditer(table))
        if not parts or ".".join(part[0] for part in parts) != table:
            raise InputError(
                f"--table: cannot read {table!r}. Write NAME or SCHEMA.NAME, and double-quote a name that has a dot."
            )
        names = (part[3] or (part[1] or "").replace('""', '"') or part[2].replace("``", "`") for part in parts)
        return ".".join(map(self.dialect.name, names))

    def _check(self, needed: int, most: int, what: str) -> None:
        if needed > most:
            raise InputError(
                f"This is too large for {self.dialect.title}: it needs {needed:,} {what}, and the most is {most:,}. "
                + _SMALLER
            )
