"""Seeded tables, and small helpers that several test files share."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fasttree as ft
from fasttree._core.data.encoder import encode
from reference.cart import CLASS_CRITERIA

CATEGORICAL = (5, 6)


def data_file(name):
    folder = os.environ.get("FASTTREE_DATA")
    if not folder:
        pytest.skip("set FASTTREE_DATA to the folder of public tables to run this test")
    return Path(folder, "data", name)


def mixed_numbers(rng, n_rows, n_categories=5):
    """Every column layout: continuous, few-valued, mostly zero, partly missing, categorical."""
    X = np.column_stack(
        [
            rng.normal(size=n_rows),
            rng.integers(0, 4, n_rows),
            rng.normal(size=n_rows) * (rng.random(n_rows) < 0.3),
            rng.integers(-2, 3, n_rows) * (rng.random(n_rows) < 0.2),
            rng.normal(size=n_rows).round(1),
            rng.integers(0, n_categories, n_rows),
            rng.integers(0, 3, n_rows),
        ]
    )
    for column in (1, 2, 4, 6):
        X[rng.random(n_rows) < 0.15, column] = np.nan
    return X


def as_frame(X, n_categories=5):
    """The same table with its last columns declared, so that a category's code is its value."""
    frame = pd.DataFrame(X, columns=[f"x{i}" for i in range(X.shape[1])])
    for column in CATEGORICAL:
        codes = np.nan_to_num(X[:, column], nan=-1).astype(int)
        frame[f"x{column}"] = pd.Categorical.from_codes(codes, range(n_categories))
    return frame


def targets_for(criterion, rng, X, width):
    """Noisy targets that depend on every column. `width` is the number of classes or outputs."""
    signal = np.sin(np.nan_to_num(X, nan=2) @ rng.normal(size=(X.shape[1], width)))
    noisy = signal + rng.normal(size=signal.shape) / 2
    if criterion in CLASS_CRITERIA:
        return np.unique(noisy.argmax(axis=1), return_inverse=True)[1]
    return rng.poisson(np.exp(noisy)).astype(float) if criterion == "poisson" else noisy


def tree_for(criterion, **params):
    cls = ft.DecisionTreeClassifier if criterion in CLASS_CRITERIA else ft.DecisionTreeRegressor
    return cls(criterion=criterion, **params)


def with_depth(model, max_depth):
    """Any estimator, with a limit on the depth of its trees."""
    if "estimator" not in model.get_params():
        return model.set_params(max_depth=max_depth)
    criterion = "gini" if hasattr(model, "predict_proba") else "squared_error"
    return model.set_params(estimator=tree_for(criterion, max_depth=max_depth))


def draws_rows(model):
    """If so, a weight of 2 differs from two rows, since a longer table is sampled differently."""
    always = isinstance(model, ft.AdaBoostRegressor | ft.RecallTreeClassifier)
    return always or model.get_params().get("bootstrap", "subsample" in model.get_params())


def problem_for(model, n_rows=400, n_categories=5, seed=0):
    """A frame of every layout of column, with three classes or one output as the model needs."""
    rng = np.random.default_rng(seed)
    X = mixed_numbers(rng, n_rows, n_categories)
    task = ("gini", 3) if hasattr(model, "predict_proba") else ("squared_error", 1)
    return as_frame(X, n_categories), targets_for(task[0], rng, X / 2, task[1]).squeeze()


def assert_same_tree(tree, other, only=None):
    for name in only or tree.arrays:
        np.testing.assert_array_equal(getattr(tree, name), getattr(other, name), err_msg=name)


SHAPE = "feature", "threshold", "first_child", "missing_child", "categories"


def encoding_as(layout):
    """A replacement for `encode` that forces a layout."""
    return lambda matrix, pool, _chosen: encode(matrix, pool, layout)
