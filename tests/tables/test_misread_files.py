"""Files that once gave plausible, wrong values. Each is synthetic, and written by the format's own library."""

import zipfile
from datetime import date, datetime, time, timedelta

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
import rdata
import xlsxwriter
from rdata.conversion import convert_python_to_r_data, convert_python_to_r_object
from rdata.conversion.to_r import build_r_list, build_r_object
from rdata.parser import RObjectType
from rdata.unparser import unparse_file

import gainwise as gw
from tests.support import loan_gains, loans, shared, without_warnings
from tests.tables.forms import saved, workbook


def r_file(folder, values, **attributes):
    """A data frame whose column x has these attributes."""
    data = convert_python_to_r_data(pd.DataFrame({"x": values}))
    column = data.object.value[0]
    tags = (build_r_object(RObjectType.SYM, value=convert_python_to_r_object(name).value[0]) for name in attributes)
    pairs = list(zip(tags, (convert_python_to_r_object(np.array(x)) for x in attributes.values()), strict=True))
    data.object.value[0] = build_r_object(
        column.info.type, value=column.value, attributes=build_r_list(pairs), is_object=True
    )
    unparse_file(folder / "cases.rds", data)
    return folder / "cases.rds"


def test_the_files_that_r_wrote():
    assert gw.read_cases(shared("faults/dates.rds"))["opened"][0] == date(1970, 1, 1) + timedelta(days=19716)
    assert gw.read_cases(shared("faults/integer64.rds"))["v"].to_list() == [5_000_000_000, -7, None, 0]
    assert gw.read_cases(shared("faults/declared-missing.rds"))["q"].to_list() == ["low", "mid", None, "high"]


@pytest.mark.parametrize(
    ("attributes", "wanted"),
    [
        ({"class": ["IDate", "Date"]}, date(1970, 4, 1)),
        ({"class": ["difftime"], "units": ["mins"]}, timedelta(minutes=90)),
        ({"class": ["haven_labelled_spss", "haven_labelled"], "na_range": [89.0, 99.0]}, None),
        ({"class": ["AsIs"]}, 90),
    ],
)
def test_other_r_classes(tmp_path, attributes, wanted):
    assert gw.read_cases(r_file(tmp_path, [90.0], **attributes))["x"][0] == wanted


def test_an_r_time_keeps_its_zone_and_an_unknown_class_is_refused(tmp_path):
    path = r_file(tmp_path, [0.0], **{"class": ["POSIXct", "POSIXt"], "tzone": ["Asia/Tokyo"]})
    assert gw.read_cases(path)["x"][0].isoformat() == "1970-01-01T09:00:00+09:00"
    with pytest.raises(gw.InputError, match='column "x": its R class "yearmon" cannot be read'):
        gw.read_cases(r_file(tmp_path, [2024.5], **{"class": ["yearmon"]}))


DAYS = (date(2024, 3, 1) - date(1960, 1, 1)).days


@pytest.mark.parametrize(
    ("form", "shown", "stored", "wanted"),
    [
        ("dta", "%tm", 770, date(2024, 3, 1)),
        ("dta", "%tdDD/NN/CCYY", DAYS, date(2024, 3, 1)),
        ("dta", "%tq", 257, date(2024, 4, 1)),
        ("dta", "%tw", 64 * 52 + 1, date(2024, 1, 8)),
        ("dta", "%tcHH:MM", DAYS * 86_400_000 + 60_000, datetime(2024, 3, 1, 0, 1)),
        ("xport", "MONYY7.", DAYS, date(2024, 3, 1)),
        ("xport", "YYQ6.", DAYS, date(2024, 3, 1)),
        ("xport", "DTDATE9.", DAYS * 86_400, datetime(2024, 3, 1)),
        ("xport", "TIME8.", 90, timedelta(seconds=90)),
        ("xport", "DOLLAR8.2", 90, 90),
        ("xport", "YEARGRP4.", 90, 90),
        ("sav", "MOYR8", (date(2024, 3, 1) - date(1582, 10, 14)).days * 86_400, datetime(2024, 3, 1)),
        ("sav", "QYR8", (date(2024, 4, 1) - date(1582, 10, 14)).days * 86_400, datetime(2024, 4, 1)),
    ],
)
def test_a_display_format_says_that_a_number_is_a_date(tmp_path, form, shown, stored, wanted):
    frame = pd.DataFrame({"x": [stored, np.nan], "y": 1.0})
    getattr(pyreadstat, f"write_{form}")(frame, tmp_path / "cases", variable_format={"x": shown})
    assert gw.read_cases(tmp_path / "cases")["x"].to_list() == [wanted, None]


@pytest.mark.parametrize(
    ("pattern", "written"), [("yy/MM/dd", "24/03/02"), ("dd MMM yyyy", "'02 Mar 2024'"), ("MM-dd-yyyy", "03-02-2024")]
)
def test_an_arff_date_follows_its_pattern(tmp_path, pattern, written):
    head = f'@relation r\n@attribute day date "{pattern}"\n@attribute x real\n@data\n'
    assert gw.read_cases(saved(tmp_path, f"{head}{written},1\n?,2\n"))["day"].to_list() == [date(2024, 3, 2), None]
    with pytest.raises(gw.InputError, match="row 5: cannot read"):
        gw.read_cases(saved(tmp_path, f"{head}soon,1\n"))


@pytest.mark.parametrize("form", ["sav", "dta"])
@pytest.mark.parametrize("most", [5, 12])
def test_value_labels_are_read_as_in_training(tmp_path, form, most):
    """A scale to 5 with three labels is fitted as categories, and one to 12 as numbers."""
    random = np.random.default_rng(0)
    scale = random.integers(1, most + 1, 900)
    frame = pd.DataFrame({"scale": scale, "outcome": np.where(random.random(900) < scale / (most + 3), "bad", "good")})

    def written(rows):
        labels = {"scale": {1: "low", 3: "middle", 5: "high"}}
        getattr(pyreadstat, f"write_{form}")(rows, tmp_path / "poll", variable_value_labels=labels)
        return tmp_path / "poll"

    rule = gw.fit(written(frame), truth="outcome", gains=loan_gains(), model="additive")
    whole = rule.decide(written(frame)).to_frame()
    for values in ([1], [1, 2, 4], [2], [1, 3, 5]):
        rows = [int(np.argmax(scale == value)) for value in values]
        assert rule.decide(written(frame.iloc[rows])).to_frame().equals(whole[rows])


@pytest.mark.parametrize("log", ["_delta_log/0.json", "metadata/v2.metadata.json", ".hoodie/hoodie.properties"])
@pytest.mark.parametrize("named", ["", "data", "data/*.parquet"])
def test_a_versioned_table_is_refused(tmp_path, log, named):
    for path in (tmp_path / log, tmp_path / "data/0.parquet"):
        path.parent.mkdir(exist_ok=True)
        loans(5).write_parquet(path)
    with pytest.raises(gw.InputError, match="also hold deleted rows"):
        gw.read_cases(tmp_path / named)


@pytest.mark.parametrize("writer", ["openpyxl", "xlsxwriter"])
def test_formulas_that_were_never_calculated_are_refused(tmp_path, writer):
    rows = [["a", "b"], [1, "=A2*2"], [2, "=A3*2"]]
    path = workbook(tmp_path, {"Cases": rows})
    if writer == "xlsxwriter":
        with xlsxwriter.Workbook(path) as book:
            sheet = book.add_worksheet()
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    with pytest.raises(gw.InputError, match="the one in B2 were never calculated"):
        gw.read_cases(path)


def test_calculated_formulas_are_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "cases.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["a", "b"])
        for row in (1, 2):
            sheet.write(row, 0, row - 1)
            sheet.write_formula(row, 1, f"=A{row + 1}*2", None, 2 * row - 2)
    assert gw.read_cases(tmp_path / "cases.xlsx").rows() == [(0, 0), (1, 2)]


def test_merged_cells_are_filled(tmp_path):
    book = openpyxl.Workbook()
    rows = [["Loans in March"], [], ["region", "x", "y"], ["north", 1, 2], [None, 3, None], ["south", 5, 6]]
    for row in rows:
        book.active.append([None, *row])
    for cells in ("B1:D1", "B4:B5", "C5:D5"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "cases.xlsx")
    with without_warnings():
        assert gw.read_cases(tmp_path / "cases.xlsx").rows() == [("north", 1, 2), ("north", 3, 3), ("south", 5, 6)]


def test_durations_and_times_of_day_are_no_dates(tmp_path):
    rows = [
        (1, timedelta(hours=30), time(9, 30), date(1931, 5, 4)),
        (2, timedelta(minutes=5), time(17), date(1948, 1, 2)),
    ]
    assert gw.read_cases(workbook(tmp_path, {"Cases": [["n", "waited", "at", "born"], *rows]})).rows() == rows


@pytest.mark.parametrize("error", ["#SPILL!", "#CALC!"])
def test_a_newer_error_is_missing(tmp_path, error):
    path = workbook(tmp_path, {"Cases": [["a", "b"], [1, "#REF!"], [2, 5]]})
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "new.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#REF!", error.encode()))
    with pytest.warns(gw.GainwiseWarning, match=f"{error} in B2"):
        assert gw.read_cases(tmp_path / "new.xlsx").rows() == [(1, None), (2, 5)]


@pytest.mark.parametrize(
    "first", [[["column", "meaning"], ["outcome", "How it ended"]], [["made by", "on"], ["IT", 1]]]
)
def test_cases_behind_a_data_dictionary_get_advice_on_the_sheet(tmp_path, first):
    cases = loans(50)
    path = workbook(tmp_path, {"About": first, "Cases": [cases.columns, *cases.rows()]})
    with pytest.raises(gw.InputError, match=r"another sheet \(Cases\), add --sheet") as caught:
        gw.fit(path, truth="outcome", gains=loan_gains())
    assert "header-row" not in str(caught.value)


def test_a_workbook_that_is_written_keeps_every_digit(cli, tmp_path):
    values = [0.1 + 0.2, 1 / 3, 1.2345678901234567e-7]
    pl.DataFrame({"p": values}).write_parquet("cases.parquet")
    saved(tmp_path, "true class,a,b\ngood,1,0\nbad,-1,0\n", "gains.csv")
    assert (
        cli("decide", "cases.parquet", "--probability", "bad=p", "--gains", "gains.csv", "-o", "out.xlsx").status == 0
    )
    assert [cell.value for cell in openpyxl.load_workbook("out.xlsx").active["A"][1:]] == values


@pytest.mark.parametrize(
    "text",
    [
        "name,n\nCAF\u00c9\u2019S,1\nMüller,2\nMöller,3\n",
        "@relation r\n@attribute name string\n@data\nCAF\u00c9\u2019S\nMüller\nMöller\n",
    ],
)
def test_windows_text_that_starts_like_utf_8(tmp_path, text):
    with pytest.warns(gw.GainwiseWarning, match="read as Windows-1252"):
        names = gw.read_cases(saved(tmp_path, text.encode("cp1252")))["name"].to_list()
    assert names == ["CAF\u00c9\u2019S", "Müller", "Möller"]


@pytest.mark.parametrize(("version", "kept"), [(5, 20_003), (5, 20_080), (8, 20_000)])
def test_a_transport_file_that_is_cut_short_is_refused(tmp_path, version, kept):
    frame = pd.DataFrame({"a": np.arange(3000.0), "b": "xyz"})
    pyreadstat.write_xport(frame, tmp_path / "whole.xpt", file_format_version=version)
    assert gw.read_cases(tmp_path / "whole.xpt").height == 3000
    with pytest.raises(gw.InputError, match="cut short"):
        gw.read_cases(saved(tmp_path, (tmp_path / "whole.xpt").read_bytes()[:kept]))


def test_an_spss_file_that_is_cut_short_is_refused(tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"a": np.arange(3000.0)}), tmp_path / "whole.sav")
    with pytest.raises(gw.InputError, match="Copy it again"):
        gw.read_cases(saved(tmp_path, (tmp_path / "whole.sav").read_bytes()[:9000]))


def test_a_column_that_stands_twice_with_the_same_values_is_one(tmp_path):
    assert gw.read_cases(saved(tmp_path, "a,b,a\n1,2,1\n3,4,3\n")).rows() == [(1, 2), (3, 4)]
    assert gw.read_cases(workbook(tmp_path, {"Cases": [["a", "b", "b"], [1, "x", "x"]]})).columns == ["a", "b"]
    assert gw.read_cases(pd.DataFrame([[1, 1, 2]], columns=["a", "a", "b"])).rows() == [(1, 2)]


@pytest.mark.parametrize(
    ("form", "is_unit"), [("{:03}xx", False), ("1{:02}XX", False), ("0{:02}a", False), ("{}kg", True)]
)
def test_a_masked_code_is_no_number_with_a_unit(form, is_unit):
    cases = loans().with_columns(code=pl.Series([form.format(10 + n % 30) for n in range(600)]))
    notes = gw.fit(cases, truth="outcome", gains=loan_gains(), model="naive").notes
    assert any("in the unit" in note for note in notes) == is_unit


@pytest.mark.parametrize("name", ["cases.csv", "cases.jsonl", "cases.parquet", "cases.xlsx", "cases.sav", "cases.rds"])
def test_a_cases_action_does_not_depend_on_the_files_other_rows(tmp_path, name):
    """Alone, a row's code looks like a number, its flag has one value, and its empty cell makes an empty column."""
    random = np.random.default_rng(0)
    cases = (
        loans(900)
        .with_columns(
            branch=pl.when(pl.col("risk") > 0.5)
            .then(pl.lit("007"))
            .otherwise(pl.Series(random.choice(["12", "B2", "true"], 900))),
            debt=pl.when(pl.Series(random.random(900) > 0.2)).then("debt"),
        )
        .drop("risk")
    )
    writers = {
        "csv": pl.DataFrame.write_csv,
        "jsonl": pl.DataFrame.write_ndjson,
        "parquet": pl.DataFrame.write_parquet,
        "xlsx": lambda rows, path: workbook(tmp_path, {"Cases": [rows.columns, *rows.rows()]}, name),
        "sav": lambda rows, path: pyreadstat.write_sav(pd.DataFrame(rows.to_dict(as_series=False)), path),
        "rds": lambda rows, path: rdata.write_rds(
            path,
            pd.DataFrame(rows.to_dict(as_series=False)).astype({"branch": object, "region": object, "outcome": object}),
        ),
    }

    def written(rows):
        writers[name.partition(".")[2]](rows, tmp_path / name)
        return tmp_path / name

    rule = gw.fit(written(cases), truth="outcome", gains=loan_gains(), model="additive")
    whole = rule.decide(written(cases)).to_frame()
    for row in range(16):
        assert rule.decide(written(cases[row])).to_frame().equals(whole[row])
