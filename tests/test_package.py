"""The package explains itself, and everything that it shows to users runs."""

import ast
import doctest
import importlib
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fasttree as ft

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_python(*arguments, cwd):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)


def test_an_unbuilt_source_tree_says_how_to_build_it(tmp_path):
    compiled = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(ROOT / "fasttree", tmp_path / "fasttree", ignore=compiled)
    # Without site-packages, so that an editable install cannot supply the missing modules.
    result = run_python("-S", "-E", "-c", "import fasttree", cwd=tmp_path)
    assert re.match(r"ImportError: .*not been built.*pip install", result.stderr.splitlines()[-1])


def test_type_checkers_see_the_public_names():
    statements = ast.parse(Path(ft.__file__).read_bytes()).body[-1].body  # under TYPE_CHECKING
    typed = {alias.asname: "." + (s.module or "") for s in statements for alias in s.names}
    assert typed == ft._MODULE_OF_NAME | dict.fromkeys(ft._SUBMODULES, ".")


def test_docstring_examples_hold():
    modules = pkgutil.walk_packages(ft.__path__, "fasttree.")
    results = [doctest.testmod(importlib.import_module(module.name)) for module in modules]
    # A class that names its public module is not found in the one that defines it.
    classes = [cls for name in ft.__all__ if isinstance(cls := getattr(ft, name), type)]
    examples = [each for cls in classes for each in doctest.DocTestFinder().find(cls, module=False)]
    results += map(doctest.DocTestRunner().run, examples)
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0


@pytest.mark.parametrize(
    "page", [page for page in PAGES if b"```python" in page.read_bytes()], ids=lambda p: p.name
)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in PYTHON_BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # so that errors give the page's line
        exec(compile(padding + block[1], page, "exec"), namespace)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda p: p.name)
def test_an_example_runs(script, tmp_path):
    result = run_python("-W", "error", script, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert result.stdout
