from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest

from gainwise._models.attribution import Attribution
from gainwise._models.binning.bins import FIRST_BIN, Bins
from gainwise._models.model import Model
from gainwise._models.terms import Split, Tree
from tests.rules.handmade import COLUMNS, random_codes, random_model, random_tree


def one(codes, case):
    return [column[case : case + 1] for column in codes]


@pytest.mark.parametrize("class_count", [2, 3, 26, 90])
def test_evidence_adds_up_to_the_scores(class_count):
    model, codes = random_model(class_count, class_count, trees=90), random_codes(1, 50)
    attribution, scores = Attribution(model), model.scores(codes)
    for_each = [attribution.baseline + attribution.of_case(one(codes, case)).sum(axis=0) for case in range(50)]
    np.testing.assert_allclose(for_each, scores, rtol=0, atol=1e-12)
    np.testing.assert_allclose(attribution.baseline + sum(attribution.by_column(codes)).T, scores, rtol=0, atol=1e-12)


def share_and_mean(tree, node, bins, known):
    """What a tree is expected to score when only some columns are known."""
    if node < 0:
        return tree.leaf_shares[~node], tree.leaves[~node]
    split = tree.splits[node]
    (left_share, left), (right_share, right) = (share_and_mean(tree, n, bins, known) for n in (split.left, split.right))
    share = left_share + right_share
    if split.column not in known:
        return share, (left_share * left + right_share * right) / share
    return share, left if FIRST_BIN <= bins[split.column] <= split.up_to or bins[split.column] in split.also else right


@pytest.mark.parametrize("seed", range(12))
def test_trees_give_the_shapley_values_found_by_enumeration(seed):
    tree = random_tree(np.random.default_rng(seed), COLUMNS, 3, [2, 5, 16, 32][seed % 4])
    codes = random_codes(seed, 1)
    bins, expected = np.concatenate(codes), np.zeros((4, 3))
    for order in permutations(range(4)):
        means = [share_and_mean(tree, 0, bins, order[:learned])[1] for learned in range(5)]
        expected[list(order), tree.true_class] += np.diff(means) / 24
    model = Model(COLUMNS, np.zeros(3), (tree,), np.full(3, 1 / 3))
    np.testing.assert_allclose(Attribution(model).of_case(codes), expected, rtol=0, atol=1e-13)


def test_two_columns_that_only_matter_together_get_equal_credit():
    columns = tuple(Bins(name, "boolean", edges=(0.5,)) for name in ("fever", "cough", "unused"))
    both = Tree(1, (Split(0, 2, (), ~0, 1), Split(1, 2, (), ~1, ~2)), (0.0, 0.0, 80.0), (0.5, 0.25, 0.25))
    attribution = Attribution(Model(columns, np.zeros(2), (both,), np.full(2, 0.5)))
    codes = [np.array([3])] * 3
    assert attribution.baseline.tolist() == [0, 20]
    assert attribution.of_case(codes)[:, 1] == pytest.approx([30, 30, 0])
    assert [part[1, 0] for part in attribution.by_column(codes)] == pytest.approx([20, 40, 0])


def test_a_deep_tree_with_leaves_that_no_case_reached_still_adds_up():
    columns = tuple(Bins(f"x{number}", "boolean", edges=(0.5,)) for number in range(31))
    chain = tuple(Split(depth, 2, (), ~depth, depth + 1 if depth < 30 else ~31) for depth in range(31))
    tree = Tree(0, chain, tuple(np.linspace(-2, 3, 32)), (0.5, 0.5, *[0.0] * 30))
    for shaped in (tree, replace(tree, leaf_shares=(1 / 32,) * 32)):
        attribution = Attribution(Model(columns, np.zeros(2), (shaped,), np.full(2, 0.5)))
        assert attribution.baseline[0] + attribution.of_case([np.array([3])] * 31).sum() == pytest.approx(3, abs=1e-11)
