"""The package's imports follow the table of layers in docs/architecture.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "fasttree"


def read_layers():
    """Each package's place in the table, and the later ones that its functions may call."""
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    places, forwards = {}, {}
    for row in re.findall(r"^\| `.*", page.split("\n## ")[1], re.MULTILINE):
        names, _, later = (re.findall(r"`(\w+)`", cell) for cell in row.split("|")[1:4])
        for name in names:
            places[name], forwards[name] = len(places), set(later)
    return places, forwards


def imports_in(node, is_deferred=False):
    """Each import, and whether it waits for a call or is only for a type checker."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import | ast.ImportFrom):
            yield child, is_deferred
        is_typing = isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"
        yield from imports_in(child, is_deferred or is_typing or isinstance(child, ast.FunctionDef))


def packages_named(statement, path):
    """Those of fasttree that an import in this file reaches."""
    prefix = []
    if isinstance(statement, ast.ImportFrom):
        prefix += path.relative_to(ROOT).parts[: -statement.level]  # none, if it is absolute
        prefix += [statement.module] if statement.module else []
    dotted = (".".join([*prefix, alias.name]).split(".") for alias in statement.names)
    return {(*parts, "__init__")[1] for parts in dotted if parts[0] == "fasttree"}


def test_every_package_has_a_layer():
    found = {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")}
    assert {name.removesuffix(".py") for name in found} == read_layers()[0].keys()


def test_imports_run_one_way():
    places, forwards = read_layers()
    against = set()
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for statement, is_deferred in imports_in(ast.parse(path.read_bytes())):
            against |= {
                (own, other, is_deferred)
                for other in packages_named(statement, path)
                if places.get(other, places["__init__"]) > places[own]
            }
    assert against == {(own, other, True) for own in forwards for other in forwards[own]}


def test_the_core_imports_no_other_layer():
    core = PACKAGE / "_core"
    for path in [*core.rglob("*.pyx"), *core.rglob("*.pxd")]:
        outside = rf"fasttree\b(?!\._core)|\.{{{len(path.relative_to(core).parts) + 1}}}"
        source = path.read_text(encoding="utf-8")
        assert not re.search(rf"^\s*(from|c?import) ({outside})", source, re.MULTILINE), path
