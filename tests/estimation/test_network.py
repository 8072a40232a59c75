import numpy as np
import pytest

from gainwise._models.attribution import Attribution
from gainwise._models.binning.placement import binned
from gainwise._models.merging import merged
from gainwise._models.model import Model
from gainwise._models.network import training as network_training
from gainwise._models.network.network import Network, read
from gainwise._models.network.training import Optimiser
from gainwise._models.training import train
from tests.estimation.samples import divergence, drawn, mixed, predicted, sample_of, sigmoid
from tests.rules.handmade import COLUMNS, random_codes, random_network


def slanted(rows, seed):
    """The class depends on the distance from a plane that no column is parallel to."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(6, rows))
    chance = sigmoid(2 * np.abs(x[:4].sum(axis=0)) - 3)
    truth = np.column_stack([1 - chance, chance])
    return sample_of(drawn(truth, random), **{f"x{at}": column for at, column in enumerate(x)}), truth


def learned(sample, looks=2):
    learner = Optimiser(binned(sample), seed=0)
    for _ in range(looks):
        learner.learn()
    return learner


def test_auto_follows_a_slanted_boundary_far_better_than_trees():
    (past, _), (new, truth) = slanted(1_000, 0), slanted(3_000, 1)
    auto, trees = (train(past, method, folds=0) for method in ("auto", "boosted"))
    assert "network" in auto.description
    assert divergence(truth, predicted(auto.model, new)) < divergence(truth, predicted(trees.model, new)) / 2


def test_the_slope_is_that_of_the_penalised_loss(monkeypatch):
    monkeypatch.setattr(network_training, "_DROPOUT", 0.0)
    monkeypatch.setattr(network_training, "_GROUP_LASSO", 0.0)
    sample = mixed(300)[0]
    learner, outcomes = learned(sample, 1), binned(sample).outcomes
    learner._random = np.random.default_rng(1)
    slope, rows = learner._gradient(), np.random.default_rng(1).integers(300, size=network_training._BATCH)

    def loss(point):
        first, second, intercept = learner._layers(point)
        scores = np.maximum(learner._inputs[rows] @ first, 0) @ second + intercept + learner._offset
        fit = np.log(np.exp(scores).sum(axis=1)) - scores[np.arange(len(rows)), outcomes.labels[rows]]
        return fit.mean() + network_training._RIDGE / 300 / 2 * (point @ point) / 2

    point = learner._point.astype(np.float64)
    for step in np.random.default_rng(2).normal(0, 1e-9, (5, len(point))):
        assert slope @ step == pytest.approx((loss(point + step) - loss(point - step)) / 2, rel=1e-3)


def test_a_merged_network_scores_alike_with_its_columns_moved():
    sample = mixed(400)[0]
    model = learned(sample).models[-1]
    moved = merged([(1.0, model)], model.intercept, model.prior, [3, 0, 4, 1, 2])
    assert any(isinstance(term, Network) for term in moved.terms)
    new = mixed(200, seed=1)[0]
    np.testing.assert_array_equal(predicted(moved, new), predicted(model, new))


def test_a_fitted_networks_sums_are_exact():
    sample = mixed(400)[0]
    model = learned(sample).models[-1]
    network, codes = model.terms[0].scaled(0.3), sample.codes(model.columns)
    signals, weights = ((values * 2**8).astype(int) for values in (read(network.signals, codes), network.weights))
    units = np.maximum(signals @ weights + (network.biases * 2**16).astype(int), 0)
    np.testing.assert_array_equal(network.scores(codes) * 2**28, units @ (network.outputs * 2**12).astype(int))


def test_a_columns_evidence_is_its_integrated_gradient():
    network, codes = random_network(np.random.default_rng(0), COLUMNS, 3), random_codes(0, 20)
    signals, expected = read(network.signals, codes), np.zeros((len(COLUMNS), 3, 20))
    for share in (np.arange(2_000) + 0.5) / 2_000:
        active = share * signals @ network.weights + network.biases > 0
        for at, signal in enumerate(network.signals):
            expected[signal.column] += signals[:, at] * ((active * network.weights[at]) @ network.outputs).T / 2_000
    attribution = Attribution(Model(COLUMNS, np.zeros(3), (network,), np.full(3, 1 / 3)))
    evidence = np.array(list(attribution.by_column(codes)))
    np.testing.assert_allclose(evidence, expected, atol=2e-3)
    np.testing.assert_allclose(attribution.baseline + evidence.sum(axis=0).T, network.scores(codes), atol=1e-12)
