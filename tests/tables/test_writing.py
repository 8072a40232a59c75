"""What is written keeps its values, runs nothing, and never costs an existing file."""

import csv
import os
import subprocess
import sys

import openpyxl
import polars as pl
import pytest

import gainwise as gw
from gainwise._data.atomic import check_outputs
from gainwise._data.table import open_table
from gainwise._data.writing import beside, write_table
from tests.tables.forms import saved

RISKY = ["=1+1", "+A1", "-2+3", "@SUM(1)", "\t=1", "-", "-inf", "'=kept"]
SAFE = ["-5", "+1.5e3", "-1.234,5", "-5%", "'-5", "'tis", "a=b", "<r>x</r>", "{=1}"]


def copy(source, output):
    chunks = open_table(source).chunks()
    write_table((beside(cases, pl.DataFrame({"action": ["go"] * len(cases)}), output) for cases in chunks), output)


def test_the_csv_escape_is_undone_by_reading(tmp_path):
    frame = pl.DataFrame({"=name": RISKY + SAFE, "n": -1.5}).with_columns(c=pl.col("=name").cast(pl.Categorical))
    write_table([frame], tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "n", "c"]
    assert rows == [[text, "-1.5", text] for text in [*(f"'{text}" for text in RISKY), *SAFE]]
    assert open_table(tmp_path / "out.csv").read().frame.equals(frame.cast(pl.String))


def test_a_workbook_holds_text_and_numbers_but_no_formula(tmp_path):
    write_table([pl.DataFrame({"=name": RISKY + SAFE, "n": -1.5, "id": 2**60 + 1})], tmp_path / "out.xlsx")
    texts, numbers, ids = openpyxl.load_workbook(tmp_path / "out.xlsx").active.columns
    assert [(cell.value, cell.data_type) for cell in texts] == [(text, "s") for text in ["=name", *RISKY, *SAFE]]
    assert (numbers[1].value, ids[1].value) == (-1.5, str(2**60 + 1))


@pytest.mark.parametrize("name", ["out.parquet", "out.jsonl", "out.jsonl.gz", "OUT.XLSX"])
def test_typed_outputs_have_one_schema_that_keeps_every_value(tmp_path, small_blocks, name):
    text = "code;n;x;note;ok\n" + "123;1;2;7;true\n" * 30 + "00123;NA;2,5;seven;FALSE\n"
    copy(saved(tmp_path, text), tmp_path / name)
    rows = open_table(tmp_path / name).read().frame.rows()
    assert rows == [("123", 1, 2.0, "7", True, "go")] * 30 + [("00123", None, 2.5, "seven", False, "go")]


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz"])
def test_text_outputs_keep_the_spelling(tmp_path, small_blocks, name):
    copy(saved(tmp_path, "x;y\n" + "1,50; NA \n" * 30), tmp_path / name)
    assert open_table(tmp_path / name).read().frame.rows() == [("1,50", " NA ", "go")] * 30


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl", "out.xlsx"])
def test_names_that_polars_takes_for_patterns(tmp_path, small_blocks, name):
    copy(saved(tmp_path, "^a$,*,^b$\n" + "1.5,-x,NA\n\n" * 20 + "2,y,5\n"), tmp_path / name)
    assert gw.read_cases(tmp_path / name).row(0, named=True) == {"^a$": 1.5, "*": "-x", "^b$": None, "action": "go"}
    assert open_table(tmp_path / name).read(["^a$"]).take(slice(20, 21)).numbers("^a$").tolist() == [2]


def test_a_clash_of_names_loses_nothing():
    cases = open_table({"Action": ["a"], "action_input": ["b"]}).read()
    written = beside(cases, pl.DataFrame({"action": ["c"]}))
    assert written.to_dicts() == [{"Action_input_input": "a", "action_input": "b", "action": "c"}]


@pytest.mark.parametrize("name", ["out.csv", "out.parquet", "out.jsonl", "out.xlsx"])
@pytest.mark.parametrize("failure", [gw.InputError, KeyboardInterrupt])
def test_a_failure_leaves_the_old_file(tmp_path, name, failure):
    def frames():
        yield pl.DataFrame({"a": [1]})
        raise failure("stopped")

    path = saved(tmp_path, "old", name)
    with pytest.raises(failure):
        write_table(frames(), path)
    assert [(found.name, found.read_text()) for found in tmp_path.iterdir()] == [(name, "old")]


def test_replacing_keeps_links_and_permissions(tmp_path):
    private = saved(tmp_path, "old", "private.csv")
    private.chmod(0o600)
    (tmp_path / "link.csv").symlink_to(private)
    write_table([pl.DataFrame({"a": [1]})], tmp_path / "link.csv")
    assert (private.read_text(), private.stat().st_mode & 0o777) == ("a\n1\n", 0o600)


@pytest.mark.parametrize(
    ("outputs", "source", "message"),
    [
        (["data/../data/in.xlsx"], "data/in.xlsx", "both an input"),
        (["twin"], "data/in.xlsx#Gains", "both an input"),
        (["data/new.parquet"], "data", "both an input"),
        (["data/new.parquet"], "data/*.parquet", "both an input"),
        (["same", "./same"], "data", "two outputs"),
        (["nowhere/out.csv"], "data", "folder does not exist"),
        (["."], "data", "it is a folder"),
    ],
)
def test_outputs_are_checked_first(tmp_path, monkeypatch, outputs, source, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    os.link(saved(tmp_path, "", "data/in.xlsx"), "twin")
    with pytest.raises(gw.InputError, match=message):
        check_outputs(outputs, [source])


def test_an_unknown_extension_is_refused(tmp_path):
    with pytest.raises(gw.InputError, match="names no format"):
        write_table([], tmp_path / "out.xls")


def test_a_closed_pipe_ends_quietly(tmp_path):
    cases, gains = saved(tmp_path, "p\n" + "0.5\n" * 50_000), saved(tmp_path, "class,a,b\na,1,0\nb,0,2\n", "gains.csv")
    command = [sys.executable, "-m", "gainwise", "decide", cases, "--probability", "a=p", "--gains", gains]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"p,action")
        process.stdout.close()
        assert process.stderr.read() == b""
