"""The prediction engines and their fast paths give the same bits, on every CPU."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import fasttree as ft
from fasttree._core.base import cpu_dispatch
from helpers.tables import as_frame, mixed_numbers

EDGES = [0, 5e-324, 1e-46, 1e-40, 0.1, 1, 1 + 1e-9, 2**24, 2**24 + 1, 3.4e38, 3.5e38, 1e308, np.inf]
NEAR = np.arange(-4, 5)
VALUES = {
    "doubles": np.array([*EDGES, *np.negative(EDGES)]),
    "missing": np.array([*EDGES, *np.negative(EDGES), np.nan]),
    "one value": np.array([1, np.nan]),
    "halves": np.arange(-8, 9) / 2,
    "float32": np.float32(1) + np.arange(9, dtype=np.float32) * np.finfo(np.float32).eps,
    "integers": np.add.outer([-(2**63) + 4, -(2**53), 0, 2**24, 2**53, 2**63 - 5], NEAR).ravel(),
    "unsigned": np.uint64(2**64 - 1) - np.arange(9, dtype=np.uint64),
    "nanoseconds": np.datetime64("2024-03-01", "ns") + NEAR.astype("m8[ns]"),
}


def around_thresholds(model):
    """Each threshold, and its neighbours in float64 and in float32."""
    exact = np.concatenate([tree.threshold for tree in model.trees_])  # NaN in the leaves
    with np.errstate(over="ignore"):
        both = exact, exact.astype(np.float32)
        near = [np.nextafter(x, x.dtype.type(to)) for x in both for to in (-np.inf, np.inf)]
    return np.unique(np.concatenate([*both, *near]))


@pytest.fixture(params=cpu_dispatch.LEVELS)
def assert_engines_agree(request, without_fast_path):
    def predictions(model, X):
        predictor = ft.backend.Predictor.of(model)
        subsets = X, X[:1], X[-7:]  # a few rows go down the trees one by one
        return np.vstack(
            [np.c_[predictor.predict(rows), predictor.apply(rows)] for rows in subsets]
        )

    def check(model, X):
        assert model._model.compiled.is_packed
        packed = predictions(model, X)
        for name in "packed_engine", "packed_by_row":
            with without_fast_path(name):
                assert_array_equal(packed, predictions(model, X))

    cpu_dispatch.use(request.param)
    yield check
    cpu_dispatch.use(cpu_dispatch.LEVELS[-1])


@pytest.mark.parametrize("cls", [ft.RandomForestRegressor, ft.ExtraTreesRegressor])
@pytest.mark.parametrize("kind", VALUES)
def test_packed_equals_generic_on_awkward_numbers(assert_engines_agree, kind, cls):
    rng, values = np.random.default_rng(0), VALUES[kind]
    X = pd.DataFrame(rng.choice(values, (300, 2)))
    model = cls(5, random_state=0).fit(X, rng.normal(size=300))
    assert_engines_agree(model, pd.DataFrame(rng.choice(values, (600, 2))))
    if values.dtype.kind != "M":
        probes = np.concatenate([around_thresholds(model), VALUES["missing"]])
        for pool in probes, probes[~np.isnan(probes)]:  # complete blocks have their own loop
            assert_engines_agree(model, pd.DataFrame(rng.choice(pool, (3000, 2))))


@pytest.mark.parametrize("n_categories", [3, 27, 28, 29, 30, 31, 33, 70, 250])
def test_packed_equals_generic_on_categories(assert_engines_agree, n_categories):
    rng = np.random.default_rng(0)

    def table(n_codes):
        frame = pd.DataFrame(rng.normal(size=(600, 8)), columns=list("abcdefgh"))
        return frame.assign(
            x=pd.Categorical.from_codes(rng.integers(-1, n_codes, 600), range(n_codes))
        )

    X = table(n_categories)
    model = ft.ExtraTreesClassifier(5, max_features=1, random_state=0)
    model.fit(X, rng.integers(0, 3, 600))
    assert n_categories - 1 in np.concatenate([tree.categories for tree in model.trees_])
    assert_engines_agree(model, table(n_categories + 2))


@pytest.mark.parametrize("n_classes", [2, 3, 14])
@pytest.mark.parametrize(
    "model",
    [
        ft.RandomForestClassifier(20, n_jobs=3),  # an even number of pure leaves often ties
        ft.RandomForestClassifier(31, min_samples_leaf=9),
        ft.ExtraTreesClassifier(4),
        ft.AdaBoostClassifier(ft.DecisionTreeClassifier(max_depth=5), n_estimators=25),
    ],
    ids=repr,
)
def test_a_vote_that_stops_early_finds_the_most_probable_class(model, n_classes):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 40, (3000, 4)) / 10  # the keys of tenths tie with their thresholds
    y = (X[:, 0] + X[:, 1] + rng.random(3000)).argsort().argsort() * n_classes // 3000
    model.set_params(random_state=0).fit(X[:600], y[:600])
    assert model._model.compiled.is_packed
    assert_array_equal(model.predict(X), model.predict_proba(X).argmax(axis=1))


def test_one_row_in_more_trees_than_a_batch_holds(assert_engines_agree):
    rng = np.random.default_rng(0)
    X = as_frame(mixed_numbers(rng, 40))
    model = ft.RandomForestRegressor(300, random_state=0).fit(X, rng.normal(size=40))
    assert_engines_agree(model, X)


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("sparse_engine", scipy.sparse.csr_array),
        ("predict_in_place", np.float32),
        ("predict_prefetch", np.ascontiguousarray),
        ("predict_prefetch", np.asfortranarray),
        ("category_bitsets", as_frame),
        ("single_tree_classes", as_frame),
    ],
)
@pytest.mark.parametrize("cls", [ft.DecisionTreeClassifier, ft.C45Classifier, ft.ID3Classifier])
@pytest.mark.parametrize("has_missing", [False, True])
def test_a_single_tree_predicts_alike_without(without_fast_path, name, form, cls, has_missing):
    rng = np.random.default_rng(0)
    X = mixed_numbers(rng, 2000)
    y = (np.nan_to_num(X).sum(axis=1) + rng.random(2000)).astype(int) % 3
    X = X if has_missing else np.nan_to_num(X)

    def predictions():
        model, rows = cls().fit(form(X[:700]), y[:700]), form(X)
        return np.column_stack([model.predict(rows), model.predict_proba(rows), model.apply(rows)])

    with without_fast_path(name):
        expected = predictions()
    assert_array_equal(predictions(), expected)
