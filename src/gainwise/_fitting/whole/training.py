"""From all the cases to a model, with a way to predict each of them out of fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gainwise._base.arrays import FloatVector
from gainwise._base.notes import note, progress
from gainwise._decision.calibrator import LogisticFit
from gainwise._estimation.bins import Bins
from gainwise._estimation.boosting import load_lightgbm
from gainwise._estimation.counting import counting_bins
from gainwise._estimation.folds import Fold
from gainwise._estimation.members import NAMES
from gainwise._estimation.merging import merged
from gainwise._estimation.model import Model
from gainwise._estimation.ordering import Shuffled
from gainwise._estimation.out_of_fold import OutOfFold, Trained, gather_folds
from gainwise._estimation.placement import Binned, binned
from gainwise._estimation.sample import Sample, shares_of
from gainwise._estimation.training import LUCK_OF_TRAINING, NO_EVIDENCE, blend_description, blend_intercept
from gainwise._fitting.trainer import Trainer, flagged
from gainwise._fitting.whole.blending import FoldModels, stacking_weights
from gainwise._fitting.whole.chunks import AllCases, ClassTotals, Recoding
from gainwise._fitting.whole.members import WholeMember, additive_member, counted_member
from gainwise._fitting.whole.predictions import ByFinal, ByFold, Predictor
from gainwise._fitting.whole.trees import boosted_member


@dataclass(frozen=True, eq=False)
class WholeTrained:
    trained: Trained  # its predictions out of fold are the sample's
    predictors: tuple[Predictor, Predictor]  # out of fold where there are folds, and final
    for_trees: int | None = None  # how many cases they learned from


def bins_for(sample: Sample, trainer: Trainer) -> tuple[tuple[Bins, ...], Binned | None]:
    if trainer.only_counts:
        return tuple(counting_bins(feature, every_value=trainer.method == "table") for feature in sample.features), None
    if trainer.method != "additive":
        load_lightgbm()  # if it fails, better before the other work
    progress("Placing bins")
    data = binned(sample)
    return data.bins, data


def train_on_all(
    cases: AllCases,
    sample: Sample,
    placed: tuple[tuple[Bins, ...], Binned | None],
    trainer: Trainer,
    room: int,
) -> WholeTrained:
    """`trainer.prior` is the user's. Trees have `room` for so many cases."""
    (bins, data), parts, method = placed, cases.parts, trainer.method
    totals, members, for_trees = ClassTotals.of(cases), list[WholeMember](), None
    if data is None:
        members.append(counted_member(NAMES[method], cases, bins, cells=method == "table"))
    if data is not None and method != "boosted":
        members.append(additive_member(NAMES["additive"], cases, totals, data))
    if data is not None and method != "additive":
        trees, for_trees = boosted_member(NAMES["boosted"], cases, data, totals.cases.sum(axis=0), room, trainer.seed)
        members.append(trees)
    models = FoldModels.of(members, bins)
    as_they_are = LogisticFit(np.ones(1), np.zeros(sample.class_count), 0.0)
    *stacking, final = stacking_weights(cases, totals, models) if parts.folds else [as_they_are]
    if not final.weights.any():
        note(NO_EVIDENCE)

    unit = totals.cases.sum() / totals.weights.sum()
    *fold_shares, shares = (shares_of(totals.weights[own].sum(axis=0) * unit) for own in parts.training)
    prior = shares if trainer.prior is None else trainer.prior
    model = _blend(members, final, prior, compact=data is not None)
    model = replace(model, columns=flagged(model.columns, sample))
    by_final = ByFinal(model, Recoding.of(bins, model.columns))
    description = blend_description([member.name for member in members], final, calibrated=bool(parts.folds))
    if data is None and not parts.folds:
        description += ", plain counts"
    if not trainer.folds:
        return WholeTrained(Trained(model, None, description), (by_final, by_final), for_trees)
    # The last part is never judged, and only fills its row.
    intercepts = [fit.intercept + np.log(own * prior / shares) for fit, own in zip(stacking, fold_shares, strict=True)]
    weights = np.array([fit.weights for fit in (*stacking, final)])
    by_fold = ByFold(models, weights, np.array([*intercepts, np.log(prior)]), parts.numbers)
    out_of_fold = _of_the_sample(cases, sample, by_fold, trainer.folds)
    return WholeTrained(Trained(model, out_of_fold, description), (by_fold, by_final), for_trees)


def _blend(members: Sequence[WholeMember], fit: LogisticFit, prior: FloatVector, *, compact: bool) -> Model:
    parts = [(weight, member.final) for weight, member in zip(fit.weights.tolist(), members, strict=True) if weight]
    intercept = blend_intercept(parts, fit, prior)
    parts = parts or [(0.0, members[0].final)]
    if compact:
        return merged(parts, intercept, prior, range(len(parts[0][1].columns)))
    weight, model = parts[0]
    return Model(model.columns, intercept, tuple(term.scaled(weight) for term in model.terms if weight), prior)


def _of_the_sample(cases: AllCases, sample: Sample, predict: Predictor, asked: int) -> OutOfFold:
    parts, own = cases.parts, cases.sample.parts
    plan = [
        Fold(np.flatnonzero(parts.training[k][own]), np.flatnonzero(own == k), parts.inner_folds[k], parts.reported[k])
        for k in range(parts.folds)
    ]
    logs = np.log(np.maximum(predict(cases.sample)[0], 1e-300))
    found = gather_folds(Shuffled(sample, np.arange(len(sample)), []), plan, lambda k: logs[plan[k].held], asked)
    return replace(found, widening=LUCK_OF_TRAINING)
