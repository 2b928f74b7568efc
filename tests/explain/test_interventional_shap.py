"""Interventional SHAP values are Shapley's, for the model's predictions on mixtures of two rows."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fasttree as ft
from fasttree._data.features.generated import GeneratedFeatures
from fasttree._explain import shap as explain
from helpers.generated import fit_with
from helpers.shap import ROUTES, any_valid_tree, explained_output, problem, regressor_with
from helpers.tables import as_frame
from reference.shap import chain, interventional

ADD_VALUES = explain.add_interventional_values


@pytest.fixture(params=["tables", "pairs"])
def method(request, monkeypatch):
    monkeypatch.setattr(
        explain, "add_interventional_values", partial(ADD_VALUES, method=request.param)
    )


def assert_is_shapley(model, rows, background, as_table=as_frame):
    expected = interventional(lambda X: explained_output(model, as_table(X)), rows, background)
    values = model.shap_values(as_table(rows), background=as_table(background))
    assert values.shape == model.shap_values(as_table(rows)).shape
    assert_allclose(np.atleast_3d(values), expected, rtol=0, atol=1e-12)


def assert_adds_up(model, X, background, tolerance=1e-12):
    values = model.shap_values(X, background)
    gaps = explained_output(model, X) - explained_output(model, background).mean(axis=0)
    assert_allclose(values.sum(axis=1), gaps, rtol=0, atol=tolerance)
    return values


@pytest.mark.parametrize("routes", ROUTES)
@pytest.mark.parametrize("seed", [0, 1, 5, 9, 16])
def test_any_valid_tree_matches_the_definition(seed, routes, method):
    _, model, numbers = any_valid_tree(seed, routes, 45)
    assert_is_shapley(model, numbers[:10], numbers[10:])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_every_estimator_matches_the_definition(tree_model, n_classes):
    numbers, X, y = problem(n_classes)
    if isinstance(tree_model, ft.AdaBoostRegressor):
        with pytest.raises(TypeError, match="median"):
            tree_model.fit(X, y).shap_values(X, background=X)
        return
    assert_adds_up(tree_model.fit(X, y), X, X[:200])
    if getattr(tree_model, "generated_features_", None):  # each is a player of its own
        tree_model.set_params(generate_features=False).fit(X, y)
    assert_is_shapley(tree_model, numbers[:3], numbers[3:12])


BOOSTER = {"n_estimators": 5, "max_leaf_nodes": 12, "min_samples_leaf": 3, "random_state": 0}
OTHER_MODELS = {
    "bagged C4.5": (ft.BaggingClassifier(ft.C45Classifier(), 3, random_state=0), "gini"),
    "forest with outputs": (ft.RandomForestRegressor(3, random_state=0), "squared_error"),
    "a tree for each class": (
        ft.GradientBoostingClassifier(multi_strategy="per_output", **BOOSTER),
        "gini",
    ),
    "vector leaves": (
        ft.GradientBoostingRegressor(multi_strategy="vector", **BOOSTER),
        "squared_error",
    ),
}


@pytest.mark.parametrize("name", OTHER_MODELS)
def test_several_outputs_match_the_definition(name, method):
    model, criterion = OTHER_MODELS[name]
    numbers, X, y = problem(3, criterion)
    assert_is_shapley(model.fit(X, y), numbers[:3], numbers[3:40])


def test_a_target_encoding_is_known_along_with_its_column(method):
    rng = np.random.default_rng(0)
    numbers = np.c_[rng.normal(size=(2000, 2)), rng.integers(0, 60, 2000)]
    y = np.digitize(numbers[:, 0] + rng.normal(size=60)[numbers[:, 2].astype(int)], [-1, 1])
    model = ft.GradientBoostingClassifier(
        categorical_features=[2], target_statistics=True, **BOOSTER
    ).fit(numbers, y)
    assert model._model.find_used_features()[3:].sum() > 1
    assert_is_shapley(model, numbers[:5], numbers[5:40], np.asarray)


def test_a_feature_of_several_columns_is_one_player_whose_value_they_share(method):
    X = np.random.default_rng(0).integers(1, 9, (300, 3)).astype(float)
    wide = np.c_[X, X[:, 0] * X[:, 1]]
    y = wide[:, 3] * X[:, 2] + X[:, 0]
    booster = partial(ft.GradientBoostingRegressor, **BOOSTER)
    model = fit_with(lambda *_: GeneratedFeatures.products(0, 1), booster(), X, y)
    expected = interventional(booster().fit(wide, y).predict, wide[:5], wide[5:40])[..., 0]
    assert expected[:, 3].all()
    shares = np.r_[np.eye(3), [[0.5, 0.5, 0]]]
    assert_allclose(model.shap_values(X[:5], X[5:40]), expected @ shares, atol=1e-11)


def test_an_offset_column_matches_the_definition():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 3))

    def named(numbers):
        return pd.DataFrame(numbers, columns=["a", "offset", "b"])

    model = ft.GradientBoostingRegressor(**BOOSTER).fit(named(X), X.sum(axis=1), offset="offset")
    assert_is_shapley(model, X[:4], X[4:20], named)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_whole_votes_on_fractional_rows_add_up(n_classes):
    numbers, X, y = problem(n_classes)
    model = ft.AdaBoostClassifier(ft.C45Classifier(), n_estimators=4, random_state=0).fit(X, y)
    assert_adds_up(model, X[:100], X[100:])
    complete = numbers[~np.isnan(numbers).any(axis=1)]
    assert_is_shapley(model, complete[:3], complete[3:9])


@pytest.mark.parametrize("depth", [8, 16, 17, 64, 65, 300])
def test_a_chain_of_identical_columns_divides_its_value_equally(depth, method):
    rows, background = np.zeros((2, depth)), np.ones((3, depth))
    model = regressor_with(chain(range(depth), 0.5, [0] * depth + [1]), rows)
    assert_allclose(model.shap_values(rows, background), 1 / depth, rtol=1e-11)
    assert_allclose(model.shap_values(background, rows), -1 / depth, rtol=1e-11)


@pytest.mark.parametrize(("depth", "n_columns"), [(200, 200), (3000, 12)])
def test_deep_chains_add_up(depth, n_columns, method):
    rng = np.random.default_rng(0)
    X = rng.random((12, n_columns)) < np.geomspace(0.1 / n_columns, 1, 12)[:, None]
    tree = chain(np.arange(depth) % n_columns, 0.9, rng.normal(size=depth + 1))
    assert_adds_up(regressor_with(tree, X), X, X[::2], 1e-11)


def test_tables_too_large_for_one_batch_agree_with_pairs(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 30))
    model = ft.ExtraTreesRegressor(12, max_depth=11, random_state=0).fit(X, rng.normal(size=1500))
    found = []
    for name in "tables", "pairs":
        monkeypatch.setattr(explain, "add_interventional_values", partial(ADD_VALUES, method=name))
        found.append(assert_adds_up(model, X[:40], X[40:90]))
    assert_allclose(*found, rtol=0, atol=1e-13)


def test_any_form_of_table_gives_the_same_values(method):
    numbers, X, y = problem(3)
    model = ft.RandomForestClassifier(3, random_state=0).fit(numbers, y)
    expected = model.shap_values(numbers[:40], numbers[40:110])
    for rows, background in (sparse.csr_array, np.asarray), (np.asarray, sparse.csc_array):
        found = model.shap_values(rows(numbers[:40]), background(numbers[40:110]))
        assert_array_equal(found, expected)
    expected = model.fit(X, y).shap_values(X[:1], X[1:2])
    assert_array_equal(model.shap_values(X.iloc[0].to_dict(), X.iloc[1].to_dict()), expected)
    assert_array_equal(model.shap_values(X[:1], X[X.columns[::-1]][1:2]), expected)
    assert model.shap_values(X[:0], X).shape == (0, 7, 3)


def test_integers_too_wide_for_a_double(method):
    X = 2**60 + np.arange(40).reshape(-1, 1)
    model = ft.DecisionTreeRegressor().fit(X, np.arange(40))
    assert_allclose(model.shap_values(X, X[:10])[:, 0], np.arange(40) - 4.5, rtol=1e-12)


def test_a_lone_leaf_has_nothing_to_explain(method):
    model = ft.DecisionTreeRegressor().fit([[1], [2]], [1, 1])
    assert model.shap_values([[1]], [[2]]).tolist() == [[0]]


def test_a_bad_background_is_named():
    _, X, y = problem(2)
    model = ft.DecisionTreeClassifier().fit(X, y)
    with pytest.raises(ValueError, match="background has no rows"):
        model.shap_values(X, X[:0])
    with pytest.raises(ValueError, match=r"background: .*x3"):
        model.shap_values(X, X.drop(columns="x3"))
    with pytest.raises(ValueError, match=r"background: .*x0"):
        model.shap_values(X, X.assign(x0="text"))
