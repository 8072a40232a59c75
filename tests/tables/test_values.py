"""Types, numbers and dates are judged on the whole file, however it is cut into chunks."""

from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from gainwise._data.cases import Cases
from gainwise._data.options import ReadOptions
from gainwise._data.table import open_table
from tests.internals import collecting
from tests.support import refused
from tests.tables.forms import saved, text_of, workbook

pytestmark = pytest.mark.usefixtures("small_blocks")


def column(folder, values, separator=",", **options):
    rows = [["name", "x"], *(["case", value] for value in values)]
    return open_table(saved(folder, text_of(rows, separator)), ReadOptions(**options))


def by_chunk(table, read=Cases.numbers):
    return [value for cases in table.chunks() for value in read(cases, "x")]


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["1"] * 50 + ["2.5"], "number"),
        ([""] * 50 + ["2"], "number"),
        (["1", "NA", "n/a", "?", "NULL", "-", "NaN", "#N/A", " ", "2"], "number"),
        ([*map(str, range(40)), "five"], "number"),
        ([*map(str, range(20)), *["unknown"] * 10], "number"),
        (["0", "1", "2", "3+"] * 10, "number"),
        (["<25", "25-40", ">40"] * 10, "text"),
        (["<=50K", ">50K"] * 10, "text"),
        (["10001"] * 200 + ["00501"], "text"),
        (["12345678901234567890", "12345678901234567891"], "text"),
        (["NA", "DE", "US"], "text"),
        (["TRUE", "false", "", "1"] * 5, "boolean"),
        (["yes", "no"], "text"),
        (["01/02/2024"] * 20, "time"),
        (["2024-01-31"] * 20 + ["NA"], "time"),
        (["1.2.3", "1.2.10"], "text"),
        (["", "NA"], "text"),
    ],
)
def test_kind_is_the_same_streamed_and_whole(tmp_path, values, kind):
    table = column(tmp_path, values)
    assert (table.kind("x"), table.read().kind("X")) == (kind, kind)


def test_a_stray_word_is_reported_with_its_row_and_its_cures_work(tmp_path):
    values = [*map(str, range(40)), "five", "-999.0"]
    with pytest.raises(gw.InputError, match=r'column "x", row 42: "five" is not a number.*--missing.*--as-text'):
        by_chunk(column(tmp_path, values))
    assert np.isnan(by_chunk(column(tmp_path, values, missing=["Five", "-999"]))).tolist() == [False] * 40 + [True] * 2
    assert column(tmp_path, values, as_text=["X"]).kind("x") == "text"


@pytest.mark.parametrize(
    ("doubtful", "last", "meant"),
    [("1.234", "2,5", 1234), ("1.234", "2.5", 1.234), ("1,234", "2,5", 1.234), ("1,234", "1,000,000", 1234)],
)
@pytest.mark.parametrize("separator", ",;")
def test_the_last_row_can_settle_the_decimal_mark(tmp_path, doubtful, last, meant, separator):
    assert by_chunk(column(tmp_path, [doubtful] * 90 + [last], separator))[:-1] == [meant] * 90


@pytest.mark.parametrize(("first", "later"), [("1.5", "2,5"), ("1,5", "2.5")])
def test_a_later_contradiction_is_an_error(tmp_path, first, later):
    table = column(tmp_path, [first] * 90 + [later] * 90, ";")
    for read in (lambda: by_chunk(table), lambda: table.read().numbers("x")):
        with pytest.raises(gw.InputError, match=f'row 92: "{later}" has another decimal mark'):
            read()


def test_a_doubtful_mark_is_settled_by_the_option_or_by_other_columns(tmp_path):
    with pytest.raises(gw.InputError, match=r'"1\.234".*--decimal'):
        by_chunk(column(tmp_path, ["1.234"], ";"))
    assert by_chunk(column(tmp_path, ["1.234"], ";", decimal="comma")) == [1234]
    assert by_chunk(open_table(saved(tmp_path, "x;y\n1.234;0,5\n"))) == [1234]
    assert by_chunk(column(tmp_path, ["1.234"])) == [1.234]
    with collecting() as notes:
        assert by_chunk(column(tmp_path, ["1,234"])) == [1234]
    assert "--decimal comma" in notes[0]


def test_one_column_of_decimal_commas(tmp_path):
    assert by_chunk(open_table(saved(tmp_path, "x\n0,5\n1,25\n"))) == [0.5, 1.25]


@pytest.mark.parametrize("text", ["1,23,4", "1 2", "(-5)", "5%%", "1e", "$", "1.2.3", "0x10", "1_000", "inf", "1e999"])
def test_what_only_resembles_a_number_is_refused(tmp_path, text):
    with pytest.raises(gw.InputError, match="row 3"):
        by_chunk(column(tmp_path, ["1", text]))


def test_units_get_a_note_and_mixed_currencies_are_refused(tmp_path):
    with collecting() as notes:
        column(tmp_path, [f"{size} kg" for size in range(20)]).read().kind("x")
    assert 'numbers in the unit "kg"' in notes[-1]
    with refused("currency", "mixes currencies"):
        by_chunk(column(tmp_path, ["$5", "€5"]))


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-31", "2024/1/31", "20240131", "31/01/2024", "1/31/2024", "31.01.2024", "31-01-2024", "1/31/24"),
        *("31 Jan 2024", "31-Jan-24", "31JAN2024", "January 31, 2024", "Wed, 31 Jan 2024", "Jan 31st 2024"),
    ],
)
def test_date_spellings(tmp_path, text):
    assert by_chunk(column(tmp_path, [text, "n/a"]), Cases.times) == [datetime(2024, 1, 31), None]


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-31 14:05:00", "2024-01-31T14:05:00Z", "2024-01-31T14:05:00.000", "2024-01-31T15:35+01:30"),
        *("2024-01-31 09:05:00-05", "1/31/2024 2:05 PM", "31.01.2024 14:05", "31/Jan/2024:14:05:00 +0000"),
    ],
)
def test_time_spellings(tmp_path, text):
    assert by_chunk(column(tmp_path, [text]), Cases.times) == [datetime(2024, 1, 31, 14, 5)]


def test_day_and_month_are_never_guessed(tmp_path):
    doubtful = ["01/02/2024"] * 90
    with pytest.raises(gw.InputError, match="--date-order dmy or --date-order mdy"):
        by_chunk(column(tmp_path, doubtful), Cases.times)
    with pytest.raises(gw.InputError, match="--date-order ymd"):
        by_chunk(column(tmp_path, ["24-01-31"]), Cases.times)
    assert by_chunk(column(tmp_path, doubtful, date_order="mdy"), Cases.times)[0] == datetime(2024, 1, 2)
    assert by_chunk(column(tmp_path, [*doubtful, "13/02/2024"]), Cases.times)[0] == datetime(2024, 2, 1)
    assert by_chunk(column(tmp_path, [*doubtful, "02/13/2024"]), Cases.times)[0] == datetime(2024, 1, 2)
    with pytest.raises(gw.InputError, match=r"row 93.*breaks the column's dmy order"):
        by_chunk(column(tmp_path, ["13/02/2024", *doubtful, "02/13/2024"]), Cases.times)
    with pytest.raises(gw.InputError, match=r"row 2.*is not a date"):
        by_chunk(column(tmp_path, ["2023-02-29"]), Cases.times)


def test_kept_rows_keep_their_numbers_and_conventions(tmp_path):
    table = open_table(saved(tmp_path, "y;x\n" + "a;1.234\n\n" * 40 + "b;2,5\n"))
    kept = Cases.joined([cases.take(np.array([0])) for cases in list(table.chunks())[:-1]])
    assert len(kept) > 2
    assert set(kept.numbers("x")) == {1234}
    lines = (tmp_path / "table.csv").read_text().splitlines()
    assert {lines[kept.row_number(row) - 1] for row in range(len(kept))} == {"a;1.234"}
    assert table.read().row_number(40) == 82


def test_read_cases_gives_each_column_its_type(tmp_path):
    text = "zip;n;x;ok;day;land;k\n00123;1;1,5;TRUE;31.01.2024;NA;1\n90210;NA;(2);false;01.02.2024;DE;2\n"
    frame = gw.read_cases(saved(tmp_path, text), as_text=["k"])
    assert frame.dtypes == [pl.String, pl.Int64, pl.Float64, pl.Boolean, pl.Date, pl.String, pl.Categorical]
    assert frame.rows() == [
        ("00123", 1, 1.5, True, date(2024, 1, 31), "NA", "1"),
        ("90210", None, -2, False, date(2024, 2, 1), "DE", "2"),
    ]


@pytest.mark.parametrize(("last", "meant"), [("2", 2), ("NA", None), ("(2.5)", -2.5), ('"3.5"', 3.5), ("", None)])
def test_read_cases_reads_a_late_spelling_in_a_column_of_floats(tmp_path, last, meant):
    frame = gw.read_cases(saved(tmp_path, "x;y\n" + "0.5;1.234\n" * 150 + f"{last};1.234\n"))
    assert frame.rows() == [(0.5, 1.234)] * 150 + [(meant, 1.234)]


def test_read_cases_reports_a_late_stray_word(tmp_path):
    with pytest.raises(gw.InputError, match='row 152: "five" is not a number'):
        gw.read_cases(saved(tmp_path, "x,y\n" + "0.5,a\n" * 150 + "five,b\n"))


def test_a_workbook_keeps_digits_codes_and_dates(tmp_path):
    rows = [["x", "code", "day", "ok", "mixed"], [1 / 3, "00123", date(2024, 1, 2), True, 1.234]]
    rows.append([1e-12, "7", date(2024, 2, 1), False, "n/a"])
    frame = gw.read_cases(workbook(tmp_path, {"Data": rows}))
    assert frame.rows() == [tuple(rows[1]), (*rows[2][:4], None)]


@pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")
def test_a_workbooks_other_columns_settle_a_doubtful_point(tmp_path):
    rows = [["amount", "share"], ["3.300", "0,25"], ["900", "0,5"]]
    assert gw.read_cases(workbook(tmp_path, {"Data": rows})).rows() == [(3300, 0.25), (900, 0.5)]
