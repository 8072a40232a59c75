"""Write synthetic answers of a small model into a folder: python examples/make_answers.py FOLDER"""

import sys
from pathlib import Path

import numpy as np
import polars as pl


def answers(rows: int, seed: int) -> pl.DataFrame:
    """A larger model mends most wrong sums, and few wrong answers about the law."""
    random = np.random.default_rng(seed)
    confidence = random.beta(5, 1.5, rows).round(3)
    topic = random.choice(["sums", "history", "law"], rows)
    right = random.random(rows) < confidence**1.5
    mended = np.select([topic == "sums", topic == "history"], [0.9, 0.6], 0.15)
    return pl.DataFrame(
        {
            "confidence": confidence,
            "topic": topic,
            "larger_right": (random.random(rows) < np.where(right, 0.98, mended)).astype(int),
            "answer": np.where(right, "right", "wrong"),
        }
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    answers(5_000, 1).write_csv(folder / "checked.csv")
    answers(1_000, 2).drop("larger_right", "answer").write_csv(folder / "new.csv")
