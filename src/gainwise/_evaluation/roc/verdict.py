"""Which of two scores is better: for given gains, or over the range of cost ratios."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations, groupby
from statistics import NormalDist

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._base.figures import Figures
from gainwise._evaluation.intervals import TAIL, Interval
from gainwise._evaluation.roc.area import auc_p_value, multiple_for
from gainwise._evaluation.roc.best import BestCuts
from gainwise._evaluation.roc.resampling import Resamples, Retuned, cuts_to_try, retune
from gainwise._evaluation.roc.study import Score, Study

_ROUND_RATIOS = (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6, 8)
# Beyond this balance between all misses and all false alarms, nearly everybody or nobody is flagged.
_MOST_SKEW = 50
# Allowed for the error in each score's optimism, as a share of it. Chosen by simulation; see benchmarks/roc.py.
_OPTIMISM_DOUBT = 1 / 3


@dataclass(frozen=True)
class RatioRange:
    """From one cost ratio to another (a miss's cost over a false alarm's), this score is better; None: cannot tell."""

    low: float
    high: float
    better: str | None


@dataclass(frozen=True)
class Pair(Figures):
    """Two scores on the same cases. `advantage` is the first's gain minus the second's, on new cases."""

    first: str
    second: str
    auc_p_value: float | None
    better: str | None = None
    advantage: Interval | None = None  # with gains
    cost_ratios: tuple[RatioRange, ...] | None = None  # without


def pairs_for_gains(bests: Sequence[BestCuts]) -> tuple[Pair, ...]:
    scores = [best._score for best in bests]
    stakes = bests[0]._stakes
    resamples = Resamples(scores, stakes)
    retuned = [
        # With each score's own optimism, a pair's advantage is the difference of the two gains that are reported.
        [replace(resamples.retuned(s, cuts_to_try(s, best._cuts), stakes), optimism=best.gain - best.unseen_gain)]
        for s, best in zip(scores, bests, strict=True)
    ]
    one_case = max(_one_case(scores[0].study, c, np.ptp(gains, axis=1)) for c, gains in enumerate(stakes.gains))
    pairs = []
    for (first, second), (lead,) in zip(
        combinations(scores, 2), _leads(retuned, [one_case], scores[0].study.groups), strict=True
    ):
        better = lead.winner(first, second)
        pairs.append(Pair(first.name, second.name, auc_p_value(first, second), better, lead.interval))
    return tuple(pairs)


def pairs_over_ratios(scores: Sequence[Score]) -> tuple[Pair, ...]:
    study = scores[0].study
    resamples = Resamples(scores)
    ratios = _ratios(study.shares[1] / study.shares[0])
    retuned = []
    for score in scores:
        cuts = cuts_to_try(score, score.sweep.hull.cuts)
        hits, alarms = (resamples.flagged(score, cuts, c) for c in (0, 1))
        retuned.append([retune((ratio * hits - alarms)[None]) for ratio in ratios])
    miss, alarm = (_one_case(study, c, np.ones(1)) for c in (0, 1))
    pairs = []
    all_leads = _leads(retuned, [max(ratio * miss, alarm) for ratio in ratios], study.groups)
    for (first, second), leads in zip(combinations(scores, 2), all_leads, strict=True):
        winners = {ratio: lead.winner(first, second) for ratio, lead in zip(ratios, leads, strict=True)}
        runs = [(name, list(run)) for name, run in groupby(ratios, winners.get)]
        # Without gains, a score is better only if it wins somewhere and nowhere trails by more than a standard error.
        standardised = [lead.seen / lead.error for lead in leads]
        steady = {first.name: min(standardised) > -1, second.name: max(standardised) < 1}
        better = next((name for name, _ in runs if name is not None and steady[name]), None)
        ranges = tuple(RatioRange(run[0], run[-1], name) for name, run in runs)
        pairs.append(Pair(first.name, second.name, auc_p_value(first, second), better, cost_ratios=ranges))
    return tuple(pairs)


@dataclass(frozen=True)
class _Lead:
    """One score's gain minus another's: on the cases, and as expected on new ones."""

    seen: float
    unseen: float
    error: float
    multiple: float

    @property
    def interval(self) -> Interval:
        # `seen` favours the score with more thresholds to choose from, and correcting that adds noise to `unseen`.
        margin = self.multiple * self.error
        ends = (self.seen, self.unseen)
        return Interval(self.unseen, min(ends) - margin, max(ends) + margin)

    def winner(self, first: Score, second: Score) -> str | None:
        low = self.interval.low or 0.0
        high = self.interval.high or 0.0
        return first.name if low > 0 else second.name if high < 0 else None


def _leads(retuned: Sequence[Sequence[Retuned]], one_case: Sequence[float], groups: int | None) -> list[list[_Lead]]:
    """From `retuned[score][problem]`, each pair's lead in each problem, with intervals that hold all at once."""
    figures = []
    largest = np.zeros(len(retuned[0][0].chosen))
    for first, second in combinations(retuned, 2):
        row = []
        for a, b, case in zip(first, second, one_case, strict=True):
            chosen = a.chosen - b.chosen
            largest = np.maximum(largest, np.abs(chosen - chosen.mean()) / (chosen.std() or 1.0))
            variance = max(chosen.var(), (a.kept - b.kept).var())
            # Resamples cannot show a costly error that the cases happen to lack, so each score is given one more.
            error = math.sqrt(variance + 2 * case**2 + _OPTIMISM_DOUBT**2 * (a.optimism**2 + b.optimism**2))
            row.append((a.gain - b.gain, a.gain - a.optimism - b.gain + b.optimism, error))
        figures.append(row)
    # The largest deviation's quantile, kept between the multiples for one comparison and for Bonferroni's.
    least, most = (NormalDist().inv_cdf(1 - TAIL / count) for count in (1, len(figures) * len(one_case)))
    multiple = float(np.clip(np.quantile(largest, 1 - 2 * TAIL), least, most))
    multiple *= 1 if groups is None else multiple_for(groups) / least
    return [[_Lead(*terms, multiple) for terms in row] for row in figures]


def _ratios(even: float) -> list[float]:
    """Round cost ratios around `even`, at which flagging everybody costs the same as flagging nobody."""
    powers = range(math.floor(math.log10(even / _MOST_SKEW)), math.ceil(math.log10(even * _MOST_SKEW)))
    ratios = (float(f"{digits}e{power}") for power in powers for digits in _ROUND_RATIOS)
    return [ratio for ratio in ratios if even / _MOST_SKEW <= ratio <= even * _MOST_SKEW]


def _one_case(study: Study, c: int, stakes: FloatVector) -> float:
    """How far one typical case of a class moves the mean gain, by getting the wrong action."""
    shares = study.sides[c].shares()
    return study.shares[c] * math.sqrt((shares @ shares) * (shares @ (shares * stakes**2)))
