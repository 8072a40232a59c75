"""An evaluation broken down: by the values of a column, and by who moves from which action to which."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

import numpy as np

from gainwise._base.arrays import FloatVector, IntMatrix, IntVector
from gainwise._base.bounds import FEWEST_UNITS
from gainwise._base.notes import note
from gainwise._base.sums import added
from gainwise._base.text import counted
from gainwise._core.gains import GainTable
from gainwise._evaluation.discrimination import Discrimination
from gainwise._evaluation.intervals import Interval, ratio_interval, share_interval
from gainwise._evaluation.tally import Tally
from gainwise._evaluation.unknown import UnknownDifferences

SMALL = 30  # cases, under which a segment's figures say little
SegmentNames: TypeAlias = tuple[tuple[str, tuple[str, ...]], ...]  # each column, and the label of each of its codes
SegmentKey: TypeAlias = tuple[int, int]  # positions in those


K = TypeVar("K")


def rows_by_code(codes: IntVector) -> Iterator[tuple[int, IntVector]]:
    order = np.argsort(codes, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(codes) else ():
        yield int(codes[rows[0]]), rows


def rows_by_segment(segments: IntMatrix | None) -> Iterator[tuple[SegmentKey, IntVector]]:
    for at, codes in enumerate(() if segments is None else segments.T):
        yield from (((at, code), rows) for code, rows in rows_by_code(codes))


@dataclass(frozen=True)
class SegmentFigures:
    column: str
    value: str
    cases: int
    effective_cases: float
    actions: tuple[Interval, ...]  # shares, in the table's order
    gain: Interval | None = None  # None without outcomes
    class_rates: tuple[tuple[Interval, ...] | None, ...] = ()  # None for a class with no cases
    advantage: Interval | None = None
    estimated_gain: Interval | None = None  # only when monitoring
    discrimination: Discrimination | None = None

    @property
    def small(self) -> bool:
        return self.cases < SMALL

    def to_dict(self, table: GainTable) -> dict[str, Any]:
        def by_action(shares: Sequence[Interval] | None, whole: bool) -> dict[str, Any]:
            found = (
                [None] * len(table.actions) if shares is None else [s.to_dict() if whole else s.value for s in shares]
            )
            return dict(zip(map(str, table.actions), found, strict=True))

        def shares(whole: bool) -> dict[str, Any]:
            rates = {
                str(name): by_action(rate, whole) for name, rate in zip(table.classes, self.class_rates, strict=False)
            }
            return {"actions": by_action(self.actions, whole), "class_rates": rates or None}

        gains = {name: getattr(self, name) for name in ("gain", "advantage", "estimated_gain")}
        gains = {name: gain and gain.to_dict() for name, gain in gains.items() if gain or name == "gain"}
        gains["discrimination"] = self.discrimination and self.discrimination.to_dict()
        return {"cases": self.cases, "small": self.small, **gains, **shares(False), "intervals": shares(True)}


@dataclass(frozen=True)
class SegmentRatio:
    """How often an action goes to the segment that gets it least, over the one that gets it most."""

    column: str
    action: int
    lowest: str
    highest: str
    ratio: Interval


@dataclass(frozen=True)
class Swap:
    """The cases that the other policy gave one action, and this one another."""

    before: int
    after: int
    cases: int
    unknown_outcomes: int  # among them
    classes: tuple[float, ...] | None  # shares, among those with outcomes
    gain: float | None  # a case that moved
    contribution: float  # to the advantage a case
    exposure: dict[str, float] = field(default_factory=dict)  # over these cases, the sum of each amount in the gains


@dataclass(frozen=True)
class Breakdown:
    segments: tuple[SegmentFigures, ...] = ()
    ratios: tuple[SegmentRatio, ...] = ()
    swaps: tuple[Swap, ...] | None = None  # the largest first

    @classmethod
    def of(cls, segments: Sequence[SegmentFigures], swaps: tuple[Swap, ...] | None = None) -> "Breakdown":
        return cls(tuple(segments), tuple(_ratios(segments)), swaps)

    def to_dict(self, table: GainTable) -> dict[str, Any]:
        """Keys that join a result's own."""
        segments: dict[str, Any] = {}
        ratios: dict[str, Any] = {}
        for segment in self.segments:
            segments.setdefault(segment.column, {})[segment.value] = segment.to_dict(table)
        for ratio in self.ratios:
            figures = {"lowest": ratio.lowest, "highest": ratio.highest, "ratio": ratio.ratio.to_dict()}
            ratios.setdefault(ratio.column, {})[str(table.actions[ratio.action])] = figures
        swaps = None if self.swaps is None else [_swap_dict(swap, table) for swap in self.swaps]
        return {"segments": segments, "segment_ratios": ratios, "swaps": swaps}


def _swap_dict(swap: Swap, table: GainTable) -> dict[str, Any]:
    return {
        "from": table.actions[swap.before],
        "to": table.actions[swap.after],
        "cases": swap.cases,
        "unknown_outcomes": swap.unknown_outcomes,
        "classes": dict(zip(map(str, table.classes), swap.classes or [None] * len(table.classes), strict=True)),
        "gain": swap.gain,
        "contribution": swap.contribution,
        "exposure": swap.exposure,
    }


def large_enough(tallies: Mapping[SegmentKey, K], units: Callable[[K], int]) -> list[tuple[SegmentKey, K]]:
    """The segments to show, in order. Codes 0 and 1, for unknown and missing values, go last."""
    shown = [item for item in tallies.items() if units(item[1]) >= FEWEST_UNITS]
    if hidden := len(tallies) - len(shown):
        note(
            f"Not shown, so that nobody can be picked out: {counted(hidden, 'segment')} with fewer "
            f"than {FEWEST_UNITS} cases or groups."
        )
    return sorted(shown, key=lambda item: (item[0][0], item[0][1] < 2, item[0][1]))


def segment_figures(column: str, value: str, tally: Tally, scale: FloatVector) -> SegmentFigures:
    """`scale` weighs each class as the whole evaluation does."""
    sums = tally.gain.reweighed(scale)
    confusion = tally.confusion * scale[:, None]

    def shares(weights: FloatVector, classes: slice) -> tuple[Interval, ...]:
        return share_intervals(weights, sums.effective_cases(classes))

    counted = tally.untried is None
    rates = tuple(shares(row, slice(c, c + 1)) if counted and row.any() else None for c, row in enumerate(confusion))
    advantage = tally.advantage.reweighed(scale).interval(None) if tally.advantage else None
    actions = shares(confusion.sum(axis=0).clip(0), slice(None))
    return SegmentFigures(
        column, value, tally.cases, sums.effective_cases(), actions, sums.interval(None), rates, advantage
    )


def share_intervals(weights: FloatVector | IntVector, cases: float) -> tuple[Interval, ...]:
    return tuple(share_interval(share, cases) for share in (weights / weights.sum()).tolist())


def _ratios(segments: Sequence[SegmentFigures]) -> Iterator[SegmentRatio]:
    for column in dict.fromkeys(segment.column for segment in segments):
        compared = [segment for segment in segments if segment.column == column and not segment.small]
        for a in range(len(compared[0].actions) if len(compared) > 1 else 0):
            low, *_, high = sorted(compared, key=lambda segment: segment.actions[a].value)
            shares = (low.actions[a].value, low.effective_cases, high.actions[a].value, high.effective_cases)
            if ratio := ratio_interval(*shares):
                yield SegmentRatio(column, a, low.value, high.value, ratio)


def swaps_of(tally: Tally, unseen: UnknownDifferences | None, scale: FloatVector) -> tuple[Swap, ...] | None:
    """`unseen` has the moves of cases with no outcome. `scale` undoes any sampling by class."""
    if tally.moves is None:
        return None
    known, gains, weights = np.split(tally.moves, 3, axis=2)
    counts = known.sum(axis=2).astype(np.int64)
    total = float(scale @ tally.confusion.sum(axis=1))
    unknown = np.zeros_like(counts) if unseen is None else unseen.moves
    exposures = tally.exposures if unseen is None else added(tally.exposures, unseen.exposures)
    swaps = []
    for before, after in np.argwhere(counts + unknown).tolist():
        by_class = weights[before, after] * scale
        gain = gains[before, after] @ scale
        hidden = int(unknown[before, after])
        mix, per_case = (
            (tuple((by_class / by_class.sum()).tolist()), float(gain / by_class.sum()))
            if by_class.any()
            else (None, None)
        )
        if counts[before, after] < FEWEST_UNITS:
            mix = None
        if before != after:
            cases = int(counts[before, after]) + hidden
            exposure = {name: float(x[before, after]) for name, x in exposures.items() if cases >= FEWEST_UNITS}
            swaps.append(Swap(before, after, cases, hidden, mix, per_case, float(gain / total), exposure))
    return tuple(sorted(swaps, key=lambda swap: -swap.cases))
