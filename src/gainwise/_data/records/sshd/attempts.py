"""What each record adds to the counts. One attempt counts once, however many lines it wrote."""

import numpy as np
import polars as pl

from gainwise._base.arrays import IntVector
from gainwise._data.records.sshd.connections import Connections
from gainwise._data.records.sshd.forms import Event

COUNTS = (
    "connections",
    "logins_tried",
    "logins_accepted",
    "passwords_tried",
    "passwords_accepted",
    "failures",
    "unknown_name_failures",
    "refused_keys",
    "sessions",
    "disconnects",
)
SCHEMA = pl.Schema({"time": pl.Datetime("us"), "connection": pl.Int64(), "address": pl.String(), "login": pl.String()})
SCHEMA.update(dict.fromkeys(("records", *COUNTS), pl.Int64()))


def records_of(connections: Connections) -> pl.DataFrame:
    """A row of `SCHEMA` for each event."""
    events = connections.events
    between = connections.between
    repeats = events["records"].to_numpy()

    # A connection cannot change its login name, so it tries one at most.
    named = connections.earliest(events["known"].is_not_null().to_numpy())
    unknown = connections.any(events["known"].eq_missing(False).to_numpy())
    right = repeats * between(Event.PASSWORD_PARTIAL, Event.PASSWORD_ACCEPTED)
    wrong = _wrong_passwords(connections, right)
    sessions = repeats * between(Event.PASSWORD_ACCEPTED, Event.KEY_ACCEPTED)
    # The log may begin after the login that this goodbye belongs to.
    sessions += connections.earliest(connections.event == Event.LEFT) & ~connections.any(sessions > 0)
    turned_away = named & ~connections.any(right + wrong + sessions > 0)
    counts = {
        "connections": connections.first,
        "logins_tried": named,
        "logins_accepted": named & ~unknown,
        "passwords_tried": right + wrong,
        "passwords_accepted": right,
        "failures": wrong + turned_away,
        "unknown_name_failures": (wrong + turned_away) * unknown,
        "refused_keys": turned_away & ~unknown,
        "sessions": sessions,
        "disconnects": connections.earliest(between(Event.LEFT, Event.DROPPED)),
    }
    return pl.DataFrame(
        {
            "time": (events["time"] * 1_000_000).cast(SCHEMA["time"]),
            "connection": connections.first_line,
            "address": connections.spread("address"),
            "login": connections.spread("login"),
            "records": repeats,
        }
        | {name: counts[name].astype(np.int64, copy=False) for name in COUNTS}
    )


def _wrong_passwords(connections: Connections, right: IntVector) -> IntVector:
    """sshd and PAM may each report an attempt. A connection is counted from one of them alone.

    pam_unix is heard only where sshd is silent: it also reports a failure when another module then lets the user in.
    """
    attempts = connections.events["attempts"].to_numpy()
    event = connections.event
    total = connections.total
    by_sshd = attempts * (event == Event.PASSWORD_FAILED)
    by_prompt = attempts * (event == Event.PROMPT_FAILED)
    by_pam = attempts * ((event == Event.PAM_FAILED) | (event == Event.PAM_FAILED_MORE))
    wrong: IntVector = by_sshd + by_pam * ~connections.any(by_sshd + right > 0)
    return np.where(total(by_prompt - by_sshd) > 0, by_prompt, wrong) if by_prompt.any() else wrong
