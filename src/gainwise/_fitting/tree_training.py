"""Growing a tree on all the cases, and one for each fold."""

from dataclasses import dataclass, replace

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector, IntVector, amounts_at
from gainwise._base.notes import progress
from gainwise._base.threads import each
from gainwise._decision.constraints import Limits
from gainwise._decision.overrides import closed_actions, first_open
from gainwise._estimation.decision_tree import collapsed, leaves_of
from gainwise._estimation.folds import make_folds
from gainwise._estimation.ordering import shuffled
from gainwise._estimation.out_of_fold import Trained, gather_folds
from gainwise._estimation.sample import Sample
from gainwise._estimation.training import LUCK_OF_TRAINING
from gainwise._estimation.tree_growing import Grown, grow_tree
from gainwise._fitting.training_cases import TrainingCases


@dataclass(frozen=True, eq=False)
class TrainedTree:
    trained: Trained
    grown: Grown
    tested: IntVector  # each case's action from the tree that had not seen it


def train_tree(
    past: TrainingCases, limits: Limits, *, max_leaves: int, prior: FloatVector | None, folds: int, seed: int
) -> TrainedTree:
    """Its probabilities are under the prior, if there is one."""
    mixed, every = shuffled(past.sample, seed), np.arange(len(past.sample))
    plan = make_folds(mixed.sample, folds) if folds else []

    def grow(rows: IntVector) -> Grown:
        cases = past.weighted(mixed.rows[rows], np.empty((len(rows), 0)), prior)
        return grow_tree(mixed.sample.take(rows), cases, limits, max_leaves, seed)

    trainings, trees = [*(fold.training for fold in plan if fold.reported), every], list[Grown]()
    for found in each(grow, trainings, size=len(every) * len(past.sample.features)):
        trees.append(found)
        progress("Searching for the tree", len(trees), len(trainings))
    grown, tested, scores = trees[-1], np.full(len(every), -1), dict[int, FloatMatrix]()
    for k, own in zip((k for k, fold in enumerate(plan) if fold.reported), trees, strict=False):
        rows = mixed.rows[plan[k].held]
        tested[rows] = actions_of(own, past, rows, limits)
        scores[k] = np.log(own.probabilities[_leaves(own, past.sample.take(rows))])
    out_of_fold = (
        replace(gather_folds(mixed, plan, scores.__getitem__, folds), widening=LUCK_OF_TRAINING) if folds else None
    )
    model = grown.tree.model(
        grown.probabilities, grown.shares.tolist(), past.sample.class_shares() if prior is None else prior
    )
    size = len(leaves_of(collapsed(grown.tree.root)))
    description = f"a tree of {size} leaves" if size > 1 else "a tree of one leaf"
    return TrainedTree(Trained(model, out_of_fold, description), grown, tested)


def actions_of(grown: Grown, past: TrainingCases, rows: IntVector, limits: Limits) -> IntVector:
    closed = closed_actions(limits.overrides, amounts_at(past.amounts, rows), len(grown.fallbacks), len(rows))
    return first_open(grown.tree.actions[_leaves(grown, past.sample.take(rows))], closed, grown.fallbacks)


def _leaves(grown: Grown, sample: Sample) -> IntVector:
    return grown.tree.leaves([sample.feature(bins.name).binned(bins) for bins in grown.tree.columns])
