"""A forest's quantiles are Meinshausen's, and pairs of them hold new targets."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from fasttree._model import tree_model
from helpers.tables import problem_for

LEVELS = [0, 0.05, 0.25, 1 / 3, 0.5, 0.9, 1]
forests = pytest.mark.parametrize("cls", [ft.RandomForestRegressor, ft.ExtraTreesRegressor])


def keeping(cls=ft.RandomForestRegressor, n_estimators=6, **params):
    return cls(n_estimators, keep_targets=True, random_state=0, **params)


def quantiles_by_definition(model, X, y, weights, fresh):
    """The least target at which the mean of the leaves' distributions reaches each level."""
    together = (model.apply(fresh)[:, None] == model.apply(X)) * weights[:, None]
    fractions = (together / together.sum(axis=1, keepdims=True)).mean(axis=2)
    at_or_below = fractions @ (y[:, None] <= y)
    reached = [(at_or_below >= level - 1e-10) & (fractions > 0) for level in LEVELS]
    return np.where(reached, y, np.inf).min(axis=2).T


@forests
@pytest.mark.parametrize(
    "params", [{}, {"min_samples_leaf": 8}, {"ccp_alpha": 0.02}, {"max_depth": 2}], ids=str
)
@pytest.mark.parametrize("rows", ["plain", "weighted", "tied"])
def test_quantiles_equal_their_definition(cls, params, rows):
    model = keeping(cls, **params)
    (X, y), (fresh, _) = problem_for(model, 300, 14), problem_for(model, 60, 14, seed=1)
    rng, y = np.random.default_rng(0), y.round() if rows == "tied" else y
    weights = rng.lognormal(size=300) * (rng.random(300) < 0.8) if rows == "weighted" else None
    found = model.fit(X, y, weights).predict_quantiles(fresh, LEVELS)
    weights = np.ones(300) if weights is None else weights
    assert_array_equal(found, quantiles_by_definition(model, X, y, weights, fresh))
    # Large leaves are searched for one level, and merged for many.
    assert_array_equal(found.T, [model.predict_quantiles(fresh, level) for level in LEVELS])


@pytest.mark.parametrize("n_rows", [1, 20, 3000, 300_000])
def test_a_lone_leaf_gives_numpys_quantiles(n_rows):
    y = np.random.default_rng(0).normal(size=n_rows)
    found = keeping().fit(np.ones((n_rows, 1)), y).predict_quantiles([[1]], LEVELS)
    assert_array_equal(found[0], np.quantile(y, LEVELS, method="inverted_cdf"))


@forests
def test_quantiles_hold_new_targets_and_widen_with_the_noise(cls):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (6000, 3))
    noisy = X[:, 1] = X[:, 1] > 0  # it moves the mean too, which is all that a split looks at
    y = 2 * X[:, 0] + 3 * noisy + np.where(noisy, 2, 0.5) * rng.normal(size=len(X))
    model = keeping(cls, 30, min_samples_leaf=10).fit(X[:3000], y[:3000])
    X, y, noisy = X[3000:], y[3000:], noisy[3000:]
    for coverage in 0.5, 0.9:
        lower, upper = model.predict_quantiles(X, [0.5 - coverage / 2, 0.5 + coverage / 2]).T
        inside = (lower <= y) & (y <= upper)
        assert_allclose([inside[noisy].mean(), inside[~noisy].mean()], coverage, atol=0.06)
        assert 3 < np.median((upper - lower)[noisy]) / np.median((upper - lower)[~noisy]) < 4.5


def test_levels_come_back_in_the_order_and_shape_given():
    X, y = problem_for(model := keeping(min_samples_leaf=5))
    low, middle, high = model.fit(X, y).predict_quantiles(X, [0.05, 0.5, 0.95]).T
    assert_array_equal(model.predict_quantiles(X), middle, strict=True)
    assert_array_equal(model.predict_quantiles(X, [0.95, 0.05, 0.95]), np.c_[high, low, high])
    assert model.predict_quantiles(X, []).shape == (len(X), 0)
    assert model.predict_quantiles(X[:0], [0.1, 0.9]).shape == (0, 2)


@pytest.mark.parametrize(
    "form",
    [
        lambda X: X,
        lambda X: X.astype({"x1": "Int64"}),
        lambda X: X.to_numpy(np.float32),
        lambda X: scipy.sparse.csr_array(X.to_numpy(float)),
    ],
    ids=["frame", "nullable", "array", "sparse"],
)
def test_blocks_of_rows_give_the_prediction_of_the_whole(monkeypatch, form):
    X, y = problem_for(model := keeping())
    expected = model.fit(form(X), y).predict_quantiles(form(X), LEVELS)
    monkeypatch.setattr(tree_model, "_MAX_LEAVES_AT_ONCE", 6 * 37)
    assert_array_equal(model.predict_quantiles(form(X), LEVELS), expected)


def test_a_refit_forgets_the_earlier_targets():
    X, y = problem_for(model := keeping())
    expected = model.fit(X, y).predict_quantiles(X, LEVELS)
    assert_array_equal(model.fit(X, 2 * y).predict_quantiles(X, LEVELS), 2 * expected)
    with pytest.raises(ValueError, match="keep_targets=True"):
        model.set_params(keep_targets=False).fit(X, y).predict_quantiles(X, LEVELS)


@forests
def test_a_warm_start_on_other_rows_is_refused_and_loses_nothing(cls):
    X, y = problem_for(model := keeping(cls, warm_start=True))
    expected = model.fit(X, y).predict_quantiles(X, LEVELS)
    with pytest.raises(ValueError, match="same rows"):
        model.set_params(n_estimators=9).fit(X[:200], y[:200])
    assert len(model.trees_) == 6
    assert_array_equal(model.predict_quantiles(X, LEVELS), expected)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        *(
            (lambda m, q=q: m.predict_quantiles([[0]], q), "quantiles must")
            for q in (-0.1, 50, np.nan, "median", True, [[0.5]], None)
        ),
        (lambda m: m.predict_interval([[0]], 90), "coverage must"),
        (lambda m: m.fit([[0], [1]], [[0, 1], [1, 0]]), "one output"),
        (lambda m: m.set_params(keep_targets="yes").fit([[0]], [0]), "keep_targets must"),
        (lambda m: keeping().predict_interval([[0]]), "not fitted"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_argument_is_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(keeping().fit([[0], [1]], [0, 1]))
