"""Every engine leaves the same cases undecided, and gives them the same `otherwise` action and problem."""

import asyncio
import json
from functools import cache

import httpx
import polars as pl
import pytest

from gainwise import spark as on_spark
from gainwise._service.app import create_app
from tests.defaults.books import LENDER, ROW
from tests.deployment.engines import PYSPARK_ON_PANDAS, run_onnx

FAULTS = [
    {"debt_ratio": 48.0},
    {"debt_ratio": -999.0},
    {"amount": None},
    {"age": None},
    {"country": "IRN"},
    {"country": None},
]


def with_policy_columns(cases):
    return cases.with_columns(
        age=15 + ROW % 50, country=pl.when(ROW % 40 > 0).then(pl.lit("DE")).otherwise(pl.lit("IR"))
    )


@cache
def problem(model):
    """A rule, cases with a fault of each kind among sound ones, and what Python decides with `otherwise`."""
    overrides = {"always": "decline if age < 18", "never": "approve if country == 'IR'"}
    rule = LENDER.fit(
        with_policy_columns(LENDER.cases(2000)), model=model, folds=0, ignore=["age", "country"], **overrides
    )
    sound = with_policy_columns(LENDER.cases(60, 1)).drop("outcome")
    faulty = [
        sound.with_columns(pl.lit(value, sound.schema[name]).alias(name) for name, value in fault.items())
        for fault in FAULTS
    ]
    cases = pl.concat([sound, *faulty]).with_columns(id=ROW)
    found = rule.decide(cases, otherwise="review", accept=["missing"])
    undecided = found.problem.is_not_null().to_numpy().reshape(-1, 60).sum(axis=1)
    assert undecided[0] == 0 < undecided[1:].min() <= undecided.max() < 60
    return rule, cases, list(zip(found.action, found.problem, strict=True))


each_model = pytest.mark.parametrize("model", ["additive", "tree", "scorecard"])


@each_model
def test_sql(engine, model):
    rule, cases, wanted = problem(model)
    engine.load("cases", cases)

    def decided(columns, **options):
        names, rows = engine.run(rule.to_sql(engine.dialect, table="cases", **options))
        return [
            tuple(row[names.index(name)] for name in columns)
            for row in sorted(rows, key=lambda row: row[names.index("id")])
        ]

    # SQL has one wording for every value that it cannot read, since it learns of those from a NULL gain.
    unreadable = "a value is unreadable, or is missing where it is needed"
    in_sql = [(action, unreadable if cause and cause.startswith('"amount"') else cause) for action, cause in wanted]
    assert decided(["action", "problem"], otherwise="review") == in_sql
    assert decided(["action"]) == [(None if cause else action,) for action, cause in wanted]


@each_model
def test_onnx(model, tmp_path):
    rule, cases, wanted = problem(model)
    found = run_onnx(rule, cases, tmp_path, otherwise="review")
    assert [*zip(found["action"], found["undecided"], strict=True)] == [(x, bool(cause)) for x, cause in wanted]
    assert run_onnx(rule, cases, tmp_path)["action"].tolist() == ["" if cause else x for x, cause in wanted]


@each_model
def test_one_case(model):
    rule, cases, wanted = problem(model)
    found = (rule.decide_one(case, otherwise="review") for case in cases.to_dicts()[::3])
    assert [(x.action, x.problem) for x in found] == wanted[::3]


@each_model
def test_service(model):
    rule, cases, wanted = problem(model)

    def post(rule, bodies):
        async def answer():
            async with httpx.AsyncClient(
                transport=httpx.ASGITransport(create_app(rule)), base_url="http://service.test"
            ) as client:
                return [await client.post("/decide", content=json.dumps(body)) for body in bodies]

        return asyncio.run(answer())

    (reply,) = post(rule._data.guarded("review"), [cases.to_dicts()])
    assert [(each["action"], each["problem"]) for each in reply.json()] == wanted
    statuses = [reply.status_code for reply in post(rule._data, cases.to_dicts()[::3])]
    assert statuses == [422 if cause else 200 for _, cause in wanted[::3]]


@pytest.mark.engine
@PYSPARK_ON_PANDAS
def test_spark(spark_sql):
    rule, cases, wanted = problem("additive")

    def decided(**options):
        return on_spark.decide(spark_sql.frame(cases).repartition(2), rule, **options).orderBy("id").collect()

    assert [(row.action, row.problem) for row in decided(otherwise="review")] == wanted
    assert [row.action for row in decided()] == [None if cause else action for action, cause in wanted]
