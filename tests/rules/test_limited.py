import re

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom, norm

import gainwise as gw
from gainwise._optimize.margins import cases_needed, errors_allowed
from tests.programmes import whole_programme
from tests.support import loan_gains, loans, refused

IDENTITY = gw.Gains({"c1": {"c1": 1, "c2": 0}, "c2": {"c1": 0, "c2": 1}})
UNEVEN = gw.Gains({"c1": {"c1": 1, "c2": 0}, "c2": {"c1": 0, "c2": 2}})
CLINIC = gw.Gains.from_losses(
    {"well": {"treat": 2, "discharge": 0, "refer": 0.8}, "ill": {"treat": 0, "discharge": 3, "refer": 0.8}}
)
MISS = {"ill:discharge": 0.05}


def lecture(times=100):
    """Haralick's table as cases."""
    counts = np.array([12, 18, 30, 20, 16, 4]) * times
    return {"truth": np.repeat(np.repeat(["c1", "c2"], 3), counts), "d": np.repeat(["d1", "d2", "d3"] * 2, counts)}


def chance_of(rule, action, **case):
    draws = (np.arange(2000) + 0.5) / 2000
    cases = {name: [value] * len(draws) for name, value in case.items()}
    return (rule.decide(cases | {"u": draws}, draw="u", on_average=True).action == action).mean()


def patients(ill, well, seed=0, step=None):
    truth = np.repeat(["ill", "well"], [ill, well])
    score = np.random.default_rng(seed).normal(1.5 * (truth == "ill"))
    return pl.DataFrame({"score": score if step is None else np.round(score / step) * step, "truth": truth})


def fit_patients(cases, **options):
    return gw.fit(cases, truth="truth", gains=CLINIC, score="score", **options)


def needs_no_draws(rule):
    cases = loans(20_000, seed=2)
    low, high = (rule.decide(cases.with_columns(lot=lot), draw="lot", on_average=True).action for lot in (0.0, 1.0))
    return (low == high).all()


def fit_loans(cases=None, gains=None, **options):
    options = {"model": "additive", "features": ["debt", "owner", "region"]} | options
    return gw.fit(loans(2000) if cases is None else cases, truth="outcome", gains=gains or loan_gains(), **options)


@pytest.mark.parametrize("folds", [0, 5])
@pytest.mark.parametrize(
    ("gains", "options", "c1_on_d2", "gain"),
    [
        (UNEVEN, {"at_most": {"c2": 0.5}}, 8 / 17, 811 / 850),
        (IDENTITY, {"at_most": {("c2", "c1"): 0.2}}, 1 / 4, 0.665),
        (IDENTITY, {"minimax": True}, 4 / 7, 47 / 70),
    ],
)
def test_the_lectures_constrained_rules(gains, options, c1_on_d2, gain, folds):
    rule = gw.fit(lecture(), truth="truth", gains=gains, model="table", folds=folds, on_average=True, **options)
    assert [chance_of(rule, "c1", d=d) for d in ("d1", "d2", "d3")] == pytest.approx([0, c1_on_d2, 1], abs=1e-3)
    if folds:
        assert rule.validation.gain.low < gain < rule.validation.gain.high
    if "minimax" in options:
        assert rule.to_dict()["worst_gain"] == pytest.approx(gain)
        assert rule.to_dict()["worst_prior"] == pytest.approx({"c1": 4 / 7, "c2": 3 / 7}, abs=1e-4)


def test_a_price_is_what_one_more_place_earns():
    rule = gw.fit(lecture(), truth="truth", gains=UNEVEN, model="table", folds=0, at_most={"c2": 0.5})
    assert rule.to_dict()["limits"][0]["price"] == pytest.approx((2 * 16 - 18) / 34, abs=1e-3)


def test_a_limit_inside_a_tie_flags_half_of_the_block():
    cases = {"score": [0.8, 0.5, 0.5, 0.5, 0.5, 0.2], "y": [1, 1, 0, 1, 0, 0]}
    gains = gw.Gains.from_losses({0: {"pass": 0, "flag": 1}, 1: {"pass": 10, "flag": 0}})
    rule = gw.fit(cases, truth="y", gains=gains, model="table", folds=0, at_most={(0, "flag"): "1/3"}, on_average=True)
    assert [chance_of(rule, "flag", score=score) for score in (0.8, 0.5, 0.2)] == [1, 0.5, 0]


@pytest.mark.parametrize("seed", range(8))
def test_several_limits_on_tied_cells_match_the_programme(seed):
    random = np.random.default_rng(seed)
    counts, cells = random.integers(100, 3000, (5, 3)), random.integers(-3, 4, (3, 4)) + 5 * np.eye(3, 4)
    # Cells of equal size make each one a case of the programme.
    counts[:, 2] = 7000 - counts[:, :2].sum(axis=1)
    cases = {"d": np.repeat(np.repeat(list("vwxyz"), 3), counts.ravel()), "y": np.repeat([0, 1, 2] * 5, counts.ravel())}
    gains = gw.Gains({c: dict(enumerate(row)) for c, row in enumerate(cells)})
    p, at_most = counts / 7000, {2: 0.3, 0: 0.1, (2, 1): 0.15}
    quotas = [(2, None, 1.5), (0, None, 0.5), (1, 2, 0.15 * p[:, 2].sum())]
    rule = gw.fit(
        cases, truth="y", gains=gains, model="table", folds=0, at_most=at_most, on_average=True, accept="gains"
    )
    chances = np.array([[chance_of(rule, action, d=d) for action in range(4)] for d in "vwxyz"])
    assert (p @ cells * chances).sum() == pytest.approx(whole_programme(p, np.tile(cells, (5, 1, 1)), quotas), abs=0.02)
    assert all(limit["used"] <= limit["at_most"] + 1e-8 for limit in rule.to_dict()["limits"])


@pytest.mark.parametrize(
    "at_most", [{"review": 0.1}, {"bad:approve": 0.01}, {"review": 0.1, "bad:approve": 0.04, "good:decline": 0.9}]
)
def test_continuous_scores_need_no_draws_and_prices_carry_over(at_most):
    rule = fit_loans(loans(6000), at_most=at_most)
    assert needs_no_draws(rule)
    later = rule.evaluate(loans(40_000, seed=1))
    for limit in rule.to_dict()["limits"]:
        assert limit["used"] <= limit["at_most"] + 1e-9
        if limit["price"]:
            shares = later.confusion.values() if limit["class"] is None else [later.class_rates[limit["class"]]]
            assert sum(row[limit["action"]] for row in shares) == pytest.approx(limit["at_most"], abs=0.015)


def test_minimax_on_continuous_scores_is_deterministic_and_evens_the_classes():
    gains = gw.Gains.from_losses({"good": {"approve": 0, "decline": 1}, "bad": {"approve": 2, "decline": 0}})
    rule = fit_loans(loans(6000), gains, minimax=True)
    rates = rule.evaluate(loans(40_000, seed=1)).class_rates
    assert needs_no_draws(rule)
    assert rates["good"]["decline"] == pytest.approx(2 * rates["bad"]["approve"], abs=0.05)


def test_minimax_tells_of_one_action_for_everyone():
    assert 'everyone the action "decline"' in repr(fit_loans(minimax=True))


def test_a_model_that_memorises_is_priced_on_cases_it_had_not_seen():
    def noise(seed):
        random = np.random.default_rng(seed)
        columns = {name: random.integers(0, 8, 3000).astype(str) for name in "abcd"}
        return loans(3000, seed).with_columns(**columns)

    rule = fit_loans(noise(0), model="table", features=["debt", *"abcd"], at_most={"review": 0.2, "bad:approve": 0.03})
    assert rule.evaluate(noise(1)).class_rates["bad"]["approve"] < 0.05


def test_validation_is_not_forced_to_meet_the_limit():
    rules = (
        fit_patients(patients(50, 150, seed), at_most={"ill:discharge": 0.03}, on_average=True) for seed in range(12)
    )
    rates = [(rule.to_dict()["limits"][0]["used"], rule.validation.class_rates["ill"]["discharge"]) for rule in rules]
    assert max(used for used, _ in rates) <= 0.03 < max(validated for _, validated in rates)


@pytest.mark.parametrize("how", [{"prior": {"bad": 0.1}}, {"weight": "w"}])
def test_a_capacity_follows_the_prior_and_the_weights(how):
    cases = loans(4000)
    bad = (cases["outcome"] == "bad").mean()
    cases = cases.with_columns(w=pl.when(pl.col("outcome") == "bad").then(0.1 / bad).otherwise(0.9 / (1 - bad)))
    confusion = (
        fit_loans(cases, at_most={"review": 0.1}, **how)
        .evaluate(cases, weight="w", on_average=True, accept="overlap")
        .confusion
    )
    assert confusion["good"]["review"] + confusion["bad"]["review"] == pytest.approx(0.1, abs=0.02)


def test_in_time_order_prices_come_from_earlier_cases():
    rule = fit_loans(loans(1200).with_row_index("day"), time="day", at_most={"bad:approve": 0.2})
    assert rule.validation.cases == 800
    assert "earlier cases" in " ".join(rule.summary(full=True).split())


def test_a_limit_of_zero_holds_even_where_the_model_is_certain():
    cases = patients(200, 400).with_columns(score=pl.col("score") * 50)
    rule = fit_patients(cases, folds=0, at_most={"ill:discharge": 0}, on_average=True)
    assert "discharge" not in rule.decide(cases.filter(pl.col(rule._data.recipe.truth) == "ill")).action.to_list()


def test_conflicting_limits_name_a_value_that_works():
    def fit(review):
        return fit_loans(
            loans(800), folds=0, at_most={"review": review, "bad:approve": 0.05, "good:decline": 0.1}, on_average=True
        )

    with pytest.raises(gw.InputError, match=r'"bad:approve=5%" and "good:decline=10%" cannot be met together') as error:
        fit(0.05)
    nearest = float(re.search(r'can: "review=([\d.]+)%', str(error.value))[1]) / 100
    assert fit(nearest).to_dict()["limits"][0]["used"] == pytest.approx(nearest, abs=0.02)


def test_a_saved_rule_keeps_its_prices_and_a_batch_keeps_the_quota(tmp_path):
    rule = fit_loans(features=["owner", "region"], at_most={"review": 0.1, "bad:approve": 0.1})
    rule.save(tmp_path / "rule.json")
    loaded, day = gw.load(tmp_path / "rule.json"), loans(109, seed=3)
    assert loaded.to_dict()["limits"] == rule.to_dict()["limits"]
    assert loaded.decide(day).action.equals(rule.decide(day).action)
    assert "only on average" in loaded.decide(day, on_average=True).notes[-1]
    assert (loaded.decide(day).action == "review").sum() == 10
    assert (loaded.decide(day, places={"review": 30}).action == "review").sum() == 30


def test_a_batch_under_a_rule_is_the_batch_from_its_probabilities():
    rule, day = fit_loans(at_most={"review": 0.1}), loans(300, seed=3)
    batch = rule.decide(day, batch=True, places={"approve": 40})
    outside = gw.decide(batch.probabilities, loan_gains(), at_most={"review": 0.1}, places={"approve": 40})
    assert batch.expected_gain.sum() == pytest.approx(outside.expected_gain.sum())


def test_places_that_would_void_a_guarantee_are_refused():
    rule = fit_patients(patients(300, 600), at_most=MISS, confidence=0.95)
    with refused("limits", "guarantee was set under its own limits"):
        rule.decide(patients(10, 20), places={"refer": 1})


@pytest.mark.parametrize(("cases", "rate", "risk"), [(59, 0.05, 0.05), (2000, 0.05, 0.05), (500, 0.2, 0.0125)])
def test_errors_allowed_is_the_binomial_bound(cases, rate, risk):
    allowed = errors_allowed(cases, rate, risk)
    assert binom.cdf(allowed, cases, rate) <= risk < binom.cdf(allowed + 1, cases, rate)
    assert errors_allowed(cases_needed(rate, risk) - 1, rate, risk) == -1


@pytest.mark.parametrize(
    ("at_most", "ill", "step", "runs", "least_mean"),
    [
        (MISS, 4000, None, 25, 0.035),
        (MISS, 118, None, 100, 0.005),
        (MISS, 600, 1, 60, 0.02),
        (MISS | {"well:treat": 0.03, "refer": 0.8}, 1000, None, 8, 0.02),
    ],
)
def test_the_guarantee_holds_and_is_not_wasteful(at_most, ill, step, runs, least_mean):
    scores = norm.ppf((np.arange(4000) + 0.5) / 4000, 1.5)
    new = {"score": scores if step is None else np.round(scores), "u": np.arange(4000) * 0.6180339887 % 1}
    misses = []
    for seed in range(runs):
        rule = fit_patients(patients(ill, ill, seed, step), at_most=at_most, confidence=0.95, folds=0, seed=seed)
        misses.append((rule.decide(new, draw="u").action == "discharge").mean())
    assert sum(miss > 0.05 for miss in misses) <= binom.ppf(0.99, runs, 0.05)
    assert np.mean(misses) > least_mean


def test_a_guarantee_reports_its_cost_and_ignores_row_order():
    cases = patients(600, 1200)
    found, again = (fit_patients(rows, at_most=MISS, confidence="95%").to_dict() for rows in (cases, cases.reverse()))
    assert (found["confidence"], found["cases"]) == (0.95, 900)
    assert found["guarantee_cost"] > 0
    assert found["limits"][0]["price"] == pytest.approx(again["limits"][0]["price"])


@pytest.mark.parametrize(
    ("ill", "options", "message"),
    [
        (117, {}, "needs 59 held-out .* 118 in total, and there are 58 of 117"),
        (130, {"at_most": MISS | {"well:treat": 0.05}}, "needs 72 held-out"),
        (300, {"weight": "w"}, "weights differ"),
        (300, {"group": "w"}, "independent cases"),
        (300, {"at_most": {"ill:discharge": 0}}, "No number of cases"),
    ],
)
@pytest.mark.filterwarnings("ignore:The intervals rest on 7 groups")
def test_a_guarantee_is_refused_where_it_would_be_void(ill, options, message):
    cases = patients(ill, 400).with_columns(w=pl.int_range(pl.len()) % 7 + 1)
    with pytest.raises(gw.InputError, match=message):
        fit_patients(cases, **{"at_most": MISS, "confidence": 0.95} | options)


def test_without_a_margin_the_rate_is_said_to_be_as_likely_over_as_under():
    assert "as likely over as under" in repr(fit_patients(patients(100, 200), at_most=MISS, on_average=True))


def test_a_capacity_of_zero_holds_for_larger_new_cases():
    good, bad = ({"approve": f"{a} * amount", "decline": 0, "review": f"{r} * amount"} for a, r in ((2, 1.5), (-6, -1)))
    rule = fit_loans(loans(500), gw.Gains({"good": good, "bad": bad}), folds=0, at_most={"review": 0})
    assert (
        "review"
        not in rule.decide(
            loans(500, 1).with_columns(pl.col("amount") * 100), accept="range", on_average=True
        ).action.to_list()
    )
