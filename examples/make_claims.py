"""Write synthetic insurance claims, scored by a fraud model, into a folder: python examples/make_claims.py FOLDER"""

import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl


def claims(days: int, seed: int, *, start: str = "2026-01-05", usual: float = 150) -> pl.DataFrame:
    """Weekends are quiet, some days are far busier than others, and most claims come in the afternoon."""
    random = np.random.default_rng(seed)
    volumes = usual * np.where(np.arange(days) % 7 < 5, 1.2, 0.4) * random.lognormal(-0.06, 0.35, days)
    day = np.repeat(np.arange(days), random.poisson(volumes))
    seconds = np.sort(day * 86_400 + (random.beta(5, 4, len(day)) * 86_400).astype(int))
    score = 1 / (1 + np.exp(-random.normal(-3.2, 1.4, len(day))))
    return pl.DataFrame(
        {
            "claim": [f"C{seed}-{number}" for number in range(len(day))],
            "received": np.datetime64(datetime.fromisoformat(start), "ms") + seconds.astype("m8[s]"),
            "amount": random.lognormal(6.8, 0.8, len(day)).round(),
            "score": score.round(5),
            "outcome": np.where(random.random(len(day)) < score, "fraud", "honest"),
        }
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    form = "%Y-%m-%dT%H:%M:%S"
    claims(120, 1).write_csv(folder / "past.csv", datetime_format=form)
    later = claims(7, 2, start="2026-05-11")
    later.drop("outcome").write_csv(folder / "new.csv", datetime_format=form)
    later.drop("outcome").with_columns(pl.col("received").dt.to_string(form)).write_json(folder / "new.json")
    later.select("claim", "outcome").write_csv(folder / "settled.csv")
