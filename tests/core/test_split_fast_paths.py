"""Each fast path of exact split finding grows the same trees as the path that it bypasses."""

import numpy as np
import pytest
from scipy import sparse

import fasttree as ft
from helpers.tables import as_frame, assert_same_tree, mixed_numbers, targets_for
from reference.cart import CLASS_CRITERIA

BINARY, MULTICLASS, REGRESSION = ("gini", 2), ("gini", 5), ("squared_error", 1)
SCALAR = [BINARY, ("entropy", 2), REGRESSION, ("poisson", 1)]


def mixed_table(rng):
    """Every layout of column, with 14 categories and with complete columns of 2, 4 and 30 codes."""
    X = np.hstack([mixed_numbers(rng, 1500, 14), rng.integers(0, [2, 4, 30], (1500, 3))])
    return X, as_frame(X, 14)


def sparse_table(rng):
    """Columns from full to nearly empty."""
    X = rng.integers(-2, 40, (900, 120)) * (rng.random((900, 120)) < 1 / np.arange(1, 121))
    return X / 20, sparse.csr_array(X)


def binary_table(rng):
    """Most columns are constant in a small node, so a draw often finds no split."""
    X = (rng.random((1000, 40)) < 0.1) * 1.0
    return X, X


def large_table(rng):
    """Over 2**20 ranks, which are assumed not to fit in the cache."""
    X = rng.normal(size=(1100, 1000))
    return X, X


# Inputs that reach each path. A single tree presorts its continuous columns; a forest ranks them.
CASES = {
    "tiny_node": (mixed_table, ["DecisionTree", "RandomForest"], [BINARY, REGRESSION]),
    "gain_buffer": (mixed_table, ["DecisionTree", "RandomForest"], [*SCALAR, MULTICLASS]),
    "block_skipping": (mixed_table, ["DecisionTree"], SCALAR),
    "bounded_scan": (mixed_table, ["RandomForest"], SCALAR),
    "exact_histogram": (mixed_table, ["DecisionTree", "ExtraTrees"], [*SCALAR, MULTICLASS]),
    "integer_histogram": (mixed_table, ["RandomForest"], [BINARY, MULTICLASS, ("entropy", 5)]),
    "integer_histogram_scan": (mixed_table, ["RandomForest"], [BINARY, MULTICLASS]),
    "few_code_scan": (mixed_table, ["RandomForest"], [MULTICLASS]),
    "category_histogram": (mixed_table, ["RandomForest", "ExtraTrees"], SCALAR),
    "sparse_column_bound": (sparse_table, ["DecisionTree"], [BINARY, MULTICLASS, REGRESSION]),
    "constant_feature_filter": (binary_table, ["RandomForest", "ExtraTrees"], [BINARY, REGRESSION]),
    "code_prefetch": (large_table, ["RandomForest"], [MULTICLASS]),
}


def assert_same_trees_without(fast_path, model, *data):
    def fit():
        model.fit(*data)
        return getattr(model, "trees_", None) or [model.tree_]

    trees = fit()
    with fast_path:
        plain_trees = fit()
    for tree, plain in zip(trees, plain_trees, strict=True):
        assert tree.n_nodes > 50
        assert_same_tree(tree, plain)


@pytest.mark.parametrize("weights", ["none", "integer", "fractional"])
@pytest.mark.parametrize(
    ("name", "kind", "criterion", "width"),
    [
        (name, kind, *task)
        for name, (_, kinds, tasks) in CASES.items()
        for kind in kinds
        for task in tasks
    ],
)
def test_the_trees_are_the_same(without_fast_path, name, kind, criterion, width, weights):
    rng = np.random.default_rng(0)
    X, table = CASES[name][0](rng)
    y, n = targets_for(criterion, rng, X, width), len(X)
    w = {"none": None, "integer": rng.poisson(1, n), "fractional": rng.lognormal(size=n)}[weights]
    cls = getattr(ft, kind + ("Classifier" if criterion in CLASS_CRITERIA else "Regressor"))
    params = {} if kind == "DecisionTree" else {"n_estimators": 2, "max_features": 3}
    model = cls(criterion=criterion, random_state=0, **params)
    assert_same_trees_without(without_fast_path(name), model, table, y, w)


def test_a_reused_workspace_gives_the_same_trees(without_fast_path):
    rng = np.random.default_rng(0)
    X, table = mixed_table(rng)
    model = ft.AdaBoostClassifier(ft.DecisionTreeClassifier(max_depth=7), n_estimators=4)
    y = targets_for("gini", rng, X, 3)
    model.set_params(random_state=0)
    assert_same_trees_without(without_fast_path("workspace_reuse"), model, table, y)
