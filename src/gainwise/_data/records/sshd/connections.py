"""Which lines belong to one connection. A process id says so only for a while, since ids are reused."""

from collections.abc import Iterable, Iterator

import numpy as np
import polars as pl

from gainwise._base.arrays import BoolVector, IntVector
from gainwise._base.notes import note
from gainwise._data.records.sshd.forms import Event
from gainwise._data.records.sshd.order import SLIP_SECONDS

# sshd gives a client two minutes to log in by default. Only a session may be silent for longer than this.
_IDLE_SECONDS = 600
# A connection waits for more lines while it is recent by the clock or by position, but not without bound.
_RECENT_LINES = 2_000
_LONGEST_WAIT_LINES = 100_000
_MOST_OPEN_SESSIONS = 20_000

_ACCEPTED = [Event.PASSWORD_ACCEPTED.value, Event.KEY_ACCEPTED.value]


class Connections:
    """Events sorted by connection, with the means to sum over each."""

    def __init__(self, events: pl.DataFrame, first: BoolVector) -> None:
        self.events = events
        self.first = first
        self.event: IntVector = events["event"].to_numpy()
        self.starts = np.flatnonzero(first)
        self.number = np.cumsum(first) - 1
        self.first_line = np.minimum.reduceat(events["line"].to_numpy(), self.starts).take(self.number)

    def total(self, values: IntVector | BoolVector) -> IntVector:
        """For each row, the sum over its connection."""
        totals: IntVector = np.add.reduceat(values, self.starts, dtype=np.int64)
        return totals.take(self.number)

    def any(self, rows: BoolVector) -> BoolVector:
        """For each row, whether its connection has one of these rows."""
        found = np.zeros(len(self.starts), dtype=bool)
        found[self.number[np.flatnonzero(rows)]] = True
        return found.take(self.number)

    def earliest(self, rows: BoolVector) -> BoolVector:
        """Of these rows, the first in each connection."""
        found = np.flatnonzero(rows)
        earliest = np.zeros_like(rows)
        earliest[found.compress(np.diff(self.number.take(found), prepend=-1) > 0)] = True
        return earliest

    def spread(self, column: str) -> pl.Series:
        """For each row, the first value that its connection has."""
        series = self.events[column]
        source = self.starts.copy()
        found = np.flatnonzero(self.earliest(series.is_not_null().to_numpy()))
        source[self.number[found]] = found
        return series.gather(source[self.number])

    def between(self, first: Event, last: Event) -> BoolVector:
        return (self.event >= first) & (self.event <= last)


_GLANCED_LINES = 500
_FEWEST_LINES = 3


def whole_connections(blocks: Iterable[pl.DataFrame]) -> Iterator[tuple[Connections, BoolVector]]:
    """Connections, and which of their rows are now final. The rest are held over, and come again with later lines."""
    held = pl.DataFrame()
    done = 0
    for block in blocks:
        block = block.with_columns(counted=False, position=pl.int_range(done, done := done + block.height))
        connections = _connect(_without_copies(pl.concat([held, block], how="diagonal", rechunk=True)))
        final, held = _hold_over(connections, block["time"][-1], done)
        yield connections, final
    if held.height:
        connections = _connect(held)
        yield connections, ~connections.events["counted"].to_numpy()


def _without_copies(events: pl.DataFrame) -> pl.DataFrame:
    """Each line once, though it stands in several files, or twice in one because two programs logged it."""
    same = ["host", "pid", "time", "event", "address", "port", "login"]
    fresh = events.filter(~pl.col("counted"))
    times = _times_each_line_stands(fresh, same)
    if times == 1 and fresh["file"].n_unique() == 1:
        return events
    nth = pl.int_range(pl.len()).over("file", *same)
    once = events.filter(pl.struct(*same, nth=nth // times).is_first_distinct())
    if once.height < events.height:
        note("Some lines stand in the logs more than once. Each was counted once.")
    return once


def _times_each_line_stands(events: pl.DataFrame, same: list[str]) -> int:
    """A few lines repeat because an attempt did, within one second. If most do, the logger wrote them all again."""
    # The lines of the earliest processes show it wherever their copies stand.
    some = events.filter(pl.col("pid").is_in(events["pid"].head(_GLANCED_LINES).implode()))
    repeats = some.group_by("file", *same).len()["len"]
    return int(repeats.quantile(0.2, "lower") or 1) if len(repeats) >= _FEWEST_LINES else 1


def _connect(events: pl.DataFrame) -> Connections:
    events = _adopt_by_address(_adopt_by_login(_adopt_by_port(events)))
    process = events["host"].to_numpy() + events["pid"].to_numpy().astype(np.uint64)
    event = events["event"].to_numpy()
    time = events["time"].to_numpy()
    port = events["port"].fill_null(0).to_numpy()
    address = np.where(events["address"].is_null().to_numpy(), 0, events["address"].hash().to_numpy())
    # Within a second, lines may come in any order. Those about one client are put in the order of a connection's life.
    order = np.lexsort((time, process))
    first = np.append(True, np.diff(process[order]) != 0)
    event, time, address, port = (values.take(order) for values in (event, time, address, port))
    turn = np.cumsum(_or_new_peer(first | (np.diff(time, prepend=0) != 0), event, address, port))
    within = np.argsort(turn * len(Event) + event, kind="stable")
    order, event, address, port = (values.take(within) for values in (order, event, address, port))

    before = _previous(np.where(event < Event.PAM_FAILED_MORE, event, 0), first)
    in_session = (before >= Event.PASSWORD_ACCEPTED) & (before <= Event.IN_SESSION) & (event >= Event.IN_SESSION)
    first |= (np.diff(time, prepend=time[0]) > _IDLE_SECONDS) & ~in_session
    first |= (event == Event.DROPPED) | (before == Event.DROPPED)
    same_port = (port != 0) & (port == _previous(port, first))
    first |= (event <= Event.KEY_ACCEPTED) & (before >= Event.PASSWORD_ACCEPTED) & ~same_port
    return Connections(events[order], _or_new_peer(first, event, address, port))


def _or_new_peer(first: BoolVector, event: IntVector, address: IntVector, port: IntVector) -> BoolVector:
    # These lines come before the one that gives their address, so they side with what follows.
    leads = ((event == Event.CONNECTED) | (event == Event.PAM_UNKNOWN) | (event == Event.PAM_FAILED)) & (address == 0)
    following = _previous(address[::-1], np.append(first[1:], True)[::-1])[::-1]
    for values in (np.where(leads, following, address), port):
        known = _previous(values, first)
        first = first | ((values != 0) & (known != 0) & (values != known))
    return first


def _previous(values: IntVector, first: BoolVector) -> IntVector:
    """For each row, the last value other than 0 above it in its run; 0 if there is none."""
    latest = np.maximum.accumulate(np.arange(len(values), dtype=np.int32) * ((values != 0) | first))
    return values.take(np.roll(latest, 1)) * ~first


def _adopt_by_port(events: pl.DataFrame) -> pl.DataFrame:
    """Where a log has no process ids, the client's port stands in. A line without one takes a neighbour's."""
    if not (lacking := events["pid"] == 0).any():
        return events
    early = pl.col("event") < Event.PASSWORD_FAILED.value
    peer = pl.col("port")
    ports = events
    near = pl.when(early).then(peer.backward_fill()).otherwise(peer.forward_fill())
    for by, rows in (("address", pl.lit(True)), ("host", pl.col("address").is_null())):
        ports = ports.with_columns(pl.when(rows).then(near.over(by, order_by=["time", "event"])).otherwise(peer))
    return events.with_columns(pid=(-ports["port"].fill_null(0)).zip_with(lacking, events["pid"]))


def _adopt_by_login(events: pl.DataFrame) -> pl.DataFrame:
    """Old servers' children log under their own id and give no address. One joins a parent that alone fits."""
    orphans = (pl.col("event") == Event.NAMED_IN_CHILD.value) & ~pl.col("preauth")
    if not events.select(orphans.any()).item():
        return events
    rows = events.with_row_index("row")
    match = ["host", "time", "login"]
    parents = rows.filter(pl.col("event") == Event.NAMED.value, pl.col("address").is_not_null())
    children = rows.filter(orphans).join(parents, on=["host", "pid", "login"], how="anti")
    parents = parents.unique([*match, "pid"]).unique(match, keep="none")
    return _with_pids(events, children.select("row", *match).join(parents.select("pid", *match), on=match))


def _adopt_by_address(events: pl.DataFrame) -> pl.DataFrame:
    """After a login, a child process logs the goodbye. It joins the latest login from its address and port."""
    rows = events.select("host", "address", "port", "pid", "time", "event", "preauth").with_row_index("row")
    logins = rows.filter(pl.col("event").is_in(_ACCEPTED)).drop("event", "preauth").sort("time")
    if logins.is_empty():
        return events
    goodbyes = rows.filter(
        pl.col("event").is_in([Event.LEFT.value, Event.CLOSED.value]),
        ~pl.col("preauth"),
        pl.col("address").is_in(logins["address"].implode()),
    )
    # With no port to go by, a goodbye is a child's only if its process said nothing else.
    alone = pl.col("pid").is_in(rows.filter(pl.col("event") < Event.LEFT.value)["pid"].implode()).not_()
    for wanted, by in (
        (pl.col("port").is_not_null(), ["host", "address", "port"]),
        (pl.col("port").is_null() & alone, ["host", "address"]),
    ):
        if (children := goodbyes.filter(wanted).drop("pid").sort("time")).height:
            events = _with_pids(events, children.join_asof(logins, on="time", by=by, check_sortedness=False))
    return events


def _with_pids(events: pl.DataFrame, changes: pl.DataFrame) -> pl.DataFrame:
    changes = changes.drop_nulls("pid")
    return events.with_columns(events["pid"].clone().scatter(changes["row"], changes["pid"]))


def _hold_over(connections: Connections, now: int, done: int) -> tuple[BoolVector, pl.DataFrame]:
    """Which rows are final, and those to keep. Of a session still open, one row is kept, marked as counted."""
    events = connections.events
    counted = events["counted"].to_numpy()
    age = done - events["position"].to_numpy()
    recent = (now - events["time"].to_numpy() <= _IDLE_SECONDS + SLIP_SECONDS) | (age < _RECENT_LINES)
    overdue = (age > _LONGEST_WAIT_LINES) & ~counted
    waits = connections.any(recent & ~counted) & ~connections.any(overdue)

    pid = events["pid"].to_numpy()[connections.starts]
    replaced = np.append(pid[1:] == pid[:-1], False)[connections.number]
    closed = connections.any(connections.between(Event.LEFT, Event.DROPPED))
    logins = connections.earliest(connections.between(Event.PASSWORD_ACCEPTED, Event.KEY_ACCEPTED))
    sessions = events.with_columns(line=connections.first_line).filter(logins & ~(waits | closed | replaced))
    sessions = sessions.with_columns(counted=True).top_k(_MOST_OPEN_SESSIONS, by="position")
    return ~(waits | counted), pl.concat([sessions, events.filter(waits)]).sort("position")
