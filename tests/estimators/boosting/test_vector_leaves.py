"""Vector leaves: one tree a round for all classes."""

import pickle
import sqlite3

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss

import fasttree as ft
from helpers.partitioned import raw_table


def vector(**params):
    return ft.GradientBoostingClassifier(**{"multi_strategy": "vector"} | params)


def blobs(n_rows=900, n_classes=5, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=n_rows)
    return rng.normal(size=(n_classes, 6))[y] + rng.normal(size=(n_rows, 6)), y


def softmax_derivatives(y, scores):
    p, n_classes = softmax(scores, axis=1), scores.shape[1]
    return p - np.eye(n_classes)[y], p * (1 - p) * n_classes / (n_classes - 1)


@pytest.fixture(scope="module")
def averaged():
    """Several models, on missing values and on ordered, unordered and encoded categories."""
    frame = raw_table(1200, "three").drop(columns=["day", "flag"])
    frame["colour"] = pd.Categorical(frame["colour"], ["red", "green", "blue"], ordered=True)
    X, y, weights = frame.drop(columns=["y", "w"]), frame["y"], frame["w"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fasttree._estimators.boosting.params._MIN_SCORES_TO_AVERAGE", 0)
        model = vector(callbacks=[lambda info: info.round == 12]).fit(X, y, weights)
    return model.set_params(callbacks=None), X, y


@pytest.mark.parametrize("l1", [0.0, 0.7])
def test_leaves_and_gains_are_those_of_newton_steps(l1):
    X, y = blobs()
    rng = np.random.default_rng(1)
    weights, offset = rng.uniform(0.5, 2, len(y)), rng.normal(size=(len(y), 5)) / 3
    model = vector(n_estimators=4, learning_rate=0.3, l1_regularization=l1, l2_regularization=2)
    model.fit(X, y, weights, offset=offset)
    weights, leaves = weights[:, None] / weights.mean(), model.apply(X)
    stages = list(model.staged_decision_function(X, offset=offset))
    assert leaves.shape == (len(y), 4)

    def step_and_gain(g, h):
        shrunk = np.sign(g.sum(axis=0)) * np.maximum(abs(g.sum(axis=0)) - l1, 0)
        return -shrunk / (h.sum(axis=0) + 2), (shrunk**2 / (h.sum(axis=0) + 2)).sum()

    for i in range(1, 4):
        tree = model.trees_[i]
        g, h = (part * weights for part in softmax_derivatives(y, stages[i - 1]))
        total = -step_and_gain(g, h)[1]
        for leaf in np.unique(leaves[:, i]):
            step, gain = step_and_gain(g[leaves[:, i] == leaf], h[leaves[:, i] == leaf])
            assert_allclose(tree.value[leaf], 0.3 * step, rtol=2**-12, atol=1e-5)
            total += gain
        # A class whose gain at a split is negative, because of the penalties, counts as zero.
        assert total <= tree.impurity[0] * tree.weight[0] < 1.2 * total
        expected = log_loss(y, softmax(stages[i], axis=1), sample_weight=weights.ravel())
        assert model.train_loss_[i] == pytest.approx(expected, rel=1e-5)


def test_validation_and_unsampled_rows_get_their_scores():
    X, y = blobs()
    model = vector(subsample=0.5, learning_rate=0.3)
    model.fit(X[:500], y[:500], X_val=[X[500:700], X[700:]], y_val=[y[500:700], y[700:]])
    assert len(model.trees_) == model.n_iter_ < len(model.train_loss_)
    histories = [model.train_loss_, *(each["loss"] for each in model.validation_history_)]
    for rows, losses in zip(np.split(np.arange(900), [500, 700]), histories, strict=True):
        expected = log_loss(y[rows], model.predict_proba(X[rows]))
        assert losses[model.n_iter_ - 1] == pytest.approx(expected, rel=1e-5)


def test_every_tree_of_three_classes_has_a_useful_direction():
    y = np.arange(300) % 3
    X = np.column_stack([np.random.default_rng(0).normal(size=300), y])
    assert {tree.feature[0] for tree in vector(n_estimators=20).fit(X, y).trees_} == {1}


def test_is_as_accurate_as_a_tree_for_each_class():
    X, y = load_digits(return_X_y=True)
    losses = []
    for strategy in "vector", "per_output":
        model = vector(multi_strategy=strategy, n_jobs=1)
        model.fit(X[::3], y[::3], X_val=X[1::3], y_val=y[1::3])
        losses.append(log_loss(y[2::3], model.predict_proba(X[2::3])))
    assert losses[0] < losses[1]


@pytest.mark.parametrize("params", [{"n_estimators": 5}, {"tol": 0.5, "n_iter_no_change": 3}])
def test_threads_do_not_change_the_bits(params):
    X, y = blobs(9000, 7)
    weights = np.random.default_rng(0).random(len(y))
    one, three = (vector(subsample=0.8, n_jobs=n, **params).fit(X, y, weights) for n in (1, 3))
    assert_array_equal(one.decision_function(X), three.decision_function(X))
    assert_array_equal(one.feature_importances_, three.feature_importances_)


def test_custom_objective_and_sparse_input_give_the_same_model():
    X, y = blobs()
    X[X < 0] = 0
    expected = vector(n_estimators=3, max_depth=3).fit(X, y).predict_proba(X)
    custom = vector(n_estimators=3, max_depth=3, loss=softmax_derivatives).fit(X, y)
    assert_allclose(custom.predict_proba(X), expected, atol=1e-4)
    sparse = vector(n_estimators=3, max_depth=3).fit(sp.csr_array(X), y)
    assert_allclose(sparse.predict_proba(sp.csr_array(X)), expected)


def test_stages_and_truncation_of_averaged_models(averaged):
    model, X, y = averaged
    assert len(model.trees_) == 2 * model.n_iter_
    stages = list(model.staged_predict_proba(X))
    assert_allclose(stages[-1], model.predict_proba(X))
    assert_allclose(model.truncate(5).predict_proba(X), stages[4])
    assert_allclose(stages[0].mean(axis=0), y.value_counts(True).sort_index(), atol=0.03)


def test_saving_and_pickling(averaged, tmp_path):
    model, X, _ = averaged
    model.save(tmp_path / "model")
    for loaded in ft.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
        assert loaded.multi_strategy == loaded.params_["multi_strategy"] == "vector"


def test_shap_values_add_up(averaged):
    model, X, _ = averaged
    total = model.shap_values(X[:50]).sum(axis=1) + model.expected_value_
    assert_allclose(total, model.decision_function(X[:50]), atol=1e-9)


def test_sql(averaged):
    model, X, _ = averaged
    database = sqlite3.connect(":memory:")
    X.to_sql("t", database)
    found = pd.read_sql(model.to_sql("t"), database)
    database.close()
    assert_allclose(found.iloc[:, -3:], model.predict_proba(X), atol=1e-9)


def test_onnx():
    X, y = blobs()
    model = vector(n_estimators=5).fit(X, y)
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(model.to_onnx().SerializeToString())
    assert_allclose(session.run(None, {"X": X})[-1], model.predict_proba(X), atol=1e-9)


def test_warm_start_goes_on_as_one_fit_would():
    X, y = blobs()
    whole = vector(n_estimators=6).fit(X, y)
    parts = vector(n_estimators=3, warm_start=True).fit(X, y).set_params(n_estimators=6).fit(X, y)
    assert_allclose(parts.predict_proba(X), whole.predict_proba(X), atol=1e-6)


def test_warm_start_can_change_the_strategy(tmp_path):
    X, y = blobs()
    model = vector(n_estimators=2, warm_start=True).fit(X, y)
    model.set_params(n_estimators=4, multi_strategy="per_output").fit(X, y)
    expected, importances = model.predict_proba(X), model.feature_importances_
    model.set_params(n_estimators=6, multi_strategy="vector").fit(X, y).save(tmp_path / "model")
    assert len(model.trees_) == 2 + 2 * 5 + 2
    shorter = ft.load(tmp_path / "model").truncate(4)
    assert_allclose(shorter.predict_proba(X), expected)
    assert_allclose(shorter.feature_importances_, importances)


@pytest.mark.parametrize(
    ("n_classes", "n_estimators", "expected"),
    [(5, "auto", "vector"), (4, "auto", "per_output"), (5, 3, "per_output")],
)
def test_auto_chooses_by_classes_and_rounds(n_classes, n_estimators, expected):
    X, y = blobs(200, n_classes)
    auto, explicit = (
        vector(n_estimators=n_estimators, multi_strategy=strategy).fit(X, y)
        for strategy in ("auto", expected)
    )
    assert auto.params_["multi_strategy"] == expected
    assert_array_equal(auto.decision_function(X), explicit.decision_function(X))


@pytest.mark.parametrize(("strategy", "n_estimators"), [("vector", 4), ("per_output", "auto")])
def test_warm_start_keeps_the_strategy_under_auto(strategy, n_estimators):
    X, y = blobs(200)
    model = vector(n_estimators=2, multi_strategy=strategy, warm_start=True).fit(X, y)
    model.set_params(n_estimators=n_estimators, multi_strategy="auto").fit(X, y)
    assert model.n_iter_ > 2
    assert model.params_["multi_strategy"] == strategy
    last = model.trees_[-1]
    assert len(last.value_data) == last.n_nodes * (5 if strategy == "vector" else 1)


def test_interaction_constraints_hold():
    model = vector(n_estimators=5, interaction_cst="no_interactions").fit(*blobs())
    assert all(len(set(tree.feature) - {-1}) == 1 for tree in model.trees_)


def test_two_classes_have_one_score_with_either_strategy():
    X, y = blobs(n_classes=2)
    default = ft.GradientBoostingClassifier().fit(X, y)
    assert default.params_["multi_strategy"] == "per_output"
    assert_array_equal(vector().fit(X, y).decision_function(X), default.decision_function(X))


def test_constant_features_give_the_class_frequencies():
    model = vector(n_estimators=3).fit(np.zeros((40, 1)), [0, 0, 1, 2] * 10)
    assert_allclose(model.predict_proba([[0]]), [[0.5, 0.25, 0.25]], atol=1e-6)


def test_unknown_strategy_leaves_the_model_whole():
    X, y = blobs()
    model = vector(n_estimators=2).fit(X, y)
    expected = model.predict_proba(X)
    with pytest.raises(ValueError, match=r"multi_strategy.*vector"):
        model.set_params(multi_strategy="multi_output_tree").fit(X, y)
    assert_array_equal(model.predict_proba(X), expected)
