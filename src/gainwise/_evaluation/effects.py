"""The figures of an evaluation in which the action changes the outcome."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix
from gainwise._core.assignment import Assignment
from gainwise._core.draws import uniform_draws
from gainwise._core.payoffs import following
from gainwise._evaluation.intervals import Interval
from gainwise._evaluation.tally import EvaluationCases, Tally, advantage_of
from gainwise._models.effects.propensity import Design

_FEWEST_COMPARED = 50  # cases
_BANDS = 5
_FEWEST_IN_A_BAND = 200
_MOST_BANDED = 4  # actions
_STEPS = 10  # of the share that is treated
_STRONGEST = 100.0  # hidden cause that is searched for


@dataclass(frozen=True)
class EffectBand:
    """Cases with about the same predicted effect of an action. Effects are in gain, against the first action."""

    action: int
    cases: int
    predicted: float
    observed: Interval


@dataclass(frozen=True)
class EffectFigures:
    design: Design
    effects: tuple[Interval | None, ...]  # of each action but the first; None where the two were not both tried
    leads: tuple[Interval, ...]  # of the rule, over each action for everyone for whom it was tried
    tried: tuple[float, ...]  # by action, the share of those cases
    untried: float  # the share of cases to which the rule gives an action that was not tried for them
    # How many times a hidden cause would have to change the odds of an action, to undo the lead over what was done.
    hidden_cause: float | None
    bands: tuple[EffectBand, ...]
    curve: tuple[tuple[float, Interval], ...]  # the share that is treated, and the lead over the first action for all


def effects_of(tally: Tally, kept: EvaluationCases, design: Design) -> EffectFigures:
    if (assignment := kept.assignment) is None or tally.untried is None:
        raise TypeError("effects need the actions that were taken")
    total = tally.gain.totals[0].sum()
    effects = tuple(
        sums.interval(None) if sums.totals[0].sum() / total * tally.cases >= _FEWEST_COMPARED else None
        for sums in tally.effects
    )
    lead = advantage_of(replace(kept, versus=kept.as_done))
    return EffectFigures(
        design,
        effects,
        tuple(sums.interval(None) for sums in tally.over_single),
        tuple((kept.shares @ assignment.tried).tolist()),
        float(tally.untried.sum() / total),
        _hidden_cause(kept, assignment, lead.value) if design.basis != "stated" and lead._side > 0 else None,
        tuple(_bands(kept, assignment.tried)),
        tuple(_curve(kept, assignment.tried)),
    )


def _hidden_cause(cases: EvaluationCases, assignment: Assignment, lead: float) -> float:
    """Tan's marginal sensitivity model, with the sharp bound of Dorn, Guo and Kallus (2021).

    Only a case that did not get the rule's action can have been misjudged. At worst, its gain is then a mixture of the
    expected gain and the mean of the worst outcomes.
    """
    gains = cases.table.of_actions(cases.actions, cases.amounts)
    order = np.argsort(gains, axis=1)
    gains = np.take_along_axis(gains, order, axis=1)
    chances = np.take_along_axis(following(cases.actions, assignment.modelled), order, axis=1)
    weights = cases.shares * (cases.actions != assignment.taken)

    def loss(factor: float) -> float:
        tail = np.diff(np.minimum(chances.cumsum(axis=1) * (1 + factor), 1), axis=1, prepend=0)
        return float((1 - 1 / factor) * weights @ ((chances - tail) * gains).sum(axis=1))

    low, high = 1.0, _STRONGEST
    for _ in range(12):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if loss(middle) < lead else (low, middle)
    return low


def _bands(cases: EvaluationCases, tried: BoolVector) -> Iterator[EffectBand]:
    for a in range(1, min(len(cases.table.actions), 1 + _MOST_BANDED)):
        rows = np.flatnonzero(tried[:, a] & tried[:, 0])
        predicted = (cases.expected[:, a] - cases.expected[:, 0])[rows]
        if (count := min(_BANDS, len(rows) // _FEWEST_IN_A_BAND)) < 2:
            continue
        bands = np.searchsorted(np.quantile(predicted, np.arange(1, count) / count), predicted)
        for band in np.flatnonzero(np.bincount(bands) >= _FEWEST_COMPARED):
            some = cases.take(rows[bands == band])
            paired = replace(some, actions=np.full(len(some), a), versus=np.zeros(len(some), dtype=np.intp))
            yield EffectBand(a, len(some), float(some.shares @ predicted[bands == band]), advantage_of(paired))


def _curve(cases: EvaluationCases, tried: BoolVector) -> Iterator[tuple[float, Interval]]:
    """Cases get their best other action in the order of its predicted effect. This is a Qini curve, in gain."""
    predicted: FloatMatrix = np.where(tried & tried[:, :1], cases.expected - cases.expected[:, :1], -np.inf)[:, 1:]
    best = predicted.max(axis=1)
    # Ties go by a draw, since the order of a file can follow the outcome.
    order = np.lexsort((uniform_draws(~4, np.arange(len(cases))), -best))
    treated = np.empty(len(cases))
    treated[order] = cases.shares[order].cumsum()
    possible = float(cases.shares @ np.isfinite(best))
    first = np.zeros(len(cases), dtype=np.intp)
    for share in np.linspace(0, possible, _STEPS + 1)[1:].tolist() if possible else ():
        actions = np.where((treated <= share + 1e-9) & np.isfinite(best), 1 + predicted.argmax(axis=1), 0)
        yield share, advantage_of(replace(cases, actions=actions, versus=first))
