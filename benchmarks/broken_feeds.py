"""Does `monitor` put the right price on a broken feed, and name the right cure first?

Each public task's rule decides the same held-out cases whole and broken. The truth is what the broken feed's actions
lose, by the probabilities and amounts of the whole one.
"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import polars as pl

import gainwise as gw
from benchmarks.harness import show
from benchmarks.mistakes import tasks

MATERIAL = 0.02  # of what the rule adds to the best single action
ACCEPT = ["range", "missing", "category"]


def faults(rule: gw.Rule, cases: pl.DataFrame, random: np.random.Generator) -> Iterator[tuple[str, list[pl.Expr]]]:
    """In each of the four columns that matter most, and in six columns at once."""
    ranked = list(rule.to_dict()["importance"])
    some = pl.Series(random.random(len(cases)) < 0.3)
    for name in ranked[:4]:
        column = pl.col(name)
        values = cases[name].drop_nulls().unique().sort().to_list()
        yield "empty", [pl.when(False).then(column).alias(name)]
        yield "empty in 30%", [pl.when(~some).then(column).alias(name)]
        if len(values) == 2:
            yield "inverted", [column.replace(values, values[::-1])]
        if cases[name].dtype == pl.String:
            yield "categories renamed", [column + " (new)"]
            yield "one category renamed", [column.replace(cases[name].mode().sort()[0], "something new")]
        elif len(values) > 10:
            yield "times 100", [column * 100]
            yield "divided by 100", [column / 100]
            yield "zero", [column * 0]
            yield "-999 in 30%", [pl.when(some).then(-999).otherwise(column).alias(name)]
    yield "six columns empty", [pl.when(False).then(pl.col(name)).alias(name) for name in ranked[:6]]


def main(model: str) -> None:
    close, cured = defaultdict(list), []
    for task, cases, gains in tasks():
        random = np.random.default_rng(0)
        cases = cases[random.permutation(len(cases))[:8000]]
        past, later = cases[: len(cases) * 2 // 3], cases[len(cases) * 2 // 3 :]
        rule = gw.fit(past, truth="truth", gains=gains, model=model, folds=3)
        whole = rule.decide(later)
        expected = np.asarray(whole.expected_gains)
        worth = rule.validation.gain.value - rule.validation.best_single_action.gain
        for kind, changes in faults(rule, later, random):
            broken = later.with_columns(changes)
            taken = [gains.actions.index(action) for action in rule.decide(broken, accept=ACCEPT).action]
            true = float(np.mean(expected.max(axis=1) - expected[np.arange(len(later)), taken]))
            if true > MATERIAL * worth > 0:
                found = rule.monitor(broken)
                close[kind].append(0.5 <= found.at_stake / true <= 2)
                cured += ["mend the feed" in alarm.text.lower() for alarm in found.alarms[:1]]
                if not close[kind][-1]:
                    first = found.alarms[0].kind if found.alarms else "no alarm"
                    name = changes[0].meta.output_name()
                    print(f"  {task}, {name}, {kind}: {found.at_stake:.3g} for a true {true:.3g} ({first})", flush=True)
    for kind, results in close.items():
        show(f"  {kind}", np.mean(results), f"{sum(results)} of {len(results)}")
    results = [result for some in close.values() for result in some]
    detail = f"{sum(results)} of {len(results)}"
    show("material faults whose cost is within a factor of two", np.mean(results), detail, at_least=0.9)
    show("first alarms that say to mend the feed", np.mean(cured), f"{sum(cured)} of {len(cured)}", at_least=1)


if __name__ == "__main__":
    warnings.simplefilter("ignore", gw.GainwiseWarning)
    main(sys.argv[1] if sys.argv[1:] else "auto")
