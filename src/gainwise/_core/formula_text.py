"""A formula written out in the language that `formula.py` reads."""

import re
from fractions import Fraction

from gainwise._core.expression import COMPARISONS, Call, Conditional, Formula, Operation
from gainwise._core.inputs import Reading

_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _POWER, _ATOM = range(8)
_BINDING = {"or": _OR, "and": _AND, "+": _SUM, "-": _SUM, "*": _PRODUCT, "/": _PRODUCT, "^": _POWER}


def formula_text(formula: Formula) -> str:
    return _written(formula)[0]


def name_text(column: str) -> str:
    plain = re.fullmatch(r"[^\W\d]\w*", column) and column.lower() != "not"
    return column if plain else f"`{column}`"


def _operand(formula: Formula, least: int) -> str:
    text, binding = _written(formula)
    return text if binding >= least else f"({text})"


def _written(formula: Formula) -> tuple[str, int]:
    """The text, and how tightly it binds."""
    match formula:
        case Fraction():
            return repr(float(formula)).removesuffix(".0"), _ATOM if formula >= 0 else _POWER
        case str():
            return name_text(formula), _ATOM
        case Reading(column, "among", values):
            texts = ", ".join("'" + value.replace("'", "''") + "'" for value in values)
            return f"{name_text(column)} {f'in ({texts})' if len(values) > 1 else f'== {texts}'}", _COMPARISON
        case Reading(column, asks):
            return f"{name_text(column)} {'is missing' if asks == 'missing' else '== true'}", _COMPARISON
        case Call("not", argument):
            return f"not {_operand(argument, _ATOM)}", _NOT
        case Call(function, argument):
            return f"{function}({formula_text(argument)})", _ATOM
        case Conditional(condition, then, otherwise):
            return f"if({', '.join(map(formula_text, (condition, then, otherwise)))})", _ATOM
        case Operation("min" | "max" as function, left, right):
            return f"{function}({formula_text(left)}, {formula_text(right)})", _ATOM
        case Operation(sign, left, right):
            binding = _COMPARISON if sign in COMPARISONS else _BINDING[sign]
            first = _operand(left, binding + (binding in (_COMPARISON, _POWER)))
            return f"{first} {sign} {_operand(right, binding + 1)}", binding
    raise TypeError("a limit's own tests are settled before it is written out")
