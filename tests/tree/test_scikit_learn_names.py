"""A program that walks scikit-learn's `tree_` can walk ours."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.tree
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft

RNG = np.random.default_rng(0)
X = RNG.normal(size=(400, 3)).astype(np.float32)
Y, WEIGHTS = X @ [3, 2, 1] + RNG.normal(size=400), RNG.uniform(1, 2, 400)
X[RNG.random(X.shape) < 0.2] = np.nan


def walk(tree, node=0):
    yield tree.n_node_samples[node], tree.weighted_n_node_samples[node], *tree.value[node].ravel()
    if tree.children_left[node] == -1:
        yield tree.children_right[node], tree.node_count, tree.max_depth
    else:
        yield tree.feature[node], tree.threshold[node], tree.missing_go_to_left[node]
        yield from walk(tree, tree.children_left[node])
        yield from walk(tree, tree.children_right[node])


@pytest.mark.parametrize("criterion", ["squared_error", "friedman_mse"])
def test_a_walk_finds_the_tree_of_scikit_learn(criterion):
    ours = ft.DecisionTreeRegressor(criterion=criterion, max_depth=3).fit(X, Y, WEIGHTS)
    theirs = sklearn.tree.DecisionTreeRegressor(max_depth=3).fit(X, Y, WEIGHTS)
    assert_allclose(list(walk(ours.tree_)), list(walk(theirs.tree_)), rtol=1e-6)
    found, expected = (m.tree_.value[m.tree_.apply(X)].ravel() for m in (ours, theirs))
    assert_allclose(found, expected)


def test_apply_reads_arrays_and_refuses_what_needs_the_schema():
    model = ft.DecisionTreeRegressor().fit(X, Y)
    for rows in X.astype(float), X.tolist(), scipy.sparse.csc_array(X):
        assert_array_equal(model.tree_.apply(rows), model.apply(X))
    with pytest.raises(ValueError, match="2 features"):
        model.tree_.apply(X[:, :2])
    with pytest.raises(TypeError, match="cannot match columns by name"):
        model.tree_.apply(pd.DataFrame(X))
    codes = ft.DecisionTreeRegressor(categorical_features=[0]).fit([[10], [20]], [0, 1])
    with pytest.raises(ValueError, match="splits on categories"):
        codes.tree_.apply([[10]])


def test_a_split_that_is_not_left_or_right_is_not_passed_off_as_one():
    tree = ft.C45Classifier().fit({"x": list("abc") * 4}, [0, 1, 2] * 4).tree_
    for name in "children_left", "children_right", "missing_go_to_left":
        with pytest.raises(AttributeError, match=name):
            getattr(tree, name)
