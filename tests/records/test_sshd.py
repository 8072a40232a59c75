import bz2
import gzip
import io
import lzma
import os
import sys
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gainwise as gw
from examples.make_sshd_log import Server
from gainwise._data.records.sshd import connections, files
from tests.records.logs import FAILED, PAM, UNKNOWN, A, B, stamped, table
from tests.support import shared

TRICKY = """\
Dec 31 23:59:58 gate sshd[101]: Failed password for root from 192.0.2.1 port 4001 ssh2
Jan  1 00:00:02 gate sshd-session[102]: Failed password for root from 192.0.2.2 port 4002 ssh2
2027-01-01T00:00:03.123456+01:00 gate sshd[103]: Failed password for root from 2001:db8::3 port 4003 ssh2
Jan  1 00:00:05 gate sshd[105]: message repeated 5 times: [ Failed password for root from 192.0.2.5 port 4005 ssh2]
Jan  1 00:00:06 gate sshd[106]: Invalid user two words from 192.0.2.6 port 4006
Jan  1 00:00:08 gate sshd[108]: Failed password for invalid user x from 198.51.100.99 port 22 ssh2 from 192.0.2.8 \
port 4008 ssh2
Jan  1 00:00:09 gate sshd[109]: Connection closed by authenticating user root 192.0.2.9 port 4009 [preauth]
Jan  1 00:00:10 gate sshd[110]: Invalid user  from 192.0.2.10 port 4010
Jan  1 00:00:11 gate sshd[111]: Failed password for root from ::ffff:192.0.2.11 port 4011 ssh2
Jan  1 00:00:12 gate sshd[112]: Invalid user Accepted password for root from 192.0.2.12 port 4012
Jan  1 00:00:13 gate sshd[113]: Received disconnect from 192.0.2.13 port 4013:11: Failed password for root from \
198.51.100.99 port 1 ssh2 [preauth]
Jan  1 00:00:14 gate sshd[114]: drop connection #0 from [192.0.2.14]:4014 on [192.0.2.200]:22 penalty: failed \
authentication
Jan  1 00:00:15 gate sshd[115]: pam_unix(sshd:auth): check pass; user unknown
Jan  1 00:00:15 gate sshd[115]: pam_unix(sshd:auth): authentication failure; logname= uid=0 euid=0 tty=ssh ruser= \
rhost=192.0.2.15
Jan  1 00:00:17 gate sshd[115]: Failed password for invalid user guest from 192.0.2.15 port 4015 ssh2
"""


def test_a_real_log_gives_its_known_counts(cli):
    found = cli("group", shared("logs/OpenSSH_2k.log"), "--format", "sshd", "--by", "address", "--json").json
    units = pl.DataFrame(found["cases"])
    # The file ends inside an attempt, whose PAM line is the 530th.
    assert units.select(pl.sum("passwords_tried", "passwords_accepted")).row(0) == (530, 1)
    assert table(units, "passwords_tried")["183.62.140.253"] == 287
    assert (found["lines"]["read"], found["lines"]["recognised"], units["address"].null_count()) == (2000, 2000, 0)


def test_lines_that_have_fooled_other_tools(read):
    units = read(TRICKY)
    passwords = {f"192.0.2.{host}": int(host in (1, 2, 8, 11, 15)) for host in (1, 2, 6, 8, 9, 10, 11, 12, 13, 14, 15)}
    assert table(units, "passwords_tried") == passwords | {"192.0.2.5": 5, "2001:db8::3": 1}
    assert units["passwords_accepted"].sum() == units["sessions"].sum() == 0
    assert table(units, "records", "logins_tried")["192.0.2.15"] == (3, 1)
    starts = table(units, "start")
    assert (starts[A], starts[B]) == (datetime(2026, 12, 31, 23, 59, 58), datetime(2027, 1, 1, 0, 0, 2))
    assert {"", "two words", "x from 198.51.100.99 port 22 ssh2"} < set(read(TRICKY, by="login")["login"])


def test_an_old_servers_child_joins_its_parent_only_if_one_fits(read):
    lines = [
        (201, f"Invalid user alex from {A}"),
        (209, "input_userauth_request: invalid user alex"),
        (201, UNKNOWN),
        (201, f"pam_unix(sshd:auth): {PAM}{A}"),
    ]
    assert table(read(stamped(*lines)), "records", "logins_tried", "logins_accepted") == {A: (4, 1, 0)}
    assert table(read(stamped(*lines, (202, f"Invalid user alex from {B}"))), "records") == {A: 3, B: 1, None: 1}


# Connections, logins tried and accepted, passwords tried and accepted, failures, sessions, disconnects.
@pytest.mark.parametrize(
    ("messages", "counts"),
    [
        ([f"Connection closed by authenticating user root {A} port 1 [preauth]"], (1, 1, 1, 0, 0, 1, 0, 1)),
        (
            [f"Connection from {A} port 1 on {B} port 22", f"Failed publickey for kim from {A} port 1 ssh2: RSA x",
             f"Accepted publickey for kim from {A} port 1 ssh2: ED25519 SHA256:y", "User child is on pid 8",
             (8, "18:00:00", f"Received disconnect from {A} port 1:11: disconnected by user"),
             (8, "18:00:00", f"Disconnected from user kim {A} port 1"),
             (7, "18:00:00", "pam_unix(sshd:session): session closed for user kim")],
            (1, 1, 1, 0, 0, 0, 1, 1),
        ),
        ([f"Disconnected from user kim {A} port 1 [postauth]"], (1, 1, 1, 0, 0, 0, 1, 1)),
        ([f"Disconnected from user kim {A} port 1"], (1, 1, 1, 0, 0, 0, 1, 1)),
        (
            [f"pam_unix(sshd:auth): {PAM}{A}  user=kim", "pam_sss(sshd:auth): authentication success; user=kim",
             f"Accepted password for kim from {A} port 1 ssh2"],
            (1, 1, 1, 1, 1, 0, 1, 0),
        ),
        (
            [f"pam_unix(sshd:auth): {PAM}{A}  user=root", f"PAM 2 more {PAM.replace(';', 's;')}{A}  user=root"],
            (1, 1, 1, 3, 0, 3, 0, 0),
        ),
        (
            [*[f"error: PAM: Authentication failure for root from {A}"] * 3,
             f"Failed keyboard-interactive/pam for root from {A} port 1 ssh2",
             f"error: maximum authentication attempts exceeded for root from {A} port 1 ssh2 [preauth]",
             f"Disconnecting authenticating user root {A} port 1: Too many authentication failures [preauth]"],
            (1, 1, 1, 3, 0, 3, 0, 1),
        ),
        (
            [f"User root from {A} not allowed because not listed in AllowUsers",
             f"pam_unix(sshd:auth): {PAM}{A}  user=root", FAILED.replace("root", "invalid user root")],
            (1, 1, 0, 1, 0, 1, 0, 0),
        ),
        ([f"pam_unix(sshd:auth): {PAM}localhost  user=root", FAILED], (1, 1, 1, 1, 0, 1, 0, 0)),
        ([f"Partial password for kim from {A} port 1 ssh2"], (1, 1, 1, 1, 1, 0, 0, 0)),
        (
            ["error: kex_exchange_identification: banner line contains invalid characters",
             f"banner exchange: Connection from {A} port 1: invalid format",
             (8, f"Unable to negotiate with {A} port 2: no matching cipher found. Their offer: x [preauth]"),
             (9, f"ssh_dispatch_run_fatal: Connection from {A} port 3: incomplete message [preauth]"),
             (10, f"Connection from {A} port 4 on {B} port 22"),
             (1, f"Timeout before authentication for connection from {A} to {B}, pid = 10"),
             (1, f"drop connection #9 from [{A}]:5 on [{B}]:22 past MaxStartups"),
             (1, "Server listening on 0.0.0.0 port 22.")],
            (5, 0, 0, 0, 0, 0, 0, 5),
        ),
        ([f"error: PAM: Permission denied for kim from {A}"], (1, 1, 1, 1, 0, 1, 0, 0)),
        ([f"error: PAM: authentication error for kim from {A} via {B}"], (1, 1, 1, 1, 0, 1, 0, 0)),
        ([f"Failed keyboard-interactive for <invalid username> from {A} port 1 ssh2"], (1, 1, 0, 1, 0, 1, 0, 0)),
        ([f"Connection from {A} port 1 timed out [preauth]"], (1, 0, 0, 0, 0, 0, 0, 1)),
        ([f"Connection from {A} port 1: message authentication code incorrect"], (1, 0, 0, 0, 0, 0, 0, 1)),
        ([f"administratively prohibited connection for kim from {A} port 1"], (1, 1, 1, 0, 0, 1, 0, 1)),
        (
            [f"Accepted publickey for kim from {A} port 1 ssh2: ED25519-CERT SHA256:y ID {'k' * 350} (serial 1)",
             (8, "11:00:00", f"terminating inactive connection from user kim {A} port 1")],
            (1, 1, 1, 0, 0, 0, 1, 1),
        ),
        (
            [(1, f"srclimit_penalise: {A}/32: activating ipv4 penalty of 19.500 seconds for penalty: caused crash"),
             (1, f"Session process 7 unpriv child crash for connection from {A} to {B}"),
             (1, f"drop connection #0 from [{A}]:5 on [{B}]:22 penalty: caused crash"),
             (1, "Maxstartups logging rate-limited: additional 40 connections dropped"),
             (1, "PerSourcePenalties logging rate-limited: additional 9 connections dropped")],
            (1, 0, 0, 0, 0, 0, 0, 1),
        ),
    ],
)  # fmt: skip
def test_each_attempt_counts_once(read, messages, counts):
    names = "connections logins_tried logins_accepted passwords_tried passwords_accepted failures sessions disconnects"
    assert table(read(stamped(*messages)), *names.split()) == {A: counts}


def test_old_pam_only_lines_and_bsd_repeats(read):
    old = f"Jun 14 15:16:01 gate sshd(pam_unix)[19]: {PAM}{A} \n"
    assert table(read(old + "Jun 14 15:16:09 gate last message repeated 3 times\n"), "passwords_tried") == {A: 4}
    other = "Jun 14 15:16:02 gate su[3]: failed\nJun 14 15:16:09 gate last message repeated 3 times\n"
    assert table(read(old + other), "passwords_tried") == {A: 1}


@pytest.mark.parametrize("first_ends", [[], [f"Connection closed by {A} port 1 [preauth]"]])
def test_a_reused_process_id_starts_a_new_connection(read, first_ends):
    units = read(stamped(FAILED, *first_ends, UNKNOWN, f"Failed password for invalid user x from {B} port 2 ssh2"))
    assert table(units, "records", "logins_accepted") == {A: (1 + len(first_ends), 1), B: (2, 0)}


def test_a_record_does_not_take_the_address_of_a_connection_long_gone(read):
    assert table(read(stamped(FAILED, (7, "12:00:00", UNKNOWN))), "records") == {A: 1, None: 1}


PIECES = [" from ", "198.51.100.99", " port 22", " ssh2", ": ", " [preauth]", "invalid user ", " ", "]", "rhost=", "é"]
PIECES += [" via ", " via 198.51.100.99", "<invalid username>", "[ID 1 auth.info] "]
PIECES += [" from 198.51.100.99 port 22 ssh2", " 198.51.100.99 port 22", "Accepted password for root", " timed out"]
PIECES += ["Mar  3 10:00:00 gate sshd[9]: ", "message repeated 9 times: [ ", " last message repeated 9 times", "\r"]
CHOSEN = [
    "Invalid user {} from PEER",
    "input_userauth_request: invalid user {} [preauth]",
    "Failed password for invalid user {} from PEER ssh2",
    "message repeated 2 times: [ Failed password for invalid user {} from PEER ssh2]",
    "Failed none for invalid user {} from PEER ssh2",
    "Failed publickey for invalid user {0} from PEER ssh2: RSA-CERT SHA256:x ID {0} (serial 1)",
    "Postponed keyboard-interactive for invalid user {} from PEER ssh2 [preauth]",
    "error: PAM: Authentication failure for illegal user {} from HOST",
    "error: PAM: authentication error for illegal user {} from HOST via 192.0.2.200",
    "administratively prohibited connection for invalid user {} from PEER",
    "Connection from invalid user {} PEER timed out [preauth]",
    "error: maximum authentication attempts exceeded for invalid user {} from PEER ssh2 [preauth]",
    "Received disconnect from PEER:11: {} [preauth]",
    "Received disconnect from HOST: 11: {}",
    "Connection closed by invalid user {} PEER [preauth]",
    "Disconnected from invalid user {} PEER [preauth]",
    "Disconnecting invalid user {0} PEER: Change of username or service not allowed: ({0},ssh-connection) [preauth]",
    "ssh_dispatch_run_fatal: Connection from invalid user {} PEER: incomplete message [preauth]",
    "Unable to negotiate with PEER: no matching cipher found. Their offer: {} [preauth]",
    "Bad protocol version identification '{}' from PEER",
]


def log_with(texts):
    """A connection for each text and form, each from its own address."""
    pairs = [(text, form) for text in texts for form in CHOSEN]
    for pid, (text, form) in enumerate(pairs, 1):
        host = f"2001:db8::{pid}"
        yield pid, f"Connection from {host} port 9 on {A} port 22"
        yield pid, form.replace("PEER", f"{host} port 9").replace("HOST", host).format(text)


@pytest.fixture(scope="module")
def with_plain_text(read):
    return read(stamped(*log_with(["guest"] * 20))).drop("distinct_login")


@settings(max_examples=15)
@given(
    st.lists(
        st.lists(
            st.sampled_from(PIECES) | st.text(st.characters(codec="utf-8", exclude_characters="\n"), max_size=3),
            max_size=6,
        ),
        min_size=20,
        max_size=20,
    )
)
def test_no_text_of_the_clients_moves_or_changes_a_count(read, with_plain_text, pieces):
    assert with_plain_text["records"].min() == 2
    assert read(stamped(*log_with(map("".join, pieces)))).drop("distinct_login").equals(with_plain_text)


@pytest.mark.parametrize(
    "cut",
    [
        "Connection closed by invalid user " + r"\001" * 95 + " 198.51.100.99 port 22",
        "Connection closed by invalid user x 198.51.100.99%" + r"\001" * 110 + " port 22",
        "Disconnecting invalid user x 198.51.100.99 port 22: " + r"\001" * 112,
        "administratively prohibited connection for invalid user x from 198.51.100.99 port 22",
    ],
    ids=["name", "zone", "reason", "spaces"],
)
def test_an_address_left_at_the_end_of_a_cut_message_is_not_believed(read, cut):
    assert table(read(stamped(f"Invalid user x from {A} port 1", cut.ljust(500))), "records") == {A: 2}


def test_another_program_cannot_speak_for_sshd(cli, tmp_path):
    quoting = f"Mar  3 10:00:00 gate sudo: kim : COMMAND=/bin/echo sshd[1]: {FAILED}\n"
    (tmp_path / "log").write_text(stamped(*[FAILED] * 20, "Novel thing 12", "Novel thing 345") + quoting + "scrap\n")
    found = cli("group", "log", "--format", "sshd", "--json").json
    assert found["records"] == 20
    assert found["lines"] == {
        "read": 24,
        "recognised": 20,
        "unrecognised": 3,
        "other_programs": 1,
        "commonest_unrecognised": {"Novel thing #": 2, "scrap": 1},
    }


@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_compression_and_stray_bytes(read, pack):
    line = stamped(FAILED).encode()
    content = b"\xef\xbb\xbf" + line + b"\0\0\0" + line + line.replace(b"root", b"\xff\xfe") + line.rstrip()
    assert table(read(pack(content)), "passwords_tried") == {A: 4}


def test_rotated_files_are_put_in_order_and_years_follow_their_dates(tmp_path):
    contents = {
        "auth.log": (f"Jan  1 00:00:01 gate sshd[7]: {FAILED}\n", datetime(2022, 1, 3)),
        "auth.log.1": (
            f"Dec 31 23:59:59 gate sshd[7]: pam_unix(sshd:auth): {PAM}{A}\n",
            datetime(2021, 12, 31, 23, 59),
        ),
        "auth.log.2": ("", datetime(2021, 12, 1)),
    }
    for name, (text, modified) in contents.items():
        (tmp_path / name).write_text(text)
        os.utime(tmp_path / name, (modified.timestamp(),) * 2)
    units = gw.group([tmp_path / name for name in contents], format="sshd")
    assert table(units, "start", "duration", "passwords_tried") == {A: (datetime(2021, 12, 31, 23, 59, 59), 2, 1)}


def test_february_29_decides_the_year_of_a_copy(tmp_path):
    (path := tmp_path / "log").write_text(
        "".join(f"{day} 10:00:00 g sshd[7]: {FAILED}\n" for day in ("Dec 30", "Feb 29"))
    )
    os.utime(path, (datetime(2026, 6, 1).timestamp(),) * 2)
    assert gw.group(path, format="sshd", every="1d")["start"].to_list() == [
        datetime(2023, 12, 30),
        datetime(2024, 2, 29),
    ]
    with pytest.raises(gw.InputError, match="would fall in 2025"):
        gw.group(path, format="sshd", year=2024)


def test_a_simulated_server_is_counted_exactly_however_the_file_is_cut(read, monkeypatch):
    server = Server(seed=3, addresses=40)
    log = "".join(server.lines(300))
    units = read(log)
    for name, truth in (("passwords_tried", server.passwords), ("sessions", server.sessions)):
        assert table(units, name) == {address: truth[address] for address in server.connections}
    assert table(units, "connections") == table(units, "disconnects") == server.connections
    whole = read(log, by="connection")
    monkeypatch.setattr(files, "BLOCK_BYTES", 9000)
    monkeypatch.setattr(connections, "_RECENT_LINES", 1)
    assert read(log, by="connection").equals(whole)


def test_units_by_address_login_and_interval(read):
    later = (8, "10:10:00", FAILED)
    units = read(
        stamped(FAILED, (9, f"Accepted password for kim from {A} port 2 ssh2"), later),
        by=["address", "login"],
        every="10m",
    )
    found = units.select("login", pl.col("start").dt.minute(), "passwords_tried", "passwords_accepted").rows()
    assert found == [("kim", 0, 1, 1), ("root", 0, 1, 0), ("root", 10, 1, 0)]


def test_standard_input(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(stamped(FAILED).encode()))))
    assert cli("group", "-", "--format", "sshd", "--json").json["cases"][0]["passwords_tried"] == 1


@pytest.mark.parametrize("content", [b"", b"-- No entries --\n", b"Mar  3 10:00:00 gate cron[1]: hello\n"])
def test_a_log_with_nothing_from_sshd_lifts_no_ban(read, content, cli, tmp_path):
    assert read(content).is_empty()
    (tmp_path / "quiet").write_bytes(content)
    ran = cli("ban", "quiet", "--emit", "nft")
    assert (ran.status, ran.out, "--accept log" in ran.err) == (2, "", True)


@pytest.mark.parametrize(
    "unread",
    [
        stamped("Some new wording"),
        stamped(FAILED).replace("gate", "gate with more words"),
        stamped(FAILED).replace("sshd", "sshd-worker"),
        stamped(FAILED).replace("Mar  3", "3. März"),
        stamped(FAILED).replace("\n", "\r"),
    ],
    ids=["message", "header", "program", "date", "line end"],
)
def test_a_log_of_which_little_is_recognised_is_refused(cli, tmp_path, unread):
    (tmp_path / "log").write_bytes((stamped(FAILED) + unread * 9).encode())
    ran = cli("ban", "log", "--emit", "nft")
    assert (ran.status, ran.out) == (2, "")
    assert "were not recognised, so the counts may be too low" in " ".join(ran.err.split())


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"a,b\n1,2\n", {}, "no line starts with a time"),
        (gzip.compress(stamped(FAILED).encode())[:-9], {}, "cut short"),
        (stamped(FAILED).encode("utf-16"), {}, "UTF-16"),
        (b"", {"by": "adress"}, 'Did you mean "address"'),
        (b"", {"year": 24}, "not a year"),
    ],
    ids=["table", "cut", "utf-16", "key", "year"],
)
def test_mistakes_are_refused(read, content, options, message):
    with pytest.raises(gw.InputError, match=message):
        read(content, **options)
