"""Reading and writing the rule file."""

import hashlib
import os
import re
from pathlib import Path

import msgspec
import numpy as np

from gainwise._base.bounds import MAX_RULE_FILE_BYTES, MAX_RULE_FILE_NESTING
from gainwise._base.errors import InputError
from gainwise._data.atomic import replacing
from gainwise._export.storage.edits import as_edited, checksum
from gainwise._export.storage.format_1 import Format1, migrated
from gainwise._export.storage.record import DamagedError, require
from gainwise._export.storage.rule_schema import FORMAT, VERSION, RuleRecord, rule_from, rule_record
from gainwise._rule.data import RuleData

_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'[]{}"'))


class Header(msgspec.Struct):
    """Read first, and alone, so that a newer file is told from a damaged one."""

    format: str = ""
    version: int = 0


def write_rule(rule: RuleData, path: str | os.PathLike[str]) -> None:
    content = encode_rule(rule)
    if len(content) > MAX_RULE_FILE_BYTES:
        raise InputError(f"{path}: the rule would exceed {MAX_RULE_FILE_BYTES >> 20} MB. Fit it on fewer columns.")
    with replacing(path) as file:
        file.write(content)


def read_rule(path: str | os.PathLike[str]) -> RuleData:
    try:
        with Path(path).open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > MAX_RULE_FILE_BYTES
            content = b"" if too_large else file.read(MAX_RULE_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"{path}: cannot read the rule ({error.strerror}). Check the path; fit -o writes one."
        ) from None
    if too_large or len(content) > MAX_RULE_FILE_BYTES:
        raise InputError(f"{path}: a rule file has at most {MAX_RULE_FILE_BYTES >> 20} MB. Is this the right file?")
    return decode_rule(content, str(path))


def encode_rule(rule: RuleData) -> bytes:
    # The checksum is of the record as it will be read.
    content = msgspec.json.encode(rule_record(rule), enc_hook=lambda scalar: scalar.item())
    record = msgspec.json.decode(content, type=RuleRecord)
    record.checksum = checksum(record)
    return msgspec.json.encode(record) + b"\n"


def rule_fingerprint(rule: RuleData) -> str:
    return rule.fingerprint or hashlib.sha256(encode_rule(rule)).hexdigest()


def decode_rule(content: bytes, name: str) -> RuleData:
    content = content.removeprefix(b"\xef\xbb\xbf")
    foreign = InputError(f"{name} is not a gainwise rule file. Make one with fit -o.")
    if not content[:1000].lstrip().startswith(b"{"):
        raise foreign
    try:
        require(_nesting(content) <= MAX_RULE_FILE_NESTING, f"it nests more than {MAX_RULE_FILE_NESTING} deep")
        header = msgspec.json.decode(content, type=Header)
        if header.format == FORMAT and header.version <= VERSION:
            require(header.version >= 1, "it has no format version")
            if header.version == 1:
                rule = rule_from(migrated(msgspec.json.decode(content, type=Format1)))
                intact = True  # that format has no checksum
            else:
                # Format 3 only adds fields with defaults, so a file of format 2 is read as it stands.
                rule = rule_from(record := msgspec.json.decode(content, type=RuleRecord))
                intact = record.checksum == checksum(record)
            compact = msgspec.json.format(content, indent=-1).rstrip() + b"\n"
            object.__setattr__(rule, "fingerprint", hashlib.sha256(compact).hexdigest())

    except (msgspec.DecodeError, UnicodeDecodeError, DamagedError, InputError) as error:
        raise InputError(
            f"{name}: the rule file is damaged ({error}). Restore a copy, or fit the rule again."
        ) from None
    if header.format != FORMAT:
        raise foreign
    if header.version > VERSION:
        raise InputError(
            f"{name} has format version {header.version}, from a newer gainwise. Upgrade gainwise to open it."
        )
    return rule if intact else as_edited(rule, name)


def _nesting(content: bytes) -> int:
    """How deep the brackets outside strings go, found without recursion."""
    marks = np.frombuffer(_ESCAPE.sub(b"", content).translate(None, _NOT_STRUCTURE), dtype=np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~np.logical_xor.accumulate(quotes) & ~quotes]
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    return int(np.cumsum(steps, dtype=np.int32).max(initial=0))
