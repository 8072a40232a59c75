"""CSV and its relatives, a block at a time.

Polars parses each block. One that it refuses, or might misread, goes to Python's csv module, which forgives
stray quotes and can say which row is wrong.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np
import polars as pl

from gainwise._base.bounds import MAX_COLUMNS, MAX_LINE_BYTES
from gainwise._base.errors import InputError
from gainwise._base.notes import note
from gainwise._base.threads import in_threads
from gainwise._data.escape import unescaped, unescaped_text
from gainwise._data.files import File
from gainwise._data.frames import check_names
from gainwise._data.layout import HEAD_ROWS, Part, Sheet, find_cases
from gainwise._data.numerals import opens_with_point, plain_numbers

_SEPARATORS = "\t;,|"  # a tie goes to the earlier, since commas also occur inside numbers and names
_HEAD_BYTES = 2**16
_BLOCKS_AHEAD = 2
_LONE_RETURN = re.compile(rb"\r(?!\n)")
_ONE_NUMBER = re.compile(r"\s*(?:-?[0-9.]+(?:,[0-9]+)?%?)?\s*")


class NotPlainError(Exception):
    """A column that began with plain floats holds something else, so it has to be read as text."""


class Delimited:
    """A text file's separator, and its rows as lists of cells or as frames of text."""

    def __init__(self, file: File) -> None:
        self._file = file
        self._floats = set[str]()
        options = file.options
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
        head = b""
        for block in file.text_blocks():
            head += block
            if (len(head) >= _HEAD_BYTES and head.count(b"\n", 0, MAX_LINE_BYTES) > 1) or len(head) > MAX_LINE_BYTES:
                break
        end = head.find(b"\n", max(_HEAD_BYTES, head.find(b"\n") + 1))
        text = head[: end if end > 0 else MAX_LINE_BYTES].decode(errors="replace")
        declared = re.match(r'"?sep=([^\w"\r\n])"?[,;\t]*[\r\n]', text, re.IGNORECASE | re.ASCII)
        self._declared = bool(declared and declared[1].isascii())
        self.separator = options.separator or (declared[1] if declared and self._declared else _find_separator(text))
        spaced = rf'(?m)^(?:[^"\n]|"[^"]*+")*?{re.escape(self.separator)} +"'  # as in: 1, "Smith, J.", 3
        self._spaced = self.separator == " " or (' "' in text and bool(re.search(spaced, text[:_HEAD_BYTES])))
        self._like_r = self.separator in " \t" or bool(re.match(r'"[^\n]*\n"', text))

    def rows(self) -> Iterator[list[str]]:
        """Every row, slowly."""
        count = 0
        for block in self._blocks():
            for row in self._split(block, count + 1):
                count += 1
                yield [] if count == 1 and self._declared else [unescaped_text(cell) for cell in row]

    def sheet(self, *, floats: bool = False) -> Sheet:
        """With `floats`, columns that begin with plain floats are parsed as such, which is quicker."""
        name = self._file.name
        options = self._file.options
        head = []
        for row in islice(self.rows(), HEAD_ROWS + (options.header_row or 0)):
            check_names(row if len(row) > MAX_COLUMNS else (), name)
            head.append(row[:-1] if self.separator == " " and row[-1:] == [""] else row)
        if self._like_r and not options.no_header and _has_row_names(head):
            note(f"{name}: the header has one name too few, so the first column is read as R's row names.")
            head[0].insert(0, "")
        for at in range(head.index([]) if self.separator == " " and [] in head[:5] else 0):
            if len(head[at]) != len(next(filter(None, reversed(head)))):
                head[at] = [" ".join(head[at])]  # the words of a title, above an empty row
        header, start = find_cases(head, name, options)
        columns = zip(*(row for row in head[start:] if floats and len(row) == len(header)), strict=True)
        self._floats = {str(at) for at, cells in enumerate(columns) if _are_plain_floats(cells)}
        return Sheet(name, header, lambda: self._parts(header, start), head)

    def _parts(self, header: Sequence[str], skipped: int) -> Iterator[Part]:
        row = skipped + 1
        blocks = self._blocks_after(skipped)
        first = next(blocks, b"")
        # Later blocks are parsed while the caller works on this one. A small file starts no thread.
        later = in_threads(lambda block: (block, self._parse(block, len(header))), blocks, ahead=_BLOCKS_AHEAD)
        for block, frame in chain([(first, self._parse(first, len(header)))], later):
            if frame is None:
                try:
                    frame = self._parse_slowly(block, header, row).cast(dict.fromkeys(self._floats, pl.Float64))
                except pl.exceptions.InvalidOperationError:
                    raise NotPlainError from None
            if b"'" in block:
                frame = pl.DataFrame([unescaped(series) if series.dtype == pl.String else series for series in frame])
            yield Part(frame, range(row, row + frame.height))
            row += frame.height

    def _parse(self, block: bytes, width: int) -> pl.DataFrame | None:
        has_quotes = b'"' in block
        if b"\r" in block and _LONE_RETURN.search(block):
            if has_quotes:
                return None
            block = _LONE_RETURN.sub(b"\n", block)
        if self.separator == " " and (b"  " in block or b"\n " in block or block.startswith(b" ")):
            return None
        if has_quotes and self._spaced and self.separator != " ":
            return None
        schema = {name: pl.Float64 if name in self._floats else pl.String for name in map(str, range(width))}
        # Polars would take some first bytes for a mark of compression or encoding, and skip a first empty line.
        guarded = block[:1] in b"x(\x1f\xef\r\n"
        content = b"%b\n%b" % (self.separator.join(schema).encode(), block) if guarded else block
        try:
            frame = pl.read_csv(content, has_header=guarded, separator=self.separator, schema=schema)
        except pl.exceptions.PolarsError:
            return None
        return frame if self._is_complete(block, frame, has_quotes) else None

    def _is_complete(self, block: bytes, frame: pl.DataFrame, has_quotes: bool) -> bool:
        """Polars pads a short row with nulls. Counting the separators shows whether it had to."""
        if not frame.to_series(-1).has_nulls() and (block.endswith(b"\n") or not block):
            return True
        separators = np.count_nonzero(np.frombuffer(block, np.uint8) == ord(self.separator))
        if has_quotes:
            inside = (text.str.count_matches(self.separator, literal=True) for text in frame if text.dtype == pl.String)
            separators -= sum(int(counts.sum()) for counts in inside)
        return bool(separators == frame.height * (frame.width - 1)) and not (has_quotes and block.count(b'"') % 2)

    def _parse_slowly(self, block: bytes, header: Sequence[str], first_row: int) -> pl.DataFrame:
        width = len(header)
        named = max((at + 1 for at, cell in enumerate(header) if cell.strip()), default=width)
        rows = []
        for number, row in enumerate(self._split(block, first_row), start=first_row):
            if len(row) != width:
                long = any(cell.strip() for cell in row[width:])
                if long or (len(row) < named and any(cell.strip() for cell in row)):
                    cure = (
                        f"Put quotes around a value with {self.separator!r}, or check --separator and --header-row."
                        if long
                        else "Add the missing ones, even if empty, or delete the row if it is not a case."
                    )
                    fields = f"{len(row)} field{'s' * (len(row) > 1)}"
                    raise InputError(
                        f"{self._file.name}, row {number}: it has {fields}, and the header {width}. {cure}"
                    )
                row = (row + [""] * width)[:width]
            rows.append(row)
        columns = zip(*rows, strict=True) if rows else [()] * width
        return pl.DataFrame(
            [pl.Series(str(at), [cell or None for cell in cells], pl.String) for at, cells in enumerate(columns)]
        )

    def _split(self, block: bytes, first_row: int) -> Iterator[list[str]]:
        lines = io.TextIOWrapper(io.BytesIO(block), encoding="utf-8", errors="surrogateescape", newline="")
        taken: list[str] = []
        fed = (taken.append(line) or line for line in lines)  # type: ignore[func-returns-value]
        reader = csv.reader(fed, delimiter=self.separator, skipinitialspace=self._spaced)
        number = first_row - 1
        try:
            for number, row in enumerate(reader, start=first_row):
                self._check_record("".join(taken), number)
                taken.clear()
                yield row
        except csv.Error as error:
            raise InputError(f"{self._file.name}, row {number + 1}: {error}. Check its quotes.") from None

    def _check_record(self, text: str, number: int) -> None:
        if not text.isascii() and re.search("[\udc80-\udcff]", text):
            raise InputError(
                f"{self._file.name}, row {number}: the text is not UTF-8, as the file's start is. "
                "Save the whole file as UTF-8, or name its encoding with --encoding."
            )
        if '"' in text:
            mark = re.escape(self.separator)
            space = " *+" * self._spaced
            field = rf'{space}(?:"(?:[^"]++|"")*+"(?:(?!{mark}) )*+|(?!")[^{mark}\r\n]*+)'
            if not re.fullmatch(rf"{field}(?:{mark}{field})*+[\r\n]*", text):
                raise InputError(
                    f"{self._file.name}, row {number}: a value starts with a quote but does not end with one. "
                    'Close the quote, and write a quote inside it as "".'
                )

    def _blocks_after(self, skipped: int) -> Iterator[bytes]:
        record = re.compile(self._record_pattern())
        for block in self._blocks():
            start = 0
            while skipped and start < len(block):
                found = record.match(block, start)
                start = found.end() if found else len(block)
                skipped = skipped - 1
            if start < len(block):
                yield block[start:]

    def _blocks(self) -> Iterator[bytes]:
        """Blocks of whole rows, so that a quoted line break never ends one."""
        pending = b""
        for block in self._file.text_blocks():
            if self.separator == " ":  # R writes a quote inside a value as \"
                block = block.replace(b"\t", b" ").replace(b'\\"', b'""')
            block = pending + block
            if len(block) > MAX_LINE_BYTES:
                first = re.match(self._record_pattern(), block)
                self._file.check_row(first.end() if first else len(block))
            # A return at the very end may be the first half of a Windows line end.
            end = max(block.rfind(b"\n"), block.rfind(b"\r", -(2**16), -1)) + 1
            if b'"' in block and np.count_nonzero(np.frombuffer(block, np.uint8, end) == ord('"')) % 2:
                whole = re.compile(b"(?:%b)*+" % self._record_pattern()).match(block, 0, end)
                end = whole.end() if whole else 0
            pending = block[end:]
            if end:
                yield block[:end]
        if pending:
            yield pending

    def _record_pattern(self) -> bytes:
        """One row and its line end. A quote opens a value only at the value's start."""
        mark = re.escape(self.separator)
        space = " *+" * self._spaced
        field = rf'{space}(?:"(?:[^"]++|"")*+"|(?!"))[^{mark}\r\n]*+'
        return rf"{field}(?:{mark}{field})*+(?:\r\n|\r|\n)".encode()


def _are_plain_floats(cells: Sequence[str]) -> bool:
    text = pl.Series([cell or None for cell in cells], dtype=pl.String)
    return opens_with_point(text) and plain_numbers(text).null_count() == text.null_count()


def _has_row_names(rows: list[list[str]]) -> bool:
    body = [row for row in rows[1:] if row]
    wider = {len(row) - len(rows[0]) for row in body} == {1} and len(rows[0]) > 0
    return wider and any(row[-1] for row in body) and len({row[0] for row in body}) == len(body)


def _is_spaced(lines: list[str]) -> bool:
    """Whether the lines are words and numbers in columns, with no other separator between them."""
    bare = [re.sub(r'"(?:\\"|[^"])*+"|(?<=[0-9]),(?=[0-9])', "0", line) for line in lines if line.strip()]
    rows = [line.split() for line in bare]
    widths = Counter(map(len, rows))
    if min(widths, default=0) < 2 or max(widths.values()) < min(0.8 * len(rows), max(2, len(rows) - 1)):
        return False
    return not set("".join(bare)) & set(_SEPARATORS) and any(map(_ONE_NUMBER.fullmatch, rows[-1]))


def _find_separator(text: str) -> str:
    lines = text.splitlines()[:HEAD_ROWS]
    if " " in text and len(text) < 2**20 and _is_spaced(lines):
        return " "
    if lines and not set(lines[0]) & set(_SEPARATORS) and all(map(_ONE_NUMBER.fullmatch, lines[1:])):
        return ";" if "," in text else ","  # one column, whose commas are decimal marks

    def fit(separator: str) -> int:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            widths = Counter(len(row) for row in islice(reader, HEAD_ROWS) if len(row) > 1)
        except csv.Error:
            return 0
        return widths.total() + max(widths.values(), default=0)

    fits = {separator: fit(separator) for separator in _SEPARATORS if separator in text}
    best = max(fits, key=fits.__getitem__, default=",")
    # A separator that splits only a few rows is punctuation in a table of one column.
    return best if fits.get(best, 0) > sum(map(bool, lines)) / 2 or best in "".join(lines[:1]) else ","
