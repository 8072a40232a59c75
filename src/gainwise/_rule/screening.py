"""Reading cases for a rule, with a record of what is wrong with each, and the choice that follows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gainwise._base.arrays import Amounts, BoolVector, FloatMatrix, FloatVector
from gainwise._base.refusals import is_accepted
from gainwise._core.expression import compute, leaves_of
from gainwise._core.gains import GainTable
from gainwise._core.inputs import Reading
from gainwise._core.limit_set import NO_LIMITS, Limits
from gainwise._data.cases import Cases
from gainwise._data.policy_columns import check_cases
from gainwise._data.problems import CaseProblem, rows_of
from gainwise._models.binning.bins import UNSEEN_BIN, Bins, read_inputs
from gainwise._models.estimates import read_estimates
from gainwise._models.source import Encoded
from gainwise._rule.choice import Choice
from gainwise._rule.data import RuleData

IMPOSSIBLE = "the value is too far from the usual ones to be real"


@dataclass(frozen=True, eq=False)
class Screened:
    """Cases as a rule reads them, and what is wrong with them."""

    amounts: Amounts
    encoded: Encoded
    unreadable: list[CaseProblem]
    impossible: list[CaseProblem]
    limits: Limits  # the rule's own, and any that one batch adds


def screen(
    rule: RuleData,
    cases: Cases,
    found: Sequence[CaseProblem] = (),
    further: Limits = NO_LIMITS,
    *,
    encoded: Encoded | None = None,
) -> Screened:
    """`found` are the problems that an engine met while it took the cases in."""
    policy = rule.policy
    unreadable = list(found)
    limits = (
        replace(policy.limits, constraints=(*policy.limits.constraints, *further.constraints))
        if further.constraints
        else policy.limits
    )
    noting = cases.noting(unreadable)
    amounts = dict(read_inputs(noting, policy.table, [*policy.inputs, *further.inputs]))
    amounts |= read_estimates(rule.estimates, noting)
    encoded = rule.source.encode(noting) if encoded is None else encoded
    for reading, categories in rule.closed_readings.items():
        if not is_accepted("category", reading.column):
            strange = _is_strange(cases, reading.column, (*categories, *reading.values))
            amounts[reading.key] = np.where(strange, np.nan, amounts[reading.key])
    check_cases(noting, policy.table, limits, amounts)
    return Screened(amounts, encoded, unreadable, list(_impossible(rule, cases.noting([]))), limits)


def choice_for(
    rule: RuleData, screened: Screened, draws: FloatVector | None, probabilities: FloatMatrix | None = None
) -> Choice:
    """By the saved prices, and as if every case were sound."""
    source = rule.source
    policy = rule.policy
    encoded = screened.encoded
    probabilities = source.probabilities(encoded) if probabilities is None else probabilities
    amounts = with_stand_ins(policy.table, screened, len(probabilities))
    actions = policy.choose(probabilities, amounts, draws)
    orders = policy.orders(encoded, amounts)
    unknown = source.unknown(encoded)
    points = source.card and source.card.total(encoded)
    choice = Choice(
        policy.table, actions, probabilities, amounts, unknown, draws, None, orders, policy, encoded, points
    )
    return replace(choice, shows_problems=rule.otherwise is not None, unobserved=source.unobserved)


def _is_strange(cases: Cases, column: str, categories: tuple[str, ...]) -> BoolVector:
    strange: BoolVector = Bins(column, "text", categories=categories).read(cases) == UNSEEN_BIN
    return strange


def _impossible(rule: RuleData, cases: Cases) -> Iterator[CaseProblem]:
    for name, possible in rule.possible_values.items() if len(cases) else ():
        low, high = cases.number_range(name)
        if low >= possible.low and high <= possible.high and not any(low <= code <= high for code in possible.codes):
            continue
        if not is_accepted("range", name) and (rows := possible.exclude(cases.numbers(name))).any():
            cure = "Check the units. If a code stands for unknown, name it with --missing."
            yield CaseProblem(name, rows, IMPOSSIBLE, cure, check="range")
    for name in rule.measured:
        known = next((x.categories for x in rule.source.inputs if x.name == name and x.kind == "text"), None)
        complete = rule.profile is None or name in rule.vocabularies
        if known and complete and not is_accepted("category", name) and (rows := _is_strange(cases, name, known)).any():
            cure = "Check the spelling, and leave the cell empty until there is a result."
            yield CaseProblem(name, rows, "the value is no result that this test has", cure, check="category")


def with_stand_ins(table: GainTable, screened: Screened, count: int) -> Amounts:
    """With a sound case's amounts wherever a case's own are unreadable, so that no sum over the cases is undefined."""
    if not screened.unreadable:
        return screened.amounts
    unread = rows_of(screened.unreadable, count)
    amounts = dict(screened.amounts)
    cells = (
        *table.formulas,
        *(cell for x in screened.limits.constraints for part in x.parts for cell in part.formulas),
    )
    lacking = np.zeros(count, dtype=bool)
    for _, _, formula in cells:
        lacking |= unread & ~np.isfinite(compute(formula, amounts))
    for leaf in {leaf for _, _, formula in cells for leaf in leaves_of(formula) if isinstance(leaf, str | Reading)}:
        key = leaf if isinstance(leaf, str) else leaf.key
        amounts[key] = np.where(lacking, 1.0 if lacking.all() else amounts[key][lacking.argmin()], amounts[key])
    return amounts
