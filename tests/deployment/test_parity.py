"""Everywhere, a rule gives the action that `rule.decide` gives."""

import asyncio
import json
from functools import cache, partial

import httpx
import numpy as np
import polars as pl
import pytest

import gainwise as gw
from gainwise import spark as on_spark
from gainwise._data.options import ReadOptions
from gainwise._data.table import open_table
from tests.deployment.engines import PYSPARK_ON_PANDAS, run_onnx
from tests.deployment.problems import PROBLEMS, Problem, default_rule, sql_actions
from tests.internals import service_for
from tests.support import loan_gains, loans, without_warnings

# Real programs' marks also keep the slow fits out of the quick suite.
SLOW = pytest.mark.engine


@pytest.fixture(params=[pytest.param(name, marks=SLOW) if name == "thyroid" else name for name in (*PROBLEMS, "codes")])
def problem(request):
    return PROBLEMS.get(request.param, with_codes)()


def test_sql(engine, problem):
    problem.check(sql_actions(engine, problem.cases, partial(problem.rule.to_sql, draw=problem.draw)))


@cache
def with_codes():
    """A rule that was fitted with --missing, on cases whose gaps tell the class."""
    row = pl.int_range(pl.len())
    unknown = (pl.col("outcome") == "bad") & (row % 4 == 0) | (row % 30 == 0)
    cases = (
        loans()
        .drop("risk")
        .with_columns(
            debt=pl.when(unknown).then(-999).otherwise("debt"),
            region=pl.when(row % 9 == 0).then(pl.lit("Refused")).otherwise("region"),
            amount=pl.when(row % 7 == 0).then(pl.lit("refused")).otherwise(pl.col("amount").cast(pl.String)),
        )
    )
    past = open_table(cases, ReadOptions(missing=("-999", "refused")))
    return Problem(gw.fit(past, truth="outcome", gains=loan_gains(), model="naive"), cases)


def test_service(problem):
    cases = problem.cases.with_columns(pl.col(pl.Decimal, pl.Float32).cast(pl.String).cast(pl.Float64))

    async def answer():
        transport = httpx.ASGITransport(service_for(problem.rule, draw=problem.draw))
        async with httpx.AsyncClient(transport=transport, base_url="http://service.test") as client:
            return await client.post("/decide", content=json.dumps(cases.to_dicts()))

    response = asyncio.run(answer())
    assert response.status_code == 200, response.text
    problem.check([each["action"] for each in response.json()])


def test_one_case(problem):
    cases = problem.cases.with_columns(pl.col(pl.Decimal, pl.Float32).cast(pl.String).cast(pl.Float64)).to_dicts()
    problem.check([problem.rule.decide_one(case, draw=case.get(problem.draw)).action for case in cases])


def test_onnx(problem, tmp_path):
    found = run_onnx(problem.rule, problem.cases, tmp_path, draw=problem.draw)
    labels = {str(action): action for action in problem.rule.gains.actions}
    problem.check([labels.get(text) for text in found["action"]])
    with without_warnings():
        wanted = problem.rule.decide(problem.cases, draw=problem.draw)
    np.testing.assert_allclose(found["probabilities"], wanted.probabilities.to_numpy(), rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(found["expected_gains"], wanted.expected_gains.to_numpy(), rtol=1e-6, atol=1e-6)


@pytest.mark.engine
@PYSPARK_ON_PANDAS
def test_spark(spark_sql, problem):
    frame = spark_sql.frame(problem.cases.with_columns(pl.int_range(pl.len()).alias("row id"))).repartition(2)
    decided = on_spark.decide(frame, problem.rule, draw=problem.draw)
    problem.check([row.action for row in sorted(decided.collect(), key=lambda row: row["row id"])])


@pytest.mark.parametrize(
    "task",
    [
        "statlog-heart",
        *(pytest.param(task, marks=SLOW) for task in ("telco-churn", "bank-marketing", "adult", "splice", "satimage")),
    ],
)
def test_the_other_public_tasks_in_sqlite(sqlite, task):
    problem = default_rule(task)
    problem.check(sql_actions(sqlite, problem.cases, problem.rule.to_sql))
