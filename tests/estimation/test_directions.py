import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.support import loan_gains, loans, refused


def wavy(seed, classes, rows=900):
    """Synthetic cases in which x goes up and down, differently by region, so that no model is monotone by luck."""
    random = np.random.default_rng(seed)
    x, z, flag = random.normal(size=rows), random.normal(size=rows), random.integers(0, 2, rows)
    region = random.integers(0, 3, rows)
    scores = [np.sin(2.5 * x + k + region) + (1 - k) * (0.7 * x - flag) + z * (k % 2) for k in range(classes)]
    truth = (1.5 * np.array(scores) + random.gumbel(size=(classes, rows))).argmax(axis=0)
    x = np.where(random.random(rows) < 0.05, np.nan, x)
    cases = pl.DataFrame({"x": x, "z": z, "flag": flag, "region": np.array(list("nsw"))[region]})
    names = list("abcd")[:classes]
    return cases.with_columns(y=np.array(names)[truth]), gw.Gains({c: {a: int(a == c) for a in names} for c in names})


def steps(rule, cases, column, values, label):
    """How the class's probability moves for each of some cases, as the column runs through the values."""
    grid = cases.head(40).drop(column).join(pl.DataFrame({column: values}), how="cross", maintain_order="left_right")
    return np.diff(rule.decide(grid, accept="range").to_frame()[f"p_{label}"].to_numpy().reshape(40, -1), axis=1)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(("seed", "model"), list(enumerate(["auto", "naive", "additive", "boosted"])))
def test_a_monotone_column_never_moves_a_probability_the_wrong_way(tmp_path, classes, seed, model):
    cases, gains = wavy(seed, classes)
    options = {"truth": "y", "gains": gains, "model": model, "folds": 3}
    values = np.linspace(-4, 4, 300)
    assert steps(gw.fit(cases, **options), cases, "x", values, "a").min() < -0.001
    gw.fit(cases, **options, monotone=["x:a", "flag:b"], accept="monotone").save(tmp_path / "rule.json")
    rule = gw.load(tmp_path / "rule.json")
    assert rule.to_dict()["monotone"] == {"x": "a", "flag": "b"}
    moves = steps(rule, cases, "x", values, "a")
    assert moves.min() > -1e-12
    assert moves.sum(axis=1).mean() > 0.3
    assert steps(rule, cases, "flag", [-1, 0, 1, 2], "b").min() > -1e-12


@pytest.mark.parametrize("options", [{"model": "naive", "folds": 0}, {"score": "debt"}, {}])
def test_a_direction_against_the_cases_is_refused_and_kept_if_accepted(options):
    cases = loans()
    options = options | {"truth": "outcome", "gains": loan_gains(), "monotone": {"debt": "good"}}
    with refused("monotone", "contradict --monotone for .debt.", ["debt"]):
        gw.fit(cases, **options)
    rule = gw.fit(cases, **options, accept="monotone:debt")
    assert steps(rule, cases, "debt", np.linspace(-3, 3, 50), "good").min() > -1e-12


def test_a_true_direction_draws_no_warning_and_is_stated_in_the_summary():
    rule = gw.fit(loans(), truth="outcome", gains=loan_gains(), model="additive", monotone=["debt:bad", "owner:good"])
    assert not rule.warnings
    assert "More debt never makes bad less likely" in " ".join(rule.summary(full=True).split())


def test_a_related_column_makes_up_for_a_flattened_one():
    random = np.random.default_rng(0)
    x = random.normal(size=6000)
    z = x + 0.5 * random.normal(size=6000)
    cases = pl.DataFrame({"x": x, "z": z, "y": np.where(3 * z - 2 * x > random.logistic(size=6000), "good", "bad")})
    options = {"truth": "y", "gains": loan_gains(), "model": "additive", "folds": 0}
    directed, without = gw.fit(cases, monotone="x:good", **options), gw.fit(cases, ignore="x", **options)
    gap = directed.decide(cases).to_frame()["p_good"] - without.decide(cases).to_frame()["p_good"]
    assert gap.abs().mean() < 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone": "region:good"}, "region. holds text .*Code it as numbers"),
        ({"monotone": "debt:god"}, "debt:god.*not a class.*good"),
        ({"monotone": "debt"}, "needs a column and the class"),
        ({"monotone": "dept:bad"}, "--monotone: .*dept.*debt"),
        ({"monotone": "debt:bad", "ignore": "debt"}, "not a column that the rule learns from"),
        ({"monotone": ["debt:bad", "DEBT:good"]}, "two classes"),
        ({"monotone": "debt:bad", "model": "table"}, "counts each cell by itself"),
        ({"monotone": "risk:bad", "probability": {"bad": "risk"}}, "another model's outputs"),
        ({"monotone": "debt:bad", "tests": {"test": ["debt"], "price": [1]}}, "--monotone"),
    ],
)
def test_a_direction_that_cannot_be_kept_is_refused(options, message):
    with pytest.raises(gw.InputError, match=message):
        gw.fit(loans(), truth="outcome", gains=loan_gains(), **options)
