"""A cell becomes the same number in every engine, or in SQL a documented NULL."""

import asyncio
import io
from functools import partial

import httpx
import numpy as np
import polars as pl
import pytest

import gainwise as gw
from gainwise import spark as on_spark
from gainwise._data.options import ReadOptions
from gainwise._data.table import open_table
from gainwise._export.sql.columns import bin_of
from gainwise._export.sql.select import DIALECTS
from gainwise._export.sql.steps import Steps
from gainwise._models.binning.bins import FIRST_BIN, MISSING_BIN, Bins
from gainwise._rule.fields import fields_of, read_rows
from tests.deployment.engines import PYSPARK_ON_PANDAS
from tests.deployment.problems import Problem, revealing_rule, sql_actions
from tests.deployment.test_sql import wide_rule
from tests.internals import service_for
from tests.support import loan_gains

pytestmark = pytest.mark.filterwarnings("ignore:.*true or false among other numbers")

EVERYWHERE = {
    "7": 7,
    " +2.5 ": 2.5,
    "-.5": -0.5,
    "3.": 3,
    "1E3": 1000,
    "1e-400": 0,
    "1e-310": 1e-310,
    "1.7e308": 1.7e308,
    "true": 1,
    " FALSE": 0,
    "": None,
    "n/a": None,
    "NaN": None,
    "-": None,
    ">4": 4.004,
    "> 4": 4.004,
    "4+": 4.004,
    "4 plus": 4.004,
    "Over 4": 4.004,
    "more than 4": 4.004,
    ">+4": 4.004,
    "<4": 3.996,
    "Under 4": 3.996,
    "less than 4": 3.996,
    "<0": -0.001,
    ">0": 0.001,
    "<-20": -20.02,
    "<1e-2": 0.00999,
    ">=4": 4,
    "≥ 4": 4,
    "≤4": 4,
    "at least 4": 4,
    "4 or more": 4,
    "up to 4": 4,
    "4 and under": 4,
}
OUTSIDE_SQL = {"$1,234.50": 1234.5, "12%": 0.12, "(30)": -30, "1 500": 1500, "> $2,000.00": 2002, "\N{MINUS SIGN}8": -8}
NOWHERE = [
    "12e456",
    "-1e99999",
    "9" * 400,
    "yes",
    ">",
    "4>",
    ">>4",
    ">4+",
    "+-4",
    "over",
    "e4",
    "4e",
    "4-9",
    "#",
    "4 kg",
]
NUMBERS = sorted({value for value in (EVERYWHERE | OUTSIDE_SQL).values() if value is not None})
# Each number has a narrow bin of its own, and the action names the bin.
EDGES = tuple(edge for value in NUMBERS for edge in (value - abs(value) * 1e-9, value + abs(value) * 1e-9 or 1e-320))
BINS = Bins("x", "number", edges=EDGES)
RULE = revealing_rule(BINS)


def bins_of(cells):
    return [MISSING_BIN if value is None else FIRST_BIN + 1 + 2 * NUMBERS.index(value) for value in cells.values()]


def posted(cells):
    async def send():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(service_for(RULE))) as client:
            return await client.post("http://service.test/decide", json=[{"x": cell} for cell in cells])

    return asyncio.run(send()).json()


def test_frames_files_and_the_service():
    cells = EVERYWHERE | OUTSIDE_SQL
    frame = pl.DataFrame({"name": "case", "x": list(cells)})
    for cases in (frame, io.StringIO(frame.write_csv())):
        assert RULE.decide(cases).action.to_list() == bins_of(cells)
    assert [answer["action"] for answer in posted(cells)] == bins_of(cells)


def test_fit_reads_them_as_decide_does():
    cells = {text: value for text, value in (EVERYWHERE | OUTSIDE_SQL).items() if abs(value or 0) < 1e9}
    written = pl.DataFrame({"x": [*cells, *map(str, range(40))] * 5})
    plain = pl.DataFrame({"x": [*cells.values(), *range(40)] * 5}, {"x": pl.Float64})
    bad = (pl.col("x") > 4) ^ (pl.int_range(pl.len()) % 4 == 0)
    outcome = plain.select(outcome=pl.when(bad).then(pl.lit("bad")).otherwise(pl.lit("good")))
    fit = partial(gw.fit, truth="outcome", gains=loan_gains(), model="naive", folds=0)
    found, wanted = (fit(cases.hstack(outcome)).decide(cases).probabilities for cases in (written, plain))
    np.testing.assert_allclose(found.to_numpy(), wanted.to_numpy())


def test_what_is_no_number_is_refused():
    for cell in NOWHERE:
        with pytest.raises(gw.InputError, match="row 1"):
            RULE.decide({"x": ["1", cell]})
    assert [fault["loc"][1] for fault in posted(["1", *NOWHERE])["detail"]] == [*range(1, len(NOWHERE) + 1)]


def test_the_service_reads_each_value_on_its_own():
    assert [answer["action"] for answer in posted(["2,5", "2.5", "$1,234.50"])] == bins_of({0: 2.5, 1: 2.5, 2: 1234.5})
    (fault,) = posted(["2,5", "1,500"])["detail"]
    assert fault["msg"].startswith('case 1, field "x": nothing shows whether the comma')


def test_sql(engine):
    cases = pl.DataFrame({"x": [*EVERYWHERE, *OUTSIDE_SQL, *NOWHERE]})
    assert sql_actions(engine, cases, RULE.to_sql) == bins_of(EVERYWHERE) + [None] * (len(cases) - len(EVERYWHERE))


def test_sql_gives_a_censored_number_the_very_same_float(engine):
    bounds = np.random.default_rng(0).normal(0, 100, 40).round(2)
    cases = pl.DataFrame({"x": [f"{sign}{bound}" for bound in bounds for sign in "<>"]})
    values = open_table(cases).read().numbers("x")
    rule = revealing_rule(Bins("x", "number", edges=tuple(np.unique([values, np.nextafter(values, 1e9)]).tolist())))
    assert sql_actions(engine, cases, rule.to_sql) == rule.decide(cases).action.to_list()


@pytest.mark.engine
@PYSPARK_ON_PANDAS
def test_spark(spark_sql):
    cells = EVERYWHERE | OUTSIDE_SQL
    decided = on_spark.decide(spark_sql.frame(pl.DataFrame({"x": list(cells)})), RULE).collect()
    assert {row.x: row.action for row in decided} == dict(zip(cells, bins_of(cells), strict=True))


READING = ReadOptions(decimal="comma", missing=["Übrig", "-999"])
WITH_OPTIONS = {"2,5": 2.5, ">4,0": 4.004, "7": 7, "Übrig ": None, "übrig": None, "-999": None, "-999.0": None}


def test_sql_follows_the_reading_options(engine):
    def export(bins, dialect, table):
        steps = Steps(DIALECTS[dialect], READING)
        return steps.select(bin_of(steps, bins), table, "action")

    cases = pl.DataFrame({"x": [*WITH_OPTIONS, "1.500"]})
    assert sql_actions(engine, cases, partial(export, BINS)) == [*bins_of(WITH_OPTIONS), None]
    assert sql_actions(engine, pl.DataFrame({"x": [2.5, -999]}), partial(export, BINS)) == bins_of({0: 2.5, 1: None})
    codes = Bins("x", "text", categories=("7",))
    assert sql_actions(engine, pl.DataFrame({"x": [7, -999]}), partial(export, codes)) == [FIRST_BIN, MISSING_BIN]


def test_the_service_follows_the_reading_options():
    fields = fields_of(RULE._data, None, READING)
    rows = read_rows([{"x": cell} for cell in [*WITH_OPTIONS, "1,500", "2.5", -999]], fields)
    assert [value for (value,) in rows] == pytest.approx([*WITH_OPTIONS.values(), 1.5, 2.5, None])


@pytest.mark.parametrize(
    ("bins", "constants"),
    [
        (BINS, {"7": 7, "2.5": 2.5, "true": 1, "'>4'": 4.004, "'n/a'": None}),
        (Bins("x", "text", categories=("north", "7.0")), {"'north'": 0, "7": 1}),
    ],
    ids=["number", "text"],
)
def test_a_view_whose_column_is_a_constant(engine, bins, constants):
    engine.load("rows", pl.DataFrame({"y": [1, 2]}))
    wanted = bins_of(constants) if bins is BINS else [FIRST_BIN + code for code in constants.values()]
    for constant, action in zip(constants, wanted, strict=True):
        engine.run("DROP VIEW IF EXISTS fixed")
        engine.run(f"CREATE TEMPORARY VIEW fixed AS SELECT y, {constant} AS x FROM {engine.quote('rows')}")
        _, rows = engine.run(revealing_rule(bins).to_sql(engine.dialect, table="fixed"))
        assert [row[-1] for row in rows] == [action] * 2, constant
    engine.run("DROP VIEW fixed")


@pytest.mark.engine
def test_postgres_takes_a_constant_amount_and_a_numeric_beyond_any_float(postgres):
    gains = gw.Gains({"good": {"lend": "amount / 10", "stop": 0}, "bad": {"lend": -200, "stop": 0}})
    postgres.run("CREATE TABLE extremes AS SELECT * FROM (VALUES (0.1), (0.3), (12e456), (1e-400)) AS given (p)")
    postgres.run("CREATE VIEW flat AS SELECT p, 500 AS amount FROM extremes")
    _, rows = postgres.run(gw.to_sql({"bad": "p"}, gains, "postgres", table="flat"))
    assert [row[-1] for row in rows] == ["lend", "stop", None, "lend"]


def test_every_column_of_a_wide_rule_reads_censored_numbers(engine):
    rule, random = wide_rule(230), np.random.default_rng(0)
    texts = [">0.5", "<0.5", "0.5 or more", "0.2", "true", "n/a", None]
    cells = {name: [texts[at] for at in random.integers(len(texts), size=30)] for name in rule.columns}
    cases = pl.DataFrame(cells | {name: random.choice([0, 1, np.nan], 30) for name in rule.columns[::7]})
    Problem(rule, cases).check(sql_actions(engine, cases, rule.to_sql))
