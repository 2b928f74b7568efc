"""An extra tree draws one split on each column, and keeps the best."""

import collections

import numpy as np
import pytest
import scipy.sparse
import scipy.stats
import sklearn.ensemble
from numpy.testing import assert_allclose, assert_array_equal

import fasttree as ft
from helpers.tables import as_frame, assert_same_tree, mixed_numbers, targets_for
from reference import cart as reference

TASKS = [("gini", 2), ("gini", 4), ("entropy", 3), ("gain_ratio", 2), ("misclassification", 3)]
TASKS += [("squared_error", 1), ("squared_error", 2), ("poisson", 1), ("absolute_error", 1)]
tasks = pytest.mark.parametrize(("criterion", "width"), TASKS)


def extra_trees(criterion, n_estimators, **params):
    classifies = criterion in reference.CLASS_CRITERIA
    cls = ft.ExtraTreesClassifier if classifies else ft.ExtraTreesRegressor
    return cls(n_estimators, criterion=criterion, random_state=0, **params)


def stumps(x, n_estimators=600, **params):
    model = extra_trees("squared_error", n_estimators, max_depth=1, **params)
    return model.fit(x, np.arange(np.shape(x)[0])).trees_


def assert_nodes_hold_their_rows(model, X, y, w):
    for tree in model.trees_:
        for node, rows in reference.rows_of_nodes(tree, X).items():
            here = model.criterion, y[rows], w[rows]
            assert tree.n_samples[node] == len(rows) >= model.min_samples_leaf
            assert w[rows].sum() >= model.min_weight_fraction_leaf * w.sum()
            assert abs(tree.impurity[node] - reference.impurity(*here)) < 1e-9
            assert (
                np.abs(tree.value[node] - reference.node_value(*here, tree.n_values)).max() < 1e-9
            )


@tasks
@pytest.mark.parametrize(
    "limits", [{}, {"min_samples_leaf": 4}, {"min_weight_fraction_leaf": 0.05}], ids=str
)
def test_every_node_holds_the_rows_that_its_splits_send_it(criterion, width, limits):
    rng = np.random.default_rng(0)
    X = mixed_numbers(rng, 120, 14)
    y, w = targets_for(criterion, rng, X, width), rng.lognormal(size=len(X))
    model = extra_trees(criterion, 2, max_features=3, **limits).fit(as_frame(X, 14), y, w)
    assert_nodes_hold_their_rows(model, X, y, w)
    if not limits and criterion != "poisson":
        assert not any(tree.impurity[tree.kind == tree.LEAF].any() for tree in model.trees_)


@tasks
@pytest.mark.parametrize(("n_rows", "weighted"), [(60, False), (60, True), (8500, False)])
def test_the_best_of_the_columns_own_random_splits_wins(criterion, width, n_rows, weighted):
    if n_rows > 60 and criterion == "absolute_error":
        n_rows = 200  # the reference takes the square of this
    rng = np.random.default_rng(1)
    X = np.hstack([mixed_numbers(rng, n_rows, 14), rng.normal(size=(n_rows, 3))])
    y = targets_for(criterion, rng, X, width)
    w = rng.lognormal(size=n_rows) if weighted else np.ones(n_rows)

    def gains(table):
        model = extra_trees(criterion, 3, max_depth=1, max_features=None)
        for tree in model.fit(as_frame(table, 14), y, w if weighted else None).trees_:
            left = tree.n_nodes > 1 and reference.goes_left(tree, 0, X[:, tree.feature[0]])
            yield reference.split_gain(criterion, y, w, left) if tree.n_nodes > 1 else 0

    # A column's draw depends only on the seed and its index.
    alone = [list(gains(np.where(np.arange(10) == column, X, 0))) for column in range(10)]
    assert_allclose(list(gains(X)), np.max(alone, axis=0), atol=1e-9)


SKEWED = np.array([0, 0, 0, 1, 2, 5, 90, 100])


@pytest.mark.parametrize(
    ("x", "lowest"),
    [
        (SKEWED[:, None] - 40.0, -40),
        (np.tile(SKEWED, 9)[:, None], 0),
        (scipy.sparse.csr_array(SKEWED[:, None]), 0),
        (SKEWED[:, None] + 2**60, 2**60),
    ],
    ids=["raw", "byte codes", "sparse", "past 2**53"],
)
def test_a_threshold_is_drawn_evenly_between_the_extremes(x, lowest):
    drawn = [tree.threshold[0] - lowest + tree.upper_remainder[1] for tree in stumps(x)]
    assert 0 <= min(drawn) <= max(drawn) < 100
    assert scipy.stats.kstest(drawn, "uniform", (0, 100)).pvalue > 1e-3


def test_missing_numbers_take_a_side_at_random():
    sides = [tree.missing_child[0] for tree in stumps([[0], [1], [np.nan]])]
    assert np.mean(sides) == pytest.approx(0.5, abs=0.08)


def test_equal_known_values_are_split_from_missing_ones():
    splits = {(t.threshold[0], t.missing_child[0]) for t in stumps([[7], [7], [np.nan]], 20)}
    assert splits == {(np.inf, 1)}


def test_every_subset_of_categories_and_missing_occurs():
    x = np.array([0, 1, 2, np.nan])
    sides = (reference.goes_left(t, 0, x) for t in stumps(x[:, None], categorical_features=[0]))
    counts = collections.Counter(tuple(left ^ left[0]) for left in sides)
    assert len(counts) == 7
    assert min(counts.values()) > 25


@pytest.mark.parametrize(
    "x",
    [
        [-np.inf, -1.7e308, -5e-324, 0, 5e-324, 1, np.nextafter(1, 2), 1.7e308, np.inf, np.nan],
        np.array([-(2**63), -(2**53) - 1, 0, 2**53, 2**53 + 1, 2**63 - 2, 2**63 - 1]),
        np.array([0, 2**63, 2**64 - 2, 2**64 - 1], np.uint64),
        np.array([1, np.nextafter(np.float32(1), 2), 3e38, np.inf], np.float32),
    ],
    ids=["float64", "int64", "uint64", "float32"],
)
@pytest.mark.parametrize("repeats", [1, 9])
def test_every_tree_tells_extreme_values_apart(x, repeats):
    X, y = np.tile(x, repeats)[:, None], np.tile(np.arange(len(x)), repeats)
    assert_array_equal(extra_trees("squared_error", 16).fit(X, y).predict(X), y)


@tasks
def test_sparse_input_grows_the_dense_trees(criterion, width):
    rng = np.random.default_rng(2)
    X = mixed_numbers(rng, 300) * (rng.random((300, 7)) < [1, 1, 1, 1, 0.02, 0.5, 0.1])
    y, model = targets_for(criterion, rng, X, width), extra_trees(criterion, 3, max_features=3)
    dense = model.fit(X, y).trees_
    for tree, other in zip(model.fit(scipy.sparse.csr_array(X), y).trees_, dense, strict=True):
        assert_same_tree(tree, other)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("sign", [1, -1])
def test_monotonic_trees_are_monotonic(sign, form):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(1000, 2)) * (rng.random((1000, 2)) < 0.6)
    model = extra_trees("squared_error", 4, monotonic_cst=[sign, 0])
    model.fit(form(X), sign * np.sin(2 * X).sum(axis=1))
    curves = [model.predict(np.c_[np.full(100, x), X[:100, 1]]) for x in np.linspace(-3, 3, 40)]
    assert (sign * np.diff(curves, axis=0) >= -1e-12).all()
    assert np.ptp(curves, axis=0).mean() > 0.5


@pytest.mark.parametrize(("criterion", "width"), [("gini", 3), ("squared_error", 1)])
def test_it_scores_and_grows_as_scikit_learn_does(criterion, width):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(4000, 6))
    y = targets_for(criterion, rng, X / 2, width).squeeze()
    ours = extra_trees(criterion, 40)
    theirs = getattr(sklearn.ensemble, type(ours).__name__)(40, random_state=0)
    scores = [model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) for model in (ours, theirs)]
    assert scores[0] == pytest.approx(scores[1], abs=0.02)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.02)
    sizes = [sum(tree.get_n_leaves() for tree in model.estimators_) for model in (ours, theirs)]
    assert sizes[0] == pytest.approx(sizes[1], rel=0.03)


@pytest.mark.parametrize("last", [0, 2**24 + 1], ids=["floats hold it", "floats would round it"])
def test_numbers_that_are_copied_give_the_trees_of_those_that_are_read_in_place(last):
    rng = np.random.default_rng(0)
    X, y = rng.integers(2**24 - 9000, 2**24, (3000, 3)), rng.normal(size=3000)
    X[-1] = last
    in_place, *copied = (
        ft.ExtraTreesRegressor(2, random_state=0).fit(table, y).trees_[1]
        for table in (np.asfortranarray(X, float), X, X.astype(float))
    )
    for tree in copied:
        assert_same_tree(tree, in_place)
