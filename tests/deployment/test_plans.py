"""Everywhere, a plan asks for the test that `rule.decide` asks for, or is refused."""

import asyncio
from functools import cache

import httpx
import numpy as np
import polars as pl
import pytest

import gainwise as gw
from gainwise import spark as on_spark
from tests.deployment.engines import PYSPARK_ON_PANDAS
from tests.internals import service_for
from tests.support import loan_gains, loans
from tests.worlds import THREE, WORLDS, solved


@cache
def problem_of(kind):
    """A rule, complete cases, and the same with some results not yet known."""
    if kind == "exact":
        rule, cases, tests = solved(0.1, THREE).to_rule(), WORLDS["three tests"].cases(300), list(THREE)
    else:
        tests, cases = ["debt", "owner", "region"], loans(300, seed=1).drop("risk")
        prices = dict(zip(tests, (0.2, 0.02, 0.03), strict=True))
        rule = gw.fit(loans(1500).drop("risk"), truth="outcome", gains=loan_gains(), tests=prices)
    random = np.random.default_rng(0)
    hidden = (pl.when(pl.Series(random.random(300) < 0.5)).then(name).alias(name) for name in tests)
    return rule, cases, cases.with_columns(hidden).drop(tests[-1])


@pytest.fixture(params=["exact", "learned"])
def problem(request):
    return problem_of(request.param)


def answers_of(rule, cases):
    decided = rule.decide(cases)
    assert decided.next_test.n_unique() > 2
    return list(zip(decided.action, decided.next_test, strict=True))


def test_files(problem, cli):
    rule, _, cases = problem
    rule.save("rule.json")
    cases.write_csv("cases.csv")
    found = cli("decide", "cases.csv", "--rule", "rule.json", "--json").json["decisions"]
    assert [(each["action"], each["next_test"]) for each in found] == answers_of(rule, cases)
    assert "SQL cannot run a plan" in cli("export", "--rule", "rule.json", "--sql", "duckdb", "--table", "t").err


def test_service(problem):
    rule, _, cases = problem
    posted = [{name: value for name, value in row.items() if value is not None} for row in cases.to_dicts()]

    async def answer():
        transport = httpx.ASGITransport(service_for(rule))
        async with httpx.AsyncClient(transport=transport, base_url="http://service.test") as client:
            singly = [(await client.post("/decide?explain=true", json=case)).json() for case in posted[:30]]
            return (await client.post("/decide", json=posted)).json(), singly

    together, singly = asyncio.run(answer())
    wanted = answers_of(rule, cases)
    assert [(each["action"], each["next_test"]) for each in together] == wanted
    assert [(each["action"], each["explanation"]["next_test"]) for each in singly] == wanted[:30]
    assert not any(each["unusual"] for each in together)


@pytest.mark.engine
@PYSPARK_ON_PANDAS
def test_spark(spark_sql, problem):
    rule, complete, cases = problem
    frame = spark_sql.frame(cases.with_columns(pl.int_range(pl.len()).alias("row id"))).repartition(2)
    rows = sorted(on_spark.decide(frame, rule).collect(), key=lambda row: row["row id"])
    assert [(row.action, row.next_test) for row in rows] == answers_of(rule, cases)
    truth = complete.columns[-1]
    found = on_spark.evaluate(spark_sql.frame(complete).repartition(2), rule, truth=truth)
    wanted = rule.evaluate(complete, truth=truth)
    assert (found.gain.value, found.tests) == (pytest.approx(wanted.gain.value), pytest.approx(wanted.tests))
