"""Sparse rows get the dense rows' predictions, in whatever order their values are stored."""

import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fasttree as ft
from families import FAMILIES, METHODS, problem
from fasttree._core.data.sparse_check import check_indices
from fasttree._data.inputs.sources import read_sparse


def mostly_zero(n_rows):
    X, y = problem(n_rows)
    X[np.random.default_rng(1).random(X.shape) < 0.6] = 0
    return X - (X < 0), y


def with_unsorted_indices(dense):
    order = np.random.default_rng(2).permutation(dense.shape[1])
    X = sparse.csr_array(dense[:, order])
    X = sparse.csr_array((X.data, order[X.indices], X.indptr), shape=X.shape)
    assert not X.has_sorted_indices
    return X


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.filterwarnings("ignore:Some inputs do not have OOB scores")
def test_the_order_within_a_row_changes_nothing(family, n_jobs):
    dense, y = mostly_zero(2000)
    X, plain = with_unsorted_indices(dense), sparse.csr_array(dense)
    indices = X.indices.copy()
    options = {"categorical_features": None, "n_jobs": n_jobs}
    model, expected = (FAMILIES[family](**options).fit(rows, y) for rows in (X, plain))
    for method in filter(dir(model).__contains__, [*METHODS[:2], "predict_proba"]):
        reference = plain if family == "recall tree" else dense
        assert_array_equal(getattr(model, method)(X), getattr(expected, method)(reference))
    assert_array_equal(X.indices, indices)


@pytest.mark.parametrize("offset", [0, 2**62])
@pytest.mark.parametrize("cls", [ft.DecisionTreeRegressor, ft.GradientBoostingRegressor])
def test_integers_are_compared_exactly(cls, offset):
    rng = np.random.default_rng(0)
    dense = (offset + rng.integers(-9, 9, (3000, 6))) * (rng.random((3000, 6)) < 0.3)
    y = (dense % 7).sum(axis=1)
    model = cls(random_state=0).fit(dense[:1000], y[:1000])
    assert model.score(dense[:1000], y[:1000]) > 0.9
    assert_array_equal(model.predict(with_unsorted_indices(dense)), model.predict(dense))


@pytest.mark.parametrize("dtype", [object, str])
def test_stored_objects_are_not_taken_for_numbers(dtype):
    model, X = ft.DecisionTreeRegressor().fit(np.eye(2), [0, 1]), sparse.csr_array(np.eye(2))
    X.data = X.data.astype(dtype)
    for use in model.predict, lambda X: model.fit(X, [0, 1]):
        with pytest.raises(ValueError, match="must hold numbers"):
            use(X)


def test_a_few_values_among_many_columns_need_no_table_of_them():
    X = sparse.csr_array(([1.0, 2, 3], [9, 2**26 - 1, 9], [0, 3]), (1, 2**26))
    tracemalloc.start()
    matrix = read_sparse(X, "csr", ordered=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert matrix.n_values == 2
    assert peak < 2**20


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_indices_are_checked_as_by_brute_force(dtype):
    rng, results = np.random.default_rng(0), set()
    for _ in range(3000):
        starts = np.cumsum([0, *rng.choice([-1, 0, 1, 2, 3], 3, p=[0.04, *[0.24] * 4])])
        indices = rng.choice(range(-1, 6), max(starts[-1], 0), p=[0.02, *[0.192] * 5, 0.02])
        lines = [indices[a:b].tolist() for a, b in pairwise(starts)]
        arguments = indices.astype(dtype), starts.astype(dtype), 5
        if (np.diff(starts) < 0).any() or not set(indices) <= set(range(5)):
            with pytest.raises(ValueError, match="must"):
                check_indices(*arguments)
            continue
        results.add(result := check_indices(*arguments))
        assert result[0] == all(line == sorted(set(line)) for line in lines)
        assert result[1] == all(len(line) == len(set(line)) for line in lines)
    assert len(results) == 3
