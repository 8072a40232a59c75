"""Input past a size limit, damaged input and a full disk each get a message, never a traceback."""

import datetime
import errno
import os
import tempfile

import polars as pl
import pytest

import gainwise as gw
from benchmarks.reading import OVERSIZE, prepare
from gainwise._data.writing import write_table
from tests.support import loan_gains, loans
from tests.tables.forms import saved


@pytest.mark.parametrize("name", OVERSIZE)
def test_each_size_limit(cli, tmp_path, name):
    arguments, refusal = prepare(name, tmp_path)
    ran = cli(*arguments)
    assert ran.status == 2
    assert refusal in ran.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cases.csv", "gains.csv", "input"]


def test_a_sheet_that_is_too_long_is_refused_before_any_cell_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr("xlsxwriter.Workbook", None)
    with pytest.raises(gw.InputError, match="larger than a sheet"):
        write_table([pl.DataFrame({"a": range(2**18)})] * 4, tmp_path / "out.xlsx")


@pytest.mark.parametrize("value", [datetime.timedelta(days=3), datetime.date(2024, 1, 31), datetime.time(9)])
def test_a_duration_or_a_date_where_a_number_is_due(value):
    rule = gw.fit(loans().select("debt", "outcome"), truth="outcome", gains=loan_gains(), model="naive", folds=0)
    with pytest.raises(gw.InputError, match=r'column "debt": it holds .*, where numbers are needed'):
        rule.decide({"debt": [value]})


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110
@pytest.mark.parametrize("name", ["out.csv", "out.csv.gz", "out.jsonl", "out.parquet", "out.xlsx"])
def test_a_full_disk(tmp_path, name):
    (tmp_path / name).symlink_to("/dev/full")
    with pytest.raises(gw.InputError, match=r"cannot write there .*No space left.* Make room"):
        write_table([loans()] * 2, tmp_path / name)


def test_a_full_temporary_folder(tmp_path, monkeypatch):
    def full(**_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(tempfile, "NamedTemporaryFile", full)
    with saved(tmp_path, "a\n1\n").open("rb") as stream, pytest.raises(gw.InputError, match="Set TMPDIR"):
        gw.read_cases(stream)


@pytest.mark.parametrize("compression", ["uncompressed", "zstd"])
def test_damaged_parquet(tmp_path, cli, compression):
    loans(200).write_parquet(path := tmp_path / "cases.parquet", compression=compression, row_group_size=50)
    whole, gains = path.read_bytes(), saved(tmp_path, "class,go,stop\ngood,1,0\nbad,-2,0\n")
    refused = 0
    for at in range(4, len(whole), len(whole) // 40):
        path.write_bytes(whole[:at] + b"\xff" * 24 + whole[at + 24 :])
        ran = cli("decide", path, "--probability", "bad=risk", "--gains", gains)
        assert ran.status in (0, 2)
        assert "Traceback" not in ran.err
        refused += "cannot be read as Parquet" in ran.err
    assert refused
