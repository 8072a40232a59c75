"""A rule on another model's probabilities or logits."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

import gainwise as gw
from tests.deployment.engines import Sqlite, sqlite_connection
from tests.deployment.problems import sql_actions
from tests.internals import limit_memory
from tests.support import loan_gains, loans, refused, shared, shared_task

NAMES = ["owl", "cat", "yak"]
LOSSES = gw.Gains.from_losses(
    {
        "owl": {"defer": 0.3, "yak": 1, "owl": 0, "cat": 2},
        "cat": {"defer": 0.3, "yak": 1, "owl": 1, "cat": 0},
        "yak": {"defer": 0.3, "yak": 0, "owl": 3, "cat": 1},
    }
)


def scored(rows=4000, seed=0, scale=1, bias=0):
    """Synthetic cases with their true probabilities, and a model's whose logs are scaled and biased."""
    random = np.random.default_rng(seed)
    true = log_softmax(random.normal(0, 1.5, (rows, 3)), axis=1)
    logits = true * scale + np.array(bias)
    columns = {"truth": np.array(NAMES)[(true + random.gumbel(size=true.shape)).argmax(axis=1)]}
    for prefix, values in (("true", np.exp(true)), ("z", logits), ("p", softmax(logits, axis=1))):
        columns |= {f"{prefix}_{name}": column for name, column in zip(NAMES, values.T, strict=True)}
    return pl.DataFrame(columns)


def fit(cases, **options):
    return gw.fit(cases, truth="truth", gains=LOSSES, **options or {"probability": "p_{class}"})


def distance(rule, cases):
    return np.abs(rule.decide(cases).probabilities.to_numpy() - cases.select("^true_.*$").to_numpy()).mean()


@pytest.mark.parametrize(
    ("fault", "form"),
    [
        ({}, "none"),
        ({"scale": 3}, "temperature"),
        ({"scale": 3, "bias": [2, 0, -2]}, "bias"),
        ({"scale": [1, 2, 5]}, "scale"),
    ],
)
def test_it_calibrates_as_far_as_the_fault_goes(fault, form):
    rule = fit(scored(**fault))
    assert rule.to_dict()["calibrated"]["form"] == form
    assert distance(rule, scored(seed=1, **fault)) < (0.045 if form == "scale" else 0.012)


def test_a_calibrated_model_is_mostly_left_alone_on_few_cases():
    rules = [fit(scored(100, seed), probability="p_{class}", folds=0) for seed in range(30)]
    assert sum(rule.to_dict()["calibrated"]["form"] == "none" for rule in rules) >= 25


def test_the_temperature_is_the_likeliest_one():
    cases = scored(scale=3)
    logits, truth = cases.select("^z_.*$").to_numpy(), [*map(NAMES.index, cases["truth"])]
    best = minimize_scalar(lambda s: -log_softmax(s * logits, axis=1)[range(len(truth)), truth].sum(), (0.1, 1)).x
    assert fit(cases, logit="z_{class}").to_dict()["calibrated"]["scale"] == pytest.approx(
        dict.fromkeys(NAMES, best), rel=1e-3
    )


def test_a_constant_on_a_cases_logits_changes_nothing():
    cases = scored(1500, scale=[1, 2, 5])
    moved = cases.with_columns(pl.col("^z_.*$") + pl.Series(np.random.default_rng(0).normal(0, 500, 1500)))
    wanted = fit(cases).decide(cases).probabilities.to_numpy()
    np.testing.assert_allclose(fit(moved, logit="z_{class}").decide(moved).probabilities, wanted, atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*probabilities promised")
def test_the_gain_and_the_worth_of_calibrating_hold_on_new_cases():
    rule, new = fit(scored(scale=4)), scored(60_000, seed=1, scale=4)
    earned = rule.evaluate(new).gain.value
    raw = gw.evaluate("truth", gains=LOSSES, cases=new, probability="p_{class}").gain.value
    worth = rule.to_dict()["calibrated"]["worth"]
    assert rule.validation.gain.low < earned < rule.validation.gain.high
    assert 0 < worth["low"] < earned - raw < worth["high"]
    assert "Calibrating is worth" in repr(rule)


@pytest.mark.filterwarnings("ignore:.*probabilities promised")
def test_as_they_stand_the_rule_and_the_evaluation_are_decides():
    cases = scored(500, scale=3).with_columns(pl.col("^p_.*$").round(2))
    actions = gw.decide(cases.select("^p_.*$"), LOSSES).action
    rule, wanted = fit(cases, probability="p_{class}", calibrate="none"), gw.evaluate(cases["truth"], actions, LOSSES)
    assert rule.decide(cases).action.equals(actions)
    for found in (rule.validation, gw.evaluate("truth", gains=LOSSES, cases=cases, probability="p_{class}")):
        assert found.gain.to_dict() == pytest.approx(wanted.gain.to_dict())


def test_zeros_that_were_wrong_do_not_stay_impossible():
    cases = scored(scale=4).with_columns(pl.col("^p_.*$").round(2))
    rule = fit(cases)
    assert rule.decide(cases).probabilities.to_numpy().min() > 1e-3
    assert distance(rule, cases) < distance(fit(cases, probability="p_{class}", calibrate="none"), cases) / 2


def test_a_sample_of_a_large_file_leaves_true_probabilities_as_they_are(monkeypatch):
    limit_memory(monkeypatch, read=2000)
    random = np.random.default_rng(0)
    risk = random.beta(0.3, 10, 30_000)
    cases = {"risk": risk, "outcome": np.where(random.random(30_000) < risk, "bad", "good")}
    for calibrate in ("none", "auto"):
        rule = gw.fit(cases, truth="outcome", gains=loan_gains(), probability={"bad": "risk"}, calibrate=calibrate)
        assert any("stratified sample" in text for text in rule.notes)
        np.testing.assert_allclose(rule.decide(cases).probabilities["bad"], risk, atol=1e-9)


def test_a_prior_and_a_limit_hold_on_new_cases():
    options = {"logit": "z_{class}", "prior": {"owl": 0.6, "cat": 0.3}, "at_most": {"defer": 0.1}}
    found = fit(scored(scale=3), **options).evaluate(
        scored(40_000, seed=1, scale=3), prior=options["prior"], on_average=True
    )
    assert sum(row["defer"] for row in found.confusion.values()) == pytest.approx(0.1, abs=0.015)
    assert found.promised_gain == pytest.approx(found.gain.value, abs=0.02)


def test_evaluate_moves_the_probabilities_only_with_the_trained_prior():
    cases, prior, trained = loans(), {"bad": 0.1}, {"bad": 0.4}
    for moved in ({}, {"trained_prior": trained}):
        actions = gw.decide({"bad": cases["risk"]}, loan_gains(), **moved, **{"prior": prior} if moved else {}).action
        found = gw.evaluate(
            "outcome", gains=loan_gains(), cases=cases, probability={"bad": "risk"}, prior=prior, **moved
        )
        assert found.gain == gw.evaluate(cases["outcome"], actions, loan_gains(), prior=prior).gain


@pytest.mark.parametrize("options", [{"probability": "p_{class}"}, {"logit": "z_{class}"}])
def test_it_is_saved_whole_and_explains_itself(options, tmp_path):
    cases = scored(1000, scale=3, bias=[1, 0, 0])
    fit(cases, **options).save(tmp_path / "rule.json")
    rule = gw.load(tmp_path / "rule.json")
    assert rule.to_dict() == fit(cases, **options).to_dict()
    why = rule.explain(cases, row=3)
    odds = why.probabilities[why.for_class] / why.probabilities[why.against_class]
    assert why.baseline + sum(why.evidence.values()) == pytest.approx(np.log(odds))
    assert why.action == rule.decide(cases).action[3]
    assert "temperature" in repr(rule.importance)


def test_one_column_explains_a_certain_case():
    rule = gw.fit(loans(), truth="outcome", gains=loan_gains(), probability={"bad": "risk"}, calibrate="none")
    why = rule.explain({"risk": [0.0]})
    assert why.probabilities == {"good": 1, "bad": 0}
    assert why.baseline + why.evidence["risk"] == pytest.approx(why.log_odds)
    assert json.dumps(why.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"probability": {"owl": "p_cat", "cat": "p_owl", "yak": "p_yak"}}, "another class's column"),
        ({"logit": "p_{class}"}, "look like probabilities"),
    ],
)
def test_columns_that_are_not_what_they_were_said_to_be_are_refused(options, message):
    with refused("outputs", message):
        fit(scored(500), **options)
    with refused("outputs", message):
        gw.evaluate("truth", gains=LOSSES, cases=scored(500), **options)


@pytest.mark.parametrize("command", ["fit", "evaluate"])
@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--probability q_{class}", "cases.csv, row 5: the values (owl 0.5, cat 0.5, yak 0.5) add up to 1.5"),
        (
            "--probability z_{class}",
            "are not probabilities. Probabilities lie from 0 to 1 and add up to 1. For logits use",
        ),
        ("--probability owl=p_owl --probability cat=p_cat", "there is no probability for yak"),
        ("--logit w_{class}", 'has no column for the class "yak": --logit expects "w_yak"'),
        ("--logit owl=z_owl,cat=z_owl,yak=z_yak", '"z_owl" is given for two classes'),
        ("--logit z_{class} --probability p_{class}", "Give the one that you have"),
    ],
)
def test_bad_columns_are_refused_and_no_file_is_written(cli, tmp_path, command, flags, message):
    broken = (pl.when(pl.int_range(50) == 3).then(0.5).otherwise(f"p_{name}").alias(f"q_{name}") for name in NAMES)
    scored(50).with_columns(*broken, w_owl="z_owl", w_cat="z_cat").write_csv("cases.csv")
    (tmp_path / "losses.csv").write_text("true class,a,b\nowl,0,1\ncat,2,0\nyak,1,1\n")
    ran = cli(
        command, "cases.csv", "--truth", "truth", "--losses", "losses.csv", *flags.split(), "--report", "page.html"
    )
    assert (ran.status, message in ran.err) == (2, True), ran.err
    assert not (tmp_path / "page.html").exists()


def test_the_whole_job_on_a_scikit_learn_models_probabilities(cli, tmp_path):
    from sklearn.naive_bayes import GaussianNB

    cases, truth, _ = shared_task("satimage")
    cases, losses = cases.sample(fraction=1, shuffle=True, seed=0), shared("data/satimage/losses.csv")
    model = GaussianNB().fit(cases[:2000].drop(truth).to_numpy(), cases[:2000][truth].to_list())
    outputs = pl.DataFrame(model.predict_proba(cases.drop(truth).to_numpy()), schema=[f"p_{c}" for c in model.classes_])
    outputs = outputs.with_columns(cases[truth])
    outputs[2000:4000].write_csv("known.csv")
    outputs[4000:].write_csv("new.csv")
    given = ("--truth", truth, "--losses", losses, "--probability", "p_{class}", "--json")
    fitted = cli("fit", "known.csv", *given, "-o", "rule.json", "--report", "page.html").json
    earned = cli("evaluate", "new.csv", "--rule", "rule.json", "--json").json["gain"]["value"]
    assert fitted["gain"]["low"] < earned < fitted["gain"]["high"]
    assert earned > cli("evaluate", "new.csv", *given).json["gain"]["value"] + 0.02
    referral = gw.load("rule.json").gains.actions[-1]
    revised = cli(
        "revise",
        "known.csv",
        "--rule",
        "rule.json",
        "--at-most",
        f"{referral}=5%",
        "--on-average",
        "-o",
        "new.json",
        "--json",
    )
    assert {move["from"] for move in revised.json["revision"]["moves"]} == {referral}
    actions = [row["action"] for row in cli("decide", "new.csv", "--rule", "new.json", "--json").json["decisions"]]
    assert actions.count(referral) / len(actions) == pytest.approx(0.05, abs=0.02)

    def export(dialect, table):
        return cli("export", "--rule", "new.json", "--sql", dialect, "--table", table, "--json").json["sql"]

    with sqlite_connection() as connection:
        assert sql_actions(Sqlite("sqlite", connection, tmp_path), outputs[4000:], export) == actions
