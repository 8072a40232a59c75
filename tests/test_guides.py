"""Every command and every line of Python in the README and the docs runs, a page at a time, in an empty folder.

GAINWISE_TEST_ENV names another environment to run them in; `make test-wheel` gives one that has only the wheel.
"""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from manual import reference
from tests import pages
from tests.support import ROOT, need

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
WITH_CURL = ("service", "fraud")
OTHER_ENV = os.environ.get("GAINWISE_TEST_ENV")
PYTHON = Path(OTHER_ENV, "bin", "python") if OTHER_ENV else Path(sys.executable)


@pytest.fixture
def python(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{PYTHON.parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("GAINWISE_TOKEN", raising=False)

    def call(*arguments):
        return subprocess.run([PYTHON, "-P", *arguments], capture_output=True, text=True, check=False)

    if OTHER_ENV:
        monkeypatch.delenv("PYTHONPATH", raising=False)
        found = call("-c", "import gainwise; print(gainwise.__file__)").stdout
        assert Path(found).resolve().is_relative_to(Path(OTHER_ENV).resolve())
    return call


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.stem, marks=[pytest.mark.engine] if page.stem in WITH_CURL else [])
        for page in PAGES
        # deployment/test_spark_submit.py runs the page on Spark.
        if pages.blocks(page) and page.stem not in ("spark", "mlflow")
    ],
)
def test_the_examples_run(page, python):
    if page.stem in WITH_CURL:
        need(shutil.which("curl"), "curl")
    ran = python(pages.__file__, page, *["--write"] * ("GAINWISE_WRITE_OUTPUTS" in os.environ))
    assert ran.returncode == 0, ran.stderr[-4000:]


@pytest.mark.engine
def test_the_mlflow_recipe_decides_as_the_rule_does(python, monkeypatch):
    if OTHER_ENV:
        pytest.skip("the wheel's environment has no MLflow")
    need(find_spec("mlflow"), "MLflow")
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    (_, commands), (_, code) = pages.blocks(ROOT / "docs" / "mlflow.md")
    subprocess.run(["bash", "-ec", pages.script(commands)], check=True, capture_output=True)
    code += 'import gainwise as gw; wanted = gw.load("claims/rule.json").decide("claims/new.csv").action.to_list()\n'
    ran = python("-c", code + 'assert model.predict(pd.read_csv("claims/new.csv"))["action"].tolist() == wanted')
    assert ran.returncode == 0, ran.stderr[-4000:]


@pytest.mark.parametrize("block", ["sh\ncat absent.csv | cat\ntest 1", "python\nimport warnings; warnings.warn('old')"])
def test_a_broken_example_fails(block, python, tmp_path):
    (tmp_path / "page.md").write_text(f"```{block}\n```\n")
    assert re.search("absent.csv: No such|UserWarning", (ran := python(pages.__file__, "page.md")).stderr)
    assert ran.returncode == 1


@pytest.mark.parametrize(("shown", "status"), [("earns 101", 0), ("earns 120", 1), ("costs 100", 1)])
def test_output_that_is_out_of_date_fails(shown, status, python, tmp_path):
    (tmp_path / "page.md").write_text(f"```python\nprint('earns 100')\n```\n\n```output\n{shown}\n```\n")
    assert python(pages.__file__, "page.md").returncode == status


def test_the_reference_is_what_the_options_and_docstrings_say():
    for path, text in reference.pages().items():
        assert path.read_text("utf-8") == text, "Run: make docs"


def test_an_example_cannot_change_the_machine():
    assert pages.script("pip install .\nmake demo\ncat 'a;b'  # c; d\n") == "cat 'a;b'  # c; d"
    for code in (
        "nft -f bans.nft",
        "cat bans.nft | nft -f -",
        "python -m pip install .",
        "curl http://127.0.0.1:8000/",
    ):
        with pytest.raises(ValueError, match=r"does not run|must start it"):
            pages.script(code)


def test_no_block_escapes_under_another_language():
    fences = [fence for page in PAGES for fence in re.findall(r"^ *```.*", page.read_text("utf-8"), re.MULTILINE)]
    assert set(fences[::2]) <= {"```sh", "```python", "```text", "```json", "```output"}


def anchors(page):
    headings = re.findall(r"^#+ (.*)", pages.BLOCK.sub("", page.read_text("utf-8")), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere():
    links = [
        (page.name, page.parent / (path or page.name), anchor)
        for page in PAGES
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    ]
    assert [link for link in links if not link[1].exists() or (link[2] and link[2] not in anchors(link[1]))] == []
    assert set(PAGES[1:]) - {target.resolve() for _, target, _ in links} == set()
