import math
import os
import re
from fractions import Fraction

import numpy as np
import pytest
import scipy.optimize

import gainwise as gw
from tests.programmes import whole_programme
from tests.support import loan_gains, loans

pytestmark = pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")


class Problem:
    """Random probabilities and gains, with massive ties for two seeds in three."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.cases, classes, actions = int(random.integers(5, 300)), random.integers(2, 5), random.integers(2, 6)
        distinct = random.dirichlet(np.full(classes, 0.7), [self.cases, 1, 6][seed % 3])
        self.p = distinct[random.integers(len(distinct), size=self.cases)]
        self.amount = random.integers(1, 4, self.cases) if seed % 2 else np.ones(self.cases)
        fixed, slope = random.integers(-5, 6, (2, classes, actions))
        slope *= random.random(slope.shape) < 0.3
        self.cells = fixed + slope * self.amount[:, None, None]
        self.expected = np.einsum("nc,nca->na", self.p, self.cells)
        text = np.where(
            slope, np.char.add(np.char.mod("%d + amount * ", fixed), np.char.mod("(%d)", slope)), fixed.astype(str)
        )
        self.gains = gw.Gains(
            {f"c{c}": {f"a{a}": str(cell) for a, cell in enumerate(row)} for c, row in enumerate(text)}
        )

    def limits(self, *, capacities=True, rates=True):
        classes, actions = self.cells.shape[1:]
        choices = [(a, c) for a in range(actions) for c in [*[None] * capacities, *range(classes * rates)]]
        favourite = np.bincount(self.expected.argmax(axis=1)).argmax()
        keys = [choices[at] for at in self.random.permutation(len(choices))[: self.random.integers(0, 4)]]
        keys = dict.fromkeys([(favourite, None if capacities else 0), *keys])
        return {key: Fraction(int(self.random.integers(0, 60)), 100) for key in keys}

    def quotas(self, limits):
        return [
            (a, c, math.floor(share * self.cases) if c is None else float(share) * self.p[:, c].sum())
            for (a, c), share in limits.items()
        ]

    def decide(self, limits, **options):
        at_most = {f"a{a}" if c is None else f"c{c}:a{a}": share for (a, c), share in limits.items()}
        cases = {"amount": self.amount}
        decisions = gw.decide(self.p, self.gains, classes=self.gains.classes, cases=cases, at_most=at_most, **options)
        actions = decisions.action.to_physical().to_numpy()
        for a, c, quota in self.quotas(limits):
            assert (actions == a).sum() <= quota if c is None else self.p[actions == a, c].sum() <= quota + 1e-6
        return decisions


@pytest.mark.parametrize("seed", range(45))
def test_a_batch_keeps_its_quotas_and_is_within_one_case_a_limit_of_the_bound(seed):
    problem = Problem(seed)
    limits = problem.limits()
    bound = whole_programme(problem.p, problem.cells, problem.quotas(limits))
    if bound is None:
        with pytest.raises(gw.InputError, match="cannot be met together"):
            problem.decide(limits)
        return
    one_case = np.ptp(problem.expected, axis=1).max()
    assert bound - len(limits) * one_case - 1e-6 <= problem.decide(limits).expected_gain.sum() <= bound + 1e-6


@pytest.mark.parametrize("seed", range(24))
def test_capacities_reach_the_bound_and_a_price_is_what_one_more_place_earns(seed):
    problem = Problem(seed)
    limits = dict(list(problem.limits(rates=False).items())[: problem.cells.shape[2] - 1])
    decisions, quotas = problem.decide(limits), problem.quotas(limits)
    bound = whole_programme(problem.p, problem.cells, quotas)
    assert decisions.expected_gain.sum() == pytest.approx(bound, abs=1e-6)
    for at, limit in enumerate(decisions.to_dict()["limits"]):
        raised = [(a, c, quota + (at == other)) for other, (a, c, quota) in enumerate(quotas)]
        assert limit["price"] == pytest.approx(whole_programme(problem.p, problem.cells, raised) - bound, abs=1e-6)


@pytest.mark.parametrize("seed", range(12))
def test_minimax_on_a_batch_matches_the_programme(seed):
    problem = Problem(seed)
    limits = dict(list(problem.limits(capacities=False).items())[: seed % 2])
    found = problem.decide(limits, minimax=True).to_dict()
    bound = whole_programme(problem.p, problem.cells, problem.quotas(limits), minimax=True) / problem.cases
    one_case = (np.ptp(problem.cells, axis=2) * problem.p / problem.p.sum(axis=0)).max()
    assert bound - (problem.p.shape[1] + len(limits)) * one_case - 1e-6 <= found["worst_gain"] <= bound + 1e-6
    assert sum(found["worst_prior"].values()) == pytest.approx(1)


def test_many_limits_on_many_cases_reach_the_bound():
    random = np.random.default_rng(0)
    p, cells = random.dirichlet(np.full(8, 0.3), 2500), np.c_[np.eye(8) * random.uniform(1, 3, 8), np.zeros(8)]
    gains = gw.Gains({c: dict(enumerate(row)) for c, row in enumerate(cells)})
    decisions = gw.decide(p, gains, classes=range(8), places=dict.fromkeys(range(8), 200))
    bound = whole_programme(p, np.broadcast_to(cells, (2500, 8, 9)), [(a, None, 200) for a in range(8)])
    assert decisions.expected_gain.sum() == pytest.approx(bound, abs=1e-6)


def test_places_go_where_they_gain_most_not_where_the_model_is_least_sure():
    gains = gw.Gains(
        {
            "good": {"approve": "0.2 * amount", "decline": 0, "review": "0.19 * amount - 40"},
            "bad": {"approve": "-0.6 * amount", "decline": 0, "review": "-0.06 * amount - 40"},
        }
    )
    decisions = gw.decide({"bad": [0.5, 0.1, 0.25]}, gains, cases={"amount": [1000, 20000, 2000]}, places={"review": 1})
    assert decisions.action.to_list() == ["decline", "review", "approve"]
    assert decisions.to_dict()["limits"][0]["price"] == pytest.approx(215)


def test_draws_choose_among_tied_cases_whatever_the_row_order():
    draws = np.random.default_rng(0).random(500)

    def reviewed(draws):
        options = {"cases": {"u": draws}, "draw": "u", "at_most": {"review": 0.1}}
        return sorted(draws[gw.decide({"bad": [0.3] * 500}, loan_gains(), **options).action.to_numpy() == "review"])

    assert len(reviewed(draws)) == 50
    assert reviewed(draws) == reviewed(draws[::-1].copy())


def test_a_slack_limit_changes_nothing_and_is_free():
    risk = {"bad": loans()["risk"]}
    limited = gw.decide(risk, loan_gains(), at_most={"review": 0.99})
    assert limited.action.equals(gw.decide(risk, loan_gains()).action)
    assert limited.to_dict()["limits"][0]["price"] == 0


def test_the_nearest_feasible_value_works_and_a_little_less_does_not():
    def decide(review):
        at_most = {"review": review, "bad:approve": 0.05, "good:decline": 0.1}
        return gw.decide({"bad": loans()["risk"]}, loan_gains(), at_most=at_most)

    with pytest.raises(gw.InputError, match='"review=10%" and "bad:approve=5%" and "good:decline=10%"') as error:
        decide(0.1)
    nearest = float(re.search(r'can: "review=([\d.]+)%', str(error.value))[1]) / 100
    assert "probabilities themselves" in repr(decide(nearest)).replace("\n", " ")
    with pytest.raises(gw.InputError):
        decide(nearest - 0.01)


def test_too_few_places_in_all():
    with pytest.raises(gw.InputError, match='"decline=3"'):
        gw.decide({"bad": [0.3] * 5}, loan_gains(), places={"decline": 1, "approve": 1, "review": 1})


def test_an_empty_batch():
    assert len(gw.decide(np.empty((0, 2)), loan_gains(), classes=["good", "bad"], places={"review": 1})) == 0


def test_what_the_solver_prints_stays_out_of_the_json(cli, tmp_path, monkeypatch):
    solve, chatter = scipy.optimize.linprog, []

    def talkative(*problem, **options):
        if "integrality" in options:
            chatter.append(os.write(1, b"HighsMipSolverData\n"))
        return solve(*problem, **options)

    monkeypatch.setattr(scipy.optimize, "linprog", talkative)
    loans().write_csv("new.csv")
    (tmp_path / "gains.csv").write_text("true class,approve,decline\ngood,1,0\nbad,-3,0\n")
    limit = ("--limit", "sum(amount if approve) <= 100050")
    assert (
        cli("decide", "new.csv", "--probability", "bad=risk", "--gains", "gains.csv", *limit, "--json").json["cases"]
        == 600
    )
    assert chatter
