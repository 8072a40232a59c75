"""The order of lines and of files changes no count."""

import gzip
import os
import random
import re
from datetime import datetime

import pytest

import gainwise as gw
from examples.make_sshd_log import Server
from gainwise._data.records.sshd import connections, files, order
from tests.records.logs import FAILED, A, B, stamped, table
from tests.support import shared

ORDERS = {
    "newest first": lambda lines: lines[::-1],
    "sorted as text": sorted,
    "shuffled": lambda lines: random.Random(0).sample(lines, len(lines)),
    "cat auth.log*": lambda lines: lines[900:] + lines[401:900] + lines[:401],
    "each part newest first": lambda lines: lines[:700][::-1] + lines[700:][::-1],
}
each_order = pytest.mark.parametrize("arrange", ORDERS.values(), ids=ORDERS)


def simulated(**options):
    server = Server(seed=5, addresses=30, seconds_between=700)  # it runs over New Year
    return server, list(server.lines(300, **options))


def assert_exact(units, server):
    for name, truth in (("passwords_tried", server.passwords), ("sessions", server.sessions)):
        assert table(units, name) == {address: truth[address] for address in server.connections}
    assert table(units, "connections") == table(units, "disconnects") == server.connections


@pytest.fixture(params=["whole", "in blocks"])
def blocks(request, monkeypatch):
    if request.param == "in blocks":
        monkeypatch.setattr(files, "BLOCK_BYTES", 30_000)
        monkeypatch.setattr(order, "_MARK_EVERY", 3)
        monkeypatch.setattr(connections, "_RECENT_LINES", 1)


@each_order
def test_a_simulated_server_is_counted_exactly_in_any_order(read, blocks, arrange):
    server, lines = simulated()
    assert_exact(units := read("".join(arrange(lines))), server)
    assert units.drop("start").equals(read("".join(lines)).drop("start"))


@each_order
def test_a_real_log_gives_the_same_units_in_any_order(read, arrange):
    lines = shared("logs/OpenSSH_2k.log").read_text().splitlines()
    assert read("\n".join(arrange(lines)), every="10m").equals(read("\n".join(lines), every="10m"))


def test_three_failures_printed_newest_first_are_no_ban(cli):
    [verdict] = cli("ban", shared("faults/newest-first.log"), "--json").json["addresses"]
    assert (verdict["failures"], verdict["connections"]) == (3, 3)
    assert verdict["action"] != "ban"


def test_files_that_share_each_connection(tmp_path, blocks):
    server, lines = simulated(rfc3339=True)
    for name, by_pam in (("secure", True), ("messages", False)):
        (tmp_path / name).write_text("".join(line for line in lines if ("pam_unix" in line) == by_pam))
    assert_exact(gw.group(list(tmp_path.iterdir()), format="sshd"), server)


@pytest.mark.parametrize("copied", [slice(0, 900), slice(850, 950)], ids=["left behind", "overlap"])
def test_lines_that_rotation_left_in_two_files_count_once(tmp_path, blocks, copied):
    server, lines = simulated(rfc3339=True)
    (tmp_path / "auth.log").write_text("".join(lines[900:]))
    (tmp_path / "auth.log.1").write_text("".join(lines[:900]))
    (tmp_path / "auth.log.1.gz").write_bytes(gzip.compress("".join(lines[copied]).encode()))
    assert_exact(gw.group(sorted(tmp_path.iterdir()), format="sshd"), server)


def test_connections_that_overlap_in_a_log_without_process_ids(read):
    server = Server(seed=5, addresses=200, seconds_between=3)
    units = read(re.sub(r"\[[0-9]+\]", "", "".join(server.lines(100)))).drop_nulls("address")
    assert table(units, "passwords_tried") == {address: server.passwords[address] for address in server.connections}


def test_a_repeat_is_not_laid_on_the_wrong_address_when_the_newest_comes_first(cli, tmp_path):
    repeat = "Mar  3 10:00:30 gate last message repeated 99 times\n"
    (tmp_path / "log").write_text(stamped((8, "10:00:30", FAILED.replace(A, B))) + repeat + stamped(FAILED))
    found = cli("ban", "log", "--json").json
    assert [verdict["failures"] for verdict in found["addresses"]] == [1, 1]
    assert found["lines"]["unrecognised"] == 1


def test_february_29_decides_the_year_of_a_copy_that_is_newest_first(tmp_path):
    (path := tmp_path / "log").write_text("".join(f"{day} 10:00:00 sshd[7]: {FAILED}\n" for day in ("Mar 2", "Feb 29")))
    os.utime(path, (datetime(2026, 6, 1).timestamp(),) * 2)
    assert table(gw.group(path, format="sshd"), "start", "duration") == {A: (datetime(2024, 2, 29, 10), 2 * 86_400)}
