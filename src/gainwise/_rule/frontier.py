"""What a rule's model could earn on some cases as one of its limits is tightened or loosened."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from gainwise._base.arrays import FloatMatrix
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import collecting, note, progress
from gainwise._base.text import counted
from gainwise._core.cases import WeightedCases, case_weights
from gainwise._core.constraints import Constraint
from gainwise._core.draws import uniform_draws
from gainwise._core.gains import GainTable
from gainwise._core.limit_report import LimitReport, LimitUse
from gainwise._core.limit_set import NO_LIMITS, Limits
from gainwise._core.policy_tally import usage_sums, used_of
from gainwise._core.rational import exact, share
from gainwise._data.population import TablePopulation
from gainwise._data.table import Table
from gainwise._evaluation.findings import EvaluationFigures
from gainwise._optimize.relaxed import mean_gain
from gainwise._policies.batch import decide_batch
from gainwise._policies.periods import note_short_periods
from gainwise._policies.policy import Policy
from gainwise._rule.data import RuleData
from gainwise._rule.needed_columns import table_for
from gainwise._rule.run import spread_sample
from gainwise._rule.runner import Runner

_MULTIPLES = ("0.5", "0.75", "0.9", "0.95", "1", "1.05", "1.1", "1.25", "1.5")
_FROM_ZERO = ("0", "0.01", "0.02", "0.05", "0.1")
_MOST_CASES = 100_000
_MOST_FOR_A_PAGE = 5_000
_MOST_LIMITS = 4


@dataclass(frozen=True)
class FrontierPoint:
    bound: float  # in the user's units
    gain: float | None  # expected, a case; None where the limits cannot be met
    shares: tuple[float, ...] | None  # by action


@dataclass(frozen=True, eq=False, repr=False)
class FrontierFigures:
    """The best expected gain at each bound of one limit, while the other limits and the overrides stay."""

    cases: int
    notes: tuple[str, ...]
    _table: GainTable
    _limit: Constraint
    _points: tuple[FrontierPoint, ...]

    @property
    def _now(self) -> FrontierPoint:
        return next(point for point in self._points if point.bound == float(self._limit.level))


def find_frontier(
    rule: RuleData, cases: Table, wanted: str | None, at: Sequence[object] | None, time: str | None = None
) -> FrontierFigures:
    limits = rule.policy.limits
    limit = _named(limits, wanted)
    if limits.minimax:
        raise InputError("A minimax rule has no one expected gain to trace. Revise it with --no-limits and its limits.")
    levels = [(exact if limit.loosest is None else share)(value, "--at") for value in at or ()] or _levels(limit)
    with collecting() as notes:
        cases = table_for(rule, cases)
        runner = Runner(rule, time=time)
        if not rule.policy.by_probability:
            note("The rule tells cases apart no more finely at any other bound. One fitted afresh could do better.")
        sample = spread_sample(rule, cases, runner.clock)
        first = next(cases.chunks())
        runner.check(runner.tally(first, runner.decide(first)), TablePopulation(cases))
        if not len(sample):
            raise InputError(f"{cases.name} has no cases. Give some like those that the rule will meet.")
        if len(sample) > _MOST_CASES:
            sample = sample.thinned(_MOST_CASES)
            note(f"The frontier is of a sample of {counted(len(sample), 'case')}.")
        note(
            "These figures are what the rule's probabilities expect, with prices set on these cases. They use no "
            "outcomes and hold no guarantee. To validate a bound, revise the rule with it."
        )
        note_short_periods(limits.per_period, np.asarray(sample.times))
        points = frontier_of(sample, rule.policy, limit, sorted({limit.level, *levels}))
        return FrontierFigures(len(sample), tuple(notes), rule.table, limit, tuple(points))


def main_frontiers(findings: EvaluationFigures) -> list[FrontierFigures]:
    """Of the first limits, on some of the cases that were judged."""
    judged = findings._judged
    setting = findings._setting
    limits = findings._setting.limits
    if (
        judged is None
        or (policy := setting.policy) is None
        or not policy.by_probability
        or limits.minimax
        or limits.confidence
    ):
        return []
    weights = case_weights(judged.truth, judged.weights, setting.prior)
    cases = WeightedCases(
        table=judged.table, amounts=judged.amounts, probabilities=judged.probabilities, weights=weights
    )
    cases = replace(cases, times=judged.times if limits.per_period else None).thinned(_MOST_FOR_A_PAGE)
    # Under a limit per period, each point shares out every period again.
    step = 2 if limits.per_period else 1
    found = ((x, frontier_of(cases, policy, x, sorted({*_levels(x)})[::step])) for x in limits.stated[:_MOST_LIMITS])
    met = ((limit, points) for limit, points in found if any(point.gain is not None for point in points))
    return [FrontierFigures(len(cases), (), judged.table, limit, tuple(points)) for limit, points in met]


def frontier_of(
    cases: WeightedCases, policy: Policy, limit: Constraint, levels: Sequence[Fraction]
) -> list[FrontierPoint]:
    points: list[FrontierPoint] = []
    margins = _margins(cases, policy)
    for level in levels:
        progress("Moving the limit", len(points), len(levels))
        limits = policy.limits.moved(limit, level)
        for other, margin in margins:
            aim = (level if other.key == limit.key else other.level) + margin
            limits = limits.moved(other, aim if other.loosest is None else min(max(aim, Fraction(0)), Fraction(1)))
        chances = _best_chances(policy.under(policy.table, limits), cases)
        shares = None if chances is None else tuple((cases.shares @ chances).tolist())
        points.append(FrontierPoint(float(level), None if chances is None else mean_gain(cases, chances), shares))
    return points


def _margins(cases: WeightedCases, policy: Policy) -> list[tuple[Constraint, Fraction]]:
    """For each limit that outcomes priced, how far from its bound the rule stays, by its probabilities.

    That holds the safety margin and any miscalibration. Every point keeps it, so the present one is the rule itself.
    """
    limits = policy.limits
    prices = policy.branch_shares @ np.array([branch.prices for branch in policy.branches])
    priced = {x.key for x, price in zip(limits.constraints, prices, strict=True) if x.by_class and price}
    if not (priced and limits.margin):
        return []
    draws = uniform_draws(0, np.arange(len(cases)))
    actions = policy.choose(cases.probabilities, cases.amounts, draws)
    if cases.weights is None and (kept := [x for x in limits.constraints if x.kept_in_batch]):
        with suppress(InputError):
            actions = decide_batch(cases, policy, NO_LIMITS, draws, kept, prorated=True).actions
    uses = map(LimitUse, limits.constraints, used_of(limits, usage_sums(limits, cases, actions)), prices)
    stated = (use for use in LimitReport(tuple(uses)).stated if use.limit.key in priced)
    return [(use.limit, Fraction(use.used) - use.limit.level) for use in stated if use.used is not None]


def _best_chances(policy: Policy, cases: WeightedCases) -> FloatMatrix | None:
    if not policy.limits.per_period:
        return policy.best_chances(cases)
    try:
        draws = uniform_draws(0, np.arange(len(cases)))
        limits = policy.limits.constraints
        actions = decide_batch(cases, policy, NO_LIMITS, draws, limits, margins=False, prorated=True).actions
    except InputError:
        return None
    return np.asarray(np.eye(len(policy.table.actions))[actions])


def _levels(limit: Constraint) -> list[Fraction]:
    levels = [Fraction(x) * (limit.level or 1) for x in (_MULTIPLES if limit.level else _FROM_ZERO)]
    return levels if limit.loosest is None else [min(level, Fraction(1)) for level in levels]


def _named(limits: Limits, wanted: str | None) -> Constraint:
    if not limits.constraints:
        raise InputError("The rule has no limit to move. Add one with revise --limit.")
    part = "".join((wanted or "").split()).lower()
    texts = {limit: "".join(limit.text.split()).lower() for limit in limits.stated}
    found = [x for x, text in texts.items() if text.startswith(part)] or [
        x for x, text in texts.items() if part in text
    ]
    if len(found) != 1:
        stated = listed(quoted(limit.text) for limit in limits.stated)
        raise InputError(f"--limit must pick one of the rule's limits, by any part of its text: {stated}.")
    return found[0]
