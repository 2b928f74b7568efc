"""Fitted models of every kind, and checks on a model that was pruned or edited."""

import functools
import warnings

import numpy as np
from scipy import sparse

import fasttree as ft
from helpers.tables import as_frame, assert_same_tree, mixed_numbers, targets_for

Classifier, Regressor = ft.DecisionTreeClassifier, ft.DecisionTreeRegressor

# The estimator, its parameters, and the number of classes or outputs.
KINDS = {
    "classes": (Classifier, {}, 3),
    "misclassification": (Classifier, {"criterion": "misclassification"}, 3),
    "sparse": (Classifier, {"criterion": "entropy"}, 2),
    "ignored": (Classifier, {}, 2),
    "monotonic": (Classifier, {"monotonic_cst": {"x0": 1}}, 2),
    "values": (Regressor, {}, 1),
    "outputs": (Regressor, {}, 3),
    "medians": (Regressor, {"criterion": "absolute_error"}, 1),
    "counts": (Regressor, {"criterion": "poisson"}, 1),
    "monotonic values": (Regressor, {"monotonic_cst": {"x0": 1}}, 1),
    "c45": (ft.C45Classifier, {"pruning": None}, 3),
    "id3": (ft.ID3Classifier, {"n_bins": 3}, 3),
    "grouped": (ft.ID3Classifier, {"grouping": True}, 2),
}
CLASSIFIERS = [kind for kind in KINDS if KINDS[kind][0] is not Regressor]
CART = [kind for kind in KINDS if KINDS[kind][0] in (Classifier, Regressor)]


@functools.cache
def halves(kind, seed=0, n_rows=200):
    """Training and validation rows, each as (X, y, weights). Some of the weights are zero."""
    cls, params, width = KINDS[kind]
    rng = np.random.default_rng(seed)
    numbers = mixed_numbers(rng, 2 * n_rows)
    criterion = params.get("criterion", "squared_error" if cls is Regressor else "gini")
    y = targets_for(criterion, rng, numbers / 2, width)
    if cls is not Regressor:
        y = np.where(rng.random(len(y)) < 0.5, y, (numbers[:, 0] > 0) ^ (numbers[:, 5] > 2))
    weights = rng.uniform(0.5, 2.5, len(y)) * (rng.random(len(y)) < 0.95)
    X = sparse.csr_array(numbers) if kind == "sparse" else as_frame(numbers)
    if kind == "ignored":
        X.insert(0, "name", [f"person {i}" for i in range(len(y))])
    return [(X[part], y[part], weights[part]) for part in (slice(n_rows), slice(n_rows, None))]


def fit(kind, *rows, **params):
    cls, defaults, _ = KINDS[kind]
    with warnings.catch_warnings(action="ignore", category=ft.IgnoredColumnsWarning):
        return cls(**defaults | params).fit(*rows or halves(kind)[0])


def estimates(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def assert_valid_model(model, X, path):
    """The model passes every check on a tree, and comes back whole from a file."""
    tree = model.tree_
    checked = ft.Tree(tree.arrays, tree.n_features, tree.n_values)
    assert [a.dtype for a in tree.arrays.values()] == [a.dtype for a in checked.arrays.values()]
    model.save(path / "model.ftree")
    loaded = ft.load(path / "model.ftree")
    assert_same_tree(loaded.tree_, tree)
    assert loaded.to_text() == model.to_text()
    assert np.isfinite(model.feature_importances_).all()
    assert np.isfinite(estimates(model, X)).all()
    np.testing.assert_array_equal(estimates(loaded, X), estimates(model, X))
