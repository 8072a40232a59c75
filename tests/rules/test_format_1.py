"""Format 1 files, against what the release that saved them answered. Never regenerate those answers."""

import json
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import gainwise as gw
from gainwise._api.gains import table_of
from gainwise._core.draws import uniform_draws
from gainwise._export.storage.rule_file import decode_rule, rule_fingerprint
from gainwise._export.storage.rule_schema import VERSION
from tests.deployment.engines import Sqlite, sqlite_connection
from tests.deployment.problems import sql_actions
from tests.support import assert_close, loan_gains, released_keys

FIXTURES = Path(__file__).parent.parent / "fixtures" / "format-1"
CASES = FIXTURES / "cases.csv"
ANSWERS = json.loads((FIXTURES / "answers.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")


@pytest.fixture(params=ANSWERS)
def name(request):
    return request.param


@pytest.fixture(params=["as saved", "saved again in the current format"])
def rule(name, request, tmp_path):
    old = gw.load(FIXTURES / f"{name}.rule.json")
    if request.param == "as saved":
        return old
    gw.Rule(replace(old._data)).save(tmp_path / "rule.json")
    assert json.loads((tmp_path / "rule.json").read_text())["version"] == VERSION > 1
    return gw.load(tmp_path / "rule.json")


def test_it_holds_and_explains_all_that_it_did(rule, name):
    found = {
        "rule": rule.to_dict(),
        "importance": rule.importance.to_dict(),
        "explanations": [rule.explain(CASES, row=row, on_average=True).to_dict() for row in (0, 5, 23)],
        "batch": None
        if name == "bands"
        else rule.decide(CASES, places={rule.gains.actions[1]: 3}, accept="limits").action.to_list(),
    }
    wanted = {key: ANSWERS[name][key] for key in found}
    assert_close(released_keys(found, wanted), wanted)


def test_it_decides_and_exports_as_it_did(rule, name, tmp_path):
    wanted = json.loads((FIXTURES / "decisions.json").read_text())[name]["action"]
    assert rule.decide(CASES, on_average=True).action.to_list() == wanted
    cases = gw.read_cases(CASES).with_columns(lot=uniform_draws(0, np.arange(len(wanted))))
    with sqlite_connection() as connection:
        assert (
            sql_actions(
                Sqlite("sqlite", connection, tmp_path), cases, partial(rule.to_sql, draw="lot", on_average=True)
            )
            == wanted
        )


def test_its_fingerprint_is_the_one_that_the_service_gave(name):
    assert rule_fingerprint(gw.load(FIXTURES / f"{name}.rule.json")._data) == ANSWERS[name]["fingerprint"]


@pytest.mark.parametrize(
    "prices",
    [
        {"bad:approve": 3.5},
        {"bad:approve": 3.5, "good:approve": 0.25},
        {"bad:approve": 3.5, "approve": 0.75, "review": 0.5},
        {"bad:approve": 3.5, "good:approve": 0, "approve": 0.75},
    ],
)
def test_prices_are_recovered_from_the_charges(prices):
    table, content = table_of(loan_gains()), json.loads((FIXTURES / "randomised.rule.json").read_text())
    charges, limits = np.zeros((2, 3)), []
    for key, price in prices.items():
        true_class, _, action = key.rpartition(":")
        charges[:, table.actions.index(action)] += price * (1e-7 if true_class else 1)
        if true_class:
            charges[table.classes.index(true_class), table.actions.index(action)] += price
        limits.append(
            {"action": action, "true_class": true_class or None, "at_most": 1 / 3, "used": 0.3, "price": price}
        )
    content["policy"]["limits"]["limits"] = limits
    content["policy"]["branches"] = [{"until": 1, "class_weights": [1, 1], "charges": charges.tolist()}]
    policy = decode_rule(json.dumps(content).encode(), "rule.json").policy
    assert policy.branches[0].prices == pytest.approx(list(prices.values()), rel=1e-12, abs=1e-12)
    assert {limit.bound for limit in policy.limits.constraints} == {Fraction(1, 3)}
