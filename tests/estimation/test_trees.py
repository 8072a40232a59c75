import sys

import numpy as np
import pytest

from gainwise import InputError
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, UNSEEN_BIN, Bins
from gainwise._models.binning.placement import binned
from gainwise._models.boosting.forest import Forest
from gainwise._models.boosting.growing import Grower, growths_for
from gainwise._models.merging import merged
from gainwise._models.terms import MAX_LEAVES, Split, Tree
from gainwise._models.training import train
from tests.estimation.samples import mixed, predicted, sample_of


def random_tree(random, columns, leaves):
    children, ends = [[None, None]], [(0, 0), (0, 1)]
    while len(ends) < leaves:
        node, side = ends.pop(random.integers(len(ends)))
        children[node][side] = len(children)
        ends += [(len(children), 0), (len(children), 1)]
        children.append([None, None])
    for leaf, (node, side) in zip(random.permutation(leaves).tolist(), ends, strict=True):
        children[node][side] = ~leaf
    splits = []
    for left, right in children:
        column = int(random.integers(len(columns)))
        up_to, *also = random.integers(columns[column].size, size=random.integers(1, 4)).tolist()
        splits.append(Split(column, up_to, tuple(also), left, right))
    return Tree(int(random.integers(3)), tuple(splits), tuple(random.normal(size=leaves)), (1 / leaves,) * leaves)


def walked(tree, bins):
    node = 0
    while node >= 0:
        split = tree.splits[node]
        code = bins[split.column]
        node = split.left if FIRST_BIN <= code <= split.up_to or code in split.also else split.right
    return tree.leaves[~node]


@pytest.mark.parametrize(("count", "most_leaves"), [(1, 2), (20, 8), (20, 16), (1_200, MAX_LEAVES)])
def test_bitmasks_find_the_leaf_that_walking_finds(count, most_leaves):
    random = np.random.default_rng(count)
    columns = [Bins(str(size), "number", tuple(range(size))) for size in (1, 2, 5, 40, 300)]
    trees = [random_tree(random, columns, random.integers(2, most_leaves + 1)) for _ in range(count)]
    codes = [random.integers(bins.size, size=150) for bins in columns]
    expected = np.zeros((150, 4))
    for tree in trees:
        expected[:, tree.true_class] += [walked(tree, bins) for bins in np.transpose(codes).tolist()]
    forest = Forest(trees, columns, 4)
    np.testing.assert_allclose(forest.scores(codes), expected, atol=1e-10)
    assert (forest.scores([column[7:8] for column in codes]) == forest.scores(codes)[7]).all()
    assert forest.scores([column[:0] for column in codes]).shape == (0, 4)
    for tree, leaves in zip(trees, forest.leaves(codes).T, strict=True):
        assert np.take(tree.leaves, leaves).tolist() == [walked(tree, bins) for bins in np.transpose(codes).tolist()]


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("kind", [0, 1])
def test_copied_and_merged_trees_predict_as_lightgbm_does(classes, kind):
    sample, _ = mixed(1_500, classes=classes)
    data = binned(sample)
    grower = Grower(data, growths_for(data, 0)[kind])
    grower.grow(20)
    values = np.column_stack([coding.values[codes] for coding, codes in zip(grower._codings, data.codes, strict=True)])
    raw = grower._booster.predict(values, raw_score=True)
    expected = np.empty((len(sample), classes))
    expected[:, data.outcomes.present] = raw if classes > 2 else np.column_stack([0 * raw, raw])
    model = grower.model(20)
    np.testing.assert_allclose(model.scores(data.codes) - model.intercept, expected, atol=1e-9)

    compact = merged([(1.0, model)], model.intercept, model.prior, [3, 0, 4, 1, 2])
    new, _ = mixed(2_000, seed=1, classes=classes)
    np.testing.assert_allclose(predicted(compact, new), predicted(model, new), atol=1e-5)
    assert sum(bins.size for bins in compact.columns) < sum(bins.size for bins in model.columns)


@pytest.mark.parametrize("method", ["auto", "additive", "boosted"])
def test_a_new_category_or_gap_gives_no_evidence(method):
    random = np.random.default_rng(0)
    kind, x = random.choice(list("abc"), 1_500, p=[0.6, 0.2, 0.2]), random.random(1_500)
    chance = np.where(kind == "a", 0.1, 0.6) + 0.3 * (x > 0.7)
    sample = sample_of(random.random(1_500) < chance, kind=kind, x=x)
    model = train(sample, method, folds=0).model
    codes = sample.codes(model.columns)

    def mean_log_odds(column=None, code=None):
        changed = [np.full_like(bins, code) if at == column else bins for at, bins in enumerate(codes)]
        return np.diff(model.scores(changed)).mean()

    assert mean_log_odds(0, FIRST_BIN) < mean_log_odds() - 0.7
    for column in (0, 1):
        for code in (UNSEEN_BIN, MISSING_BIN):
            assert mean_log_odds(column, code) == pytest.approx(mean_log_odds(), abs=0.1)


def test_without_openmp_the_cure_is_named_and_the_scorecard_works(monkeypatch):
    class Broken:
        def find_spec(self, name, *_):
            if name == "lightgbm":
                raise OSError("libgomp.so.1: cannot open shared object file")

    monkeypatch.delitem(sys.modules, "lightgbm", raising=False)
    monkeypatch.setattr(sys, "meta_path", [Broken(), *sys.meta_path])
    sample, _ = mixed(200)
    with pytest.raises(InputError, match=r"libgomp.so.1.*brew install libomp.*--model additive"):
        train(sample, "auto")
    assert train(sample, "additive").model.terms


@pytest.mark.parametrize("edges", [0, 3, 100, 300])
def test_a_numbers_bin_counts_the_edges_at_or_below_it(edges):
    values = np.r_[np.random.default_rng(0).integers(-2, 2 * edges + 2, size=3_000) / 2, np.nan]
    expected = FIRST_BIN + np.clip(np.floor(values[:-1]) + 1, 0, edges)
    codes = Bins("x", "number", tuple(map(float, range(edges)))).of_numbers(values)
    assert codes.tolist() == [*expected, MISSING_BIN]


def test_a_column_of_0_and_1_has_not_seen_2():
    codes = Bins("x", "number", (0.5,), flag=True).of_numbers(np.array([0, 1, 2, np.nan]))
    assert codes.tolist() == [FIRST_BIN, FIRST_BIN + 1, UNSEEN_BIN, MISSING_BIN]
