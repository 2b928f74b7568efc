"""TreeSHAP: exact Shapley values and interaction values of a model's raw scores."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.predict.batch_predict import predict_classes, predict_leaves, predict_values
from .._core.shap.compile import ShapPrograms
from .._core.shap.interactions import FeaturePairs, add_interaction_values
from .._core.shap.interventional import add_interventional_values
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
_SMALL_BLOCK, _LARGE_BLOCK = 8, 32  # the rows that the kernels take at once

# The rows, columns and outputs of some amounts, and the amounts. They broadcast together.
_Indices: TypeAlias = NDArray[np.integer[Any]]
_Effects: TypeAlias = tuple[_Indices, _Indices, _Indices, NDArray[np.float64]]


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


def shap_values(
    model: TreeModel, matrix: Matrix, n_jobs: int | None, background: Matrix | None = None
) -> NDArray[np.float64]:
    """The values by row and input column and, if there are several, by output.

    They are interventional if there is a background, and otherwise path-dependent.
    """
    explainer, sources = _get_explainer(model), model.schema.derived_sources
    programs, divisor, n_rows = explainer.programs, explainer.divisor, matrix.n_rows
    if background is None:
        values = _allocate(model, n_rows, 1)
        n_threads = _count_threads(programs, n_rows, n_jobs)
        add_shap_values(programs, matrix, sources, divisor, values, n_threads)
    else:
        if background.n_rows == 0:
            raise ValueError("background has no rows")
        n_threads = _count_threads(programs, n_rows + background.n_rows, n_jobs)
        values = _allocate(model, n_rows, 1, n_threads * _LARGE_BLOCK * model.schema.n_columns)
        add_interventional_values(programs, matrix, background, sources, divisor, values, n_threads)
        means = np.zeros(values.shape[1:])
        for _, columns, outputs, effects in _effects_outside_trees(model, background):
            np.add.at(means, (columns, outputs), effects / background.n_rows)
        if means.any():
            values -= means
    for rows, columns, outputs, effects in _effects_outside_trees(model, matrix):
        values[rows, columns, outputs] += effects
    return _drop_single_output(values)


def shap_interaction_values(
    model: TreeModel, matrix: Matrix, n_jobs: int | None
) -> NDArray[np.float64]:
    """Path-dependent, by row, two input columns and, if there are several, by output."""
    explainer, sources = _get_explainer(model), model.schema.derived_sources
    _check_memory(model, max(matrix.n_rows, 1), 2)  # numbering the pairs takes about a row's worth
    pairs = FeaturePairs(explainer.programs)
    n_threads = _count_threads(explainer.programs, matrix.n_rows, n_jobs)
    values = _allocate(model, matrix.n_rows, 2, n_threads * _SMALL_BLOCK * len(pairs))
    add_interaction_values(pairs, matrix, sources, explainer.divisor, values, n_threads)
    for rows, columns, outputs, effects in _effects_outside_trees(model, matrix):
        values[rows, columns, columns, outputs] += effects
    return _drop_single_output(values)


def expected_value(model: TreeModel) -> float | NDArray[np.float64]:
    """The base value, to which a row's path-dependent SHAP values are added to give its score."""
    expected = _get_explainer(model).expected
    return float(expected[0]) if len(expected) == 1 else expected.copy()


def _check_memory(model: TreeModel, n_rows: int, order: int, n_sums: int = 0) -> None:
    """For a result with `order` axes of columns, and the kernels' `n_sums` for each output."""
    n_columns, n_outputs = len(model.schema.features), len(_get_explainer(model).expected)
    name = "SHAP values" if order == 1 else "SHAP interaction values"
    check_memory(
        8 * (n_rows * n_columns**order + n_sums) * n_outputs,
        f"{name} for {n_rows:,} rows, {n_columns:,} columns and {n_outputs:,} output(s)",
        "Explain fewer rows at a time" if n_rows > 1 else "Fit the model on fewer columns",
    )


def _allocate(model: TreeModel, n_rows: int, order: int, n_sums: int = 0) -> NDArray[np.float64]:
    _check_memory(model, n_rows, order, n_sums)
    columns = (len(model.schema.features),) * order
    return np.zeros((n_rows, *columns, len(_get_explainer(model).expected)))


def _drop_single_output(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values[..., 0] if values.shape[-1] == 1 else values


def _count_threads(programs: ShapPrograms, n_rows: int, n_jobs: int | None) -> int:
    n_tasks = n_rows * programs.n_operations // _OPERATIONS_PER_THREAD
    return count_threads(n_jobs, min(n_rows // _SMALL_BLOCK, n_tasks))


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


def _effects_outside_trees(model: TreeModel, matrix: Matrix) -> Iterator[_Effects]:
    """The parts of the scores that the compiled trees leave out. Each belongs to one column.

    These are the offset columns, and the votes of trees that send a row down every branch. Such a
    tree votes once for the row, and not leaf by leaf. The difference is attributed to the first
    feature at which the row is divided.
    """
    explainer = _get_explainer(model)
    outputs = np.arange(len(explainer.expected))
    if columns := model.schema.offset_columns:
        offsets = model.find_offsets(matrix)
        all_rows = np.arange(matrix.n_rows)[:, None]
        yield all_rows, np.broadcast_to(columns, (len(offsets), len(outputs))), outputs, offsets
    for tree, vote_tree, weight in explainer.fractional_voters:
        nodes = predict_leaves(tree._compiled, matrix, 1)[:, 0]
        rows = np.flatnonzero(tree.missing_child[nodes] == Tree.EVERY_CHILD)
        if len(rows):
            difference = -predict_values(vote_tree._compiled, matrix, 1)[rows]
            voted_for = predict_classes(tree._compiled, matrix, 1)[rows]
            difference[np.arange(len(rows)), voted_for] += weight
            correction = difference[:, -len(outputs) :] / explainer.divisor
            yield rows[:, None], tree.feature[nodes[rows], None], outputs, correction
