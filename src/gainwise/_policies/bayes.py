"""The Bayes rule: the action with the highest expected gain, after any limits' prices."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from gainwise._base.arrays import Amounts, FloatMatrix, FloatVector, IntVector, Rows, amounts_at
from gainwise._core.cases import WeightedCases
from gainwise._core.kernel import best_actions
from gainwise._core.payoffs import Payoffs
from gainwise._core.welcome import welcome_of
from gainwise._optimize.price_search import PriceSearch
from gainwise._optimize.pricing import Mixture
from gainwise._optimize.relaxed import best_sharing
from gainwise._policies.attribution import Contest
from gainwise._policies.policy import Change, Grounds, Policy


class BayesPolicy(Policy):
    def choose(self, probabilities: FloatMatrix, amounts: Amounts, draws: FloatVector | None = None) -> IntVector:
        return self._by_branch(best_actions, probabilities, amounts, draws)

    def values(self, cases: WeightedCases, draws: FloatVector) -> FloatMatrix:
        def expected(probabilities: FloatMatrix, payoffs: Payoffs, amounts: Amounts) -> FloatMatrix:
            return payoffs.expected(probabilities, amounts)

        return self._by_branch(expected, cases.probabilities, cases.amounts, draws)

    def reprice(self, change: Change) -> Self:
        return self.under(change.table, change.limits)

    def search(self, cases: WeightedCases) -> PriceSearch:
        return PriceSearch(cases, self.limits)

    def priced(self, search: PriceSearch, found: Mixture) -> Self:
        return replace(self, limits=search.limits, branches=search.branches(found))

    def best_chances(self, cases: WeightedCases) -> FloatMatrix | None:
        return best_sharing(cases, self.limits)

    def grounds(
        self, actions: IntVector, cases: WeightedCases, draws: FloatVector | None, typical: Mapping[str, float]
    ) -> Grounds:
        welcome = welcome_of(self.table, typical)
        rivals = np.empty(len(actions), dtype=np.intp)
        weights = np.empty((len(self.table.outcome_names), len(actions)))
        found: dict[str, FloatVector] = defaultdict(lambda: np.zeros(len(actions)))
        for branch, rows in enumerate(self._rows_by_branch(draws)):
            amounts = amounts_at(cases.amounts, rows)
            contest = Contest(self, branch, actions[rows], cases.probabilities[rows], amounts, welcome)
            weights[:, rows] = contest.class_weights()
            rivals[rows] = contest.rivals
            of_amounts = ((name, contest.of_amount(name, value)) for name, value in typical.items())
            for name, attribution in (*of_amounts, *contest.of_policy()):
                found[name][rows] += attribution
        return Grounds(rivals, list(found.items()), weights)

    def _rows_by_branch(self, draws: FloatVector | None) -> list[Rows]:
        if not self.randomised:
            return [slice(None)]
        if draws is None:
            raise TypeError("a randomised policy needs draws")
        chosen = self.branch_of(draws)
        return [np.flatnonzero(chosen == number) for number in range(len(self.branches))]

    def _by_branch(
        self, work: Callable[..., NDArray[Any]], probabilities: FloatMatrix, amounts: Amounts, draws: FloatVector | None
    ) -> NDArray[Any]:
        """`work(probabilities, payoffs, amounts)`, with each case under the payoffs of the branch that it draws."""
        if not self.randomised:
            return work(probabilities, self.payoffs[0], amounts)
        pairs = list(zip(self._rows_by_branch(draws), self.payoffs, strict=True))
        parts = [work(probabilities[rows], payoffs, amounts_at(amounts, rows)) for rows, payoffs in pairs]
        result = np.empty_like(parts[0], shape=(len(probabilities), *parts[0].shape[1:]))
        for (rows, _), part in zip(pairs, parts, strict=True):
            result[rows] = part
        return result
