"""Rules and cases on which engines could disagree, and the check that they do not."""

from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache
from itertools import product
from statistics import NormalDist

import numpy as np
import polars as pl

import gainwise as gw
from gainwise._api.gains import table_of
from gainwise._core.limits import read_limits
from gainwise._data.table import open_table
from gainwise._models.binning.bins import Bins, read_inputs
from gainwise._models.model import Model
from gainwise._models.terms import Cells, Lookup, Split, Tree
from gainwise._optimize.pricing import Branch
from gainwise._policies.bands import Bands
from gainwise._policies.bayes import BayesPolicy
from gainwise._policies.tree import Leaf, Query, TreePolicy
from gainwise._rule.data import Recipe, RuleData
from gainwise._rule.safeguards import Safeguards
from tests.campaigns import campaign, crossed, fit
from tests.rules.handmade import random_network
from tests.stated import CLINIC, LOSSES, random_shares, simulated
from tests.support import loan_gains, loans, shared_task, without_warnings

# Actions may differ only where their priced expected gains are this close, as a share of the case's largest gain.
MARGIN = 1e-9
ODD_VALUES = ("range", "missing", "category", "override", "spelling")

CATEGORIES = (
    *("O'Brien", 'say "no"', "back\\slash", "${env:HOME}", "100% -- ; DROP", "two\nlines", "NA", "a b", "gw_bin_1"),
    *("Zürich", "ÅNGSTRÖM", "İzmir", "ıslak", "ΟΔΟΣ", "Σοφός", "Straße", "東京", "😀", "kelvin", "1", "𐐀𐐁"),  # noqa: RUF001
    "Съешь же ещё этих мягких французских булок да выпей чаю",
)
STRANGERS = (
    None,
    "",
    " ",
    "n/a",
    "NULL",
    "None",
    "-",
    "?",
    "unseen",
    "zurich",
    "izmir",
    "οδοσ",
    "a  b",
    "A\u00a0b",
    "\u212aelvin",
)
ACTIONS = ("don't", 'say "x"', "a\\b ${c}", "Übel\n--", "never")


@dataclass
class Problem:
    rule: gw.Rule
    cases: pl.DataFrame
    draw: str | None = None

    def __post_init__(self):
        """The cases hold extreme, missing and new values on purpose. `strict` keeps the checks on single cases."""
        data = self.rule._data
        self.strict = gw.Rule(replace(data, safeguards=Safeguards(on_average=True)))
        self.rule = gw.Rule(replace(data, safeguards=Safeguards(ODD_VALUES, on_average=True)))

    def check(self, actions):
        """Compare with `rule.decide`."""
        with without_warnings():
            decisions = self.rule.decide(self.cases, draw=self.draw)
        assert decisions.action.n_unique() > 1
        data, choice = self.rule._data, decisions._choice
        for row, (found, wanted) in enumerate(zip(actions, decisions.action.to_list(), strict=True)):
            if found != wanted:
                case = self.cases.row(row, named=True)
                assert found in data.table.actions, case
                assert isinstance(data.policy, BayesPolicy), case
                priced = data.policy.payoffs[data.policy.branch_of(case[self.draw]) if self.draw else 0]
                amounts = {name: values[[row]] for name, values in choice.amounts.items()}
                gains = priced.expected(choice.probabilities[[row]], amounts)[0]
                largest = np.abs(priced.expected(np.eye(len(data.table.classes)), amounts)).max()
                gap = gains.max() - gains[data.table.actions.index(found)]
                assert 0 < gap <= MARGIN * largest, (found, wanted, case)


def sql_actions(engine, cases, export):
    """Each case's action from `export(dialect, table=...)`, in the cases' order."""
    numbered = cases.with_columns(pl.int_range(pl.len()).alias("row id"))
    engine.load("the cases", numbered)
    names, rows = engine.run(export(engine.dialect, table="the cases"))
    assert [name for name in names if name != "points"] == [*numbered.columns, "action"]
    return [row[names.index("action")] for row in sorted(rows, key=lambda row: row[cases.width])]


def rule_of(columns, terms, gains, *, branches=None, bands=None):
    table = table_of(gains)
    classes = len(table.classes)
    model = Model(tuple(columns), np.zeros(classes), tuple(terms), np.full(classes, 1 / classes))
    policy = BayesPolicy(table) if bands is None else Bands(table, bins=columns[0], actions=bands)
    if branches:
        # A limit on every cell, so that each can have a price of its own.
        limits = read_limits(table, at_most=dict.fromkeys(product(table.classes, table.actions), 0.5))
        policy = BayesPolicy(table, limits, branches)
    return gw.Rule(RuleData(model, policy, Recipe("outcome", "auto", "made for a test", 0, 0, 0, "0")))


def revealing_rule(bins):
    """Its action is the case's bin, so that no misreading can hide."""
    with without_warnings():
        gains = gw.Gains({name: dict.fromkeys(range(bins.size), 0) for name in "ab"})
    return rule_of([bins], [], gains, bands=tuple(range(bins.size)))


def random_tree(random, columns, classes, leaves, *, chain=False):
    splits, open_sides = [], []
    for position in range(leaves - 1):
        if position:
            parent, side = open_sides.pop(-1 - random.integers(2 if chain else len(open_sides)))
            splits[parent] = replace(splits[parent], **{side: position})
        column = int(random.integers(len(columns)))
        size, text = columns[column].size, columns[column].kind == "text"
        also = tuple(np.flatnonzero(random.random(min(size, 30) if text else 2) < 0.4).tolist())
        splits.append(Split(column, 0 if text else int(random.integers(2, size)), also, 0, 0))
        open_sides += [(position, "left"), (position, "right")]
    for leaf, (parent, side) in enumerate(open_sides):
        splits[parent] = replace(splits[parent], **{side: ~leaf})
    values = tuple(random.normal(0, 0.4, leaves).tolist())
    return Tree(int(random.integers(classes)), tuple(splits), values, (1 / leaves,) * leaves)


def spelled(categories):
    return [*(form for text in categories for form in (text, text.upper(), f" {text.lower()}\t\xa0")), *STRANGERS]


@cache
def awkward():
    """Every kind of term, formulas, prices and branches, over names and values that need care."""
    random, rows = np.random.default_rng(1), 400
    edges = tuple(np.sort(random.normal(size=300)).tolist())
    columns = [
        Bins('the "debt"', "number", edges=edges),
        Bins("select", "number", edges=(0.1, 0.7, 2.0)),
        Bins("a.b `c`", "number", edges=(0.1, 0.3, 0.7)),
        Bins("Größe", "number", edges=(-1.0, 0.5, 1e3)),
        Bins("o'wner", "boolean", edges=(0.5,)),
        Bins("100% sure", "boolean", edges=(0.5,)),
        Bins("town; --", "text", categories=CATEGORIES),
        Bins("key", "text", categories=(*CATEGORIES, *(f"Shop {number}" for number in range(700)))),
    ]
    pools = [
        ([*edges, *np.nextafter(edges, -9), *[None, np.nan] * 30], pl.Float64),
        ([0.1, 0.7, 2.0, 0.0, np.nan, None], pl.Float32),
        ([*map(Decimal, ("0.10", "0.29", "0.30", "0.70")), None], pl.Decimal(12, 2)),
        (["-1", " 0.5 ", ".49", "+1E3", "999.", "NA", "", "nan", None], pl.String),
        ([True, False, None], pl.Boolean),
        (["YES", " n", "1", "0.0", "True", "?", None], pl.String),
        (spelled(CATEGORIES), pl.String),
        (spelled(columns[-1].categories[:22] + columns[-1].categories[22::9]), pl.String),
    ]
    cases = pl.DataFrame(
        pl.Series(bins.name, pool, dtype=kind).gather(random.integers(len(pool), size=rows))
        for bins, (pool, kind) in zip(columns, pools, strict=True)
    ).with_columns(
        pl.Series("loan size", random.integers(1, 9, rows)),
        pl.Series("years", random.integers(2, 5, rows)),
        pl.Series("draw", random.choice([0, 0.25, 0.3, 0.6, 0.7, 1], rows)),
    )
    keys = np.unique(random.integers(1, 4, size=(150, 4)), axis=0)
    terms = [
        *(Lookup(at, random.normal(0, 0.7, (bins.size, 3))) for at, bins in enumerate(columns)),
        Cells((1, 2, 4, 5), keys, random.normal(size=(len(keys), 3))),
        *(random_tree(random, columns, 3, leaves, chain=leaves == 32) for leaves in (2, 3, 8, 16, 31, 32) * 3),
        random_network(np.random.default_rng(2), columns, 3),
    ]
    cells = {
        "z": ["`loan size` / years", -1, 0, 0.4, -9],
        "a": [-2, "min(`loan size`, 3) / 2", -1, 0.4, -9],
        "m": ["-max(years, `loan size` / 2)", -1, 2, 0.3, -8],
    }
    gains = gw.Gains({name: dict(zip(ACTIONS, row, strict=True)) for name, row in cells.items()})
    prices = [(random.uniform(0.5, 2, 3), random.uniform(0, 1, 15)) for _ in range(3)]
    branches = tuple(
        Branch(until, own, weights) for until, (weights, own) in zip((0.25, 0.7, 1.0), prices, strict=True)
    )
    return Problem(rule_of(columns, terms, gains, branches=branches), cases, "draw")


@cache
def overconfident():
    """Scores whose exponentials overflow and underflow, and exact ties."""
    bins = Bins("x", "number", edges=(1.0, 2.0, 3.0))
    values = np.array([[0, 0], [0, 0], [5e3, 0], [-5e3, 0], [800, 800], [0, 740]], dtype=float)
    gains = gw.Gains({"a": {"later": -1e-30, "now": 0}, "b": {"later": 0, "now": -1e-30}})
    return Problem(rule_of([bins], [Lookup(0, values)], gains), pl.DataFrame({"x": [0, 1, 2, 3, None]}))


@cache
def counted():
    cases = loans().drop("risk")
    return Problem(gw.fit(cases, truth="outcome", gains=loan_gains(), model="table"), loans(300, seed=1))


@cache
def limited():
    """Few distinct cases, so that the limits must be met by lot."""
    cases = loans(900).select("owner", "region", "outcome")
    limits = {"review": 0.1, ("bad", "approve"): 0.05}
    rule = gw.fit(cases, truth="outcome", gains=loan_gains(), model="naive", at_most=limits)
    assert rule._data.policy.randomised
    return Problem(rule, cases.with_columns(lot=np.random.default_rng(0).random(900)), "lot")


@cache
def stated_policy():
    """Every kind of limit and override, over columns that the model reads too, with gaps and a new group."""
    cases = loans(900).drop("risk").with_columns(owner=pl.when("owner").then(pl.lit("Y")).otherwise(pl.lit("N")))
    good = {
        "decline": 0,
        "approve": "amount * ((1 + rate) ^ 3 - 1)",
        "review": "amount / 5 - if(region == 'west', 90, 40)",
    }
    gains = gw.Gains({"good": good, "bad": {"decline": 0, "approve": "-lgd * amount", "review": "-30 * log(amount)"}})
    rule = gw.fit(
        cases,
        truth="outcome",
        gains=gains,
        model="naive",
        let={"rate": (0.05, 0.1), "lgd": 0.5},
        limit=["sum(amount if approve) <= 800 per case", "ratio(approve by region) >= 80%", "share(review) <= 20%"],
        always=["review if debt is missing and owner == 'Y'", "decline if debt > 1 or region in ('WEST') and debt > 0"],
        never="approve if amount > 4000 and not owner",
    )
    random = np.random.default_rng(5)
    new = cases.head(400).with_columns(
        debt=pl.when(pl.Series(random.random(400) < 0.9)).then("debt"),
        region=pl.Series(["north", " South", "west", "east", "none", None]).gather(random.integers(6, size=400)),
        lot=random.random(400),
    )
    return Problem(rule, new, "lot" if rule._data.policy.randomised else None)


@cache
def edited_card():
    """Special codes at an end and in the middle, a pinned bin, and a ratio over two columns."""
    code = pl.Series([-9.0, 0.25, None, None, None]).gather(np.arange(1500) % 5)
    cases = loans(1500).drop("risk").with_columns(debt=pl.coalesce(code, "debt"))
    bins = {"column": ["debt"] * 3, "low": [None, 0, 0.25], "high": [0, None, 0.25], "fixed_points": [None, None, 70]}
    options = {
        "model": "scorecard",
        "bins": bins,
        "special": "debt=-9",
        "limit": "ratio(approve by owner, region) >= 90%",
    }
    gains = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -3, "decline": 0}})
    features = ["debt", "owner", "region"]
    rule = gw.fit(cases, truth="outcome", gains=gains, features=features, folds=0, on_average=True, **options)
    assert rule.to_dict()["limits"][0]["price"] > 0
    new = cases.head(400).with_columns(lot=np.random.default_rng(0).random(400))
    return Problem(rule, new, "lot" if rule._data.policy.randomised else None)


@cache
def tree():
    """Every kind of question and override, over names and values that need care."""
    cases, among = awkward().cases, ("O'Brien", "Zürich", "NA", "two\nlines", "${env:HOME}", "1")
    queries = [
        Query("select", "<", float(np.float32(0.1))),
        Query("town; --", "among", categories=among),
        Query("Größe", ">=", 0.5),
        Query("o'wner", "true"),
        Query("100% sure", "false"),
        Query('the "debt"', "missing"),
        Query("a.b `c`", ">=", 0.3),
    ]
    routes = [tuple(zip(queries, answers, strict=False)) for answers in ([True, True], [True, False])]
    routes += [((queries[0], False), *((q, False) for q in queries[2:at]), (queries[at], True)) for at in range(2, 7)]
    last = (*routes[-1][:-1], (queries[-1], False))
    routes += [(*last, (Query("key", "among", 0, CATEGORIES[9:15], True), yes)) for yes in (True, False)]
    data = awkward().rule._data
    overrides = {"always": "never if years == 4 and `loan size` > 6", "never": [f"`{ACTIONS[0]}` if years < 3"]}
    leaves = tuple(Leaf(route, at % 4, 1 / 9, data.source.prior) for at, route in enumerate(routes))
    policy = TreePolicy.of(data.table, read_limits(data.table, **overrides), leaves, (0, 2, 4, 1, 3))
    assert set(policy.reached(read_inputs(open_table(cases).read(), data.table, policy.inputs), len(cases))) == {
        *range(9)
    }
    return Problem(gw.Rule(replace(data, policy=policy)), cases)


@cache
def fitted_tree():
    cases = loans(900).drop("risk")
    rule = gw.fit(cases, truth="outcome", gains=loan_gains(), model="tree", at_most={"review": 0.2}, folds=0)
    return Problem(rule, cases.with_columns(debt=pl.when(pl.col("amount") > 900).then("debt")))


@cache
def thresholds():
    cases = loans()
    return Problem(gw.roc(cases["outcome"], cases["debt"], positive="bad").best(loan_gains()).to_rule(), cases)


@cache
def outside(kind):
    """Three classes from an overconfident, biased model; `kind` is what it gives and what is done to that."""
    random, names = np.random.default_rng(2), ["z", "a", "m"]
    true = random.normal(0, 1.5, (3000, 3))
    truth = (true + random.gumbel(size=true.shape)).argmax(axis=1)
    logits = true * [2, 4, 3] + [1, 0, -2]
    shares = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    values = logits + random.normal(0, 300, (3000, 1)) if kind == "logits" else shares.round(3)
    values[:3] = (
        [[1e300, 0, -1e300], [1e-320, 0, 0], [-9e5, -9e5, -9e5 + 1]] if kind == "logits" else np.eye(3) + 1e-310
    )
    cases = pl.DataFrame(values, schema=[f"it's {name}" for name in names]).with_columns(
        size=random.integers(1, 9, 3000), lot=random.random(3000), outcome=np.array(names)[truth]
    )
    cells = {"z": ["size", -1, 0, 0.4], "a": [-2, "size / 2", -1, 0.4], "m": [-3, -1, 2, 0.3]}
    gains = gw.Gains({name: dict(zip(ACTIONS, row, strict=False)) for name, row in cells.items()})
    options = {"logit" if kind == "logits" else "probability": "it's {class}", "prior": {"z": 0.2, "a": 0.5}}
    options |= {"calibrate": "none"} if kind == "as they stand" else {"at_most": {ACTIONS[0]: 0.1}}
    rule = gw.fit(cases[3:], truth="outcome", gains=gains, **options)
    assert (rule.to_dict()["calibrated"]["form"] == "none") == (kind == "as they stand")
    return Problem(rule, cases.head(400), "lot" if rule._data.policy.randomised else None)


@cache
def one_logit():
    cases = loans().with_columns(margin=3 * (pl.col("risk") / (1 - pl.col("risk"))).log())
    rule = gw.fit(cases, truth="outcome", gains=loan_gains(), logit={"bad": "margin"})
    return Problem(rule.revise(prior={"bad": 0.2}), cases)


@cache
def stated():
    """Three classes; results that rule one out, awkward names, and measurements that are missing, tiny or huge."""
    random, names = np.random.default_rng(3), ["z", "a", "m"]
    towns = {name: random_shares(random, len(CATEGORIES), name == "a") for name in names}
    tests = {
        "town; --": {text: {name: towns[name][at] for name in names} for at, text in enumerate(CATEGORIES)},
        "grade": {1: {"z": 0.6, "a": 0.1, "m": 0}, 2: {"z": 0.4, "a": 0.9, "m": 1}},
        'the "level"': {"z": NormalDist(0, 1), "a": NormalDist(1, 3), "m": NormalDist(2, 1)},
        "Größe": {"z": NormalDist(1e6, 2e3), "a": NormalDist(1.002e6, 2e3), "m": NormalDist(1e6, 2e3)},
    }
    prior = {"z": 0.5, "a": 0.2, "m": 0.3}
    cells = {"z": [2, -1, 0, 0.6], "a": [-2, 3, -1, 0.6], "m": [-3, -1, 2, 0.5]}
    gains = gw.Gains({name: dict(zip(ACTIONS, row, strict=False)) for name, row in cells.items()})
    cases = simulated(tests, prior, 400).drop("outcome")
    cases = cases.select(
        pl.when(pl.Series(random.random(400) < 0.8)).then(column).alias(column.name) for column in cases
    )
    levels = [1e300, -1e300, 1e-320, 0.0, np.nan, 1e4, -40.0, *cases['the "level"'][7:]]
    cases = cases.with_columns(pl.Series('the "level"', levels), pl.col("Größe").cast(pl.String).fill_null("NA"))
    return Problem(gw.solve(tests, gains, given="evidence", prior=prior).to_rule(), cases)


@cache
def stated_with_lots():
    """Both limits fall on ties."""
    gains = gw.Gains({name: row | {"refer": -60} for name, row in LOSSES.to_dict().items()})
    prior, limits = {"ill": 0.1, "well": 0.9}, {"refer": 0.02, "ill:discharge": 0.004}
    rule = gw.solve(CLINIC, gains, given="evidence", prior=prior, at_most=limits).to_rule()
    assert rule._data.policy.randomised
    return Problem(rule, simulated(CLINIC, prior, 600).with_columns(lot=np.random.default_rng(0).random(600)), "lot")


@cache
def stated_tie():
    """At "x" the actions tie exactly, though not in floats."""
    gains = gw.Gains({"b": {"later": 0, "now": -0.1}, "a": {"later": -0.3, "now": 0}})
    table = {"a": {"x": 1, "y": 9, "z": 1}, "b": {"x": 3, "y": 1, "z": 7}}
    return Problem(
        gw.solve(table, gains, given="counts").to_rule(), pl.DataFrame({"measurement": [*"xyz", " X", None]})
    )


@cache
def default_rule(task):
    cases, truth, gains = shared_task(task)
    return Problem(gw.fit(cases, truth=truth, gains=gains, folds=2), cases.sample(min(600, cases.height), seed=0))


@cache
def effects(model):
    """With pairs of columns, an action that some never got, an override that beats that, and an amount to come."""
    past = campaign(5_000, 1, crossed, lambda columns: 0.5 * (columns["age"] < 62)).cases
    past = past.with_columns(spent=80 + pl.col("spend") / 2 + pl.int_range(pl.len()) % 7)
    gains = gw.Gains({"stay": {"none": "spent", "offer": "spent - 5"}, "leave": {"none": 0, "offer": -5}})
    options = {"always": "offer if age > 68", "never": "none if age > 66 and spend < 9", "at_most": {"offer": 0.3}}
    rule = fit(past, gains=gains, afterwards="spent", model=model, folds=2, on_average=True, **options)
    cases = campaign(600, 2).cases.drop("got").with_columns(lot=np.random.default_rng(0).random(600))
    row = pl.int_range(pl.len())
    return Problem(rule, cases.with_columns(region=pl.when(row % 9 > 0).then("region")), "lot")


PROBLEMS = {
    "effects": lambda: effects("auto"),
    "effects by a tree": lambda: effects("tree"),
    "edited card": edited_card,
    "awkward": awkward,
    "overconfident": overconfident,
    "counted": counted,
    "limited": limited,
    "stated policy": stated_policy,
    "thresholds": thresholds,
    "tree": tree,
    "fitted tree": fitted_tree,
    "probabilities": lambda: outside("probabilities"),
    "probabilities as they stand": lambda: outside("as they stand"),
    "logits": lambda: outside("logits"),
    "one logit, revised": one_logit,
    "stated": stated,
    "stated, with lots": stated_with_lots,
    "stated table": stated_tie,
    "german-credit": lambda: default_rule("german-credit"),
    "thyroid": lambda: default_rule("thyroid"),
}
