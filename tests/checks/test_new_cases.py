import base64
import json
import re

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from gainwise._api.rule import data_of
from gainwise._checks import sketch
from gainwise._service.answers import Answerer
from tests.checks.books import GAINS, book, fit, kinds, usual_rule
from tests.internals import read_in_chunks
from tests.support import ROOT, loan_gains, loans, noted, refused

ROW = pl.int_range(pl.len())


@pytest.mark.parametrize("rows", [1, 10, 300, 20_000])
def test_an_intact_feed_gets_no_warning(rows):
    for seed in range(1, 6):
        assert usual_rule().decide(book(rows, seed)).warnings == []
    assert usual_rule().decide(book(5000, 9).filter(~pl.col("homeowner"), purpose="car")).warnings == []


@pytest.mark.parametrize(
    ("change", "wanted", "words"),
    [
        ({"debt_ratio": None, "purpose": None}, {"missing": ["debt_ratio", "purpose"]}, "empty in 200 cases"),
        ({"years_employed": pl.when(ROW < 100).then(5)}, {"missing": ["years_employed"]}, "empty in 100 cases"),
        ({"debt_ratio": pl.col("debt_ratio") * 100}, {"range": ["debt_ratio"]}, "Check the units"),
        ({"debt_ratio": pl.when(ROW > 30).then("debt_ratio").otherwise(-999)}, {"range": ["debt_ratio"]}, "--missing"),
        ({"income": pl.col("income") / 1000}, {"range": ["income"]}, "far smaller"),
        ({"late_payments": 0}, {"range": ["late_payments"]}, "is 0 in 200 cases"),
        ({"purpose": pl.col("purpose") + " loan"}, {"category": ["purpose"]}, "in 200 cases"),
    ],
)
def test_a_broken_feed_is_refused_until_each_column_is_accepted(change, wanted, words):
    cases, ((kind, columns),) = book(200, seed=1).with_columns(**change), wanted.items()
    for operation in (usual_rule().decide, usual_rule().evaluate):
        with refused(kind, words, columns):
            operation(cases)
    assert kinds(usual_rule().decide(cases, accept=[f"{kind}:{column}" for column in columns])).keys() == {kind}


def test_chunks_and_a_saved_rule_say_the_same(monkeypatch, tmp_path, cli):
    cases = book(900, seed=1).with_columns(income=pl.when(ROW > 500).then("income"), amount=pl.col("amount") * 100)
    wanted = usual_rule().decide(cases, accept=["range", "missing"]).warnings
    usual_rule().save("rule.json")
    cases.write_csv("new.csv")
    read_in_chunks(monkeypatch, 70)
    command = ("decide", "new.csv", "--rule", "rule.json", "-o", "out.csv", "--json")
    assert cli(*command, "--accept", "range", "--accept", "missing").json["warnings"] == wanted
    assert len(wanted) == 2


@pytest.mark.parametrize(("was", "now"), [(12, 36), (0, 1), ("web", "phone")])
def test_a_column_that_was_constant_gets_a_note_when_it_varies(was, now):
    rule = fit(book(300).with_columns(term=pl.lit(was)))
    found = rule.decide(book(50, seed=1).with_columns(term=pl.when(ROW < 3).then(pl.lit(now)).otherwise(pl.lit(was))))
    assert any('"term"' in text and "3 cases" in text for text in found.notes)
    assert found.warnings == []


def test_the_service_marks_each_unusual_field():
    answerer = Answerer(data_of(usual_rule()), "")
    case = book(1, seed=1).row(0, named=True)
    rows = [case | change for change in ({"years_employed": None}, {"debt_ratio": 2.5}, {"purpose": None})]
    answers = answerer.answer(rows)
    assert [answer["unusual"] for answer in answers] == [[], ["debt_ratio"], ["purpose"]]


def test_a_threshold_rule_remembers_its_score():
    rule = gw.roc("outcome", "debt_ratio", positive="bad", cases=book(500)).best(loan_gains()).to_rule()
    with refused("range", columns=["debt_ratio"]):
        rule.decide(book(50, 1).with_columns(pl.col("debt_ratio") * 100))


def trained_on(result):
    texts = [each["text"] for each in result.warnings if each["kind"] == "overlap"]
    found = texts and re.search(r"(?:About|All or nearly all of these) ([\d,]+)", texts[0])
    return int(found[1].replace(",", "")) if found else 0


def test_judging_on_training_cases_says_about_how_many(tmp_path):
    rule, past, new = usual_rule(), book(3000), book(3000, seed=1)
    cars = past.filter(purpose="car")
    cars.write_excel(tmp_path / "cars.xlsx")
    for cases, count in [
        (past[1:], 2999),
        (pl.concat([past, new[:1]]), 3000),
        (tmp_path / "cars.xlsx", len(cars)),
        (pl.concat([past[:600], new]), 600),
        (new, 0),
    ]:
        assert trained_on(rule.evaluate(cases, accept="overlap")) == pytest.approx(count, rel=0.2)
    assert trained_on(
        rule.revise(pl.concat([past[:1500], new]), prior={"bad": 0.1}, accept="overlap")
    ) == pytest.approx(1500, rel=0.2)
    with refused("overlap", "the other rule was fitted on"):
        rule.evaluate(new[:2000], versus=fit(new))


def test_a_sketch_of_some_rows_speaks_for_all(monkeypatch):
    monkeypatch.setattr(sketch, "_MOST_ROWS", 1000)
    rule, past = fit(book(10_000), folds=0), book(10_000)
    assert len(data_of(rule).sketch.bits) < 1500
    assert trained_on(rule.evaluate(pl.concat([past[:4000], book(4000, seed=1)]), accept="overlap")) == pytest.approx(
        4000, rel=0.25
    )


def test_new_cases_with_coarse_columns_are_not_taken_for_old_ones():
    for features in (["owner", "region"], ["debt", "region"], ["debt", "amount"], ["debt", "amount", "region"]):
        rule, new = fit(loans(3000), gains=loan_gains(), features=features), loans(20_000, seed=1)
        assert (
            trained_on(rule.evaluate(new))
            == trained_on(rule.evaluate(new.filter(pl.col("debt").abs() < 0.3), accept="range"))
            == 0
        )


def test_the_sketch_holds_a_byte_a_case_and_many_strangers_match_it(tmp_path):
    usual_rule().save(tmp_path / "rule.json")
    saved = base64.b64decode(json.loads((tmp_path / "rule.json").read_text())["profile"]["sketch"]["bits"])
    assert len(saved) == 3000
    assert np.unpackbits(np.frombuffer(saved, np.uint8)).mean() == pytest.approx(1 - np.exp(-1 / 8), abs=0.01)


@pytest.mark.parametrize(
    "edit",
    [
        lambda saved: saved["gains"]["cells"][1].__setitem__(0, "-0.3 * amount"),
        lambda saved: saved["source"]["intercept"].__setitem__(0, 1.0),
        lambda saved: saved["validation"]["gain"].update(value=900),
    ],
)
def test_an_edited_file_is_refused_or_opens_without_its_validation(tmp_path, edit):
    usual_rule().save(path := tmp_path / "rule.json")
    saved = json.loads(path.read_text())
    path.write_text(json.dumps(saved, indent=2, sort_keys=True))
    assert gw.load(path).to_dict() == usual_rule().to_dict()
    edit(saved)
    path.write_text(json.dumps(saved))
    with refused("edited", "validation no longer applies"):
        gw.load(path)
    rule = gw.load(path, accept="edited")
    assert rule.validation is None
    assert len(rule.decide(book(5))) == 5


def test_what_happened_comes_before_a_stored_prior(tmp_path):
    rule, cases = fit(book(3000), prior={"bad": "6.6%"}), book(3000, seed=1)
    found = rule.evaluate(cases)
    plain = gw.evaluate("outcome", rule.decide(cases).action, GAINS, cases=cases)
    assert found.gain == plain.gain
    reweighed = rule.evaluate(cases, prior={"bad": "6.6%"})
    assert reweighed.gain.value > plain.gain.high
    assert reweighed.observed.gain == plain.gain
    assert reweighed.to_dict()["observed"]["prior"]["bad"] == pytest.approx((cases["outcome"] == "bad").mean())
    recount = cases.with_columns(rule.decide(cases).action).group_by("outcome", "action").len().rows()
    assert all(found.counts[name][action] == count for name, action, count in recount)
    lead = f"The rule earns {plain.gain.value:.0f}"
    gw.report(found, tmp_path / "page.html")
    assert repr(found).startswith(lead)
    assert lead in (tmp_path / "page.html").read_text()
    assert noted(found, "add --prior good=93.4%,bad=6.6%")


def test_a_new_prior_decides_again_unless_the_actions_are_kept(cli):
    usual_rule().save("rule.json")
    book(2000, seed=1).write_csv("new.csv")
    plain, moved, kept = (
        cli("evaluate", "new.csv", "--rule", "rule.json", "--json", *more)
        for more in ([], ["--prior", "bad=2%"], ["--prior", "bad=2%", "--keep-actions"])
    )
    assert "decides again" in moved.err
    assert "decides again" not in kept.err
    assert kept.json["counts"] == plain.json["counts"] != moved.json["counts"]
    assert sum(kept.json["confusion"]["bad"].values()) == pytest.approx(0.02)
    assert "Give the --prior" in cli("evaluate", "new.csv", "--rule", "rule.json", "--keep-actions").err


@pytest.mark.parametrize(
    "change", [pl.col("outcome").shuffle(0), pl.when(ROW % 6 > 0).then("outcome").otherwise(pl.lit("bad"))]
)
def test_a_promise_far_from_delivery_is_a_warning(change):
    with pytest.warns(gw.GainwiseWarning, match="promised"):
        found = usual_rule().evaluate(book(3000, seed=1).with_columns(outcome=change))
    assert "promise" in kinds(found)
    assert "no clear cost" not in repr(found)
    assert usual_rule().evaluate(book(3000, seed=1)).notes == ()


def test_a_rule_remembers_how_its_cases_were_read(cli, tmp_path):
    gaps = {"debt_ratio": pl.when(ROW % 4 > 0).then("debt_ratio"), "outcome": pl.when(ROW > 0).then("outcome")}
    for name, seed in (("past", 0), ("new", 1)):
        cases = book(600, seed).with_columns(**gaps)
        cases.with_columns(
            pl.col("debt_ratio").fill_null(-999), pl.col("outcome", "years_employed").cast(str).fill_null("open")
        ).write_csv(f"{name}.csv")
    learn = (
        "fit",
        "past.csv",
        "--truth",
        "outcome",
        "--gains",
        ROOT / "examples" / "loan-gains.csv",
        "--model",
        "naive",
    )
    assert cli(*learn, "--missing", "-999", "--missing", "open", "-o", "rule.json").status == 0
    rule = gw.load("rule.json")
    assert rule.decide("new.csv").to_dict() == rule.decide(cases).to_dict()
    assert rule.evaluate("new.csv").to_dict() == rule.evaluate(cases).to_dict()
    assert rule.monitor("new.csv").to_dict() == rule.monitor(cases).to_dict()
    assert rule.explain("new.csv", row=4).probabilities == rule.explain(cases, row=4).probabilities
    revised = rule.revise("new.csv", prior={"bad": 0.1})
    assert revised.decide("new.csv").to_dict() == revised.decide(cases).to_dict()


def test_a_remembered_decimal_mark_settles_only_a_doubt(cli, tmp_path):
    (tmp_path / "gains.csv").write_text("true class,approve,decline\ngood,1,0\nbad,-3,0\n")
    (tmp_path / "past.csv").write_text("x;outcome\n" + "1,125;good\n2,125;bad\n" * 5)
    learn = ("fit", "past.csv", "--truth", "outcome", "--gains", "gains.csv", "--model", "naive", "--folds", "0")
    assert cli(*learn, "--decimal", "comma", "-o", "rule.json").status == 0
    for text in ("x;id\n1,125;a\n2,125;b\n", "x,id\n1.125,a\n2.125,b\n"):
        (tmp_path / "new.csv").write_text(text)
        assert gw.load("rule.json").decide("new.csv").action.to_list() == ["approve", "decline"]
