"""Permutation importance and partial dependence, against brute force and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import inspection
from sklearn import metrics as peer
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import fasttree as ft
from fasttree._evaluation import model_adapter
from fasttree._parameters import draw_seeds
from helpers import forms
from helpers.printed import SCRIPT, assert_readable

FRAME, TARGETS = forms.mixed_frame()
GRADES = np.array(["low", "mid", "top"])[pd.qcut(TARGETS, 3, labels=False)]
NUMBERS = FRAME[["size", "rooms", "flag"]].fillna(0).to_numpy(float)
WEIGHTS = 1 + np.arange(len(FRAME)) % 3


@pytest.fixture(scope="module")
def tree():
    return ft.DecisionTreeRegressor(max_leaf_nodes=30).fit(FRAME, TARGETS)


def by_brute_force(score, columns, n_repeats):
    """What a score, for which higher is better, loses under the shuffles of seed 0."""
    losses = []
    for seed in draw_seeds(0, n_repeats):
        order = np.random.RandomState(divmod(seed, 2**32)).permutation(len(FRAME))
        shuffled = FRAME.assign(**{name: FRAME[name].array[order] for name in columns})
        losses.append(score(FRAME) - score(shuffled))
    return losses


@pytest.mark.parametrize(
    ("metric", "scorer"),
    [
        (None, "accuracy"),
        ("balanced_accuracy", "balanced_accuracy"),
        ("recall", "recall_macro"),
        ("roc_auc", "roc_auc_ovr"),
        (ft.metrics.log_loss, "neg_log_loss"),
        (peer.matthews_corrcoef, "matthews_corrcoef"),
        ("r2", "r2"),
        (ft.metrics.rmse, "neg_root_mean_squared_error"),
    ],
)
def test_importances_of_a_pipeline_match_brute_force(metric, scorer):
    is_regression = scorer.endswith(("r2", "error"))
    y, last = (TARGETS, Ridge()) if is_regression else (GRADES, LogisticRegression())
    encoder = make_column_transformer((OneHotEncoder(), ["town"]), ("passthrough", ["rooms"]))
    model = make_pipeline(encoder, last).fit(FRAME, y)
    groups = {"a": "town", "b": ["town", "rooms"]}
    options = {"features": groups, "n_repeats": 2, "sample_weight": WEIGHTS, "random_state": 0}
    result = ft.permutation_importance(model, FRAME, y, metric=metric, **options)

    def score(X):
        return peer.get_scorer(scorer)(model, X, y, sample_weight=WEIGHTS)

    expected = [by_brute_force(score, columns, 2) for columns in (["town"], ["town", "rooms"])]
    assert_allclose(result.importances, expected, atol=1e-12)
    assert abs(result.score) == pytest.approx(abs(score(FRAME)))


def test_importances_tend_to_the_known_value_for_a_linear_function():
    X = np.random.default_rng(0).normal(size=(5000, 3))
    slopes = np.array([2.0, 1.0, 0.0])
    result = ft.permutation_importance(lambda X: X @ slopes, X, X @ slopes, random_state=0)
    assert_allclose(result.importances_mean, 2 * slopes**2 / (slopes**2).sum(), rtol=0.06)
    assert list(result.to_dict()) == [0, 1, 2]


def test_skipping_the_columns_that_no_tree_splits_on_changes_nothing(estimator):
    X = FRAME.assign(constant=1, many=[f"v{i}" for i in (TARGETS * 3).astype(int)])
    y = GRADES if hasattr(estimator, "predict_proba") else TARGETS
    model = estimator.fit(X, y)
    X = X[X.columns[::-1]].assign(spare=TARGETS)
    quick, plain = (
        ft.permutation_importance(each, X, y, n_repeats=2, random_state=0).importances
        for each in (model, lambda X: model.predict(X))
    )
    assert_array_equal(quick, plain)
    assert quick.any()


@pytest.mark.parametrize("form", forms.MIXED)
def test_every_form_of_table_reaches_the_model_as_itself(form, tree):
    X, calls = forms.MIXED[form](FRAME), []

    def predict(table):
        calls.append(type(table))
        return tree.predict(table)

    result = ft.permutation_importance(predict, X, TARGETS, n_repeats=2, random_state=0)
    expected = [by_brute_force(lambda X: tree.score(X, TARGETS), [name], 2) for name in FRAME]
    assert_allclose(result.importances, expected, atol=1e-12)
    assert calls == [type(X)] * 2  # the table, and one batch
    for index, name in enumerate(FRAME):
        result = ft.partial_dependence(predict, X, index, grid_resolution=4)
        grid = result.grids[0]
        assert pd.isna(grid[-1]) == FRAME[name].hasnans
        expected = [tree.predict(FRAME.assign(**{name: value})).mean() for value in grid]
        assert_allclose(result.average[:, 0], expected)
        given = ft.partial_dependence(predict, X, index, grid=list(grid))
        assert_allclose(given.average, result.average)
    assert set(calls) == {type(X)}


@pytest.mark.parametrize("form", forms.NUMERIC)
def test_tables_of_numbers(form):
    X, model = forms.NUMERIC[form](NUMBERS), Ridge().fit(NUMBERS, TARGETS)
    ours, dense = (
        ft.permutation_importance(model, t, TARGETS, random_state=0) for t in (X, NUMBERS)
    )
    assert_allclose(ours.importances, dense.importances, rtol=1e-5)
    slopes = np.diff(ft.partial_dependence(model, X, 1).average[:, 0])
    assert_allclose(slopes, [model.coef_[1]] * 4, rtol=1e-5)


def test_the_size_of_a_batch_changes_nothing(tree, monkeypatch):
    def results():
        return (
            ft.permutation_importance(tree, FRAME, TARGETS, random_state=0).importances,
            ft.partial_dependence(tree, FRAME, ["rooms", "town"]).average,
        )

    expected = results()
    for n_rows in (1, 3 * len(FRAME)):
        monkeypatch.setattr(model_adapter, "_BATCH_ROWS", n_rows)
        for found, wanted in zip(results(), expected, strict=True):
            assert_array_equal(found, wanted)


def test_rows_of_zero_weight_are_ignored(tree):
    kept = WEIGHTS > 1
    ours = ft.permutation_importance(tree, FRAME, TARGETS, sample_weight=kept, random_state=0)
    fewer = ft.permutation_importance(tree, FRAME[kept], TARGETS[kept], random_state=0)
    assert_allclose(ours.importances, fewer.importances)
    ours = ft.partial_dependence(tree, FRAME, "size", sample_weight=kept)
    assert_allclose(ours.average, ft.partial_dependence(tree, FRAME[kept], "size").average)


@pytest.mark.parametrize("features", [[1], [1, 2]])
def test_dependence_matches_scikit_learn(features):
    model, options = LogisticRegression().fit(NUMBERS, GRADES), {"sample_weight": WEIGHTS}
    ours = ft.partial_dependence(model, NUMBERS, features, individual=True, **options)
    theirs = inspection.partial_dependence(model, NUMBERS, features, **options)
    assert_allclose(np.moveaxis(ours.average, -1, 0), theirs["average"])
    theirs = inspection.partial_dependence(model, NUMBERS, features, kind="individual")
    assert_allclose(np.moveaxis(ours.individual, -1, 0), theirs["individual"])
    assert ours.classes.tolist() == ["low", "mid", "top"]


def test_labels_become_fractions_and_scores_stay_scores():
    model = RidgeClassifier().fit(NUMBERS, GRADES)
    guesses = [model.predict(np.where([0, 1, 0], rooms, NUMBERS)) for rooms in range(5)]
    expected = [(guess[:, None] == model.classes_).mean(axis=0) for guess in guesses]
    for each in (model, lambda X: model.predict(X).tolist()):
        assert_allclose(ft.partial_dependence(each, NUMBERS, 1).average, expected)
    model.fit(NUMBERS, GRADES == "top")
    result = ft.partial_dependence(model.decision_function, NUMBERS, 1)
    assert_allclose(np.diff(result.average[:, 0]), model.coef_.ravel()[1])
    assert result.classes.tolist() == [True]


def test_grids():
    def grid_of(values, **options):
        result = ft.partial_dependence(
            lambda X: np.zeros(len(X["x"])), {"x": values}, "x", **options
        )
        return result.grids[0].tolist()

    assert grid_of(np.arange(1000), grid_resolution=4) == [124, 374, 624, 874]
    assert grid_of([0] * 990 + list(range(1, 11)), grid_resolution=3) == [0, 3, 8]
    assert grid_of(list("cccbbdaaaa"), grid_resolution=2) == ["a", "c"]
    assert grid_of(["10", "9", "9"]) == [9, 10]
    assert grid_of([1.0, np.inf]) == [1]
    assert grid_of([None, None]) == [None]
    assert grid_of([3, 3, 1, 2, 2], categorical_features=["x"], grid_resolution=2) == [2, 3]
    assert grid_of(pd.Categorical(["hi", "lo"], ["lo", "unused", "hi"])) == ["lo", "hi"]


def test_dates_may_be_given_as_text_and_integers_are_not_rounded(tree):
    result = ft.partial_dependence(lambda X: X["day"].dt.day, FRAME, "day", grid=["2024-05-17"])
    assert result.average.item() == 17
    result = ft.partial_dependence(lambda X: X["rooms"], FRAME, "rooms", grid=[0.5, 9])
    assert result.average.ravel().tolist() == [0.5, 9]


def test_a_models_own_categories_are_known_and_long_tables_are_sampled():
    model = ft.DecisionTreeRegressor(categorical_features=["rooms"]).fit(FRAME, TARGETS)
    result = ft.partial_dependence(model, FRAME, "rooms", max_samples=10, individual=True)
    assert (result.grids[0].dtype, result.individual.shape) == (object, (10, 5, 1))


def test_results_stay_readable_and_names_stay_text():
    X = {f"{SCRIPT}{i}": np.arange(100.0) for i in range(300)}
    first = next(iter(X))
    assert_readable(ft.permutation_importance(lambda X: X[first] / 2, X, X[first], n_repeats=1))
    model = ft.DecisionTreeClassifier().fit(X, [f"{SCRIPT}{i}" for i in range(100)])
    assert_readable(ft.partial_dependence(model, X, first, grid_resolution=100))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["absent"]}, "'absent' is not a column"),
        ({"features": []}, "at least one column"),
        ({"metric": "f2"}, "metric must be one of"),
        ({"metric": "accuracy"}, "not a metric of regression"),
        ({"n_repeats": 0}, "n_repeats"),
    ],
)
def test_bad_requests_for_importance_are_rejected(tree, options, message):
    with pytest.raises(ValueError, match=message):
        ft.permutation_importance(tree, FRAME, TARGETS, **options)


@pytest.mark.parametrize(
    ("features", "options", "message"),
    [
        (["size", "rooms", "day"], {}, "one column, or two"),
        ("absent", {}, "not a column"),
        ("size", {"grid": ["big"]}, "holds text values, but the column holds numeric"),
        ("day", {"grid": [3]}, "holds numeric values, but the column holds datetime"),
        ("size", {"grid": []}, "at least one value"),
        (["size", "day"], {"grid": [1]}, "must be a dict"),
        ([0, 1], {"grid": {0: range(2000), 1: range(2000)}}, "4,000,000 points"),
    ],
)
def test_bad_requests_for_dependence_are_rejected(tree, features, options, message):
    with pytest.raises(ValueError, match=message):
        ft.partial_dependence(tree, FRAME, features, **options)
