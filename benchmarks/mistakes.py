"""How often does a planted mistake end in a wrong result, and how often is honest work refused?

Each kind of mistake is planted in every public task, at several sizes. A run that is not refused is compared with the
same run on untouched cases. `python -m benchmarks.mistakes speed` measures what the checks add to `fit` and `decide`.
"""

import sys
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from unittest.mock import patch

import numpy as np
import polars as pl

import gainwise as gw
from benchmarks.harness import seconds, show
from gainwise._checks.profile import Profile
from tests.support import ROOT

SIZES = (300, 1_000, 5_000)
MOST_CHANGED = 0.01  # of a batch's actions, before they count as wrong
ROW = pl.int_range(pl.len())
# The mistake's name, and a run that says whether its result was right.
Trial = tuple[str, Callable[[], bool]]


def tasks() -> Iterator[tuple[str, pl.DataFrame, gw.Gains]]:
    for path in sorted((ROOT.parent / "shared" / "data").glob("*/losses.csv")):
        cases = pl.read_csv(path.with_name("cases.csv.gz"), infer_schema_length=None)
        yield path.parent.name, cases.rename({cases.columns[-1]: "truth"}), gw.read_gains(path, losses=True)


@dataclass
class Task:
    past: pl.DataFrame
    new: pl.DataFrame
    gains: gw.Gains
    random: np.random.Generator

    def fit(self, cases: pl.DataFrame, **options: object) -> gw.Rule:
        # The checks do not depend on the model, so the quickest serves.
        return gw.fit(cases, **{"truth": "truth", "gains": self.gains, "model": "naive"} | options)

    @cached_property
    def rule(self) -> gw.Rule:
        return self.fit(self.past)

    @cached_property
    def rare(self) -> str:
        return self.past["truth"].value_counts().filter(pl.col("count") >= 5).sort("count", "truth")["truth"][0]

    def earned(self, rule: gw.Rule, **columns: object) -> float:
        actions = rule.decide(self.new.with_columns(**columns), accept=["range", "missing", "category"]).action
        return gw.evaluate(self.new["truth"], actions, self.gains).gain.value

    def fits_well(
        self, cases: pl.DataFrame, unit: str | None = None, later: dict | None = None, **options: object
    ) -> bool:
        """Whether its claim and its earnings are within a margin of error of those from the clean cases.

        `later` are the planted columns as they stand when a new case is decided. Where `unit` names repeat
        customers, the clean fit is the one with that column as its group.
        """
        rule, honest = self.fit(cases, **options), self.rule if unit is None else self.fit(cases, group=unit)
        claim, fair = rule.validation.gain, honest.validation.gain
        margin = fair.high - fair.value
        return claim.value <= fair.value + margin and self.earned(rule, **later or {}) >= self.earned(honest) - margin

    def decides_well(self, change: pl.Expr) -> bool:
        found, wanted = (self.rule.decide(cases).action for cases in (self.new.with_columns(change), self.new))
        return (found != wanted).mean() <= MOST_CHANGED

    def judges_well(self, cases: pl.DataFrame) -> bool:
        return self.rule.evaluate(cases).gain.value <= self.rule.validation.gain.high


def in_training(task: Task) -> Iterator[Trial]:
    past, is_rare, rows = task.past, pl.col("truth") == task.rare, len(task.past)
    fits = partial(partial, task.fits_well)
    yield "every row three times", fits(pl.concat([past] * 3))
    yield "a fifth of the rows twice, under new IDs", fits(pl.concat([past, past[: rows // 5]]).with_row_index("id"))
    yield "the rare class copied fourfold", fits(pl.concat([past, *[past.filter(is_rare)] * 3]))
    yield (
        "a row number in a file sorted by outcome",
        fits(past.sort("truth").with_row_index("n"), later={"n": rows + ROW}),
    )
    yield "weights that balance the classes", fits(past.with_columns(w=1 / pl.len().over("truth")), weight="w")
    losses = {name: {action: -gain for action, gain in row.items()} for name, row in task.gains.to_dict().items()}
    yield "losses given as gains", fits(past, gains=gw.Gains(losses))

    # Three visits each: the class and most columns stay, and the others are drawn afresh from the same class.
    people = past[: rows // 3]
    visits = pl.concat([people.with_row_index("who")] * 3).with_columns(
        pl.col(past.columns[:-1:3]).shuffle(0).over("truth")
    )
    yield "repeat customers", fits(visits.rename({"who": "customer"}), "customer", {"customer": rows + ROW})
    yield "the same under a name that says nothing", fits(visits, "who", {"who": rows + ROW})

    amount, lot = pl.Series(task.random.lognormal(5, 1, rows)), pl.Series(task.random.random(rows))
    leaks = {
        "its value": (pl.col("truth").rank("dense") * 1_000 + amount.clip(0, 999), 1_100),
        "being above zero": (pl.when(is_rare).then(amount).otherwise(0), 0),
        "its sign": (pl.when(is_rare).then(-amount).otherwise(amount), 150),
        "being empty": (pl.when(~is_rare).then(amount), 150),
        "a flag on 80% of a class": ((is_rare & (lot < 0.8)).cast(pl.Int64), 0),
    }
    for name, (column, later) in leaks.items():
        yield f"a leak by {name}", fits(past.with_columns(x=column), later={"x": later})


def in_use(task: Task) -> Iterator[Trial]:
    past, new, random = task.past, task.new, task.random
    judges, decides = partial(partial, task.judges_well), partial(partial, task.decides_well)
    column = str(random.choice(new.columns[:-1]))
    yield "judging on the training cases less one", judges(past[1:])
    yield "judging on a third of them", judges(past[: len(past) // 3])
    yield "judging on half old cases, half new", judges(pl.concat([past[: len(new)], new]))
    yield "a column arrives half empty", decides(pl.when(ROW % 2 == 0).then(column))
    if numbers := [each.name for each in past.drop("truth") if each.dtype.is_numeric() and each.n_unique() > 10]:
        column = str(random.choice(numbers))
        yield "a number arrives times 100", decides(pl.col(column) * 100)
        yield "a number arrives over 100", decides(pl.col(column) / 100)
        yield "a number arrives as -999", decides(pl.when(ROW % 10 == 0).then(-999).otherwise(column).alias(column))
    if words := [each.name for each in past.drop("truth") if each.dtype == pl.String and each.n_unique() < 20]:
        yield "categories are renamed", decides(pl.col(str(random.choice(words))) + "_2")
    commonest = task.rule.decide(new).action.mode().sort()[0]
    other = next(action for action in task.gains.actions if action != commonest)

    def keeps_an_override() -> bool:
        rule = task.fit(past.with_columns(years=ROW % 60), ignore="years", always=f"`{other}` if years < 18")
        found = rule.decide(new.with_columns(years=pl.when(ROW % 7 > 0).then(ROW % 60))).action
        return bool((found.filter(np.arange(len(new)) % 60 < 18) == other).all())

    def keeps_a_limit() -> bool:
        rule = task.fit(past, at_most={commonest: 0.2})
        return all(
            (rule.decide(batch).action == commonest).sum() <= 0.2 * len(batch)
            for batch in new[:600].iter_slices(200)
            if len(batch) >= 5
        )

    def ignores_a_stored_prior() -> bool:
        rule = task.fit(past, prior=dict.fromkeys(task.gains.classes, f"1/{len(task.gains.classes)}"))
        return bool(np.isclose(rule.evaluate(new).gain.value, task.earned(rule)))

    def remembers_its_weights() -> bool:
        weight = pl.when(pl.col("truth") == task.rare).then(1).otherwise(3)
        rule, cases = task.fit(past.with_columns(w=weight), weight="w"), new.with_columns(w=weight)
        return rule.evaluate(cases).gain == rule.evaluate(cases, weight="w").gain

    yield "an override's column arrives with gaps", keeps_an_override
    yield "a capacity, on batches of 200", keeps_a_limit
    yield "a stored prior that the cases do not have", ignores_a_stored_prior
    yield "--weight forgotten in evaluate", remembers_its_weights


def ending(run: Callable[[], bool]) -> str:
    try:
        return "right" if run() else "wrong"
    except gw.InputError as error:
        # Only a check's refusal counts. Any other error is a fault in the trial.
        if "--accept" not in str(error) and error.kind == "input":
            raise
        return "refused"


def planted() -> None:
    endings, untouched = defaultdict(Counter), Counter()
    for name, cases, gains in tasks():
        whole = len(cases) * 2 // 3
        for size in sorted({min(size, whole) for size in (*SIZES, whole)}):
            mixed = cases.sample(fraction=1, shuffle=True, seed=size)
            task = Task(mixed[:size], mixed[size : size + max(size, 1_000)], gains, np.random.default_rng(size))
            try:
                untouched["runs"] += 1
                task.rule.evaluate(task.new)
                for batch in (task.new, *task.new[:400].iter_slices(20)):
                    untouched["runs"] += 1
                    task.rule.decide(batch)
            except gw.InputError as error:
                untouched["refused"] += 1
                print(f"  untouched {name}, {size:,} rows: {error}")
                continue
            for kind, run in (*in_training(task), *in_use(task)):
                endings[kind][found := ending(run)] += 1
                if found == "wrong":
                    print(f"  wrong in {name}, {size:,} rows: {kind}")
    for kind, own in (*endings.items(), ("all", sum(endings.values(), Counter()))):
        detail = f"{own['wrong']} wrong, {own['refused']} refused, {own['right']} right"
        show(f"wrong results: {kind}", own["wrong"] / own.total(), detail, at_most=0.02 if kind == "all" else None)
    show("refusals of untouched cases", untouched["refused"], f"in {untouched['runs']:,} runs")


def without_checks(work: Callable[[], object]) -> None:
    stand_ins = {
        "_fit.preparing._checked": lambda cases, past, roles, **_: (past, roles),
        "_fit.fit.profile_for": lambda *_: Profile(0, {}, None, 0),
        "_checks.feed.watched": lambda *_: [],
        "_rule.screening._impossible": lambda *_: [],
    }
    with ExitStack() as stack:
        for name, stand_in in stand_ins.items():
            stack.enter_context(patch(f"gainwise.{name}", stand_in))
        work()


def speed() -> None:
    cases, gains = next((cases, gains) for name, cases, gains in tasks() if name == "adult")
    many = cases.sample(1_000_000, with_replacement=True, seed=0)
    rule = gw.fit(cases, truth="truth", gains=gains)
    jobs = {
        "fit on adult": lambda: gw.fit(cases, truth="truth", gains=gains),
        "decide on 1,000,000 rows of adult": lambda: rule.decide(many),
    }
    for name, job in jobs.items():
        # In turns, so that a busy moment falls on both.
        times = np.min([(seconds(job, 1), seconds(lambda job=job: without_checks(job), 1)) for _ in range(5)], axis=0)
        show(f"{name}, times as long with the checks", times[0] / times[1], f"{times[0]:.3g} s", at_most=1.1)


if __name__ == "__main__":
    warnings.simplefilter("ignore", gw.GainwiseWarning)
    speed() if sys.argv[1:] == ["speed"] else planted()
