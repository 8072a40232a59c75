"""Whatever one command writes, every command reads rightly or refuses."""

import shutil

import polars as pl
import pytest

import gainwise as gw
from gainwise._cli.app import run
from tests.support import loan_gains, loans

GAINS = "true class,approve,review,decline\ngood,2,1.5,0\nbad,-6,-1,0\n"
TABLES = ["decided.csv", "decided.parquet", "decided.jsonl", "decided.xlsx", "twice.csv"]
OTHERS = ["rule.json", "report.html", "rule.sql", "card.csv", "card.xlsx", "units.csv"]


def scored(rows, seed):
    """With an overconfident model's probabilities, under the names that `decide` also uses."""
    cases = loans(rows, seed).with_columns(p_bad=1 / (1 + (1 / pl.col("risk") - 1) ** 3), points=pl.col("debt") * 10)
    return cases.with_columns(p_good=1 - pl.col("p_bad")).drop("risk", "debt")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("written")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        (folder / "gains.csv").write_text(GAINS)
        scored(1500, 0).write_csv("past.csv")
        scored(1000, 1).write_csv("new.csv")
        fit = "fit past.csv --truth outcome --gains gains.csv"
        commands = [
            f"{fit} --probability p_{{class}} -o rule.json",
            f"{fit} --features points,owner --model scorecard -o card.json --decisions validated.csv",
            "evaluate new.csv --rule rule.json --report report.html",
            "export --rule rule.json --sql duckdb --table cases -o rule.sql",
            "group new.csv --by region --mean amount -o units.csv",
            "decide new.csv --rule card.json --reasons 2 -o carded.csv",
            *(f"export --rule card.json --scorecard {name}" for name in ("card.csv", "card.xlsx")),
            *(f"decide new.csv --rule rule.json -o {name}" for name in TABLES[:-1]),
            "decide decided.csv --rule rule.json -o twice.csv",
        ]
        assert [run(command.split()) for command in commands] == [0] * len(commands)
    return folder


@pytest.fixture
def here(cli, written, tmp_path):
    shutil.copytree(written, tmp_path, dirs_exist_ok=True)
    return cli


def figures(ran):
    assert ran.status == 0, ran.err
    return {key: value for key, value in ran.json.items() if key not in ("notes", "warnings", "validation", "revision")}


@pytest.mark.parametrize(("rule", "name"), [*(("rule.json", name) for name in TABLES), ("card.json", "carded.csv")])
def test_decisions_give_the_figures_of_the_cases_that_were_decided(here, rule, name):
    for command in (["evaluate"], ["monitor"], ["decide"], ["explain", "--row", "3"]):
        again, first = (figures(here(*command, cases, "--rule", rule, "--json")) for cases in (name, "new.csv"))
        assert again == first
    again, first = (
        here("revise", cases, "--rule", rule, "-o", "new.json", "--json").json for cases in (name, "new.csv")
    )
    assert again["gain"] == first["gain"]


@pytest.mark.parametrize("name", ["decided.csv", "twice.csv", "carded.csv", "validated.csv"])
def test_fit_does_not_learn_from_what_a_rule_added(here, name):
    rule = gw.fit(name, truth="outcome", gains=loan_gains(), model="naive")
    assert {column.removesuffix("_input") for column in rule.columns} == set(scored(1, 0).columns) - {"outcome"}
    assert not {"p_bad", "p_good"} & set(rule.columns)
    with pytest.raises(gw.InputError, match="decide wrote this column"):
        gw.fit(name, truth="outcome", gains=loan_gains(), probability="p_{class}")


@pytest.mark.parametrize("name", OTHERS)
def test_any_other_output_is_refused_as_cases(here, name):
    commands = [
        "fit --truth outcome --gains gains.csv",
        "worth --truth outcome --gains gains.csv --test owner",
        "roc --truth outcome --positive bad --score p_bad",
        "group --by owner",
        "solve --given joint --gains gains.csv",
        "explain --rule rule.json --row 0",
        *(f"{command} --rule rule.json" for command in ("decide", "evaluate", "monitor", "revise -o new.json")),
    ]
    for command in commands:
        ran = here(*command.split(), name)
        assert (ran.status, "Error: " in ran.err, "Usage" in ran.err) == (2, True, False), command


@pytest.mark.parametrize("name", [*TABLES[:4], *OTHERS])
def test_no_output_passes_for_gains_or_for_a_rule(here, name):
    assert here("decide", "new.csv", "--probability", "bad=p_bad", "--gains", name).status == 2
    assert here("decide", "new.csv", "--rule", name).status == (0 if name == "rule.json" else 2)
