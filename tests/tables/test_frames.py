"""Tables in memory."""

import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gainwise as gw
from gainwise._data.cases import Cases
from gainwise._data.frames import as_series
from gainwise._data.table import open_table


def spelled(cases, column):
    distinct = cases.distinct(column)
    assert len(set(distinct.spellings)) == len(distinct.spellings) == len(set(distinct.codes.tolist()))
    return [distinct.spellings[code] for code in distinct.codes]


@pytest.mark.parametrize(
    "source",
    [
        {"x": [1.5, None], "c": ["a", None]},
        {"x": np.array([1.5, np.nan], ">f8"), "c": np.array(["a", None], object)},
        {"x": (Decimal("1.5"), None), "c": ["a", float("nan")]},
        [{"x": 1.5, "c": "a"}, {}],
        pl.LazyFrame({"x": [1.5, None], "c": ["a", None]}),
        pd.DataFrame({"x": [1.5, None], "c": ["a", None]}, index=[7, 3]),
        pd.DataFrame({"x": pd.array([1.5, None], "Float32"), "c": pd.array(["a", None], "string[python]")}),
        pd.DataFrame({"x": pd.Series([1.5, pd.NA], dtype=object), "c": pd.Categorical(["a", None], ["z", "a"])}),
    ],
    ids=range(8),
)
def test_each_sort_of_table(source):
    before = repr(source)
    cases = open_table(source).read()
    assert (cases.kind("x"), cases.kind("c")) == ("number", "text")
    np.testing.assert_array_equal(cases.numbers("x"), [1.5, np.nan])
    assert spelled(cases, "c") == ["a", None]
    assert repr(source) == before


def test_pandas_types():
    days = pd.to_datetime(["2024-01-02", None])
    frame = pd.DataFrame(
        {
            0: pd.array([2**60 + 1, None], "Int64"),
            "ok": pd.array([True, None], "boolean"),
            "day": days,
            "zoned": days.tz_localize("Europe/Paris"),
            "plain day": [date(2024, 1, 2), None],
            "grade": pd.Categorical([3, None]),
            "band": pd.cut([1, np.nan], [0, 2]),
        }
    )
    cases = open_table(frame).read()
    assert [cases.kind(name) for name in frame] == ["number", "boolean", "time", "time", "time", "text", "text"]
    assert [spelled(cases, name)[0] for name in ("0", "grade", "band")] == [str(2**60 + 1), "3", "(0, 2]"]
    assert cases.times("zoned").to_list() == [datetime(2024, 1, 1, 23), None]
    assert cases.frame.row(1) == (None,) * 7


def test_pandas_without_pyarrow():
    script = """
import sys
sys.modules["pyarrow"] = None
import pandas as pd
from gainwise._data.table import as_frame
frame = pd.DataFrame({"s": ["a", None], "c": pd.Categorical(["b", None]), "n": pd.array([1, None], "Int8")})
assert as_frame(frame).rows() == [("a", "b", 1), (None, None, None)]
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"x": [1, 2], "y": [1]}, '"x" has 2 values, but "y" has 1'),
        ({"x": [1, "two"]}, 'row 1: "two" is text, but an earlier value is a number'),
        ([{"x": 1}, {"x": [2]}], "row 1: the value is a list"),
        (pl.DataFrame({"x": [{"a": 1}]}), "row 0: the value is a dict"),
        ({"x": np.zeros((2, 2))}, "shape"),
        ({"x": [1], "y": 2}, "a value per case"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "two columns"),
        (np.zeros((2, 2)), "no named columns"),
        (None, "no named columns"),
    ],
    ids=range(9),
)
def test_what_is_no_table_is_refused(source, message):
    with pytest.raises(gw.InputError, match=message):
        open_table(source).read().numbers("x")


def test_an_odd_column_matters_only_if_it_is_read():
    assert open_table({"x": [1, 2], "tags": [["a"], 5]}).read().numbers("x").tolist() == [1, 2]
    with pytest.raises(gw.InputError, match="row 1"):
        as_series([1, "a"], "truth")


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum, pl.Int16, pl.UInt64])
@pytest.mark.parametrize(("rows", "values"), [(5, 3), (9000, 3), (9000, 256), (9000, 5000)])
@pytest.mark.parametrize("gaps", [False, True])
def test_distinct_spellings_rebuild_the_column(dtype, rows, values, gaps):
    texts = [str(3 * value + 7) for value in np.random.default_rng(0).integers(0, values, rows)]
    texts[1], texts[3] = "20000", None if gaps else "7"
    dtype = pl.Enum(["unused", *set(texts) - {None}]) if dtype == pl.Enum else dtype
    assert spelled(Cases(pl.DataFrame({"x": texts}).cast(dtype), "cases"), "x") == texts


def test_numbers_are_read_alike_from_any_type():
    frame = pl.DataFrame({"small": pl.Series([0.7, 0.1], dtype=pl.Float32), "flag": ["true", "FALSE"], "bit": [1.0, 0]})
    cases = Cases(frame, "cases")
    assert cases.numbers("small").tolist() == [0.7, 0.1]
    assert cases.numbers("flag").tolist() == cases.booleans("bit").tolist() == [1, 0]
