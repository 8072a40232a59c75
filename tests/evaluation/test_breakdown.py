import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

import gainwise as gw
from tests.checks.books import book, fit, usual_rule
from tests.internals import read_in_chunks
from tests.support import assert_close, loan_gains, refused, shared

ROW = pl.int_range(pl.len())
TODAY = pl.when(pl.col("debt_ratio") > 0.5).then(pl.lit("decline")).otherwise(pl.lit("approve"))


def earned(action):
    good, amount = pl.col("outcome") == "good", pl.col("amount")
    approved, reviewed = (pl.when(good).then(a * amount).otherwise(b * amount) for a, b in ((0.2, -0.6), (0.19, -0.18)))
    found = pl.when(pl.col(action) == "approve").then(approved).when(pl.col(action) == "review").then(reviewed - 120)
    return pl.when(good.is_not_null()).then(found.otherwise(0))


def assert_recount(found, decided, column):
    for (value,), own in decided.drop_nulls("outcome").group_by(column):
        segment = found["segments"][column][str(value).lower()]
        assert segment["cases"] == len(own)
        assert segment["gain"]["value"] == pytest.approx(own.select(earned("action").mean()).item())
        assert segment["actions"]["review"] == pytest.approx((own["action"] == "review").mean())
        bad = own.filter(outcome="bad")["action"]
        exact = binomtest(int((bad == "approve").sum()), len(bad)).proportion_ci()
        rate = segment["intervals"]["class_rates"]["bad"]["approve"]
        assert (rate["low"], rate["high"]) == pytest.approx(tuple(exact))
        assert segment["class_rates"]["bad"]["approve"] == rate["value"] == pytest.approx((bad == "approve").mean())


def test_segments_and_swaps_equal_a_recount(monkeypatch):
    read_in_chunks(monkeypatch, 170)
    cases = book(1500, seed=1).with_columns(pl.when(ROW % 50 > 0).then("outcome"), today=TODAY).sort("purpose")
    found = usual_rule().evaluate(cases, versus="today", by=["purpose", "homeowner"]).to_dict()
    decided = cases.with_columns(usual_rule().decide(cases).action.cast(pl.String))
    assert_recount(found, decided, "purpose")
    assert_recount(found, decided, "homeowner")
    moves = decided.filter(pl.col("today") != pl.col("action")).group_by("today", "action")
    wanted = moves.agg(
        pl.len(),
        pl.col("outcome").null_count(),
        bad=(pl.col("outcome") == "bad").mean(),
        gain=(earned("action") - earned("today")).mean(),
    )
    swaps = [
        [s["from"], s["to"], s["cases"], s["unknown_outcomes"], s["classes"]["bad"], s["gain"]] for s in found["swaps"]
    ]
    assert_close(sorted(swaps), sorted(map(list, wanted.rows())))
    assert sum(swap["contribution"] for swap in found["swaps"]) == pytest.approx(found["advantage"]["value"])
    shares = decided.drop_nulls("outcome").group_by("purpose").agg((pl.col("action") == "approve").mean())["action"]
    assert found["segment_ratios"]["purpose"]["approve"]["ratio"]["value"] == pytest.approx(shares.min() / shares.max())


def test_fits_own_decisions_give_its_figures_and_the_file_keeps_them(tmp_path):
    cases = book(900).with_columns(pl.when(ROW >= 4).then("outcome"), today=TODAY)
    rule = fit(cases, versus="today", by="purpose", at_most={"review": 0.1}, decisions=tmp_path / "each.csv")
    decided = pl.read_csv(tmp_path / "each.csv")
    assert decided.select(cases.columns).equals(cases)
    assert decided["action"].is_null().to_list() == cases["outcome"].is_null().to_list()
    assert set(decided["fold"].drop_nulls()) == {1, 2, 3, 4, 5}
    assert decided.select(earned("action").mean()).item() == pytest.approx(rule.validation.gain.value)
    for value, segment in rule.validation.segments["purpose"].items():
        own = decided.filter(purpose=value).select(earned("action").mean()).item()
        assert segment["gain"]["value"] == pytest.approx(own)
    rule.save(tmp_path / "rule.json")
    assert gw.load(tmp_path / "rule.json").to_dict() == rule.to_dict()
    assert "purpose" not in rule.columns


def test_segments_add_up_under_a_prior_and_weights():
    cases = book(2000, seed=1).with_columns(w=ROW % 3 + 1)
    found = usual_rule().evaluate(cases, prior={"bad": 0.05}, keep_actions=True, weight="w", by="homeowner")
    weights = pl.col("w") / pl.col("w").sum().over("outcome") * pl.when(outcome="bad").then(0.05).otherwise(0.95)
    decided = cases.with_columns(usual_rule().decide(cases).action, w=weights).filter("homeowner")
    wanted = decided.select((earned("action") * pl.col("w")).sum() / pl.col("w").sum()).item()
    assert found.segments["homeowner"]["true"]["gain"]["value"] == pytest.approx(wanted)


def test_numbers_are_banded_and_a_small_group_is_marked():
    cases = book(1000, seed=1).with_columns(
        site=pl.when(ROW < 5).then(pl.lit("tiny")).when(ROW < 500).then(pl.lit("Big")).otherwise(pl.lit(" big"))
    )
    found = usual_rule().evaluate(cases, by=["income", "years_employed", "late_payments", "site"])
    bands = found.segments["income"]
    assert len(bands) == 5
    assert bands[next(iter(bands))]["cases"] == (cases["income"] < float(next(iter(bands)).split()[1])).sum()
    assert found.segments["years_employed"]["missing"]["cases"] == cases["years_employed"].null_count()
    assert found.segments["late_payments"]["1"]["cases"] == (cases["late_payments"] == 1).sum()
    assert [(each["cases"], each["small"]) for each in found.segments["site"].values()] == [(995, False), (5, True)]
    assert "tiny *" in repr(found)
    assert "site" not in found.to_dict()["segment_ratios"]


def test_a_column_with_too_many_values_is_refused():
    with pytest.raises(gw.InputError, match='--by: "name" has more than 200 values'):
        usual_rule().evaluate(book(3000, seed=1).with_columns(name=pl.format("n{}", ROW)), by="name")


def test_every_command_takes_by(cli, tmp_path):
    book(600).with_columns(today=TODAY).write_csv("past.csv")
    book(600, seed=1).write_csv("new.csv")
    (tmp_path / "gains.csv").write_text("true class,approve,decline\ngood,1,0\nbad,-3,0\n")
    priced, by = (
        ("--truth", "outcome", "--gains", "gains.csv"),
        ("--by", "purpose,homeowner", "--json", "--report", "page.html"),
    )
    for command in (
        ("fit", "past.csv", *priced, "--model", "naive", "--versus", "today", "-o", "rule.json"),
        ("evaluate", "past.csv", *priced, "--action", "today"),
        ("evaluate", "new.csv", "--rule", "rule.json"),
        ("revise", "new.csv", "--rule", "rule.json", "--prior", "bad=10%", "-o", "new.json"),
        ("monitor", "new.csv", "--rule", "rule.json"),
        ("roc", "new.csv", *priced, "--positive", "bad", "--score", "debt_ratio"),
    ):
        found = cli(*command, *by).json
        segments = found.get("scores", {"debt_ratio": found})["debt_ratio"]["segments"]
        assert [sum(each["cases"] for each in own.values()) for own in segments.values()] == [600, 600]
        assert "By purpose" in (tmp_path / "page.html").read_text()
    assert "needs validation" in cli("fit", "past.csv", *priced, "--folds", "0", *by).err


def test_the_published_table_for_s100b(cli):
    options = (
        "roc",
        shared("reference/asah.csv"),
        "--truth",
        "outcome",
        "--positive",
        "Poor",
        "--score",
        "s100b",
        "--threshold",
        "0.205",
    )
    found = cli(*options, "--json").json["scores"]["s100b"]["at_threshold"]
    assert found["counts"] == {"tp": 26, "fn": 15, "fp": 14, "tn": 58}
    assert found["sensitivity"] == pytest.approx({"value": 0.634146, "low": 0.469363, "high": 0.778772}, abs=1e-6)
    values = [found[name]["value"] for name in ("specificity", "ppv", "lr_positive", "lr_negative")]
    assert values == pytest.approx([0.805556, 0.65, 3.261324, 0.454163], abs=1e-6)
    rare = cli(*options, "--prior", "Poor=10%", "--json").json["scores"]["s100b"]["at_threshold"]
    assert rare["ppv"]["value"] == pytest.approx(0.265985, abs=1e-6)
    assert "positive predictive value, at a prevalence of 36.3%" in cli(*options).out


@pytest.mark.parametrize("prior", [None, 0.05])
def test_the_tables_intervals_and_the_decision_curves_band_hold(prior):
    random, share, held = np.random.default_rng(0), prior or 0.3, []
    caught, false = 0.8, 0.15
    flagged = share * caught + (1 - share) * false
    wanted = [
        caught,
        1 - false,
        share * caught / flagged,
        (1 - share) * (1 - false) / (1 - flagged),
        caught / false,
        (1 - caught) / (1 - false),
    ]
    for _ in range(200):
        ill = random.random(300) < 0.3
        risk = np.where(random.random(300) < np.where(ill, caught, false), 0.6, 0.1)
        curve = gw.roc(ill, risk, positive=True, threshold=0.5, prior=prior and {True: prior})
        figures = list(curve.at_threshold.to_dict().values())[3:]
        band = curve.net_benefit([0.2]).to_frame().select("net_benefit_low", "net_benefit_high").row(0)
        held.append([each["low"] < true < each["high"] for each, true in zip(figures, wanted, strict=True)])
        held[-1].append(band[0] < share * caught - (1 - share) * false / 4 < band[1])
    assert 0.91 < np.mean(held, axis=0).min() <= np.mean(held, axis=0).max() < 0.995


def test_a_low_score_by_segment_and_at_the_chosen_threshold():
    cases = book(800)
    curve = gw.roc("outcome", "income:low", positive="bad", cases=cases, gains=loan_gains(), by="homeowner")
    found, owners = curve.to_dict()["scores"]["income"], cases.filter("homeowner")
    assert found["at_threshold"]["chosen"]
    assert found["at_threshold"]["sensitivity"]["value"] == pytest.approx(1 - curve.best().false_negative_rate)
    own = found["segments"]["homeowner"]["true"]
    assert own["auc"]["value"] == pytest.approx(roc_auc_score(owners["outcome"] == "bad", -owners["income"]))
    assert own["at_threshold"]["counts"]["tp"] == len(
        owners.filter(pl.col("income") <= curve.best().threshold, outcome="bad")
    )


def test_a_threshold_that_cannot_be_meant():
    with pytest.raises(gw.InputError, match="each score has a scale of its own"):
        gw.roc("outcome", ["debt_ratio", "late_payments"], positive="bad", cases=book(100), threshold=0.3)
    with refused("range", "on one side"):
        gw.roc("outcome", "debt_ratio", positive="bad", cases=book(100), threshold=30)
    found = gw.roc("outcome", "debt_ratio", positive="bad", cases=book(100), threshold=30, accept="range").at_threshold
    assert (found.ppv, found.lr_positive, found.sensitivity.value) == (None, None, 0)
