"""Finding the table in a file, and refusing one that cannot be read safely."""

import gzip
import io
import sys

import polars as pl
import pytest

import gainwise as gw
from gainwise._data.options import ReadOptions
from gainwise._data.table import open_table
from tests.internals import collecting, read_in_blocks
from tests.tables.forms import saved, workbook


def rows_of(source, **options):
    return open_table(source, ReadOptions(**options)).read().frame.rows()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        ("a,b\n1,2\n1,2,3\n4,5\n", "row 3: it has 3 fields, and the header 2"),
        ("a,b\nr1,1,2\nr2,3,4\n", "row 2: it has 3 fields, and the header 2"),
        ("a,b,c\n1,2,3\n1,2\n4,5,6\n", "row 3: it has 2 fields"),
        ('a,b\n1,2\n3,"x\n4,5\n', "row 3: a value starts with a quote"),
        ('a,b\n1,2\n3,"x\n4,"y"\n5,6\n', "row 3: a value starts with a quote"),
        ("a,b,a\n1,2,3\n", 'two columns are named "a"'),
        (b"\xef\xbb\xbfa,b\n\xc3\xa9,1\n\xe9,2\n", "row 3: the text is not UTF-8"),
        ("name,size\nAnn,1\n".encode("utf-16-le"), "--encoding utf-16-le"),
        (gzip.compress(b"a,b\n1,2\n" * 99, mtime=0)[:-12], "damaged or cut short"),
        (b"PAR1\0\0\0\0", "cannot be read as Parquet"),
        (b"PK\x03\x04 and no more", "cannot be read as a workbook"),
        (b"%PDF-1.7", "is not a table"),
        ('[{"a": 1}]', "JSON Lines"),
        ('{"a": 1}\n\n{"a": \n', "row 3 is not a JSON object"),
        ('{"a": 1}\n5\n', "row 2 is not a JSON object"),
        ('{"a": ' + "[" * 5000 + "]" * 5000 + "}", "nest more than"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(gw.InputError, match=message):
        rows_of(saved(tmp_path, content))


def test_a_wrong_path_suggests_the_right_one(tmp_path):
    saved(tmp_path, "a\n1\n", "loans.csv")
    with pytest.raises(gw.InputError, match=r'no such file. Did you mean "loans\.csv"'):
        open_table(tmp_path / "loan.csv")


@pytest.mark.parametrize(
    ("content", "columns", "rows"),
    [
        ('a,b\n5" nail,x\n"two\nlines",y\n', ["a", "b"], [('5" nail', "x"), ("two\nlines", "y")]),
        (",a\n0,x\n1,y\n", ["unnamed_1", "a"], [("0", "x"), ("1", "y")]),
        ("a,,c\n1,2,3\n4,5,6\n", ["a", "unnamed_2", "c"], [("1", "2", "3"), ("4", "5", "6")]),
        ("a,b\n1,2,\n3,4,\n", ["a", "b"], [("1", "2"), ("3", "4")]),
        ("a,b,\n1,2\n", ["a", "b"], [("1", "2")]),
        ("a,b\n", ["a", "b"], []),
        ("a\n1\n\n2\n\n", ["a"], [("1",), (None,), ("2",)]),
        ("Scores\n\na\n1\n2\n", ["a"], [("1",), ("2",)]),
        ("Who,,What,\na,b,c,d\n1,2,3,4\n", list("abcd"), [tuple("1234")]),
        ("a,b\nx,1\ny,2\nTotal,3\n", ["a", "b"], [("x", "1"), ("y", "2")]),
        ("a,b\nx,1\ny,2\ntotal,7\n", ["a", "b"], [("x", "1"), ("y", "2"), ("total", "7")]),
        ("a,b\nx^,1\n", ["a", "b"], [("x^", "1")]),
    ],
)
@pytest.mark.parametrize("block", [1, 2**20])
def test_layouts(tmp_path, monkeypatch, block, content, columns, rows):
    read_in_blocks(monkeypatch, block)
    frame = open_table(saved(tmp_path, content)).read().frame
    assert (frame.columns, frame.rows()) == (columns, rows)


def test_options_settle_the_header_the_separator_and_the_encoding(tmp_path):
    path = saved(tmp_path, "by:Ann\nname:x\nŁódź:1\n".encode("cp1250"))
    assert rows_of(path, header_row=2, separator=":", encoding="cp1250") == [("Łódź", "1")]


@pytest.mark.parametrize("option", ["separator", "decimal", "date_order", "encoding", "header_row", "sheet", "as_text"])
def test_a_wrong_option_is_refused(tmp_path, option):
    with pytest.raises(gw.InputError, match=f"nonsense|--{option}"):
        rows_of(saved(tmp_path, "a,b\n1,2\n"), **{option: "nonsense"})


def test_sheets(tmp_path):
    path = workbook(tmp_path, {"2023": [["a", "b"], [1, 2]], "Later": [["a", "b"], [3, "#DIV/0!"]]})
    with collecting() as notes:
        assert rows_of(path) == [(1, 2)]
    assert "--sheet" in notes[0]
    with collecting() as notes:
        assert rows_of(path, sheet="later") == rows_of(f"{path}#Later") == [(3, None)]
    assert "#DIV/0! in B2" in notes[0]
    with pytest.raises(gw.InputError, match="Its sheets are 2023, Later"):
        rows_of(path, sheet="2025")


def test_json_lines_find_late_keys_and_widen_types(tmp_path, small_blocks):
    table = open_table(saved(tmp_path, '{"a": 1, "b": 1}\n' * 20 + '\n{"a": 2.5, "b": "x", "c": NaN, "d": true}'))
    chunks = list(table.chunks())
    assert len(chunks) > 1
    assert len({tuple(cases.frame.dtypes) for cases in chunks}) == 1
    assert table.read().frame[[0, -1]].rows() == [(1.0, "1", None, None), (2.5, "x", None, True)]
    assert table.read().row_number(20) == 22


def test_partition_folders_become_a_column(tmp_path):
    for code in ("007", "010"):
        (tmp_path / f"data/branch={code}").mkdir(parents=True)
        pl.DataFrame({"x": [1]}).write_parquet(tmp_path / f"data/branch={code}/0.parquet")
    assert rows_of(tmp_path / "data") == [(1, "007"), (1, "010")]


def test_standard_input_streams_and_can_be_read_twice(monkeypatch, small_blocks):
    content = gzip.compress(b"a,b\n" + b"1,2\n" * 100)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    table = open_table("-")
    for _ in range(2):
        chunks = list(table.chunks(["B"]))
        assert max(map(len, chunks)) < 20
        assert chunks[-1].start + len(chunks[-1]) == 100


@pytest.mark.parametrize("encoding", ["cp1251", "shift_jis", "utf-16-le", "utf-32"])
def test_a_named_encoding(tmp_path, small_blocks, encoding):
    text = "town,n\n" + "Ulm,1\n" * 20 + "Москва,2\n"
    assert rows_of(saved(tmp_path, text.encode(encoding)), encoding=encoding)[-1] == ("Москва", "2")


def test_text_that_is_not_utf_8_gets_a_note_however_late_that_shows(tmp_path, small_blocks):
    with collecting() as notes:
        assert rows_of(saved(tmp_path, b"town,n\n" + b"Ulm,1\n" * 900 + b"K\xf6ln,2\n"))[-1] == ("Köln", "2")
    assert "read as Windows-1252" in notes[0]
