"""Exact plans, against published values and against recursion over every sequence of results."""

import json
from fractions import Fraction
from itertools import product

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.support import ROOT
from tests.worlds import LOSSES, PAIR, THREE, evidence, independent, solved

SOLVE = ("solve", ROOT / "examples/published-tests.csv", "--given", "evidence", "--prior", "ill=10%")
SOLVE += ("--losses", ROOT / "examples/treatment-losses.csv", "--tests")


def test_three_tests():
    found = solved(0.1, THREE)
    assert (found.expected_gain, found.plan["test"]) == (Fraction(-9633, 250), "strip")
    assert found.baselines["best_fixed_set"] == {"tests": ["strip", "blood"], "gain": Fraction("-45.4")}
    assert found.baselines["no_test"]["gain"] == -100
    assert found.tests == {"strip": 1, "blood": Fraction("0.36"), "scan": Fraction("0.261")}


def test_two_tests_that_pay_only_together():
    assert solved(0.03, PAIR).expected_gain == Fraction(-32669, 2000)
    assert solved(0.03, {"first": PAIR["first"]}).plan == {"action": "discharge"}


def test_a_repeated_test_stops_at_a_lead_of_four():
    errors = gw.Gains.from_losses({"ill": {"ill": 0, "well": 100}, "well": {"ill": 100, "well": 0}})
    tests = {"test": ["coin"], "price": [1], "repeats": [50]}
    found = gw.solve(evidence({"coin": (0.7, 0.3, 1)}), errors, given="evidence", prior={"ill": 0.5}, tests=tests)
    assert float(found.expected_gain) == pytest.approx(-12.6155, abs=5e-5)
    step = found.plan
    for result in ["positive", "negative"] * 3 + ["positive"] * 4:
        step = step["results"][result]
    assert step == {"action": "ill"}
    assert len(json.dumps(found.to_dict())) < 2_000_000
    assert ", at step" in str(found)
    with pytest.raises(gw.InputError, match="can be repeated"):
        found.to_rule()


@pytest.mark.filterwarnings("ignore:In the gain table")
@pytest.mark.parametrize("seed", range(25))
def test_random_problems_agree_with_brute_force(seed):
    random = np.random.default_rng(seed)
    classes, count = int(random.integers(2, 4)), 3

    def shares(size):
        weights = random.integers(0, 6, size) + np.eye(size, dtype=int)[random.integers(size)]
        return [Fraction(int(weight), int(weights.sum())) for weight in weights]

    prior = [(share + Fraction(1, classes)) / 2 for share in shares(classes)]
    gains = (random.integers(-40, 0, (classes, 4)) + 90 * np.eye(classes, 4, dtype=int)).tolist()
    tables = [[shares(size) for _ in prior] for size in random.integers(2, 4, count + 1)]
    prices, repeats = random.integers(0, 5, count).tolist(), [2, 1, 1]
    setups = random.choice(["", "A", "B"], count).tolist()

    def cost(times):
        return int(np.dot(prices, times)) + 3 * len({setups[t] for t in range(count) if times[t]} - {""})

    def after(masses, t):
        return [[mass * row[r] for mass, row in zip(masses, tables[t], strict=True)] for r in range(len(tables[t][0]))]

    def stop(masses, times):
        return max(np.dot(masses, column) for column in zip(*gains, strict=True)) - sum(masses) * cost(times)

    def best(masses, times):
        more = ((t, (*times[:t], times[t] + 1, *times[t + 1 :])) for t in range(count) if times[t] < repeats[t])
        return max([stop(masses, times), *(sum(best(each, own) for each in after(masses, t)) for t, own in more)])

    def fixed(times):
        paths = after(prior, count)
        for t in np.repeat(range(count), times):
            paths = [each for masses in paths for each in after(masses, t)]
        return sum(stop(masses, times) for masses in paths)

    stated = {
        f"t{t}": {f"r{r}": {f"c{c}": row[r] for c, row in enumerate(table)} for r in range(len(table[0]))}
        for t, table in enumerate(tables)
    }
    listed = {"test": ["t0", "t1", "t2"], "price": prices, "repeats": repeats, "setup": setups}
    found = gw.solve(
        stated,
        gw.Gains({f"c{c}": dict(zip("wxyz", row, strict=True)) for c, row in enumerate(gains)}),
        given="evidence",
        prior={f"c{c}": share for c, share in enumerate(prior)},
        tests=listed | {"setup_price": [3 if name else None for name in setups]},
    )
    # The last test has no price, so it is known at the start.
    assert found.expected_gain == sum(best(masses, (0, 0, 0)) for masses in after(prior, count))
    wanted = [fixed((0, 0, 0)), fixed(repeats), max(map(fixed, product(*(range(n + 1) for n in repeats))))]
    assert [each["gain"] for each in found.baselines.values()] == wanted


def test_the_saved_rule_follows_the_plan_and_uses_results_that_it_did_not_ask_for(tmp_path):
    solved(0.1, THREE).to_rule().save(tmp_path / "plan.json")
    rule = gw.load(tmp_path / "plan.json")
    assert independent(0.1, THREE).cost_of(rule) == pytest.approx(38.532)
    decided = rule.decide({"scan": ["positive", None]})
    assert decided.probabilities["ill"].to_list() == pytest.approx([0.095 / 0.113, 0.1])
    assert decided.next_test[1] == "strip"
    why = rule.explain(pl.DataFrame({"patient": [1]}))
    assert why.test_worths["strip"]["net"] == pytest.approx(100 - 38.532)
    assert why.test_worths["strip"]["alone"] == pytest.approx(100 - 0.01 * 1000 - 0.27 * 200)


def test_the_command_prints_saves_and_reports(cli, tmp_path):
    ran = cli(*SOLVE, ROOT / "examples/test-prices.csv", "-o", "plan.json", "--report", "plan.html")
    assert "    - blood negative: order scan" in ran.out
    assert "<b>order scan</b>" in (tmp_path / "plan.html").read_text()
    found = cli(*SOLVE, ROOT / "examples/test-prices.csv", "--json").json
    assert found["plan"]["results"]["negative"] == {"action": "discharge"}
    assert found["exact_expected_gain"] == "-9633/250"
    gw.report(gw.load("plan.json"), "rule.html")
    assert "What the tests cost" in (tmp_path / "rule.html").read_text()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("test,price\nstirp,2", 'has no test "stirp". Did you mean "strip"'),
        ("test,price\nstrip,-2", 'column "price", row 2: -2 is negative'),
        ("test,price\nstrip,free", '"free" is not a number'),
        ("test,price\nstrip,\nscan,3", '"strip" has no price'),
        ("test,cost\nstrip,2", 'no column "price"'),
        ("test,price\nstrip,2\nStrip,3", "stands twice"),
        ("test,price,setup,setup_price\nstrip,2,A,1\nblood,2,A,3", 'row 3: the set-up "A" costs 3 here, and 1'),
        ("test,price,setup\nstrip,2,A", 'the set-up "A" has no price'),
        ("test,price,setup_price\nstrip,2,1", "but no set-up"),
        ("test,price,columns\nstrip,2,\nquick,1,strip", 'row 3: "quick" measures the column "strip", which'),
        ("test,price,repeets\nstrip,2,3", 'Did you mean "repeats"'),
        ("test,price,repeats\nstrip,2,0", "not a whole number from 1"),
        ("test,price,repeats\nstrip,1,200\nblood,1,200", "the limit is 5,000,000"),
    ],
)
def test_a_bad_tests_file_is_refused(cli, tmp_path, text, complaint):
    (tmp_path / "prices.csv").write_text(text + "\n")
    ran = cli(*SOLVE, "prices.csv")
    assert ran.status == 2
    assert complaint in ran.err


@pytest.mark.parametrize("options", [{"at_most": {"treat": 0.1}}, {"minimax": True}])
def test_limits_are_refused(options):
    with pytest.raises(gw.InputError, match="cannot be used with --tests"):
        gw.solve(evidence(PAIR), LOSSES, given="evidence", prior={"ill": 0.1}, tests={"first": 1}, **options)
