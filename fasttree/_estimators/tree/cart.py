"""CART: binary trees with exact splits."""

import copy
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..._core.grow.cart import grow_cart
from ..._core.split.splitter import Splitter
from ..._data.targets import check_poisson_target
from ..._data.validation.model_size import CLASSIFICATION_TREE_TOLERANCE, REGRESSION_TREE_TOLERANCE
from ..._data.validation.scheme import ValidationScheme
from ..._fit_data import Dataset, FitData
from ..._parameters import (
    check_ccp_alpha,
    check_choice,
    check_integer,
    check_max_depth,
    check_non_negative,
    check_optional_integer,
    resolve_max_features,
    resolve_min_samples,
    resolve_monotonic_cst,
)
from ..._tree import cost_complexity
from ..._tree.pruning import held_out_losses
from ..._tree.tree import Tree
from ..base import BaseClassifier, ClassWeight
from ..docstrings import documented
from .base import BaseTreeClassifier, BaseTreeRegressor
from .builder import GrownTree, TreeSpec

Constraints: TypeAlias = Sequence[int] | Mapping[Any, int] | None
Selection: TypeAlias = Collection[Any] | None

_CLASSIFICATION_CRITERIA = "gini", "entropy", "log_loss", "misclassification", "gain_ratio"
_REGRESSION_CRITERIA = "squared_error", "poisson", "absolute_error", "friedman_mse"

_PARAMETERS = """splitter : {"best", "random"}, default="best"
        Whether to try every split on each column, or only one at random, as an extra tree does.
    {max_depth}
    {cart_limits}
    max_features : int, float, "sqrt" or "log2", optional
        How many columns to draw at random for each split. If none of them can split the node,
        the others are tried.
    random_state : int or RandomState, optional
        Seeds those draws, and any folds. If nothing is drawn, None is as 0.
    ccp_alpha : float, "cv" or "cv_1se", default=0.0
        Prune the subtrees that remove no more impurity than this for each leaf that they add.
        "cv" picks the value with the least cross-validated loss (the Brier score, for classes), and
        "cv_1se" the largest whose loss is within one standard error of that.
    n_folds : int, default=10
        The number of folds for that choice.
    {shrinkage}
    {monotonic_cst}
    {table_parameters}"""

_ATTRIBUTES = """{tree_attributes}
    max_features_ : int
        The number of columns drawn for each split.
    ccp_alpha_ : float
        The value of ``ccp_alpha`` that ``fit`` used."""


class CartSpec(TreeSpec):
    """The checked parameters of a `DecisionTreeClassifier` or `DecisionTreeRegressor`."""

    is_binary = True

    def __init__(self, estimator: Any, data: FitData, n_features: int) -> None:
        self._estimator, rows = estimator, data.rows
        self.criterion = check_criterion(estimator)
        self._impurity_scale = 1.0  # from the core's impurity to the criterion's
        if rows.multilabel is not None:
            if self.criterion != "gini":
                raise ValueError(
                    f'y has {len(rows.multilabel)} labels, which needs criterion="gini"'
                )
            self.criterion, self._impurity_scale = "squared_error", rows.multilabel.gini_scale
        self._alpha = check_ccp_alpha(estimator.ccp_alpha)
        is_random = check_choice("splitter", estimator.splitter, ("best", "random")) == "random"
        self.layout = "raw" if is_random else None
        self.max_features = resolve_max_features(estimator.max_features, n_features)
        self._max_leaves = check_optional_integer("max_leaf_nodes", estimator.max_leaf_nodes, 2)
        self._n_folds = check_integer("n_folds", estimator.n_folds, 2)
        self.monotonic_cst = resolve_monotonic_cst(estimator.monotonic_cst, data.schema)
        if self.criterion == "poisson":
            check_poisson_target(rows.y, rows.weights)
        if self.monotonic_cst is not None and not rows.has_one_score:
            raise ValueError(
                "monotonic_cst cannot be used with several outputs or over two classes"
            )
        self._rules = self._stopping_rules(len(rows.y))
        self.needs_seed = is_random or self.max_features < n_features
        if isinstance(self._alpha, str):
            self._scheme = rows.validation_scheme()
            self.needs_seed |= estimator.random_state is not None

    def grow(self, splitter: Splitter, rows: Dataset, seed: int) -> GrownTree:
        """Grow a tree and prune it by cost-complexity."""
        targets = rows.targets(self.criterion)
        arrays, row_order, saw_missing = grow_cart(
            splitter, targets, self._rules, self._max_leaves, seed
        )
        tree, alpha = rows.tree(arrays), self._alpha
        if isinstance(alpha, str):
            alpha = self._cross_validate_alpha(tree, splitter, rows, seed)
        grown = GrownTree(cost_complexity.prune(tree, alpha), {"ccp_alpha_": alpha}, row_order)
        return grown._replace(splits_with_missing=saw_missing) if grown.tree is tree else grown

    def _stopping_rules(self, n_rows: int) -> dict[str, float]:
        rules = stopping_rules(self._estimator, n_rows)
        rules["min_impurity_decrease"] /= self._impurity_scale
        return rules

    def with_choices(self, attributes: dict[str, float]) -> TreeSpec:
        """A spec with the alpha that a fit chose."""
        fixed = copy.copy(self)
        fixed._alpha = attributes["ccp_alpha_"]
        return fixed

    def _cross_validate_alpha(
        self, tree: Tree, splitter: Splitter, rows: Dataset, seed: int
    ) -> float:
        scheme, criterion = self._scheme, self.criterion
        if tree.n_nodes == 1 or scheme.count_groups(rows.has_weight) == 1:
            return 0.0
        normalized, unit = rows.with_normalized_weights(), rows.loss_unit(tree)

        def evaluate_folds(scheme: ValidationScheme) -> Iterator[cost_complexity.Fold]:
            folds = scheme.folds(rows.has_weight, rows.labels, self._n_folds, seed)
            for fold in range(folds.max() + 1):
                training = rows.targets(criterion, left_out=folds == fold)
                rules = self._stopping_rules(int(np.sum(folds != fold)))
                grown = rows.tree(grow_cart(splitter, training, rules, self._max_leaves, seed)[0])
                validation = normalized.targets(criterion, left_out=folds != fold)
                yield grown, *held_out_losses(grown, rows.matrix, validation, unit)

        random_folds = evaluate_folds(scheme.randomized()) if scheme.method == "blocks" else None
        tolerance = CLASSIFICATION_TREE_TOLERANCE if rows.classifies else REGRESSION_TREE_TOLERANCE
        return cost_complexity.cross_validate(
            tree, evaluate_folds(scheme), random_folds, tolerance, self._alpha == "cv_1se"
        )


def check_criterion(estimator: Any) -> str:
    """Check the ``criterion`` of a CART tree or a forest."""
    is_classifier = isinstance(estimator, BaseClassifier)
    criteria = _CLASSIFICATION_CRITERIA if is_classifier else _REGRESSION_CRITERIA
    criterion = check_choice("criterion", estimator.criterion, criteria)
    return "squared_error" if criterion == "friedman_mse" else criterion  # they rank splits alike


def stopping_rules(estimator: Any, n_rows: int) -> dict[str, float]:
    """Check the parameters that limit growth, and name them as the core does."""
    leaf = resolve_min_samples("min_samples_leaf", estimator.min_samples_leaf, 1, n_rows)
    split = resolve_min_samples("min_samples_split", estimator.min_samples_split, 2, n_rows)
    fraction, decrease = estimator.min_weight_fraction_leaf, estimator.min_impurity_decrease
    return {
        "max_depth": check_max_depth(estimator.max_depth),
        "min_samples_leaf": leaf,
        "min_samples_split": max(split, 2 * leaf),
        "min_weight_fraction_leaf": check_non_negative("min_weight_fraction_leaf", fraction, 0.5),
        "min_impurity_decrease": check_non_negative("min_impurity_decrease", decrease),
    }


def _max_features_drawn(estimator: Any) -> int:
    """The number of columns drawn for each split."""
    n_features = len(estimator._get_model().schema.used_columns)
    return resolve_max_features(estimator.max_features, n_features)


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class DecisionTreeClassifier(BaseTreeClassifier):
    """A CART classification tree with exact splits, unpruned by default.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss", "misclassification", "gain_ratio"}, default="gini"
        What a split must improve. "log_loss" is another name for "entropy". Several labels need
        "gini".
    {parameters}
    {class_weight}

    Attributes
    ----------
    {class_attributes}
    {attributes}

    Examples
    --------
    >>> import fasttree as ft
    >>> X = {"sky": ["sun", "rain", "sun", "rain"], "wind": [3, 12, None, 5]}
    >>> model = ft.DecisionTreeClassifier().fit(X, ["play", "stay", "play", "stay"])
    >>> model.predict({"sky": "sun", "wind": 20}).tolist()
    ['play']
    """

    criterion: str
    max_features: float | str | None
    random_state: "int | np.random.RandomState | None"
    ccp_alpha: float | str
    ccp_alpha_: float
    max_features_ = property(_max_features_drawn)

    _saved_scalars = ("ccp_alpha_",)
    _check_criterion = check_criterion

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: "int | np.random.RandomState | None" = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | str = 0.0,
        n_folds: int = 10,
        shrinkage: float | str = 0.0,
        monotonic_cst: Constraints = None,
        categorical_features: Selection = None,
        n_jobs: int | None = None,
        class_weight: ClassWeight = None,
    ) -> None:
        self._store(dict(locals()))

    def _make_spec(self, data: FitData, n_features: int) -> TreeSpec:
        return CartSpec(self, data, n_features)

    def _takes_several_labels(self) -> bool:
        return True

    def _break_class_ties(self, tree: Tree, y: Any, n_rows: int) -> Tree:
        return tree


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class DecisionTreeRegressor(BaseTreeRegressor):
    """A CART regression tree with exact splits, unpruned by default.

    Parameters
    ----------
    criterion : {"squared_error", "poisson", "absolute_error"}, default="squared_error"
        What a split must improve. Leaves hold means, or medians under "absolute_error".
        "friedman_mse" is another name for "squared_error".
    {parameters}

    Attributes
    ----------
    n_outputs_ : int
        The number of columns in ``y``.
    {attributes}

    Examples
    --------
    >>> import fasttree as ft
    >>> model = ft.DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [9]], [10, 12, 30, 32])
    >>> model.predict([[0], [7]]).tolist()
    [11.0, 31.0]
    """

    criterion: str
    max_features: float | str | None
    random_state: "int | np.random.RandomState | None"
    ccp_alpha: float | str
    ccp_alpha_: float
    max_features_ = property(_max_features_drawn)

    _saved_scalars = ("ccp_alpha_",)
    _check_criterion = check_criterion

    def __init__(
        self,
        *,
        criterion: str = "squared_error",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        max_features: float | str | None = None,
        random_state: "int | np.random.RandomState | None" = None,
        max_leaf_nodes: int | None = None,
        min_impurity_decrease: float = 0.0,
        ccp_alpha: float | str = 0.0,
        n_folds: int = 10,
        shrinkage: float | str = 0.0,
        monotonic_cst: Constraints = None,
        categorical_features: Selection = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(dict(locals()))

    def _make_spec(self, data: FitData, n_features: int) -> TreeSpec:
        return CartSpec(self, data, n_features)
