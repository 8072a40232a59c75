"""Overrides and ranges in a problem that has no cases."""

from dataclasses import replace
from fractions import Fraction

from gainwise._base.errors import InputError, listed, quoted
from gainwise._core.constraints import ShareLimit
from gainwise._core.gains import GainTable
from gainwise._core.limit_report import OverrideUse, RangeUse
from gainwise._core.limit_set import Limits
from gainwise._core.regret import range_uses
from gainwise._stated.problem import Problem
from gainwise._stated.simplex import ONE, ZERO, dot, total
from gainwise._stated.solver import OptimalRule, best_rule, is_exact

_POINTS = 201
_SLOW_POINTS = 25


def without_cases(table: GainTable, limits: Limits) -> Limits:
    """An override with no condition is a limit of 0 on each action that it closes."""
    if limits.inputs:
        raise InputError(
            f"solve has no cases to read {listed(quoted(column.name) for column in limits.inputs)} from. Save the rule "
            "without that limit or override (-o RULE), then add it with revise."
        )
    if limits.overrides and limits.minimax:
        raise InputError("solve cannot join --minimax with an override. Leave that action out of the gain table.")
    certain = [override for override in limits.overrides if override.condition == 1]
    certain = [override for override in certain if override.always][:1] + [
        override for override in certain if not override.always
    ]
    closed = [
        a for a in range(len(table.actions)) if any((a == override.action) != override.always for override in certain)
    ]
    if len(closed) == len(table.actions):
        raise InputError(
            f"The overrides {listed(quoted(override.name) for override in certain)} leave no action. Drop one."
        )
    return limits.replaced_by([ShareLimit(table=table, action=a, bound=ZERO) for a in closed])


def override_figures(problem: Problem, limits: Limits) -> tuple[OverrideUse, ...]:
    """Each is added to those before it. A limit of 0 on a closed action is taken to be the override's own."""
    barred = {limit.key for limit in without_cases(problem.table, Limits(overrides=limits.overrides)).constraints}
    free = limits.only(limit for limit in limits.constraints if limit.key not in barred)
    uses = []
    steps = range(len(limits.overrides) + 1) if limits.overrides else ()
    rules = [
        best_rule(problem, without_cases(problem.table, replace(free, overrides=limits.overrides[:n]))) for n in steps
    ]
    for override, before, after in zip(limits.overrides, rules, rules[1:], strict=False):
        shares = (dot(problem.prior, [row[override.action] for row in rule.rates]) for rule in (before, after))
        cost = total(problem.objective, before.rates) - total(problem.objective, after.rates)
        uses.append(
            OverrideUse(
                override, float(override.condition == ONE), float(abs(next(shares) - next(shares))), float(cost)
            )
        )
    return tuple(uses)


def range_figures(problem: Problem, limits: Limits, best: OptimalRule) -> tuple[RangeUse, ...]:
    """Under minimax, at the class shares that the problem holds."""

    def regret(table: GainTable) -> float:
        known = replace(problem, table=table)
        gain: Fraction = total(known.objective, best_rule(known, replace(limits, minimax=False)).rates)
        return float(gain - total(known.objective, best.rates))

    quick = is_exact(problem.space) and problem.is_listed and not limits
    return range_uses(problem.table, regret, _POINTS if quick else _SLOW_POINTS)
