"""Deciding cases that come one at a time.

A sound case takes a short path on plain Python values. A case with any fault, or with two actions that nearly tie,
goes through the runner, so the checks and the ties are the runner's own.
"""

import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from gainwise._base.arrays import IntVector
from gainwise._base.errors import InputError
from gainwise._base.notes import muted
from gainwise._checks.feed import unusual_rows
from gainwise._core.cases import WeightedCases
from gainwise._core.limit_set import NO_LIMITS, Limits
from gainwise._core.payoffs import side_by_side
from gainwise._data.cases import Cases
from gainwise._data.roles import read_draws
from gainwise._rule.choice import Choice
from gainwise._rule.data import RuleData
from gainwise._rule.fields import Fault, FaultyRequestError, Row, fields_of, plain_values, read_rows
from gainwise._rule.runner import Runner
from gainwise._rule.short_path import Assessment, ShortPath

_MOST_ONE_BY_ONE = 64  # cases; arrays are quicker for more
_LARGEST = 10**300


class PostedCases(Cases):
    """Keeps an error's place apart from its words, for the caller's program to read."""

    def error(self, column: str | None, row: int | None, complaint: str) -> InputError:
        return FaultyRequestError(Fault(complaint, row, column))

    def joined_errors(self, errors: Sequence[InputError]) -> InputError:
        joined = FaultyRequestError(*(fault for error in errors for fault in cast(FaultyRequestError, error).faults))
        joined.kind = errors[0].kind
        return joined


class Assessor:
    """`draw` names the field that holds a case's uniform number; without it, each case gets a fresh one.

    The columns of the limits `also` are read and checked too, but those limits are left to the caller.
    """

    def __init__(
        self, rule: RuleData, draw: str | None = None, *, alone: bool = True, also: Limits = NO_LIMITS
    ) -> None:
        whole = replace(rule, policy=rule.policy.charging(also.constraints, [0.0] * len(also.constraints)))
        self.fields = fields_of(whole, draw, rule.reading)
        # The fields apply the rule's reading options, one value at a time.
        self.rule = replace(rule, recipe=replace(rule.recipe, missing=(), decimal=None))
        self._given_draw = None if draw is None else [field.name for field in self.fields].index(draw)
        self._draw_column = "draw " + max((field.name for field in self.fields), key=len)  # no field has this name
        self.runner = Runner(self.rule, self._draw_column, alone=alone, further=also)
        self._kinds = [
            (field.name, None if rule.recipe.missing else field.kind, not field.needed_for) for field in self.fields
        ]
        self._short_path = ShortPath.of(whole, self.fields)

    def read(self, case: Any) -> Row:
        """Plain values pass at once. Anything else is read as the service reads it."""
        row: Row = []
        for name, kind, may_be_missing in self._kinds if type(case) is dict else ():
            value = case.get(name, self)
            given = type(value)
            if kind == "number" and (given is float or given is int) and -_LARGEST < value < _LARGEST:
                row.append(float(value))
            elif (kind == "text" and given is str and value.isascii() and may_be_missing) or (
                (value is None and may_be_missing) or (kind == "boolean" and given is bool)
            ):
                row.append(value)
            else:
                break
        return row if len(row) == len(self._kinds) else read_rows([plain_values(case)], self.fields)[0]

    def assess(self, rows: Sequence[Row], draws: Sequence[float] | None = None) -> list[Assessment]:
        at = self._given_draw
        draws = draws or [random.random() if at is None else cast(float, row[at]) for row in rows]
        if self._short_path and len(rows) <= _MOST_ONE_BY_ONE:
            found = list(map(self._short_path, rows, draws))
            if None not in found:
                return cast(list[Assessment], found)
        return list(self._assessments(*self.decided(rows, draws), draws)) if rows else []

    def decided(
        self, rows: Sequence[Row], draws: Sequence[float], runner: Runner | None = None
    ) -> tuple[Cases, Choice]:
        by_field = list(zip(self.fields, zip(*rows, strict=True), strict=True))
        columns = [*(field.series(values) for field, values in by_field), pl.Series(self._draw_column, draws)]
        problems = [problem for field, values in by_field for problem in field.problems(values)]
        cases = PostedCases(pl.DataFrame(columns), "the case")
        if self._given_draw is not None:
            read_draws(cases, self.fields[self._given_draw].name, 0)
        # What a caller needs to know of a case is in its assessment.
        with muted():
            return cases, (runner or self.runner).decide(cases, problems)

    def _assessments(self, cases: Cases, choice: Choice, draws: Sequence[float]) -> Iterator[Assessment]:
        policy = self.rule.policy
        some = WeightedCases(table=choice.table, amounts=choice.amounts, probabilities=choice.distributions())
        values = policy.values(some, np.array(draws))
        if (closed := policy.limits.closed_to(some)) is not None:
            values = np.where(closed.T, -np.inf, values)
        odd = unusual_rows(self.rule.profile, self.rule.inputs, cases.noting([]))
        nothing = [None] * len(cases)
        figures = (choice.actions, some.expected, values, side_by_side(some.probabilities))
        by_amount = {name: column.tolist() for name, column in choice.amounts.items()}
        for fields in zip(
            *(figure.tolist() for figure in figures),
            ({name: column[row] for name, column in by_amount.items()} for row in range(len(cases))),
            draws,
            _by_row(choice.unknown, len(cases)),
            _by_row(odd, len(cases)),
            nothing if choice.points is None else choice.points.tolist(),
            choice.orders.series().to_list() if choice.orders else nothing,
            choice.problems().to_list(),
            choice.undecided.unread.tolist() if choice.undecided else [False] * len(cases),
            (choice.pinned() >= 0).tolist(),
            strict=True,
        ):
            yield Assessment(*fields)


def _by_row(rows_by_column: Mapping[str, IntVector], count: int) -> list[list[str]]:
    names: list[list[str]] = [[] for _ in range(count)]
    for name, rows in rows_by_column.items():
        for row in rows:
            names[row].append(name)
    return names
