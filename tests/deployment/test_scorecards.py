"""Everywhere, a scorecard gives the points and the action that `rule.decide` gives."""

import asyncio
from functools import cache

import httpx
import polars as pl
import pytest

import gainwise as gw
from gainwise import spark as on_spark
from tests.deployment.engines import PYSPARK_ON_PANDAS
from tests.internals import service_for
from tests.rules.test_scorecard import BY_AMOUNT, book, fit, new_cases
from tests.support import loan_gains, without_warnings

OPTIONS = {
    "by amount": {"gains": BY_AMOUNT, "never": "approve if age < 21"},
    "a total that ties": {"points": "10@4", "pdo": 3},
    "lots": {"gains": loan_gains(), "at_most": {"review": 0.05}, "features": ["job", "owner", "arrears"]},
}


@cache
def decided(name):
    rule, cases = (
        fit(**OPTIONS[name], on_average=True, accept="missing"),
        new_cases().with_row_index("id").cast({"id": pl.Int64}),
    )
    with without_warnings():
        wanted = rule.decide(cases, draw="lot").to_frame().select("action", "points").rows()
    assert len({action for action, _ in wanted}) > 1
    assert rule._data.policy.randomised == (name == "lots")
    return rule, cases, wanted


@pytest.mark.parametrize("name", OPTIONS)
def test_sql(engine, name):
    rule, cases, wanted = decided(name)
    engine.load("cases", cases)
    names, rows = engine.run(rule.to_sql(engine.dialect, table="cases", draw="lot"))
    assert names == [*cases.columns, "action", "points"]
    assert [tuple(row[-2:]) for row in sorted(rows, key=lambda row: row[0])] == wanted
    assert all(isinstance(row[-1], int) for row in rows)


def test_sql_gives_no_points_to_a_refused_row_and_hides_no_older_column(engine):
    rule, cases, wanted = decided("by amount")
    engine.load("scored", cases.head(2).with_columns(amount=pl.Series([cases["amount"][0], None]), points=-1))
    with pytest.raises(Exception, match=r"(?i)ambiguous"):
        engine.run(rule.to_sql(engine.dialect, table="scored"))
    names, rows = engine.run(rule.to_sql(engine.dialect, table="scored", action="new"))
    assert names[-3:] == ["points", "new", "new_points"]
    assert [tuple(row[-3:]) for row in sorted(rows, key=lambda row: row[0])] == [(-1, *wanted[0]), (-1, None, None)]


def test_sql_is_refused_where_the_card_reads_a_column_of_points():
    with pytest.raises(gw.InputError, match="NAME_points"):
        fit(book().rename({"age": "Points"})).to_sql("sqlite", table="cases")


@pytest.mark.parametrize("name", OPTIONS)
def test_service(name):
    rule, cases, wanted = decided(name)

    async def answer():
        transport = httpx.ASGITransport(service_for(rule, draw="lot"))
        async with httpx.AsyncClient(transport=transport, base_url="http://service.test") as client:
            return (await client.post("/decide", json=cases.to_dicts())).json(), await client.get("/openapi.json")

    answers, schema = asyncio.run(answer())
    assert [(each["action"], each["points"]) for each in answers] == wanted
    assert "points" in schema.json()["components"]["schemas"]["Answer"]["required"]


@pytest.mark.engine
@PYSPARK_ON_PANDAS
@pytest.mark.parametrize("name", OPTIONS)
def test_spark(spark_sql, name):
    rule, cases, wanted = decided(name)
    rows = on_spark.decide(spark_sql.frame(cases).repartition(2), rule, draw="lot").collect()
    assert [(row.action, row.points) for row in sorted(rows, key=lambda row: row.id)] == wanted
