"""Does `monitor` stay quiet, find what changed, estimate the gain, and keep up with `decide`?

Name any of quiet, planted, shift, bank and speed to run only those. `shift` compares with NannyML if NANNYML_PYTHON
names an interpreter that has it, since it needs older libraries than gainwise does.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import gainwise as gw
from benchmarks.harness import process_peak_mb, seconds, show
from benchmarks.mistakes import tasks
from examples.make_loans import loan_book
from tests.support import ROOT

GAINS = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -3, "decline": 0}})
_CBPE = """
import json, sys
import nannyml, pandas
for job in json.load(sys.stdin):
    reference, batch = (pandas.read_csv(job[name]) for name in ("reference", "batch"))
    estimator = nannyml.CBPE(
        y_pred_proba="p", y_pred="action", y_true="truth", metrics=["business_value"], chunk_number=1,
        problem_type="classification_binary", business_value_matrix=job["gains"],
    )
    found = estimator.fit(reference).estimate(batch).filter(period="analysis").to_df()
    print(float(found["business_value"]["value"].iloc[0]) / len(batch))
"""


def synthetic(random: np.random.Generator, rows: int, columns: int) -> pl.DataFrame:
    """Normal, skewed, counted and categorical columns in turn, some with gaps. The first four matter."""
    values = random.normal(size=(columns, rows)).astype(np.float32)
    risk = 1 / (1 + np.exp(1.2 - np.array([1, 0.8, 0.6, 0.6]) @ values[:4]))
    shapes = (
        lambda x: pl.Series(np.where(random.random(rows) < 0.03, np.nan, x), nan_to_null=True),
        lambda x: pl.Series(np.exp(x.astype(np.float64))),
        lambda x: pl.Series(np.floor(np.exp(x / 2)).astype(np.int16)),
        lambda x: pl.Series(list("abcdef"), dtype=pl.Enum(list("abcdef"))).gather(
            np.digitize(x, [-2.3, -1, 0, 0.5, 1.5])
        ),
    )
    frame = pl.DataFrame({f"x{at}": shapes[at % 4](column) for at, column in enumerate(values)})
    return frame.with_columns(truth=pl.Series(["good", "bad"]).gather((random.random(rows) < risk).astype(int)))


def fitted(random: np.random.Generator, rows: int, columns: int) -> gw.Rule:
    return gw.fit(synthetic(random, rows, columns), truth="truth", gains=GAINS, model="additive")


def quiet() -> None:
    """With outcomes, so that every kind of alarm has its chance. Each rule meets several batches."""
    alarms, runs, kinds = Counter(), Counter(), Counter()
    for columns, rules in ((5, 40), (30, 20), (200, 6)):
        for seed in range(rules):
            random = np.random.default_rng([columns, seed])
            rule = fitted(random, (500, 5_000)[seed % 2], columns)
            for rows in (100, 100, 1_000, 1_000, 10_000, *[1_000_000] * (seed < max(2, rules * 5 // columns // 2))):
                found = rule.monitor(synthetic(random, rows, columns)).alarms
                kinds.update(alarm.kind for alarm in found)
                for key in (f"{columns} columns", f"{rows:,} cases", "all"):
                    runs[key] += 1
                    alarms[key] += bool(found)
    for key in sorted(runs, key=lambda key: (key == "all", key.split()[-1], len(key))):
        show(
            f"unchanged, {key}: share with an alarm",
            alarms[key] / runs[key],
            f"{alarms[key]} of {runs[key]}",
            at_most=0.05,
        )
    print(f"  by kind: {dict(kinds)}")


def planted() -> None:
    every_fifth = pl.int_range(pl.len()) % 5 == 0
    changes = {
        "a fifth of a column empty": ("x1", pl.when(~every_fifth).then("x1")),
        "a column in other units": ("x1", pl.col("x1") * 100),
        "a column up by half a deviation": ("x0", pl.col("x0") + 0.5),
        "a fifth of the cases in the top category": (
            "x3",
            pl.when(every_fifth).then(pl.lit("f")).otherwise(pl.col("x3").cast(pl.String)),
        ),
        "a tenth of the good cases turn bad": (
            "truth",
            pl.when(pl.int_range(pl.len()) % 10 > 0).then("truth").otherwise(pl.lit("bad")),
        ),
        "a column that does not matter up by half a deviation": ("x8", pl.col("x8") + 0.5),
    }
    found, right, runs = Counter(), Counter(), 20
    for seed in range(runs):
        rule = fitted(random := np.random.default_rng(seed), 5_000, 30)
        for rows in (200, 2_000):
            for name, (column, values) in changes.items():
                cases = synthetic(random, rows, 30).with_columns(values.alias(column))
                alarms = rule.monitor(cases if column == "truth" else cases.drop("truth")).alarms
                found[name, rows] += bool(alarms)
                right[name, rows] += bool(alarms) and (alarms[0].column or "truth") == column
    for (name, rows), count in sorted(found.items()):
        show(
            f"{name}, {rows:,} cases: alarms", count / runs, f"{count} of {runs}; blamed rightly in {right[name, rows]}"
        )


def shifted(cases: pl.DataFrame, column: str, random: np.random.Generator) -> pl.DataFrame:
    """Half of the cases, chosen by one column alone, so that P(class | measurement) stays."""
    ranks = cases[column].rank().fill_null(strategy="mean").to_numpy()
    tilt = random.choice([-1, 1]) * (ranks - ranks.mean()) / (ranks.std() or 1)
    return cases.filter(random.random(len(cases)) < 1 / (1 + np.exp(-2 * tilt)))


def shift() -> None:
    held, ours, jobs, scales = [], [], [], []
    with tempfile.TemporaryDirectory() as folder:
        for name, cases, gains in tasks():
            mixed = cases.sample(min(len(cases), 12_000), shuffle=True, seed=0)
            past, later, judged = mixed[: len(mixed) // 2], mixed[len(mixed) // 2 :], Path(folder, f"{name}.csv")
            rule, random = gw.fit(past, truth="truth", gains=gains, decisions=judged), np.random.default_rng(0)
            binary = len(gains.classes) == len(gains.actions) == 2

            def for_peer(frame: pl.DataFrame, path: Path, gains: gw.Gains = gains) -> str:
                flags = (
                    (pl.col(name).cast(pl.String) == str(labels[1])).cast(int)
                    for name, labels in (("truth", gains.classes), ("action", gains.actions))
                )
                frame.select(*flags, p=f"p_{gains.classes[1]}").write_csv(path)
                return str(path)

            for at, column in enumerate(list(rule.to_dict()["importance"])[:5] * 2):
                batch = shifted(later, column, random)
                found = rule.monitor(batch)
                estimate, earned = found.estimated_gain, found.evaluation.gain.value
                held.append(estimate.low <= earned <= estimate.high)
                if binary:
                    cells = rule._data.table.constants
                    ours.append((name, estimate.value, earned))
                    scales.append(abs(rule.validation.best_single_action.gain))
                    # The peer's reference is what it could fairly have: the training cases' out-of-fold predictions.
                    reference = for_peer(
                        pl.read_csv(judged, infer_schema_length=None), Path(folder, f"{name}-past.csv")
                    )
                    # The batch was shifted on purpose, which can look like a broken feed.
                    decisions = rule.decide(batch, accept=["range", "missing", "category"])
                    decided = batch.select("truth").hstack(decisions.to_frame())
                    jobs.append(
                        {
                            "reference": reference,
                            "batch": for_peer(decided, Path(folder, f"{name}-{at}.csv")),
                            "gains": cells.tolist(),
                        }
                    )
            print(f"  {name}: held in {sum(held[-10:])} of 10")
        show(
            "share of runs in which the estimate's interval held",
            np.mean(held),
            f"{sum(held)} of {len(held)}",
            at_least=0.9,
        )
        if not (python := os.environ.get("NANNYML_PYTHON")):
            print("Set NANNYML_PYTHON to compare with NannyML.")
            return
        quietly = os.environ | {"NML_DISABLE_USAGE_LOGGING": "1"}
        ran = subprocess.run(
            [python, "-W", "ignore", "-c", _CBPE],
            input=json.dumps(jobs),
            stdout=subprocess.PIPE,
            text=True,
            check=True,
            env=quietly,
        )
    names, estimates, earned = map(np.array, zip(*ours, strict=True))
    errors = np.abs(np.array([estimates, np.array(ran.stdout.split(), dtype=float)]) - earned) / scales
    for name in dict.fromkeys(names):
        print(f"  {name}: ours {errors[0, names == name].mean():.4f}, CBPE {errors[1, names == name].mean():.4f}")
    detail = (
        f"{errors[0].mean():.4f} against {errors[1].mean():.4f} of the best single action's loss, in {len(names)} runs"
    )
    show("error of the estimate, times CBPE's", errors[0].mean() / errors[1].mean(), detail, at_most=1)


def bank() -> None:
    """The file is in time order but has no dates, so each 5,000 calls stand for a period."""
    cases, gains = next((cases, gains) for name, cases, gains in tasks() if name == "bank-marketing")
    rule = gw.fit(cases[:10_000], truth="truth", gains=gains, ignore=["month", "day"])
    print(f"  in validation: {rule.validation.gain}")
    for start in range(10_000, len(cases) - 1_000, 5_000):
        part = cases[start : start + 5_000 if start + 6_000 < len(cases) else None]
        blind, full = rule.monitor(part.drop("truth")), rule.monitor(part)
        print(f"  from call {start:,}: estimated {blind.estimated_gain}, delivered {full.evaluation.gain}")
        for words, found in (
            ("without outcomes", blind.alarms),
            ("with them", [a for a in full.alarms if not a.column]),
        ):
            print(f"    {words}: {', '.join(f'{alarm.kind} {alarm.column or str()}' for alarm in found) or 'nothing'}")


def speed() -> None:
    rule = gw.fit(
        loan_book(6_000, np.random.default_rng(0)),
        truth="outcome",
        gains=gw.read_gains(ROOT / "examples/loan-gains.csv"),
        ignore="today",
    )
    days = pl.Series([date(2026, 1, 1) + timedelta(days) for days in range(365)])
    with tempfile.TemporaryDirectory() as folder:
        rule.save(saved := Path(folder, "rule.json"))
        peaks = []
        for parts in (2, 20):
            with Path(path := Path(folder, "cases.csv")).open("wb") as file:
                for part in range(parts):
                    cases = loan_book(1_000_000, random := np.random.default_rng(part + 1)).drop("today", "outcome")
                    cases.with_columns(day=days.gather(random.integers(365, size=len(cases)))).write_csv(
                        file, include_header=not part
                    )
            command = [sys.executable, "-m", "gainwise", "monitor", str(path), "--rule", str(saved)]
            peaks.append(process_peak_mb([*command, "--time", "day"]))
            if parts == 2:
                decide = [*command[:3], "decide", *command[4:], "-o", str(Path(folder, "out.csv"))]
                plain, whole, monthly = (
                    seconds(lambda each=each: subprocess.run(each, check=True, capture_output=True))
                    for each in (decide, command, [*command, "--time", "day"])
                )
                show(
                    "monitor on 2M rows, times as long as decide",
                    whole / plain,
                    f"{whole:.3g} s against {plain:.3g} s",
                    at_most=1.5,
                )
                show("  by month, with the months mixed", monthly / plain, f"{monthly:.3g} s", at_most=1.5)
    show(
        "monitor: peak memory at 20M rows over 2M",
        peaks[1] / peaks[0],
        f"{peaks[1]:.0f} MB against {peaks[0]:.0f} MB",
        at_most=1.5,
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", gw.GainwiseWarning)
    parts = {part.__name__: part for part in (quiet, planted, shift, bank, speed)}
    for name in sys.argv[1:] or parts:
        parts[name]()
