"""Which side holds the classes, and what a cell may hold."""

from fractions import Fraction

import pytest

import gainwise as gw
from gainwise._api.gains import table_of
from gainwise._data import cells
from gainwise._data.grids import read_gain_table, read_outcomes, read_probability_table
from gainwise._data.options import ReadOptions
from tests.support import without_warnings
from tests.tables.forms import saved, workbook

BY_ROW = {"a": {"a": 2, "b": -1}, "b": {"a": -9, "b": 1}}
BY_COLUMN = {"a": {"a": 2, "b": -9}, "b": {"a": -1, "b": 1}}
SQUARE = "{},a,b\na,2,-1\nb,-9,1\n"


@pytest.mark.parametrize("corner", ["true class", "TRUE", "Class", " actual ", "state", "true_class"])
def test_a_class_corner(tmp_path, corner):
    assert gw.read_gains(saved(tmp_path, SQUARE.format(corner))).to_dict() == BY_ROW


@pytest.mark.parametrize("corner", ["action", "Assigned", "predicted", "decision"])
def test_an_action_corner(tmp_path, corner):
    assert gw.read_gains(saved(tmp_path, SQUARE.format(corner))).to_dict() == BY_COLUMN


@pytest.mark.parametrize("classes", [["good", "bad"], ["BAD"], ["good", "bad", "NA", "typo"]])
@pytest.mark.parametrize("text", [",lend,stop\ngood,1,0\nbad,-5,0\n", "x,good,bad\nlend,1,-5\nstop,0,0\n"])
def test_another_corner_follows_the_data(tmp_path, text, classes):
    expected = {"good": {"lend": 1, "stop": 0}, "bad": {"lend": -5, "stop": 0}}
    assert gw.read_gains(saved(tmp_path, text), classes=classes).to_dict() == expected


@pytest.mark.parametrize("classes", [["a", "b"], ["a"], None])
def test_when_both_sides_match_only_a_symmetric_table_is_read(tmp_path, classes):
    with pytest.raises(gw.InputError, match='Type "true class" in the corner'):
        gw.read_gains(saved(tmp_path, SQUARE.format("")), classes=classes)
    # Equal across the diagonal by position, but not by name.
    with pytest.raises(gw.InputError, match="corner"):
        gw.read_gains(saved(tmp_path, ",b,a\na,-1,2\nb,2,-9\n"), classes=classes)
    assert gw.read_gains(saved(tmp_path, ",b,a\na,-1,2\nb,3,-1.0\n"), classes=classes).classes == ("a", "b")


def test_a_side_with_a_further_action_is_not_the_classes(tmp_path):
    path = saved(tmp_path, ",a,b\na,0,4\nb,1,0\nrefer,.25,.25\n")
    assert gw.read_gains(path, losses=True, classes=["a", "b"]).actions == ("a", "b", "refer")
    with pytest.raises(gw.InputError, match="neither its rows"):
        gw.read_gains(path, classes=["x", "y"])


@pytest.mark.parametrize(
    ("separator", "cell", "meant"),
    [
        (",", "1/6", "1/6"),
        (",", "(40)", "-40"),
        (",", "(40) * x", "40 * x"),
        (",", "=0.2*x", "0.2 * x"),
        (",", '"2% * x2 - $1,000.50"', "0.02 * x2 - 1000.5"),
        (",", "min(x, 100)", "min(x, 100)"),
        (",", "max(0,5*x)", "max(0, 5 * x)"),
        (";", "1.5e3 * `a 1,5`", "1500 * `a 1,5`"),
        (";", "0,2 * x - 1.000", "0.2 * x - 1000"),
        (";", "min(0,2 * x; 1,5)", "min(0.2 * x, 1.5)"),
        (";", "'-0,6 * x", "-0.6 * x"),
    ],
)
def test_cells(tmp_path, separator, cell, meant):
    text = "class,go,stop\na,{},0\nb,-1,0\n".replace(",", separator).format(cell)
    with without_warnings():
        expected = gw.Gains({"a": {"go": meant, "stop": 0}, "b": {"go": -1, "stop": 0}})
        assert gw.read_gains(saved(tmp_path, text)) == expected


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("a;;0\nb;-1;0", 'class "a", action "go": the cell is empty'),
        ("a;1\nb;-1;0", 'action "stop": the cell is empty'),
        ("a;n/a;0\nb;-1;0", 'row 2: "n/a" is not a number'),
        ("a;2024-01-06;0\nb;-1;0", "is a date"),
        ("a;06-Jan;0\nb;-1;0", "is a date"),
        ("a;1.000;0\nb;-1;0", "--decimal"),
        ("a;0,5;0\nb;-1.5;0", "row 3.*another decimal mark"),
        ("a;min(0,5, x);0\nb;-1;0", "semicolons"),
        ("a;1;0\na;-1;0", 'two rows are named "a"'),
        ("a;1;0\n;-1;0", "row 3: the first cell is empty"),
        ("a;1;0;7\nb;-1;0", "column with no name"),
        ("", "needs a row of names"),
    ],
)
def test_a_doubtful_cell_is_refused(tmp_path, body, message):
    with pytest.raises(gw.InputError, match=message):
        gw.read_gains(saved(tmp_path, f"class;go;stop\n{body}\n"))


def test_formulas_may_keep_a_point_where_a_spreadsheet_wrote_commas(tmp_path):
    gains = gw.read_gains(saved(tmp_path, "class;go;stop\na;0.2 * x;0,5\nb;-1.000;0\n"))
    assert gains.to_dict() == {"a": {"go": "0.2 * x", "stop": 0.5}, "b": {"go": -1000, "stop": 0}}
    with pytest.raises(gw.InputError, match="--decimal"):
        gw.read_gains(saved(tmp_path, "class;go;stop\na;0.2 * x;0\nb;-1.000;0\n"))


@pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")
def test_the_names_may_be_in_any_column_beside_remarks(tmp_path):
    assert gw.read_gains(saved(tmp_path, "a,b,true class,Notes\n2,-1,a,checked\n-9,1,b,\n")).to_dict() == BY_ROW


def test_options_for_the_cases_do_not_upset_the_gain_table(tmp_path):
    options = ReadOptions(sheet="Cases", separator=";", header_row=4, decimal=",", encoding="cp1250")
    table = read_gain_table(saved(tmp_path, "class,é,b\na,0.5,0\nb,-1,0\n"), losses=False, options=options)
    assert (table.actions, table.cells[0][0]) == (("é", "b"), Fraction(1, 2))


def test_a_gain_table_on_its_own_sheet(tmp_path):
    gains = [["class", "a", "b"], ["a", 2, -1], ["b", -9, 1]]
    path = workbook(tmp_path, {"Cases": [["x", "y"], [1, 2]], "Gains": gains})
    assert gw.read_gains(path, sheet="Gains").to_dict() == gw.read_gains(f"{path}#Gains").to_dict() == BY_ROW


@pytest.mark.parametrize(
    "text",
    [
        "P,1,2\na,1/6,1/3\nb,25%,.25\n",
        "P,a,b\n1,1/6,1/4\n2,1/3,1/4\n",
        "Joint\nP,1,2,Total\na,1/6,1/3,1/2\nb,1/4,1/4,1/2\nTotal,5/12,7/12,1\n",
        "P,a,b,Total\n1,1/6,1/4,5/12\n2,1/3,1/4,7/12\nTotal,1/2,1/2,1\n",
    ],
)
def test_probability_tables_transposed_or_with_totals(tmp_path, text):
    found = read_probability_table(saved(tmp_path, text), table_of(gw.Gains(BY_ROW)))
    assert found == {"a": {"1": Fraction(1, 6), "2": Fraction(1, 3)}, "b": {"1": Fraction(1, 4), "2": Fraction(1, 4)}}


def test_outcomes_need_their_columns_and_numbers(tmp_path):
    assert read_outcomes(saved(tmp_path, "Probability,note,action,gain\n1/3,x,Go,1\n2/3,,go,2\n")) == [
        ("Go", 1, Fraction(1, 3)),
        ("Go", 2, Fraction(2, 3)),
    ]
    with pytest.raises(gw.InputError, match='no column "probability"'):
        read_outcomes(saved(tmp_path, "action,gain,p\ngo,1,1\n"))
    with pytest.raises(gw.InputError, match='column "gain", row 2: "lots" is not a number'):
        read_outcomes(saved(tmp_path, "action,gain,probability\ngo,lots,1\n"))


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(gw.InputError, match="at most 500 classes"):
        gw.read_gains(saved(tmp_path, "class,a,b\n" + "".join(f"c{row},1,0\n" for row in range(501))))
    monkeypatch.setattr(cells, "MAX_TABLE_CELLS", 8)
    with pytest.raises(gw.InputError, match="more than 8 cells"):
        gw.read_gains(saved(tmp_path, SQUARE.format("class")))


def test_the_names_may_come_after_formulas(tmp_path):
    moved = gw.read_gains(saved(tmp_path, "go,stop,true class\n0.2 * x - 1,0,a\n-0.6 * x,0,b\n")).to_dict()
    assert moved == gw.read_gains(saved(tmp_path, "true class,go,stop\na,0.2 * x - 1,0\nb,-0.6 * x,0\n")).to_dict()
