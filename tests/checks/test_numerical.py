import subprocess
import sys
from fractions import Fraction

import numpy as np
import polars as pl
import pytest
import typer
from scipy.optimize import minimize_scalar

import gainwise as gw
from gainwise._cli.app import build
from gainwise._core.priors import estimate_prior
from tests.support import loan_gains, loans

HUGE = {"good": {"a": 100, "b": 0, "c": 50}, "bad": {"a": -400, "b": 0, "c": -999999999999999}}


def test_one_huge_cell_does_not_make_the_others_tie():
    gains, risks = gw.Gains(HUGE | {"good": {"a": 100, "b": 0, "c": 150}}), {"bad": [0.01, 0.5, 0.99, 0]}
    found = gw.decide(risks, gw.Gains(HUGE))
    assert found.action.to_list() == ["a", "b", "b", "a"]
    assert ['"c" is never better' in text for text in found.notes] == [True]
    assert gw.decide(risks, gains).action.to_list() == ["a", "b", "b", "c"]


@pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")
@pytest.mark.parametrize("seed", range(20))
def test_cells_of_any_size_decide_as_exact_arithmetic_does(seed):
    random = np.random.default_rng(seed)
    cells = random.integers(-9, 9, (3, 4)) * 10 ** random.choice([0, 0, 2, 17], (3, 4))
    gains = gw.Gains({c: dict(enumerate(row)) for c, row in enumerate(cells.tolist())})
    sixteenths = random.multinomial(16, [0.7, 0.25, 0.05], 60)
    exact = sixteenths.astype(object) @ cells.astype(object)
    sizes = sixteenths.astype(object) @ np.abs(cells).astype(object)
    chosen = gw.decide(sixteenths / 16, gains, classes=[0, 1, 2]).action.to_list()
    for action, values, size in zip(chosen, exact, sizes, strict=True):
        best = int(values.argmax())
        assert action <= best
        assert values[best] - values[action] <= Fraction(2, 10**12) * (size[best] + size[action])


@pytest.mark.filterwarnings("ignore::gainwise.GainwiseWarning")
def test_limits_and_thresholds_ignore_how_prohibitive_a_penalty_is():
    cases, found = loans(), []
    for penalty in (-1e5, -1e15):
        gains = gw.Gains({"good": {"a": 100, "b": 0, "c": 150}, "bad": {"a": -100, "b": 0, "c": penalty}})
        rule = gw.fit(
            cases, truth="outcome", gains=gains, probability={"bad": "risk"}, calibrate="none", at_most={"a": 0.3}
        )
        middling = cases.filter(pl.col("risk") > 0.01)
        batch = gw.decide({"bad": middling["risk"]}, gains, places={"a": 50}).action
        found.append(
            (
                rule.decide(middling).action.to_list(),
                batch.to_list(),
                gw.roc("outcome", "risk", positive="bad", cases=cases).best(gains).threshold,
            )
        )
    assert found[0][1].count("a") == 50
    assert found[0][1:] == found[1][1:]
    assert np.mean(np.array(found[0][0]) == found[1][0]) > 0.98


def test_a_gain_too_small_for_arithmetic_is_refused():
    with pytest.raises(gw.InputError, match='class "good", action "a": the number is under 1e-100'):
        gw.Gains({"good": {"a": 1e-200, "b": 0}, "bad": {"a": -1e-200, "b": 0}})


def weak_probabilities(random, rows, share, apart):
    marker = random.normal(apart * (random.random(rows) < share))
    risk = 1 / (1 + 4 * np.exp(apart**2 / 2 - apart * marker))
    return np.c_[1 - risk, risk]


@pytest.mark.parametrize("seed", range(3))
def test_an_estimated_prior_is_the_peak_even_for_a_weak_model(seed):
    given, trained = weak_probabilities(np.random.default_rng(seed), 50_000, 0.05, 0.1), np.array([0.8, 0.2])

    def depth(share):
        return -np.log(given / trained @ [1 - share, share]).sum() - trained @ np.log([1 - share, share])

    peak = minimize_scalar(depth, bounds=(0, 1), options={"xatol": 1e-8}).x
    found = gw.decide({"bad": given[:, 1]}, loan_gains(), prior="estimate", trained_prior={"bad": 0.2})
    assert found.to_dict()["prior"]["bad"] == pytest.approx(peak, abs=1e-5)
    assert "95% intervals: good" in found.notes[0]


def test_its_standard_error_is_the_spread_of_estimates():
    random = np.random.default_rng(0)
    runs = [estimate_prior(weak_probabilities(random, 2000, 0.4, 1), np.array([0.8, 0.2])) for _ in range(300)]
    shares, errors = np.array(runs)[:, :, 1].T
    assert errors.mean() == pytest.approx(shares.std(), rel=0.12)


COMMANDS = typer.main.get_command(build()).commands


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_that_takes_one_value_is_refused_twice(cli, name):
    options = [each for each in COMMANDS[name].params if each.param_type_name == "option"]
    single = [each for each in options if not (each.multiple or each.is_flag)]
    assert single
    for option in single:
        ran = cli(name, option.opts[0], "1", option.opts[-1], "2")
        assert (ran.status, f"{option.opts[0]} is given more than once" in ran.err) == (2, True)


def test_the_file_is_written_though_nobody_reads_the_notes(tmp_path):
    (tmp_path / "gains.csv").write_text("true class,a,b,c\ngood,1,0,0\nbad,-3,0,-9\n")
    loans().write_csv(tmp_path / "new.csv")
    command = [
        sys.executable,
        "-m",
        "gainwise",
        "decide",
        "new.csv",
        "--probability",
        "bad=risk",
        "--gains",
        "gains.csv",
    ]
    with subprocess.Popen(
        [*command, "-o", "out.csv"], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        process.stdout.close()
    assert (process.returncode, len(pl.read_csv(tmp_path / "out.csv"))) == (0, 600)


@pytest.mark.parametrize("seed", [0, 2])
def test_worth_says_why_its_table_and_its_sentence_differ(seed):
    found = gw.worth(
        loans(900, seed), truth="outcome", gains=loan_gains(), test="owner", price=0.03, ignore="risk", model="naive"
    )
    marked = sum(each.share * (each.worth - 0.03) for each in found.segments if each.measure)
    assert marked != pytest.approx(found.selective_net.value, rel=0.01)
    assert "rows are optimistic, because" in repr(found)


def test_an_error_names_an_option_as_its_caller_would(cli, tmp_path):
    options = {"truth": "outcome", "gains": loan_gains()}
    with pytest.raises(gw.InputError, match=r"In Python: folds=\.$"):
        gw.fit(loans(), folds=1, **options)
    with pytest.raises(gw.InputError, match=r"In Python: read_cases\(missing=\), read_cases\(as_text=\)\.$"):
        gw.fit(loans().with_columns(debt=pl.lit("--low")), score="debt", **options)
    loans().write_csv("past.csv")
    (tmp_path / "gains.csv").write_text("true class,approve,decline\ngood,1,0\nbad,-3,0\n")
    ran = cli("fit", "past.csv", "--truth", "outcome", "--gains", "gains.csv", "--folds", "1")
    assert ("--folds" in ran.err, "Python" in ran.err) == (True, False)
