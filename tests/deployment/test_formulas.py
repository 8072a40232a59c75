"""Random formulas have the same values in numpy and in every database."""

import numpy as np
import polars as pl
import pytest

from gainwise import InputError
from gainwise._core.expression import compute, inputs_of
from gainwise._core.formula import parse_formula
from gainwise._data.cases import Cases
from gainwise._data.roles import read_answers
from gainwise._export.sql.formulas import formula_sql
from gainwise._export.sql.select import DIALECTS
from gainwise._export.sql.steps import Steps
from tests.deployment.problems import sql_actions

POOLS = {
    "x": [0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 300.0, -300.0, np.nan, None],
    "y": [0, 1, 2, -3, 7, None],
    "town": ["north", " NORTH", "O'Brien", "none", "NA", "", "007", "7", "Zürich", "ZÜRICH", None],
    "owner": ["yes", "N", "true", "0", "?", None],
}
TESTS = (
    *("town == 'north'", "town != 'O''Brien'", "town in ('7', 'zürich')", "town not in ('none')", "town is missing"),
    *("owner", "owner == false", "x is missing", "y is not missing", "y in (1, -3)", "-1 < x <= 1"),
)


def number(random, depth):
    if not depth:
        return random.choice(["x", "y", "x", "y", "0", "2", "0.5", "-1"])
    a, b = number(random, depth - 1), number(random, random.integers(depth))
    forms = [f"({a} {sign} {b})" for sign in "+-*/"] + [f"({a}) ^ ({b})", f"min({a}, {b})", f"max({a}, {b})"]
    return random.choice([*forms, f"log({a})", f"exp({a})", f"if({condition(random, depth - 1)}, {a}, {b})"])


def condition(random, depth):
    if not depth:
        return random.choice(TESTS)
    a, b, sign = condition(random, depth - 1), condition(random, 0), random.choice(["<", "<=", ">", ">=", "==", "!="])
    return random.choice([f"({a} and {b})", f"({a} or {b})", f"not ({a})", f"{number(random, 1)} {sign} y"])


@pytest.mark.parametrize("seed", range(3))
def test_random_formulas_agree(engine, seed):
    random, compared = np.random.default_rng(seed), 0
    frame = pl.DataFrame(
        {name: pl.Series(pool).gather(random.integers(len(pool), size=60)) for name, pool in POOLS.items()}
    )
    cases = Cases(frame, "the cases")
    for turn in range(4 if engine.dialect == "spark" else 40):
        text = str((condition if turn % 3 == 0 else number)(random, 3))
        try:
            formula = parse_formula(text, "a test")
        except InputError:
            continue
        amounts = {name: cases.numbers(name) for name in "xy"} | read_answers(cases, inputs_of(formula, None))

        def export(dialect, table, formula=formula):
            steps = Steps(DIALECTS[dialect])
            return steps.select(formula_sql(steps, formula), table, "action")

        found = np.array(sql_actions(engine, frame, export), dtype=np.float64)
        np.testing.assert_allclose(found, np.broadcast_to(compute(formula, amounts), 60), 1e-9, 1e-12, err_msg=text)
        compared += 1
    assert compared
