import json
import math

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from gainwise._models.binning.bins import Bins
from gainwise._report.text.precision import sides_of
from tests.rules.handmade import awkward_cases, random_model, rule_of, scorecard
from tests.support import loan_gains, loans

RISKS = {"low": 0.05, "middling": 0.3, "high": 0.9}
GRADES = {"grade": list(RISKS)}
MODEL = scorecard(
    (Bins("grade", "text", categories=tuple(RISKS)), [0, 0, *(math.log(p / (1 - p)) for p in RISKS.values())])
)
REVIEWS = {"review": 0.1}


def words(result):
    return " ".join(repr(result).split())


def test_a_case_worked_by_hand():
    why = rule_of(MODEL, loan_gains()).explain(GRADES, row=1)
    assert (why.action, why.for_class, why.against_class) == ("review", "good", "bad")
    assert why.expected_gains == pytest.approx({"decline": 0, "approve": -0.4, "review": 0.75})
    assert (why.margin, why.baseline, why.evidence) == (
        pytest.approx(0.75),
        0,
        {"grade": pytest.approx(math.log(7 / 3))},
    )
    assert [(flip["direction"], flip["threshold"], flip["action"]) for flip in why.flips] == [
        ("below", pytest.approx(0.4), "decline"),
        ("above", pytest.approx(10 / 11), "approve"),
    ]
    assert 'is 70%; below 40% the action would be "decline", and above 90.9% the action would be "approve"' in words(
        why
    )


@pytest.mark.parametrize("class_count", [2, 3, 6])
def test_explanations_agree_with_decide_and_flip_where_they_say(class_count):
    random, classes = np.random.default_rng(class_count), [f"c{c}" for c in reversed(range(class_count))]
    cells = {
        c: {a: int(random.integers(5)) + 9 * (a == c) for a in classes} | {"ask": "amount / 1000"} for c in classes
    }
    gains, cases = gw.Gains(cells), awkward_cases()[::11]
    rule = rule_of(random_model(class_count, class_count), gains)
    decided, flips = rule.decide(cases), 0
    for row in range(len(cases)):
        why = rule.explain(cases, row=row)
        shares = decided.probabilities.row(row, named=True)
        assert (why.action, why.margin) == (decided.action[row], pytest.approx(decided.margin[row]))
        assert why.log_odds == pytest.approx(math.log(shares[why.for_class] / shares[why.against_class]))
        assert why.baseline + sum(why.evidence.values()) == pytest.approx(why.log_odds, abs=1e-12)
        assert json.loads(json.dumps(why.to_dict(), allow_nan=False))["action"] in repr(why)
        for flip in why.flips:
            step = 1e-7 if flip["direction"] == "above" else -1e-7
            moved = flip["threshold"] + np.array([-step, step])
            others = {name: share * (1 - moved) / (1 - shares[flip["class"]]) for name, share in shares.items()}
            either_side = gw.decide(others | {flip["class"]: moved}, gains, cases=cases[[row, row]])
            assert either_side.action.to_list() == [why.action, flip["action"]]
            flips += 1
    assert flips > len(cases) / 2


@pytest.mark.parametrize("model", ["naive", "table", "additive", "boosted", "auto"])
def test_a_fitted_rules_evidence_adds_up_to_its_log_odds(model):
    cases = loans(400).drop("risk")
    rule = gw.fit(cases, truth="outcome", gains=loan_gains(), model=model, folds=2)
    for row, shares in enumerate(rule.decide(cases[:8]).probabilities.to_dicts()):
        why = rule.explain(cases, row=row)
        log_odds = math.log(shares[why.for_class] / shares[why.against_class])
        assert why.baseline + sum(why.evidence.values()) == pytest.approx(log_odds, abs=1e-10)


def test_a_prior_moves_the_baseline_and_no_evidence():
    why = rule_of(MODEL, loan_gains()).explain(GRADES, row=2, prior={"bad": 0.2})
    assert (why.for_class, why.baseline) == ("bad", pytest.approx(math.log(1 / 4)))
    assert why.evidence["grade"] == pytest.approx(math.log(9))


def test_missing_and_unseen_values_are_named():
    rule = rule_of(MODEL, loan_gains())
    unseen, missing = (rule.explain({"grade": ["odd", None]}, row=row) for row in (0, 1))
    assert "odd (unknown to the rule)" in words(unseen)
    assert (unseen.evidence, len(unseen.notes)) == ({"grade": 0}, 1)
    assert missing.to_dict()["values"] == {"grade": None}


def test_ties_and_losses_are_put_in_the_users_words():
    losses = gw.Gains.from_losses({"good": {"lend": 0, "refuse": 3}, "bad": {"lend": 7, "refuse": 0}})
    why = rule_of(MODEL, losses).explain(GRADES, row=1)
    assert 'Its expected loss is 2.1, the same as "refuse"; a tie goes to the action listed first.' in words(why)
    assert (why.action, why.to_dict()["expected_gain"]) == ("lend", pytest.approx(-2.1))


def test_a_near_miss_is_printed_with_enough_digits_to_see():
    losses = gw.Gains.from_losses({"good": {"lend": 0, "refuse": 0.30002}, "bad": {"lend": 0.69998, "refuse": 0}})
    assert "is 70.000%; below 69.998%" in words(rule_of(MODEL, losses).explain(GRADES, row=1))


def test_a_capacity_says_what_a_place_costs():
    refused = rule_of(MODEL, loan_gains(), (1, [1]), at_most=REVIEWS).explain(GRADES, row=1)
    assert (refused.action, refused.margin) == ("decline", pytest.approx(-0.75))
    assert '"review" would be best, but a place requires a gain above 1' in words(refused)
    assert refused.to_dict()["gains_after_prices"]["review"] == pytest.approx(-0.25)
    assert refused.flips[0]["threshold"] == pytest.approx(0.25)
    given = rule_of(MODEL, loan_gains(), (1, [0.5]), at_most=REVIEWS).explain(GRADES, row=1)
    assert 'The gain of "review" over "decline", 0.75, covers the price of a place, 0.5.' in words(given)


def test_an_error_rate_limit_charges_by_the_classs_probability():
    why = rule_of(MODEL, loan_gains(), (1, [10]), at_most={"bad:approve": 0.05}).explain(GRADES, row=0)
    assert why.action == "review"
    assert '"approve" would be best, but keeping bad:approve within 5% requires a gain above 0.5' in words(why)


def test_a_minimax_rule_names_its_worst_prior():
    why = rule_of(MODEL, loan_gains(), (1, [], [0.2, 1.8]), worst_prior=(("good", 0.1), ("bad", 0.9))).explain(
        GRADES, row=1
    )
    assert why.action == "decline"
    assert "(good 10%, bad 90%)" in words(why)
    assert why.flips[0]["threshold"] == pytest.approx(0.3 / 2.1)


@pytest.mark.parametrize("draw", [None, "u"])
def test_a_randomised_rule_explains_the_draw_that_decide_makes(draw):
    rule = rule_of(MODEL, loan_gains(), (0.25, [0.7]), (1, [0.8]), at_most=REVIEWS)
    cases = pl.DataFrame({"grade": ["middling"] * 20, "u": np.linspace(0, 1, 20)})
    reasons = [rule.explain(cases, row=row, draw=draw, on_average=True).to_dict() for row in range(20)]
    assert [why["action"] for why in reasons] == rule.decide(cases, draw=draw, on_average=True).action.to_list()
    assert {(why["action"], why["draw"] < 0.25) for why in reasons} == {("review", True), ("decline", False)}
    assert reasons[0]["chances"] == {"decline": 0.75, "approve": 0, "review": 0.25}
    assert "every draw gives this case the same action" in words(rule.explain(GRADES, row=2))


def test_a_rule_of_thresholds_flips_at_its_thresholds(cli):
    model = scorecard((Bins("score", "number", edges=(500.0, 600.0, 700.5)), [0, 0, 2, 0, -1, -3]))
    rule = rule_of(model, loan_gains(), bands=(0, 2, 0, 2, 2, 1))
    inside, missing = (rule.explain({"score": [600, None]}, row=row) for row in (0, 1))
    assert 'is 600; if it were under 500 the action would be "decline", and if it were 700.5 or more' in words(inside)
    assert (missing.action, missing.flips) == ("review", [])
    rule.save("rule.json")
    assert [tuple(band.values()) for band in cli("explain", "--rule", "rule.json", "--json").json["bands"]] == [
        ("under 500", "decline"),
        ("500 or more and under 700.5", "review"),
        ("700.5 or more", "approve"),
        ("missing", "review"),
    ]


@pytest.mark.parametrize(
    ("edge", "sides"),
    [
        (float(np.float32(0.11)), ("under 0.11", "0.11 or more")),
        (math.nextafter(np.float32(0.1), 1), ("0.1 or less", "over 0.1")),
        (math.nextafter(123456789, math.inf), ("123456789 or less", "over 123456789")),
        (1 / 3, ("under 0.3333333333333333", "0.3333333333333333 or more")),
    ],
)
def test_an_edge_is_written_as_the_threshold_that_it_keeps(edge, sides):
    assert sides_of(edge) == sides


@pytest.mark.parametrize(
    "limits", [{"at_most": {"review": 0.1}}, {"at_most": {("bad", "approve"): 0.01}}, {"minimax": True}], ids=range(3)
)
def test_a_rule_fitted_within_limits_says_why_each_case_was_held_back(limits):
    cases = loans().drop("risk")
    regrets = {"good": {"decline": 2, "approve": 0, "review": 0.5}, "bad": {"decline": 0, "approve": 6, "review": 1}}
    rule = gw.fit(cases, truth="outcome", gains=gw.Gains.from_losses(regrets), model="naive", on_average=True, **limits)
    decided = rule.decide(cases[:60])
    reasons = [rule.explain(cases, row=row) for row in range(60)]
    assert [why.action for why in reasons] == decided.action.to_list()
    assert ["would be best, but" in why.to_dict()["summary"] for why in reasons] == (decided.margin < 0).to_list()
    assert (decided.margin < 0).any()


@pytest.mark.parametrize(("row", "complaint"), [(3, "the last is 2"), (-1, "row 0"), (1.0, "whole"), (True, "whole")])
def test_a_row_that_is_not_there_is_refused(row, complaint):
    with pytest.raises(gw.InputError, match=complaint):
        rule_of(MODEL, loan_gains()).explain(GRADES, row=row)


def test_the_command_gives_pythons_answer_and_the_files_row(cli):
    cases = loans().drop("risk")
    rule = gw.fit(cases, truth="outcome", gains=loan_gains(), model="naive")
    rule.save("rule.json")
    cases.write_csv("cases.csv")
    arguments = ("explain", "cases.csv", "--rule", "rule.json")
    assert cli(*arguments, "--row", 5, "--json").json == rule.explain(cases, row=5).to_dict()
    assert cli(*arguments, "--row", 5).out.startswith("Row 5 (row 7 of the file).")
    assert "add --row N" in cli(*arguments).err
    assert cli("explain", "--rule", "rule.json", "--row", 0).status == 2
    assert cli("explain", "--rule", "rule.json", "--prior", "bad=2%").status == 2


def test_the_command_says_which_columns_matter(cli):
    gw.fit(loans(3000).drop("risk"), truth="outcome", gains=loan_gains(), model="naive").save("rule.json")
    found = cli("explain", "--rule", "rule.json", "--json").json
    assert [*found["importance"]][::3] == ["debt", "amount"]
    assert max(found["effects"]["region"], key=lambda effect: effect["evidence_by_class"]["bad"])["values"] == "south"
    assert 'Weight of evidence for "bad" by "debt"' in cli("explain", "--rule", "rule.json", "--full").out
