"""One screen by default, `--full` for the rest, and figures in the user's unit and at the user's volume."""

import shlex

import pytest

import gainwise as gw
from tests.internals import number
from tests.report.reading import Reading
from tests.support import ROOT, loan_gains, loans

FIT = ("fit", "cases.csv", "--truth", "outcome", "--gains", ROOT / "examples/loan-gains.csv", "--ignore", "risk")
UNITS = {"currency": "EUR", "volume": "12000 per year"}


@pytest.fixture(autouse=True)
def cases(tmp_path):
    loans(1500).write_csv(tmp_path / "cases.csv")


def test_a_scorecard_is_one_screen_and_its_next_command_runs(cli):
    short, full = (cli(*FIT, "--model", "scorecard", "-o", "a rule.json", *more).out for more in ([], ["--full"]))
    assert len(short.splitlines()) <= 25 < len(full.splitlines())
    assert ("(base)" in short, "(base)" in full) == (False, True)
    assert full.strip().endswith("card.xlsx")
    assert cli(*shlex.split(short.splitlines()[-2])[2:]).status == 0


def test_the_unit_and_the_volume_are_saved_and_give_a_total(cli, tmp_path):
    fitted = cli(*FIT, "--model", "naive", "--currency", "EUR", "--volume", "12,000 a year", "-o", "rule.json")
    rule = gw.load("rule.json")
    assert {key: rule.to_dict()[key] for key in UNITS} == UNITS
    assert f"earns {number(rule.validation.gain.value)} EUR a case" in fitted.out

    loans(900, seed=1).write_csv("later.csv")
    total = number(float(f"{rule.evaluate('later.csv').gain.value * 12_000:.3g}"))
    later = cli("evaluate", "later.csv", "--rule", "rule.json", "--report", "page.html").out
    assert f"At 12,000 cases a year, it earns about {total} EUR a year" in later
    assert f"Gain a year, on 12,000 cases {total} EUR" in Reading((tmp_path / "page.html").read_text("utf-8")).text


def test_a_new_unit_changes_no_decision_and_keeps_the_validation():
    rule = gw.fit(loans(), truth="outcome", gains=loan_gains(), model="naive", at_most={"review": 0.1}, **UNITS)
    revised = rule.revise(currency="$")
    assert revised.validation.gain == rule.validation.gain
    assert revised.decide(loans(seed=1)).action.equals(rule.decide(loans(seed=1)).action)
    assert f"earns ${number(rule.validation.gain.value)} a case" in str(revised)
    assert "At 12,000 cases a year" in str(revised.revise(loans(seed=2), gains=loan_gains()))


def test_every_function_that_takes_gains_takes_them():
    cases, gains = loans(), loan_gains()
    joint = {"good": {"low": 0.6, "high": 0.1}, "bad": {"low": 0.1, "high": 0.2}}
    for result in (
        gw.evaluate("outcome", gains=gains, probability={"bad": "risk"}, cases=cases, **UNITS),
        gw.roc("outcome", "risk", positive="bad", cases=cases, gains=gains, resamples=200, **UNITS),
        gw.solve(joint, gains, given="joint", **UNITS),
        gw.worth(cases.drop("risk"), truth="outcome", gains=gains, test="debt", model="naive", **UNITS),
    ):
        assert " EUR" in str(result)
        assert "At 12,000 cases a year" in str(result)


@pytest.mark.parametrize("volume", ["12000", "12.000 per year", "0 per day", "9 per decade"])
def test_an_unclear_volume_is_refused(cli, volume):
    ran = cli(*FIT, "--volume", volume)
    assert (ran.status, '"12000 per year"' in ran.err) == (2, True)


def test_an_amount_is_no_currency(cli):
    assert "is not a unit" in cli(*FIT, "--currency", "1000 EUR").err


def test_two_natural_slips_are_told_their_cure(cli, tmp_path):
    cli(*FIT, "--model", "naive", "-o", "rule.json")
    assert "use --versus-rule" in cli("evaluate", "cases.csv", "--rule", "rule.json", "--versus", "rule.json").err
    (tmp_path / "tests.csv").write_text("test,sensitivity,specificity\nstrip,0.9,0.7\n")
    stated = ("--given", "evidence", "--prior", "ill=10%", "--losses", ROOT / "examples/treatment-losses.csv")
    assert "strip,positive,0.9,0.3" in cli("solve", "tests.csv", *stated).err
