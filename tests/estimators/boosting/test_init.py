"""`init`, and the other names of scikit-learn's boosters."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge
from sklearn.neighbors import KNeighborsRegressor

import fasttree as ft

RNG = np.random.default_rng(0)
X = RNG.integers(12, size=(300, 3)).astype(float)
Y = X[:, 0] + 3 * np.sin(X[:, 1]) + RNG.normal(size=300)
FEW = {"n_estimators": 4, "learning_rate": 0.5, "max_depth": 1}


@pytest.mark.parametrize("init", ["zero", LinearRegression()], ids=str)
def test_a_regressor_predicts_as_that_of_scikit_learn(init):
    ours = ft.GradientBoostingRegressor(init=init, l2_regularization=0, min_samples_leaf=1, **FEW)
    ours.fit(X, Y)
    theirs = sklearn.ensemble.GradientBoostingRegressor(init=clone(init, safe=False), **FEW)
    expected = list(theirs.fit(X, Y).staged_predict(X + 0.2))
    assert_allclose(list(ours.staged_predict(X + 0.2)), expected, atol=0.02)
    assert_allclose(ours.predict(X + 0.2), expected[-1], atol=0.02)
    assert ours.n_estimators_ == theirs.n_estimators_
    assert not hasattr(init, "coef_")


@pytest.mark.parametrize("n_classes", [2, 3])
def test_tiny_steps_leave_the_probabilities_of_init(n_classes):
    labels = np.array(["c", "a", "b"])[Y.argsort().argsort() * n_classes // 300]
    init = LogisticRegression(tol=1e-8, max_iter=1000)
    model = ft.GradientBoostingClassifier(init=init, n_estimators=1, learning_rate=1e-6)
    model.fit(X, labels)
    assert_allclose(model.predict_proba(X), init.fit(X, labels).predict_proba(X), atol=1e-3)
    assert_array_equal(model.predict(X), init.predict(X))


def test_a_log_link_takes_the_logarithm_of_init():
    counts = RNG.poisson(np.exp(Y / 8))
    model = ft.GradientBoostingRegressor(loss="poisson", init=PoissonRegressor(), **FEW)
    offset = np.log(model.fit(X, counts).init_.predict(X))
    plain = clone(model).set_params(init=None).fit(X, counts, offset=offset)
    assert_array_equal(model.predict(X), plain.predict(X, offset=offset))


def test_init_stays_with_the_model_until_the_next_fit():
    model = ft.GradientBoostingRegressor(init=Ridge(), **FEW).set_params(init__alpha=7)
    stages = list(model.fit(X, Y).staged_predict(X))
    assert model.init_.alpha == model.get_params()["init__alpha"] == 7
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(X), stages[-1])
    assert_allclose(model.truncate(2).predict(X), stages[1])
    model.set_params(warm_start=True, n_estimators=6).fit(X[:100], Y[:100])
    assert_allclose(list(model.staged_predict(X))[:4], stages)
    model.set_params(warm_start=False, init=None).fit(X, Y)
    assert_array_equal(model.predict(X), clone(model).fit(X, Y).predict(X))


def test_the_tools_see_what_init_adds():
    model = ft.GradientBoostingRegressor(init=LinearRegression(), **FEW).fit(X, Y)
    assert model.feature_importances_[0] == 0
    assert ft.permutation_importance(model, X, Y).importances_mean.argmax() == 0
    assert np.ptp(ft.partial_dependence(model, X, 0).average) > 8
    assert ft.evaluate(model, X, Y).scores["r2"] == pytest.approx(model.score(X, Y))


def test_intervals_need_rows_that_init_did_not_see():
    model = ft.GradientBoostingRegressor(init=LinearRegression(), early_stopping=True, **FEW)
    with pytest.raises(ValueError, match="as does an estimator as init"):
        model.fit(X, Y).predict_interval(X)
    lower, upper = model.fit(X[:150], Y[:150], X_val=X[150:], y_val=Y[150:]).predict_interval(X).T
    assert 0.8 < np.mean((lower <= Y) & (upper >= Y)) < 0.98


def test_what_cannot_include_init_is_refused(tmp_path):
    model = ft.GradientBoostingRegressor(init=KNeighborsRegressor(), **FEW).fit(X, Y)
    with pytest.raises(TypeError, match="or pickle the model"):
        model.save(tmp_path / "model.ftree")
    for call, message in [
        (lambda: model.to_sql("t"), "estimator as init"),
        (lambda: ft.backend.Predictor.of(model).predict(X), "offset"),
        (lambda: model.predict(X, offset=Y), "pass no others"),
        (lambda: model.fit(X, Y, offset=Y), "pass no others"),
        (lambda: model.fit(X, Y, np.ones(300)), "takes no sample_weight"),
        (lambda: model.set_params(init="mean").fit(X, Y), "init must be"),
        (lambda: ft.GradientBoostingClassifier(init=Ridge()).fit(X, Y > 5), "predict_proba"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


def test_is_categorical_is_that_of_scikit_learn():
    frame = pd.DataFrame(X, columns=list("abc"))
    for table in frame, frame.astype({"b": int}).astype({"b": "category"}):
        theirs = sklearn.ensemble.HistGradientBoostingRegressor(max_iter=1).fit(table, Y)
        ours = ft.GradientBoostingRegressor(n_estimators=1).fit(table, Y)
        assert_array_equal(ours.is_categorical_, theirs.is_categorical_, strict=True)
