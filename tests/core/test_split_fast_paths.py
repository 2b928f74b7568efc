"""Each fast path of exact split finding grows the same trees as the plain path, on every CPU."""

from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fasttree as ft
from fasttree._core.base import cpu_dispatch
from helpers.tables import as_frame, assert_same_tree, mixed_numbers, targets_for
from reference.cart import CLASS_CRITERIA

BINARY, MULTICLASS, REGRESSION = ("gini", 2), ("gini", 5), ("squared_error", 1)
SCALAR = [BINARY, ("entropy", 2), REGRESSION, ("poisson", 1)]
KINDS = ["DecisionTree", "RandomForest", "ExtraTrees"]


def mixed_table(rng):
    """Every layout of column, with 14 categories, and complete columns of 2 to 900 codes."""
    X = np.hstack([mixed_numbers(rng, 1500, 14), rng.integers(0, [2, 4, 30, 900], (1500, 4))])
    return X / [*[1] * 9, 20, 200], as_frame(X, 14)


def word_counts(rng, has_missing=False):
    """Some columns are nearly full and most are rare; some rows are empty and some repeat."""
    X = rng.integers(-2, 40, (900, 120)) * (rng.random((900, 120)) < 1 / np.arange(1, 121))
    X = np.where((X == 7) & has_missing, np.nan, X)
    X[:, 5], X[:20], X[20:60] = 3, 0, X[60:100]
    return X, sparse.csr_array(X)


def binary_table(rng):
    """Most columns are constant in a small node, so a draw often finds no split."""
    X = (rng.random((1000, 40)) < 0.1) * 1.0
    return X, X


# Inputs that reach each path. A single tree presorts its continuous columns; a forest ranks them.
CASES = {
    "packed_sums": (mixed_table, KINDS, [BINARY, MULTICLASS, REGRESSION]),
    "small_subtrees": (mixed_table, KINDS, [BINARY, MULTICLASS, REGRESSION]),
    "simd_class_counts": (mixed_table, KINDS, [BINARY, MULTICLASS, ("entropy", 5)]),
    "random_split_columns": (mixed_table, ["ExtraTrees"], SCALAR),
    "block_skipping": (mixed_table, ["DecisionTree"], SCALAR),
    "bounded_scan": (mixed_table, ["RandomForest"], SCALAR),
    "exact_histogram": (mixed_table, ["DecisionTree", "ExtraTrees"], [*SCALAR, MULTICLASS]),
    "integer_histogram": (mixed_table, ["RandomForest"], [BINARY, MULTICLASS, ("entropy", 5)]),
    "integer_histogram_scan": (mixed_table, ["RandomForest"], [BINARY, MULTICLASS]),
    "few_code_scan": (mixed_table, ["RandomForest"], [MULTICLASS]),
    "category_histogram": (mixed_table, ["RandomForest", "ExtraTrees"], SCALAR),
    "sparse_column_bound": (word_counts, ["DecisionTree"], [BINARY, MULTICLASS, REGRESSION]),
    "constant_feature_filter": (binary_table, ["RandomForest", "ExtraTrees"], [BINARY, REGRESSION]),
}


def fit_trees(model, *data):
    model.fit(*data)
    trees = getattr(model, "trees_", None) or [model.tree_]
    assert min(tree.n_nodes for tree in trees) > 50
    return trees


def fit_bits(model, *data):
    return [array.tobytes() for tree in fit_trees(model, *data) for array in tree.arrays.values()]


def make_problem(make_table, kind, criterion, width, weights, max_features=3):
    """An estimator, and the arguments of its fit."""
    rng = np.random.default_rng(0)
    X, table = make_table(rng)
    y, n = targets_for(criterion, rng, X, width), len(X)
    w = {"none": None, "integer": rng.poisson(1, n), "fractional": rng.lognormal(size=n)}[weights]
    cls = getattr(ft, kind + ("Classifier" if criterion in CLASS_CRITERIA else "Regressor"))
    params = {} if kind == "DecisionTree" else {"n_estimators": 3, "max_features": max_features}
    return cls(criterion=criterion, random_state=0, **params), table, y, w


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
    problem = make_problem(CASES[name][0], kind, criterion, width, weights)
    with ExitStack() as stack:
        for other in {"packed_sums", "small_subtrees"} - {name}:  # they would take most nodes
            stack.enter_context(without_fast_path(other))
        expected = fit_bits(*problem)
        with without_fast_path(name):
            assert fit_bits(*problem) == expected


def tied_table(rng, n_rows, n_columns):
    """Repeated and mirrored columns of 2 to 2,000 values, some categorical or partly missing."""
    X = rng.integers(0, rng.choice([2, 3, 9, 40, 300, 2000], n_columns), (n_rows, n_columns)) * 1.0
    X[:, -2:] = X[:, :2] * [1, -1]
    X[rng.random(X.shape) < rng.choice([0, 0, 0.05, 0.9], n_columns)] = np.nan
    frame = pd.DataFrame(X).add_prefix("x")
    return frame.astype(dict.fromkeys(frame.columns[2::5], "category"))


def tied_targets(rng, n_rows, task):
    y = rng.integers(0, {"binary": 2, "classes": 4, "many classes": 30}.get(task, 3), n_rows)
    if task == "few digits":  # the values differ only in their last bits
        return 1e15 + y / 8
    if task == "outliers":
        return y + rng.normal(size=n_rows) * 10.0 ** rng.choice(
            [-9, 0, 12], n_rows, p=[0.6, 0.39, 0.01]
        )
    return y * 0.1 if task == "tenths" else y


@pytest.mark.parametrize("seed", range(90))
def test_ties_and_limits_are_decided_as_by_the_general_scans(without_fast_path, seed):
    rng = np.random.default_rng(seed)
    task = ["binary", "classes", "many classes", "tenths", "few digits", "outliers"][seed % 6]
    n_rows, n_columns = [(30, 140), (300, 4), (300, 70), (2500, 9), (2500, 4)][seed % 5]
    X, y = tied_table(rng, n_rows, n_columns), tied_targets(rng, n_rows, task)
    cls = getattr(ft, KINDS[seed // 30] + ("Regressor" if y.dtype.kind == "f" else "Classifier"))
    model = cls(
        min_samples_leaf=int(rng.choice([1, 1, 2, 7 if n_rows > 30 else 3])),
        max_features=[None, 0.4, 1][rng.integers(3)],
        n_jobs=int(rng.choice([1, 5])),
        random_state=seed,
        **({"n_estimators": 2} if seed >= 30 else {}),
    )
    weights = rng.integers(0, 4, n_rows) if rng.random() < 0.4 else None

    def bits():
        model.fit(X, y, sample_weight=weights)
        trees = getattr(model, "trees_", None) or [model.tree_]
        assert max(tree.n_nodes for tree in trees) > 1
        return [array.tobytes() for tree in trees for array in tree.arrays.values()]

    fast = bits()
    with without_fast_path("packed_sums"), without_fast_path("small_subtrees"):
        assert bits() == fast


@pytest.mark.parametrize("n_rows", [2**15 - 1, 2**17])
def test_sums_at_the_limit_of_a_packed_word_do_not_overflow(without_fast_path, n_rows):
    """Two equal halves at the ends of the range give the largest sum that a side can have."""
    rng = np.random.default_rng(0)
    X = np.c_[np.arange(n_rows) % 2, rng.integers(0, 50, n_rows)]
    y = X[:, 0] * 0.999 + rng.random(n_rows) / 1000
    model = ft.DecisionTreeRegressor(max_depth=6)
    expected = fit_bits(model, X, y)
    assert model.tree_.feature[0] == 0
    with without_fast_path("packed_sums"):
        assert fit_bits(model, X, y) == expected


@pytest.mark.parametrize("n_rows", [2**16 - 1, 2**16 + 131])
def test_a_column_longer_than_the_ring_buffer_gives_the_same_split(without_fast_path, n_rows):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((n_rows, 3)) < 0.1, np.nan, rng.normal(size=(n_rows, 3)))
    problem = ft.ExtraTreesRegressor(1, max_depth=7, random_state=0), X, np.nansum(X, axis=1)
    expected = fit_bits(*problem)
    with without_fast_path("random_split_columns"):
        assert fit_bits(*problem) == expected


@pytest.fixture(scope="module")
def large_table():
    """Over eight times the size of a local copy, with every dtype and layout of column."""
    rng, n_rows = np.random.default_rng(0), 25_000
    X = pd.DataFrame(rng.normal(size=(n_rows, 90))).add_prefix("x")
    signal = X.iloc[:, :4].sum(axis=1).to_numpy() + rng.normal(size=n_rows)
    X = X.mask(rng.random(X.shape) < rng.choice([0, 0.1], 90))
    X = X.astype(dict.fromkeys(X.columns[::3], "float32") | {"x1": "Float32"})
    steps = signal + rng.normal(size=n_rows)
    return X.assign(
        large=(steps * 1e9).astype(np.int64), small=(steps * 1e3).astype(np.int16),
        few=steps.round(), kind=pd.Categorical(steps // 3), town=pd.Categorical(steps // 0.1),
    ), signal  # fmt: skip


@pytest.mark.parametrize(
    ("model", "n_classes"),
    [
        (ft.RandomForestRegressor(1, max_features=0.2), 0),
        (ft.RandomForestRegressor(1, max_features=0.2, n_jobs=3, monotonic_cst={"x0": 1}), 0),
        (ft.RandomForestClassifier(1, max_features=0.2), 2),
        (ft.RandomForestClassifier(1, max_features=0.2, class_weight="balanced"), 4),
        (ft.ExtraTreesRegressor(1, max_features=0.2), 0),
        (ft.ExtraTreesClassifier(1, max_features=0.2), 3),
    ],
    ids=repr,
)
def test_subtrees_of_local_copies_are_the_same(without_fast_path, large_table, model, n_classes):
    X, y = large_table
    y = (y // 2).astype(int) % n_classes if n_classes else y
    expected = fit_bits(model.set_params(random_state=0), X, y)
    with without_fast_path("local_copies"):
        assert fit_bits(model, X, y) == expected


def test_a_reused_workspace_gives_the_same_trees(without_fast_path):
    tree, *data = make_problem(mixed_table, "DecisionTree", "gini", 3, "none")
    model = ft.AdaBoostClassifier(tree.set_params(max_depth=7), n_estimators=4, random_state=0)
    expected = fit_bits(model, *data)
    with without_fast_path("workspace_reuse"):
        assert fit_bits(model, *data) == expected


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("max_features", [1, 4, 15])
@pytest.mark.parametrize(
    "model",
    [
        ft.DecisionTreeClassifier(n_jobs=3),
        ft.DecisionTreeRegressor(min_samples_leaf=4),
        ft.DecisionTreeRegressor(criterion="absolute_error", max_leaf_nodes=40),
        ft.RandomForestClassifier(3, criterion="entropy"),
        ft.RandomForestRegressor(3),
        ft.ExtraTreesClassifier(3),
        ft.ExtraTreesRegressor(3, min_samples_leaf=2),
    ],
    ids=repr,
)
def test_sparse_gathering_gives_the_same_trees(without_fast_path, model, max_features, seed):
    rng = np.random.default_rng(seed)
    X, table = word_counts(rng, has_missing=seed % 2 == 0)
    y = (X[:, :30] > 9) @ rng.integers(0, 3, 30) + rng.integers(0, 2, 900)
    data = table, y, rng.choice([0, 0.3, 1], 900)
    gathered = fit_trees(model.set_params(max_features=max_features, random_state=seed), *data)
    with without_fast_path("sparse_gather"):
        partitioned = fit_trees(model, *data)
    for tree, expected in zip(gathered, partitioned, strict=True):
        # A leaf whose features are known to be constant is not searched, so its fractional weights
        # are not snapped to the grid. Only partitioned slices can show that in advance.
        assert_same_tree(tree, expected, tree.arrays.keys() - {"impurity"})
        np.testing.assert_allclose(tree.impurity, expected.impurity, atol=1e-12)


@pytest.mark.skipif(len(cpu_dispatch.LEVELS) == 1, reason="this CPU runs only the plain kernels")
@pytest.mark.parametrize("weights", ["none", "fractional"])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("criterion", "width"), [*SCALAR, MULTICLASS])
def test_every_cpu_level_gives_the_same_bits(criterion, width, kind, weights):
    model, *data = make_problem(mixed_table, kind, criterion, width, weights, max_features=None)
    results = {}
    try:
        for level in cpu_dispatch.LEVELS:
            cpu_dispatch.use(level)
            results[level] = fit_bits(model, *data), model.apply(data[0]).tobytes()
    finally:
        cpu_dispatch.use(cpu_dispatch.LEVELS[-1])
    assert [level for level in results if results[level] != results["plain"]] == []
