"""The one sweep: each class sorted once, and the rates and hull that follow."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector, blocks

_STRETCH = 2_048


class Ranked:
    """One class's keys in ascending order. Without weights nothing else needs sorting, which is far quicker."""

    def __init__(self, keys: FloatVector, weights: FloatVector | None) -> None:
        self._sums: tuple[FloatVector, FloatVector] | None = None
        if weights is None or not len(keys):
            self.keys = np.sort(keys)
        else:
            order = np.argsort(keys)
            self.keys = keys[order]
            ordered = weights[order]
            running = np.r_[0.0, np.cumsum(ordered)]
            self._sums = running / running[-1], np.r_[0.0, np.cumsum((ordered / running[-1]) ** 2)]

    def __len__(self) -> int:
        return len(self.keys)

    def share(self, first: IntVector) -> FloatVector:
        """The share of the class's weight that its first so many cases hold; 0 for a class with no cases."""
        return first / max(1, len(self)) if self._sums is None else self._sums[0][first]

    def squares(self, first: IntVector) -> FloatVector:
        """The sum of those cases' squared shares."""
        return first / len(self) ** 2 if self._sums is None else self._sums[1][first]

    def flagged(self, cuts: FloatVector) -> FloatVector:
        """The share of the class whose key is at most each cut."""
        return self.share(np.searchsorted(self.keys, cuts, side="right"))

    def midranks(self, keys: FloatVector) -> FloatVector:
        """The share of the class that comes before each key, with ties counting half."""
        return (self.share(np.searchsorted(self.keys, keys)) + self.flagged(keys)) / 2


@dataclass(frozen=True, eq=False)
class Points:
    """Places to cut, from "flag nobody" (a cut of minus infinity) onward, and the share of each class flagged."""

    cuts: FloatVector
    hits: FloatVector
    alarms: FloatVector

    def take(self, rows: IntVector) -> "Points":
        return Points(self.cuts[rows], self.hits[rows], self.alarms[rows])


class Sweep:
    """A curve only rises at a positive case's key, so those keys are all that the area and the best cut need.

    Step `k` is the k-th distinct positive key. It spans the positives from `starts[k]` to `starts[k + 1]`, and
    the negatives tied with it run from `before[k]` to `through[k]`.
    """

    def __init__(self, positives: Ranked, negatives: Ranked) -> None:
        self.positives = positives
        self.negatives = negatives
        self.defined = bool(len(positives) and len(negatives))
        keys = positives.keys
        self.starts = np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True][: len(keys) + 1])
        self._cuts = keys if len(self.starts) > len(keys) else keys[self.starts[:-1]]
        self.before, self.through = _places(negatives.keys, self._cuts)

    def at(self, cuts: FloatVector) -> Points:
        return Points(cuts, self.positives.flagged(cuts), self.negatives.flagged(cuts))

    def everywhere(self) -> Points:
        """Nobody, and then every distinct key."""
        return self.at(np.r_[-np.inf, np.union1d(self.positives.keys, self.negatives.keys)])

    def contenders(self, worths: FloatMatrix, tolerance: float) -> Points:
        """The corners that may be best for some row of `worths`: what all hits, and all alarms, are worth.

        No corner in a stretch has more hits than its last or fewer alarms than its first, which rules out most.
        """
        firsts = np.arange(0, len(self._cuts), _STRETCH)
        marks = self._corners(np.r_[firsts, len(self._cuts) - 1] if len(firsts) else firsts)
        hopeful = np.zeros(len(firsts), dtype=bool)
        for hit, alarm in worths:
            reached = (hit * marks.hits + alarm * marks.alarms).max()
            hopeful |= hit * marks.hits[2:-1] + alarm * marks.alarms[1:-2] >= reached - tolerance
        steps = (firsts[hopeful, None] + np.arange(_STRETCH)).ravel()
        return self._corners(steps[steps < len(self._cuts)])

    @cached_property
    def hull(self) -> Points:
        """The convex hull's vertices. Pooling adjacent violators until the slopes fall finds them in one pass."""
        from scipy.optimize import isotonic_regression

        corners = self._corners(np.arange(len(self._cuts)))
        corners = corners.take(np.flatnonzero(np.r_[True, np.diff(corners.hits + corners.alarms) > 0]))
        lengths = np.diff(corners.hits + corners.alarms)
        pooled = isotonic_regression(np.diff(corners.hits) / lengths, weights=lengths, increasing=False)
        # Rounding can leave a vertex in the middle of a straight edge.
        turns = np.diff(pooled.x[pooled.blocks[:-1]]) < -1e-12
        return corners.take(pooled.blocks[np.r_[True, turns, True]])

    def _corners(self, steps: IntVector) -> Points:
        """Nobody, the given steps, and everybody, which may repeat the last step."""
        last = max(ranked.keys[-1] for ranked in (self.positives, self.negatives) if len(ranked))
        return Points(
            np.r_[-np.inf, self._cuts[steps], last],
            self.positives.share(np.r_[0, self.starts[steps + 1], len(self.positives)]),
            self.negatives.share(np.r_[0, self.through[steps], len(self.negatives)]),
        )


def _places(keys: FloatVector, cuts: FloatVector) -> tuple[IntVector, IntVector]:
    """How many keys are under each cut, and how many are at most it. Both inputs are in ascending order."""
    before = through = np.zeros(len(cuts), dtype=np.intp)
    for part in blocks(len(cuts) if len(keys) else 0, _STRETCH):
        # Searching only the keys that these cuts span keeps the search short and in the cache.
        some = cuts[part]
        start = keys.searchsorted(some[0])
        stop = keys.searchsorted(some[-1], side="right")
        found = before[part] = keys[start:stop].searchsorted(some) + start
        if (keys.take(found, mode="clip") == some).any():
            through = before.copy() if through is before else through
            through[part] = keys[start:stop].searchsorted(some, side="right") + start
        elif through is not before:
            through[part] = found
    return before, through
