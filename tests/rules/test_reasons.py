"""Reasons, against cards worked by hand and against `explain`."""

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from gainwise._models.binning.bins import Bins
from tests.deployment.problems import PROBLEMS
from tests.rules.handmade import rule_of, scorecard
from tests.service.test_routes import get, post
from tests.support import loan_gains, loans

LENDING = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -1, "decline": 0}})
REGRETS = gw.Gains({"good": {"approve": 0, "decline": -1}, "bad": {"approve": -1.2, "decline": 0}})
# The log odds of "bad", for unseen, missing, below 0, and from 0.
CARD = scorecard(
    (Bins("a", "number", edges=(0.0,)), [0, 0.7, -1, 3]),
    (Bins("b", "number", edges=(0.0,)), [0, 0, -2, 2]),
    (Bins("c", "number", edges=(0.0,)), [0, 0, -0.5, 1.5]),
)
RULE = rule_of(CARD, LENDING)
CASES = pl.DataFrame({"a": [1, -1, 1, -1, None], "b": [1, -1, -1, 1, None], "c": [1, -1, 1, -1, None]})


def reasons(rule, cases, count=4, **options):
    found = rule.decide(cases, reasons=count, **options).reasons
    assert found.columns == [f"reason_{n + 1}" for n in range(count)]
    return [[reason for reason in row if reason is not None] for row in found.rows()]


def fitted(gains=None, **options):
    return gw.fit(loans(1500).drop("risk"), truth="outcome", gains=gains or loan_gains(), model="naive", **options)


def worse_off(rule, cases, **options):
    decided, order = rule.decide(cases, **options), ["decline", "review", "approve"]
    free = gw.decide({"bad": decided.to_frame()["p_bad"]}, rule.gains, cases=cases).action
    return [order.index(got) < order.index(best) for got, best in zip(decided.action, free, strict=True)]


def test_reasons_are_the_columns_that_push_toward_the_action_strongest_first():
    assert RULE.decide(CASES).action.to_list() == ["decline", "approve", "decline", "decline", "decline"]
    missing = ["b (missing)", "a (missing)", "c (missing)"]
    assert reasons(RULE, CASES) == [["a", "b", "c"], ["b", "a", "c"], ["a", "c"], ["b"], missing]
    assert reasons(RULE, CASES, 1) == [["a"], ["b"], ["a"], ["b"], missing[:1]]
    assert RULE.decide(CASES).reasons is None
    assert "b; a; c" in str(RULE.decide(CASES, reasons=3))


def test_a_case_that_no_column_moved_has_no_reason_and_the_user_is_told():
    cautious = rule_of(CARD, gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -99, "decline": 0}}))
    decided = cautious.decide(CASES[1], reasons=2)
    assert (decided.action[0], decided.reasons.row(0)) == ("decline", (None, None))
    assert any('1 with "decline"' in note for note in decided.notes)


@pytest.mark.parametrize("model", ["naive", "additive", "table"])
def test_the_reasons_for_the_wanted_action_are_the_positive_evidence_of_explain(model):
    cases = loans(900).drop("risk").with_columns(pl.col("debt").round(0))
    rule = gw.fit(cases, truth="outcome", gains=loan_gains(), model=model, folds=0, ignore=["amount"])
    actions = set()
    for row, found in enumerate(reasons(rule, cases.head(40))):
        why = rule.explain(cases, row=row)
        actions.add(why.action)
        assert why.action != "approve" or found == [column for column, weight in why.evidence.items() if weight > 1e-9]
    assert len(actions) == 3


def test_with_many_classes_a_small_step_along_a_reason_helps_the_action():
    random, classes = np.random.default_rng(3), ["w", "x", "y", "z"]
    worth = random.normal(size=(4, 3)) + 2 * np.eye(4, 3)
    worth -= worth.max(axis=1, keepdims=True)  # so that no class is better off, and no action is the wanted one
    gains = gw.Gains(
        {name: dict(zip("pqr", row.tolist(), strict=True)) for name, row in zip(classes, worth, strict=True)}
    )
    truth = random.integers(4, size=2000)
    cases = pl.DataFrame({f"t{n}": ((truth * (n + 1) + random.geometric(0.4, 2000)) % 5).astype(str) for n in range(4)})
    rule = gw.fit(
        cases.with_columns(state=np.array(classes)[truth]), truth="state", gains=gains, model="naive", folds=0
    )
    cases = pl.DataFrame({name: random.permutation(cases[name].to_numpy())[:30] for name in cases.columns})
    for row, found in enumerate(reasons(rule, cases)):
        why = rule.explain(cases, row=row).to_dict()
        chances = np.array([why["probabilities"][name] for name in classes])
        second, first = np.argsort(chances @ worth)[-2:]
        lead = worth[:, first] - worth[:, second]

        def log_ratio(weights, lead=lead):
            return np.log(weights @ lead.clip(0) / (weights @ (-lead).clip(0)))

        slopes = {
            column: log_ratio(chances * np.exp(1e-5 * np.array([own[name] for name in classes]))) - log_ratio(chances)
            for column, own in why["evidence_by_class"].items()
        }
        assert found == sorted((column for column in slopes if slopes[column] > 0), key=slopes.get, reverse=True)


def test_a_column_that_only_the_gains_read_is_a_reason_where_it_turned_the_decision():
    gains = gw.Gains({"good": {"approve": "0.2 * amount - 150", "decline": 0}, "bad": {"approve": -500, "decline": 0}})
    rule = fitted(gains, ignore=["amount"])
    cases = pl.DataFrame({"debt": -1.0, "owner": True, "region": "north", "amount": [760, 2700]})
    assert rule.decide(cases).action.to_list() == ["decline", "approve"]
    assert reasons(rule, cases)[0][0] == "amount"


def test_an_override_is_named_where_it_changed_the_action_and_not_elsewhere():
    plain, rule = fitted(), fitted(never="approve if amount > 4000", always="decline if region == 'west'")
    cases = loans(400, seed=1)
    free, found = plain.decide(cases).action, reasons(rule, cases)
    for action, own, case in zip(free, found, cases.to_dicts(), strict=True):
        if case["region"] == "west":
            assert own[0].startswith("always decline")
            assert action == "decline" or len(own) == 1
        else:
            barred = case["amount"] > 4000 and action == "approve"
            assert [x for x in own if " " in x] == ["never approve if amount > 4000"] * barred
            assert not barred or " " in own[0]


@pytest.mark.parametrize(
    ("saved", "options", "name"),
    [
        ({"at_most": {"review": 0.1}}, {}, "limit review=10%"),
        ({"at_most": {"review": 0.1}}, {"batch": True}, "limit review=10%"),
        ({}, {"places": {"review": 7}}, "limit review=7"),
        ({}, {"limit": "sum(amount if approve) <= 90000"}, "limit sum(amount if approve) <= 90000"),
        ({"minimax": True, "gains": REGRETS}, {}, "minimax"),
    ],
)
def test_a_limit_is_named_for_just_the_cases_that_it_left_worse_off(saved, options, name):
    rule, cases = fitted(**saved), loans(400, seed=1)
    held = worse_off(rule, cases, **options)
    assert 0 < sum(held) < len(held)
    assert [own[-1:] == [name] for own in reasons(rule, cases, 6, **options)] == held


def test_a_ratio_of_groups_in_a_batch_is_named():
    rule, cases, limit = fitted(), loans(400, seed=1), "ratio(approve by region) >= 95%"
    held = worse_off(rule, cases, limit=limit)
    assert any(held)
    assert [own[-1:] == [f"limit {limit}"] for own in reasons(rule, cases, 6, limit=limit)] == held


def test_columns_that_share_a_wording_are_one_reason_and_add_up():
    codes = {"a": "Income", "B ": "Debts", "c": "Debts"}
    assert reasons(RULE, CASES[:3], reason_codes=codes) == [
        ["Debts", "Income"],
        ["Debts", "Income"],
        ["Income", "Debts"],
    ]


def test_a_wording_can_be_for_one_action(tmp_path):
    (path := tmp_path / "codes.csv").write_text("Column;Reason;Action\na;Too little, too late;decline\na;Enough;\n")
    decided = RULE.decide(CASES[:2], reasons=2, reason_codes=path)
    assert decided.reasons.rows() == [("Too little, too late", "b"), ("b", "Enough")]
    assert any('no wording for "b", "c"' in note for note in decided.notes)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("column,reason\na,x\nbb,y\n", r'column "column", row 3: the rule has no column "bb"'),
        ("column,reason\na,x\nb,\n", r'row 3: "b" has no wording'),
        ("column,reason\na,x\na,y\n", r'row 3: "a" has two wordings'),
        ("a,x\nb,y\n", "has no names above"),
        ("column,reason\na,x\nb,low, or none\nc,y\n", "Put quotes around"),
        ("column,reason,action\na,x,refuse\n", r'row 2.*"refuse"'),
        ("column,reason,actoin\na,x,decline\n", '"actoin" is not a column of reason codes'),
    ],
)
def test_bad_codes_are_refused_with_their_place(tmp_path, text, message):
    (path := tmp_path / "codes.csv").write_text(text)
    with pytest.raises(gw.InputError, match=message):
        RULE.decide(CASES, reasons=2, reason_codes=path)


@pytest.mark.parametrize("options", [{"reasons": 0}, {"reasons": True}, {"reasons": 21}, {"reason_codes": {"a": "x"}}])
def test_a_bad_count_is_refused(options):
    with pytest.raises(gw.InputError, match="--reasons"):
        RULE.decide(CASES, **options)


def test_the_service_gives_the_same_reasons():
    codes = {"a": "Income", "b": "Debts", "c": "Age"}
    answers = post(CASES.to_dicts(), "/decide?reasons=2", rule=RULE, reason_codes=codes).json()
    assert [each["reasons"] for each in answers] == reasons(RULE, CASES, 2, reason_codes=codes)
    assert "reasons" not in post(CASES.row(0, named=True), rule=RULE).json()
    assert post(CASES.to_dicts(), "/decide?reasons=0", rule=RULE).status_code == 422
    assert "reasons" in get("/openapi.json", rule=RULE).json()["components"]["schemas"]["Answer"]["properties"]


@pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")
@pytest.mark.parametrize("name", [name for name in PROBLEMS if name not in ("german-credit", "thyroid")])
def test_every_kind_of_rule_gives_reasons_that_do_not_depend_on_the_other_cases(name):
    problem = PROBLEMS[name]()
    together = reasons(problem.rule, problem.cases, draw=problem.draw)
    assert any(together)
    assert [reasons(problem.rule, problem.cases[row], draw=problem.draw)[0] for row in range(4)] == together[:4]


def test_a_file_gets_the_same_reasons_in_chunks_and_keeps_a_wording_as_text(cli, tmp_path):
    rule, cases = fitted(at_most={"review": 0.1}), loans(300_000, seed=2)
    rule.save(tmp_path / "rule.json")
    cases.write_parquet(tmp_path / "cases.parquet")
    cases.head(3).write_csv(tmp_path / "few.csv")
    (codes := tmp_path / "codes.csv").write_text("column,reason\ndebt,007\nowner,=1+1\n")
    options = ["--rule", tmp_path / "rule.json", "--reasons", "3", "--reason-codes", codes]
    cli("decide", tmp_path / "cases.parquet", *options, "-o", tmp_path / "out.parquet")
    wanted = rule.decide(cases, reasons=3, reason_codes={"debt": "007", "owner": "=1+1"}).reasons.cast(pl.String)
    assert pl.read_parquet(tmp_path / "out.parquet").select(wanted.columns).cast(pl.String).equals(wanted)
    rows = cli("decide", tmp_path / "few.csv", *options, "--json").json["decisions"]
    assert [row["reason_1"] for row in rows] == wanted["reason_1"][:3].to_list()
