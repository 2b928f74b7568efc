"""The method and the attribute that single trees, forests and bagging have for shrinkage."""

import copy
from typing import Any, TypeVar

from .._parameters import check_non_negative
from .base_tree_model import BaseTreeModel

_Estimator = TypeVar("_Estimator", bound=BaseTreeModel)


def shrink(self: _Estimator, strength: float) -> _Estimator:
    """Pull each node's prediction towards those of its ancestors (hierarchical shrinkage).

    The change from a node of n rows to each of its children is divided by 1 + strength / n. The
    splits stay as they are, and monotonic constraints still hold.

    Parameters
    ----------
    strength : float
        In rows, or in weight if the mean weight is over 1. It replaces any earlier strength, so 0
        gives the unshrunk model. To choose it by cross-validation, fit with ``shrinkage="cv"``.

    Returns
    -------
    estimator
        A new model, with this as its ``shrinkage``. If that changes its predictions, it has no
        out-of-bag attributes.

    Examples
    --------
    >>> import fasttree as ft
    >>> model = ft.DecisionTreeRegressor().fit([[0], [0], [1], [1]], [10, 10, 30, 30])
    >>> model.shrink(4).predict([[0], [1]]).tolist()
    [15.0, 25.0]
    """
    unshrunk, strength = self._get_unshrunk_model(), check_non_negative("strength", strength)
    shrunk = copy.copy(self)
    vars(shrunk)["shrinkage"] = strength  # so that a warm start, or a clone, fits the same model
    if strength != self._shrinkage_strength:
        shrunk._set_model(unshrunk, strength)
        for stale in [name for name in vars(self) if name.startswith("oob_") and name[-1] == "_"]:
            delattr(shrunk, stale)
    return shrunk


def get_strength(self: BaseTreeModel) -> float:
    """The strength of hierarchical shrinkage that the model has; 0 for none."""
    self._check_is_fitted()
    return self._shrinkage_strength


def check_member_shrinkage(member: Any, advice: str) -> None:
    """Refuse a tree that asks for shrinkage, where only its splits and raw values are grown."""
    default = member._defaults().get("shrinkage", 0)
    if (given := getattr(member, "shrinkage", 0)) not in (0, default):
        raise ValueError(f"estimator has shrinkage={given!r}, which is not applied; {advice}")
