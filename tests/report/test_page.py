"""What pages say, read without a browser."""

import re

import matplotlib
import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.internals import number
from tests.report.reading import Reading
from tests.support import ROOT, loan_gains, loans

AWKWARD = '<b>&"x'


def fitted(gains=None, **options):
    features = ["debt", "region"]
    return gw.fit(loans(), truth="outcome", gains=gains or loan_gains(), model="naive", features=features, **options)


def test_losses_are_spoken_of_as_losses(page):
    losses = gw.Gains.from_losses({"good": {"approve": 0, "decline": 1}, "bad": {"approve": 5, "decline": 0}})
    rule = fitted(losses, seed=7)
    gain, text = rule.validation.gain, page(rule).text
    assert f"The rule costs {number(-gain.value)} a case" in text
    assert f"95% interval {number(-gain.high)} to {number(-gain.low)}" in text
    assert 'the probability of "bad": "approve" under 16.7%, "decline" over 16.7%' in text
    assert 'leans most on "debt"' in text
    assert "Seed 7" in text
    assert "earns" not in text


def test_a_limited_rule_is_compared_with_what_the_limit_allows(page):
    rule = fitted(at_most={"review": 0.1})
    text = page(rule).text
    assert '"decline" for everyone, within the limits' in text
    assert 'more than "decline" for everyone' in text
    assert f'10% of all cases get "review" 10% {number(rule.to_dict()["limits"][0]["price"])}' in text


def test_a_difference_within_chance_is_not_called_a_lead(page):
    truth, ours = ["good", "bad"] * 5, ["approve", "decline"] * 5
    text = page(gw.evaluate(truth, ours, loan_gains(), versus=["decline", *ours[1:]])).text
    assert "This policy earns 1 a case, not clearly better than the other policy" in text


def test_a_saved_rule_says_what_its_page_lacks(page, tmp_path):
    rule = fitted(gw.read_gains(ROOT / "examples/loan-gains.csv"))
    rule.save(tmp_path / "rule.json")
    text = page(gw.load(tmp_path / "rule.json")).text
    assert f"The rule earns {number(rule.validation.gain.value)} a case" in text
    assert re.search("lacks what needs them, such as the what-if figures.*gainwise evaluate", text)


def test_unvalidated_rules_promise_nothing(page):
    assert "not validated, so what it earns is unknown" in page(fitted(folds=0)).text
    best = gw.roc("outcome", "debt", positive="bad", cases=loans(), gains=loan_gains()).best()
    text = page(best.to_rule()).text
    assert f'"decline" at {best.bands[0].threshold} or more' in text
    assert "chance of bad" not in text


def test_warnings_come_before_the_figures(page):
    gains = gw.Gains({"good": {"approve": 0, "decline": 1}, "bad": {"approve": 5, "decline": 0}})
    text = page(gw.evaluate(["good"], ["approve"], gains, accept="gains")).text
    assert text.index("look like losses") < text.index("What it does")


def test_labels_stay_text_in_tables_and_charts(page):
    names = [AWKWARD, "$5 to $x^", "_信用\x1b"]
    cases = pl.DataFrame({"</script><img>": ["<i>", "<u>", "{{ 7 * 7 }}"] * 40, "y": [*names * 28, *names[::-1] * 12]})
    gains = gw.Gains({name: {action: int(name == action) for action in names} for name in names})
    with matplotlib.rc_context({"text.usetex": True}):
        reading = page(gw.fit(cases, truth="y", gains=gains, model="naive"))
    for label in (f"surely {AWKWARD}", "surely $5 to $x^", "surely _信用\\x1b", "</script><img>", "{{ 7 * 7 }}"):
        assert label in reading.text
    assert not reading.tags & {"img", "u"}
    assert AWKWARD not in reading.html
    assert "\x1b" not in reading.html


def test_no_case_is_on_the_page_and_the_same_result_gives_the_same_page(page):
    cases = loans().with_columns(amount=pl.col("amount") + 0.4567)
    cases[0, "region"] = "Little Snoring"
    gains = gw.read_gains(ROOT / "examples/loan-gains.csv")
    rule = gw.fit(cases, truth="outcome", gains=gains, model="naive", features=["region"])
    reading = page(rule)
    assert "south" in reading.text
    assert "Little Snoring" not in reading.html
    assert ".4567" not in reading.text
    assert page(rule).html == reading.html


@pytest.mark.every_dial
def test_a_page_with_26_classes_stays_small(page):
    random, names = np.random.default_rng(0), [chr(65 + at) for at in range(26)]
    truth = random.integers(0, 26, 2600)
    cases = {"x": truth + random.normal(size=2600), "y": [names[at] for at in truth]}
    gains = gw.Gains.from_losses({c: {a: int(a != c) for a in names} | {"refer": 0.7} for c in names})
    reading = page(gw.fit(cases, truth="y", gains=gains, model="naive"))
    assert len(reading.html.encode()) < 1_000_000
    assert "Not shown: 20 other actions" in reading.text


def test_solve_writes_its_rule(cli, tmp_path):
    table, gains = (ROOT / "examples" / name for name in ("joint.csv", "joint-gains.csv"))
    ran = cli("solve", table, "--given", "joint", "--gains", gains, "--at-most", "c2=50%", "--report", "r.html")
    assert ran.status == 0, ran.err
    text = Reading((tmp_path / "r.html").read_text(encoding="utf-8")).text
    assert "The best rule earns 0.954 a case" in text
    assert "exactly 811/850" in text
    assert "c2 on d1, 52.9% of d2 by lot" in text


def test_roc_leads_with_the_gain_on_new_cases(page):
    result = gw.roc("outcome", ["amount", "debt"], positive="bad", cases=loans(), gains=loan_gains(), resamples=200)
    text = page(result).text
    assert f'"debt" earns {number(result.scores["debt"].best().unseen_gain)} a case' in text
    assert 'It is clearly better than "amount"' in text


def test_roc_without_gains_or_without_a_curve(page):
    assert (
        '"score" ranks a "b" case above another 75% of the time'
        in page(gw.roc([*"abab"], [1, 2, 3, 4], positive="b")).text
    )
    lonely = gw.roc(["good", "good"], [1, 2], positive="good", gains=loan_gains())
    assert "only one class, so there is no curve" in page(lonely).text


def test_other_things_are_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(gw.InputError, match="no report for a Gains"):
        gw.report(loan_gains(), tmp_path / "report.html")
    assert not list(tmp_path.iterdir())


def test_each_chart_draws_on_new_axes_in_python():
    from matplotlib import pyplot

    rule = fitted()
    validation = rule.validation
    charts = (validation, validation.regions, validation.what_if("bad"), validation.calibration, rule.importance)
    labels = [chart.plot().get_xlabel() for chart in charts]
    effects = rule.importance.plot(column="debt")
    pyplot.close("all")
    assert labels[:4] == ["Gain per case", "Probability of bad", 'Share of "bad"', "Predicted probability of bad"]
    assert effects.patches[0].get_width() < 0 < effects.patches[-1].get_width()
    assert all("<table>" in result._repr_html_() for result in (*charts[:3], rule.importance))
