"""The SIMD kernels of split finding give the same bits on every CPU."""

import numpy as np
import pytest

import fasttree as ft
from fasttree._core.base import cpu_dispatch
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
