"""Tables and models for the tests of SHAP values."""

import numpy as np

import fasttree as ft
from helpers.tables import CATEGORICAL, as_frame, mixed_numbers, targets_for
from reference.shap import random_tree

EVERY_CHILD, NO_CHILD = ft.Tree.EVERY_CHILD, ft.Tree.NO_CHILD
ROUTES = [[], [NO_CHILD], [EVERY_CHILD], [EVERY_CHILD, NO_CHILD]]  # of missing values


def problem(width, criterion="gini", n_rows=300):
    rng = np.random.default_rng(width)
    numbers = mixed_numbers(rng, n_rows)
    return numbers, as_frame(numbers), targets_for(criterion, rng, numbers, width).squeeze()


def regressor_with(tree, X):
    """A regressor that reads tables like X, and predicts with this tree."""
    model = ft.DecisionTreeRegressor(max_depth=1).fit(X, np.zeros((len(X), tree.n_values)))
    weights = np.append(tree.weight[0] or 1.0, tree.weight[1:])  # a model's root must have some
    model.tree_ = ft.Tree(tree.arrays | {"weight": weights}, tree.n_features, tree.n_values)
    return model


def any_valid_tree(seed, routes, n_rows):
    """A random tree, a regressor that predicts with it, and rows with many missing values."""
    rng = np.random.default_rng(seed)
    numbers = mixed_numbers(rng, n_rows).round()
    numbers[rng.random(numbers.shape) < 0.15] = np.nan
    tree = random_tree(rng, 2 * seed, 7, CATEGORICAL, 1 + seed % 3, routes)
    return tree, regressor_with(tree, problem(2)[1]), numbers


def explained_output(model, X):
    """What the SHAP values add up to."""
    name = next(n for n in ("decision_function", "predict_proba", "predict") if hasattr(model, n))
    return getattr(model, name)(X)
