"""`gainwise decide` from CSV to CSV: its speed beside pandas with scikit-learn, and its memory as the file grows."""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import gainwise as gw
from benchmarks.harness import process_peak_mb, seconds, show, show_speedup
from examples.make_loans import loan_book
from tests.checks.books import GAINS

LOSSES = {"bad": {"approve": 3, "decline": 0}, "good": {"approve": 0, "decline": 1}}
PEER = """
import pickle, sys
import numpy as np, pandas as pd
model, cases = pickle.load(open(sys.argv[1], "rb")), pd.read_csv(sys.argv[2])
probabilities = model.predict_proba(cases)
gains = probabilities @ -np.array([[3, 0], [0, 1]])
cases["action"], cases["expected_gain"] = np.array(["approve", "decline"])[gains.argmax(1)], gains.max(1)
cases[["p_bad", "p_good"]] = probabilities
cases.to_csv(sys.argv[3], index=False)
"""


def fit_peer(past: pl.DataFrame, path: Path) -> None:
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import HistGradientBoostingClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    encoder = make_column_transformer((OrdinalEncoder(), ["purpose"]), remainder="passthrough")
    model = make_pipeline(encoder, HistGradientBoostingClassifier(random_state=0))
    path.write_bytes(pickle.dumps(model.fit(past.drop("outcome").to_pandas(), past["outcome"].to_numpy())))


def main(folder: Path) -> None:
    random = np.random.default_rng(0)
    past = loan_book(20_000, random).drop("today")
    gw.fit(past, truth="outcome", gains=gw.Gains.from_losses(LOSSES)).save(folder / "rule.json")
    limits = {"at_most": {"review": 0.1}, "limit": "sum(amount if approve) <= 2000 per case"}
    gw.fit(past, truth="outcome", gains=GAINS, **limits).save(folder / "limited.json")
    fit_peer(past, folder / "peer.pickle")
    million = loan_book(1_000_000, random).drop("today").with_columns(customer=random.integers(100_000, size=1_000_000))
    for millions in (2, 20):
        with (folder / f"{millions}.csv").open("wb") as file:
            for part in range(millions):
                million.write_csv(file, include_header=part == 0)

    def command(name: str, millions: int, *options: object) -> list[str]:
        return [sys.executable, "-m", "gainwise", name, str(folder / f"{millions}.csv"), *map(str, options)]

    def run(arguments: list[object]) -> None:
        subprocess.run(list(map(str, arguments)), check=True, capture_output=True)

    (folder / "losses.csv").write_text("true class,approve,decline\nbad,3,0\ngood,0,1\n")
    decide = ("--rule", folder / "rule.json", "-o", folder / "out.csv")
    peer = [sys.executable, "-c", PEER, folder / "peer.pickle", folder / "2.csv", folder / "out.csv"]
    ours = seconds(lambda: run(command("decide", 2, *decide)), 2)
    show_speedup(
        "decide, CSV to CSV, 2M rows, against pandas and scikit-learn", ours, seconds(lambda: run(peer), 1), at_least=3
    )
    counting = ("--truth", "outcome", "--losses", folder / "losses.csv", "--model", "naive", "--folds", 0)
    jobs = {"decide": decide, "evaluate": decide[:2], "evaluate --group": (*decide[:2], "--group", "customer")}
    for name, options in (jobs | {"fit": (*counting, "--ignore", "customer")}).items():
        small, large = (process_peak_mb(command(name.split()[0], millions, *options)) for millions in (2, 20))
        show(
            f"{name}: peak memory at 20M rows over 2M",
            large / small,
            f"{large:.0f} MB against {small:.0f} MB",
            at_most=1.5,
        )
    peak = process_peak_mb(command("decide", 20, "--rule", folder / "limited.json", "-o", folder / "out.csv"))
    show("decide with a capacity and a budget: peak MB at 20M rows", peak, at_most=2000)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
