"""A solution under limits, as a policy that can be saved.

A saved policy holds prices, and leaves no tie to an engine's rounding. So the same programme is solved again over
such branches, each scored as the kernel would run it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._base.errors import InputError
from gainwise._core.kernel import TIE_TOLERANCE
from gainwise._core.limit_set import Limits
from gainwise._optimize.pricing import Branch
from gainwise._policies.bayes import BayesPolicy
from gainwise._stated.listing import farthest_apart
from gainwise._stated.normal import NormalLine
from gainwise._stated.problem import Problem
from gainwise._stated.simplex import ONE, Matrix, Optimum, Response, maximise, mixed, total
from gainwise._stated.solver import LinearProgramme, OptimalRule

_MOST_ROUNDS = 40
_CLOSE_ENOUGH = 1e-9
# Where measurements are too many to list, no rule draws lots to move a class rate by less than this.
_NOT_WORTH_A_DRAW = 1e-5
_REACHES = (1e-5, 1e-3, 1e-1)


@dataclass(frozen=True)
class SavedPolicy:
    policy: BayesPolicy
    rates: Matrix
    mixture: Sequence[tuple[Fraction, Matrix]]  # as in `OptimalRule`


def saved_policy(problem: Problem, limits: Limits, best: OptimalRule, prior: Sequence[Fraction]) -> SavedPolicy:
    """`prior` is what the saved probabilities will assume. It is the problem's own, unless for minimax."""
    search = _BranchSearch(problem, limits, prior, LinearProgramme.of(problem, limits))
    if best.compared == problem.objective and not limits.minimax and len(best.mixture) == 1:
        parts = [(ONE, search.trial(np.r_[np.zeros(len(limits.constraints)), np.ones(len(prior))]))]
    elif best.worst_gain is None:
        parts = search.run(total(problem.objective, best.rates))
    else:
        parts = search.run(best.worst_gain - search.programme.base)
    # Equal ends, left by a share too small for a float, are one branch.
    ends = {
        float(end): part for end, (_, part) in reversed(list(zip(accumulate(x for x, _ in parts), parts, strict=True)))
    }
    branches = tuple(search.branch(ends[end].rule, end) for end in sorted(ends) if end)
    rates = mixed([(share, part.rates) for share, part in parts])
    mixture = [(share, search.payoffs(part.rule)) for share, part in parts]
    return SavedPolicy(BayesPolicy(problem.table, limits, branches), rates, mixture)


@dataclass(frozen=True)
class _BranchSearch:
    """A branch is known by one vector: its prices, then its class weights."""

    problem: Problem
    limits: Limits
    prior: Sequence[Fraction]
    programme: LinearProgramme

    def run(self, value: Fraction) -> list[tuple[Fraction, Response]]:
        """A mixture that reaches the programme's known optimal value, or comes as near as branches can."""
        optimum = self._solve([])
        on_a_line = isinstance(self.problem.space, NormalLine)
        for _ in range(_MOST_ROUNDS):
            shares, parts = zip(*optimum.mixture, strict=True)
            vectors = np.array([part.rule for part in parts])
            mean = self.trial(np.array(shares, dtype=np.float64) @ vectors)
            if lone := next((response for response in (*parts, mean) if self._stands_for(response, optimum)), None):
                optimum = Optimum([(ONE, lone)], optimum.value, optimum.prices, optimum.degenerate)
            if value - optimum.value <= _CLOSE_ENOUGH * self.programme.stakes and (lone or not on_a_line):
                break
            # A branch's floor on error rates bends its prices, so the duals may miss what lies between two branches.
            between = (*parts, mean, self.trial(vectors.mean(axis=0)))
            optimum = self._solve(list({tuple(map(tuple, response.rates)): response for response in between}.values()))
        centre = self._vector(ONE, optimum.prices)
        return [(share, self._drawn_toward(part, centre)) for share, part in optimum.mixture]

    def branch(self, vector: FloatVector, until: float = 1.0) -> Branch:
        return Branch(until, vector[: len(self.limits.constraints)], vector[len(self.limits.constraints) :])

    def payoffs(self, vector: FloatVector) -> Matrix:
        cells = self.branch(vector).priced(self.problem.table, self.limits).constants
        # As in the kernel, a tie up to rounding goes to the action listed first.
        cells = cells - TIE_TOLERANCE * np.abs(cells).max(axis=1, keepdims=True) * np.linspace(0, 1, cells.shape[1])
        return [[p * Fraction(cell) for cell in row] for p, row in zip(self.prior, cells.tolist(), strict=True)]

    def trial(self, vector: FloatVector) -> Response:
        return Response(self.problem.space.rates(self.payoffs(vector)), vector)

    def _solve(self, known: list[Response]) -> Optimum:
        def respond(weight: Fraction, prices: Sequence[Fraction]) -> Response:
            return self.trial(self._vector(weight, prices))

        programme = self.programme
        optimum = maximise(programme.objective, programme.rows, respond, known=known, tolerance=programme.tolerance)
        if optimum is None:
            raise InputError("The limits leave so little room that no saved prices keep them all. Loosen one a little.")
        return optimum

    def _vector(self, weight: Fraction, duals: Sequence[Fraction]) -> FloatVector:
        constraints = self.limits.constraints
        prior = self.prior
        prices = [
            dual / (1 if x.true_class is None else prior[x.true_class])
            for x, dual in zip(constraints, duals, strict=False)
        ]
        worst = duals[len(constraints) :]
        weights = [share / p for share, p in zip(worst, prior, strict=True)] if worst else [weight] * len(prior)
        return np.array([*prices, *weights], dtype=np.float64)

    def _stands_for(self, response: Response, optimum: Optimum) -> bool:
        if isinstance(self.problem.space, NormalLine):
            allowed = _CLOSE_ENOUGH
        else:
            allowed = 0 if self.problem.is_listed else _NOT_WORTH_A_DRAW
        rows = self.programme.rows[: len(self.limits.constraints)]
        kept = all(row.used(response.rates) - row.bound <= row.bound * Fraction(1, 10**7) for row in rows)
        return kept and farthest_apart(response.rates, optimum.rates) <= allowed

    def _drawn_toward(self, part: Response, centre: FloatVector) -> Response:
        """Many prices treat full results alike. Those next to the optimal ones also suit a case that lacks some."""
        away = part.rule - centre
        table = self.problem.table
        units = np.r_[np.full(len(self.limits.constraints), np.ptp(table.constants) or 1), np.ones(len(self.prior))]
        distance = np.abs(away / (centre + units)).max()
        for reach in _REACHES:
            if reach < distance and (moved := self.trial(centre + away * reach / distance)).rates == part.rates:
                return moved
        return part
