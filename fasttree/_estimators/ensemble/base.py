"""Ensembles of trees that could each be a model of their own."""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._data.weights import apply_class_weight
from ..._fit_data import Dataset, read_classification, read_regression
from ..base import BaseClassifier
from ..tree.base import BaseDecisionTree
from ..tree.builder import TreeBuilder
from ..tree.spec import FitData, GrownTree
from .warm_start import Ensemble


class BaseEnsemble(Ensemble):
    """An ensemble whose trees are all grown as ``estimator_`` would grow one."""

    n_estimators: int
    random_state: Any
    verbose: int

    @property
    def estimator_(self) -> BaseDecisionTree:
        """The unfitted tree model that the members follow."""
        self._check_is_fitted()
        return self._make_member()

    @property
    def estimators_(self) -> list[BaseDecisionTree]:
        """Each tree as a model of its own, which reads the same tables as the ensemble."""
        member, classes = self.estimator_, getattr(self, "classes_", None)
        alpha = getattr(member, "ccp_alpha", 0.0)
        learnt = dict.fromkeys(member._learnt, math.nan if isinstance(alpha, str) else float(alpha))
        members = [copy.copy(member) for _ in self._trees]
        for each, tree in zip(members, self._trees, strict=True):
            each._keep(self._schema, tree, classes, learnt)
        return members

    def _make_member(self) -> BaseDecisionTree:
        raise NotImplementedError

    def _grow_member(
        self, grower: TreeBuilder, rows: Dataset, seed: int, columns: NDArray[np.intp] | None = None
    ) -> GrownTree:
        """Unlike a single ID3 or C4.5 tree, a member draws among equally good columns."""
        grower.splitter.tie_seed = seed
        return grower.grow(rows, seed, columns)

    def _given_member(self, estimator: Any, default: BaseDecisionTree) -> BaseDecisionTree:
        """An unfitted copy of the ``estimator`` parameter, if it suits."""
        if estimator is None:
            return default
        classifies = isinstance(self, BaseClassifier)
        if (
            not isinstance(estimator, BaseDecisionTree)
            or isinstance(estimator, BaseClassifier) != classifies
        ):
            raise TypeError(
                f"estimator must be a fasttree {'classification' if classifies else 'regression'} "
                f"tree; got {type(estimator).__module__.partition('.')[0]}'s {estimator!r}"
            )
        return type(estimator)(**estimator.get_params())

    def _read_task(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, class_weight: Any = None
    ) -> FitData:
        declared = self.categorical_features
        if declared is None:
            declared = self._make_member().categorical_features
        if not isinstance(self, BaseClassifier):
            return FitData(*read_regression(X, y, sample_weight, declared, groups))
        schema, classes, rows = read_classification(
            X, y, sample_weight, declared, class_weight, groups
        )
        return FitData(schema, rows, classes, y)


def as_member_sees(member: BaseDecisionTree, task: FitData, rows: Dataset) -> Dataset:
    """The rows, under the member's own ``class_weight``."""
    class_weight = getattr(member, "class_weight", None)
    if class_weight is None or task.classes is None:
        return rows
    return replace(
        rows, weights=apply_class_weight(class_weight, task.classes, rows.y, rows.weights)
    )
