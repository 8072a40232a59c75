"""Bins by hand: a file's rows, checked against the cases, as the bins and pinned points of each column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from gainwise._base.arrays import IntVector
from gainwise._base.errors import InputError, listed, quoted, suggestion
from gainwise._base.notes import note
from gainwise._base.refusals import refuse
from gainwise._base.text import name_key, number
from gainwise._data.spellings import TRUTH_VALUES, category_key
from gainwise._data.stated_bins import NEUTRAL, BinRow
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, UNSEEN_BIN, Bins
from gainwise._models.binning.names import BASE, MISSING, OTHER
from gainwise._models.sample import Feature, NumberFeature, Sample, TextFeature
from gainwise._models.scorecard.points import PointsModel

_CODE = re.compile(r"(?:code )?(-?[0-9]+(?:\.[0-9]+)?)")
_OUTSIDE_RANGES = {MISSING: MISSING_BIN, OTHER: UNSEEN_BIN}
_Found = tuple[Bins, IntVector, list[tuple[int, BinRow]]]  # the bins, their groups, and each bin's row


@dataclass(frozen=True, eq=False)
class StatedColumn:
    bins: Bins
    groups: IntVector  # for each range or category; those that share one get the same points
    fixed: dict[int, BinRow]  # by bin

    def is_as_in(self, card: PointsModel) -> bool:
        for bins, points in zip(card.columns, card.points, strict=True):
            if bins == self.bins and not self.fixed:
                theirs = points[FIRST_BIN:] if bins.kind == "text" else self.groups
                return len({*zip(self.groups, theirs, strict=True)}) == len({*theirs}) == len({*self.groups})
        return False

    def pinned(self, free: IntVector, sizes: IntVector, direction: int) -> IntVector:
        """From the points that the bins would get unpinned. `direction` is 1 or -1 where they must rise or fall."""
        points = free.copy()
        blank = np.isin(np.arange(len(free)), [code for code, row in self.fixed.items() if row.fixed == NEUTRAL])
        for code, row in self.fixed.items():
            points[code] = row.fixed if isinstance(row.fixed, int) else free[code]
        ranges = range(FIRST_BIN, FIRST_BIN + len(self.groups)) if direction else range(0)
        held = [code for code in ranges if code in self.fixed]

        def keep_order(codes: list[int]) -> None:
            for before, after in pairwise(codes):
                if direction * (points[after] - points[before]) < 0:
                    raise InputError(
                        f"{self.fixed[after].place}: {points[after]} points after {points[before]} in a lower range "
                        f"go against --monotone for {quoted(self.bins.name)}, under which they only "
                        f"{'rise' if direction > 0 else 'fall'}. Change the fixed points, or leave out the direction."
                    )
            for code in codes:
                for other in (other for other in ranges if other not in held):
                    bound = max if direction * (other - code) > 0 else min
                    points[other] = bound(points[other], points[code])

        keep_order([code for code in held if not blank[code]])
        points[blank] = round(np.average(points[~blank], weights=sizes[~blank] + 1e-9)) if not blank.all() else 0
        keep_order(held)
        return points


def stated_columns(rows: Sequence[BinRow], sample: Sample) -> dict[str, StatedColumn]:
    features = {name_key(feature.name): feature for feature in sample.features}
    by_column: dict[str, list[BinRow]] = {}
    for row in rows:
        if row.column == BASE and row.fixed is not None:
            raise InputError(f"{row.place}: the base cannot be fixed. Set the scale with --points.")
        if row.column != BASE and name_key(row.column) not in features:
            names = [feature.name for feature in sample.features]
            cure = suggestion(row.column, names) or " Correct the name, or remove its rows."
            raise InputError(f"{row.place}: {quoted(row.column)} is not among the features, {listed(names)}.{cure}")
        by_column.setdefault(name_key(row.column), []).append(row)
    return {features[key].name: _column(features[key], own) for key, own in by_column.items() if key != BASE}


def _column(feature: Feature, rows: list[BinRow]) -> StatedColumn:
    outside = [(_OUTSIDE_RANGES[key], row) for row in rows if (key := category_key(row.bin)) in _OUTSIDE_RANGES]
    others = [row for row in rows if category_key(row.bin) not in _OUTSIDE_RANGES]
    if not others:
        raise InputError(f"{rows[0].place}: {quoted(feature.name)} has no ranges or categories. List them all too.")
    if isinstance(feature, TextFeature):
        bins, groups, found = _categories(feature, others)
    else:
        bins, groups, found = (_ranges if feature.kind == "number" else _truths)(feature, others)
    by_bin: dict[int, BinRow] = {}
    for code, row in (*outside, *found):
        if by_bin.setdefault(code, row) is not row:
            name = bins.describe(code) if code >= FIRST_BIN else row.bin
            raise InputError(f"{row.place}: {quoted(name)} also stands in {by_bin[code].place}. Keep one of the two.")
    fixed = {code: row for code, row in by_bin.items() if row.fixed is not None}
    return StatedColumn(bins, groups, fixed)


def _truths(feature: NumberFeature, rows: list[BinRow]) -> _Found:
    for row in (row for row in rows if category_key(row.bin) not in TRUTH_VALUES):
        raise InputError(f"{row.place}: {quoted(feature.name)} is true or false. Write one of those under bin.")
    found = [(FIRST_BIN + int(TRUTH_VALUES[category_key(row.bin)]), row) for row in rows]
    return Bins(feature.name, "boolean", (0.5,)), np.arange(2), found


def _ranges(feature: NumberFeature, rows: list[BinRow]) -> _Found:
    coded, ranges = [], []
    for row in rows:
        if row.low is None and row.high is None and (named := _CODE.fullmatch(row.bin.lower())):
            row = row._replace(low=float(named[1]), high=float(named[1]))
        if (
            row.low is None
            and row.high is None
            and any(x.low is not None or x.high is not None for x in rows if x.low != x.high)
        ):
            raise InputError(
                f"{row.place}: the bin {quoted(row.bin)} has neither low nor high, so it overlaps the other ranges of "
                f"{quoted(feature.name)}. Give its ends or, if it is for empty values, call it {MISSING}."
            )
        if row.low is not None and row.high is not None and row.low > row.high:
            raise InputError(f"{row.place}: low is above high, so no number is in the bin. Correct one of them.")
        if row.low is not None and row.low == row.high:
            coded.append((row.low, row))
        else:
            ranges.append(row)
    ranges.sort(key=lambda row: -np.inf if row.low is None else row.low)
    for before, after in pairwise(ranges):
        if before.high is None or after.low is None or before.high != after.low:
            ends, starts = ("has no bound" if x is None else f"is {number(x, 12)}" for x in (before.high, after.low))
            gap = before.high is not None and after.low is not None and before.high < after.low
            raise InputError(
                f"{after.place}: the bins of {quoted(feature.name)} {'leave a gap' if gap else 'overlap'}. Here low "
                f"{starts}, and in {before.place} high {ends}. Give each low the same number as the high before it."
            )
    specials = tuple(sorted({*feature.specials, *(code for code, _ in coded)}))
    values = replace(feature, specials=specials).ordinary
    for row, key, end, beyond in (
        [(ranges[0], "low", ranges[0].low, np.less), (ranges[-1], "high", ranges[-1].high, np.greater_equal)]
        if ranges
        else ()
    ):
        if end is not None and (cases := int(beyond(values, end).sum())):
            raise InputError(
                f"{row.place}: the bins of {quoted(feature.name)} leave a gap: no bin holds {cases:,} of the cases. "
                f"Leave this row's {key} empty, or add a bin."
            )
    bins = Bins(feature.name, "number", tuple(row.low or 0.0 for row in ranges[1:]), specials=specials)
    found = [*enumerate(ranges, start=FIRST_BIN), *((bins.special_bins[specials.index(x)], row) for x, row in coded)]
    return bins, np.arange(len(bins.edges) + 1), found


def _categories(feature: TextFeature, rows: list[BinRow]) -> _Found:
    """A cell holds one category, or several with semicolons or commas between them."""
    known = Bins(feature.name, "text", categories=feature.categories)

    def spelt(text: str) -> str | None:
        text = text.strip()
        codes = known.of_spellings([text, text.removeprefix('"').removesuffix('"')])
        return next((known.describe(int(code)) for code in codes if code >= FIRST_BIN), None)

    named = []
    for row in rows:
        if row.low is not None or row.high is not None or not row.bin:
            raise InputError(
                f"{row.place}: {quoted(feature.name)} holds text. Name a category under bin, and no range."
            )
        lists = (parts for mark in ";|," if any(map(spelt, parts := row.bin.split(mark))) and (mark in row.bin))
        named += [
            (spelt(text) or text.strip(), row) for text in ([row.bin] if spelt(row.bin) else next(lists, [row.bin]))
        ]
    by_key = {category_key(text): text for text, _ in named}
    left = [
        x
        for x, shared in zip(feature.categories, feature.shared(), strict=True)
        if shared and category_key(x) not in by_key
    ]
    for text, row in ((text, row) for text, row in named if left and text not in feature.categories):
        refuse(
            f"{row.place}: no case has {quoted(text)} in {quoted(feature.name)}, and no row has "
            f"{listed(map(quoted, left))}. Check the spelling, which a spreadsheet program may have changed.",
            "spelling",
            [feature.name],
        )
    if left:
        note(f"No stated bin of {quoted(feature.name)} holds {listed(map(quoted, left))}, which count as {OTHER}.")
    bins = Bins(feature.name, "text", categories=tuple(by_key[key] for key in sorted(by_key)))
    found = [(bins.bin_by_key[category_key(text)], row) for text, row in named]
    groups = {code: f"{row.group or row.place} {row.fixed}" for code, row in found}
    return bins, np.unique([groups[code] for code in sorted(groups)], return_inverse=True)[1], found
