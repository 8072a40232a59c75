"""`--explore`: the recorded chances are the real ones, and they let a lender learn about those whom it declines."""

import asyncio
import re
from functools import cache

import httpx
import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.internals import service_for

GAINS = gw.Gains(
    {"good": {"approve": 1, "review": 0.7, "decline": 0}, "bad": {"approve": -3, "review": -1, "decline": 0}}
)


def applicants(rows, seed):
    random = np.random.default_rng(seed)
    debt, age = random.random(rows).round(3), random.integers(16, 70, rows)
    outcome = np.where(random.random(rows) < 0.6 * debt**2, "bad", "good")
    return pl.DataFrame({"debt": debt, "age": age, "outcome": outcome})


@cache
def rule(**options):
    past = applicants(3_000, 1)
    return gw.fit(past, truth="outcome", gains=GAINS, model="additive", never="approve if age < 18", folds=2, **options)


NEW = applicants(40_000, 2)


@pytest.mark.parametrize("options", [{}, {"limit": "sum(1 if review) <= 0.1 per case"}])
def test_the_propensities_undo_the_draw(options):
    usual = rule(**options).decide(NEW)
    found = rule(**options).decide(NEW, explore="10%", reasons=1)
    young = (NEW["age"] < 18).to_numpy()
    for action in ("approve", "review", "decline"):
        stands_for = ((found.action == action) / found.propensity).to_numpy()
        assert stands_for[~young].mean() == pytest.approx(1, abs=0.05)
    assert not (found.action == "approve").to_numpy()[young].any()
    assert (found.reasons["reason_1"] == "drawn at random").mean() == pytest.approx(0.1, abs=0.006)
    assert not options or found.actions["review"] <= 4_000
    said = float(re.search(r"expected to cost ([\d.]+) a case", " ".join(found.notes))[1])
    assert said == pytest.approx(usual.expected_gain.mean() - found.expected_gain.mean(), rel=0.12)


def test_the_same_rows_of_another_file_do_not_explore():
    first, second = (rule().decide(applicants(2_000, seed), explore=0.1).propensity < 0.5 for seed in (3, 4))
    assert (first & second).sum() < 0.3 * first.sum()
    assert first.equals(rule().decide(applicants(2_000, 3), explore=0.1).propensity < 0.5)


def test_a_lender_learns_that_it_declines_too_many():
    gains = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -3, "decline": 0}})
    past = applicants(4_000, 5).with_columns(outcome=pl.when(pl.col("debt") < 0.3).then("outcome"))
    timid = gw.fit(past, truth="outcome", gains=gains, model="additive", folds=2)
    assert timid.decide(NEW).actions["approve"] < 0.32 * len(NEW)
    decided = timid.decide(NEW, explore="10%").to_frame()
    seen = NEW.hstack(decided).with_columns(outcome=pl.when(pl.col("action") == "approve").then("outcome"))
    wiser = gw.fit(seen, truth="outcome", gains=gains, taken="action", model="additive", folds=3)
    found = wiser.decide(NEW)
    earned = (1 - 4 * 0.6 * NEW["debt"] ** 2) * (found.action == "approve")
    assert earned.mean() > 0.42  # the best possible is 0.430, and the timid rule earns 0.278
    assert wiser.validation.gain.low < earned.mean() < wiser.validation.gain.high
    assert found.probabilities["bad_if_decline"].null_count() == len(NEW)
    assert wiser.columns == ("debt", "age")
    judged = timid.evaluate(seen, taken="action").gain
    assert judged.low < 0.278 < judged.high


def test_the_service_explores_only_within_a_limit_that_it_keeps_on_average():
    limited = rule(limit="sum(1 if review) <= 0.1 per case", on_average=True)

    async def answer():
        transport = httpx.ASGITransport(service_for(limited, explore="20%"))
        async with httpx.AsyncClient(transport=transport, base_url="http://service.test") as client:
            return await client.post("/decide", json=NEW.head(3_000).to_dicts())

    found = pl.DataFrame(asyncio.run(answer()).json()).select("action", "propensity")
    usual = limited.decide(NEW.head(3_000)).action.cast(pl.String)
    assert 0.1 < (found["action"] != usual).mean() < 0.3
    assert (usual.filter(found["action"] == "review") == "review").all()
    assert ((found["propensity"] > 0.5) == (found["action"] == usual)).all()


@pytest.mark.parametrize("share", [0, "60%", "some"])
def test_a_share_that_cannot_be_meant(share):
    with pytest.raises(gw.InputError, match="--explore"):
        rule().decide(NEW, explore=share)


def test_deciding_again_keeps_an_old_propensity_from_passing_for_the_new_actions(cli):
    rule().save("rule.json")
    NEW.head(500).write_csv("new.csv")
    cli("decide", "new.csv", "--rule", "rule.json", "--explore", "10%", "-o", "first.csv")
    cli("decide", "first.csv", "--rule", "rule.json", "-o", "second.csv")
    first, second = pl.read_csv("first.csv"), pl.read_csv("second.csv")
    assert "propensity" not in second.columns
    assert second["propensity_input"].equals(first["propensity"])
