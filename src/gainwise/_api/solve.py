"""`solve`, and its results."""

import math
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, Literal, get_args, overload

from gainwise._api.gains import Gains, in_units, table_of
from gainwise._api.limit_keys import LimitKeys
from gainwise._api.planned import PlanSolution, solve_in_sequence
from gainwise._api.problems import is_nested, name_of, read_problem
from gainwise._api.result import Result
from gainwise._api.rule import Rule
from gainwise._api.views import Regions, WhatIf
from gainwise._base.errors import InputError, listed, quoted, refuse_beside
from gainwise._base.figures import as_plain
from gainwise._base.notes import collecting, notes_dict
from gainwise._base.refusals import Accept
from gainwise._core.gains import checking, with_let
from gainwise._core.labels import Label, as_label
from gainwise._core.limit_report import LimitReport
from gainwise._core.limits import AtMost, Statements, texts_in
from gainwise._core.named_values import Let
from gainwise._core.priors import Prior
from gainwise._core.rational import exact
from gainwise._data.grids import read_outcomes
from gainwise._data.options import ReadOptions
from gainwise._data.table import Tabular
from gainwise._evaluation.solutions import solution_basis, solution_regions
from gainwise._evaluation.what_if import what_if
from gainwise._report.blocks import Block
from gainwise._report.text.solution import outcome_blocks, solution_blocks, solution_brief
from gainwise._rule.from_solution import stated_rule
from gainwise._stated.outcomes import OutcomeFigures, best_of_outcomes
from gainwise._stated.problem import Given, read_rule
from gainwise._stated.solution import Number, SolutionFigures, solve_problem

_FIGURES = (
    *("expected_gain", "exact_expected_gain", "accuracy", "rule", "ties", "posterior", "confusion", "class_rates"),
    *("gain_without_measurement", "worth_of_measurement", "worth_of_knowing_class"),
    *("thresholds", "boundaries", "versus", "approximation", "steps"),
)


class Solution(SolutionFigures, LimitKeys, Result):
    """The best rule and what it earns: in exact fractions, unless there is an `approximation`."""

    @property
    def exact_expected_gain(self) -> str | None:
        """The fraction as text; None where the gain is approximate."""
        if not isinstance(gain := self.expected_gain, Fraction):
            return None
        # Python refuses to write an integer of more than 4,300 digits, but not a Decimal.
        return f"{Decimal(gain.numerator)}/{Decimal(gain.denominator)}".removesuffix("/1")

    @property
    def worst_prior(self) -> dict[Label, Number] | None:
        """Under minimax, the class shares at which the best rule earns least."""
        shares = self._best.worst_prior
        return (
            None if shares is None else dict(zip(self._problem.table.classes, map(self._figure, shares), strict=True))
        )

    @property
    def worst_gain(self) -> Number | None:
        """Under minimax, the least that the rule earns a case, whatever the class shares."""
        return None if self._best.worst_gain is None else self._figure(self._best.worst_gain)

    @property
    def regions(self) -> Regions:
        """Which posteriors lead to which action."""
        return Regions._of(solution_regions(self))

    def what_if(
        self, true_class: Label | None = None, action: Label | None = None, *, let: str | None = None
    ) -> WhatIf:
        """The gain, and the best rule, as one number varies.

        That is the class's share; or, with an action, that cell of the gains; or the named value `let`.
        """
        return WhatIf._of(what_if(solution_basis(self), true_class, action, let))

    def to_rule(self) -> Rule:
        """A rule to decide with, save and serve. It reads a column for each test, or a table's `measurement`."""
        return Rule(stated_rule(self))

    def to_dict(self) -> dict[str, Any]:

        # JSON has no infinity.
        roc = [{key: None if x == math.inf else x for key, x in vars(point).items()} for point in self.roc or ()]
        content = {name: as_plain(getattr(self, name)) for name in _FIGURES} | {"roc": as_plain(roc or None)}
        return content | self._limit_report().to_dict() | notes_dict(self.notes)

    def _figure(self, value: Fraction) -> Number:
        return float(value) if self.approximation else value

    def _limit_report(self) -> LimitReport:
        return replace(self._report or LimitReport(), ranges=self._ranges)

    def _brief(self) -> list[Block]:
        return solution_brief(self)

    def _blocks(self) -> list[Block]:
        return solution_blocks(self)


class BestAction(OutcomeFigures, Result):
    """The action with the highest expected gain, in exact fractions."""

    def _blocks(self) -> list[Block]:
        return outcome_blocks(self)


@overload
def solve(table: Tabular, *, given: Literal["outcomes"], steps: bool = ...) -> BestAction: ...
@overload
def solve(
    table: Tabular,
    gains: Gains,
    *,
    given: Literal["evidence"],
    prior: Prior,
    tests: Tabular,
    let: Let | None = ...,
    currency: str | None = ...,
    volume: str | None = ...,
    accept: Accept = ...,
) -> PlanSolution: ...
@overload
def solve(
    table: Tabular,
    gains: Gains | None = ...,
    *,
    given: Literal["joint", "likelihood", "counts", "evidence"],
    prior: Prior | None = ...,
    versus: Mapping[Any, Any] | None = ...,
    at_most: AtMost | None = ...,
    minimax: bool = ...,
    steps: bool = ...,
    let: Let | None = ...,
    limit: Statements = ...,
    always: Statements = ...,
    never: Statements = ...,
    currency: str | None = ...,
    volume: str | None = ...,
    accept: Accept = ...,
) -> Solution: ...
def solve(
    table: Tabular,
    gains: Gains | None = None,
    *,
    given: Given,
    prior: Prior | None = None,
    versus: Mapping[Any, Any] | None = None,
    at_most: AtMost | None = None,
    minimax: bool = False,
    steps: bool = False,
    let: Let | None = None,
    limit: Statements = None,
    always: Statements = None,
    never: Statements = None,
    tests: Tabular | None = None,
    currency: str | None = None,
    volume: str | None = None,
    accept: Accept = None,
) -> Solution | BestAction | PlanSolution:
    """The best rule for stated probabilities, counts or tests, in exact fractions wherever they can hold it.

    Args:
        table: `{class: {measurement: value}}`, or a file with the classes as rows. With `given="evidence"`,
            `{test: {result: {class: probability}}}`, where a continuous test is `{class: "normal(mean, sd)"}`, or a
            table with the columns test and result, and one for each class. With `given="outcomes"`,
            `{action: {gain: probability}}`, or a table with the columns action, gain and probability.
        gains: What each action is worth in each class. Without them, give two classes and one limit such as
            `{"well:ill": 0.05}`: the rule then says "ill" of as many ill cases as that allows.
        given: What the values are: "joint", "likelihood", "counts", "evidence" or "outcomes".
        prior: The class shares. A likelihood and evidence need them; otherwise they replace the table's own.
        versus: Another rule to score: `{measurement: action}` or `{measurement: {action: probability}}`.
            For evidence, name the results of one test, such as "strip positive".
        at_most: Limits, as in `fit`.
        minimax: The class shares are unknown; make the worst case as good as possible.
        steps: Show the arithmetic.
        let: Named values for the gains: `{"lgd": 0.6}`, or a range `{"lgd": (0.45, 0.75)}`.
        limit: Limits that read no column, such as "share(bad if approve) <= 4%".
        always: An action for everyone.
        never: Actions for no one.
        tests: With evidence, a table with the columns test and price, and perhaps setup, setup_price and repeats.
            The result is then the best plan for ordering them one at a time.
        currency: The unit of the gains, such as "EUR", for the text and the report.
        volume: How many cases the rule will meet, such as "12000 per year". The text then gives a total too.

    >>> joint = {"c1": {"d1": 0.12, "d2": 0.18, "d3": 0.3}, "c2": {"d1": 0.2, "d2": 0.16, "d3": 0.04}}
    >>> solve(joint, Gains({"c1": {"c1": 1, "c2": 0}, "c2": {"c1": 0, "c2": 2}}), given="joint").expected_gain
    Fraction(51, 50)
    """
    return solve_source(
        table,
        in_units(gains, currency, volume),
        given,
        None,
        prior=prior,
        versus=versus,
        at_most=at_most,
        minimax=minimax,
        steps=steps,
        let=let,
        limit=limit,
        always=always,
        never=never,
        tests=tests,
        accept=accept,
    )


def solve_source(
    source: Tabular,
    gains: Gains | None,
    given: Given,
    reading: ReadOptions | None,
    *,
    prior: Prior | None,
    versus: Mapping[Any, Any] | None,
    at_most: AtMost | None,
    minimax: bool,
    steps: bool,
    let: Let | None = None,
    tests: Tabular | None = None,
    accept: Accept = None,
    **stated: Statements,
) -> Solution | BestAction | PlanSolution:
    if given not in get_args(Given):
        raise InputError(f"--given: {quoted(given)} is not a kind of table. Choose from {listed(get_args(Given))}.")
    if tests is not None:
        limiting = {"--at-most": at_most, "--minimax": minimax, "--limit": stated.pop("limit", None)}
        cause = "an exact plan is worked out case by case. Save the rule, and price the limit on cases with revise"
        refuse_beside("--tests", cause, limiting)
        refuse_beside("--tests", "a plan shows its own steps and baselines", {"--versus": versus, "--steps": steps})
        valued = None if gains is None else with_let(table_of(gains), let, texts_in(*stated.values()))
        with checking(valued, accept) as notes:
            return solve_in_sequence(source, valued, given, reading, tests, prior, stated, notes)
    if given == "outcomes":
        if gains or prior or versus or at_most or minimax or let or any(stated.values()):
            raise InputError("A table of outcomes holds its own gains and probabilities. Give it with no other option.")
        with collecting() as notes:
            outcomes = _outcomes_in(source) if is_nested(source) else read_outcomes(source, reading)
            return BestAction._of(best_of_outcomes(outcomes, name_of(source), steps=steps, notes=notes))
    if let and gains is None:
        raise InputError("--let names a value in the gains, and there are none. Give --gains FILE or --losses FILE.")
    table = None if gains is None else with_let(table_of(gains), let, texts_in(*stated.values()))
    with checking(table, accept) as notes:
        problem, limits = read_problem(
            source, table, given, reading, prior=prior, at_most=at_most, minimax=minimax, stated=stated
        )
        other = None if versus is None else read_rule(versus, problem)
        return Solution._of(solve_problem(problem, limits, other, steps=steps, notes=notes))


def _outcomes_in(actions: Mapping[Any, Mapping[Any, Any]]) -> list[Any]:
    return [
        (as_label(action), exact(gain, f"Action {quoted(action)}"), exact(chance, f"Action {quoted(action)}"))
        for action, outcomes in actions.items()
        for gain, chance in outcomes.items()
    ]
