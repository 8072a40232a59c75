"""Synthetic claims under a daily quota, and a service to send them to."""

import asyncio
from contextlib import contextmanager
from functools import cache

import httpx
import polars as pl

import gainwise as gw
from examples.make_claims import claims
from tests.internals import service_for

GAINS = gw.Gains.from_losses({"honest": {"pay": 0, "review": 25}, "fraud": {"pay": "amount", "review": 25}})
QUOTA = "count(review) <= 10 per day"
PAST = claims(60, 1)


@cache
def rule_under(limit=QUOTA, **options):
    return gw.fit(
        PAST, truth="outcome", gains=GAINS, probability={"fraud": "score"}, time="received", limit=limit, **options
    )


def saved(cases, actions):
    """What the reviews are expected to save in all, by the true chances."""
    return (cases["score"] * cases["amount"] - 25).filter(pl.Series(actions).cast(pl.String) == "review").sum()


def requests(cases):
    return cases.drop("outcome").with_columns(pl.col("received").dt.to_string("%Y-%m-%dT%H:%M:%S")).to_dicts()


@contextmanager
def serving(rule, **options):
    """Gives a function that posts bodies in turn, and returns the responses."""
    app = service_for(rule, **options)

    def post(*bodies, path="/decide"):
        async def answer():
            async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://service.test") as client:
                return [await client.post(path, json=body) for body in bodies]

        return asyncio.run(answer())

    post.ledger = app.state.ledger
    try:
        yield post
    finally:
        if app.state.ledger:
            app.state.ledger.close()
