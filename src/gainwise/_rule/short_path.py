"""A sound case's action, on plain Python values.

It restates the runner, and the parity suite holds the two together.
"""

import math
import operator
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import msgspec
import numpy as np

from gainwise._checks.feed import watched
from gainwise._core.expression import for_one_case
from gainwise._core.inputs import Input, Reading
from gainwise._core.payoffs import Payoffs
from gainwise._data.roles import answers_by_key
from gainwise._data.spellings import category_key
from gainwise._models.binning.bins import MISSING_BIN, UNSEEN_BIN, Bins
from gainwise._models.single_case import Predictor, bin_reader, predictor
from gainwise._rule.data import RuleData
from gainwise._rule.fields import Field, Unreadable

_NEAR_TIE = 1e-9  # of the gains' size


class Assessment(msgspec.Struct, gc=False):
    """One case's action at the saved prices, and its figures."""

    action: int
    expected: list[float]
    values: list[float]  # what a batch would maximise; minus infinity for an action that is closed
    probabilities: list[float]  # side by side
    amounts: dict[str, float]
    draw: float
    unseen: list[str]
    unusual: list[str]
    points: int | None = None
    next_test: str | None = None
    problem: str | None = None
    unread: bool = False  # the figures rest on a stand-in, and must not be shown
    pinned: bool = False  # the action must stay as it is


class SingleCaseGains:
    """`Payoffs.expected` for one case."""

    def __init__(self, payoffs: Payoffs, *, by_action: bool) -> None:
        payoffs = payoffs.by_own_outcomes if by_action else payoffs
        self._constants = [[(c, x) for c, x in enumerate(column) if x] for column in payoffs.constants.T.tolist()]
        self._formulas = [(c, a, for_one_case(formula)) for c, a, formula in payoffs.formulas]

    def __call__(self, probabilities: Sequence[float], amounts: Mapping[str, float]) -> list[float]:
        expected = []
        for cells in self._constants:
            total = 0.0
            for c, cell in cells:
                total += probabilities[c] * cell
            expected.append(total)
        for c, a, formula in self._formulas:
            expected[a] += probabilities[c] * formula(amounts)
        return expected


class ShortPath:
    @classmethod
    def of(cls, rule: RuleData, fields: Sequence[Field]) -> "ShortPath | None":
        """None where a column is read in two ways, or the source needs arrays."""
        kinds = {field.name: field.kind for field in fields}
        asks = {"text": ("among", "missing"), "boolean": ("true", "missing"), "number": ("missing",)}
        numbers = (x for x in rule.policy.inputs if x.kind == "number")
        if rule.plan or any(kinds[x.name] != x.kind for x in (*rule.source.inputs, *rule.estimated_from, *numbers)):
            return None
        if any(reading.asks not in asks[field.kind] for field in fields for reading in field.readings):
            return None
        places = {field.name: at for at, field in enumerate(fields)}
        predict = predictor(rule.source, places)
        return None if predict is None else cls(rule, fields, places, predict)

    def __init__(self, rule: RuleData, fields: Sequence[Field], places: Mapping[str, int], predict: Predictor) -> None:
        policy = rule.policy
        self._policy = policy
        self._predict = predict
        self._card = rule.source.card
        self._points = [points.tolist() for points in self._card.points] if self._card else []
        self._nameable = [(at, x.name) for at, x in enumerate(rule.source.inputs) if x.kind == "text" or x.flag]
        self._possible = [(places[name], x.low, x.high, x.codes) for name, x in rule.possible_values.items()]
        self._usual = [
            (places[x.name], x.name, *profiled.fences, not profiled.zones["missing"], _is_gap(x))
            for x, profiled in watched(rule.profile, rule.inputs)
            if profiled.low is not None or not profiled.zones["missing"]
        ]
        self._numbers = [(x.name, places[x.name]) for x in policy.inputs if fields[places[x.name]].kind != "text"]
        self._answers = [
            (reading.key, places[x.name], _answerer(reading, fields[places[x.name]], rule.closed_readings.get(reading)))
            for x in policy.inputs
            for reading in x.readings
        ]
        self._estimates = [
            (x.names, predictor(x.model, places) if x.model else None, x.values.T.tolist()) for x in rule.estimates
        ]
        by_action = policy.table.changes_outcome
        self._gains = SingleCaseGains(policy.table, by_action=by_action)
        self._priced = [SingleCaseGains(x, by_action=by_action) for x in policy.payoffs] if policy.limits else []
        self._ends = [branch.until for branch in policy.branches[:-1]]
        parts = (part for limit in policy.limits.stated for part in limit.parts[:1])
        self._needed = [for_one_case(formula) for part in parts for _, _, formula in part.formulas]
        self._overrides = [(override, for_one_case(override.condition)) for override in policy.limits.overrides]

    def __call__(self, row: Sequence[Any], draw: float) -> Assessment | None:
        if Unreadable in map(type, row) or not 0 <= draw <= 1:
            return None
        for at, low, high, codes in self._possible:
            if (value := row[at]) is not None and (not low <= value <= high or value in codes):
                return None
        probabilities, bins = self._predict(row)
        if probabilities is None:
            return None
        amounts = {name: math.nan if row[at] is None else row[at] for name, at in self._numbers}
        for key, at, answer in self._answers:
            amounts[key] = answer(row[at])
        for names, predict, means in self._estimates:
            chances = (predict(row)[0] if predict else None) or [1.0]
            amounts.update(zip(names, (sum(map(operator.mul, chances, x)) for x in means), strict=True))
        expected = self._gains(probabilities, amounts)
        if not math.isfinite(sum(expected)) or (
            self._needed and not math.isfinite(sum(x(amounts) for x in self._needed))
        ):
            return None
        values = self._priced[bisect_right(self._ends, draw)](probabilities, amounts) if self._priced else expected[:]
        if not self._policy.by_probability:
            values = self._by_cell(expected, amounts)
        size = max(map(abs, values))
        if self._overrides and not self._close(values, amounts):
            return None
        *_, second, best = sorted(values)
        if not best - second > _NEAR_TIE * size:
            return None
        unseen = [name for at, name in self._nameable if bins[at] == UNSEEN_BIN]
        unusual = [
            name
            for at, name, low, high, never_empty, is_gap in self._usual
            if (never_empty if is_gap(value := row[at]) else type(value) is not str and not low <= value <= high)
        ]
        points = self._card and self._card.base + sum(map(operator.getitem, self._points, bins))
        return Assessment(values.index(best), expected, values, probabilities, amounts, draw, unseen, unusual, points)

    def _by_cell(self, expected: list[float], amounts: Mapping[str, float]) -> list[float]:
        cases = {name: np.array([value], dtype=np.float64) for name, value in amounts.items()}
        values = [gain - 1e-6 * (max(map(abs, expected)) or 1) for gain in expected]
        values[self._policy.choose(np.empty((1, 0)), cases)[0]] = max(expected)
        return values

    def _close(self, values: list[float], amounts: Mapping[str, float]) -> bool:
        """As `closed_actions` does. False if some condition has no value."""
        settled = False
        for override, condition in self._overrides:
            if math.isnan(holds := condition(amounts)):
                return False
            if holds and override.always and not settled:
                values[:] = [x if a == override.action else -math.inf for a, x in enumerate(values)]
                settled = True
            elif holds and not override.always and not (override.yields and values.count(-math.inf) >= len(values) - 1):
                values[override.action] = -math.inf
        return True


def _is_gap(column: Input) -> Callable[[Any], bool]:
    if column.kind != "text":
        return partial(operator.is_, None)
    read = bin_reader(Bins(column.name, "text", categories=column.categories))
    return lambda text: read(text) == MISSING_BIN


def _answerer(reading: Reading, field: Field, vocabulary: tuple[str, ...] | None) -> Callable[[Any], float]:
    """A category outside the vocabulary leaves the question open, which sends the case to the runner."""
    if field.kind != "text":
        if reading.asks == "missing":
            return lambda value: float(value is None)
        return lambda value: math.nan if value is None else float(value)
    by_key = answers_by_key(reading)
    known = (
        None if vocabulary is None else bin_reader(Bins(field.name, "text", categories=(*vocabulary, *reading.values)))
    )
    return lambda text: math.nan if known and known(text) == UNSEEN_BIN else by_key.get(category_key(text or ""), 0.0)
