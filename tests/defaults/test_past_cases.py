"""Mistakes in the training cases are mended or refused, with no flag."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.defaults.books import CLINIC, LENDER, ROW
from tests.support import ROOT, noted, refused


def chance(seed=0):
    return ROW.shuffle(seed) / pl.len()


LEAKS = {
    "a fee only on the rare class": lambda rare: pl.when(rare).then(20 + 80 * chance()).otherwise(0),
    "a flag on 80%": lambda rare: (rare & (chance() < 0.8)).cast(pl.Int64),
    "yes on 80%": lambda rare: pl.when(rare & (chance() < 0.8)).then(pl.lit("yes")).otherwise(pl.lit("no")),
    "a fee on 90% and 1%": lambda rare: (chance() < pl.when(rare).then(0.9).otherwise(0.01)) * (5 + chance(1)),
    "filled in for 95% and 1%": lambda rare: pl.when(chance() < pl.when(rare).then(0.95).otherwise(0.011)).then(
        chance(1)
    ),
    "a status": lambda rare: (
        pl.when(rare & (chance() < 0.6)).then(pl.lit("closed")).otherwise(pl.format("s{}", ROW % 3))
    ),
}


@pytest.mark.parametrize("leak", LEAKS)
def test_a_leak_is_refused(it, leak):
    with refused("leak", "--accept leak:x", ["x"]):
        it.fit(it.cases(1500).with_columns(x=LEAKS[leak](it.is_rare)))


def test_one_run_names_every_fault_whole_and_touches_no_file(cli, tmp_path):
    first, second = ("a" * 80 + ending for ending in ("_fee", "_flag"))
    leaks = {first: LEAKS["a fee only on the rare class"], second: LEAKS["a flag on 80%"]}
    LENDER.cases(1500).with_columns(**{name: leak(LENDER.is_rare) for name, leak in leaks.items()}).write_csv(
        "past.csv"
    )
    (tmp_path / "rule.json").write_text("yesterday")
    command = ("fit", "past.csv", "--truth", "outcome", "--model", "naive", "-o", "rule.json")
    ran = cli(*command, "--losses", ROOT / "examples/loan-gains.csv")
    assert (ran.status, ran.out, (tmp_path / "rule.json").read_text()) == (2, "", "yesterday")
    assert all(f"--accept {kind}" in ran.err for kind in (f"leak:{first}", f"leak:{second}", "gains"))
    command += ("--gains", ROOT / "examples/loan-gains.csv", f"--accept=leak:{first}")
    assert cli(*command).status == 2
    assert cli(*command, f"--accept=leak:{second}").status == 0
    assert gw.load("rule.json").to_dict()["accept"] == [f"leak:{first}", f"leak:{second}"]


def test_a_misspelt_check_accepts_nothing():
    with pytest.raises(gw.InputError, match='Did you mean "leak"'):
        LENDER.fit(accept="laek")


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", ROW),
        ("CLIENTNUM", 7 * 10**8 + ROW * 913),
        ("LoanNr", ROW * 3),
        ("__index_level_0__", ROW),
        ("k", pl.format("A-{}", ROW)),
    ],
)
def test_an_identifier_in_a_file_sorted_by_outcome_is_left_out(it, name, values):
    cases = it.cases(1500).sort("outcome")
    rule = it.fit(cases.with_columns(values.alias(name)))
    assert noted(rule, f'"{name}" looks like an ID')
    assert rule.validation.gain == it.fit(cases).validation.gain


def repeat_customers(it, name):
    """600 people with five rows each, in which only the strongest column varies."""
    cases = pl.concat([it.cases(600).with_columns(pl.format("P{}", ROW).alias(name))] * 5)
    return cases.with_columns((pl.col(it.number) * (0.9 + 0.2 * chance())).round(3))


@pytest.mark.parametrize("name", ["customer", "ref"])
def test_a_repeat_customer_is_grouped_and_no_feature(it, name):
    rule = it.fit(cases := repeat_customers(it, name), model="naive")
    assert name not in rule.columns
    assert rule.validation.gain == it.fit(cases, model="naive", group=name).validation.gain
    assert rule.validation.gain.low < it.earned(rule, it.cases(20_000, 1)) < rule.validation.gain.high


def test_a_repeat_customer_is_found_under_time_too(it):
    rule = it.fit(repeat_customers(it, "customer").with_columns(day=ROW), model="naive", time="day")
    assert noted(rule, "used as --group")
    assert "customer" not in rule.columns


def test_two_crossing_kinds_of_people_are_refused(it):
    cases = repeat_customers(it, "patient").with_columns(member_id=ROW.shuffle(0) // 4)
    with refused("group", "name it with --group"):
        it.fit(cases, model="naive")


@pytest.mark.parametrize("model", ["auto", "naive", "tree", "scorecard"])
def test_nobody_can_be_picked_out(it, model, tmp_path):
    rare_kind = pl.when(ROW < 3).then(pl.lit("astronaut")).otherwise(it.text).alias(it.text)
    cases = it.cases(900).with_columns(
        rare_kind,
        contact=pl.format("someone{}@example.org", ROW // 2),
        name=pl.format("Surname{}", ROW),
        office=pl.when(ROW == 5).then(pl.lit("Lonely")).otherwise(pl.lit("Main")),
    )
    (folder := tmp_path / "private folder").mkdir()
    cases.write_csv(folder / "past.csv")
    rule = it.fit(folder / "past.csv", model=model, by="office", folds=2)
    rule.save(tmp_path / "rule.json")
    gw.report(rule, tmp_path / "page.html")
    shown = [
        repr(rule),
        rule.to_sql("sqlite", table="t"),
        *((tmp_path / n).read_text() for n in ("rule.json", "page.html")),
    ]
    secrets = ("@example.org", "Surname", "astronaut", "Lonely", "private folder")
    assert [secret for secret in secrets for text in shown if secret in text] == []


def test_a_table_that_was_asked_for_counts_rare_categories_and_another_model_says_that_it_does_not():
    cases, gains = (
        {"sky": list("sssoo"), "outcome": list("aaabb")},
        gw.Gains({"a": {"a": 1, "b": 0}, "b": {"a": 0, "b": 1}}),
    )
    assert LENDER.fit(cases, gains=gains, model="table", folds=0).decide({"sky": ["o"]}).action[0] == "b"
    assert noted(LENDER.fit(cases, gains=gains, model="naive", folds=0), "use --model table")


@pytest.mark.parametrize("how", ["by", "ratio"])
def test_a_column_that_is_reported_or_balanced_is_no_feature(it, how):
    cases = it.cases(2000).with_columns(
        sex=pl.when(chance() < 0.4 + 0.3 * it.is_rare).then(pl.lit("f")).otherwise(pl.lit("m"))
    )
    options = {"by": "sex"} if how == "by" else {"limit": f"ratio({it.lenient} by sex) >= 50%"}
    rule, new = it.fit(cases, **options), cases.head(300)
    swapped = new.with_columns(pl.col("sex").replace({"f": "m", "m": "f"}))
    assert rule.decide(new).probabilities.equals(rule.decide(swapped).probabilities)
    named = it.fit(cases, features=["sex", it.number], **options)
    assert not named.decide(new).probabilities.equals(named.decide(swapped).probabilities)


@pytest.mark.parametrize("form", ["serial", "digits"])
def test_dates_saved_as_numbers_are_dates(it, form):
    """The youngest cases have had no time to go wrong."""
    days = pl.lit(date(2024, 1, 1)) + pl.duration(days=ROW // 5)
    number = 45_292 + ROW // 5 if form == "serial" else days.dt.strftime("%Y%m%d").cast(pl.Int64)
    young = pl.when(ROW < 2000).then("outcome").otherwise(pl.lit(it.common))
    rule = it.fit(it.cases(3000).with_columns(opened=number, outcome=young))
    assert "opened" not in rule.columns
    assert noted(rule, '"opened" holds dates')


def test_outcomes_that_drift_with_a_date_are_validated_on_later_cases(it):
    days = [date(2024, 1, 1) + timedelta(days=row // 8) for row in range(4000)]
    steady = it.cases(4000).with_columns(day=pl.Series(days))
    worse = pl.when(chance() < 0.3 * ROW / pl.len()).then(pl.lit(it.rare)).otherwise("outcome")
    rule = it.fit(drifting := steady.with_columns(outcome=worse))
    assert noted(rule, "validated on later cases")
    assert rule.validation.gain == it.fit(drifting, time="day").validation.gain
    assert not noted(it.fit(steady), "validated on later cases")


def test_where_no_outcome_was_ever_seen_the_action_is_the_one_whose_worst_gain_is_best():
    """The old policy declined everyone with a court judgment, and 85% of those would have defaulted."""
    for name, judged in (("judgment", chance() < 0.2), ("score", (chance() * 100).floor())):
        shut_out = pl.col(name) if name == "judgment" else pl.col(name) < 20

        def applicants(rows, seed, shut_out=shut_out, column=judged.alias(name)):  # noqa: B008
            cases = LENDER.cases(rows, seed).with_columns(column)
            return cases.with_columns(
                outcome=pl.when(shut_out & (chance(3) < 0.85)).then(pl.lit("bad")).otherwise("outcome")
            )

        rule, new = (
            LENDER.fit(applicants(6000, 0).with_columns(pl.when(~shut_out).then("outcome"))),
            applicants(30_000, 1),
        )
        assert set(rule.decide(new).action.filter(new.select(shut_out).to_series())) == {"decline"}
        assert rule.validation.gain.low < LENDER.earned(rule, new) < rule.validation.gain.high
        assert rule.validation.gain_where_known.value > rule.validation.gain.value


def test_a_misspelt_category_in_an_override_is_refused(it):
    wrong = it.cases(10)[it.text][0][:-1] + "x"
    with refused("spelling", "Did you mean"):
        it.fit(never=f"{it.lenient} if {it.text} == '{wrong}'")


def test_gains_given_as_losses_are_refused_also_with_formulas(it):
    cells = it.gains.to_dict()
    with refused("gains", "look like"):
        it.fit(gains=gw.Gains.from_losses(cells))


@pytest.mark.parametrize("total", ["Total", "Sum"])
def test_a_total_row_in_the_gains_is_refused(it, total):
    with refused("gains", "spreadsheet's sum"):
        it.fit(gains=gw.Gains(it.gains.to_dict() | {total: dict.fromkeys(it.gains.actions, 1)}))


def scored(it, rows, seed=1):
    cases = it.cases(rows, seed)
    return cases.with_columns(p=it.rule().decide(cases).probabilities[it.rare])


def test_the_other_classs_probability_is_refused(it):
    with refused("outputs", "another class's column"):
        it.fit(scored(it, 1000), model="auto", probability={it.common: "p"})


def test_a_reversed_score_gives_no_rule(it):
    cases = scored(it, 1000).with_columns(score=800 - 500 * pl.col("p"))
    with refused("direction", "score:low"):
        gw.roc("outcome", "score", positive=it.rare, cases=cases).best(it.gains).to_rule()


def test_weights_that_balance_the_classes_are_refused(it):
    with refused("weights", "equally common"):
        it.fit(it.cases(1000).with_columns(w=1 / pl.len().over("outcome")), weight="w")


@pytest.mark.parametrize("times", [2, 4])
def test_a_rare_class_that_was_copied_is_refused(it, times):
    cases = it.cases(1000)
    with refused("oversampled", "--prior"):
        it.fit(pl.concat([cases, *[cases.filter(it.is_rare)] * (times - 1)]))


@pytest.mark.parametrize("seed", range(5))
def test_patients_who_share_the_usual_symptoms_are_not_copies(seed):
    random = np.random.default_rng(seed)
    ill = random.random(2000) < 0.2
    rates = np.where(ill[:, None], random.uniform(0.6, 0.95, 12), random.uniform(0.05, 0.35, 12))
    cases = pl.DataFrame(random.random(rates.shape) < rates).with_columns(truth=np.where(ill, "ill", "well"))
    gains = gw.Gains.from_losses({"ill": {"treat": 0, "wait": 5}, "well": {"treat": 1, "wait": 0}})
    rule = gw.fit(cases, truth="truth", gains=gains, model="naive")
    assert not [text for text in rule.notes if "repeat another" in text]


@pytest.mark.parametrize("signs", [("$", "¥"), ("€", "£")])
def test_two_currencies_in_one_column_are_refused(signs):
    sign = pl.when(ROW % 9 > 0).then(pl.lit(signs[0])).otherwise(pl.lit(signs[1]))
    with refused("currency", columns=["amount"]):
        LENDER.fit(LENDER.cases(500).with_columns(amount=pl.format("{}{}", sign, "amount")))


@pytest.mark.parametrize("code", [-999, 9_999_999])
def test_a_code_for_unknown_is_no_amount(code):
    with refused("range", "real amount", ["amount"]):
        LENDER.fit(LENDER.cases(500).with_columns(amount=pl.when(ROW % 25 > 0).then("amount").otherwise(code)))


@pytest.mark.parametrize("word", ["pending", "Not done"])
def test_a_result_that_is_awaited_is_no_result(word):
    swab = (
        pl.when(ROW % 10 == 0)
        .then(pl.lit(word))
        .when(pl.col("marker") > 1)
        .then(pl.lit("pos"))
        .otherwise(pl.lit("neg"))
    )
    with refused("category", "--missing", ["swab"]):
        CLINIC.fit(CLINIC.cases(500).with_columns(swab=swab), model="auto", tests={"swab": 0.1})


def test_missing_scores_are_a_band_of_their_own(it):
    """Most common cases lack the score, so dropping those would misjudge it."""

    def with_gaps(cases):
        return cases.with_columns(pl.when(it.is_rare | (chance() > 0.6)).then("p"))

    cases = with_gaps(scored(it, 6000))
    curve = gw.roc("outcome", "p", positive=it.rare, cases=cases, gains=it.gains)
    rule = curve.best().to_rule()
    assert curve.to_dict()["cases"] == 6000
    assert (
        rule.decide(cases.filter(pl.col("p").is_null()).head(3).with_columns(pl.col("p"))).action.to_list()
        == [it.lenient] * 3
    )
    assert it.earned(rule, cases) == pytest.approx(curve.best().gain)
    assert np.isclose(it.earned(rule, with_gaps(scored(it, 30_000, 2))), curve.best().unseen_gain, rtol=0.1)
