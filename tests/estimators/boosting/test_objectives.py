"""A loss is one subclass of `Objective`. Those here are known only to this file."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from fasttree._estimators.boosting.objectives import Objective
from fasttree._estimators.boosting.regression_objectives import REGRESSION_OBJECTIVES
from helpers.boosting_problems import smooth_problem


class Geometric(Objective):
    """The negative log-likelihood of geometric counts, whose mean is exp(score)."""

    name, link = "geometric", "exp"

    def check_targets(self, y, label):
        if (y < 0).any():
            raise ValueError(f"{label} must hold counts")

    def loss(self, y, scores):
        return (1 + y) * np.logaddexp(0, scores) - y * scores

    def gradients(self, y, scores):
        p = 1 / (1 + np.exp(-scores))
        return (1 + y) * p - y, (1 + y) * p * (1 - p)


class Median(Objective):
    """Absolute error in NumPy, with the booster's refit of the leaves."""

    name, leaf_quantile = "median", 0.5

    def gradients(self, y, scores):
        return np.sign(scores - y), 1


@pytest.fixture(autouse=True)
def _register(monkeypatch):
    for cls in Geometric, Median:
        monkeypatch.setitem(REGRESSION_OBJECTIVES, cls.name, cls)


def counts(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    means = 5 * np.exp(np.sin(2 * X["a"]) + X["b"] / 2).to_numpy()
    return X, rng.geometric(1 / (1 + means)) - 1.0, means


def test_a_new_objective_starts_from_its_best_constant():
    X, y, _ = counts(500)
    model = ft.GradientBoostingRegressor(loss="geometric", n_estimators=1, learning_rate=1e-12)
    assert_allclose(model.fit(X, y).predict(X), y.mean(), rtol=1e-6)


def test_a_new_objective_stops_early_on_its_own_loss():
    (X, y, _), (X_val, y_val, _) = counts(1000), counts(500, seed=1)
    model = ft.GradientBoostingRegressor(loss="geometric", n_estimators=500, n_iter_no_change=7)
    model.fit(X, y, X_val=X_val, y_val=y_val)
    assert model.n_iter_ == model.validation_loss_.argmin() + 1 == len(model.validation_loss_) - 7
    losses = [Geometric().loss(y_val, np.log(each)).mean() for each in model.staged_predict(X_val)]
    assert_allclose(model.validation_loss_[: model.n_iter_], losses, rtol=1e-9)


def test_a_new_objective_predicts_saves_and_exports_through_its_link(tmp_path):
    (X, y, _), (X_new, _, means) = counts(3000), counts(200, seed=1)
    model = ft.GradientBoostingRegressor(loss="geometric", learning_rate=0.2).fit(X, y)
    predicted = model.predict(X_new)
    assert np.median(abs(np.log(predicted / means))) < 0.2
    assert_allclose(model.shap_values(X_new).sum(axis=1) + model.expected_value_, np.log(predicted))
    model.save(tmp_path / "model.ftree")
    assert_array_equal(ft.load(tmp_path / "model.ftree").predict(X_new), predicted)
    with closing(sqlite3.connect(":memory:")) as database:
        X_new.to_sql("rows", database)
        assert_allclose(np.ravel(database.execute(model.to_sql("rows")).fetchall()), predicted)


def test_a_new_objective_checks_targets_and_warm_starts_only_under_the_same_link():
    X, y, _ = counts(100)
    model = ft.GradientBoostingRegressor(loss="geometric", n_estimators=2, warm_start=True)
    with pytest.raises(ValueError, match="y_val must hold counts"):
        model.fit(X, y, X_val=X, y_val=-y)
    with pytest.raises(ValueError, match="needs some positive y"):
        model.fit(X, 0 * y)
    assert model.fit(X, y).set_params(loss="poisson", n_estimators=3).fit(X, y).n_iter_ == 3
    with pytest.raises(ValueError, match="on the same scale"):
        model.set_params(loss="median", n_estimators=4).fit(X, y)


def test_a_new_objective_can_refit_its_leaves():
    X, y = smooth_problem(1001)
    model = ft.GradientBoostingRegressor(loss="median", n_estimators=1, learning_rate=1)
    leaves = model.fit(X, y).apply(X)[:, 0]
    below = pd.Series(y < model.predict(X) + 1e-9).groupby(leaves).mean()
    assert len(below) > 10
    assert_allclose(below, 0.5, atol=0.03)


def test_an_objective_without_a_kernel_is_refused_on_a_cluster():
    with pytest.raises(ValueError, match="loss='geometric' cannot be used in a distributed fit"):
        ft.distributed.fit(ft.GradientBoostingRegressor(loss="geometric"), None, "y")
