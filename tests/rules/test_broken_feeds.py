"""What `monitor` says of a broken feed, held against deciding the same synthetic cases whole and broken."""

from datetime import date, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import gainwise as gw

GAINS = gw.Gains({"good": {"pass": 0, "stop": "-0.1 * amount"}, "bad": {"pass": "-amount", "stop": 0}})
PARTS = [f"part_{n}" for n in range(6)]


def orders(rows, seed):
    """The score's rare high values earn most of the money, and the parts share a hidden factor."""
    random = np.random.default_rng(seed)
    score, hidden = random.lognormal(0, 1, rows), random.normal(size=rows)
    parts = {name: (hidden + random.normal(size=rows)).round(2) for name in PARTS}
    abroad, ratio = random.random(rows) < 0.2, random.beta(2, 4, rows).round(3)
    odds = np.exp(-5.5 + 4 * (score > 7) + 0.3 * sum(parts.values()) + 2 * abroad + 3 * ratio)
    outcome = np.where(random.random(rows) < odds / (1 + odds), "bad", "good")
    amount = random.lognormal(5, 0.5, rows).round(2)
    frame = pl.DataFrame({"score": score.round(3), **parts, "abroad": abroad, "ratio": ratio, "amount": amount})
    days = [date(2025, 1, 1) + timedelta(days=n * 120 // rows) for n in range(rows)]
    return frame.with_columns(day=pl.Series(days), outcome=outcome)


@cache
def the_rule():
    return gw.fit(orders(12_000, 0).drop("day"), truth="outcome", gains=GAINS, model="additive")


def emptied(*names):
    return [pl.lit(None, pl.Float64).alias(name) for name in names]


@pytest.mark.parametrize(
    "changes",
    [
        emptied("score"),
        [pl.col("amount") * 100],
        emptied(*PARTS),
        [~pl.col("abroad")],
        [pl.col("ratio") / 100, pl.col("score") * 100],
    ],
    ids=["a rare high score goes empty", "cents", "six columns at once", "a flag inverted", "two in other units"],
)
def test_its_cost_is_within_a_factor_of_two(changes):
    cases = orders(6000, 1)
    broken = cases.with_columns(changes)
    expected = the_rule().decide(cases).expected_gains.to_numpy()
    taken = the_rule().decide(broken, accept=["range", "missing"]).action.to_physical().to_numpy()
    true = np.mean(expected.max(axis=1) - expected[np.arange(len(cases)), taken])
    found = the_rule().monitor(broken)
    assert found.at_stake == pytest.approx(sum(alarm.at_stake for alarm in found.alarms))
    # The amount cancels out of the choice, so cents cost next to nothing, though they make every figure false.
    assert true / 2 - 0.05 <= found.at_stake <= 2 * true + 0.05
    assert {alarm.column for alarm in found.alarms} == {change.meta.output_name() for change in changes}
    assert all("Mend the feed" in alarm.text and "again on" not in alarm.text for alarm in found.alarms)


@pytest.mark.parametrize(
    ("months", "when"),
    [([2, 3], "It began in 2025-02, and ended after 2025-03."), ([4], "It began in 2025-04, and has not ended.")],
)
def test_one_alarm_says_when_it_began_and_whether_it_has_ended(months, when):
    ratio = pl.when(pl.col("day").dt.month().is_in(months)).then(pl.col("ratio") / 100).otherwise("ratio")
    found = the_rule().monitor(orders(12_000, 1).with_columns(ratio=ratio), time="day")
    ((kind, column, text),) = [(alarm.kind, alarm.column, alarm.text) for alarm in found.alarms]
    assert (kind, column) == ("range", "ratio")
    assert text.endswith(f"{when} Mend the feed, and decide these cases again.")
    assert found.at_stake == pytest.approx(found.alarms[0].at_stake * len(months) / 4, rel=0.3)


@pytest.mark.parametrize(("column", "cell"), [("amount", ""), ("amount", "#REF!"), ("ratio", "#REF!")])
def test_a_feed_too_broken_to_decide_gets_an_alarm_and_a_page(cli, column, cell):
    the_rule().save("rule.json")
    cells = pl.when(pl.col("day").dt.month() == 4).then(pl.lit(cell)).otherwise(pl.col(column).cast(pl.String))
    orders(4000, 1).with_columns(cells.alias(column)).write_csv("year.csv")
    ran = cli("monitor", "year.csv", "--rule", "rule.json", "--time", "day", "--report", "watch.html")
    assert ran.status == 3
    for text in (ran.out, Path("watch.html").read_text()):
        assert "1 alarm on 4,000 cases" in text
        assert "In 2025-04: 1,000 cases cannot be decided" in text


def test_a_run_that_fails_leaves_no_page_that_says_all_is_well(cli, tmp_path):
    the_rule().save("rule.json")
    command = ["monitor", tmp_path / "today.csv", "--rule", "rule.json", "--report", "watch.html"]
    orders(1000, 1).write_csv("today.csv")
    assert cli(*command).status == 0
    assert "No alarm" in Path("watch.html").read_text()
    orders(1000, 1).drop("score").write_csv("today.csv")
    assert cli(*command).status == 2
    page = Path("watch.html").read_text()
    assert "Monitoring failed" in page
    assert "No alarm" not in page
    assert str(tmp_path) not in page


@pytest.mark.parametrize("form", ["text", "polars", "pandas", "read_cases"])
@pytest.mark.parametrize(("offset", "zone"), [("+09:00", "Asia/Tokyo"), ("+05:30", "Asia/Kolkata")])
def test_months_are_cut_in_the_times_own_zone(tmp_path, form, offset, zone):
    written = pl.col("day").dt.to_string(f"%Y-%m-%dT01:00:00{offset}")
    cases = orders(1200, 1).with_columns(day=written)
    if form == "polars":
        cases = cases.with_columns(pl.col("day").str.to_datetime(time_zone=zone))
    elif form == "pandas":
        import pandas as pd

        cases = pd.DataFrame(cases.to_dict(as_series=False)).assign(day=lambda frame: pd.to_datetime(frame["day"]))
    elif form == "read_cases":
        cases.write_csv(tmp_path / "cases.csv")
        cases = gw.read_cases(tmp_path / "cases.csv")
    periods = the_rule().monitor(cases, time="day").to_frame()
    assert periods.select("period", "cases").rows() == [
        ("2025-01", 310),
        ("2025-02", 280),
        ("2025-03", 310),
        ("2025-04", 300),
    ]
    assert gw.group(cases, time="day", every="1mo")["records"].to_list() == [310, 280, 310, 300]
