"""What a rule remembers of the columns that it was fitted on. Values are as `read_values` gives them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from gainwise._base.arrays import BoolVector, FloatVector, IntVector, Rows
from gainwise._base.bounds import FEWEST_UNITS
from gainwise._base.reuse import reusable
from gainwise._base.text import name_key
from gainwise._checks.dependence import Dependence
from gainwise._checks.rows import are_whole, glance, is_missing, values_of
from gainwise._checks.score_profile import ScoreProfile
from gainwise._checks.sketch import Sketch
from gainwise._checks.units import may_name_units
from gainwise._core.inputs import Input
from gainwise._core.limit_set import Limits
from gainwise._data.policy_columns import common_categories
from gainwise._data.population import Population
from gainwise._models.additive.counting import quantile_edges
from gainwise._models.binning.bins import FIRST_BIN, UNSEEN_BIN, Bins
from gainwise._models.sample import Feature

# The ways in which a broken feed shows. "small" and "large" are of the values that are not zero.
Zone: TypeAlias = Literal["missing", "unseen", "far", "zero", "small", "large"]

_BANDS = 10
# The tails are cut finely, since a few extreme values often earn most of the money.
_TAIL = (0.002, 0.003, 0.005, 0.01, 0.015, 0.025, 0.04)
_TAIL_EDGES = (2, 4, -5, -3)  # among the quantiles
_MOST_DEPENDENT = 24  # columns
_MOST_DEPENDENT_BINS = 32
QUANTILE_SHARES = np.array([*_TAIL, *[0.05] * 16, *_TAIL[::-1]])
_OTHER_UNITS = 8  # times the usual size, or that much less


# How far beyond the training range a number is taken for an error, in widths of that range. Money has no such
# bound, so the first leaves room for any millionaire. The others are for small scales, such as an age or a ratio.
_BEYOND_ANY = 1_000
_BEYOND_A_SCALE = 20
_BEYOND_A_SHARE = 4
_LARGEST_SCALE = 200
_LARGEST_SHARE = 2
_LIGHT_TAIL = 4  # the greatest value is at most this many times as far above the median as the top tenth's median
_CODES = tuple(10.0**digits - 1 for digits in range(1, 11))  # as people write "unknown": 9, 99, 999 and so on
_BEYOND_FOR_A_CODE = 3


@dataclass(frozen=True)
class PossibleValues:
    """A number outside these ends, or among these codes, is an error in the data rather than an unusual case."""

    low: float
    high: float
    codes: tuple[float, ...] = ()

    def exclude(self, values: FloatVector) -> BoolVector:
        return (values < self.low) | (values > self.high) | np.isin(values, self.codes)


@dataclass(frozen=True)
class Vocabulary:
    """The categories of a column that enough training cases shared to be saved."""

    categories: tuple[str, ...]
    complete: bool  # training had no others


def codes_outside(low: float, high: float, *, whole: bool) -> tuple[float, ...]:
    """The usual codes for "unknown" that cannot be real values of a column with this range."""
    reach = _BEYOND_FOR_A_CODE * (high - low)
    negative = [-code for code in ((1.0, *_CODES) if whole else _CODES[1:]) if low >= 0 or -code < low - reach]
    return (*negative, *(code for code in _CODES[2:] if code > high + reach))


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    name: str
    zones: Mapping[Zone, float]  # each one's share in training
    edges: tuple[float, ...] = ()  # a number's deciles
    shares: tuple[float, ...] = ()  # by bin, the bins for missing and unseen values included
    medians: tuple[float, ...] = ()  # of each bin of numbers
    low: float | None = None
    high: float | None = None
    size: float | None = None  # the median of the values that are not zero, without their signs
    quantiles: tuple[float, ...] = ()  # of the numbers, at the middle of each of `QUANTILE_SHARES`

    @property
    def fences(self) -> tuple[float, float]:
        """As far again as the range is wide, but never across zero."""
        if self.low is None or self.high is None:
            return -np.inf, np.inf
        width = self.high - self.low
        low = self.low - width
        high = self.high + width
        return max(low, 0.0) if self.low >= 0 else low, min(high, 0.0) if self.high <= 0 else high

    @cached_property
    def possible(self) -> PossibleValues | None:
        """None unless the column held varied numbers."""
        if self.low is None or self.high is None or self.low == self.high or not self.medians:
            return None
        width = self.high - self.low
        largest = max(self.high, -self.low)
        reach = _BEYOND_ANY * width
        if self.size is None:
            reach = math.inf  # a flag or a code with two values says nothing about the column's scale
        elif largest <= _LARGEST_SHARE:
            reach = max(_BEYOND_A_SHARE * width, _LARGEST_SHARE)
        elif largest <= _LARGEST_SCALE and self.high - self.median <= _LIGHT_TAIL * (self.medians[-1] - self.median):
            reach = _BEYOND_A_SCALE * width
        low = -(self.size or width) if self.low >= 0 else self.low - reach
        codes = codes_outside(self.low, self.high, whole=are_whole(np.array(self.medians)))
        high = self.high + reach
        return PossibleValues(low, high, tuple(code for code in codes if low <= code <= high))

    @property
    def median(self) -> float:
        """That of the bin which holds the middle case."""
        below = np.cumsum(self.shares[FIRST_BIN:])
        return self.medians[int(np.searchsorted(below, below[-1] / 2))]

    def far(self, values: FloatVector) -> BoolVector:
        low, high = self.fences
        return (values < low) | (values > high)

    def by_size(self, values: FloatVector) -> dict[Zone, tuple[BoolVector, BoolVector]]:
        """The cases in each zone, and those that it is a share of."""
        if self.size is None:
            return {}
        sizes = np.abs(values)
        some = sizes > 0
        return {
            "zero": (sizes == 0, sizes >= 0),
            "small": (some & (sizes < self.size / _OTHER_UNITS), some),
            "large": (sizes > self.size * _OTHER_UNITS, some),
        }

    def bins(self, column: Input) -> Bins:
        return Bins(self.name, column.kind, self.edges, column.categories)

    def bins_with_tails(self, column: Input) -> Bins:
        tails = [self.quantiles[at] for at in _TAIL_EDGES] if self.size is not None and self.quantiles else []
        return replace(self.bins(column), edges=tuple(sorted({*self.edges, *tails})))


@dataclass(frozen=True, eq=False)
class Profile:
    cases: int
    columns: Mapping[str, ColumnProfile]
    sketch: Sketch | None
    effective_cases: float  # behind the shares
    vocabularies: Mapping[str, Vocabulary] = field(default_factory=dict)  # of the columns that overrides ask about
    dependence: Dependence | None = None
    score: ScoreProfile | None = None

    def with_odds_times(self, factors: FloatVector) -> "Profile":
        """For a source whose odds on each class have all moved by these factors."""
        return replace(self, score=self.score and self.score.with_odds_times(factors))


@reusable
def profile_of(
    inputs: Sequence[Input],
    learned: Sequence[str],
    features: Mapping[str, Feature],
    weights: FloatVector | None,
    distinct: Rows,
    units: int | None = None,
) -> Profile:
    """`learned` are the source's columns, which a revision keeps. `distinct` are the rows that are not copies.

    `units` is the number of groups, if the cases come in groups.
    """
    by_name = {column.name: column for column in inputs}
    once = {name: replace(features[name], values=features[name].values[distinct]) for name in learned}  # type: ignore[arg-type]
    cases = len(once[learned[0]].values)
    sketch = Sketch.of(learned, lambda name, rows: values_of(once[name], by_name[name], rows), cases)
    rows = glance(len(features[learned[0]].values))
    some = np.ones(len(features[learned[0]].values[rows])) if weights is None else weights[rows]
    effective = min(float(some.sum() ** 2 / (some @ some)), units or cases)
    return Profile(
        cases, {column.name: _column(column, features[column.name], weights) for column in inputs}, sketch, effective
    )


@reusable
def dependence_of(
    profile: Profile,
    inputs: Sequence[Input],
    features: Mapping[str, Feature],
    truth: IntVector,
    weights: FloatVector | None,
) -> Dependence | None:
    """`inputs` are the profiled columns, the most important first."""
    binnings = ((column, profile.columns[column.name].bins_with_tails(column)) for column in inputs)
    chosen = [(column, bins) for column, bins in binnings if bins.size <= _MOST_DEPENDENT_BINS][:_MOST_DEPENDENT]
    if len(chosen) < 2:
        return None
    rows = glance(len(truth))
    codes = {bins.name: bins.of_values(values_of(features[bins.name], column, rows)) for column, bins in chosen}
    sizes = {bins.name: bins.size for _, bins in chosen}
    return Dependence.of(codes, sizes, truth[rows], np.ones(len(truth[rows])) if weights is None else weights[rows])


def _column(column: Input, feature: Feature, weights: FloatVector | None) -> ColumnProfile:
    """The range and the missing share are of all cases; the other shares are of some thousands."""
    everyone = feature.values
    gaps = is_missing(feature)
    missing = float(np.average(gaps, weights=weights)) if gaps.any() else 0.0
    rows = glance(len(gaps))
    values = np.ascontiguousarray(values_of(feature, column, rows))
    weights = np.ones(len(values)) if weights is None else weights[rows]
    known = ~np.isnan(values)
    profile = ColumnProfile(column.name, {"missing": missing})
    zones = dict(profile.zones)
    if column.kind != "text":
        profile = replace(profile, edges=quantile_edges(values, _BANDS))
    if column.kind == "number" and not gaps.all():
        # Each end is one person's value, so it is rounded outward.
        low = float(np.fmin.reduce(everyone))
        high = float(np.fmax.reduce(everyone))
        profile = replace(
            profile, low=_rounded(low, high - low, math.floor), high=_rounded(high, high - low, math.ceil)
        )
        zones["far"] = 0.0
        sizes = np.abs(values[known & (values != 0)])
        if len(sizes) and (len(profile.edges) > 1 or len(np.unique(sizes)) > _BANDS):
            profile = replace(profile, size=float(f"{np.median(sizes):.3g}"))
        for zone, (inside, among) in profile.by_size(values).items():
            zones[zone] = float(weights @ inside / (weights @ among))
    bins = profile.bins(column)
    codes = bins.of_values(values)
    shares = np.bincount(codes, weights, bins.size) / weights.sum()
    if column.kind == "text":
        # Categories that occurred once stand for those that will be new.
        zones["unseen"] = float(shares[UNSEEN_BIN] + (np.bincount(codes)[FIRST_BIN:] == 1).sum() / len(values))
    elif known.any():
        ordered = np.sort(values[known])
        ends = np.bincount(codes, minlength=bins.size)[FIRST_BIN:].cumsum()
        starts = np.r_[0, ends[:-1]]
        middles = zip(
            ordered[(starts + ends) // 2].tolist(), (ordered[ends - 1] - ordered[starts]).tolist(), strict=True
        )
        profile = replace(profile, medians=tuple(_rounded(middle, width, round) for middle, width in middles))
        profile = replace(profile, quantiles=_quantiles(values[known], weights[known]))
    return replace(profile, zones=zones, shares=tuple(float(f"{share:.5g}") for share in shares))


def _quantiles(values: FloatVector, weights: FloatVector) -> tuple[float, ...]:
    """None lies so near an end that it could be one person's extreme value."""
    margin = min(0.5, FEWEST_UNITS / len(values))
    levels = (QUANTILE_SHARES.cumsum() - QUANTILE_SHARES / 2).clip(margin, 1 - margin)
    found = np.quantile(values, levels, weights=weights, method="inverted_cdf")
    return tuple(_rounded(value, float(np.ptp(found)) / 10, round) for value in found.tolist())


def _rounded(value: float, width: float, to_whole: Callable[[Decimal], int]) -> float:
    """To the value's two leading digits or, if that is finer, to the second digit of the range that it lies in."""
    if not 0 < width < math.inf or not value:
        return value
    step = Decimal(10) ** (math.floor(math.log10(min(width, abs(value)))) - 1)
    return float(to_whole(Decimal(repr(value)) / step) * step)


def vocabularies_of(limits: Limits, population: Population, group: str | None) -> dict[str, Vocabulary]:
    """For the columns whose categories the overrides name. One that names people gets none."""
    asked = (column.name for column in Limits(overrides=limits.overrides).inputs if column.categories)
    kept = (name for name in asked if not may_name_units(name) and name_key(name) != name_key(group or ""))
    return {name: Vocabulary(*common_categories(population, name)) for name in kept}
