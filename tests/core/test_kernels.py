"""The quick ways to grow and walk trees give the bits of the plain ones, on every CPU."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fasttree as ft
from fasttree._core.base import cpu_dispatch
from fasttree._core.predict.batch_predict import predict_leaves, predict_values
from fasttree._core.predict.compiled_model import CompiledModel
from helpers.tables import as_frame, mixed_numbers, targets_for, tree_for


@pytest.fixture
def use_level():
    yield cpu_dispatch.use
    cpu_dispatch.use(cpu_dispatch.LEVELS[-1])


@pytest.mark.skipif(len(cpu_dispatch.LEVELS) == 1, reason="this CPU runs only the plain kernels")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", ["Tree", "RandomForest", "ExtraTrees"])
@pytest.mark.parametrize(
    ("criterion", "width"),
    [("gini", 2), ("gini", 5), ("entropy", 2), ("squared_error", 1), ("poisson", 1)],
)
def test_every_cpu_level_gives_the_same_bits(use_level, criterion, width, kind, weighted):
    rng = np.random.default_rng(0)
    X = np.hstack([mixed_numbers(rng, 1500, 14), rng.integers(0, [2, 30, 900], (1500, 3)) / 200])
    y, table = targets_for(criterion, rng, X, width), as_frame(X, 14)
    weights = rng.lognormal(size=len(X)) if weighted else None
    model = tree_for(criterion)
    if kind != "Tree":
        cls = getattr(ft, type(model).__name__.replace("DecisionTree", kind))
        model = cls(3, criterion=criterion, max_features=None, random_state=0)

    def bits(level):
        use_level(level)
        model.fit(table, y, weights)
        trees = getattr(model, "trees_", None) or [model.tree_]
        arrays = [array for tree in trees for array in tree.arrays.values()]
        return [array.tobytes() for array in (*arrays, model.apply(table))]

    expected = bits("plain")
    assert [level for level in cpu_dispatch.LEVELS[1:] if bits(level) != expected] == []


EDGES = [0, 5e-324, 1e-46, 1e-40, 0.1, 1, 1 + 1e-9, 2**24, 2**24 + 1, 3.4e38, 3.5e38, 1e308, np.inf]
NEAR = np.arange(-4, 5)
VALUES = {
    "doubles": np.array([*EDGES, *np.negative(EDGES)]),
    "gaps": np.array([*EDGES, *np.negative(EDGES), np.nan]),
    "only gaps": np.array([1, np.nan]),
    "halves": np.arange(-8, 9) / 2,
    "singles": np.float32(1) + np.arange(9, dtype=np.float32) * np.finfo(np.float32).eps,
    "integers": np.add.outer([-(2**63) + 4, -(2**53), 0, 2**24, 2**53, 2**63 - 5], NEAR).ravel(),
    "unsigned": np.uint64(2**64 - 1) - np.arange(9, dtype=np.uint64),
    "nanoseconds": np.datetime64("2024-03-01", "ns") + NEAR.astype("m8[ns]"),
}


def around_thresholds(model):
    """Each threshold, and its neighbours among doubles and among singles."""
    exact = np.concatenate([tree.threshold for tree in model.trees_])  # NaN in the leaves
    with np.errstate(over="ignore"):
        both = exact, exact.astype(np.float32)
        near = [np.nextafter(x, x.dtype.type(to)) for x in both for to in (-np.inf, np.inf)]
    return np.unique(np.concatenate([*both, *near]))


def assert_rungs_equal_steps(model, X):
    rungs, steps = (
        model._model.compiled,
        CompiledModel([tree._view for tree in model.trees_], climbs=False),
    )
    assert (rungs.is_packed, steps.is_packed) == (True, False)
    for rows in X, X[:1], X[-7:]:  # a few rows are walked one by one
        matrix = model._read(rows)
        for find in predict_leaves, predict_values:
            assert_array_equal(find(rungs, matrix, 1), find(steps, matrix, 1))


@pytest.mark.parametrize("level", cpu_dispatch.LEVELS)
@pytest.mark.parametrize("cls", [ft.RandomForestRegressor, ft.ExtraTreesRegressor])
@pytest.mark.parametrize("kind", VALUES)
def test_rungs_equal_steps_on_awkward_numbers(use_level, kind, cls, level):
    use_level(level)
    rng, values = np.random.default_rng(0), VALUES[kind]
    X = pd.DataFrame(rng.choice(values, (300, 2)))
    model = cls(5, random_state=0).fit(X, rng.normal(size=300))
    assert_rungs_equal_steps(model, pd.DataFrame(rng.choice(values, (600, 2))))
    if values.dtype.kind != "M":
        probes = np.concatenate([around_thresholds(model), VALUES["gaps"]])
        for cells in probes, probes[~np.isnan(probes)]:  # a block without gaps has its own loop
            assert_rungs_equal_steps(model, pd.DataFrame(rng.choice(cells, (3000, 2))))


@pytest.mark.parametrize("level", cpu_dispatch.LEVELS)
@pytest.mark.parametrize("n_categories", [3, 27, 28, 29, 30, 31, 33, 70, 250])
def test_rungs_equal_steps_on_categories(use_level, n_categories, level):
    use_level(level)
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
    assert_rungs_equal_steps(model, table(n_categories + 2))


def test_one_row_climbs_more_trees_than_a_party_holds():
    rng = np.random.default_rng(0)
    X = as_frame(mixed_numbers(rng, 40))
    model = ft.RandomForestRegressor(300, random_state=0).fit(X, rng.normal(size=40))
    assert_rungs_equal_steps(model, X)
