"""The .pyi stubs agree with the compiled modules.

Compiled functions carry no signatures, so their parameters are read from the .pyx sources.
"""

import ast
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
STUBS = sorted((ROOT / "fasttree" / "_core").rglob("*.pyi"))
DEFINITION = re.compile(
    r"^(?:cdef )?class (?P<cls>\w+)"
    r"|^(?P<indent>    )?(?:def|cpdef[^(:=\n]*?) (?P<name>\w+)"
    r"\((?P<parameters>[^\0]*?)\)[^():\n]*:(?=\s)",
    re.MULTILINE,
)


def read_signatures(source):
    """The parameters of each Python-visible function, by class and name. "=" marks a default."""
    signatures, cls = {}, None
    for match in DEFINITION.finditer(re.sub(r"#.*", "", source)):
        cls = match["cls"] or cls
        if match["name"]:
            text = re.sub(r"\[[^\]]*\]|\([^)]*\)|\s(not|or)\s+None", " ", match["parameters"])
            parts = [part.partition("=") for part in text.split(",") if part.strip()]
            parameters = [head.split()[-1] + equals for head, equals, _ in parts]
            signatures[cls if match["indent"] else None, match["name"]] = parameters
    return signatures


def stub_signature(function):
    arguments = function.args
    positional = [argument.arg for argument in (*arguments.posonlyargs, *arguments.args)]
    n_required = len(positional) - len(arguments.defaults)
    found = [name + "=" * (i >= n_required) for i, name in enumerate(positional)]
    if arguments.vararg or arguments.kwonlyargs:
        found.append("*" + getattr(arguments.vararg, "arg", ""))
    keywords = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    found += [argument.arg + "=" * (default is not None) for argument, default in keywords]
    return found + (["**" + arguments.kwarg.arg] if arguments.kwarg else [])


def find_mismatches(body, owner, cls, signatures):
    """Yield what the stub of a module or a class declares and the compiled `owner` lacks."""
    for node in body:
        if not isinstance(node, ast.AnnAssign | ast.FunctionDef | ast.ClassDef):
            continue
        name = node.target.id if isinstance(node, ast.AnnAssign) else node.name
        if isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) == "TypeAlias":
            continue
        if name.startswith("_") and not name.endswith("__"):  # a type that only the stub uses
            continue
        if not hasattr(owner, name):
            yield f"{cls or 'the module'} has no {name}"
        elif isinstance(node, ast.ClassDef):
            yield from find_mismatches(node.body, getattr(owner, name), name, signatures)
        elif isinstance(node, ast.FunctionDef):
            expected = signatures.get((cls, name))
            if name == "__init__":
                expected = expected or signatures.get((cls, "__cinit__"))
            if expected is not None and expected != stub_signature(node):
                yield f"{cls or ''}.{name} takes {expected}, not {stub_signature(node)}"


@pytest.mark.parametrize("stub", STUBS, ids=lambda path: f"{path.parent.name}.{path.stem}")
def test_a_stub_matches_its_module(stub):
    module = importlib.import_module(".".join(stub.relative_to(ROOT).with_suffix("").parts))
    signatures = read_signatures(stub.with_suffix(".pyx").read_text(encoding="utf-8"))
    assert list(find_mismatches(ast.parse(stub.read_bytes()).body, module, None, signatures)) == []


def test_a_wrong_name_or_parameter_is_found():
    source = "def dumps(const double[:, ::1] obj not None, *, int indent=2):\n    pass\n"
    stub = "def dumps(obj, *, indent): ...\ndef absent(): ...\n"
    module = importlib.import_module("json")
    assert list(find_mismatches(ast.parse(stub).body, module, None, read_signatures(source))) == [
        ".dumps takes ['obj', '*', 'indent='], not ['obj', '*', 'indent']",
        "the module has no absent",
    ]
