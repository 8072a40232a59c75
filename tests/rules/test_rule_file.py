import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gainwise as gw
from gainwise import Rule
from gainwise._export.storage import rule_file
from tests.support import loan_gains, loans

FIXTURES = Path(__file__).parent.parent / "fixtures" / "format-1"
SAVED = sorted(FIXTURES.glob("*.rule.json"))
CASES = FIXTURES / "cases.csv"


@pytest.mark.parametrize("model", ["naive", "table", "additive", "boosted", "auto"])
def test_saving_and_loading_keeps_every_decision_and_figure(model, tmp_path):
    gains = gw.Gains.from_losses({"bad": {True: "amount / 3", False: 0}, "good": {True: "-1/6 * amount", False: 0.1}})
    rule = gw.fit(loans(), truth="outcome", gains=gains, model=model, ignore="risk", prior={"bad": 0.2})
    rule.save(tmp_path / "rule.json")
    loaded, new = gw.load(tmp_path / "rule.json"), loans(seed=1)
    assert loaded.decide(new).to_frame().equals(rule.decide(new).to_frame())
    assert (loaded.to_dict(), loaded.gains) == (rule.to_dict(), gains)


@pytest.mark.parametrize("name", ["table", "trees", "randomised", "minimax", "bands"])
def test_files_of_format_1_open_whole(name, tmp_path):
    """These files were saved by the first release. Never regenerate them."""
    path = FIXTURES / f"{name}.rule.json"
    rule, expected = gw.load(path), json.loads((FIXTURES / "decisions.json").read_text())[name]
    found = rule.decide(CASES)
    assert found.action.to_list() == expected["action"]
    np.testing.assert_allclose(found.expected_gain, expected["expected_gain"], rtol=1e-9)
    rule.save(tmp_path / "again.json")
    assert gw.load(tmp_path / "again.json").to_dict() == rule.to_dict()
    assert gw.load(tmp_path / "again.json").decide(CASES).to_dict() == found.to_dict()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"version":1', '"version":99,"novelty":1', 1), "newer gainwise"),
        (lambda text: text.replace('"bands"', '"extra":1,"bands"'), "unknown field `extra`"),
        (lambda text: text.replace('"intercept":[', '"intercept":[0,'), "differ in their classes"),
        (lambda _: "a,b\n1,2\n", "not a gainwise rule file"),
        (lambda _: '{"a": 1}', "not a gainwise rule file"),
        (lambda _: '{"a":' * 100_000, "nests more than"),
        (lambda _: "", "not a gainwise rule file"),
    ],
)
def test_a_damaged_or_newer_file_gets_a_clear_error(change, message, tmp_path):
    (tmp_path / "rule.json").write_text(change((FIXTURES / "table.rule.json").read_text()))
    with pytest.raises(gw.InputError, match=f"rule.json.*{message}"):
        gw.load(tmp_path / "rule.json")


def test_an_oversize_file_is_refused(monkeypatch):
    monkeypatch.setattr(rule_file, "MAX_RULE_FILE_BYTES", 100)
    with pytest.raises(gw.InputError, match="at most"):
        gw.load(FIXTURES / "table.rule.json")


def test_brackets_in_labels_are_not_nesting(tmp_path):
    name = '\\"' + "[" * 50
    gw.fit(loans().rename({"debt": name}), truth="outcome", gains=loan_gains(), model="naive", folds=0).save(
        tmp_path / "r"
    )
    assert name in gw.load(tmp_path / "r").columns


ODD_VALUES = [None, True, -1, 0, 1, 7, 2**40, 2**70, 0.5, 1e308, "", "x", "1/0", [], [[]], [0], {}]


@settings(max_examples=400)
@given(st.data())
def test_any_change_to_a_file_gives_a_working_rule_or_an_input_error(data):
    content = node = json.loads(data.draw(st.sampled_from(SAVED)).read_text())
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (node[key] and isinstance(node[key], dict | list)) or data.draw(st.integers(0, 7)) == 7:
            break
        node = node[key]
    if data.draw(st.booleans()):
        node[key] = data.draw(st.sampled_from(ODD_VALUES))
    else:
        del node[key]
    try:
        rule = Rule(rule_file.decode_rule(json.dumps(content).encode(), "rule.json"))
        found = rule.decide(CASES)
    except gw.InputError:
        return
    assert np.isfinite(found.expected_gain.to_numpy()).all()
    assert str(rule)
    assert json.dumps(rule.to_dict(), allow_nan=False)
