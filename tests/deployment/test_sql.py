import sqlite3
from functools import partial

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from gainwise._models.binning.bins import Bins
from gainwise._models.terms import Lookup, Split, Tree
from tests.deployment.problems import (
    CATEGORIES,
    Problem,
    awkward,
    counted,
    overconfident,
    revealing_rule,
    rule_of,
    spelled,
    sql_actions,
)
from tests.support import loan_gains, loans

THREE = {"a": {"x": 1, "y": 0, "z": 0.6}, "b": {"x": 0, "y": 2, "z": 0.6}, "c": {"x": -1, "y": 0, "z": 0.6}}


def one_by_one(decide, cases):
    """Python's action for each case, or None where it refuses the case."""
    actions = []
    for row in range(cases.height):
        try:
            actions.append(decide(cases[row]).action[0])
        except gw.InputError:
            actions.append(None)
    return actions


@pytest.mark.parametrize("extra", [0, 100])
def test_every_spelling_finds_its_category(engine, extra):
    categories = (*CATEGORIES, *(f"É{number}" for number in range(extra)))
    rule, cases = revealing_rule(Bins("x", "text", categories=categories)), pl.DataFrame({"x": spelled(categories)})
    assert sql_actions(engine, cases, rule.to_sql) == rule.decide(cases).action.to_list()


def test_a_value_at_an_edge_and_the_float_below_it_are_told_apart(engine):
    random = np.random.default_rng(0)
    edges = np.unique(np.r_[random.normal(size=300) * 10.0 ** random.integers(-20, 20, 300), 0.1, 0.7, 0, 2**53])
    rule = revealing_rule(Bins("x", "number", edges=tuple(edges.tolist())))
    cases = pl.DataFrame({"x": np.r_[edges, np.nextafter(edges, -np.inf)]})
    assert sql_actions(engine, cases, rule.to_sql) == [*range(3, len(edges) + 3), *range(2, len(edges) + 2)]


def test_codes_stored_as_numbers_find_their_categories(engine):
    rule = revealing_rule(Bins("x", "text", categories=("7.0", "12345678.0", "2.5", "9", "003")))
    cases = pl.DataFrame({"x": [7.0, 12345678, 2.5, 8, None, np.nan, 9, 3]})
    actions = sql_actions(engine, cases, rule.to_sql)
    assert actions[:6] == [2, 3, 4, 0, 1, 1]
    assert actions == rule.decide(cases).action.to_list()


def test_a_flag_that_is_neither_0_nor_1_is_unseen(engine):
    rule = revealing_rule(Bins("x", "number", edges=(0.5,), flag=True))
    assert sql_actions(engine, pl.DataFrame({"x": [-0.0, 1, 2, 0.5, None]}), rule.to_sql) == [2, 3, 0, 0, 1]


@pytest.mark.parametrize(
    ("up_to", "also"), [(0, (62,)), (0, (0, 5, 62)), (0, (1, 63, 70)), (9, ()), (9, (0,)), (9, (1, 4, 64)), (9, (0, 1))]
)
def test_a_split_sends_the_same_bins_left(duckdb, sqlite, up_to, also):
    bins = Bins("x", "text", categories=tuple(f"C{number}" for number in range(80)))
    tree = Tree(0, (Split(0, up_to, also, ~0, ~1),), (9.0, -9.0), (0.5, 0.5))
    rule, cases = rule_of([bins], [tree], loan_gains()), pl.DataFrame({"x": ["unseen", None, *bins.categories]})
    for engine in (duckdb, sqlite):
        Problem(rule, cases).check(sql_actions(engine, cases, rule.to_sql))


def test_a_model_that_learned_nothing(engine):
    rule = rule_of([Bins("x", "number"), Bins("y", "text")], [], loan_gains())
    cases = pl.DataFrame({"x": ["1", None, "one"], "y": ["a", None, "b"]})
    assert sql_actions(engine, cases, rule.to_sql) == ["review", "review", None]


def test_a_case_that_python_refuses_has_no_action(engine):
    problem = awkward()
    faults = [
        ("years", 0),
        ("loan size", None),
        ("draw", 1.5),
        ("draw", -0.1),
        ("draw", np.nan),
        ("draw", None),
        ('the "debt"', np.inf),
        ("select", -np.inf),
        *(("Größe", text) for text in ("12kg", "1 2 x", "inf", "0x10", "1_0", "1d", "e5")),
        ("100% sure", "maybe"),
        ("100% sure", "2"),
    ]
    first = problem.cases[0]
    changed = [first.with_columns(pl.lit(value, first[name].dtype).alias(name)) for name, value in faults]
    cases = pl.concat([first, *changed])
    wanted = one_by_one(partial(problem.rule.decide, draw="draw"), cases)
    assert [action is None for action in wanted] == [False, *[True] * len(faults)]
    assert sql_actions(engine, cases, partial(problem.rule.to_sql, draw="draw")) == wanted


@pytest.mark.parametrize("priors", [{}, {"prior": {"a": 0.1, "b": 0.1}, "trained_prior": {"a": 0.3, "b": 0.4}}])
def test_outside_probabilities(engine, priors):
    odd = [[0.333] * 3, [0.6, 0, 0.4], [0.7, 0.3, 1e-320], [7, 0, 0], [-0.3, 0.8, 0.5], [0.1, 0.1, 0.2], [0, 0, 0]]
    rows = np.vstack([np.random.default_rng(0).dirichlet([1] * 3, 60), odd, [np.nan, 0.5, 0.5], [1e308, 1e308, 0]])
    cases, gains = pl.DataFrame(rows, ["a", "b", "c"], orient="row"), gw.Gains(THREE)
    with np.errstate(over="ignore"):
        wanted = one_by_one(lambda case: gw.decide(case, gains, **priors), cases)
    assert set(wanted) >= {"y", "z", None}
    assert sql_actions(engine, cases, partial(gw.to_sql, {"c": "c", "a": "a", "b": "b"}, gains, **priors)) == wanted


def test_one_probability_with_deep_formulas_and_boolean_actions(engine):
    deep = "n"
    for _ in range(15):
        deep = f"max(1 / ({deep} + 1), 0)"
    gains = gw.Gains({0: {True: deep, False: 0}, 1: {True: "-min(n / (n - 3), 2)", False: 0}})
    cases = pl.DataFrame({"p": [0.1, 0.5, 0.5, 0.5, 1.2, None, 0.2], "n": [4, 4, 1, 3, 4, 4, None]})
    wanted = [True, False, True, None, None, None, None]
    assert one_by_one(lambda case: gw.decide({1: case["p"]}, gains, cases=case), cases) == wanted
    assert sql_actions(engine, cases, partial(gw.to_sql, {1: "p"}, gains)) == wanted


def test_a_tie_that_rounding_would_break_goes_to_the_first_action(engine):
    gains = gw.Gains({"a": {"first": 0, "second": -1}, "b": {"first": -3, "second": 1}})
    cases = pl.DataFrame({"p": [0.2, 0.2 + 1e-14, 0.2 + 1e-10]})
    assert sql_actions(engine, cases, partial(gw.to_sql, {"b": "p"}, gains)) == ["first", "first", "second"]


def test_fifty_thousand_categories(engine):
    random = np.random.default_rng(0)
    bins = Bins("shop", "text", categories=tuple(f"Shop {number}" for number in range(50_000)))
    rule = rule_of([bins], [Lookup(0, random.normal(0, 2, (bins.size, 2)))], loan_gains())
    cases = pl.DataFrame({"shop": [f"SHOP {number}" for number in (0, 49_999, *random.integers(55_000, size=200))]})
    Problem(rule, cases).check(sql_actions(engine, cases, rule.to_sql))


def test_repeated_rows_stay_and_the_result_can_be_filtered(engine):
    engine.load('a.b "c"', pl.DataFrame({"x": [0, 0, 1, 0]}))
    sql = overconfident().rule.to_sql(engine.dialect, table='"a.b ""c"""')
    assert engine.run(f"SELECT * FROM ({sql}) AS decided WHERE action = 'now'") == (["x", "action"], [(0, "now")] * 3)


def test_a_table_in_a_schema(engine):
    schema = {"sqlite": "temp", "spark": "global_temp"}.get(engine.dialect, "other")
    if schema == "other":
        engine.run("CREATE SCHEMA other")
    made = "GLOBAL TEMPORARY VIEW visits" if engine.dialect == "spark" else f"TABLE {schema}.visits"
    engine.run(f"CREATE {made} AS SELECT 1 AS x")
    assert engine.run(overconfident().rule.to_sql(engine.dialect, table=f"{schema}.visits"))[1] == [(1, "later")]


def test_an_older_action_column_cannot_pass_for_the_new_one(engine):
    engine.load("decided", pl.DataFrame({"x": [0], "action": ["old"]}))
    export = partial(overconfident().rule.to_sql, engine.dialect, table="decided")
    with pytest.raises(Exception, match=r"(?i)ambiguous"):
        engine.run(export())
    assert engine.run(export(action="new one")) == (["x", "action", "new one"], [(0, "old", "now")])


def test_sqlite_does_not_take_an_absent_column_for_a_string(sqlite):
    sqlite.load("other", pl.DataFrame({"y": [1]}))
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        sqlite.run(revealing_rule(Bins("x", "text", categories=("x",))).to_sql("sqlite", table="other"))


def test_sqlite_reads_a_table_imported_as_text(sqlite):
    problem = counted()
    sqlite.run(f"CREATE TABLE imported ({', '.join(f'{name} TEXT' for name in problem.cases.columns)})")
    sqlite.load("typed", problem.cases)
    sqlite.run("INSERT INTO imported SELECT * FROM typed")
    problem.check([row[-1] for row in sqlite.run(problem.rule.to_sql("sqlite", table="imported"))[1]])


def wide_rule(count):
    columns = [Bins(f"x{at}", "number", edges=(0.5,)) for at in range(count)]
    random = np.random.default_rng(0)
    return rule_of(columns, [Lookup(at, random.normal(size=(4, 2))) for at in range(count)], loan_gains())


def test_more_columns_than_an_expression_may_be_deep(sqlite):
    rule = wide_rule(1_200)
    cases = pl.DataFrame(np.random.default_rng(0).random((30, 1_200)), list(rule.columns))
    Problem(rule, cases).check(sql_actions(sqlite, cases, rule.to_sql))


@pytest.mark.parametrize(
    ("export", "message"),
    [
        (lambda: overconfident().rule.to_sql("postgresql", table="t"), 'Did you mean "postgres"'),
        (lambda: overconfident().rule.to_sql("sqlite", table="a..b"), "--table: cannot read"),
        (lambda: overconfident().rule.to_sql("sqlite", table=""), "--table: cannot read"),
        (lambda: overconfident().rule.to_sql("spark", table="${x}"), "as a variable"),
        (lambda: awkward().rule.to_sql("sqlite", table="t"), "Give --draw"),
        (lambda: wide_rule(1_700).to_sql("postgres", table="t"), "too large for PostgreSQL: it needs 1,70. values"),
        (lambda: wide_rule(1_100).to_sql("spark", table="t"), "too large for Spark SQL: .* outside quotes"),
        (lambda: gw.to_sql({"bad": "Action"}, loan_gains(), "duckdb", table="t"), "--action NAME"),
        (lambda: gw.to_sql({"bad": "a\0"}, loan_gains(), "duckdb", table="t"), "cannot hold the name"),
        (lambda: gw.to_sql({"bad": [0.1]}, loan_gains(), "duckdb", table="t"), "Name the column"),
        (lambda: gw.to_sql({"a": "a", "b": "b"}, gw.Gains(THREE), "duckdb", table="t"), "no probability for c"),
        (lambda: gw.to_sql({"bad": "p"}, loan_gains(), "duckdb", table="t", prior={"bad": 0.1}), "--trained-prior"),
    ],
)
def test_refusals(export, message):
    with pytest.raises(gw.InputError, match=message):
        export()


def test_overrides_on_another_models_probabilities(sqlite):
    cases = loans()
    options = {"always": "decline if amount > cap", "never": "review if owner", "let": {"cap": 4_000}}
    found = sql_actions(sqlite, cases, partial(gw.to_sql, {"bad": "risk"}, loan_gains(), **options))
    assert found == gw.decide({"bad": cases["risk"]}, loan_gains(), cases=cases, **options).action.to_list()
    assert found != gw.decide({"bad": cases["risk"]}, loan_gains()).action.to_list()
