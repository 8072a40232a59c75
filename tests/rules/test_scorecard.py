import json
import re
import subprocess
import sys
import zipfile
from functools import cache
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from gainwise._core.expression import compute
from gainwise._core.formula import parse_formula
from gainwise._core.formula_text import formula_text
from gainwise._data.table import open_table
from gainwise._evaluation.bin_counts import count_bins
from gainwise._fit import loading as large
from gainwise._models.sample import Sample, read_feature
from tests.rules import cards
from tests.stated import LOSSES
from tests.support import ROOT, loan_gains, refused, without_warnings

OLD = ROOT / "tests" / "fixtures" / "format-1"
PLAIN = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -4, "decline": 0}})
BY_AMOUNT = gw.Gains(
    {"good": {"approve": "0.1 * amount - 60", "decline": 0}, "bad": {"approve": "-0.5 * amount", "decline": 0}}
)
JOBS = ("clerk", "=1+1", "missing", "nurse", "trader", "farmer", "pilot", "smith")


@cache
def book(rows=4_000, seed=0):
    """Synthetic. Risk falls with income, turns with age, and owes nothing to `noise` or `amount`."""
    random = np.random.default_rng(seed)
    income, age = random.lognormal(10.3, 0.5, rows).round(), random.integers(18, 80, rows)
    job = random.choice(len(JOBS), rows, p=[0.3, 0.2, 0.1, 0.2, 0.1, 0.097, 0.002, 0.001])
    owner, arrears, unstated = (random.random(rows) < share for share in (0.4, 0.2, 0.08))
    log_odds = np.where(unstated, 1, 1.5 * (10.3 - np.log(income))) + ((age - 48) / 22) ** 2 + job % 2 - owner + arrears
    columns = {"income": pl.Series(np.where(unstated, np.nan, income)).fill_nan(None), "age": age}
    columns |= {"job": np.array(JOBS)[job], "owner": owner, "arrears": arrears.astype(int)}
    columns |= {"noise": random.normal(size=rows), "amount": random.integers(3, 90, rows) * 100}
    bad = random.random(rows) < 1 / (1 + np.exp(2.6 - log_odds))
    return pl.DataFrame(columns | {"outcome": np.where(bad, "bad", "good")})


def fit(cases=None, gains=PLAIN, **options):
    cases = book() if cases is None else cases
    return gw.fit(cases, truth="outcome", gains=gains, **{"model": "scorecard", "folds": 0} | options)


def new_cases():
    """With values that training never saw, and values on round numbers."""
    row, cases = pl.int_range(pl.len()), book(500, 1)
    return cases.with_columns(
        income=pl.when(row % 3 == 0).then((pl.col("income") / 5_000).round() * 5_000).otherwise("income"),
        job=pl.when(row % 11 == 0).then(pl.lit("poet")).when(row % 13 > 0).then("job"),
        owner=pl.when(row % 17 > 0).then("owner"),
        arrears=pl.when(row % 19 == 0).then(2).otherwise("arrears"),
        lot=pl.Series(np.random.default_rng(0).random(500)),
    )


def assert_card_decides_alike(rule, cases, folder):
    rule.save(folder / "rule.json")
    gw.load(folder / "rule.json").scorecard().save(folder / "card.csv")
    card = cards.read_card(folder / "card.csv")
    decisions = rule.decide(cases, draw="lot", on_average=True, accept=["missing", "override"])
    assert decisions.action.n_unique() > 1
    assert [cards.action(card, case, case["lot"]) for case in cases.to_dicts()] == [*map(str, decisions.action)]
    if decisions.points is not None:
        assert [cards.totals(card, case)["points"] for case in cases.to_dicts()] == decisions.points.to_list()
        assert all(row["points"].lstrip("-").isdigit() for row in card)


@pytest.mark.parametrize("model", ["scorecard", "additive", "naive"])
@pytest.mark.parametrize(
    "options",
    [
        {"gains": loan_gains()},
        {"gains": BY_AMOUNT, "prior": {"good": 0.9, "bad": 0.1}},
        {"never": "approve if age < 21", "always": "approve if amount < 600 and age >= 21"},
        {"gains": loan_gains(), "never": "approve if age < 30"},
        {"gains": loan_gains(), "at_most": {"review": 0.05}, "features": ["job", "owner", "arrears"]},
        {"limit": "sum(amount if approve) <= 1500 per case"},
        {"limit": "share(approve if job in ('nurse', 'farmer')) >= 60%"},
    ],
    ids=["three actions", "by amount", "overrides", "one of three closed", "lots", "budget", "group"],
)
def test_the_exported_card_alone_gives_the_points_and_the_actions(model, options, tmp_path):
    assert_card_decides_alike(fit(model=model, **options), new_cases(), tmp_path)


def test_a_card_for_three_classes_has_points_for_each(tmp_path):
    cases = book().with_columns(outcome=pl.when(pl.col("noise") > 1).then(pl.lit("late")).otherwise("outcome"))
    gains = gw.Gains(PLAIN.to_dict() | {"late": {"approve": "-0.0001 * amount", "decline": 0}})
    with without_warnings():
        assert_card_decides_alike(fit(cases, gains, model="additive"), new_cases(), tmp_path)
    with pytest.raises(gw.InputError, match="Use --model tree"):
        fit(cases, gains)


def test_a_released_rule_has_a_card(tmp_path):
    rule, cases = gw.load(OLD / "minimax.rule.json"), pl.read_csv(OLD / "cases.csv")
    lots = np.random.default_rng(0).random(len(cases))
    assert_card_decides_alike(rule, cases.with_columns(lot=lots), tmp_path)
    assert rule.scorecard().to_frame()["cases"].is_null().all()


def test_stated_likelihoods_give_their_log_ratios_as_points():
    tests = {"test": ["strip"] * 2, "result": ["positive", "negative"], "ill": [0.8, 0.2], "well": [0.2, 0.8]}
    rule = gw.solve(tests, LOSSES, given="evidence", prior={"ill": 1 / 51, "well": 50 / 51}).to_rule()
    assert rule.scorecard().to_frame()["points"].to_list() == pytest.approx([600, -40, 40, 0])


def turns(points):
    return int((np.diff(np.sign(np.diff(points))) != 0).sum())


def test_the_card_is_small_round_and_follows_the_true_trends():
    frame = fit().scorecard().to_frame()
    numeric = frame.filter(pl.col("low").is_not_null() | pl.col("high").is_not_null())
    income, age = (numeric.filter(column=name) for name in ("income", "age"))
    assert set(frame["column"]) == {"(base)", "income", "age", "job", "owner", "arrears"}
    assert (np.diff(income["points"]) > 0).all()
    assert turns(age["points"]) == 1
    assert max(len(income), len(age)) <= 6
    assert all(cut % 500 == 0 for cut in income["low"].drop_nulls())
    assert frame.filter(pl.col("bin").is_in(["pilot", "smith"]))["points"].n_unique() == 1
    assert frame.filter(column="income", bin="missing")["points"].item() < income["points"].median()


def test_the_counts_are_those_of_the_training_cases():
    for row in fit().scorecard().to_frame().filter(pl.col("low") > 0, column="income").to_dicts():
        inside = book().filter(pl.col("income").is_between(row["low"], row["high"] or np.inf, closed="left"))
        assert row["cases"] == len(inside)
        assert row["share_bad"] == pytest.approx((inside["outcome"] == "bad").mean(), abs=1e-4)


def test_a_straight_trend_seldom_gets_a_turn():
    found = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        values = random.normal(size=(4, 800))
        bad = random.random(800) < 1 / (1 + np.exp(1 - values.T @ [1, 0.5, 0.3, 0.2]))
        rule = fit(dict(zip("abcd", values, strict=True)) | {"outcome": np.where(bad, "bad", "good")})
        found += [turns(points[2:]) for points in rule._data.source.points]
    assert len(found) >= 25
    assert sum(found) <= 1


def test_a_stated_direction_holds_against_the_data():
    rule = fit(monotone="age:good", accept="monotone")
    ages = pl.concat([book().head(1)] * 90).with_columns(age=pl.int_range(10, 100))
    steps = np.diff(rule.decide(ages).points)
    assert steps.min() == 0 < steps.max()


@pytest.mark.parametrize("prior", [None, {"good": 0.97, "bad": 0.03}])
def test_the_options_set_the_size_and_the_scale(prior):
    rule = fit(max_bins=3, max_columns=2, points="100@10", pdo=5, prior=prior, gains=loan_gains())
    decisions = rule.decide(book())
    odds = decisions.probabilities["good"] / decisions.probabilities["bad"]
    assert odds.to_numpy() == pytest.approx(10 * 2 ** ((decisions.points.to_numpy() - 100) / 5))
    assert len(rule.columns) == 2
    assert all(len(set(points[2:])) <= 3 for points in rule._data.source.points)
    bad = (book()["outcome"] == "bad").to_numpy()
    share = prior["bad"] if prior else bad.mean()
    weights = np.where(bad, share / bad.mean(), (1 - share) / (1 - bad.mean()))
    assert np.average(decisions.probabilities["bad"], weights=weights) == pytest.approx(share, rel=0.08)


def test_a_total_on_the_break_even_odds_goes_to_the_first_action(tmp_path):
    for gains in (PLAIN, gw.Gains({"good": {"decline": 0, "approve": 1}, "bad": {"decline": 0, "approve": -4}})):
        rule = fit(gains=gains, points=(10, 4), pdo=3)
        assert rule.scorecard().to_dict()["decision"][0] == f"approve if points >= {10 if gains is PLAIN else 11}"
        assert 10 in rule.decide(book()).points
        assert_card_decides_alike(rule, new_cases(), tmp_path)


def test_the_lookups_are_centred_and_restate_the_points():
    model = fit()._data.source
    codes = model.encode(open_table(book()).read())
    parts = [term.values[codes[term.column]] for term in model.terms]
    assert np.abs(np.mean(parts, axis=1)).max() < 1e-12
    assert model.intercept + sum(parts) == pytest.approx(model.scores(codes))


def test_the_cutoff_moves_with_the_amount_as_the_output_says():
    rule = fit(gains=BY_AMOUNT)
    formula = next(line for line in rule.summary(full=True).splitlines() if line.strip().startswith("600 + 20 * log("))
    starts = [each for each in rule.to_dict()["scorecard"]["cutoffs"] if each["action"] == "approve"]
    assert len({each["low"] for each in starts}) > 2
    for each in starts:
        amount = float(each["case"].removeprefix("amount ").replace(",", ""))
        wanted = 600 + 20 * np.log2(0.5 * amount / (0.1 * amount - 60) / 50)
        assert each["low"] == np.ceil(wanted)
        assert cards.worked_out(formula.strip(), {"amount": amount}) == pytest.approx(wanted)


def test_validation_foretells_new_cases_and_revising_repeats_it():
    rule = fit(book(1_500), folds=3, max_columns=3, monotone="income:good")
    later = rule.evaluate(book(40_000, 2)).gain.value
    assert rule.validation.gain.low < later < rule.validation.gain.high
    assert "Readability" in repr(rule)
    assert rule.revise(book(1_500)).validation.gain == rule.validation.gain
    with refused("overlap", "chosen from"):
        rule.revise(book(1_500).drop("noise"))


def test_revising_may_sample_the_cases_that_fitting_held_whole(monkeypatch):
    rule = fit(folds=2, features=["owner", "age", "noise"])
    # Fewer columns leave room for more cases.
    monkeypatch.setattr(large, "_room", lambda *given: SimpleNamespace(as_read=3_000 if given[3].source else 2_000))
    assert rule.revise(book()).validation.gain.value == pytest.approx(rule.validation.gain.value, abs=0.05)


def test_shares_from_a_stratified_sample_stand_for_all_the_cases():
    good, bad = (book().filter(outcome=name) for name in ("good", "bad"))
    cases = open_table(pl.concat([good.head(len(bad)), bad])).read()
    sample = Sample((read_feature(cases, "owner", "boolean"),), np.repeat([0, 1], len(bad)), 2)
    (counts,) = count_bins(fit(features="owner")._data.source, sample, np.array([len(good), len(bad)]) / len(book()))
    assert counts.shares[-1][1] == pytest.approx((book().filter("owner")["outcome"] == "bad").mean(), abs=0.02)


def test_a_column_named_odds_is_not_taken_for_the_cards():
    gains = gw.Gains({"good": {"bet": "odds", "pass": 0}, "bad": {"bet": -100, "pass": 0}})
    lines = fit(book().rename({"age": "odds"}), gains).scorecard().to_dict()["decision"]
    assert lines[:2] == ["card_odds = 50 * 2 ^ ((points - 600) / 20)", "bet is worth card_odds * odds - 100"]


def test_a_new_prior_keeps_the_points_and_moves_the_cutoff(tmp_path):
    old = fit()
    new = old.revise(prior={"good": 0.6, "bad": 0.4})
    assert new.scorecard().to_frame().drop("decision").equals(old.scorecard().to_frame().drop("decision"))
    assert new.to_dict()["scorecard"]["cutoffs"][1]["low"] > old.to_dict()["scorecard"]["cutoffs"][1]["low"]
    assert_card_decides_alike(new, new_cases(), tmp_path)


def test_scikit_learn_gets_the_same_card():
    from gainwise.sklearn import DiscreteBayesClassifier

    options, features = {"max_bins": 4, "max_columns": 3, "points": "0@1", "pdo": 10}, book().drop("outcome")
    estimator, rule = DiscreteBayesClassifier("scorecard", **options).fit(features, book()["outcome"]), fit(**options)
    assert estimator.scorecard().to_frame()[:, :5].equals(rule.scorecard().to_frame()[:, :5])
    assert estimator.predict_proba(features)[:, 0] == pytest.approx(
        rule.decide(features).probabilities["bad"].to_numpy()
    )


def test_an_explanation_adds_up_the_points():
    rule, cases = fit(accept="missing"), new_cases()
    with without_warnings():
        for row, points in enumerate(rule.decide(cases).points[:4]):
            assert ["(total)", str(points)] in map(str.split, repr(rule.explain(cases, row=row)).splitlines())


def test_many_categories_of_noise_stay_off_the_card():
    codes = np.random.default_rng(0).integers(0, 200, (3, len(book())))
    noise = (pl.Series(f"code{at}", [f"c{code}" for code in own]) for at, own in enumerate(codes))
    assert set(fit(book().with_columns(noise)).columns) == {"income", "age", "job", "owner", "arrears"}


def test_a_cutoff_beyond_every_total_is_pointed_out():
    harsh = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -5_000, "decline": 0}})
    assert 'No total on this card leads to "approve"' in repr(fit(gains=harsh))
    assert "No total" not in repr(fit())


def test_columns_that_never_vary_give_an_empty_card():
    rule = fit(book(300).select(pl.col("outcome"), same=pl.lit(1.5), text=pl.lit("a")))
    assert "No column earned" in repr(rule)
    assert rule.scorecard().to_frame()["column"].to_list() == ["(base)"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_bins": 1}, "--max-bins: 1 must be"),
        ({"max_columns": 0}, "--max-columns: 0 must be"),
        ({"points": "600"}, "POINTS@ODDS"),
        ({"points": "600@0"}, "POINTS@ODDS"),
        ({"points": 600}, "POINTS@ODDS"),
        ({"pdo": -20}, "--pdo: -20 must be"),
        ({"pdo": float("nan")}, "--pdo"),
        ({"model": "auto", "pdo": 20}, "Add --model scorecard"),
        ({"tests": {"test": ["age"], "price": [1]}}, "--model scorecard"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(gw.InputError, match=words):
        fit(**options)


def run(*words):
    return subprocess.run(
        [sys.executable, "-m", "gainwise", *map(str, words)], capture_output=True, text=True, check=False
    )


def test_the_command_writes_text_as_text(tmp_path):
    fit().save(rule := tmp_path / "rule.json")
    for name in ("card.csv", "card.xlsx"):
        done = run("export", "--rule", rule, "--scorecard", tmp_path / name, "--json")
        assert json.loads(done.stdout)["decision"][-1] == "otherwise decline"
    assert ",'=1+1," in (tmp_path / "card.csv").read_text()
    with zipfile.ZipFile(tmp_path / "card.xlsx") as workbook:
        assert b"<f>" not in workbook.read("xl/worksheets/sheet1.xml")
    sheet, frame = pl.read_excel(tmp_path / "card.xlsx"), gw.load(rule).scorecard().to_frame()
    assert sheet.rows() == frame.rows()


@pytest.mark.parametrize(
    ("rule", "more", "words"),
    [
        ("trees", ["--scorecard", "card.csv"], "weighs columns together"),
        ("bands", ["--scorecard", "card.csv"], 'thresholds on "risk"'),
        ("minimax", ["--scorecard", "card.pdf"], ".csv or .xlsx"),
        ("minimax", ["--scorecard", "card.csv", "--sql", "duckdb"], "--sql"),
        ("minimax", [], "--scorecard FILE"),
    ],
)
def test_what_cannot_be_a_card_is_refused(rule, more, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = run("export", "--rule", OLD / f"{rule}.rule.json", *more)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert words in " ".join(done.stderr.split())


@pytest.mark.parametrize(
    "text",
    [
        "a - (b - 2) / (a * -3)",
        "(-2) ^ 2 * a + (a ^ b) ^ 2 + (-2) ^ if(a > 1, 2, 3) + 2 ^ -b",
        "if(not (a > 1 or b < 1) and a != b, min(a, `b c`), -log(b))",
    ],
)
def test_a_formula_written_out_means_the_same(text):
    formula, values = parse_formula(text, "here"), np.random.default_rng(0).uniform(0.5, 2, (3, 50))
    amounts = dict(zip(("a", "b", "b c"), values, strict=True))
    assert compute(parse_formula(formula_text(formula), "here"), amounts) == pytest.approx(compute(formula, amounts))
    reading = parse_formula("if(r in ('O''Neil', 'x') or r is missing or s == true or r != 'y', 1, 2)", "here")
    assert parse_formula(formula_text(reading), "here") == reading


def test_the_printed_card_names_every_category():
    random = np.random.default_rng(0)
    trades = [f"trade number {at}" for at in range(24)]
    own = random.integers(24, size=3000)
    outcome = np.where(random.random(3000) < 0.15 + 0.5 * (own % 2), "bad", "good")
    cases = {"trade": np.array(trades)[own], "outcome": outcome}
    printed = str(gw.fit(cases, truth="outcome", gains=loan_gains(), model="scorecard", folds=0).scorecard())
    assert sorted(re.findall(r"trade number \d+", printed)) == sorted(trades)
