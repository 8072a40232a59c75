"""The CSV formula escape: an apostrophe before text that a spreadsheet would run. Reading takes it off again."""

import re

import numpy as np
import polars as pl

# Text that already has apostrophes before such a start gets one more, so that the escape can be undone exactly.
_FORMULA = r"^'*[-=+@\t\r]"
_NUMBER = r"'*[-+][$€£]?(?:[0-9]+(?:[.,' \u00a0][0-9]{3})*(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][-+]?[0-9]+| ?[%$€£])? *"
_HARMLESS = rf"^(?:{_NUMBER}|'+[^']*')$"  # a number, or a label in apostrophes such as '-1'
_RISKY_START = np.isin(np.arange(256), list(b"'-=+@\t\r"))


def escaped_text(text: str) -> str:
    return f"'{text}" if re.match(_FORMULA, text) and not re.fullmatch(_HARMLESS, text) else text


def unescaped_text(text: str) -> str:
    return text[1:] if text.startswith("'") and escaped_text(text) != text else text


def escaped(series: pl.Series) -> pl.Series:
    """A column of text, safe to write."""
    starts = series.cast(pl.Binary).bin.get(0, null_on_oob=True).fill_null(0).to_numpy()
    risky = _RISKY_START.take(starts)
    if not risky.any():
        return series
    numbers = series.filter(risky).cast(pl.Float64, strict=False)
    if not numbers.has_nulls() and numbers.is_finite().all():
        return series
    return ("'" + series).zip_with(_needs_escape(series), series).alias(series.name)


def unescaped(series: pl.Series) -> pl.Series:
    marked = series.str.starts_with("'")
    return series.str.slice(1).zip_with(marked & _needs_escape(series), series) if marked.any() else series


def _needs_escape(series: pl.Series) -> pl.Series:
    return (series.str.contains(_FORMULA) & ~series.str.contains(_HARMLESS)).fill_null(False)
