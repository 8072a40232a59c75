"""What the service earns under a daily quota, on synthetic claims with busy and quiet days.

Each figure is a share of what the reviews save when each day is decided as a whole, which needs hindsight.
"""

import tempfile

import numpy as np
import polars as pl

from benchmarks.harness import show
from examples.make_claims import claims
from tests.claims import requests, rule_under, saved, serving

DAYS = 280
# The places a day; how many claims come, as a multiple of the past; and whether they carry their time of day.
SETTINGS = ((40, 1, True), (10, 1, True), (2, 1, True), (10, 2, True), (10, 0.5, True), (10, 1, False))


def main() -> None:
    for places, volume, with_hours in SETTINGS:
        rule = rule_under(f"count(review) <= {places} per day")
        new = claims(DAYS, 77, start="2025-03-10", usual=150 * volume)
        sent = [case if with_hours else case | {"received": case["received"][:10]} for case in requests(new)]
        with tempfile.TemporaryDirectory() as folder, serving(rule, ledger=f"{folder}/ledger.db") as post:
            replies = post(*(sent[start : start + 5_000] for start in range(0, len(sent), 5_000)))
        paced = [answer["action"] for reply in replies for answer in reply.json()]
        wanting = new.with_columns(wants=rule.decide(new, on_average=True).action == "review")
        in_time = pl.col("wants").cum_sum().over(pl.col("received").dt.date()) <= places
        stopped = wanting.select(pl.col("wants") & in_time).to_series()
        whole_days = saved(new, rule.decide(new).action)
        fixed = saved(new, np.where(stopped, "review", "pay")) / whole_days
        name = f"{places} places, {volume:g} times the usual claims{', dates only' * (not with_hours)}"
        target = 0.9 if with_hours else None
        show(name, saved(new, paced) / whole_days, f"a fixed price with a hard stop: {fixed:.3f}", at_least=target)


if __name__ == "__main__":
    main()
