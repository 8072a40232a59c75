"""What validators ask for, against scipy, scikit-learn, OptBinning's recorded figures and sums by hand."""

from datetime import date

import numpy as np
import polars as pl
import pytest
from scipy.stats import ks_2samp, norm
from sklearn.metrics import roc_auc_score

import gainwise as gw
from tests.rules.test_stated_bins import LENDING, ages, automatic, book, fit, rows_of


def assert_ranks(found, cases, decided):
    risk, is_bad = decided.to_frame()["p_bad"], cases["outcome"] == "bad"
    auc = roc_auc_score(is_bad, risk)
    wanted = [auc, 2 * auc - 1, ks_2samp(risk.filter(is_bad), risk.filter(~is_bad)).statistic]
    assert [found[key]["value"] for key in ("auc", "gini", "ks")] == pytest.approx(wanted)
    assert all(x["low"] < x["value"] < x["high"] for x in found.values())


def test_discrimination_of_all_cases_each_segment_and_each_period():
    rule = automatic()
    later = book(3000, 1).with_columns(day=pl.Series([date(2027, 1 + row % 3, 5) for row in range(3000)]))
    judged = rule.evaluate(later, by="owner").to_dict()
    watched = rule.monitor(later, time="day", by="owner").to_dict()
    for found in (judged, watched):
        assert_ranks(found["discrimination"], later, rule.decide(later))
        owners = later.filter("owner")
        assert_ranks(found["segments"]["owner"]["true"]["discrimination"], owners, rule.decide(owners))
    assert_ranks(watched["periods"][1]["discrimination"], later[1::3], rule.decide(later[1::3]))


def test_a_rule_keeps_the_discrimination_of_its_validation(tmp_path):
    rule = fit(folds=3, decisions=tmp_path / "held.csv")
    held = pl.read_csv(tmp_path / "held.csv")
    rule.save(tmp_path / "rule.json")
    found = gw.load(tmp_path / "rule.json").to_dict()["discrimination"]
    assert found["auc"]["value"] == pytest.approx(roc_auc_score(held["outcome"] == "bad", held["p_bad"]))


@pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")
@pytest.mark.parametrize("gap", [0, 1])
def test_the_intervals_hold(gap):
    random = np.random.default_rng(0)
    true = {"auc": norm.cdf(gap / 2**0.5), "ks": 2 * norm.cdf(gap / 2) - 1}
    held = []
    for _ in range(150):
        is_bad = random.random(400) < 0.2
        cases = {"p": norm.cdf(random.normal(gap * is_bad - 1)), "outcome": np.where(is_bad, "bad", "good")}
        judged = gw.evaluate("outcome", gains=LENDING, cases=cases, probability={"bad": "p"}, accept="outputs")
        found = judged.to_dict()["discrimination"]
        held.append([found[key]["low"] <= value <= found[key]["high"] for key, value in true.items()])
    assert np.mean(held, axis=0).min() > 0.9


def test_weight_of_evidence_and_information_value_are_those_of_optbinning():
    """Recorded from OptBinning 1.0, with the same splits fixed."""
    card = rows_of(fit(bins=ages((None, 30, None), (30, 55, None), (55, None, None))), "age")[:3]
    assert card["woe"].to_list() == pytest.approx([-0.5747854, 0.0137426, 0.5837365], abs=1e-6)
    assert card["iv"].sum() == pytest.approx(0.1723387, abs=1e-6)


def test_each_bins_figures_in_both_samples_match_a_recount(tmp_path):
    rule, later = automatic(), book(3000, 1)
    judged = rule.evaluate(later)
    points = dict(rows_of(rule, "job")[:-2].select(pl.col("bin").str.strip_chars('"'), "points").rows())
    for when, cases in (("development", book()), ("now", later)):
        for row in (row for row in judged.characteristics if row["column"] == "job"):
            members = cases["job"].replace_strict(points) == row["points"]
            good, bad = (members.filter(cases["outcome"] == name).mean() for name in ("good", "bad"))
            wanted = {"cases": members.sum(), "woe": np.log(good / bad), "iv": (good - bad) * np.log(good / bad)}
            assert {key: row[when][key] for key in wanted} == pytest.approx(wanted, abs=1e-6)
    gw.report(judged, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert all(text in page for text in ("Development and now", "Gini", "KS", "(PSI)", "WoE then", "IV now", "code -7"))


@pytest.mark.parametrize("model", ["scorecard", "auto"])
def test_the_scores_psi_is_small_on_like_cases_whatever_the_prior_and_large_on_others(model):
    rule, later = fit(model=model, folds=3), book(4000, 1)
    psi = rule.evaluate(later).score_psi
    assert psi < 0.03
    assert rule.monitor(later.drop("outcome")).score_psi == pytest.approx(psi)
    assert rule.revise(prior={"bad": 0.05}).monitor(later).score_psi == pytest.approx(psi)
    young = later.filter(pl.col("age") < 30)
    assert rule.monitor(young).score_psi > 0.15
    assert rule.monitor(young, reference=young).score_psi < 1e-6


def test_the_scores_psi_by_hand():
    rule = fit(book().select("owner", "outcome"))
    was, now = book()["owner"].mean(), 0.75
    found = rule.monitor({"owner": [True, True, True, False] * 50}).score_psi
    assert found == pytest.approx(
        (now - was) * np.log(now / was) + (was - now) * np.log((1 - now) / (1 - was)), rel=1e-4
    )


def lending(lgd):
    rows = {"bad": {"decline": 0, "approve": f"-{lgd} * amount"}, "good": {"decline": 0, "approve": "0.2 * amount"}}
    return gw.Gains(rows, let={"lgd": 0.5} if lgd == "lgd" else None)


def with_amounts(cases):
    random = np.random.default_rng(len(cases))
    return cases.with_columns(amount=random.integers(1000, 9000, len(cases)), fee=random.integers(90, size=len(cases)))


def test_the_swap_set_has_its_exposure_with_or_without_outcomes():
    rule = fit(with_amounts(book()), gains=lending(0.6), ignore="fee")
    later = with_amounts(book(3000, 1)).with_columns(
        today=pl.when(pl.col("age") > 35).then(pl.lit("approve")).otherwise(pl.lit("decline"))
    )
    later = later.with_columns(
        outcome=pl.when(pl.int_range(3000) % 4 > 0).then("outcome"), new=rule.decide(later).action
    )
    swaps = rule.evaluate(later, versus="today").swaps
    assert len(swaps) == 2
    for swap in swaps:
        assert swap["exposure"] == {"amount": later.filter(today=swap["from"], new=swap["to"])["amount"].sum()}


def test_stress_judges_the_present_actions_under_other_costs(cli, tmp_path):
    rule, later = fit(with_amounts(book()), gains=lending("lgd"), ignore="fee"), with_amounts(book(3000, 1))
    approved, is_bad = rule.decide(later).action == "approve", later["outcome"] == "bad"
    wanted = (approved * later["amount"] * (0.2 - 1.1 * is_bad.cast(float))).mean()
    assert rule.evaluate(later, let={"lgd": 0.9}).gain.value == pytest.approx(wanted)
    rule.save(tmp_path / "rule.json")
    later.write_csv(tmp_path / "later.csv")
    (tmp_path / "gains.csv").write_text("class,approve,decline\ngood,0.2*amount - fee,0\nbad,-lgd*amount - fee,0\n")
    options = ["--rule", tmp_path / "rule.json", "--gains", tmp_path / "gains.csv", "--let", "lgd=0.9", "--json"]
    found = cli("evaluate", tmp_path / "later.csv", *options, "--report", tmp_path / "page.html").json
    assert found["gain"]["value"] == pytest.approx(wanted - (approved * later["fee"]).mean())
    with pytest.raises(gw.InputError, match="use revise"):
        rule.evaluate(later, gains=gw.Gains({"good": {"approve": 1, "refer": 0}, "bad": {"approve": -1, "refer": 0}}))


def test_a_ratio_over_two_columns_holds_among_all_their_combinations(tmp_path):
    def people(cases):
        return cases.with_columns(band=pl.when(pl.col("age") < 40).then(pl.lit("young")).otherwise(pl.lit("old")))

    def least_ratio(rule, cases, **options):
        approved = cases.with_columns(approved=rule.decide(cases, **options).action == "approve")
        shares = approved.group_by("owner", "band").agg(pl.col("approved").mean())["approved"]
        return shares.min() / shares.max()

    limit, later = "ratio(approve by owner, band) >= 80%", people(book(4000, 1))
    fit(people(book()), model="additive", limit=limit).save(tmp_path / "rule.json")
    rule = gw.load(tmp_path / "rule.json")
    assert {"owner", "band"}.isdisjoint(rule.to_dict()["importance"])
    assert 0.8 <= least_ratio(rule, later) < 0.9
    assert least_ratio(rule, later, on_average=True) > 0.75
    assert least_ratio(fit(people(book()), model="additive"), later) < 0.6
