"""Fitting on more cases than the sample, with the sample and the chunks made small."""

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from gainwise._fit.memory import Memory
from tests.internals import limit_memory, read_in_chunks, sample_for_fitting
from tests.support import assert_close, loan_gains, loans, refused

SAMPLE, CASES = 1_500, 30_000


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    sample_for_fitting(monkeypatch, SAMPLE)
    limit_memory(monkeypatch, read=SAMPLE)
    read_in_chunks(monkeypatch, 7_000)


@pytest.fixture
def on_file(tmp_path):
    def fit(cases, gains=None, **options):
        cases.write_parquet(tmp_path / "cases.parquet")
        if not options.keys() & {"score", "probability", "features"}:
            options["ignore"] = "risk"
        return gw.fit(tmp_path / "cases.parquet", truth="outcome", gains=gains or loan_gains(), **options)

    return fit


def risk(rule, cases):
    return rule.decide(cases).probabilities["bad"].to_numpy()


def error(rule, cases):
    return np.abs(risk(rule, cases) - cases["risk"].to_numpy()).mean()


def with_truth(cases, chance):
    bad = np.random.default_rng(9).random(len(cases)) < chance
    return cases.with_columns(risk=pl.Series(chance), outcome=pl.Series(np.where(bad, "bad", "good")))


def interacting(rows, seed=0):
    cases = loans(rows, seed)
    sign = np.where((cases["region"] == "south").to_numpy() ^ cases["owner"].to_numpy(), 1, -1)
    return with_truth(cases, 1 / (1 + np.exp(1 - 2 * sign * cases["debt"].to_numpy())))


def test_trees_learn_from_as_many_cases_as_there_is_room_for(on_file, monkeypatch):
    cases, new = interacting(CASES), interacting(20_000, seed=1)
    rule = on_file(cases, folds=2)
    assert rule.notes[0].startswith("All 30,000 cases were used")
    assert rule.validation.cases == CASES
    limit_memory(monkeypatch, binned=2_000)
    cramped = on_file(cases, folds=2)
    assert any("The trees learned from a stratified sample of" in text and "--memory" in text for text in cramped.notes)
    assert cramped.validation.cases == CASES
    assert error(rule, new) < 0.6 * error(cramped, new)
    with refused("overlap", "These are the cases that the rule was fitted on"):
        rule.evaluate(cases)


@pytest.mark.parametrize(
    "options", [{"model": "additive", "at_most": {"review": 0.1}}, {"probability": {"bad": "risk"}}]
)
def test_validation_is_that_of_the_decisions_written_for_every_case(on_file, tmp_path, options):
    cases = loans(CASES).with_columns(
        outcome=pl.when(pl.int_range(CASES) % 100 > 0).then("outcome"),
        today=pl.when(pl.col("debt") < -1).then(pl.lit("approve")).otherwise(pl.lit("decline")),
    )
    shared = {"versus": "today", "weight": "amount", "by": "region"}
    found = on_file(cases, decisions=tmp_path / "out.parquet", **shared, **options).validation.to_dict()
    written = pl.read_parquet(tmp_path / "out.parquet")
    assert written["action"].is_null().equals(cases["outcome"].is_null())
    wanted = gw.evaluate("outcome", "action", loan_gains(), cases=written.drop_nulls("action"), **shared).to_dict()
    assert (found["cases"], found["unknown_outcomes"], found["counts"]) == (29_700, 300, wanted["counts"])
    assert_close(
        [found[key]["value"] for key in ("gain", "advantage")], [wanted[key]["value"] for key in ("gain", "advantage")]
    )
    assert {name: own["cases"] for name, own in found["segments"]["region"].items()} == {
        name: own["cases"] for name, own in wanted["segments"]["region"].items()
    }


@pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")
@pytest.mark.parametrize("model", ["table", "auto", "boosted"])
def test_no_case_is_judged_by_a_model_that_saw_its_group(on_file, tmp_path, model):
    """Each shop's cases share one outcome, so a model that had seen the shop would be right every time."""
    random = np.random.default_rng(0)
    shop = random.integers(200, size=CASES)
    cases = loans(CASES).select("risk", "debt", "amount", shop=pl.Series([f"s{n}" for n in shop]), unit=pl.Series(shop))
    cases = cases.with_columns(outcome=pl.Series(np.where(random.random(200) < 0.3, "bad", "good")[shop]))
    found = on_file(cases, model=model, group="unit", folds=3, decisions=tmp_path / "out.csv").validation
    assert pl.read_csv(tmp_path / "out.csv").group_by("unit").agg(pl.col("fold").n_unique())["fold"].max() == 1
    assert found.gain.value < found.best_single_action.gain + 0.05
    assert found.gain.high - found.gain.low > 0.2
    assert on_file(cases, model=model, folds=3, accept=["group", "leak"]).validation.gain.value > found.gain.value + 0.4


@pytest.mark.parametrize("model", ["naive", "auto", "boosted"])
def test_in_time_order_no_case_is_judged_by_a_later_one(on_file, tmp_path, model):
    """Debt means the opposite in the last period, which its fold cannot know."""
    cases = loans(CASES).with_columns(month=pl.int_range(CASES) % 4)
    slope = np.where(cases["month"] == 3, -6, 1)
    cases = with_truth(cases, 1 / (1 + np.exp(-slope * cases["debt"].to_numpy())))
    found = on_file(cases, model=model, time="month", folds=3, decisions=tmp_path / "out.parquet").validation
    written = pl.read_parquet(tmp_path / "out.parquet")
    assert found.cases == 3 * CASES // 4
    assert written["fold"].equals(written["month"].replace(0, None), check_dtypes=False)
    last = written.filter(month=3)
    assert np.abs(last["p_bad"] - 1 / (1 + np.exp(-last["debt"]))).mean() < 0.06


@pytest.mark.filterwarnings("ignore:.*repeat another exactly")
def test_copies_share_a_fold_and_add_no_certainty(on_file, tmp_path, monkeypatch):
    sample_for_fitting(monkeypatch, 6_000)
    limit_memory(monkeypatch, read=6_000)
    once = loans(7_000).with_columns(income=np.random.default_rng(0).normal(size=7_000))
    found = on_file(pl.concat([once] * 4), model="naive", decisions=tmp_path / "out.parquet").validation.gain
    assert (
        pl.read_parquet(tmp_path / "out.parquet").group_by("income").agg(pl.col("fold").n_unique())["fold"].max() == 1
    )
    wanted = on_file(once, model="naive").validation.gain
    assert found.high - found.low == pytest.approx(wanted.high - wanted.low, rel=0.15)


@pytest.mark.parametrize("model", ["scorecard", "tree"])
def test_a_readable_model_learns_from_the_sample_and_is_judged_on_all(on_file, model, tmp_path):
    cases = loans(CASES)
    options = {"at_most": {"review": 0.2}, "always": "decline if amount > 4800", "decisions": tmp_path / "out.parquet"}
    rule = on_file(cases, model=model, folds=2, **options)
    assert any("and was validated on them all" in text for text in rule.notes)
    assert rule.validation.cases == CASES
    assert rule.readability_cost is not None
    actions = rule.decide(cases).action.cast(pl.String)
    # Each fold has its own cuts and lots. Rows out of step would agree under half of the time.
    assert (pl.read_parquet(tmp_path / "out.parquet")["action"].cast(pl.String) == actions).mean() > 0.85
    assert (actions == "review").mean() < 0.225


def test_a_prior_a_direction_and_three_classes(on_file):
    cases = loans(CASES)
    late = (cases["outcome"] == "good").to_numpy() & (
        np.random.default_rng(1).random(CASES) < cases["amount"].to_numpy() / 6000
    )
    cases = cases.with_columns(outcome=pl.when(pl.Series(late)).then(pl.lit("late")).otherwise("outcome"))
    gains = gw.Gains({"good": {"yes": 2, "no": 0}, "late": {"yes": 0.5, "no": 0}, "bad": {"yes": -6, "no": 0}})
    rule = on_file(cases, gains, prior={"bad": 0.1, "late": 0.3}, monotone="debt:bad", folds=2)
    assert sum(rule.validation.confusion["bad"].values()) == pytest.approx(0.1)
    assert rule.validation.promised_gain == pytest.approx(rule.validation.gain.value, abs=0.02)
    rising = cases.head(1).drop("debt").join(pl.DataFrame({"debt": np.linspace(-4, 4, 400)}), how="cross")
    assert (np.diff(risk(rule, rising)) >= -1e-12).all()


@pytest.mark.parametrize(
    "options", [{"at_most": {("bad", "approve"): 0.1}, "confidence": 0.95}, {"time": "amount", "group": "shop"}]
)
def test_what_needs_every_case_in_view_stays_on_the_sample_and_says_so(on_file, options):
    rule = on_file(
        loans(CASES).with_columns(shop=pl.int_range(CASES) // 2 % 9_000), model="naive", features="debt", **options
    )
    assert any("fitted and validated on a stratified sample" in text and "--memory" in text for text in rule.notes)


@pytest.mark.parametrize(("text", "size"), [("4GB", 4e9), (" 1.5 g", 1.5e9), ("2GiB", 2**31), ("1500MB", 1.5e9)])
def test_memory_is_read_with_its_unit(text, size):
    assert Memory.of(text).size == size


@pytest.mark.parametrize(
    ("memory", "message"), [("8", "with its unit"), (8, "with its unit"), ("200MB", "1GB or more")]
)
def test_memory_that_cannot_be_meant_is_refused(memory, message):
    with pytest.raises(gw.InputError, match=message):
        gw.fit(loans(), truth="outcome", gains=loan_gains(), memory=memory)


@pytest.mark.parametrize("options", [{"model": "additive"}, {"model": "naive", "folds": 0}, {"score": "risk"}])
def test_limits_that_are_priced_on_the_sample_hold_on_all_the_cases(on_file, options, monkeypatch):
    sample_for_fitting(monkeypatch, 8_000)
    limit_memory(monkeypatch, read=8_000)
    cases = loans(60_000)
    actions = on_file(cases, at_most={("bad", "review"): 0.1}, **options).decide(cases).action
    assert 0.07 < (actions.filter(cases["outcome"] == "bad") == "review").mean() <= 0.1
    actions = on_file(cases, limit="sum(amount if review) <= 500 per case", **options).decide(cases).action
    assert 499 < (cases["amount"] * (actions == "review")).mean() <= 500
