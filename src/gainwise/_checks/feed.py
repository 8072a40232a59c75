"""New cases, held against the profile: a broken feed, other units, and values that training never had."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from gainwise._base.arrays import FloatVector, IntVector, blocks
from gainwise._base.errors import quoted
from gainwise._base.notes import note
from gainwise._base.refusals import refuse, refusing_together
from gainwise._base.text import counted, number, percent
from gainwise._checks.profile import ColumnProfile, Profile, Zone
from gainwise._checks.rows import glance
from gainwise._core.inputs import Input
from gainwise._data.cases import Cases
from gainwise._models.binning.bins import MISSING_BIN, UNSEEN_BIN, Bins, read_values

_MOST_GLANCED = 2_000
_FEWEST_GLANCED = 200
_BINS: dict[Zone, int] = {"missing": MISSING_BIN, "unseen": UNSEEN_BIN}
_CHANCE = 1e-3  # that an intact feed gets a warning
# Fewer cases than this, or a smaller share, are unusual cases rather than a fault of the feed.
_FEWEST_FAULTY = 5
_LEAST_FAULTY = 0.005
# A zone must hold this share of the cases, and three times its share in training besides.
_LEAST_SHARE: dict[Zone, float] = {"missing": 0, "far": 0, "unseen": 0.1, "zero": 0.1, "small": 0.1, "large": 0.1}


@dataclass(frozen=True, eq=False)
class FeedTally:
    """By column and zone. It adds up over chunks."""

    inside: Counter[tuple[str, Zone]] = field(default_factory=Counter)
    among: Counter[tuple[str, Zone]] = field(default_factory=Counter)
    farthest: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # a distance, and the value at it

    def __add__(self, other: "FeedTally") -> "FeedTally":
        both = {name: max(far, other.farthest.get(name, far)) for name, far in self.farthest.items()}
        return FeedTally(self.inside + other.inside, self.among + other.among, {**other.farthest, **both})


@dataclass(frozen=True)
class FeedFault:
    kind: Literal["missing", "range", "category", "constant"]
    zone: Zone
    column: str
    cases: int
    text: str
    clear: bool  # or else it could be chance


def watched(profile: Profile | None, inputs: Sequence[Input]) -> list[tuple[Input, ColumnProfile]]:
    return [(column, profile.columns[column.name]) for column in inputs if profile and column.name in profile.columns]


def tally_feed(profile: Profile | None, inputs: Sequence[Input], cases: Cases) -> FeedTally:
    inside: Counter[tuple[str, Zone]] = Counter()
    among: Counter[tuple[str, Zone]] = Counter()
    farthest = {}
    rows = glance(len(cases), _MOST_GLANCED)
    for column, profiled in watched(profile, inputs) if len(cases) else ():
        name = column.name
        among.update({(name, zone): len(cases) for zone in ("missing", "far", "unseen")})
        if column.optional:
            # A test that was not done is no gap in the feed, and only the results that there are can be judged.
            results = int(np.count_nonzero(~np.isnan(read_values(cases, column))))
            among.subtract({(name, zone): len(cases) - results for zone in ("far", "unseen")})
        if column.kind == "text":
            distinct = cases.distinct(name)
            codes = Bins(name, "text", categories=column.categories).of_spellings(distinct.spellings)
            for zone, code in _BINS.items():
                if (codes == code).any():
                    inside[name, zone] = int(np.count_nonzero((codes == code).take(distinct.codes)))
            continue
        values = read_values(cases, column)
        # A block at a time, the second pass finds the values in the cache.
        ends = np.array([(values[part].min(), values[part].max()) for part in blocks(len(values), 65_536)])
        low = ends.min()
        high = ends.max()
        if np.isnan(low):
            inside[name, "missing"] = int(np.count_nonzero(np.isnan(values)))
            low = np.fmin.reduce(values)
            high = np.fmax.reduce(values)
        if low < profiled.fences[0] or high > profiled.fences[1]:
            inside[name, "far"] = int(np.count_nonzero(profiled.far(values)))
            farthest[name] = max(
                (float(profiled.fences[0] - low), float(low)), (float(high - profiled.fences[1]), float(high))
            )
        glanced = values[rows].copy()
        step = rows.step
        if np.count_nonzero(np.abs(glanced) > 0) < _FEWEST_GLANCED:
            # In a column that is mostly empty or zero, a few values would stand for many, so all are counted.
            glanced, step = values, 1
        for zone, (in_zone, base) in profiled.by_size(glanced).items():
            inside[name, zone], among[name, zone] = (int(np.count_nonzero(mask)) * step for mask in (in_zone, base))
    for name in (column.name for column in inputs if column.optional):
        # Those who get a test are not typical, so a share of zeros says nothing either.
        del inside[name, "missing"], inside[name, "zero"]
    return FeedTally(inside, among, farthest)


def unusual_rows(profile: Profile | None, inputs: Sequence[Input], cases: Cases) -> dict[str, IntVector]:
    """By column, the rows with what training never had: a gap, or a value far outside its range."""
    found: dict[str, IntVector] = {}
    for column, profiled in watched(profile, inputs):
        if profiled.low is not None or not profiled.zones["missing"]:
            values: FloatVector = read_values(cases, column)
            never_empty = not profiled.zones["missing"] and not column.optional
            found[column.name] = np.flatnonzero(profiled.far(values) | (np.isnan(values) & never_empty))
    return found


def feed_faults(profile: Profile | None, tally: FeedTally, looks: int = 1) -> Iterator[FeedFault]:
    """For each column, its gaps and the plainest fault of its values.

    `looks` is how many batches share the risk of a false alarm.
    """
    for name, profiled in profile.columns.items() if profile else ():
        faults = (
            _fault(profile, profiled, zone, tally, looks)
            for zone in profiled.zones
            if profile and tally.inside[name, zone]
        )
        found = [fault for fault in faults if fault]
        yield from (fault for fault in found if fault.kind == "missing")
        yield from sorted((f for f in found if f.kind != "missing"), key=lambda f: (not f.clear, -f.cases))[:1]


def _fault(profile: Profile, profiled: ColumnProfile, zone: Zone, tally: FeedTally, looks: int) -> FeedFault | None:
    name = profiled.name
    usual = profiled.zones[zone]
    cases = tally.inside[name, zone]
    among = tally.among[name, zone]
    clear = cases / among > min(_LEAST_SHARE[zone] + 3 * usual, 0.9 + 0.1 * usual)
    clear = clear and cases >= max(_FEWEST_FAULTY, _LEAST_FAULTY * among)
    trained = profile.cases * (1 - profiled.zones["missing"]) * (1 - profiled.zones.get("zero", 0))
    trained = max(trained, 1) if zone in ("small", "large") else profile.cases
    clear = clear and _luck(cases, among, usual, trained) < _CHANCE / looks / len(profile.columns) / len(profiled.zones)
    share = f"{counted(min(cases, tally.among[name, 'missing']), 'case')} ({percent(usual)} in training)"
    if zone == "far" and profiled.low is not None and profiled.high is not None:
        _, value = tally.farthest[name]
        if profiled.low == profiled.high:
            text = f"was always {number(profiled.low)} in training, and differs in {counted(cases, 'case')}"
            return FeedFault("constant", zone, name, cases, text, False)
        span = f"{number(profiled.low)} to {number(profiled.high)}"
        text = f"is far outside its range in training ({span}) in {counted(cases, 'case')}, for example {number(value)}"
        impossible = profiled.possible is not None and bool(profiled.possible.exclude(np.array(value)))
        return FeedFault("range", zone, name, cases, text, clear or impossible)
    if zone == "missing":
        return FeedFault("missing", zone, name, cases, f"is empty in {share}", clear) if clear or not usual else None
    if not clear:
        return None
    if zone == "unseen":
        return FeedFault("category", zone, name, cases, f"has a category that the rule does not know in {share}", True)
    size = {"zero": "0", "small": "far smaller than", "large": "far larger than"}[zone]
    size += "" if zone == "zero" else f" its usual {number(profiled.size)}"
    return FeedFault("range", zone, name, cases, f"is {size} in {share}", True)


def _luck(cases: int, among: int, usual: float, trained: float) -> float:
    """The chance of so many, were the new and the training cases drawn alike: Fisher's exact test."""
    from scipy.special import gammaln

    trained = math.ceil(trained)
    marked = cases + math.ceil(usual * trained - 1e-9)
    counts = np.arange(cases, min(marked, among, cases + 1_000) + 1)

    def log_choose(total: int, chosen: IntVector | int) -> FloatVector:
        return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))

    logs = log_choose(among, counts) + log_choose(trained, marked - counts) - log_choose(among + trained, marked)
    return float(np.exp(logs).sum())


_CURES = {
    "missing": "Mend the feed, or fit again without such a column.",
    "range": "Check the units. If a code stands for unknown, name it with --missing.",
    "category": "Check the spelling, or fit again on recent cases.",
}


def check_feed(profile: Profile | None, tally: FeedTally, matters: Callable[[FeedFault], bool]) -> None:
    """Refuses each fault that is clear and that `matters`, and notes the others."""
    slight = []
    with refusing_together():
        for fault in sorted(feed_faults(profile, tally), key=lambda fault: (not fault.clear, -fault.cases)):
            found = f"{quoted(fault.column)} {fault.text}"
            if fault.kind == "constant":
                note(
                    f"{found}. The rule has learned nothing about other values. To use them, fit again on recent cases."
                )
            elif fault.clear and matters(fault):
                among = counted(tally.among[fault.column, "missing"], "case")
                refuse(
                    f"Of {among}, {found}. That sways the decisions. {_CURES[fault.kind]}", fault.kind, [fault.column]
                )
            else:
                slight.append(found)
    if slight:
        more = f"; and likewise in {counted(len(slight) - 5, 'other column')}" * (len(slight) > 5)
        note(f"{'; '.join(slight[:5])}{more}. That changes too few decisions to stop the run.")
