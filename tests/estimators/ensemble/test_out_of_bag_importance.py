"""What a tree loses on its unseen rows when a column is shuffled among them."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from helpers.tables import mixed_numbers, targets_for

CASES = [
    (ft.RandomForestClassifier, "gini", 3),
    (ft.ExtraTreesClassifier, "gini", 2),
    (ft.RandomForestRegressor, "squared_error", 1),
    (ft.ExtraTreesRegressor, "absolute_error", 2),
]


def loss(member, X, y):
    predicted = member.predict(X).reshape(y.shape)
    return np.mean(predicted != y if hasattr(member, "classes_") else (predicted - y) ** 2)


def rises_by_brute_force(model, X, y, eligible):
    """By tree and column. Only the choice of the shuffles follows the model's own code."""
    for member, sample in zip(model.estimators_, model._row_samples, strict=True):
        unseen = np.flatnonzero(eligible)[
            sample._held_out() if sample.by_weight else sample.uniform_counts() == 0
        ]
        generator = np.random.RandomState(divmod(sample.seed, 2**32))
        generator.shuffle(unseen)
        rises = []
        for column, shift in enumerate(generator.randint(1, len(unseen), X.shape[1], np.int64)):
            shuffled = X[unseen]
            shuffled[:, column] = np.roll(shuffled[:, column], -shift)
            rises.append(loss(member, shuffled, y[unseen]) - loss(member, X[unseen], y[unseen]))
        yield rises


@pytest.mark.parametrize("form", ["categories", "sparse", "weighted"])
@pytest.mark.parametrize(("cls", "criterion", "width"), CASES)
def test_it_equals_shuffling_each_column_and_predicting_again(cls, criterion, width, form):
    rng = np.random.default_rng(0)
    X = mixed_numbers(rng, 300, 14)
    y = targets_for(criterion, rng, X, width)
    weights = rng.integers(0, 4, len(y)) if form == "weighted" else np.ones(len(y))
    model = cls(5, criterion=criterion, bootstrap=True, oob_importance=True, random_state=0)
    model.set_params(categorical_features=[5, 6] if form == "categories" else None)
    model.fit(scipy.sparse.csr_array(X) if form == "sparse" else X, y, weights)
    rises = list(rises_by_brute_force(model, X, y, weights > 0))
    assert_allclose(model.oob_importances_, np.mean(rises, axis=0), atol=1e-12)
    assert_allclose(model.oob_importances_std_, np.std(rises, axis=0), atol=1e-12)


def test_a_term_of_a_sum_costs_twice_its_variance_and_noise_costs_nothing():
    rng = np.random.default_rng(1)
    X = {"name": [f"person {i}" for i in range(2000)], "noise": rng.normal(size=2000)}
    X |= {"large": rng.choice([-2, 2], 2000), "small": rng.choice([-1, 1], 2000)}
    model = ft.RandomForestRegressor(20, oob_importance=True, random_state=0)
    with pytest.warns(ft.IgnoredColumnsWarning):
        model.fit(X, X["large"] + X["small"] + rng.normal(size=2000))
    assert_allclose(model.oob_importances_, [0, 0, 8, 2], rtol=0.1, atol=0.15)
    assert model.oob_importances_[0] == 0
    assert model.feature_importances_[1] > 0.1


@pytest.mark.parametrize("scale", [1e-140, 1e149])
def test_it_is_in_the_squared_units_of_the_target(scale):
    X = np.random.default_rng(2).normal(size=(100, 2))
    model = ft.RandomForestRegressor(5, min_samples_leaf=5, oob_importance=True, random_state=0)
    expected = model.fit(X, X[:, 0]).oob_importances_, model.oob_importances_std_
    model.fit(X, X[:, 0] * scale)
    found = np.array([model.oob_importances_, model.oob_importances_std_]) / scale**2
    assert_allclose(found, expected, atol=1e-12)


def test_too_few_unseen_rows_give_nan_and_a_warning():
    with pytest.warns(UserWarning, match="No tree left two rows"):
        model = ft.RandomForestClassifier(5, oob_importance=True).fit([[0], [1]], [0, 1])
    assert_array_equal([model.oob_importances_, model.oob_importances_std_], [[np.nan]] * 2)


def test_it_needs_a_bootstrap():
    with pytest.raises(ValueError, match="oob_importance needs bootstrap=True"):
        ft.ExtraTreesClassifier(oob_importance=True).fit([[0], [1]], [0, 1])
