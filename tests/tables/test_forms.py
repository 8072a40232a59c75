"""Every form gives the same cases, gain table and probability table as the clean file."""

from fractions import Fraction

import pytest

import gainwise as gw
from gainwise._api.gains import table_of
from gainwise._data.grids import read_outcomes, read_probability_table
from gainwise._data.spellings import category_key
from gainwise._data.table import open_table
from tests.tables.forms import FORMS

each_form = pytest.mark.parametrize("save", FORMS.values(), ids=FORMS)
GAINS = {"sûr": {"lend": 1200.5, "stop": 0, "ask": 700.25}, "bad": {"lend": -6000, "stop": 0.125, "ask": -40}}


def lowered(table):
    return {row.lower(): {column.lower(): value for column, value in cells.items()} for row, cells in table.items()}


@each_form
def test_cases(save, tmp_path):
    rows = [
        ["town", "amount", "change", "outcome"],
        ["Zürich", "1234567.5", "-0.25", "good"],
        ["Köln", "1500", "1.125", "bad"],
        ["Zürich", "0.000000000012", "-2500", "good"],
    ]
    cases = open_table(save(rows, tmp_path)).read()
    towns = cases.distinct("town")
    assert [name.lower() for name in cases.columns] == rows[0]
    assert [cases.kind(name) for name in rows[0]] == ["text", "number", "number", "text"]
    assert [category_key(towns.spellings[code]) for code in towns.codes] == ["zürich", "köln", "zürich"]
    assert cases.numbers("amount").tolist() == [1234567.5, 1500, 1.2e-11]
    assert cases.numbers("change").tolist() == [-0.25, 1.125, -2500]


@each_form
@pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")
def test_gain_table(save, tmp_path):
    rows = [["true class", "lend", "stop", "ask"], *([name, *map(str, row.values())] for name, row in GAINS.items())]
    assert lowered(gw.read_gains(save(rows, tmp_path)).to_dict()) == GAINS


@each_form
def test_probability_table(save, tmp_path):
    rows = [["class", "low", "mid", "high"], ["sûr", "0.12", "0.18", "1200"], ["bad", "0.2", "0.125", "0"]]
    found = read_probability_table(save(rows, tmp_path), table_of(gw.Gains(GAINS)))
    assert lowered(found) == {
        "sûr": {"low": Fraction(3, 25), "mid": Fraction(9, 50), "high": 1200},
        "bad": {"low": Fraction(1, 5), "mid": Fraction(1, 8), "high": 0},
    }


@each_form
def test_outcomes(save, tmp_path):
    rows = [["action", "gain", "probability"], ["go", "-1500.5", "0.1"], ["go", "3", "0.9"], ["stay", "0", "1"]]
    found = [(action.lower(), *numbers) for action, *numbers in read_outcomes(save(rows, tmp_path))]
    assert found == [("go", -1500.5, Fraction(1, 10)), ("go", 3, Fraction(9, 10)), ("stay", 0, 1)]
