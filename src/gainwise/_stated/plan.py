"""The best plan for stated tests, as steps, and what it earns in exact fractions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, reduce
from itertools import compress
from math import factorial, lcm, prod

import numpy as np

from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note
from gainwise._core.gains import GainTable
from gainwise._core.inputs import Reading
from gainwise._core.labels import Label
from gainwise._core.limit_set import Limits
from gainwise._core.overrides import no_action_left
from gainwise._core.price_list import PriceList
from gainwise._policies.sequential.induction import Axis, Induction, check_size
from gainwise._policies.sequential.requirements import Requirements, measured_inputs, requirements_of
from gainwise._policies.sequential.steps import PlanStep, PlanSteps
from gainwise._stated.evidence import DiscreteTest, Evidence
from gainwise._stated.simplex import ZERO, Matrix, dot, total

_MOST_STEPS = 100_000


@dataclass(frozen=True)
class FixedSet:
    tests: tuple[str, ...]  # a repeated test stands as often as it is done
    gain: Fraction


@dataclass(frozen=True, eq=False, repr=False)
class PlanFigures:
    """The best order of tests, and what it earns net of their prices."""

    expected_gain: Fraction
    test_cost: Fraction
    tests: dict[str, Fraction]  # the share of cases that get each, at least once
    confusion: dict[Label, dict[Label, Fraction]]
    notes: tuple[str, ...]
    _baselines: tuple[FixedSet, ...]  # no test, every test, and the best fixed set
    _steps: tuple[PlanStep, ...]  # each leads only to later ones
    _table: GainTable
    _prior: Sequence[Fraction]
    _evidence: Evidence  # the priced tests first, in the list's order
    _prices: PriceList
    _limits: Limits  # only overrides

    @cached_property
    def _chart(self) -> PlanSteps:
        return PlanSteps(self._table, tuple(map(float, self._prior)), self._steps)


def solve_plan(
    table: GainTable, evidence: Evidence, prior: Sequence[Fraction], prices: PriceList, limits: Limits, notes: list[str]
) -> PlanFigures:
    gains = table.fractions("solve")
    tests = _in_order(evidence, prices)
    repeats = [test.repeats for test in prices.tests] + [1] * (len(tests) - len(prices))
    axes = [
        Axis(np.array(test.likelihood, dtype=np.float64).T, repeat) for test, repeat in zip(tests, repeats, strict=True)
    ]
    check_size(axes, max(len(table.classes), len(table.actions)), evidence.source)
    induction = Induction(
        axes, np.array(prior, dtype=np.float64), table.constants, prices, _required(table, limits, prices)
    )
    steps, confusion, shares, cost = _followed(induction, tests, prior, table)
    if free := [quoted(test.name) for test in tests[len(prices) :]]:
        note(f"{prices.source} has no price for {listed(free)}, so every case has that result at the start, free.")
    if len(tests) > 1 or max(repeats) > 1:
        what = "The tests, and repeats of one," if max(repeats) > 1 else "The tests"
        note(f"{what} are assumed to be independent given the class. Tests that err together tell less than this.")

    def fixed(times: Sequence[int]) -> FixedSet:
        names = tuple(name for name, count in zip(prices.names, times, strict=True) for _ in range(count))
        everything = [*times, *repeats[len(prices) :]]
        closed = induction.requirements.closed_after(np.array([times]) > 0)[0]
        allowed = [list(compress(row, ~closed)) for row in gains]
        return FixedSet(names, _gain_with(everything, tests, axes, prior, allowed) - prices.exact_cost(times))

    rows = zip(table.classes, confusion, strict=True)
    return PlanFigures(
        expected_gain=total(gains, confusion) - cost,
        test_cost=cost,
        tests=dict(zip(prices.names, shares, strict=True)),
        confusion={name: dict(zip(table.actions, row, strict=True)) for name, row in rows},
        notes=tuple(notes),
        _baselines=tuple(map(fixed, ([0] * len(prices), repeats[: len(prices)], induction.best_fixed()))),
        _steps=steps,
        _table=table,
        _prior=prior,
        _evidence=replace(evidence, tests=tuple(tests)),
        _prices=prices,
        _limits=limits,
    )


def _required(table: GainTable, limits: Limits, prices: PriceList) -> Requirements:
    tests = {column.name for _, column in measured_inputs(limits.inputs, prices)}
    untested = {Reading(name, "missing").key: np.ones(1) for name in tests}
    for column in limits.inputs:
        if column.kind == "number" or any(reading.key not in untested for reading in column.readings):
            raise InputError(
                f'solve has no cases to read {quoted(column.name)} from. It can only ask whether a priced test "is '
                'missing". Save the rule without that override (-o RULE), then add it with revise.'
            )
    ((_, requirements),) = requirements_of(table, limits, prices, untested, 1)
    if requirements.closed.all(axis=1).any():
        raise InputError(f"With some tests undone, {no_action_left(limits.overrides)}")
    return requirements


def _in_order(evidence: Evidence, prices: PriceList) -> list[DiscreteTest]:
    for test in evidence.normal:
        raise InputError(
            f"{evidence.source}: {quoted(test.name)} is continuous, and an exact plan needs named results. "
            "Cut it into ranges such as low, middle and high, or learn a plan from cases with fit --tests."
        )
    for priced in (test for test in prices.tests if len(test.columns) > 1):
        raise InputError(
            f"{prices.source}: {quoted(priced.name)} measures several stated tests, which solve cannot order as one. "
            "Give each a row with the price 0, and let them share a set-up that has the price."
        )
    by_name = {test.name: test for test in evidence.discrete}
    priced_tests = [by_name.pop(name) for name in prices.columns]
    return [*priced_tests, *by_name.values()]


def _followed(
    induction: Induction, tests: Sequence[DiscreteTest], prior: Sequence[Fraction], table: GainTable
) -> tuple[tuple[PlanStep, ...], Matrix, list[Fraction], Fraction]:
    """Carry each class's probability down the plan: its steps, confusion matrix, tests' shares and cost."""
    prices = induction.prices
    columns = list(zip(*table.fractions("solve"), strict=True))
    confusion = [[ZERO] * len(table.actions) for _ in prior]
    shares = [ZERO] * len(prices)
    cost = ZERO
    steps = list[PlanStep]()
    level = {0: list(prior)}
    while level:
        later: dict[int, list[Fraction]] = {}
        numbers: dict[int, int] = {}
        first_later = len(steps) + len(level)
        if first_later > _MOST_STEPS:
            raise InputError(
                f"{prices.source}: the plan has more than {_MOST_STEPS:,} steps, the limit for exact figures. "
                "Use fewer tests or repeats, or learn a plan from cases with fit --tests."
            )
        for state, masses in level.items():
            places = (state // induction.strides % induction.sizes).tolist()
            chance = sum(masses, ZERO)
            unread = [at for at in range(len(prices), len(tests)) if not places[at]]
            at = unread[0] if unread else int(induction.choice[state])
            posterior = induction.posterior[state]
            allowed = np.flatnonzero(~induction.requirements.closed_after(np.array([places]) > 0)[0]).tolist()
            if at < 0:
                action = max(allowed, key=[dot(masses, column) for column in columns].__getitem__)
                for row, mass in zip(confusion, masses, strict=True):
                    row[action] += mass
                steps.append(PlanStep(None, table.actions[action], tuple(posterior.tolist())))
                continue
            if not unread:
                test = prices.tests[at]
                paid = any(
                    place and other.setup == test.setup for place, other in zip(places, prices.tests, strict=False)
                )
                cost += chance * (test.price + (ZERO if paid else test.setup_price))
                shares[at] += ZERO if places[at] else chance
            results = []
            for result, name in enumerate(tests[at].results):
                after = [mass * row[result] for mass, row in zip(masses, tests[at].likelihood, strict=True)]
                if any(after):
                    to = state + int(
                        (induction.axes[at].after[places[at], result] - places[at]) * induction.strides[at]
                    )
                    later[to] = [a + b for a, b in zip(after, later[to], strict=True)] if to in later else after
                    likely = float(posterior @ induction.axes[at].likelihood[result])
                    results.append((name, likely, first_later + numbers.setdefault(to, len(numbers))))
            best = max(allowed, key=(posterior @ table.constants).__getitem__)
            called = tests[at].name if unread else prices.names[at]
            steps.append(PlanStep(called, table.actions[best], tuple(posterior.tolist()), tuple(results), bool(unread)))
        level = later
    return tuple(steps), confusion, shares, cost


def _gain_with(
    times: Sequence[int], tests: Sequence[DiscreteTest], axes: Sequence[Axis], prior: Sequence[Fraction], gains: Matrix
) -> Fraction:
    """Of the best action after so many results of each test, before prices. Whole numbers keep it quick and exact."""
    tables = []
    scale = 1
    for count, test, axis in zip(times, tests, axes, strict=True):
        whole, denominator = _whole(test.likelihood)
        counts = [[seen.count(r) for r in range(len(test.results))] for seen in axis.results if len(seen) == count]
        ways = [factorial(count) // prod(map(factorial, repeats)) for repeats in counts]
        rows = [[n * prod(map(pow, row, count)) for row in whole] for n, count in zip(ways, counts, strict=True)]
        tables.append(np.array(rows, dtype=object))
        scale *= denominator**count
    weighed, denominator = _whole([[share * cell for cell in row] for share, row in zip(prior, gains, strict=True)])
    joint = reduce(lambda a, b: (a[:, None] * b[None]).reshape(-1, len(prior)), tables)
    return Fraction(int((joint @ np.array(weighed, dtype=object)).max(axis=1).sum()), scale * denominator)


def _whole(matrix: Matrix) -> tuple[list[list[int]], int]:
    scale = lcm(*(cell.denominator for row in matrix for cell in row))
    return [[int(cell * scale) for cell in row] for row in matrix], scale
