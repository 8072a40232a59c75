"""Reading a clean CSV against polars alone, the memory of streaming it, and refusing input past each size limit.

`--megabytes` sets the CSV's size, and 0 runs only the refusals.
"""

import argparse
import gzip
import os
import resource
import subprocess
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import polars as pl
import xlsxwriter

import gainwise as gw
from benchmarks.harness import process_peak_mb, seconds, show

_STREAM = """
import sys
from gainwise._data.table import open_table
from gainwise._data.writing import beside, write_table
chunks = open_table(sys.argv[1]).chunks()
write_table((beside(cases, cases.frame[:, :0], sys.argv[2]) for cases in chunks), sys.argv[2])
"""


def synthetic(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(0)
    words = pl.Series(["north", "south", "east", "west", "overseas", "the capital and its suburbs"])
    return pl.DataFrame(
        {f"measure_{at}": random.normal(0, 10**at, rows).round(4 - at) for at in range(4)}
        | {f"count_{at}": random.integers(0, 100**at, rows) for at in (1, 2)}
        | {f"region_{at}": words.gather(random.integers(0, len(words), rows)) for at in range(4)}
    )


def write(path: Path, megabytes: float) -> None:
    frame = synthetic(100_000)
    header, _, body = frame.write_csv().encode().partition(b"\n")
    with path.open("wb") as file:
        file.write(header + b"\n")
        for _ in range(max(1, round(megabytes * 1e6 / len(body)))):
            file.write(body)


def text(content: Callable[[], str], *, packed: bool = False) -> Callable[[Path], object]:
    return lambda path: path.write_bytes(gzip.compress(content().encode(), 1) if packed else content().encode())


def grid(rows: int, columns: int) -> str:
    lines = (f"c{row}," + ",".join(f"{row}.{column:03}5" for column in range(columns)) for row in range(rows))
    return "\n".join(["class," + ",".join(f"a{column}" for column in range(columns)), *lines])


def wide(columns: int) -> pl.DataFrame:
    return pl.DataFrame(np.zeros((2, columns))).rename({"column_0": "p"})


def far_cell(path: Path) -> None:
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["p", 0.5])
        sheet.write("GR1000000", "a stray remark")


def huge_workbook(path: Path) -> None:
    """An archive's directory states each member's size, so a small file can stand in for a huge one."""
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", "")
        archive.infolist()[0].file_size = 5 * 2**30


def huge_rule(path: Path) -> None:
    path.touch()
    os.truncate(path, 513 * 2**20)


GAINS = "class,go,stop\ngood,{},0\nbad,-2,0\n"
_AS_CASES = "decide input --probability bad=p --gains gains.csv"
_AS_GAINS = "decide cases.csv --probability bad=p --gains input"
_AS_RULE = "decide cases.csv --rule input"
_TO_XLSX = f"{_AS_CASES} -o out.xlsx"
_LONG = 17 * 2**20
# What makes the input, the command, and a part of the refusal.
OVERSIZE: dict[str, tuple[Callable[[Path], object], str, str]] = {
    "990 classes and actions": (text(lambda: grid(990, 990)), _AS_GAINS, "at most 500 classes"),
    "a gain table of 1,200,000 cells": (text(lambda: grid(3000, 400)), _AS_GAINS, "1,000,000 cells"),
    "20,001 columns of CSV": (lambda path: wide(20_001).write_csv(path), _AS_CASES, "limit is 20,000"),
    "4,000,000 columns of CSV": (text(lambda: ("p," * 4_000_000 + "\n") * 3), _AS_CASES, "limit is 20,000"),
    "20,001 columns of Parquet": (lambda path: wide(20_001).write_parquet(path), _AS_CASES, "limit is 20,000"),
    "20,001 keys of JSON Lines": (lambda path: wide(20_001).write_ndjson(path), _AS_CASES, "limit is 20,000"),
    "a 17 MB row of CSV": (text(lambda: f"p,x\n0.5,a\n0.5,{'x' * _LONG}\n"), _AS_CASES, "16 MB"),
    "a quote left open for 17 MB": (text(lambda: 'p,x\n0.5,"a\n' + "0.5,abc\n" * (_LONG // 8)), _AS_CASES, "16 MB"),
    "a 17 MB row of JSON Lines": (text(lambda: f'{{"p": 0.5, "x": "{"x" * _LONG}"}}\n'), _AS_CASES, "16 MB"),
    "a gzipped row of 100 MB": (text(lambda: "p" * 10**8, packed=True), _AS_CASES, "16 MB"),
    "JSON nested 7,000,000 deep": (
        text(lambda: '{"p":' + "[" * 7 * 10**6 + "]" * 7 * 10**6 + "}"),
        _AS_CASES,
        "50 deep",
    ),
    "a formula of 4,000,000 characters": (text(lambda: GAINS.format("1+" * 2_000_000)), _AS_GAINS, "2,000 characters"),
    "a formula nested 51 deep": (text(lambda: GAINS.format("(" * 51 + "p" + ")" * 51)), _AS_GAINS, "50 deep"),
    "a rule file of 513 MB": (huge_rule, _AS_RULE, "512 MB"),
    "a rule nested 1,000,000 deep": (text(lambda: '{"a":' * 10**6 + "1" + "}" * 10**6), _AS_RULE, "20 deep"),
    "a workbook of 5 GB": (huge_workbook, _AS_CASES, "unpacks to 5.0 GB"),
    "a stray cell far out in a sheet": (far_cell, _AS_CASES, "reaches to GR1000000"),
    "one case too many for xlsx": (text(lambda: "p\n" + "0.5\n" * 2**20), _TO_XLSX, "larger than a sheet"),
    "one column too many for xlsx": (lambda path: wide(16_381).write_parquet(path), _TO_XLSX, "larger than a sheet"),
    "a value too long for xlsx": (text(lambda: f"p,x\n0.5,{'x' * 32_768}\n"), _TO_XLSX, "too long for a cell"),
}


def prepare(name: str, folder: Path) -> tuple[list[str], str]:
    """Writes the files, and gives the command's arguments and what its refusal says."""
    make, command, refusal = OVERSIZE[name]
    (folder / "gains.csv").write_text(GAINS.format(1))
    (folder / "cases.csv").write_text("p\n0.5\n")
    make(folder / "input")
    return command.split(), refusal


def refusals() -> None:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))

    for name in OVERSIZE:
        with tempfile.TemporaryDirectory() as folder:
            arguments, refusal = prepare(name, Path(folder))
            command, start = [sys.executable, "-m", "gainwise", *arguments], time.perf_counter()
            ran = subprocess.run(command, cwd=folder, preexec_fn=cap, capture_output=True, text=True)
            taken = time.perf_counter() - start
        if ran.returncode != 2 or refusal not in ran.stderr:
            sys.exit(f"{name} was not refused: {ran.stderr[-300:]}")
        show(f"seconds to refuse {name}", taken, "with memory capped at 1 GB", at_most=5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=1_000)
    size = parser.parse_args().megabytes
    refusals()
    if not size:
        return
    with tempfile.TemporaryDirectory() as folder:
        large, small = Path(folder, "large.csv"), Path(folder, "small.csv")
        write(large, size)
        write(small, size / 10)
        if not gw.read_cases(small).equals(pl.read_csv(small)):
            sys.exit("The two readers disagree.")
        ours, peer = seconds(lambda: gw.read_cases(large)), seconds(lambda: pl.read_csv(large))
        detail = f"{ours:.3g} s against {peer:.3g} s"
        show(f"read_cases on {size:,.0f} MB of CSV, times polars alone", ours / peer, detail, at_most=1.5)
        for form in ("csv", "parquet"):
            copy = [sys.executable, "-c", _STREAM]
            low, high = (process_peak_mb([*copy, str(path), f"{folder}/out.{form}"]) for path in (small, large))
            detail = f"{high:.0f} MB against {low:.0f} MB"
            show(f"peak memory of streaming CSV to {form}, at 10 times the rows", high / low, detail, at_most=1.5)


if __name__ == "__main__":
    main()
