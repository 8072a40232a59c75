"""The bootstrap, done on sums between cuts so that no resample is ever sorted.

Each resample counts each case a Poisson number of times. A class too large for that is dealt into bundles, each
case with a random sign, and a bundle shares one draw: every sum keeps its mean, variance and covariances, at a cost
that no longer grows with cases x resamples. Where cases come in groups, a group is drawn as one case is.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector
from gainwise._evaluation.roc.stakes import Stakes, best_places
from gainwise._evaluation.roc.study import Score

_BUNDLES = 2_048
_CUTS_PER_CLASS = 300
# The best cut converges at the cube-root rate. A resample carries the sample's noise as well as its own, which makes
# the bootstrap see only 2^(-1/3) of the gain that choosing a cut takes from noise.
_OPTIMISM_SCALE = 2 ** (1 / 3)


@dataclass(frozen=True, eq=False)
class Retuned:
    """A score's best cuts, chosen again in each resample."""

    places: IntVector  # [cut, resample]
    gain: float  # what the cases' own best cuts add on the cases, over flagging nobody
    optimism: float  # how much of that is owed to chance
    kept: FloatVector  # what those same cuts add in each resample
    chosen: FloatVector  # what each resample's own best cuts add in it


def retune(added: FloatMatrix, tolerance: float = 0.0) -> Retuned:
    """`added[cut, resample, place]` is what a cut adds to the gain. Resample 0 is the cases themselves."""
    places = best_places(added, tolerance)
    cuts = np.arange(len(added))[:, None]
    resamples = np.arange(added.shape[1])
    in_sample = added[cuts, resamples, places].sum(axis=0)
    kept = added[cuts, resamples, places[:, :1]].sum(axis=0)
    # Both parts are measured from the cases' own best cuts, which leaves the mean alone and removes most of the noise.
    flattered = in_sample - kept
    forgone = in_sample[0] - added[cuts, 0, places].sum(axis=0)
    optimism = max(0.0, _OPTIMISM_SCALE * float((flattered + forgone)[1:].mean()))
    return Retuned(places[:, 1:], float(in_sample[0]), optimism, kept[1:], in_sample[1:])


def cuts_to_try(score: Score, chosen: FloatVector) -> FloatVector:
    """Every key of a small class; of a large one, quantiles that crowd toward both ends. And always `chosen`."""
    parts = [np.array([-np.inf]), chosen]
    for ranked in (score.sweep.positives, score.sweep.negatives):
        quantiles = np.sin(np.linspace(0, np.pi / 2, _CUTS_PER_CLASS)) ** 2
        rows = np.rint(quantiles * (len(ranked) - 1)).astype(np.intp)
        parts.append(ranked.keys if len(ranked) <= _CUTS_PER_CLASS else ranked.keys[rows])
    return np.unique(np.concatenate(parts))


class Resamples:
    """The same resamples of a study's cases for each of some scores."""

    def __init__(self, scores: Sequence[Score], stakes: Stakes | None = None) -> None:
        study = scores[0].study
        random = np.random.default_rng(study.seed)
        self._classes = []
        shared = None if study.groups is None else _Draws.of(study.groups, study.resamples, random)
        for c, side in enumerate(study.sides):
            # Draws follow the cases' values and not their rows, so the order of the file makes no difference.
            values = [score.keys[c] for score in sorted(scores, key=lambda score: score.name)]
            values += [] if side.weights is None else [side.weights]
            values += list(stakes.gains[c].T) if stakes and stakes.table.formulas else []
            order = np.lexsort(values[::-1]) if len(values) > 1 else np.argsort(values[0])
            draws = shared or _Draws.of(len(order), study.resamples, random)
            units = np.arange(len(order)) if side.groups is None else side.groups[order]
            self._classes.append(_ClassDraws(order, side.shares(), draws, units))
        totals = np.array([draws.totals for draws in self._classes])
        shares = np.array(study.shares)[:, None]
        # A prior fixes each class's share; without one, the shares vary as they would in new cases.
        whole = totals if study.prior is not None else (shares * totals).sum(axis=0)
        self._scales = shares / np.where(whole > 1e-9, whole, 1.0)

    def flagged(self, score: Score, cuts: FloatVector, c: int, values: FloatVector | None = None) -> FloatMatrix:
        """[resample, place]: the share of all cases that are of class `c` and inside each cut, times their values."""
        sums = self._classes[c].running_sums(score.keys[c], cuts, values)
        sums *= self._scales[c][:, None]
        return sums

    def retuned(self, score: Score, cuts: FloatVector, stakes: Stakes) -> Retuned:
        added = [
            np.array([self.flagged(score, cuts, c, column) for column in step.T])
            if stakes.table.formulas
            else step[0][:, None, None] * self.flagged(score, cuts, c)
            for c, step in enumerate(stakes.steps)
        ]
        return retune(added[0] + added[1], stakes.tolerance)


@dataclass(frozen=True, eq=False)
class _Draws:
    signs: FloatVector  # for each case or group
    extra: FloatMatrix  # [bundle, resample]: how many more times than once it is counted

    @classmethod
    def of(cls, units: int, resamples: int, random: np.random.Generator) -> "_Draws":
        signs = random.choice([-1.0, 1.0], units) if units > _BUNDLES else np.ones(units)
        extra = random.poisson(1.0, (min(units, _BUNDLES), 1 + resamples)).astype(np.float64) - 1
        extra[:, 0] = 0
        return cls(signs, extra)


class _ClassDraws:
    def __init__(self, order: IntVector, shares: FloatVector, draws: _Draws, units: IntVector) -> None:
        self._order = order
        self._shares = shares[order]
        self._bundled = len(draws.signs) > _BUNDLES
        self._bundle = units % _BUNDLES
        self._signs = draws.signs[units]
        self._extra = draws.extra
        self.totals: FloatVector = (
            1 + np.bincount(self._bundle, self._signs * self._shares, len(self._extra)) @ self._extra
        )

    def running_sums(self, keys: FloatVector, cuts: FloatVector, values: FloatVector | None) -> FloatMatrix:
        places = np.searchsorted(cuts, keys[self._order])
        parts = self._shares if values is None else self._shares * values[self._order]
        shape = len(cuts), len(self._extra)
        if self._bundled:
            cells = np.bincount(places * _BUNDLES + self._bundle, parts * self._signs, shape[0] * shape[1])
            changes = cells.reshape(shape) @ self._extra
        else:
            from scipy.sparse import csr_array

            changes = csr_array((parts, (places, self._bundle)), shape=shape) @ self._extra
        sums: FloatMatrix = np.cumsum(np.ascontiguousarray(changes.T) + np.bincount(places, parts, len(cuts)), axis=1)
        return sums
