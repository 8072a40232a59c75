"""Every kind of rule against every operation. Each cell agrees with a recount, or is refused for a stated reason.

To rewrite the manual's table from this file: python -m tests.test_contract
"""

import asyncio
import json
import re
from functools import cache

import httpx
import numpy as np
import polars as pl
import pytest

import gainwise as gw
from gainwise import spark as on_spark
from tests.deployment.engines import PYSPARK_ON_PANDAS, run_onnx
from tests.internals import service_for
from tests.support import ROOT

TABLE = {"good": {"approve": 2, "review": 1.2, "decline": 0}, "bad": {"approve": -6, "review": -1.2, "decline": 0}}
HARSHER = TABLE | {"bad": {"approve": -30, "review": -9, "decline": 0}}
GAINS = gw.Gains(TABLE)
BAD = 0.3
# For each check: the chance that it flags a bad case, and a good one.
CHECKS = {"bureau": (0.8, 0.15), "bank": (0.7, 0.2), "employer": (0.6, 0.3), "address": (0.55, 0.35)}
PRICES = {"bureau": 0.1, "bank": 0.05}
EVIDENCE = {
    name: {"flag": {"bad": bad, "good": good}, "clear": {"bad": round(1 - bad, 2), "good": round(1 - good, 2)}}
    for name, (bad, good) in CHECKS.items()
}


@cache
def book(rows, seed):
    """Synthetic applicants, whose checks and debt are independent given the outcome."""
    random = np.random.default_rng(seed)
    bad = random.random(rows) < BAD
    debt = random.normal(1.5 * bad).round(3)
    checks = {
        name: np.where(random.random(rows) < np.where(bad, *chances), "flag", "clear")
        for name, chances in CHECKS.items()
    }
    return pl.DataFrame(
        checks
        | {
            "debt": debt,
            "risk": (1 / (1 + (1 - BAD) / BAD * np.exp(1.125 - 1.5 * debt))).round(4),
            "amount": random.integers(100, 1000, rows),
            "lot": random.random(rows),
            "outcome": np.where(bad, "bad", "good"),
            # These actions change nothing, so what any other would have earned can be recounted.
            "got": random.choice([*TABLE["good"]], rows),
        }
    )


PAST, LATER, NEW = book(3_000, 1), book(3_000, 2), book(4_000, 3)


def fit(**options):
    features = {} if options.keys() & {"score", "probability"} else {"features": [*CHECKS, "debt"]}
    return gw.fit(PAST, truth="outcome", gains=GAINS, folds=2, **features, **options)


def solve(**options):
    return gw.solve(EVIDENCE, GAINS, given="evidence", prior={"bad": BAD}, **options).to_rule()


KINDS = {
    "model": lambda: fit(model="additive"),
    "scorecard": lambda: fit(model="scorecard"),
    "score": lambda: fit(score="debt"),
    "outputs": lambda: fit(probability={"bad": "risk"}),
    "stated": solve,
    "effects": lambda: fit(model="additive", taken="got"),
    "tree": lambda: fit(model="tree"),
    "thresholds": lambda: gw.roc(PAST["outcome"], PAST["debt"], positive="bad").best(GAINS).to_rule(),
    "learned plan": lambda: fit(model="additive", tests=PRICES),
    "exact plan": lambda: solve(tests=PRICES),
}
PLANS, CELLS = ("learned plan", "exact plan"), ("tree", "thresholds")
# By operation: the kinds that refuse it, words of the error, and the reason as the manual gives it.
FIXED_CLASS = (
    ("effects",),
    "changes the (class|outcome)|same under every action",
    "Error rates, minimax and a prior are about classes that stay the same whatever is done.",
)
REFUSED = {
    **dict.fromkeys(("an error rate, with or without a guarantee", "minimax", "a new prior"), FIXED_CLASS),
    "SQL": (
        PLANS,
        "SQL cannot run a plan",
        "A plan's next step comes from a search over its remaining tests, not from a formula of the row's columns.",
    ),
    "ONNX": (
        PLANS,
        "ONNX cannot run a plan",
        "A plan's next step comes from a search over its remaining tests, not from a formula of the row's columns.",
    ),
    "what if": (
        PLANS,
        "would call for other tests",
        "What-if figures keep each case's probabilities, and under other gains a plan would order other tests.",
    ),
    "card": (
        ("outputs", "effects", *CELLS, *PLANS),
        "not a sum of points",
        "A card needs an action that follows from a sum of points, one for each column's bin.",
    ),
}


@cache
def rule_of(kind):
    return KINDS[kind]()


def actions(rule, cases=NEW, **options):
    return rule.decide(cases, **options).action.cast(pl.String).to_numpy()


def played(rule, cases=NEW):
    """The cases with only the results that a plan asks for, one test at a time; and what it paid."""
    tests = rule.validation.tests if rule.validation else None
    if "next_test" not in rule.decide(cases.head(2), on_average=True).to_frame().columns:
        assert tests is None
        return cases, 0.0
    shown = cases.with_columns(pl.lit(None, pl.String).alias(name) for name in PRICES)
    while (asked := rule.decide(shown, on_average=True).to_frame()["next_test"].cast(pl.String)).is_not_null().any():
        shown = shown.with_columns(pl.when(asked == x).then(cases[x]).otherwise(x).alias(x) for x in PRICES)
    return shown, sum(price * shown[name].is_not_null().mean() for name, price in PRICES.items())


def earned(given, cases=NEW, table=TABLE):
    return np.mean([table[truth][action] for truth, action in zip(cases["outcome"], given, strict=True)])


def net(rule, table=TABLE):
    shown, paid = played(rule)
    return earned(actions(rule, shown), table=table) - paid


def revised(kind, cases=LATER, **options):
    return rule_of(kind).revise(cases, truth="outcome", **options)


@cache
def combined(kind):
    """With all that a saved rule can hold."""
    options = {"at_most": {"review": 0.2}, "always": "decline if amount > 950", "never": "approve if amount > 900"}
    return revised(kind, prior=None if kind == "effects" else {"bad": 0.25}, on_average=True, **options)


def near(value, kind, **tolerance):
    """Where only the action taken shows its outcome, a figure is an estimate of the recount."""
    return pytest.approx(value, **{"abs": 0.08} if kind == "effects" else tolerance)


def chances(found, name, action):
    return found.probabilities[name if name in found.probabilities.columns else f"{name}_if_{action}"].to_numpy()


OPERATIONS = {}


def operation(name):
    return lambda check: OPERATIONS.setdefault(name, check)


@operation("decide")
def decides(kind, request):
    found = rule_of(kind).decide(NEW)
    given = found.action.cast(pl.String).to_numpy()
    expected = sum(
        np.column_stack([chances(found, name, a) * x for a, x in row.items()]) for name, row in TABLE.items()
    )
    own = expected[np.arange(len(NEW)), [[*TABLE["good"]].index(action) for action in given]]
    np.testing.assert_allclose(found.expected_gain, own, atol=1e-9)
    assert (expected.max(axis=1) - own).mean() < (0.01 if kind in CELLS else 1e-9)
    assert earned(given) > 0.2 + max(earned([action] * len(NEW)) for action in TABLE["good"])


@operation("limits")
def keeps_limits(kind, request):
    rule = revised(kind, at_most={"review": 0.1}, limit="sum(amount if approve) <= 200 per case")
    given = actions(rule, played(rule)[0])
    used = [(given == "review").mean() / 0.1, (NEW["amount"].to_numpy() * (given == "approve")).mean() / 200]
    # A cell's cases move together, so some room may be left.
    assert {"tree": 0.25, "thresholds": 0.8}.get(kind, 0.97) < min(used) <= max(used) <= 1
    assert rule.evaluate(NEW, truth="outcome").gain.value == near(net(rule), kind, abs=0.02)


def missed(rule):
    return (actions(rule, played(rule)[0])[NEW["outcome"] == "bad"] == "approve").mean()


@operation("an error rate, with or without a guarantee")
def keeps_rates(kind, request):
    assert missed(rule_of(kind)) > 0.04
    for options in ({}, {"confidence": 0.95}):
        assert missed(revised(kind, at_most={("bad", "approve"): 0.03}, **options)) <= 0.035


@operation("minimax")
def guards_the_worst_class(kind, request):
    regrets = {"good": {"approve": 0, "review": -0.8, "decline": -2}, "bad": TABLE["bad"]}

    def worst(rule):
        given = actions(rule, played(rule)[0])
        return min(np.mean([row[x] for x in given[NEW["outcome"] == name]]) for name, row in regrets.items())

    assert worst(revised(kind, gains=gw.Gains(regrets), minimax=True)) > worst(rule_of(kind))


@operation("places")
def gives_places(kind, request):
    found = rule_of(kind).decide(NEW, places={"approve": 300})
    approved = found.action.cast(pl.String).to_numpy() == "approve"
    assert approved.sum() == 300
    risk = chances(found, "bad", "approve")
    if kind == "effects":
        risk = (
            found.expected_gains.drop("approve").max_horizontal().to_numpy()
            - found.expected_gains["approve"].to_numpy()
        )
    assert risk[approved].max() <= risk[~approved].min() + 1e-9


@operation("a new prior")
def takes_a_prior(kind, request):
    rule, shares = rule_of(kind), {"bad": 0.7, "good": 0.3}
    after, before = (rule.decide(NEW, prior=prior).probabilities["bad"].to_numpy() for prior in (shares, None))
    usual = rule.to_dict()["prior"]["bad"]
    np.testing.assert_allclose(after / (1 - after), before / (1 - before) * 0.7 / 0.3 * (1 - usual) / usual, rtol=1e-6)

    def worth(given):
        return sum(
            share * np.mean([TABLE[name][x] for x in given[NEW["outcome"] == name]]) for name, share in shares.items()
        )

    assert worth(actions(rule, prior=shares)) > worth(actions(rule)) + 0.05
    assert (actions(rule, prior=shares) == actions(rule.revise(prior=shares))).all()


@operation("overrides")
def obeys_overrides(kind, request):
    rule = rule_of(kind).revise(always="decline if amount > 900", never="approve if amount > 700")
    given, usual, amount = actions(rule), actions(rule_of(kind)), NEW["amount"].to_numpy()
    assert (given[amount > 900] == "decline").all()
    assert (given[amount > 700] != "approve").all()
    untouched = (amount <= 700) | ((amount <= 900) & (usual != "approve"))
    assert (given[untouched] == usual[untouched]).all()


@operation("reasons")
def gives_reasons(kind, request):
    rule = combined(kind)
    found = rule.decide(NEW, reasons=2).to_frame()
    first = found["reason_1"].cast(pl.String)
    assert set(first.filter(NEW["amount"] > 950)) <= {"always decline if amount > 950", "never approve if amount > 900"}
    declined = first.filter((NEW["amount"] <= 900) & (found["action"] == "decline"))
    assert set(declined) <= {*rule.columns, "limit review=20%"}
    assert set(declined) & set(rule.columns)


@operation("explain")
def explains(kind, request):
    rule = combined(kind)
    found = rule.decide(NEW.head(40))
    for row in range(0, 40, 3):
        why = rule.explain(NEW.head(40), row=row)
        assert (why.action, why.expected_gain) == (found.action[row], pytest.approx(found.expected_gain[row]))
        assert why.baseline + sum(why.evidence.values()) == pytest.approx(why.log_odds)
        assert f'"{why.action}"' in repr(why)


@operation("evaluate")
def evaluates(kind, request):
    for rule in (rule_of(kind), combined(kind)):
        assert rule.evaluate(NEW, truth="outcome").gain.value == near(net(rule), kind)


@operation("monitor")
def monitors(kind, request):
    rule = rule_of(kind)
    shown, _ = played(rule)
    found = rule.monitor(shown, truth="outcome", reference=played(rule, LATER)[0]).to_dict()
    assert found["alarms"] == []
    assert found["gain"]["value"] == near(net(rule), kind)


@operation("revise")
def revises(kind, request):
    for rule in (rule_of(kind).revise(gains=gw.Gains(HARSHER)), revised(kind, gains=gw.Gains(HARSHER))):
        assert net(rule, HARSHER) > net(rule_of(kind), HARSHER) + 0.1
    shown, paid = played(rule, LATER)
    assert rule.validation.gain.value == near(earned(actions(rule, shown), LATER, HARSHER) - paid, kind)


@operation("frontier")
def traces_a_frontier(kind, request):
    rule = revised(kind, at_most={"review": 0.1})
    points = rule.frontier(NEW, at=[0, 0.2, 1]).points
    assert all(point["actions"]["review"] <= point["bound"] + 1e-6 for point in points)
    assert [point["gain"] for point in points] == sorted(point["gain"] for point in points)
    free = rule.revise(no_limits=True).decide(NEW).expected_gain.mean()
    assert points[-1]["gain"] == pytest.approx(free, abs=2e-3)


@operation("what if")
def varies_an_assumption(kind, request):
    found = rule_of(kind).evaluate(NEW, truth="outcome").what_if("bad", "approve").to_dict()
    missed_share = ((NEW["outcome"] == "bad").to_numpy() & (actions(rule_of(kind)) == "approve")).mean()
    for scenario in found["scenarios"]:
        assert scenario["gain"] == near(net(rule_of(kind)) + 6 * (1 - scenario["value"]) * missed_share, kind)


@operation("save and load")
def survives_its_file(kind, request):
    path = request.getfixturevalue("tmp_path") / "rule.json"
    for rule in (rule_of(kind), combined(kind)):
        rule.save(path)
        shown = played(rule)[0].with_columns(bank=pl.when(pl.col("lot") < 0.5).then("bank"))
        shown = shown if kind in PLANS else NEW
        assert gw.load(path).decide(shown).to_frame().equals(rule.decide(shown).to_frame())
        assert gw.load(path).fingerprint == rule.fingerprint


@operation("SQL")
def runs_in_sql(kind, request):
    rule = combined(kind)
    sqlite = request.getfixturevalue("sqlite")
    sqlite.load("cases", NEW)
    names, rows = sqlite.run(rule.to_sql("sqlite", table="cases", draw="lot"))
    assert [row[names.index("action")] for row in rows] == actions(rule, draw="lot").tolist()


@operation("ONNX")
def runs_in_onnx(kind, request):
    rule = combined(kind)
    found = run_onnx(rule, NEW, request.getfixturevalue("tmp_path"), draw="lot")
    assert found["action"].tolist() == actions(rule, draw="lot").tolist()


@operation("one case")
def decides_one(kind, request):
    rule, cases = combined(kind), NEW.head(100)
    found = [rule.decide_one(case, draw=case["lot"]).action for case in cases.to_dicts()]
    assert found == actions(rule, cases, draw="lot").tolist()


@operation("limits per period")
def keeps_each_day(kind, request):
    day = pl.date(2026, 1, 1) + pl.duration(days=(pl.col("lot") * 5).exp().cast(pl.Int64) // 10)
    rule = revised(kind, LATER.with_columns(day=day), time="day", limit="count(approve) <= 30 per day")
    cases = played(rule, NEW.with_columns(day=day))[0]
    assert cases.filter(actions(rule, cases) == "approve")["day"].value_counts()["count"].max() <= 30
    assert (actions(rule, cases) == "approve").sum() > 100 * (kind not in CELLS) - 1


@operation("the service")
def is_served(kind, request):
    rule, cases = combined(kind), NEW.head(300)

    async def answer():
        transport = httpx.ASGITransport(service_for(rule, draw="lot"))
        async with httpx.AsyncClient(transport=transport, base_url="http://service.test") as client:
            return await client.post("/decide", content=json.dumps(cases.to_dicts()))

    assert [case["action"] for case in asyncio.run(answer()).json()] == actions(rule, cases, draw="lot").tolist()


@operation("Spark")
def runs_on_spark(kind, request):
    rule, cases = combined(kind), NEW.head(300).sort("lot")
    decided = on_spark.decide(request.getfixturevalue("spark_sql").frame(cases), rule, draw="lot", reasons=1).collect()
    wanted = rule.decide(cases, draw="lot", reasons=1).to_frame().select("action", "reason_1").rows()
    assert [(row.action, row.reason_1) for row in sorted(decided, key=lambda row: row.lot)] == wanted


@operation("the report")
def is_reported(kind, request):
    path = request.getfixturevalue("tmp_path") / "page.html"
    gw.report(rule_of(kind), path)
    gw.report(rule := combined(kind), path)
    page = path.read_text()
    assert "950" in page
    shown = [float(text) for text in re.findall(r"\d+\.\d+", re.search(r"<h1.*?</h1>", page, re.DOTALL)[0])]
    assert shown[0] == pytest.approx(rule.validation.gain.value, abs=0.051)


@operation("card")
def has_a_card(kind, request):
    rule = rule_of(kind)
    card = rule.scorecard().to_dict()
    for case, risk in zip(NEW.head(20).to_dicts(), rule.decide(NEW.head(20)).probabilities["bad"], strict=True):
        points = sum(row["points"] for row in card["bins"] if is_in(row, case))
        scale = card["scale"]
        assert (1 - risk) / risk == pytest.approx(
            scale["odds"] * 2 ** ((points - scale["points"]) / scale["pdo"]), rel=1e-3
        )


def is_in(row, case):
    value = case.get(row["column"])
    if not isinstance(value, float):
        return value in (None, row["bin"])
    low, high = row["low"], row["high"]
    return (low, high) != (None, None) and (low is None or low <= value) and (high is None or value < high)


SPARK = [pytest.mark.engine, PYSPARK_ON_PANDAS]


@pytest.mark.parametrize("name", [pytest.param(name, marks=SPARK if name == "Spark" else []) for name in OPERATIONS])
@pytest.mark.parametrize("kind", KINDS)
def test_it_works_or_is_refused_for_its_reason(kind, name, request):
    kinds, words, _ = REFUSED.get(name, ((), "", ""))
    if kind not in kinds:
        OPERATIONS[name](kind, request)
        return
    with pytest.raises(gw.InputError, match=words):
        OPERATIONS[name](kind, request)


PAGE = ROOT / "docs" / "combining.md"
TABLE_IN_PAGE = re.compile(r"(?s)(?<=<!-- table -->\n).*(?=<!-- end -->)")


def manuals_table():
    lines = [f"| | {' | '.join(KINDS)} |", "| --- " * (len(KINDS) + 1) + "|"]
    for name in OPERATIONS:
        cells = ("no" if kind in REFUSED.get(name, [()])[0] else "yes" for kind in KINDS)
        lines.append(f"| {name} | {' | '.join(cells)} |")
    return "\n".join([*lines, "", *dict.fromkeys(f"- {reason}" for _, _, reason in REFUSED.values()), ""])


def test_the_manual_has_this_table():
    assert TABLE_IN_PAGE.search(PAGE.read_text())[0] == manuals_table()


if __name__ == "__main__":
    PAGE.write_text(TABLE_IN_PAGE.sub(lambda _: manuals_table(), PAGE.read_text()))
