"""Exact path-dependent SHAP values: what each kind of model explains."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from .._core.shap.compile import ShapPrograms
from .._estimators.base import BaseClassifier
from .._estimators.base_tree_model import BaseTreeModel
from .._estimators.boosting.base import Boosted
from .._estimators.ensemble.warm_start import Ensemble
from .._tree.tree import Tree
from .shap_sums import Explainer, Floats
from .shap_votes import explain_votes

# By the tree or grove, which a model replaces whenever it is fitted or edited.
_explainers: WeakKeyDictionary[object, Explainer] = WeakKeyDictionary()


def shap_values(model: BaseTreeModel, X: Any) -> Floats:
    """See `BaseTreeModel.shap_values`."""
    values = _explainer_of(model).explain(model._read(X), model._schema, model.n_jobs)
    return values[:, :, 0] if values.shape[2] == 1 else values


def expected_value(model: BaseTreeModel) -> float | Floats:
    """See `BaseTreeModel.expected_value_`."""
    expected = _explainer_of(model).expected
    return float(expected[0]) if len(expected) == 1 else expected.copy()


def _explainer_of(model: Any) -> Explainer:
    model._check_is_fitted()
    source = model._grove if isinstance(model, Ensemble) else model.tree_
    if source not in _explainers:
        _explainers[source] = _compile(model)
    return _explainers[source]


def _compile(model: Any) -> Explainer:
    if isinstance(model, Boosted):
        programs = ShapPrograms(model._grove.trees.views, 0)
        return Explainer(programs, 1.0, programs.expected_values)
    if isinstance(model, Ensemble) and model._grove.votes is not None:
        return explain_votes(model._trees, model._grove.votes)
    return _explain_mean(model._trees, isinstance(model, BaseClassifier))


def _explain_mean(trees: Sequence[Tree], classifies: bool) -> Explainer:
    is_binary = classifies and trees[0].n_values == 2  # one share says what the other is
    programs = ShapPrograms([tree._view for tree in trees], is_binary)
    means = programs.expected_values / len(trees)
    return Explainer(programs, len(trees), np.append(1 - means, means) if is_binary else means)
