"""Compressed files, for tables and logs alike."""

import bz2
import gzip
import lzma
import re
import zlib
from typing import IO, Any

DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError)
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh[1-9](1AY&|\x17rE8)": bz2.open, b"\xfd7zXZ": lzma.open}


def unpacked(file: IO[bytes]) -> Any:
    """The content from its start: the file itself, unless its first bytes say that it is compressed."""
    file.seek(0)
    magic = file.read(8)
    file.seek(0)
    return next((unpack(file) for start, unpack in _UNPACKERS.items() if re.match(start, magic)), file)
