"""The best rule for a stated problem, with or without limits."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note
from gainwise._base.text import percent
from gainwise._core.constraints import Constraint
from gainwise._core.expression import Formula
from gainwise._core.limit_report import LimitReport
from gainwise._core.limit_set import Limits
from gainwise._core.policy_tally import in_stated_units
from gainwise._optimize.conflicts import conflict_among
from gainwise._stated.combinations import Combinations, Halves
from gainwise._stated.problem import Problem, absent_classes
from gainwise._stated.simplex import ONE, ZERO, Matrix, Optimum, Response, Row, maximise, priced
from gainwise._stated.spaces import Space

# Where class rates are floats, the search stops once a rule would add less than this share of the stakes.
_ROUNDING = Fraction(1, 10**15)


@dataclass(frozen=True)
class OptimalRule:
    rates: Matrix  # [class][action]
    mixture: Sequence[tuple[Fraction, Matrix]]  # deterministic rules: each one's share, and the payoffs it maximises
    compared: Matrix  # the payoffs after the optimal prices, by which every action that is taken is best
    report: LimitReport | None = None
    worst_prior: Sequence[Fraction] | None = None
    worst_gain: Fraction | None = None


@dataclass(frozen=True)
class LinearProgramme:
    """Over the class rates that rules can have. The rows are the limits, then for minimax one for each class."""

    space: Space
    objective: Matrix
    rows: list[Row]
    base: Fraction = ZERO  # the floor must stay above zero, so it is measured from below the lowest gain

    @classmethod
    def of(cls, problem: Problem, limits: Limits) -> "LinearProgramme":
        rows = [_limit_row(problem, limit) for limit in limits.constraints]
        if not limits.minimax:
            return cls(problem.space, problem.objective, rows)
        lowest = min(map(min, problem.gains))
        highest = max(map(max, problem.gains))
        base = lowest - (highest - lowest or 1)
        for true_class in range(len(problem.gains)):
            usage = [[(base - gain) * (c == true_class) for gain in gains] for c, gains in enumerate(problem.gains)]
            rows.append(Row(usage, ZERO, lifts_floor=True))
        return cls(problem.space, [[ZERO] * len(gains) for gains in problem.gains], rows, base)

    @property
    def stakes(self) -> Fraction:
        """About how far the best rule's value and the worst rule's lie apart."""
        matrices = [self.objective, *(row.usage for row in self.rows if row.lifts_floor)]
        return sum((max(cells) - min(cells) for matrix in matrices for cells in matrix), ZERO) or ONE

    @property
    def tolerance(self) -> Fraction:
        return ZERO if is_exact(self.space) else _ROUNDING * self.stakes

    def solve(self, known: Iterable[Response] = ()) -> Optimum | None:
        def respond(weight: Fraction, prices: Sequence[Fraction]) -> Response:
            payoffs = priced(self.objective, self.rows, prices, weight)
            return Response(self.space.rates(payoffs), payoffs)

        return maximise(self.objective, self.rows, respond, known=known, tolerance=self.tolerance)


def is_exact(space: Space) -> bool:
    return isinstance(space, Combinations | Halves)


def best_rule(problem: Problem, limits: Limits) -> OptimalRule:
    payoffs = problem.objective
    bayes = OptimalRule(problem.space.rates(payoffs), [(ONE, payoffs)], payoffs)
    if not limits:
        return bayes
    _check_classes_occur(problem, limits)
    programme = LinearProgramme.of(problem, limits)
    count = len(limits.constraints)
    if not limits.minimax and all(row.used(bayes.rates) <= row.bound for row in programme.rows):
        return replace(bayes, report=_report(problem.prior, limits, programme, bayes.rates, [ZERO] * count))
    if (optimum := programme.solve()) is None:

        def possible(some: Limits) -> bool:
            return LinearProgramme.of(problem, some).solve() is not None

        raise conflict_among(limits, possible, possible, "by any rule")
    worst = optimum.prices[count:] if limits.minimax else None
    prices = [_price(programme, optimum, at) for at in range(count)]
    report = _report(worst or problem.prior, limits, programme, optimum.rates, prices)
    mixture = [(share, response.rule) for share, response in optimum.mixture]
    best = OptimalRule(optimum.rates, mixture, priced(programme.objective, programme.rows, optimum.prices), report)
    return best if worst is None else _with_worst_case(best, report, problem, worst, optimum.value + programme.base)


def _with_worst_case(
    best: OptimalRule, report: LimitReport, problem: Problem, worst: list[Fraction], gain: Fraction
) -> OptimalRule:
    table = problem.table
    if len(used := {a for row in best.rates for a, rate in enumerate(row) if rate}) == 1:
        note(
            f"The minimax rule is {quoted(table.actions[used.pop()])} for everyone. Minimax compares one class's "
            "gains with another's, so check that the table's rows are on a common footing."
        )
    worst_prior = tuple(zip(table.classes, map(float, worst), strict=True))
    shares = ", ".join(f"{name} {percent(value)}" for name, value in worst_prior)
    earns = table.earns(float(gain))
    sentence = f"Whatever the class shares, the rule {earns} a case or better. The worst prior is {shares}."
    report = replace(report, worst_prior=worst_prior, worst_gain=float(gain), sentences=(sentence,))
    return replace(best, report=report, worst_prior=worst, worst_gain=gain)


def _limit_row(problem: Problem, limit: Constraint) -> Row:
    if limit.usage.formulas:
        raise InputError(f"solve has no cases to read {listed(limit.usage.columns)} from. Leave out that limit.")
    # Within one class, usage counts by the class's own rates, which need no prior.
    scope = [p if limit.true_class is None else Fraction(c == limit.true_class) for c, p in enumerate(problem.prior)]
    # A class's rates sum to one, so adding the same to every cell and to the bound lifts a negative bound to zero.
    lift = max(ZERO, -limit.bound)
    rows = zip(scope, _exactly(limit.cells), strict=True)
    return Row([[weight * (cell + lift) for cell in row] for weight, row in rows], limit.bound + lift)


def _exactly(cells: Sequence[Sequence[Formula]]) -> Matrix:
    return [[cell for cell in row if isinstance(cell, Fraction)] for row in cells]


def _report(
    prior: Sequence[Fraction], limits: Limits, programme: LinearProgramme, rates: Matrix, prices: Sequence[Fraction]
) -> LimitReport:
    # A row on one class counts shares of that class; a price is for one case.
    scopes = [1 if limit.true_class is None else prior[limit.true_class] or 1 for limit in limits.constraints]
    used = [row.used(rates) for row in programme.rows[: len(scopes)]]
    joint = np.array([[float(p * rate) for rate in row] for p, row in zip(prior, rates, strict=True)])
    sums = np.zeros((len(scopes), 2))
    for at, limit in enumerate(limits.constraints):
        sums[at, : len(limit.parts)] = [(joint * part.constants).sum() for part in limit.parts]
    return in_stated_units(LimitReport.of(limits, used, map(operator.truediv, prices, scopes)), sums, 1)


def _price(programme: LinearProgramme, optimum: Optimum, at: int) -> Fraction:
    """What relaxing one limit alone would earn. At a corner only the first price is that, so rows take turns."""
    if not (at and optimum.degenerate and optimum.prices[at]):
        return optimum.prices[at]
    turned = replace(programme, rows=programme.rows[at:] + programme.rows[:at])
    again = turned.solve(response for _, response in optimum.mixture)
    return again.prices[0] if again else optimum.prices[at]


def _check_classes_occur(problem: Problem, limits: Limits) -> None:
    needed = range(len(problem.prior)) if limits.minimax else [limit.true_class for limit in limits.constraints]
    if empty := [problem.table.classes[c] for c in absent_classes(problem.evidence) if c in needed]:
        raise InputError(f"The row for {listed(empty)} is all zero, so a limit or --minimax cannot use it. Fill it in.")
