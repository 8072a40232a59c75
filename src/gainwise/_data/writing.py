"""Writing tables a chunk at a time, so that a failure leaves an existing file as it was."""

import gzip
import io
import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import IO, Any, TypeAlias

import polars as pl

from gainwise._base.errors import InputError, listed, quoted
from gainwise._base.notes import note
from gainwise._base.text import harmless, name_key
from gainwise._data.atomic import explaining, replacing
from gainwise._data.cases import Cases
from gainwise._data.distinct import as_strings, nameless
from gainwise._data.escape import escaped, escaped_text
from gainwise._data.remembered import making_way
from gainwise._data.retyping import passed_through

Output: TypeAlias = str | os.PathLike[str] | None

_FORMATS = {
    **dict.fromkeys(("", ".csv", ".txt"), "csv"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    ".xlsx": "xlsx",
}
_SHEET_ROWS = 1_048_576
_SHEET_COLUMNS = 16_384
_CELL_CHARACTERS = 32_767


def write_table(frames: Iterable[pl.DataFrame], path: Output) -> None:
    """Write consecutive frames in the format that the extension names; to standard output as CSV without a path."""
    form, packed = _format_of(path)
    if path is None or path == "-":
        with explaining("standard output"):
            sys.stdout.flush()
            _write_text(frames, sys.stdout.buffer, form, to_terminal=sys.stdout.isatty())
            sys.stdout.buffer.flush()
        return
    with replacing(path) as file:
        if form in ("parquet", "xlsx"):
            name = os.fspath(path)
            with tempfile.TemporaryDirectory(prefix="gainwise-") as folder:
                try:
                    if form == "parquet":
                        _write_parquet(_spooled(frames, folder), file)
                    else:
                        rows = _spooled(_for_sheet(frames, name), folder)
                        with _workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}) as book:
                            _write_workbook(rows, book)
                except (pl.exceptions.InvalidOperationError, pl.exceptions.ComputeError) as error:
                    os.write(file.fileno(), b"\0")  # polars hides a full disk, which this shows
                    raise InputError(f"{name}: cannot write there ({error}). Try .jsonl or another path.") from None
        else:
            with gzip.GzipFile("", "wb", 3, file, mtime=0) if packed else nullcontext(file) as stream:
                _write_text(frames, stream, form)


def beside(cases: Cases, added: pl.DataFrame, output: Output = None) -> pl.DataFrame:
    """The cases' own columns, then the added ones. An input column whose name clashes is renamed, never lost.

    If `output` names a format with types, a text file's numbers become numbers.
    """
    frame = cases.frame if _format_of(output)[0] in ("csv", "tsv") else passed_through(cases)
    ours = set(map(name_key, making_way(cases.columns, added.columns)))
    taken = ours | set(map(name_key, cases.columns))
    renamed = {}
    for name in (name for name in cases.columns if name_key(name) in ours):
        new = f"{name}_input"
        while name_key(new) in taken:
            new += "_input"
        renamed[name] = new
        taken.add(name_key(new))
    if renamed:
        changes = listed(f"{quoted(name)} is written as {quoted(new)}" for name, new in renamed.items())
        note(f"The input's column {changes}, to make way for the new decisions.")
    return (frame.rename(renamed) if renamed else frame).hstack(added)


def _format_of(path: Output) -> tuple[str, bool]:
    name = "" if path is None else Path(path).name.lower()
    form = _FORMATS.get(Path(name.removesuffix(".gz")).suffix)
    packed = name.endswith(".gz")
    if form is None or (packed and form in ("parquet", "xlsx")):
        raise InputError(f"{path}: the extension names no format. Use .csv, .tsv, .csv.gz, .jsonl, .parquet or .xlsx.")
    return form, packed


def _write_text(frames: Iterable[pl.DataFrame], stream: Any, form: str, *, to_terminal: bool = False) -> None:
    for number, frame in enumerate(frames):
        # Through a buffer, so that a full disk or a closed pipe raises Python's own error.
        buffer = io.BytesIO()
        if form == "jsonl":
            frame.with_columns(pl.selectors.binary().bin.encode("hex")).write_ndjson(buffer)
        else:
            safe = pl.DataFrame({escaped_text(series.name): _for_csv(nameless(series)) for series in frame})
            safe.write_csv(buffer, include_header=number == 0, separator="\t" if form == "tsv" else ",")
        if to_terminal:
            buffer = io.BytesIO("\n".join(map(harmless, buffer.getvalue().decode().split("\n"))).encode())
        rest = buffer.getbuffer()
        while rest:  # an unbuffered standard output may take only a part
            rest = rest[stream.write(rest) :]


def _for_csv(series: pl.Series) -> pl.Series:
    if isinstance(series.dtype, pl.Enum) and all(escaped_text(name) == name for name in series.dtype.categories):
        return series
    series = _flat(series)
    return escaped(series) if series.dtype == pl.String else series


def _flat(series: pl.Series) -> pl.Series:
    """As text, where a cell cannot hold the type."""
    if series.dtype.is_nested() or series.dtype == pl.Object:
        texts = [None if value is None else json.dumps(value, default=str) for value in series.to_list()]
        return pl.Series(series.name, texts, pl.String)
    if series.dtype == pl.Binary:
        return series.bin.encode("hex")
    return as_strings(series) if series.dtype in (pl.Enum, pl.Categorical, pl.Duration) else series


def _spooled(frames: Iterable[pl.DataFrame], folder: str) -> Iterator[pl.DataFrame]:
    """Make every frame now: polars would pull them from threads of its own, and a sheet is slow to find full."""
    chunks = iter(frames)
    paths = list[Path]()
    first = next(chunks, pl.DataFrame())
    for frame in chunks:
        paths.append(Path(folder, f"{len(paths)}.arrow"))
        frame.write_ipc(paths[-1], compression="lz4")
    return chain([first], (pl.read_ipc(path.read_bytes()) for path in paths))


def _write_parquet(frames: Iterator[pl.DataFrame], file: IO[bytes]) -> None:
    first = next(frames)
    source = pl.io.plugins.register_io_source(lambda *_: chain([first], frames), schema=first.schema)
    source.sink_parquet(file, row_group_size=100_000)


def write_sheets(sheets: Mapping[str, pl.DataFrame], path: str | os.PathLike[str], styles: Mapping[str, str]) -> None:
    """A workbook of small tables for people to read. `styles` are number formats, by column."""
    with replacing(path) as file, _workbook(file, {"in_memory": True}) as book:
        bold = book.add_format({"bold": True, "bottom": 1})
        for name, given in sheets.items():
            sheet = book.add_worksheet(name)
            (frame,) = _for_sheet([given], os.fspath(path))
            sheet.freeze_panes(1, 0)
            for at, series in enumerate(frame):
                width = max(len(str(value)) for value in (series.name, *series)) if series.dtype == pl.String else 10
                look = book.add_format({"num_format": styles[series.name]}) if series.name in styles else None
                sheet.set_column(at, at, min(60, max(width, len(series.name)) + 2), look)
                sheet.write_string(0, at, series.name, bold)
                for row, value in enumerate(series, start=1):
                    _write_cell(sheet, row, at, value, None)


@contextmanager
def _workbook(file: IO[bytes], options: dict[str, Any]) -> Iterator[Any]:
    import xlsxwriter

    # Through a buffer, so that a full disk raises Python's own error.
    buffer = io.BytesIO()
    yield (book := xlsxwriter.Workbook(buffer, options))
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None
    file.write(buffer.getbuffer())


def _write_workbook(frames: Iterable[pl.DataFrame], book: Any) -> None:
    sheet = book.add_worksheet()
    row = 0
    bold = book.add_format({"bold": True})
    sheet.freeze_panes(1, 0)
    styles = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss", pl.Time: "hh:mm:ss"}
    formats: dict[Any, Any] = {kind: book.add_format({"num_format": text}) for kind, text in styles.items()}
    for frame in frames:
        for at, (column, dtype) in enumerate(() if row else frame.schema.items()):
            sheet.set_column(at, at, min(40, max(19 if dtype.is_temporal() else 10, len(column) + 2)))
            sheet.write_string(0, at, column, bold)
        looks = [formats.get(dtype.base_type()) for dtype in frame.dtypes]
        for values in frame.iter_rows():
            row += 1
            for at, value in enumerate(values):
                _write_cell(sheet, row, at, value, looks[at])


def _for_sheet(frames: Iterable[pl.DataFrame], name: str) -> Iterator[pl.DataFrame]:
    rows = 0
    for frame in frames:
        if (rows := rows + frame.height) >= _SHEET_ROWS or frame.width > _SHEET_COLUMNS:
            raise InputError(f"{name}: the table is larger than a sheet can be. Write .csv or .parquet.")
        flat = {series.name: _flat(nameless(series)) for series in frame}
        for column, series in flat.items():
            if series.dtype == pl.String and (series.str.len_chars() > _CELL_CHARACTERS).any():
                raise InputError(f"{name}: a value in {quoted(column)} is too long for a cell. Write .csv or .parquet.")
        yield pl.DataFrame(flat).cast({pl.selectors.datetime(time_zone="*"): pl.String})


class _EveryDigit(float):
    """XlsxWriter writes 16 digits, and a float can need 17."""

    def __format__(self, spec: str) -> str:
        return repr(self).upper()


def _write_cell(sheet: Any, row: int, column: int, value: Any, look: Any) -> None:
    if value is None or value != value:
        return
    if isinstance(value, str):
        if value.startswith("<r>") and value.endswith("</r>"):
            # XlsxWriter would take this for its own rich-text markup.
            sheet.write_rich_string(row, column, value[:1], value[1:2], value[2:])
        else:
            sheet.write_string(row, column, value)
    elif isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif look is not None and getattr(value, "year", 1901) > 1900:
        sheet.write_datetime(row, column, value, look)
    elif look is None and abs(value) < (float("inf") if isinstance(value, float) else 10**15):
        sheet.write_number(row, column, _EveryDigit(value) if isinstance(value, float) else value)
    else:
        sheet.write_string(row, column, str(value))  # a sheet would round or shift it
