"""Write a synthetic retention experiment into a folder: python examples/make_campaign.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
import polars as pl


def customers(rows: int, seed: int) -> pl.DataFrame:
    """Half got an offer at random. It keeps those who find the price high, and reminds idle customers to leave."""
    random = np.random.default_rng(seed)
    fee = random.choice([20, 35, 50, 80], rows)
    months = random.integers(1, 72, rows)
    logins = random.poisson(random.gamma(1.5, 5, rows))
    contract = random.choice(["monthly", "yearly"], rows, p=[0.6, 0.4])
    offered = random.random(rows) < 0.5
    risk = -1.2 + 0.012 * fee - 0.015 * months + 1.1 * (logins < 2) - 0.8 * (contract == "yearly")
    effect = np.where(logins < 2, 0.4, -0.014 * fee)
    left = random.random(rows) < 1 / (1 + np.exp(-risk - offered * effect))
    return pl.DataFrame(
        {
            "fee": fee,
            "months": months,
            "logins": logins,
            "contract": contract,
            "got": np.where(offered, "offer", "none"),
            "outcome": np.where(left, "leave", "stay"),
        }
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    customers(12_000, 1).write_csv(folder / "trial.csv")
    customers(8_000, 2).write_csv(folder / "later-trial.csv")
    customers(2_000, 3).drop("got", "outcome").write_csv(folder / "customers.csv")
