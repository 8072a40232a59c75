import pickle
import weakref
from datetime import datetime, timedelta
from itertools import groupby

import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gainwise as gw
from examples import image_regions
from gainwise._data.records import partials
from gainwise._data.records.specification import Grouping
from gainwise._data.table import open_table
from tests.internals import collecting
from tests.support import refused

ZERO = datetime(2024, 2, 28, 23)
PAYMENTS = """card,paid,amount,status,shop,fraud
007,2024-03-01 10:00:00,5,ok,a,no
10,2024-03-01 10:04:00,200,Declined,a,yes
007,2024-03-01 10:09:59,,declined,b,no
9,2024-03-01 10:10:00,,ok,,no
007,2024-03-01 10:10:00,20,ok,b,
"""
records = st.lists(
    st.tuples(
        st.sampled_from(["a", "b", None]), st.integers(0, 7200), st.none() | st.integers(-9, 9), st.sampled_from("xyz")
    ),
    min_size=1,
    max_size=30,
)


def by_hand(rows, every, gap):
    units = []
    for key, own in groupby(sorted(rows, key=lambda row: (row[0] or "~", row[1])), key=lambda row: row[0]):
        spells = []
        for row in own:
            before = spells[-1][-1][1] if spells else None
            if before is None or (every and row[1] // every != before // every) or (gap and row[1] - before > gap):
                spells.append([])
            spells[-1].append(row)
        for spell in spells:
            first, known = spell[0][1], [row[2] for row in spell if row[2] is not None]
            start = ZERO + timedelta(seconds=first // every * every if every else first)
            counts = len(spell), sum(value > 0 for value in known), len({row[3] for row in spell})
            figures = (sum(known), sum(known) / len(known), min(known), max(known)) if known else (None,) * 4
            commonest = max("xyz", key=[row[3] for row in spell].count)
            units.append((key, start, spell[-1][1] - first, *counts, *figures, commonest))
    return units


@settings(max_examples=40)
@given(records, st.sampled_from([(None, None), (600, None), (None, 300)]), st.integers(3, 30))
def test_chunks_in_any_order_merge_to_what_a_plain_loop_finds(rows, spans, size):
    frame = pl.DataFrame(
        [(key, ZERO + timedelta(seconds=second), value, shop) for key, second, value, shop in rows],
        schema={"key": pl.String, "at": pl.Datetime("us"), "x": pl.Int64, "shop": pl.String},
        orient="row",
    )
    cases = open_table(frame).read()
    every, gap = (span and f"{span}s" for span in spans)
    measures = {"count": "x>0", "distinct": "shop", "commonest": "shop"} | dict.fromkeys(
        ["sum", "mean", "min", "max"], "x"
    )
    grouping = pickle.loads(pickle.dumps(Grouping.of(cases, by="key", time="at", every=every, gap=gap, **measures)))
    parts = [grouping.partial(cases.slice(start, size)) for start in range(0, len(rows), size)]
    units = grouping.in_order(grouping.finish(partials.merged(parts[::-1], grouping.gap)))
    for found, expected in zip(units.rows(), by_hand(rows, *spans), strict=True):
        assert found[:2] == expected[:2]
        assert found[2:] == pytest.approx(expected[2:])


@pytest.fixture
def payments(tmp_path):
    (path := tmp_path / "payments.csv").write_text(PAYMENTS)
    return path


def test_keys_keep_their_spelling_and_missing_values_are_not_zeros(payments):
    units = gw.group(payments, by="card", count=["status=declined", "shop=", "shop!=a"], sum="amount", keep="fraud")
    assert units.columns[2:5] == ["count_status_declined", "count_shop_missing", "count_shop_not_a"]
    assert units.rows() == [
        ("007", 3, 1, 0, 2, 25, "no"),
        ("9", 1, 0, 1, 0, None, "no"),
        ("10", 1, 1, 0, 0, 200, "yes"),
    ]


def test_a_window_holds_its_start_and_not_its_end(payments):
    assert gw.group(payments, time="paid", every="10m")["records"].to_list() == [3, 2]


def test_weeks_start_on_monday_and_months_on_the_first(payments):
    assert gw.group(payments, time="paid", every="1w")["start"].to_list() == [datetime(2024, 2, 26)]
    assert gw.group(payments, time="paid", every="1mo")["start"].to_list() == [datetime(2024, 3, 1)]


def test_numbers_serve_as_times():
    steps = {"step": [0.2, 0.3, 0.35, 0.9]}
    assert gw.group(steps, time="step", every=0.1)["start"].to_list() == [0.2, 0.3, 0.9]
    assert gw.group(steps, time="step", gap=0.5)["records"].to_list() == [3, 1]


def test_pandas_and_several_tables():
    frame = pd.DataFrame({"id": [2, 1, 2], "late": [True, False, True]})
    assert gw.group([frame, frame], by="id", count=["late", "late=0"]).rows() == [(1, 2, 0, 2), (2, 4, 4, 0)]


def test_no_records_give_no_units(tmp_path):
    frame = pl.DataFrame(schema={"id": pl.String, "at": pl.Datetime("us"), "x": pl.Float64})
    units = gw.group(frame, by="id", gap="1m", mean="x", distinct="x", keep="x")
    assert units.shape == (0, 7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say what makes a unit"),
        ({"by": "crad"}, 'Did you mean "card"'),
        ({"by": "card", "sum": "shop"}, 'column "shop", row 2'),
        ({"by": "card", "keep": "shop"}, r'several values \(a, b\) in the unit with card "007"'),
        ({"by": "card", "keep": "card"}, "two columns named"),
        ({"by": "card", "count": "amount>big"}, "needs a number"),
        ({"time": "paid", "every": "10m", "gap": "1m"}, "not both"),
        ({"time": "paid", "every": "soon"}, "Write it like"),
        ({"time": "paid", "every": "0m"}, "between a millisecond"),
        ({"time": "paid", "every": 10}, "Add a unit"),
        ({"time": "amount", "every": "10m"}, "unit of time is unknown"),
        ({"by": "card", "format": "apache"}, "Use sshd"),
        ({"by": "card", "year": 2020}, "--format sshd"),
    ],
)
def test_mistakes_are_refused(payments, options, message):
    with pytest.raises(gw.InputError, match=message):
        gw.group(payments, **options)


def test_spaces_that_cannot_be_seen_make_no_new_unit(tmp_path):
    names = ["Le Mans", " Le Mans", "Le\xa0Mans", "Le Mans\xa0", "\xa0", ""]
    (path := tmp_path / "towns.csv").write_text("town,twin\n" + "".join(f"{name},{name}x\n" for name in names), "utf-8")
    assert gw.group(path, by="town").rows() == [("Le Mans", 4), (None, 2)]
    assert gw.group({"town": names, "twin": names}, by="town", distinct="twin").rows() == [
        ("Le Mans", 4, 1),
        (None, 2, 0),
    ]


def test_likely_slips_are_refused():
    with refused("spelling", "spelled nearly alike"):
        gw.group({"id": ["Ann", "ann "]}, by="id")
    assert gw.group({"id": ["Ann", "ann "]}, by="id", accept="spelling").height == 2
    with collecting() as notes:
        gw.group({"id": [1], "status": ["failed"]}, by="id", count="status=faild")
    assert any('No record has "faild"' in note for note in notes)


def test_the_readers_options_reach_keys_and_values(cli, tmp_path):
    (tmp_path / "r.csv").write_text("id;x\na;1,5\na;-999\n-999;2\n")
    ran = cli("group", "r.csv", "--by", "id", "--sum", "x", "--distinct", "x", "--missing", "-999", "--json")
    assert [tuple(case.values()) for case in ran.json["cases"]] == [("a", 2, 1, 1.5), (None, 1, 1, 2)]


def test_the_command(cli, payments):
    found = cli("group", payments, "--by", "card,shop", "--max", "amount", "--json").json
    assert (found["records"], found["units"]) == (5, 4)
    assert found["cases"][0] == {"card": "007", "shop": "a", "records": 1, "max_amount": 5}
    assert '"shop" is missing in 1 record' in found["notes"][0]
    assert cli("group", payments, "--by", "card").out.splitlines()[:2] == ["card,records", "007,3"]
    assert "given twice" in cli("group", payments, payments, "--by", "card").err
    assert cli("group", payments, "--by", "card", "-o", payments).status == 2


def test_regions_are_classified_far_better_than_pixels():
    by_pixel, by_region = image_regions.compare()
    assert by_pixel == pytest.approx(0.56, abs=0.02)  # the Bayes rate for means 0.3 deviations apart
    assert by_region > 0.85


def test_a_stream_holds_its_units_and_not_its_records(monkeypatch):
    monkeypatch.setattr(partials, "_FEWEST_TO_MERGE", 20)
    cases = open_table({"id": list(range(10)) * 3, "x": [1] * 30}).read()
    grouping, alive, most = Grouping.of(cases, by="id", distinct="x"), weakref.WeakSet(), []

    def stream():
        for _ in range(50):
            alive.add(partial := grouping.partial(cases))
            most.append(len(alive))
            yield partial

    assert set(grouping.finish(partials.merged_stream(stream(), None)).drop("id").rows()) == {(150, 1)}
    assert max(most) <= 3
