import json
import os
import socket
import subprocess
import sys

import httpx
import pytest

import gainwise as gw
from gainwise._base.refusals import accepting
from gainwise._service.access import token_for
from tests.rules.handmade import random_model, rule_of
from tests.support import loan_gains, refused

TOKEN = "a-long-enough-token-for-tests"
CASE = {"debt": 0.31415, "owner": True, "region": "secret", "amount": 2000}


@pytest.fixture
def rule(tmp_path, monkeypatch):
    monkeypatch.delenv("GAINWISE_TOKEN", raising=False)
    rule_of(random_model(), loan_gains()).save(path := tmp_path / "rule.json")
    return path


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "127.0.0.1.example"])
def test_an_address_beyond_loopback_needs_a_token(host, rule, cli, monkeypatch):
    monkeypatch.setattr("gainwise._service.server.listen", lambda *_: pytest.fail("it must refuse before listening"))
    monkeypatch.setenv("GAINWISE_TOKEN", " ")
    ran = cli("serve", "--rule", rule, "--host", host)
    assert (ran.status, "GAINWISE_TOKEN" in ran.err) == (2, True)
    monkeypatch.setenv("GAINWISE_TOKEN", TOKEN)
    assert "--accept unencrypted" in cli("serve", "--rule", rule, "--host", host).err
    with accepting("unencrypted"):
        assert token_for(host) == TOKEN


def test_loopback_needs_no_token_and_a_weak_one_is_refused(rule, monkeypatch):
    assert [token_for(host) for host in ("127.0.0.1", "::1")] == [None, None]
    monkeypatch.setenv("GAINWISE_TOKEN", "short")
    with refused("token", "short enough to guess"):
        token_for("127.0.0.1")


def test_a_missing_extra_says_what_to_install(rule, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    ran = cli("serve", "--rule", rule)
    assert (ran.status, "gainwise[serve]" in ran.err) == (2, True)


def test_a_port_in_use_is_bad_input(rule, cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ran = cli("serve", "--rule", rule, "--port", taken.getsockname()[1])
    assert (ran.status, "Choose another" in ran.err) == (2, True)
    assert cli("serve", "--rule", rule, "--port", 70_000).status == 2


def test_the_command_serves_on_loopback_and_logs_no_values(rule):
    command = [sys.executable, "-m", "gainwise", "serve", "--rule", rule, "--port", "0", "--json"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=os.environ | {"GAINWISE_TOKEN": TOKEN}, **pipes) as server:
        try:
            url = json.loads("".join(server.stdout.readline() for _ in range(4)))["url"]
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as client:
                assert client.get("/health").status_code == 401
                client.headers["Authorization"] = f"Bearer {TOKEN}"
                answer = client.post("/decide?explain=true&name=secret", json=CASE).json()
                assert answer["action"] == gw.load(rule).decide([CASE]).action[0]
                assert client.post("/decide", json=CASE | {"debt": "secret"}).status_code == 422
                assert client.post("/decide", content=iter([b" " * 2**20] * 12)).status_code == 413
        finally:
            server.terminate()
        assert server.stdout.read() == ""
