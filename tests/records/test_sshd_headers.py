"""One synthetic connection under the headers of many systems."""

import gzip
import json
from datetime import datetime

import pytest

import gainwise as gw
from gainwise._data.records.sshd import files
from tests.records.logs import FAILED, PAM, A, B, stamped, table

WHEN = datetime(2023, 3, 3, 10, 0, 5)
HEADERS = {
    "rsyslog, traditional": "Mar  3 10:00:05 gate sshd[7]: ",
    "rsyslog": "2023-03-03T06:30:05.000001-03:30 gate sshd-session[7]: ",
    "a space after the tag": "2023-03-03T10:00:05.5Z gate sshd[7]:  ",
    "RFC 3164": "<38>Mar  3 10:00:05 2001:db8::5 sshd[7]: ",
    "RFC 5424": "<38>1 2023-03-03T11:00:05.25+01:00 gate sshd 7 - - ",
    "RFC 5424, data": '<38>1 2023-03-03T10:00:05Z gate sshd - ID4 [a b="c: \\"] d"][e@1 f="g"] \ufeff',
    "syslog-ng, full": "2023 Mar  3 10:00:05.123 src@gate/relay sshd: ",
    "syslog-ng, unix": "1677837605 gate sshd[7]: ",
    "year before the time": "Mar  3 2023 10:00:05 gate sshd[7]: ",
    "year after the time": "Mar  3 10:00:05 2023 gate /usr/sbin/sshd[7]: ",
    "short-precise": "Mar 03 10:00:05.123456 gate sshd-auth[7]: ",
    "short-iso": "2023-03-03T15:30:05+0530 gate sshd[7]: ",
    "no host": "2023-03-03T10:00:05+00:00 sshd[7]: ",
    "short-full": "Fri 2023-03-03 10:00:05 UTC gate sshd[7]: ",
    "short-full, named zone": "Fri 2023-03-03 10:00:05 CET gate sshd[7]: ",
    "short-full, numbered zone": "Fri 2023-03-03 07:00:05 -03 gate sshd[7]: ",
    "short-unix": "1677837605.000001 gate sshd[7]: ",
    "with-unit": "Fri 2023-03-03 10:00:05 UTC gate ssh.service[7]: ",
    "with-unit, by socket": f"Fri 2023-03-03 10:00:05 UTC gate sshd@4-{B}:22-{A}:1.service[7]: ",
    "busybox": "Mar  3 10:00:05 gate local3.info sshd[7]: ",
    "busybox, small": "Mar  3 10:00:05 sshd[7]: ",
    "Alpine": "Mar  3 10:00:05 gate auth.info sshd-session.pam[7]: ",
    "OpenWrt": "Fri Mar  3 10:00:05 2023 auth.info sshd[7]: ",
    "BSD -v": "Mar  3 10:00:05 <4.6> gate sshd[7]: ",
    "BSD -vv": "Mar  3 10:00:05 <auth.info> gate sshd[7]: ",
    "NetBSD -vv": "Mar  3 10:00:05 <auth.info>gate sshd[7]: ",
    "Solaris": "Mar  3 10:00:05 gate sshd[7]: [ID 800047 auth.info] ",
    "macOS": "2023-03-03 02:00:05.123456-0800 0x2f41c    Default     0x0                  7      0    sshd: ",
    "macOS, syslog": "2023-03-03 10:00:05.123456+0000  localhost sshd[7]: ",
    "macOS, compact": "2023-03-03 10:00:05.123 Df sshd-session[7:2f41c] ",
    "program in brackets": "Mar  3 10:00:05 [sshd] ",
}
each_header = pytest.mark.parametrize("header", HEADERS.values(), ids=HEADERS)


@each_header
def test_one_attempt_under_each_header(read, header):
    # PAM logs under another facility, which must not pass for another host.
    by_pam = header.replace("auth.info", "authpriv.notice").replace("<4.6>", "<10.5>").replace("<38>", "<85>")
    units = read(f"{by_pam}pam_unix(sshd:auth): {PAM}{A}  user=root\r\n{header}{FAILED} \r\n", year=2023)
    assert table(units, "start", "records", "failures") == {A: (WHEN, 2, 1)}


@each_header
def test_a_name_that_imitates_a_header_is_a_name(read, header):
    forged = FAILED.replace(A, B)
    names = [f"x sshd[8]: {forged}", f"x]: {forged}", f'x"] {forged}', "last message repeated 9 times"]
    for other in (header.replace("ssh", "ftp"), header):
        log = f"{header}{FAILED}\n" * 20 + "".join(f"{other}Invalid user {name} from {A} port 1\n" for name in names)
        assert table(read(log, year=2023), "passwords_tried") == {A: 20}


def test_one_log_may_mix_its_headers(cli, tmp_path):
    (tmp_path / "log").write_text("".join(f"{header}{FAILED}\n" for header in HEADERS.values()), "utf-8")
    [unit] = cli("group", "log", "--format", "sshd", "--json").json["cases"]
    assert (unit["failures"], unit["duration"]) == (len(HEADERS), 0)


@pytest.mark.parametrize(
    "repeat",
    [
        "Mar  3 10:00:09 gate last message repeated 3 times",
        "Mar  3 10:00:09 <auth.info> gate syslogd: last message repeated 3 times",
        "Mar  3 10:00:09 --- last message repeated 3 times ---",
        "<38>1 2023-03-03T10:00:09Z gate syslogd - - - last message repeated 3 times",
    ],
)
@pytest.mark.parametrize("block", [1, 1000])
def test_repeats_of_the_line_above(read, monkeypatch, repeat, block):
    monkeypatch.setattr(files, "BLOCK_BYTES", block)
    assert table(read(f"{stamped(FAILED)}{repeat}\n{repeat}\n", year=2023), "failures", "duration") == {A: (7, 9)}


@pytest.mark.parametrize("layout", ["{}\n", "\x1e{}\n", "data: {}\n\n"], ids=["json", "json-seq", "json-sse"])
def test_the_journals_json(read, layout):
    entry = {"__REALTIME_TIMESTAMP": "1677837605000001", "_HOSTNAME": "gate", "SYSLOG_IDENTIFIER": "sshd", "_PID": "7"}
    forged = f"Received disconnect from {A} port 1:11: x\n{stamped(FAILED.replace(A, B))}"
    entries = [entry | {"MESSAGE": text} for text in (FAILED, list(FAILED.encode().replace(b"oo", b"\xff")), forged)]
    entries.append(entry | {"SYSLOG_IDENTIFIER": "cron", "MESSAGE": FAILED})
    units = read("".join(layout.format(json.dumps(entry)) for entry in entries))
    assert table(units, "start", "passwords_tried", "disconnects") == {A: (WHEN, 2, 1)}


@pytest.mark.parametrize(
    "log",
    [
        f"{FAILED}\n",
        f"[  812.000001] gate sshd[7]: {FAILED}\n",
        f"Fri 2023-03-03 10:00:05.000001 UTC [s=0a;i=1]\n    _PID=7\n    MESSAGE={FAILED}\n",
        f"__REALTIME_TIMESTAMP=1677837605000001\nMESSAGE={FAILED}\n\n",
        json.dumps({"__REALTIME_TIMESTAMP": "1677837605000001", "MESSAGE": FAILED}, indent=8),
    ],
    ids=["cat", "short-monotonic", "verbose", "export", "json-pretty"],
)
def test_the_journals_other_modes_are_refused_with_one_that_works(read, log):
    with pytest.raises(gw.InputError, match="-o short-iso"):
        read(log)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_cr_line_ends(read, pack):
    log = stamped(*[FAILED] * 1000, (8, FAILED.replace(A, B))).replace("\n", "\r")
    assert table(read(pack(log.encode())), "failures") == {A: 1000, B: 1}
