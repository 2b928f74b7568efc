"""Whatever another thread writes to the input, there is an error or a result, and never a crash."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import fasttree as ft
from fasttree._core.data.matrix import Matrix
from fasttree._data.schema import Schema
from fasttree._estimators.tree import builder

N = 600


def after_encoding(monkeypatch, write):
    """Stand in for another thread, at the moment from which a fit relies on what it has read."""
    encode = builder.encode

    def encode_and_write(*arguments):
        table = encode(*arguments)
        write()
        return table

    monkeypatch.setattr(builder, "encode", encode_and_write)


@pytest.fixture(params=[ft.DecisionTreeRegressor, ft.ExtraTreesRegressor, ft.C45Classifier])
def model(request):
    model = request.param()
    few = {"n_estimators": 2, "random_state": 0}
    return model.set_params(**{name: few[name] for name in few.keys() & model.get_params().keys()})


def problem():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N, 4)) * (rng.random((N, 4)) < 0.6)
    return X, (X[:, 0] > 0) + (X[:, 1] + rng.normal(size=N) > 0) * 1.0, rng.random(N) + 1


@pytest.mark.parametrize("written", ["y", "weights", "indices", "indptr", "codes"])
def test_a_fit_has_its_own_targets_weights_and_indices(monkeypatch, model, written):
    dense, y, weights = problem()
    X, codes = scipy.sparse.csc_array(dense), (dense[:, 0] * 2).astype(np.int8) % 5
    X.indptr, X.indices = X.indptr.astype(np.int64), X.indices.astype(np.int64)
    if written == "indices":
        X = scipy.sparse.csc_array(dense)
    arrays = {"y": y, "weights": weights, "indices": X.indices, "indptr": X.indptr, "codes": codes}
    if written == "codes":
        X = pd.DataFrame({"a": pd.Categorical.from_codes(codes, list("abcde"))}, copy=False)
        assert np.shares_memory(X["a"].array.codes, codes)
    untouched = X.copy()
    expected = model.fit(X, y, weights).predict(untouched)
    after_encoding(monkeypatch, lambda: arrays[written].fill(0))
    assert_array_equal(model.fit(X, y, weights).predict(untouched), expected)
    assert not arrays[written].any()


@pytest.mark.parametrize(
    "change", [np.negative, np.zeros_like, np.flipud, lambda X: np.where(X > 1, np.nan, X)]
)
@pytest.mark.parametrize("cls", [ft.DecisionTreeClassifier, ft.C45Classifier, ft.ID3Classifier])
def test_numbers_that_change_once_they_are_encoded_give_a_valid_tree(
    monkeypatch, tmp_path, cls, change
):
    X, y, _ = problem()
    X[::7] = np.nan
    after_encoding(monkeypatch, lambda: np.copyto(X, change(X)))
    model = cls(max_depth=200, **({"pruning": None} if cls is ft.C45Classifier else {})).fit(X, y)
    assert model.get_depth() < 50
    model.save(tmp_path / "model")
    assert_array_equal(ft.load(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize("cls", [ft.RandomForestRegressor, ft.GradientBoostingRegressor])
@pytest.mark.parametrize("index", [-1, 2**31 - 1])
def test_prediction_stays_within_the_columns(monkeypatch, cls, index):
    dense, y, _ = problem()
    model, X = cls(n_estimators=3, random_state=0).fit(dense, y), scipy.sparse.csr_array(dense)
    indices, indptr = np.full(X.nnz, index, np.int32), X.indptr.astype(np.int64)
    damaged = Matrix.from_compressed(X.shape, X.data, indices, indptr, True, False)
    last_stored = np.zeros_like(dense)  # each entry counts as one of the last column
    has_any = np.diff(indptr) > 0
    last_stored[has_any, -1] = X.data[indptr[1:][has_any] - 1]
    expected = model.predict(last_stored)
    monkeypatch.setattr(Schema, "read", lambda *_, **__: damaged)
    np.testing.assert_allclose(model.predict(X), expected)


@pytest.mark.parametrize("form", ["float32", "csc"])
def test_every_estimator_survives_a_writing_thread(form):
    script = Path(__file__).with_name("concurrent_writes.py")
    command = [sys.executable, script, "0.08", form]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    output = subprocess.check_output(command, env=environment, text=True, timeout=300)
    assert sum(int(line.rpartition(":")[2]) for line in output.splitlines()) > 0
