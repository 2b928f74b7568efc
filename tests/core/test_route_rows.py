"""Pruning does not depend on how rows are routed through binary splits."""

import numpy as np
import pytest

import fasttree as ft
from helpers.tables import as_frame, assert_same_tree, mixed_numbers


@pytest.mark.parametrize("method", ["prune_reduced_error", "prune_error_based"])
def test_the_binary_path_prunes_as_sorting_does(without_fast_path, method):
    rng = np.random.default_rng(0)
    X = as_frame(mixed_numbers(rng, 2000))
    y, weights = X["x0"] * X["x1"] > rng.normal(size=2000), rng.lognormal(size=2000)
    model = ft.DecisionTreeClassifier().fit(X[:1000], y[:1000])
    pruned = getattr(model, method)(X, y, weights).tree_
    assert 1 < pruned.n_nodes < model.tree_.n_nodes
    with without_fast_path("prune_binary_split"):
        assert_same_tree(getattr(model, method)(X, y, weights).tree_, pruned)
