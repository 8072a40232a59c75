"""Limits that hold in each day, week or month, kept on cases that are all at hand."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector
from gainwise._base.bounds import FEWEST_UNITS
from gainwise._base.errors import InputError, quoted
from gainwise._base.notes import note
from gainwise._base.text import counted, number
from gainwise._core.cases import WeightedCases
from gainwise._core.constraints import Constraint
from gainwise._core.draws import uniform_draws
from gainwise._core.kernel import working_scale
from gainwise._core.limit_report import LimitReport, LimitUse
from gainwise._core.limit_set import Limits
from gainwise._core.periods import PERIODS, Traffic, coverage, period_name, period_numbers
from gainwise._core.stated_limits import Budget, Demand
from gainwise._optimize.allotment import Batch
from gainwise._policies.policy import Policy

_DEMAND_POINTS = 60
_NOTED_COVERAGE = 0.9
_MOST_FOR_DEMAND = 200_000  # cases


@dataclass(frozen=True, eq=False)
class Kept:
    actions: IntVector
    closed: BoolVector  # by action and case: all that would use more of some limit than the case's action does
    prices: FloatMatrix  # by case and limit, in the case's period


def with_traffic(limits: Limits, times: FloatVector) -> Limits:
    """The times are those of all the cases, with or without an outcome."""
    note_short_periods(limits.per_period, times)
    return replace(
        limits,
        constraints=tuple(
            replace(x, traffic=Traffic.of(times, x.period)) if isinstance(x, Budget) and x.period else x
            for x in limits.constraints
        ),
    )


def note_short_periods(limits: Sequence[Constraint], times: FloatVector) -> None:
    for every in dict.fromkeys(str(limit.period) for limit in limits):
        if (covered := coverage(times, every)).mean() < _NOTED_COVERAGE:
            note(
                f"These cases span only {number(float(covered.sum()), 2)} {every}s, so a part of a {every} gets the "
                "same part of its quota."
            )


def keep_periods(
    cases: WeightedCases,
    limits: Sequence[Constraint],
    actions: IntVector,
    values: FloatMatrix,
    closed: BoolVector | None,
    draws: FloatVector,
    everyone: FloatVector | None = None,
) -> Kept:
    """From the `actions` and the `values[case, action]` without these limits. Shorter periods are shared out first.

    For past cases, `everyone` has the times of all that came. A quota then shrinks to fit the share of a period's cases
    that are at hand, and the share of the period that they cover.
    """
    if cases.times is None:
        raise TypeError("a limit per period needs times")
    values = np.maximum(values.T, -working_scale(values), order="C")
    closed = np.zeros(values.shape, dtype=bool) if closed is None else closed.copy()
    actions = actions.copy()
    prices = np.zeros((len(cases), len(limits)))
    usages = [limit.usage.expected(cases.probabilities, cases.amounts).T for limit in limits]
    # Probabilities add up to one only nearly, and a count has to be known as one.
    usages = [np.where(np.abs(usage - 1) < 1e-12, 1, usage) for usage in usages]
    positions = np.arange(len(cases))
    for every in PERIODS:
        if not (stage := [at for at, limit in enumerate(limits) if limit.period == every]):
            continue
        numbers, periods = np.unique(period_numbers(cases.times, every), return_inverse=True)
        quotas = np.array([_quotas(limits[at], usages[at], numbers, periods, everyone) for at in stage])
        used = np.array([np.bincount(periods, usages[at][actions, positions]) for at in stage])
        members = np.split(np.argsort(periods, kind="stable"), np.bincount(periods).cumsum())
        for period in np.flatnonzero((used > quotas * (1 + 1e-12)).any(axis=0)).tolist():
            rows = members[period]
            some = [limits[at] for at in stage]
            batch = Batch(cases.take(rows), values[:, rows], some, quotas[:, period], np.empty(0), closed[:, rows])
            found = _shared(batch, [usages[at][:, rows] for at in stage], actions[rows], draws[rows])
            if found is None:
                raise InputError(
                    f"In {period_name(numbers[period], every)}, the overrides or the cases that cannot be decided use "
                    f"more than {' and '.join(quoted(x.text) for x in some)} allows. Loosen one or the other.",
                    kind="limits",
                )
            actions[rows], prices[rows[:, None], stage] = found
        for at in stage:
            closed |= usages[at] > usages[at][actions, positions]
    return Kept(actions, closed, prices)


def _quotas(
    limit: Constraint, usage: FloatMatrix, numbers: IntVector, periods: IntVector, everyone: FloatVector | None
) -> FloatVector:
    quotas = np.full(len(numbers), limit.quota(1))
    if everyone is None:
        return quotas
    came, counts = np.unique(period_numbers(everyone, str(limit.period)), return_counts=True)
    shares = np.bincount(periods) * (coverage(everyone, str(limit.period)) / counts)[came.searchsorted(numbers)]
    if not _counts(usage):
        return np.asarray(quotas * shares)
    # Parts of a place carry over, so that no more is lost to rounding than one place in all.
    return np.asarray(np.diff(np.floor((np.floor(quotas) * shares).cumsum() + 1e-9), prepend=0))


def _counts(usage: FloatMatrix) -> bool:
    return bool(((usage == 0) | (usage == 1)).all())


def _shared(
    batch: Batch, usages: Sequence[FloatMatrix], actions: IntVector, draws: FloatVector
) -> tuple[IntVector, FloatVector] | None:
    """One period's actions and prices; None if its limits cannot be kept."""
    if len(usages) > 1 or not _counts(usages[0]):
        mix, pools = batch.optimum()
        whole = batch.whole_actions(mix, pools, draws) if mix.gain_weight else None
        return None if whole is None else (whole, mix.prices)
    # Places go by rank, which is far quicker than a linear programme for each day.
    positions = np.arange(len(actions))
    others = np.where(np.asarray(batch.closed) | (usages[0] > 0), -np.inf, batch.values)
    wanting = np.flatnonzero(usages[0][actions, positions])
    worth = (batch.values[actions, positions] - others.max(axis=0))[wanting]
    refused = np.lexsort((draws[wanting], -worth))[int(batch.quotas[0]) :]
    if np.isinf(worth[refused[0]]):
        return None
    actions[wanting[refused]] = others.argmax(axis=0)[wanting[refused]]
    return actions, worth[refused[:1]].clip(0)


def with_period_uses(
    report: LimitReport,
    cases: WeightedCases,
    limits: Sequence[Constraint],
    actions: IntVector,
    prices: FloatMatrix,
    *,
    prorated: bool,
) -> LimitReport:
    """With each limit's use in its fullest period, and its mean price."""
    for limit, by_case in zip(limits, prices.T, strict=True):
        every = str(limit.period)
        _, first, periods = np.unique(
            period_numbers(np.asarray(cases.times), every), return_index=True, return_inverse=True
        )
        totals = np.bincount(periods, limit.usage.mean_of(actions, cases.probabilities, cases.amounts))
        periods_worth = coverage(np.asarray(cases.times), every).sum() if prorated else len(first)
        sentence = (
            f"{quoted(limit.text)} was kept in each {every}. "
            f"It turned cases away in {np.count_nonzero(by_case[first]):,} of {counted(len(first), every)}, and its "
            f"mean use was {limit.shown(float(totals.sum() / periods_worth))}."
        )
        use = LimitUse(limit, float(totals.max()), float(by_case[first].mean()))
        report = replace(report, uses=(*report.uses, use), sentences=(*report.sentences, sentence))
    return report


def with_demand(policy: Policy, cases: WeightedCases) -> Policy:
    """With what a service needs in order to pace each limit per period."""
    if not policy.limits.per_period:
        return policy
    cases = cases.take(slice(None, None, -(-len(cases) // _MOST_FOR_DEMAND)))
    values = policy.without(policy.limits.per_period).values(cases, uniform_draws(0, np.arange(len(cases))))
    if (closed := policy.limits.closed_to(cases)) is not None:
        values = np.where(closed.T, -np.inf, values)
    constraints = tuple(
        replace(x, demand=_demand(cases, values, x)) if isinstance(x, Budget) and x.period else x
        for x in policy.limits.constraints
    )
    return replace(policy, limits=replace(policy.limits, constraints=constraints))


def _demand(cases: WeightedCases, values: FloatMatrix, limit: Constraint) -> Demand:
    usage = limit.usage.expected(cases.probabilities, cases.amounts)
    positions = np.arange(len(cases))

    def used(price: float) -> FloatVector:
        return np.asarray(usage[positions, (values - price * usage).argmax(axis=1)])

    wanting = np.flatnonzero((free := used(0)) > 0)
    instead = np.where(usage < free[:, None], values, -np.inf).max(axis=1)
    worth = (values.max(axis=1) - instead)[wanting] / free[wanting]
    if not len(worth := worth[np.isfinite(worth)]):
        return Demand((0.0,), (float(free.mean()),), 1.0)
    # The dearest few set the price when places are short, so the points are closest there. No point is one case's own.
    tail = np.geomspace(min(1, FEWEST_UNITS / len(worth)), 1, _DEMAND_POINTS)
    prices = np.unique(np.r_[0, np.quantile(worth, 1 - tail).clip(0)])[::-1]
    uses = [float(cases.shares @ used(price * (1 - 1e-9))) for price in prices]
    return Demand(tuple(prices.tolist()), tuple(uses), float(free[wanting].mean()))
