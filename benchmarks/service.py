"""One case at a time: `decide_one` and ONNX against LightGBM, and a request against an empty route.

The servers are started here, on loopback. Calls to the things compared take turns, so that they meet the same load.
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import lightgbm
import numpy as np
import onnxruntime
import polars as pl

import gainwise as gw
from benchmarks.harness import show
from examples.make_claims import claims
from examples.make_loans import loan_book

ROOT = Path(__file__).resolve().parent.parent
CALLS = 4_000
PEER_TREES = 100  # LightGBM's default

EMPTY_SERVER = """
import json, fastapi
from gainwise._service.server import listen, run, url_of

app = fastapi.FastAPI()

@app.post("/decide")
async def empty():
    return {}

listener = listen("127.0.0.1", 0)
print(json.dumps({"url": url_of(listener)}, indent=2), flush=True)
run(app, listener)
"""


def microseconds(calls: Sequence[Callable[[int], object]]) -> np.ndarray:
    """The median and the 99th percentile of each, after a warm-up. A call is given the number of a case."""
    times = np.empty((len(calls), CALLS))
    for start in range(0, CALLS, 50):
        for row, call in zip(times, calls, strict=True):
            for number in range(start, start + 50):
                began = time.perf_counter()
                call(number)
                row[number] = time.perf_counter() - began
    return np.quantile(times[:, 200:], [0.5, 0.99], axis=1).T * 1e6


def in_process(name: str, rule: gw.Rule, cases: pl.DataFrame, truth: str, folder: Path, at_most: float) -> None:
    numbers = cases.drop(truth).with_columns(pl.col(pl.String).rank("dense")).cast(pl.Float64).to_numpy()
    dataset = lightgbm.Dataset(numbers, (cases[truth] == cases[truth][0]).to_numpy())
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, dataset, PEER_TREES)
    rule.to_onnx(folder / "rule.onnx")
    session = onnxruntime.InferenceSession(folder / "rule.onnx")
    some = cases.sample(CALLS, with_replacement=True, seed=0)
    columns = {
        x.name: (some[x.name].cast(pl.String).fill_null("") if "string" in x.type else some[x.name].cast(pl.Float64))
        for x in session.get_inputs()
    }
    feeds = [{name: column[n : n + 1].to_numpy() for name, column in columns.items()} for n in range(CALLS)]
    rows = [numbers[[n % len(numbers)]] for n in range(CALLS)]
    mappings = some.to_dicts()
    ours, onnx, peer = microseconds(
        [
            lambda n: rule.decide_one(mappings[n]),
            lambda n: session.run(None, feeds[n]),
            lambda n: booster.predict(rows[n]),
        ]
    )[:, 0]
    show(f"{name}: decide_one, times LightGBM", ours / peer, f"{ours:.0f} against {peer:.0f} µs", at_most=at_most)
    show(f"{name}: ONNX, times LightGBM", onnx / peer, f"{onnx:.0f} µs")


@contextmanager
def serving(bodies: Sequence[dict[str, Any]], *arguments: object) -> Iterator[Callable[[int], None]]:
    """Starts a server, and gives a call that posts a body. An HTTP library would be slower than the servers."""
    head = "POST /decide HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {}\r\n\r\n"
    messages = [(head.format(len(body)) + body).encode() for body in map(json.dumps, bodies)]
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as server:
        try:
            port = urlsplit(next(line for line in server.stdout if '"url"' in line).split('"')[3]).port
            with socket.create_connection(("127.0.0.1", port), timeout=30) as connection:

                def post(number: int) -> None:
                    connection.sendall(messages[number])
                    reply = connection.recv(2**16)
                    while not reply.endswith(b"}"):
                        reply += connection.recv(2**16)
                    if not reply.startswith(b"HTTP/1.1 200"):
                        raise RuntimeError(reply)

                yield post
        finally:
            server.terminate()


def over_http(name: str, rule: gw.Rule, bodies: list[dict[str, Any]], folder: Path) -> None:
    rule.save(folder / "rule.json")
    bodies = [bodies[n % len(bodies)] | {"id": n} for n in range(CALLS)]
    serve = ("-m", "gainwise", "serve", "--rule", folder / "rule.json", "--port", 0, "--json", "--id", "id")
    commands = (("-c", EMPTY_SERVER), (*serve, "--on-average"), (*serve, "--ledger", folder / f"{name}.db"))
    with ExitStack() as stack:
        empty, *ours = microseconds([stack.enter_context(serving(bodies, *command)) for command in commands])
    for kind, (median, slow), at_most in zip(("a request", "with a ledger"), ours, (1.5, 3), strict=True):
        detail = f"median {median:.0f} against {empty[0]:.0f} µs; 99th percentile {slow:.0f} against {empty[1]:.0f}"
        show(f"{name}: {kind}, times an empty route", median / empty[0], detail, at_most=at_most)


def tasks() -> Iterator[tuple[str, gw.Rule, pl.DataFrame, str]]:
    loans = loan_book(6000, np.random.default_rng(0)).drop("today")
    gains = gw.read_gains(ROOT / "examples" / "loan-gains.csv")
    yield "synthetic loans", gw.fit(loans, truth="outcome", gains=gains), loans, "outcome"
    for name in ("german-credit", "adult"):
        if (folder := ROOT.parent / "shared" / "data" / name).exists():
            cases = pl.read_csv(folder / "cases.csv.gz", infer_schema_length=None)
            truth, gains = cases.columns[-1], gw.read_gains(folder / "losses.csv", losses=True)
            yield name, gw.fit(cases, truth=truth, gains=gains), cases, truth


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        past = claims(60, 1)
        gains = gw.read_gains(ROOT / "examples" / "claim-losses.csv", losses=True)
        options: dict[str, Any] = {"truth": "outcome", "gains": gains, "probability": {"fraud": "score"}}
        scored = past.select("amount", "score", "outcome")
        in_process("another model's score", gw.fit(scored, **options), scored, "outcome", folder, 1)
        quota = gw.fit(past, time="received", limit="count(review) <= 10 per day", **options)
        sent = past.drop("outcome").with_columns(pl.col("received").dt.to_string()).to_dicts()
        over_http("a score under a daily quota", quota, sent, folder)
        for task, rule, cases, truth in tasks():
            in_process(task, rule, cases, truth, folder, 3)
            over_http(task, rule, cases.drop(truth).head(CALLS).to_dicts(), folder)


if __name__ == "__main__":
    main()
