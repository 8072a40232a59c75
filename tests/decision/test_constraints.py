"""Usage that varies by case, and over several actions, against the whole linear programme."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

import gainwise as gw
from gainwise._api.gains import table_of
from gainwise._core.cases import WeightedCases
from gainwise._core.constraints import Constraint
from gainwise._core.formula import parse_formula
from gainwise._core.kernel import best_actions
from gainwise._core.limit_set import Limits
from gainwise._core.payoffs import Payoffs
from gainwise._policies.batch import decide_batch
from gainwise._policies.bayes import BayesPolicy

GAINS = {
    "good": {"decline": 0, "half": "0.11 * amount", "approve": "0.2 * amount"},
    "bad": {"decline": 0, "half": "-0.25 * amount", "approve": "-0.6 * amount"},
}
ROWS = 400


@dataclass(frozen=True, eq=False, kw_only=True)
class Stated(Constraint):
    name: str = ""
    words: str = ""
    usage: Payoffs = None


def problem(seed, names):
    random, table = np.random.default_rng(seed), table_of(gw.Gains(GAINS))
    bad, amount = random.beta(1.2, 5, ROWS), random.uniform(1, 9, ROWS)
    lent = [(c, a, parse_formula(text, "")) for c in (0, 1) for a, text in ((1, "amount / 2"), (2, "amount"))]
    known = {
        "budget": (Payoffs(np.zeros((2, 3)), lent), 2, np.outer(amount, [0, 0.5, 1])),
        "bad among approved": (Payoffs(np.outer([-0.08, 0.92], [0, 1, 1])), 0, np.outer(bad - 0.08, [0, 1, 1])),
    }
    limits = [Stated(table=table, name=name, usage=known[name][0], bound=Fraction(known[name][1])) for name in names]
    cases = WeightedCases(table=table, amounts={"amount": amount}, probabilities=np.column_stack([1 - bad, bad]))
    usage, bounds = np.array([known[name][2] for name in names]), [known[name][1] for name in names]
    gains = amount[:, None] * (np.outer(1 - bad, [0, 0.11, 0.2]) + np.outer(bad, [0, -0.25, -0.6]))
    once = np.kron(np.eye(ROWS), np.ones(3))
    best = -linprog(-gains.ravel(), usage.reshape(len(names), -1) / ROWS, bounds, once, np.ones(ROWS)).fun / ROWS
    assert best < 0.98 * gains.max(axis=1).mean()
    return cases, Limits(tuple(limits)), gains, usage, best


@pytest.fixture(params=[["budget"], ["bad among approved"], ["budget", "bad among approved"]], ids=" and ".join)
def names(request):
    return request.param


@pytest.mark.parametrize("seed", range(3))
def test_saved_prices_keep_it_on_average(names, seed):
    cases, limits, gains, usage, best = problem(seed, names)
    search = BayesPolicy(cases.table, limits).search(cases)
    policy = BayesPolicy(cases.table, limits).priced(search, search.required())
    actions = [best_actions(cases.probabilities, own, cases.amounts) for own in policy.payoffs]
    chances = np.tensordot(policy.branch_shares, np.eye(3)[actions], 1)
    assert ((usage * chances).sum(axis=(1, 2)) / ROWS <= limits.bounds + 1e-9).all()
    assert (gains * chances).sum() / ROWS == pytest.approx(best, rel=0.02)
    assert [each.name for each in policy.inputs] == ["amount"]


@pytest.mark.parametrize("seed", range(3))
def test_a_batch_keeps_it_exactly(names, seed):
    cases, limits, gains, usage, best = problem(seed, names)
    decided = decide_batch(cases, BayesPolicy(cases.table), limits, np.linspace(0, 1, ROWS))
    actions, report = decided.actions, decided.report
    used = usage[:, np.arange(ROWS), actions].mean(axis=1)
    assert (used <= limits.bounds + 1e-9).all()
    assert [use.used for use in report.uses] == pytest.approx(used)
    assert gains[np.arange(ROWS), actions].mean() == pytest.approx(best, rel=0.01)
