"""The best policy for a source: priced on cases that the source had not seen, and tested on others."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gainwise._base.arrays import FloatVector, IntVector, amounts_at
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import progress
from gainwise._base.text import number
from gainwise._decision.cases import WeightedCases
from gainwise._decision.constraints import Limits
from gainwise._decision.draws import uniform_draws
from gainwise._decision.limit_report import LimitReport, with_worst_case
from gainwise._decision.policy import BayesPolicy, Policy
from gainwise._decision.policy_tally import in_own_units, part_sums, ratio_caveats
from gainwise._estimation.out_of_fold import OutOfFold, Trained
from gainwise._fitting.tied_blocks import TiedBlocks, probabilities_of
from gainwise._fitting.trainer import Trainer
from gainwise._fitting.training_cases import TrainingCases
from gainwise._limits.margins import WITHOUT_MARGIN, needs_margin, require_enough_cases, safe_bounds
from gainwise._limits.mixing import nearest, refusal, within
from gainwise._limits.pricing import Mixture, Pricing
from gainwise._rule.policy_figures import with_policy_figures

# A price of so many times the largest gain means that a handful of outcomes set it.
_STEEP = 3
_UNPRICED = "In validation, on cases that had not set the prices"


@dataclass(frozen=True, eq=False)
class Priced:
    """A policy, and what it did to cases that neither the source nor the prices had seen."""

    policy: Policy
    report: LimitReport | None
    tested: tuple[OutOfFold, IntVector] | None  # the predictions and the actions
    by_fold: Mapping[int, Policy] | None = None  # where each fold was tested with prices of its own


def best_policy(past: TrainingCases, trainer: Trainer, limits: Limits, trained: Trained) -> Priced:
    return with_figures(_best_policy(past, trainer, limits, trained), past, trainer, trained)


def with_figures(
    priced: Priced, past: TrainingCases, trainer: Trainer, trained: Trained, where: str | None = _UNPRICED
) -> Priced:
    """With what the overrides and ranges came to: in validation, or else on the training cases."""
    policy = priced.policy
    if not (policy.limits.go_beyond_shares or policy.table.ranges):
        return priced
    if priced.tested:
        predictions, actions = priced.tested
        cases = past.weighted(predictions.rows, predictions.probabilities, trainer.prior)
    else:
        rows, where = np.arange(len(past.sample)), None
        cases = past.weighted(rows, probabilities_of(trained.model, past.sample), trainer.prior)
        actions = policy.choose(cases.probabilities, cases.amounts, uniform_draws(trainer.seed, rows))
    return replace(priced, report=with_policy_figures(priced.report, policy, cases, actions, where))


def _best_policy(past: TrainingCases, trainer: Trainer, limits: Limits, trained: Trained) -> Priced:
    predictions = trained.out_of_fold
    if not limits:
        policy = BayesPolicy.plain(past.table, limits)
        if predictions is None:
            return Priced(policy, None, None)
        actions = policy.choose(predictions.probabilities, amounts_at(past.amounts, predictions.rows), None)
        return Priced(policy, None, (predictions, actions))
    cases, blocks = like_new_cases(past, trainer, trained)
    where = "the cases that the model was fitted on" if predictions is None else "the cases that set the prices"
    policy, report = priced_on(Pricing(cases, limits), where)
    if predictions is None:
        return Priced(policy, report, None)
    return Priced(policy, report, *_cross_priced(past, trainer, limits, predictions, blocks))


def priced_on(pricing: Pricing, where: str) -> tuple[BayesPolicy, LimitReport]:
    progress("Setting prices")
    limits, mixture, cost = pricing.limits, required(pricing), None
    if estimated := [x for x in limits.stated if needs_margin(x) and limits.margin]:
        names = listed(quoted(limit.text) for limit in estimated)
        require_enough_cases(pricing, mixture.trials[0].actions)
        if (safe := within(pricing, safe_bounds(pricing))) is None:
            raise InputError(
                f"{names} can be met on {where}, but not with a margin for their luck. "
                f"Add cases, or loosen a limit. {WITHOUT_MARGIN}",
                kind="limits",
            )
        mixture, cost = safe, max(0.0, float(mixture.mean("gain") - safe.mean("gain")))
    policy = pricing.policy(mixture)
    sentences = caveats(policy)
    for limit, price in zip(limits.each, mixture.prices, strict=True):
        if limit.rate is not None and limit.parts and price > _STEEP * pricing.scale:
            sentences.append(
                f"{quoted(limit.text)} is at the edge of what this model can tell apart, so its price is rough. "
                "To see what a looser bound earns, run frontier."
            )
    if cost is not None:
        sentences.append(
            f"{names} got a margin, so that it holds on new cases like these in nine fits of ten. "
            f"That costs an expected {number(cost)} a case."
        )
    elif limits.rates:
        sentences.append(
            f"The rates were only met on {where}. On new cases, one at its limit is as likely over as under."
        )
    report = report_of(
        pricing,
        [(share, trial.actions) for share, trial in zip(mixture.shares, mixture.trials, strict=True)],
        mixture.prices,
        sentences,
    )
    report = replace(report, margin_cost=cost)
    if mixture.worst_prior is not None:
        given = np.concatenate([trial.actions for trial in mixture.trials])
        report = with_worst_case(report, policy.table, mixture.worst_prior, mixture.mean("class_gains").min(), given)
    return policy, report


def report_of(
    pricing: Pricing, parts: list[tuple[float, IntVector]], prices: FloatVector, sentences: list[str]
) -> LimitReport:
    """`parts` are each deterministic rule's share and actions."""
    limits, cases, shares = pricing.limits, pricing.cases, np.array([share for share, _ in parts])
    report = LimitReport.of(
        limits, shares @ np.array([pricing.used(actions) for _, actions in parts]), prices, sentences
    )
    sums = np.tensordot(shares, np.array([part_sums(limits, cases, actions) for _, actions in parts]), 1)
    return in_own_units(report, sums, len(cases))


def require_classes(past: TrainingCases, limits: Limits) -> None:
    counts = np.bincount(past.sample.truth, minlength=len(past.table.classes))
    for c in np.flatnonzero(counts == 0):
        if limits.minimax or any(limit.true_class == c for limit in limits.each):
            option = "--minimax" if limits.minimax else "--at-most"
            raise InputError(f"{option} needs cases of the class {quoted(past.table.classes[c])}, and there are none.")


def required(pricing: Pricing) -> Mixture:
    if mixture := within(pricing, pricing.limits.bounds):
        return mixture
    raise refusal(pricing, pricing.limits.bounds, "with this model")


def like_new_cases(past: TrainingCases, trainer: Trainer, trained: Trained) -> tuple[WeightedCases, TiedBlocks]:
    """A model is surer of its own training cases than of new ones, so prices are set out of fold where possible."""
    own, out_of_fold = probabilities_of(trained.model, past.sample), trained.out_of_fold
    if out_of_fold is None:
        return past.weighted(np.arange(len(own)), own, trainer.prior), TiedBlocks([])
    own = own[out_of_fold.rows]
    blocks = TiedBlocks.of(own)
    # Calibrating a score keeps its order, so it cannot memorise cases, and each fold's own curve would only add noise.
    probabilities = (
        own
        if trainer.name in ("score", "probability", "logit")
        else blocks.as_seen_by(out_of_fold.probabilities, own, None)
    )
    return past.weighted(out_of_fold.rows, probabilities, trainer.prior), blocks


def _cross_priced(
    past: TrainingCases, trainer: Trainer, limits: Limits, out_of_fold: OutOfFold, blocks: TiedBlocks
) -> tuple[tuple[OutOfFold, IntVector], dict[int, Policy]]:
    """Each fold's actions under prices from the other folds; in time order, from the earlier ones."""
    folds, order = out_of_fold.folds, past.sample.order
    if order is not None and folds.min() == folds.max():
        folds = (np.argsort(np.argsort(order[out_of_fold.rows], kind="stable")) >= len(folds) / 2).astype(np.intp)
    numbers = np.unique(folds).tolist()
    if order is not None:
        numbers.sort(key=lambda number: order[out_of_fold.rows[folds == number]].mean())
    draws, actions = uniform_draws(trainer.seed, out_of_fold.rows), np.full(len(folds), -1)
    policies: dict[int, Policy] = {}
    for done, fold in enumerate(numbers):
        progress("Validating the prices", done, len(numbers))
        own = folds == fold
        others = ~own if order is None else np.isin(folds, numbers[:done])
        if others.any():
            probabilities = blocks.as_seen_by(out_of_fold.probabilities, out_of_fold.probabilities, own)[others]
            pricing = Pricing(past.weighted(out_of_fold.rows[others], probabilities, trainer.prior), limits)
            policies[fold] = pricing.policy(nearest(pricing, safe_bounds(pricing)))
            amounts = amounts_at(past.amounts, out_of_fold.rows[own])
            actions[own] = policies[fold].choose(out_of_fold.probabilities[own], amounts, draws[own])
    kept, source = actions >= 0, "the other folds" if order is None else "earlier cases"
    method = f"{out_of_fold.method}, with prices set on {source}"
    rows, probabilities = out_of_fold.rows[kept], out_of_fold.probabilities[kept]
    return (OutOfFold(rows, probabilities, folds[kept], method, out_of_fold.widening), actions[kept]), policies


def caveats(policy: Policy) -> list[str]:
    sentences = ratio_caveats(policy.limits)
    if policy.randomised:
        sentences.append(
            "The rule is randomised, since the best rule divides a block of tied cases. "
            "Draws follow from the seed and the row number, or from --draw COL."
        )
    return sentences
