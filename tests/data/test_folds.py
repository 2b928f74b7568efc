"""Which rows are kept together, when their order matters, and how they are assigned to folds."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal
from sklearn.metrics import adjusted_rand_score

import fasttree as ft
from fasttree._core.data.matrix import Matrix
from fasttree._core.data.row_values import hash_rows
from fasttree._data.inputs.sources import read_sparse
from fasttree._data.validation.scheme import ValidationScheme
from fasttree._fit_data import read_classification, read_regression
from helpers.dependent import drifting, noisy, people, towns_and_jobs


def scheme_of(X, y, weights=None, groups=None):
    if np.asarray(y).dtype.kind == "f":
        return read_regression(X, y, weights, None, groups).rows.validation_scheme()
    return read_classification(X, y, weights, None, None, groups).rows.validation_scheme()


def assert_same_groups(found, expected):
    assert adjusted_rand_score(found, expected) == 1


def is_kept_whole(groups, parts):
    return bool((pd.Series(parts).groupby(np.asarray(groups)).nunique() == 1).all())


def fold_numbers(folds, n_rows):
    numbers = np.full(n_rows, -1)
    for number, (train, test) in enumerate(folds):
        assert sorted([*train, *test]) == list(range(n_rows))
        assert len(test)
        numbers[test] = number
    assert numbers.min() == 0
    return numbers


@pytest.mark.parametrize("seed", range(5))
def test_hashes_are_equal_just_where_rows_are(seed):
    X = np.random.default_rng(seed).choice([0, -0.0, 1, -1, 2, 0.5, np.nan], (700, 3))
    columns = np.arange(3)
    hashes = hash_rows(Matrix.from_array(X), columns)
    assert_same_groups(hashes, np.unique(np.nan_to_num(X, nan=9), axis=0, return_inverse=True)[1])
    assert_array_equal(hash_rows(Matrix.from_array(X.astype(np.float32)), columns), hashes)
    assert_array_equal(hash_rows(read_sparse(scipy.sparse.csc_array(X), "csc"), columns), hashes)


@pytest.mark.parametrize("n_rows", [1, 2, 25, 150, 3000])
@pytest.mark.parametrize("seed", range(4))
def test_independent_rows_are_assigned_at_random(n_rows, seed):
    X, y = noisy(n_rows, seed)
    assert scheme_of(X, y) == scheme_of(X, X[:, 0] + y) == ValidationScheme()


@pytest.mark.parametrize("by", ["class", "value", "column", "row number"])
def test_sorting_is_not_dependence(by):
    X, y = noisy(3000)
    y = X[:, 0] + y if by == "value" else y
    order = np.argsort(X[:, 0] if by == "column" else y, kind="stable")
    X, y = (np.c_[np.arange(3000), X], y) if by == "row number" else (X[order], y[order])
    assert scheme_of(X, y) == ValidationScheme()


@pytest.mark.parametrize("dtype", ["category", int])
def test_sorting_by_a_predictive_column_is_not_dependence(dtype):
    (X, y), rng = noisy(3000), np.random.default_rng(1)
    city = np.sort(rng.integers(0, 100, 3000))
    table = pd.DataFrame(X).assign(city=pd.Series(city).astype(dtype))
    assert scheme_of(table, rng.normal(size=100)[city] + y / 2 > 0) == ValidationScheme()


def test_the_order_of_a_factorial_design_is_not_dependence():
    X = np.indices((6, 6, 6, 6)).reshape(4, -1).T
    assert scheme_of(X, np.sin(X).sum(axis=1)) == ValidationScheme()


@pytest.mark.parametrize("noise", [1e-7, 1e-4, 0.01])
def test_near_duplicates_are_found(noise):
    (X, y), rng = noisy(1500), np.random.default_rng(1)
    rows = rng.permutation(np.tile(np.arange(1500), 3))
    groups = scheme_of(X[rows] + noise * rng.normal(size=(4500, 12)), y[rows]).groups
    assert adjusted_rand_score(groups, rows) > 0.95


@pytest.mark.parametrize("n_columns", [2, 3, 5])
@pytest.mark.parametrize("n_rows", [300, 20_000])
def test_close_rows_of_a_smooth_target_are_not_near_duplicates(n_rows, n_columns):
    X = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    for table in (X, X[:, :1] + X / 100):
        assert scheme_of(table, table[:, 0] > 0) == ValidationScheme()


@pytest.mark.parametrize("ascending", [True, False])
@pytest.mark.parametrize("column", ["town", "age"])
def test_sorting_by_class_and_then_by_a_column_is_not_dependence(column, ascending):
    (X, y), rng = noisy(6000), np.random.default_rng(1)
    table = pd.DataFrame(X).assign(town=pd.Categorical(rng.integers(0, 400, 6000)), y=y)
    table = table.assign(age=(10 * X[:, 0]).round()).sort_values(["y", column], ascending=ascending)
    assert scheme_of(table.drop(columns="y"), table["y"]) == ValidationScheme()


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("how", ["twice", "resampled", "one class", "one row"])
def test_duplicates_are_found(how, form):
    (X, y), rng = noisy(500), np.random.default_rng(1)
    rows = {
        "twice": np.tile(np.arange(500), 2),
        "resampled": rng.integers(0, 500, 3000),
        "one class": np.append(np.arange(500), rng.choice(np.flatnonzero(y)[:10], 500)),
        "one row": np.append(np.arange(500), 7),
    }[how]
    assert_same_groups(scheme_of(form(X[rows]), y[rows]).groups, rows)


def test_duplicates_are_found_beside_a_row_number_or_a_name():
    X, y = noisy(500)
    rows = np.random.default_rng(1).permutation(np.tile(np.arange(500), 2))
    table = pd.DataFrame(X[rows]).assign(number=range(1000), name=[f"n{row}" for row in rows])
    assert_same_groups(scheme_of(table, y[rows]).groups, rows)


@pytest.mark.parametrize("decimals", [2, 9])
@pytest.mark.parametrize("shuffles", [False, True])
def test_the_rows_of_a_join_are_found(shuffles, decimals):
    X, y, person = people(600, n_rows_each=4)
    order = np.random.default_rng(1).permutation(len(y)) if shuffles else slice(None)
    assert_same_groups(scheme_of(X[order].round(decimals), y[order]).groups, person[order])


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize("shape", [(2,) * 8, (30, 30), (400,)])
def test_rows_that_are_equal_by_chance_are_not_duplicates(shape, noise):
    rng = np.random.default_rng(0)
    cells = rng.integers(0, shape, (4000, len(shape)))
    y = rng.integers(0, 2, shape)[tuple(cells.T)] ^ (rng.random(4000) < noise)
    table = pd.DataFrame(cells).astype("category")
    assert scheme_of(table, y) == ValidationScheme()
    if noise:  # among them, a second copy of the whole table is still found
        groups = scheme_of(pd.concat([table, table]), np.tile(y, 2)).groups
        assert (np.bincount(groups) == 2).all()
        assert is_kept_whole(groups, np.tile(2 * np.ravel_multi_index(cells.T, shape) + y, 2))


def test_a_label_for_each_merchant_is_learned():
    rng = np.random.default_rng(0)
    merchant, (city, label) = rng.integers(0, 500, 8000), rng.integers(0, [[20], [2]], (2, 500))
    table = pd.DataFrame({"merchant": merchant, "city": city[merchant]}).astype("category")
    table["amount"], y = rng.random(8000), label[merchant]
    model = ft.GradientBoostingClassifier(learning_rate=0.5, n_iter_no_change=3)
    assert model.fit(table[:7000], y[:7000]).score(table[7000:], y[7000:]) > 0.99


def test_a_very_common_row_is_not_one_group():
    X, y = noisy(1000)
    X[:400], y[:400] = 0, 0
    assert scheme_of(X, y).count_groups(np.full(1000, True)) == 1000


@pytest.mark.parametrize("seed", range(3))
def test_groups_and_time_order_are_noticed_until_they_are_shuffled(seed):
    order = np.random.default_rng(seed).permutation(1000)
    tables = people(125, seed, fixed_target=False), towns_and_jobs(200, seed), drifting(1000, seed)
    for X, y, *_ in tables:
        assert scheme_of(X, y).method == "blocks"
        assert scheme_of(pd.DataFrame(X).iloc[order], y[order]).method == "random"


def test_rows_of_zero_weight_are_ignored():
    X, y = noisy(400)
    weights = np.arange(800) % 2
    assert scheme_of(np.repeat(X, 2, axis=0), np.repeat(y, 2), weights) == ValidationScheme()


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("method", ["random", "blocks", "last"])
def test_no_group_is_split(method, seed):
    rng = np.random.default_rng(seed)
    n_rows, n_groups = rng.integers(40, 400), rng.integers(2, 40)
    groups = (rng.random(n_rows) ** 2 * n_groups).astype(np.int32)
    labels = np.sort(rng.integers(0, 3, n_rows, np.int32)) if seed % 2 else None
    scheme, eligible = ValidationScheme(method, groups), rng.random(n_rows) < 0.9
    folds = scheme.folds(eligible, labels, 5, seed)
    held = scheme.hold_out(eligible, labels, 0.2, seed)
    assert (folds[~eligible] == -1).all()
    assert np.bincount(folds[eligible]).all()
    assert 0 < held.sum() == held[eligible].sum() < eligible.sum()
    for parts in (folds, held, next(scheme.halves(eligible, seed))):
        assert is_kept_whole(groups[eligible], parts[eligible])


def test_blocks_are_contiguous_and_the_last_rows_are_last():
    every_row = np.full(200, True)
    blocks, last = ValidationScheme("blocks"), ValidationScheme("last")
    assert_array_equal(blocks.folds(every_row, None, 10, 0), np.arange(200) // 20)
    assert_array_equal(last.hold_out(every_row, None, 0.1, 0), np.arange(200) >= 180)


def test_blocks_of_a_table_sorted_by_class_have_every_class():
    labels = np.repeat(np.int32([0, 1, 2]), [100, 60, 20])
    folds = ValidationScheme("blocks").folds(np.full(180, True), labels, 10, 0)
    assert pd.crosstab(labels, folds).to_numpy().tolist() == [[10] * 10, [6] * 10, [2] * 10]


@pytest.mark.parametrize(
    "form", [np.asarray, list, lambda g: pd.Series(g).map("p{}".format), lambda g: g / 7]
)
def test_public_splits_follow_groups(form):
    X, y = noisy(600)
    groups = np.random.default_rng(0).integers(0, 50, 600)
    folds = fold_numbers(ft.folds(y, groups=form(groups), random_state=0), 600)
    assert is_kept_whole(groups, folds)
    assert np.ptp(np.bincount(folds)) < 30
    *_, seen, held = ft.train_test_split(X, y, groups, groups=form(groups), random_state=0)
    assert not set(seen) & set(held)
    assert len(set(held)) == 12


def test_several_columns_make_a_group():
    table = pd.DataFrame({"site": np.arange(200) % 4, "day": np.arange(200) // 20})
    folds = fold_numbers(ft.folds(noisy(200)[1], 40, groups=table), 200)
    assert_same_groups(folds, 4 * table["day"] + table["site"])


def test_public_splits_find_duplicates_and_order():
    X, y = noisy(300)
    rows = np.random.default_rng(0).integers(0, 300, 900)
    assert is_kept_whole(rows, fold_numbers(ft.folds(y[rows], X=X[rows]), 900))
    *_, seen, held = ft.train_test_split(X[rows], y[rows], rows)
    assert not set(seen) & set(held)
    X, y = drifting(2000)
    for folds in (ft.folds(y, X=X), ft.folds(y)):
        assert np.count_nonzero(np.diff(fold_numbers(folds, 2000))) == 9


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([1, 2, 3], r"groups has shape \(3,\)"),
        ([1.0] * 39 + [np.nan], "groups is missing"),
        ("x0", "groups is the text 'x0'"),
    ],
)
def test_bad_groups_are_refused(groups, message):
    X, y = noisy(40)
    for model in (ft.GradientBoostingClassifier(), ft.DecisionTreeClassifier(ccp_alpha="cv")):
        with pytest.raises(ValueError, match=message):
            model.fit(X, y, groups=groups)
    with pytest.raises(ValueError, match=message):
        ft.folds(y, groups=groups)


def test_a_large_group_leaves_no_fold_empty_and_no_test_part_tiny():
    X, y = drifting(1000)
    groups = np.maximum(np.arange(1000) // 5, 140)
    assert is_kept_whole(groups, fold_numbers(ft.folds(y, 10, X=X, groups=groups), 1000))
    assert 225 <= len(ft.train_test_split(X, y, groups=groups)[1]) <= 275


def test_folds_need_as_many_groups():
    with pytest.raises(ValueError, match="groups has 3 distinct values, too few for 5"):
        ft.folds(noisy(30)[1], groups=np.arange(30) % 3)
