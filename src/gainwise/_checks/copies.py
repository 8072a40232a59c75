"""Copies of a case, told from cases that only happen to agree.

Chance makes twins of common rows, and twins by chance often differ in class. Copying takes rare rows as readily as
common ones, and never changes the class. So the rare rows show whether a class was copied.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gainwise._base.arrays import BoolVector, FloatVector, IntVector
from gainwise._base.errors import quoted
from gainwise._base.notes import note
from gainwise._base.refusals import refuse
from gainwise._base.reuse import reusable
from gainwise._base.text import percent
from gainwise._checks.rows import FEWEST_CASES, row_keys
from gainwise._core.labels import Label
from gainwise._models.sample import Feature, Sample

_RARE = 0.05  # the twins that a rare row would have, were the columns independent
_LEAST_COPIED = 0.02  # of a class's rare rows
_OVER_CHANCE = 5  # times, since columns are not independent
_AS_IF_RESAMPLED = 0.6  # times the share of a class's cases that drawing so many copies at random would repeat
_FEWEST_RESAMPLED = 8  # distinct cases; a class with fewer may just always look the same
_MOST_MIXED = 0.1  # times the share of chance twins that would differ in class


@reusable
def find_copies(columns: Sequence[Feature], truth: IntVector) -> IntVector | None:
    """For each row, the first of its copies, which may be itself. None if there are no copies."""
    if not has_twins(columns):
        return None
    keys = row_keys([column.values for column in columns])
    _, first, kind, sizes = np.unique(keys + truth.astype(np.uint64), True, True, True)
    if len(first) < FEWEST_CASES:
        return None
    classes = truth[first]
    expected = _expected_twins(columns, first)
    _, alike, spread = np.unique(keys[first], return_inverse=True, return_counts=True)
    mixed = spread[alike] > 1
    copied = np.zeros(len(first), dtype=bool)
    for c in np.unique(classes):
        members = classes == c
        # A row that is rare among all the cases may be the usual one in its class.
        in_class = _expected_in_class(columns, first[members], sizes[members])
        rare = (expected[members] <= min(_RARE, np.median(expected[members]))) & (in_class <= _RARE)
        repeated = int((sizes[members][rare] > 1).sum())
        by_chance = max(expected[members][rare].sum() * members.mean(), in_class[rare].sum())
        enough = max(3, _LEAST_COPIED * rare.sum(), _OVER_CHANCE * by_chance)
        if repeated < enough:
            continue
        # Beyond this, a twin is more likely chance than a copy.
        likely = members & (expected < repeated / rare.sum())
        telling = likely & (expected <= _RARE)
        if mixed[telling].sum() * members.mean() <= _MOST_MIXED * (sizes[telling] > 1).sum() * (1 - members.mean()):
            copied |= likely & (sizes > 1)
    return np.where(copied[kind], first[kind], np.arange(len(truth))) if copied.any() else None


def has_twins(columns: Sequence[Feature]) -> bool:
    return bool(columns) and not np.diff(np.sort(row_keys([column.values for column in columns]))).all()


def _expected_twins(columns: Sequence[Feature], rows: IntVector) -> FloatVector:
    log_chance = np.zeros(len(rows))
    for column in columns:
        _, level, counts = np.unique(column.values[rows], return_inverse=True, return_counts=True)
        log_chance += np.log(counts / len(rows))[level]
    twins: FloatVector = len(rows) * np.exp(log_chance)
    return twins


def _expected_in_class(columns: Sequence[Feature], rows: IntVector, sizes: IntVector) -> FloatVector:
    """From the values of the class's other rows, so that a row's own copies do not make it look common."""
    others = np.maximum(sizes.sum() - sizes, 1)
    twins = np.full(len(rows), float(len(rows)))
    for column in columns:
        level = np.unique(column.values[rows], return_inverse=True)[1]
        twins *= (np.bincount(level, sizes)[level] - sizes) / others
    return twins


def with_copies_grouped(sample: Sample, originals: IntVector) -> Sample:
    """Groups that a copy links become one."""
    if sample.groups is None:
        return replace(sample, groups=originals, grouped_by="copies")
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size = int(sample.groups.max()) + 1
    links = coo_array((np.ones(len(sample)), (sample.groups, sample.groups[originals])), shape=(size, size))
    return replace(sample, groups=connected_components(links, directed=False)[1][sample.groups])


def is_original(originals: IntVector) -> BoolVector:
    first: BoolVector = originals == np.arange(len(originals))
    return first


def check_copies(originals: IntVector, truth: IntVector, classes: Sequence[Label], *, has_prior: bool) -> None:
    """`originals` are as `find_copies` gives them."""
    first = is_original(originals)
    copies = int((~first).sum())
    found = f"Of {len(first):,} rows, {copies:,} repeat another in the class and in every column that the rule reads."
    handled = "Copies share a fold, and count as one case in the intervals."
    everyone, once = (np.bincount(labels, minlength=len(classes)) / len(labels) for labels in (truth, truth[first]))
    growth = np.divide(everyone, once, out=np.ones(len(classes)), where=once > 0)
    c = int(growth.argmax())
    # Resampling spreads its copies over the class. Nature repeats a few rows many times, as a saturated score does.
    rows_each = np.bincount(originals)[np.flatnonzero(first & (truth == c))]
    spread = len(rows_each) >= _FEWEST_RESAMPLED and (rows_each > 1).mean() > _AS_IF_RESAMPLED * -np.expm1(
        1 - rows_each.mean()
    )
    if growth.max() > 1.25 * growth.min() and spread and once[c] < once.max() and not has_prior:
        refuse(
            f"{found} They make {quoted(classes[c])} {percent(everyone[c])} of the rows, where it is "
            f"{percent(once[c])} of the distinct cases. If that class was oversampled, the rule and its figures would "
            "be for the wrong class shares: remove the copies, or give the real shares with --prior.",
            "oversampled",
        )
    note(f"{found} {handled}")
