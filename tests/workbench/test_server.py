"""The workbench's guards, and what it does with bad input."""

import html
import json
import os
import re
import shlex
import socket
from urllib.parse import urlsplit

import httpx
import numpy as np
import polars as pl
import pytest

import gainwise as gw
from examples.make_loans import loan_book
from tests.rules.test_stored_rules import FILES
from tests.workbench.driving import workbench


@pytest.fixture(scope="module")
def url():
    with workbench() as found:
        yield found


@pytest.fixture
def client(url):
    with httpx.Client(base_url=url, trust_env=False, follow_redirects=True, timeout=120) as found:
        edit(found, "cases", "example", "lending")
        yield found


def text_of(response):
    return html.unescape(re.sub(r"<[^>]*>", " ", response.raise_for_status().text))


def edit(client, step, name, value=""):
    return text_of(client.post(step, json={"name": name, "value": value}))


def settled(client):
    while "data-busy" in (page := client.get("rule?wait=1")).text:
        pass
    return text_of(page)


def test_it_answers_only_its_own_page(client, url):
    address = urlsplit(url)
    assert address.hostname == "127.0.0.1"
    assert "default-src 'none'" in client.get("cases").headers["content-security-policy"]
    origin = f"http://{address.netloc}"
    assert client.get("cases", headers={"Origin": origin}).status_code == 200
    for path in ("/", "/cases", "/wrong/cases", address.path[:-2] + "/cases", "/%C3%A9/download/rule"):
        assert client.get(origin + path).status_code == 403
    for headers in ({"Host": f"other.test:{address.port}"}, {"Origin": "http://other.test"}, {"Origin": "null"}):
        assert client.post("cases", json={"name": "example", "value": "screening"}, headers=headers).status_code == 403
    assert "synthetic-loans.csv" in text_of(client.get("cases"))


def test_a_files_name_is_only_a_name(client, tmp_path):
    (kept := tmp_path / "kept.csv").write_text("secret,x\n1,2\n")
    for name in (str(kept), f"../../../../../..{kept}", "-", "*.csv", "..", ""):
        page = text_of(client.put("cases", params={"name": name}, content=b"a,b\n1,2\n"))
        assert ("secret" in page, "1 case, 2 columns" in page) == (False, True)
    assert kept.read_text() == "secret,x\n1,2\n"
    assert client.get("download/..%2F..%2Fkept.csv").status_code == 404


def test_an_upload_past_the_limit_is_refused_before_it_is_read(client, url):
    address = urlsplit(url)
    with socket.create_connection((address.hostname, address.port), timeout=30) as connection:
        head = f"PUT {address.path}cases?name=big.csv HTTP/1.1\r\nHost: {address.netloc}\r\nContent-Length: {10**10}"
        connection.sendall(f"{head}\r\nConnection: close\r\n\r\n".encode())
        page = connection.makefile("rb").read().decode()
    assert "big.csv is too large" in page
    assert "synthetic-loans.csv" in page


@pytest.mark.parametrize("content", [b"", b"a,a\n1,2\n", b"a,b\n1,2\n1,2,3\n4,5\n", b"PK\x03\x04broken"])
def test_a_bad_file_gets_the_command_lines_message_and_loses_nothing(client, cli, tmp_path, content):
    edit(client, "stakes", "cell.1.0", "-777")
    (tmp_path / "bad.csv").write_bytes(content)
    (tmp_path / "gains.csv").write_text("true class,x,y\n1,1,0\n2,0,1\n")
    message = cli("fit", "bad.csv", "--truth", "a", "--gains", "gains.csv").err.strip().removeprefix("Error: ")
    page = text_of(client.put("cases", params={"name": "bad.csv"}, content=content))
    assert " ".join(message.split()) in page
    assert "synthetic-loans.csv" in page
    assert '"approve" costs 777.' in text_of(client.get("stakes"))


def test_an_ambiguous_file_is_read_once_its_cure_is_chosen(client):
    page = text_of(client.put("cases", params={"name": "d.csv"}, content=b"day,kind\n01/02/2024,a\n01/03/2024,b\n"))
    assert "The day comes first" in page
    assert "2024-02-01" in edit(client, "cases", "reading.date_order", "dmy")


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("cell.0.0", "0.2 * * amount", "good"),
        ("cell.0.0", "0.2 * amout", 'no column "amout"'),
        ("action.1", "approve", "approve"),
        ("cell.9.9", "1", "out of date"),
    ],
)
def test_a_bad_edit_is_explained(client, name, value, words):
    page = client.post("stakes", json={"name": name, "value": value}).text
    assert words in html.unescape(page.partition('id="problems"')[2].partition("<details")[0])


def test_a_refused_change_leaves_the_last_rule_marked_as_old(client):
    edit(client, "stakes", "fit")
    assert "The rule earns" in settled(client)
    rule = client.get("download/rule").json()
    edit(client, "rule", "at_most.0", "ten")
    assert "for earlier settings" in settled(client)
    assert "the rule as it was" in text_of(client.get("take"))
    assert client.get("download/rule").json() == rule


def test_a_fit_can_be_cancelled(client):
    client.put("cases", params={"name": "many.csv"}, content=loan_book(60_000, np.random.default_rng(0)).write_csv())
    assert "Cancel" in edit(client, "stakes", "fit")
    assert "There is no rule yet" in edit(client, "rule", "cancel")
    client.put("cases", params={"name": "few.csv"}, content=loan_book(900, np.random.default_rng(0)).write_csv())
    edit(client, "stakes", "fit")
    assert "on 900 cases" in settled(client)
    assert json.loads(client.get("download/rule").text)["recipe"]["cases"] == 900


def test_a_messy_file_gives_the_command_lines_rule_at_every_fit(client, cli, tmp_path):
    loans = loan_book(900, np.random.default_rng(0)).with_columns(day=pl.lit("01/02/2024"), cost=pl.lit("1.250"))
    content = "Loans of the year, Größe\n\n" + loans.write_csv(separator=";", decimal_comma=True)
    (tmp_path / "messy.csv").write_bytes(content.encode("cp1252"))
    client.put("cases", params={"name": "messy.csv"}, content=content.encode("cp1252"))
    edit(client, "cases", "reading.missing", "51")
    for loss in ("-0.7 * amount", "-0.8 * amount"):
        edit(client, "rule", "cell.1.0", loss)
        assert "earlier settings" not in settled(client)
        (tmp_path / "gains.csv").write_bytes(client.get("download/gains").content)
        command = html.unescape(re.search(r'id="command"[^>]*>([^<]*)', client.get("take").text)[1])
        cli(*shlex.split(command.replace("\\\n", ""))[1:])
        assert client.get("download/rule").json() == json.loads((tmp_path / "rule.json").read_bytes())
    assert "gainwise-" not in client.get("download/report").text


def test_the_address_that_the_browser_is_started_on_works_once(tmp_path, monkeypatch):
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > {tmp_path}/address\n')
    browser.chmod(0o700)
    os.mkfifo(tmp_path / "address")
    monkeypatch.setenv("BROWSER", str(browser))
    with workbench(browser=True) as url:
        given = (tmp_path / "address").read_text().strip()
        first, second = (httpx.get(given, trust_env=False) for _ in range(2))
    assert (given != url, first.headers["location"], second.status_code) == (True, url, 403)


def test_a_saved_rule_of_an_earlier_format_is_handed_back_as_it_is():
    path = next(path for path in FILES.values() if gw.load(path).validation)
    with workbench("--rule", path) as url, httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
        assert "a case" in settled(client)
        assert client.get("download/rule").content == path.read_bytes()
