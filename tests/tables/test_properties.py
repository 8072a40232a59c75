"""Whatever a file holds, reading it gives a result or an InputError; and what was written is what is read."""

import contextlib
import csv
import io
import warnings
from unittest import mock

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gainwise as gw
from gainwise._api.gains import table_of
from gainwise._data import files
from gainwise._data.cases import Cases
from gainwise._data.grids import read_outcomes, read_probability_table
from gainwise._data.options import ReadOptions
from gainwise._data.retyping import passed_through
from gainwise._data.table import open_table
from tests.tables.forms import FORMS, text_of

PIECES = [
    *',,;\t\n\n\r""\' .-+()%$€=`/*\0é',
    *("1", "0", "234", "1,5", "1.234", "1e400", "NA", "true", "a", "b", "min(", "31/01/2024", "2024-01-31", "10:30"),
    *("Total", "sep=;\n", '{"a":', "}", "[", "\ufeff", "9" * 30, "^a$"),
]
scraps = st.lists(st.sampled_from(PIECES), max_size=4).map("".join)
starts = st.sampled_from(["", "class,a,b\na,", "action;gain;probability\n", "x\n", '{"a":1}\n'])
TABLE = table_of(gw.Gains({"a": {"a": 1, "b": 0}, "b": {"a": 0, "b": 1}}))
ROWS = [["class", "a", "b"], ["a", "1.5", "0"], ["b", "-2", "1"]]


def read_every_way(content):
    def cases():
        table = open_table(io.BytesIO(content))
        for chunk in table.chunks():
            passed_through(chunk)
            for name in table.columns[:3]:
                for read in (Cases.kind, Cases.numbers, Cases.times, Cases.booleans):
                    with contextlib.suppress(gw.InputError):
                        read(chunk, name)
        return table.read()

    readers = [
        cases,
        lambda: gw.read_cases(io.BytesIO(content)),
        lambda: gw.read_gains(io.BytesIO(content), classes=["a"]),
        lambda: read_probability_table(io.BytesIO(content), TABLE),
        lambda: read_outcomes(io.BytesIO(content)),
    ]
    for read in readers:
        with warnings.catch_warnings(action="ignore", category=gw.GainwiseWarning), contextlib.suppress(gw.InputError):
            assert read() is not None


@given(starts, st.lists(scraps, max_size=8), st.sampled_from(["utf-8", "utf-8", "utf-16", "cp1252"]))
def test_any_text(start, pieces, encoding):
    read_every_way((start + "".join(pieces)).encode(encoding, "replace"))


@settings(max_examples=40)
@given(st.lists(scraps, min_size=4, max_size=4), st.sampled_from(",;"))
def test_any_cells(cells, separator):
    read_every_way(text_of([ROWS[0], ["a", *cells[:2]], ["b", *cells[2:]]], separator).encode())


@pytest.fixture(scope="module", params=["xlsx", "Parquet", "JSON Lines", "gzipped", "UTF-16"])
def whole_file(request, tmp_path_factory):
    return FORMS[request.param](ROWS, tmp_path_factory.mktemp("form")).read_bytes()


@settings(max_examples=20)
@given(where=st.floats(0, 1), lost=st.integers(0, 9), added=st.binary(max_size=3))
def test_any_damage(whole_file, where, lost, added):
    at = int(where * len(whole_file))
    read_every_way(whole_file[:at] + added + whole_file[at + lost :])


@given(
    st.lists(st.tuples(scraps, scraps), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([1, 20, 2**20]),
)
def test_cells_written_by_the_csv_module_come_back_at_any_block_size(pairs, separator, end, block):
    rows = [(f"k{number}", *(cell.replace("'", "") for cell in pair)) for number, pair in enumerate(pairs)]
    lines = [text_of([row], separator, "\r\n", csv.QUOTE_MINIMAL)[:-2] + end for row in [("k", "x", "y"), *rows]]
    with mock.patch.object(files, "BLOCK_BYTES", block):
        cases = open_table(io.BytesIO("".join(lines).encode()), ReadOptions(separator=separator)).read()
    assert cases.frame.with_columns(pl.all().fill_null("")).rows() == rows
    assert cases.row_number(len(rows) - 1) == len(rows) + 1
