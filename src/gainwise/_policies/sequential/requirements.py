"""Overrides under a plan of tests. They can close an action until some test is done, so the plan has to pay for it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from gainwise._base.arrays import Amounts, BoolVector, IntVector
from gainwise._base.errors import InputError
from gainwise._base.text import name_key
from gainwise._core.expression import inputs_of
from gainwise._core.formula_text import formula_text, name_text
from gainwise._core.gains import GainTable
from gainwise._core.inputs import Input, Reading
from gainwise._core.limit_set import Limits
from gainwise._core.overrides import Override, closed_actions
from gainwise._core.price_list import PriceList
from gainwise._core.statements import parse_override

_MOST_ASKED_ABOUT = 8  # tests, since every set of them is tried


@dataclass(frozen=True, eq=False)
class Requirements:
    """For one kind of case: the actions that are closed, after each set of the tests that the overrides ask about."""

    tests: list[int]
    closed: BoolVector  # by that set, as bits, and by action

    def closed_after(self, done: BoolVector) -> BoolVector:
        """`[case, action]`, from `done[case, test]`."""
        return np.asarray(self.closed[as_bits(done[:, self.tests])])

    @property
    def barred(self) -> BoolVector:
        """By action, whether no test can open it."""
        return np.asarray(self.closed.all(axis=0))

    def needs(self, prices: PriceList) -> BoolVector:
        """`[action, test]`: the cheapest set of further tests that opens each action."""
        sets = _sets_of(self.tests, prices)
        order = np.lexsort((sets.sum(axis=1), prices.cost(sets)))
        return np.asarray(sets[order[self.closed[order].argmin(axis=0)]])


def as_bits(flags: BoolVector) -> IntVector:
    return np.asarray(flags @ (1 << np.arange(flags.shape[-1], dtype=np.int64)))


def no_requirements(table: GainTable) -> Requirements:
    return Requirements([], np.zeros((1, len(table.actions)), dtype=bool))


def requirements_of(
    table: GainTable, limits: Limits, prices: PriceList, amounts: Amounts, count: int
) -> list[tuple[IntVector, Requirements]]:
    """The rows of each kind of case. A result that is still to come is taken not to close an action."""
    asked = measured_inputs(limits.inputs, prices)
    tests = sorted({test for test, _ in asked})
    if len(tests) > _MOST_ASKED_ABOUT:
        raise InputError(
            f"The overrides ask about {len(tests)} tests, and the limit is {_MOST_ASKED_ABOUT}. Drop some."
        )
    tables = []
    for done in _sets_of(tests, prices):
        tested = {Reading(column.name, "missing").key: np.zeros(count) for test, column in asked if done[test]}
        tables.append(closed_actions(limits.overrides, {**amounts, **tested}, len(table.actions), count))
    by_case = np.array(tables).transpose(2, 0, 1)
    keys = np.ascontiguousarray(np.packbits(by_case.reshape(count, len(tables) * len(table.actions)), axis=1))
    _, firsts, kinds = np.unique(keys.view(f"V{keys.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    return [(np.flatnonzero(kinds == kind), Requirements(tests, by_case[row])) for kind, row in enumerate(firsts)]


def measured_inputs(inputs: Iterable[Input], prices: PriceList) -> list[tuple[int, Input]]:
    """Those of the inputs that a test measures, each with its test."""
    test_of = dict(zip(map(name_key, prices.columns), prices.test_of.tolist(), strict=True))
    return [(test_of[key], column) for column in inputs if (key := name_key(column.name)) in test_of]


def awaiting_results(override: Override, table: GainTable, prices: PriceList) -> Override:
    """Until the tests that it reads can show its condition to be false, an override holds."""
    written = parse_override(override.text, table, always=override.always)
    awaited = measured_inputs(inputs_of(written.condition, None), prices)
    if not awaited:
        return written
    action = name_text(str(table.actions[written.action]))
    condition = formula_text(written.condition)
    pending = " or ".join(f"{name_text(column.name)} is missing" for _, column in awaited)
    text = f"{action} if ({condition}) or (({pending}) and if(not ({condition}), 0, 1) == 1)"
    return replace(written, condition=parse_override(text, table, always=override.always).condition)


def _sets_of(tests: list[int], prices: PriceList) -> BoolVector:
    sets = np.zeros((2 ** len(tests), len(prices)), dtype=bool)
    sets[:, tests] = np.arange(len(sets))[:, None] >> np.arange(len(tests)) & 1
    return sets
