"""A case that stated knowledge cannot decide gets no action, wherever the rule runs."""

import asyncio

import httpx
import polars as pl
import pytest

import gainwise as gw
from tests.deployment.problems import sql_actions
from tests.internals import service_for
from tests.stated import LOSSES, binary

CASES = pl.DataFrame(
    [
        ("positive", "positive", "1.5"),
        ("unclear", "positive", "1.5"),
        ("positive", "negative", "1.5"),
        ("negative", "positive", "high"),
        (None, "negative", None),
    ],
    schema=["biopsy", "screen", "marker"],
    orient="row",
)


@pytest.fixture(scope="module")
def rule():
    marker = {"ill": "normal(2, 1)", "well": "normal(0, 1)"}
    tests = {"biopsy": binary(0.7, 0), "screen": binary(1, 0.4), "marker": marker}
    return gw.solve(tests, LOSSES, given="evidence", prior={"ill": 0.1}).to_rule()


def test_sql_gives_null(engine, rule):
    assert sql_actions(engine, CASES, rule.to_sql) == ["treat", None, None, None, "discharge"]


def test_the_service_refuses(rule):
    async def answers():
        transport = httpx.ASGITransport(service_for(rule))
        async with httpx.AsyncClient(transport=transport, base_url="http://service.test") as client:
            return [await client.post("/decide?explain=true", json=case) for case in CASES.to_dicts()]

    found = asyncio.run(answers())
    assert [each.status_code for each in found] == [200, 422, 422, 422, 200]
    assert "impossible in every class" in found[2].text
    assert found[0].json()["explanation"]["probabilities"] == {"ill": 1, "well": 0}
