"""A gain table, its limits and the decisions made by them, in sentences and small tables."""

import math
from collections.abc import Sequence

from gainwise._base.arrays import FloatMatrix, IntVector
from gainwise._base.errors import listed, quoted
from gainwise._base.text import counted, number, percent
from gainwise._core.gains import GainTable
from gainwise._core.limit_report import LimitReport
from gainwise._report.blocks import Block, Grid


def gains_grid(table: GainTable) -> Grid:
    rows = [[name, *texts] for name, texts in zip(table.classes, table.texts, strict=True)]
    return Grid("Losses" if table.sense == "loss" else "Gains", ["true class", *table.actions], rows)


def limit_blocks(report: LimitReport | None) -> list[Block]:
    if report is None:
        return []
    rows = [[use.limit.name, percent(use.at_most), percent(use.used), number(use.price)] for use in report.uses]
    title = "Limits (a price is what allowing one more case would be worth)"
    grids = [Grid(title, ["limit", "at most", "used", "price"], rows)] if rows else []
    if any(use.limit.parts for use in report.uses):
        grids = [stated_limits_grid(report)]
    return [*grids, *override_grids(report), *report.sentences, *range_blocks(report)]


def limit_sentences(report: LimitReport | None, table: GainTable) -> list[str]:
    """Each limit's use and price in a sentence, and how far the limits can be trusted."""
    if report is None:
        return []
    sentences = []
    for use in report.stated:
        name = quoted(use.limit.text)
        if use.price:
            step = use.limit.price_unit.removesuffix(", per case")
            worth = table.money(use.price) + " a case" * (step != use.limit.price_unit)
            sentences.append(f"The limit {name} binds: allowing {step} would be worth {worth}.")
        else:
            sentences.append(f"The limit {name} does not bind, and stands at {use.limit.shown(use.used)}.")
    return [*sentences, *report.sentences]


def stated_limits_grid(report: LimitReport) -> Grid:
    rows = [[x.limit.text, x.limit.shown(x.used), number(x.price), x.limit.price_unit] for x in report.stated]
    return Grid("Limits (a price is what loosening the limit would be worth)", ["limit", "used", "price", "for"], rows)


def override_grids(report: LimitReport) -> list[Grid]:
    rows = [
        [use.override.name, percent(use.share), percent(use.changed), "unknown" if use.override.yields else use.priced]
        for use in report.overrides
    ]
    observed = any(use.margin is not None for use in report.overrides)
    cost = "cost per case (95% interval)" if observed else "expected cost per case"
    title = "Overrides" + " (each after those above it)" * (len(rows) > 1)
    return [Grid(title, ["override", "matched", "changed", cost], rows)] if rows else []


def range_blocks(report: LimitReport) -> list[Block]:
    if not report.ranges:
        return []
    ranked = sorted(report.ranges, key=lambda use: -use.worth_of_knowing)
    rows = [
        [x.name, f"{number(x.low)} to {number(x.high)}", number(x.worst_regret), number(x.worth_of_knowing)]
        for x in ranked
    ]
    vague = listed(use.name for use in ranked if not use.worst_regret)
    return [
        Grid("Values known only as a range (per case)", ["value", "range", "worst regret", "worth of knowing"], rows),
        "The rule and its figures use the mean over each range, so its intervals leave that doubt out. Regret is what "
        "a rule made for the true value would be expected to do better; the worth of knowing is its mean."
        + (f" No action would change anywhere in the range of {vague}." if vague else ""),
    ]


def counts_sentence(table: GainTable, counts: Sequence[int]) -> str:
    cases = sum(counts)
    shares = (f"{name} {n:,} ({percent(n / max(1, cases))})" for name, n in zip(table.actions, counts, strict=True))
    return f"Decided {counted(cases, 'case')}: {', '.join(shares)}."


def first_cases_grid(
    table: GainTable,
    actions: IntVector,
    expected: FloatMatrix,
    probabilities: FloatMatrix,
    tests: Sequence[str | None] | None = None,
    reasons: Sequence[Sequence[str | None]] | None = None,
    points: IntVector | None = None,
) -> Grid:
    rows = [
        [
            row,
            table.actions[a],
            number(table.in_sense(expected[row, a])),
            *(percent(None if math.isnan(x) else x) for x in probabilities[row]),
        ]
        for row, a in enumerate(actions)
    ]
    header = ["row", "action", f"expected {table.sense}", *(f"P({name})" for name in table.outcome_names)]
    if tests is not None:
        header[1:2] = ["next test", "action on stopping"]
        rows = [[row[0], test or "(stop)", *row[1:]] for row, test in zip(rows, tests, strict=True)]
    if points is not None:
        header.insert(2, "points")
        rows = [[*row[:2], total, *row[2:]] for row, total in zip(rows, points.tolist(), strict=True)]
    if reasons is not None:
        header.append("reasons")
        rows = [[*row, "; ".join(filter(None, reason))] for row, reason in zip(rows, reasons, strict=True)]
    return Grid("The first cases", header, rows)
