"""Weka's ARFF, dense or sparse."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cache
from itertools import islice

import numpy as np
import polars as pl

from gainwise._base.errors import InputError, quoted
from gainwise._data.files import File
from gainwise._data.frames import check_names
from gainwise._data.layout import PART_CELLS, Part

_TOKEN = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|%.*|[{}]|[^\s,{}%]+""")
# Java's patterns for the parts of a date, by their first letter or in full, as `strptime` writes them.
_DATE_PARTS = {"y": "%Y", "yy": "%y", "M": "%m", "MMM": "%b", "MMMM": "%B", "d": "%d", "D": "%j", "E": "%a"}
_DATE_PARTS |= {"EEEE": "%A", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f", "X": "%z", "Z": "%z"}
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}


class Arff:
    def __init__(self, file: File) -> None:
        self._file = file
        names = []
        self._zeros: list[str | None] = []  # what a sparse row leaves out: 0, or the first category
        self._categorical: list[str] = []
        self._patterns: dict[int, str] = {}  # of the dates
        for _, (word, *rest) in self._lines():
            if word.lower() == "@data":
                break
            if word.lower() == "@attribute" and len(rest) > 1:
                names.append(str(_value(rest[0])))
                self._zeros.append(_value(rest[2]) if rest[1] == "{" and rest[2:] else "0")
                self._categorical += names[-1:] if rest[1].lower() in ("{", "string") else []
                if rest[1].lower() == "date" and rest[2:]:
                    self._patterns[len(names) - 1] = str(_value(rest[2]))
        check_names(names, file.name)
        self._schema = dict.fromkeys(names, pl.String)

    def parts(self, columns: Sequence[str] | None = None) -> Iterator[Part]:
        lines = self._lines()
        size = PART_CELLS // 10 // max(1, len(self._zeros))
        if not (any(tokens[0].lower() == "@data" for _, tokens in lines) and self._schema):
            raise InputError(f"{self._file.name} lacks the @attribute or @data lines of ARFF. Save it again.")
        while True:
            rows = {
                number: self._with_dates(number, self._row(number, tokens)) for number, tokens in islice(lines, size)
            }
            frame = pl.DataFrame(list(rows.values()), self._schema, orient="row")
            frame = pl.DataFrame([one.cast(pl.Categorical) if one.name in self._categorical else one for one in frame])
            yield Part(frame, np.array(list(rows), dtype=np.int64))
            if len(rows) < size:
                return

    def _row(self, number: int, tokens: list[str]) -> list[str | None]:
        if "{" not in tokens and len(tokens) == len(self._zeros):
            return [*map(_value, tokens)]
        given = dict(zip(tokens[1:-1:2], tokens[2:-1:2], strict=False))
        row = [_value(given.pop(str(at))) if str(at) in given else zero for at, zero in enumerate(self._zeros)]
        if tokens[0] != "{" or tokens[-1] != "}" or len(tokens) % 2 or given:
            raise InputError(
                f"{self._file.name}, row {number}: it does not hold one value for each of the {len(row)} attributes. "
                "Write ? for a missing value, quote one with spaces, and make any {weight} an attribute."
            )
        return row

    def _with_dates(self, number: int, row: list[str | None]) -> list[str | None]:
        """Each date in ISO 8601, read by the pattern that its attribute declares."""
        for at, pattern in self._patterns.items():
            try:
                row[at] = (text := row[at]) and datetime.strptime(text, _as_strptime(pattern)).isoformat()
            except (ValueError, re.error):
                raise InputError(
                    f"{self._file.name}, row {number}: cannot read {quoted(row[at])} as the date {quoted(pattern)}. "
                    "Correct it, or save the dates as yyyy-MM-dd."
                ) from None
        return row

    def _lines(self) -> Iterator[tuple[int, list[str]]]:
        for block, first in self._file.line_blocks():
            try:
                text = block.decode()
            except UnicodeError:
                raise InputError(
                    f"{self._file.name} is only partly UTF-8. Name its encoding with --encoding."
                ) from None
            for number, line in enumerate(text.split("\n"), start=first):
                if tokens := [token for token in _TOKEN.findall(line) if token[0] != "%"]:
                    yield number, tokens


def _value(token: str) -> str | None:
    if token[0] == token[-1] and token[0] in "'\"":
        return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), token[1:-1])
    return None if token == "?" else token


@cache
def _as_strptime(pattern: str) -> str:
    def part(found: re.Match[str]) -> str:
        return found[1] if found[1] is not None else _DATE_PARTS.get(found[0]) or _DATE_PARTS.get(found[2], found[0])

    return re.sub(r"'([^']*)'|([a-zA-Z])\2*", part, pattern)
