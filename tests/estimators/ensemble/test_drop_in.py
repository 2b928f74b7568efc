"""What programs written for scikit-learn's ensembles use, besides fitting and predicting."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import f1_score, mean_absolute_error
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import fasttree as ft

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 5)).astype(np.float32)
VALUES = X @ RNG.normal(size=(5, 2)) + RNG.normal(size=(150, 2))
Y, LABELS = VALUES[:, 0], np.where(VALUES[:, 0] > 0, "yes", "no")
WEIGHTS = {
    "none": None,
    "zeros": (np.arange(150) % 3 > 0) * 1.0,
    "uneven": RNG.uniform(0.5, 2, 150) * (np.arange(150) % 7 > 0),
}
SAMPLED = [ft.RandomForestRegressor, ft.ExtraTreesRegressor, ft.BaggingRegressor]


@pytest.mark.parametrize("cls", [*SAMPLED, ft.AdaBoostRegressor])
def test_an_ensemble_is_a_sequence_of_its_estimators(cls):
    model = cls(n_estimators=4, random_state=0)
    assert model
    with pytest.raises(ft.NotFittedError):
        len(model)
    expected = [member.predict(X) for member in model.fit(X, Y).estimators_]
    assert len(model) == 4
    assert_array_equal([member.predict(X) for member in model], expected)
    assert_array_equal([member.predict(X) for member in model[1::2]], expected[1::2])
    assert_array_equal([model[i].predict(X) for i in np.arange(-4, 0)], expected)
    with pytest.raises(IndexError):
        model[4]
    with pytest.raises(TypeError):
        model["max_depth"]


def test_a_search_takes_ensembles_as_candidates():
    candidates = [ft.RandomForestRegressor(2), ft.ExtraTreesRegressor(2).fit(X, Y)]
    search = GridSearchCV(Pipeline([("model", candidates[0])]), {"model": candidates}, cv=2)
    assert list(search.fit(X, Y).cv_results_["param_model"]) == candidates


def test_the_decision_path_is_that_of_scikit_learn():
    settings = {"n_estimators": 3, "max_depth": 1, "bootstrap": False}
    (found, starts), (expected, expected_starts) = (
        library.RandomForestRegressor(**settings).fit(X, Y).decision_path(X)
        for library in (ft, sklearn.ensemble)
    )
    assert found.format == expected.format
    assert_array_equal(found.toarray(), expected.toarray())
    assert_array_equal(starts, expected_starts)


def test_the_decision_path_joins_those_of_the_trees():
    model = ft.RandomForestClassifier(5, random_state=0).fit(X, LABELS)
    indicator, starts = model.decision_path(X)
    for tree, block in zip(model, np.hsplit(indicator.toarray(), starts[1:-1]), strict=True):
        assert_array_equal(block, tree.decision_path(X).toarray())


@pytest.mark.parametrize("cls", SAMPLED)
@pytest.mark.parametrize("bootstrap", [True, False])
@pytest.mark.parametrize("weights", WEIGHTS)
def test_each_tree_was_grown_on_its_listed_rows(cls, bootstrap, weights):
    weights = None if WEIGHTS[weights] is None else WEIGHTS[weights].copy()
    model = cls(n_estimators=3, bootstrap=bootstrap, random_state=0).fit(X, Y, weights)
    if weights is not None:
        weights[:] = 1
    for tree, rows in zip(
        model, pickle.loads(pickle.dumps(model)).estimators_samples_, strict=True
    ):
        is_memorised = np.isclose(tree.predict(X), Y, rtol=1e-12, atol=0)
        assert_array_equal(np.unique(rows), np.flatnonzero(is_memorised))
        if weights is None:
            assert_allclose(tree.tree_.value[0], Y[rows].mean())


def test_the_listed_rows_give_the_out_of_bag_predictions_as_in_scikit_learn():
    for library in ft, sklearn.ensemble:
        model = library.RandomForestRegressor(20, max_samples=70, oob_score=True, random_state=0)
        samples = model.fit(X, Y).estimators_samples_
        assert {(rows.shape, rows.dtype.name) for rows in samples} == {((70,), "int32")}
        is_out = [~np.isin(np.arange(150), rows) for rows in samples]
        predictions = [tree.predict(X) for tree in model]
        assert_allclose(np.average(predictions, 0, is_out), model.oob_prediction_)


@pytest.mark.parametrize("max_features", [2, 1.0])
@pytest.mark.filterwarnings("ignore::fasttree.IgnoredColumnsWarning")
def test_each_tree_splits_on_its_listed_columns(max_features):
    frame = pd.DataFrame(X, columns=list("abcde"))
    frame.insert(0, "name", [f"person {i}" for i in range(150)])
    model = ft.BaggingRegressor(n_estimators=3, max_features=max_features, warm_start=True)
    model.fit(frame, Y).set_params(n_estimators=6).fit(frame, Y)  # with other seeds
    for tree, columns in zip(model, model.estimators_features_, strict=True):
        assert set(tree.tree_.feature) == {-1, *columns}


def test_samples_that_are_not_known_are_not_made_up(tmp_path):
    model = ft.BaggingRegressor(n_estimators=2, warm_start=True).fit(X, Y)
    first = model.estimators_samples_
    assert_array_equal(model.set_params(n_estimators=3).fit(X, Y).estimators_samples_[:2], first)
    model.save(tmp_path / "model.ftree")
    loaded = ft.load(tmp_path / "model.ftree")
    assert not hasattr(loaded, "estimators_features_")
    for continued, n_rows in (loaded, 150), (model, 100):
        continued.set_params(n_estimators=4).fit(X[:n_rows], Y[:n_rows])
        with pytest.raises(AttributeError, match="no estimators_samples_"):
            _ = continued.estimators_samples_


@pytest.mark.parametrize("y", [Y, VALUES], ids=["one output", "two outputs"])
def test_a_function_scores_the_out_of_bag_values_as_in_scikit_learn(y):
    for library in ft, sklearn.ensemble:
        model = library.RandomForestRegressor(30, oob_score=mean_absolute_error, random_state=0)
        assert model.fit(X, y).oob_score_ == mean_absolute_error(y, model.oob_prediction_)


def test_a_function_gets_the_labels_of_the_rows_that_are_scored():
    metric, weights = partial(f1_score, pos_label="no"), WEIGHTS["zeros"]
    model = ft.BaggingClassifier(n_estimators=30, oob_score=metric, random_state=0)
    best = model.fit(X, LABELS, weights).oob_decision_function_.argmax(axis=1)
    assert model.oob_score_ == metric(LABELS[weights > 0], model.classes_[best][weights > 0])


def test_a_function_gets_several_labels():
    y, metric = (VALUES > 0).astype(int), partial(f1_score, average="macro")
    model = ft.RandomForestClassifier(30, oob_score=metric, random_state=0).fit(X, y)
    assert model.oob_score_ == metric(y, model.oob_decision_function_.argmax(axis=1))


def test_a_model_with_a_function_can_be_saved_pickled_and_cloned(tmp_path):
    model = ft.RandomForestRegressor(30, oob_score=mean_absolute_error, random_state=0).fit(X, Y)
    assert clone(pickle.loads(pickle.dumps(model))).fit(X, Y).oob_score_ == model.oob_score_
    model.save(tmp_path / "model.ftree")
    loaded = ft.load(tmp_path / "model.ftree")
    assert loaded.oob_score_ == model.oob_score_
    with pytest.raises(ValueError, match="oob_score must be True, False or a function"):
        loaded.fit(X, Y)  # rather than change the metric silently


def test_a_function_must_return_a_number():
    with pytest.raises(TypeError, match="oob_score must return one number"):
        ft.RandomForestRegressor(30, oob_score=np.subtract, random_state=0).fit(X, Y)
