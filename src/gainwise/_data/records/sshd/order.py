"""Events in order of time, whatever the order of the lines. Most logs already are, and stream straight through."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from gainwise._base.errors import InputError
from gainwise._data.records.sshd.forms import Event

SLIP_SECONDS = 60  # how far a block may reach back, since processes do not log strictly in turn
_MARK_EVERY = 1000
_MARKS_IN_BLOCK = 100


class OutOfOrderError(Exception):
    """A block reaches back to connections that were already counted."""


def as_given(blocks: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    latest = -np.inf
    for block in map(_sorted, blocks):
        if block["time"][0] < latest - SLIP_SECONDS:
            raise OutOfOrderError
        latest = max(latest, block["time"][-1])
        yield block


def by_time(blocks: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Sorts through temporary files, a stretch of time at once, so that memory does not follow the log."""
    with TemporaryDirectory() as folder:
        spans = {}
        marks = []
        for number, block in enumerate(map(_sorted, blocks)):
            try:
                block.write_ipc(path := Path(folder, str(number)), compression="lz4")
            except OSError as error:
                raise InputError(f"Cannot sort the log in {folder} ({error}). Free space, or set TMPDIR.") from None
            spans[path] = block["time"][0], block["time"][-1]
            marks += block["time"].gather_every(_MARK_EVERY).to_list()
        for start, end in pairwise([*sorted(set(sorted(marks)[::_MARKS_IN_BLOCK])), 2**62]):
            within = pl.col("time").is_between(start, end, "left")
            paths = [path for path, (first, last) in spans.items() if first < end and last >= start]
            yield _sorted(pl.concat(pl.read_ipc(path.read_bytes()).filter(within) for path in paths))


def with_repeats(before: pl.DataFrame, events: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """BSD's "last message repeated" means the line above, if lines are in order. Also how many were in doubt."""
    if not (events["event"] == Event.REPEATED).any():
        return events, 0
    rows = pl.concat([before, events], how="diagonal")
    again = (rows["event"] == Event.REPEATED).to_numpy()
    time = rows["time"].to_numpy()
    line = rows["line"].to_numpy()
    source = np.maximum.accumulate((row := np.arange(rows.height)) * ~again)
    ours = again & ~again[source] & (line - line[source] == row - source)
    sure = ours & (time >= time[source]) & ((np.diff(time) < 0).sum() * 10 <= (np.diff(time) > 0).sum())
    times = pl.when(pl.Series(again)).then(rows["attempts"]).otherwise(rows["records"])
    per_record = pl.col("attempts") // pl.col("records")
    copies = rows[source].with_columns(*rows["line", "time", "file"], records=times, attempts=times * per_record)
    return copies.filter(sure | ~again)[before.height :], int((ours & ~sure).sum())


def _sorted(block: pl.DataFrame) -> pl.DataFrame:
    return block if block["time"].is_sorted() else block.sort("time", maintain_order=True)
