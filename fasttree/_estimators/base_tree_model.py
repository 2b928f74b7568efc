"""Predicting through compiled trees."""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._model.tree_model import Routing
from .._tree.tree import Tree
from .._tree.tree_arrays import TreeArrays
from .base import BaseClassifier, BaseEstimator
from .exported import Exported

if TYPE_CHECKING:
    from .._files.contents import Contents


class BaseTreeModel(Routing, BaseEstimator, Exported):
    """A model whose answers come from one tree or more."""

    categorical_features: Collection[Any] | None

    def shap_values(self, X: Any) -> NDArray[np.float64]:
        """Share out each row's answer, less ``expected_value_``, among the columns.

        These are exact path-dependent SHAP values. The answer is ``predict_proba`` or ``predict``
        for trees and forests, ``decision_function`` for AdaBoost, and the raw score, before any
        link, for gradient boosting.

        Parameters
        ----------
        X : table, or one row as a dict

        Returns
        -------
        ndarray of shape (n_rows, n_features_in_), or (n_rows, n_features_in_, n_answers)
            The last axis is there if a row has several answers: classes or outputs. Columns are
            in the order of the training table.

        Examples
        --------
        >>> import fasttree as ft
        >>> model = ft.DecisionTreeRegressor().fit([[0, 5], [1, 5]], [10, 30])
        >>> model.expected_value_, model.shap_values([[1, 5]]).tolist()
        (20.0, [[10.0, 0.0]])
        """
        from .._explain.shap import shap_values

        return shap_values(self, X)

    @property
    def expected_value_(self) -> float | NDArray[np.float64]:
        """The answer with no column known, from which ``shap_values`` count; one for each."""
        from .._explain.shap import expected_value

        return expected_value(self)

    @property
    def _trees(self) -> Sequence[Tree]:
        raise NotImplementedError

    def _count_values(self, classes: NDArray[Any]) -> int:
        """The length of a node's vector."""
        return len(classes)

    def _check_contents(self, contents: "Contents", has_its_trees: bool, is_whole: bool) -> None:
        """Refuse a file that does not hold what this class needs."""
        classes = contents.classes
        if not (has_its_trees and (classes is not None) == isinstance(self, BaseClassifier)):
            raise ValueError(f"its trees or classes are not those of a {type(self).__name__}")
        if classes is not None and TreeArrays.of(contents.trees).n_values != self._count_values(
            classes
        ):
            raise ValueError("a tree does not have a value for each class")
        if not is_whole:
            raise ValueError(f"its attributes are not those of a {type(self).__name__}")
