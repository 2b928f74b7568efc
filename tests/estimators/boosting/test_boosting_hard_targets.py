"""Gradient boosting on tied targets, sparse claims, rare values, custom losses and heavy rows."""

import os
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.sparse
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance

import fasttree as ft
from fasttree._core.base.thread_pool import ThreadPool
from fasttree._core.boosting.find_bins import find_bins
from fasttree._core.data.matrix import Matrix
from fasttree._data.inputs.sources import read_sparse
from fasttree._estimators.boosting import base, train
from fasttree._estimators.boosting.heavy_weights import WeightScale
from reference import boosting as reference

Classifier, Regressor = ft.GradientBoostingClassifier, ft.GradientBoostingRegressor


def claims(n_rows, rate=0.25, seed=0):
    """Mostly zeros, and otherwise skewed amounts; and exposures."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    has_claim = rng.random(n_rows) < scipy.special.expit(X[:, 0] + scipy.special.logit(rate) - 0.2)
    return X, has_claim * rng.gamma(2, np.exp(0.3 * X[:, 1])), rng.uniform(0.1, 1, n_rows)


def huber_loss(residuals, threshold):
    return scipy.special.huber(threshold, residuals).mean()


def test_huber_learns_from_mostly_zero_targets():
    X, y, _ = claims(12_000)
    huber, squared = (
        Regressor(loss=loss, random_state=0).fit(X[:4000], y[:4000]).score(X[4000:], y[4000:])
        for loss in ("huber", "squared_error")
    )
    assert huber > 0.6 * squared > 0.04


def test_hubers_history_credits_each_round_under_its_own_threshold():
    X, y, _ = claims(1500)
    model = Regressor(loss="huber", n_estimators=12, early_stopping=False)
    model.fit(X[:1000], y[:1000], X_val=X[1000:], y_val=y[1000:])
    residuals = np.array([y - stage for stage in model.staged_predict(X)])
    thresholds = [
        np.quantile(r[r > 0], 0.9, method="inverted_cdf") for r in abs(residuals[:, :1000])
    ]
    for history, rows in (
        (model.train_loss_, np.s_[:1000]),
        (model.validation_loss_, np.s_[1000:]),
    ):
        changes = [
            huber_loss(after[rows], threshold) - huber_loss(before[rows], threshold)
            for before, after, threshold in zip(residuals, residuals[1:], thresholds, strict=False)
        ]
        assert_allclose(np.diff(history), changes, atol=1e-5)
        assert history[-1] == pytest.approx(huber_loss(residuals[-1, rows], thresholds[-1]), 1e-4)


@pytest.mark.parametrize(
    ("alpha", "side", "sign"),
    [(0.9, 0.4, 1), (0.9, 0.7, 1), (0.9, 0.4, -1), (0.1, 0.4, -1), (0.5, 0.4, 1)],
)
def test_a_quantile_that_is_zero_outside_a_box_is_as_good_as_lightgbms(alpha, side, sign):
    lightgbm = pytest.importorskip("lightgbm")
    rng = np.random.default_rng(0)
    X = rng.random((14_000, 6))
    y = sign * (X[:, :3] < side).all(axis=1) * rng.normal(10, 3, len(X))
    ours, theirs = (
        mean_pinball_loss(y[4000:], model.fit(X[:4000], y[:4000]).predict(X[4000:]), alpha=alpha)
        for model in (
            Regressor(loss="quantile", alpha=alpha, random_state=0),
            lightgbm.LGBMRegressor(objective="quantile", alpha=alpha, n_jobs=1, verbose=-1),
        )
    )
    assert ours <= theirs


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie"])
@pytest.mark.parametrize(
    "params", [{}, {"n_estimators": 60}, {"n_estimators": 60, "early_stopping": True}], ids=str
)
@pytest.mark.parametrize("n_towns", [1, 400])
def test_a_log_link_reproduces_the_weighted_total(loss, params, n_towns):
    X, y, weights = claims(3000, 0.04)
    y = y + 0.01 * (loss == "gamma")
    towns = pd.Categorical(np.random.default_rng(0).integers(0, n_towns, len(y)))
    table = pd.DataFrame(X).rename(columns=str).assign(town=towns)
    model = Regressor(loss=loss, random_state=0, **params).fit(table, y, weights)
    stages = np.array(list(model.staged_predict(table)))
    assert weights @ model.predict(table) == pytest.approx(weights @ y, rel=1e-3)
    assert_allclose(stages[-1], model.predict(table))
    if n_towns == 1:  # with target encodings, only the last stage is measured as it predicts
        assert_allclose(stages @ weights, weights @ y, rtol=0.02)


def test_a_log_links_stages_and_warm_start_are_those_of_shorter_fits():
    X, y, weights = claims(2000, 0.04)
    whole = Regressor(loss="tweedie", n_estimators=30).fit(X, y, weights)
    warm = Regressor(loss="tweedie", n_estimators=10, warm_start=True).fit(X, y, weights)
    assert_allclose(warm.predict(X), list(whole.staged_predict(X))[9])
    warm.set_params(n_estimators=30).fit(X, y, weights)
    assert_allclose(warm.predict(X), whole.predict(X), rtol=1e-4)
    assert_allclose(warm.train_loss_, whole.train_loss_, rtol=1e-4)


def test_an_interrupted_log_link_reproduces_the_total():
    X, y, _ = claims(2000, 0.04)

    def interrupt(info):
        if info.round == 15:
            raise KeyboardInterrupt

    model = Regressor(loss="tweedie", callbacks=[interrupt], random_state=0)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=1e-3)


def test_default_tweedie_reproduces_real_claims():
    path = Path(os.environ.get("FASTTREE_DATA", ""), "data/tasks/motor_claims.parquet")
    if not path.exists():
        pytest.skip("needs FASTTREE_DATA")
    table = pd.read_parquet(path).sample(30_000, random_state=0)
    exposures = table.pop("Exposure")
    y = table.pop("target") / exposures
    model = Regressor(loss="tweedie", random_state=0).fit(table, y, exposures)
    assert exposures @ model.predict(table) == pytest.approx(exposures @ y, rel=0.01)


def test_flags_of_twenty_rows_among_two_million_are_all_found():
    rng = np.random.default_rng(0)
    rows = rng.choice(2_000_000, (10, 20), replace=False)
    X = np.zeros((2_000_000, 10), np.uint8)
    X[rows, np.arange(10)[:, None]] = 1
    y = rng.normal(size=len(X))
    y[rows] += 100
    model = Regressor(n_estimators=3, learning_rate=1).fit(X, y)
    assert_allclose(model.predict(np.eye(10)), 100, atol=1)


def rare_values(rng, n_rows):
    """Usual values of a column, and a rare one."""
    return {
        "flag": (np.zeros(n_rows), 1),
        "zero": (np.ones(n_rows), 0),
        "third value": (rng.integers(0, 2, n_rows), 2),
        "known": (np.full(n_rows, np.nan), 3),
        "missing": (rng.normal(size=n_rows), np.nan),
        "high": (rng.normal(size=n_rows), 99),
        "low": (rng.uniform(18, 90, n_rows), -1),
        "below a common value": (rng.normal(size=n_rows).clip(0), -1),
        "infinite": (rng.normal(size=n_rows), np.inf),
        "scattered": (np.zeros(n_rows), rng.uniform(1, 2, 6)),
        "category": (rng.integers(0, 5, n_rows), 7),
    }


@pytest.mark.parametrize("layout", ["C", "F", "sparse"])
def test_every_kind_of_value_that_the_bin_sample_misses_is_found(monkeypatch, layout):
    monkeypatch.setattr(train, "MAX_ROWS_FOR_BINNING", 10_000)
    rng, n_rows = np.random.default_rng(0), 100_000
    columns = rare_values(rng, n_rows)
    X = np.column_stack([usual for usual, _ in columns.values()])
    rows = rng.choice(n_rows, (len(columns), 6), replace=False)
    for column, (_, rare) in enumerate(columns.values()):
        X[rows[column], column] = rare
    y = 100.0 * np.isin(np.arange(n_rows), rows)
    model = Regressor(n_estimators=4, learning_rate=1, min_samples_leaf=5)
    if layout == "sparse":
        model.fit(scipy.sparse.csr_array(X), y)
    else:
        model.set_params(categorical_features=[len(columns) - 1]).fit(X.copy(layout), y)
    assert_allclose(model.predict(X), y, atol=1)


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
def test_rows_of_no_weight_add_no_rare_values(monkeypatch, convert):
    monkeypatch.setattr(train, "MAX_ROWS_FOR_BINNING", 100)
    x = np.r_[np.arange(2000) % 2 * 4 + 1, np.arange(40) % 5][:, None]
    model = Regressor(n_estimators=1).fit(convert(x), x[:, 0], np.arange(len(x)) < 2000)
    expected = Regressor(n_estimators=1).fit(x[:2000], x[:2000, 0])
    assert_array_equal(model.predict(x), expected.predict(x))


def poisson(y, scores):
    return np.exp(scores) - y, np.exp(scores)


def start_of(model, X, y, weights=None):
    model.set_params(n_estimators=1, learning_rate=1e-12).fit(X, y, weights)
    return getattr(model, "decision_function", model.predict)(X[:1])[0]


@pytest.mark.parametrize("scale", [1e-6, 1, 50, 1e9])
@pytest.mark.parametrize(
    ("loss", "best"),
    [
        (poisson, lambda y, w: np.log(np.average(y, weights=w))),
        (
            lambda y, s: (1 - y * np.exp(-s), y * np.exp(-s)),
            lambda y, w: np.log(np.average(y, weights=w)),
        ),
        (lambda y, s: (s - np.log(y), 1), lambda y, w: np.average(np.log(y), weights=w)),
        (
            lambda y, s: (np.where(s > y, 0.1, -0.9), 1),
            lambda y, w: np.quantile(y, 0.9, weights=w, method="inverted_cdf"),
        ),
    ],
    ids=["poisson", "gamma", "squared logarithms", "pinball"],
)
def test_a_custom_objective_starts_at_its_best_constant(loss, best, scale):
    X, y, weights = claims(300)
    y = (y + np.exp(X[:, 2])) * scale
    start = start_of(Regressor(loss=loss), X, y, weights)
    assert start == pytest.approx(best(y, weights), rel=1e-6)


def test_a_custom_objective_that_ignores_outliers_starts_among_the_rest():
    def cauchy(y, scores):
        return (scores - y) / (1 + (scores - y) ** 2), 1 / (1 + (scores - y) ** 2)

    X, _, _ = claims(300)
    y = X[:, 0] + 1e4 * (np.arange(300) % 30 == 0)
    best = scipy.optimize.minimize_scalar(lambda c: np.log1p((y - c) ** 2).sum(), (-1, 1)).x
    assert start_of(Regressor(loss=cauchy), X, y) == pytest.approx(best, abs=1e-4)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_custom_objective_of_classes_starts_at_its_best_constant(n_classes):
    X, _, weights = claims(300)
    y, costs = np.arange(300) % 7 % n_classes, np.array([1, 20, 0.1, 3])[:n_classes]
    derivatives = reference.logistic if n_classes == 2 else reference.many_classes

    def costly(y, scores):
        parts = derivatives(y, scores.reshape(len(y), -1))
        return [(part * costs[y, None]).reshape(scores.shape) for part in parts]

    start = start_of(Classifier(loss=costly), X, y, weights)
    fractions = scipy.special.softmax(start if n_classes > 2 else [0, start])
    totals = np.bincount(y, weights) * costs
    assert_allclose(fractions, totals / totals.sum(), rtol=1e-3)


@pytest.mark.parametrize("mean", [0.05, 40, 5000])
@pytest.mark.parametrize("n_estimators", [50, "auto"])
def test_a_custom_poisson_loss_is_as_good_as_the_built_in_one(mean, n_estimators):
    X, _, _ = claims(4000)
    y = np.random.default_rng(0).poisson(mean * np.exp(X[:, 0])).astype(float)
    y[0] = 1000 * mean  # on which a full Newton step would overshoot
    own, usual = (Regressor(loss=loss, n_estimators=n_estimators) for loss in (poisson, "poisson"))
    with mock.patch.object(base, "runs_pilots", return_value=False):  # as for any custom loss
        own, usual = (model.fit(X[:2000], y[:2000]) for model in (own, usual))
    deviance = mean_poisson_deviance(y[2000:], np.exp(own.predict(X[2000:])))
    assert deviance < 1.5 * mean_poisson_deviance(y[2000:], usual.predict(X[2000:]))


def typical_weight(weights):
    return WeightScale.from_weights(weights).typical


def interactions(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(5000, 6))
    X[0, 3] = 9  # so that one split could isolate the first row
    return X, X[:, 0] + X[:, 1] * X[:, 2] + 0.6 * rng.normal(size=len(X)), rng.pareto(1, 2000) + 1


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n_estimators", [100, "auto"])
def test_pareto_weights_with_a_third_in_one_row(seed, n_estimators):
    X, y, weights = interactions(seed)
    weights[0] = weights[1:].sum() / 2
    model = Classifier(n_estimators=n_estimators, random_state=seed)
    assert model.fit(X[:2000], y[:2000] > 0, weights).score(X[2000:], y[2000:] > 0) > 0.8


@pytest.mark.parametrize("ratio", [9, 999, 1e12])
@pytest.mark.parametrize("classifies", [False, True])
def test_a_row_that_outweighs_all_others_is_fitted_and_so_are_they(ratio, classifies):
    X, y, _ = interactions(0)
    y, weights = y > 0 if classifies else y, np.r_[2000 * ratio, np.ones(1999)]
    model = (Classifier if classifies else Regressor)(n_estimators=100)
    plain = model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:])
    assert model.fit(X[:2000], y[:2000], weights).score(X[2000:], y[2000:]) > plain - 0.03
    assert float(model.predict(X[:1])[0]) == pytest.approx(float(y[0]), abs=0.01)
    assert min(tree.n_samples.min() for tree in model.trees_) >= 20


@pytest.mark.parametrize(("n_rows", "shape"), [(30, 0.3), (500, 0.5), (5000, 1), (5000, 9)])
def test_the_typical_weight_is_the_mean_under_a_cap_that_no_row_exceeds(n_rows, shape):
    weights = np.random.default_rng(0).pareto(shape, n_rows) + 1
    capped = weights
    for _ in range(5000):
        capped = np.minimum(weights, max(0.01, 10 / n_rows) * capped.sum())
    assert typical_weight(weights) == pytest.approx(capped.sum() / weights.sum())


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_one_huge_target_at_the_end_of_a_column_does_not_stop_the_trees(loss):
    X, _, _ = interactions(1)
    means = np.exp(X[:, 0] / 2)
    y = means * np.random.default_rng(0).gamma(3, 1 / 3, len(X))
    y[0] = 10_000
    predicted = Regressor(loss=loss, n_estimators=100).fit(X[:2000], y[:2000]).predict(X[2000:])
    assert np.median(abs(np.log(predicted / means[2000:]))) < 0.25


@pytest.mark.parametrize("n_outliers", [1, 3])
@pytest.mark.parametrize("params", [{"loss": "gamma"}, {"loss": "tweedie", "tweedie_power": 1.8}])
def test_outliers_that_are_most_of_the_total_do_not_inflate_the_other_rows(params, n_outliers):
    X, _, _ = interactions(1)
    means = np.exp(X[:, 0] / 2)
    y = means * np.random.default_rng(0).gamma(3, 1 / 3, len(X))
    y[:n_outliers] = 10_000 / n_outliers
    predicted = Regressor(random_state=0, **params).fit(X[:2000], y[:2000]).predict(X[2000:])
    assert np.median(predicted / means[2000:]) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("weight", [1e4, 1e9, 1e50])
def test_one_heavy_row_does_not_set_hubers_threshold(weight):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 2))
    y = X[:, 0] + rng.normal(0, 0.1, 1000)
    model = Regressor(loss="huber", n_estimators=100).fit(X, y, [weight] + [1] * 999)
    assert model.score(X, y) > 0.95


@pytest.mark.parametrize("weight", [1e30, 1e50, 1e200])
def test_huber_follows_a_row_that_has_nearly_all_the_weight(weight):
    model = Regressor(loss="huber").fit([[0], [1], [2]], [0.5, 1.8, 1.0], [1, 1, weight])
    assert model.predict([[2]]) == pytest.approx(1)


@pytest.mark.parametrize("n_rows", [30, 70])
def test_weights_that_each_dominate_the_rest_are_capped_at_the_last_that_can_be(n_rows):
    weights = np.maximum(1e-20 ** np.arange(n_rows), 1e-300)
    n_capped = n_rows // 10
    assert typical_weight(weights) >= n_capped * weights[n_capped - 1] * 0.99
    assert typical_weight(weights) <= n_rows * weights[n_capped - 1] * 1.01


def test_gamma_reproduces_the_total_of_a_heavy_tail():
    X, _, _ = interactions(1)
    y = np.random.default_rng(0).lognormal(X[:, 0] / 2, 2)
    predicted = Regressor(loss="gamma", random_state=0).fit(X, y).predict(X)
    assert predicted.sum() == pytest.approx(y.sum(), rel=1e-3)


def test_the_backend_splits_beside_a_row_that_outweighs_all_others():
    X, y, _ = interactions(0)
    weights = np.r_[1e7, np.ones(len(y) - 1)]
    assert ft.backend.Table(X).grow_from_gradients(-y, None, weights).n_leaves == 31


@pytest.mark.parametrize("max_bins", [2, 40, 255])
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int16, np.int64, np.uint64])
def test_a_sampled_table_is_binned_alike_dense_or_sparse(dtype, max_bins):
    rng = np.random.default_rng(max_bins)
    scales, densities = 10 ** rng.uniform(0, 3, 60), np.minimum(10 ** rng.uniform(-3, 1, 60), 0.999)
    X = (rng.pareto(1.5, (20_000, 60)) * scales + 1).clip(0, 30_000)
    X = (X * (rng.random(X.shape) < densities)).astype(dtype)
    eligible = (rng.random(len(X)) < 0.9).view(np.uint8)
    rows = np.flatnonzero(eligible)[::9].astype(np.uint32)
    with ThreadPool(2) as pool:
        dense, sparse = (
            find_bins(matrix, rows, max_bins, pool, eligible).arrays
            for matrix in (Matrix.from_array(X), read_sparse(scipy.sparse.csc_array(X), "csc"))
        )
    for ours, theirs in zip(dense, sparse, strict=True):
        assert_array_equal(ours, theirs)
    for column, edges in zip(X[eligible > 0].T, np.split(dense[1], dense[0][1:-1]), strict=True):
        assert (np.diff(edges) > 0).all()
        assert (len(np.unique(column)) > 1) <= len(edges) < max_bins


def test_hubers_stop_on_dependent_rows_does_not_depend_on_the_clock(monkeypatch):
    rng, groups = np.random.default_rng(2), np.repeat(np.arange(100), 8)
    traits = rng.normal(size=(100, 4))
    X = traits[groups] + 0.02 * rng.normal(size=(800, 4))
    y = (traits[:, 0] + rng.normal(size=100))[groups] + 0.1 * rng.normal(size=800)
    histories = []
    for seconds in 0, 1000:
        monkeypatch.setattr(train, "_SECONDS_PER_BATCH", seconds)
        histories.append(Regressor(loss="huber").fit(X, y).validation_loss_)
    assert_array_equal(*histories)
