import pickle

import numpy as np
import polars as pl
import pytest
from sklearn.naive_bayes import CategoricalNB

import gainwise as gw
from tests.internals import limit_memory, read_in_chunks, sample_for_fitting
from tests.support import loan_gains, loans, noted, refused, shared_task

FEATURES = ["debt", "owner", "region"]
AB = gw.Gains({"A": {"A": 1, "B": 0}, "B": {"A": 0, "B": 2}})


def fit(cases, **options):
    return gw.fit(
        cases, **{"truth": "outcome", "gains": loan_gains(), "model": "naive", "features": FEATURES} | options
    )


def risk(rule, cases, **options):
    return rule.decide(cases, **options).probabilities["bad"].to_numpy()


def test_plain_naive_bayes_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    truth = random.integers(0, 3, 500)
    codes = (random.integers(0, 3, (500, 4)) + truth[:, None] * random.integers(0, 2, (500, 4))) % 4
    cases = pl.DataFrame({f"x{n}": [f"v{code}" for code in column] for n, column in enumerate(codes.T)} | {"y": truth})
    gains = gw.Gains({c: {a: int(a == c) for a in range(3)} for c in (2, 0, 1)})
    found = gw.fit(cases, truth="y", gains=gains, model="naive", folds=0).decide(cases).probabilities
    np.testing.assert_allclose(found.select("0", "1", "2"), CategoricalNB().fit(codes, truth).predict_proba(codes))


def test_the_table_model_learns_what_no_single_column_shows_and_backs_off():
    rows = [(a, b, "AB"[a != b]) for a in "xy" for b in "xy"] * 50 + [("z", "x", "B")] * 5
    cases = pl.DataFrame(rows, schema=["a", "b", "y"], orient="row")
    table, naive = (gw.fit(cases, truth="y", gains=AB, model=model, folds=0) for model in ("table", "naive"))
    new = {"a": ["x", "x", "z", "z"], "b": ["x", "y", "x", "y"]}
    same, different, thin, unseen = table.decide(new).probabilities["B"]
    assert same < 0.03 < 0.97 < different
    assert naive.decide(new).probabilities["B"][2] < thin < different
    assert unseen == pytest.approx(naive.decide(new).probabilities["B"][3])


@pytest.mark.parametrize("model", ["naive", "table"])
def test_an_unseen_category_gives_no_evidence(model):
    rule = gw.fit({"x": list("pppq" * 5), "y": list("AAAB" * 5)}, truth="y", gains=AB, model=model, folds=0)
    found = rule.decide({"x": ["r", None]})
    assert found.probabilities["A"].to_list() == pytest.approx([0.75, 0.75])
    assert noted(found, '"x" in 1 case')


def test_a_2_in_a_column_of_0_and_1_gives_no_evidence():
    rule = gw.fit({"x": [0, 0, 0, 1], "y": list("AAAB")}, truth="y", gains=AB, model="naive", folds=0)
    found = rule.decide({"x": [2]})
    assert found.probabilities["A"][0] == pytest.approx(0.75)
    assert noted(found, '"x" in 1 case')


def test_missing_is_evidence_where_training_had_it():
    cases = {"x": [1.5, 2.5, None, None] * 20, "y": list("AABB") * 20}
    rule = gw.fit(cases, truth="y", gains=AB, model="naive", folds=0, accept="leak")
    assert rule.decide({"x": [None, np.nan, 1.5]}).action.to_list() == ["B", "B", "A"]


def test_a_class_absent_from_a_fold_keeps_its_column():
    gains = gw.Gains({c: {a: int(a == c) for a in "ABC"} for c in "ABC"})
    rule = gw.fit({"x": list("pqpqpr"), "y": list("ACACAB")}, truth="y", gains=gains, model="naive", folds=3)
    assert [sum(row.values()) for row in rule.validation.confusion.values()] == pytest.approx([3 / 6, 1 / 6, 2 / 6])


def test_validation_does_not_reward_memorising():
    random = np.random.default_rng(0)
    cases = {f"x{n}": random.choice(list("pqrs"), 400) for n in range(6)} | {"y": random.choice(list("AB"), 400)}
    found = gw.fit(cases, truth="y", gains=AB, model="table").validation
    assert found.gain.low < found.best_single_action.gain
    memorised = gw.fit(cases, truth="y", gains=AB, model="table", folds=0).decide(cases).action
    assert gw.evaluate(cases["y"], memorised, AB).gain.value > found.gain.high


def test_groups_stop_one_customers_rows_from_judging_each_other():
    random = np.random.default_rng(0)
    customer = np.arange(150).repeat(6)
    cases = {"who": customer, "postcode": [f"p{n}" for n in customer], "y": random.choice(list("AB"), 150)[customer]}
    options = {"truth": "y", "gains": AB, "model": "naive", "features": "postcode", "accept": ["id", "group", "leak"]}
    leaky, honest = (gw.fit(cases, group=group, **options) for group in (None, "who"))
    assert honest.validation.gain.low < honest.validation.best_single_action.gain < leaky.validation.gain.low


def test_time_validates_on_later_cases_only():
    cases = loans(1000).with_columns(day=pl.date_range(pl.date(2020, 1, 1), pl.date(2022, 9, 26)))
    rule = fit(cases, time="day", features=None, ignore="risk")
    assert "day" not in rule.columns
    assert 0 < rule.validation.cases < 1000


@pytest.mark.parametrize("model", ["naive", "table"])
def test_order_and_the_scale_of_weights_change_nothing(model):
    cases = loans()
    other = cases.sort("outcome").select(reversed(cases.columns)).with_columns(pl.col("amount") * 1000)
    first, second = (
        fit(cases, model=model, weight="amount"),
        fit(other, model=model, weight="amount", features=FEATURES[::-1]),
    )
    np.testing.assert_allclose(risk(first, cases), risk(second, cases), atol=1e-6)
    assert first.validation.gain.to_dict() == pytest.approx(second.validation.gain.to_dict())


def test_a_prior_corrects_both_the_probabilities_and_the_evaluation():
    cases = loans(2000)
    plain, rare = fit(cases), fit(cases, prior={"bad": "2%"})
    np.testing.assert_allclose(risk(rare, cases), risk(plain, cases, prior={"bad": 0.02}))
    later = loans(2000, seed=1)
    for evaluation in (rare.validation, *(rule.evaluate(later, prior={"bad": 0.02}) for rule in (rare, plain))):
        assert sum(evaluation.confusion["bad"].values()) == pytest.approx(0.02)
        assert evaluation.promised_gain == pytest.approx(evaluation.gain.value, abs=0.02)


def test_a_rule_infers_new_class_shares():
    rule, new = fit(loans(5000)), loans(30_000, seed=1)
    new = pl.concat([new.filter(outcome="good").head(9000), new.filter(outcome="bad").head(1000)])
    assert rule.decide(new, prior="estimate").to_dict()["prior"]["bad"] == pytest.approx(0.1, abs=0.02)


def test_todays_policy_is_compared_and_not_learned_from():
    cases = loans(2000).drop("risk").with_columns(today=pl.lit("approve"))
    rule = fit(cases, versus="today", features=None)
    today = gw.evaluate("outcome", "today", loan_gains(), cases=cases).gain.value
    assert rule.validation.advantage.value == pytest.approx(rule.validation.gain.value - today)
    assert rule.columns == ("debt", "owner", "region", "amount")


def test_the_best_single_action_keeps_to_the_limits():
    assert fit(loans()).validation.best_single_action.action == "review"
    assert fit(loans(), at_most={"review": 0.1}).validation.best_single_action.action == "decline"


def test_evaluating_the_training_cases_is_refused():
    rule = fit(loans())
    with refused("overlap", "fitted on"):
        rule.evaluate(loans().reverse())
    assert rule.evaluate(loans(seed=1)).notes == ()


def test_a_new_prior_voids_saved_capacities_but_not_a_batch():
    rule, new = fit(loans(), at_most={"review": 0.1}, prior={"bad": 0.05}), loans(2000, seed=1)
    with refused("limits", "would not hold"):
        rule.decide(new, prior={"bad": 0.3}, on_average=True)
    assert (rule.decide(new, prior={"bad": 0.3}).action == "review").sum() == 200
    found = rule.evaluate(new, on_average=True)
    assert noted(found, f"went to {sum(row['review'] for row in found.confusion.values()):.1%}")


def test_results_can_be_pickled():
    rule, new = fit(loans()), loans(seed=1)
    for result in (rule, rule.decide(new), rule.evaluate(new), gw.roc("outcome", "debt", positive="bad", cases=new)):
        assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_unknown_outcomes_are_counted():
    cases = loans().with_columns(outcome=pl.when(pl.int_range(600) >= 25).then("outcome"))
    assert [fit(cases).to_dict()[key] for key in ("cases", "unknown_outcomes")] == [575, 25]


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (pl.int_range(600) + 5000, "looks like an ID"),
        (pl.format("loan {}", pl.int_range(600)), "looks like an ID"),
        (pl.col("outcome").str.len_chars(), "gives the class away"),
        (pl.when(pl.col("outcome") == "bad").then("risk").otherwise(0), "gives the class away"),
    ],
)
def test_suspect_columns(column, message):
    with pytest.raises(gw.InputError, match=f'"x" .*{message}'):
        fit(loans().with_columns(x=column), features=["x", "debt"], folds=0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["debt", "outcome"]}, "cannot be a feature"),
        ({"gains": gw.Gains({"good": {"a": "outcome", "b": 0}, "bad": {"a": -1, "b": 0}})}, "unknown when deciding"),
        ({"truth": "outcom"}, 'Did you mean "outcome"'),
        ({"model": "forest"}, "Choose from auto"),
        ({"weight": np.ones(600)}, "needed by name"),
        ({"prior": {"good": "99%", "bad": "0.1%"}}, "add up to 99.1%"),
        ({"folds": 1}, "--folds"),
        ({"weight": "debt"}, "cannot be negative"),
        ({"prior": {"bad": 2}}, "Did you mean 2%"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(gw.InputError, match=message):
        fit(loans(), **options)


def test_a_missing_column_is_named():
    with pytest.raises(gw.InputError, match='"owner", "region"'):
        fit(loans(), folds=0).decide({"debt": [1.0]})


@pytest.mark.parametrize("model", ["naive", "table"])
def test_counting_a_large_file_in_chunks_gives_the_counts_of_the_whole(model, tmp_path, monkeypatch):
    cases = loans(5000)
    cases.write_csv(tmp_path / "cases.csv")
    options = {"model": model, "features": ["owner", "region"], "weight": "amount", "folds": 0}
    whole = fit(cases, **options)
    sample_for_fitting(monkeypatch, 800)
    read_in_chunks(monkeypatch, 900)
    streamed = fit(tmp_path / "cases.csv", **options)
    assert "All 5,000 cases were used" in streamed.notes[0]
    monkeypatch.undo()
    np.testing.assert_allclose(risk(streamed, cases), risk(whole, cases))


@pytest.mark.parametrize("model", ["naive", "additive"])
def test_a_sample_keeps_a_rare_class_whole_and_the_true_class_shares(model, tmp_path, monkeypatch):
    cases = loans(30_000).filter((pl.col("outcome") == "good") | (pl.int_range(30_000) < 1000))
    cases.write_csv(tmp_path / "cases.csv")
    limit_memory(monkeypatch, read=2000)
    rule, share = fit(tmp_path / "cases.csv", model=model), (cases["outcome"] == "bad").mean()
    assert "stratified sample of 2," in rule.notes[0]
    assert sum(rule.validation.confusion["bad"].values()) == pytest.approx(share)
    assert risk(rule, cases).mean() == pytest.approx(share, rel=0.15)


def test_german_credit_loses_far_less_than_declining_everyone():
    cases, truth, gains = shared_task("german-credit")
    found = gw.fit(cases, truth=truth, gains=gains, model="naive").validation
    assert found.best_single_action.gain == pytest.approx(-0.7)
    assert found.gain.value > -0.6
