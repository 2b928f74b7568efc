"""Imports run one way, and class hierarchies stay shallow."""

import ast
import graphlib
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

from conftest import ESTIMATORS

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "fasttree"

# A package may import only from those before it, even inside a function.
LAYERS = [
    *("_core", "_version", "_errors", "_pickling", "_cgroups", "_threads", "_memory", "_progress"),
    *("_data", "metrics", "_parameters", "_tree", "_fit_data", "_model", "_recall", "_files"),
    *("_importing", "_export", "_rules", "_evaluation", "_explain", "_plots"),
    *("_estimators", "backend", "plots", "audit", "distributed", "mlflow"),
    *("__init__", "_cli", "__main__"),
]
# The exception, as (importer, imported). A result's `plot` method draws it.
DEFERRED_IMPORTS = {("_evaluation", "_plots")}
CORE_LAYERS = [
    *("base", "data", "tree", "split", "grow", "multiway", "lookahead", "boosting", "predict"),
    *("ensemble", "metrics", "prune", "shap", "rules", "recall", "distributed"),
]
MAX_CLASSES_IN_HIERARCHY = 6


def module_of(path):
    return path.relative_to(PACKAGE).with_suffix("").parts


def resolve(importer, source, names):
    """The modules of fasttree that `from source import names` reaches."""
    parts = source.lstrip(".").split(".") if source.strip(".") else []
    if level := len(source) - len(source.lstrip(".")):
        base = (*importer[:-level], *parts)
    elif parts[0] == "fasttree":
        base = tuple(parts[1:])
    else:
        return set()
    modules = set()
    for name in names:
        candidates = (*base, name), (*base, name, "__init__"), base, (*base, "__init__")
        modules.add(next(module for module in candidates if module in all_modules()))
    return modules


@cache
def all_modules():
    paths = (path for path in PACKAGE.rglob("*") if path.suffix in (".py", ".pyx", ".pxd"))
    return {module_of(path) for path in paths if path.parent.name != "include"}


def walk_imports(node, is_deferred=False):
    """Yield each import that can run, and whether it waits for a function to be called."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ImportFrom):
            source = "." * child.level + (child.module or "")
            yield source, [alias.name for alias in child.names], is_deferred
        elif isinstance(child, ast.Import):
            yield from ((alias.name, [""], is_deferred) for alias in child.names)
        elif not (isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"):
            yield from walk_imports(child, is_deferred or isinstance(child, ast.FunctionDef))


@cache
def python_imports():
    """(importer, imported, is deferred) for the modules in Python."""
    return {
        (module_of(path), imported, is_deferred)
        for path in PACKAGE.rglob("*.py")
        for source, names, is_deferred in walk_imports(ast.parse(path.read_bytes()))
        for imported in resolve(module_of(path), source, names)
    }


def core_imports():
    """(importer, imported) for the modules in Cython."""
    pattern = re.compile(r"^\s*(?:from ([\w.]+) c?import \(?\s*(\w+)|c?import ([\w.]+))", re.M)
    for path in [*PACKAGE.glob("_core/*/*.pyx"), *PACKAGE.glob("_core/*/*.pxd")]:
        for source, name, whole in pattern.findall(path.read_text(encoding="utf-8")):
            for imported in resolve(module_of(path), source or whole, [name]):
                yield module_of(path), imported


def test_every_package_has_a_layer():
    assert {module[0] for module in all_modules()} == set(LAYERS)
    packages = {path.parent.name for path in PACKAGE.glob("_core/*/__init__.py")}
    assert packages == set(CORE_LAYERS)


def test_packages_import_only_from_lower_layers():
    upward = {
        (importer, imported)
        for importer, imported, is_deferred in python_imports()
        if LAYERS.index(imported[0]) > LAYERS.index(importer[0])
        and not (is_deferred and (importer[0], imported[0]) in DEFERRED_IMPORTS)
    }
    assert upward == set()


def test_files_form_no_import_cycle():
    graph = {}
    for importer, imported, _ in python_imports():
        graph.setdefault(importer, set()).add(imported)
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) >= len(graph)


@pytest.mark.parametrize("package", ["_model", "_files", "_export", "_explain"])
def test_a_consumer_of_models_imports_no_estimator(package):
    """Not even for a type annotation."""
    for path in (PACKAGE / package).rglob("*.py"):
        imports = (n for n in ast.walk(ast.parse(path.read_bytes())) if type(n) is ast.ImportFrom)
        assert not [node.module for node in imports if "_estimators" in (node.module or "")], path


def test_the_backend_imports_no_estimator_class():
    """It shares the tree builder and boosting's set-up, which are beside the estimators."""
    program = """
import sys, fasttree as ft
table = ft.backend.Table([[1], [2]])
ft.backend.Predictor(table.grow_from_gradients([1, -1]), table).predict([[1]])
assert "fasttree._estimators.base" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_core_imports_only_from_its_own_lower_layers():
    imports = set(core_imports())
    assert {imported[0] for _, imported in imports} == {"_core"}
    layer = {name: index for index, name in enumerate(CORE_LAYERS)}
    in_packages = [pair for pair in imports if pair[0][1] in layer]
    assert [(a, b) for a, b in in_packages if layer[b[1]] > layer[a[1]]] == []


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_an_estimator_has_a_shallow_hierarchy(cls):
    assert len(cls.__mro__[:-1]) <= MAX_CLASSES_IN_HIERARCHY
