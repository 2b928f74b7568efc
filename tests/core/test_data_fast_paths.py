"""The fast paths of sorting, encoding, binning and histograms change no bit of a model."""

import numpy as np
import pytest

import fasttree as ft
from fasttree._data.factorize import factorize_values
from helpers.tables import as_frame, mixed_numbers

FEW = {"n_estimators": 3, "random_state": 0}


def mixed(rng):
    """Byte codes, ranks, missing values, and a feature with more categories than a rank sort."""
    return as_frame(mixed_numbers(rng, 6000, 200), 200)


def mostly_zero(rng):
    return rng.integers(1, 4, (3000, 120)) * (rng.random((3000, 120)) < 0.02)


def few_values(rng):
    return rng.integers(0, np.arange(2, 42) % 7 + 2, (5000, 40))


def long_table(rng):
    """Two feature groups, and enough rows for each of two threads to have several blocks."""
    return rng.integers(0, 200, (270_001, 18), np.uint8)


def strided_floats(rng):
    return np.c_[rng.normal(size=(3000, 4)).astype(np.float32), rng.integers(0, 5, (3000, 2))]


CASES = [
    ("rank_sort", ft.RandomForestRegressor(max_features=2, **FEW), mixed),
    ("presort_from_ids", ft.DecisionTreeRegressor(max_depth=8), mostly_zero),
    ("column_copies", ft.RandomForestRegressor(max_features=2, **FEW), few_values),
    ("column_copies", ft.ExtraTreesRegressor(**FEW), strided_floats),
    ("batched_bin_search", ft.GradientBoostingRegressor(**FEW), mixed),
    ("feature_packing", ft.GradientBoostingRegressor(**FEW), few_values),
    ("sparse_groups", ft.GradientBoostingRegressor(**FEW), mostly_zero),
    ("histogram_subtraction", ft.GradientBoostingRegressor(**FEW), mixed),
    ("fused_histogram_scan", ft.GradientBoostingRegressor(n_jobs=1, **FEW), few_values),
    ("numeric_side_table", ft.GradientBoostingRegressor(**FEW), mixed),
    ("small_hash", ft.GradientBoostingRegressor(**FEW), mixed),
    ("leaf_batches", ft.GradientBoostingRegressor(n_jobs=3, **FEW), mixed),
    ("leaf_batches", ft.GradientBoostingRegressor(n_jobs=8, max_leaf_nodes=90, **FEW), few_values),
    ("leaf_batches", ft.GradientBoostingRegressor(n_jobs=2, max_features=0.3, **FEW), mostly_zero),
    ("row_blocks", ft.GradientBoostingRegressor(n_jobs=2, subsample=0.8, **FEW), long_table),
]


@pytest.mark.parametrize(("name", "model", "make"), CASES, ids=[case[0] for case in CASES])
def test_the_model_is_the_same_without_it(without_fast_path, name, model, make):
    rng = np.random.default_rng(0)
    X = make(rng)
    y = np.nan_to_num(np.asarray(X, float)) @ rng.normal(size=X.shape[1]) + rng.normal(size=len(X))

    def bits():
        model.fit(X, y)
        trees = getattr(model, "trees_", None) or [model.tree_]
        assert min(len(tree.value) for tree in trees) > 10
        return [array.tobytes() for tree in trees for array in tree.arrays.values()]

    expected = bits()
    with without_fast_path(name):
        assert bits() == expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("cls", [ft.DecisionTreeRegressor, ft.ExtraTreesRegressor])
def test_values_that_differ_only_in_their_bits_are_one_value(cls, dtype):
    rng = np.random.default_rng(0)
    X = rng.choice([-1, 0, 0, 2, np.nan], (500, 3)).astype(dtype)
    y = np.nan_to_num(X, nan=5) @ [1, 2, 3] + rng.normal(size=500)
    signs = np.where((X == 0) | np.isnan(X), rng.choice([-1, 1], X.shape), X)
    expected, found = (
        cls(random_state=0).fit(table, y).predict(X)
        for table in (X, np.copysign(X, signs).astype(dtype))
    )
    np.testing.assert_array_equal(found, expected)


def test_factorizing_gives_such_values_one_rank():
    values = np.tile([0.0, np.nan, -0.0, 3, np.copysign(np.nan, -1), -2], 200)
    first_indices, ranks = factorize_values(values)
    assert first_indices.tolist() == [5, 0, 3, 1]
    assert ranks.tolist() == [1, 3, 1, 2, 3, 0] * 200


@pytest.mark.parametrize("n_values", [2**16, 2**16 + 1, 70_000])
def test_ranks_of_two_and_three_bytes_give_the_presorted_tree(n_values):
    rng = np.random.default_rng(0)
    X = np.array([rng.permutation(70_000) % n_values for _ in range(3)], float).T
    y = np.sin(X / 9000).sum(axis=1) + 9 * (X[:, 2] >= n_values - 40)
    X[X[:, 0] == 7, 0] = np.nan
    tree = ft.DecisionTreeRegressor(max_depth=5).fit(X, y)
    forest = ft.RandomForestRegressor(1, max_depth=5, bootstrap=False).fit(X, y)
    np.testing.assert_allclose(forest.predict(X), tree.predict(X), atol=1e-9)
