import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.checks.books import GAINS, book, fit, kinds
from tests.support import loan_gains, noted, refused, shared

BAD = pl.col("outcome") == "bad"


def test_tripled_loans_claim_what_later_loans_earn():
    once = book(400)
    rule, plain = fit(pl.concat([once] * 3), model="table"), fit(once, model="table").validation.gain
    gain = rule.validation.gain
    assert gain.low < rule.evaluate(book(20_000, seed=1)).gain.value < gain.high
    assert gain.high - gain.low == pytest.approx(plain.high - plain.low, rel=0.2)
    assert noted(rule, "800 repeat another")


def test_an_oversampled_class_cannot_be_recognised_by_its_copies():
    random = np.random.default_rng(0)
    cases = pl.DataFrame(random.normal(size=(1000, 4))).with_columns(outcome=pl.Series(["bad"] * 40 + ["good"] * 960))
    rule = fit(
        pl.concat([cases, *[cases.filter(BAD)] * 23]).with_row_index("row"),
        gains=loan_gains(),
        model="boosted",
        ignore="row",
        accept="oversampled",
    )
    assert rule.validation.roc().auc.value < 0.65
    assert kinds(rule) == {"oversampled": []}


def test_other_columns_show_the_copies_of_a_coarse_score():
    rule = fit(pl.concat([book(300)] * 2), score="late_payments", model="auto")
    assert noted(rule, "300 repeat another")


@pytest.mark.parametrize("levels", [2, 3, 5, 8])
def test_people_who_agree_on_five_coarse_columns_are_not_copies(levels):
    random = np.random.default_rng(levels)
    columns = random.integers(levels, size=(3000, 5))
    risk = 1 / (1 + np.exp(columns[:, 0] - columns[:, 1]))
    cases = pl.DataFrame(columns).with_columns(outcome=np.where(random.random(3000) < risk, "bad", "good"))
    for table in (cases, cases.to_dummies(cases.columns[:5])):
        assert fit(table, gains=loan_gains()).notes == ()


def test_a_guarantee_counts_each_set_of_copies_once():
    options = {"at_most": {"bad:approve": 0.3}, "confidence": 0.9}
    assert fit(pl.concat([book(600)] * 3), **options).validation.cases == fit(book(600), **options).validation.cases


def grouped_by(result):
    return [text.split('"')[1] for text in result.notes if "it is used as --group" in text]


def visits(name, rows=400):
    """Three loans for each customer, of other amounts."""
    cases = pl.concat([book(rows).with_row_index(name)] * 3)
    return cases.with_columns(amount=book(3 * rows, seed=1)["amount"])


@pytest.mark.parametrize("options", [{}, {"ignore": "customer"}, {"features": ["income", "debt_ratio"]}])
def test_a_customer_column_becomes_the_group(options):
    rule = fit(visits("customer"), **options)
    assert grouped_by(rule) == ["customer"]
    assert rule.validation.gain == fit(visits("customer"), **options, group="customer").validation.gain


@pytest.mark.parametrize("code", [pl.col("x"), pl.format("K{}", "x"), pl.col("x").cast(pl.Int64) * 7919 + 10**6])
def test_its_name_need_not_say_so(code):
    assert grouped_by(fit(visits("x").with_columns(x=code))) == ["x"]


def test_a_branch_or_a_fine_measurement_is_no_customer():
    random, cases = np.random.default_rng(0), book(1500)
    marker = (60 * cases.select(BAD).to_series().to_numpy() + random.normal(200, 25, 1500)).round()
    assert fit(cases.with_columns(branch=random.integers(150, size=1500).astype(str), marker=marker)).notes == ()


def test_judging_repeated_customers_groups_them_too():
    cases = visits("patient_id").with_columns(today=pl.lit("approve"))
    assert grouped_by(gw.evaluate("outcome", "today", GAINS, cases=cases)) == ["patient_id"]
    assert grouped_by(gw.roc("outcome", "debt_ratio", positive="bad", cases=cases)) == ["patient_id"]


LEAKS = {
    "above zero": pl.when(BAD).then(pl.col("amount") * 0.6).otherwise(0),
    "below zero": pl.when(BAD).then(-pl.col("amount")).otherwise("income"),
    "empty": pl.when(~BAD).then("income"),
    "filled in": pl.when(BAD & (pl.int_range(pl.len()) % 3 > 0)).then("purpose"),
    "hardly overlap": BAD * 5 + 1 + pl.col("debt_ratio"),
    "one class only": pl.when(BAD).then(pl.lit("closed")).otherwise("purpose"),
}


@pytest.mark.parametrize("leak", LEAKS)
@pytest.mark.parametrize(("good", "bad"), [(50, 20), (1000, 200), (1000, 8), (30_000, 15)])
def test_a_leak_is_caught_at_any_size_and_share(leak, good, bad):
    cases = book(2 * good + 200)
    cases = pl.concat([cases.filter(~BAD).head(good), cases.filter(BAD).head(bad)]).with_columns(x=LEAKS[leak])
    with refused("leak", None if leak in ("below zero", "filled in", "one class only") else leak, ["x"]):
        fit(cases, folds=0)


def test_a_leak_through_the_gains_is_caught():
    gains = gw.Gains({"good": {"approve": 100, "decline": 0}, "bad": {"approve": "-lost", "decline": 0}})
    with refused("leak", columns=["lost"]):
        fit(book(500).with_columns(lost=LEAKS["above zero"]), gains=gains, ignore="lost")


@pytest.mark.parametrize("apart", [2, 3, 4])
def test_a_strong_honest_predictor_is_no_leak(apart):
    cases = book(2000)
    marker = np.random.default_rng(0).normal(10 + apart * cases.select(BAD).to_series().to_numpy())
    assert fit(cases.with_columns(marker=marker)).warnings == []


def test_two_groups_are_said_to_be_two():
    cases = book(113).with_columns(gender=pl.int_range(113) % 2)
    for result in (
        fit(cases, group="gender"),
        gw.roc("outcome", "income:low", positive="bad", cases=cases, group="gender"),
    ):
        (text,) = (text for text in result.notes if "The intervals rest on" in text)
        assert "rest on 2 groups" in text
        assert '--by "gender"' in text


def test_the_text_counts_the_cases_that_were_learned_from(tmp_path):
    rule = fit(book(1200), at_most={"bad:approve": 0.3}, confidence=0.9)
    gw.report(rule, tmp_path / "page.html")
    learned = 1200 - rule.validation.cases
    assert f"fitted on {learned} cases" in rule.summary(full=True)
    assert f"{learned} cases and 7 columns" in (tmp_path / "page.html").read_text()


def test_an_accepted_check_has_one_form_everywhere(cli, tmp_path):
    book(300).with_columns(x=LEAKS["empty"]).write_csv("past.csv")
    (tmp_path / "gains.csv").write_text("true class,approve,decline\ngood,1,0\nbad,-3,0\n")
    ran = cli(
        "fit",
        "past.csv",
        "--truth",
        "outcome",
        "--gains",
        "gains.csv",
        "--model",
        "naive",
        "--json",
        "-o",
        "r.json",
        "--report",
        "r.html",
        "--accept=leak:x",
    )
    (warning,) = ran.json["warnings"]
    assert (warning["kind"], warning["columns"]) == ("leak", ["x"])
    assert fit("past.csv", accept="leak:x").warnings == [warning]
    assert warning["text"] in ran.err
    assert "gives the class away" in (tmp_path / "r.html").read_text()
    assert gw.load("r.json").warnings == gw.load("r.json").revise(prior={"bad": 0.1}).warnings == [warning]


def test_three_classes_on_one_score_come_near_the_best_error():
    random = np.random.default_rng(0)
    for means, shares, best in [((0, 3, 6), (1 / 3,) * 3, 0.089), ((9, 0, 6, 3), (0.4, 0.2, 0.2, 0.2), 0.092)]:
        names = list("abcd")[: len(means)]
        gains = gw.Gains({c: {a: int(a == c) for a in names} for c in names})
        truth = random.choice(len(means), 30_000, p=shares)
        cases = pl.DataFrame({"marker": random.normal(np.array(means)[truth]), "outcome": np.array(names)[truth]})
        rule = gw.fit(cases[:3000], truth="outcome", gains=gains, score="marker")
        assert 1 - rule.evaluate(cases[3000:]).gain.value == pytest.approx(best, abs=0.008)


def test_a_score_with_one_value_is_evidence_by_being_there():
    cases = pl.DataFrame({"alert": [7.0] * 100 + [None] * 300, "outcome": ["bad"] * 70 + ["good"] * 300 + ["bad"] * 30})
    found = fit(cases, gains=loan_gains(), score="alert", model="auto").decide({"alert": [7.0, None]})
    assert found.probabilities["bad"].to_list() == pytest.approx([0.7, 0.1], abs=0.015)


def test_the_shared_score_with_one_value():
    rule = fit(shared("faults/one-score.csv"), gains=loan_gains(), score="alert", model="auto")
    assert rule.decide({"alert": [1]}).probabilities["bad"][0] == pytest.approx(0.6, abs=0.03)


def test_customers_side_by_side_in_a_long_file_are_not_taken_for_an_id():
    assert grouped_by(fit(visits("customer", 9000).sort("customer"))) == ["customer"]


def test_a_customer_whose_rows_are_copies_counts_once_and_is_no_feature():
    cases = pl.concat([book(300).with_row_index("customer")] * 3)
    found, wanted = fit(cases), fit(cases, group="customer")
    assert found.columns == wanted.columns
    width = [rule.validation.gain.high - rule.validation.gain.low for rule in (found, wanted)]
    assert width[0] == pytest.approx(width[1], rel=0.1)


def test_a_household_shows_by_its_outcomes_alone():
    random, home = np.random.default_rng(0), np.arange(400).repeat(3)
    bad = random.random(1200) < 1 / (1 + np.exp(2 - random.normal(0, 3, 400)[home]))
    assert grouped_by(fit(book(1200).with_columns(hh=home, outcome=np.where(bad, "bad", "good")))) == ["hh"]


def test_a_count_in_a_file_sorted_by_class_is_no_customer():
    cases = book(1500).with_columns(days=np.random.default_rng(0).integers(150, size=1500)).sort("outcome")
    assert fit(cases).notes == ()
