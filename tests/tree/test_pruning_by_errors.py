"""Reduced-error and error-based pruning, against brute force and C4.5's own fit."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import fasttree as ft
from helpers.tables import SHAPE, assert_same_tree
from helpers.trees import CLASSIFIERS, KINDS, assert_valid_model, fit, halves
from reference.pruning import assert_best_subtree, row_losses, small


def test_targets_far_from_the_trees_do_not_overflow():
    X = [[0], [1], [2]]
    model = ft.DecisionTreeRegressor().fit(X[:2], [0, 1e140])
    assert model.prune_reduced_error(X[:1], [1e-140]).get_n_leaves() == 2
    model.fit(X[:2], [0, 1e-100])
    assert model.prune_reduced_error(X, [0, 1e-100, 1e140], [1, 1, 0]).get_n_leaves() == 2


def fractions_in_nodes(model, X):
    """How much of each row reaches each node, by the rules that `Tree` documents."""
    tree = model.tree_
    table = X.toarray() if not hasattr(X, "columns") else None
    fractions = np.zeros((tree.n_nodes, X.shape[0]))
    fractions[0] = 1
    for node in np.flatnonzero(tree.n_children):
        children = np.array(tree.children(node))
        if table is not None or tree.kind[node] == tree.THRESHOLD:
            x = X.iloc[:, tree.feature[node]] if table is None else table[:, tree.feature[node]]
            branch = np.where(
                np.isnan(x), tree.missing_child[node], tree.upper[children].searchsorted(x)
            )
        else:
            x = X.iloc[:, tree.feature[node]].cat.codes.to_numpy()
            lists = np.split(tree.categories, tree.category_start[1:])
            branch = np.full(len(x), tree.missing_child[node])
            if not len(lists[children[-1]]):
                branch[x >= 0] = len(children) - 1
            for i, child in enumerate(children):
                branch[np.isin(x, lists[child])] = i
        for i, child in enumerate(children):
            mixed = (branch == tree.EVERY_CHILD) * tree.weight[child] / tree.weight[children].sum()
            fractions[child] = fractions[node] * ((branch == i) + mixed)
    return fractions


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_reduced_error_finds_the_best_subtree(kind, seed):
    model, (X, y, weights) = small(kind, seed), halves(kind, seed)[1]
    tree, predictions = model.tree_, model.tree_.value
    if kind in CLASSIFIERS:
        y, predictions = (
            np.where(np.arange(len(y)) % 9, y, 7),
            predictions.argmax(axis=1),
        )  # 7 is unknown
    given, weights = (weights, weights) if seed else (None, 1)
    losses = [row_losses(model, np.broadcast_to(a, y.shape), y) * weights for a in predictions]
    fractions = fractions_in_nodes(model, X)

    def loss(kept, node=0):
        children = list(tree.children(node)) if node in kept else []
        staying = (fractions[node] - fractions[children].sum(axis=0)).round(12)
        return staying @ losses[node] + sum(loss(kept, child) for child in children)

    assert_best_subtree(model.prune_reduced_error(X, y, given), model, loss)


def test_class_weights_count_in_validation_rows_that_lack_a_class():
    X = [[0], [1], [1], [2], [2], [2]]
    model = ft.DecisionTreeClassifier(class_weight={"a": 1, "b": 1.1}).fit(X, list("abbccc"))
    assert model.prune_reduced_error([[1], [1]], ["b", "c"]).predict([[1]]) == ["b"]
    model.set_params(class_weight={"a": 1, "b": 0.9})
    assert model.prune_reduced_error([[1], [1]], ["b", "c"]).predict([[1]]) == ["c"]


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("raising", [False, True])
def test_pruning_c45_later_equals_pruning_it_in_the_fit(raising, seed):
    X, y, weights = halves("c45", seed)[0]
    X = X.fillna({"x1": 0, "x2": 0, "x4": 0, "x6": 0}) if seed % 2 else X  # for tied classes
    rows = X, pd.Categorical(y, [2, 0, 1]), [None, None, weights, weights / 1e3][seed % 4]
    params = {"confidence": [0.25, 0.1, 0.4][seed % 3], "subtree_raising": raising}
    expected, unpruned = ft.C45Classifier(**params).fit(*rows), fit("c45", *rows)
    for given in [rows] if raising else [rows, ()]:
        pruned = unpruned.prune_error_based(*given, **params)
        assert_same_tree(pruned.tree_, expected.tree_, SHAPE)
        np.testing.assert_allclose(pruned.tree_.value, expected.tree_.value)
        assert pruned.to_text() == expected.to_text()


@pytest.mark.parametrize("weight", [1, 1 / 16, 1e-311])
@pytest.mark.parametrize(("n_wrong", "n_leaves"), [(0, 1), (7, 2)])
def test_error_based_pruning_counts_small_weights_as_rows(n_wrong, n_leaves, weight):
    X, y = [[0]] * 8 + [[1]] * 8, [0] * 8 + [0] * (7 - n_wrong) + [1] * (1 + n_wrong)
    model = ft.DecisionTreeClassifier().fit(X, y, weight)
    for given in (), (X, y, weight):
        assert model.prune_error_based(*given, confidence=0.01).get_n_leaves() == n_leaves


@pytest.mark.parametrize("kind", ["classes", "sparse", "c45", "id3", "grouped"])
def test_error_based_pruning_on_foreign_rows_gives_a_valid_model(kind, tmp_path):
    model, rng = fit(kind), np.random.default_rng(0)
    for seed, n_rows in enumerate([1, 2, 10, 40, 200, 200]):
        X, y, _ = halves(kind, seed)[1]
        if kind != "sparse":
            X = X.mask(rng.random(X.shape) < 0.2)
            X["x5"] = X["x5"].cat.rename_categories({0: 10, 1: 11, 2: 12})
        pruned = model.prune_error_based(X[:n_rows], y[:n_rows], confidence=0.5)
        assert_valid_model(pruned, X, tmp_path)


def test_error_based_pruning_treats_an_unseen_category_as_missing():
    model = ft.C45Classifier().fit({"x": list("aabb")}, list("aabb"))
    for other in "c", None:
        rows = {"x": ["a"] * 4 + ["b"] * 4 + [other] * 20}, ["a"] * 8 + ["b"] * 20
        assert model.prune_error_based(*rows).get_n_leaves() == 1


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_sparse_rows_are_pruned_as_their_dense_copy(dtype):
    """Large nodes read a whole sparse column, and small ones search it."""
    rng = np.random.default_rng(0)
    X = rng.integers(1, 9, (3000, 12)) * (rng.random((3000, 12)) < np.linspace(0.05, 0.6, 12))
    y = X @ rng.normal(size=12) + 4 * rng.normal(size=3000) > 0
    X = np.where(X, X + 2**60 * (dtype is np.int64), 0).astype(dtype)
    model, sparse = ft.DecisionTreeClassifier().fit(X, y), scipy.sparse.csr_array(X)
    dense = model.prune_error_based(X, y)
    assert 20 < dense.get_n_leaves() < model.get_n_leaves()
    assert model.prune_error_based(sparse, y).to_text() == dense.to_text()
    assert ft.C45Classifier().fit(sparse, y).to_text() == ft.C45Classifier().fit(X, y).to_text()
