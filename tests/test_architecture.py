"""What docs/architecture.md says of the code, where import-linter cannot tell."""

import ast
import inspect
import re
from collections import Counter
from graphlib import TopologicalSorter
from importlib import import_module

from tests.support import ROOT

SOURCE = ROOT / "src"
TREES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text("utf-8")
    )
    for path in SOURCE.rglob("*.py")
}
HEAVY = {
    *("scipy", "lightgbm", "matplotlib", "jinja2", "rich", "fastexcel", "xlsxwriter", "ftfy"),
    *("pyspark", "pyarrow", "fastapi", "starlette", "uvicorn", "pyreadstat", "rdata", "onnx", "pandas"),
}


def imports(nodes):
    """Each imported module, with the name taken from it."""
    for node in nodes:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if isinstance(node, ast.Import):
                yield alias.name, None
            elif f"{node.module}.{alias.name}" in TREES:
                yield f"{node.module}.{alias.name}", None
            else:
                yield node.module, alias.name


def is_heavy(module):
    return module.split(".")[0] in HEAVY or (
        module in TREES and any(is_heavy(m) for m, _ in imports(TREES[module].body))
    )


def test_no_files_import_each_other():
    graph = {name: {module for module, _ in imports(ast.walk(tree))} & set(TREES) for name, tree in TREES.items()}
    assert len(list(TopologicalSorter(graph).static_order())) == len(TREES)


def test_a_function_imports_only_what_is_heavy():
    functions = [
        (name, node) for name, tree in TREES.items() for node in ast.walk(tree) if type(node) is ast.FunctionDef
    ]
    late = {(name, module) for name, function in functions for module, _ in imports(ast.walk(function))}
    assert late
    assert [(name, module) for name, module in late if not is_heavy(module)] == []


def test_no_class_name_is_defined_twice():
    names = Counter(node.name for tree in TREES.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_presentation_calls_no_function_that_computes():
    formatting = ("gainwise._base", "gainwise._report", "gainwise._core.rational")
    taken = {pair for name, tree in TREES.items() if name.startswith("gainwise._report") for pair in imports(tree.body)}
    lower = [(module, name) for module, name in taken if module in TREES and not module.startswith(formatting)]
    assert lower
    assert [
        name for module, name in lower if not name or inspect.isfunction(getattr(import_module(module), name))
    ] == []


def test_there_is_one_thread_pool():
    pools = [name for name, tree in TREES.items() if "concurrent.futures" in dict(imports(ast.walk(tree)))]
    assert pools == ["gainwise._base.threads"]


def test_no_librarys_warning_is_muted():
    """Only matplotlib's about a font that merely measures text, which the browser then draws in its own."""
    muting = [path.name for path in SOURCE.rglob("*.py") if re.search("filterwarnings|simplefilter", path.read_text())]
    assert muting == ["figures.py"]


def test_only_drawing_a_chart_loads_matplotlib():
    at_import = {module for tree in TREES.values() for module, _ in imports(tree.body)}
    assert "numpy" in at_import
    assert [module for module in at_import if module.startswith("matplotlib")] == []
