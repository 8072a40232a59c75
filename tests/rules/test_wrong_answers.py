"""Inputs that once gave a plausible, wrong figure or a crash. The cases are synthetic."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TunedThresholdClassifierCV

import gainwise as gw
from examples.make_loans import loan_book
from gainwise.sklearn import gain_scorer
from tests.support import ROOT, loan_gains, loans, need, shared

BY_AMOUNT = gw.Gains(
    {"good": {"approve": "0.2 * amount", "decline": 0}, "bad": {"approve": "-0.6 * amount", "decline": 0}}
)
GAINWISE = [sys.executable, "-m", "gainwise"]


def lent(cases, decisions):
    return float(np.mean(cases["amount"].to_numpy() * (decisions.action == "approve").to_numpy()))


@pytest.mark.parametrize("model", ["additive", "boosted"])
def test_prices_under_time_suit_the_rule_that_is_saved(model):
    gains = gw.read_gains(ROOT / "examples/loan-gains.csv")
    later = loan_book(20_000, np.random.default_rng(9))
    spent = []
    for seed in range(3):
        past = loan_book(1200, np.random.default_rng(seed)).drop("today").with_columns(day=np.arange(1200) // 4)
        limit = "sum(amount if approve) <= 800 per case"
        rule = gw.fit(past, truth="outcome", gains=gains, model=model, time="day", limit=limit, on_average=True)
        spent.append(lent(later, rule.decide(later)))
    assert spent == pytest.approx([800] * 3, rel=0.12)


def test_an_error_rate_under_time_holds_on_later_cases():
    gains = gw.read_gains(ROOT / "examples/loan-gains.csv")
    later = loan_book(20_000, np.random.default_rng(9))
    is_bad = (later["outcome"] == "bad").to_numpy()
    rates = []
    for seed in range(3):
        past = loan_book(3000, np.random.default_rng(seed)).drop("today").with_columns(day=np.arange(3000) // 4)
        limit = {"at_most": {"bad:approve": 0.1}, "on_average": True}
        rule = gw.fit(past, truth="outcome", gains=gains, model="additive", time="day", **limit)
        rates.append((rule.decide(later).action == "approve").to_numpy()[is_bad].mean())
    assert np.mean(rates) == pytest.approx(0.1, abs=0.025)


@pytest.mark.parametrize(("classes", "offset"), [(10, 0.0), (2, 1.5)])
def test_timid_outputs_are_made_as_bold_as_they_should_be(classes, offset):
    def cases(rows, seed):
        random = np.random.default_rng(seed)
        truth = random.integers(0, classes, rows)
        # These are the true log likelihoods, and the model shows a three-hundredth of them.
        logits = 3.5 * (random.normal(size=(rows, classes)) + 3.5 * np.eye(classes)[truth])
        timid = np.exp(logits / 300 + offset * np.arange(classes))
        shown = {f"p_{c}": column for c, column in enumerate((timid / timid.sum(axis=1, keepdims=True)).T)}
        sure = np.exp(logits.max(axis=1)) / np.exp(logits).sum(axis=1) > 0.7
        return pl.DataFrame(shown).with_columns(truth=truth), np.where(sure, logits.argmax(axis=1) != truth, 0.3).mean()

    losses = gw.Gains.from_losses(
        {c: {**{a: int(a != c) for a in range(classes)}, "defer": 0.3} for c in range(classes)}
    )
    rule = gw.fit(cases(800, 0)[0], truth="truth", gains=losses, probability="p_{class}")
    later, least = cases(10_000, 1)
    assert -rule.evaluate(later).gain.value < least + 0.01


@pytest.mark.parametrize(
    ("option", "text"),
    [
        ("never", "approve if amount in (10,000, 20,000)"),
        ("never", "approve if amount in (12,500, 20,500)"),
        ("always", "decline if if(amount > 1,000, 5) > 2"),
        ("limit", "sum(min(amount,12,500) if approve) <= 900 per case"),
        ("always", "decline if amount == 1234567890123456789"),
        ("always", "decline if amount in (5, 9007199254740993)"),
    ],
)
def test_a_number_that_would_be_read_as_another_is_refused(option, text):
    with pytest.raises(gw.InputError, match=r"separate numbers|in quotes"):
        gw.decide({"bad": loans()["risk"]}, loan_gains(), cases=loans(), **{option: text})


def test_a_thousands_comma_in_the_gains_is_refused_but_plain_lists_and_quoted_ids_are_read():
    capped = gw.Gains({"good": {"yes": "min(amount, 50,000)", "no": 0}, "bad": {"yes": -9000, "no": 0}})
    with pytest.raises(gw.InputError, match="Write 50000 for one number"):
        gw.decide({"bad": loans()["risk"]}, capped, cases=loans())
    cases = {"id": [2**62, 2**62 + 1, 5], "amount": [1, 1, 200], "p": [0.01] * 3}
    always = [f"decline if id == '{2**62 + 1}'", "review if amount in (100,200,300)"]
    assert gw.decide({"bad": cases["p"]}, loan_gains(), cases=cases, always=always).action.to_list() == [
        "approve",
        "decline",
        "review",
    ]


def test_a_share_that_only_a_cut_below_the_bound_can_meet():
    cases = pl.read_csv(shared("faults/tight-share.csv"))
    limit = "share(bad if approve) <= 10%"
    rule = gw.fit(cases, truth="outcome", gains=BY_AMOUNT, probability={"bad": "pd"}, limit=limit, on_average=True)
    approved = cases.filter(rule.decide(cases).action == "approve")
    assert len(approved) == 101
    assert (approved["outcome"] == "bad").mean() <= 0.1


@pytest.mark.parametrize("limit", ["share(bad if approve) <= 8%", "share(good if approve) >= 92%"])
def test_a_share_is_met_although_the_model_understates_it(limit, tmp_path):
    cases = loans(6000).with_columns(pd=pl.col("risk") / 5)
    rule = gw.fit(cases, truth="outcome", gains=BY_AMOUNT, probability={"bad": "pd"}, calibrate="none", limit=limit)
    rule.save(tmp_path / "rule.json")
    later = loans(40_000, 1).with_columns(pd=pl.col("risk") / 5)
    approved = later.filter(gw.load(tmp_path / "rule.json").decide(later, on_average=True).action == "approve")
    assert 0.055 < approved["risk"].mean() <= 0.08


@pytest.mark.parametrize("unit", [1e-12, 1e12])
@pytest.mark.parametrize("gains", [BY_AMOUNT, loan_gains()], ids=["formulas", "numbers"])
def test_a_budget_is_kept_in_any_unit(gains, unit):
    cases = loans(2000).with_columns(pl.col("amount") * unit)
    limits = [f"sum(amount if approve) <= {500 * unit!r} per case", "share(decline) <= 75%"]
    batch = gw.decide({"bad": cases["risk"]}, gains, cases=cases, limit=limits)
    assert 495 < lent(cases, batch) / unit <= 500 * (1 + 1e-9)
    rule = gw.fit(cases, truth="outcome", gains=gains, probability={"bad": "risk"}, limit=limits, on_average=True)
    assert lent(cases, rule.decide(cases)) / unit == pytest.approx(500, rel=0.05)


@pytest.mark.parametrize("other", ["Too\u00a0much debt", "too  much\u200b debt"])
def test_two_wordings_that_look_alike_are_one_reason(other):
    rule = gw.fit(loans(2000), truth="outcome", gains=loan_gains(), model="additive", features=["debt", "owner"])
    found = rule.decide(loans(300, 1), reasons=2, reason_codes={"debt": "Too much debt", "owner": other}).to_frame()
    assert found["reason_1"].drop_nulls().unique().to_list() == ["Too much debt"]
    assert found["reason_2"].is_null().all()


@pytest.mark.parametrize("override", [{"never": "approve if amount > 4500"}, {"always": "decline if amount > 4500"}])
def test_the_best_single_action_goes_to_all_whom_the_overrides_allow(override):
    gains = gw.Gains({"good": {"approve": 2, "decline": 0}, "bad": {"approve": -1, "decline": 0}})
    cases = loans(2000)
    rule = gw.fit(cases, truth="outcome", gains=gains, model="naive", ignore="risk", **override)
    earned = np.where(cases["outcome"] == "good", 2, -1) * (cases["amount"] <= 4500).to_numpy()
    single = rule.validation.best_single_action
    assert (single.action, single.gain) == ("approve", pytest.approx(earned.mean()))
    assert "wherever the overrides allow it" in str(rule)


def test_a_calibration_that_clearly_loses_is_not_used():
    """The risk jumps just where the action changes, and any smooth curve puts the change somewhere else."""
    random = np.random.default_rng(0)
    p = random.random(6000)
    is_bad = random.random(6000) < np.where(p > 0.25, 0.9, 0.02)
    cases = pl.DataFrame({"p": p, "outcome": np.where(is_bad, "bad", "good")})
    losses = gw.Gains.from_losses({"good": {"pass": 0, "stop": 1}, "bad": {"pass": 3, "stop": 0}})
    rule = gw.fit(cases, truth="outcome", gains=losses, probability={"bad": "p"})
    assert "so they are used as they stand" in " ".join(rule.notes)
    assert "could be chance" not in str(rule)
    assert rule.validation.gain.value == pytest.approx(-np.where(p > 0.25, ~is_bad, 3 * is_bad).mean())


def test_copies_are_said_to_repeat_only_what_they_do_repeat():
    cases = loans(900).with_columns(risk=pl.col("risk") + pl.int_range(900) * 1e-7)
    cases = pl.concat([cases, cases.head(300).with_columns(region=pl.lit("east"))])
    notes = gw.fit(cases, truth="outcome", gains=loan_gains(), features=["risk", "debt", "amount"]).notes
    assert "300 repeat another in the class and in every column that the rule reads" in " ".join(notes)


@pytest.mark.parametrize(
    ("cost", "is_fixed"), [("-0.6 * amount", True), ("-amount / 2", True), ("-0.6 * amount - 200", False)]
)
def test_a_card_has_one_cut_off_where_the_amount_cancels_out(tmp_path, cost, is_fixed):
    gains = gw.Gains({"good": {"approve": "0.2 * amount", "decline": 0}, "bad": {"approve": cost, "decline": 0}})
    rule = gw.fit(loans(1500), truth="outcome", gains=gains, model="scorecard", ignore="risk", folds=0)
    gw.report(rule, tmp_path / "page.html")
    assert ("no one cut-off" not in (tmp_path / "page.html").read_text()) == is_fixed
    decided = rule.decide(loans(3000, 1)).to_frame()
    lowest = decided.filter(action="approve")["points"].min()
    assert (decided.filter(action="decline")["points"].max() < lowest) == is_fixed
    assert ("approve if points >=" in rule.summary(full=True)) == is_fixed


@pytest.mark.parametrize("actions", [("approve", "decline"), ("good", "bad")])
def test_the_scorer_tunes_a_threshold(actions):
    cases = loans(4000)
    gains = gw.Gains({"good": dict(zip(actions, (1, 0), strict=True)), "bad": dict(zip(actions, (-4, 0), strict=True))})
    inputs, truth = cases.select("debt", "owner").to_numpy(), cases["outcome"].to_numpy().astype(str)
    tuned = TunedThresholdClassifierCV(LogisticRegression(), scoring=gain_scorer(gains), cv=3).fit(inputs, truth)
    assert tuned.best_threshold_ == pytest.approx(0.8, abs=0.06)
    earned = np.where(truth == "good", 1, -4) * (tuned.predict(inputs) == "good")
    assert gain_scorer(gains)(tuned, inputs, truth) == pytest.approx(earned.mean())
    with pytest.raises(gw.InputError, match="Use BayesDecisionClassifier"):
        TunedThresholdClassifierCV(LogisticRegression(), scoring=gain_scorer(loan_gains())).fit(inputs, truth)


@pytest.mark.parametrize("logit", [-np.inf, np.inf])
def test_the_advice_on_an_infinite_logit_works(logit):
    cases = loans().with_columns(z=(pl.col("risk") / (1 - pl.col("risk"))).log())
    cases = cases.with_columns(
        cases["z"].scatter(cases["outcome"].to_list().index("bad" if logit > 0 else "good"), logit)
    )
    with pytest.raises(gw.InputError, match="For a logit, -30 or 30 will do"):
        gw.fit(cases, truth="outcome", gains=loan_gains(), logit={"bad": "z"})
    clipped = cases.with_columns(pl.col("z").clip(-30, 30))
    assert gw.fit(clipped, truth="outcome", gains=loan_gains(), logit={"bad": "z"}).validation.cases == 600


FORKING = """
import multiprocessing, gainwise as gw
def decide(cases):
    return len(gw.decide({"bad": gw.read_cases(cases)["risk"]}, gw.read_gains("gains.csv")).to_frame())
def decide_forked():
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(decide, ["cases.csv"]).get(60)
print(decide_forked(), decide("cases.csv"))
try:
    decide_forked()
except gw.InputError as error:
    print(error)
"""
DECIDE = ["decide", "cases.csv", "--probability", "bad=risk", "--gains", "gains.csv"]


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    loans().write_csv("cases.csv")
    Path("gains.csv").write_text("true class,approve,decline\ngood,2,0\nbad,-6,0\n")


def test_a_forked_worker_decides_or_says_why_it_cannot(files):
    need(sys.platform == "linux", "Linux")
    done = subprocess.run([sys.executable, "-W", "ignore", "-c", FORKING], capture_output=True, text=True, check=True)
    assert done.stdout.startswith("600 600\nThis process was forked")


@pytest.mark.parametrize(
    "command", [DECIDE, [*DECIDE, "--json"], ["export", *DECIDE[2:], "--sql", "duckdb", "--table", "t"]]
)
def test_a_full_disk_behind_standard_output_is_an_error(files, command):
    with need(Path("/dev/full").exists() and Path("/dev/full"), "/dev/full").open("w") as full:
        done = subprocess.run([*GAINWISE, *command], stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("Error: standard output: cannot write there (No space left")


@pytest.mark.parametrize("name", ["cases.csv", "gains.csv"])
def test_appending_the_output_to_an_input_is_refused(files, name):
    before = Path(name).read_bytes()
    with Path(name).open("ab") as same:
        done = subprocess.run([*GAINWISE, *DECIDE], stdout=same, stderr=subprocess.PIPE, text=True, check=False)
    assert (done.returncode, Path(name).read_bytes()) == (2, before)
    assert "both an input and standard output" in done.stderr


@pytest.mark.parametrize("ending", ["SIGHUP", "SIGTERM"])
def test_a_signal_leaves_no_draft(files, ending):
    pl.concat([loans(10_000)] * 30).write_csv("cases.csv")
    # Under nohup, the command would inherit that SIGHUP is ignored.
    command = ["env", "--default-signal", *GAINWISE, *DECIDE, "-o", "out.xlsx"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while not list(Path().glob(".*.part")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(getattr(signal, ending))
    assert sorted(path.name for path in Path().iterdir()) == ["cases.csv", "gains.csv"]


@pytest.mark.parametrize("command", [DECIDE, ["group", "cases.csv", "--by", "note"]])
def test_a_terminal_is_shown_an_escape_and_does_not_obey_it(files, command):
    loans(3).with_columns(note=pl.lit("\x1b[2J\x07")).write_csv("cases.csv")
    reader, terminal = os.openpty()
    subprocess.run([*GAINWISE, *command], stdout=terminal, stderr=subprocess.DEVNULL, check=True)
    shown = os.read(reader, 2**16)
    os.close(reader)
    os.close(terminal)
    assert b"\\x1b[2J\\x07" in shown
    assert b"\x1b" not in shown


def test_a_pattern_that_the_shell_left_alone_names_its_files(cli):
    for day in (1, 2):
        line = f"2025-03-0{day}T10:00:00Z host sshd[7{day}]: Failed password for root from 192.0.2.7 port 5{day} ssh2\n"
        Path(f"auth.log.{day}").write_text(line)
        loans(5, day).write_csv(f"day{day}.csv")
    assert cli("ban", "auth.log*", "--json").json == cli("ban", "auth.log.1", "auth.log.2", "--json").json
    assert cli("group", "day?.csv", "--by", "owner", "--json").json["records"] == 10


def test_a_saved_rule_that_tells_two_spellings_apart_still_does(tmp_path):
    """Earlier releases took a doubled space for another category."""
    cases = pl.DataFrame({"town": ["New York", "Boston"] * 50, "outcome": ["good", "bad"] * 50})
    losses = gw.Gains.from_losses({"good": {"pass": 0, "stop": 1}, "bad": {"pass": 3, "stop": 0}})
    gw.fit(cases, truth="outcome", gains=losses, model="naive", accept="leak").save(path := tmp_path / "rule.json")
    path.write_text(path.read_text().replace("Boston", "New  York"))
    decided = gw.load(path, accept="edited").decide({"town": ["New York", "New  York"]})
    assert decided.action.to_list() == ["pass", "stop"]
