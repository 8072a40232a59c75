"""What tests in several folders need: public data read in place, outside engines, and small synthetic problems."""

import os
import re
import warnings
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gainwise as gw

ROOT = Path(__file__).resolve().parent.parent
PRICE_SENTENCE = re.compile(r"(?:asks for|goes only to) (a \w+ above \S+), and its ")


def shared(relative):
    """A path in the folder of public data beside the checkout."""
    path = ROOT.parent / "shared" / relative
    need(path.exists(), f"../shared/{relative}")
    return path


def shared_task(name):
    """A public task's cases, the name of its truth column, and its gains."""
    cases = pl.read_csv(shared(f"data/{name}/cases.csv.gz"), infer_schema_length=None)
    return cases, cases.columns[-1], gw.read_gains(shared(f"data/{name}/losses.csv"), losses=True)


def need(found, what):
    """Skip for want of an outside engine or public data; in CI, which has them all, fail instead."""
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")
    return found


def loan_gains():
    """Asymmetric, not square, and with unsorted labels, so that a mix-up shows."""
    return gw.Gains(
        {"good": {"decline": 0, "approve": 2, "review": 1.5}, "bad": {"decline": 0, "approve": -6, "review": -1}}
    )


def loans(rows=600, seed=0):
    """Synthetic loans whose true probability of "bad" is `risk`."""
    random = np.random.default_rng(seed)
    debt, owner = random.normal(size=rows).round(2), random.random(rows) < 0.4
    region = random.choice(["north", "south", "west"], rows)
    risk = 1 / (1 + np.exp(0.8 - 1.5 * debt + owner - 0.9 * (region == "south")))
    outcome = np.where(random.random(rows) < risk, "bad", "good")
    amount = random.integers(5, 50, rows) * 100
    return pl.DataFrame(
        {"debt": debt, "owner": owner, "region": region, "amount": amount, "risk": risk, "outcome": outcome}
    )


def assert_close(found, wanted):
    if isinstance(wanted, dict | list):
        assert len(found) == len(wanted)
        for key in wanted if isinstance(wanted, dict) else range(len(wanted)):
            assert_close(found[key], wanted[key])
    else:
        assert found == (pytest.approx(wanted, rel=1e-6, abs=1e-9) if isinstance(wanted, float) else wanted)


def released_keys(found, wanted):
    """Later releases may add keys, and a summary has to be the same but for one sentence that was reworded."""
    if isinstance(wanted, dict):
        kept = {key: released_keys(found[key], value) for key, value in wanted.items()}
        if "summary" in kept and kept["summary"] == PRICE_SENTENCE.sub(r"requires \1. This case's ", wanted["summary"]):
            kept["summary"] = wanted["summary"]
        return kept
    return [released_keys(*pair) for pair in zip(found, wanted, strict=True)] if isinstance(wanted, list) else found


@contextmanager
def refused(kind, match=None, columns=None):
    """The block must be stopped by this check."""
    with pytest.raises(gw.InputError, match=match) as caught:
        yield
    assert caught.value.kind == kind, caught.value
    assert columns is None or list(caught.value.columns) == columns


def noted(result, words):
    return any(words in text for text in result.notes)


def without_warnings():
    return warnings.catch_warnings(action="ignore", category=gw.GainwiseWarning)
