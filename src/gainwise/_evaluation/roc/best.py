"""Where to cut one score: for given gains, or at a given error rate."""

import operator
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from gainwise._base.arrays import FloatVector, amounts_at
from gainwise._base.errors import InputError
from gainwise._core.gains import GainTable
from gainwise._core.labels import Label
from gainwise._core.rational import share
from gainwise._evaluation.intervals import TAIL
from gainwise._evaluation.roc.resampling import Resamples, cuts_to_try
from gainwise._evaluation.roc.stakes import Stakes, best_cuts
from gainwise._evaluation.roc.study import Score
from gainwise._evaluation.tally import EvaluationCases, Tally

Range = tuple[float | None, float | None]
_SAME_RATE = 1e-12


@dataclass(frozen=True)
class Band:
    """An action, and the last score that gets it. The final band takes all the rest, and has no threshold."""

    action: Label
    threshold: float | None
    share: float  # of all cases


@dataclass(frozen=True, eq=False, repr=False)
class BestCuts:
    """The threshold or bands with the highest gain. Figures that need resampling are computed when first read."""

    threshold: float | None
    gain: float
    false_negative_rate: float | None
    false_positive_rate: float | None
    bands: tuple[Band, ...]
    missing_action: Label  # for a case with no score: its own band's action or, if no past case lacked one, the next
    _single_action: Label  # the best for everyone
    _score: Score
    _stakes: Stakes
    _cuts: FloatVector  # one between each two rungs of the ladder

    @property
    def unseen_gain(self) -> float:
        """The gain a case to expect from these thresholds on new cases."""
        return self.gain - self._resampled[0]

    @cached_property
    def unseen_gain_range(self) -> Range:
        """Its 95% interval."""
        interval = Tally.of(self._cases()).gain.interval(self._prior)
        optimism = self._resampled[0]
        if interval.low is None or interval.high is None:
            return None, None
        # The cuts are themselves uncertain, so the interval reaches from the corrected bound to the plain one.
        return interval.low - optimism, interval.high

    @property
    def threshold_range(self) -> Range:
        """The strictest and the loosest of the middle 95% of resamples' thresholds. None is "flag nobody"."""
        return self._resampled[1][-1]

    def _band_ranges(self) -> list[Range]:
        return [self._resampled[1][rung] for rung in used_rungs(self._cuts)]

    @cached_property
    def _resampled(self) -> tuple[float, list[Range]]:
        """The optimism, and each cut's range."""
        score = self._score
        cuts = cuts_to_try(self._score, self._cuts)
        retuned = Resamples([score], self._stakes).retuned(score, cuts, self._stakes)
        ends = cuts[np.quantile(retuned.places, [TAIL, 1 - TAIL], axis=1, method="nearest").astype(np.intp)]
        strictest = np.minimum(ends[0], self._cuts)
        loosest = np.maximum(ends[1], self._cuts)
        return retuned.optimism, [
            (score.threshold(a), score.threshold(b)) for a, b in zip(strictest, loosest, strict=True)
        ]

    def _cases(self) -> EvaluationCases:
        """The cases with the actions that the cuts give them, the positive ones first."""
        stakes = self._stakes
        study = self._score.study
        parts = (
            EvaluationCases(
                table=stakes.table,
                amounts=amounts_at(stakes.amounts, side.rows),
                truth=np.full(side.count, c),
                weights=side.weights,
                groups=side.groups,
                actions=np.array(stakes.ladder)[np.searchsorted(self._cuts, keys)],
            )
            for c, side, keys in zip(stakes.classes, study.sides, self._score.keys, strict=True)
        )
        return reduce(operator.add, parts)

    @property
    def _prior(self) -> FloatVector | None:
        study = self._score.study
        return None if study.prior is None else np.array(study.shares)[list(self._stakes.classes)]


def find_best(score: Score, table: GainTable) -> BestCuts:
    stakes = Stakes.of(score.study, table)
    cuts, gain = best_cuts(score, stakes)
    points = score.sweep.at(cuts)
    inside = np.array(score.study.shares) @ [points.hits, points.alarms]
    shares = np.diff(np.r_[0, inside, 1]).clip(0).tolist()
    actions = [table.actions[a] for a in stakes.ladder]
    bands = [Band(actions[rung], score.threshold(cuts[rung]), shares[rung]) for rung in used_rungs(cuts)]
    single = min(np.array(stakes.ladder)[stakes.means >= stakes.means.max() - stakes.tolerance])
    missing_as = score.column.missing_as
    return BestCuts(
        score.threshold(cuts[-1]),
        gain,
        *score.error_rates(points.hits[-1], points.alarms[-1]),
        (*bands, Band(actions[-1], None, shares[-1])),
        table.actions[single]
        if missing_as is None
        else actions[int(np.searchsorted(cuts, score.turned(np.array(missing_as))))],
        table.actions[single],
        score,
        stakes,
        cuts,
    )


def used_rungs(cuts: FloatVector) -> list[int]:
    """The rungs above the last whose bands hold any case."""
    return np.flatnonzero(cuts > np.r_[-np.inf, cuts[:-1]]).tolist()


@dataclass(frozen=True, eq=False, repr=False)
class RateCut:
    """Flag every score beyond `threshold`, and a score equal to it with `probability_at_threshold`."""

    threshold: float | None
    probability_at_threshold: float
    false_negative_rate: float
    false_positive_rate: float
    _score: Score


def operating_point(score: Score, false_positive_rate: object, false_negative_rate: object) -> RateCut:
    """The point of the curve that keeps one error rate within its limit and makes the other lowest."""
    if (false_positive_rate is None) == (false_negative_rate is None):
        raise InputError("Give one of --false-positive-rate and --false-negative-rate: the other follows from it.")
    if not score.sweep.defined:
        raise InputError("An operating point needs cases of both classes, and these have only one. Add some.")
    points = score.sweep.everywhere()
    hits = points.hits
    alarms = points.alarms
    if false_positive_rate is not None:
        limit = float(share(false_positive_rate, "--false-positive-rate"))
        within = int(np.searchsorted(alarms, limit + _SAME_RATE, side="right")) - 1
        if within + 1 < len(hits) and limit > alarms[within] + _SAME_RATE and hits[within + 1] > hits[within]:
            place = within + 1
            part = (limit - alarms[within]) / (alarms[within + 1] - alarms[within])
        else:
            place = int(np.searchsorted(hits, hits[within]))
            part = 1.0
    else:
        needed = 1 - float(share(false_negative_rate, "--false-negative-rate"))
        place = int(np.searchsorted(hits, needed - _SAME_RATE))
        part = 1.0
        if place and hits[place] > needed + _SAME_RATE and alarms[place] > alarms[place - 1]:
            part = (needed - hits[place - 1]) / (hits[place] - hits[place - 1])
        else:
            place = int(np.searchsorted(alarms, alarms[place], side="right")) - 1
    hit, alarm = (float(rate[place] - (1 - part) * (rate[place] - rate[place - 1])) for rate in (hits, alarms))
    return RateCut(score.threshold(points.cuts[place]), float(part), 1 - hit, alarm, score)
