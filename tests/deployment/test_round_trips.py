"""A rule is fitted on a database's own export of a table, and its SQL then runs on that table."""

import numpy as np
import polars as pl
import pytest

import gainwise as gw
from tests.deployment.engines import PYSPARK_ON_PANDAS
from tests.support import loan_gains, loans

pytestmark = PYSPARK_ON_PANDAS

# For each type: two values, as SQL text that casts to it.
NUMBERS = ("3", "70")
FRACTIONS = ("0.7", "1234.5")
WORDS = ("low", "Very  High")
TRUTHS = ("false", "true")
IDS = ("00000000-0000-0000-0000-00000000000a", "00000000-0000-0000-0000-00000000000b")
TYPES = {
    "sqlite": {"INTEGER": NUMBERS, "REAL": FRACTIONS, "NUMERIC": FRACTIONS, "TEXT": WORDS, "BOOLEAN": ("0", "1")},
    "duckdb": {
        **dict.fromkeys(
            ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "UTINYINT", "UBIGINT", "UHUGEINT"), NUMBERS
        ),
        **dict.fromkeys(("FLOAT", "DOUBLE", "DECIMAL(9, 2)"), FRACTIONS),
        **dict.fromkeys(("VARCHAR", "ENUM('low', 'Very  High')", "BLOB"), WORDS),
        "BOOLEAN": TRUTHS,
        "UUID": IDS,
        "BIT": ("10", "11"),
        "TIME": ("09:00:00", "17:30:00"),
        "INTERVAL": ("1 day", "2 months"),
        "INTEGER[]": ("[1]", "[2, 3]"),
        "STRUCT(a INTEGER)": ("{a: 1}", "{a: 2}"),
        "MAP(VARCHAR, INTEGER)": ("{a=1}", "{b=2}"),
        "JSON": ('{"a": 1}', '{"a": 2}'),
    },
    "postgres": {
        **dict.fromkeys(("smallint", "integer", "bigint"), NUMBERS),
        **dict.fromkeys(("real", "double precision", "numeric", "numeric(9, 2)", "money"), FRACTIONS),
        **dict.fromkeys(("text", "varchar(20)", "char(20)", "bytea", "name"), WORDS),
        **dict.fromkeys(("json", "jsonb"), ('{"a": 1}', '{"a": 2}')),
        **dict.fromkeys(("inet", "cidr"), ("192.0.2.1", "2001:db8::1")),
        "boolean": TRUTHS,
        "uuid": IDS,
        "bit(2)": ("10", "11"),
        "time": ("09:00", "17:30"),
        "interval": ("1 day", "2 months"),
        "integer[]": ("{1}", "{2,3}"),
        "int4range": ("[1,2)", "[2,9)"),
        "point": ("(1.5,2.5)", "(3.5,4.5)"),
        "macaddr": ("00:00:5e:00:53:01", "00:00:5e:00:53:02"),
    },
    "spark": {
        **dict.fromkeys(("TINYINT", "SMALLINT", "INT", "BIGINT"), NUMBERS),
        **dict.fromkeys(("FLOAT", "DOUBLE", "DECIMAL(9, 2)"), FRACTIONS),
        **dict.fromkeys(("STRING", "VARCHAR(20)", "CHAR(20)"), WORDS),
        "BOOLEAN": TRUTHS,
    },
}
DATES = dict.fromkeys(("DATE", "TIMESTAMP"), ("2024-01-31", "2024-06-30"))


def exported(engine, folder):
    """The table `typed`, as the engine itself writes it to CSV."""
    path = folder / "typed.csv"
    if engine.dialect == "duckdb":
        engine.run(f"COPY typed TO '{path}'")
    elif engine.dialect == "postgres":
        with engine.connection.cursor().copy("COPY typed TO STDOUT (FORMAT csv, HEADER)") as copy:
            path.write_bytes(b"".join(copy))
    elif engine.dialect == "spark":
        engine.connection.table("typed").coalesce(1).write.csv(str(folder / "parts"), header=True)
        (path,) = (folder / "parts").glob("*.csv")
    else:
        names, rows = engine.run("SELECT * FROM typed")
        pl.DataFrame(rows, names, orient="row").write_csv(path)
    return path


def actions_by_sql(engine, rule, table):
    names, rows = engine.run(rule.to_sql(engine.dialect, table=table))
    return [action for _, action in sorted((row[names.index("n")], row[names.index("action")]) for row in rows)]


def test_every_column_type(engine, tmp_path):
    """Each column tells a little of the class, so a column that is misread moves many actions."""
    types = TYPES[engine.dialect] | ({} if engine.dialect == "sqlite" else DATES)
    random = np.random.default_rng(0)
    is_bad = random.random(600) < 0.4
    texts = {
        f"c{at}": pl.Series(values)
        .gather((random.random(600) < 0.35 + 0.25 * is_bad).astype(int))
        .scatter(range(at, 600, 41), None)
        for at, values in enumerate(types.values())
    }
    engine.load("texts", pl.DataFrame({"n": range(600), **texts, "outcome": np.where(is_bad, "bad", "good")}))
    casts = ", ".join(f"CAST({name} AS {kind}) AS {name}" for name, kind in zip(texts, types, strict=True))
    engine.run("DROP VIEW IF EXISTS typed" if engine.dialect == "spark" else "DROP TABLE IF EXISTS typed")
    kind = "TEMPORARY VIEW" if engine.dialect == "spark" else "TABLE"
    engine.run(f"CREATE {kind} typed AS SELECT n, {casts}, outcome FROM texts")
    path = exported(engine, tmp_path)
    rule = gw.fit(path, truth="outcome", gains=loan_gains(), model="naive", ignore="n", folds=0)
    assert len(rule.columns) == len(TYPES[engine.dialect])
    order = np.argsort(gw.read_cases(path)["n"].to_numpy())
    assert actions_by_sql(engine, rule, "typed") == rule.decide(path).action.gather(order).to_list()


@pytest.mark.parametrize("words", [("t", "f"), ("yes", "no"), ("Y", "N")])
def test_words_for_yes_and_no_meet_a_boolean_column(engine, words):
    cases = loans(800).drop("risk").with_row_index("n").with_columns(bankrupt=pl.col("amount") < 1000)
    written = cases.with_columns(
        pl.when(pl.col(name)).then(pl.lit(words[0])).otherwise(pl.lit(words[1])).alias(name)
        for name in ("owner", "bankrupt")
    )
    overrides = {
        "always": f"decline if bankrupt == '{words[0]}'",
        "never": f"approve if owner == '{words[1]}' and debt > -1",
    }
    rule = gw.fit(written, truth="outcome", gains=loan_gains(), model="additive", ignore="n", **overrides)
    wanted = rule.decide(written).action.to_list()
    engine.load("flags", cases)
    assert actions_by_sql(engine, rule, "flags") == rule.decide(cases).action.to_list() == wanted


def test_one_category_in_any_spelling(engine):
    spellings = {
        "Türkiye": ["TÜRKİYE", "TÜRKİYE".lower(), "Tür\u200bkiye"],
        "New York": ["New  York", "\u200b new\u00a0 york", "NEW \u200b YORK\ufeff"],
        "Diyarbak\u0131r": ["DİYARBAKIR"],
        "Gießen": ["GIESSEN"],
        "\u0391\u03c1\u03b3\u03bf\u03c2": ["\u0391\u03a1\u0393\u039f\u03a3"],
    }
    others = ["NewYork", "York", "Turkiye"]
    places = [*(text for texts in spellings.values() for text in texts), *others]
    cases = pl.DataFrame({"n": range(len(places)), "place": places, "p": 0.01})
    always = f"decline if place in ({', '.join(f'{chr(39)}{name}{chr(39)}' for name in spellings)})"
    wanted = ["decline"] * (len(places) - len(others)) + ["approve"] * len(others)
    assert (
        gw.decide({"bad": cases["p"]}, loan_gains(), cases=cases, always=always, accept="spelling").action.to_list()
        == wanted
    )
    engine.load("places", cases)
    names, rows = engine.run(gw.to_sql({"bad": "p"}, loan_gains(), engine.dialect, table="places", always=always))
    assert [row[names.index("action")] for row in sorted(rows)] == wanted


def test_whole_numbers_past_a_floats_digits_as_text(engine):
    gains = gw.Gains({"good": {"approve": "amount", "decline": 0}, "bad": {"approve": "-amount", "decline": 0}})
    engine.load("long", pl.DataFrame({"amount": ["9007199254740993", "12345678901234567891"], "p": 0.1}))
    assert [row[-1] for row in engine.run(gw.to_sql({"bad": "p"}, gains, engine.dialect, table="long"))[1]] == [
        "approve"
    ] * 2


@pytest.mark.parametrize(
    ("dialect", "names"), [("postgres", ["é" * 32 + "a", "é" * 32 + "b"]), ("duckdb", ["Debt", "debt"])]
)
def test_names_that_an_engine_cannot_tell_apart_are_refused(dialect, names):
    cases = loans().select("outcome", **dict(zip(names, ["debt", "amount"], strict=True)))
    rule = gw.fit(cases, truth="outcome", gains=loan_gains(), model="naive")
    with pytest.raises(gw.InputError, match="for one column"):
        rule.to_sql(dialect, table="cases")
