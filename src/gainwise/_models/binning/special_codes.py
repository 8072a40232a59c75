"""Special codes: numbers such as -9 or 999 that stand for "no record" and the like."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from gainwise._base.arrays import IntVector
from gainwise._base.errors import InputError, quoted
from gainwise._models.sample import Feature, NumberFeature

Special: TypeAlias = str | Sequence[str] | Mapping[str, Sequence[float]] | None
MOST_CODES = 10  # in a column
_MOST_FOUND = 5  # at each end of its range
_FEWEST_CASES = 10
_CLEAR = 3.0  # standard errors
_NINES = np.array([10.0**digits - less for digits in range(2, 11) for less in range(1, 6)])  # 95 to 99, 995 and so on


def read_special(given: Special) -> tuple[tuple[str, tuple[float, ...]], ...]:
    """Each column, and its codes."""
    if isinstance(given, Mapping):
        given = [f"{name}={','.join(map(str, np.atleast_1d(codes)))}" for name, codes in given.items()]
    found: dict[str, set[float]] = {}
    for text in map(str, [given] if isinstance(given, str) else given or ()):
        name, _, listed = text.rpartition("=")
        codes = listed.replace("\u2212", "-").split(",")
        if not name.strip() or not all(re.fullmatch(r" *[-+]?[0-9]{1,15}(\.[0-9]+)? *", code) for code in codes):
            raise InputError(f"--special: cannot read {quoted(text)}. Give a column and its codes, like months=-9,-7.")
        found.setdefault(name.strip(), set()).update(map(float, codes))
        if len(found[name.strip()]) > MOST_CODES:
            raise InputError(f"--special: {quoted(name)} has over {MOST_CODES} codes. Read it with --as-text instead.")
    return tuple((name, tuple(sorted(codes))) for name, codes in found.items())


def with_found_codes(feature: Feature, truth: IntVector) -> Feature:
    """Of two classes. The candidates are a few negative values among positive ones, and nines far above the rest.

    Those at one end all count once any of them turns out clearly unlike the nearest ordinary values.
    """
    if not isinstance(feature, NumberFeature) or feature.kind != "number":
        return feature
    values = feature.ordinary
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    rest = distinct[(distinct >= 0) & ~np.isin(distinct, _NINES)]
    if len(rest) <= _MOST_FOUND:
        return feature
    found = [*feature.specials]
    highest = distinct[distinct >= rest[-1]]
    top = highest[np.r_[np.diff(highest) > max(2, np.ptp(rest) / 20), True].argmax()]
    for beyond, side in ((distinct < 0, 1), (distinct > top, -1)):
        if not 0 < beyond.sum() <= _MOST_FOUND or (distinct[beyond] % 1).any():
            continue
        ordinary = np.flatnonzero((values >= 0) & (values <= top))
        nearest = truth[ordinary[np.argsort(side * values[ordinary], kind="stable")]]
        codes = distinct[beyond & (counts >= _FEWEST_CASES)].tolist()
        coded = (truth[values == code] for code in codes)
        if any(_differ(some, nearest[: max(len(some), len(nearest) // 10)]) for some in coded):
            found += codes
    return replace(feature, specials=tuple(sorted(found)))


def _differ(some: IntVector, others: IntVector) -> bool:
    pooled = np.r_[some, others].mean()
    return bool(
        abs(some.mean() - others.mean()) > _CLEAR * np.sqrt(pooled * (1 - pooled) * (1 / len(some) + 1 / len(others)))
    )
