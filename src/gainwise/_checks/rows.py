"""Telling rows apart: a hash of each row's values, and the columns that only number the rows."""

import re
from collections.abc import Callable, Container, Sequence
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gainwise._base.arrays import BoolVector, FloatVector, Rows, blocks
from gainwise._core.draws import scramble
from gainwise._core.inputs import Input
from gainwise._data.cases import Cases
from gainwise._models.binning.bins import Bins, as_positions
from gainwise._models.sample import Feature, NumberFeature, TextFeature

Keys: TypeAlias = NDArray[np.uint64]
ColumnReader: TypeAlias = Callable[[str, Rows], FloatVector]  # some rows of a column, as `read_values` gives them

FEWEST_CASES = 30  # for any check
_MOST_GLANCED = 20_000
_MOST_BARE = 20
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|key|no|nr|num|number|ref|index|#)$|^(id[\W_]|unnamed))"
    r"|[a-z](Id|ID|Nr|No|Num|Number|Key|Ref)$|[A-Z](ID|NR|NUM|NUMBER)$"
)
# What pandas and R call a frame's row labels when they save them. Frames that were joined end to end repeat them.
_ROW_LABELS = re.compile(r"__index_level_\d+__|Unnamed: 0|level_0|\.\.\.1|rownames?")
_MULTIPLIER = np.uint64(0x9FB21C651E98DF25)


def row_keys(columns: Sequence[NDArray[Any]]) -> Keys:
    """Fixed for good, since saved sketches hold them. Single precision hides what saving a file rounds off."""
    keys = np.zeros(len(columns[0]), dtype=np.uint64)
    for rows in blocks(len(keys)):
        block = keys[rows]
        for values in columns:
            with np.errstate(over="ignore"):
                single = values[rows].astype(np.float32)
            single += 0  # one zero
            single[np.isnan(single)] = np.inf  # and one kind of NaN
            block += single.view(np.uint32)
            block *= _MULTIPLIER
        block[:] = scramble(block)
    return keys


def values_of(feature: Feature, column: Input, rows: Rows) -> FloatVector:
    """As `read_values` would give them."""
    if isinstance(feature, NumberFeature):
        return feature.values[rows]
    codes = Bins(column.name, "text", categories=column.categories).of_spellings([None, *feature.categories])
    return as_positions(codes).take(feature.values[rows], mode="clip")  # skips the check of bounds


def glance(rows: int, most: int = _MOST_GLANCED) -> slice:
    """Rows at even steps. An odd step is less likely to fall in with a pattern in the file."""
    return slice(None, None, (rows // most + 1) | 1 if rows > most else 1)


def is_missing(feature: Feature) -> BoolVector:
    missing: BoolVector = np.isnan(feature.values) if isinstance(feature, NumberFeature) else feature.values == 0
    return missing


def looks_like_id(feature: Feature) -> bool:
    """Whether nearly every row has a value of its own, and the values are codes rather than measurements."""
    numeric = isinstance(feature, NumberFeature)
    everyone = feature.values
    if numeric and _ROW_LABELS.fullmatch(feature.name) and len(np.unique(everyone[:2_000])) >= FEWEST_CASES:
        return True
    if not (
        are_whole(everyone[:100]) if isinstance(feature, NumberFeature) else len(feature.categories) >= FEWEST_CASES
    ):
        return False
    # A glance clears most columns, but it can pass over every repeat of a customer's number.
    for values in (everyone[glance(len(everyone), 2_000)], everyone):
        known = values[~np.isnan(values)] if numeric else values[values > 0]
        distinct = np.unique(known)
        if len(distinct) < max(FEWEST_CASES, 0.95 * len(values if numeric else known)):
            return False
    if not numeric:
        return True
    rising = bool((np.diff(everyone) > 0).all())
    return are_whole(distinct) and bool(
        _ID_NAME.search(feature.name) or rising or np.ptp(distinct) < 1.5 * len(distinct)
    )


def are_whole(values: NDArray[Any]) -> bool:
    return not (values % 1 > 0).any()


def bare_columns(cases: Cases, rows: Rows, taken: Container[str], wanted: Callable[[str], bool]) -> list[Feature]:
    """Some columns that have no job, as codes. Only whether two cells are the same matters, so none is refused."""
    kinds = cases.frame.schema.items()
    plain = (name for name, kind in kinds if not (kind.is_nested() or kind in (pl.Object, pl.Binary)))
    found: list[Feature] = []
    for name in [name for name in plain if name not in taken and wanted(name)][:_MOST_BARE]:
        distinct = cases.distinct(name)
        codes = np.where([text is None for text in distinct.spellings], 0, np.arange(len(distinct.spellings)) + 1)
        found.append(TextFeature(name, tuple(map(str, distinct.spellings)), codes[distinct.codes[rows]]))
    return found
