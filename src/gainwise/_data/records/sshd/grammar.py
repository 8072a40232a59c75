"""Messages to events, a column at a time.

Capture groups over a whole message are what makes log parsing slow. So one pattern without groups finds every
message's opening, and groups are captured only from the short remainder of each form's own messages.
"""

import ipaddress
import re
from contextlib import suppress
from functools import lru_cache

import numpy as np
import polars as pl

from gainwise._base.arrays import IntVector
from gainwise._data.records.sshd.forms import FORMS, Event, Form
from gainwise._data.records.sshd.headers import spellings_of

_OPENING = "^(?:" + "|".join(form.opening for form in FORMS) + ")"
_REPEATED = r"^message repeated (?P<times>[1-9][0-9]{0,8}) times?: \[ ?(?P<message>.*?) ?\]$"
_IPV4 = r"^(?:(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])\.){3}(?:25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])$"
_PEER_ENDING = " port [0-9]+(?: ssh2)?(?::| timed out|$)"
# sshd cuts a message at 500 bytes. A name whose escapes reach that far could leave an address of its choosing last.
# A key that was accepted came with a real name, though its certificate may be long.
_LONGEST_SAFE_REST = 300
_FIELDS = ("address", "port", "login", "pid", "ended")
_CAPTURED = pl.DataFrame(schema=dict.fromkeys(_FIELDS, pl.String) | {"twofold": pl.Boolean})
_FORM_FACTS = pl.DataFrame(
    [(form.event, form.known, not form.rest, bool(form.text) and form.event != Event.KEY_ACCEPTED) for form in FORMS],
    {"event": pl.UInt8, "known": pl.Boolean, "bare": pl.Boolean, "cuttable": pl.Boolean},
    orient="row",
)


def read_events(lines: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series]:
    """From `message` and `pid`: the lines that were recognised, in order, and the messages that were not.

    The former gain event, address, port, login, known, preauth, records (how many the line stands for) and attempts.
    """
    whole = lines["message"]
    times = pl.lit(1)
    if (wrapped := whole.str.starts_with("message repeated ")).any():  # by rsyslog
        inner = whole.set(~wrapped, None).str.extract_groups(_REPEATED).struct.unnest()
        whole = inner["message"].fill_null(whole)
        times = pl.lit(inner["times"]).fill_null("1")
    message = whole.str.strip_suffix(" [preauth]")
    lines = lines.with_columns(records=times.cast(pl.Int64), preauth=message.str.len_bytes() < whole.str.len_bytes())
    if message.str.ends_with(" [postauth]").any():
        message = message.str.strip_suffix(" [postauth]")
    opening = message.str.extract(_OPENING, 0)
    lines = lines.with_columns(message=message, opening=opening).drop_nulls("opening")

    spellings, positions = spellings_of(lines["opening"])
    facts = np.array([_facts(text) for text in spellings], dtype=np.int32).reshape(-1, 2)
    form, per_record = facts.take(positions, axis=0).T
    found = _captured(rest := lines["message"].str.strip_prefix(lines["opening"]), form)
    event, known, bare, cuttable = _FORM_FACTS[form]
    fits = bare | found["address"].is_not_null() | found["login"].is_not_null()
    if (doubtful := found["twofold"].fill_null(False) | cuttable & (rest.str.len_bytes() > _LONGEST_SAFE_REST)).any():
        found = found.select(pl.when(~doubtful).then(pl.all()).name.keep())
    by_pam = event.is_in([Event.PAM_FAILED.value, Event.PAM_FAILED_MORE.value])
    events = lines.drop("message", "opening").with_columns(
        event.set(found["ended"].is_not_null(), Event.CLOSED.value),
        address=_addresses(found["address"]),
        port=found["port"].cast(pl.Int32, strict=False),
        login=found["login"],
        pid=pl.coalesce(found["pid"].cast(pl.Int32, strict=False), "pid"),
        known=found["login"].is_not_null().zip_with(by_pam, known),  # PAM names only the users that it knows
        attempts=lines["records"] * pl.Series(per_record),
    )
    return events.filter(fits), pl.concat([message.filter(opening.is_null()), lines["message"].filter(~fits)])


@lru_cache(maxsize=1024)
def _facts(opening: str) -> tuple[int, int]:
    """The form that an opening belongs to, and how many attempts one such line stands for."""
    number = next(number for number, form in enumerate(FORMS) if re.fullmatch(form.opening, opening))
    several = FORMS[number].event in (Event.PAM_FAILED_MORE, Event.REPEATED)
    return number, int(re.findall("[0-9]+", opening)[0]) if several else 1


def _captured(rest: pl.Series, form: IntVector) -> pl.DataFrame:
    """What follows each opening, read by that opening's form."""
    order, sizes = np.argsort(form.astype(np.uint8), kind="stable"), np.bincount(form)  # a radix sort
    rest = rest.gather(order)
    starts = np.cumsum(sizes) - sizes
    parts = [_fields(FORMS[number], rest.slice(starts[number], sizes[number])) for number in np.flatnonzero(sizes)]
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    found = pl.concat([_CAPTURED.select("twofold"), *parts], how="diagonal", rechunk=True)[back]
    return pl.concat([found, _CAPTURED], how="diagonal")  # the fields that no line had are not worth gathering


def _fields(form: Form, rest: pl.Series) -> pl.DataFrame:
    if not form.rest:
        return rest.is_null().to_frame("twofold")
    fields = {}
    if form.text:
        ending = rest.str.extract(re.sub(r"\(\?P<\w+>", "(?:", form.rest), 0)
        fields[form.text] = rest.str.strip_suffix(ending)
        if ".*" in form.rest:  # more of the client's text may follow, so a line that offers two addresses gives none
            fields["twofold"] = rest.str.count_matches(_PEER_ENDING) > 1
        rest = ending
    return pl.DataFrame(fields | rest.str.extract_groups("^" + form.rest).struct.unnest().to_dict())


def _addresses(written: pl.Series) -> pl.Series:
    """Each address in its one standard spelling. A host's name is never resolved, and gives none."""
    spellings, positions = spellings_of(written)
    usual = pl.Series(spellings, dtype=pl.String).str.contains(_IPV4)
    standard = [text if is_usual else _standard(text) for text, is_usual in zip(spellings, usual, strict=True)]
    return pl.Series(standard, dtype=pl.String).gather(positions)


@lru_cache(maxsize=65_536)
def _standard(text: str) -> str | None:
    # Old servers put a colon straight after the address. A zone names an interface of the server's own.
    for spelling in (text, text.removesuffix(":")):
        with suppress(ValueError):
            address = ipaddress.ip_address(spelling.partition("%")[0])
            return str(getattr(address, "ipv4_mapped", None) or address)
    return None
