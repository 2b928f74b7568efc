"""The empty columns of a very wide sparse table cost next to nothing, and change no prediction."""

import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft

WIDTH = 20_000


def problem(seed=0):
    """A narrow table, the same columns spread over a wide one, where they went, and labels."""
    rng = np.random.default_rng(seed)
    X = scipy.sparse.csr_array(rng.normal(size=(300, 12)) * (rng.random((300, 12)) < 0.4))
    indices = np.sort(rng.choice(WIDTH, 12, replace=False))
    return X, spread(X, indices), indices, (X[:, :3].sum(axis=1) > 0) * 1


def spread(X, indices):
    return scipy.sparse.csr_array((X.data, indices[X.indices], X.indptr), (X.shape[0], WIDTH))


def test_the_model_is_that_of_the_other_columns(tree_model, tmp_path):
    narrow, wide, indices, y = problem()
    expected, importances = tree_model.fit(narrow, y).predict(narrow), np.zeros(WIDTH)
    importances[indices] = tree_model.feature_importances_
    tree_model.fit(wide, y).save(tmp_path / "model")
    assert tree_model.n_features_in_ == WIDTH
    assert_allclose(tree_model.feature_importances_, importances)
    assert_array_equal(tree_model.predict(wide), expected)
    assert_allclose(ft.load(tmp_path / "model").predict(wide[:9].toarray()), expected[:9])


@pytest.mark.parametrize("cls", [ft.DecisionTreeRegressor, ft.GradientBoostingRegressor])
def test_constraints_follow_their_columns(cls):
    narrow, wide, indices, y = problem()
    signs = np.zeros(WIDTH, int)
    signs[indices[:2]] = -1, 1
    model = cls(random_state=0, **({} if hasattr(cls, "to_text") else {"n_estimators": 5}))
    expected = model.set_params(monotonic_cst=signs[indices]).fit(narrow, y).predict(narrow)
    assert_array_equal(model.set_params(monotonic_cst=signs).fit(wide, y).predict(wide), expected)


def test_validation_rows_may_fill_other_columns():
    narrow, wide, indices, y = problem()
    others, elsewhere, _, y_val = problem(1)
    model = ft.GradientBoostingClassifier(n_estimators=8, random_state=0)
    expected = model.fit(narrow, y, X_val=others, y_val=y_val).validation_loss_
    model.fit(wide, y, X_val=spread(others, indices) + elsewhere, y_val=y_val)
    assert_array_equal(model.validation_loss_, expected)


@pytest.mark.parametrize("cls", [ft.RandomForestRegressor, ft.GradientBoostingRegressor])
def test_a_warm_start_keeps_the_columns_of_earlier_trees(cls):
    (_, first, indices, y), (_, second, _, later_y) = problem(), problem(1)
    model = cls(n_estimators=3, warm_start=True, random_state=0).fit(first, y)
    model.set_params(n_estimators=6).fit(second, later_y)
    assert model.feature_importances_[indices].sum() > 0.1
    assert_allclose(model.predict(dict(enumerate(first[:9].toarray().T))), model.predict(first[:9]))


def test_out_of_bag_importance_finds_the_columns_that_matter():
    _, wide, indices, y = problem()
    model = ft.RandomForestClassifier(30, oob_importance=True, random_state=0).fit(wide, y)
    assert sorted(np.argsort(model.oob_importances_)[-3:]) == indices[:3].tolist()
    assert np.flatnonzero(model.oob_importances_std_).tolist() == indices.tolist()


def test_an_all_zero_table_gives_the_mean():
    X = scipy.sparse.csr_array((4, WIDTH))
    assert ft.DecisionTreeRegressor().fit(X, [1, 2, 3, 6]).predict(X).tolist() == [3] * 4


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_sixteen_million_columns_take_less_memory_than_scikit_learn_needs():
    script = """
import numpy as np, scipy.sparse, fasttree as ft
def peak():
    return int(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0]) * 1024
rng, before = np.random.default_rng(0), peak()
places = rng.integers(0, [[500], [2**24]], (2, 20_000))
places[:, :200] = np.arange(0, 400, 2), np.full(200, 9)  # one informative column
X = scipy.sparse.csr_array((rng.random(20_000), places), (500, 2**24))
for model in (
    ft.DecisionTreeClassifier(max_depth=5),
    ft.RandomForestRegressor(n_estimators=8, max_depth=5, oob_importance=True),
    ft.GradientBoostingClassifier(n_estimators=2),
):
    model.fit(X, np.arange(500) % 2).predict(X)
    assert model.feature_importances_.sum() > 0
    vars(model).clear()
print(peak() - before)
"""
    assert int(subprocess.check_output([sys.executable, "-c", script], timeout=300)) < 0.8e9
