"""The one data frame in an .rds or .RData file, through rdata. Nothing in it is run."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from gainwise._base.errors import InputError, quoted
from gainwise._data.files import File
from gainwise._data.frames import as_frame, as_series
from gainwise._data.layout import Part
from gainwise._data.statistics import explaining
from gainwise._data.value_labels import ValueLabels

_SECONDS = {"secs": 1, "mins": 60, "hours": 3_600, "days": 86_400, "weeks": 604_800}
# These classes leave a vector's values as they are stored.
_PLAIN = {"AsIs", "units", "labelled", "haven_labelled", "haven_labelled_spss", "vctrs_vctr", "numeric", "double"}
_PLAIN |= {"integer", "character", "logical", "list"}
_NO_INTEGER = np.iinfo(np.int64).min


@dataclass(frozen=True)
class _Classed:
    """An object as it is stored, and the attributes that say what it means."""

    value: Any
    attributes: Mapping[str, Any]

    @property
    def classes(self) -> list[str]:
        return [*map(str, self.attributes["class"])]


class _EveryClass(dict[str, Any]):
    """For a class that it does not know, rdata would warn and give the stored numbers, which may mean anything."""

    def get(self, key: str, default: Any = None) -> Any:
        return super().get(key, _Classed)


class RData:
    def __init__(self, file: File) -> None:
        self._name = file.name
        with explaining(file), file.opened() as stream:
            import rdata

            factors = {name: rdata.conversion.DEFAULT_CLASS_MAP[name] for name in ("factor", "ordered")}
            read = getattr(rdata, f"read_{file.format}")
            held = read(
                stream, default_encoding=file.options.encoding or "utf-8", constructor_dict=_EveryClass(factors)
            )
        objects = held.values() if file.format == "rda" else [held]
        frames = [found.value for found in objects if isinstance(found, _Classed) and "data.frame" in found.classes]
        if len(frames) != 1 or not isinstance(frames[0], Mapping):
            raise InputError(f"{file.name} holds {len(frames)} data frames. Save just one, with saveRDS(cases, path).")
        columns = {str(name): column for name, column in frames[0].items()}
        self._frame = as_frame({name: self._column(name, column) for name, column in columns.items()})
        named = {name: x.attributes.get("labels") for name, x in columns.items() if isinstance(x, _Classed)}
        self.labels = ValueLabels({name: _by_code(labels) for name, labels in named.items() if labels is not None})
        self.labels.see(self._frame)
        self.labels.settle(file.name)

    def parts(self, columns: Sequence[str] | None = None) -> Iterator[Part]:
        yield Part(self.labels.applied(self._frame), range(1, self._frame.height + 1))

    def _column(self, name: str, column: Any) -> Any:
        if not isinstance(column, _Classed):
            return column
        classes = column.classes
        attributes = column.attributes
        if "factor" in classes:
            from rdata.conversion import factor_constructor

            return factor_constructor(column.value, attributes)
        if "integer64" in classes:
            return np.ma.masked_equal(np.asarray(column.value, dtype=np.float64).view(np.int64), _NO_INTEGER)
        if "Date" in classes:
            return _microseconds(column.value, _SECONDS["days"]).cast(pl.Datetime("us")).dt.date()
        if "difftime" in classes:
            return _microseconds(column.value, _SECONDS[attributes["units"][0]]).cast(pl.Duration("us"))
        if "POSIXct" in classes:
            times = _microseconds(column.value, 1).cast(pl.Datetime("us", "UTC"))
            with suppress(pl.exceptions.ComputeError):  # a zone that only R knows
                times = times.dt.convert_time_zone(str(attributes.get("tzone", [""])[0]) or "UTC")
            return times
        if not set(classes) <= _PLAIN:
            raise InputError(
                f"{self._name}, column {quoted(name)}: its R class {quoted(classes[0])} cannot be read. "
                "Convert it with as.numeric, as.character or as.Date, or leave it out.",
                column=name,
            )
        return _without_declared(as_series(column.value, name), attributes) if "list" not in classes else column.value


def _microseconds(counts: Any, seconds: int) -> pl.Series:
    return (as_series(counts, "").cast(pl.Float64) * seconds * 1e6).round().cast(pl.Int64, strict=False)


def _without_declared(series: pl.Series, attributes: Mapping[str, Any]) -> pl.Series:
    """haven keeps the codes that SPSS declares missing."""
    series = series.fill_nan(None) if series.dtype.is_float() else series
    declared = series.is_in(pl.Series([*attributes.get("na_values", ())]).cast(series.dtype).implode())
    if "na_range" in attributes:
        declared |= series.is_between(*attributes["na_range"].tolist())
    return series.set(declared.fill_null(False), None)


def _by_code(labels: Any) -> dict[Any, str]:
    """From a named vector."""
    return dict(zip(labels.to_numpy().tolist(), labels[labels.dims[0]].to_numpy().tolist(), strict=True))
