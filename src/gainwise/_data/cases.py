"""Rows of a table, and their columns read as numbers, categories, labels or times."""

import re
from collections.abc import Iterable, Sequence
from copy import copy
from itertools import pairwise
from typing import Self

import numpy as np
import polars as pl

from gainwise._base.arrays import BoolVector, FloatVector, IntVector, Rows, blocks
from gainwise._base.errors import InputError, joined_errors, listed, quoted, suggestion
from gainwise._base.notes import note
from gainwise._base.refusals import refuse
from gainwise._base.text import file_name, name_key
from gainwise._base.threads import in_threads
from gainwise._core.labels import LabelIndex
from gainwise._data.conventions import Conventions
from gainwise._data.dates import MONTHS, iso_times, time_readings
from gainwise._data.distinct import Distinct, distinct_of, nameless, spelled
from gainwise._data.frames import oddity
from gainwise._data.kinds import Census, Kind, is_missing, is_word, kind_of_type, opens_with_words, take_census
from gainwise._data.numerals import BOUND, CURRENCY, GLANCE, cell_readings, plain_numbers, read_numbers
from gainwise._data.problems import CaseProblem
from gainwise._data.spellings import ANY_MISSING, NUMBER_WORDS, TRUTH_VALUES, category_key

# A zero before another digit, or an x that masks digits, marks a code such as the zip code 010xx.
_WITH_UNIT = re.compile(r"\s*[-+]?(?!0[0-9])[0-9][0-9.,]* ?(?![xX]{2})([^\W\d_]{1,6}|°[CF]?)\s*")
_MONTH = rf"(?:(?:{'|'.join(MONTHS)})[a-z]{{0,6}}|q[1-4])"
_PERIOD = re.compile(rf"(?i){_MONTH}[-/.' ]*[0-9]{{2,4}}|[0-9]{{1,4}}[-/. ]*{_MONTH}|[01]?[0-9][-/](?:19|20)[0-9]{{2}}")


class Cases:
    """Rows of one table. `frame` holds the values as they were given, to be passed through."""

    def __init__(
        self,
        frame: pl.DataFrame,
        name: str,
        *,
        start: int = 0,
        first_row: int = 0,
        row_numbers: range | IntVector | None = None,
        conventions: Conventions | None = None,
    ) -> None:
        self.frame = frame
        self.name = name
        self.columns = frame.columns
        self.start = start  # how many cases of the table come before these
        first = first_row + start
        self._row_numbers = range(first, first + frame.height) if row_numbers is None else row_numbers
        self.conventions = conventions or Conventions(name, [frame].copy)
        self._distinct: dict[str, Distinct] = {}
        self._plain: dict[str, pl.Series] = {}
        self._ranges: dict[str, tuple[float, float]] = {}
        self._problems: list[CaseProblem] | None = None

    def __len__(self) -> int:
        return self.frame.height

    def find(self, column: str) -> str:
        """The table's own spelling of a column's name. Every method below accepts any spelling."""
        if self.conventions.renamed:
            column = self.conventions.renamed.get(name_key(str(column)), column)
        return find_column(column, self.columns, self.name, self.conventions.head, self.conventions.other_sheets)

    def slice(self, start: int, length: int) -> "Cases":
        return self._like(self.frame.slice(start, length), self._row_numbers[start : start + length], start)

    def with_empty(self, columns: Sequence[str]) -> "Cases":
        """With an empty column for each of these that it lacks."""
        if not (absent := absent_from(self.columns, columns)):
            return self
        empty = (pl.Series(name, [], dtype=pl.Null).extend_constant(None, len(self)) for name in absent)
        return self._like(pl.DataFrame([*self.frame, *empty]), self._row_numbers)

    def take(self, rows: Rows) -> "Cases":
        """Chosen rows. They are read as the whole table is, and errors give their true row numbers."""
        positions = np.arange(len(self))[rows] if len(self) else np.arange(0)
        frame = self.frame[positions]
        # Gathered text would keep the whole chunk's memory alive, so it is copied.
        frame = pl.DataFrame({one.name: nameless(one) + "" if one.dtype == pl.String else one for one in frame})
        return self._like(frame, as_array(self._row_numbers)[positions])

    @staticmethod
    def joined(parts: Sequence["Cases"]) -> "Cases":
        """One or more parts of one table, end to end."""
        frame = pl.concat([part.frame for part in parts], rechunk=False)
        numbers = [part._row_numbers for part in parts]
        runs = [some for some in numbers if isinstance(some, range)]
        if len(runs) == len(parts) and all(one.stop == two.start for one, two in pairwise(runs)):
            return parts[0]._like(frame, range(runs[0].start, runs[-1].stop))
        return parts[0]._like(frame, np.concatenate([as_array(some) for some in numbers]))

    def row_number(self, row: int) -> int:
        """The number by which the user knows a row: as a spreadsheet shows a file, or from 0 in a frame."""
        numbers = self._row_numbers
        return numbers.start + row if isinstance(numbers, range) else int(numbers[row])

    def error(self, column: str | None, row: int | None, complaint: str) -> InputError:
        place = self.name + ("" if column is None else f", column {quoted(column)}")
        place += "" if row is None else f", row {self.row_number(row)}"
        return InputError(f"{place}: {complaint}", column=column)

    def joined_errors(self, errors: Sequence[InputError]) -> InputError:
        return joined_errors(errors)

    def noting(self, problems: list[CaseProblem]) -> Self:
        """The same cases. A value that cannot be read is missing and joins `problems`, where it would be an error."""
        cases = copy(self)
        cases._problems = problems
        return cases

    def reject(self, problem: CaseProblem) -> None:
        if not problem.rows.any():
            return
        if self._problems is None:
            row = int(problem.rows.argmax())
            raise self.error(problem.column, row, problem.complaint(row))
        self._problems.append(problem)

    def kind(self, column: str) -> Kind:
        """What the column holds, judged on all of these rows."""
        if declared := self.declared_kind(column):
            return declared
        series = self.series(column)
        few = opens_with_words(series) and 2 * series.head(GLANCE).n_unique() < GLANCE
        spellings = self.distinct(column).spellings if few else ()
        words = few and all(is_word(text) or category_key(text or "") in ANY_MISSING for text in spellings)
        if (kind := "text" if words else self.census(column).kind) == "text":
            self.remark_on_categories(column)
        return kind

    def declared_kind(self, column: str) -> Kind | None:
        """The kind that the column's type or --as-text gives it, whatever its values."""
        series = self.series(column)
        named = self.conventions.options.as_text
        return "text" if name_key(self.find(column)) in map(name_key, named) else kind_of_type(series.dtype)

    def census(self, column: str) -> Census:
        series = self.series(column)
        return take_census(series, None if opens_with_words(series) else self._plain_numbers(self.find(column), series))

    def numbers(self, column: str, *, needed_for: str | None = None) -> FloatVector:
        """Finite numbers, with NaN where missing. With `needed_for`, a missing one is an error."""
        series = self.number_series(column)
        if series.dtype in (pl.Float32, pl.Float16) or series.dtype.is_decimal():
            series = series.cast(pl.String)  # widened directly, 0.7 would fall short of the 0.7 in a file
        values: FloatVector = (series if series.dtype == pl.Float64 else series.cast(pl.Float64)).to_numpy()
        # A block at a time, the second pass finds the values in the cache.
        ends = np.array([(values[part].min(), values[part].max()) for part in blocks(len(values), 65_536)])
        if not np.isfinite(ends).all():
            if (infinite := np.isinf(values)).any():
                cure = "Put a finite number in its place. For a logit, -30 or 30 will do."
                self.reject(CaseProblem(column, infinite, "the value is infinite", cure))
                values = np.where(infinite, np.nan, values)
            if needed_for:
                self.reject(gap(column, np.isnan(values), needed_for))
            ends = values
        self._ranges[column] = (
            float(np.fmin.reduce(ends, None, initial=np.nan)),
            float(np.fmax.reduce(ends, None, initial=np.nan)),
        )
        return values

    def number_range(self, column: str) -> tuple[float, float]:
        """The least and the greatest number, or NaN twice if there is none."""
        if column not in self._ranges:
            self.numbers(column)
        return self._ranges[column]

    def number_series(self, column: str) -> pl.Series:
        """The numbers in their own type, so that integers stay exact."""
        name = self.find(column)
        series = self.conventions.labels.as_codes(name, self.series(name))
        if series.dtype.is_numeric() or series.dtype in (pl.Boolean, pl.Null):
            return series
        text = spelled(series)
        if series.dtype.is_temporal():
            held = "durations" if series.dtype == pl.Duration else "dates or times"
            raise self.error(name, None, f"it holds {held}, where numbers are needed. Convert them, to days, say.")
        values = plain = self._plain_numbers(name, text)
        if plain.dtype.is_float():
            mark = self.conventions.decimal_mark(name) if _has_marks(text) else "."
            values = read_numbers(text, plain, mark)
        if plain.null_count() == text.null_count() == values.null_count():
            return values
        unread = (values.is_null() & text.is_not_null()).arg_true()
        strays = np.zeros(len(self), dtype=bool)
        strays[unread.filter(~is_missing(text.gather(unread))).to_numpy()] = True
        self.reject(
            CaseProblem(column, strays, "the value is not a number", detail=lambda row: _not_a_number(text[row], name))
        )
        self._remark_on_numbers(name, text.filter(plain.is_null() & values.is_not_null()).unique().sort())
        return values

    def booleans(self, column: str) -> FloatVector:
        """1 for true, 0 for false, NaN where missing."""
        distinct = self.distinct(column)
        keys = [category_key(text or "") for text in distinct.spellings]
        if any(wrong := [key not in TRUTH_VALUES and key not in ANY_MISSING for key in keys]):

            def detail(row: int) -> str:
                text = distinct.spellings[distinct.codes[row]]
                return f"{quoted(text)} is not true or false. Correct it or leave it empty."

            self.reject(
                CaseProblem(column, np.array(wrong)[distinct.codes], "the value is not true or false", detail=detail)
            )
        return np.array([TRUTH_VALUES.get(key, np.nan) for key in keys], dtype=np.float64).take(distinct.codes)

    def distinct(self, column: str) -> Distinct:
        column = self.find(column)
        if column not in self._distinct:
            self._distinct[column] = distinct_of(self.conventions.labels.as_text(column, self.series(column)))
        return self._distinct[column]

    def prefetch(self, columns: Iterable[str]) -> None:
        """Find the categories of these text columns side by side, since that takes most of the time to read them."""
        wanted = [name for name in map(self.find, columns) if self.frame[name].dtype == pl.String]
        list(in_threads(self.distinct, wanted, size=len(self) // 10))

    def labels(self, column: str, index: LabelIndex, *, needed_for: str | None = None) -> IntVector:
        """Each row's position among the classes or actions, with -1 where missing."""
        distinct = self.distinct(column)
        positions = []
        for text in distinct.spellings:
            found = None if text is None else index.get(text)
            positions.append(found if found is not None else -1 if category_key(text or "") in ANY_MISSING else -2)
        result = np.array(positions, dtype=np.int16).take(distinct.codes)
        if -2 in positions:
            row = int((result == -2).argmax())
            raise self.error(column, row, index.complaint(distinct.spellings[distinct.codes[row]]))
        if needed_for and -1 in positions:
            self.reject(gap(column, result == -1, needed_for))
        return result

    def times(self, column: str, *, needed_for: str | None = None, local: bool = False) -> pl.Series:
        """A Datetime series in microseconds, null where missing. Times with a zone are in UTC, or `local` in that."""
        series = self.series(column)
        if series.dtype in (pl.Date, pl.Datetime):
            series = series.dt.replace_time_zone(None) if local and series.dtype == pl.Datetime else series
            times = series.cast(pl.Datetime("us"))
        elif (quick := iso_times(text := spelled(series))) is not None:
            times = quick
        else:
            times = self._written_times(self.find(column), text, local)
        if needed_for and times.has_nulls():
            raise self.error(column, times.is_null().arg_true()[0], f"the time is missing, and {needed_for} needs it.")
        return times

    def _written_times(self, name: str, text: pl.Series, local: bool) -> pl.Series:
        spellings = text.drop_nulls().unique()
        readings = time_readings(spellings, local=local)
        sure = all(other.equals(readings["dmy"]) for other in readings)
        order = "dmy" if sure else self.conventions.date_order(name)
        times = text.replace_strict(spellings, readings[order], default=None, return_dtype=pl.Datetime("us"))
        if times.null_count() > text.null_count() and (stray := times.is_null() & ~is_missing(text)).any():
            row = stray.arg_true()[0]
            if any(time_readings(text.slice(row, 1)).row(0)):
                raise self.error(name, row, f"{quoted(text[row])} breaks the column's {order} order. Correct it.")
            cause = "a number, whose unit of time is unknown" if text[row].strip().isdigit() else "not a date"
            raise self.error(name, row, f"{quoted(text[row])} is {cause}. Write it like 2024-01-31 14:05.")
        return times

    def series(self, column: str) -> pl.Series:
        """The column's values, with null for what --missing names."""
        series = nameless(self.frame.get_column(name := self.find(column)))
        if series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
            raise self.error(name, *oddity(series))
        return self.conventions.without_missing(series)

    def _plain_numbers(self, name: str, text: pl.Series) -> pl.Series:
        if name not in self._plain:
            self._plain[name] = plain_numbers(text)
        return self._plain[name]

    def _like(self, frame: pl.DataFrame, row_numbers: range | IntVector, skipped: int = 0) -> "Cases":
        start = self.start + skipped
        return Cases(frame, self.name, start=start, row_numbers=row_numbers, conventions=self.conventions)

    def remark_on_categories(self, column: str) -> None:
        first = set(spelled(self.series(column).head(GLANCE)).drop_nulls())
        first = {text.strip() for text in first if category_key(text) not in ANY_MISSING}
        units = {match and match[1] for match in map(_WITH_UNIT.fullmatch, first)}
        read = f"The values of {quoted(column)} are read as"
        if first and all(map(_PERIOD.fullmatch, first)):
            note(f"{read} categories, so a later period will be unknown. If they are dates, write them like 2024-01.")
        elif len(first) > 10 and len(units) == 1 and None not in units:
            unit = quoted(units.pop())
            note(f"{read} categories. If they are numbers in the unit {unit}, move that to the column's name.")

    def _remark_on_numbers(self, name: str, spellings: pl.Series) -> None:
        place = f"{file_name(self.name)}, column {quoted(name)}"
        if len(signs := spellings.str.extract(f"({CURRENCY})").drop_nulls().unique().sort()) > 1:
            refuse(f"{place} mixes currencies ({listed(signs)}). Convert the amounts to one.", "currency", [name])
        if len(bounds := spellings.filter(spellings.str.contains(BOUND))):
            value = cell_readings(bounds[:1])[self.conventions.decimal_mark(name)][0]
            note(f"{place}: censored numbers keep their order, so {quoted(bounds[0])} is read as {value:.7g}.")
        truths = spellings.str.strip_chars().str.to_lowercase().is_in(list(NUMBER_WORDS))
        if truths.any() and self.conventions.census(name).kind != "boolean":
            note(f"{place} has true or false among other numbers. They are read as 1 and 0.")


def find_column(
    wanted: str, columns: list[str], table: str, head: Sequence[Sequence[str]] = (), other_sheets: Sequence[str] = ()
) -> str:
    if not isinstance(wanted, str | int):
        kind = type(wanted).__name__
        raise InputError(f"A column of {table} is needed by name, not as a {kind}. Add it to the cases.")
    if wanted in columns:
        return wanted
    alike = [name for name in columns if name_key(name) == name_key(str(wanted))]
    if len(alike) == 1:
        return alike[0]
    if alike:
        raise InputError(f"{table}: {quoted(wanted)} could be {listed(map(quoted, alike))}. Rename one.", column=wanted)
    cure = suggestion(wanted, columns)
    rows = [number for number, row in enumerate(head, start=1) if name_key(str(wanted)) in map(name_key, row)]
    # A data dictionary has the columns' names down its first column.
    if other_sheets and not any(name_key(str(wanted)) in map(name_key, row[1:]) for row in head):
        cure += f" If the cases are on another sheet ({listed(other_sheets)}), add --sheet NAME."
    elif len(rows) == 1:
        cure = f" Row {rows[0]} has that name: if it holds the column names, add --header-row {rows[0]}."
    elif head and any(name.lstrip("-").replace(".", "").isdigit() for name in columns):
        cure += " If those are a case's values, add --no-header."
    elif head and len(columns) == 1:
        cure += " If that is several names, add --separator."
    raise InputError(f"{table} has no column {quoted(wanted)}. Its columns are {listed(columns)}.{cure}", column=wanted)


def absent_from(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    unmatched = [name for name in wanted if name not in names]
    keys = set(map(name_key, names)) if unmatched else set()
    return [name for name in unmatched if name_key(name) not in keys]


def gap(column: str, rows: BoolVector, needed_for: str) -> CaseProblem:
    return CaseProblem(column, rows, f"the value is missing, and {needed_for} needs it")


def as_array(numbers: range | IntVector) -> IntVector:
    return np.arange(numbers.start, numbers.stop) if isinstance(numbers, range) else numbers


def _has_marks(text: pl.Series) -> bool:
    return any("." in value for value in text.head(GLANCE).to_list() if value) or text.str.contains("[.,]").any()


def _not_a_number(text: str, column: str) -> str:
    if any(value is not None for value in cell_readings(pl.Series([text])).row(0)):
        return f"{quoted(text)} has another decimal mark than the column is read with. Correct it, or check --decimal."
    return (
        f"{quoted(text)} is not a number. Correct it or leave it empty. If it means unknown, add --missing "
        f"{quoted(text.strip())}; to learn from the column as categories, fit with --as-text {quoted(column)}."
    )
