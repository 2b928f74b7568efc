"""Damaged and oversized input is refused, with no crash, hang or huge allocation."""

import json
import os
import re
import shutil
import struct
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fasttree as ft
from families import FAMILIES, problem
from fasttree._data import targets
from fasttree._data.features import categories
from fasttree._data.inputs import sources
from fasttree._estimators.boosting import params
from fasttree._files import contents
from fasttree._parameters import MAX_TREES
from fasttree._tree import layout

ROOT = Path(__file__).parents[2]
X, Y = problem(200)

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


@pytest.fixture
def model():
    return FAMILIES["cart"]().fit(X, Y)


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.ftree")
    return tmp_path / "model.ftree"


def fuzz(folder, *arguments):
    command = [sys.executable, folder / "fuzz.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=600)


@posix_only
def test_fuzzing_finds_nothing():
    result = fuzz(ROOT / "tools", "300")
    assert result.returncode == 0, result.stderr
    counts = re.findall(r"(\d+)  \w+: (\w+)", result.stdout)
    assert sum(int(count) for count, _ in counts) == 300
    assert {outcome for _, outcome in counts} == {"works", "refused"}


@posix_only
def test_the_fuzzer_names_each_seed_that_fails_or_kills_it(tmp_path):
    shutil.copy(ROOT / "tools/fuzz.py", tmp_path)
    (tmp_path / "fuzzing").mkdir()
    (tmp_path / "fuzzing/models.py").write_text("build_corpus = str")
    (tmp_path / "fuzzing/cases.py").write_text(
        "import os\ndef run(seed, *_): return os._exit(9) if seed == 11 else 0 // (seed - 13)"
    )
    result = fuzz(tmp_path, "5", "--first=10")
    assert result.returncode == 1
    assert re.findall(r"^seed (\d+)", result.stderr, re.MULTILINE) == ["11", "13"]
    assert result.stdout.split() == ["3", "0", "2", "FAILED"]


def rewrite(path, header=(), members=()):
    with zipfile.ZipFile(path) as archive:
        old = {name: archive.read(name) for name in archive.namelist()}
    old["model.json"] = json.dumps(json.loads(old["model.json"]) | dict(header))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in (old | dict(members)).items():
            archive.writestr(name, data)


def assert_refused_cheaply(path, cause):
    tracemalloc.start()
    try:
        with pytest.raises(ft.ModelFileError, match=cause):
            ft.load(path)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ({"classes": {"array": ["U", ["a" * 5000] + [""] * 5000]}}, "array of dtype"),
        ({"classes": {"array": ["<U9000000", {"tuple": ["a"] * 9}]}}, "dtype and a list"),
        ({"classes": {"array": ["<M8", [1, 2, 3, 4]]}}, "array of dtype"),
        ({"classes": {"fraction": [{"decimal": "1e99999999"}, 1]}}, "as an integer"),
        ({"arrays": {"extra": ["f8", ["a", 10**8]]}}, "as an integer"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_short_header_cannot_ask_for_much(header, cause, path):
    rewrite(path, header)
    assert_refused_cheaply(path, cause)


def test_a_member_that_is_too_long_is_not_expanded(path):
    rewrite(path, members={"trees/kind": bytes(5_000_000)})
    assert_refused_cheaply(path, "length that its header gives")


def test_a_member_cannot_claim_more_than_the_file_holds(path):
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 20, 2**30)  # its compressed size
    path.write_bytes(data)
    assert_refused_cheaply(path, "more bytes than it has")


def test_labels_that_are_mostly_padding_are_loaded_as_objects(path):
    names = [{"scalar": ["<U100000000", [name]]} for name in "vwxyz"]
    rewrite(path, {"classes": {"array": ["<U80000000", list("abcd")]}, "names": names})
    model = ft.load(path)
    assert_array_equal(model.classes_, np.array(list("abcd"), object), strict=True)
    assert model.feature_names_in_.tolist() == list("vwxyz")


def stump(n_features=5, n_values=4, column=2, category=0):
    arrays = ft.DecisionTreeRegressor().fit({"x": ["a", "a", "b", "b"]}, [0, 0, 1, 1]).tree_.arrays
    arrays |= {"feature": [column, -1, -1], "categories": arrays["categories"] + category}
    return ft.Tree(arrays, n_features, n_values)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"n_features": 10**6, "column": 10**6 - 1}, "must have 5 features and 4 values"),
        ({"n_values": 5}, "must have 5 features and 4 values"),
        ({"column": 0}, "does not match the type of its column"),
        ({"category": 2**31 - 3}, "category that its column lacks"),
    ],
)
def test_an_assigned_tree_must_match_the_model(changes, cause, model):
    model.tree_ = valid = stump()
    with pytest.raises(ValueError, match=cause):
        model.tree_ = stump(**changes)
    assert model.tree_ is valid


def test_only_a_tree_can_be_assigned_and_only_to_a_fitted_model(model):
    with pytest.raises(TypeError, match=r"must be a fasttree\.Tree"):
        model.tree_ = model.tree_.arrays
    with pytest.raises(ft.NotFittedError):
        ft.DecisionTreeClassifier().tree_ = model.tree_


def huge(*shape):
    return np.broadcast_to(np.uint8(0), shape)


OVER_A_LIMIT = {
    "rows": (lambda: FAMILIES["boosting"]().fit(huge(10**9 + 1, 5), Y), "1,000,000,000"),
    "columns": (lambda: FAMILIES["recall tree"]().fit(huge(2, 10**8 + 1), Y), "100,000,000"),
    "outputs": (lambda: FAMILIES["forest"]().fit(X, huge(200, 10**7 + 1)), "10,000,000"),
    "trees": (lambda: ft.RandomForestClassifier(10**6 + 1).fit(X, Y), "n_estimators"),
    "votes": (lambda: ft.AdaBoostClassifier(n_estimators=10**6 + 1).fit(X, Y), "n_estimators"),
    "rounds": (lambda: FAMILIES["boosting"](n_estimators=10**6 + 1).fit(X, Y), "n_estimators"),
    "leaves": (lambda: FAMILIES["boosting"](max_leaf_nodes=16_385).fit(X, Y), "max_leaf_nodes"),
    "a tree's columns": (lambda: stump(n_features=10**8 + 1), "100,000,000"),
    "a tree's values": (lambda: stump(n_values=10**7 + 1), "10,000,000"),
    "nodes": (lambda: ft.Tree(stump().arrays | {"kind": huge(2**31)}, 5, 4), "2,147,483,647"),
}


@pytest.mark.parametrize(("call", "cause"), OVER_A_LIMIT.values(), ids=OVER_A_LIMIT)
def test_a_size_over_its_limit_is_refused(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


@pytest.mark.parametrize("family", ["cart", "c45", "bagging", "boosting", "recall tree"])
def test_too_many_classes_or_categories_are_refused(family, monkeypatch):
    """Lower limits stand in for ones that take gigabytes to reach."""
    monkeypatch.setattr(targets, "MAX_VALUES", 3)
    with pytest.raises(ValueError, match="y has 4 classes; the limit is 3"):
        FAMILIES[family]().fit(X, Y)
    monkeypatch.setattr(categories, "MAX_CATEGORIES", 10)
    with pytest.raises(ValueError, match=r"column 3 has \d+ categories; the limit is 10"):
        FAMILIES[family]().fit(X, Y % 2)


def test_more_nodes_than_a_file_holds_are_not_saved(model, path, monkeypatch):
    monkeypatch.setattr(contents, "MAX_NODES", 3)
    with pytest.raises(ValueError, match="a file holds 3"):
        model.save(path)


@pytest.mark.parametrize(
    ("row", "limit"),
    [
        ("Rows", sources.MAX_ROWS),
        ("Columns", sources.MAX_COLUMNS),
        ("Categories", categories.MAX_CATEGORIES),
        ("Classes", targets.MAX_VALUES),
        ("Nodes", layout.MAX_NODES),
        ("Trees", MAX_TREES),
        ("Rounds", params.MAX_ROUNDS),
        ("Leaves", params.MAX_LEAVES),
    ],
)
def test_the_manual_states_each_limit(row, limit):
    page = (ROOT / "docs/limits.md").read_text(encoding="utf-8")
    assert re.search(rf"^\| {row}[^|]*\| {limit:,} \|", page, re.MULTILINE)
