"""Gradient boosting's trees and losses, against references."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.ensemble
import sklearn.metrics
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from helpers.boosting_problems import smooth_problem
from reference import boosting as reference

Classifier, Regressor = ft.GradientBoostingClassifier, ft.GradientBoostingRegressor
VALUE_LOSSES = [
    "squared_error",
    "absolute_error",
    "huber",
    "quantile",
    "poisson",
    "gamma",
    "tweedie",
]


def coarse_problem(seed, n_rows=300):
    """Few enough values for every one to have a bin, so that splits are exact."""
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(0, n, n_rows) for n in (2, 2, 3, 9, 20)]).astype(float)
    signal = X[:, 0] * np.sin(X[:, 4] / 3) + X[:, 3] / 9 - X[:, 2] / 3 + rng.normal(0, 0.4, n_rows)
    X[:, 2:4][rng.random((n_rows, 2)) < 0.15] = np.nan
    return X, signal, rng.uniform(0.5, 2, n_rows)


LIMITS = [
    {"max_leaf_nodes": 2},
    {"max_leaf_nodes": 7, "min_samples_leaf": 12},
    {"max_leaf_nodes": 7, "max_depth": 2, "l2_regularization": 20},
    {"max_leaf_nodes": 6, "l1_regularization": 2.5},
    {"max_leaf_nodes": 30, "min_split_gain": 1.5, "l2_regularization": 0},
]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("limits", LIMITS, ids=str)
def test_regression_equals_brute_force(limits, seed):
    X, y, weights = coarse_problem(seed)
    y, weights = 3 * y + 10, weights if seed and "min_samples_leaf" not in limits else np.ones(300)
    base = [np.average(y, weights=weights)]
    expected = reference.Reference(**limits).boost(X, y, weights, reference.squared, base, 3, 0.5)
    model = Regressor(n_estimators=3, learning_rate=0.5, **{"min_samples_leaf": 1, **limits})
    assert_allclose(model.fit(X, y, weights).predict(X), expected[:, 0], atol=1e-4)


@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_classification_equals_brute_force(n_classes):
    X, signal, weights = coarse_problem(n_classes)
    y = pd.qcut(signal, n_classes, labels=False)
    logs = np.log(np.bincount(y, weights))
    derivatives, init_scores = reference.many_classes, logs - logs.max()
    if n_classes == 2:
        derivatives, init_scores = reference.logistic, np.diff(logs)
    expected = reference.Reference(4).boost(X, y, weights, derivatives, init_scores, 3, 0.3)
    model = Classifier(n_estimators=3, learning_rate=0.3, max_leaf_nodes=4, min_samples_leaf=1)
    assert_allclose(model.fit(X, y, weights).decision_function(X), expected.squeeze(), atol=1e-4)
    if n_classes == 2:
        expected = np.column_stack([np.zeros(len(y)), expected])
    assert_allclose(model.predict_proba(X), reference.softmax(expected), atol=1e-4)


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.3), ("gamma", 2)])
def test_log_link_losses_equal_brute_force(loss, power):
    X, signal, weights = coarse_problem(0)
    y = np.exp(signal / 2)
    y /= np.average(y, weights=weights)
    expected = reference.Reference(4).boost(
        X, y, weights, reference.tweedie(power), [0], 3, 0.3, True
    )
    model = Regressor(loss=loss, tweedie_power=1.3, n_estimators=3, learning_rate=0.3)
    model.set_params(max_leaf_nodes=4, min_samples_leaf=1).fit(X, 50 * y, weights)
    assert_allclose(model.predict(X), 50 * np.exp(expected[:, 0]), rtol=1e-4)
    deviance = sklearn.metrics.mean_tweedie_deviance(
        50 * y, model.predict(X), sample_weight=weights, power=power
    )
    assert model.train_loss_[-1] == pytest.approx(deviance, rel=1e-4)


@pytest.mark.parametrize(
    ("params", "expected"),
    [
        ({"min_split_gain": 2.6}, [2 / 3, 8 / 3]),
        ({"min_split_gain": 2.7}, [2, 2]),
        ({"l1_regularization": 1}, [1 / 3, 7 / 3]),
    ],
)
def test_the_objective_is_xgboosts(params, expected):
    """Its leaves for these gradients, from a base score of 0."""
    model = Regressor(loss=lambda y, _: (-y, 1), n_estimators=1, learning_rate=1, **params)
    steps = model.fit([[0], [0], [1], [1]], [1, 1, 3, 5]).predict([[0], [1]]) - 2.5
    assert_allclose(steps, expected, atol=1e-6)


@pytest.mark.parametrize(
    "loss", ["squared_error", "absolute_error", "quantile", "poisson", "gamma"]
)
def test_the_loss_is_as_low_as_scikit_learns(loss):
    X, y = smooth_problem(8000)
    y = np.exp(y / 2)
    peer = sklearn.ensemble.HistGradientBoostingRegressor(loss=loss, quantile=0.9, max_iter=80)
    measure = {
        "squared_error": sklearn.metrics.mean_squared_error,
        "absolute_error": sklearn.metrics.mean_absolute_error,
        "quantile": lambda *pair: sklearn.metrics.mean_pinball_loss(*pair, alpha=0.9),
        "poisson": sklearn.metrics.mean_poisson_deviance,
        "gamma": sklearn.metrics.mean_gamma_deviance,
    }[loss]
    model = Regressor(loss=loss, n_estimators=80, l2_regularization=0)
    ours, theirs = (
        measure(y[4000:], m.fit(X[:4000], y[:4000]).predict(X[4000:])) for m in (model, peer)
    )
    assert ours < 1.03 * theirs
    assert model.train_loss_[-1] == pytest.approx(measure(y[:4000], model.predict(X[:4000])), 1e-4)


@pytest.mark.parametrize("alpha", [0.1, 0.5, 0.9])
def test_a_quantile_has_its_fraction_of_new_rows_below_it(alpha):
    X, y = smooth_problem(6000)
    model = Regressor(loss="quantile", alpha=alpha, random_state=0).fit(X[:3000], y[:3000])
    assert np.mean(y[3000:] < model.predict(X[3000:])) == pytest.approx(alpha, abs=0.04)


@pytest.mark.parametrize("loss", ["huber", "absolute_error"])
@pytest.mark.parametrize("n_estimators", [100, "auto"])
def test_robust_losses_learn_when_most_targets_tie(loss, n_estimators):
    X = np.random.default_rng(0).random((3000, 3))
    model = Regressor(loss=loss, n_estimators=n_estimators, random_state=0)
    y = 100.0 * (X[:, 0] > 0.93)
    assert model.fit(X, y).score(X, y) > 0.98
    assert_allclose(model.predict([[0.5] * 3, [0.97] * 3]), [0, 100], atol=1)


def test_huber_fits_a_small_region_that_lies_far_beyond_delta():
    rng = np.random.default_rng(0)
    X = rng.random((6000, 3))
    y, in_region = 100.0 * (X[:, 0] > 0.93) + rng.normal(0, 0.1, len(X)), X[3000:, 0] > 0.94
    predicted = Regressor(loss="huber").fit(X[:3000], y[:3000]).predict(X[3000:])
    assert abs(predicted[in_region] - 100).mean() < 1


@pytest.mark.parametrize("loss", ["huber", "absolute_error"])
def test_robust_losses_resist_outliers(loss):
    X, y = smooth_problem(3000)
    corrupted = y + 1e4 * (np.arange(len(y)) % 50 == 0)
    assert Regressor(loss=loss, n_estimators=100).fit(X, corrupted).score(X, y) > 0.7


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_custom_objective_can_restate_the_usual_one(n_classes):
    X, y, weights = coarse_problem(1)
    y = pd.qcut(y, n_classes, labels=False) if n_classes else y
    derivatives = {0: reference.squared, 2: reference.logistic, 3: reference.many_classes}[
        n_classes
    ]

    def loss(y, scores):
        return [part.reshape(scores.shape) for part in derivatives(y, scores.reshape(len(y), -1))]

    model = (Classifier if n_classes else Regressor)(n_estimators=5, max_leaf_nodes=4)
    predict = model.predict_proba if n_classes else model.predict
    expected = model.fit(X, y, weights) and predict(X)
    model.set_params(loss=loss).fit(X, y, weights)
    assert_allclose(predict(X), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        (lambda y, p: p - y, "gradients and hessians of shape"),
        (lambda y, p: (p[:5], p[:5]), "gradients and hessians of shape"),
        (lambda y, p: (p * np.nan, 1), "not finite"),
        (lambda y, p: (p - y, -1), "hessians of at least 0"),
        (lambda y, p: (p - y, 0), "some hessians above 0"),
        ("poisson", "needs y to be at least 0; see row"),
        ("gamma", "needs y to be positive; see row"),
        ("l2", "loss must be one of"),
    ],
)
def test_a_loss_that_cannot_be_fitted_is_refused(loss, cause):
    with pytest.raises(ValueError, match=cause):
        Regressor(loss=loss).fit(*smooth_problem(50))


@pytest.mark.parametrize("loss", VALUE_LOSSES)
def test_units_of_targets_and_weights_change_nothing(loss):
    X, y, weights = coarse_problem(2)
    y, offset = np.exp(y), 0 if loss in VALUE_LOSSES[4:] else 1e6
    model = Regressor(loss=loss, n_estimators=8, max_leaf_nodes=4)
    expected = model.fit(X, y, weights).predict(X)
    for scale in (2.0**-70, 2.0**70):
        model.fit(X, y * scale, weights / scale)
        assert_allclose(model.predict(X) / scale, expected, rtol=1e-6)
    if loss in ("squared_error", "huber"):  # the others' gradients jump at a residual of zero
        assert_allclose(model.fit(X, y + offset, weights).predict(X) - offset, expected, atol=1e-5)


@pytest.mark.parametrize("loss", VALUE_LOSSES)
@pytest.mark.parametrize("n_estimators", [25, "auto"])
def test_monotonic_constraints_hold_everywhere(loss, n_estimators):
    X, y = smooth_problem(600)
    X[::9, 0] = np.nan
    model = Regressor(loss=loss, n_estimators=n_estimators, monotonic_cst=[1, -1, 0, 0, 0])
    model.set_params(random_state=0, learning_rate=0.3).fit(X, np.exp(y / 2 - X[:, 1] / 4))
    for column, sign in ((0, 1), (1, -1)):
        grid = np.repeat(X[:30], 40, axis=0)
        grid[:, column] = np.tile(np.linspace(-3, 3, 40), 30)
        increases = sign * np.diff(model.predict(grid).reshape(30, 40))
        assert increases.min() >= -1e-12
        assert increases.max() > 0


def test_constraints_of_zero_are_none():
    X, y = smooth_problem(500)
    free, zeros = (Regressor(n_estimators=9, monotonic_cst=c).fit(X, y) for c in (None, [0] * 5))
    assert_array_equal(free.predict(X), zeros.predict(X))


@pytest.mark.parametrize("seed", range(4))
def test_every_limit_holds_in_every_tree(seed):
    X, y = smooth_problem(2000, seed)
    limits = {"max_leaf_nodes": 12, "max_depth": 5, "min_samples_leaf": 15}
    weights = np.random.default_rng(seed).lognormal(0, 2, len(y))
    model = Classifier(n_estimators=30, learning_rate=0.5, **limits).fit(X, y > 1, weights)
    assert max(tree.n_leaves for tree in model.trees_) == 12
    assert max(tree.depth for tree in model.trees_) == 5
    for tree, ends in zip(model.trees_, model.apply(X).T, strict=True):
        counts = np.bincount(ends, minlength=tree.n_nodes)[tree.kind == tree.LEAF]
        assert_array_equal(counts, tree.n_samples[tree.kind == tree.LEAF])
        assert counts.min() >= 15


def test_rows_and_columns_are_sampled():
    X, y = smooth_problem(4000)
    model = Regressor(n_estimators=40, subsample=0.25, max_features=1, random_state=0).fit(X, y)
    sizes = [tree.n_samples[0] for tree in model.trees_]
    assert np.mean(sizes) == pytest.approx(1000, abs=20)
    assert len(set(sizes)) > 10
    assert {tree.feature[0] for tree in model.trees_} == set(range(5))


@pytest.mark.parametrize("max_bins", [2, 16, 255])
def test_bins_are_about_equally_full(max_bins):
    x = np.random.default_rng(0).lognormal(0, 3, (5100, 1))
    model = Regressor(n_estimators=1, max_leaf_nodes=None, min_samples_leaf=1, max_bins=max_bins)
    tree = model.set_params(l2_regularization=0).fit(x, np.log(x[:, 0])).trees_[0]
    assert tree.n_leaves == max_bins
    assert np.ptp(tree.n_samples[tree.kind == tree.LEAF]) <= 1


def test_a_stump_groups_categories_and_missing_values():
    names = np.resize(np.array([*"abcdefgh", None], object), 900)
    y = np.isin(names, ["b", "e", None]) * 1.0
    model = Regressor(n_estimators=1, max_depth=1, learning_rate=1, l2_regularization=0)
    assert_allclose(model.fit({"x": names}, y).predict({"x": names}), y, atol=1e-6)


@pytest.mark.parametrize("n_missing", [17, 18, 22, 23])
def test_missing_values_go_left_though_counting_them_twice_would_overflow(n_missing):
    """In the units of 120 rows, the node's 110 and 18 more make 2**31."""
    x = np.r_[np.arange(120 - n_missing) % 5, np.full(n_missing, np.nan)]
    apart = np.arange(120) < 10
    X, y = np.c_[x, apart], np.where(apart, 50.0, ~(x >= 2))
    model = Regressor(
        n_estimators=1, learning_rate=1, max_leaf_nodes=3, min_samples_leaf=5, l2_regularization=0
    )
    assert_allclose(model.fit(X, y).predict(X), y, atol=1e-3)


@pytest.mark.parametrize("n_rows", [200, 20_000])
@pytest.mark.parametrize("density", [0.01, 0.1, 0.6])
def test_every_layout_of_bins_finds_the_best_stump(n_rows, density):
    """Sparse, a byte each, or sharing bytes, as the density and the rows decide."""
    rng = np.random.default_rng(0)
    X = rng.integers(-1, np.arange(60) % 7 + 1, (n_rows, 60)) * (rng.random((n_rows, 60)) < density)
    X = np.where((X == 2) & (np.arange(60) % 2 == 0), np.nan, X)
    y = np.nan_to_num(X) @ rng.normal(size=60) + rng.normal(size=n_rows)
    expected = reference.Reference(3).boost(
        X, y, np.ones(n_rows), reference.squared, [y.mean()], 1, 1
    )
    model = Regressor(n_estimators=1, max_leaf_nodes=3, learning_rate=1, min_samples_leaf=1)
    for table in (X, scipy.sparse.csr_array(X)):
        assert_allclose(model.fit(table, y).predict(table), expected[:, 0], atol=1e-3)


def test_integer_histograms_keep_rare_positives_among_millions():
    x = (np.arange(2_000_000) % 2).astype(np.uint8)[:, None]
    y = np.zeros(len(x), bool)
    y[:20:2] = y[1:120:2] = True
    model = Classifier(n_estimators=8, learning_rate=1, l2_regularization=0).fit(x, y)
    assert_allclose(model.predict_proba([[0], [1]])[:, 1], [10e-6, 60e-6], rtol=0.01)


def test_integer_histograms_keep_small_effects_beside_huge_targets():
    groups = np.arange(100_000) % 3
    groups[:30] = 3
    means = np.array([0, 1, 2, 1e9])
    model = Regressor(n_estimators=4, learning_rate=1, l2_regularization=0)
    model.fit(groups[:, None], means[groups])
    assert_allclose(model.predict([[0], [1], [2], [3]]), means, atol=1e-3)


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"n_estimators": 0}, "n_estimators must be"),
        ({"n_estimators": 10**7}, "n_estimators must be"),
        ({"learning_rate": 0}, "learning_rate must be"),
        ({"learning_rate": 2}, "learning_rate must be"),
        ({"max_leaf_nodes": 1}, "max_leaf_nodes must be"),
        ({"max_leaf_nodes": 10**6}, "max_leaf_nodes must be"),
        ({"max_bins": 1000}, "max_bins must be"),
        ({"max_thresholds": 0}, "max_thresholds must be"),
        ({"subsample": 1.5}, "subsample must be"),
        ({"l2_regularization": -1}, "l2_regularization must be"),
        ({"validation_fraction": 0}, "validation_fraction must be"),
        ({"early_stopping": False}, "needs a number of n_estimators"),
        ({"monotonic_cst": [1, 0, 0, 0, 0]}, "over two classes"),
    ],
)
def test_a_bad_parameter_is_named(params, cause):
    with pytest.raises(ValueError, match=cause):
        Classifier(**params).fit(smooth_problem(60)[0], np.arange(60) % 3)
