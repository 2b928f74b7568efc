"""A forest's prediction intervals, against fresh rows of known distributions."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import fasttree as ft
from fasttree._estimators.ensemble import intervals, train
from helpers.intervals import covered, draw

forests = pytest.mark.parametrize("cls", [ft.RandomForestRegressor, ft.ExtraTreesRegressor])


def forest(cls, n_estimators=30, **params):
    return cls(n_estimators, **{"n_jobs": 1, "random_state": 0} | params)


def mean_coverage(fit):
    """Of 80% intervals. One fit's has a standard deviation of about 3 points at these sizes."""
    X, y = draw(2000, 9)
    return np.mean([covered(fit(seed).predict_interval(X, 0.8), y) for seed in range(3)])


@forests
def test_fresh_rows_are_covered_and_widths_follow_the_noise(cls):
    model, (X, y) = forest(cls).fit(*draw(8000)), draw(5000, 1)
    for coverage in 0.5, 0.8, 0.9:
        lower, upper = model.predict_interval(X, coverage).T
        assert_allclose([np.mean(y < lower), np.mean(y > upper)], (1 - coverage) / 2, atol=0.025)
    ratios = (upper - lower) / (2 * stats.norm.ppf(0.95) * np.exp(X[:, 1]))
    assert np.abs(np.log(ratios)).mean() < 0.3  # a constant width gives 0.5


@forests
@pytest.mark.parametrize(
    "params",
    [
        {"n_estimators": 1},
        {"n_estimators": 4},
        {"max_depth": 3},
        {"min_samples_leaf": 20, "criterion": "absolute_error"},
        {"bootstrap": True, "max_samples": 0.1},
    ],
    ids=str,
)
def test_other_settings(cls, params):
    model = forest(cls, **{"n_estimators": 10} | params)
    assert mean_coverage(lambda seed: model.fit(*draw(3000, seed))) == pytest.approx(0.8, abs=0.04)


@forests
@pytest.mark.parametrize("kind", ["named", "sorted", "copies", "pairs"])
def test_new_groups_are_covered(cls, kind):
    """A tree that saw one row of a group predicts the others almost exactly."""
    size, rng = 2 if kind == "pairs" else 5, np.random.default_rng(0)
    X, y, groups = (np.repeat(each, size, axis=0) for each in (*draw(1000), np.arange(1000)))
    if kind in ("named", "sorted"):
        X, y = X + 0.01 * rng.normal(size=X.shape), y + 0.05 * rng.normal(size=len(y))
    order = np.arange(len(y)) if kind == "sorted" else rng.permutation(len(y))
    model = forest(cls).fit(X[order], y[order], groups=groups[order] if kind == "named" else None)
    X, y = draw(5000, 1)
    assert covered(model.predict_interval(X, 0.8), y) == pytest.approx(0.8, abs=0.06)


@forests
def test_coverage_is_by_weight(cls):
    def fit(seed):
        (X, y), weights = draw(6000, seed), np.resize([1, 1e-4, 0], 6000)
        y[weights < 1] *= 3
        return forest(cls, 16, min_weight_fraction_leaf=0.002).fit(X, y, weights)

    assert mean_coverage(fit) == pytest.approx(0.8, abs=0.04)


@pytest.mark.filterwarnings("ignore:Left out text columns")
def test_it_calibrates_on_the_out_of_bag_predictions(monkeypatch):
    seen, calibrate = [], intervals.calibrate
    monkeypatch.setattr(intervals, "calibrate", lambda *a: seen.append(a[0]) or calibrate(*a))
    X, y = draw(300)
    grade = pd.Categorical.from_codes((X[:, 1] * 2 + 2).astype(int), list("dbca"), ordered=True)
    x = np.where(X[:, 2] > 0.8, np.nan, X[:, 0])
    table = {"id": [f"row {i}" for i in range(300)], "x": x, "grade": grade}
    model = forest(ft.RandomForestRegressor, 16, oob_score=True).fit(table, y)
    assert model.ignored_features_ == ["id"]
    assert_allclose(seen[0].scores, model.oob_prediction_)


def test_a_spread_is_that_of_the_last_node_of_ten_rows():
    X, y = draw(200)
    tree = (model := ft.DecisionTreeRegressor().fit(X, y)).tree_
    nodes = model.apply(X)
    while (is_small := tree.n_samples[nodes] < 10).any():
        nodes[is_small] = tree.parent[nodes[is_small]]
    found = intervals._predict_rows(model._read(X), np.arange(200), None, tree)
    assert_allclose(found, [model.predict(X), np.sqrt(tree.impurity[nodes])])


@forests
def test_calibration_changes_no_tree(cls):
    """A forest of two equal outputs is not calibrated."""
    (X, y), groups = draw(400), np.arange(400) // 8
    model = forest(cls, 5, max_depth=4, random_state=np.random.RandomState(0))
    other = forest(cls, 5, max_depth=4, random_state=np.random.RandomState(0))
    model.fit(X, y, groups=groups), other.fit(X, np.c_[y, y], groups=groups)
    assert_array_equal(model.apply(X), other.apply(X))
    assert model.random_state.rand() == other.random_state.rand()
    with pytest.raises(ValueError, match="needs one output; the model has 2"):
        other.predict_interval(X)


@forests
def test_files_pickles_threads_and_sparse_rows_give_the_same_bits(cls, tmp_path):
    X, y = draw(600)
    model = forest(cls).fit(X, y)
    model.save(tmp_path / "model")
    expected = model.predict_interval(X)
    others = ft.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    for other in *others, forest(cls, n_jobs=2).fit(X, y), forest(cls).fit(sparse.csc_array(X), y):
        assert_array_equal(other.predict_interval(X), expected)
    assert_array_equal(model.predict_interval(sparse.csr_array(X)), expected)
    assert model.predict_interval(X[:0]).shape == (0, 2)


@forests
def test_a_file_gains_no_training_rows(cls):
    X, y = draw(3000)
    saved = np.hstack([a.ravel() for a in forest(cls, 5).fit(X, y)._to_contents().arrays.values()])
    assert len(saved) < 500
    assert not np.isin(saved, [y, *X.T]).any()


@forests
def test_units_constants_and_counts(cls):
    X, y = draw(300)
    expected = forest(cls, 8).fit(X, y).predict_interval(X)
    for factor in 2.0**-300, 2.0**300:
        assert_allclose(forest(cls, 8).fit(X, y * factor).predict_interval(X) / factor, expected)
    assert_allclose(forest(cls, 8).fit(X, np.full(300, -2.0)).predict_interval(X), -2)
    assert forest(cls, 8).fit(X, np.maximum(y, 0).round()).predict_interval(X).min() == 0


def test_a_warm_start_is_calibrated_only_on_rows_known_to_be_the_same():
    X, y = draw(300)
    model = forest(ft.RandomForestRegressor, 3, warm_start=True).fit(X, y)
    expected = forest(ft.RandomForestRegressor, 8).fit(X, y).predict_interval(X)
    assert_array_equal(model.set_params(n_estimators=8).fit(X, y).predict_interval(X), expected)
    with pytest.raises(ValueError, match="warm start on rows that may be new"):
        model.set_params(n_estimators=9).fit(*draw(300, 1)).predict_interval(X)


@pytest.mark.parametrize("last", [2, 6], ids=["own tree", "temporary tree"])
def test_ctrl_c_keeps_the_finished_trees_and_no_calibration(last, monkeypatch):
    X, y = draw(100)
    model, grow = forest(ft.ExtraTreesRegressor, 5).fit(X, y), train._ParallelGrower._grow_tree

    def grow_until_interrupted(*args):
        if args[-2] == last:
            raise KeyboardInterrupt
        return grow(*args)

    monkeypatch.setattr(train._ParallelGrower, "_grow_tree", grow_until_interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert len(model.trees_) == min(last, 5)
    with pytest.raises(ValueError, match="after Ctrl-C"):
        model.predict_interval(X)


@forests
def test_too_few_rows(cls):
    with pytest.raises(ValueError, match="on more rows"):
        forest(cls).fit([[0]], [1]).predict_interval([[0]])
    with pytest.raises(ValueError, match=r"needs about 19 held-out rows.* calibrated on 10\."):
        forest(cls).fit(*draw(10)).predict_interval([[0, 0, 0]])


@pytest.mark.parametrize("damage", [lambda a: a[1:], lambda a: a[:, ::-1], lambda a: a * np.nan])
def test_a_file_with_damaged_spreads_is_refused(damage, tmp_path):
    model = forest(ft.RandomForestRegressor, 5).fit(*draw(300))
    model._interval_spreads = damage(model._interval_spreads)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="attributes"):
        ft.load(tmp_path / "model")
