"""How fast the default model fits and decides, against calibrated LightGBM, and how it scales."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import StratifiedKFold, cross_val_predict

import gainwise as gw
from benchmarks.harness import process_peak_mb, seconds, show, show_speedup

ADULT = Path(__file__).resolve().parents[2] / "shared" / "data" / "adult"
DECIDED = 1_000_000
SCALING = (30_000, 300_000)
GAINS = {"no": {"skip": 0, "call": -1}, "yes": {"skip": -3, "call": 0}}
FIT_FILE = f"import sys, gainwise as gw; gw.fit(sys.argv[1], truth='bought', gains=gw.Gains({GAINS}))"


def against_the_peer() -> None:
    cases = pl.read_csv(ADULT / "cases.csv.gz", infer_schema_length=None)
    truth, gains = cases.columns[-1], gw.read_gains(ADULT / "losses.csv", losses=True)
    # The peer is handed numbers, with its categories already coded; our times include reading the text.
    coded = cases.drop(truth).with_columns(pl.col(pl.String).rank("dense").fill_null(0)).to_numpy().astype(np.float64)
    labels = cases[truth].to_numpy()
    peer, rules = CalibratedClassifierCV(LGBMClassifier(reg_lambda=1, verbosity=-1), cv=5), []

    def fit_peer() -> None:
        cross_val_predict(peer, coded, labels, cv=StratifiedKFold(5, shuffle=True, random_state=0))
        peer.fit(coded, labels)

    ours = seconds(lambda: rules.append(gw.fit(cases, truth=truth, gains=gains)), 2)
    show_speedup("fit with validation on adult", ours, seconds(fit_peer, 2), at_least=1)

    rows = np.random.default_rng(0).integers(len(cases), size=DECIDED)
    many, many_coded = cases.drop(truth)[rows], coded[rows]
    table = np.array([[0, -1], [-3, 0]])
    theirs = seconds(lambda: (peer.predict_proba(many_coded) @ table).argmax(axis=1), 1)
    ours = seconds(lambda: rules[0].decide(many).action)
    show_speedup(f"decide {DECIDED:,} rows of adult", ours, theirs, at_least=20)


def synthetic(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(rows)
    x = random.normal(size=(10, rows))
    region = random.integers(30, size=rows)
    log_odds = x[0] - np.abs(x[1]) + x[2] * x[3] + np.sin(2 * x[4]) + np.cos(region)
    bought = np.where(random.logistic(size=rows) < log_odds, "yes", "no")
    numbers = {f"x{at}": column for at, column in enumerate(x)}
    return pl.DataFrame(numbers | {"region": np.char.add("r", region.astype(str)), "bought": bought})


def scaling() -> None:
    times, peaks = [], []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "cases.parquet"
        for rows in (100, *SCALING):  # the smallest shows what the process weighs with next to no data
            cases = synthetic(rows)
            cases.write_parquet(path)
            peaks.append(process_peak_mb([sys.executable, "-c", FIT_FILE, str(path)]))
            times.append(seconds(lambda cases=cases: gw.fit(cases, truth="bought", gains=gw.Gains(GAINS)), 1))
    name = f"from {SCALING[0]:,} to {SCALING[1]:,} synthetic rows"
    show(f"fit time {name}, times as long", times[2] / times[1], f"{times[1]:.3g} s, {times[2]:.3g} s", at_most=11)
    detail = f"{peaks[1]:.0f} MB, {peaks[2]:.0f} MB; {peaks[0]:.0f} MB with 100 rows"
    show(f"peak memory {name}, times as large", peaks[2] / peaks[1], detail, at_most=11)


def widths() -> None:
    def taken(columns: int) -> float:
        random = np.random.default_rng(0)
        x = random.normal(size=(1_000, columns))
        cases = pl.DataFrame(x).with_columns(
            bought=np.where(x[:, :5].sum(axis=1) > random.logistic(size=len(x)), "yes", "no")
        )
        return seconds(lambda: gw.fit(cases, truth="bought", gains=gw.Gains(GAINS)), 1)

    narrow, wide = taken(200), taken(2_000)
    show(
        "fit time from 200 to 2,000 columns, times as long", wide / narrow, f"{narrow:.3g} s, {wide:.3g} s", at_most=10
    )


if __name__ == "__main__":
    if ADULT.exists():
        against_the_peer()
    else:
        print("Skipped the comparison on adult: it needs ../shared/data/adult.")
    scaling()
    widths()
