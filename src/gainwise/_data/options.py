"""What settles an ambiguous file."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

from gainwise._base.errors import InputError, quoted

_NAMED = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " ", "point": "."}


@dataclass(frozen=True)
class ReadOptions:
    """Each is worked out from the file when it is not given."""

    sheet: str | None = None
    separator: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: Sequence[str] = ()
    as_text: Sequence[str] = ()
    no_header: bool = False

    def __post_init__(self) -> None:
        for name in ("separator", "decimal"):
            object.__setattr__(self, name, _NAMED.get(getattr(self, name), getattr(self, name)))
        for name in ("missing", "as_text"):
            given = getattr(self, name) or ()
            object.__setattr__(self, name, (str(given),) if isinstance(given, str | int) else tuple(map(str, given)))
        mark = self.separator
        if mark is not None and (len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0'):
            raise InputError(f"--separator {quoted(mark)}: give comma, semicolon, tab, space or one punctuation mark.")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal {quoted(self.decimal)}: give point or comma.")
        if self.date_order not in (None, "dmy", "mdy", "ymd"):
            raise InputError(f"--date-order {quoted(self.date_order)}: give dmy (day first), mdy (month first) or ymd.")
        if self.header_row is not None and not (isinstance(self.header_row, int) and self.header_row >= 1):
            raise InputError(f"--header-row {self.header_row}: give the row's number, counting from 1.")
        if self.no_header and self.header_row is not None:
            raise InputError("--no-header says that no row holds the names. Leave out --header-row.")
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except (LookupError, ValueError):
                raise InputError(f"--encoding {quoted(self.encoding)} is unknown. Give one such as cp1250.") from None
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)


NO_OPTIONS = ReadOptions()
