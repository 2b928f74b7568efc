"""Path-dependent TreeSHAP: exact Shapley values of a model's raw scores."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.predict.batch_predict import predict_classes, predict_leaves, predict_values
from .._core.shap.compile import ShapPrograms
from .._core.shap.tree_shap import add_shap_values
from .._memory import check_memory
from .._model.link import vote_slope_and_offset
from .._model.tree_model import TreeModel
from .._threads import count_threads
from .._tree.class_probabilities import best_classes
from .._tree.edits import with_arrays
from .._tree.tree import Tree
from .._tree.tree_arrays import TreeArrays

_OPERATIONS_PER_THREAD = 1 << 18  # rows times the programs' operations
_ROWS_PER_THREAD = 8


@dataclass(frozen=True, eq=False)
class _Explainer:
    """Explains a sum of trees divided by ``divisor``, whose mean is ``expected``, by output."""

    programs: ShapPrograms
    divisor: float
    expected: NDArray[np.float64]
    # Each voting tree that can send a row down every branch, with its `_vote_tree` and its weight.
    fractional_voters: list[tuple[Tree, Tree, float]] = field(default_factory=list)


# An explainer must not refer to its model, or the model would never be freed.
_explainers: WeakKeyDictionary[TreeModel, _Explainer] = WeakKeyDictionary()


def shap_values(model: TreeModel, matrix: Matrix, n_jobs: int | None) -> NDArray[np.float64]:
    """The values by row and input column and, if there are several, by output."""
    explainer, sources = _get_explainer(model), model.schema.derived_sources
    n_rows, n_columns = matrix.n_rows, len(model.schema.features)
    n_outputs = len(explainer.expected)
    subject = f"SHAP values for {n_rows:,} rows, {n_columns:,} columns and {n_outputs:,} output(s)"
    check_memory(8 * n_rows * n_columns * n_outputs, subject, "Explain fewer rows at a time")
    values = np.zeros((n_rows, n_columns, n_outputs))

    n_operations = n_rows * explainer.programs.n_operations
    n_tasks = min(n_rows // _ROWS_PER_THREAD, n_operations // _OPERATIONS_PER_THREAD)
    n_threads = count_threads(n_jobs, n_tasks)
    add_shap_values(explainer.programs, matrix, sources, explainer.divisor, values, n_threads)
    _correct_fractional_votes(explainer, matrix, values)
    if columns := model.schema.offset_columns:
        values[:, columns, range(n_outputs)] = model.find_offsets(matrix)
    return values[:, :, 0] if n_outputs == 1 else values


def expected_value(model: TreeModel) -> float | NDArray[np.float64]:
    """The base value, to which a row's SHAP values are added to give its score."""
    expected = _get_explainer(model).expected
    return float(expected[0]) if len(expected) == 1 else expected.copy()


def _get_explainer(model: TreeModel) -> _Explainer:
    if model not in _explainers:
        _explainers[model] = _compile(model)
    return _explainers[model]


def _compile(model: TreeModel) -> _Explainer:
    if model.aggregation == "median":
        raise TypeError("SHAP values need a sum of trees, but this model predicts their median")
    if model.aggregation == "sum":
        programs = ShapPrograms(TreeArrays.of(model.trees).views, 0)
        return _Explainer(programs, 1.0, programs.expected_values)
    return _compile_mean(model) if model.aggregation == "mean" else _compile_votes(model)


def _compile_mean(model: TreeModel) -> _Explainer:
    # Two probabilities sum to 1, so the kernel explains only the second.
    is_binary = model.classes is not None and model.link == "identity" and model.n_scores == 2
    programs = ShapPrograms([tree._view for tree in model.trees], is_binary)
    means = programs.expected_values / len(model.trees)
    expected = np.append(1 - means, means) if is_binary else means
    return _Explainer(programs, len(model.trees), expected)


def _compile_votes(model: TreeModel) -> _Explainer:
    """A "vote" is explained as SAMME's decision function, which is linear in the votes."""
    weights = model.tree_weights
    assert weights is not None
    voters = [(t, _vote_tree(t, w), w) for t, w in zip(model.trees, weights, strict=True)]
    is_samme, divisor, offset = model.aggregation == "vote", 1.0, 0.0
    if is_samme:
        slope, offset = vote_slope_and_offset(model.n_scores)
        divisor = float(weights.sum()) / slope
    views = [vote_tree._view for _, vote_tree, _ in voters]
    programs = ShapPrograms(views, is_samme and model.n_scores == 2)
    fractional = [voter for voter in voters if Tree.EVERY_CHILD in voter[0].missing_child]
    return _Explainer(programs, divisor, programs.expected_values / divisor - offset, fractional)


def _vote_tree(tree: Tree, weight: float) -> Tree:
    """The tree, with each node's value being ``weight`` for its most probable class."""
    return with_arrays(
        tree,
        value_start=np.arange(tree.n_nodes + 1, dtype=np.int64),
        value_index=best_classes(tree),
        value_data=np.full(tree.n_nodes, weight),
    )


def _correct_fractional_votes(
    explainer: _Explainer, matrix: Matrix, values: NDArray[np.float64]
) -> None:
    """A tree that sends a row down every branch votes once for the row, and not leaf by leaf.

    The difference is attributed to the first feature at which that happens.
    """
    for tree, vote_tree, weight in explainer.fractional_voters:
        nodes = predict_leaves(tree._compiled, matrix, 1)[:, 0]
        rows = np.flatnonzero(tree.missing_child[nodes] == Tree.EVERY_CHILD)
        if len(rows):
            difference = -predict_values(vote_tree._compiled, matrix, 1)[rows]
            voted_for = predict_classes(tree._compiled, matrix, 1)[rows]
            difference[np.arange(len(rows)), voted_for] += weight
            correction = difference[:, -values.shape[2] :] / explainer.divisor
            values[rows, tree.feature[nodes[rows]]] += correction
