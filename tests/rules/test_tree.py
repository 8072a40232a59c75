import json
import re
from functools import cache
from itertools import product

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from gainwise._core.expression import compute, inputs_of
from gainwise._core.formula import Parser
from gainwise._data.table import open_table
from gainwise._models.binning.bins import read_inputs
from tests.support import loan_gains, loans

pytestmark = pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")

TWO = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -2, "decline": 0}})
BY_AMOUNT = gw.Gains({"good": {"decline": 0, "approve": "amount / 1000"}, "bad": {"decline": 0, "approve": -3}})
OVERRIDES = {"always": "review if amount > 4500", "never": "approve if region == 'south'"}


def fit(cases=None, gains=None, **options):
    cases = loans(900).drop("risk") if cases is None else cases
    return gw.fit(cases, truth="outcome", gains=gains or loan_gains(), model="tree", **{"folds": 0} | options)


@cache
def validated():
    return fit(folds=3, max_leaves=5)


@cache
def overridden():
    return fit(**OVERRIDES)


def messy(rows, seed):
    """Synthetic: gaps, codes, a category that can also mean missing, and names that need backticks all matter."""
    random = np.random.default_rng(seed)
    level, flag = random.normal(size=rows).round(1), random.random(rows) < 0.5
    kinds = np.array(["it's", "007", "7", "none", "north", "", "b", "c"])[random.integers(8, size=rows)]
    gaps = random.random((2, rows)) < 0.2
    effects = {kind: random.normal(0, 2) for kind in sorted(set(kinds))}
    score = np.where(gaps[0], random.normal(0, 3), 2 * level) + np.where(gaps[1], random.normal(0, 3), 3 * flag - 1.5)
    bad = score + [effects[kind] for kind in kinds] + random.normal(size=rows) > 0
    return pl.DataFrame(
        {
            "blood level": pl.Series(level).set(pl.Series(gaps[0]), None),
            "not": pl.Series(flag).set(pl.Series(gaps[1]), None),
            "kind": kinds,
            "outcome": np.where(bad, "bad", "good"),
        }
    )


def holds(condition, cases):
    formula = Parser(condition, "a test").condition()
    amounts = read_inputs(open_table(cases).read(), TWO._table, inputs_of(formula, None))
    return np.broadcast_to(compute(formula, amounts) == 1, len(cases))


def by_hand(text, cases):
    """Follows the printed list, by its indents alone."""
    lines = text.split("asks about it.\n\n")[1].split("\n\n")[0].splitlines()
    actions = np.full(len(cases), "", dtype=object)

    def follow(rows, depth, answer):
        line = lines.pop(0).removeprefix("    " * depth + answer)
        if line.endswith("?"):
            yes = holds(line[:-1], cases)
            follow(rows & yes, depth + 1, "yes: ")
            follow(rows & ~yes, depth + 1, "no: ")
        else:
            actions[rows] = re.fullmatch(r"(\w+) +\(.*\)", line)[1]

    follow(np.ones(len(cases), dtype=bool), 0, "")
    assert not lines
    return actions.tolist()


@pytest.mark.parametrize("seed", range(4))
def test_the_printed_tree_and_the_leaves_are_what_decides(seed, tmp_path):
    cases = messy(700, seed)
    fit(cases, TWO, max_leaves=12).save(tmp_path / "tree.json")
    rule = gw.load(tmp_path / "tree.json")
    strangers = cases.head(90).with_columns(kind=pl.Series(["new", "-", "7.0", " NORTH", "n/a", None] * 15))
    new = pl.concat([cases, strangers])
    actions = rule.decide(new).action.to_list()
    assert by_hand(repr(rule), new) == actions
    leaves = rule.to_dict()["leaves"]
    members = np.array([holds(leaf["condition"], new) for leaf in leaves])
    assert 2 < len(leaves) <= 12
    assert (members.sum(axis=0) == 1).all()
    assert [leaves[at]["action"] for at in members.argmax(axis=0)] == actions
    assert members[:, :700].mean(axis=1) == pytest.approx([leaf["share"] for leaf in leaves])
    # The source agrees on each case's leaf.
    chances = np.array([leaf.probabilities for leaf in rule._data.policy.leaves])[members.argmax(axis=0)]
    assert rule.decide(cases).probabilities.to_numpy() == pytest.approx(chances[:700])
    assert_siblings_differ(rule)


def assert_siblings_differ(rule):
    pairs = {}
    for leaf in rule._data.policy.leaves:
        pairs.setdefault(leaf.route[:-1], []).append(leaf.action)
    assert all(len(set(actions)) == len(actions) for actions in pairs.values())


def test_it_finds_a_pattern_that_no_first_question_shows():
    random = np.random.default_rng(0)
    x = random.integers(0, 10, (1500, 5))
    cases = pl.DataFrame(x).with_columns(outcome=np.where((x[:, 1] < 5) ^ (x[:, 3] < 5), "bad", "good"))
    rule = fit(cases, TWO, max_leaves=4)
    assert ((rule.decide(cases).action == "decline") == (cases["outcome"] == "bad")).all()


def test_it_asks_about_an_amount_that_only_moves_the_stakes():
    cases = loans(3000).select("amount", "outcome")
    rule, odds = fit(cases, BY_AMOUNT), (cases["outcome"] == "bad").sum() / (cases["outcome"] == "good").sum()
    ((query,), actions) = rule._data.policy.queries, rule.decide({"amount": [500, 4900]}).action.to_list()
    assert query.cut == pytest.approx(3000 * odds, rel=0.3)
    assert actions == ["decline", "approve"]


def test_a_penalty_that_forbids_an_action_changes_nothing_else():
    rows = loan_gains().to_dict()
    gains = gw.Gains({"good": rows["good"] | {"gift": 3}, "bad": rows["bad"] | {"gift": -1e12}})
    cases = loans(5000, seed=4)
    assert (
        fit(gains=gains).decide(cases).action.cast(pl.String) == fit().decide(cases).action.cast(pl.String)
    ).mean() > 0.9


def test_the_luck_of_one_huge_case_does_not_shape_the_tree():
    gains = gw.Gains({"good": {"decline": 0, "approve": "amount / 2"}, "bad": {"decline": 0, "approve": "-amount"}})
    cases = loans(900).drop("risk")
    unlucky = cases.sort("debt").head(1).with_columns(amount=pl.lit(2_000_000, pl.Int64), outcome=pl.lit("bad"))
    rules = (fit(each, gains, features=["debt", "owner", "region"]) for each in (cases, pl.concat([cases, unlucky])))
    before, after = (rule.decide(cases).action for rule in rules)
    assert (before == after).mean() > 0.85
    assert fit(pl.concat([cases, unlucky]), gains, ignore="amount").decide(unlucky).action[0] == "approve"


def test_the_prior_and_weights_move_the_actions():
    cases = loans(900).drop("risk")
    rare = fit(cases, TWO, prior={"bad": 0.08, "good": 0.92})
    weighted = fit(cases.with_columns(w=pl.when(pl.col("outcome") == "bad").then(0.15).otherwise(1)), TWO, weight="w")
    plain, *moved = ((each.decide(cases).action == "approve").mean() for each in (fit(cases, TWO), rare, weighted))
    assert min(moved) > plain + 0.15
    assert (rare.decide(cases, prior={"bad": 0.5, "good": 0.5}).action == "approve").mean() < moved[0] - 0.15


def test_validation_is_out_of_fold():
    random = np.random.default_rng(0)
    cases = pl.DataFrame(random.normal(size=(300, 12))).with_columns(
        outcome=random.choice(["good", "good", "bad"], 300)
    )
    rule = fit(cases, TWO, folds=3)
    assert rule.validation.gain.low < 0.05 < 0.15 < rule.evaluate(cases, accept="overlap").gain.value


def test_validation_foretells_new_cases():
    rule = validated()
    assert rule.validation.gain.low < rule.evaluate(loans(20_000, seed=5)).gain.value < rule.validation.gain.high
    assert rule.readability_cost.low < rule.readability_cost.high
    assert len(rule.leaves) <= 5


def test_the_order_of_rows_and_columns_makes_no_difference():
    cases = loans(900).drop("risk")
    assert [x["condition"] for x in fit(cases.reverse()[cases.columns[::-1]]).leaves] == [
        x["condition"] for x in fit(cases).leaves
    ]


def test_a_tree_with_nothing_to_ask_says_so():
    rule = fit(pl.DataFrame({"x": [1] * 40, "outcome": ["good", "bad"] * 20}), TWO)
    assert rule.leaves == [{"condition": "1", "action": "decline", "share": pytest.approx(1)}]
    assert "same action" in rule.notes[-1]
    assert rule.decide({"x": [5]}, reasons=1).action.to_list() == ["decline"]
    assert "'decline'" in rule.to_sql("sqlite", table="t")


def test_an_unforeseen_gap_goes_with_the_larger_side():
    for cut in (10, 90):
        cases = pl.DataFrame({"x": np.arange(100), "outcome": np.where(np.arange(100) < cut, "bad", "good")})
        assert fit(cases, TWO, accept=["id", "leak"]).decide({"x": [None, 1]}).action[0] == (
            "approve" if cut == 10 else "decline"
        )


def test_overrides_come_first_and_are_priced():
    rule, cases = overridden(), loans(900)
    decided = cases.with_columns(rule.decide(cases).action)
    assert (decided.filter(pl.col("amount") > 4500)["action"] == "review").all()
    assert (decided.filter(region="south")["action"] != "approve").all()
    assert rule.to_dict()["overrides"][0]["share"] == pytest.approx((cases["amount"] > 4500).mean())
    free = rule.revise(no_overrides=True)
    assert [x["condition"] for x in free.leaves] == [x["condition"] for x in rule.leaves]
    gap = free.evaluate(cases, accept="overlap").gain.value - rule.evaluate(cases, accept="overlap").gain.value
    assert sum(each["cost"] for each in rule.to_dict()["overrides"]) == pytest.approx(gap)
    assert 'action, give "review".' in repr(rule)


@pytest.mark.parametrize(
    ("options", "used", "bound"),
    [
        ({"at_most": {"review": 0.1}}, (pl.col("action") == "review").mean(), 0.1),
        ({"at_most": {"bad:approve": 0.02}}, (pl.col("action") == "approve").filter(outcome="bad").mean(), 0.02),
        (
            {"limit": "sum(amount if approve) <= 400 per case"},
            (pl.col("amount") * (pl.col("action") == "approve")).mean(),
            400,
        ),
        ({"limit": "share(approve) >= 60%"}, (pl.col("action") != "approve").mean(), 0.4),
    ],
)
def test_a_limit_is_kept_on_the_training_cases_and_mostly_used(options, used, bound, tmp_path):
    cases = loans(900).drop("risk")
    fit(cases, **options, on_average=True).save(tmp_path / "tree.json")
    rule = gw.load(tmp_path / "tree.json")
    free, kept = (cases.with_columns(each.decide(cases).action).select(used).item() for each in (validated(), rule))
    assert 0.6 * bound < kept <= bound + 1e-12 < free
    assert rule.to_dict()["limits"][0]["price"] > 0
    assert rule.to_dict()["limits"][0]["used"] in (pytest.approx(kept), pytest.approx(1 - kept))


def test_a_ratio_is_kept_and_checked_in_validation():
    cases = loans(900).drop("risk")
    rule = fit(cases, TWO, limit="ratio(approve by owner) >= 90%", folds=2)
    decided = cases.with_columns(rule.decide(cases).action)
    shares = decided.group_by("owner").agg((pl.col("action") == "approve").mean())["action"]
    assert shares.min() >= 0.9 * shares.max() > 0.2
    assert "In validation, which says more of new cases" in repr(rule)
    assert not rule.monitor(cases).alarms


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_leaves": 1}, "from 2 to 32"),
        ({"max_leaves": 2.5}, "whole number"),
        ({"monotone": "debt:bad"}, "differently in each branch"),
        ({"tests": {"test": ["debt"], "price": [1]}}, "without regard to their prices"),
        ({"at_most": dict.fromkeys(["approve", "review", "decline"], 0.34), "max_leaves": 2}, "No tree of 2 leaves"),
    ],
)
def test_what_a_tree_cannot_do_is_refused(options, message):
    with pytest.raises(gw.InputError, match=message):
        fit(**options)


def test_only_a_tree_takes_a_number_of_leaves():
    with pytest.raises(gw.InputError, match="Add --model tree"):
        gw.fit(loans(), truth="outcome", gains=TWO, max_leaves=4)


def test_revising_gives_each_leaf_its_best_action_and_merges_siblings(tmp_path):
    rule, cases = validated(), loans(2000, seed=3)
    revised = rule.revise(cases, gains=TWO, prior={"bad": 0.2, "good": 0.8})
    decisions = revised.decide(cases)
    assert ((decisions.action == "approve") == (decisions.probabilities["bad"] < 1 / 3)).all()
    assert revised.validation.gain.value == pytest.approx(revised.evaluate(cases, prior={"bad": 0.2}).gain.value)
    assert len(revised.leaves) < len(rule.leaves)
    assert_siblings_differ(revised)
    assert by_hand(repr(revised), cases) == decisions.action.to_list()
    revised.save(tmp_path / "revised.json")
    shares = rule.to_dict()["prior"]
    back = gw.load(tmp_path / "revised.json").revise(gains=loan_gains(), prior=shares)
    assert back.leaves == [each | {"share": pytest.approx(each["share"])} for each in rule.leaves]


def test_revising_with_amounts_and_on_the_training_cases():
    cases = loans(900).drop("risk")
    revised = validated().revise(cases, gains=BY_AMOUNT)
    assert revised.validation is None
    assert any("cannot validate it" in text for text in revised.notes)
    frame = cases.with_columns(revised.decide(cases).action, bad=revised.decide(cases).probabilities["bad"])
    worth = (pl.col("amount") / 1000 * (1 - pl.col("bad")) - 3 * pl.col("bad")).mean().over("bad")
    assert frame.select((worth > 0) == (pl.col("action") == "approve")).to_series().all()


def test_reasons_are_the_columns_on_the_path_or_the_override():
    rule, cases = overridden(), loans(400, seed=2)
    decided, seen = rule.decide(cases, reasons=4), set()
    for leaf in rule.leaves:
        asked = {name for name in cases.columns if re.search(rf"\b{name}\b", leaf["condition"])}
        for row in np.flatnonzero(holds(leaf["condition"], cases)).tolist():
            wanted = asked
            if cases["amount"][row] > 4500:
                wanted = {f"always {OVERRIDES['always']}"}
            elif cases["region"][row] == "south" and leaf["action"] == "approve":
                wanted = {f"never {OVERRIDES['never']}"}
            given = set(decided.reasons.row(row)) - {None}
            # An answer that spoke for approval is no reason for refusing it.
            assert given == wanted if leaf["action"] == "approve" else set() < given <= wanted
            seen.add(frozenset(wanted))
    assert len(seen) >= 3


def test_the_first_reason_is_the_answer_that_did_most():
    cases = pl.DataFrame(list(product(range(10), repeat=2)) * 5, schema=["a", "b"], orient="row")
    cases = cases.with_columns(
        outcome=pl.when(pl.col("a") < 8, pl.col("b") < 3).then(pl.lit("bad")).otherwise(pl.lit("good"))
    )
    assert fit(cases, TWO).decide({"a": [0], "b": [0]}, reasons=2).reasons.row(0) == ("b", "a")


def test_explanation_report_and_sql_show_the_tree(tmp_path):
    rule, cases = validated(), loans(5)
    first = rule._data.policy.queries[0]
    assert f"The tree asks: {first.text}? " in repr(rule.explain(cases))
    assert rule.explain(cases).flips == []
    gw.report(rule, tmp_path / "tree.html")
    assert ">yes:<" in (tmp_path / "tree.html").read_text()
    lines = re.findall(
        r"^    (?:WHEN gw_(?:debt|owner|region|amount)_\d .* THEN|ELSE) '(\w+)'$",
        rule.to_sql("duckdb", table="t"),
        re.M,
    )
    assert lines == [leaf["action"] for leaf in rule.leaves]


@pytest.mark.parametrize(
    "damage",
    [
        lambda policy: policy["nodes"].pop(),
        lambda policy: policy["nodes"].append(policy["nodes"][-1]),
        lambda policy: policy["nodes"][0].update(asks="among", categories=[]),
        lambda policy: policy["nodes"][-1].update(action="shrug"),
        lambda policy: policy["fallbacks"].pop(),
    ],
)
def test_a_damaged_tree_is_refused(damage, tmp_path):
    validated().save(path := tmp_path / "tree.json")
    content = json.loads(path.read_text())
    damage(content["policy"])
    path.write_text(json.dumps(content))
    with pytest.raises(gw.InputError):
        gw.load(path)
