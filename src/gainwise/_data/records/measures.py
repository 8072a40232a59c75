"""What is measured of a unit: each measure's share from one record, and its value once all are merged."""

import operator
import re
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from gainwise._base.arrays import BoolVector
from gainwise._base.errors import InputError, quoted
from gainwise._data.cases import Cases
from gainwise._data.records.partials import Partial
from gainwise._data.spellings import BLANKS, MISSING, TRUTH_VALUES, category_key

# A tally adds up whole numbers that a log reader made, and is not on offer to users.
Kind: TypeAlias = Literal["tally", "count", "sum", "mean", "min", "max", "distinct", "commonest", "keep"]

BY_VALUE: tuple[Kind, ...] = ("distinct", "commonest", "keep")
_TESTS = {
    "=": ("", operator.eq),
    "!=": ("not_", operator.ne),
    "<": ("under_", operator.lt),
    "<=": ("at_most_", operator.le),
    ">": ("over_", operator.gt),
    ">=": ("at_least_", operator.ge),
}
_CONDITION = re.compile(r"(.+?)\s*(==|!=|<=|>=|=|<|>)\s*(.*)", re.DOTALL)


@dataclass(frozen=True)
class Measure:
    kind: Kind
    column: str
    test: str | None = None  # of a count; without one, the column holds true or false
    value: str = ""

    @property
    def name(self) -> str:
        if self.kind in ("tally", "keep", "commonest"):
            return self.column
        condition = f"_{_TESTS[self.test][0]}{self.value or 'missing'}" if self.test else ""
        return f"{self.kind}_{self.column}{condition}"

    def shares(self, cases: Cases) -> dict[str, pl.Series]:
        """Columns for a `Partial` of single records."""
        if self.kind in BY_VALUE:
            return {}
        if self.kind == "tally":
            return {f"sum {self.name}": cases.frame[self.column].cast(pl.Int64)}
        if self.kind == "count":
            return {f"sum {self.name}": pl.Series(self._holds(cases)).cast(pl.Int64)}
        numbers = pl.Series(cases.numbers(self.column), nan_to_null=True)
        if self.kind in ("min", "max"):
            return {f"{self.kind} {self.name}": numbers}
        return {f"sum {self.name}": numbers, f"sum-known {self.name}": numbers.is_not_null().cast(pl.Int64)}

    def result(self, partial: Partial) -> pl.Series:
        units = partial.units
        if self.kind in BY_VALUE:
            return self._from_values(partial.values[self.column], units.height)
        if self.kind in ("min", "max"):
            return units[f"{self.kind} {self.name}"]
        if self.kind in ("tally", "count"):
            return units[f"sum {self.name}"]
        total = pl.col(f"sum {self.name}")
        known = pl.col(f"sum-known {self.name}")
        return units.select(pl.when(known > 0).then(total / known if self.kind == "mean" else total)).to_series()

    def _from_values(self, values: pl.DataFrame, units: int) -> pl.Series:
        if self.kind == "distinct":
            return pl.Series(np.bincount(values["unit"].to_numpy(), minlength=units))
        first = values.sort("records", "value", descending=[True, False]).unique("unit", keep="first")
        every = pl.DataFrame({"unit": np.arange(units)})
        return every.join(first, on="unit", how="left", maintain_order="left")["value"]

    def _holds(self, cases: Cases) -> BoolVector:
        """A missing value meets no condition but `column=`."""
        if self.test is None:
            return np.equal(cases.booleans(self.column), 1)
        if self.test not in ("=", "!="):
            compare = _TESTS[self.test][1]
            return np.asarray(compare(cases.numbers(self.column), float(self.value)))
        distinct = cases.distinct(self.column)
        wanted = _comparable(self.value)
        keys = [_comparable(text or "") for text in distinct.spellings]
        holds = [(key == wanted) == (self.test == "=") and (key is not None or wanted is None) for key in keys]
        return np.array(holds, dtype=bool)[distinct.codes]


def read_condition(text: str, columns: list[str]) -> Measure:
    """`status=failed`, `amount>100`, or the name of a true-or-false column."""
    match = None if text in columns else _CONDITION.fullmatch(text.strip())
    if match is None:
        return Measure("count", text)
    column = match[1]
    test = match[2].replace("==", "=")
    value = match[3]
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        value = value[1:-1]
    if test not in ("=", "!=") and _number(value) is None:
        raise InputError(f"--count: {quoted(text)} needs a number after {test}. Write it like amount{test}100.")
    return Measure("count", column, test, value)


def values_of(cases: Cases, column: str, weights: pl.Series, *, verbatim: bool) -> pl.DataFrame:
    """Each record's value, for a `Partial` of single records. Missing ones are left out."""
    series = plain(cases.series(column))
    known = series.is_not_null()
    if series.dtype == pl.String and not verbatim:
        series = evenly_spaced(series)
        known &= ~series.str.to_lowercase().is_in(list(MISSING))
    rows = np.flatnonzero(known.to_numpy())
    return pl.DataFrame({"unit": rows, "value": series.gather(rows), "records": weights.gather(rows)})


def evenly_spaced(texts: pl.Series) -> pl.Series:
    """Without outer spaces, and with ordinary spaces for no-break ones."""
    return texts.str.strip_chars(BLANKS).str.replace_all("\N{NO-BREAK SPACE}", " ", literal=True)


def plain(series: pl.Series) -> pl.Series:
    """In a type that is the same in every chunk, and has one way to be missing."""
    if series.dtype in (pl.Categorical, pl.Enum, pl.Null):
        return series.cast(pl.String)
    return series.fill_nan(None) if series.dtype.is_float() else series


def _comparable(text: str) -> str | float | None:
    """So that 1, 1.0 and true are one value, whichever a file or a frame happens to hold."""
    key = category_key(text)
    if key in MISSING:
        return None
    if key in ("true", "false"):
        return TRUTH_VALUES[key]
    if key.isascii() and key.isdigit() and len(key) > 15:
        return key  # an identifier, which a float would round
    number = _number(key)
    return key if number is None else number


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if np.isfinite(number) else None
