import hashlib
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.support import loan_gains, loans

# Other classes first, other actions, and a formula.
DEARER = gw.Gains.from_losses(
    {
        "bad": {"approve": "amount / 200", "decline": 0, "review": 1},
        "good": {"approve": -2, "decline": 0, "review": -1.5},
    }
)
OPTIONS = {"truth": "outcome", "model": "additive", "ignore": "risk"}


@cache
def rule(**at_most):
    return gw.fit(loans(1500), gains=loan_gains(), at_most=at_most, **OPTIONS)


def share(of, action, cases):
    return (of.decide(cases).action == action).mean()


def test_new_gains_keep_the_model_and_drop_the_validation():
    new, cases = rule().revise(gains=DEARER), loans(seed=1)
    probabilities = rule().decide(cases).probabilities
    assert new.decide(cases).probabilities.equals(probabilities)
    assert new.decide(cases).action.equals(gw.decide(probabilities, DEARER, cases=cases).action)
    assert new.validation is None
    assert "old validation no longer applies" in new.notes[0]
    assert (
        'The loss of "approve" when "bad" is amount / 200 (was a gain of -6).' in new.to_dict()["revision"]["changes"]
    )


def test_new_cases_validate_it_and_count_the_moves():
    cases = loans(2000, seed=1)
    new = rule().revise(cases, gains=DEARER)
    wanted = new.evaluate(cases, versus=rule())
    assert new.validation.gain.to_dict() == pytest.approx(wanted.gain.to_dict())
    assert new.validation.advantage.to_dict() == pytest.approx(wanted.advantage.to_dict())
    pairs = Counter(zip(rule().decide(cases).action, new.decide(cases).action, strict=True))
    moves = {(move["from"], move["to"]): move["cases"] for move in new.to_dict()["revision"]["moves"]}
    assert moves == {pair: count for pair, count in pairs.items() if pair[0] != pair[1]}
    assert new.to_dict()["revision"]["moved"] == sum(moves.values()) > 0


def test_under_a_limit_the_moves_say_that_they_are_by_the_saved_prices():
    cases, old = loans(2000, seed=1), rule(review=0.1)
    new = old.revise(cases, gains=DEARER)
    actions = [each.decide(cases, on_average=True).action.to_numpy() for each in (old, new)]
    assert new.to_dict()["revision"]["moved"] == np.not_equal(*actions).sum()
    assert "by the saved prices" in new.summary(full=True)
    assert "by the saved prices" not in repr(rule().revise(cases, gains=DEARER))


@pytest.mark.parametrize(
    "source", [{"model": "table", "ignore": "risk"}, {"score": "debt"}, {"probability": {"bad": "risk"}}]
)
@pytest.mark.parametrize("change", [{"gains": DEARER}, {"prior": {"bad": 0.1}}, {"at_most": {"review": 0.03}}])
def test_its_own_training_cases_do_not_flatter_it(source, change):
    cases, options = loans(), {"truth": "outcome", "gains": loan_gains(), **source}
    revised = gw.fit(cases, **options).revise(cases.reverse(), **change)
    assert any("validated again out of fold" in text for text in revised.notes)
    assert revised.validation.gain.value == pytest.approx(
        gw.fit(cases, **options | change).validation.gain.value, abs=0.02
    )


def test_a_prior_moves_the_probabilities_by_bayes_theorem():
    cases, old = loans(seed=1), rule().to_dict()["prior"]["bad"]
    before, after = (each.decide(cases).probabilities["bad"] for each in (rule(), rule().revise(prior={"bad": 0.1})))
    np.testing.assert_allclose(after / (1 - after), before / (1 - before) * (0.1 / 0.9) / (old / (1 - old)))


def test_a_prior_can_be_estimated_from_cases_without_outcomes():
    cases = loans(20_000, seed=1).filter((pl.col("outcome") == "good") | (pl.int_range(20_000) < 6000))
    new = rule().revise(cases.drop("outcome"), prior="estimate")
    assert new.to_dict()["prior"]["bad"] == pytest.approx((cases["outcome"] == "bad").mean(), abs=0.04)


@pytest.mark.parametrize("outcomes", ["known", "absent", "empty"])
def test_a_capacity_is_carried_over_and_priced_again(outcomes):
    cases = loans(4000, seed=1)
    cases = {"known": cases, "absent": cases.drop("outcome"), "empty": cases.with_columns(outcome=None)}[outcomes]
    new = rule(review=0.1).revise(cases, gains=DEARER, at_most={"approve": 0.05})
    assert [share(new, action, loans(20_000, seed=2)) for action in ("review", "approve")] == pytest.approx(
        [0.1, 0.05], abs=0.015
    )
    assert (new.validation is None) == (outcomes != "known")


def test_limits_change_by_name_or_are_dropped():
    cases = loans(seed=1)
    tighter = rule(review=0.1).revise(cases, at_most={"Review": "5%"}).to_dict()
    assert [limit["at_most"] for limit in tighter["limits"]] == [0.05]
    assert tighter["revision"]["changes"] == ['At most 5% of all cases get "review" (was 10%).']
    assert rule(review=0.1).revise(no_limits=True).decide(cases).action.equals(rule().decide(cases).action)


def test_a_guarantee_holds_on_new_cases():
    new = rule().revise(loans(3000, seed=1), at_most={"bad:approve": 0.03}, confidence=0.95)
    assert 0.005 < new.evaluate(loans(40_000, seed=2)).class_rates["bad"]["approve"] <= 0.03


@pytest.mark.parametrize(
    ("limited", "cases", "change", "message"),
    [
        (False, None, {}, "Nothing would change"),
        (True, None, {"gains": DEARER}, 'prices for "review" have to be set again.*--no-limits'),
        (False, loans().drop("outcome"), {"at_most": {"bad:approve": 0.1}}, "cases with known outcomes"),
        (False, None, {"prior": "estimate"}, "need cases"),
        (False, loans(1500), {"at_most": {"bad:approve": 0.1}, "confidence": 0.9}, "cases that the rule was fitted on"),
        (False, loans().drop("debt"), {"gains": DEARER}, '"debt"'),
        (
            True,
            loans(),
            {"gains": gw.Gains({"good": {"a": 1, "b": 0}, "bad": {"a": -1, "b": 0}})},
            'no action "review"',
        ),
        (False, None, {"gains": gw.Gains({"good": {"a": 1, "b": 0}, "ugly": {"a": -1, "b": 0}})}, "classes good, ugly"),
    ],
)
def test_refusals(limited, cases, change, message):
    with pytest.raises(gw.InputError, match=message):
        (rule(review=0.1) if limited else rule()).revise(cases, **change)


def test_the_command_names_its_parent_and_never_overwrites_it(cli):
    old = Path("old.json")
    old.write_bytes(
        content := (Path(__file__).parent.parent / "fixtures" / "format-1" / "trees.rule.json").read_bytes()
    )
    ran = cli("revise", "--rule", old, "--prior", "bad=10%", "-o", "new.json", "--json", "--report", "page.html")
    assert ran.json["revision"]["parent"] == hashlib.sha256(content).hexdigest() == gw.load(old).fingerprint
    assert gw.load("new.json").to_dict() == ran.json
    assert ran.json["revision"]["changes"][0] in Path("page.html").read_text()
    assert "both an input and an output" in cli("revise", "--rule", old, "--prior", "bad=10%", "-o", "./old.json").err
    assert old.read_bytes() == content
