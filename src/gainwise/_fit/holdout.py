"""Guaranteed error rates: prices set on held-out cases, which the model never learns from."""

from dataclasses import replace

import numpy as np

from gainwise._base.arrays import BoolVector
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note, progress
from gainwise._base.text import counted, number, percent
from gainwise._core.draws import uniform_draws
from gainwise._core.limit_set import Limits
from gainwise._fit.fitted import Fitted
from gainwise._fit.prices import caveats, like_new_cases, report_of
from gainwise._fit.training_cases import TrainingCases
from gainwise._optimize.margins import cases_needed
from gainwise._policies.guarantee import Certifier

_HOLDOUT_PARTS = 20


def with_guarantee(fitted: Fitted, training_cases: TrainingCases, held: BoolVector, *, validated: bool) -> Fitted:
    """`fitted` has seen only the cases that are not `held`."""
    progress("Setting prices")
    policy = fitted.policy
    limits = fitted.policy.limits
    if training_cases.prior is not None and (mixed := [limit for limit in limits.rates if limit.true_class is None]):
        raise InputError(
            f"--confidence for {quoted(mixed[0].text)} needs a plain random sample, and these cases are reweighed to "
            "other class shares. Leave out --confidence, or give a sample that fits in memory and needs no --prior."
        )
    rows = np.flatnonzero(held)
    confidence = limits.confidence
    training_cases = training_cases.reading(policy.inputs)
    found = replace(training_cases.take(held).predicted(fitted.source, policy, fitted.seed), rows=rows)
    pricing = policy.search(cases := training_cases.weighted(found))
    observed = pricing.required()
    training = policy.search(like_new_cases(fitted)[0])
    certifier = Certifier(policy, training, pricing, uniform_draws(fitted.seed, rows), _risk(limits))
    if (rule := certifier.certify()) is None:
        raise InputError(
            f"The limits on {listed(quoted(limit.name) for limit in limits.stated)} can be met together "
            f"on the held-out cases, but not with the margin that {percent(confidence)} confidence needs. "
            "Raise one of them, add cases, or leave out --confidence."
        )
    gain = cases.shares @ cases.expected[np.arange(len(rows)), rule.actions]
    cost = max(0.0, float(observed.mean("gain") - gain))
    promises = (limit.words for limit in limits.rates)
    sentences = [
        f"Guaranteed with {percent(confidence)} confidence, for new cases like these: {' and '.join(promises)}. "
        f"The prices were set on {counted(len(rows), 'held-out case')}, and the model was not refitted on them.",
        f"The guarantee costs an expected {number(cost)} a case, against a rule that only just meets the limits there.",
        *caveats(rule.policy),
    ]
    report = replace(report_of(pricing, [(1.0, rule.actions)], rule.prices, sentences), guarantee_cost=cost)
    fitted = replace(fitted, training=training_cases, policy=rule.policy, report=report, held_out=len(rows))
    if not validated:
        return replace(fitted, out_of_fold=None)
    # The cases on which no price depends make up one more part, which the certified policy judges.
    parts = np.where(certifier.counted, np.cumsum(certifier.counted) % _HOLDOUT_PARTS, _HOLDOUT_PARTS)
    policies = {part: certifier.policy_without(parts == part) for part in range(_HOLDOUT_PARTS)}
    found = replace(found, folds=parts, method="a holdout, with each case priced by the others")
    return replace(fitted, out_of_fold=found, fold_policies=policies)


def held_out(training: TrainingCases, limits: Limits, seed: int) -> tuple[TrainingCases, BoolVector]:
    """The cases without their copies, and those of them to hold out."""
    if training.distinct is not None:
        note("A guarantee needs independent cases, so only one of each set of copies was used.")
        training = training.take(np.flatnonzero(training.distinct))
    held = _half(training, seed)
    _require_a_fair_holdout(training, limits, held, _risk(limits))
    return training, held


def _risk(limits: Limits) -> float:
    """Of each error rate's guarantee failing."""
    return (1 - (limits.confidence or 0)) / len(limits.rates)


def _half(training: TrainingCases, seed: int) -> BoolVector:
    """Half of each class, at random; in time order, the later half of all cases."""
    sample = training.sample
    if sample.order is not None:
        middle = np.median(sample.order)
        later: BoolVector = min(sample.order > middle, sample.order >= middle, key=lambda rows: abs(rows.mean() - 0.5))
        if later.all() or not later.any():
            raise InputError("--time: all cases have the same time, so no later ones can be held out. Leave it out.")
        return later
    held = np.zeros(len(sample), dtype=bool)
    random = np.random.default_rng(seed)
    # Sorted first, so that the order of the file's rows makes no difference.
    order = np.lexsort([*training.amounts.values(), *(feature.values for feature in sample.features)])
    for c in range(sample.class_count):
        rows = random.permutation(order[sample.truth[order] == c])
        held[rows[: len(rows) // 2]] = True
    return held


def _require_a_fair_holdout(training: TrainingCases, limits: Limits, held: BoolVector, risk: float) -> None:
    sample = training.sample
    shortages = []
    if sample.groups is not None and len(np.unique(sample.groups)) < len(sample):
        raise InputError(
            "--confidence needs independent cases, and the rows of one --group are not. "
            "Keep one row of each group, chosen at random, or leave out --confidence."
        )
    for limit in (limit for limit in limits.rates if limit.true_class is None):
        if sample.weights is not None and np.ptp(sample.weights) > 1e-9 * sample.weights.max():
            raise InputError(
                f"--confidence for {quoted(limit.text)} needs a plain random sample, and these cases have weights. "
                "Leave out --weight or --confidence."
            )
    for limit in limits.error_rates:
        members = sample.truth == limit.true_class
        name = quoted(training.table.classes[limit.true_class or 0])
        if sample.weights is not None and np.ptp(sample.weights[members]) > 1e-9 * sample.weights[members].max():
            raise InputError(
                f"--confidence needs a plain random sample of {name} cases, and their weights differ. "
                "Leave out --weight or --confidence. Weights that differ only between classes are fine."
            )
        if not limit.bound:
            raise InputError(f"No number of cases can guarantee 0% for {quoted(limit.name)}. Raise it.")
        needed = cases_needed(float(limit.bound), risk)
        found = int((members & held).sum())
        if found < needed:
            shortages.append(
                f"{quoted(limit.name)} at {percent(float(limit.bound))} needs {needed:,} held-out {name} "
                f"cases, so about {2 * needed:,} in total, and there are {found:,} of {int(members.sum()):,}"
            )
    if shortages:
        raise InputError(
            f"Too few cases for a guarantee with {percent(limits.confidence)} confidence: {'; '.join(shortages)}. "
            "Add cases, raise the limit, lower the confidence, or leave out --confidence."
        )
