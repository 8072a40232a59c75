import io
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import dirichlet_multinomial

from examples.make_sshd_log import Server
from gainwise._data.records.sshd import files
from gainwise._sshd.assumptions import Assumptions
from tests.support import ROOT, need, shared

A = "192.0.2.1"


def attempts(address, seconds, verdict="Failed"):
    return [(second, f"{verdict} password for root from {address}") for second in seconds]


def write_log(*entries):
    lines = (
        f"2024-05-01T{second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}Z "
        f"g sshd[{pid}]: {text} port {pid} ssh2\n"
        for pid, (second, text) in enumerate(sorted(entry for some in entries for entry in some), 1)
    )
    Path("log").write_text("".join(lines))


def verdicts(ran, key="action"):
    return {entry["address"]: entry[key] for entry in ran.json["addresses"]}


def test_the_busiest_address_of_a_real_log_is_banned_and_its_one_user_is_not(cli):
    ran = cli("ban", shared("logs/OpenSSH_2k.log"), "--json")
    assert (verdicts(ran)["183.62.140.253"], verdicts(ran, "banned_under")["183.62.140.253"]) == ("ban", "all")
    assert verdicts(ran)["119.137.62.142"] == "allow"
    assert ran.json["plausible_bans"]["low"] < ran.json["actions"]["ban"] < ran.json["plausible_bans"]["high"]


def test_probabilities_are_the_dirichlet_multinomials():
    stated, endings = Assumptions().stated, np.array([[0, 3, 1, 0, 2], [5, 1, 0, 0, 0], [0, 0, 0, 40, 0]])
    joint = np.array([dirichlet_multinomial.pmf(endings, weights, endings.sum(axis=1)) for weights in stated.weights]).T
    joint *= [1 - stated.prior, stated.prior]
    assert stated.probabilities(endings) == pytest.approx(joint / joint.sum(axis=1, keepdims=True))


def test_an_address_that_logged_in_is_never_banned(cli):
    guesser = "192.0.2.2"
    write_log(
        attempts(A, [0]), attempts(guesser, range(200)), *(attempts(who, [300], "Accepted") for who in (A, guesser))
    )
    ran = cli("ban", "log", "--json")
    assert verdicts(ran) == {guesser: "review", A: "allow"}
    assert verdicts(ran, "guard")[guesser] == "logged in"
    Path("harsh.toml").write_text("prior = 0.9999999\n[gains.user]\nban = -20\n")
    assert cli("ban", "log", "--assume", "harsh.toml", "--json").json["actions"] == {"allow": 0, "review": 2, "ban": 0}


def test_loopback_and_never_ranges_are_spared(cli):
    spared = ["127.0.0.2", "::1", "::ffff:127.0.0.1", "::ffff:198.51.100.7", "2001:DB8:0::9", "203.0.113.4"]
    write_log(*(attempts(address, range(50)) for address in [A, *spared]))
    never = ["--never", "198.51.100.1/24,2001:db8::/32", "--never", "::ffff:203.0.113.0/120"]
    assert cli("ban", "log", *never, "--emit", "list").out == f"{A}\n"


def test_assumptions_are_called_so_and_can_be_edited(cli):
    write_log(attempts(A, range(6)))
    assert "assumed, not measured" in " ".join(cli("ban", "log").out.split())
    assert "assumed, not measured" in cli("ban", "log", "--emit", "list").err
    assert verdicts(cli("ban", "log", "--json"), "banned_under") == {A: "some"}
    assert verdicts(cli("ban", "log", "--cautious", "--json")) == {A: "review"}
    printed = cli("ban", "--show-assumptions").out
    for text, action in ((printed, "ban"), (printed.replace("prior = 0.7", "prior = 0.01"), "allow")):
        Path("own.toml").write_text(text)
        assert verdicts(cli("ban", "log", "--assume", "own.toml", "--json")) == {A: action}


def test_five_in_ten_is_a_sliding_window(cli, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 4000)
    draw = random.Random(1)
    times = {f"192.0.2.{host}": sorted(draw.choices(range(3000), k=draw.randrange(1, 14))) for host in range(60)}
    times |= {"198.51.100.1": [0, 1, 2, 3, 600], "198.51.100.2": [0, 1, 2, 3, 601]}
    write_log(*(attempts(address, seconds) for address, seconds in times.items()))
    ran = cli("ban", "log", "--json")
    expected = {
        address: any(b - a <= 600 for a, b in zip(own, own[4:], strict=False)) for address, own in times.items()
    }
    assert verdicts(ran, "five_in_ten") == expected
    only_here = {address for address, action in verdicts(ran).items() if action == "ban" and not expected[address]}
    assert set(ran.json["five_in_ten"]["only_here"]) == only_here != set()


def test_a_labelled_sheet_gives_a_rule_that_decides_another_log(cli):
    old, new = Server(seed=1), Server(seed=2)
    Path("old").write_text("".join(old.lines(900)))
    Path("new").write_text("".join(new.lines(900)))
    assert cli("ban", "old", "--to-label", "sheet.csv").status == 0
    pl.read_csv("sheet.csv").with_columns(truth=pl.col("address").replace(old.truth)).write_csv("sheet.csv")
    assert "no labels are lost" in cli("ban", "old", "--to-label", "sheet.csv").err
    options = ["--truth", "truth", "--ignore", "address,start", "--model", "naive", "--folds", "0", "-o", "rule.json"]
    assert cli("fit", "sheet.csv", "--gains", ROOT / "examples/ban-gains.csv", *options, "--accept=leak").status == 0
    ran = cli("ban", "new", "--rule", "rule.json", "--json")
    banned = [new.truth[address] for address, action in verdicts(ran).items() if action == "ban"]
    assert ran.json["basis"] == "fitted rule"
    assert banned.count("attacker") > 20
    assert "user" not in banned
    assert "rule.json" in cli("ban", "new", "--rule", "rule.json").out


def test_an_empty_log_bans_nobody(cli):
    write_log()
    assert cli("ban", "log", "--json").json["addresses"] == []
    assert cli("ban", "log", "--emit", "list").out == ""
    assert cli("ban", "log").status == 0


@pytest.mark.parametrize("form", ["list", "nft"])
def test_what_is_emitted_has_unix_line_ends_on_windows_too(cli, monkeypatch, form):
    write_log(attempts(A, range(50)))
    wanted = cli("ban", "log", "--emit", form).out
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", windows := io.TextIOWrapper(io.BytesIO(), newline="\r\n", write_through=True))
        cli("ban", "log", "--emit", form)
    assert A in wanted
    assert windows.buffer.getvalue() == wanted.encode()


@pytest.mark.engine
@pytest.mark.parametrize("addresses", [[], [A], [A, "192.0.2.2", "2001:db8::1", "fe80::1%eth0"]])
@pytest.mark.parametrize("options", [[], ["--timeout", "365d", "--port", "22", "--port", "2222"]])
def test_nft_accepts_the_file(cli, addresses, options):
    nft = need(shutil.which("nft") or shutil.which("nft", path="/usr/sbin"), "nft")

    def accepted(text):
        # Only ever a check, and in a network namespace of its own, where it has the privileges that it needs.
        Path("bans.nft").write_text(text)
        return subprocess.run(["unshare", "-rn", nft, "--check", "-f", "bans.nft"], capture_output=True).returncode == 0

    need(shutil.which("unshare") and accepted("table inet empty\n"), "a network namespace for nft --check")
    write_log(*(attempts(address, range(50)) for address in addresses))
    text = cli("ban", "log", "--emit", "nft", "--accept=log", *options).out
    assert text.count(" timeout ") == len(addresses)
    assert accepted(text)
    assert not accepted(text.replace("ipv4_addr", "ipv6_addr"))


@pytest.mark.parametrize(
    ("toml", "options", "message"),
    [
        ("priro = 0.5", [], "unknown field `priro`"),
        ("prior = 70", [], "$.prior"),
        ("[rates.user]\nlogged_in = 0.2", [], "add up to 0.5"),
        ("[gains.user]\nban = nan", [], '"ban"'),
        ("prior: 1", [], "is not TOML"),
        ("", ["--never", "example.org"], "never resolved"),
        ("", ["--emit", "iptables"], "list or nft"),
        ("", ["--timeout", "1h"], "--emit nft"),
        ("", ["--emit", "nft", "--port", "0"], "1 to 65535"),
        ("", ["--rule", "rule.json"], "cannot be used with --rule"),
        ("", ["--every", "1h"], "--to-label and --rule"),
    ],
)
def test_mistakes_are_refused(cli, toml, options, message):
    write_log(attempts(A, [0]))
    Path("own.toml").write_text(toml)
    ran = cli("ban", "log", "--assume", "own.toml", *options)
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err


@pytest.mark.parametrize("model", ["naive", "auto"])
def test_a_rule_remembers_its_window(cli, model):
    server = Server(seed=1)
    Path("log").write_text("".join(server.lines(900)))
    assert cli("ban", "log", "--to-label", "sheet.csv", "--every", "30s").status == 0
    pl.read_csv("sheet.csv").with_columns(truth=pl.col("address").replace(server.truth)).write_csv("sheet.csv")
    options = ["--truth", "truth", "--ignore", "address,start", "--model", model, "--folds", "0", "-o", "rule.json"]
    assert cli("fit", "sheet.csv", "--gains", ROOT / "examples/ban-gains.csv", *options, "--accept=leak").status == 0
    assert cli("ban", "log", "--rule", "rule.json", "--to-label", "again.csv").status == 0
    assert pl.read_csv("again.csv").drop("truth").equals(pl.read_csv("sheet.csv").drop("truth"))
    assert cli("ban", "log", "--rule", "rule.json", "--every", "0.5m").status == 0
    assert "fitted on windows of 30s" in cli("ban", "log", "--rule", "rule.json", "--every", "1h").err
