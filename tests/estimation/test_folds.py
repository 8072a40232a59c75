import numpy as np
import pytest

from gainwise import InputError
from gainwise._models.folds import make_folds
from gainwise._models.training import train
from tests.estimation.samples import predicted, sample_of, sigmoid
from tests.internals import collecting


def cases(rows=600, **roles):
    random = np.random.default_rng(0)
    x = random.normal(size=rows)
    return sample_of(random.random(rows) < sigmoid(2 * x - 1), x=x, **roles)


def test_each_class_is_spread_evenly():
    truth = np.random.default_rng(0).permutation([0] * 83 + [1] * 12 + [2] * 5)
    folds = make_folds(sample_of(truth, x=np.arange(100)), 5)
    counts = np.array([np.bincount(truth[fold.held], minlength=3) for fold in folds])
    assert counts.sum(axis=0).tolist() == [83, 12, 5]
    assert np.ptp(counts, axis=0).max() <= 1
    assert all(k not in fold.inner_folds and not set(fold.held) & set(fold.training) for k, fold in enumerate(folds))


def test_groups_stay_whole_and_rare_classes_are_spread():
    groups = np.repeat(np.arange(60), np.arange(60) % 7 + 1)
    truth = groups % 12 == 0
    for fold in make_folds(sample_of(truth, x=groups, groups=groups), 5):
        assert not set(groups[fold.held]) & set(groups[fold.training])
        assert len(set(groups[fold.held][truth[fold.held]])) == 1
        assert abs(len(fold.held) - len(groups) / 5) <= 7


@pytest.mark.parametrize("grouped", [False, True])
def test_forward_folds_judge_only_later_cases(grouped):
    random = np.random.default_rng(1)
    groups = random.integers(150, size=600)
    order = (groups // 5 + random.integers(4, size=600)).astype(float)
    folds = make_folds(cases(order=order, groups=groups if grouped else None), 5)
    assert sum(fold.reported for fold in folds) == 5
    for k, fold in enumerate(folds):
        assert order[fold.training].max() < order[fold.held].min()
        assert all(adviser < k for adviser in fold.inner_folds)
        assert not grouped or not set(groups[fold.held]) & set(groups[fold.training])


@pytest.mark.parametrize("method", ["naive", "additive", "score"])
def test_later_outcomes_change_nothing_about_earlier_periods(method):
    sample = cases(order=np.arange(600.0))
    changed = sample_of(np.r_[sample.truth[:500], np.ones(100)], x=sample.features[0].values, order=sample.order)
    first, second = (train(one, method).out_of_fold for one in (sample, changed))
    assert first.rows.tolist() == list(range(100, 600))
    np.testing.assert_allclose(first.probabilities, second.probabilities, atol=1e-4)


@pytest.mark.parametrize("customers", [1, 30])
def test_groups_that_recur_throughout_are_validated_by_time_alone(customers):
    order, groups = np.arange(600.0), np.random.default_rng(0).integers(customers, size=600)
    with collecting() as notes:
        both = train(cases(order=order, groups=groups), "naive").out_of_fold
    alone = train(cases(order=order), "naive").out_of_fold
    assert both.method == alone.method == "validation on later cases, in 5 periods"
    np.testing.assert_allclose(both.probabilities, alone.probabilities, atol=1e-6)
    assert "Too few groups start late" in notes[0]


def test_a_tiny_first_period_does_not_calibrate_the_rule():
    sample = cases(order=(np.arange(600) >= 8).astype(float))
    with collecting() as notes:
        trained = train(sample, "naive")
    assert np.abs(predicted(trained.model, sample)[:, 1] - sigmoid(2 * sample.features[0].values - 1)).mean() < 0.06
    assert len(trained.out_of_fold.rows) == 592
    assert "tuned without regard to time" in notes[-1]


def test_copies_within_groups_do_not_pass_for_skill():
    random = np.random.default_rng(2)
    groups = np.repeat(np.arange(80), 6)
    truth, columns = (np.arange(80) % 2)[groups], {name: random.normal(size=80)[groups] for name in "abcd"}

    def accuracy(**roles):
        unseen = train(sample_of(truth, **columns, **roles), "boosted").out_of_fold
        return (unseen.probabilities.argmax(axis=1) == truth).mean()

    assert accuracy() > 0.95
    assert accuracy(groups=groups) < 0.62


@pytest.mark.parametrize(
    ("roles", "complaint"),
    [
        ({"groups": np.zeros(600, dtype=int)}, "one group"),
        ({"order": np.zeros(600)}, "same time"),
    ],
)
def test_impossible_validation_is_refused_but_can_be_skipped(roles, complaint):
    with pytest.raises(InputError, match=complaint):
        train(cases(**roles), "naive")
    assert train(cases(**roles), "boosted", folds=0).model.terms
