"""The best policy for a source: priced on cases that the source had not seen, and tested on others."""

from dataclasses import replace
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from itertools import product

import numpy as np

from gainwise._base.arrays import BoolVector, FloatVector, IntVector
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import progress
from gainwise._base.text import number
from gainwise._core.cases import WeightedCases
from gainwise._core.limit_report import LimitReport, with_worst_case
from gainwise._core.limit_set import Limits
from gainwise._core.policy_tally import in_stated_units, part_sums, ratio_caveats
from gainwise._fit.fitted import Fitted
from gainwise._fit.tied_blocks import TiedBlocks
from gainwise._fit.training_cases import TrainingCases
from gainwise._models.out_of_fold import OutOfFold
from gainwise._optimize.margins import WITHOUT_MARGIN, require_enough_cases
from gainwise._optimize.pricing import Branch, Pricing
from gainwise._policies.periods import with_demand, with_period_uses
from gainwise._policies.policy import Policy
from gainwise._rule.policy_figures import with_policy_figures

# A price of so many times the largest gain means that a handful of outcomes set it.
_STEEP = 3
_COMPARABLE = 0.45  # of the cases that a model learned from
_UNPRICED = "In validation, on cases that had not set the prices"


def with_prices(fitted: Fitted) -> Fitted:
    """The final policy is priced on all the predictions, and each fold's on those of the other folds."""
    cases, blocks = like_new_cases(fitted)
    where = "the cases that set the prices" if fitted.out_of_fold else "the cases that the model was fitted on"
    cases = fitted.with_unlabelled(cases)
    policy, report = priced_on(fitted.policy, cases, where)
    if fitted.source.card:
        policy = with_round_prices(policy, cases)
    return replace(_cross_priced(fitted, blocks) if fitted.out_of_fold else fitted, policy=policy, report=report)


def with_round_prices(policy: Policy, cases: WeightedCases) -> Policy:
    """For a card, whose cut-offs show the prices: with the fewest digits that leave these cases their actions."""

    def actions(branch: Branch) -> IntVector:
        return replace(policy, branches=(branch,)).choose(cases.probabilities, cases.amounts)

    def rounded(branch: Branch) -> Branch:
        exact = actions(branch)
        for digits, rounding in product(range(3, 9), (ROUND_HALF_EVEN, ROUND_CEILING, ROUND_FLOOR)):
            prices = [float(Context(digits, rounding).create_decimal(repr(x))) for x in branch.prices.tolist()]
            if np.array_equal(actions(trial := replace(branch, prices=np.array(prices))), exact):
                return trial
        return branch

    return replace(policy, branches=tuple(map(rounded, policy.branches)))


def with_pacing(fitted: Fitted) -> Fitted:
    """For limits per period: the demand for their places, and what they came to in validation."""
    if not fitted.policy.limits.per_period or fitted.report is None:
        return fitted
    policy = with_demand(fitted.policy, fitted.with_unlabelled(like_new_cases(fitted)[0]))
    report = fitted.report
    report = replace(
        report, uses=tuple(replace(x, limit=y) for x, y in zip(report.uses, policy.limits.constraints, strict=True))
    )
    if shared := fitted.in_periods:
        cases, kept = shared
        timed = policy.limits.per_period
        found = with_period_uses(LimitReport(), cases, timed, kept.actions, kept.prices, prorated=True)
        used = {use.limit: use.used for use in found.uses}
        uses = tuple(replace(use, used=used.get(use.limit, use.used)) for use in report.uses)
        report = replace(report, uses=uses, sentences=(*report.sentences, *found.sentences))
    return replace(fitted, policy=policy, report=report)


def with_figures(fitted: Fitted) -> Fitted:
    """With what the overrides and ranges came to: in validation, or else on the training cases."""
    policy = fitted.policy
    if not (policy.limits.go_beyond_shares or policy.table.ranges):
        return fitted
    # The cases with outcomes need not use their share of a limit that others use too.
    where = _UNPRICED if fitted.out_of_fold and policy.by_probability and fitted.unlabelled is None else None
    cases = fitted.training.weighted(fitted.predictions)
    report = with_policy_figures(fitted.report, policy, cases, fitted.actions, where)
    if report and policy.limits.overrides and (policy.plan or not policy.by_probability):
        kept = "tests" if policy.plan else "cuts"
        caveat = f"Each override's cost takes this rule's {kept} as given. A rule made without it may earn more still."
        report = replace(report, sentences=(*report.sentences, caveat))
    return replace(fitted, report=report)


def like_new_cases(fitted: Fitted) -> tuple[WeightedCases, TiedBlocks]:
    """A model is surer of its own training cases than of new ones, so prices are set out of fold where possible."""
    if (found := fitted.out_of_fold) is None or not fitted.policy.by_probability or _by_its_own_model(fitted):
        return fitted.training.weighted(fitted.in_sample), TiedBlocks([])
    final = fitted.in_sample.probabilities[found.rows]
    blocks = TiedBlocks.of(final)
    probabilities = final if fitted.keeps_order else blocks.as_seen_by(found.probabilities, final, None)
    found = replace(found, probabilities=probabilities)
    if (order := fitted.training.sample.order) is not None and not fitted.keeps_order:
        found = found.take(_recent(order, found, np.inf))
    return fitted.training.weighted(found), blocks


def _by_its_own_model(fitted: Fitted) -> bool:
    """In time order the early folds' models know little, and at one price they would use other amounts of a limit.

    A limit that needs no outcomes is therefore priced on the probabilities of the very model that it will be used with.
    """
    return fitted.training.sample.order is not None and not fitted.policy.limits.by_class and not fitted.policy.plan


def _recent(order: FloatVector, found: OutOfFold, start: float) -> BoolVector:
    """The rows of the folds before `start` whose models learned from about as many cases as a model of that time."""
    starts = {fold: order[found.rows[found.folds == fold]].min() for fold in np.unique(found.folds).tolist()}
    trained = {fold: np.count_nonzero(order < time) for fold, time in starts.items() if time < start}
    enough = min(_COMPARABLE * np.count_nonzero(order < start), max(trained.values(), default=0))
    return np.isin(found.folds, [fold for fold, cases in trained.items() if cases >= enough])


def _cross_priced(fitted: Fitted, blocks: TiedBlocks) -> Fitted:
    """In time order, a fold's prices come from earlier cases. Where that takes outcomes, the first is not judged."""
    found = fitted.predictions
    order = fitted.training.sample.order
    folds = found.folds
    if order is not None and folds.min() == folds.max():
        folds = (np.argsort(np.argsort(order[found.rows], kind="stable")) >= len(folds) / 2).astype(np.intp)
        found = replace(found, folds=folds, source_of=None)
    numbers = np.unique(folds).tolist()
    policies: dict[int, Policy] = {}
    for done, fold in enumerate(numbers):
        progress("Validating the prices", done, len(numbers))
        policy = fitted.policy_of(fold)
        start = np.inf if order is None else order[found.rows[folds == fold]].min()
        if order is not None and found.source_of and _by_its_own_model(fitted):
            earlier = fitted.training.take(order < start)
            cases = earlier.weighted(earlier.predicted(found.source_of(fold), policy, fitted.seed))
        elif (others := folds != fold if order is None else _recent(order, found, start)).any():
            probabilities = blocks.as_seen_by(found.probabilities, found.probabilities, folds == fold)
            cases = fitted.training.weighted(replace(found, probabilities=probabilities).take(others))
        else:
            continue
        search = policy.search(fitted.with_unlabelled(cases)).strict_enough()
        policies[fold] = policy.priced(search, search.nearest(search.safe_bounds()))
    method = f"{found.method}, with prices set on {'the other folds' if order is None else 'earlier cases'}"
    judged = replace(found.take(np.isin(folds, [*policies])), method=method)
    return replace(fitted, out_of_fold=judged, fold_policies=policies)


def priced_on(policy: Policy, cases: WeightedCases, where: str) -> tuple[Policy, LimitReport]:
    progress("Setting prices")
    pricing = policy.search(cases).strict_enough()
    limits = pricing.limits
    mixture = pricing.required()
    cost = None
    if estimated := limits.with_margins:
        names = listed(quoted(limit.text) for limit in estimated)
        require_enough_cases(pricing, mixture.trials[0].actions)
        if (safe := pricing.within(pricing.safe_bounds())) is None:
            raise InputError(
                f"{names} can be met on {where}, but not with a margin for their luck. "
                f"Add cases, or loosen a limit. {WITHOUT_MARGIN}",
                kind="limits",
            )
        mixture, cost = safe, max(0.0, float(mixture.mean("gain") - safe.mean("gain")))
    policy = policy.priced(pricing, mixture)
    sentences = caveats(policy)
    for limit, price in zip(limits.constraints, mixture.prices, strict=True):
        if limit.rate is not None and limit.parts and price > _STEEP * pricing.scale:
            sentences.append(
                f"{quoted(limit.text)} is at the edge of what this model can tell apart, so its price is rough. "
                "To see what a looser bound earns, run frontier."
            )
    if cost is not None:
        sentences.append(
            f"{names} got a safety margin, which costs {number(cost)} a case. "
            "With it, a limit holds on new cases in at least nine fits of ten."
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
    limits = pricing.limits
    cases = pricing.cases
    shares = np.array([share for share, _ in parts])
    report = LimitReport.of(
        limits, shares @ np.array([pricing.used(actions) for _, actions in parts]), prices, sentences
    )
    sums = np.tensordot(shares, np.array([part_sums(limits, cases, actions) for _, actions in parts]), 1)
    return in_stated_units(report, sums, len(cases))


def require_classes(training: TrainingCases, limits: Limits) -> None:
    counts = np.bincount(training.sample.truth, minlength=len(training.table.classes))
    for c in np.flatnonzero(counts == 0):
        if limits.minimax or any(limit.true_class == c for limit in limits.constraints):
            option = "--minimax" if limits.minimax else "--at-most"
            raise InputError(
                f"{option} needs cases of the class {quoted(training.table.classes[c])}, and there are none."
            )


def caveats(policy: Policy) -> list[str]:
    sentences = ratio_caveats(policy.limits)
    if not policy.by_probability:
        sentences.append("The rule moves in steps, so part of a limit may go unused. One fitted afresh may earn more.")
    if policy.plan:
        sentences.append("The limits price the final action. The choice of tests, and the baselines, leave them out.")
    if policy.randomised:
        sentences.append(
            "The rule is randomised, since the best rule divides a block of tied cases. "
            "Draws follow from the seed and the row number, or from --draw COL."
        )
    return sentences
