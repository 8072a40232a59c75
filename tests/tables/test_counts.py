"""`--count` against the same rows written out."""

import numpy as np
import polars as pl
import pytest

import gainwise as gw

GAINS = gw.Gains({"good": {"approve": 1, "decline": 0}, "bad": {"approve": -3, "decline": 0}})


def table(scale=100, seed=0):
    """Ten grades that are from 2% to 51% bad."""
    bad = np.random.default_rng(seed).binomial(scale, np.linspace(0.02, 0.51, 10))
    return pl.DataFrame(
        {"grade": [*range(10)] * 2, "outcome": ["bad"] * 10 + ["good"] * 10, "n": [*bad, *(scale - bad)]}
    )


def written_out(counts):
    return counts[np.repeat(np.arange(len(counts)), counts["n"])].drop("n")


def figures(result):
    return {key: value for key, value in result.to_dict().items() if key != "notes"}


@pytest.mark.parametrize("model", ["auto", "scorecard", "naive"])
def test_a_fit_is_that_of_the_rows_written_out(model):
    options = {"truth": "outcome", "gains": GAINS, "model": model}
    assert figures(gw.fit(table(), count="n", **options)) == figures(gw.fit(written_out(table()), **options))


def test_many_cases_in_few_rows_get_their_own_probabilities(cli, tmp_path):
    table(30_000).write_csv(tmp_path / "counts.csv")
    (tmp_path / "gains.csv").write_text("class,approve,decline\ngood,1,0\nbad,-3,0\n")
    options = [
        "--truth",
        "outcome",
        "--gains",
        tmp_path / "gains.csv",
        "--model",
        "naive",
        "-o",
        tmp_path / "rule.json",
    ]
    assert cli("fit", tmp_path / "counts.csv", *options, "--count", "n", "--json").json["cases"] == 300_000
    found = gw.load(tmp_path / "rule.json").decide({"grade": [0, 9]}).to_frame()["p_bad"]
    assert found.to_list() == pytest.approx([0.02, 0.51], abs=0.01)


def test_every_other_use_is_that_of_the_rows_written_out():
    rule = gw.fit(
        table(), truth="outcome", gains=GAINS, count="n", model="naive", at_most={"approve": 0.3}, accept="overlap"
    )
    later = table(80, 1)
    uses = [
        rule.evaluate,
        rule.monitor,
        rule.frontier,
        lambda cases, **count: rule.revise(cases, **count).validation,
        lambda cases, **count: gw.roc("outcome", "grade", cases=cases, positive="bad", gains=GAINS, **count),
        lambda cases, **count: gw.evaluate(
            "outcome", "today", GAINS, cases=cases.with_columns(today=pl.lit("approve")), **count
        ),
        lambda cases, **count: gw.worth(cases, truth="outcome", gains=GAINS, test="grade", model="naive", **count),
    ]
    for use in uses:
        assert figures(use(later, count="n")) == figures(use(written_out(later)))
    assert rule.decide(later, count="n").to_frame().equals(rule.decide(written_out(later)).to_frame())
    assert rule.evaluate(later).cases == rule.monitor(later).cases == 800


def test_weights_that_are_counts_are_questioned_and_survey_weights_are_not():
    with pytest.raises(gw.InputError, match='give --count "n"'):
        gw.fit(table(), truth="outcome", gains=GAINS, weight="n")
    survey = written_out(table()).with_columns(n=np.random.default_rng(0).integers(50, 900, 1000))
    assert gw.fit(survey, truth="outcome", gains=GAINS, weight="n", model="naive").validation.cases == 1000


@pytest.mark.parametrize(
    ("count", "message"),
    [(1.5, "row 3: a count must be"), (-1, "row 3: a count must be"), (None, "row 3: .* missing"), (1e12, "the limit")],
)
def test_a_bad_count_is_refused(count, message):
    counts = table().with_columns(n=table()["n"].cast(float).scatter(3, count))
    with pytest.raises(gw.InputError, match=message):
        gw.fit(counts, truth="outcome", gains=GAINS, count="n")
