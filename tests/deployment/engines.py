"""Four SQL engines behind one interface: `load` a frame as a table, and `run` a query for its names and rows."""

import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

import polars as pl
import pytest

from tests.support import need

# PySpark's own warning on every use of Arrow; nothing here hands it a pandas frame.
PYSPARK_ON_PANDAS = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas:FutureWarning")


class Engine:
    def __init__(self, dialect, connection, folder):
        self.dialect, self.connection, self.folder = dialect, connection, folder

    def quote(self, name):
        return '"' + name.replace('"', '""') + '"'

    def run(self, sql):
        cursor = self.connection.execute(sql)
        return ([column[0] for column in cursor.description], cursor.fetchall()) if cursor.description else ([], [])

    def _parquet(self, frame):
        path = self.folder / f"{len(list(self.folder.iterdir()))}.parquet"
        frame.write_parquet(path)
        return path


class Sqlite(Engine):
    def load(self, name, frame):
        self.run(f"DROP TABLE IF EXISTS {self.quote(name)}")
        self.run(f"CREATE TABLE {self.quote(name)} ({', '.join(map(self.quote, frame.columns))})")
        # It has neither type, so they arrive as they would from a file.
        rows = frame.with_columns(pl.col(pl.Decimal, pl.Float32).cast(pl.String).cast(pl.Float64)).rows()
        self.connection.executemany(f"INSERT INTO {self.quote(name)} VALUES ({', '.join('?' * frame.width)})", rows)


class DuckDb(Engine):
    def load(self, name, frame):
        self.run(f"CREATE OR REPLACE TABLE {self.quote(name)} AS FROM '{self._parquet(frame)}'")


class Postgres(Engine):
    def load(self, name, frame):
        types = {pl.Float64: "float8", pl.Float32: "real", pl.Boolean: "bool", pl.String: "text", pl.Decimal: "numeric"}
        columns = (
            f"{self.quote(column)} {types.get(kind.base_type(), 'int8')}" for column, kind in frame.schema.items()
        )
        self.run(f"DROP TABLE IF EXISTS {self.quote(name)}")
        self.run(f"CREATE TABLE {self.quote(name)} ({', '.join(columns)})")
        with self.connection.cursor().copy(f"COPY {self.quote(name)} FROM STDIN") as copy:
            for row in frame.iter_rows():
                copy.write_row(row)


class Spark(Engine):
    def quote(self, name):
        return "`" + name.replace("`", "``") + "`"

    def frame(self, frame):
        return self.connection.read.parquet(str(self._parquet(frame)))

    def load(self, name, frame):
        self.frame(frame).createOrReplaceTempView(self.quote(name))

    def run(self, sql):
        result = self.connection.sql(sql)
        return result.columns, [tuple(row) for row in result.collect()]


@contextmanager
def sqlite_connection():
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        yield connection


@contextmanager
def postgres_connection():
    """A throwaway server on a free loopback port, with its default settings."""
    need(find_spec("psycopg"), "psycopg")
    import psycopg

    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    programs = Path(need(found, "PostgreSQL's initdb")).resolve().parent
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            subprocess.run([programs / program, "-D", "data", *arguments], cwd=folder, user=user, check=True)

        call("initdb", "--no-sync", "--auth=trust", "--username=tests", "--encoding=UTF8", "--locale=C")
        settings = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off"
        call("pg_ctl", "start", "--wait", "--log=log", "-o", settings)
        try:
            with psycopg.connect(host="127.0.0.1", port=port, user="tests", dbname="postgres", autocommit=True) as own:
                yield own
        finally:
            call("pg_ctl", "stop", "--wait", "--mode=immediate")


def local_cluster(folder):
    """The variables and settings for two executors in processes of their own, on loopback."""
    need(find_spec("pyspark") and shutil.which("java"), "pyspark and Java")
    import pyspark

    # The cluster writes its logs under SPARK_HOME, which must not be the installed package.
    home = folder / "home"
    home.mkdir()
    for part in ("bin", "jars", "python"):
        (home / part).symlink_to(Path(pyspark.__file__).parent / part)
    return {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_HOME": str(home), "SPARK_SCALA_VERSION": "2.13"}, {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "3",
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.local.dir": str(folder),
        # These machines live for a minute, which the optimising compiler would not repay.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
    }


@contextmanager
def spark_session(folder):
    """On a local cluster, so that everything must really be shipped and merged."""
    variables, settings = local_cluster(folder)
    settings["spark.master"] = os.environ.get("GAINWISE_TEST_SPARK", settings["spark.master"])
    from pyspark.sql import SparkSession

    with pytest.MonkeyPatch.context() as patch:
        for name, value in (variables | {"PYSPARK_PYTHON": sys.executable}).items():
            patch.setenv(name, value)
        session = SparkSession.builder.config(map=settings).getOrCreate()
        try:
            yield session
        finally:
            session.stop()


def run_onnx(rule, cases, folder, **options):
    """The outputs by name, under onnxruntime."""
    import onnx
    import onnxruntime

    rule.to_onnx(path := folder / "rule.onnx", **options)
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    feeds = {}
    for wanted in session.get_inputs():
        column = cases[wanted.name]
        if wanted.type == "tensor(string)":
            feeds[wanted.name] = column.cast(pl.String).fill_null("").to_numpy()
        else:
            # A number input takes only doubles, so the caller is the one who reads numbers that are stored as text.
            text = column.cast(pl.String).str.strip_chars().str.to_lowercase()
            text = text.replace(
                dict.fromkeys(("true", "t", "yes", "y"), "1") | dict.fromkeys(("false", "f", "no", "n"), "0")
            )
            feeds[wanted.name] = text.cast(pl.Float64, strict=False).to_numpy()
    return dict(zip((x.name for x in session.get_outputs()), session.run(None, feeds), strict=True))
