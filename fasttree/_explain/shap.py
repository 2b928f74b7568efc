"""Exact path-dependent SHAP values: what each kind of model explains."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from .._core.data.matrix import Matrix
from .._core.shap.compile import ShapPrograms
from .._model.tree_model import TreeModel
from .._tree.tree import Tree
from .._tree.tree_arrays import TreeArrays
from .shap_sums import Explainer, Floats
from .shap_votes import explain_votes

_explainers: WeakKeyDictionary[TreeModel, Explainer] = WeakKeyDictionary()


def shap_values(model: TreeModel, matrix: Matrix, n_jobs: int | None) -> Floats:
    """See `BaseTreeModel.shap_values`."""
    values = _explainer_of(model).explain(matrix, model.schema, n_jobs)
    return values[:, :, 0] if values.shape[2] == 1 else values


def expected_value(model: TreeModel) -> float | Floats:
    """See `BaseTreeModel.expected_value_`."""
    expected = _explainer_of(model).expected
    return float(expected[0]) if len(expected) == 1 else expected.copy()


def _explainer_of(model: TreeModel) -> Explainer:
    if model not in _explainers:
        _explainers[model] = _compile(model)
    return _explainers[model]


def _compile(model: TreeModel) -> Explainer:
    if model.aggregation == "sum":
        programs = ShapPrograms(TreeArrays.of(model.trees).views, 0)
        return Explainer(programs, 1.0, programs.expected_values)
    if model.tree_weights is not None:
        return explain_votes(model.trees, model.tree_weights)
    return _explain_mean(model.trees, model.classes is not None)


def _explain_mean(trees: Sequence[Tree], classifies: bool) -> Explainer:
    is_binary = classifies and trees[0].n_values == 2  # one share says what the other is
    programs = ShapPrograms([tree._view for tree in trees], is_binary)
    means = programs.expected_values / len(trees)
    return Explainer(programs, len(trees), np.append(1 - means, means) if is_binary else means)
