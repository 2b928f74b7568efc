"""Random forests: CART trees on bootstrap samples, with columns drawn for each split."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ..docstrings import documented
from ..tree.cart import Constraints
from .forest_base import CLASSIFIER_SECTIONS, REGRESSOR_SECTIONS, ForestClassifier, ForestRegressor


@documented(sections=CLASSIFIER_SECTIONS, bootstrap="True")
class RandomForestClassifier(ForestClassifier):
    """A random forest of exact CART trees, whose class shares are averaged.

    {sections}

    Examples
    --------
    >>> import fasttree as ft
    >>> X = {"sky": ["sun", "rain"] * 10, "wind": [3, 12, None, 5] * 5}
    >>> model = ft.RandomForestClassifier(random_state=0).fit(X, ["play", "stay"] * 10)
    >>> model.predict({"sky": "sun", "wind": 3}).tolist()
    ['play']
    """

    _splitter = "best"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = False,
        oob_importance: bool = False,
        random_state: "int | np.random.RandomState | None" = None,
        warm_start: bool = False,
        verbose: int = 0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Constraints = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self._store(dict(locals()))


@documented(sections=REGRESSOR_SECTIONS, bootstrap="True")
class RandomForestRegressor(ForestRegressor):
    """A random forest of exact CART trees, whose estimates are averaged.

    {sections}

    Examples
    --------
    >>> import fasttree as ft
    >>> model = ft.RandomForestRegressor(random_state=0).fit([[1], [9]] * 20, [10, 30] * 20)
    >>> model.predict([[0], [9]]).tolist()
    [10.0, 30.0]
    """

    _splitter = "best"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool = False,
        oob_importance: bool = False,
        random_state: "int | np.random.RandomState | None" = None,
        warm_start: bool = False,
        verbose: int = 0,
        ccp_alpha: float = 0.0,
        monotonic_cst: Constraints = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
        keep_targets: bool = False,
    ) -> None:
        self._store(dict(locals()))
