"""A model from the command applies its missing-value markers wherever it predicts."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fasttree as ft
from helpers.commands import refusal, succeed, write
from helpers.engines import Typed, start

# Each column is missing in its own four rows, and the target says which column that is.
COLUMNS = {
    "real": ("double", [-1000.5, 2.5], -999.0),
    "wide": ("integer", [-(2**60), -(2**60) - 1, 2**60], -999),
    "code": ("integer", [1, 2], -999),
    "ratio": ("double", [0.5, 1.5], -999.0),
    "town": ("text", ["Ely", "Rye"], " it's ? "),
    "home": ("text", ["own", "rent"], "NA"),
}
Y = np.arange(60) // 4 * (np.arange(60) < 28)
MARKERS = "--missing=-999", "--missing=it's ?"


def rows():
    table = {}
    for number, (name, (kind, values, marker)) in enumerate(COLUMNS.items(), 1):
        known = np.resize(np.array(values, object), 60)
        table[name] = Typed(kind, np.where(number == Y, np.array(marker, object), known))
    return table


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file = write(rows() | {"y": Y})
    options = "--categorical=code", "--task=classification", "--set=ccp_alpha=0", "--folds=0"
    succeed("fit", file, "-ty", *MARKERS, *options, "--save=model.ftree")
    return ft.load("model.ftree")


def test_markers_apply_to_every_input_form(model):
    frame = pd.DataFrame(rows())
    model.save("again.ftree")
    for each in model, ft.load("again.ftree"), pickle.loads(pickle.dumps(model)):
        for X in frame, frame.astype(str), frame.astype("category"), frame.to_numpy():
            assert each.predict(X).tolist() == Y.tolist()
    assert [model.predict(row)[0] for row in frame.to_dict("records")] == Y.tolist()
    assert [model.predict(row)[0] for _, row in frame.iterrows()] == Y.tolist()
    assert succeed("predict", "again.ftree", "table.csv").rows[1:] == [[str(y)] for y in Y]


@pytest.mark.parametrize("name", ["sqlite", "duckdb", "postgresql", "onnx"])
def test_exports_apply_the_markers(model, name):
    with start(name) as engine:
        options = {"integers": ["wide"]} if name == "onnx" else {}
        assert engine.run(model, rows(), **options).predictions == Y.tolist()


def test_markers_apply_to_a_numeric_array(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x, y = [-1000.5, -999, 2.5] * 9, [0, 1, 0] * 9
    succeed("fit", write({"x": x, "y": y}), "-ty", *MARKERS, "--save=model.ftree")
    model, X = ft.load("model.ftree"), np.array(x)[:, None]
    for form in X, X.astype(np.float32), pd.DataFrame({"x": x}):
        assert model.predict(form).tolist() == y
    with pytest.raises(ValueError, match="X is sparse, but the model treats -999 as missing"):
        model.predict(sparse.csr_array(X))
    assert model.fit(X, [0, 1, 2] * 9).predict([[-999]]) == [1]  # a new fit has no markers


def test_false_does_not_match_a_marker_of_zero(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"x": pd.array([True, False, None] * 9), "y": [*"abc"] * 9})
    frame.to_parquet("table.parquet")
    succeed("fit", "table.parquet", "-ty", "--missing=0", "--save=model.ftree")
    assert ft.load("model.ftree").score(frame[["x"]], frame["y"]) == 1


@pytest.mark.parametrize("metadata", ['{"target": "y", "missing": [1]}', '{"target": "y"}', "["])
def test_damaged_markers_are_refused(tmp_path, metadata):
    ft.DecisionTreeClassifier().fit([[0], [1]], [0, 1]).save(path := tmp_path / "model.ftree")
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("command.json", metadata)
    with pytest.raises(ft.ModelFileError):
        ft.load(path)
    assert "cannot load" in refusal("show", path)
