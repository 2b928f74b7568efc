"""Gradient boosting of several regression outputs, with either strategy."""

import pickle
import sqlite3

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

import fasttree as ft
from fasttree import GradientBoostingRegressor as Regressor
from helpers.partitioned import raw_table

each_strategy = pytest.mark.parametrize("strategy", ["per_output", "vector"])


def table(n_rows=600):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4))
    Y = np.column_stack([X[:, 0], 1000 * X[:, 0] * X[:, 1] + 5e4, abs(X[:, 2]) / 100])
    return X, Y + rng.normal(size=Y.shape) * Y.std(axis=0) / 4


def test_a_tree_for_each_output_equals_separate_fits():
    X, Y = table()
    weights, params = np.arange(600) % 3, {"n_estimators": 5, "max_depth": 2}
    separate = np.column_stack([Regressor(**params).fit(X, y, weights).predict(X) for y in Y.T])
    assert_allclose(Regressor(**params).fit(X, Y, weights).predict(X), separate, 1e-5, 1e-7)


def test_vector_leaves_are_mean_residuals():
    X, Y = table()
    model = Regressor(n_estimators=2, multi_strategy="vector", l2_regularization=0).fit(X, Y)
    residuals, leaves = Y - next(model.staged_predict(X)), model.apply(X)[:, 1]
    means = pd.DataFrame(residuals).groupby(leaves).mean()
    scales = Y.std(axis=0)
    assert_allclose(model.trees_[1].value[means.index] / scales, 0.1 * means / scales, 2**-12, 1e-6)


@each_strategy
def test_losses_are_in_units_of_the_variance(strategy):
    X, Y = table()
    # The training loss of cross-fitted features would not be that of the predictions.
    model = Regressor(multi_strategy=strategy, generate_features=False)
    model.fit(X[:400], Y[:400], X_val=[X[400:500], X[500:]], y_val=[Y[400:500], Y[500:]])
    errors = (model.predict(X) - Y) ** 2 / Y[:400].var(axis=0)
    histories = [model.train_loss_, *(each["loss"] for each in model.validation_history_)]
    for part, losses in zip(np.split(errors, [400, 500]), histories, strict=True):
        assert losses[model.n_iter_ - 1] == pytest.approx(part.mean(), rel=1e-4)
    assert model.score(X[500:], Y[500:]) == pytest.approx(r2_score(Y[500:], model.predict(X[500:])))
    assert model.score(X[500:], Y[500:]) > 0.7


@each_strategy
def test_units_do_not_matter(strategy):
    X, Y = table()
    Y, units = np.column_stack([Y, np.full(600, 7.3)]), 2.0 ** np.array([400, -400, 0, 0])
    model = Regressor(n_estimators=5, multi_strategy=strategy)
    expected = model.fit(X, Y).predict(X)
    assert_array_equal(model.fit(X, Y * units).predict(X), expected * units)
    assert (expected[:, 3] == 7.3).all()


@each_strategy
def test_threads_do_not_change_the_bits(strategy):
    X, Y = table(9000)
    one, three = (Regressor(n_estimators=4, multi_strategy=strategy, n_jobs=n) for n in (1, 3))
    assert_array_equal(one.fit(X, Y).predict(X), three.fit(X, Y).predict(X))


@each_strategy
def test_raw_table_saves_explains_and_exports(strategy, tmp_path):
    frame = raw_table(1500, "values").drop(columns=["day", "flag"])
    X, Y = frame.drop(columns="y"), np.column_stack([frame["y"], 50 * frame["b"] - frame["y"]])
    model = Regressor(multi_strategy=strategy, callbacks=[lambda info: info.round == 6]).fit(X, Y)
    expected = model.set_params(callbacks=None).predict(X)
    assert model.params_["target_statistics"]
    model.save(tmp_path / "model")
    for loaded in ft.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(loaded.predict(X), expected)
    assert_allclose(model.shap_values(X[:30]).sum(axis=1) + model.expected_value_, expected[:30])
    assert_allclose(model.truncate(3).predict(X), list(model.staged_predict(X))[2])
    database = sqlite3.connect(":memory:")
    X.to_sql("t", database)
    assert_allclose(database.execute(model.to_sql("t")).fetchall(), expected)
    database.close()


@each_strategy
def test_onnx(strategy):
    X, Y = table()
    model = Regressor(n_estimators=4, multi_strategy=strategy).fit(X, Y)
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(model.to_onnx().SerializeToString())
    assert_allclose(session.run(None, {"X": X})[0], model.predict(X))


@each_strategy
def test_warm_start(strategy):
    X, Y = table()
    model = Regressor(n_estimators=6, max_depth=2, multi_strategy=strategy)
    expected = model.fit(X, Y).predict(X)
    model.set_params(n_estimators=3).fit(X, Y).set_params(n_estimators=6, warm_start=True)
    assert_allclose(model.fit(X, Y).predict(X), expected, 1e-4, 1e-6)
    with pytest.raises(ValueError, match="y has 2 outputs; the model has 3"):
        model.set_params(n_estimators=7).fit(X, Y[:, :2])


@pytest.mark.parametrize(
    ("params", "arguments", "message"),
    [
        ({"loss": "huber"}, {}, 'needs loss="squared_error"'),
        ({"monotonic_cst": [1, 0, 0, 0]}, {}, "monotonic_cst .* several outputs"),
        ({}, {"offset": np.zeros(600)}, "offset has 1 column.*needs 3"),
        ({}, {"X_val": np.zeros((2, 4)), "y_val": np.zeros(2)}, "the model has 3"),
    ],
)
def test_refusals(params, arguments, message):
    with pytest.raises(ValueError, match=message):
        Regressor(**params).fit(*table(), **arguments)


def test_intervals_are_refused():
    X, Y = table(100)
    model = Regressor(n_estimators=3, early_stopping=True).fit(X, Y)
    with pytest.raises(ValueError, match="predict_interval needs one output; the model has 3"):
        model.predict_interval(X)
