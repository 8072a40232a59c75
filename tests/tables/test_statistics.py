"""The files of Weka, Stata, SPSS, SAS and R. Where another library writes or reads the format, it is the judge."""

import gzip
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import rdata
from scipy.io import arff

import gainwise as gw
from gainwise._data import statistics
from gainwise._data.table import open_table
from tests.internals import collecting
from tests.tables.forms import saved

HEAD = """% Synthetic
@RELATION 'some loans'

@attribute 'loan size' real  % in euros
@Attribute grade {1, 2, 'very bad'}
@attribute visits INTEGER
@data
"""


def test_arff_is_read_as_scipy_reads_it(tmp_path):
    path = saved(tmp_path, HEAD + "?,'very bad',0\n% a remark\n\n1.5,2,3\n-2e3,1,?\n", "loans.arff")
    theirs, about = arff.loadarff(path)
    ours = gw.read_cases(path)
    assert ours.columns == about.names()
    assert ours["grade"].to_list() == [grade.decode() for grade in theirs["grade"]]
    assert open_table(path).kind("grade") == "text"
    for name in ("loan size", "visits"):
        np.testing.assert_array_equal(ours[name].to_numpy(), theirs[name])


def test_sparse_arff_and_escapes(tmp_path, small_blocks):
    text = HEAD + "{0 1.5, 1 'it\\'s, 5%'}\r\n{2 ?}\r\n{}\r\n"
    rows = gw.read_cases(saved(tmp_path, gzip.compress(text.encode()))).rows()
    assert rows == [(1.5, "it's, 5%", 0), (0, "1", None), (0, "1", 0)]


@pytest.mark.parametrize("row", ["1,2", "1,very bad,3", "1,2,3,{0.5}", "{7 1}"])
def test_a_wrong_row_of_arff_is_named(tmp_path, row):
    with pytest.raises(gw.InputError, match="row 9: it does not hold one value for each of the 3"):
        gw.read_cases(saved(tmp_path, f"{HEAD}1,2,3\n{row}\n"))


@pytest.mark.parametrize("version", [114, 117, 118])
def test_stata_as_pandas_writes_it(tmp_path, monkeypatch, version):
    monkeypatch.setattr(statistics, "PART_CELLS", 16)
    frame = pd.DataFrame(
        {
            "ratio": np.array([np.nan, np.nan, 0.7, 2], dtype=np.float32),
            "town": ["Köln", "Ulm", "Ulm", "Bonn"],
            "day": pd.to_datetime(["2024-01-31"] * 4),
            "outcome": pd.Categorical(["good", "bad", None, "good"]),
        }
    )
    frame.to_stata(tmp_path / "loans.dta", version=version, write_index=False, convert_dates={"day": "td"})
    table = open_table(tmp_path / "loans.dta")
    assert [table.kind(name) for name in table.columns] == ["number", "text", "time", "text"]
    assert len(list(table.chunks())) > 1
    cases = table.read()
    assert cases.frame.select("town", "outcome").rows() == [
        ("Köln", "good"),
        ("Ulm", "bad"),
        ("Ulm", None),
        ("Bonn", "good"),
    ]
    np.testing.assert_array_equal(cases.numbers("ratio"), [np.nan, np.nan, 0.7, 2])


def test_statas_lettered_missing_codes(tmp_path):
    frame = pd.DataFrame({"age": [30, "a", 41], "sex": [1, 2, "b"]}, dtype=object)
    labels = {"age": {"a": "refused"}, "sex": {1: "male", 2: "female", "b": "not asked"}}
    missing = {"age": ["a"], "sex": ["b"]}
    pyreadstat.write_dta(frame, tmp_path / "poll.dta", variable_value_labels=labels, missing_user_values=missing)
    assert gw.read_cases(tmp_path / "poll.dta").rows() == [(30, "male"), (None, "female"), (41, None)]


@pytest.mark.parametrize("compress", [False, True])
def test_spss_value_labels_and_missing_codes(tmp_path, compress):
    frame = pd.DataFrame({"age": [30, 99, 41, 52, 85], "sex": [1, 2, 9, 1, 1]})
    labels = {"age": {85: "85 or older", 99: "refused"}, "sex": {1: "male", 2: "female", 9: "refused"}}
    missing = {"age": [{"lo": 97, "hi": 99}], "sex": [9]}
    path = tmp_path / "poll.sav"
    pyreadstat.write_sav(frame, path, compress=compress, variable_value_labels=labels, missing_ranges=missing)
    with collecting() as notes:
        assert gw.read_cases(path).rows() == [(30, "male"), (None, "female"), (41, None), (52, "male"), (85, "male")]
    assert "85 or older" in notes[0]


@pytest.mark.parametrize("form", ["xport", "por"])
def test_transport_files(tmp_path, form):
    getattr(pyreadstat, f"write_{form}")(pd.DataFrame({"X": [1.5, None], "Y": ["a", "b"]}), tmp_path / "cases")
    assert gw.read_cases(tmp_path / "cases").rows() == [(1.5, "a"), (None, "b")]


def test_r_data(tmp_path):
    frame = pd.DataFrame({"n": pd.array([1, None], dtype="Int32"), "grade": pd.Categorical(["2", "1"])})
    rdata.write_rds(tmp_path / "cases.rds", frame)
    rdata.write_rda(tmp_path / "cases.RData", {"cases": frame, "seed": 1})
    rdata.write_rda(tmp_path / "two.RData", {"train": frame, "test": frame})
    for name in ("cases.rds", "cases.RData"):
        assert gw.read_cases(tmp_path / name).rows() == [(1, "2"), (None, "1")]
        assert gw.read_cases(tmp_path / name)["grade"].dtype == pl.Enum
    with pytest.raises(gw.InputError, match="holds 2 data frames"):
        gw.read_cases(tmp_path / "two.RData")


def test_a_damaged_file_and_an_absent_extra_are_explained(tmp_path, monkeypatch):
    pd.DataFrame({"x": np.arange(500.0)}).to_stata(tmp_path / "cases.dta", version=118)
    with pytest.raises(gw.InputError, match=r"cut\.dta cannot be read"):
        gw.read_cases(saved(tmp_path, (tmp_path / "cases.dta").read_bytes()[:3000], "cut.dta"))
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(gw.InputError, match=r"gainwise\[stats\]"):
        gw.read_cases(tmp_path / "cases.dta")
