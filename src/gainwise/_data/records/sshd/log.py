"""sshd logs as a stream of records, and the units that they are grouped into."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
import polars as pl

from gainwise._base.errors import InputError, listed, quoted, suggestion
from gainwise._base.notes import note, progress
from gainwise._base.threads import in_threads
from gainwise._data.cases import Cases
from gainwise._data.records.measures import Measure
from gainwise._data.records.specification import Grouping, as_names
from gainwise._data.records.sshd.attempts import COUNTS, SCHEMA, records_of
from gainwise._data.records.sshd.connections import whole_connections
from gainwise._data.records.sshd.coverage import Coverage
from gainwise._data.records.sshd.files import LogFile
from gainwise._data.records.sshd.forms import Event
from gainwise._data.records.sshd.grammar import read_events
from gainwise._data.records.sshd.headers import read_headers
from gainwise._data.records.sshd.order import OutOfOrderError, as_given, by_time, with_repeats
from gainwise._data.records.sshd.years import Calendar, LeapDayError, calendars

T = TypeVar("T")
_KEYS = ("address", "login", "connection")
# polars works through one column of text on one core, so several blocks are parsed at once.
_MOST_THREADS = 3  # parsing is about three quarters of the work, so more would only hold more blocks
# What may be sshd's though its header was not understood: its name before the message, or its words under a like name.
_SUSPECT = r"^(?:[^:]|:[^ ])*(?:sshd(?:-session|-auth)?[]\[: ]|ssh[^ ]*: (?:Failed password for|Invalid user) )"


def read_log(sources: Sequence[object], year: int | None, use: Callable[[Iterator[Cases]], T]) -> tuple[T, Coverage]:
    """What `use` makes of one server's records: at least one chunk, in no set order. It may have to start again."""
    arrange = as_given
    start = year
    with ExitStack() as stack:
        files = [LogFile(source, stack) for source in sources]
        while True:
            (dated, first) = calendars(files, start)
            lines = Coverage()
            try:
                result = use(_chunks(arrange(_events(dated, lines))))
                break
            except OutOfOrderError:
                arrange = by_time
            except LeapDayError as error:  # a copy has a later date than its lines
                if start or not first:
                    raise
                start = first - error.years_since_leap
    if first and not year:
        note(f"The log gives no year, so it was taken to start in {first}. If it did not, give --year.")
    elif year and not first:
        note("The log gives its own years, so --year was not needed.")
    lines.tell()
    return result, lines


def sshd_grouping(**options: Any) -> Grouping:
    """`group`'s options for a log: by address unless told otherwise, and always with the counts of attempts."""
    if options.pop("time", None) not in (None, "time"):
        raise InputError("--time cannot be used with --format sshd: each line has its own time.")
    by = as_names(options.pop("by", None)) or ["address"]
    for name in by:
        if name not in _KEYS:
            raise InputError(f"--by: an sshd log has no {quoted(name)}. Use {listed(_KEYS)}.{suggestion(name, _KEYS)}")
    sample = _as_cases(SCHEMA.to_frame())
    asked = Grouping.of(sample, by=by, time="time", **options)
    others = [Measure("keep" if "connection" in by else "distinct", name) for name in _KEYS[:2] if name not in by]
    measures = (*(Measure("tally", name) for name in COUNTS), *others, *asked.measures)
    return replace(asked, measures=tuple(dict.fromkeys(measures)), from_log=True).checked()


def _chunks(blocks: Iterator[pl.DataFrame]) -> Iterator[Cases]:
    yield _as_cases(SCHEMA.to_frame())
    for connections, final in whole_connections(blocks):
        yield _as_cases(records_of(connections)[np.flatnonzero(final)])


def _events(dated: Sequence[Calendar], lines: Coverage) -> Iterator[pl.DataFrame]:
    zoned = set[bool]()
    before = pl.DataFrame()
    for number, calendar in enumerate(dated):
        for events, strange, read in in_threads(_parsed, calendar.file.blocks(), ahead=_MOST_THREADS):
            zoned.update(events["zoned"].filter(events["event"] != Event.REPEATED).unique())
            events = events.with_columns(pl.col("line") + lines.read, time=calendar.seconds(events), file=number)
            events, doubted = with_repeats(before, events.drop("hour", "seconds", "zoned"))
            lines.add(read, events.height, strange.extend_constant("last message repeated, out of order", doubted))
            progress("Reading lines", lines.read)
            before = events.tail(1)
            if (events := events.filter(events["event"] != Event.SERVER)).height:
                yield events
    if len(zoned) > 1:
        note("Some times have a zone and were put in UTC; others have none and were taken as written.")


def _parsed(block: bytes) -> tuple[pl.DataFrame, pl.Series, int]:
    """The events, the lines that may be sshd's but were not recognised, and the number of lines."""
    text = pl.read_lines(block).to_series().rechunk()
    lines = read_headers(text).with_columns(line=pl.int_range(1, len(text) + 1))
    events, strange = read_events(lines.filter("sshd").drop("sshd"))
    others = text.filter(~lines["sshd"])
    untimed = lines["hour"].is_null().filter(~lines["sshd"])
    # journalctl's own remarks start with dashes, and it indents the further lines of a long message.
    unread = others.filter(others.str.contains(_SUSPECT) | (untimed & ~others.str.contains(r"^(?:-- |\s|$)")))
    # Where line ends are mixed, whole lines hide behind a CR.
    hidden = text.str.extract_all("\r[^\r]*sshd[^\r]*").explode().drop_nulls() if b"\r" in block else text.clear()
    return events, pl.concat([strange, unread, hidden]), len(text) + len(hidden)


def _as_cases(records: pl.DataFrame) -> Cases:
    return Cases(records, "the log")
