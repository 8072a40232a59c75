"""Tables that are already in memory, as polars frames. What was passed in is never changed."""

import datetime
import numbers
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from gainwise._base.bounds import MAX_COLUMNS
from gainwise._base.errors import InputError, quoted
from gainwise._data.dates import with_offsets
from gainwise._data.distinct import spelled

_SORTS: dict[str, Any] = {
    "text": str,
    "true or false": bool | np.bool_,
    "a number": numbers.Real | Decimal,
    "a date": datetime.date,
    "a time of day": datetime.time,
    "a duration": datetime.timedelta,
}
_REFUSALS = (TypeError, ValueError, OverflowError, RuntimeError, pl.exceptions.PolarsError)


def as_frame(source: Any) -> pl.DataFrame:
    """A column of mixed or nested values is kept as it is, and refused only when it is read."""
    if isinstance(source, pl.DataFrame):
        return source
    if isinstance(source, pl.LazyFrame):
        return source.collect()
    if isinstance(source, pl.Series):
        return source.to_frame()
    if isinstance(source, Mapping) or (hasattr(source, "iloc") and source.ndim == 2):
        return _of_columns(list(source.items()))
    if isinstance(source, np.ndarray) and source.dtype.names:
        return _of_columns([(name, source[name]) for name in source.dtype.names])
    if isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        return _of_columns([(name, [row.get(name) for row in source]) for name in names])
    if hasattr(source, "__arrow_c_stream__") and not hasattr(source, "iloc"):
        return pl.DataFrame(source)
    refuse_a_model(source)
    raise InputError(
        f"The cases are a {type(source).__name__}, which has no named columns. "
        "Pass a polars or pandas frame, a dictionary of columns, a list of dictionaries or a path."
    )


def refuse_a_model(given: object) -> None:
    if any(callable(getattr(type(given), name, None)) for name in ("predict_proba", "predict")):
        raise InputError(
            f"A {type(given).__name__} is a model, and gainwise takes a model's outputs. Add its predict_proba on "
            "cases "
            'that it was not trained on as a column, and give fit that column: probability={"bad": "p_bad"}.'
        )


def as_series(values: Any, name: str) -> pl.Series:
    """One column from a list, a numpy array, or a polars or pandas Series."""
    series = _column(values, name)
    if series.dtype.is_nested() or series.dtype == pl.Object:
        row, complaint = oddity(series)
        raise InputError(f"{quoted(name)}{'' if row is None else f', row {row}'}: {complaint}", column=name)
    return series


def oddity(series: pl.Series) -> tuple[int | None, str]:
    """The first row that keeps a column from being read, and what is wrong with it."""
    first = None
    for row, value in enumerate(series.to_list() if series.dtype == pl.Object else series[:1_000].to_list()):
        if value is not None:
            sort = _sort_of(type(value))
            if sort is None:
                return row, f"the value is a {type(value).__name__}. Give one number, text or date for each case."
            if sort != (first := first or sort):
                return row, f"{quoted(value)} is {sort}, but an earlier value is {first}. Give the column one type."
    return None, "the values are not plain numbers, text or dates of one type. Convert them, or leave the column out."


def check_names(names: Sequence[str], table: str) -> None:
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{table} has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}. Keep those you need.")
    if len(set(names)) < len(names):
        twice = Counter(names).most_common(1)[0][0]
        raise InputError(f"{table}: two columns are named {quoted(twice)}. Rename or remove one.", column=twice)


def repeated_names(names: Sequence[str]) -> dict[int, int]:
    """The position of each column whose name an earlier one has, and that one's."""
    first: dict[str, int] = {}
    return {at: first[name] for at, name in enumerate(names) if first.setdefault(name, at) != at}


def check_twins(twins: Mapping[int, int], columns: Sequence[pl.Series], names: Sequence[str], table: str) -> None:
    """A column that stands twice with the same values, as after a join, is one column."""
    for later, first in twins.items():
        if not columns[later].equals(columns[first]):
            raise InputError(
                f"{table}: two columns are named {quoted(names[first])}, and they differ. Rename or remove one.",
                column=names[first],
            )


def _of_columns(columns: list[tuple[Any, Any]]) -> pl.DataFrame:
    names = [str(name) for name, _ in columns]
    check_names([*dict.fromkeys(names)], "The cases")
    one_case = all(values is None or _sort_of(type(values)) for _, values in columns)
    series = [_column([values] if one_case else values, str(name)) for name, values in columns]
    for other in series:
        if len(other) != len(series[0]):
            raise InputError(
                f"The column {quoted(series[0].name)} has {len(series[0]):,} values, but {quoted(other.name)} has "
                f"{len(other):,}. Give each column one value per case.",
                column=other.name,
            )
    check_twins(repeated_names(names), series, names, "The cases")
    return pl.DataFrame({column.name: column for column in series})


def _column(values: Any, name: str) -> pl.Series:
    if isinstance(values, pl.Series):
        return values.alias(name)
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise InputError(
            f"{quoted(name)} is a {type(values).__name__}. Give a list with a value per case.", column=name
        )
    if len(shape := getattr(values, "shape", (0,))) != 1:
        raise InputError(f"{quoted(name)} has the shape {shape}. Give one value per case.", column=name)
    if hasattr(values, "isna"):
        return _of_pandas(getattr(values, "array", values)).alias(name)
    if isinstance(values, np.ndarray) and not np.ma.isMaskedArray(values):
        if values.dtype.kind in "mM":
            return pl.Series(name, values.astype(f"{values.dtype.kind}8[us]"))
        if values.dtype.kind in "fiub" and values.itemsize <= 8:
            return pl.Series(name, values.astype(values.dtype.newbyteorder("="), copy=False))
    return _of_objects(values.tolist() if isinstance(values, np.ndarray) else list(values), name)


def _of_pandas(array: Any) -> pl.Series:
    dtype = array.dtype
    if dtype.name == "category":
        categories = _column(array.categories, "")
        odd = categories.dtype == pl.Object  # such as the intervals of pandas.cut
        texts = pl.Series(list(map(str, array.categories)), dtype=pl.String) if odd else spelled(categories)
        codes = pl.Series(array.codes).cast(pl.UInt32, strict=False)  # pandas writes -1 for missing
        return texts.cast(pl.Enum(texts.unique(maintain_order=True))).gather(codes)
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(array.__arrow_array__())
    if getattr(dtype, "tz", None) is not None:
        times = _column(array.tz_convert(None).to_numpy(), "").dt.replace_time_zone("UTC")
        if zone := getattr(dtype.tz, "key", None) or getattr(dtype.tz, "zone", None):
            return times.dt.convert_time_zone(zone)
        return with_offsets(times.dt.replace_time_zone(None), _column(array.tz_localize(None).to_numpy(), ""))
    if dtype.kind in "fiub" and hasattr(dtype, "numpy_dtype") and (gaps := array.isna()).any():
        filled = _column(array.to_numpy(dtype=dtype.numpy_dtype, na_value=0, copy=True), "")
        return filled.scatter(np.flatnonzero(gaps), None)
    if dtype.kind in "fiubmM":
        return _column(array.to_numpy(), "")
    return _of_objects(np.asarray(array, dtype=object).tolist(), "")


def _of_objects(values: list[Any], name: str) -> pl.Series:
    if values and isinstance(values[0], str):
        try:
            return pl.Series(name, values, dtype=pl.String)
        except _REFUSALS:
            pass  # there are gaps or other types, which the general route sorts out
    types = set(map(type, values)) - {type(None)}
    if not (len(types) == 1 and types <= {int, float, bool}):
        values = [
            None if _is_gap(value) else value.item() if isinstance(value, np.integer) else value for value in values
        ]
        types = set(map(type, values)) - {type(None)}
    sorts = set(map(_sort_of, types))
    try:
        if sorts == {"a number"} and types != {int}:
            # By way of text, a float32 0.7 stays 0.7.
            plain = (float(str(value)) if isinstance(value, np.float32) else value for value in values)
            return pl.Series(name, [None if value is None else float(value) for value in plain], dtype=pl.Float64)
        if sorts == {"true or false"}:
            return pl.Series(name, [None if value is None else bool(value) for value in values], dtype=pl.Boolean)
        if len(sorts) <= 1 and None not in sorts:
            return pl.Series(name, values, strict=sorts != {"a date"})
    except _REFUSALS:
        pass  # kept as objects, for `oddity` to explain if the column is ever read
    return pl.Series(name, values, dtype=pl.Object)


def _is_gap(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return type(value).__name__ in ("NAType", "NaTType")


def _sort_of(kind: type) -> str | None:
    return next((sort for sort, types in _SORTS.items() if issubclass(kind, types)), None)
