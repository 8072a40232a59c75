"""Limits kept exactly on one batch of cases."""

import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress

import numpy as np

from gainwise._base.arrays import BoolVector, FloatMatrix, FloatVector, IntVector, blocks
from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note
from gainwise._base.refusals import refuse
from gainwise._base.text import counted
from gainwise._core.cases import WeightedCases
from gainwise._core.constraints import Constraint
from gainwise._core.draws import uniform_draws
from gainwise._core.kernel import working_scale
from gainwise._core.limit_report import LimitReport, LimitUse, with_worst_case
from gainwise._core.limit_set import Limits
from gainwise._core.policy_tally import in_stated_units, part_sums, ratio_caveats
from gainwise._optimize.allotment import Batch
from gainwise._optimize.conflicts import conflict_among
from gainwise._policies.periods import Kept, keep_periods, with_period_uses
from gainwise._policies.policy import Policy
from gainwise._policies.tally import override_sums, override_uses

_NOT_MINIMAX: FloatVector = np.empty(0)


# Beyond the first of these, cases are dealt at random into parts of the second's size, to bound the memory.
_MOST_AT_ONCE = 2_000_000
_PART = 500_000
_PRICE_SCALES = (1.0, 0.0, 0.25, 0.5, 0.75, 1.5)


def with_a_place(limits: Sequence[Constraint], cases: WeightedCases) -> list[Constraint]:
    """The limits that so many cases can keep. Any other would shut every case out, and is left to its saved price."""
    kept = [limit for limit in limits if limit.has_a_place(cases)]
    if loose := dict.fromkeys(quoted(limit.text) for limit in limits if limit not in kept):
        note(
            f"With only {counted(len(cases), 'case')}, {listed(loose)} has no whole place to give. The saved prices "
            "were used, which keep it on average. To keep it on these cases all the same, add --batch."
        )
    return kept


@dataclass(frozen=True, eq=False)
class Decided:
    actions: IntVector
    report: LimitReport
    policy: Policy  # with the prices that these cases set
    period_prices: FloatMatrix | None = None  # by case, for the limits per period, which come last in the policy


def decide_batch(
    cases: WeightedCases,
    policy: Policy,
    further: Limits,
    draws: FloatVector,
    of_rule: Sequence[Constraint] = (),
    pinned: IntVector | None = None,
    *,
    margins: bool = True,
    prorated: bool = False,
) -> Decided:
    """The highest total expected gain within the limits `of_rule`, and any `further` ones.

    Those are priced on these cases, and the policy's other prices stay. With `margins`, so does the price of a limit
    that only outcomes can show, since it holds a margin that the probabilities know nothing of. A case keeps its
    `pinned` action unless that is negative, and draws choose among tied cases. Limits per period are shared out first,
    and no case then gets more of them for another limit's sake. With `prorated`, a period that the cases cover only in
    part gets that part of its quota, so that the figures are those of a rule in steady use.
    """
    pinned = np.full(len(cases), -1, dtype=np.int16) if pinned is None else pinned
    timed = Limits(tuple(of_rule)).replaced_by(further.constraints).per_period
    if not timed or not len(draws):
        return _as_a_whole(cases, policy, further, draws, of_rule, pinned, None, margins=margins)
    free = policy.without([limit for limit in of_rule if limit.period])
    cases = _in_full_precision(cases)
    closed = _closed(free.limits, cases, pinned)
    of_rule = [limit for limit in of_rule if not limit.period]
    further = replace(further, constraints=tuple(limit for limit in further.constraints if not limit.period))
    repriced = np.array([x in of_rule and not (margins and x.by_class) for x in free.limits.constraints], dtype=bool)
    everyone = cases.times if prorated else None

    def shared_out(scale: float) -> tuple[Kept, Decided]:
        branches = tuple(replace(x, prices=x.prices * np.where(repriced, scale, 1)) for x in free.branches)
        first = replace(free, branches=branches)
        actions = first.choose(cases.probabilities, cases.amounts, draws)
        actions = np.where(pinned >= 0, pinned, actions).astype(actions.dtype)
        kept = keep_periods(cases, timed, actions, first.values(cases, draws), closed, draws, everyone)
        if of_rule or further:
            return kept, _as_a_whole(cases, free, further, draws, of_rule, pinned, kept.closed, margins=margins)
        return kept, Decided(kept.actions, _with_overrides(LimitReport(), free, cases), free)

    # The other limits' saved prices may be wrong for these cases, and a place that they waste is not given again.
    values = free.without(set(compress(free.limits.constraints, repriced))).values(cases, draws)
    kept, found = max(
        map(shared_out, _PRICE_SCALES if repriced.any() else (1.0,)),
        key=lambda both: values[np.arange(len(cases)), both[1].actions].sum(),
    )
    report = with_period_uses(found.report, cases, timed, found.actions, kept.prices, prorated=prorated)
    prices = [use.price for use in report.uses[-len(timed) :]]
    return Decided(found.actions, report, found.policy.charging(timed, prices), kept.prices)


def _closed(limits: Limits, cases: WeightedCases, pinned: IntVector) -> BoolVector | None:
    """By action and case."""
    closed = limits.closed_to(cases)
    if (held := np.flatnonzero(pinned >= 0)).size:
        count = len(cases.table.actions)
        closed = np.zeros((count, len(cases)), dtype=bool) if closed is None else closed
        closed[:, held] = np.arange(count)[:, None] != pinned[held]
    return closed


def _with_overrides(report: LimitReport, policy: Policy, cases: WeightedCases) -> LimitReport:
    if not policy.limits.overrides:
        return report
    parts = (override_sums(policy, _in_full_precision(cases.take(rows))) for rows in blocks(len(cases), _PART))
    return replace(
        report, overrides=override_uses(policy.limits, reduce(operator.add, parts), len(cases), observed=False)
    )


def _as_a_whole(
    cases: WeightedCases,
    policy: Policy,
    further: Limits,
    draws: FloatVector,
    of_rule: Sequence[Constraint],
    pinned: IntVector,
    shut: BoolVector | None,
    *,
    margins: bool,
) -> Decided:
    kept = Limits(tuple(of_rule), overrides=policy.limits.overrides).replaced_by(further.constraints)
    if not kept.constraints and not further.minimax:
        note("The rule has no capacity, so --batch changes nothing. Set one with --places, or with fit --at-most.")
    if not (kept.constraints or further.minimax) or not len(draws):
        whole = _in_full_precision(cases)
        actions = policy.choose(whole.probabilities, whole.amounts, draws)
        return Decided(np.where(pinned >= 0, pinned, actions).astype(actions.dtype), LimitReport(), policy)
    staying = [limit for limit in kept.constraints if margins and limit.by_class and limit in of_rule]
    free = policy.without(set(of_rule) - set(staying))
    kept = replace(kept.on(cases), minimax=further.minimax)
    actions, report, sums = _in_parts(cases, free, kept, draws, pinned, shut)
    sentences = [*report.sentences, *ratio_caveats(kept), *_caveats(free.without(staying).limits, kept, further)]
    priced = free.charging(kept.constraints, [use.price for use in report.uses])
    priced = replace(
        priced, limits=replace(priced.limits, confidence=None, minimax=kept.minimax or free.limits.minimax)
    )
    saved = free.branch_shares @ np.array([branch.prices for branch in free.branches])
    by_key = {limit.key: price for limit, price in zip(free.limits.constraints, saved, strict=True) if limit in staying}
    uses = tuple(replace(use, price=use.price + by_key.pop(use.limit.key, 0.0)) for use in report.uses)
    report = _with_overrides(replace(report, uses=uses, sentences=tuple(sentences)), priced, cases)
    return Decided(actions, in_stated_units(report, sums, len(cases)), priced)


def _in_parts(
    cases: WeightedCases, free: Policy, kept: Limits, draws: FloatVector, pinned: IntVector, shut: BoolVector | None
) -> tuple[IntVector, LimitReport, FloatMatrix]:
    """The actions, their report, and their `part_sums`.

    Each part gets its share of the quotas and whatever the earlier ones left, so the totals are exact. The parts are
    so large and so alike that this loses next to nothing against sharing all the cases at once.
    """
    limits = kept.constraints
    count = 1 if len(cases) <= _MOST_AT_ONCE or kept.minimax else -(-len(cases) // _PART)
    lots = (uniform_draws(~2, np.arange(rows.start, rows.stop)) * count for rows in blocks(len(cases) * (count > 1)))
    dealt = np.concatenate([np.zeros(0, dtype=np.uint16), *(lot.astype(np.uint16) for lot in lots)])
    quotas = _quotas(limits, cases.probabilities)
    whole = np.array([limit.counts_cases for limit in limits], dtype=bool)
    actions = np.empty(len(cases), dtype=np.min_scalar_type(len(cases.table.actions)))
    used = np.zeros(len(limits))
    prices = np.zeros(len(limits))
    sums = []
    done = 0
    for number in range(count):
        rows = np.flatnonzero(dealt == number) if count > 1 else slice(None)
        part = _in_full_precision(cases.take(rows))
        due = quotas * ((done := done + len(part)) / len(cases))
        unlimited = free.choose(part.probabilities, part.amounts, draws[rows])
        values = free.values(part, draws[rows])
        # A prohibitive penalty stays prohibitive, but no longer drowns the other gains in the programme.
        values = np.maximum(values.T, -working_scale(values), order="C")
        closed = _closed(kept, part, pinned[rows])
        unlimited = np.where(pinned[rows] >= 0, pinned[rows], unlimited).astype(unlimited.dtype)
        if shut is not None:
            closed = shut[:, rows]
            best = np.where(closed, -np.inf, values).argmax(axis=0)
            unlimited = np.where(closed[unlimited, np.arange(len(part))], best, unlimited)
        class_scale = _class_scale(part) if kept.minimax else _NOT_MINIMAX
        batch = Batch(part, values, limits, np.where(whole, np.floor(due), due) - used, class_scale, closed)
        actions[rows], batch_prices, worst_prior = _allot(batch, kept, unlimited, draws[rows])
        used += batch.used(actions[rows].astype(np.intp))
        prices += batch_prices / count
        sums.append(part_sums(kept, part, actions[rows]))
    report = _report(limits, _sizes(limits, cases.probabilities), quotas, used, prices)
    if len(worst_prior):
        worst = float(batch.class_gains(actions.astype(np.intp)).min())
        report = with_worst_case(report, cases.table, worst_prior, worst, actions)
    return actions, report, reduce(operator.add, sums)


def _in_full_precision(cases: WeightedCases) -> WeightedCases:
    amounts = {name: np.asarray(values, dtype=np.float64) for name, values in cases.amounts.items()}
    return replace(cases, probabilities=np.asfortranarray(cases.probabilities, dtype=np.float64), amounts=amounts)


def _class_scale(cases: WeightedCases) -> FloatVector:
    shares: FloatVector = cases.probabilities.mean(axis=0)
    if not shares.all():
        absent = listed(quoted(name) for name, share in zip(cases.table.classes, shares, strict=True) if not share)
        raise InputError(f"--minimax compares the classes, but {absent} has probability 0 in every case. Drop one.")
    return 1 / shares


def _caveats(saved: Limits, kept: Limits, further: Limits) -> Iterator[str]:
    if kept.by_class:
        yield (
            "With no outcomes to count, figures for a class come from the probabilities themselves, and are only as "
            "good as those." + " To use known outcomes, run fit --probability." * (not kept.has_stated)
        )
    if saved.confidence and further:
        refuse(
            "The rule's guarantee was set under its own limits, and does not hold under others. "
            "Revise the rule with the new limits, on cases with outcomes.",
            "limits",
        )
    elif promises := [
        *(quoted(x.name) for x in saved.constraints if x.by_class),
        *["the minimax choice"] * saved.minimax,
    ]:
        yield f"The saved prices for {' and '.join(promises)} still apply. They assume cases like the past ones."


def _sizes(limits: Sequence[Constraint], probabilities: FloatMatrix) -> list[float]:
    """How many cases each limit is a share of."""
    return [
        len(probabilities) if limit.true_class is None else float(probabilities[:, limit.true_class].sum())
        for limit in limits
    ]


def _quotas(limits: Sequence[Constraint], probabilities: FloatMatrix) -> FloatVector:
    sizes = _sizes(limits, probabilities)
    return np.array([limit.quota(size) for limit, size in zip(limits, sizes, strict=True)], dtype=np.float64)


def _allot(
    batch: Batch, stated: Limits, unlimited: IntVector, draws: FloatVector
) -> tuple[IntVector, FloatVector, FloatVector]:
    """The actions, the prices and any worst prior."""
    if not len(batch.class_scale) and (batch.used(unlimited) <= batch.quotas).all():
        return unlimited, np.zeros(len(batch.limits)), _NOT_MINIMAX
    mix, pools = batch.optimum()
    whole = batch.whole_actions(mix, pools, draws) if mix.gain_weight else None
    if whole is None:
        raise _conflict(batch, replace(stated, minimax=False), draws)
    return whole, mix.prices, mix.worst_prior


def _report(
    limits: Sequence[Constraint], sizes: list[float], quotas: FloatVector, used: FloatVector, prices: FloatVector
) -> LimitReport:
    uses = []
    given = []
    for limit, size, quota, taken, price in zip(limits, sizes, quotas, used, prices, strict=True):
        places = (limit.places or int(quota)) if limit.counts_cases else None
        at_most = float(limit.level if limit.places is None else quota / size)
        uses.append(LimitUse(limit, float(taken / size) if size else 0.0, float(price), (at_most, places)))
        if places is not None:
            given.append(f"{quoted(limit.name)} got {int(taken):,} of {counted(places, 'place')}")
    sentences = (f"In this batch {', '.join(given)}, given where they gain most.",) if given else ()
    return LimitReport(tuple(uses), sentences=sentences)


def _conflict(batch: Batch, limits: Limits, draws: FloatVector) -> InputError:
    def under(some: Limits) -> Batch:
        return replace(batch, limits=some.constraints, quotas=_quotas(some.constraints, batch.cases.probabilities))

    def possible(some: Limits) -> bool:
        return not under(some).optimum(np.ones(len(some.constraints)))[0].excess.any()

    def works(some: Limits) -> bool:
        mix, pools = (allotment := under(some)).optimum()
        return bool(mix.gain_weight) and allotment.whole_actions(mix, pools, draws) is not None

    return conflict_among(limits, possible, works, f"on these {counted(len(batch), 'case')}")
