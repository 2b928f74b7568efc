"""What pilot fits choose, on targets whose form is known."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

import fasttree as ft
from fasttree._core.data.matrix import Matrix
from fasttree._estimators.boosting.tuning.projections import N_FOLDS, fit_projections

N = 1200


def table(seed=0, n_rows=2 * N):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(1, 5, (n_rows, 4)), columns=["price", "area", "age", "other"])
    return frame, rng.normal(size=n_rows)


def fit(X, y, **params):
    return ft.GradientBoostingRegressor(**params).fit(X[:N], y[:N])


def error(model, X, y):
    return np.mean((model.predict(X[N:]) - y[N:]) ** 2)


def ratio():
    X, noise = table()
    return X, np.sin(4 * X["price"] / X["area"]) + 0.2 * noise, {"price / area", "area / price"}


def weekday():
    X, noise = table()
    days = np.random.default_rng(1).integers(0, 5000, len(X))
    X["day"] = np.datetime64("2010-01-04") + days.astype("m8[D]")
    return X, X["age"] + 2.0 * (days % 7 > 4) + 0.2 * noise, {"weekday(day)"}


def delay():
    X, noise = table()
    start, wait = np.random.default_rng(1).integers(0, [[5000], [20]], (2, len(X)))
    X["ordered"] = np.datetime64("2010-01-04") + start.astype("m8[D]")
    X["sent"] = np.datetime64("2010-01-04") + (start + wait).astype("m8[D]")
    names = {"days(sent) - days(ordered)", "days(ordered) - days(sent)"}
    return X, X["age"] + wait / 5 + 0.2 * noise, names


def centered():
    X, noise = table()
    job, y = np.random.default_rng(1).integers(0, 30, len(X)), X["age"] + 0.2 * noise
    X["job"], X["age"] = [f"job {i}" for i in job], X["age"] + 3 * np.sin(job)
    return X, y, {"age - mean(age by job)"}


@pytest.mark.parametrize("make", [ratio, weekday, delay, centered])
def test_the_feature_behind_a_target_is_found(make):
    X, y, names = make()
    model, plain = fit(X, y), fit(X, y, generate_features=False)
    assert names & set(model.generated_features_)
    assert (plain.generated_features_, plain.params_["generate_features"]) == ([], False)
    assert error(model, X, y) < 0.9 * error(plain, X, y)


def with_identifiers(n_categories, effect):
    X, noise = table()
    codes = np.random.default_rng(0).integers(0, n_categories, (3, len(X)))
    y = X["price"] * X["area"] / 5 + 0.1 * noise + effect * np.sin(codes[0])
    return X.assign(**{f"id{i}": pd.Categorical(each) for i, each in enumerate(codes)}), y


def test_target_encodings_of_noise_are_left_out_unless_they_are_asked_for():
    X, y = with_identifiers(100, effect=0)
    model = fit(X, y, generate_features=False)
    encoded = fit(X, y, generate_features=False, target_statistics=True)
    assert [each.params_["target_statistics"] for each in (model, encoded)] == [False, True]
    assert error(model, X, y) < error(encoded, X, y)
    assert fit(X, y).shap_values(X[:5]).shape == (5, 7)


def test_useful_target_encodings_are_kept():
    assert fit(*with_identifiers(500, effect=1)).params_["target_statistics"]


def test_an_oblique_boundary_is_learnt_from_a_weighted_sum():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * N, 20))
    y = X @ rng.normal(size=20) > 0
    X[rng.random(X.shape) < 0.002] = np.nan
    model = ft.GradientBoostingClassifier().fit(X[:N], y[:N])
    assert model.score(X[N:], y[N:]) > 0.94
    assert any(name.startswith("sum1(") for name in model.generated_features_)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("n_columns", [4, 100])
def test_pure_noise_gains_nothing(seed, n_columns):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(N + 3000, n_columns)), rng.normal(size=N + 3000)
    model = fit(X, y)
    assert error(model, X, y) < 1.01 * np.mean((y[N:] - y[:N].mean()) ** 2)
    assert model.validation_loss_.min() > 0.9 * y[:N].var()


def test_the_validation_loss_is_honest_with_many_projected_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2 * N, 200))
    y = X.sum(axis=1) / 200**0.5 + rng.normal(size=2 * N)
    model = fit(X, y)
    assert model.generated_features_
    # Without cross-fitting the ratio is about 0.7.
    assert 0.88 < model.validation_loss_.min() / error(model, X, y) < 1.2


def test_trees_are_large_for_a_clean_target_and_small_for_a_noisy_one():
    X, noise = table(n_rows=8000)
    clean = np.sin(X["price"] * 2) * np.sin(X["area"] * 2) * X["age"]
    noisy = X["age"] + X["area"] + X["price"] + 2 * noise
    models = [
        ft.GradientBoostingRegressor(generate_features=False).fit(X, y) for y in (clean, noisy)
    ]
    by_size = 2 + int(8000**0.5) // 5
    assert [m.params_["max_leaf_nodes"] for m in models] == [3 * by_size, round(by_size / 3)]
    assert [len(m.trees_) for m in models] == [m.n_iter_ for m in models]


def test_given_parameters_are_not_tuned():
    X, y, _ = ratio()
    given = {"max_leaf_nodes": 5, "min_samples_leaf": 9, "max_features": 0.4, "learning_rate": 0.3}
    model = fit(X, y, **given)
    assert given.items() <= model.params_.items()
    assert max(tree.n_leaves for tree in model.trees_) == 5


def test_a_number_of_rounds_generates_features_only_on_request():
    X, y, names = ratio()
    assert fit(X, y, n_estimators=30).generated_features_ == []
    model = fit(X, y, n_estimators=30, generate_features=True)
    assert names & set(model.generated_features_)
    assert (model.n_iter_, model.params_["max_leaf_nodes"]) == (30, 31)
    with pytest.raises(ValueError, match="generate_features"):
        fit(X, y, generate_features="yes")


def test_a_monotonic_column_is_the_source_of_no_feature():
    X, noise = table()
    y = np.sin(4 * X["price"] / X["area"]) + np.sin(4 * X["age"] / X["other"]) + 0.2 * noise
    model = fit(X, y, monotonic_cst={"price": 1})
    assert {"age / other", "other / age"} & set(model.generated_features_)
    assert (model.predict(X.assign(price=X["price"] + 0.3)) >= model.predict(X)).all()


def test_only_columns_that_may_interact_are_combined():
    X, noise = table()
    y = np.sin(4 * X["price"] / X["area"]) + np.sin(4 * X["age"] / X["other"]) + 0.2 * noise
    model = fit(X, y, interaction_cst=[{"price", "area", "age"}])
    assert {"price / area", "area / price"} & set(model.generated_features_)
    moved = X.assign(other=X["other"].to_numpy()[::-1])
    assert_allclose(model.shap_values(moved)[:, :3], model.shap_values(X)[:, :3], atol=1e-12)
    assert fit(X, y, interaction_cst="no_interactions").generated_features_ == []


def test_extreme_and_missing_values_do_not_stop_the_search():
    X, y, names = ratio()
    rng = np.random.default_rng(0)
    extremes = [0.0, np.nan, np.inf, -np.inf, 1e308, -1e99, 5e-324]
    X = X.mask(rng.random(X.shape) < 0.01, rng.choice(extremes, X.shape)).assign(constant=1.0)
    model = fit(X, y)
    assert names & set(model.generated_features_)
    assert error(model, X, y) < 0.25 * y.var()


def test_rows_of_no_weight_and_threads_change_nothing():
    X, y, _ = ratio()
    weights = np.arange(len(y)) % 4
    first, second = (
        ft.GradientBoostingRegressor(n_jobs=n_jobs).fit(X, targets, weights)
        for n_jobs, targets in [(1, y), (3, np.where(weights, y, 100.0))]
    )
    assert first.generated_features_
    assert_allclose(first.predict(X), second.predict(X), atol=1e-12)


def test_splits_can_come_from_a_generator_and_a_validation_set_is_read_with_the_features():
    X, y, _ = ratio()
    splitter = KFold(3, shuffle=True, random_state=0)
    models = [fit(X, y, validation=each) for each in (splitter, splitter.split(X[:N]))]
    assert_array_equal(*(model.predict(X) for model in models))
    model = ft.GradientBoostingRegressor().fit(X[:N], y[:N], X_val=X[N:], y_val=y[N:])
    assert model.generated_features_
    assert model.validation_loss_.min() == pytest.approx(error(model, X, y), rel=1e-4)


def test_projections_are_ridge_regressions_without_a_rows_own_fold():
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(400, 30)) + rng.normal(size=(400, 1))) * rng.uniform(1, 9, 30) + 50
    targets, weights = rng.normal(size=(1, 400)), rng.uniform(0.5, 1.5, 400)
    folds = np.arange(400, dtype=np.int32) % N_FOLDS
    features, corrections = fit_projections(values, np.arange(30), targets, weights, folds)
    found = (features.evaluate(Matrix.from_array(values)) + corrections)[:, 0]

    scaled = (values - values.mean(axis=0)) / values.std(axis=0)
    y, expected = targets[0] - np.average(targets[0], weights=weights), np.empty(400)
    for fold in range(N_FOLDS):
        others, ridge = folds != fold, Ridge(0.4 + 0.3 * 30, fit_intercept=False)
        ridge.fit(scaled[others], y[others], weights[others] / weights.mean())
        expected[~others] = ridge.predict(scaled[~others])
    assert np.corrcoef(found, expected)[0, 1] > 0.9999
    first_component = np.linalg.svd(scaled * np.sqrt(weights)[:, None])[2][0]
    second = features.evaluate(Matrix.from_array(values))[:, 1]
    assert abs(np.corrcoef(second, scaled @ first_component)[0, 1]) > 0.999


def test_no_projection_copies_a_column_or_rotates_unrelated_ones():
    values = np.random.default_rng(0).normal(size=(4000, 3))
    folds = np.arange(4000, dtype=np.int32) % N_FOLDS
    assert fit_projections(values, np.arange(3), values.T[:1], np.ones(4000), folds) is None
