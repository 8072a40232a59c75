"""The service with a ledger: no limit is exceeded, no answered decision is lost, and the loop closes."""

import json
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx
import numpy as np
import polars as pl
import pytest

import gainwise as gw
from examples.make_claims import claims
from tests.claims import requests, rule_under, saved, serving
from tests.support import ROOT

NEW = claims(21, 3, start="2026-03-09")
SENT = requests(NEW)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "ledger.db"


def rows(path, query):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchall()


def fullest_day(path):
    return max(n for (n,) in rows(path, "SELECT sum(action = 'review') FROM decisions GROUP BY substr(time, 1, 10)"))


@pytest.mark.parametrize(("with_hours", "share"), [(True, 0.9), (False, 0.8)])
def test_pacing_earns_most_of_what_hindsight_does_and_more_than_a_fixed_price(path, with_hours, share):
    sent = SENT if with_hours else [case | {"received": case["received"][:10]} for case in SENT]
    with serving(rule_under(), ledger=path, id_field="claim") as post:
        paced = [answer["action"] for answer in post(sent)[0].json()]
    assert fullest_day(path) == 10
    fixed = NEW.with_columns(wants=rule_under().decide(NEW, on_average=True).action == "review")
    fixed = fixed.select(pl.col("wants") & (pl.col("wants").cum_sum().over(pl.col("received").dt.date()) <= 10))
    assert saved(NEW, paced) > share * saved(NEW, rule_under().decide(NEW).action)
    assert saved(NEW, paced) > saved(NEW, np.where(fixed["wants"], "review", "pay"))


def test_a_budget_is_never_overspent_even_by_exploring(path):
    with serving(rule_under("sum(amount if review) <= 20000 per day"), ledger=path, explore="10%") as post:
        answers = post(SENT[:900])[0].json()
    spent = Counter()
    for case, answer in zip(SENT, answers, strict=False):
        spent[case["received"][:10]] += case["amount"] * (answer["action"] == "review")
    assert 19_000 < max(spent.values()) <= 20_000
    assert len({answer["id"] for answer in answers}) == 900
    assert 0 < sum(answer["propensity"] < 0.5 for answer in answers) < 150


def test_a_repeated_id_gets_its_answer_and_uses_no_place_even_after_a_restart(path):
    dear = [SENT[0] | {"claim": number, "score": 0.9, "amount": 9000} for number in range(12)]
    with serving(rule_under(), ledger=path, id_field="claim") as post:
        first = post(dear[0], dear[0], [dear[0], dear[0]])
        assert first[0].json() == first[1].json() == first[2].json()[1]
        assert (first[0].json()["id"], first[0].json()["rule"]) == (0, rule_under().fingerprint)
    with serving(rule_under(), ledger=path, id_field="claim") as post:
        assert [x["action"] for x in post(dear)[0].json()] == ["review"] * 10 + ["pay"] * 2
        (changed,) = post(dear[3] | {"amount": 9001})
        assert (changed.status_code, "other values" in changed.text) == (409, True)
        why = post(dear[0] | {"claim": "last"}, path="/decide?reasons=1&explain=true")[0].json()
        assert why["action"] == why["explanation"]["action"] == "pay"
        assert json.loads(rows(path, "SELECT prices FROM decisions WHERE id = 'last'")[0][0]) == [
            pytest.approx(8075, 1e-5)
        ]
        assert post(dear[0] | {"claim": "last"}, path="/decide?reasons=1&explain=true")[0].json() == why
    assert rows(path, "SELECT count(*) FROM decisions") == [(13,)]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("change", "status", "words"),
    [
        ({"received": None}, 422, "time is missing"),
        ({"received": "3/9/2026"}, 422, "ISO 8601"),
        ({"received": "2026-03-07T23:00:00"}, 409, "have begun"),
        ({"received": "2926-03-09"}, 409, "still to come"),
        ({"claim": None}, 422, "needs an id"),
        ({"score": 7}, 422, "not probabilities"),
    ],
)
def test_a_bad_case_records_nothing_of_its_request(path, change, status, words):
    with serving(rule_under(), ledger=path, id_field="claim") as post:
        _, refused = post(SENT[0], [SENT[1], SENT[2] | change])
    assert (refused.status_code, words in refused.text) == (status, True), refused.text
    assert rows(path, "SELECT count(*), (SELECT sum(cases) FROM usage) FROM decisions") == [(1, 1)]


@pytest.mark.parametrize("slip", ["2026-03-10T09:00:00", "2026-09-03T09:00:00"])
def test_a_date_that_is_ahead_does_not_shut_out_the_cases_after_it(path, slip):
    with serving(rule_under(), ledger=path) as post:
        assert [x.status_code for x in post(SENT[0], SENT[1] | {"received": slip}, *SENT[2:8])] == [200] * 8


def test_a_case_from_just_before_midnight_uses_its_own_days_quota(path):
    dear = {"score": 0.9, "amount": 9000}
    times = ["2026-03-09T23:50:00"] * 10 + ["2026-03-10T00:01:00"] * 6 + ["2026-03-09T23:59:00"]
    with serving(rule_under(), ledger=path) as post:
        answers = post(*(dear | {"received": time} for time in times))
    assert [x.json()["action"] for x in answers] == ["review"] * 16 + ["pay"]


def test_no_answer_is_given_that_could_not_be_recorded(path, monkeypatch):
    monkeypatch.setattr("gainwise._export.ledger._WAIT", 0.05)
    with serving(rule_under(), ledger=path, id_field="claim") as post:
        with closing(sqlite3.connect(path, isolation_level=None)) as other:
            other.execute("BEGIN IMMEDIATE")
            (locked,) = post(SENT[0])
        assert (locked.status_code, "is locked" in locked.text, str(path) in locked.text) == (503, True, False)
        post.ledger._connection.execute("PRAGMA max_page_count = 12")
        replies = post(*SENT[:100])
    assert (replies[-1].status_code, "is full" in replies[-1].text) == (503, True)
    assert rows(path, "SELECT count(*) FROM decisions") == [(sum(x.status_code == 200 for x in replies),)]


def test_a_file_that_is_not_this_rules_ledger_is_left_as_it_is(path):
    with serving(rule_under(), ledger=path) as post:
        post(SENT[:300])
    whole = path.read_bytes()
    rows(other := path.with_name("other.db"), "CREATE TABLE theirs (x)")
    newer = whole[:63] + b"\x09" + whole[64:]
    files = {whole: "another rule's", other.read_bytes(): "another program's", b"a,b\n1,2\n" * 99: "no ledger"}
    for content, words in (files | {whole[:20_000] + b"x" * 9_000 + whole[29_000:]: "damaged", newer: "newer"}).items():
        path.write_bytes(content)
        with (
            pytest.raises(gw.InputError, match=words),
            serving(rule_under(None) if content == whole else rule_under(), ledger=path),
        ):
            pass
        assert path.read_bytes() == content


@contextmanager
def process(folder):
    command = [sys.executable, "-m", "gainwise", "serve", "--rule", folder / "rule.json", "--port", "0", "--json"]
    command += ["--id", "claim", "--ledger", folder / "ledger.db"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server, next(line for line in server.stdout if '"url"' in line).split('"')[3]
        finally:
            server.kill()


def test_two_processes_of_which_one_is_killed(tmp_path, path):
    rule_under().save(tmp_path / "rule.json")
    dear = [SENT[0] | {"claim": number, "score": 0.9, "amount": 9000} for number in range(600)]
    answered = {}
    enough = threading.Event()

    def send(url, cases):
        with httpx.Client(trust_env=False) as client:
            for case in cases:
                try:
                    answered[case["claim"]] = client.post(f"{url}/decide", json=case).raise_for_status().json()
                except httpx.TransportError:
                    return
                if len(answered) >= 8:
                    enough.set()

    with process(tmp_path) as (doomed, first), process(tmp_path) as (_, second), ThreadPoolExecutor(8) as pool:
        sending = [pool.submit(send, (first, second)[n % 2], dear[n::8]) for n in range(8)]
        assert enough.wait(60)
        doomed.send_signal(signal.SIGKILL)
        for future in sending:
            future.result()
    recorded = {int(name): json.loads(answer) for name, answer in rows(path, "SELECT id, answer FROM decisions")}
    assert 300 <= len(answered) < 600
    assert answered.items() <= recorded.items()
    with serving(rule_under(), ledger=path, id_field="claim") as post:
        assert sum(answer["action"] == "review" for answer in post(dear)[0].json()) == fullest_day(path) == 10


def test_the_loop_closes(cli, tmp_path, path):
    rule_under().save("rule.json")
    with serving(gw.load("rule.json"), ledger=path, id_field="claim") as post:
        actions = np.array([answer["action"] for answer in post(SENT)[0].json()])
        settled = NEW.head(2_000).sample(fraction=1, shuffle=True, seed=1)
        settled.select(ref="claim", outcome="outcome").write_csv("settled.csv")
        assert cli("monitor", path, "--rule", "rule.json", "--json").json["cases"] == len(NEW)
    losses = np.where(actions == "review", 25, NEW["amount"] * (NEW["outcome"] == "fraud"))[:2_000]
    later = (path, "--rule", "rule.json", "--outcomes", "settled.csv", "--id", "ref", "--json")
    watched = cli("monitor", *later, "--time", "received", "--every", "week").json
    assert watched["gain"]["value"] == pytest.approx(-losses.mean())
    assert (watched["actions"]["review"], len(watched["periods"])) == (pytest.approx((actions == "review").mean()), 3)
    judged = cli("evaluate", *later).json
    assert (judged["gain_where_known"] or judged["gain"])["value"] == pytest.approx(-losses.mean())
    revised = cli("revise", *later, "--limit", "count(review) <= 5 per day", "-o", "new.json").json
    assert (revised["cases"], revised["limits"][0]["used"]) == (2_000, 5)
    assert "another rule's" in cli("monitor", path, "--rule", "new.json").err


@pytest.mark.parametrize(
    ("outcomes", "words"),
    [
        ({"claim": ["x"], "outcome": ["fraud"]}, "No id"),
        ({"claim": ["C3-1"] * 2, "outcome": ["fraud", "honest"]}, "different rows"),
        ({"claim": ["C3-5", "C3-1"], "outcome": ["fraud", "fruad"]}, 'row 1: "fruad"'),
    ],
)
def test_outcomes_that_cannot_be_joined(outcomes, words):
    with pytest.raises(gw.InputError, match=words):
        rule_under().monitor(NEW.drop("outcome"), outcomes=outcomes, id="claim")


def test_a_ledger_of_format_1_opens_and_goes_on(path):
    folder = ROOT / "tests" / "fixtures" / "ledger_1"
    shutil.copy(folder / "ledger.db", path)
    rule = gw.load(folder / "rule.json")
    assert rule.monitor(path).cases == 12
    case = {"claim": "next", "received": "2026-03-09T20:00:00", "score": 0.9, "amount": 9000}
    with serving(rule, ledger=path, id_field="claim") as post:
        assert [x["action"] for x in post([case, case | {"claim": "late"}])[0].json()] == ["review", "pay"]
