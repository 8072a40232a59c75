import gc
import json
import os
from dataclasses import dataclass
from types import SimpleNamespace

# Test processes already share the cores; numerical libraries' threads would only fight over them.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")
os.environ.setdefault("MPLBACKEND", "Agg")

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

from gainwise._cli.app import run  # noqa: E402
from tests.deployment import engines  # noqa: E402

collect_ignore = ["decision/fuzz_language.py"]  # run by hand, with atheris

NO_PARAMETERS = SimpleNamespace(params={})
# These files use another file's fitted rules.
SHARES_WITH = {"test_reasons": "test_parity", "test_truth": "test_first_page"}

# At the default threshold, an eighth of the tests' time goes to searching the libraries' objects for cycles.
gc.set_threshold(100_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a process, and so its fitted rules. The tests on Spark share one cluster."""
    for item in items:
        names = [
            *getattr(item, "fixturenames", ()),
            *map(str, getattr(item, "callspec", NO_PARAMETERS).params.values()),
        ]
        # Each page of the manual runs in a process of its own anyway.
        group = item.name if item.path.stem == "test_guides" else SHARES_WITH.get(item.path.stem, item.path.stem)
        item.add_marker(pytest.mark.xdist_group("spark" if {"spark", "spark_sql"} & {*names} else group))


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


@pytest.fixture(autouse=True)
def few_dials(request, monkeypatch):
    """Each dial draws a chart, so only marked tests pay for all of them."""
    if not request.node.get_closest_marker("every_dial"):
        monkeypatch.setattr("gainwise._evaluation.what_if.MOST_CELLS", 1)
        monkeypatch.setattr("gainwise._evaluation.what_if.MOST_SHARES", 1)
