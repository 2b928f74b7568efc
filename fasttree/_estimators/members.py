"""Ensembles of trees that could each be a model of their own."""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._data.weights import weigh_classes
from .base import Classifier
from .ensemble import Ensemble
from .growers import Grower
from .plans import Grown, Task
from .single_tree import SingleTree
from .training import Rows, read_classification, read_regression


class OfMembers(Ensemble):
    """An ensemble whose trees are all grown as ``estimator_`` would grow one."""

    n_estimators: int
    random_state: Any
    verbose: int

    @property
    def estimator_(self) -> SingleTree:
        """The unfitted tree model that the members follow."""
        self._require_fitted()
        return self._member()

    @property
    def estimators_(self) -> list[SingleTree]:
        """Each tree as a model of its own, which reads the same tables as the ensemble."""
        member, classes = self.estimator_, getattr(self, "classes_", None)
        alpha = getattr(member, "ccp_alpha", 0.0)
        learnt = dict.fromkeys(member._learnt, math.nan if isinstance(alpha, str) else float(alpha))
        members = [copy.copy(member) for _ in self._trees]
        for each, tree in zip(members, self._trees, strict=True):
            each._keep(self._schema, tree, classes, learnt)
        return members

    def _member(self) -> SingleTree:
        raise NotImplementedError

    def _grow_member(
        self, grower: Grower, rows: Rows, seed: int, columns: NDArray[np.intp] | None = None
    ) -> Grown:
        """Unlike a single ID3 or C4.5 tree, a member draws among equally good columns."""
        grower.search.tie_seed = seed
        return grower.grow(rows, seed, columns)

    def _given_member(self, estimator: Any, default: SingleTree) -> SingleTree:
        """An unfitted copy of the ``estimator`` parameter, if it suits."""
        if estimator is None:
            return default
        classifies = isinstance(self, Classifier)
        if not isinstance(estimator, SingleTree) or isinstance(estimator, Classifier) != classifies:
            raise TypeError(
                f"estimator must be a fasttree {'classification' if classifies else 'regression'} "
                f"tree; got {type(estimator).__module__.partition('.')[0]}'s {estimator!r}"
            )
        return type(estimator)(**estimator.get_params())

    def _read_task(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, class_weight: Any = None
    ) -> Task:
        declared = self.categorical_features
        if declared is None:
            declared = self._member().categorical_features
        if not isinstance(self, Classifier):
            return Task(*read_regression(X, y, sample_weight, declared, groups))
        schema, classes, rows = read_classification(
            X, y, sample_weight, declared, class_weight, groups
        )
        return Task(schema, rows, classes, y)


def as_member_sees(member: SingleTree, task: Task, rows: Rows) -> Rows:
    """The rows, under the member's own ``class_weight``."""
    class_weight = getattr(member, "class_weight", None)
    if class_weight is None or task.classes is None:
        return rows
    return replace(rows, weights=weigh_classes(class_weight, task.classes, rows.y, rows.weights))
