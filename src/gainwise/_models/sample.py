"""Training cases as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gainwise._base.arrays import BoolVector, FloatVector, IntVector, Rows
from gainwise._base.bounds import FEWEST_UNITS
from gainwise._core.inputs import InputKind
from gainwise._data.cases import Cases
from gainwise._data.spellings import MISSING, category_key
from gainwise._models.binning.bins import Bins


@dataclass(frozen=True, eq=False)
class NumberFeature:
    name: str
    kind: InputKind  # "number" or "boolean"
    values: FloatVector  # NaN where missing
    favours: int | None = None  # the class that more of it must never make less likely
    specials: tuple[float, ...] = ()  # codes, such as -9 for "no record", that are no amounts and have no order

    @property
    def ordinary(self) -> FloatVector:
        """The values, with NaN for the special codes too."""
        return np.where(np.isin(self.values, self.specials), np.nan, self.values) if self.specials else self.values

    def binned(self, bins: Bins) -> IntVector:
        return bins.of_numbers(self.values)


@dataclass(frozen=True, eq=False)
class TextFeature:
    name: str
    categories: tuple[str, ...]  # sorted by key
    values: IntVector  # 0 where missing, else 1 + the category's position
    units: IntVector | None = None  # by category, how many groups have it, where the cases come in groups

    def shared(self) -> BoolVector:
        """By category, whether enough cases or groups have it for a rule to name it. The others give no evidence."""
        counts = self.counts() if self.units is None else np.minimum(self.counts(), self.units)
        return counts >= FEWEST_UNITS

    def counts(self) -> IntVector:
        return self._counts

    @cached_property
    def _counts(self) -> IntVector:
        return np.bincount(self.values, minlength=len(self.categories) + 1)[1:]

    def within(self, groups: IntVector) -> "TextFeature":
        size = len(self.categories) + 1
        pairs = np.unique(groups.astype(np.int64) * size + self.values)
        return replace(self, units=np.bincount(pairs % size, minlength=size)[1:])

    def binned(self, bins: Bins) -> IntVector:
        return bins.of_spellings([None, *self.categories]).take(self.values)


Feature = NumberFeature | TextFeature


@dataclass(frozen=True, eq=False)
class Sample:
    """Cases with a known class and a weight above zero."""

    features: tuple[Feature, ...]
    truth: IntVector
    class_count: int
    weights: FloatVector | None = None  # sampling weights: their scale means nothing
    groups: IntVector | None = None
    order: FloatVector | None = None  # time, where validation must use later cases
    grouped_by: str = "groups"  # or "copies", where the user named no groups
    shuffled_as: IntVector | None = None  # the order to shuffle into, so that two models get the same folds
    folds: IntVector | None = None  # each case's, where it must agree with those of cases that are not in memory

    def __len__(self) -> int:
        return len(self.truth)

    def take(self, rows: Rows) -> "Sample":
        return Sample(
            tuple(replace(feature, values=feature.values[rows]) for feature in self.features),  # type: ignore[arg-type]
            self.truth[rows],
            self.class_count,
            None if self.weights is None else self.weights[rows],
            None if self.groups is None else self.groups[rows],
            None if self.order is None else self.order[rows],
            self.grouped_by,
            folds=None if self.folds is None else self.folds[rows],
        )

    def undirected(self) -> "Sample":
        """Without the stated directions, for learning something other than the class."""
        features = (replace(x, favours=None) if isinstance(x, NumberFeature) else x for x in self.features)
        return replace(self, features=tuple(features))

    def feature(self, name: str) -> Feature:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Feature]:
        return {feature.name: feature for feature in self.features}

    def codes(self, columns: tuple[Bins, ...]) -> list[IntVector]:
        return [feature.binned(bins) for feature, bins in zip(self.features, columns, strict=True)]

    def unit_weights(self) -> FloatVector | None:
        """The weights, scaled to average one."""
        return None if self.weights is None else self.weights / self.weights.mean()

    def class_shares(self) -> FloatVector:
        return shares_of(np.bincount(self.truth, self.unit_weights(), self.class_count).astype(np.float64))


def shares_of(class_totals: FloatVector) -> FloatVector:
    """A class with no case counts as half of one, so that its probability is small but not zero."""
    totals = np.where(class_totals > 0, class_totals, 0.5)
    shares: FloatVector = totals / totals.sum()
    return shares


def read_feature(cases: Cases, column: str, kind: InputKind) -> Feature:
    if kind != "text":
        return NumberFeature(column, kind, cases.numbers(column) if kind == "number" else cases.booleans(column))
    distinct = cases.distinct(column)
    keys = [category_key(text or "") for text in distinct.spellings]
    spelling_by_key: dict[str, str] = {}
    for key, text in sorted(zip(keys, (text or "" for text in distinct.spellings), strict=True)):
        if key not in MISSING:
            spelling_by_key.setdefault(key, text)
    position = {key: at for at, key in enumerate(spelling_by_key, start=1)}
    codes = np.array([position.get(key, 0) for key in keys], dtype=np.min_scalar_type(len(position)))
    return TextFeature(column, tuple(spelling_by_key.values()), codes.take(distinct.codes))
