"""Bins by hand, special codes, and a card that can be read and signed."""

import re
from functools import cache

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.tables.forms import FORMS

LENDING = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -3, "decline": 0}})
JOBS = {"clerk": 0, "cook": 0, "nurse, senior": -1, "nurse": -1, "driver": 1, "missing": 1}


def book(rows=4000, seed=0):
    """Of the months, -9 is 66% bad and -7 is 4% bad."""
    random = np.random.default_rng(seed)
    months = random.choice([-9, -7, *range(100)], rows, p=[0.1, 0.15, *[0.0075] * 100])
    age, job, owner = random.integers(18, 70, rows), random.choice([*JOBS], rows), random.random(rows) < 0.4
    risk = np.select([months == -9, months == -7], [0.7, -3.2], 0.3 - months / 35)
    risk += (44 - age) / 25 + np.array([*map(JOBS.get, job)]) * 0.6 - owner * 0.5
    outcome = np.where(random.random(rows) < 1 / (1 + np.exp(-risk)), "bad", "good")
    return pl.DataFrame({"months": months, "age": age, "job": job, "owner": owner, "outcome": outcome})


def fit(cases=None, **options):
    options = {"gains": LENDING, "model": "scorecard", "folds": 0} | options
    return gw.fit(book() if cases is None else cases, truth="outcome", **options)


@cache
def automatic():
    return fit(folds=5)


def rows_of(rule, column):
    return rule.scorecard().to_frame().filter(column=column)


def points_of(rule, column):
    return dict(rows_of(rule, column).select("bin", "points").rows())


def ages(*rows):
    return pl.DataFrame(rows, ["low", "high", "fixed_points"], orient="row", strict=False).with_columns(
        column=pl.lit("age")
    )


@pytest.mark.parametrize("name", ["card.csv", "card.xlsx"])
def test_an_exported_card_comes_back_the_same_and_costs_nothing(tmp_path, cli, name):
    automatic().scorecard().save(tmp_path / name)
    book().write_csv(tmp_path / "book.csv")
    (tmp_path / "gains.csv").write_text("class,approve,decline\ngood,1,0\nbad,-3,0\n")
    options = ["--truth", "outcome", "--gains", tmp_path / "gains.csv", "--model", "scorecard", "--json"]
    found = cli("fit", tmp_path / "book.csv", *options, "--bins", tmp_path / name).json
    assert found["scorecard"] == automatic().scorecard().to_dict()
    assert found["bins_cost"] == {"value": 0, "low": 0, "high": 0}


@pytest.mark.parametrize("save", FORMS.values(), ids=FORMS)
@pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")
def test_stated_cuts_are_kept_exactly_in_any_form_of_file(save, tmp_path):
    rows = [["column", "bin", "low", "high"], ["age", "young", "", "30.5"], ["age", "middle", "30.5", "31.5"]]
    rule = fit(book(600), bins=save([*rows, ["age", "old", "31.5", ""]], tmp_path))
    assert rows_of(rule, "age")["high"].drop_nulls().to_list() == [30.5, 31.5]


def test_the_points_of_stated_bins_are_a_logistic_regressions():
    from sklearn.linear_model import LogisticRegression

    cases = book(20_000).select("age", "job", "outcome")
    groups = ["clerk; cook", "nurse; nurse, senior", 'driver; "missing"']
    jobs = pl.DataFrame({"column": "job", "bin": groups})
    rule = fit(cases, bins=pl.concat([ages((None, 30, None), (30, 55, None), (55, None, None)), jobs], how="diagonal"))
    effect = cases["job"].replace_strict(JOBS)
    flags = np.column_stack([cases["age"] >= 30, cases["age"] >= 55, effect == -1, effect == 1])
    wanted = LogisticRegression(C=1e6).fit(flags, cases["outcome"] == "good").coef_[0] * 20 / np.log(2)
    job = points_of(rule, "job")
    found = [*np.diff(rows_of(rule, "age")["points"][:3]), job["nurse"] - job["cook"], job["driver"] - job["cook"]]
    assert found == pytest.approx(wanted, abs=1.6)
    assert (job["clerk"], job["nurse, senior"], job['"missing"']) == (job["cook"], job["nurse"], job["driver"])


def test_a_category_moves_to_the_group_whose_points_it_is_given():
    card = automatic().scorecard().to_frame()
    moved = pl.when(pl.col("bin") == "cook").then(points_of(automatic(), "job")["driver"]).otherwise("points")
    job = points_of(fit(bins=card.with_columns(points=moved)), "job")
    assert job["cook"] == job["driver"] != job["clerk"]


def test_the_cost_of_an_edit_is_what_validation_loses_and_the_rule_keeps_it(tmp_path):
    blunt = pl.DataFrame({"column": "months", "bin": "", "low": [None, 90], "high": [90, None]})
    rule = fit(bins=blunt, folds=5)
    assert rule.bins_cost.value == pytest.approx(automatic().validation.gain.value - rule.validation.gain.value)
    assert rule.bins_cost.low > 0
    rule.save(tmp_path / "rule.json")
    again = gw.load(tmp_path / "rule.json")
    assert "The stated bins cost" in str(again)
    assert again.revise(book()).validation.gain.value == pytest.approx(rule.validation.gain.value)


def test_a_pinned_bin_has_its_points_and_a_neutral_one_the_mean():
    free = rows_of(fit(bins=ages((None, 30, None), (30, 55, None), (55, None, None))), "age")["points"]
    rule = fit(bins=ages((None, 30, "Neutral"), (30, 55, None), (55, None, "90")))
    young, middle, old = (card := rows_of(rule, "age")[:3])["points"]
    assert (middle, old) == (free[1], 90)
    assert young == round(np.average(card["points"], weights=card["cases"]))
    assert rule.decide(book()).to_frame()["p_bad"].mean() == pytest.approx(
        (book()["outcome"] == "bad").mean(), abs=0.01
    )


def test_free_bins_give_way_to_a_pin_under_a_direction():
    rule = fit(bins=ages((None, 30, "25"), (30, 55, None), (55, None, None)), monotone="age:good")
    points = rows_of(rule, "age")["points"][:3]
    assert points[0] == 25
    assert points.is_sorted()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("age,,,30,\nage,,28,,", r'row 3: the bins of "age" overlap.*28.*row 2.*30\. Give each low'),
        ("age,,,30,\nage,,35,,", r'row 3: the bins of "age" leave a gap.*35.*30'),
        (
            "age,,20,30,\nage,,30,,",
            r"row 2: .* leave a gap: no bin holds \d+ of the cases\. Leave this row's low empty",
        ),
        ("age,,,30,\nage,,30,20,", "row 3: low is above high"),
        ("age,,,30,\nage,,30,,\nage,blank,,,", 'row 4: the bin "blank" has neither low nor high.*call it missing'),
        ("age,young,,,\nage,old,,,", "row 3: .* overlap"),
        ("job,cook;clerk,,,\njob,nurse;Cook,,,", r'row 3: "cook" also stands in bins.csv, row 2\. Keep one'),
        ("job,cook,,,\njob,clark,,,", 'row 3: no case has "clark"'),
        ("job,cook,1,2,", 'row 2: "job" holds text'),
        ("agee,,,30,\nagee,,30,,", 'row 2: "agee" is not among the features.*Did you mean "age"'),
        ("age,,,30,40\nage,,30,,10", "row 3: 10 points after 40.*--monotone"),
        ("age,,,30,1.5\nage,,30,,", 'row 2: fixed_points is "1.5"'),
        ("age,,,thirty,\nage,,30,,", 'row 2: high is "thirty"'),
        ("age,missing,,,3", 'row 2: "age" has no ranges'),
        ("(base),,,,500", "row 2: the base cannot be fixed"),
    ],
)
def test_bad_bins_are_refused_with_their_row(tmp_path, rows, message):
    (path := tmp_path / "bins.csv").write_text(f"column,bin,low,high,fixed_points\n{rows}\n")
    with pytest.raises(gw.InputError, match=message):
        fit(book(600), bins=path, monotone="age:good")


def test_a_misspelt_heading_does_not_lose_the_pins():
    with pytest.raises(gw.InputError, match='Did you mean "fixed_points"'):
        fit(bins=ages((None, 30, "4"), (30, None, None)).rename({"fixed_points": "fixed point"}))


@pytest.mark.parametrize("options", [{}, {"monotone": "months:good"}])
@pytest.mark.parametrize("codes", [(-9, -7), (998, 999)])
def test_special_codes_are_found_and_stand_outside_any_order(codes, options):
    def coded(cases):
        return cases.with_columns(pl.col("months").replace([-9, -7], codes))

    rule = fit(coded(book()), **options)
    bad, safe, *ranges, _ = rows_of(rule, "months").rows(named=True)
    assert (bad["bin"], safe["bin"]) == tuple(f"code {code}" for code in codes)
    assert bad["points"] <= ranges[0]["points"] < ranges[-1]["points"] < safe["points"]
    later = coded(book(20_000, 1))
    additive = fit(coded(book()), model="additive")
    assert rule.evaluate(later).gain.value > 0.95 * additive.evaluate(later).gain.value


def test_ordinary_negative_numbers_are_no_codes():
    rule = fit(book().filter(pl.col("months") >= 0).with_columns(pl.col("months") // 5 - 3))
    assert not rows_of(rule, "months")["bin"].str.contains("code").any()


@pytest.mark.parametrize("model", ["scorecard", "additive", "auto"])
def test_a_stated_code_in_the_middle_of_a_range_is_outside_the_order(model):
    cases = book().filter(pl.col("months").is_in([-9, 50]).not_()).with_columns(pl.col("months").replace(-7, 20))
    rule = fit(cases, model=model, special="months=20", monotone="months:good")
    probe = pl.DataFrame({"months": [19, 20, 21, 70], "age": 44, "job": "cook", "owner": False})
    decided = rule.decide(probe, reasons=4)
    below, code, above, far = decided.to_frame()["p_bad"]
    assert below >= above >= far > code


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"special": "months"}, "like months=-9,-7"),
        ({"special": "job=1"}, '"job" holds text'),
        ({"special": {"moths": [-9]}}, 'Did you mean "months"'),
        ({"special": "months=-9", "model": "naive"}, "--special needs --model"),
        ({"special": "months=-9", "model": "boosted", "monotone": "months:good"}, "Use --model auto"),
    ],
)
def test_bad_codes_are_refused(options, message):
    with pytest.raises(gw.InputError, match=message):
        fit(book(600), **options)


def test_a_column_of_ones_and_gaps_is_on_the_card_as_it_decides():
    rule = fit(book().select("outcome", flag=pl.when(pl.col("months") == -7).then(1)))
    points, base = points_of(rule, "flag"), rows_of(rule, "(base)")["points"][0]
    found = rule.decide({"flag": [1, None, 2]}, accept="range").to_frame()["points"] - base
    assert found.to_list() == [points["0 or 1"], points["missing"], points["(other)"]]


@pytest.mark.parametrize("model", ["scorecard", "additive"])
@pytest.mark.parametrize("gains", [LENDING, gw.Gains.from_losses({"bad": {"a": 5, "d": 0}, "good": {"a": 0, "d": 1}})])
@pytest.mark.parametrize("good", [999, 1001, 300])
def test_more_points_favour_the_class_that_gains_more(good, gains, model):
    cases = pl.concat([book().filter(outcome="good").head(good), book().filter(outcome="bad").head(1000)])
    assert fit(cases, gains=gains, model=model).scorecard().to_dict()["scale"]["class"] == "good"


def test_every_category_is_listed_and_told_apart(tmp_path):
    random = np.random.default_rng(0)
    town = random.integers(300, size=12_000)
    outcome = np.where(random.random(12_000) < np.where(town % 2, 0.6, 0.1), "bad", "good")
    rule = fit(pl.DataFrame({"town": [f"Town {n}, North" for n in town], "outcome": outcome}), max_bins=2)
    gw.report(rule, tmp_path / "page.html")
    for text in (rule.summary(full=True), (tmp_path / "page.html").read_text("utf-8").replace("&#34;", '"')):
        assert len(set(re.findall(r'"Town \d+, North"', text))) == 300


@pytest.mark.parametrize("fee", [200, 35.5])
def test_the_cut_offs_under_a_budget_can_be_signed(fee):
    cases = book().with_columns(LOAN=np.random.default_rng(1).integers(1000, 40_000, 4000))
    gains = gw.Gains(
        {"good": {"approve": "0.2 * LOAN", "decline": 0}, "bad": {"approve": f"-0.6 * LOAN - {fee}", "decline": 0}}
    )
    rule = fit(cases, gains=gains, limit="sum(LOAN if approve) <= 5000 per case", on_average=True)
    (line,) = (line for line in rule.scorecard().to_dict()["decision"] if line.startswith("approve"))
    assert re.fullmatch(rf"approve is worth odds \* \(0\.\d{{1,6}} \* LOAN\) - 0\.\d{{1,6}} \* LOAN - {fee}", line)
    assert (cases["LOAN"] * (rule.decide(cases).action == "approve")).mean() == pytest.approx(5000, rel=0.01)
