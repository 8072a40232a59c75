"""The time, facility, host, program, process id and tags that come before a syslog message.

A line is cut at its colons. The date with the hour, and the zone with the host and program, then have so few
spellings that Python can read each once; only minutes, seconds and the process id are read for every line.
"""

import re
from datetime import datetime

import numpy as np
import polars as pl

from gainwise._base.arrays import IntVector
from gainwise._data.distinct import distinct_of

NO_YEAR = 1904  # stands in where a line has none. It has a February 29
_MONTHS = {name: number for number, name in enumerate("jan feb mar apr may jun jul aug sep oct nov dec".split(), 1)}  # noqa: SIM905
_HOUR = re.compile(
    r"(?:<\d+>)?(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) )?(?:\d{4}-(?P<number>\d\d)-|(?:\d{4} )?(?P<name>[A-Za-z]{3}) +)"
    r"(?P<day>\d\d?)(?: \d{4})?[T ](?P<hour>\d\d)( \d{4})?"
)
_ZONE = r"(?P<utc>Z| UTC| GMT)(?= )| ?(?P<sign>[+-])(?P<hours>\d\d):?(?P<minutes>\d\d)?"
_FACILITY = r"(?:auth|authpriv|security|daemon|user|local\d|\d+)\.(?:[a-z]+|\d)"
_PROGRAM = r"(?:/\S*/)?sshd(?:-session|-auth)?(?:\.pam|\.krb5|\(pam_unix\))?|sshd?(?:@\S*)?\.service"
_SOURCE = re.compile(
    rf"(?:{_ZONE})?(?P<year> (?:19|20)\d\d(?= ))?"
    rf"(?P<sshd>(?: [A-Z]{{3,5}})??(?: <{_FACILITY}>)?(?: *(?P<host>\S+))??(?: {_FACILITY})? (?:{_PROGRAM})$)?"
)
# Other layouts, and how each becomes "time host program[pid]: ". All are anchored, out of the client's reach.
_TIME = "^([^:]+:[0-9]{2}:[0-9]{2}[^ :]*(?::[0-9]{2})?)"
_REPEAT = "((?: [^ :]+){0,3}?)(?: syslogd[^ ]*:|:? ---)? (last message repeated [0-9]+ times?)[ -]*$"
_LAYOUTS = {
    r'^(?:<[0-9]+>)?1 ([^ ]+ [^ ]+ [^ ]+) (?:([0-9]+)|-) [^ ]+ (?:-|(?:\[(?:[^]"]|"(?:[^"\\]|\\.)*")*\])+)'
    r"(?: \x{FEFF}?|$)": "${1}[0${2}]: ",  # RFC 5424
    _TIME + " 0x[0-9a-f]+ +[A-Za-z]+ +0x[0-9a-f]+ +([0-9]+) +[0-9]+ +([^:]+): ": "$1 ${3}[$2]: ",  # macOS
    _TIME + r" [A-Z][a-z ] ([^:\[]+)\[([0-9]+):[0-9a-f]+\] ": "$1 ${2}[$3]: ",  # macOS, compact
    _TIME + r" \[([^]]+)\]:? ": "$1 $2: ",  # the program in brackets
    _TIME + _REPEAT: "$1$2 sshd: $3",  # it may repeat a line of sshd's
}
_EPOCH = r"^([0-9]{10})(?:\.[0-9]+)? "


def read_headers(text: pl.Series) -> pl.DataFrame:
    """For each line: sshd, hour (as written; null without a time), seconds past it, zoned, host, pid and message."""
    lines = _cut(text)
    if text.filter(~lines["sshd"]).str.contains("|".join([_EPOCH, *_LAYOUTS])).any():
        time = pl.from_epoch(text.str.extract(_EPOCH).cast(pl.Int64)).dt.strftime("%FT%TZ ")
        text = time.fill_null("") + text.str.replace(_EPOCH, "")
        for layout, usual in _LAYOUTS.items():
            text = text.str.replace(layout, usual)
        lines = _cut(text)
    if lines["message"].str.starts_with("[ID ").any():  # Solaris
        return lines.with_columns(pl.col("message").str.replace(r"^\[ID [0-9]+ [!-~]+\] ", ""))
    return lines


def spellings_of(series: pl.Series) -> tuple[list[str], IntVector]:
    """The different texts, and each row's position among them. A null is an empty text."""
    distinct = distinct_of(series)
    return [text or "" for text in distinct.spellings], distinct.codes.astype(np.intp)


def _cut(text: pl.Series) -> pl.DataFrame:
    head, message = text.str.splitn(": ", 2).struct.unnest()
    hour, rest = head.str.splitn(":", 2).struct.unnest()
    source, pid = _after_seconds(rest).str.splitn("[", 2).struct.unnest()
    sources, source_at = spellings_of(source)
    schema = {"sshd": pl.Boolean, "offset": pl.Int32, "year": pl.String, "host": pl.String}
    facts = pl.DataFrame([_read_source(spelling) for spelling in sources], schema, orient="row")
    facts = facts.with_columns(pl.col("host").hash())[source_at]
    if facts["year"].null_count() < len(text):
        hour += facts["year"].fill_null("")
    hours, hour_at = spellings_of(hour)
    minute, second = (rest.str.slice(start, 2).cast(pl.Int32, strict=False) for start in (0, 3))
    timed = (minute.is_between(0, 59) & second.is_between(0, 60)).fill_null(False)
    hour = pl.Series(map(_read_hour, hours), dtype=pl.Datetime).gather(hour_at).set(~timed, None)
    number = pid.str.strip_suffix("]").cast(pl.Int32, strict=False)
    return pl.DataFrame(
        {
            "sshd": facts["sshd"] & hour.is_not_null() & message.is_not_null() & (pid.is_null() | number.is_not_null()),
            "hour": hour,
            "seconds": minute * 60 + second - facts["offset"].fill_null(0),
            "zoned": facts["offset"].is_not_null(),
            "host": facts["host"],
            "pid": number.fill_null(0),
            "message": message.str.strip_chars(" "),
        }
    )


def _read_hour(text: str) -> datetime | None:
    if not (match := _HOUR.fullmatch(text)):
        return None
    year = re.search(r"\d{4}", text)
    month = int(match["number"] or _MONTHS.get(match["name"].lower(), 0))
    try:
        return datetime(int(year[0]) if year else NO_YEAR, month, int(match["day"]), int(match["hour"]))
    except ValueError:
        return None


def _after_seconds(rest: pl.Series) -> pl.Series:
    """What follows "mm:ss" and a fraction. Slicing is quicker than stripping, and most fractions have six digits."""
    if not (after := rest.str.slice(5)).str.starts_with(".").any():
        return after
    six = rest.str.contains(r"^[0-9:]{5}\.[0-9]{6}[^0-9]").all()
    return rest.str.slice(12) if six else after.str.strip_chars_start(".0123456789")


def _read_source(text: str) -> tuple[bool, int | None, str | None, str | None]:
    """Whether the program is sshd, the zone's offset in seconds, a year that follows the time, and the host."""
    part = next(_SOURCE.finditer(text))  # every part is optional
    offset = 0 if part["utc"] else None
    if part["sign"]:
        offset = int(part["sign"] + "1") * (int(part["hours"]) * 3600 + int(part["minutes"] or 0) * 60)
    return bool(part["sshd"]), offset, part["year"], part["host"]
