"""Gathering a sparse table's slices on demand gives the same trees as partitioning them."""

import numpy as np
import pytest
from scipy import sparse

import fasttree as ft
from helpers.tables import assert_same_tree


def word_counts(seed):
    """Some columns are nearly full and most are rare; some rows are empty and some repeat."""
    rng = np.random.default_rng(seed)
    X = rng.integers(-2, 40, (900, 120)) * (rng.random((900, 120)) < 1 / np.arange(1, 121))
    X = np.where((X == 7) & (seed % 2 == 0), np.nan, X)
    X[:, 5], X[:20], X[20:60] = 3, 0, X[60:100]
    y = (X[:, :30] > 9) @ rng.integers(0, 3, 30) + rng.integers(0, 2, 900)
    return sparse.csr_array(X), y, rng.choice([0, 0.3, 1], 900)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("max_features", [1, 4, 15])
@pytest.mark.parametrize(
    "model",
    [
        ft.DecisionTreeClassifier(n_jobs=3),
        ft.DecisionTreeRegressor(min_samples_leaf=4),
        ft.DecisionTreeRegressor(criterion="absolute_error", max_leaf_nodes=40),
        ft.RandomForestClassifier(3, criterion="entropy"),
        ft.RandomForestRegressor(3),
        ft.ExtraTreesClassifier(3),
        ft.ExtraTreesRegressor(3, min_samples_leaf=2),
    ],
    ids=repr,
)
def test_the_trees_are_the_same(model, max_features, seed, without_fast_path):
    def fit():
        model.set_params(max_features=max_features, random_state=seed).fit(X, y, weights)
        return getattr(model, "trees_", None) or [model.tree_]

    X, y, weights = word_counts(seed)
    gathered = fit()
    with without_fast_path("sparse_gather"):
        partitioned = fit()
    for tree, expected in zip(gathered, partitioned, strict=True):
        assert len(expected.arrays["kind"]) > 50
        # A leaf whose features are known to be constant is not searched, so its fractional weights
        # are not snapped to the grid. Only partitioned slices can show that in advance.
        assert_same_tree(tree, expected, tree.arrays.keys() - {"impurity"})
        np.testing.assert_allclose(tree.impurity, expected.impurity, atol=1e-12)
