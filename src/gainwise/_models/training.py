"""From a sample to a model, with probabilities for cases that the model had not seen."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from gainwise._base.arrays import FloatMatrix, FloatVector
from gainwise._base.notes import muted, note, progress
from gainwise._base.reuse import reusable
from gainwise._base.threads import in_threads
from gainwise._core.calibrator import LogisticFit
from gainwise._models.folds import Fold, comparable, make_folds
from gainwise._models.members import NAMES, AllCases, Member, members_for
from gainwise._models.merging import merged
from gainwise._models.model import Model
from gainwise._models.ordering import Shuffled, shuffled
from gainwise._models.out_of_fold import Trained, gather_folds
from gainwise._models.sample import Sample
from gainwise._models.stacking import stack

ModelName: TypeAlias = Literal["auto", "table", "naive", "additive", "boosted", "scorecard", "tree"]
# "score" calibrates a sample's one numeric feature.
Method: TypeAlias = ModelName | Literal["score"]

TUNING_FOLDS = 3
NO_EVIDENCE = "No column predicted unseen cases better than chance, so every case gets the same probabilities."
_MOST_CALIBRATING = 1_000_000  # cases times classes; a handful of weights need no more


@reusable
def train(sample: Sample, method: Method, *, folds: int = 5, seed: int = 0, more: AllCases | None = None) -> Trained:
    """The final model learns from every case; the folds' models only tune it and say how good it is."""
    counts = method in ("naive", "table")
    # Counting does not depend on the cases' order, and with no folds there is no other use for a shuffle.
    mixed = Shuffled.not_at_all(sample) if counts and not folds else shuffled(sample, seed)
    if counts and folds:
        # Counts need no fixed order of the columns, so they keep the user's, and the exact weights.
        mixed = replace(mixed, sample=sample.take(mixed.rows))
    inner = inner_folds(method, folds)
    plan = make_folds(mixed.sample if folds else tunable(mixed.sample), inner) if inner else []
    members = members_for(method, mixed.sample, plan, seed, more)
    evidence = list(
        in_threads(
            partial(_evidence, mixed.sample, plan, members), range(len(plan)), size=len(sample) * len(sample.features)
        )
    )
    stacking = _stacking_weights(mixed.sample, plan, evidence, wanted=method != "score")

    def prior_of(k: int) -> FloatVector:
        return replace(mixed.sample, features=()).take(plan[k].training).class_shares()

    def scores_of(k: int) -> FloatMatrix:
        weighed = np.einsum("m,mkn->nk", stacking[k].weights, evidence[k])
        return np.asarray(weighed + stacking[k].intercept + np.log(prior_of(k)))

    def source_of(k: int) -> Model:
        return blend(lambda member: member.folds[k], stacking[k], prior_of(k))

    def blend(model_of: Callable[[Member], Model], fit: LogisticFit, prior: FloatVector) -> Model:
        parts = [(x, model_of(member)) for x, member in zip(fit.weights.tolist(), members, strict=True) if x]
        intercept = np.log(prior) + fit.intercept + sum(x * (part.intercept - np.log(part.prior)) for x, part in parts)
        parts = parts or [(0.0, model_of(members[0]))]
        if not counts and method != "score":
            return merged(parts, intercept, prior, mixed.columns)
        weight, model = parts[0]
        return Model(model.columns, intercept, tuple(term.scaled(weight) for term in model.terms if weight), prior)

    out_of_fold = gather_folds(mixed, plan, source_of, folds, scores_of) if folds else None
    if plan and not comparable(plan, range(len(plan)), len(sample)):
        note(
            "Most cases share the last time, so validation learned from far fewer cases than the rule did, "
            "and may understate it. The rule was tuned without regard to time."
        )
        with muted():
            return replace(train(tunable(sample), method, folds=TUNING_FOLDS, seed=seed), out_of_fold=out_of_fold)
    final = stacking[-1]
    if not final.weights.any():
        note(NO_EVIDENCE)
    model = blend(lambda member: member.final(), final, (sample if counts else mixed.sample).class_shares())
    if counts or method == "score":
        return Trained(
            model, out_of_fold, f"{NAMES[method]}, {'plain counts' if counts and not plan else 'calibrated'}"
        )
    return Trained(model, out_of_fold, blend_description([x.name for x in members], final, calibrated=bool(plan)))


def inner_folds(method: str, folds: int) -> int:
    """Trees must stop and a blend must be weighed even when no validation is wanted."""
    return folds or (TUNING_FOLDS if method in ("auto", "boosted") else 0)


def _evidence(sample: Sample, plan: Sequence[Fold], members: Sequence[Member], k: int) -> FloatMatrix:
    """`[member, class, held case]`: the log probability less the log prior, centred over the classes."""
    held = sample.take(plan[k].held)
    models = (member.folds[k] for member in members)
    evidence = np.array([(model.scores(held.codes(model.columns)) - np.log(model.prior)).T for model in models])
    return np.asarray(evidence - evidence.mean(axis=1, keepdims=True))


def tunable(sample: Sample) -> Sample:
    """For tuning alone, a group or time column that allows no folds is no reason to refuse."""
    lone_group = sample.groups is not None and sample.groups.min() == sample.groups.max()
    return replace(sample, order=None, groups=None if lone_group else sample.groups)


def _stacking_weights(
    sample: Sample, plan: Sequence[Fold], by_fold: Sequence[FloatMatrix], *, wanted: bool
) -> list[LogisticFit]:
    """One for each fold, from its inner folds' cases; then the final one, from all."""
    if not wanted or not plan:
        return [LogisticFit(np.ones(1), np.zeros(sample.class_count), 0.0)] * (len(plan) + 1)
    stacking: list[LogisticFit] = []
    for inner in [*(fold.inner_folds for fold in plan), comparable(plan, range(len(plan)), len(sample))]:
        progress("Calibrating", len(stacking), len(plan) + 1)
        # Each fold's first rows are a random part of it.
        part = slice(max(_MOST_CALIBRATING // (len(plan) * sample.class_count), 1))
        rows = np.concatenate([np.empty(0, np.intp), *(plan[k].held[part] for k in inner)])
        evidence = np.concatenate([by_fold[0][:, :, :0], *(by_fold[k][:, :, part] for k in inner)], axis=2)
        stacking.append(stack(evidence, sample.truth[rows], None if sample.weights is None else sample.weights[rows]))
    return stacking


def blend_description(members: Sequence[str], final: LogisticFit, *, calibrated: bool) -> str:
    names = list(dict.fromkeys(name for name, weight in zip(members, final.weights, strict=True) if weight))
    if not names:
        return "the class shares alone"
    if len(names) > 1:
        return f"a calibrated blend of {', '.join(names[:-1])} and {names[-1]}"
    return names[0] + (", calibrated" if calibrated else "")
