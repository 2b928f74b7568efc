"""Awkward input gets the right prediction, or an error that names the cause, from every estimator.

Most cases are two clearly separated groups of rows, which any correct learner separates.
"""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from helpers.awkward import (
    MISTAKES,
    MOMENT,
    NOISE,
    SIGNALS,
    STEP,
    WEIGHTS,
    N,
    X,
    Y,
    either,
    frame,
)
from helpers.tables import draws_rows, with_depth


def outputs(model, table):
    return getattr(model, "predict_proba", model.predict)(table)


def assert_separates(model, table, y=Y):
    assert_allclose(model.predict(table), y, atol=0.2)


def having(model, **params):
    if lacking := params.keys() - model.get_params():
        pytest.skip(f"{model} has no {lacking.pop()}")
    return model.set_params(**params)


@pytest.mark.parametrize("table", SIGNALS.values(), ids=SIGNALS)
def test_any_difference_is_learned_and_survives_saving(estimator, table, tmp_path):
    assert_separates(estimator.fit(table, Y), table)
    estimator.save(tmp_path / "model")
    assert_array_equal(outputs(ft.load(tmp_path / "model"), table), outputs(estimator, table))


@pytest.mark.parametrize(
    ("offset", "scale"), [(1e9, 1), (-1e9, 1), (0, 1e-4), (0, 1e-8), (0, 1e-12), (0, 1e20)]
)
def test_targets_are_learned_at_any_offset_and_scale(regressor, offset, scale):
    y = offset + scale * Y
    assert_allclose((regressor.fit(X, y).predict(X) - offset) / scale, Y, atol=0.2)
    assert regressor.score(X, y) > 0.95


@pytest.mark.parametrize("offset", [0, 1e6, 1e9])
def test_rounding_noise_is_not_learned(regressor, offset):
    if "max_thresholds" in regressor.get_params():  # a threshold near the step leaves real errors
        regressor.set_params(max_thresholds=None, subsample=1.0)
    regressor.fit(STEP, offset + np.where(Y, 0.4, 0.3))
    assert len(np.unique(regressor.predict(STEP))) == 2
    if hasattr(regressor, "get_n_leaves"):
        assert regressor.get_n_leaves() == 2


@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
def test_weights_work_at_any_scale(estimator, weights):
    assert_separates(estimator.fit(either(0, 1), Y, weights), either(0, 1))


def test_vanishing_weights_leave_outputs_and_importances_finite(estimator):
    rng = np.random.default_rng(1)
    estimator.fit(X, Y ^ (rng.random(N) < 0.2), 10 ** rng.uniform(-300, 0, N) + (NOISE[:, 0] > 0))
    assert np.isfinite(outputs(estimator, X)).all()
    if hasattr(type(estimator), "feature_importances_"):
        assert estimator.feature_importances_.min() >= 0
        assert estimator.feature_importances_.sum() == pytest.approx(1)


def test_a_weight_of_zero_is_a_dropped_row(estimator):
    if "subsample" in estimator.get_params():  # a row is drawn by its position
        estimator.set_params(subsample=1.0)
    rng = np.random.default_rng(2)
    y, kept, fresh = Y ^ (rng.random(N) < 0.2), rng.random(N) < 0.7, X + rng.normal(size=X.shape)
    expected = outputs(estimator.fit(X[kept], y[kept]), fresh)
    assert_allclose(outputs(estimator.fit(X, y, kept * 1.0), fresh), expected, atol=1e-12)


def test_an_integer_weight_is_a_repeated_row(estimator):
    if draws_rows(estimator):
        pytest.skip("a bootstrap or a shuffle draws differently from a longer table")
    if "cv" in estimator.get_params():  # and so do folds
        estimator.set_params(max_leaf_nodes=8)
    rng = np.random.default_rng(3)
    y, weights = Y ^ (rng.random(N) < 0.2), rng.integers(1, 4, N)
    expected = outputs(estimator.fit(X.repeat(weights, axis=0), y.repeat(weights)), X)
    assert_allclose(outputs(estimator.fit(X, y, weights), X), expected, atol=1e-9)


@pytest.mark.parametrize(("arguments", "cause"), MISTAKES.values(), ids=MISTAKES)
def test_a_refused_fit_names_the_cause_and_keeps_the_earlier_model(estimator, arguments, cause):
    earlier = pd.DataFrame({"a": either("no", "yes").ravel(), "b": 1, "c": NOISE[:, 0]})
    expected = outputs(estimator.fit(earlier, Y + 5), earlier)
    with pytest.raises(ValueError, match=cause):
        estimator.fit(*arguments)
    assert_array_equal(outputs(estimator, earlier), expected)
    assert_separates(estimator, earlier, Y + 5)
    assert estimator.feature_names_in_.tolist() == ["a", "b", "c"]


def test_a_misspelt_parameter_is_refused(estimator):
    with pytest.raises(TypeError, match="max_dpeth"):
        type(estimator)(max_dpeth=3)
    with pytest.raises(ValueError, match="max_dpeth"):
        estimator.set_params(max_dpeth=3)


def test_an_unfitted_model_says_so(estimator, tmp_path):
    with pytest.raises(ft.NotFittedError, match="call fit"):
        estimator.predict(X)
    with pytest.raises(ft.NotFittedError, match="call fit"):
        estimator.save(tmp_path / "model")


def test_fitting_prints_nothing_and_leaves_its_input_alone(estimator, capfd):
    arguments = [X.copy(), Y * 1.0, WEIGHTS["spread widely"].copy()]
    estimator.fit(*arguments)
    assert all(map(np.array_equal, arguments, [X, Y, WEIGHTS["spread widely"]]))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("n_rows", [1, N])
def test_a_constant_target_is_predicted(estimator, n_rows):
    estimator.fit(X[:n_rows], np.full(n_rows, 7))
    assert_array_equal(estimator.predict(X), 7)
    if hasattr(type(estimator), "feature_importances_"):
        assert_array_equal(estimator.feature_importances_, [0, 0])


def test_one_class_has_one_column_of_probabilities(classifier):
    assert_array_equal(classifier.fit(X, ["a"] * N).predict_proba(X), np.ones((N, 1)), strict=True)


def test_constant_columns_give_the_mean(estimator):
    if isinstance(estimator, ft.AdaBoostClassifier | ft.AdaBoostRegressor):
        pytest.skip("a vote or a median of reweighted trees is no estimate of the mean")
    estimator.fit(np.ones((N, 2)), np.arange(N) % 4 // 3)
    assert_allclose(outputs(estimator, X).reshape(N, -1)[:, -1], 0.25, atol=0.02)


def test_thirty_rows_are_enough(estimator):
    assert_separates(estimator.fit(STEP[:30], Y[:30]), either(1.5, 3.5))


@pytest.mark.parametrize(
    "table",
    [X, scipy.sparse.csr_array(X), frame(either("a", "b")), pl.DataFrame(X)],
    ids=["array", "sparse", "pandas", "polars"],
)
def test_zero_rows_get_zero_predictions(estimator, table):
    estimator.fit(table, Y)
    assert_array_equal(estimator.predict(table[:0]), estimator.predict(table)[:0], strict=True)
    assert outputs(estimator, table[:0]).shape == outputs(estimator, table)[:0].shape


@pytest.mark.parametrize("sign", [1, -1])
def test_a_first_missing_value_follows_most_rows(estimator, sign):
    most = (Y == 1) | (np.arange(N) < 40)
    estimator.fit(sign * either(0.0, 1.0)[most], Y[most])
    assert_separates(estimator, [[np.nan]], [1])


def test_many_small_categories_are_learned(estimator):
    levels = np.arange(1800) % 300
    y = np.random.default_rng(4).integers(0, 2, 300)[levels]
    table = {"x": [f"level {level}" for level in levels]}
    assert estimator.fit(table, y).score(table, y) > 0.9


def test_categories_are_matched_by_value(estimator):
    values = np.where(Y, 20, np.resize([10, 30], N))
    table = frame(values, pd.CategoricalDtype([30, 10, 20]))
    estimator.fit(table, Y)
    assert_separates(estimator, table.to_numpy())
    assert_separates(estimator, frame(values, pd.CategoricalDtype([20, 5, 10, 30])))


def test_an_unseen_category_is_predicted_within_the_training_range(estimator):
    estimator.fit({"x": either("a", "b").ravel()}, Y + 5)
    assert 5 <= round(estimator.predict({"x": "c"})[0], 6) <= 6  # leaves may have 24 bits


def test_columns_are_matched_by_name(estimator):
    table = frame(STEP)
    assert_separates(estimator.fit(table, Y), table.assign(extra="?")[["extra", "noise", "x"]])
    with pytest.raises(ValueError, match=r"lacks.*'x'"):
        estimator.predict(table[["noise"]])


def with_stored_zeros(dense):
    matrix = scipy.sparse.csr_array(np.ones_like(dense))
    matrix.data = dense.ravel()
    return matrix


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, with_stored_zeros])
def test_absent_and_stored_zeros_are_zero_and_not_missing(tree_model, form):
    dense = np.resize([-1, 0, 1, np.nan], (N, 1))
    y = (dense[:, 0] == 0).astype(int)
    tree_model.fit(form(dense), y)
    for table in (dense, scipy.sparse.csr_array(dense), with_stored_zeros(dense)):
        assert_separates(tree_model, table, y)


@pytest.mark.parametrize(("fitted", "asked"), [("ns", "s"), ("s", "ns")])
def test_times_mean_the_same_in_any_unit(estimator, fitted, asked):
    times = MOMENT + (10 * STEP).astype(int).astype("m8[s]")
    estimator.fit(frame(times.astype(f"M8[{fitted}]")), Y)
    assert_separates(estimator, frame(times.astype(f"M8[{asked}]")))


@pytest.mark.parametrize("classes", [[0, 1], [1, 5, 9], ["a", "b", "c"], [False, True]], ids=str)
def test_labels_come_back_as_given_with_a_probability_each(classifier, classes):
    groups = np.arange(N) % len(classes)
    y = np.array(classes)[groups]
    classifier.fit(groups[:, None], y)
    assert_array_equal(classifier.predict(groups[:, None]), y, strict=True)
    probabilities = classifier.predict_proba(groups[:, None])
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(probabilities.argmax(axis=1), groups)
    if not isinstance(classifier, ft.AdaBoostClassifier):  # SAMME's only rank the classes
        assert_allclose(probabilities, np.eye(len(classes))[groups], atol=0.2)


def test_a_tied_vote_agrees_with_the_probabilities(classifier):
    classifier.fit(np.ones((N, 1)), either("b", "a").ravel())
    best = classifier.classes_[classifier.predict_proba(STEP).argmax(axis=1)]
    assert_array_equal(classifier.predict(STEP), best)


def test_ties_between_columns_do_not_follow_the_seed(estimator):
    if not hasattr(estimator.fit(X, Y), "tree_"):
        pytest.skip("an ensemble samples its columns")
    for seed in range(8):
        having(estimator, random_state=seed).fit(np.hstack([STEP, STEP]), Y)
        assert_array_equal(estimator.feature_importances_, [1, 0])


def test_leaves_at_the_depth_limit_hold_their_predictions(estimator):
    assert_separates(with_depth(estimator, 1).fit(either(0, 1), Y), either(0, 1))


def test_alternating_labels_exhaust_no_stack(estimator, tmp_path):
    table, y = np.arange(2001.0)[:, None], np.arange(2001) % 2
    expected = outputs(estimator.fit(table, y), table)
    estimator.save(tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(estimator)), ft.load(tmp_path / "model")):
        assert_array_equal(outputs(copy, table), expected)
    if hasattr(estimator, "get_depth"):
        assert len(estimator.to_text().splitlines()) >= estimator.get_n_leaves()


def test_printed_thresholds_tell_close_values_apart(estimator):
    groups = np.arange(N) % 3
    estimator.fit({"x": (groups + 1) / 1000}, groups)
    if not hasattr(estimator, "tree_"):
        pytest.skip("only a single tree is printed whole")
    thresholds = estimator.tree_.threshold[estimator.tree_.kind == ft.Tree.THRESHOLD]
    for threshold in thresholds.tolist():  # C4.5 and ID3 print a float32 as its own decimal
        is_single = float(np.float32(threshold)) == threshold
        assert str(np.float32(threshold) if is_single else threshold) in estimator.to_text()


def test_a_split_on_missingness_is_printed_as_one(estimator):
    if not hasattr(estimator.fit(either(7, np.nan), Y), "tree_"):
        pytest.skip("only a single tree is printed whole")
    assert "missing" in estimator.to_text()
    assert "inf" not in estimator.to_text()


def test_half_a_model_file_is_refused(estimator, tmp_path):
    path = tmp_path / "half.ftree"
    estimator.fit(X, Y).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ft.ModelFileError, match=r"half\.ftree"):
        ft.load(path)
