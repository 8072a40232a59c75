"""What four reasons cost, and how well they agree with `explain`."""

import warnings
from pathlib import Path

import numpy as np
import polars as pl
from lightgbm import LGBMClassifier

import gainwise as gw
from benchmarks.harness import seconds, show, show_speedup

ADULT = Path(__file__).resolve().parents[2] / "shared" / "data" / "adult"
DECIDED, EXPLAINED = 200_000, 500


def agreement(rule: gw.Rule, cases: pl.DataFrame) -> None:
    told = []
    for row, found in enumerate(rule.decide(cases, reasons=4).reasons.rows()):
        evidence = rule.explain(cases, row=row).evidence
        named = [reason.removesuffix(" (missing)") for reason in found if reason is not None]
        told += [max(evidence, key=evidence.get) in named] * bool(named)
    show("auto: share of cases whose reasons hold the column with the highest Shapley value", np.mean(told))


def main() -> None:
    cases = pl.read_csv(ADULT / "cases.csv.gz", infer_schema_length=None)
    truth, gains = cases.columns[-1], gw.read_gains(ADULT / "losses.csv", losses=True)
    rows = np.random.default_rng(0).integers(len(cases), size=DECIDED)
    many = cases.drop(truth)[rows]

    card = gw.fit(cases, truth=truth, gains=gains, model="scorecard")
    plain, with_reasons = (seconds(lambda n=n: card.decide(many, reasons=n).to_frame()) for n in (None, 4))
    detail = f"{with_reasons:.3g} s against {plain:.3g} s"
    show("scorecard: four reasons, times as long as plain decide", with_reasons / plain, detail, at_most=3)

    auto = gw.fit(cases, truth=truth, gains=gains)
    # The peer is handed numbers, with its categories already coded; our time includes reading the text and deciding.
    coded = cases.drop(truth).with_columns(pl.col(pl.String).rank("dense").fill_null(0)).to_numpy().astype(np.float64)
    peer, many_coded = LGBMClassifier(reg_lambda=1, verbosity=-1).fit(coded, cases[truth].to_numpy()), coded[rows]
    ours = seconds(lambda: auto.decide(many, reasons=4).to_frame(), 2)
    theirs = seconds(lambda: peer.predict(many_coded, pred_contrib=True), 1)
    show_speedup("auto: four reasons against pred_contrib", ours, theirs, at_least=10)
    agreement(auto, many.head(EXPLAINED))


if __name__ == "__main__":
    warnings.simplefilter("ignore", gw.GainwiseWarning)
    main()
