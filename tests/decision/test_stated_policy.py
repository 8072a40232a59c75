"""Budgets, shares, ratios, overrides and ranges, against enumeration, HiGHS and worked values."""

import re
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import linprog

import gainwise as gw

GAINS = gw.Gains(
    {
        "good": {"decline": 0, "approve": "0.2 * amount", "review": "0.19 * amount - 0.2"},
        "bad": {"decline": 0, "approve": "-0.6 * amount", "review": "-0.1 * amount - 0.2"},
    }
)
POLICY = {
    "limit": [
        "sum(amount if approve) <= 1.5 per case",
        "share(bad if approve or review) <= 14%",
        "ratio(approve by sex) >= 60%",
        "share(review if sex == 'f') >= 20%",
    ],
    "always": "decline if age < 20",
    "never": ["approve if amount > 8"],
    "accept": "limits:sex",
}


def batch(seed, rows):
    """Cases, and the policy written out by hand: gains, usage, quotas and closed actions."""
    random = np.random.default_rng(seed)
    female = np.arange(rows) % 2 == 0
    bad, amount = random.beta(1.2 + female, 8), random.uniform(1, 9, rows)
    age = np.r_[30, 30, random.integers(17, 60, rows - 2)]
    gains = np.column_stack([0 * bad, amount * (0.2 - 0.8 * bad), amount * (0.19 - 0.29 * bad) - 0.2])
    f, m = female / female.mean(), ~female / (~female).mean()
    usage = [
        np.outer(amount, [0, 1, 0]),
        np.outer(bad - 0.14, [0, 1, 1]),
        np.outer(0.6 * m - f, [0, 1, 0]),
        np.outer(0.6 * f - m, [0, 1, 0]),
        np.outer(female, [0.2, 0.2, -0.8]),
    ]
    closed = np.column_stack([age < 0, (age < 20) | (amount > 8), age < 20])
    cases = {"amount": amount, "age": age, "sex": np.where(female, "f", "m")}
    return bad, cases, gains, np.array(usage), np.array([1.5 * rows, 0, 0, 0, 0]), closed


def positions(decisions):
    return np.array([GAINS.actions.index(name) for name in decisions.action])


@pytest.mark.parametrize("seed", range(12))
def test_a_small_batch_agrees_with_enumeration(seed):
    bad, cases, gains, usage, quotas, closed = batch(seed, 8)
    every, rows = np.array(list(product(range(3), repeat=8))), np.arange(8)
    allowed = (quotas + 1e-9 >= usage[:, rows, every].sum(axis=2).T).all(axis=1) & ~closed[rows, every].any(axis=1)
    if not allowed.any():
        with pytest.raises(gw.InputError, match="cannot be met"):
            gw.decide({"bad": bad}, GAINS, cases=cases, **POLICY)
        return
    actions = positions(gw.decide({"bad": bad}, GAINS, cases=cases, **POLICY))
    assert allowed[(every == actions).all(axis=1)].all()
    assert gains[rows, actions].sum() == pytest.approx(gains[rows, every].sum(axis=1)[allowed].max(), rel=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_larger_batch_agrees_with_highs(seed):
    bad, cases, gains, usage, quotas, closed = batch(seed, rows := 1200)
    once, ranges = np.kron(np.eye(rows), np.ones(3)), [(0, 1 - shut) for shut in closed.ravel()]
    best = linprog(-gains.ravel(), usage.reshape(5, -1), quotas, once, np.ones(rows), ranges)
    found = gw.decide({"bad": bad}, GAINS, cases=cases, **POLICY)
    taken = np.arange(rows), (actions := positions(found))
    assert (usage[:, *taken].sum(axis=1) <= quotas + 1e-6).all()
    assert not closed[taken].any()
    assert -best.fun * 0.995 <= gains[taken].sum() <= -best.fun + 1e-6
    rates = [(actions[cases["sex"] == sex] == 1).mean() for sex in "fm"]
    used = [cases["amount"] @ (actions == 1) / rows, bad[actions > 0].mean(), min(rates) / max(rates)]
    assert [each["used"] for each in found.limits] == pytest.approx([*used, (actions[::2] == 2).mean()])
    assert [each["text"] for each in found.limits] == POLICY["limit"]
    duals = -best.ineqlin.marginals
    prices = [duals[0], duals[1], (duals[2] * rates[1] + duals[3] * rates[0]) / 100, duals[4]]
    assert [each["price"] for each in found.limits] == pytest.approx(prices, rel=0.01, abs=1e-9)


def test_overrides_report_what_they_matched_changed_and_cost():
    bad, cases, gains, *_ = batch(0, 500)
    found = gw.decide({"bad": bad}, GAINS, cases=cases, always=["review if age < 19", "decline if age < 25"])
    free, young, younger = gains.argmax(axis=1), cases["age"] < 25, cases["age"] < 19
    assert positions(found).tolist() == np.where(younger, 2, np.where(young, 0, free)).tolist()
    assert [each["share"] for each in found.overrides] == pytest.approx([younger.mean(), young.mean()])
    assert found.overrides[1]["changed"] == pytest.approx((young & ~younger & (free != 0)).mean())
    lost = gains.max(axis=1).mean() - found.expected_gain.mean()
    assert sum(each["cost"] for each in found.overrides) == pytest.approx(lost)


def test_a_missing_value_matches_no_condition_once_that_is_accepted():
    cases = {"amount": [5, 5, 5], "age": [None, 17, 40]}
    found = gw.decide({"bad": [0.0] * 3}, GAINS, cases=cases, always="decline if age < 18", accept="override:age")
    assert found.action.to_list() == ["approve", "decline", "approve"]
    assert '"always decline if age < 18" did not apply' in repr(found)
    found = gw.decide({"bad": [0.0] * 3}, GAINS, cases=cases, always="decline if age < 18 or age is missing")
    assert found.action.to_list() == ["decline", "decline", "approve"]


def test_a_conflict_names_a_smallest_set_and_bounds_that_work():
    bad, cases, *_ = batch(0, 300)
    limits = ["share(review) <= 50%", "sum(amount if approve) <= 300", "share(approve) >= 60%"]
    with pytest.raises(gw.InputError, match="cannot be met together") as caught:
        gw.decide({"bad": bad}, GAINS, cases=cases, limit=limits)
    *named, budget, floor = re.findall('"(.*?)"', str(caught.value))
    assert named == limits[1:]
    cheapest = np.sort(cases["amount"]).cumsum()
    assert float(budget.split()[-1]) == pytest.approx(cheapest[179], abs=2)
    assert float(floor.split()[-1][:-1]) == pytest.approx((cheapest <= 300).mean() * 100, abs=0.3)
    for cured in ([budget, limits[2]], [limits[1], floor]):
        assert len(gw.decide({"bad": bad}, GAINS, cases=cases, limit=cured).limits) == 2


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"limit": "share(bad if aprove) <= 4%"}, 'Did you mean "approve"'),
        ({"limit": "share(bad if approve) <= 4"}, "Did you mean 4%"),
        ({"limit": "share(bad if approve) < 4%"}, "at character 23"),
        ({"limit": "sum(amont if approve) <= 4"}, 'Did you mean "amount"'),
        ({"limit": "sum(amount if approve) <= 2,500 per case"}, "no thousands mark"),
        ({"limit": "sum(amount) <= 4"}, "no action changes it"),
        ({"limit": "ratio(bad if approve by sex) >= 80%"}, "not linear"),
        ({"limit": "ratio(approve by amount) >= 80%"}, "from 2 to 12 groups"),
        ({"limit": "share(review) <= 5%", "at_most": {"review": 0.1}}, "two limits"),
        ({"always": "declin if age < 18"}, 'Did you mean "decline"'),
        ({"always": "decline if sex == 'f"}, "is not closed"),
        ({"never": "approve if bad"}, "unknown when deciding"),
        ({"always": "approve if age > 0", "never": "approve if age == 30"}, "row 0: the overrides .* leave no action"),
        ({"never": "approve if " + "(" * 60 + "age" + ")" * 60}, "nests at most"),
        ({"never": "approve if " + "(1 < " * 20 + "age" + " < 2)" * 20}, "at most 10,000 parts"),
        ({"let": {"lgd": 1}}, "no formula uses"),
        ({"let": {"cap": "45-75"}}, "a range like"),
        ({"let": {"cap": (1, 2)}, "never": "approve if amount > cap"}, "must be definite"),
    ],
)
def test_a_slip_gets_its_cause(options, complaint):
    bad, cases, *_ = batch(0, 20)
    with pytest.raises(gw.InputError, match=complaint):
        gw.decide({"bad": bad}, GAINS, cases=cases, **options)


def test_a_name_that_is_both_a_class_and_an_action_must_say_which():
    gains = gw.Gains({"ill": {"ill": 1, "well": 0}, "well": {"ill": 0, "well": 1}})
    with pytest.raises(gw.InputError, match="action == 'ill' or class == 'ill'"):
        gw.decide({"ill": [0.9, 0.8]}, gains, limit="share(ill) <= 50%")
    assert gw.decide({"ill": [0.9, 0.8]}, gains, limit="share(action == 'ill') <= 50%").action.to_list() == [
        "ill",
        "well",
    ]


def test_keywords_still_name_columns():
    gains = gw.Gains({"a": {"x": "in + log * not - if", "y": 0}, "b": {"x": "not - or", "y": 0}})
    cases = {"in": [1], "log": [2], "not": [3], "if": [4], "or": [5]}
    assert gw.decide({"a": [0.5]}, gains, cases=cases).expected_gains["x"].to_list() == [0.5]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1.01^36", 1.01**36),
        ("1.01^360", 1.01**360),
        ("-2^2", -4),
        ("2^3^2", 512),
        ("exp(log(3)) * if(1 < 2, 2, 5)", 6),
    ],
)
def test_powers_and_functions_of_numbers(text, value):
    gains = gw.Gains({"a": {"x": text, "y": 1}, "b": {"x": -value, "y": -1}})
    assert gains.to_dict()["a"]["x"] == pytest.approx(value, rel=1e-12)


LGD = gw.Gains({"good": {"approve": 0.2, "decline": 0}, "bad": {"approve": "-lgd", "decline": 0}})
JOINT = {"c1": {"d1": 0.12, "d2": 0.18, "d3": 0.3}, "c2": {"d1": 0.2, "d2": 0.16, "d3": 0.04}}


def test_the_worked_example_of_a_range():
    solved = gw.solve({"good": {"any": 0.75}, "bad": {"any": 0.25}}, LGD, given="joint", let={"lgd": "0.4..1"})
    decided = gw.decide({"bad": [0.25]}, LGD, let={"lgd": (0.4, 1)})
    assert solved.rule["any"]["decline"] == 1
    assert decided.action.to_list() == ["decline"]
    for found in (solved, decided):
        wanted = {"low": 0.4, "high": 1, "worst_regret": 0.05, "worth_of_knowing": 1 / 120}
        assert found.to_dict()["ranges"]["lgd"] == pytest.approx(wanted, rel=1e-7)


@pytest.mark.parametrize(
    ("text", "function", "error"),
    [
        ("size / r", lambda r: 7 / r, 1e-12),
        ("r * r * size", lambda r: 7 * r * r, 1e-12),
        ("(1 + r) ^ size", lambda r: (1 + r) ** 7, 1e-6),
        ("max(size * r, 9)", lambda r: max(7 * r, 9), 1e-4),
    ],
)
def test_a_gain_that_is_not_linear_in_a_range_is_averaged(text, function, error):
    gains = gw.Gains({"a": {"x": text, "y": 0}, "b": {"x": -1, "y": 0}}, let={"r": (0.5, 2)})
    found = gw.decide({"a": [1.0]}, gains, cases={"size": [7]}).expected_gain[0]
    assert found == pytest.approx(quad(function, 0.5, 2, points=[9 / 7])[0] / 1.5, rel=error)


def test_solve_takes_a_table_in_named_values():
    gains = gw.Gains({"c1": {"c1": "g - c", "c2": 0}, "c2": {"c1": 0, "c2": "2 * c"}})
    assert gw.solve(JOINT, gains, given="joint", let={"g": 2, "c": 1}).expected_gain == Fraction(51, 50)
    with pytest.raises(gw.InputError, match="--let c="):
        gw.solve(JOINT, gains, given="joint", let={"g": 2})


def test_solve_keeps_shares_and_floors_as_a_linear_programme_does():
    gains = gw.Gains({"c1": {"yes": 1, "no": 0, "ask": 0.9}, "c2": {"yes": -0.5, "no": 0, "ask": -0.01}})
    limits = ["share(c2 if yes) <= 1/5", "sum(no) >= 0.3 per case"]
    found = gw.solve(JOINT, gains, given="joint", limit=limits, never="ask")
    one, two = (np.array(list(row.values())) for row in JOINT.values())
    best = linprog(0.5 * two - one, [two - 0.2 * (one + two), one + two], [0, 0.7], bounds=(0, 1))
    assert float(found.expected_gain) == pytest.approx(-best.fun)
    assert found.limits[0]["used"] == pytest.approx(0.2)
    assert found.overrides[0]["cost"] > 0
    assert "ask" not in found.to_rule().decide({"measurement": ["d1", "d2", "d3"]}).action.to_list()
