"""`decide_one`, and the ways in and out of pandas. The parity suite has the actions."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import gainwise as gw
from tests.support import loan_gains, loans

NEW = loans(50, 1).drop("outcome")
CASE = NEW.row(0, named=True)
FRAME = pd.DataFrame(NEW.to_dict(as_series=False), index=[f"L{n}" for n in range(len(NEW))][::-1])


@cache
def rule():
    return gw.fit(loans(), truth="outcome", gains=loan_gains(), folds=2)


def test_its_figures_are_those_of_decide_and_it_makes_no_frame(monkeypatch):
    wanted = rule().decide(NEW)
    cases = NEW.to_dicts()
    rule().decide_one(CASE)
    monkeypatch.setattr("polars.DataFrame.__init__", None)
    found = [rule().decide_one(case) for case in cases]
    monkeypatch.undo()
    assert [x.action for x in found] == wanted.action.to_list()
    assert [x.expected_gain for x in found] == pytest.approx(wanted.expected_gain.to_list())
    assert found[3].probabilities == pytest.approx(wanted.probabilities.row(3, named=True))
    with pytest.raises(AttributeError):
        found[0].action = "approve"
    assert pickle.loads(pickle.dumps(rule())).decide_one(CASE) == found[0]


def test_values_as_programs_hold_them():
    wanted = rule().decide_one(CASE | {"debt": None})
    shouted = {name.upper(): value.upper() if isinstance(value, str) else value for name, value in CASE.items()}
    for gap in (np.nan, pd.NA, "N/A"):
        assert rule().decide_one(CASE | {"debt": gap, "amount": np.int64(CASE["amount"])}) == wanted
    assert rule().decide_one(shouted) == rule().decide_one(FRAME.iloc[0]) == rule().decide_one(CASE)


@pytest.mark.parametrize(
    ("case", "words"),
    [
        (CASE | {"debt": "much"}, '"debt": the value is not a number'),
        (CASE | {"amount": 1e12}, "too far from the usual"),
        ({"amount": 5}, "needs a field"),
        ([CASE], "For many, use decide"),
    ],
)
def test_a_fault_is_an_error_or_gets_the_action_for_it(case, words):
    with pytest.raises(gw.InputError, match=words):
        rule().decide_one(case)
    if len(case) > 1:
        found = rule().decide_one(case, otherwise="decline")
        assert (found.action, bool(found.problem)) == ("decline", True)


def test_pandas_keeps_its_index():
    found = rule().decide(FRAME, reasons=1).to_pandas()
    assert found.index.equals(FRAME.index)
    assert found["action"].tolist() == rule().decide(NEW).action.to_list()
    assert gw.decide({"bad": FRAME["risk"]}, loan_gains(), cases=FRAME).to_pandas().index.equals(FRAME.index)
    assert rule().explain(FRAME, id="L7").expected_gain == pytest.approx(found.loc["L7", "expected_gain"])
    with pytest.raises(gw.InputError, match="no case is known"):
        rule().explain(FRAME, id="L777")


def test_a_model_in_place_of_its_outputs():
    model = LogisticRegression()
    attempts = [lambda: gw.decide(model, loan_gains()), lambda: gw.fit(model, truth="outcome", gains=loan_gains())]
    attempts += [
        lambda x=x: gw.fit(loans(), truth="outcome", gains=loan_gains(), **{x: model}) for x in ("model", "probability")
    ]
    for attempt in attempts:
        with pytest.raises(gw.InputError, match="probability="):
            attempt()
