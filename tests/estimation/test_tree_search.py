import math
from functools import cache

import numpy as np
import pytest

import gainwise as gw
from gainwise._core.payoffs import Payoffs
from gainwise._models.binning.placement import binned
from gainwise._models.sample import NumberFeature, Sample, TextFeature
from gainwise._models.tree.local_search import LocalSearch
from gainwise._models.tree.questions import Questions, questions_for
from gainwise._models.tree.search import Search
from gainwise._models.tree.structure import leaves_of, reached
from tests.support import loan_gains, loans

CASES = 80


@cache
def problem(seed):
    """Synthetic: three actions whose gains are noise, so that no greedy step points the way."""
    random = np.random.default_rng(seed)
    numbers = random.integers(4, size=(3, CASES)).astype(float)
    numbers[0, random.random(CASES) < 0.2] = np.nan
    features = [NumberFeature(f"x{at}", "number", values) for at, values in enumerate(numbers)]
    features.append(TextFeature("kind", ("a", "b", "c"), random.integers(1, 4, CASES)))
    sample, gains = Sample(tuple(features), random.integers(2, size=CASES), 2), random.normal(size=(CASES, 3))
    return questions_for(sample, binned(sample), gains), gains


def enumerated(questions, gains, leaves):
    answers = [each.answers(questions.codes[each.column]) for each in questions.offered]

    def best(rows, size):
        splits = (best(rows & yes, n) + best(rows & ~yes, size - n) for yes in answers for n in range(1, size))
        return max([gains[rows].sum(axis=0).max(), *splits])

    return best(np.ones(CASES, dtype=bool), leaves)


def earned(tree, questions, gains):
    return gains[np.arange(CASES), reached(tree, questions.codes, np.arange(CASES))].sum()


@pytest.mark.parametrize("seed", range(3))
def test_with_every_question_the_search_is_exact(seed):
    questions, gains = problem(seed)
    tree = Search(questions, gains, 0.0).trees(4, math.inf)[0]
    assert len(leaves_of(tree)) <= 4
    assert earned(tree, questions, gains) == pytest.approx(enumerated(questions, gains, 4))


def test_the_usual_effort_closes_most_of_the_gap_from_greedy_to_exact():
    totals = np.zeros(3)
    for seed in range(12):
        questions, gains = problem(seed)
        local, search = LocalSearch(questions, gains[:, :, None], np.empty(0), 0.0, 4), Search(questions, gains, 0.0)
        trees = [search.trees(4, 1)[0], local.best(search.trees(4, 16)[0]), search.trees(4, math.inf)[0]]
        totals += [earned(tree, questions, gains) for tree in trees]
    greedy, usual, exact = totals
    assert exact + 1e-9 >= usual > greedy + 0.7 * (exact - greedy) > greedy


@pytest.mark.parametrize("seed", range(5))
def test_local_moves_reach_a_bound_from_a_tree_that_breaks_it(seed):
    questions, gains = problem(seed)
    gains, usage = gains + np.array([1, 0, 0]), np.tile([1.0, 0, 0], (CASES, 1))
    start = Search(questions, gains, 0.0).trees(5, 16)[0]
    tree = LocalSearch(questions, np.stack([gains, usage], axis=2), np.array([30.0]), 0.0, 5).best(start)
    assert earned(start, questions, usage) > 30 >= earned(tree, questions, usage) > 15
    assert len(leaves_of(tree)) <= 5


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_leaves": 4},
        {"limit": "share(approve) >= 60%"},
        {"at_most": {"review": 0.1}},
        {"limit": "sum(amount if approve) <= 500 per case"},
    ],
    ids=str,
)
def test_noise_in_the_last_digits_of_the_sums_changes_no_tree(options, monkeypatch):
    def leaves():
        return gw.fit(
            loans(900).drop("risk"), truth="outcome", gains=loan_gains(), model="tree", folds=0, **options
        ).leaves

    def noisy(exact):
        return lambda *given: (sums := exact(*given)) * (1 + 1e-13 * random.uniform(-1, 1, sums.shape))

    clean, random = leaves(), np.random.default_rng(0)
    monkeypatch.setattr(Questions, "sums", noisy(Questions.sums))
    monkeypatch.setattr(LocalSearch, "totals", noisy(LocalSearch.totals))
    monkeypatch.setattr(Payoffs, "expected", noisy(Payoffs.expected))
    assert [leaves() for _ in range(3)] == [clean] * 3
