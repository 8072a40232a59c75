import json
import os
from dataclasses import dataclass

# Test processes already share the cores; numerical libraries' threads would only fight over them.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from gainwise._cli.app import run  # noqa: E402
from tests.deployment import engines  # noqa: E402

collect_ignore = ["decision/fuzz_language.py"]  # run by hand, with atheris

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capfd, tmp_path, monkeypatch):
    """Runs `gainwise ...` in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capfd.readouterr()
        status = run([str(argument) for argument in arguments])
        return Ran(status, *capfd.readouterr())

    return call


@pytest.fixture(scope="session")
def sqlite(tmp_path_factory):
    with engines.sqlite_connection() as connection:
        yield engines.Sqlite("sqlite", connection, tmp_path_factory.mktemp("sqlite"))


@pytest.fixture(scope="session")
def duckdb(tmp_path_factory):
    import duckdb

    with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
        yield engines.DuckDb("duckdb", connection, tmp_path_factory.mktemp("duckdb"))


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with engines.postgres_connection() as connection:
        yield engines.Postgres("postgres", connection, tmp_path_factory.mktemp("postgres"))


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    with engines.spark_session(tmp_path_factory.mktemp("spark")) as session:
        yield session


@pytest.fixture(scope="session")
def spark_sql(spark, tmp_path_factory):
    return engines.Spark("spark", spark, tmp_path_factory.mktemp("tables"))


@pytest.fixture(
    params=["sqlite", "duckdb", *(pytest.param(name, marks=pytest.mark.engine) for name in ("postgres", "spark_sql"))]
)
def engine(request):
    return request.getfixturevalue(request.param)
