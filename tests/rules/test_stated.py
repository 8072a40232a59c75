"""A rule saved from `solve` does what `solve` said, and works like any other."""

import json
import shutil
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest
from scipy import stats

import gainwise as gw
from tests.stated import CLINIC, LOSSES, binary, random_evidence, random_gains, random_limits, random_prior, simulated
from tests.support import ROOT, noted

PRIOR = {"ill": 0.1, "well": 0.9}
MARKER = {"marker": {"ill": NormalDist(2, 1), "well": NormalDist(0, 1)}}
WIDE = {"level": {"ill": NormalDist(130, 25), "well": NormalDist(100, 10)}}
MANY = {f"t{n}": binary(round(0.5 + n / 311, 3), round(0.42 - n / 277, 3)) for n in range(16)}

ignore_doubts = pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")


def clinic_rule(tests=CLINIC, **options):
    return gw.solve(tests, LOSSES, given="evidence", prior=PRIOR, **options).to_rule()


def shares_of_actions(rule, cases):
    """[case, action], over every draw."""
    policy, actions = rule._data.policy, np.array(rule.gains.actions)
    draws = np.r_[0, policy.branch_shares.cumsum()[:-1]]
    taken = (rule.decide(cases.with_columns(lot=draw), draw="lot", on_average=True).action.to_numpy() for draw in draws)
    return sum(share * (each[:, None] == actions) for share, each in zip(policy.branch_shares, taken, strict=True))


@ignore_doubts
@pytest.mark.parametrize(
    ("tests", "options"),
    [
        (CLINIC, {}),
        (CLINIC, {"at_most": {"treat": 0.08}}),
        (CLINIC, {"prior": None, "minimax": True}),
        (MARKER, {}),
        (WIDE | CLINIC, {"at_most": {"ill:discharge": 0.005}}),
        (MARKER | WIDE | {"strip": CLINIC["strip"]}, {}),
        (MARKER | WIDE, {"at_most": {"well:treat": 0.01}}),
        (MANY, {"at_most": {"treat": 0.05}}),
    ],
)
def test_on_simulated_cases_it_earns_what_solve_said(tests, options, tmp_path):
    solution = gw.solve(tests, LOSSES, **{"given": "evidence", "prior": PRIOR} | options)
    solution.to_rule().save(tmp_path / "rule.json")
    rule, cases = gw.load(tmp_path / "rule.json"), simulated(tests, {"ill": 0.5, "well": 0.5}, 100_000)
    shares, gain, variance = shares_of_actions(rule, cases), 0, 0
    for name, row in LOSSES.to_dict().items():
        own, wanted = shares[(cases["outcome"] == name).to_numpy()], float(solution.class_rates[name]["treat"])
        assert own[:, 0].mean() == pytest.approx(wanted, abs=4 * (wanted * (1 - wanted) / len(own)) ** 0.5)
        earned = float(sum(solution.confusion[name].values())) * own @ [*row.values()]
        gain, variance = gain + earned.mean(), variance + earned.var() / len(own)
    assert gain == pytest.approx(float(solution.expected_gain), abs=4 * variance**0.5)


@ignore_doubts
def test_the_saved_prices_keep_the_solved_rule_or_say_where_it_differs():
    random, same = np.random.default_rng(0), 0
    for trial in range(90):
        gains = random_gains(random)
        tests, options = random_evidence(random, gains.classes), {"prior": random_prior(random, gains.classes)}
        options |= [{}, {"at_most": random_limits(random, gains)}, {"prior": None, "minimax": True}][trial % 3]
        solution = gw.solve(tests, gains, given="evidence", **options)
        rule, names = solution.to_rule(), [name for name, posterior in solution.posterior.items() if posterior]
        rows = [dict(part.split() for part in name.split(", ")) for name in solution.rule]
        likelihood = np.array(
            [[np.prod([tests[t][r][c] for t, r in row.items()]) for row in rows] for c in gains.classes], float
        )
        possible, shares = likelihood.any(axis=0), np.zeros((len(rows), len(gains.actions)))
        shares[possible] = shares_of_actions(rule, pl.DataFrame(rows).filter(possible))
        rates = likelihood @ shares
        by_class = (rates * [[*row.values()] for row in gains.to_dict().values()]).sum(axis=1)
        prior = np.array([sum(row.values()) for row in solution.confusion.values()], dtype=float)
        assert by_class @ prior == pytest.approx(float(solution.expected_gain), abs=1e-9)
        assert solution.worst_gain is None or by_class.min() == pytest.approx(float(solution.worst_gain), abs=1e-9)
        for limit in solution.limits:
            used = rates[:, gains.actions.index(limit["action"])]
            assert (used @ prior if limit["class"] is None else used[gains.classes.index(limit["class"])]) <= limit[
                "at_most"
            ] + 1e-9
        kept = dict(zip(solution.rule, shares, strict=True))
        alike = all(
            np.allclose(kept[name], np.array([*solution.rule[name].values()], float), atol=1e-9) for name in names
        )
        assert alike != any("in another way" in note for note in rule.notes)
        same += alike
    assert same > 75


@pytest.mark.parametrize("share", [0.2, 1e-3, 1e-6])
def test_a_limit_on_a_normal_measurement_needs_no_lots(share):
    solution = gw.solve(MARKER, LOSSES, given="evidence", prior={"ill": share}, at_most={"ill:discharge": 0.02})
    rule, cut = solution.to_rule(), 2 + stats.norm.ppf(0.02)
    assert rule.decide({"marker": [cut - 1e-6, cut + 1e-6]}).action.to_list() == ["discharge", "treat"]
    assert "CASE" in rule.to_sql("sqlite", table="cases")


def test_a_table_becomes_a_rule_on_the_column_measurement():
    joint = {"c1": {"d1": 0.12, "d2": 0.18, "d3": 0.30}, "c2": {"d1": 0.20, "d2": 0.16, "d3": 0.04}}
    gains = gw.Gains({"c1": {"c1": 1, "c2": 0}, "c2": {"c1": 0, "c2": 2}})
    rule = gw.solve(joint, gains, given="joint", at_most={"c2": 0.5}).to_rule()
    cases = pl.DataFrame({"measurement": ["d1", "D2", "d3"]})
    assert shares_of_actions(rule, cases)[:, 1] == pytest.approx([1, 9 / 17, 0])
    assert rule.decide(cases).probabilities["c1"].to_list() == pytest.approx([3 / 8, 9 / 17, 15 / 17])


def test_an_empty_result_is_no_evidence():
    cases = {
        "strip": ["positive", None, ""],
        "blood": [None, None, "negative"],
        "scan": [None] * 3,
        "marker": [None, None, 1.5],
    }
    found = clinic_rule(CLINIC | MARKER).decide(cases).probabilities["ill"]
    odds = 1 / 9 * 2 / 9 * stats.norm.pdf(1.5, 2) / stats.norm.pdf(1.5)
    assert found.to_list() == pytest.approx([0.25, 0.1, odds / (1 + odds)])


def test_a_result_that_was_not_stated_is_refused():
    with pytest.raises(gw.InputError, match=r'column "strip", row 1: "postive" is not one .* Did you mean "positive"'):
        clinic_rule({"strip": CLINIC["strip"]}).decide({"strip": ["negative", "postive"]})


def test_impossible_evidence_names_the_case():
    rule = clinic_rule({"biopsy": binary(0.7, 0), "screen": binary(1, 0.4)})
    cases = {"biopsy": ["positive", "negative", "positive"], "screen": ["positive", "negative", "negative"]}
    assert rule.decide(pl.DataFrame(cases).head(2)).probabilities["ill"].to_list() == [1, 0]
    with pytest.raises(
        gw.InputError, match=r'row 2: .* biopsy "positive" together with screen "negative" is impossible'
    ):
        rule.decide(cases)


def test_no_measurement_outweighs_a_result_that_rules_a_class_out():
    cases = {"biopsy": ["positive", None], "marker": [-1e300] * 2}
    found = clinic_rule({"biopsy": binary(0.7, 0)} | MARKER).decide(cases, accept="range")
    assert found.probabilities["ill"].to_list() == [1, 0]


def test_the_explanation_is_the_prior_odds_times_each_likelihood_ratio():
    why = clinic_rule(CLINIC | MARKER).explain(
        {"strip": ["positive"], "blood": ["negative"], "scan": [None], "marker": [2.5]}
    )
    assert (why.action, why.for_class, why.baseline) == ("treat", "ill", pytest.approx(np.log(1 / 9)))
    assert why.evidence == pytest.approx({"marker": 3, "blood": np.log(2 / 9), "strip": np.log(3), "scan": 0})
    assert why.log_odds == pytest.approx(why.baseline + sum(why.evidence.values()))


def test_the_explanation_of_a_certain_result_adds_up_and_says_so():
    why = clinic_rule({"biopsy": binary(0.7, 0), "strip": CLINIC["strip"]}).explain(
        {"biopsy": ["positive"], "strip": ["negative"]}
    )
    assert why.log_odds == pytest.approx(why.baseline + sum(why.evidence.values()))
    assert why.evidence["strip"] == pytest.approx(np.log(1 / 7))
    assert 'rules out "well"' in json.dumps(why.to_dict(), allow_nan=False).replace("\\", "")


def test_it_is_labelled_as_stated_and_not_validated():
    rule = clinic_rule({"strip": CLINIC["strip"]})
    assert (rule.validation, rule.to_dict()["gain"], rule.to_dict()["model"]) == (None, None, "stated")
    assert "By what was stated, the rule costs 64 a case" in str(rule)
    assert "fitted" not in str(rule)
    assert "likelihood ratio for ill" in str(rule.importance)


def test_revising_agrees_with_solving_again():
    losses = gw.Gains.from_losses({"well": {"wait": 0, "treat": 50}, "ill": {"wait": 400, "treat": 10}})
    revised = clinic_rule(CLINIC | MARKER).revise(gains=losses, prior={"ill": 0.02})
    again, cases = (
        gw.solve(CLINIC | MARKER, losses, given="evidence", prior={"ill": 0.02}),
        simulated(CLINIC | MARKER, PRIOR, 3000),
    )
    assert revised.decide(cases).action.to_list() == again.to_rule().decide(cases).action.to_list()
    assert not any("By what was stated" in note for note in revised.notes)


def test_a_limit_is_priced_again_without_cases():
    revised = clinic_rule(at_most={"treat": 0.08}).revise(prior={"ill": 0.2}, at_most={"treat": 0.15})
    again = gw.solve(CLINIC, LOSSES, given="evidence", prior={"ill": 0.2}, at_most={"treat": 0.15})
    cases = pl.DataFrame([dict(part.split() for part in name.split(", ")) for name in again.rule])
    assert shares_of_actions(revised, cases)[:, 0] == pytest.approx([float(x["treat"]) for x in again.rule.values()])
    assert (revised.to_dict()["limits"], revised.validation) == (again.limits, None)


def test_cases_validate_it_and_price_a_new_limit():
    rule, cases = clinic_rule(MARKER), simulated(MARKER, PRIOR, 20_000)
    gain = rule.evaluate(cases, truth="outcome").gain
    assert gain.low < gw.solve(MARKER, LOSSES, given="evidence", prior=PRIOR).expected_gain < gain.high
    revised = rule.revise(cases, truth="outcome", at_most={"treat": 0.05})
    assert revised.validation.cases == 20_000
    assert revised.decide(cases).actions["treat"] == pytest.approx(1000, abs=50)


def test_without_a_prior_it_says_that_its_probabilities_are_no_risks():
    rule = gw.solve(MARKER, given="evidence", at_most={"well:ill": 0.05}).to_rule()
    assert noted(rule, "No prior was stated")
    assert rule.decide({"marker": [1.6448, 1.6449]}).action.to_list() == ["well", "ill"]


@pytest.mark.parametrize(
    ("results", "prior", "message"),
    [
        (("a", "b"), 0, "ill has a share of 0"),
        (("a", "A"), 0.1, '"A" alike with another'),
        (("a", "n/a"), 0.1, "as a missing value"),
    ],
)
def test_what_no_rule_could_hold_is_refused(results, prior, message):
    table = {"ill": dict(zip(results, (3, 1), strict=True)), "well": dict(zip(results, (1, 3), strict=True))}
    with pytest.raises(gw.InputError, match=message):
        gw.solve(table, LOSSES, given="counts", prior={"ill": prior}).to_rule()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[0.9,0.3]", "[0.8,0.3]"),
        ('"deviations":[1.0,', '"deviations":[0.0,'),
        ('"means":[2.0,', '"means":['),
        ('"marker"', '"strip"'),
    ],
)
def test_a_damaged_file_is_refused(old, new, tmp_path):
    path = tmp_path / "rule.json"
    clinic_rule(CLINIC | MARKER).save(path)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(gw.InputError, match="damaged"):
        gw.load(path)


def test_from_the_command_line(cli, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    stated = ("published-tests.csv", "--given", "evidence", "--prior", "ill=10%", "--losses", "treatment-losses.csv")
    assert "reads the columns strip, blood, scan" in cli("solve", *stated, "-o", "rule.json", "--report", "r.html").err
    (tmp_path / "new.csv").write_text("strip,blood,scan\npositive,,\npositive,negative,\n")
    decided = cli("decide", "new.csv", "--rule", "rule.json", "--json").json["decisions"]
    assert [(each["action"], each["p_ill"]) for each in decided] == [
        ("treat", pytest.approx(1 / 4)),
        ("discharge", pytest.approx(2 / 29)),
    ]
    assert "independent given the class" in (tmp_path / "r.html").read_text()
    assert cli("solve", *stated, "-o", "published-tests.csv").status == 2


@pytest.mark.parametrize(
    ("tests", "options", "words"),
    [
        (MARKER, {}, ("Where it cuts", "on marker above 1.29389", "Share of well flagged")),
        (MARKER, {"gains": None, "prior": None, "at_most": {"well:ill": 0.05}}, ("to 63.9% of", "Wrongly")),
        (MARKER | WIDE, {}, ("give or take", "on simulated results")),
    ],
)
def test_the_page_of_a_solution(tests, options, words, tmp_path):
    gw.report(gw.solve(tests, **{"gains": LOSSES, "given": "evidence", "prior": PRIOR} | options), tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert [each for each in words if each not in page] == []
    assert "this is exact" not in page


def test_the_page_of_the_rule_does_not_speak_of_fitting(tmp_path):
    gw.report(clinic_rule(at_most={"ill:discharge": 0.01}), tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert "no cases have validated it" in page
    assert [words for words in ("Fitted on", "--folds", "past cases") if words in page] == []
