"""A random sample of a rule's columns, of bounded size, that adds up over chunks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from gainwise._base.arrays import FloatVector, IntVector
from gainwise._base.errors import InputError, listed, quoted
from gainwise._checks.feed import watched
from gainwise._checks.profile import QUANTILE_SHARES, ColumnProfile, Profile
from gainwise._core.draws import lowest_draws, uniform_draws
from gainwise._core.inputs import Input
from gainwise._data.cases import Cases
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, UNSEEN_BIN, as_positions, read_values
from gainwise._models.source import Source

_SIMULATED = 2_000


@dataclass(frozen=True, eq=False)
class ValueSample:
    values: Mapping[str, FloatVector]  # as `read_values` gives them
    draws: FloatVector  # the lowest are kept
    most: int

    @classmethod
    def of(cls, inputs: Sequence[Input], most: int, cases: Cases) -> "ValueSample":
        draws = uniform_draws(~1, cases.start + np.arange(len(cases)))
        rows = _kept_in_order(draws, most)
        cases = cases.noting([])
        return cls({column.name: read_values(cases, column)[rows] for column in inputs}, draws[rows], most)

    def __len__(self) -> int:
        return len(self.draws)

    def __add__(self, other: "ValueSample") -> "ValueSample":
        rows = _kept_in_order(draws := np.r_[self.draws, other.draws], self.most)
        values = {name: np.r_[value, other.values[name]][rows] for name, value in self.values.items()}
        return ValueSample(values, draws[rows], self.most)


def _kept_in_order(draws: FloatVector, most: int) -> IntVector:
    rows = lowest_draws(draws, most)
    return rows[np.argsort(draws[rows], kind="stable")]


def as_cases(values: Mapping[str, FloatVector], inputs: Sequence[Input]) -> Cases:
    """Cases that `read_values` would read as these values."""
    columns = {}
    for column in inputs:
        series = pl.Series(values[column.name], nan_to_null=True)
        if column.kind == "text":
            unseen = max(column.categories, key=len, default="") + " and another"
            series = pl.Series([unseen, *column.categories]).gather((series.clip(-1) + 1).cast(pl.Int64))
        columns[column.name] = series.cast(pl.Boolean) if column.kind == "boolean" else series
    return Cases(pl.DataFrame(columns), "the sample")


def distribution_of(column: Input, profile: ColumnProfile) -> tuple[FloatVector, FloatVector]:
    """Values that stand for a column in training, and their shares. The missing one comes first, and numbers ascend."""
    shares = np.array(profile.shares) / sum(profile.shares)
    if column.kind == "text":
        values = as_positions(np.arange(len(shares)))
        return values[[MISSING_BIN, UNSEEN_BIN, *range(FIRST_BIN, len(shares))]], np.r_[shares[1::-1], shares[2:]]
    gaps = shares[MISSING_BIN]
    if profile.quantiles and profile.size is not None:
        return np.r_[np.nan, profile.quantiles], np.r_[gaps, (1 - gaps) * QUANTILE_SHARES]
    return np.r_[np.nan, profile.medians or [np.nan]], shares[MISSING_BIN:]


def simulated(profile: Profile | None, inputs: Sequence[Input], source: Source) -> Cases:
    """Cases like the training cases in each column by itself, where there are no real ones to go by."""
    random = np.random.default_rng(0)
    values = {column.name: np.full(_SIMULATED, np.nan) for column in inputs}
    for column, known in watched(profile, inputs):
        usual, shares = distribution_of(column, known)
        values[column.name] = random.choice(usual, _SIMULATED, p=shares)
    if lacking := [quoted(x.name) for x in inputs if x.needed_for and np.isnan(values[x.name]).any()]:
        raise InputError(
            f"The best actions depend on {listed(lacking)}, and the rule has no record of such values. "
            "Revise it with cases like those that it will meet."
        )
    return as_cases(source.made_valid(values), inputs)
