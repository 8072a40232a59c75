"""A scorecard: a model whose log odds follow from a sum of whole points."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._models.binning.bins import Bins
from gainwise._models.model import Model
from gainwise._models.terms import Codes, Lookup


@dataclass(frozen=True)
class Scale:
    """`points` stand for `odds` to 1 on one class, and each `pdo` more double the odds."""

    points: float = 600.0
    odds: float = 50.0
    pdo: float = 20.0

    @property
    def unit(self) -> float:
        """The log odds of one point."""
        return math.log(2) / self.pdo

    def log_odds(self, points: float) -> float:
        return math.log(self.odds) + (points - self.points) * self.unit

    def points_at(self, log_odds: float) -> float:
        return self.points + (log_odds - math.log(self.odds)) / self.unit


@dataclass(frozen=True)
class CardOptions:
    max_bins: int = 6
    max_columns: int | None = None
    scale: Scale = Scale()


@dataclass(frozen=True, eq=False)
class PointsModel(Model):
    """Its lookups restate the points as log odds, centred on the training cases. A new prior keeps the points."""

    favoured: int  # the class that more points make likelier
    base: int
    points: tuple[IntVector, ...]  # by column and bin
    means: tuple[float, ...]  # of each column's points, over the training cases
    scale: Scale  # under the model's prior
    options: CardOptions  # as they were asked for
    offered: tuple[str, ...] = ()  # the columns that it was chosen from

    @classmethod
    def of(
        cls,
        columns: Sequence[Bins],
        points: Sequence[IntVector],
        means: Sequence[float],
        *,
        base: int,
        favoured: int,
        prior: FloatVector,
        options: CardOptions,
    ) -> Self:
        halves = np.eye(2)[favoured] - 0.5
        scale = options.scale
        terms = tuple(
            Lookup(column, np.outer((point - mean) * scale.unit, halves))
            for column, (point, mean) in enumerate(zip(points, means, strict=True))
        )
        intercept = scale.log_odds(base + sum(means)) * halves
        return cls(tuple(columns), intercept, terms, prior, favoured, base, tuple(points), tuple(means), scale, options)

    def with_odds(self, odds: float) -> Self:
        """The same points, standing for other odds."""
        scale = replace(self.scale, odds=odds)
        halves = np.eye(2)[self.favoured] - 0.5
        return replace(self, scale=scale, intercept=scale.log_odds(self.base + sum(self.means)) * halves)

    def with_prior(self, prior: FloatVector) -> Self:
        factors = prior / self.prior
        odds = self.scale.odds * float(factors[self.favoured] / factors[1 - self.favoured])
        return replace(self.with_odds(odds), prior=prior)

    @property
    def card(self) -> Self:
        return self

    def total(self, codes: Codes) -> IntVector:
        total = np.full(len(codes[0]), self.base, dtype=np.int64)
        for points, column in zip(self.points, codes, strict=True):
            total += points.take(column)
        return total

    def scores(self, codes: Codes) -> FloatMatrix:
        """From the total, so that equal points tie exactly, whatever the order of adding."""
        log_odds = math.log(self.scale.odds) + (self.total(codes) - self.scale.points) * self.scale.unit
        return np.outer(log_odds, np.eye(2)[self.favoured] - 0.5)
