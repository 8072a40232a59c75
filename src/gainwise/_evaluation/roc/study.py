"""The cases behind an analysis, split by class, and one score on them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gainwise._base.arrays import BoolVector, FloatVector, IntVector, blocks
from gainwise._core.labels import Label
from gainwise._data.cases import Cases
from gainwise._evaluation.roc.sweep import Ranked, Sweep

RESAMPLES = 1_000


@dataclass(frozen=True, eq=False)
class Side:
    """One class's cases."""

    rows: BoolVector  # among all the rows that were given
    weights: FloatVector | None
    groups: IntVector | None = None  # numbered from 0 over both classes, without gaps

    @cached_property
    def count(self) -> int:
        return int(np.count_nonzero(self.rows))

    @cached_property
    def total(self) -> float:
        return float(self.count if self.weights is None else self.weights.sum())

    def shares(self) -> FloatVector:
        """Each case's share of the class."""
        return (np.ones(self.count) if self.weights is None else self.weights) / self.total

    @cached_property
    def effective_cases(self) -> float:
        return effective_cases([self])

    def take(self, kept: BoolVector) -> "Side":
        """`kept` has an entry for each of this class's cases."""
        rows = self.rows.copy()
        rows[self.rows] = kept
        return Side(
            rows,
            None if self.weights is None else self.weights[kept],
            None if self.groups is None else self.groups[kept],
        )


def effective_cases(sides: Sequence[Side]) -> float:
    """For a share among these cases. A group counts as one case, since its rows may move as one."""
    if all(side.weights is None and side.groups is None for side in sides):
        return sum(side.count for side in sides)
    weights = np.concatenate([np.ones(side.count) if side.weights is None else side.weights for side in sides])
    if groups := [side.groups for side in sides if side.groups is not None]:
        weights = np.bincount(np.concatenate(groups), weights).astype(np.float64)
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


@dataclass(frozen=True, eq=False)
class Origin:
    """Where the cases came from, and how many rows were left out."""

    cases: Cases | None = None
    truth: str | None = None
    weight: str | None = None
    unknown_outcomes: int = 0
    missing_scores: int = 0
    group: str | None = None


@dataclass(frozen=True, eq=False)
class Study:
    """What every score of one analysis shares."""

    positive: Label
    negatives: tuple[Label, ...]  # every other outcome that occurs
    sides: tuple[Side, Side]
    prior: float | None = None  # the positive class's share, if the user gave one
    origin: Origin = field(default_factory=Origin)
    resamples: int = RESAMPLES
    seed: int = 0

    @property
    def cases(self) -> int:
        return self.sides[0].count + self.sides[1].count

    @cached_property
    def groups(self) -> int | None:
        """How many there are, if the cases come in groups."""
        numbers = [side.groups for side in self.sides if side.groups is not None]
        return 1 + max(int(number.max(initial=-1)) for number in numbers) if numbers else None

    @property
    def shares(self) -> tuple[float, float]:
        positives, negatives = (side.total for side in self.sides)
        share = positives / (positives + negatives) if self.prior is None else self.prior
        return share, 1 - share


def split(positive: BoolVector, negative: BoolVector, weights: FloatVector | None) -> tuple[Side, Side]:
    """The two classes, without the cases that weigh nothing."""
    if weights is None:
        return Side(positive, None), Side(negative, None)
    scaled = weights / (weights.max(initial=0) or 1.0)
    positive = positive & (scaled > 0)
    negative = negative & (scaled > 0)
    return Side(positive, scaled[positive]), Side(negative, scaled[negative])


def grouped(sides: tuple[Side, Side], groups: IntVector) -> tuple[Side, Side]:
    return renumbered(*(replace(side, groups=groups[side.rows]) for side in sides))


def renumbered(first: Side, second: Side) -> tuple[Side, Side]:
    if first.groups is None or second.groups is None:
        return first, second
    names = np.union1d(first.groups, second.groups)
    return replace(first, groups=names.searchsorted(first.groups)), replace(
        second, groups=names.searchsorted(second.groups)
    )


@dataclass(frozen=True)
class ScoreColumn:
    """Where a rule will find a score."""

    name: str
    boolean: bool = False
    missing_as: float | None = None  # the value that ranks the cases without a score, if there are any


class Score:
    """One score on a study's cases. `low` says that low values point to the positive class."""

    def __init__(
        self, study: Study, name: str, values: FloatVector, *, low: bool = False, column: ScoreColumn | None = None
    ) -> None:
        self.column = column or ScoreColumn(name)
        self.study = study
        self.name = name
        self.low = low
        self.keys = tuple(_keys(values, side, 1.0 if low else -1.0) for side in study.sides)
        self.sweep = Sweep(*(Ranked(keys, side.weights) for keys, side in zip(self.keys, study.sides, strict=True)))

    def turned(self, values: FloatVector) -> FloatVector:
        """Keys as scores, or scores as keys."""
        return (values if self.low else -values) + 0.0

    def threshold(self, cut: float) -> float | None:
        """The last score that a cut flags; None if it flags nobody."""
        return None if cut == -np.inf else float(cut if self.low else -cut) + 0.0

    def error_rates(self, hits: float, alarms: float) -> tuple[float | None, float | None]:
        """The false-negative and false-positive rates; None for a class with no cases."""
        positives, negatives = self.study.sides
        return float(1 - hits) if positives.count else None, float(alarms) if negatives.count else None


def _keys(values: FloatVector, side: Side, sign: float) -> FloatVector:
    """`sign * values[side.rows]`, which is twice as quick a block at a time."""
    keys = np.empty(side.count)
    filled = 0
    for rows in blocks(len(values)):
        some = values[rows].compress(side.rows[rows])
        np.multiply(some, sign, out=keys[filled : filled + len(some)])
        filled += len(some)
    return keys
