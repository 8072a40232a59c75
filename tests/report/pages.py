"""A result for every kind of page, on synthetic cases."""

import datetime
from functools import cache

import numpy as np
import polars as pl

import gainwise as gw
from tests.support import ROOT, loan_gains, loans, without_warnings

EXAMPLES = ROOT / "examples"
CLASSES = [
    "euthyroid, with no treatment needed at present",
    "compensated (subclinical) hypothyroidism",
    "primary_hyperthyroidism_with_or_without_goitre",
]
ACTIONS = ["discharge to the care of the general practitioner", "refer to endocrinology within two weeks", "wait"]
MARKER = "thyroid-stimulating hormone, in milli-units a litre"
SOURCES = ["referred by the accident and emergency department", "referred by a general practitioner", "walked in"]


def example_gains(name):
    return gw.read_gains(EXAMPLES / f"{name}.csv", losses=name.endswith("losses"))


def book(rows=3000, seed=0):
    random = np.random.default_rng(seed + 100)
    cases = loans(rows, seed).with_columns(amount=np.exp(random.normal(8, 0.8, rows)).round(-1))
    today = pl.when(pl.col("debt") < 0).then(pl.lit("approve")).otherwise(pl.lit("decline"))
    return cases.drop("risk").with_columns(today=today)


def lending(gains=None, cases=None, **options):
    options = {"model": "naive", "features": ["debt", "owner", "region"]} | options
    return gw.fit(
        book() if cases is None else cases, truth="outcome", gains=gains or example_gains("loan-gains"), **options
    )


def clinic(rows=3000, **options):
    random = np.random.default_rng(1)
    truth = random.choice(3, rows, p=[0.88, 0.08, 0.04])
    source = np.array(SOURCES)[(truth + random.geometric(0.5, rows)) % 3]
    cases = pl.DataFrame({MARKER: random.normal(np.array([0, 2, -3])[truth]).round(2), "source": source})
    losses = ([0, 2, 0.5], [10, 1, 4], [30, 2, 15])
    gains = gw.Gains.from_losses(
        {c: dict(zip(ACTIONS, row, strict=True)) for c, row in zip(CLASSES, losses, strict=True)}
    )
    cases = cases.with_columns(diagnosis=np.array(CLASSES)[truth])
    return gw.fit(cases, truth="diagnosis", gains=gains, **{"model": "naive"} | options), cases


def crossing_scores(rows=6000):
    """The first score is sure of a few frauds, and the second misses few."""
    random = np.random.default_rng(2)
    fraud = random.random(rows) < 0.15
    return pl.DataFrame(
        {
            "outcome": np.where(fraud, "fraud", "genuine"),
            "the vendor's risk score, second edition": random.normal(fraud * 2.2, 1 + fraud * 1.5).round(2),
            "trust": random.normal(fraud * 1.6, 1 - fraud * 0.55).round(2),
        }
    )


def compared(miss=None):
    cases = crossing_scores()
    losses = miss and gw.Gains.from_losses({"genuine": {"ship": 0, "refuse": 40}, "fraud": {"ship": miss, "refuse": 0}})
    return gw.roc("outcome", cases.columns[1:], positive="fraud", cases=cases, gains=losses, resamples=200)


def policy():
    gains = example_gains("lender-gains")
    limits = ["sum(amount if approve) <= 1000 per case", "share(bad if approve) <= 12%"]
    rules = {"never": "approve if amount > 15000", "limit": limits, "let": {"lgd": "0.45..0.75"}}
    return lending(gains, by="region", versus="today", **rules)


def unknown_outcomes():
    known = pl.when(pl.col("today") == "approve").then("outcome")
    return lending(loan_gains()).evaluate(book(seed=1).with_columns(outcome=known), versus="today")


def watched():
    days = [datetime.date(2025, 1, 1) + datetime.timedelta(days=day // 17) for day in range(6000)]
    cases = book(6000, 1).with_columns(applied=pl.Series(days))
    broken = pl.when(pl.col("applied") < datetime.date(2025, 10, 1)).then("debt")
    return lending().monitor(cases.with_columns(debt=broken), time="applied", every="month")


def letters():
    random, names = np.random.default_rng(0), [chr(65 + at) for at in range(26)]
    truth = random.integers(0, 26, 2600)
    cases = {"x": truth + random.normal(size=2600), "y": [names[at] for at in truth]}
    gains = gw.Gains.from_losses({c: {a: int(a != c) for a in names} | {"refer": 0.7} for c in names})
    return gw.fit(cases, truth="y", gains=gains, model="naive")


def stated(table="published-tests", losses="treatment-losses", **options):
    evidence, gains = EXAMPLES / f"{table}.csv", example_gains(losses)
    return gw.solve(evidence, gains, given="evidence", prior={"ill": 0.1}, **options)


@cache
def result(kind):
    with without_warnings():
        return PAGES[kind]()


PAGES = {
    "rule": lambda: lending(versus="today", at_most={"review": 0.1}),
    "long labels": lambda: clinic()[0],
    "26 classes": letters,
    "policy": policy,
    "scorecard": lambda: lending(model="scorecard"),
    "tree": lambda: clinic(model="tree", max_leaves=6)[0],
    "unvalidated": lambda: lending(loan_gains(), folds=0),
    "revised": lambda: lending().revise(book(seed=1), at_most={"review": 0.02}),
    "unknown outcomes": unknown_outcomes,
    "actions": lambda: gw.evaluate("outcome", "today", loan_gains(), cases=book()),
    "monitoring": watched,
    "monitoring, all well": lambda: lending().monitor(book(seed=1).drop("outcome")),
    "scores": compared,
    "scores with losses": lambda: compared(40),
    "thresholds": lambda: compared(40).scores["trust"].best().to_rule(),
    "table": lambda: gw.solve(EXAMPLES / "joint.csv", example_gains("joint-gains"), given="joint"),
    "normal classes": lambda: stated("marker", "marker-losses"),
    "stated rule": lambda: stated().to_rule(),
    "plan": lambda: stated(tests=EXAMPLES / "test-prices.csv"),
    "learned plan": lambda: clinic(tests={MARKER: 0.1}, model="auto")[0],
}
