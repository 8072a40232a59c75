import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest
from sklearn.metrics import log_loss

import gainwise as gw
from gainwise._evaluation.group_sums import GroupSums
from tests.internals import calibrate_on, forbid_reading_whole, read_in_chunks
from tests.support import assert_close, loan_gains, loans

CORRECT = gw.Gains({0: {0: 1, 1: 0}, 1: {0: 0, 1: 1}})


def policy(cases, cut=0.25):
    return np.where(cases["risk"].to_numpy() < cut, "approve", "decline")


def figures(evaluation):
    return [evaluation.gain.value, evaluation.gain.low, evaluation.gain.high]


def test_a_small_case_by_hand():
    truth = ["good", "good", "good", "bad", "bad", None]
    actions = ["approve", "approve", "decline", "review", "decline", None]
    found = gw.evaluate(truth, actions, loan_gains(), versus=["approve"] * 6)
    assert (found.cases, found.unknown_outcomes) == (5, 1)
    assert (found.gain.value, found.advantage.value) == pytest.approx((3 / 5, 9 / 5))
    assert (found.best_single_action.action, found.best_single_action.gain) == ("review", pytest.approx(0.5))
    assert found.confusion["good"] == pytest.approx({"decline": 0.2, "approve": 0.4, "review": 0})
    assert found.class_rates["bad"] == {"decline": 0.5, "approve": 0, "review": 0.5}
    assert "1 case with no known outcome" in str(found)


@pytest.mark.parametrize("right", [0, 3, 20, 40])
def test_with_two_gains_the_interval_is_clopper_and_pearsons(right):
    found = gw.evaluate([1] * right + [0] * (40 - right), [1] * 40, CORRECT).gain
    assert (found.low, found.high) == pytest.approx(tuple(binomtest(right, 40).proportion_ci()), abs=1e-9)


@pytest.mark.parametrize(
    ("cases", "chances", "costs", "group_size", "weighted"),
    [
        (300, [0.69, 0.3, 0.01], [0, 1, 50], 1, False),
        (1000, [0.65, 0.3, 0.05], [0, 1, 5], 1, True),
        (600, [0.65, 0.3, 0.05], [0, 1, 5], 10, False),
    ],
)
def test_the_interval_covers_the_true_gain(cases, chances, costs, group_size, weighted):
    random, group = np.random.default_rng(0), np.arange(cases) // group_size
    gains = gw.Gains.from_losses({c: {1: cost, 0: 1} for c, cost in enumerate(costs)})
    covered, widths, values = 0, [], []
    for _ in range(400):
        truth = random.choice(3, cases // group_size, p=chances)[group]
        options = {
            "group": group if group_size > 1 else None,
            "weight": random.exponential(size=cases) if weighted else None,
        }
        found = gw.evaluate(truth, np.ones(cases, int), gains, **options).gain
        covered += found.low <= -np.dot(chances, costs) <= found.high
        widths.append(found.high - found.low)
        values.append(found.value)
    assert covered / 400 >= 0.93
    assert np.mean(widths) < 1.4 * 3.92 * np.std(values)


def test_under_a_prior_a_rare_costly_class_is_covered_without_swamping_the_interval():
    gains = gw.Gains.from_losses({"well": {"home": 0, "treat": 1}, "ill": {"home": 100, "treat": 0}})
    random, truth, found = np.random.default_rng(0), np.repeat(["well", "ill"], 300), []
    for _ in range(300):
        treated = random.random(600) < np.where(truth == "ill", 0.9, 0.1)
        found.append(figures(gw.evaluate(truth, np.where(treated, "treat", "home"), gains, prior={"ill": 0.01})))
    values, low, high = np.array(found).T
    assert np.mean((low <= -0.199) & (high >= -0.199)) >= 0.93
    assert np.mean(high - low) < 1.2 * 3.92 * values.std()


def test_integer_weights_act_as_repeated_rows_and_their_scale_means_nothing():
    cases = loans(200)
    truth, actions, weights = cases["outcome"].to_numpy(), policy(cases), np.arange(200) % 4
    weighted = gw.evaluate(truth, actions, loan_gains(), weight=weights)
    repeated = gw.evaluate(truth.repeat(weights), actions.repeat(weights), loan_gains())
    assert weighted.gain.value == pytest.approx(repeated.gain.value)
    assert figures(gw.evaluate(truth, actions, loan_gains(), weight=weights * 1e6)) == pytest.approx(figures(weighted))


def test_copies_within_a_group_add_no_certainty():
    cases = loans(300)
    truth, actions = cases["outcome"].to_numpy(), policy(cases)
    copies = gw.evaluate(truth.repeat(5), actions.repeat(5), loan_gains(), group=np.arange(300).repeat(5))
    assert figures(copies) == pytest.approx(figures(gw.evaluate(truth, actions, loan_gains())), abs=0.005)


@pytest.mark.filterwarnings("ignore:The intervals rest on", "ignore:The comparison with")
@pytest.mark.parametrize("customers", [7, 900])
def test_groups_scattered_over_chunks_give_the_figures_of_the_whole(customers, monkeypatch):
    cases, random = loans(3000), np.random.default_rng(0)
    cases = cases.with_columns(
        outcome=pl.when(pl.int_range(3000) >= 250).then("outcome"),
        mine=policy(cases),
        theirs=policy(cases, 0.4),
        customer=pl.Series([random.choice(["C", " c"]) + str(n) for n in random.integers(customers, size=3000)]),
    )
    options = {"cases": cases, "group": "customer", "versus": "theirs", "weight": "amount", "by": "region"}
    whole = gw.evaluate("outcome", "mine", loan_gains(), **options)
    read_in_chunks(monkeypatch, 200)
    forbid_reading_whole(monkeypatch)
    assert_close(gw.evaluate("outcome", "mine", loan_gains(), **options).to_dict(), whole.to_dict())


def test_the_sums_of_scattered_groups_grow_with_the_groups_only():
    random, total = np.random.default_rng(0), None
    keys = random.integers(2**62, size=500)
    for _ in range(200):
        part = GroupSums.of(random.choice(keys, 100), random.integers(2, size=100), np.ones((2, 100)), 2)
        total = part if total is None else total + part
        assert sum(len(cells) for cells, _ in total.runs) <= 2 * 2 * len(keys)
    assert total.products()[0] == len(keys)


def test_a_prior_rescales_the_classes():
    found = gw.evaluate(["good", "good", "bad"], ["approve", "review", "approve"], loan_gains(), prior={"bad": 0.1})
    assert found.gain.value == pytest.approx(0.9 * 1.75 - 0.1 * 6)


def test_an_absent_class_has_undefined_rates():
    assert gw.evaluate([0, 0, 0], [0, 1, 0], CORRECT).to_dict()["class_rates"]["1"] == {"0": None, "1": None}


def test_mistakes_are_named():
    with pytest.raises(gw.InputError, match=r'row 1: "god" is not a class.*Did you mean "good"'):
        gw.evaluate(["bad", "god"], ["approve"] * 2, loan_gains())
    with pytest.raises(gw.InputError, match="truth has 2, actions has 1"):
        gw.evaluate(["bad", "good"], ["approve"], loan_gains())
    with pytest.raises(gw.InputError, match="row 0: the action is missing"):
        gw.evaluate(["bad", "good"], [None, "approve"], loan_gains())


def test_two_rules_are_compared_case_by_case():
    past, later = loans(seed=1), loans(3000, seed=2)
    good, poor = (
        gw.fit(past, truth="outcome", gains=loan_gains(), model="naive", features=x) for x in ("debt", "owner")
    )
    paired = good.evaluate(later, versus=poor)
    assert paired.advantage.value == pytest.approx(paired.gain.value - poor.evaluate(later).gain.value)
    assert paired.advantage.low > 0
    assert good.evaluate(later, versus=good).advantage.to_dict() == {"value": 0, "low": 0, "high": 0}


@pytest.mark.filterwarnings("ignore:.*probabilities promised")
def test_calibration_shows_what_overconfidence_costs():
    # Naive Bayes counts copies of a column as fresh evidence.
    copies = [f"copy{n}" for n in range(6)]
    past, later = (loans(8000, seed).with_columns(**dict.fromkeys(copies, pl.col("debt"))) for seed in (1, 2))
    honest, brash = (
        gw.fit(past, truth="outcome", gains=loan_gains(), model="naive", folds=0, features=x) for x in ("debt", copies)
    )
    found = brash.evaluate(later).calibration
    probabilities = brash.decide(later).probabilities.select("bad", "good")
    assert found.log_loss == pytest.approx(log_loss(later["outcome"], probabilities))
    assert found.gain_lost.value == pytest.approx(honest.evaluate(later, versus=brash).advantage.value, abs=0.02)
    assert found.gain_lost.low > 0
    curve = honest.evaluate(later).calibration.to_frame()
    assert (curve["predicted"] - curve["observed"]).abs().max() < 0.06


def test_chunks_add_up_to_the_whole(monkeypatch):
    cases = loans(3000)
    rule = gw.fit(loans(seed=1), truth="outcome", gains=loan_gains(), model="naive", features="debt", folds=0)
    whole = rule.evaluate(cases, weight="amount")
    calibrate_on(monkeypatch, 1000)
    read_in_chunks(monkeypatch, 700)
    chunked = rule.evaluate(cases, weight="amount")
    assert [*figures(chunked), chunked.promised_gain] == pytest.approx([*figures(whole), whole.promised_gain])
    assert chunked.calibration.log_loss == pytest.approx(whole.calibration.log_loss, abs=0.05)
    assert "random sample of 1,000" in chunked.notes[-1]
