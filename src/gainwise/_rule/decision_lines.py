"""From a card's total to the action, in lines that are exact, and in the language of the gains."""

import math
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction

from gainwise._core.expression import ONE, ZERO, Formula, Operation, combined
from gainwise._core.formula_text import formula_text
from gainwise._core.payoffs import Payoffs
from gainwise._rule.card import PointsCard
from gainwise._rule.cutoffs import Cutoff, cutoffs_under


def decision_lines(card: PointsCard) -> list[str]:
    """The first line that gives an action holds."""
    policy = card.policy
    lines = [override.name for override in sorted(policy.limits.overrides, key=lambda override: not override.always)]
    if has_fixed_cutoffs(card):
        lasts = [_fixed(card, payoffs) for payoffs in policy.payoffs]
    else:
        lines += _odds(card)
        lasts = [_by_worth(card, payoffs) for payoffs in policy.payoffs]
    for branch, last in zip(policy.branches, lasts, strict=True):
        lots = (
            "with any other draw: " if branch is policy.branches[-1] else f"with a draw under {exact(branch.until)}: "
        )
        lines += [lots * policy.randomised + line for line in last]
    return lines


def has_fixed_cutoffs(card: PointsCard) -> bool:
    """Closing one of three actions to some cases would move their cut-offs."""
    policy = card.policy
    closes = len(policy.table.actions) > 2 and not all(override.always for override in policy.limits.overrides)
    moves = any(payoffs.formulas and not _cancels_out(payoffs) for payoffs in policy.payoffs)
    return card.favoured is not None and not closes and not moves


def _cancels_out(payoffs: Payoffs) -> bool:
    """Whether every cell is a multiple of the same column, which then makes no difference to any comparison."""
    multiples = not payoffs.constants.any() and all(_degree(formula) == 1 for _, _, formula in payoffs.formulas)
    return multiples and len(payoffs.columns) == 1


def _degree(formula: Formula) -> float:
    """The power of its one column that a formula is a multiple of, or NaN if it is no such multiple."""
    if isinstance(formula, Fraction | str):
        return float(isinstance(formula, str))
    if not isinstance(formula, Operation):
        return math.nan
    left, right = _degree(formula.left), _degree(formula.right)
    alike = left if left == right else math.nan
    return {"*": left + right, "/": left - right, "+": alike, "-": alike}.get(formula.operator, math.nan)


def moving_cutoff(card: PointsCard, cutoffs: tuple[Cutoff, ...]) -> str | None:
    """The formula of the cut-off between two actions, given which has the fewer points."""
    table = card.policy.table
    scale = card.scale
    if len(table.actions) != 2 or len(cutoffs) != 2 or card.favoured is None or card.policy.randomised:
        return None
    payoffs = card.policy.payoffs[0]
    (low, high) = (table.actions.index(cutoff.action) for cutoff in cutoffs)
    at_risk = _less(_cell(payoffs, 1 - card.favoured, low), _cell(payoffs, 1 - card.favoured, high))
    to_win = _less(_cell(payoffs, card.favoured, high), _cell(payoffs, card.favoured, low))
    ratio = " / ".join(f"({formula_text(part)})" for part in (at_risk, to_win))
    return f"{exact(scale.points)} + {exact(scale.pdo)} * log({ratio} / {exact(scale.odds)}) / log(2)"


def exact(value: float) -> str:
    return formula_text(Fraction(value))


def _unclaimed(card: PointsCard, name: str) -> str:
    """The gains or an override may read a column of that name."""
    return f"card_{name}" if name in (column.name.lower() for column in card.policy.inputs) else name


def _fixed(card: PointsCard, payoffs: Payoffs) -> list[str]:
    lowest, *others = cutoffs_under(card, payoffs.under(()), dict.fromkeys(payoffs.columns, 1.0))
    lines = [f"{other.action} if {_unclaimed(card, 'points')} >= {exact(other.low or 0)}" for other in reversed(others)]
    return [*lines, f"otherwise {lowest.action}"]


def _odds(card: PointsCard) -> list[str]:
    scale = card.scale
    if card.favoured is not None:
        doublings = formula_text(_plus(_unclaimed(card, "points"), Fraction(-scale.points)))
        return [f"{_unclaimed(card, 'odds')} = {exact(scale.odds)} * 2 ^ (({doublings}) / {exact(scale.pdo)})"]
    return [
        f"{formula_text(f'odds_{name}')} = 2 ^ ({formula_text(f'points_{name}')} / {exact(scale.pdo)})"
        for name in card.policy.table.classes
    ]


def _by_worth(card: PointsCard, payoffs: Payoffs) -> list[str]:
    """Each action's expected gain after prices, but for a factor that all share."""
    table = card.policy.table
    lines = []
    for a, action in enumerate(table.actions):
        worth: Formula = ZERO
        for c, name in enumerate(table.classes):
            cell = _cell(payoffs, c, a)
            odds = f"odds_{name}" if card.favoured is None else _unclaimed(card, "odds")
            worth = _plus(worth, Operation("*", odds, cell) if cell != 0 and card.favoured in (None, c) else cell)
        lines.append(f"{action} is worth {formula_text(worth)}")
    return [*lines, "take the action that is worth the most"]


def _cell(payoffs: Payoffs, true_class: int, action: int) -> Formula:
    parts = [formula for c, a, formula in payoffs.formulas if (c, a) == (true_class, action)]
    constant = Fraction(float(payoffs.constants[true_class, action]))
    return _collected([term for part in (*parts, constant) for term in _terms(part)])


def _collected(terms: list[tuple[Formula, Fraction]]) -> Formula:
    multiples: dict[Formula, Fraction] = defaultdict(Fraction)
    for term, factor in terms:
        multiples[term] += factor
    total: Formula = ZERO
    for term in sorted(multiples, key=lambda term: term == ONE):
        # Floats leave noise in the last digits of a sum.
        if factor := Fraction(f"{float(multiples[term]):.14g}"):
            total = _plus(total, factor if term == ONE else term if factor == 1 else Operation("*", factor, term))
    return total


def _terms(formula: Formula, factor: Fraction = ONE) -> Iterator[tuple[Formula, Fraction]]:
    """A sum's terms and their factors, so that a gain and a price on the same amount can become one."""
    match formula:
        case Fraction():
            yield ONE, factor * formula
        case Operation("+" | "-" as sign, left, right):
            yield from _terms(left, factor)
            yield from _terms(right, factor if sign == "+" else -factor)
        case Operation("*", Fraction() as number, other) | Operation("*", other, Fraction() as number):
            yield from _terms(other, factor * number)
        case _:
            yield formula, factor


def _plus(left: Formula, right: Formula) -> Formula:
    if left == 0 or right == 0:
        return right if left == 0 else left
    if isinstance(right, Operation) and right.operator in "+-":
        return Operation(right.operator, _plus(left, right.left), right.right)
    opposite = _without_minus(right)
    return combined("+", left, right) if opposite is None else combined("-", left, opposite)


def _less(left: Formula, right: Formula) -> Formula:
    return _collected([*_terms(left), *_terms(right, -ONE)])


def _without_minus(formula: Formula) -> Formula | None:
    """The opposite of a number or a product that starts with a minus sign."""
    if isinstance(formula, Fraction):
        return -formula if formula < 0 else None
    if isinstance(formula, Operation) and formula.operator in "*/" and (left := _without_minus(formula.left)):
        return (
            formula.right if left == 1 and formula.operator == "*" else Operation(formula.operator, left, formula.right)
        )
    return None
