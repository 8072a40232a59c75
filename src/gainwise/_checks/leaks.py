"""A column that gives the outcome away, by its value, its sign or its being empty."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from gainwise._base.arrays import BoolVector, FloatVector, IntVector
from gainwise._base.errors import listed, quoted
from gainwise._base.refusals import refuse
from gainwise._checks.rows import glance, is_missing
from gainwise._core.labels import Label
from gainwise._models.sample import Feature, NumberFeature, TextFeature

_MOST_GLANCED = 6_000
_MOST_STATUSES = 12  # categories of a column such as a status, each of which is tried as a sign
_CHANCE = 1e-3  # that some column would seem to leak by luck
# Errors allowed, as a share of the smaller side. A zero or a gap is rarely so telling by nature; a measurement can be.
_STRAYS = 0.05
_STRAYS_BY_VALUE = 0.005
_LEAST_COVERED = 0.3  # of a class, by a sign that no other class shows
_LEAST_AT_ZERO = 0.05  # of the cases, for zero to mean "none"
# Of two classes: a sign that covers this much of one, and no more than this of the other.
_MOSTLY = 0.75
_HARDLY = 0.025


def check_leaks(columns: Sequence[Feature], truth: IntVector, classes: Sequence[Label]) -> None:
    by_class = [np.flatnonzero(truth == c) for c in range(len(classes))]
    part = np.concatenate([rows[glance(len(rows), _MOST_GLANCED // len(classes) + 100)] for rows in by_class])
    bar = math.log(_CHANCE / max(len(columns), 1))
    for column in columns:
        # A few cases of every class clear most columns; only all the cases can convict one.
        if len(part) < len(truth) and not _leak(column, part, truth, classes, bar, slack=3):
            continue
        if how := _leak(column, slice(None), truth, classes, bar, slack=1):
            refuse(
                f'"{column.name}" alone gives the class away: {how}. If it is only known after the outcome, '
                "the rule would earn far less than it claims: use --ignore on it, and keep it out of the gains.",
                "leak",
                [column.name],
            )


def _leak(
    column: Feature, rows: IntVector | slice, truth: IntVector, classes: Sequence[Label], bar: float, slack: int
) -> str | None:
    truth = truth[rows].astype(np.intp)
    values = column.values[rows]
    sizes = np.bincount(truth, minlength=len(classes))
    numeric = isinstance(column, NumberFeature)
    missing = is_missing(column)[rows] if isinstance(rows, slice) else np.isnan(values) if numeric else values == 0
    flag = not numeric or bool(((values == 0) | (values == 1) | missing).all())
    for words, marked in _signs(column, values, missing, flag):
        if not 0 < marked.sum() < len(truth):
            continue
        counts = np.bincount(truth[marked], minlength=len(classes))
        # Among many classes, one may well be defined by a category, as a fault is by a type of steel.
        if flag and len(classes) > 2 and words not in ("empty", "filled in"):
            continue
        # In a measurement that runs through zero, the sign is a threshold like any other, with one class in its tail.
        mere_threshold = words in ("above zero", "below zero") and (values == 0).mean() < _LEAST_AT_ZERO
        if (singled_out := _told_apart(counts, sizes, bar, slack, one_way=not mere_threshold)) is not None:
            return (
                f"it is {words} in {counts[singled_out].sum():,} of {sizes[singled_out].sum():,} "
                f"{listed(quoted(classes[c]) for c in np.flatnonzero(singled_out).tolist())} cases, "
                f"and in {counts[~singled_out].sum():,} of the {sizes[~singled_out].sum():,} others"
            )
    if numeric and not flag and _splits(values[~missing].astype(np.float64), truth[~missing], sizes, bar, slack):
        return "the classes' values hardly overlap"
    if _names_class(np.unique(values, return_inverse=True)[1], truth, sizes, bar, slack):
        return "nearly every value occurs in one class only"
    return None


def _signs(
    column: Feature, values: FloatVector | IntVector, missing: BoolVector, flag: bool
) -> Iterator[tuple[str, BoolVector]]:
    yield "empty", missing
    yield "filled in", ~missing
    if isinstance(column, TextFeature):
        for code, name in enumerate(column.categories if len(column.categories) <= _MOST_STATUSES else (), start=1):
            yield quoted(name), values == code
    elif flag:
        yield "true" if column.kind == "boolean" else "1", values == 1
        yield "false" if column.kind == "boolean" else "0", values == 0
    else:
        yield "above zero", values > 0
        yield "below zero", values < 0
        yield "zero", values == 0


def _told_apart(counts: IntVector, sizes: IntVector, bar: float, slack: int, *, one_way: bool) -> BoolVector | None:
    """The classes that a mark stands for: nearly always and only or, `one_way`, in good part and never otherwise."""
    marked: BoolVector = counts * slack >= _LEAST_COVERED * np.maximum(sizes, 1)
    inside, outside, hits, strays = (
        int(count) for count in (sizes[marked].sum(), sizes[~marked].sum(), *_split(counts, marked))
    )
    if not inside or not outside:
        return None
    both_ways = inside - hits + strays <= slack * _STRAYS * min(inside, outside)
    one_way &= inside <= slack * outside and strays <= slack * _STRAYS_BY_VALUE * hits
    both_ways |= len(sizes) == 2 and hits * slack >= _MOSTLY * inside and strays <= slack * _HARDLY * outside
    luck = _log_choose(inside, hits) + _log_choose(outside, strays) - _log_choose(inside + outside, hits + strays)
    return marked if (both_ways or one_way) and luck < bar else None


def _split(counts: IntVector, marked: BoolVector) -> tuple[int, int]:
    return int(counts[marked].sum()), int(counts[~marked].sum())


def _splits(values: FloatVector, truth: IntVector, sizes: IntVector, bar: float, slack: int) -> bool:
    """Whether thresholds part every class from the next."""
    ranked = sorted(
        (np.sort(values[truth == c]) for c in np.flatnonzero(sizes)),
        key=lambda ordered: ordered[len(ordered) // 2 :][:1].sum(),
    )
    if len(values) < 0.5 * sizes.sum() or not all(map(len, ranked)):
        return False
    luck = 0.0
    for lower, upper in pairwise(ranked):
        errors = len(lower) - np.searchsorted(lower, upper) + np.arange(len(upper))
        if errors.min() > slack * _STRAYS_BY_VALUE * min(len(lower), len(upper)):
            return False
        luck += math.log(2) - _log_choose(len(lower) + len(upper), len(upper))
    return luck < bar


def _names_class(levels: IntVector, truth: IntVector, sizes: IntVector, bar: float, slack: int) -> bool:
    """Whether the other cases with a case's value name its class nearly always, in every class."""
    count = int(levels.max()) + 1
    if count > max(len(sizes), len(truth) / 10):
        return False
    counts = np.bincount(levels * len(sizes) + truth, minlength=count * len(sizes)).reshape(count, -1)
    right = (counts * (2 * (counts - 1) > counts.sum(axis=1, keepdims=True) - 1)).sum(axis=0)
    judged = sizes > 1
    luck = count * math.log(len(sizes)) - _log_choose(len(truth), int(sizes.max()))
    return bool(judged.sum() > 1 and (sizes - right <= slack * _STRAYS * sizes)[judged].all() and luck < bar)


def _log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
