"""Does a limit that `fit` was given hold on new cases, and what does its margin cost? On synthetic loans.

`python -m benchmarks.margins MODEL FITS` tries another model, or another number of fits at each size.
"""

import sys

import numpy as np
import polars as pl

import gainwise as gw
from benchmarks.harness import show
from examples.make_loans import loan_book

SIZES = (500, 3_000, 20_000)
GAINS = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -2, "decline": 0}})
BAD, APPROVED, WOMAN = pl.col("outcome") == "bad", pl.col("action") == "approve", pl.col("sex") == "f"
# Each limit's options, and whether it holds on decided cases.
LIMITS = {
    "a miss rate of 20%": ({"at_most": {"bad:approve": 0.2}}, APPROVED.filter(BAD).mean() <= 0.2),
    "a bad rate of 10%": ({"limit": "share(bad if approve) <= 10%"}, (BAD & APPROVED).sum() <= 0.1 * APPROVED.sum()),
    "a ratio of 90%": (
        {"limit": "ratio(approve by sex) >= 90%"},
        APPROVED.filter(WOMAN).mean() >= 0.9 * APPROVED.filter(~WOMAN).mean(),
    ),
}


def loans(rows: int, seed: int) -> pl.DataFrame:
    """In this book women have more debt, so the best rule approves fewer of them."""
    random = np.random.default_rng(seed)
    cases = loan_book(rows, random).drop("today")
    return cases.with_columns(sex=np.where(random.random(rows) < 1.4 * cases["debt_ratio"].to_numpy(), "f", "m"))


def main(model: str = "additive", fits: int = 100) -> None:
    """A tree's margin needs no folds, so it goes without them."""
    new = loans(100_000, 10**6)
    for name, (options, holds) in LIMITS.items():
        for size in SIZES:
            results = []
            for seed in range(fits):
                try:
                    rules = [
                        gw.fit(
                            loans(size, seed),
                            truth="outcome",
                            gains=GAINS,
                            model=model,
                            folds=0 if model == "tree" else 5,
                            on_average=plain,
                            **options,
                        )
                        for plain in (False, True)
                    ]
                except gw.InputError:
                    continue
                # At the saved prices, as SQL would decide. decide itself keeps a ratio exactly.
                decided = (
                    new.with_columns(rule.decide(new, on_average=True, accept=["range", "category"]).action)
                    for rule in rules
                )
                gain = (APPROVED * pl.when(BAD).then(-2).otherwise(1)).mean()
                results.append([cases.select(holds=holds, gain=gain).row(0) for cases in decided])
            (held, gain), (plain_held, plain_gain) = np.mean(results, axis=0)
            cost, refused = 1 - gain / plain_gain, fits - len(results)
            detail = f"{plain_held:.0%} without the margin; it costs {cost:.1%} of the gain; {refused} refused"
            show(f"{model}, {name}, {size:,} cases: share of fits that hold", held, detail, at_least=0.9)


if __name__ == "__main__":
    main(*sys.argv[1:2], *map(int, sys.argv[2:]))
