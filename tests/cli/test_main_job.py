import io
import shutil

import polars as pl
import pytest

import gainwise as gw
from tests.support import ROOT, loans, shared

FIT = ("fit", "past.csv", "--truth", "outcome", "--gains", "gains.csv", "--model", "naive", "--ignore", "risk,today")


@pytest.fixture
def job(cli, tmp_path):
    loans().with_columns(today=pl.lit("approve")).write_csv(tmp_path / "past.csv")
    (tmp_path / "gains.csv").write_text("true class,decline,approve\ngood,0,0.2 * amount\nbad,0,-0.6 * amount\n")
    assert cli(*FIT, "-o", "rule.json").status == 0
    return cli


def test_the_commands_json_equals_pythons(job):
    gains = gw.read_gains("gains.csv")
    rule = gw.fit("past.csv", truth="outcome", gains=gains, model="naive", ignore="risk", versus="today")
    assert job(*FIT, "--versus", "today", "--json").json == rule.to_dict()
    assert job("decide", "past.csv", "--rule", "rule.json", "--json").json == rule.decide("past.csv").to_dict()
    loans(seed=1).write_csv("later.csv")
    assert job("evaluate", "later.csv", "--rule", "rule.json", "--json").json == rule.evaluate("later.csv").to_dict()
    today = job("evaluate", "past.csv", "--truth", "outcome", "--action", "today", "--gains", "gains.csv", "--json")
    assert today.json == gw.evaluate("outcome", "today", gains, cases="past.csv").to_dict()


def test_decide_writes_the_input_then_its_own_columns(job):
    ran = job("decide", "past.csv", "--rule", "rule.json")
    found, given = pl.read_csv(io.StringIO(ran.out), infer_schema=False), pl.read_csv("past.csv", infer_schema=False)
    assert found.columns == [*given.columns, "action", "expected_gain", "p_good", "p_bad"]
    assert found.select(given.columns).equals(given)
    assert "Decided 600 cases" in ran.err


def test_decide_from_one_probability_column(job):
    job("decide", "past.csv", "--probability", "bad=risk", "--gains", "gains.csv", "-o", "out.csv")
    found = pl.read_csv("out.csv")
    assert ((found["action"] == "approve") == (found["risk"] < 0.25)).all()


def test_text_leads_with_the_conclusion_in_the_users_sense(job, tmp_path):
    (tmp_path / "losses.csv").write_text("true class,approve,decline\ngood,0,1\nbad,5,0\n")
    ran = job("evaluate", "past.csv", "--truth", "outcome", "--action", "today", "--losses", "losses.csv")
    loss = 5 * (loans()["outcome"] == "bad").mean()
    assert ran.out.startswith(f"This policy costs {loss:.2f} a case (95% interval ")
    assert 'when the true class is "bad", the action "approve" costs 5.' in ran.out


def test_two_saved_rules_are_compared(job):
    job(*FIT, "--features", "owner", "-o", "poor.json")
    found = job(
        "evaluate", "past.csv", "--rule", "rule.json", "--versus-rule", "poor.json", "--accept=overlap", "--json"
    ).json
    assert found["advantage"]["low"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*FIT, "--losses", "gains.csv"), "one of --gains FILE and --losses FILE"),
        ((*FIT, "--prior", "bad"), "Write it like ill=2%"),
        (tuple("region" if word == "outcome" else word for word in FIT), 'past.csv, column "region", row 2: '),
        (("decide", "past.csv"), "Give --rule FILE"),
        (("decide", "past.csv", "--rule", "absent.json"), "absent.json: cannot read"),
        (("decide", "past.csv", "--rule", "rule.json", "--at-most", "approve=5%"), "cannot be used with --rule"),
        (("decide", "past.csv", "--probability", "bad=debt", "--gains", "gains.csv"), "not probabilities"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_the_output_alone(job, tmp_path, arguments, message):
    (tmp_path / "kept.csv").write_text("as it was")
    before = sorted(tmp_path.iterdir())
    ran = job(*arguments, "-o", "kept.csv")
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err
    assert (sorted(tmp_path.iterdir()), (tmp_path / "kept.csv").read_text()) == (before, "as it was")


def test_labels_with_equals_signs_in_options(cli, tmp_path):
    (tmp_path / "cases.csv").write_text("p\n0.9\n")
    (tmp_path / "losses.csv").write_text("true class,skip,contact\n<=50K,0,1\n>50K,4,0\n")
    options = ("--probability", ">50K=p", "--trained-prior", "<=50K=1/2,>50K=1/2", "--prior", "<=50K=98%")
    found = cli("decide", "cases.csv", "--losses", "losses.csv", *options, "--json").json
    assert found["decisions"][0]["p_>50K"] == pytest.approx(9 / 58)


def test_solve(cli, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path, dirs_exist_ok=True)
    solve = ("solve", "joint.csv", "--given", "joint", "--gains", "joint-gains.csv")
    found = cli(*solve, "--versus", "d1=c2,d2=c1:1/4+c2:3/4,d3=c1", "--json").json
    assert (found["expected_gain"], found["versus"]["expected_gain"], found["rule"]["d3"]) == (
        1.02,
        0.985,
        {"c1": 1, "c2": 0},
    )
    assert "P(c1 | d1) = 0.12 / 0.32 = 0.375" in cli(*solve, "--steps").out
    (tmp_path / "bets.csv").write_text("action,gain,probability\nstay,1,1\nbet,6,1/4\nbet,0,3/4\n")
    assert cli("solve", "bets.csv", "--given", "outcomes", "--json").json["expected_gains"] == {"stay": 1, "bet": 1.5}


def test_german_credit_with_the_default_model(cli):
    folder = shared("data/german-credit")
    found = cli(
        "fit", folder / "cases.csv.gz", "--truth", "credit_risk", "--losses", folder / "losses.csv", "--json"
    ).json
    assert found["gain"]["value"] > -0.6
    assert found["best_single_action"] == {"action": "decline", "gain": pytest.approx(-0.7)}
