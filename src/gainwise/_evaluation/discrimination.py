"""How well the probabilities rank two classes: the figures that a validator asks for first."""

import math
from dataclasses import dataclass

import numpy as np

from gainwise._base.figures import Figures
from gainwise._evaluation.intervals import Interval, Z
from gainwise._evaluation.roc.area import area_under
from gainwise._evaluation.roc.study import Score, Study, grouped, split
from gainwise._evaluation.tally import EvaluationCases

# The largest of many gaps flatters. This many standard errors is Smirnov's one-sided test where there is no real gap.
_BELOW_A_MAXIMUM = 2.72


@dataclass(frozen=True)
class Discrimination(Figures):
    """The area under the ROC curve, twice that less one, and the largest gap between the classes' distributions."""

    auc: Interval
    gini: Interval
    ks: Interval


def discrimination_of(judged: EvaluationCases) -> Discrimination | None:
    """None unless there are two classes, each with cases. A prior makes no difference."""
    counts = np.bincount(judged.truth, minlength=2)
    if len(judged.table.classes) != 2 or not judged.has_probabilities or not counts.all() or judged.assignment:
        return None
    rare = int(counts.argmin())
    sides = split(judged.truth == rare, judged.truth != rare, judged.weights)
    study = Study(rare, (), sides if judged.groups is None else grouped(sides, judged.groups))
    score = Score(study, "", judged.probabilities[:, rare].astype(np.float64))
    area = area_under(score.sweep, score)
    if area.value is None:
        return None
    hull = score.sweep.hull
    at = int((hull.hits - hull.alarms).argmax())
    ks = float(hull.hits[at] - hull.alarms[at])
    if area.low is None or area.high is None:
        return Discrimination(*(Interval(value, None, None) for value in (area.value, 2 * area.value - 1, ks)))
    sizes = np.array([side.effective_cases for side in study.sides])
    rates = (np.array([hull.hits[at], hull.alarms[at]]) * sizes + 2) / (sizes + 4)
    error = math.sqrt((rates * (1 - rates) / sizes).sum())
    return Discrimination(
        Interval(area.value, area.low, area.high),
        Interval(2 * area.value - 1, 2 * area.low - 1, 2 * area.high - 1),
        Interval(ks, max(0.0, ks - _BELOW_A_MAXIMUM * error), min(1.0, ks + Z * error)),
    )
