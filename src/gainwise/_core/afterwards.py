"""Formulas that read a column which is known only after acting, such as the share of a loan that is recovered.

A decision needs the formula's expected value. Where the formula is linear in such a column, that takes only the
column's own expected value. Otherwise it takes that of the smallest part in which the formula is linear.
"""

from collections.abc import Callable, Collection

from gainwise._base.text import name_key
from gainwise._core.expression import Conditional, Formula, Operation, columns_of


def in_expectation(formula: Formula, afterwards: Collection[str], expected: Callable[[Formula], Formula]) -> Formula:
    """With `expected(part)` in place of each such part."""
    keys = set(map(name_key, afterwards))

    def is_known(part: Formula) -> bool:
        return keys.isdisjoint(map(name_key, columns_of(part)))

    def rewritten(part: Formula) -> Formula:
        match part:
            case _ if is_known(part):
                return part
            case Operation(sign, left, right) if (
                sign in ("+", "-") or (sign in ("*", "/") and is_known(right)) or (sign == "*" and is_known(left))
            ):
                return Operation(sign, rewritten(left), rewritten(right))
            case Conditional(condition, then, otherwise) if is_known(condition):
                return Conditional(condition, rewritten(then), rewritten(otherwise))
            case Conditional(condition, then, otherwise) if is_known(then) and is_known(otherwise):
                chance = expected(condition)
                return Operation("+", otherwise, Operation("*", chance, Operation("-", then, otherwise)))
        return expected(part)

    return rewritten(formula)
