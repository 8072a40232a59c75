"""The ROC curve of stated knowledge about two classes: the error rates of each threshold on the likelihood ratio."""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from gainwise._stated.combinations import Combinations
from gainwise._stated.simplex import ONE, ZERO
from gainwise._stated.spaces import Space

_POINTS_TRACED = 40


@dataclass(frozen=True)
class RocPoint:
    """The error rates of flagging the first class wherever its likelihood ratio is at least this.

    The ratio is None at the point that flags nothing, and infinite where only the first class is possible.
    """

    likelihood_ratio: Fraction | float | None
    false_positive_rate: Fraction | float
    false_negative_rate: Fraction | float


def roc_points(space: Space) -> list[RocPoint]:
    """Every corner where they are few enough to be known, and otherwise some points that trace the curve."""
    return _corners(space) if isinstance(space, Combinations) else _traced(space)


def point_at(space: Space, ratio: Fraction) -> RocPoint:
    (_, missed), (alarms, _) = space.rates([[ONE, ZERO], [ZERO, ratio]])
    return RocPoint(ratio, alarms, missed)


def _corners(space: Combinations) -> list[RocPoint]:
    steps = [
        (hits / alarms if alarms else math.inf, alarms, hits)
        for hits, alarms in zip(*space.merged().likelihood, strict=True)
    ]
    points = [RocPoint(None, ZERO, ONE)]
    flagged = ZERO
    missed = ONE
    for ratio, alarms, hits in sorted(steps, key=lambda step: step[0], reverse=True):
        flagged = flagged + alarms
        missed = missed - hits
        points.append(RocPoint(ratio, flagged, missed))
    return points


def _traced(space: Space) -> list[RocPoint]:
    """A chord's slope is the threshold at which the curve is furthest from it, so that is where to look next."""
    points = [RocPoint(None, ZERO, ONE), RocPoint(ZERO, ONE, ZERO)]
    straight = set()
    while len(points) < _POINTS_TRACED:
        chords = [(_spans(*pair), at) for at, pair in enumerate(pairwise(points)) if pair not in straight]
        (run, rise), at = max(chords, key=lambda chord: chord[0][0] * chord[0][1], default=((0.0, 0.0), 0))
        if not run * rise > 0:
            break
        found = point_at(space, Fraction(f"{rise / run:.3g}"))
        if all(sum(_spans(*pair)) > 0 for pair in ((points[at], found), (found, points[at + 1]))):
            points.insert(at + 1, found)
        else:
            straight.add((points[at], points[at + 1]))
    return points


def _spans(left: RocPoint, right: RocPoint) -> tuple[float, float]:
    run = right.false_positive_rate - left.false_positive_rate
    rise = left.false_negative_rate - right.false_negative_rate
    return float(run), float(rise)
