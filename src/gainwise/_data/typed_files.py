"""Parquet and JSON Lines: formats that name and type their own columns."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import polars as pl

from gainwise._base.bounds import MAX_JSON_NESTING
from gainwise._base.errors import InputError
from gainwise._data.files import File
from gainwise._data.frames import check_names
from gainwise._data.layout import PART_CELLS, Part

_PART_ROWS = 250_000
_REFUSALS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


class Parquet:
    def __init__(self, file: File) -> None:
        self._file = file
        # Folders such as region=north hold a column. It is read as text, so that codes survive.
        folders = file.path.parent.parts if str(file.path) != file.name else ()
        keys = {folder.partition("=")[0]: pl.String for folder in folders if "=" in folder}
        with self._explaining():
            stored = pl.read_parquet_schema(file.path) if keys else {}
            hive = {key: stored.get(key, dtype) for key, dtype in keys.items()} or None
            self._scan = pl.scan_parquet(file.paths, glob=False, hive_partitioning=bool(keys), hive_schema=hive)
            self._height: int = self._scan.select(pl.len()).collect().item()
            self._names = self._scan.collect_schema().names()
        check_names(self._names, file.name)

    def parts(self, columns: Sequence[str] | None = None) -> Iterator[Part]:
        scan = self._scan.select(pl.nth([self._names.index(name) for name in columns])) if columns else self._scan
        size = min(_PART_ROWS, PART_CELLS // max(1, len(columns or self._names)) + 1)
        for start in range(0, max(1, self._height), size):
            with self._explaining():
                frame = scan.slice(start, size).collect()
            yield Part(frame, range(start + 1, start + 1 + frame.height))

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except _REFUSALS as error:
            cause = str(error).partition("\n")[0]
            cure = (
                "Check that each file is whole and has the same columns." if self._file.paths[1:] else "Copy it again."
            )
            raise InputError(f"{self._file.name} cannot be read as Parquet ({cause}). {cure}") from None


class JsonLines:
    """A first pass finds every key, and a type that holds all of its values."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._schema: dict[str, pl.DataType] = {}
        for block, line in self._blocks():
            self._check_nesting(block, line)
            for name, dtype in self._types(block, line).items():
                self._schema[name] = _holding(self._schema.get(name, dtype), dtype)
            check_names(list(self._schema), file.name)
        if not self._schema:
            raise InputError(f'{file.name} has no keys. Give each line an object such as {{"amount": 5}}.')

    def parts(self, columns: Sequence[str] | None = None) -> Iterator[Part]:
        for block, line in self._blocks():
            try:
                frame = pl.read_ndjson(block, schema=self._schema)
            except _REFUSALS as error:
                list(self._records(block, line))  # names the wrong line, if one is
                raise InputError(f"{self._file.name} cannot be read as JSON Lines ({error}). Save it again.") from None
            if frame.height == block.count(b"\n"):
                yield Part(frame, range(line, line + frame.height))
            else:
                rows = [number for number, _ in self._records(block, line)]
                yield Part(frame, np.array(rows))

    def _types(self, block: bytes, line: int) -> dict[str, pl.DataType]:
        try:
            return dict(pl.scan_ndjson(block, infer_schema_length=None).collect_schema())
        except _REFUSALS:
            # Either a line is wrong, which this reports, or the values have no common type, and are read as text.
            return {name: pl.String() for _, record in self._records(block, line) for name in record}

    def _records(self, block: bytes, first_line: int) -> Iterator[tuple[int, dict[str, object]]]:
        for number, line in enumerate(block.split(b"\n"), start=first_line):
            try:
                record = json.loads(line, parse_constant=int) if line.strip() else {}
            except ValueError as error:
                record = getattr(error, "msg", error)
            if not isinstance(record, dict):
                raise InputError(
                    f"{self._file.name}, row {number} is not a JSON object ({str(record)[:80]}). "
                    "Write each case as one object on one line."
                )
            if line.strip():
                yield number, record

    def _check_nesting(self, block: bytes, line: int) -> None:
        if b"[" in block or block.count(b"{") > block.count(b"\n") + 1:
            signs = np.frombuffer(re.sub(rb'"(?:[^"\\\n]++|\\.)*+"|[^"\[\]{}]++', b"", block), np.uint8)
            depths = np.cumsum(np.isin(signs, list(b"[{")).astype(int) - np.isin(signs, list(b"]}")))
            if depths.max(initial=0) > MAX_JSON_NESTING:
                raise InputError(
                    f"{self._file.name}: from row {line} on, a bracket is left open or values nest more than "
                    f"{MAX_JSON_NESTING} deep. Write each case as one flat object."
                )

    def _blocks(self) -> Iterator[tuple[bytes, int]]:
        for block, line in self._file.line_blocks():
            if b"NaN" in block:  # Python's json module writes it for a missing number, though JSON has no such word
                block = re.sub(rb'("(?:[^"\\\n]++|\\.)*+")|NaN', lambda found: found[1] or b"null", block)
            yield block.replace(b"}\r{", b"}\n{") if b"\r" in block else block, line


def _holding(one: pl.DataType, other: pl.DataType) -> pl.DataType:
    if one == other or pl.Null in (one, other):
        return other if one == pl.Null else one
    return pl.Float64() if one.is_numeric() and other.is_numeric() else pl.String()
