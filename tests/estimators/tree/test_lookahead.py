"""Lookahead trees, against brute force and against CART."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, KFold

import fasttree as ft
from fasttree._estimators.tree import lookahead, lookahead_search
from helpers.tables import as_frame, mixed_numbers, targets_for, tree_for
from reference.cart import impurity, node_value, rows_of_nodes
from reference.optimal_tree import least_loss, loss_of_leaves

CRITERIA = ["error_and_gini", "misclassification", "gini", "entropy", "squared_error"]


def lookahead_for(criterion, **params):
    if criterion == "squared_error":
        return ft.LookaheadTreeRegressor(**params)
    return ft.LookaheadTreeClassifier(criterion=criterion, **params)


def cart_criterion(criterion):
    return "gini" if criterion == "error_and_gini" else criterion


def training_loss(criterion, model, X, y, w):
    return loss_of_leaves(criterion, model.fit(X, y, w).apply(X), y, w)


def tiny_problem(criterion, seed, n_values):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, n_values, (30, 3)).astype(float)
    y = targets_for(cart_criterion(criterion), rng, X, 2 + seed % 2)
    return X, y, rng.lognormal(size=30) if seed % 3 == 0 else np.ones(30)


def xor_problem(n_rows, n_columns=6, seed=0):
    """No split of the first two columns gains by itself, and the third is a weak clue."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    y = (X[:, 0] > 0) ^ (X[:, 1] > 0)
    X[:, 2] += y / 2
    return X, y.astype(int)


@pytest.fixture
def without_cart(monkeypatch):
    """So that a test sees the search's own tree, even where CART's would be better."""
    monkeypatch.setattr(lookahead_search.Objective, "loss", lambda self, tree: 1.0)


@pytest.mark.parametrize("criterion", CRITERIA[1:])
def test_two_levels_are_optimal_where_every_threshold_is_a_candidate(criterion):
    for seed in range(8):
        X, y, w = tiny_problem(criterion, seed, 6)
        min_rows = 1 + 2 * (seed > 5)
        model = lookahead_for(criterion, max_depth=2, min_samples_leaf=min_rows)
        expected = least_loss(criterion, X, y, w, 2, 4, min_rows)
        assert training_loss(criterion, model, X, y, w) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("criterion", CRITERIA)
def test_three_levels_close_most_of_the_gap_from_cart_to_the_optimum(criterion):
    losses = []
    for seed, max_leaves in enumerate([5, 8, 6, 8, 7, 8]):
        limits = {"max_depth": 3, "max_leaf_nodes": max_leaves}
        X, y, w = tiny_problem(criterion, seed, 4)
        models = tree_for(cart_criterion(criterion), **limits), lookahead_for(criterion, **limits)
        found = [training_loss(criterion, model, X, y, w) for model in models]
        losses.append([*found, least_loss(criterion, X, y, w, 3, max_leaves)])
    cart, ours, optimum = np.array(losses).T
    assert (ours >= optimum - 1e-9).all()
    assert (ours - optimum).sum() < 0.15 * (cart - optimum).sum()


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("is_sampled", [False, True])
def test_it_is_never_worse_than_cart_of_the_same_size(criterion, is_sampled, monkeypatch):
    if is_sampled:
        monkeypatch.setattr(lookahead_search, "MAX_SAMPLE_ROWS", 25)
        monkeypatch.setattr(lookahead_search, "MAX_FEATURES", 3)
    n_better = 0
    for seed in range(15):
        rng = np.random.default_rng(seed)
        n_rows, n_categories = rng.integers(20, 400), rng.choice([4, 30])
        X = mixed_numbers(rng, n_rows, n_categories)
        y = targets_for(cart_criterion(criterion), rng, X, rng.integers(2, 5))
        w = rng.lognormal(size=n_rows) if seed % 2 else np.ones(n_rows)
        limits = [{"max_depth": 1 + seed // 3}, {"max_leaf_nodes": 2 + seed}][seed % 3 > 0]
        limits["min_samples_leaf"] = rng.choice([1, 6])
        cart, model = (
            tree_for(cart_criterion(criterion), **limits),
            lookahead_for(criterion, **limits),
        )
        theirs, ours = (
            training_loss(criterion, each, as_frame(X, n_categories), y, w)
            for each in (cart, model)
        )
        assert ours <= theirs * (1 + 1e-7)
        assert model.get_depth() <= limits.get("max_depth", 99)
        assert model.get_n_leaves() <= limits.get("max_leaf_nodes", 99)
        assert model.tree_.n_samples.min() >= limits["min_samples_leaf"]
        n_better += ours < theirs * (1 - 1e-7)
    assert n_better >= (2 if is_sampled else 8)


@pytest.mark.parametrize("criterion", ["gini", "entropy", "misclassification", "squared_error"])
@pytest.mark.parametrize("n_categories", [5, 30])
@pytest.mark.parametrize("sample_rows", [100, 1000])
@pytest.mark.usefixtures("without_cart")
def test_each_node_describes_the_rows_that_reach_it(
    criterion, n_categories, sample_rows, monkeypatch
):
    monkeypatch.setattr(lookahead_search, "MAX_SAMPLE_ROWS", sample_rows)
    rng = np.random.default_rng(n_categories)
    X, w = mixed_numbers(rng, 600, n_categories), rng.lognormal(size=600)
    y = targets_for(criterion, rng, X, 3)
    tree = lookahead_for(criterion, max_leaf_nodes=24).fit(as_frame(X, n_categories), y, w).tree_
    assert tree.n_leaves == 24
    for node, rows in rows_of_nodes(tree, X).items():
        assert tree.n_samples[node] == len(rows)
        assert_allclose(tree.value[node], node_value(criterion, y[rows], w[rows], 3), atol=1e-12)
        assert_allclose(tree.impurity[node], impurity(criterion, y[rows], w[rows]), atol=1e-9)
        if tree.kind[node] == tree.LEAF:
            continue
        x, first = X[rows, tree.feature[node]], tree.first_child[node]
        if tree.kind[node] == tree.THRESHOLD and np.isfinite(threshold := tree.threshold[node]):
            assert threshold == pytest.approx(
                (x[x <= threshold].max() + x[x > threshold].min()) / 2
            )
        if not np.isnan(x).any():
            assert tree.missing_child[node] == (tree.weight[first] <= tree.weight[first + 1])


@pytest.mark.parametrize("n_rows", [500, 90_000])
def test_it_finds_an_interaction_that_greedy_growth_misses(n_rows):
    X, y = xor_problem(n_rows)
    assert ft.DecisionTreeClassifier(max_depth=2).fit(X, y).score(X, y) < 0.75
    trees = [ft.LookaheadTreeClassifier(max_depth=2, n_jobs=n).fit(X, y) for n in (1, 3)]
    assert trees[0].score(X, y) == 1
    assert trees[0].to_text() == trees[1].to_text()


def test_an_interaction_of_categories_and_missing_values_is_found():
    rng = np.random.default_rng(0)
    shop, is_missing = rng.choice(["a", "b", "c"], 600), rng.random(600) < 0.5
    y = (shop == "b") ^ is_missing ^ (rng.random(600) < 0.02)
    X = {"shop": shop, "price": np.where(is_missing, np.nan, rng.random(600))}
    X["clue"] = y + 2 * rng.normal(size=600)
    assert ft.LookaheadTreeClassifier(max_depth=2).fit(X, y).score(X, y) > 0.96


def test_a_wide_sparse_table_gives_the_tree_of_its_dense_copy():
    rng = np.random.default_rng(0)
    X = rng.integers(1, 9, (400, 300)) * (rng.random((400, 300)) < 0.2)
    y = (X[:, 250] > 0) * 2 + (X[:, 7] > 3) + rng.normal(size=400) / 4
    dense, sparse = (
        ft.LookaheadTreeRegressor(max_depth=3).fit(table, y)
        for table in (X, scipy.sparse.csr_array(X))
    )
    assert {7, 250} <= set(dense.tree_.feature)
    assert dense.to_text() == sparse.to_text()


def test_a_column_of_many_meaningless_categories_is_not_used():
    X, y = xor_problem(2000)
    rng = np.random.default_rng(1)
    table = pd.DataFrame(X).assign(code=pd.Categorical(rng.integers(0, 400, 2000)))
    model = ft.LookaheadTreeClassifier(max_leaf_nodes=10).fit(table, y ^ (rng.random(2000) < 0.2))
    assert model.feature_importances_[-1] == 0


@pytest.mark.parametrize("cls", [ft.LookaheadTreeClassifier, ft.LookaheadTreeRegressor])
def test_cross_validation_finds_the_true_size(cls):
    X, y = xor_problem(1500)
    noise = (np.random.default_rng(1).random(1500) < 0.15).astype(int)
    assert cls().fit(X, y ^ noise).get_n_leaves() == 4
    assert cls().fit(X, noise).get_n_leaves() == 1
    assert cls(max_leaf_nodes="cv", max_depth=1).fit(X, y).get_depth() == 1


def test_cross_validation_on_samples_finds_the_true_size(monkeypatch):
    monkeypatch.setattr(lookahead_search, "MAX_FOLD_SAMPLE_ROWS", 1000)
    X = np.random.default_rng(0).integers(0, 10, (6000, 6))
    y = (X[:, 0] > 4) ^ (X[:, 1] > 4) ^ (np.random.default_rng(1).random(6000) < 0.15)
    assert ft.LookaheadTreeClassifier(max_leaf_nodes="cv_1se").fit(X, y).get_n_leaves() == 4


def test_one_standard_error_gives_a_smaller_tree():
    rng = np.random.default_rng(0)
    tables = rng.normal(size=(4, 500, 3))
    one_error, least = (
        np.array([model.fit(X[:, :2], X.sum(axis=1)).get_n_leaves() for X in tables])
        for model in (ft.LookaheadTreeRegressor(max_leaf_nodes=rule) for rule in ("cv_1se", "cv"))
    )
    assert (one_error <= least).all()
    assert 4 * len(tables) < one_error.sum() < least.sum()


def test_a_cross_validated_tree_is_shrunk_and_one_of_a_given_size_is_not():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    y = X[:, 0] + rng.normal(size=300) / 2 > 0
    model = ft.LookaheadTreeClassifier().fit(X, y)
    assert model.shrinkage_ > 0
    assert model.predict_proba(X).min() > 0
    assert model.set_params(shrinkage=3).fit(X, y).shrinkage_ == 3
    assert ft.LookaheadTreeClassifier(max_depth=3).fit(X, y).shrinkage_ == 0
    assert ft.LookaheadTreeClassifier(max_depth=3, shrinkage="cv").fit(X, y).shrinkage_ > 0


@pytest.mark.parametrize("params", [{}, {"max_depth": 2}])
def test_a_class_that_is_nowhere_the_majority_gets_a_useful_tree(params):
    rng = np.random.default_rng(0)
    X = rng.random((4000, 4))
    y = rng.random(4000) < np.where((X[:, 0] > 0.6) & (X[:, 1] > 0.7), 0.3, 0.015)
    model = ft.LookaheadTreeClassifier(**params).fit(X, y)
    risky, safe = model.predict_proba([[0.8, 0.9, 0.5, 0.5], [0.3, 0.9, 0.5, 0.5]])[:, 1]
    assert 0.22 < risky < 0.38
    assert safe < 0.04


def test_a_sample_keeps_a_rare_class(monkeypatch):
    monkeypatch.setattr(lookahead_search, "MAX_SAMPLE_ROWS", 600)
    X, y = xor_problem(20_000)
    y &= np.random.default_rng(1).random(20_000) < 0.02
    model = ft.LookaheadTreeClassifier(max_leaf_nodes=4).fit(X, y)
    assert set(model.tree_.feature) == {-1, 0, 1}


def test_rows_of_one_group_are_held_out_together():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(12), 40)
    rng.shuffle(groups)
    X, y = rng.normal(size=(12, 3))[groups], rng.normal(size=12)[groups]
    X += rng.normal(size=X.shape) / 1000
    ungrouped = KFold(4)
    assert ft.LookaheadTreeRegressor(cv=ungrouped).fit(X, y).get_n_leaves() >= 12
    for cv in 4, GroupKFold(4):
        assert ft.LookaheadTreeRegressor(cv=cv).fit(X, y, groups=groups).get_n_leaves() < 6


@pytest.mark.parametrize("criterion", CRITERIA)
def test_at_a_given_size_an_integer_weight_is_a_repeated_row(criterion):
    rng = np.random.default_rng(0)
    X, weights = mixed_numbers(rng, 300), rng.integers(0, 4, 300)
    y, model = (
        targets_for(cart_criterion(criterion), rng, X, 2),
        lookahead_for(criterion, max_depth=3),
    )
    expected = model.fit(X.repeat(weights, axis=0), y.repeat(weights, axis=0)).apply(X)
    assert_array_equal(model.fit(X, y, weights).apply(X), expected)


@pytest.mark.parametrize("scale", [1e-140, 1e140])
def test_the_scale_of_targets_and_weights_changes_no_split(scale):
    X, y = xor_problem(300)
    model, y = ft.LookaheadTreeRegressor(max_leaf_nodes=7), y + X[:, 3] / 4
    expected = model.fit(X, y).apply(X)
    assert_array_equal(model.fit(X, y * scale).apply(X), expected)
    assert_array_equal(model.fit(X, y, np.full(300, scale)).apply(X), expected)


@pytest.mark.parametrize("cls", [ft.BaggingClassifier, ft.AdaBoostClassifier])
def test_it_can_be_the_member_of_an_ensemble(cls):
    X, y = xor_problem(400)
    model = cls(ft.LookaheadTreeClassifier(max_depth=2), n_estimators=3, random_state=0)
    assert model.fit(X, y).score(X, y) > 0.97


def test_the_largest_tree_fits_every_row():
    X, y = np.random.default_rng(0).normal(size=(150, 2)), np.arange(150.0)
    model = ft.LookaheadTreeRegressor(max_leaf_nodes=lookahead.MAX_LEAVES).fit(X, y)
    assert_array_equal(model.predict(X), y)


def test_the_readme_shows_what_its_example_prints(capsys):
    readme = (Path(__file__).parents[3] / "README.md").read_text(encoding="utf-8")
    code, printed = re.search(r"(?s)```python\n(.*?)```\s*```text\n(.*?)```", readme).groups()
    exec(code, {})
    assert capsys.readouterr().out.strip() == printed.strip()


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_depth": 11}, "max_depth must be an integer from 1 to 10"),
        ({"max_leaf_nodes": 1025}, "max_leaf_nodes must be an integer from 2 to 1024"),
        ({"max_leaf_nodes": "auto"}, "max_leaf_nodes must be one of 'cv', 'cv_1se'"),
        ({"criterion": "gain_ratio"}, "criterion must be one of"),
        ({"cv": 1}, "cv must be an integer"),
        ({"cv": [([0, 1], [99])]}, "cv must give pairs of training and test rows"),
        ({"cv": [([0, 1], [1, 2])]}, "cv must give training rows, and other rows"),
        ({"shrinkage": "yes"}, "shrinkage must be one of 'auto', 'cv'"),
    ],
)
def test_a_bad_parameter_is_named(params, message):
    with pytest.raises(ValueError, match=message):
        ft.LookaheadTreeClassifier(**params).fit(*xor_problem(20))
