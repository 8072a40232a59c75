"""Partial aggregates of units. A record is a unit of one, so one merge serves for chunks and for their results."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import polars as pl

from gainwise._base.arrays import IntVector

FIRST = "min time"
LAST = "max time"
WINDOW = "key window"
_FEWEST_TO_MERGE = 250_000
_MERGES: dict[str, np.ufunc] = {"sum": np.add, "min": np.fmin, "max": np.fmax}


@dataclass(frozen=True, eq=False)
class Partial:
    """The first word of a column's name says how it merges: key, sum, min or max."""

    units: pl.DataFrame
    # For some columns, how often each value came up: unit (a row of `units`), value, records.
    values: Mapping[str, pl.DataFrame]

    def __len__(self) -> int:
        return self.units.height + sum(frame.height for frame in self.values.values())


def merged(partials: Sequence[Partial], gap: timedelta | float | None) -> Partial:
    """Join the units that share their keys and, with a `gap`, lie no further apart than that. Order is immaterial."""
    rows = pl.concat([partial.units for partial in partials], how="vertical_relaxed", rechunk=True)
    unit = _same_keys(rows)
    if gap is not None:
        unit = _split_at_gaps(rows, unit, gap)
    units = _combined(rows, unit)
    starts = np.cumsum([0, *(partial.units.height for partial in partials[:-1])])
    values = {}
    for column in partials[0].values:
        frames = [partial.values[column] for partial in partials]
        renumbered = [
            frame.with_columns(unit=pl.Series(unit[start:][frame["unit"].to_numpy()]))
            for frame, start in zip(frames, starts, strict=True)
        ]
        values[column] = _counted(pl.concat(renumbered, how="vertical_relaxed", rechunk=True))
    return Partial(units, values)


def merged_stream(partials: Iterable[Partial], gap: timedelta | float | None) -> Partial:
    """Merge whenever the newcomers outnumber what is merged: memory follows the units, and time stays linear."""
    held: list[Partial] = []
    for partial in partials:
        held.append(partial)
        if sum(map(len, held[1:])) > max(len(held[0]), _FEWEST_TO_MERGE):
            held = [merged(held, gap)]
    return held[0] if len(held) == 1 else merged(held, gap)


def _combined(rows: pl.DataFrame, unit: IntVector) -> pl.DataFrame:
    """The units are already numbered, so numpy can merge into their places without hashing or sorting."""
    member = np.zeros(unit.max(initial=-1) + 1, dtype=np.int64)
    member[unit] = np.arange(len(unit))
    columns = []
    for series in rows:
        kind = series.name[:3]
        if kind == "key":
            columns.append(series.gather(member))
            continue
        values = (series.fill_null(0) if kind == "sum" else series.to_physical()).to_numpy()
        result = np.zeros(len(member), values.dtype) if kind == "sum" else values[member]
        _MERGES[kind].at(result, unit, values)
        columns.append(pl.Series(series.name, result, nan_to_null=True).cast(series.dtype))
    return pl.DataFrame(columns)


def _same_keys(rows: pl.DataFrame) -> IntVector:
    """Numbers from 0 up, equal where the keys are."""
    keys = [name for name in rows.columns if name.startswith("key")]
    if not keys or rows.is_empty():
        return np.zeros(rows.height, dtype=np.int64)
    starts = _run_starts(rows.select(keys))
    heads = rows.select(keys)[starts].with_row_index()
    leader = heads.select(pl.first("index").over(keys)).to_series().to_numpy()
    numbers = (np.cumsum(leader == np.arange(len(starts))) - 1)[leader]
    return np.repeat(numbers, np.diff(starts, append=rows.height))


def _counted(values: pl.DataFrame) -> pl.DataFrame:
    if values.is_empty():
        return values
    starts = _run_starts(values.select("unit", "value"))
    records = np.add.reduceat(values["records"].to_numpy(), starts)
    return values[starts].with_columns(records=records).group_by("unit", "value").sum()


def _run_starts(frame: pl.DataFrame) -> IntVector:
    """Where a row differs from the one above. Records of one unit tend to come together, and hashing is dear."""
    differs = np.zeros(frame.height - 1, dtype=bool)
    for series in frame:
        differs |= series[1:].ne_missing(series[:-1]).to_numpy()
    return np.flatnonzero(np.append(True, differs))


def _split_at_gaps(rows: pl.DataFrame, unit: IntVector, gap: timedelta | float) -> IntVector:
    ordered = rows.select(FIRST, LAST, unit=pl.Series(unit)).with_row_index().sort("unit", FIRST)
    quiet = pl.col(FIRST) - pl.col(LAST).cum_max().shift().over("unit")
    spells = ordered.select((quiet > gap).fill_null(True).cum_sum()).to_series().to_numpy()
    split = np.empty_like(unit)
    split[ordered["index"].to_numpy()] = spells - 1
    return split
