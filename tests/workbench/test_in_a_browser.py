"""From a file to downloaded decisions, held against the command line."""

import json
import shlex
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from examples.make_clinic import patients
from examples.make_loans import loan_book
from tests.report.browsers import chromium
from tests.support import ROOT
from tests.workbench.driving import User, workbench

pytestmark = pytest.mark.engine
LOANS = loan_book(2_300, np.random.default_rng(0))


@pytest.fixture(scope="module")
def browser():
    with chromium() as found:
        yield found.page.context.browser


@pytest.fixture
def user(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with workbench() as url:
        yield (found := User(browser, url))
        assert found.faults == []


def start(user, cases, **roles):
    cases[300:].write_csv("past.csv")
    cases[:300].drop(roles["Outcome"]).write_csv("new.csv")
    user.upload("past.csv")
    for role, column in roles.items():
        user.choose(role, column)
    user.go("Stakes")


def gainwise(command):
    words = shlex.split(command.replace("\\\n", " "))
    return subprocess.run([sys.executable, "-m", *words], capture_output=True, text=True, check=True).stdout


def agrees_with_the_command_line(user, folder):
    """Gives the rule's JSON."""
    shown = user.read("#headline") + user.read("#details")
    assert not user.overflows
    user.go("Try")
    user.upload("new.csv")
    decisions, deciding = user.download("decisions", folder), user.read("#command")
    user.go("Take away")
    ours = user.download("rule", folder).rename("ours.json")
    for key in ("gains", "losses", "tests", "bins"):
        if user.page.query_selector(f"#download-{key}"):
            user.download(key, folder)
    found = json.loads(gainwise(user.read("#command").strip() + " --json --report page.html"))
    (made,) = folder.glob("rule*.json") if "fit" in user.read("#command") else folder.glob("*-revised.json")
    assert made.read_bytes() == ours.read_bytes()
    gainwise(deciding)
    assert (folder / "decided.csv").read_bytes() == decisions.read_bytes()
    made.unlink()
    subprocess.run([sys.executable, "-c", user.read("#python")], check=True)
    assert made.read_bytes() == ours.read_bytes()
    assert user.read("#fingerprint") in user.download("report", folder).read_text("utf-8")
    page = user.page.context.new_page()
    page.goto((folder / "page.html").as_uri())
    assert "".join(shown.split()) == "".join(page.inner_text("header").split())
    return found


def test_a_plain_rule_with_a_refusal_a_limit_and_a_pin(user, tmp_path):
    start(
        user,
        LOANS.with_columns(collections=pl.col("outcome") == "bad"),
        Outcome="outcome",
        **{"Today's action": "today"},
    )
    user.press("Lending")
    assert 'If the outcome is "bad", "approve" earns -0.6 * amount.' in user.read()
    user.press("Next: find")
    user.go("Cases")
    assert "gives the class away" in user.read('tbody:has(th:text-is("collections"))')
    user.press('Leave out "collections"')
    user.go("Rule")
    user.press("Find the best rule")
    user.press("Pin this rule")
    before = user.read("#card-gain")
    user.type("approve when the outcome is bad", "-1.5 * amount")
    assert user.read("#card-gain") != before
    assert "a case better" in user.read("#advantage")
    user.type("Largest share of cases for approve", "50%")
    user.unfold("How common each outcome is")
    for name, share in {"bad": "10%", "good": "90%"}.items():
        user.type(f"Share of {name}", share)
    user.unfold("Limits and overrides")
    user.page.fill("#never", "approve if amount > 15000\napprove if debt_ratio > 0.7")
    user.page.locator("#never").blur()
    user.settle()
    user.page.reload()
    assert "flattered" in user.read("#tries")
    found = agrees_with_the_command_line(user, tmp_path)
    assert (len(found["overrides"]), found["prior"]["bad"], found["limits"][0]["at_most"]) == (2, 0.1, 0.5)
    user.press("Keep the limits only on average")
    assert user.download("sql", tmp_path).read_text() == gw.load("rule.json").to_sql(
        "postgres", table="cases", on_average=True
    )


def test_a_scorecard_with_bins_by_hand(user, tmp_path):
    start(user, LOANS.drop("today"), Outcome="outcome")
    user.press("Lending")
    user.press("Next: find")
    user.choose("Kind of rule", "A scorecard")
    user.press("Merge debt_ratio")
    (box := user.page.get_by_label("End of debt_ratio").first).fill("0.111")
    box.blur()
    user.settle()
    user.page.get_by_label("Merge purpose business with").select_option(label="car")
    user.settle()
    cost = user.read("#bins-cost")
    found = agrees_with_the_command_line(user, tmp_path)
    assert float(cost.split()[3]) == pytest.approx(abs(found["bins_cost"]["value"]), rel=0.01)
    bins = {row["bin"]: row["points"] for row in found["scorecard"]["bins"]}
    assert bins["car"] == bins["business"]
    assert "under 0.111" in bins
    assert user.download("card", tmp_path).name == "scorecard.xlsx"


def test_a_plan_follows_one_patient(user, tmp_path):
    cases = patients(1_500, [0.7, 0, 0.3], np.random.default_rng(0))
    start(user, cases, Outcome="diagnosis")
    user.press("Screening")
    user.unfold("Tests that have a price")
    prices = {"temperature": 2, "pulse": 3, "marker": 20}
    for name, price in prices.items():
        user.type(f"Price of {name}", price)
    user.press("Next: find")
    agrees_with_the_command_line(user, tmp_path)
    rule, known, results = gw.load("rule.json"), {"age": 55}, {"temperature": 37.3, "pulse": 80, "marker": 6}
    user.go("Try")
    user.type("age", 55)
    user.press("Decide")
    while (wanted := rule.decide_one({"cough": None} | known)).next_test:
        assert user.read("#next-test") == wanted.next_test
        assert user.page.locator(".trial .field").count() == len(known) + 2
        known[wanted.next_test] = results[wanted.next_test]
        user.type(wanted.next_test, results[wanted.next_test])
    assert (user.read("#action"), len(known) > 1) == (wanted.action, True)


def test_an_action_that_changes_the_outcome(user, tmp_path):
    subprocess.run([sys.executable, ROOT / "examples" / "make_campaign.py", "."], check=True)
    start(user, pl.read_csv("trial.csv").head(3_000), Outcome="outcome", **{"Action taken": "got"})
    user.press("Retention offer")
    user.press("Next: find")
    assert agrees_with_the_command_line(user, tmp_path)["effects"]


def test_a_saved_rule_is_shown_tried_and_revised(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gains = gw.read_gains(shutil.copy(ROOT / "examples" / "loan-gains.csv", "."))
    (rule := gw.fit(LOANS[1_000:], truth="outcome", gains=gains, ignore="today")).save("saved.json")
    LOANS[:1_000].write_csv("later.csv")
    LOANS[:50].drop("outcome").write_csv("new.csv")
    with workbench("later.csv", "--rule", "saved.json") as url:
        user = User(browser, url)
        assert float(user.read("#card-gain .figure")) == pytest.approx(rule.validation.gain.value, rel=0.005)
        user.go("Try")
        user.press("Decide")
        assert "missing" in user.read('[id^=field]:has([aria-label="amount"]) .refusal')
        for name, value in LOANS.select(rule.columns).drop("homeowner").row(0, named=True).items():
            user.type(name, value)
        user.choose("homeowner", str(LOANS["homeowner"][0]).lower())
        wanted = rule.decide(LOANS[:1], reasons=3)
        assert user.read("#action") == wanted.action[0]
        assert user.read("#reasons").splitlines() == [x for x in wanted.reasons.row(0) if x]
        user.go("Rule")
        user.type("approve when the outcome is bad", "-0.9 * amount")
        assert agrees_with_the_command_line(user, tmp_path)["revision"]["parent"] == rule.fingerprint
    assert gw.load("saved.json").fingerprint == rule.fingerprint


def test_by_keyboard_alone(user):
    def reach(text):
        for _ in range(60):
            user.page.keyboard.press("Tab")
            if text in user.page.evaluate("document.activeElement.ariaLabel || document.activeElement.innerText"):
                return user.page.keyboard
        raise AssertionError(text)

    for text, then in (("Loans", "cases"), ("Next: say", "stakes"), ("Next: find", "rule")):
        reach(text).press("Enter")
        user.page.wait_for_url(f"**/{then}")
        user.settle()
    before = user.read("#card-gain")
    reach("approve when the outcome is bad").type("-2 * amount\n")
    user.settle()
    assert user.read("#card-gain") != before
    assert user.page.evaluate("document.activeElement.value") == "-2 * amount"
    reach("Next: try").press("Enter")
    user.page.wait_for_url("**/try")
    reach("amount").type("4000")
    reach("Decide").press("Enter")
    user.settle()
    assert user.read("#action") in ("approve", "decline")


def test_ten_classes_with_long_names_that_look_like_markup(user):
    random = np.random.default_rng(0)
    names = np.array([f"<img src=x onerror=alert({n})> a class with a very long name indeed" for n in range(10)])
    classes = random.integers(0, 10, 1_300)
    column = "<b>" + "measurement_" * 8
    start(user, pl.DataFrame({column: classes + random.normal(0, 3, 1_300), "kind": names[classes]}), Outcome="kind")
    for name, value in ((f"cell.{c}.{a}", int(c == a)) for c in range(10) for a in range(10)):
        user.page.evaluate("([name, value]) => edit(name, value)", [name, str(value)])
    user.press("Next: find")
    for step in ("Rule", "Cases", "Stakes", "Take away", "Try"):
        user.go(step)
        assert not user.overflows
        assert user.page.locator("main img").count() == 0
    user.type(column, 4)
    user.press("Decide")
    assert (user.read("#action") in names, user.overflows) == (True, False)
