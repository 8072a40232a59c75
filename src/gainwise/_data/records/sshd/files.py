"""A log file, plain or compressed, as blocks of whole syslog lines in valid UTF-8."""

import codecs
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import IO

import msgspec

from gainwise._base.bounds import MAX_LINE_BYTES
from gainwise._base.errors import InputError
from gainwise._data.compression import DAMAGE, unpacked

# Each block costs some 40 ms whatever its size, and takes about 25 times its size in memory.
BLOCK_BYTES = 12 * 2**20
OPENING_BYTES = 2**16

_UNREADABLE: dict[bytes | tuple[bytes, ...], str] = {
    b"\x28\xb5\x2f\xfd": "it is compressed with zstd. Pipe it in: zstdcat FILE | gainwise ... -",
    b"LPKSHHRH": "it is a binary journal. Pipe it in: journalctl --file FILE -o json | gainwise ... -",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "it is in UTF-16. Save it as UTF-8.",
}
_JSON_PREFIXES = (b"{", b"\x1e{", b"data: {")  # journalctl's json, json-seq and json-sse


class LogFile:
    """It can be read more than once: a pipe is first copied to a temporary file, which `stack` removes."""

    def __init__(self, source: object, stack: ExitStack) -> None:
        if not isinstance(source, str | os.PathLike):
            raise InputError(f'A log is given as a path, or "-" for standard input, not as a {type(source).__name__}.')
        self.name = "standard input" if source == "-" else os.fspath(source)
        self.modified = datetime.now()
        try:
            self._file: IO[bytes] = sys.stdin.buffer if source == "-" else stack.enter_context(Path(source).open("rb"))  # noqa: SIM115
            if source != "-" and stat.S_ISREG((status := os.fstat(self._file.fileno())).st_mode):
                self.modified = datetime.fromtimestamp(status.st_mtime)
            else:
                self._copy(iter(partial(self._file.read, OPENING_BYTES), b""), stack)
        except OSError as error:
            denied = isinstance(error, PermissionError)
            cure = "Logs are often for root and the adm group only." if denied else "Name a log file."
            raise InputError(f"{self.name}: cannot read it ({error.strerror}). {cure}") from None
        opening = next(self._pieces(self._file, OPENING_BYTES, 0), b"")
        for start, complaint in _UNREADABLE.items():
            if opening.startswith(start):
                raise InputError(f"{self.name}: {complaint}")
        if b"\r" in opening and b"\n" not in opening:  # among LFs, a CR may be the client's, and ends no line
            self._copy((piece.replace(b"\r", b"\n") for piece in self._pieces(self._file, BLOCK_BYTES, 0)), stack)

    def blocks(self, size: int | None = None) -> Iterator[bytes]:
        for block in self._pieces(self._file, size or BLOCK_BYTES, MAX_LINE_BYTES):
            block = block.removeprefix(codecs.BOM_UTF8).replace(b"\0", b"")  # a crash leaves a run of NULs
            if not block.isascii():
                block = block.decode(errors="backslashreplace").encode()
            journal = block[:100].lstrip().startswith(_JSON_PREFIXES)
            yield b"".join(map(_from_journal, block.splitlines())) if journal else block

    def _copy(self, pieces: Iterator[bytes], stack: ExitStack) -> None:
        self._file = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._file.writelines(pieces)

    def _pieces(self, file: IO[bytes], size: int, to_line_end: int) -> Iterator[bytes]:
        try:
            stream = unpacked(file)
            while piece := stream.read(size):
                if len(ending := stream.readline(to_line_end)) == MAX_LINE_BYTES:
                    raise InputError(f"{self.name}: a line is over {MAX_LINE_BYTES // 2**20} MB long. Is this a log?")
                yield piece + ending
        except DAMAGE as error:
            raise InputError(f"{self.name}: it is damaged or cut short ({error}). Copy it again.") from None


class _Entry(msgspec.Struct):
    """What is used of a line of `journalctl -o json`. A message that is not plain text comes as a list of bytes."""

    microseconds: str | int = msgspec.field(name="__REALTIME_TIMESTAMP")
    message: str | list[int] | None = msgspec.field(name="MESSAGE", default=None)
    host: str = msgspec.field(name="_HOSTNAME", default="-")
    program: str = msgspec.field(name="SYSLOG_IDENTIFIER", default="")
    command: str = msgspec.field(name="_COMM", default="-")
    pid: str | int = msgspec.field(name="_PID", default="")
    claimed_pid: str | int = msgspec.field(name="SYSLOG_PID", default="0")


def _from_journal(line: bytes) -> bytes:
    try:
        entry = msgspec.json.decode(line.removeprefix(b"\x1e").removeprefix(b"data: "), type=_Entry)
        time = datetime.fromtimestamp(int(entry.microseconds) // 1_000_000, UTC).isoformat()
        said = entry.message
        message = bytes(said).decode(errors="backslashreplace") if isinstance(said, list) else said or ""
    except (msgspec.DecodeError, ValueError, OverflowError, OSError, RecursionError):
        return line + b"\n"
    text = f"{time} {entry.host} {entry.program or entry.command}[{entry.pid or entry.claimed_pid}]: {message}"
    return text.rstrip("\n").replace("\n", "\\n").encode() + b"\n"
