"""The decision kernel, naive Bayes and start-up, each beside the usual way of doing the same."""

import compileall
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import gainwise as gw
from benchmarks.harness import allocated_mb, seconds, show, show_speedup

ROWS = 10_000_000


def kernel(classes: int) -> None:
    probabilities = np.random.default_rng(0).dirichlet(np.ones(classes), ROWS)
    matrix = np.diag(np.arange(1.0, classes + 1)) - 0.5
    names = [f"c{c}" for c in range(classes)]
    gains = gw.Gains({name: dict(zip(names, row, strict=True)) for name, row in zip(names, matrix, strict=True)})

    def ours() -> pl.Series:
        return gw.decide(probabilities, gains, classes=names).action

    def peer() -> np.ndarray:
        return (probabilities @ matrix).argmax(1)

    assert (ours().to_physical().to_numpy() == peer()).all()
    taken, read = seconds(ours, 7), seconds(probabilities.sum, 7)
    show_speedup(f"decide, 10M rows, {classes} classes, against argmax", taken, seconds(peer, 7), at_least=2.5)
    detail = f"{taken:.3g} s against {read:.3g} s"
    show(f"decide, 10M rows, {classes} classes, over summing its input", taken / read, detail, at_most=4)
    show(
        f"decide, 10M rows, {classes} classes, extra MB",
        allocated_mb(ours) + ours().estimated_size() / 1e6,
        at_most=100,
    )


def naive() -> None:
    from sklearn.naive_bayes import CategoricalNB
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    random, rows = np.random.default_rng(0), 1_000_000
    truth, words = random.integers(0, 2, rows), pl.Series([f"value {n}" for n in range(12)])
    features = pl.DataFrame({f"x{n}": words.gather(random.integers(0, 10 + 2 * truth)) for n in range(20)})
    cases, theirs = features.with_columns(truth=truth), features.to_pandas()
    gains = gw.Gains({0: {0: 1, 1: 0}, 1: {0: 0, 1: 1}})

    def fit() -> gw.Rule:
        return gw.fit(cases, truth="truth", gains=gains, model="naive", folds=0)

    peer, rule = make_pipeline(OrdinalEncoder(), CategoricalNB()), fit()
    name = "naive, 1M rows by 20 text columns"
    show_speedup(f"{name}: fit", seconds(fit), seconds(lambda: peer.fit(theirs, truth), 1), at_least=15)
    ours = seconds(lambda: rule.decide(features).action)
    show_speedup(f"{name}: decide", ours, seconds(lambda: peer.predict(theirs), 1), at_least=15)


def start_up() -> None:
    examples = Path(__file__).parent.parent / "examples"
    compileall.compile_dir(Path(gw.__file__).parent, quiet=1)  # as installing it would
    with tempfile.TemporaryDirectory() as folder:

        def run(*arguments: object) -> None:
            subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True, cwd=folder)

        run(examples / "make_loans.py", ".")
        gains = gw.read_gains(examples / "loan-gains.csv")
        gw.fit(f"{folder}/loans.csv", truth="outcome", gains=gains, ignore="today").save(f"{folder}/rule.json")
        ours = seconds(lambda: run("-m", "gainwise", "decide", "applications.csv", "--rule", "rule.json"), 9)
        peer = seconds(lambda: run("-c", "import numpy, polars"), 9)
    show(
        "a small gainwise decide, over importing numpy and polars",
        ours / peer,
        f"{ours:.3g} s against {peer:.3g} s",
        at_most=2,
    )


if __name__ == "__main__":
    kernel(2)
    kernel(3)
    naive()
    start_up()
