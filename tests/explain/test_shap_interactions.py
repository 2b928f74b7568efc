"""SHAP interaction values are Shapley's interaction indices, and add up to the SHAP values."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fasttree as ft
from fasttree._data.features.generated import GeneratedFeatures
from helpers.generated import fit_with, orders
from helpers.shap import ROUTES, any_valid_tree, problem, regressor_with
from helpers.tables import as_frame
from reference.shap import chain, interactions

BOOSTER = {"n_estimators": 3, "max_leaf_nodes": 12, "min_samples_leaf": 3, "random_state": 0}


def assert_adds_up(model, X, tolerance=1e-12):
    values = model.shap_interaction_values(X)
    assert_array_equal(values, values.swapaxes(1, 2))
    assert_allclose(values.sum(axis=2), model.shap_values(X), rtol=0, atol=tolerance, strict=True)
    return values


def assert_is_shapley(model, X, expected):
    found = assert_adds_up(model, X)
    assert_allclose(found, expected.reshape(found.shape), rtol=0, atol=1e-12)


@pytest.mark.parametrize("routes", ROUTES)
@pytest.mark.parametrize("seed", [0, 1, 5, 9, 16])
def test_any_valid_tree_matches_the_definition(seed, routes):
    tree, model, numbers = any_valid_tree(seed, routes, 10)
    assert_is_shapley(model, as_frame(numbers), interactions(tree, numbers))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_ensembles_match_the_definition(n_classes):
    numbers, X, y = problem(n_classes)
    forest = ft.RandomForestClassifier(3, max_depth=4, random_state=0).fit(X, y)
    assert_is_shapley(forest, X[:3], sum(interactions(t, numbers[:3]) for t in forest.trees_) / 3)
    for strategy in "per_output", "vector":
        booster = ft.GradientBoostingClassifier(
            multi_strategy=strategy, target_statistics=False, **BOOSTER
        ).fit(X, y)
        assert_is_shapley(booster, X[:3], sum(interactions(t, numbers[:3]) for t in booster.trees_))
    voter = ft.AdaBoostClassifier(ft.DecisionTreeClassifier(max_depth=3), n_estimators=3).fit(X, y)
    scores = np.array([[-2], [2]]) if n_classes == 2 else 1.5 * np.eye(3) - 0.5
    parts = [interactions(t, numbers[:3], scores[t.value.argmax(axis=1)]) for t in voter.trees_]
    assert_is_shapley(voter, X[:3], np.average(parts, 0, voter.estimator_weights_))


def test_every_estimator_adds_up_or_says_why_not(tree_model):
    _, X, y = problem(3)
    if isinstance(tree_model, ft.AdaBoostRegressor):
        with pytest.raises(TypeError, match="median"):
            tree_model.fit(X, y).shap_interaction_values(X)
        return
    with pytest.raises(ft.NotFittedError):
        tree_model.shap_interaction_values(X)
    values = assert_adds_up(tree_model.fit(X, y), X[:70])
    assert_array_equal(tree_model.shap_interaction_values(X.iloc[7].to_dict()), values[7:8])
    assert tree_model.shap_interaction_values(X[:0]).shape == (0, *values.shape[1:])


def test_whole_votes_on_fractional_rows_add_up():
    _, X, y = problem(3)
    model = ft.AdaBoostClassifier(ft.C45Classifier(), n_estimators=4, random_state=0)
    assert_adds_up(model.fit(X, y), X)


def test_a_feature_of_several_columns_is_shared_along_both_axes():
    X = np.random.default_rng(0).integers(1, 9, (300, 3)).astype(float)
    wide = np.c_[X, X[:, 0] * X[:, 1]]
    y = wide[:, 3] * X[:, 2] + X[:, 0]
    booster = partial(ft.GradientBoostingRegressor, **BOOSTER)
    model = fit_with(lambda *_: GeneratedFeatures.products(0, 1), booster(), X, y)
    expected = sum(interactions(tree, wide[:5]) for tree in booster().fit(wide, y).trees_)[..., 0]
    assert expected[:, 2, 3].all()
    shares = np.r_[np.eye(3), [[0.5, 0.5, 0]]]
    assert_is_shapley(model, X[:5], shares.T @ expected @ shares)


def test_target_encodings_add_up():
    X, y = orders(300)
    del X["empty"]
    model = ft.GradientBoostingRegressor(target_statistics=True, **BOOSTER).fit(X, y)
    assert model._model.find_used_features()[len(X) :].any()
    assert_adds_up(model, X)


def test_an_offset_column_interacts_with_nothing():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=["a", "offset", "b"])
    model = ft.GradientBoostingRegressor(**BOOSTER).fit(X, X["a"] * X["b"], offset="offset")
    assert_array_equal(assert_adds_up(model, X)[:, 1], X * [0, 1, 0])


@pytest.mark.parametrize("fraction", [1e-3, 0.5, 0.999])
@pytest.mark.parametrize("depth", [2, 33, 150])
def test_a_chain_of_identical_columns_has_the_closed_form(depth, fraction):
    X = np.zeros((1, depth))
    model = regressor_with(chain(range(depth), fraction, [0] * depth + [1]), X)
    expected = (1 - fraction) * (1 - fraction ** (depth - 1)) / (depth - 1) / 2
    assert_allclose(assert_adds_up(model, X)[0][~np.eye(depth, dtype=bool)], expected, rtol=1e-9)


def test_a_path_whose_weight_underflows_adds_up():
    X = np.array([[0, 0, 0], [0, 1, 0], [1, 1, 1]])
    tree = chain(np.arange(3000) % 3, 0.01, np.random.default_rng(0).normal(size=3001))
    assert np.isfinite(assert_adds_up(regressor_with(tree, X), X)).all()


def test_sparse_rows_get_the_values_of_dense_ones():
    numbers, _, y = problem(3)
    explain = ft.RandomForestClassifier(3, random_state=0).fit(numbers, y).shap_interaction_values
    assert_array_equal(explain(sparse.csc_array(numbers)), explain(numbers))


def test_a_lone_leaf_and_a_stump_have_no_pairs():
    X = [[1, 0], [2, 0]]
    assert not assert_adds_up(ft.DecisionTreeRegressor().fit(X, [1, 1]), X).any()
    assert assert_adds_up(ft.DecisionTreeRegressor().fit(X, [0, 2]), X)[1].tolist() == [
        [1, 0],
        [0, 0],
    ]
