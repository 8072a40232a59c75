"""From a path or a stream to its format, and to its text as UTF-8."""

import codecs
import glob
import os
import re
import shutil
import sys
import tempfile
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import numpy as np

from gainwise._base.bounds import MAX_LINE_BYTES
from gainwise._base.errors import InputError, suggestion
from gainwise._base.notes import muted, note
from gainwise._data.compression import DAMAGE, unpacked
from gainwise._data.options import ReadOptions

BLOCK_BYTES = 4 * 2**20
_BINARY_FORMATS = {
    "parquet": rb"PAR1.*\0",
    "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "sav": rb"\$FL[23]",
    "por": rb".{0,200}SPSS PORT FILE",
    "sas7bdat": rb"\0{12}\xc2\xea\x81\x60",
    "xport": rb"HEADER RECORD\*{7}LIB",
    "rds": rb"X\n\0\0\0[\x02\x03]",
    "rda": rb"RDX[23]\n",
}
_VERSIONED = {"_delta_log": "a Delta Lake", "metadata/*.metadata.json": "an Iceberg", ".hoodie": "a Hudi"}
_WORKBOOK_SHEET = re.compile(r"(.+\.(?:xls[xmb]?|ods))#(.+)", re.IGNORECASE | re.DOTALL)
_NOT_TABLES = (b"%PDF-", b"\x89PNG", b"\x28\xb5\x2f\xfd", b"ARROW1", b"SQLite format")
_NOT_TEXT = re.compile(rb"[\x01-\x08]|(?:[^\0]\0+){2}")  # control characters, or UTF-16 without its mark


class File:
    """A table's file or files. What can be read only once, such as standard input, is first copied to disk."""

    def __init__(self, source: Any, options: ReadOptions) -> None:
        self.options = options
        sheet = None
        if hasattr(source, "read"):
            self.name, self.paths = "the stream", [self._spooled(source)]
        elif source == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise InputError("Nothing is piped to standard input. Give a file's path in place of -.")
            self.name, self.paths = "standard input", [self._spooled(getattr(sys.stdin, "buffer", sys.stdin))]
        else:
            self.name = os.fsdecode(source)
            with self._explaining():
                path, sheet = split_sheet(self.name)
                self.paths = files_at(path)
                if not self.paths:
                    raise InputError(_not_found(path))
                if not Path(path).expanduser().is_file():
                    _refuse_versioned(self.paths[0], self.name)
                if not self.paths[0].is_file():
                    with self.paths[0].open("rb") as pipe:
                        self.paths = [self._spooled(pipe)]
        self.path = self.paths[0]
        self.sheet = sheet or options.sheet
        self.format = self._format()
        if self.sheet is not None and self.format != "workbook":
            raise InputError(f"{self.name} is not a workbook, so it has no sheets. Leave out --sheet.")

    def text_blocks(self) -> Iterator[bytes]:
        """The content as UTF-8 without a byte-order mark, in blocks that mostly end where a line does."""
        encoding = self.options.encoding
        decoder = None
        first = True
        with self.opened() as stream:
            while raw := _next_block(stream):
                marked = first and raw.startswith((codecs.BOM_UTF8, codecs.BOM_LE, codecs.BOM_BE))
                if (marked and encoding != "utf-32") or (not encoding and np.frombuffer(raw, np.uint8).max() > 127):
                    encoding = self._guess_encoding(raw, is_last=not stream.peek(1))
                try:
                    if encoding and encoding != "utf-8":
                        decoder = decoder or codecs.getincrementaldecoder(encoding)()
                        raw = decoder.decode(raw, not stream.peek(1)).encode()
                except UnicodeError:
                    raise InputError(f"{self.name} is not {encoding} text. Give its own with --encoding.") from None
                yield raw.removeprefix(codecs.BOM_UTF8) if first else raw
                first = False

    def line_blocks(self) -> Iterator[tuple[bytes, int]]:
        """Whole lines, and the number of the first."""
        pending = b""
        line = 1
        for block in chain(self.text_blocks(), [b"\n"]):
            block = pending + (block if b"\n" in block else re.sub(rb"\r(?!\Z)", b"\n", block))
            self.check_row(block.find(b"\n") % (len(block) + 1))
            end = block.rfind(b"\n") + 1
            block, pending = block[:end], block[end:]
            if block and not block.isspace():
                yield block, line
            line += block.count(b"\n")

    def check_row(self, size: int) -> None:
        if size > MAX_LINE_BYTES:
            raise InputError(
                f"{self.name}: a row is longer than the limit of {MAX_LINE_BYTES // 2**20} MB. "
                "Check that the file is a table, and that each opening quote is closed."
            )

    def _guess_encoding(self, raw: bytes, *, is_last: bool) -> str:
        from ftfy import guess_bytes

        # A block may end inside a character. Without a line feed, the library would take the text for a Macintosh's.
        mark = re.match(rb"\xff\xfe|\xfe\xff|\xef\xbb\xbf", raw)
        sample = mark[0] if mark else (raw if is_last else raw.rstrip(bytes(range(128, 256)))) + b"\n"
        encoding = guess_bytes(sample)[1].removesuffix("-variants")
        if not encoding.startswith("utf"):
            note(f"{self.name} is not UTF-8, so it was read as Windows-1252. If letters look wrong, add --encoding.")
        return encoding

    def _format(self) -> str:
        with self.opened() as stream:
            head = stream.read(4_096)
            packed = not hasattr(stream, "raw")
        form = next((form for form, start in _BINARY_FORMATS.items() if re.match(start, head, re.DOTALL)), None)
        if len(self.paths) > 1 and form != "parquet":
            raise InputError(f"{self.name} holds several files, and {self.path.name} is not Parquet. Name one file.")
        if form and not (packed and form in ("parquet", "workbook")):
            return form
        with muted():
            text = b"".join(islice(self.text_blocks(), 1 + 4_096 // BLOCK_BYTES))[: 2**18].lstrip()
        if form or head.startswith(_NOT_TABLES) or len(_NOT_TEXT.findall(text, 0, 4_096)) > len(head) / 100 + 3:
            raise InputError(
                f"{self.name} is not a table that can be read. Save it as CSV, xlsx, Parquet or JSON Lines. "
                "If it is text, name its encoding, as in --encoding utf-16-le."
            )
        if re.match(rb'\[\s*\{\s*"', text):
            raise InputError(f"{self.name} is a JSON list. Save it as JSON Lines, one object to a line: jq -c '.[]'")
        if re.match(rb"(?i)(?:%[^\r\n]*+\s*+)*+@relation\s", text):
            return "arff"
        named = {".jsonl", ".ndjson"} & {suffix.lower() for suffix in self.path.suffixes}
        return "jsonl" if named or re.match(rb'\{\s*["}]', text) else "csv"

    @contextmanager
    def opened(self) -> Iterator[Any]:
        with self._explaining(), self.path.open("rb") as stream:
            yield unpacked(stream)

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except DAMAGE as error:
            if cause := getattr(error, "strerror", None):
                raise InputError(f"{self.name}: cannot read it ({cause}). Check the path.") from None
            raise InputError(f"{self.name} is damaged or cut short ({error}). Make a new copy.") from None

    def _spooled(self, stream: IO[Any]) -> Path:
        try:
            with tempfile.NamedTemporaryFile(prefix="gainwise-", delete=False) as copy:
                weakref.finalize(self, Path(copy.name).unlink, missing_ok=True)
                shutil.copyfileobj(stream, codecs.getwriter("utf-8")(copy) if stream.read(0) == "" else copy)
        except OSError as error:
            raise InputError(f"Cannot copy the input to the temporary folder ({error}). Set TMPDIR.") from None
        return Path(copy.name)


def split_sheet(path: str) -> tuple[str, str | None]:
    """`book.xlsx#Gains` names one sheet of a workbook."""
    match = _WORKBOOK_SHEET.fullmatch(path)
    return (match[1], match[2]) if match and not os.path.lexists(path) else (path, None)


def files_at(path: str) -> list[Path]:
    """The file itself, a folder's files, or those that a pattern matches."""
    if "\0" in path or not path:
        return []
    place = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if place.is_dir():
        inside = (found.relative_to(place) for found in sorted(place.rglob("*")) if found.is_file())
        return [place / found for found in inside if not any(part[0] in "._" for part in found.parts)]
    if place.exists():
        return [place]
    matches = map(Path, sorted(glob.glob(str(place), recursive=True)))  # noqa: PTH207 (the pattern may be absolute)
    return [found for found in matches if found.is_file() and found.name[0] not in "._"]


def expanded(sources: Sequence[Any]) -> list[Any]:
    """With the files that each pattern matches, since Windows' shells leave patterns as they are typed.

    A pattern of Parquet files stays, as it names one table.
    """
    found: list[Any] = []
    for source in sources:
        is_pattern = isinstance(source, str) and not os.path.lexists(source) and re.search(r"[*?\[]", source)
        paths = files_at(source) if is_pattern else []
        found += [source] if not paths or paths[0].suffix in (".parquet", ".pq") else map(str, paths)
    return found


def _refuse_versioned(first: Path, name: str) -> None:
    """Such a table's folder keeps the files of deleted and replaced rows, and only its log says which are current."""
    for folder in first.absolute().parents:
        for log, kind in _VERSIONED.items():
            if any(folder.glob(log)):
                raise InputError(
                    f"{name} is {kind} table, whose files also hold deleted rows. "
                    "Export its current rows to plain Parquet, or pass them as a frame in Python."
                )


def _next_block(stream: IO[bytes]) -> bytes:
    if not hasattr(stream, "raw"):
        return stream.read(BLOCK_BYTES) + stream.readline(2**16)
    # Finding the line's end first saves copying the block.
    stream.seek((start := stream.tell()) + BLOCK_BYTES)
    size = BLOCK_BYTES + len(stream.readline(2**16))
    stream.seek(start)
    return stream.read(size)


def _not_found(path: str) -> str:
    place = Path(path)
    if not path or "\0" in path:
        return f"{path!r} is not a path. Name a file."
    if place.is_dir():
        return f"{path} is a folder with no Parquet files. Name a file."
    nearby = [found.name for found in place.parent.iterdir()] if place.parent.is_dir() else []
    return f"{path}: there is no such file.{suggestion(place.name, nearby[:1_000]) or ' Check the path.'}"
