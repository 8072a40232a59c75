"""The scorecard's loss and size on the public two-class tasks, beside optbinning's and our additive model's.

Run: OPTBINNING_PYTHON=PYTHON python -m benchmarks.scorecard      That Python needs optbinning and pyarrow.
"""

import json
import os
import runpy
import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import gainwise as gw
from benchmarks.harness import show

SHARED = Path(__file__).resolve().parents[2] / "shared"
# As it comes; and as an analyst would set it, with our most bins and without columns of little information value.
PEERS = {"optbinning": {}, "optbinning, pruned": {"max_n_bins": 6, "selection_criteria": {"iv": {"min": 0.02}}}}

_OPTBINNING = """
import json, sys
import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression

folder, folds, options = sys.argv[1], int(sys.argv[2]), json.loads(sys.argv[3])
found = []
for fold in range(folds):
    train, test = (pd.read_parquet(f"{folder}/{name}{fold}.parquet") for name in ("train", "test"))
    truth, names = train.pop(train.columns[-1]), list(test.columns)
    text = [name for name in names if train[name].dtype.kind not in "iuf"]
    train, test = (frame.astype(dict.fromkeys(text, object)) for frame in (train, test))
    card = Scorecard(BinningProcess(names, categorical_variables=text, **options), LogisticRegression(max_iter=1000))
    card.fit(train, truth.astype(int), metric_missing="empirical")
    found.append([card.predict_proba(test).tolist(), int((card.table(style="detailed")["Count"] > 0).sum())])
print(json.dumps(found))
"""


def optbinning(task, options: dict) -> Iterator[tuple[list[str], int]]:
    """For each fold, the Bayes rule on its probabilities, and how many of its bins hold a case."""
    with tempfile.TemporaryDirectory() as folder:
        splits = list(task.splits())
        for fold, (train, test) in enumerate(splits):
            second = train[task.target] == list(task.losses)[1]
            train.with_columns(second).write_parquet(Path(folder, f"train{fold}.parquet"))
            test.drop(task.target).write_parquet(Path(folder, f"test{fold}.parquet"))
        command = [os.environ["OPTBINNING_PYTHON"], "-W", "ignore", "-c", _OPTBINNING]
        printed = subprocess.check_output([*command, folder, str(len(splits)), json.dumps(options)])
    actions = list(next(iter(task.losses.values())))
    losses = np.array([[row[action] for action in actions] for row in task.losses.values()])
    for probabilities, bins in json.loads(printed.splitlines()[-1]):
        yield [actions[at] for at in (np.array(probabilities) @ losses).argmin(axis=1)], bins


def ours(task, model: str) -> Iterator[tuple[list[str], int]]:
    """Categories with the same points are one bin, as they are for the peer."""
    # Validation does not change a scorecard, but it calibrates the additive model.
    options = {"gains": gw.Gains.from_losses(task.losses), "model": model, "folds": 0 if model == "scorecard" else 5}
    for train, test in task.splits():
        rule = gw.fit(train, truth=task.target, **options)
        rows = rule.scorecard().to_frame().slice(1).filter(pl.col("cases") > 0)
        bins = rows.select("column", "low", "points", pl.col("bin") == "missing").n_unique()
        yield rule.decide(test.drop(task.target)).action.to_list(), bins


def measured(task, method, setting) -> tuple[float, float]:
    """The loss out of fold, as a share of the best single action's, and the mean number of bins."""
    actions, bins = zip(*method(task, setting), strict=True)
    by_fold = iter(actions)
    return task.score(lambda _train, _test: next(by_fold)), float(np.mean(bins))


def two_class_tasks() -> list:
    read_tasks = runpy.run_path(str(SHARED / "tools" / "tasks.py"))["read_tasks"]
    return [task for task in read_tasks(SHARED / "data") if len(task.losses) == 2]


def main() -> None:
    warnings.simplefilter("ignore", gw.GainwiseWarning)
    methods = {name: (ours, name) for name in ("scorecard", "additive")}
    if os.environ.get("OPTBINNING_PYTHON"):
        methods |= {name: (optbinning, options) for name, options in PEERS.items()}
    else:
        print("Set OPTBINNING_PYTHON to compare with optbinning.")
    print(f"{'loss (bins)':18}" + "".join(f"{name:>22}" for name in methods))
    results = []
    for task in two_class_tasks():
        results.append([measured(task, *method) for method in methods.values()])
        print(f"{task.name:18}" + "".join(f"{loss:15.4f} ({bins:4.0f})" for loss, bins in results[-1]), flush=True)
    ratios = np.array(results)[:, :1] / np.array(results)
    means = dict(zip(methods, np.exp(np.log(ratios).mean(axis=0)), strict=True))
    show("loss over the additive model's, geometric mean", means["additive"][0], at_most=1.04)
    for at, name in list(enumerate(methods))[2:]:
        target = 1 if name == "optbinning" else None
        show(f"loss over that of {name}, on the worst task", ratios[:, at, 0].max(), at_most=target and 1.02)
        for part, what in enumerate(("loss", "bins")):
            detail = f"higher on {(ratios[:, at, part] > 1).sum()} of {len(ratios)} tasks"
            show(f"{what} over that of {name}, geometric mean", means[name][part], detail, at_most=target)


if __name__ == "__main__":
    if (SHARED / "data").exists():
        main()
    else:
        print("Skipped: it needs ../shared/data and ../shared/tools.")
