"""`fit` on ten million synthetic cases whose columns interact, against LightGBM trained on all of them.

python -m benchmarks.all_cases [MILLIONS]
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

import gainwise as gw
from benchmarks.harness import process_peak_mb, show

MISS = 5  # approving a bad case loses this, and declining a good one loses 1
NUMBERS, SHOPS = 11, 40


def world(rows: int, seed: int) -> tuple[pl.DataFrame, np.ndarray]:
    """Cases, and each one's true probability of being bad."""
    random = np.random.default_rng(seed)
    x, shop = random.normal(size=(NUMBERS, rows)).round(3), random.integers(SHOPS, size=rows)
    level, slope = np.random.default_rng(0).normal(size=(2, SHOPS))
    odds = -2.6 + 0.6 * x[0] + 0.7 * x[1] * x[2] + 1.2 * (x[3] > 0.5) * (x[4] < 0) + 0.7 * np.sin(2 * x[5]) * x[0]
    odds += 0.4 * level[shop] + 0.4 * slope[shop] * x[6] + 0.5 * np.sign(x[1]) * np.sign(x[7]) * (x[8] > 0)
    risk = 1 / (1 + np.exp(-odds))
    columns = {f"x{at}": values for at, values in enumerate(x)}
    shops, outcomes = pl.Series([f"s{at}" for at in range(SHOPS)]), pl.Series(["good", "bad"])
    bad = (random.random(rows) < risk).astype(int)
    return pl.DataFrame(columns | {"shop": shops.gather(shop), "outcome": outcomes.gather(bad)}), risk


def write_cases(folder: Path, millions: int) -> None:
    folder.mkdir()
    for part in range(millions):
        world(1_000_000, 1 + part)[0].write_parquet(folder / f"{part:03}.parquet")


def peer_risk(folder: Path, new: pl.DataFrame) -> np.ndarray:
    """It learns from every case, and is given further ones to stop by."""
    import lightgbm

    def matrix(cases: pl.DataFrame) -> np.ndarray:
        return cases.drop("outcome").with_columns(pl.col("shop").str.slice(1)).cast(pl.Float32).to_numpy()

    def dataset(cases: pl.DataFrame) -> lightgbm.Dataset:
        return lightgbm.Dataset(matrix(cases), (cases["outcome"] == "bad").to_numpy(), categorical_feature=[NUMBERS])

    booster = lightgbm.train(
        {"objective": "binary", "num_leaves": 63, "verbosity": -1},
        dataset(pl.read_parquet(folder)),
        500,
        [dataset(world(300_000, 1_000)[0])],
        callbacks=[lightgbm.early_stopping(30, verbose=False)],
    )
    return booster.predict(matrix(new))


def expected_loss(declined: np.ndarray, risk: np.ndarray) -> float:
    return float(np.where(declined, 1 - risk, MISS * risk).mean())


def main(folder: Path, millions: int) -> None:
    write_cases(folder / "cases", millions)
    (folder / "losses.csv").write_text(f"true class,approve,decline\nbad,{MISS},0\ngood,0,1\n")
    options = ["--truth", "outcome", "--losses", folder / "losses.csv", "-o", folder / "rule.json"]
    start = time.perf_counter()
    peak = process_peak_mb([sys.executable, "-m", "gainwise", "fit", *map(str, [folder / "cases", *options])])
    middle, (new, risk) = time.perf_counter(), world(500_000, 2_000)
    peer = expected_loss(peer_risk(folder / "cases", new) > 1 / (1 + MISS), risk)
    peer_time = time.perf_counter() - middle
    rule = gw.load(folder / "rule.json")
    ours = expected_loss((rule.decide(new).action == "decline").to_numpy(), risk)
    detail = f"{ours:.5f} against {peer:.5f}; the least possible is {expected_loss(risk > 1 / (1 + MISS), risk):.5f}"
    show(f"fit on {millions}M rows: loss above LightGBM's, %", 100 * (ours / peer - 1), detail, at_most=0)
    times = f"{middle - start:.0f} s with validation, against {peer_time:.0f} s without"
    show(f"fit on {millions}M rows: time over LightGBM's", (middle - start) / peer_time, times, at_most=4)
    show(f"fit on {millions}M rows: peak memory, GB", peak / 1000, "", at_most=4)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 10)
