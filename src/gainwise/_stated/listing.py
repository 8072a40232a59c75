"""A rule written out, measurement by measurement. A range of a normal measurement counts as one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from gainwise._base.text import number
from gainwise._core.labels import Label
from gainwise._stated.combinations import Combinations
from gainwise._stated.normal import NormalLine, Ranges
from gainwise._stated.problem import Problem
from gainwise._stated.simplex import ZERO, Matrix, mixed
from gainwise._stated.solver import OptimalRule

# A mixture whose class rates one rule matches this closely is only the search's way to bracket that rule.
_ALIKE = 1e-8


@dataclass(frozen=True)
class Listing:
    names: Sequence[Label]
    likelihood: Matrix  # [class][measurement]
    rule: Matrix  # [measurement][action]
    ties: dict[int, list[int]] = field(default_factory=dict)  # by measurement, where several actions are best
    ranges: Ranges | None = None

    def joint(self, prior: Sequence[Fraction], measurement: int) -> list[Fraction]:
        return [p * row[measurement] for p, row in zip(prior, self.likelihood, strict=True)]

    def posterior(self, prior: Sequence[Fraction], measurement: int) -> list[Fraction] | None:
        weights = self.joint(prior, measurement)
        whole = sum(weights, ZERO)
        return [weight / whole for weight in weights] if whole else None


def listing_of(problem: Problem, best: OptimalRule) -> Listing | None:
    if problem.is_listed and isinstance(problem.space, Combinations):
        return _by_combination(problem, problem.space, best)
    if problem.is_listed and isinstance(problem.space, NormalLine) and len(best.mixture) == 1:
        return _by_range(problem, problem.space, best.mixture[0][1])
    return None


def without_lots(problem: Problem, best: OptimalRule) -> OptimalRule:
    """Over a continuous measurement, one boundary does what a mixture of two close ones does."""
    if len(best.mixture) == 1 or not problem.evidence.normal:
        return best
    payoffs = mixed(best.mixture)
    rates = problem.space.rates(payoffs)
    if farthest_apart(rates, best.rates) > _ALIKE:
        return best
    return OptimalRule(best.rates, [(Fraction(1), payoffs)], payoffs, best.report, best.worst_prior, best.worst_gain)


def farthest_apart(rates: Matrix, others: Matrix) -> float:
    return float(max(abs(x - y) for rows in zip(rates, others, strict=True) for x, y in zip(*rows, strict=True)))


def chances_by_combination(space: Combinations, mixture: Sequence[tuple[Fraction, Matrix]]) -> list[list[Fraction]]:
    rule = [[ZERO] * len(mixture[0][1][0]) for _ in range(len(space))]
    for share, payoffs in mixture:
        for chances, action in zip(rule, space.actions(payoffs).tolist(), strict=True):
            chances[action] += share
    return rule


def _by_combination(problem: Problem, space: Combinations, best: OptimalRule) -> Listing:
    rule = chances_by_combination(space, best.mixture)
    blind = problem.expected(best.worst_prior or problem.prior)
    # A measurement that never occurs gets the action that is best without measuring.
    counted = [c for c, p in enumerate(problem.prior) if p or best.report]
    for d, counts in enumerate(space.counts[:, counted].tolist()):
        if not any(counts):
            rule[d] = [Fraction(a == blind.index(max(blind))) for a in range(len(blind))]
    ties = {d: row.nonzero()[0].tolist() for d, row in enumerate(space.best(best.compared)) if row.sum() > 1}
    return Listing(problem.evidence.combinations(), space.likelihood, rule, ties)


def _by_range(problem: Problem, space: NormalLine, payoffs: Matrix) -> Listing:
    ranges = space.ranges(payoffs)
    results = problem.evidence.combinations()
    digits = digits_for(problem)
    name = space.test.name
    names = [
        ", ".join(filter(None, [str(results[at]), _range_name(name, low, high, digits)]))
        for at, low, high in zip(ranges.combination.tolist(), ranges.low.tolist(), ranges.high.tolist(), strict=True)
    ]
    rule = [[Fraction(a == action) for a in range(len(payoffs[0]))] for action in ranges.action.tolist()]
    return Listing(names, [[*map(Fraction, row)] for row in ranges.likelihood.T.tolist()], rule, ranges=ranges)


def digits_for(problem: Problem) -> int:
    """Enough to place a boundary well within a standard deviation, however far from 0 the means lie."""
    test = problem.evidence.normal[0]
    return max(6, 4 + math.ceil(math.log10(max(1.0, float(max(map(abs, test.means)) / min(test.deviations))))))


def _range_name(name: str, low: float, high: float, digits: int) -> str:
    if math.isinf(low):
        return f"any {name}" if math.isinf(high) else f"{name} below {number(high, digits)}"
    start = number(low, digits)
    return f"{name} above {start}" if math.isinf(high) else f"{name} {start} to {number(high, digits)}"
