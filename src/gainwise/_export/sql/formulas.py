"""Formulas in SQL, operator by operator as `_core/expression.py` defines them. Missing is NULL.

Each guard stands inside the function that it protects: PostgreSQL fails on an undefined result, and may work out a
constant even in a branch that is never taken.
"""

from fractions import Fraction

from gainwise._core.expression import (
    COMPARISONS,
    LARGEST_EXPONENT,
    Call,
    Conditional,
    Estimated,
    Formula,
    IsOneOf,
    parts_of,
)
from gainwise._core.inputs import Reading
from gainwise._data.roles import categories_for
from gainwise._export.sql.columns import bin_of, needed_number, optional_number
from gainwise._export.sql.steps import Steps
from gainwise._export.sql.syntax import case
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, UNSEEN_BIN, Bins

_DEEPEST_IN_A_STEP = 8


def formula_sql(steps: Steps, formula: Formula, depth: int = 0, *, needed: bool = False) -> str:
    """With `needed`, a case gets no action unless the formula has a value, which spares arithmetic its guards."""
    if isinstance(formula, Fraction):
        return steps.dialect.number(float(formula))
    if isinstance(formula, Estimated):
        return steps.estimates[formula]
    if isinstance(formula, str):
        return needed_number(steps, formula) if needed else optional_number(steps, formula)
    if isinstance(formula, Reading):
        return steps.let("answer", _reading(steps, formula))
    if isinstance(formula, IsOneOf):
        raise TypeError("a limit's formula is translated for one class and action at a time")
    if depth >= _DEEPEST_IN_A_STEP:
        return steps.let("part", formula_sql(steps, formula, needed=needed))
    name = (
        "if"
        if isinstance(formula, Conditional)
        else formula.function
        if isinstance(formula, Call)
        else formula.operator
    )
    if name in ("+", "-", "*", "/"):
        left, right = (formula_sql(steps, part, depth + 1, needed=needed) for part in parts_of(formula))
        guarded = name == "/" and not isinstance(parts_of(formula)[1], Fraction)
        return f"({left} {name} {f'nullif({right}, 0)' if guarded else right})"
    # These repeat their parts, so each part gets a name.
    needed = needed and name not in ("if", "and", "or")
    parts = [
        formula_sql(steps, part)
        if isinstance(part, Fraction)
        else steps.let("part", formula_sql(steps, part, needed=needed))
        for part in parts_of(formula)
    ]
    return _operator(steps, name, parts)


def _operator(steps: Steps, name: str, parts: list[str]) -> str:
    dialect = steps.dialect
    first = parts[0]
    last = parts[-1]
    zero = dialect.number(0)
    one = dialect.number(1)
    largest = dialect.number(LARGEST_EXPONENT)
    if name in COMPARISONS:
        test = f"{first} { {'==': '=', '!=': '<>'}.get(name, name) } {last}"
        return case([(test, one), (f"NOT ({test})", zero)])
    if name in ("min", "max"):
        # least() and greatest() would pass over a NULL.
        return case([(f"{first} IS NOT NULL AND {last} IS NOT NULL", dialect.extreme(name, parts))])
    if name == "^":
        size = steps.let("part", f"{last} * ln({case([(f'{first} = 0', one)], f'abs({first})')})")
        defined = f"({first} > 0 OR {first} = 0 AND {last} >= 0 OR {first} < 0 AND {last} = floor({last}))"
        base = case([(f"{defined} AND abs({size}) <= {largest}", first)])
        return case([(f"{defined} AND {size} < -{largest}", zero)], f"power({base}, {last})")
    return {
        "if": lambda: case([(f"{first} = 1", parts[1])], last),
        "and": lambda: case([(f"{first} = 0 OR {last} = 0", zero)], f"{first} * {last}"),
        "or": lambda: case([(f"{first} = 1 OR {last} = 1", one)], f"{first} + {last}"),
        "not": lambda: f"({one} - {first})",
        "log": lambda: f"ln({case([(f'{first} > 0', first)])})",
        "exp": lambda: case([(f"{first} < -{largest}", zero)], f"exp({case([(f'abs({first}) <= {largest}', first)])})"),
    }[name]()


def _reading(steps: Steps, reading: Reading) -> str:
    zero = steps.dialect.number(0)
    one = steps.dialect.number(1)
    if reading.asks == "true":
        code = bin_of(steps, Bins(reading.column, "boolean", edges=(0.5,)))
        return case([(str(FIRST_BIN), zero), (str(FIRST_BIN + 1), one)], of=code)
    code = bin_of(steps, Bins(reading.column, "text", categories=categories_for(reading)))
    if reading.asks == "missing":
        return case([(f"{code} = {MISSING_BIN}", one)], zero)
    named = f"{code} >= {FIRST_BIN + len(categories_for(reading)) - len(reading.values)}"
    if (known := steps.closed_readings.get(reading)) is not None:
        among_known = bin_of(steps, Bins(reading.column, "text", categories=(*known, *reading.values)))
        return case([(f"{among_known} = {UNSEEN_BIN}", "NULL"), (named, one), (f"{code} <> {MISSING_BIN}", zero)])
    return case([(named, one), (f"{code} <> {MISSING_BIN}", zero)])
