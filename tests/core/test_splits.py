"""Every split is the best one, and every node's statistics are those of its rows."""

import numpy as np
import pytest
import scipy.sparse

from fasttree._estimators.tree import builder
from helpers.tables import (
    CATEGORICAL,
    SHAPE,
    as_frame,
    assert_same_tree,
    encoding_as,
    mixed_numbers,
    targets_for,
    tree_for,
)
from reference import cart as reference
from reference.cart import CLASS_CRITERIA, VALUE_CRITERIA

TASKS = [(c, width) for c in CLASS_CRITERIA for width in (2, 4)]
TASKS += [(c, width) for c in VALUE_CRITERIA for width in (1, 2)]
LIMITS = [{}, {"min_samples_leaf": 4}, {"min_weight_fraction_leaf": 0.08}]


def check_every_node(model, X, y, w, categorical=CATEGORICAL):
    tree, criterion = model.tree_, model.criterion
    limits = model.min_samples_leaf, model.min_weight_fraction_leaf * w.sum()
    for node, rows in reference.rows_of_nodes(tree, X).items():
        here = y[rows], w[rows]
        assert tree.n_samples[node] == len(rows)
        assert tree.weight[node] == pytest.approx(w[rows].sum())
        assert tree.impurity[node] == pytest.approx(reference.impurity(criterion, *here), abs=1e-9)
        expected = reference.node_value(criterion, *here, tree.n_values)
        np.testing.assert_allclose(tree.value[node], expected, atol=1e-12)
        if tree.node_depth[node] == model.max_depth:
            continue
        best = reference.best_gain(criterion, X[rows], categorical, *here, *limits)
        if tree.n_children[node]:
            left = reference.goes_left(tree, node, X[rows, tree.feature[node]])
            assert reference.split_gain(criterion, *here, left) == pytest.approx(best, abs=1e-9)
        else:
            assert best == -np.inf or (y[rows] == y[rows[0]]).all()


@pytest.mark.parametrize("limits", LIMITS, ids=str)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("criterion", "width"), TASKS)
def test_splits_match_brute_force(criterion, width, weighted, limits):
    rng = np.random.default_rng([TASKS.index((criterion, width)), weighted, LIMITS.index(limits)])
    X = mixed_numbers(rng, 45)
    y = targets_for(criterion, rng, X, width)
    w = rng.lognormal(size=len(X)) if weighted else np.ones(len(X))
    model = tree_for(criterion, **limits).fit(as_frame(X), y, w if weighted else None)
    check_every_node(model, X, y, w)
    for node, rows in reference.rows_of_nodes(model.tree_, X).items():
        if not model.tree_.n_children[node]:
            assert (model.apply(as_frame(X[rows])) == node).all()


@pytest.mark.parametrize(("criterion", "width"), TASKS)
def test_ten_categories_and_missing_are_grouped_exactly(criterion, width):
    rng = np.random.default_rng(TASKS.index((criterion, width)))
    x = rng.permutation(np.resize([*range(10), np.nan], 50))[:, None]
    y = targets_for(criterion, rng, x, width)
    model = tree_for(criterion, max_depth=1, categorical_features=[0]).fit(x, y)
    check_every_node(model, x, y, np.ones(len(x)), categorical=[0])


@pytest.mark.parametrize("params", [{}, {"min_samples_leaf": 3, "max_features": 3}], ids=str)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("criterion", "width"), [*TASKS, ("gini", 30)])
def test_every_layout_grows_the_same_tree(
    monkeypatch, without_fast_path, criterion, width, weighted, params
):
    rng = np.random.default_rng(1)
    X = mixed_numbers(rng, 700)
    y = targets_for(criterion, rng, X, width)
    w = rng.integers(0, 4, len(X)) if weighted else None
    model = tree_for(criterion, random_state=0, **params)
    expected = model.fit(as_frame(X), y, w).tree_
    for layout in "presorted", "ranks", "byte_codes":
        monkeypatch.setattr(builder, "encode", encoding_as(layout))
        assert_same_tree(model.fit(as_frame(X), y, w).tree_, expected)
    with without_fast_path("exact_histogram"):  # byte codes are then sorted in each node
        assert_same_tree(model.fit(as_frame(X), y, w).tree_, expected)


@pytest.mark.parametrize("params", [*LIMITS, {"monotonic_cst": [1, 0, 0, -1, 0]}], ids=str)
@pytest.mark.parametrize("weights", ["none", "integer", "fractional"])
@pytest.mark.parametrize(
    ("criterion", "width"), [t for t in TASKS if t[1] == 1 + (t[0] in CLASS_CRITERIA)]
)
def test_the_bounded_scan_of_ranks_loses_no_split(monkeypatch, criterion, width, weights, params):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(4000, 5)) * [1, 1, 50, 1, 1]
    X[:, 2], X[::50, 3], X[:, 4] = X[:, 2].round(), np.nan, np.abs(100 * X[:, 4]) // 1
    y = targets_for(criterion, rng, X / [1, 1, 50, 1, 100], width)
    w = {"none": None, "integer": rng.poisson(1, 4000), "fractional": rng.lognormal(0, 3, 4000)}[
        weights
    ]
    model = tree_for(criterion, max_depth=12, categorical_features=[4], **params)
    expected = model.fit(X, y, w).tree_
    monkeypatch.setattr(builder, "encode", encoding_as("ranks"))
    assert_same_tree(model.fit(X, y, w).tree_, expected)


@pytest.mark.parametrize("params", [{}, {"max_features": 2}], ids=str)
@pytest.mark.parametrize(("criterion", "width"), TASKS)
def test_sparse_input_grows_the_dense_tree(criterion, width, params):
    rng = np.random.default_rng(2)
    X = mixed_numbers(rng, 500) * (rng.random((500, 7)) < [1, 1, 1, 1, 0.02, 0.5, 0.1])
    y = targets_for(criterion, rng, X, width)
    model = tree_for(criterion, random_state=0, **params)
    expected = model.fit(X, y).tree_
    assert_same_tree(model.fit(scipy.sparse.csr_array(X), y).tree_, expected)


@pytest.mark.parametrize("weights", ["none", "integer", "fractional"])
@pytest.mark.parametrize(("criterion", "width"), TASKS)
def test_no_rare_column_that_could_win_is_skipped(criterion, width, weights):
    """Each marks a few more of the heaviest and most extreme rows, so each wins narrowly."""
    rng = np.random.default_rng(width)
    y = np.append(np.zeros(12), rng.integers(1, max(width, 2), 388))
    y = y if criterion in CLASS_CRITERIA else np.tile((y[:, None] == 0) * 50.0 + 1, width)
    w = {"none": None, "integer": rng.integers(1, 4, 400), "fractional": rng.random(400)}[weights]
    if w is not None:
        w[:12] = w.max()
    X = scipy.sparse.csr_array(np.arange(400)[:, None] < np.arange(1, 13), dtype=float)
    tree = tree_for(criterion, max_depth=1).fit(X, y, w).tree_
    assert (tree.feature[0], tree.n_samples.tolist()) == (11, [400, 388, 12])


@pytest.mark.parametrize(("criterion", "width"), TASKS)
def test_integer_weights_are_repeated_rows_in_any_order(criterion, width):
    rng = np.random.default_rng(3)
    X = mixed_numbers(rng, 200)
    y = targets_for(criterion, rng, X, width)
    w = rng.integers(0, 4, len(X))
    repeated = rng.permutation(np.repeat(np.arange(len(X)), w))
    weighted = tree_for(criterion).fit(as_frame(X), y, w).tree_
    plain = tree_for(criterion).fit(as_frame(X[repeated]), y[repeated]).tree_
    assert_same_tree(weighted, plain, SHAPE)
    np.testing.assert_allclose(weighted.value, plain.value, atol=1e-12)


def test_ties_go_to_the_first_column_and_the_lowest_threshold():
    x = np.arange(4.0)
    tree = tree_for("gini", max_depth=1).fit(np.column_stack([x, x]), [0, 1, 1, 0]).tree_
    assert (tree.feature[0], tree.threshold[0]) == (0, 0.5)


@pytest.mark.parametrize(
    ("low", "high", "threshold"),
    [
        (0.1, 0.2, 0.15),
        (np.pi, 4.0, (np.pi + 4) / 2),
        (-1.7e308, 1.7e308, 0),
        (1.0, np.nextafter(1.0, 2), 1),
        (0.0, 5e-324, 0),
        (3.0, np.inf, 3),
        (-np.inf, np.inf, -np.inf),
    ],
)
def test_a_threshold_is_midway_and_separates_its_neighbours(low, high, threshold):
    model = tree_for("gini").fit([[low], [high]], [0, 1])
    assert model.tree_.threshold[0] == threshold
    assert model.predict([[low], [threshold], [high]]).tolist() == [0, 0, 1]


def tied_problem(kind, n=1000):
    """Tables on which nearly every split is as good as any other."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 3))
    if kind == "mostly zero":
        return X, rng.exponential(size=n) * (rng.random(n) < 0.1)
    if kind == "sorted classes":
        return np.sort(X, axis=0), np.arange(n) // 4
    return np.repeat(X[::2], 2, axis=0), np.arange(n) % 2  # each row has both labels


@pytest.mark.parametrize(
    ("criterion", "kind"),
    [
        ("absolute_error", "mostly zero"),
        ("gini", "sorted classes"),
        ("misclassification", "sorted classes"),
        *[(criterion, "contradictions") for criterion in CLASS_CRITERIA + VALUE_CRITERIA],
    ],
)
def test_ties_do_not_grow_a_chain(criterion, kind):
    X, y = tied_problem(kind)
    model = tree_for(criterion).fit(X, y)
    assert model.get_n_leaves() >= 200
    assert model.get_depth() <= 40


def test_absolute_error_takes_the_most_even_of_the_best_splits():
    X, y = tied_problem("mostly zero", 90)
    X[:, 0] = X[:, 0] > 1.5  # the first column has only an uneven split
    weights = np.random.default_rng(0).integers(1, 4, len(y)) * 1.0
    tree = tree_for("absolute_error").fit(X, y, weights).tree_
    for node, rows in reference.rows_of_nodes(tree, X).items():
        if tree.n_children[node]:
            w = weights[rows]
            splits = [s for x in X[rows].T for s in reference.every_split(x, False) if not s.all()]
            gains = np.array(
                [reference.split_gain("absolute_error", y[rows, None], w, s) for s in splits]
            )
            lighter = np.array([min(w[s].sum(), w[~s].sum()) for s in splits])
            chosen = tree.weight[list(tree.children(node))].min()
            assert chosen == lighter[gains > gains.max() - 1e-12].max()


def test_balance_does_not_count_as_a_decrease_in_impurity():
    X, y = tied_problem("contradictions")
    assert tree_for("absolute_error", min_impurity_decrease=1e-300).fit(X, y).get_depth() == 0
