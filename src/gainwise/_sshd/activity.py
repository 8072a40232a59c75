"""What each address did, gathered in one pass over a log."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Any

import polars as pl

from gainwise._base.notes import note
from gainwise._base.text import counted
from gainwise._data.cases import Cases
from gainwise._data.records.sshd.attempts import COUNTS, SCHEMA
from gainwise._data.records.sshd.log import read_log, sshd_grouping

# The customary test, which is also fail2ban's default.
BURST_FAILURES = 5
BURST_MINUTES = 10
WINDOW = "window"  # a column of the units, by which a rule that is fitted on them remembers --every


@dataclass(frozen=True, eq=False)
class Activity:
    units: pl.DataFrame  # as `group --format sshd --by address --every` gives them, and their window; or only counts
    addresses: pl.DataFrame  # address, its `COUNTS`, and `burst`: whether it met the customary test
    lines: dict[str, Any]


def read_activity(logs: Sequence[str], *, every: str | None, year: int | None) -> Activity:
    grouping = sshd_grouping(by="address", every=every)
    if every is None:  # nothing reads an address's times or its login names then
        grouping = replace(grouping, time=None, measures=grouping.measures[: len(COUNTS)])

    def gather(chunks: Iterable[Cases]) -> tuple[pl.DataFrame, _Bursts]:
        bursts = _Bursts()
        return grouping.in_order(grouping.units(bursts.watching(chunks))), bursts

    (units, bursts), lines = read_log(logs, year, gather)
    if lacking := int(units.filter(pl.col("address").is_null())["failures"].sum()):
        note(f"The log gives no address for {counted(lacking, 'failure')}. Host names are never resolved.")
    units = units.drop_nulls("address")
    addresses = units.group_by("address", maintain_order=True).agg(pl.sum(*COUNTS))
    burst = pl.col("address").is_in(bursts.addresses.implode())
    units = units if every is None else units.with_columns(pl.lit(every).alias(WINDOW))
    return Activity(units, addresses.with_columns(burst=burst), lines.to_dict())


class _Bursts:
    """Finds the addresses with five failures in any ten minutes, from records in any order.

    It keeps only the failures of addresses not yet found, which are at most four for each ten minutes.
    """

    def __init__(self) -> None:
        self.addresses = pl.Series("address", [], pl.String)
        self._failures = SCHEMA.to_frame().select("address", "time", "failures")

    def watching(self, chunks: Iterable[Cases]) -> Iterator[Cases]:
        for cases in chunks:
            self._add(cases.frame.select(self._failures.columns))
            yield cases

    def _add(self, records: pl.DataFrame) -> None:
        address = pl.col("address")
        new = records.filter(pl.col("failures") > 0, ~address.is_in(self.addresses.implode())).drop_nulls("address")
        if new.is_empty():
            return
        failures = pl.concat([self._failures, new], rechunk=True)
        # A row for each failure, so that a burst is a failure whose fourth successor is near enough.
        single = (
            failures.filter(address.is_in(new["address"].unique().implode()))
            .select(pl.col("address", "time").repeat_by(pl.col("failures").clip(1, BURST_FAILURES)).explode())
            .sort(address.cast(pl.Categorical).to_physical(), "time")
        )
        later = 1 - BURST_FAILURES
        near = pl.col("time").shift(later) - pl.col("time") <= timedelta(minutes=BURST_MINUTES)
        found = single.filter(near, address.shift(later) == address)["address"].unique()
        self.addresses = pl.concat([self.addresses, found])
        self._failures = failures.filter(~address.is_in(found.implode()))
