"""A column as its distinct spellings and a code per row, by the quickest route for its type."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from gainwise._base.arrays import IntVector

_FEW_ROWS = 100  # up to here, plain Python beats a call into polars
_SAMPLE_ROWS = 2_048
_WIDEST_RANGE = 1 << 20


@dataclass(frozen=True, eq=False)
class Distinct:
    """A column as its distinct spellings, in no set order, and each row's position among them. None is a null."""

    spellings: list[str | None]
    codes: IntVector


def distinct_of(series: pl.Series) -> Distinct:
    dtype = series.dtype
    if len(series) > max(_FEW_ROWS, series.null_count()):
        coded = isinstance(dtype, pl.Enum | pl.Categorical) or dtype.is_integer() or dtype == pl.Boolean
        return (coded and _of_codes(series)) or _of_text(as_strings(series))
    seen: dict[str | None, int] = {}
    codes = [seen.setdefault(text, len(seen)) for text in as_strings(series).to_list()]
    return Distinct(list(seen), np.array(codes, dtype=np.uint8))


def nameless(series: pl.Series) -> pl.Series:
    """Polars takes a name such as ^a$ for a pattern, even in a method of the series itself."""
    return series.alias("")


def as_strings(series: pl.Series) -> pl.Series:
    if series.dtype == pl.String:
        return series
    return series.dt.to_string("iso") if series.dtype == pl.Duration else series.cast(pl.String)


def spelled(series: pl.Series) -> pl.Series:
    """As text. A whole number is spelled alike whether it came as an integer or a float."""
    text = as_strings(series)
    return text.str.replace(r"\.0+$", "") if series.dtype.is_float() or series.dtype.is_decimal() else text


def _of_text(text: pl.Series) -> Distinct:
    # A sample usually holds every spelling, which saves hashing the column twice.
    seen = text.gather_every(len(text) // _SAMPLE_ROWS + 1).unique().drop_nulls()
    if len(seen) > _SAMPLE_ROWS // 4:
        seen = text.unique().drop_nulls()
    codes = text.cast(pl.Enum(seen), strict=False).to_physical()
    spellings: list[str | None] = seen.to_list()
    if codes.null_count() > text.null_count():
        rows = (codes.is_null() & text.is_not_null()).arg_true()
        rare = text.gather(rows)
        more = rare.unique()
        codes = codes.cast(pl.UInt32).scatter(rows, rare.cast(pl.Enum(more)).to_physical().cast(pl.UInt32) + len(seen))
        spellings += more.to_list()
    if codes.has_nulls():
        codes = (codes if len(spellings) < 255 else codes.cast(pl.UInt32)).fill_null(len(spellings))
        spellings.append(None)
    return Distinct(spellings, codes.to_numpy())


def _of_codes(series: pl.Series) -> Distinct | None:
    """For a column that is stored as integers, if their range is narrow."""
    stored = series.cast(pl.UInt8) if series.dtype == pl.Boolean else series.to_physical()
    low = stored.min()
    high = stored.max()
    if not (isinstance(low, int) and isinstance(high, int) and high - low < _WIDEST_RANGE and -(2**62) < high < 2**62):
        return None
    size = high - low + 1 + series.has_nulls()
    if series.has_nulls() or low < 0:
        codes = (stored.cast(pl.Int64) - low).fill_null(size - 1).to_numpy()
    else:
        codes = stored.to_numpy() - low if low else stored.to_numpy()
    codes = codes.astype(np.min_scalar_type(size), copy=False)
    present = np.bincount(codes[:: len(codes) // _SAMPLE_ROWS + 1], minlength=size) > 0
    if not present.all():
        present = np.bincount(codes, minlength=size) > 0
    if not present.all():
        codes = (present.cumsum() - 1).astype(np.min_scalar_type(present.sum())).take(codes)
    values = pl.Series(np.flatnonzero(present[: high - low + 1]) + low).cast(stored.dtype)
    named = values.cat.to(series.dtype) if isinstance(series.dtype, pl.Enum | pl.Categorical) else values
    spellings = named.cast(series.dtype).cast(pl.String).to_list()
    return Distinct([*spellings, None] if series.has_nulls() else spellings, codes)
