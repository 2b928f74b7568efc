"""CART's parameters, which single trees and forests share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._data.schema import Schema
from .._data.targets import require_counts
from . import parameters
from .base import Estimator
from .training import Rows

Constraints: TypeAlias = Sequence[int] | Mapping[Any, int] | None

_CLASS_CRITERIA = "gini", "entropy", "log_loss", "misclassification", "gain_ratio"
_VALUE_CRITERIA = "squared_error", "poisson", "absolute_error"


@dataclass(slots=True)
class Recipe:
    """The checked parameters that do not depend on which rows a tree is given."""

    criterion: str
    max_leaves: int | None
    max_features: int
    trends: NDArray[np.int8] | None


class GrowsCart(Estimator):
    """An estimator with the parameters of a CART tree."""

    criterion: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    random_state: "int | np.random.RandomState | None"
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    monotonic_cst: Constraints

    def _criterion(self) -> str:
        criteria = _CLASS_CRITERIA if hasattr(self, "predict_proba") else _VALUE_CRITERIA
        return parameters.choice("criterion", self.criterion, criteria)

    def _check_recipe(self, schema: Schema, rows: Rows) -> Recipe:
        recipe = Recipe(
            self._criterion(),
            parameters.limit("max_leaf_nodes", self.max_leaf_nodes, 2),
            parameters.feature_count(self.max_features, rows.matrix.n_columns),
            parameters.trends(self.monotonic_cst, schema),
        )
        if recipe.criterion == "poisson":
            require_counts(rows.y, rows.weights)
        if recipe.trends is not None and rows.width > 1 + rows.classifies:
            raise ValueError(
                "monotonic_cst cannot be used with several outputs or over two classes"
            )
        return recipe

    def _stopping_rules(self, n_rows: int, total_weight: float) -> dict[str, float]:
        leaf = parameters.row_count("min_samples_leaf", self.min_samples_leaf, 1, n_rows)
        split = parameters.row_count("min_samples_split", self.min_samples_split, 2, n_rows)
        return {
            "max_depth": parameters.depth(self.max_depth),
            "min_samples_leaf": leaf,
            "min_samples_split": max(split, 2 * leaf),
            "min_weight_fraction_leaf": parameters.number(
                "min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0.5
            ),
            "min_impurity_decrease": parameters.number(
                "min_impurity_decrease", self.min_impurity_decrease
            ),
            "total_weight": total_weight,
        }
