"""A column that names a customer or a patient with several rows, whom validation would meet in training too."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import BoolVector, IntVector, Rows
from gainwise._base.errors import listed, quoted
from gainwise._base.notes import note
from gainwise._base.refusals import is_accepted, refuse
from gainwise._base.text import number
from gainwise._checks.rows import are_whole, bare_columns, glance, is_missing
from gainwise._data.cases import Cases
from gainwise._models.sample import Feature, NumberFeature, TextFeature

_PEOPLE = (
    "customer|cust|client|patient|subject|participant|person|member|user|borrower|applicant|account|acct|household"
    "|student|employee|policyholder|cardholder|card|device|mrn|e-?mail|phone|ssn|iban"
)
_UNIT_NAME = re.compile(rf"(?i)({_PEOPLE})[\W_]?(id|uuid|key|no|nr|num|number|code|ref|name|address|e-?mail)?")
_PERSONS_NAME = re.compile(r"(?i)((full|last|sur|family)[\W_]?)?name")
_EMAIL = re.compile(r"\s*[^@\s]+@[^@\s]+\.[^@\s]+\s*")
_KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|key))$|[a-z](Id|ID)$")
_FEWEST_UNITS = 20
_MOST_ROWS = 30  # of a unit on average, unless the column's name says what it is
_FEW_ROWS = 6  # too few for a category, such as a branch, to be worth learning
_LEAST_REPEATED = 0.1  # of the rows
_MOST_PAIRS = 5_000
# Of the way from how often any two rows agree, to always.
_SAME_CLASS = 0.6
_SAME_VALUE = 0.8
_MOST_COMPARED = 30


def find_units(columns: Sequence[Feature], features: Sequence[Feature], truth: IntVector) -> list[str]:
    """The columns that name such a unit, with the one to group by first. It refuses if that is unclear."""
    claims = {column.name: rank for column in columns if (rank := _rank(column, features, truth))}
    if not claims or is_accepted("group"):
        return []
    by_name = {
        column.name: column for column in columns if column.name in claims and not is_accepted("group", column.name)
    }
    if not by_name:
        return []
    best = by_name[max(by_name, key=claims.__getitem__)]
    # A customer's other columns repeat with the customer, so only a claim of the same standing is a rival.
    rivals = [column for name, column in by_name.items() if claims[name][0] == claims[best.name][0]]
    if any(map(names_people, rivals)):
        rivals = [column for column in rivals if names_people(column)]
        best = next((wide for wide in rivals if all(_lies_within(rival, wide) for rival in rivals)), rivals[0])
    if crossing := [rival.name for rival in rivals if not (_lies_within(rival, best) or _lies_within(best, rival))]:
        refuse(
            f"{listed(map(quoted, [best.name, *crossing]))} each seem to name a customer, a patient or the like, with "
            "several rows. Such rows are not independent, and it is unclear which column ties them: "
            "name it with --group.",
            "group",
            [best.name, *crossing],
        )
        return []
    note_units(best)
    return [best.name, *(rival.name for rival in rivals if rival is not best and _lies_within(rival, best))]


def note_units(column: Feature) -> None:
    known = column.values[~is_missing(column)]
    units = len(np.unique(known))
    note(
        f"{quoted(column.name)} seems to name a customer, a patient or the like: it has {units:,} values, with "
        f"{number(len(known) / units, 2)} rows each. So it is used as --group, and not learned from."
    )


def _lies_within(narrow: Feature, wide: Feature) -> bool:
    """Whether the rows that share a value of the first column nearly always share one of the second."""
    rows = np.flatnonzero(~is_missing(narrow) & ~is_missing(wide))
    rows = rows[np.argsort(narrow.values[rows], kind="stable")]
    same, also = (column.values[rows[1:]] == column.values[rows[:-1]] for column in (narrow, wide))
    return bool((same & ~also).sum() <= 0.05 * same.sum())


def unit_among(cases: Cases, rows: Rows, truth: IntVector | BoolVector) -> str | None:
    """For cases that are only judged. `truth` is for all of them, and `rows` picks those that count."""
    columns = bare_columns(cases, rows, (), may_name_units)
    return next(iter(find_units(columns, [], truth[rows].astype(np.intp))), None) if columns else None


def names_people(column: Feature) -> bool:
    """By its name, or by holding e-mail addresses, and with too many values to be a category."""
    name = column.name.strip()
    text = isinstance(column, TextFeature)
    addresses = isinstance(column, TextFeature) and all(map(_EMAIL.fullmatch, column.categories[-20:] or [""]))
    if not (_UNIT_NAME.fullmatch(name) or addresses or (text and _PERSONS_NAME.fullmatch(name))):
        return False
    some = column.values[glance(len(column.values))]
    fewest = _FEWEST_UNITS if addresses or _UNIT_NAME.fullmatch(name) else max(_FEWEST_UNITS, len(some) // _MOST_ROWS)
    return are_whole(some) and len(np.unique(some)) >= fewest


def may_name_units(name: str) -> bool:
    return bool(_UNIT_NAME.fullmatch(name.strip()) or _KEY_NAME.search(name))


def _rank(column: Feature, features: Sequence[Feature], truth: IntVector) -> tuple[bool, bool, int] | None:
    """Higher for a better claim; None for no claim."""
    named = names_people(column)
    numeric = isinstance(column, NumberFeature)
    fewest = _FEWEST_UNITS if named else max(_FEWEST_UNITS, len(truth) // _MOST_ROWS)
    some = column.values[glance(len(truth))]
    if not are_whole(some[:100]) or len(np.unique(some)) < min(fewest, len(some) // 4):
        return None
    # Shuffled, since rows that stand together in a file are often alike for other reasons.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(~is_missing(column)))
    rows = rows[np.argsort(column.values[rows], kind="stable")]
    values = column.values[rows]
    same = values[1:] == values[:-1]
    units = len(rows) - int(same.sum())
    if units < fewest or same.sum() < _LEAST_REPEATED * len(truth) or not are_whole(values):
        return None
    # One common value, such as zero or "other", is no unit.
    if np.diff(np.flatnonzero(np.r_[True, ~same, True])).max() > max(len(rows) / 4, 1):
        return None
    if named:
        return True, True, units
    keyed = may_name_units(column.name)
    if numeric and not keyed and values[-1] - values[0] >= 1.5 * units and values[0] < 1e5:
        return None  # neither a serial number nor a long code
    # Rows with neighbouring values are the yardstick, so that a measurement that predicts well is not taken for a code.
    within, across = (np.flatnonzero(pairs)[glance(int(pairs.sum()), _MOST_PAIRS)] for pairs in (same, ~same))

    def binds(other: NDArray[Any], least: float) -> bool:
        inside, outside = (float((other[rows[at]] == other[rows[at + 1]]).mean()) for at in (within, across))
        pooled = (inside * len(within) + outside * len(across)) / (len(within) + len(across))
        error = np.sqrt(pooled * (1 - pooled) * (1 / len(within) + 1 / len(across)))
        return inside - outside > max(least * (1 - outside), 4 * error)

    others = [feature for feature in features[:_MOST_COMPARED] if feature.name != column.name]
    fixed = sum(binds(other.values, _SAME_VALUE) for other in others)
    if binds(truth, _SAME_CLASS / 2 if keyed or len(rows) <= _FEW_ROWS * units else _SAME_CLASS) or fixed >= max(
        2, len(others) / 2
    ):
        return keyed, not numeric, units
    return None
