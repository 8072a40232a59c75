from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB

import gainwise as gw
from gainwise._models.terms import Lookup, Tree
from gainwise._models.training import train
from tests.estimation.samples import METHODS, divergence, drawn, mixed, predicted, sample_of, sigmoid
from tests.internals import collecting


def test_auto_is_as_close_to_the_truth_as_its_best_member():
    (sample, _), (new, truth) = mixed(2_000), mixed(5_000, seed=1)
    trained = {method: train(sample, method, folds=3) for method in METHODS}
    gaps = {method: divergence(truth, predicted(one.model, new)) for method, one in trained.items()}
    assert gaps["auto"] < 1.02 * min(gaps[method] for method in METHODS[1:])
    assert gaps["auto"] < 0.2 * divergence(truth, sample.class_shares())
    lookups = [term.column for term in trained["auto"].model.terms if isinstance(term, Lookup)]
    assert len(lookups) == len(set(lookups))


def test_a_model_that_adds_nothing_is_dropped():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 600))
    trained = train(sample_of(x * y > 0, x=x, y=y), "auto", folds=3)
    assert trained.description == "a calibrated blend of boosted trees and a small network"
    assert any(isinstance(term, Tree) for term in trained.model.terms)


def test_on_few_cases_the_scorecard_rivals_a_straight_line():
    ours, theirs = [], []
    for seed in range(8):
        random = np.random.default_rng(seed)
        x = random.normal(size=(3_150, 4))
        chance = sigmoid(x @ [1, -1, 0.5, 0.5])
        sample = sample_of(random.random(len(x)) < chance, **dict(zip("abcd", x.T, strict=True)))
        past, truth = sample.take(slice(150)), np.column_stack([1 - chance, chance])
        ours.append(divergence(truth, predicted(train(past, "additive", folds=0).model, sample)))
        theirs.append(divergence(truth, LogisticRegression().fit(x[:150], past.truth).predict_proba(x)))
    assert np.mean(ours) < np.mean(theirs) + 0.01


def test_the_scorecard_finds_a_step_and_a_curve():
    random = np.random.default_rng(0)
    x, y = random.random((2, 6_000))
    chance = sigmoid(4 * (x > 0.9137) + 1.5 * np.sin(7 * y) - 1)
    sample = sample_of(random.random(6_000) < chance, x=x, y=y)
    model = train(sample, "additive", folds=0).model
    assert np.abs(np.array(model.columns[0].edges) - 0.9137).min() < 0.002
    assert divergence(np.column_stack([1 - chance, chance]), predicted(model, sample)) < 0.005


def test_calibration_undoes_naive_bayes_counting_a_column_five_times():
    random = np.random.default_rng(0)
    x = random.integers(3, size=4_000)
    chance = np.array([0.2, 0.5, 0.7])[x]
    sample = sample_of(random.random(4_000) < chance, **dict.fromkeys("abcde", x))
    plain = predicted(train(sample, "naive", folds=0).model, sample)
    copies = np.tile(x[:, None], 5)
    np.testing.assert_allclose(plain, CategoricalNB().fit(copies, sample.truth).predict_proba(copies))
    calibrated = train(sample, "naive")
    assert np.abs(predicted(calibrated.model, sample)[:, 1] - chance).max() < 0.03
    assert np.abs(calibrated.out_of_fold.probabilities[:, 1] - chance).max() < 0.05


@pytest.mark.parametrize("method", ["auto", "table"])
def test_layout_labels_and_the_scale_of_weights_change_nothing(method):
    random = np.random.default_rng(0)
    sample = replace(mixed(300)[0], weights=random.uniform(1, 3, 300))
    rows, relabel = random.permutation(300), np.array([2, 0, 1])
    other = replace(sample, features=sample.features[::-1], truth=relabel[sample.truth], weights=sample.weights * 37.1)
    first, second = train(sample, method, folds=3), train(other.take(rows), method, folds=3)
    assert (first.out_of_fold.folds[rows] == second.out_of_fold.folds).all()
    np.testing.assert_allclose(
        first.out_of_fold.probabilities[rows], second.out_of_fold.probabilities[:, relabel], atol=1e-6
    )
    np.testing.assert_allclose(predicted(first.model, sample), predicted(second.model, sample)[:, relabel], atol=1e-5)
    assert (train(sample, "naive", folds=3, seed=1).out_of_fold.folds != first.out_of_fold.folds).any()


def test_threads_change_nothing_and_print_nothing(monkeypatch, capfd):
    sample, _ = mixed(400)
    monkeypatch.setattr("gainwise._base.threads._WORTHWHILE", 0)
    results = []
    for threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(predicted(train(sample, "auto", folds=3).model, sample))
    assert (results[0] == results[1]).all()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("method", ["auto", "additive", "naive", "score"])
def test_weights_undo_sampling_that_depends_on_the_class_and_the_case(method):
    random = np.random.default_rng(0)
    x = random.integers(2, size=40_000)
    truth = random.random(40_000) < np.where(x, 0.3, 0.05)
    rate = np.where(truth, np.where(x, 0.1, 0.8), 0.05)
    sample = sample_of(truth, x=x, weights=1 / rate).take(random.random(40_000) < rate)
    model = train(sample, method, folds=3).model
    np.testing.assert_allclose(predicted(model, sample_of([0, 1], x=[0, 1]))[:, 1], [0.05, 0.3], rtol=0.12)
    np.testing.assert_allclose(model.prior, sample.class_shares(), rtol=1e-6)


@pytest.mark.parametrize(("method", "columns"), [("auto", 60), ("naive", 600)])
def test_noise_stays_near_the_prior(method, columns):
    random = np.random.default_rng(0)
    noise = sample_of(np.arange(500) % 2, **{f"x{at}": random.normal(size=500) for at in range(columns)})
    trained = train(noise.take(slice(300)), method, folds=3)
    assert np.abs(predicted(trained.model, noise.take(slice(300, None))) - 0.5).mean() < 0.08
    assert (trained.out_of_fold.probabilities.argmax(axis=1) == noise.truth[:300]).mean() < 0.57


AWKWARD = {
    "two cases": sample_of([0, 1], x=[1, 2]),
    "four cases": sample_of([0, 0, 0, 1], x=[0, 0, 0, 1]),
    "a class absent from a fold": sample_of([0, 2, 0, 2, 0, 1], x=list("pqpqpr")),
    "a class absent throughout": sample_of(np.arange(60) % 2 * 2, classes=4, x=np.arange(60) % 2, y=np.arange(60)),
    "a class of two": sample_of([2, 2] + [0, 1] * 30, x=np.arange(62) % 2, y=np.arange(62)),
    "nothing varies": sample_of(np.arange(60) % 2, x=np.ones(60), y=np.full(60, np.nan), z=["a"] * 60),
    "only gaps tell": sample_of(np.arange(60) % 2, x=[1, np.nan] * 30),
    "extreme numbers": sample_of(np.arange(60) % 3, x=[-1.7e308, 5e-324, 1.7e308] * 20, y=1 + np.arange(60) * 2e-16),
    "extreme weights": sample_of(np.arange(60) % 2, x=np.arange(60), weights=10.0 ** np.linspace(-150, 150, 60)),
    "two groups, a class each": sample_of(np.arange(60) % 2, x=np.arange(60), groups=np.arange(60) % 2),
    "two times": sample_of(np.arange(60) % 2, x=np.arange(60) % 2, order=np.arange(60.0) // 30),
    "classes in time order": sample_of(np.arange(60) // 20, x=np.arange(60) % 7, order=np.arange(60.0)),
}


@pytest.mark.parametrize("method", [*METHODS, "score"])
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_samples_give_probabilities(name, method):
    sample = AWKWARD[name]
    if method == "score":
        sample = replace(sample, features=sample_of(sample.truth, x=sample.features[0].values).features)
    trained = train(sample, method)
    absent = np.bincount(sample.truth, minlength=sample.class_count) == 0
    for probabilities in (predicted(trained.model, sample), trained.out_of_fold.probabilities):
        assert probabilities.shape[1] == sample.class_count
        np.testing.assert_allclose(probabilities.sum(axis=1), 1)
        assert (probabilities[:, absent] < 0.03).all()


@pytest.mark.parametrize("method", ["auto", "additive", "naive", "table"])
def test_ten_clear_cases_of_each_kind_are_enough_to_learn_from(method):
    sample = sample_of([0] * 10 + [1] * 10, x=list("a" * 10 + "b" * 10))
    with collecting() as notes:
        model = train(sample, method, folds=40).model
    assert (predicted(model, sample)[np.arange(20), sample.truth] > 0.55).all()
    assert notes == ["There are too few cases for 40 folds, so validation used 20."]


def test_26_classes():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(2, 1_000))
    angles = np.arange(26) * 2 * np.pi / 26
    truth = np.exp(4 * (np.outer(x, np.cos(angles)) + np.outer(y, np.sin(angles))))
    truth /= truth.sum(axis=1, keepdims=True)
    sample = sample_of(drawn(truth, random), x=x, y=y)
    unseen = train(sample, "auto", folds=2).out_of_fold
    assert divergence(truth, unseen.probabilities) < 0.25 * divergence(truth, sample.class_shares())


@pytest.mark.parametrize("method", ["auto", "additive"])
def test_a_text_column_with_50_000_values_keeps_the_ones_that_recur(method):
    random = np.random.default_rng(0)
    names = np.r_[np.arange(50_000).astype(str), ["risky"] * 500]
    sample = sample_of(random.random(len(names)) < np.where(names == "risky", 0.9, 0.2), name=names)
    model = train(sample, method, folds=2).model
    assert model.columns[0].categories == ("risky",)
    np.testing.assert_allclose(
        predicted(model, sample_of([0, 1], name=["risky", "new"]))[:, 1], [sample.truth[-500:].mean(), 0.2], atol=0.03
    )


def test_of_very_many_columns_trees_find_the_real_ones_and_noise_is_not_flattered(monkeypatch):
    monkeypatch.setattr("gainwise._models.screening._KEPT", 6)
    random = np.random.default_rng(0)
    cases = pl.DataFrame(random.normal(size=(400, 150))).with_columns(
        word=random.choice([*"abc"], 400), flag=random.random(400) < 0.5
    )
    gains = gw.Gains({0: {0: 1, 1: 0}, 1: {0: 0, 1: 1}})
    luck = gw.fit(cases.with_columns(y=np.arange(400) % 2), truth="y", gains=gains, model="boosted", folds=3)
    assert luck.validation.gain.value < 0.56
    odds = 4 * (cases["column_70"].abs() - 0.7) + 2 * cases["column_149"]
    cases = cases.with_columns(y=(odds > random.logistic(size=400)).cast(int))
    rule = gw.fit(cases, truth="y", gains=gains, model="boosted", folds=3)
    assert set([*rule.to_dict()["importance"]][:2]) == {"column_70", "column_149"}
    assert rule.validation.gain.value > 0.75
