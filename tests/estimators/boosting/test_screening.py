"""Feature screening on wide tables. A given ``max_features`` turns it off."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import fasttree as ft

N_ROWS, N_COLUMNS = 100, 400
N_SELECTED = 28 + 10  # the root of twice the columns, and a tenth of the rows


def wide_table(n_rows=N_ROWS, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, N_COLUMNS))
    return X, 2 * X[:, 7] + X[:, 300] + 0.5 * rng.standard_normal(n_rows)


def split_features(trees):
    return {feature for tree in trees for feature in tree.feature.tolist() if feature >= 0}


def fit_one_model(X, y, n_rounds, **params):
    """With the training rows for validation, so that every round is kept."""
    stop = [lambda info: info.round >= n_rounds]
    model = ft.GradientBoostingRegressor(callbacks=stop, **params)
    return model.fit(X, y, X_val=X, y_val=y)


def test_rounds_between_full_rounds_use_few_features():
    X, y = wide_table()[0], np.random.default_rng(1).standard_normal(N_ROWS)
    params = {"learning_rate": 0.02, "max_leaf_nodes": 16}
    screened = fit_one_model(X, y, 150, **params).trees_
    plain = fit_one_model(X, y, 50, max_features=0.5, **params).trees_
    assert len(split_features(screened[1:50])) <= N_SELECTED < len(split_features(plain[1:50]))
    assert len(split_features(screened)) > 2 * N_SELECTED


def test_a_full_round_grows_the_tree_of_an_unscreened_fit():
    X, y = wide_table()
    screened, plain = (fit_one_model(X, y, 1, max_features=each) for each in ("auto", 0.5))
    np.testing.assert_array_equal(screened.predict(X), plain.predict(X))


def test_a_feature_that_matters_only_within_a_branch_is_selected():
    X = wide_table(300)[0]
    y = 3 * np.sign(X[:, 0]) + np.sign(X[:, 0]) * X[:, 399]
    assert 399 in split_features(fit_one_model(X, y, 10).trees_[1:])


def test_loss_is_no_worse_than_without_screening():
    (X, y), (X_test, y_test) = wide_table(), wide_table(1000, seed=1)
    screened, plain = (
        ft.metrics.rmse(y_test, model.fit(X, y).predict(X_test))
        for model in (ft.GradientBoostingRegressor(max_features=each) for each in ("auto", 0.5))
    )
    assert screened < 1.03 * plain


def test_held_out_rows_select_nothing():
    """Features that were chosen on all rows would seem to predict the held-out noise."""
    ratios = []
    for seed in range(4):
        X, y = wide_table(seed=seed)[0], np.random.default_rng(seed + 9).standard_normal(N_ROWS)
        losses = ft.GradientBoostingRegressor().fit(X, y).validation_loss_
        ratios.append(losses[30] / losses[0])
    assert np.mean(ratios) > 1


@pytest.mark.parametrize("n_classes", [2, 4, 6])
@pytest.mark.parametrize("has_validation_set", [False, True])
def test_same_bits_on_any_threads_and_batches(n_classes, has_validation_set):
    X, y = wide_table(60)
    y = np.argsort(np.argsort(y)) * n_classes // len(y)
    sets = {"X_val": X[:30], "y_val": y[:30]} if has_validation_set else {}
    first, *others = (
        ft.GradientBoostingClassifier(learning_rate=0.3, tol=0.01, n_iter_no_change=8, **params)
        .fit(X, y, **sets)
        .predict_proba(X)
        for params in ({"n_jobs": 1}, {"n_jobs": 2}, {"n_jobs": 1, "callbacks": [lambda _: False]})
    )
    for probabilities in others:
        np.testing.assert_array_equal(probabilities, first)


def test_sparse_input_gives_the_model_of_dense_input():
    X, y = wide_table()
    X[np.abs(X) < np.linspace(0, 2.5, N_COLUMNS)] = 0
    dense, sparse = (fit_one_model(each, y, 60) for each in (X, scipy.sparse.csr_array(X)))
    np.testing.assert_array_equal(dense.predict(X), sparse.predict(X))


def test_constraints_categories_and_missing_values_hold_in_a_selection():
    X, y = wide_table(200)
    X[::5, 300] = np.nan
    frame = pd.DataFrame(X).add_prefix("x").assign(kind=np.tile(list("abcd"), 50))
    y += 3 * frame["kind"].isin(["a", "c"]).to_numpy()
    model = fit_one_model(
        frame, y, 100, monotonic_cst={"x300": -1}, interaction_cst="no_interactions"
    )
    assert all(len(split_features([tree])) <= 1 for tree in model.trees_)
    assert set(np.argsort(model.feature_importances_)[-2:]) == {7, N_COLUMNS}
    assert (model.predict(frame.assign(x300=2.0)) <= model.predict(frame.assign(x300=-2.0))).all()
    assert model.train_loss_[-1] == pytest.approx(np.mean((model.predict(frame) - y) ** 2), 1e-2)


def test_custom_loss_and_warm_start():
    X, y = wide_table()
    model = fit_one_model(X, y, 5, loss=lambda y, score: (score - y, np.ones_like(y)))
    before = model.score(X, y)
    model.set_params(warm_start=True, callbacks=[lambda info: info.round >= 120])
    assert model.fit(X, y, X_val=X, y_val=y).score(X, y) > max(before, 0.9)


@pytest.mark.parametrize("constant", ["X", "y"])
def test_nothing_to_select(constant):
    X, y = wide_table()
    X, y = (np.zeros_like(X), y) if constant == "X" else (X, np.ones_like(y))
    predictions = ft.GradientBoostingRegressor().fit(X, y).predict(X)
    np.testing.assert_allclose(predictions, y.mean(), atol=0.05)
