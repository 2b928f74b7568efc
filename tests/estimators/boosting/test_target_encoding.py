"""Target encodings reflect other rows' targets, and never a row's own."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from fasttree._data.features.target_encoding import fit_derived_features
from fasttree._data.schema import infer_schema
from fasttree._data.validation.scheme import ValidationScheme

N = 4000


def categories(rng, n_rows):
    return pd.DataFrame({name: pd.Categorical(rng.integers(0, 40, n_rows)) for name in "abc"})


TABLE, NOISE = categories(np.random.default_rng(0), N), np.random.default_rng(1).integers(0, 2, N)


def encode(y, weights, table=TABLE, min_count=1):
    matrix = infer_schema(table)[1]
    derived, own = fit_derived_features(
        matrix, [(0,), (0, 1)], y[None], weights, ValidationScheme(), min_count, 0
    )
    return derived._tables.look_up(matrix), own


def test_the_tables_hold_counts_and_shrunk_means():
    rng = np.random.default_rng(0)
    y, weights = rng.random(N), rng.random(N) * (np.arange(N) % 7 > 0)
    table = TABLE.mask(rng.random(TABLE.shape) < 0.05)
    found, own = encode(y, weights, table)
    sums = pd.DataFrame({"n": weights > 0, "w": weights, "wy": weights * y})
    for column, names in ((0, "a"), (2, "ab")):
        alike = sums.groupby([table[name].cat.codes for name in names]).transform("sum")
        prior = 2 * weights[weights > 0].mean()
        means = (alike["wy"] + prior * np.average(y, weights=weights)) / (alike["w"] + prior)
        assert_allclose(found[:, column : column + 2], np.c_[alike["n"], means], rtol=1e-6)
        assert_array_equal(own[weights > 0, column], alike["n"][weights > 0] - 1)


@pytest.mark.parametrize("row", range(5))
def test_a_rows_target_changes_other_rows_features_and_not_its_own(row):
    y = NOISE.astype(float)
    before = encode(y, np.ones(N))[1]
    y[row] = 1e6
    after = encode(y, np.ones(N))[1]
    assert_array_equal(after[row], before[row])
    assert (after != before).any()


@pytest.mark.parametrize("n_categories", [50, 1000, N])
def test_categories_of_noise_seem_no_better_than_chance(n_categories):
    rng = np.random.default_rng(2)
    table = pd.DataFrame({name: rng.integers(0, n_categories, N) for name in "abc"})
    model = ft.GradientBoostingClassifier(random_state=0, categorical_features=list("abc"))
    model.fit(table[:3000], NOISE[:3000])
    assert model.validation_loss_.min() > np.log(2) - 0.02
    assert ft.metrics.log_loss(NOISE[3000:], model.predict_proba(table[3000:])) < np.log(2) + 0.02


def test_a_pair_is_learned_and_credited_to_its_two_columns():
    rng = np.random.default_rng(0)
    table = categories(rng, 4 * N)
    y = rng.integers(0, 2, (40, 40))[table["a"], table["c"]]
    model = ft.GradientBoostingClassifier(random_state=0, learning_rate=0.5, n_iter_no_change=3)
    assert model.fit(table, y).score(table, y) > 0.97
    assert_allclose(model.feature_importances_, [0.5, 0, 0.5], atol=0.05)
    assert model.n_features_in_ == 3


@pytest.mark.parametrize("n_estimators", ["auto", 100])
def test_thousands_of_categories_are_learned(n_estimators):
    rng = np.random.default_rng(0)
    kinds = rng.integers(0, 2000, 30_000)
    y = rng.normal(size=2000)[kinds] + rng.normal(0, 0.3, len(kinds))
    table = pd.DataFrame({"kind": pd.Categorical(kinds)})
    model = ft.GradientBoostingRegressor(n_estimators=n_estimators, random_state=0)
    assert model.fit(table[:25_000], y[:25_000]).score(table[25_000:], y[25_000:]) > 0.88
    assert abs(model.predict({"kind": -1})[0]) < 0.5


def test_target_encoding_can_be_turned_off():
    model = ft.GradientBoostingClassifier(target_statistics=False, random_state=0)
    assert model.fit(TABLE, NOISE).trees_[0].n_features == 3


@pytest.mark.parametrize(("n_categories", "max_rmse"), [(33, 0.5), (200, 0.52)])
def test_a_slope_is_learned_for_each_category(n_categories, max_rmse):
    rng = np.random.default_rng(0)
    kinds, x = rng.integers(n_categories, size=8000), rng.normal(size=8000)
    y = rng.normal(size=n_categories)[kinds] * x + rng.normal(0, 0.3, 8000)
    table = pd.DataFrame({"kind": pd.Categorical(kinds), "x": x})
    model = ft.GradientBoostingRegressor(random_state=0).fit(table[:6000], y[:6000])
    assert ft.metrics.rmse(y[6000:], model.predict(table[6000:])) < max_rmse


def test_outliers_do_not_reach_a_robust_loss_through_them():
    rng = np.random.default_rng(0)
    kinds = rng.integers(300, size=6000)
    y, table = 3 * rng.normal(size=300)[kinds], pd.DataFrame({"kind": pd.Categorical(kinds)})
    corrupted = y + rng.normal(0, 0.3, 6000) + 1000 * (rng.random(6000) < 0.02)
    model = ft.GradientBoostingRegressor(loss="absolute_error", random_state=0).fit(
        table, corrupted
    )
    assert ft.metrics.mae(y, model.predict(table)) < 0.4


def test_many_categories_can_predict_many_classes():
    kinds = np.random.default_rng(0).integers(600, size=5000)
    table = pd.DataFrame({"kind": pd.Categorical(kinds)})
    model = ft.GradientBoostingClassifier(n_estimators=10, min_samples_statistic=1)
    assert model.fit(table[:4000], kinds[:4000] % 12).score(table[4000:], kinds[4000:] % 12) > 0.98


@pytest.mark.parametrize("n_copies", [1, 3])
@pytest.mark.parametrize("minimum", [1, 3, 6])
def test_a_saved_target_encoding_rests_on_enough_distinct_rows(n_copies, minimum, tmp_path):
    rng = np.random.default_rng(0)
    codes = pd.DataFrame(rng.integers(0, [700, 35], (3000, 2)) ** 2 // [700, 1], columns=["a", "b"])
    table = codes.astype("category").assign(x=rng.random(3000))
    y = rng.normal(size=700)[codes["a"]] + rng.normal(size=3000) * codes["b"] / 1000
    settings = {} if minimum == 3 else {"min_samples_statistic": minimum}
    model = ft.GradientBoostingRegressor(n_estimators=20, target_statistics=True, **settings)
    model.fit(pd.concat([table] * n_copies), np.tile(y, n_copies)).save(tmp_path / "model")
    derived = ft.load(tmp_path / "model")._schema.derived
    numbers = [table[name].cat.codes.to_numpy(np.int64) + 1 for name in "ab"]
    supports = []
    for (first, second), keys in zip(
        derived.sources, np.split(derived.keys, derived.starts[1:-1]), strict=True
    ):
        own = numbers[first] | (numbers[second] << 31 if second >= 0 else 0)
        supports += [np.count_nonzero(own == key) for key in keys[1:]]
    assert min(supports) == minimum
