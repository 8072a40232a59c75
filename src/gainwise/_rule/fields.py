"""From a case that is given as a mapping, such as a request's JSON, to typed values.

Each value is read on its own, so the cases that are decided together cannot change each other's meaning.
No complaint repeats a value, since callers log the errors that they get.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from gainwise._base.errors import InputError, quoted
from gainwise._core.inputs import Input, InputKind, merged_inputs
from gainwise._data.frames import refuse_a_model
from gainwise._data.numerals import cell_readings
from gainwise._data.options import NO_OPTIONS, ReadOptions
from gainwise._data.problems import CaseProblem
from gainwise._data.spellings import ANY_MISSING, PLAIN_NUMBER, TRUTH_VALUES, category_key
from gainwise._rule.data import RuleData


@dataclass(frozen=True)
class Unreadable:
    """In place of a value, where an override or --otherwise may yet give the case an action."""

    complaint: str


Value: TypeAlias = float | bool | str | Unreadable | None
Row: TypeAlias = list[Value]

_MOST_FAULTS = 20
_PLAIN_NUMBER = re.compile(PLAIN_NUMBER)


@dataclass(frozen=True)
class Fault:
    complaint: str
    position: int | None = None  # the case's, in the request
    field: str | None = None


class FaultyRequestError(InputError):
    def __init__(self, *faults: Fault) -> None:
        super().__init__(faults[0].complaint, column=faults[0].field)
        self.faults = faults


@dataclass(frozen=True)
class Field(Input):
    """An input, as a request gives it."""

    reading: ReadOptions = NO_OPTIONS
    forgiving: bool = False  # a bad value need not fail the request

    def read(self, case: dict[str, Any]) -> Value:
        """A number that is not plainly written is left as text, for `read_rows` to read with the others."""
        given = case[self.name] if self.name in case else self._under_another_spelling(case)
        try:
            return self._value_of(given)
        except InputError as error:
            if not self.forgiving:
                raise
            return Unreadable(str(error))

    def _value_of(self, given: Any) -> Value:
        if self.reading.missing and self._is_named_missing(given):
            given = None
        if isinstance(given, str) and self.kind != "text":
            if (key := category_key(given)) in ANY_MISSING:
                given = None
            elif self.kind == "number" and not _PLAIN_NUMBER.match(key):
                return _text(given)
        value = None if given is None else _READERS[self.kind](given)
        if value is None and self.needed_for:
            raise InputError(f"the value is missing, and {self.needed_for} needs it.")
        return value

    def series(self, values: Sequence[Value]) -> pl.Series:
        if self.forgiving:
            values = [None if isinstance(value, Unreadable) else value for value in values]
        return pl.Series(self.name, values, dtype=_TYPES[self.kind])

    def problems(self, values: Sequence[Value]) -> Iterator[CaseProblem]:
        for found in (
            dict.fromkeys(value for value in values if isinstance(value, Unreadable)) if self.forgiving else ()
        ):
            cause, _, cure = found.complaint.partition(". ")
            yield CaseProblem(self.name, np.array([value == found for value in values]), cause.removesuffix("."), cure)

    def _is_named_missing(self, given: Any) -> bool:
        key = category_key(str(given))
        words = [*map(category_key, self.reading.missing)]
        numbers = map(float, filter(_PLAIN_NUMBER.match, words))
        return key in words or bool(_PLAIN_NUMBER.match(key) and float(key) in numbers)

    def _under_another_spelling(self, case: dict[str, Any]) -> Any:
        alike = [name for name in case if category_key(name) == category_key(self.name)]
        if self.optional and not alike:
            return None
        if len(alike) != 1:
            cure = "Add it." if self.needed_for else "Add it, with null for a value that is not known."
            raise InputError(f"the rule needs a field of this name. {cure}")
        return case[alike[0]]


def fields_of(rule: RuleData, draw: str | None, reading: ReadOptions = NO_OPTIONS) -> tuple[Field, ...]:
    inputs = merged_inputs([*rule.inputs, *([] if draw is None else [Input(draw, needed_for="the draw")])])
    # A condition that names "yes" must see that word, and not the truth value that the model reads it as.
    inputs = tuple(
        replace(x, kind="text") if x.kind == "boolean" and any(r.values for r in x.readings) else x for x in inputs
    )
    forgiving = rule.otherwise is not None or bool(rule.policy.limits.overrides)
    return tuple(
        Field(**vars(column), reading=reading, forgiving=forgiving and column.name != draw) for column in inputs
    )


def parse(body: bytes) -> Any:
    try:
        return json.loads(body, object_pairs_hook=_object)
    except FaultyRequestError:
        raise
    except (ValueError, RecursionError) as error:
        place = f" (line {error.lineno}, column {error.colno})" if isinstance(error, json.JSONDecodeError) else ""
        complaint = f"the body cannot be read as JSON{place}. Send a case as an object, or a list of them."
        raise FaultyRequestError(Fault(complaint)) from None


def plain_values(case: Any) -> dict[str, Any]:
    """A mapping or a pandas row, with numpy's and pandas' own types as Python's."""
    if not hasattr(case, "items"):
        refuse_a_model(case)
        raise InputError(
            f"A case is a mapping from column to value, not a {type(case).__name__}. For many, use decide."
        )

    def plain(value: Any) -> Any:
        value = value.item() if isinstance(value, np.generic) else value
        if type(value).__name__ in ("NAType", "NaTType"):
            return None
        if isinstance(value, tuple | np.ndarray | pl.Series):
            return [*value]
        return value if isinstance(value, str | int | float | list | dict | None) else str(value)

    return {str(name): plain(value) for name, value in case.items()}


def read_rows(cases: Iterable[Any], fields: Sequence[Field]) -> list[Row]:
    rows = []
    faults = []
    for position, case in enumerate(cases):
        row: Row = [None] * len(fields)
        if not isinstance(case, dict):
            faults.append(Fault("a case must be a JSON object, keyed by column.", position))
        for at, field in enumerate(fields if isinstance(case, dict) else ()):
            try:
                row[at] = field.read(case)
            except InputError as error:
                faults.append(Fault(str(error), position, field.name))
        if len(faults) >= _MOST_FAULTS:
            break
        rows.append(row)
    if faults := [*faults, *islice(_read_written(rows, fields), _MOST_FAULTS)]:
        raise FaultyRequestError(*sorted(faults, key=lambda fault: fault.position or 0)[:_MOST_FAULTS])
    return rows


def _read_written(rows: list[Row], fields: Sequence[Field]) -> Iterator[Fault]:
    """Turn text such as $1,234.50 or >4 into numbers, as a file's cells are. One call of polars serves all."""
    numeric = [at for at, field in enumerate(fields) if field.kind == "number"]
    spots = [(position, at) for position, row in enumerate(rows) for at in numeric if isinstance(row[at], str)]
    texts = [str(rows[position][at]) for position, at in spots]
    readings = cell_readings(pl.Series(texts)).iter_rows(named=True) if texts else ()
    for (position, at), text, by_mark in zip(spots, texts, readings, strict=True):
        try:
            rows[position][at] = _number(_reading_of(text, by_mark, fields[at].reading.decimal))
        except InputError as error:
            if fields[at].forgiving:
                rows[position][at] = Unreadable(str(error))
            else:
                yield Fault(str(error), position, fields[at].name)


def _reading_of(text: str, by_mark: dict[str, float | None], decimal: str | None) -> float:
    """The rule's own decimal mark only settles a doubt, as in a file."""
    values = [value for value in by_mark.values() if value is not None]
    if not values:
        raise InputError("the value is not a number. Write it like 1234.5, with no unit.")
    if len(set(values)) > 1 and "," in text:
        if decimal is not None and (fitted := by_mark[decimal]) is not None:
            return fitted
        raise InputError("nothing shows whether the comma marks decimals or thousands. Write the value like 1234.5.")
    return values[0]


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        twice = Counter(name for name, _ in pairs).most_common(1)[0][0]
        raise FaultyRequestError(Fault(f"one object names {quoted(twice)} twice. Give it once."))
    return found


def _number(given: Any) -> float | None:
    if isinstance(given, list | dict):
        raise InputError("the value must be a number.")
    try:
        value = float(given)
    except OverflowError:
        value = math.inf
    if math.isinf(value):
        raise InputError("the value is infinite, or too large. Correct it.")
    return None if math.isnan(value) else value


def _boolean(given: Any) -> bool | None:
    key = "[]" if isinstance(given, list | dict) else category_key(str(given))
    if key not in TRUTH_VALUES and key not in ANY_MISSING:
        raise InputError("the value must be true or false.")
    return bool(TRUTH_VALUES[key]) if key in TRUTH_VALUES else None


def _text(given: Any) -> str:
    if isinstance(given, list | dict):
        raise InputError("the value must be text, not a list or an object.")
    if not isinstance(given, str):
        return json.dumps(given)
    try:
        given.encode()
    except UnicodeEncodeError:
        raise InputError("the text is not valid Unicode.") from None
    return given


_READERS: dict[InputKind, Callable[[Any], Value]] = {"number": _number, "boolean": _boolean, "text": _text}
_TYPES: dict[InputKind, type[pl.DataType]] = {"number": pl.Float64, "boolean": pl.Boolean, "text": pl.String}
