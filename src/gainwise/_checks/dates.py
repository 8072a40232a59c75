"""Dates among the training cases: those saved as numbers, and those with which the outcomes drift."""

import re
from collections.abc import Sequence

import numpy as np

from gainwise._base.arrays import FloatVector, IntVector
from gainwise._checks.rows import are_whole, glance
from gainwise._models.additive.counting import quantile_edges
from gainwise._models.sample import Feature, NumberFeature, TextFeature

_DATE_NAME = re.compile(
    r"(?i)date|time|day$|month|period|vintage|cohort|opened|applied|issued|originat|booked|created|admitted|visit"
    r"|[\W_](on|at|dt|dat)$|^(dt|when)([\W_]|$)"
)
_MONEY_NAME = re.compile(r"(?i)income|amount|salary|price|balance|cost|value|wage|pay|zip|post|code")
_BIRTH_NAME = re.compile(r"(?i)birth|born|dob")
# A spreadsheet's day numbers for 1980 to 2064, and for 2005 to 2035.
_SERIALS = (29_221, 60_000)
_RECENT_SERIALS = (38_353, 49_674)
_FEWEST_DAYS = 10
_PERIODS = 5
_FEWEST_FOR_DRIFT = 200
_CHANCE = 1e-3  # of seeing drift where there is none
_MOST_TESTED = 50_000


def may_name_dates(name: str) -> bool:
    return bool(_DATE_NAME.search(name))


def holds_dates(feature: Feature) -> bool:
    """Whether the numbers are dates such as 20240131, months such as 202401, or a spreadsheet's day numbers."""
    if not isinstance(feature, NumberFeature) or (feature.values[:100] < _SERIALS[0]).any():
        return False
    values = np.unique(feature.values[~np.isnan(feature.values)])
    if len(values) < 2 or not are_whole(values):
        return False
    named = may_name_dates(feature.name) and not _MONEY_NAME.search(feature.name)
    telling = named or (len(values) >= _FEWEST_DAYS and not _MONEY_NAME.search(feature.name))
    if _within(values // 10_000, 1900, 2100) and _within(values // 100 % 100, 1, 12) and _within(values % 100, 1, 31):
        return True
    if _within(values // 100, 1900, 2100) and _within(values % 100, 1, 12):
        return telling
    return telling and _within(values, *(_SERIALS if named else _RECENT_SERIALS))


def _within(values: FloatVector, low: float, high: float) -> bool:
    return bool(low <= values.min() and values.max() <= high)


def outcomes_drift(
    name: str, order: FloatVector, features: Sequence[Feature], truth: IntVector, rows_each: float
) -> bool:
    """Whether the class shares, or the way that some column goes with the class, differ from period to period.

    Each is tested by a one-way analysis of variance over periods with equal numbers of cases. `rows_each` is the
    mean size of a group, whose rows may move as one.
    """
    from scipy.special import chdtrc

    if _BIRTH_NAME.search(name) or len(truth) < _FEWEST_FOR_DRIFT or np.isnan(order).any():
        return False
    rows = glance(len(truth), _MOST_TESTED)
    period = np.searchsorted(quantile_edges(order[rows], _PERIODS), order[rows], side="right")
    sizes = np.bincount(period)
    truth = truth[rows]
    if len(sizes) < 2:
        return False

    def centred(values: FloatVector) -> FloatVector:
        within: FloatVector = values - (np.bincount(period, values) / sizes)[period]
        return within

    def chance(values: FloatVector) -> float:
        between = np.bincount(period, values - values.mean()) ** 2 @ (1 / sizes)
        return float(chdtrc(len(sizes) - 1, between / rows_each / values.var())) if values.var() else 1.0

    common = np.flatnonzero(np.bincount(truth) >= 5 * len(sizes))
    classes = [(truth == c).astype(np.float64) for c in common[: 1 if len(common) == 2 else None]]
    if any(chance(label) < _CHANCE / 2 / len(classes) for label in classes):
        return True
    tests = [
        chance(centred(column) * centred(label))
        for feature in features
        for column in _standardised(feature, rows)
        for label in classes
    ]
    return bool(tests) and min(tests) < _CHANCE / 2 / len(tests)


def _standardised(feature: Feature, rows: slice) -> list[FloatVector]:
    """A number's ranks, or an indicator for each common category, so that no single case weighs much."""
    values = feature.values[rows]
    if isinstance(feature, TextFeature):
        return [(values == code).astype(np.float64) for code in np.flatnonzero(np.bincount(values) > 0.1 * len(values))]
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return [(np.cumsum(counts) - counts / 2)[level] / len(values)] if counts.max() < 0.9 * len(values) else []
