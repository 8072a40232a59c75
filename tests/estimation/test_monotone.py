import numpy as np
import pytest
from scipy.optimize import minimize

from gainwise._core.calibrator import fit_logistic
from gainwise._models.training import train
from tests.estimation.samples import divergence, drawn, predicted, sample_of, sigmoid

SCALES = {
    "credit score, high is safe": lambda z: (600 - 50 * z).round(),
    "overconfident probability": lambda z: sigmoid(5 * z + 2),
    "heavy tail": lambda z: np.exp(3 * z),
    "tiny and negative": lambda z: 1e-9 * z**3 - 1e-6,
}


@pytest.mark.parametrize("scale", SCALES)
def test_any_scale_is_calibrated_and_keeps_its_ranking(scale):
    random = np.random.default_rng(0)
    z = np.sort(random.normal(size=4_000))
    chance, score = sigmoid(1.5 * z - 2), SCALES[scale](z)
    sample = sample_of(random.random(4_000) < chance, score=score)
    found = predicted(train(sample, "score").model, sample)[:, 1]
    assert np.abs(found - chance).mean() < 0.012
    assert (np.diff(found) >= 0).all()
    assert len(np.unique(found)) >= min(len(np.unique(score)), 950)


def test_a_score_that_says_nothing_still_ranks_and_stays_near_the_prior():
    random = np.random.default_rng(0)
    sample = sample_of(random.random(800) < 0.3, score=np.arange(800))
    found = predicted(train(sample, "score").model, sample)[:, 1]
    assert abs(np.sign(np.diff(found)).sum()) == 799
    assert np.abs(found - 0.3).mean() < 0.04


def test_a_step_and_missing_scores_are_learned():
    random = np.random.default_rng(0)
    score = np.r_[random.random(5_000), np.full(500, np.nan)]
    chance = np.where(np.isnan(score), 0.95, np.where(score > 0.3, 0.6, 0.1))
    model = train(sample_of(random.random(5_500) < chance, score=score), "score", folds=0).model
    found = predicted(model, sample_of([0, 0, 0, 1], score=[0.2, 0.4, 0.8, np.nan]))[:, 1]
    np.testing.assert_allclose(found, [0.1, 0.6, 0.6, 0.95], atol=0.04)


def test_a_middle_class_peaks_in_the_middle():
    random = np.random.default_rng(0)
    z = random.normal(size=3_000)
    truth = np.exp(np.outer(z, [0, 2, -2]) + np.array([1, 0, 0]))
    truth /= truth.sum(axis=1, keepdims=True)
    sample = sample_of(drawn(truth, random), score=z)
    assert divergence(truth, predicted(train(sample, "score").model, sample)) < 0.005


@pytest.mark.parametrize("seed", range(5))
def test_weighing_matches_a_general_optimiser(seed):
    random = np.random.default_rng(seed)
    evidence = random.normal(size=(5, 3, 80)) + random.normal(size=(3, 80))
    counts = random.poisson(np.exp(0.4 * (evidence[0] - evidence[1] + evidence[2]))).astype(float)
    offset = np.log([0.5, 0.3, 0.2])

    def cost(point):
        scores = np.tensordot(point[:5], evidence, 1) + (offset + point[5:])[:, None]
        fit = (counts * (scores - np.logaddexp.reduce(scores))).sum()
        return ((point[:5] - 0.2) ** 2).sum() + 0.05 * (point[5:] ** 2).sum() - fit

    best = minimize(cost, np.zeros(8), bounds=[(0, None)] * 5 + [(None, None)] * 3, tol=1e-13)
    weights = fit_logistic(evidence, counts, offset, np.full(5, 0.2), 2 * np.eye(5)).weights
    assert weights[1] == 0
    np.testing.assert_allclose(weights, best.x[:5], atol=1e-4)
