"""`gainwise.spark` against the single machine."""

from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import gainwise as gw
from gainwise import spark as on_spark
from gainwise._data.cases import Cases
from gainwise._models.additive.counting import count
from gainwise._models.outcomes import OutcomeReader
from gainwise.spark._partitions import Partitions
from gainwise.spark._population import SparkPopulation
from tests.deployment.engines import PYSPARK_ON_PANDAS
from tests.deployment.problems import counted
from tests.internals import calibrate_on, limit_memory, sample_for_fitting
from tests.support import assert_close, loan_gains, loans

pytestmark = [pytest.mark.engine, PYSPARK_ON_PANDAS]


@pytest.fixture(scope="module")
def spread(spark_sql):
    """A frame as a DataFrame of several partitions, each of several batches."""
    spark = spark_sql.connection
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", "100")
    spark.conf.set("spark.sql.adaptive.coalescePartitions.enabled", "false")
    yield lambda frame: spark_sql.frame(frame).repartition(3)
    spark.conf.unset("spark.sql.execution.arrow.maxRecordsPerBatch")
    spark.conf.unset("spark.sql.adaptive.coalescePartitions.enabled")


def past(rows=1_500):
    random = np.random.default_rng(5)
    return loans(rows, seed=2).with_columns(
        outcome=pl.when(pl.int_range(rows) % 50 > 0).then("outcome"),
        region=pl.when(pl.int_range(rows) % 70 > 0).then("region").otherwise(pl.lit("abroad")),
        today=pl.Series(random.choice(["approve", "decline"], rows)),
        weight=pl.Series(random.integers(0, 4, rows)),
        customer=pl.Series([random.choice(["C", " c"]) + str(n) for n in random.integers(40, size=rows)]),
    )


def test_decide_passes_every_column_through(spread):
    rule, cases = counted().rule, past(300).with_row_index("id").with_columns(pl.col("id").cast(pl.Int64))
    cases = cases.with_columns(Action=pl.lit("old"), nested=pl.concat_list("debt", "risk"), day=datetime(2027, 1, 2))
    found = pl.DataFrame(on_spark.decide(spread(cases), rule, prior={"bad": 0.2}).toArrow()).sort("id")
    added = rule.decide(cases, prior={"bad": 0.2}).to_frame().cast({"action": pl.String})
    assert_frame_equal(found, cases.rename({"Action": "Action_input"}).hstack(added))


def test_decide_from_probabilities(spread):
    cases, priors = loans(200), {"prior": {"bad": 0.2}, "trained_prior": {"bad": 0.4}}
    decided = on_spark.decide(spread(cases), probability={"bad": "risk"}, gains=loan_gains(), **priors)
    found = pl.DataFrame(decided.toArrow())
    assert found.height == 200
    assert found["action"].to_list() == gw.decide({"bad": found["risk"]}, loan_gains(), **priors).action.to_list()


def test_evaluate_a_rule_with_weights_and_groups_that_span_batches(spread):
    rule, cases = counted().rule, past()
    options = {"versus": "today", "weight": "weight", "group": "customer", "prior": {"bad": 0.1}}
    found, wanted = on_spark.evaluate(spread(cases), rule, **options), rule.evaluate(cases, **options)
    assert any("does not know" in text for text in found.notes)
    found, wanted = found.to_dict(), wanted.to_dict()
    # Its folds follow the order in which the groups arrive.
    del found["calibration"]["gain_lost"], wanted["calibration"]["gain_lost"]
    assert_close(found, wanted)


@pytest.mark.filterwarnings("ignore:.*seems to name a customer")
def test_evaluate_a_column_brings_back_only_a_sample(spread, monkeypatch):
    calibrate_on(monkeypatch, 200)
    cases = past()
    found = on_spark.evaluate(spread(cases), truth="outcome", action="today", gains=loan_gains())
    wanted = gw.evaluate("outcome", "today", loan_gains(), cases=cases)
    assert 140 < len(found._judged) < 260
    assert found._judged.weights.sum() == pytest.approx(wanted.cases)
    assert_close(found.to_dict() | {"notes": []}, wanted.to_dict() | {"notes": []})


def test_counts_equal_the_single_machines_exactly(spread):
    cases, rule = past(), counted().rule._data
    outcomes, columns = OutcomeReader(rule.table, "outcome", "weight"), rule.source.columns
    population = SparkPopulation(Partitions.of(spread(cases)))
    found = population.total(lambda chunk: outcomes.counts(columns, True, chunk), cases.columns)
    known = Cases(cases.filter(pl.col("outcome").is_not_null(), pl.col("weight") > 0), "known")
    truth = known.labels("outcome", rule.table.class_index)
    wanted = count(columns, rule.source.encode(known), truth, known.numbers("weight"), 2, cells=True)
    np.testing.assert_equal(vars(found), vars(wanted))


def test_fit_counts_every_case_in_the_bins_of_a_sample(spread, monkeypatch):
    sample_for_fitting(monkeypatch, 600)
    cases = past().select("owner", "outcome", pl.col("weight").cast(pl.String), region=pl.col("region").str.head(1))
    cases = cases.filter(pl.col("region") != "a")
    options = {"truth": "outcome", "gains": loan_gains(), "model": "table", "folds": 0}
    found, wanted = on_spark.fit(spread(cases), **options), gw.fit(cases, **options)
    assert any("sample" in text for text in found.notes)
    assert found._data.source.columns == wanted._data.source.columns
    assert_frame_equal(found.decide(cases).probabilities, wanted.decide(cases).probabilities, rel_tol=1e-12)


@pytest.mark.filterwarnings("ignore:.*seems to name a customer")
@pytest.mark.parametrize(
    "options",
    [
        {"model": "boosted", "at_most": {"review": 0.1}, "versus": "today", "by": "region"},
        {"model": "auto", "group": "customer", "weight": "weight"},
    ],
)
def test_a_fit_on_all_the_cases_is_the_single_machines(spread, spark_sql, options, monkeypatch, tmp_path):
    """In one partition, cases have the positions that they have in a table, and so the same sample and folds."""
    sample_for_fitting(monkeypatch, 500)
    limit_memory(monkeypatch, binned=900)
    cases = past().with_columns(customer=pl.int_range(1_500) // 3)
    options |= {"truth": "outcome", "gains": loan_gains(), "features": ["debt", "owner", "amount"], "folds": 2}
    found = on_spark.fit(spark_sql.frame(cases).coalesce(1), decisions=tmp_path / "spark.csv", **options)
    wanted = gw.fit(cases, decisions=tmp_path / "table.csv", **options)
    assert any(text.startswith(f"All {wanted.validation.cases:,} cases were used") for text in found.notes)
    assert_frame_equal(*(pl.read_csv(tmp_path / name) for name in ("spark.csv", "table.csv")), rel_tol=1e-4)
    assert_frame_equal(found.decide(cases).to_frame(), wanted.decide(cases).to_frame(), rel_tol=1e-4)
    assert_close(found.validation.gain.to_dict(), wanted.validation.gain.to_dict())


def test_across_partitions_every_case_is_judged_once_and_a_capacity_holds_on_them_all(spread, monkeypatch):
    sample_for_fitting(monkeypatch, 2_000)
    cases = loans(8_000).drop("risk")
    options = {"truth": "outcome", "gains": loan_gains(), "model": "additive", "at_most": {"review": 0.2}, "folds": 2}
    rule = on_spark.fit(spread(cases), **options)
    counts = {name: sum(row.values()) for name, row in rule.validation.counts.items()}
    assert counts == dict(cases["outcome"].value_counts().rows())
    assert (rule.decide(cases).action == "review").mean() == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize("model", ["scorecard", "tree"])
def test_a_readable_model_is_judged_on_every_partition(spread, monkeypatch, model):
    limit_memory(monkeypatch, read=400)
    cases = loans(3_000).drop("risk")
    rule = on_spark.fit(spread(cases), truth="outcome", gains=loan_gains(), model=model, folds=2)
    assert rule.validation.cases == len(cases)
    # The 400 that it was fitted on are among them.
    assert rule.validation.gain.value == pytest.approx(rule.evaluate(cases, accept="overlap").gain.value, abs=0.05)


def test_a_small_fit_is_the_single_machines(spark_sql):
    cases, options = loans().drop("risk"), {"truth": "outcome", "gains": loan_gains(), "model": "naive"}
    assert_close(on_spark.fit(spark_sql.frame(cases), **options).to_dict(), gw.fit(cases, **options).to_dict())


@pytest.mark.parametrize(("unit", "zone"), [({"by": ["card.id", "shop"], "gap": "2h"}, None), ({"every": "6h"}, "UTC")])
def test_group(spread, unit, zone):
    random, rows = np.random.default_rng(0), 900
    times = [datetime(2027, 1, 1) + timedelta(minutes=int(at)) for at in random.integers(5_000, size=rows)]
    records = pl.DataFrame(
        {
            "card.id": random.choice(["a", "b", "", None], rows).tolist(),
            "shop": pl.Series(random.choice([1.0, np.nan, None], rows).tolist()),
            "at": pl.Series(times).dt.replace_time_zone(zone),
            "amount": random.integers(100, size=rows),
            "town": random.choice(["x", "y", "z"], rows),
        }
    )
    options = unit | {"count": "amount>50", "sum": "amount", "max": "amount", "distinct": "town", "commonest": "town"}
    found = pl.DataFrame(on_spark.group(spread(records), **options).toArrow())
    assert_frame_equal(found, gw.group(records, **options), check_row_order=False, check_dtypes=False)


def test_bad_input_is_an_input_error_on_the_driver(spread):
    rule, frame = counted().rule, spread(past(100).with_columns(outcome=pl.lit("baad")))
    with pytest.raises(gw.InputError, match=r'column "outcome", row 0: "baad" is not a class'):
        on_spark.evaluate(frame, rule)
    with pytest.raises(gw.InputError, match='no column "debt"'):
        on_spark.decide(frame.drop("debt"), rule)
    with pytest.raises(gw.InputError, match="No case has a known outcome"):
        on_spark.evaluate(frame.limit(0), rule)
    with pytest.raises(gw.InputError, match="gains= has no effect with a rule"):
        on_spark.decide(frame, rule, gains=loan_gains())
    with pytest.raises(gw.InputError, match="takes a Spark DataFrame"):
        on_spark.decide(past(), rule)


def test_monitor_and_segments_equal_the_single_machines(spread):
    rule = counted().rule
    cases = past().with_columns(pl.col("debt") + 1, day=pl.date(2027, pl.int_range(1_500) % 3 + 1, 2))
    options = {"time": "day", "by": ["region", "risk"]}
    found, wanted = (
        each.to_dict() for each in (on_spark.monitor(spread(cases), rule, **options), rule.monitor(cases, **options))
    )
    assert found["alarms"][0]["column"] == wanted["alarms"][0]["column"] == "debt"
    for one, other in zip((found, *found["periods"]), (wanted, *wanted["periods"]), strict=True):
        for key in ("cases", "estimated_gain", "actions", "columns", "gain", "segments"):
            assert_close(one[key], other[key])
    assert on_spark.monitor(spread(cases.drop("outcome")), rule, reference=spread(cases)).alarms == []
    cases = cases.drop("customer").with_columns(pl.col("debt") - 1)
    assert_close(on_spark.evaluate(spread(cases), rule, by="owner").segments, rule.evaluate(cases, by="owner").segments)


def test_a_stream_is_refused_with_the_way_to_decide_it(spark_sql):
    stream = spark_sql.connection.readStream.format("rate").load()
    with pytest.raises(gw.InputError, match="foreachBatch"):
        on_spark.decide(stream, probability={"bad": "value"}, gains=loan_gains())


def test_the_output_of_decide_is_not_taken_for_the_models_own(spread):
    cases = loans(300).with_columns(p_bad="risk")
    rule = gw.fit(cases, truth="outcome", gains=loan_gains(), probability={"bad": "p_bad"})
    with pytest.raises(gw.InputError, match=r"decided before.*p_bad_input"):
        on_spark.evaluate(on_spark.decide(spread(cases), rule), rule)
