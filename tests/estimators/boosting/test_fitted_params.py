"""``params_``: what each parameter was in the fit."""

import copy
import json
import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold

import fasttree as ft
from helpers.partitioned import InProcessFrame, fit_locally, raw_table, split_unevenly

X = np.random.default_rng(0).normal(size=(400, 4))
Y = X[:, 0] * X[:, 1] + np.random.default_rng(1).normal(size=400)


def test_the_defaults_are_those_of_the_manual():
    model = ft.GradientBoostingRegressor().fit(X, Y)
    assert model.params_ == model.get_params() | {
        "multi_strategy": "per_output",
        "n_estimators": model.n_iter_,
        "learning_rate": 0.025,
        "max_leaf_nodes": 6,
        "min_samples_leaf": 5,
        "subsample": 0.9,
        "max_features": 0.5,
        "max_thresholds": 16,
        "target_statistics": False,
        "early_stopping": True,
        "validation": "random",
        "n_iter_no_change": 100,
        "generate_features": bool(model.generated_features_),
        "random_state": 0,
    }
    assert "auto" not in model.params_.values()
    assert len(model.trees_) == model.n_iter_


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"max_depth": 3, "min_samples_leaf": 0.1},
        {"early_stopping": True, "learning_rate": 0.5},
        {"subsample": 0.5, "random_state": np.random.RandomState(0)},
    ],
)
def test_they_repeat_a_fit_with_a_number_of_rounds(params):
    model = ft.GradientBoostingClassifier(n_estimators=30, **params).fit(X, Y > 0)
    again = ft.GradientBoostingClassifier(**model.params_).fit(X, Y > 0)
    assert "auto" not in model.params_.values()
    assert again.params_ == model.params_
    assert_array_equal(again.predict_proba(X), model.predict_proba(X))


def test_they_repeat_a_fit_that_stopped_on_a_validation_set():
    rows = {"X": X[:300], "y": Y[:300], "X_val": X[300:], "y_val": Y[300:]}
    model = ft.GradientBoostingRegressor(learning_rate=0.1).fit(**rows)
    again = ft.GradientBoostingRegressor(**model.params_)
    assert_array_equal(again.fit(**rows).predict(X), model.predict(X))
    with pytest.raises(ValueError, match="validation=None holds out no rows"):
        again.fit(X, Y)


def test_later_changes_do_not_reach_them(tmp_path):
    model = ft.GradientBoostingRegressor(n_estimators=3, monotonic_cst=[1, 0, 0, 0]).fit(X, Y)
    expected = copy.deepcopy(model.params_)
    model.monotonic_cst[1] = model.params_["monotonic_cst"][2] = 1
    model.set_params(learning_rate=1).save(tmp_path / "model")
    for each in model, ft.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert each.params_ == expected
    assert model.fit(X, Y).params_["learning_rate"] == 1


def test_functions_and_splitters_are_named_as_in_a_file(tmp_path):
    def loss(y, predicted):
        return predicted - y, np.ones_like(y)

    model = ft.GradientBoostingRegressor(loss=loss, n_estimators=3, validation=KFold(2)).fit(X, Y)
    model.save(tmp_path / "model")
    assert (model.params_["loss"], model.params_["validation"]) == ("custom", "splitter")
    assert ft.load(tmp_path / "model").params_ == model.params_


def test_a_model_without_them_says_so(tmp_path):
    with pytest.raises(AttributeError, match="not fitted"):
        _ = ft.GradientBoostingRegressor().params_
    ft.GradientBoostingRegressor(n_estimators=3).fit(X, Y).save(tmp_path / "new")
    with zipfile.ZipFile(tmp_path / "new") as new, zipfile.ZipFile(tmp_path / "old", "w") as old:
        header = json.loads(new.read("model.json"))
        del header["fitted_params"]
        for name in new.namelist():
            old.writestr(name, json.dumps(header) if name == "model.json" else new.read(name))
    model = ft.load(tmp_path / "old")
    with pytest.raises(AttributeError, match="an earlier fasttree"):
        _ = model.params_
    model.set_params(warm_start=True, n_estimators=5).fit(X, Y)
    assert model.params_["n_estimators"] == 5


def test_a_distributed_fit_sets_them():
    frame = raw_table(400, "values").drop(columns="w")
    model = ft.GradientBoostingRegressor(learning_rate=0.5, validation="random")
    expected = fit_locally(copy.copy(model), frame).params_
    InProcessFrame(split_unevenly(frame)).fit(model)
    assert model.params_ == expected | {"n_estimators": model.n_iter_}
    assert model.params_["target_statistics"] is True
