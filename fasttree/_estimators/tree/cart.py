"""CART: binary trees with exact splits."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from operator import methodcaller
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..._core.grow.cart import grow_cart
from ..._core.split.splitter import Splitter
from ..._data.targets import check_poisson_target
from ..._data.validation.model_size import CLASSIFICATION_TREE_TOLERANCE, REGRESSION_TREE_TOLERANCE
from ..._data.validation.scheme import ValidationScheme
from ..._fit_data import Dataset, Layout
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
from ..docstrings import documented
from .base import BaseDecisionTree, BaseTreeClassifier, BaseTreeRegressor
from .spec import FitData, GrownTree, TreeSpec

Constraints: TypeAlias = Sequence[int] | Mapping[Any, int] | None
Selection: TypeAlias = Collection[Any] | None

_CLASS_CRITERIA = "gini", "entropy", "log_loss", "misclassification", "gain_ratio"
_VALUE_CRITERIA = "squared_error", "poisson", "absolute_error"

_PARAMETERS = """splitter : {"best", "random"}, default="best"
        Whether to try every split on each column, or only one at random, as an extra tree does.
    {max_depth}
    {cart_limits}
    max_features : int, float, "sqrt" or "log2", optional
        How many columns to draw at random for each split. If none of them can split the node,
        the others are tried.
    random_state : int or RandomState, optional
        Seeds those draws, and the folds of ``ccp_alpha``. If nothing is drawn, None is as 0.
    ccp_alpha : float, "cv" or "cv_1se", default=0.0
        Prune the subtrees that remove no more impurity than this for each leaf that they add.
        "cv" picks the value with the least cross-validated loss (the Brier score, for classes), and
        "cv_1se" the largest whose loss is within one standard error of that.
    n_folds : int, default=10
        The number of folds for that choice.
    {monotonic_cst}
    {table_parameters}"""

_ATTRIBUTES = """{tree_attributes}
    max_features_ : int
        The number of columns drawn for each split.
    ccp_alpha_ : float
        The value of ``ccp_alpha`` that ``fit`` used."""


class _Cart(BaseDecisionTree):
    criterion: str
    splitter: str
    min_samples_split: float
    min_samples_leaf: float
    min_weight_fraction_leaf: float
    max_features: float | str | None
    random_state: "int | np.random.RandomState | None"
    max_leaf_nodes: int | None
    min_impurity_decrease: float
    ccp_alpha: float | str
    n_folds: int
    monotonic_cst: Constraints

    _learnt = ("ccp_alpha_",)
    ccp_alpha_: float

    @property
    def max_features_(self) -> int:
        self._check_is_fitted()
        return resolve_max_features(self.max_features, len(self._schema.used_columns))

    def _criterion(self) -> str:
        criteria = _CLASS_CRITERIA if hasattr(self, "predict_proba") else _VALUE_CRITERIA
        return check_choice("criterion", self.criterion, criteria)

    def _plan(self, task: FitData, n_columns: int) -> TreeSpec:
        criterion, alpha = self._criterion(), check_ccp_alpha(self.ccp_alpha)
        at_random = check_choice("splitter", self.splitter, ("best", "random")) == "random"
        n_drawn = resolve_max_features(self.max_features, n_columns)
        max_leaves = check_optional_integer("max_leaf_nodes", self.max_leaf_nodes, 2)
        n_folds = check_integer("n_folds", self.n_folds, 2)
        trends = resolve_monotonic_cst(self.monotonic_cst, task.schema)
        _check_targets(task.rows, criterion, trends is not None)
        rules = self._stopping_rules(len(task.rows.y))
        division = task.rows.division() if isinstance(alpha, str) else ValidationScheme()

        def grow(splitter: Splitter, rows: Dataset, seed: int) -> GrownTree:
            def grow_without(held_out: NDArray[np.bool_]) -> Tree:
                targets = rows.targets(criterion, held_out)
                fold_rules = self._stopping_rules(int(np.sum(~held_out)))
                return rows.tree(grow_cart(splitter, targets, fold_rules, max_leaves, seed)[0])

            arrays, order = grow_cart(splitter, rows.targets(criterion), rules, max_leaves, seed)
            tree = rows.tree(arrays)
            if isinstance(alpha, str):
                deal = methodcaller("folds", rows.has_weight, rows.labels, n_folds, seed)
                by_error = alpha == "cv_1se"
                best = _choose_alpha(tree, rows, criterion, division, deal, grow_without, by_error)
            else:
                best = alpha
            return GrownTree(cost_complexity.prune(tree, best), {"ccp_alpha_": best}, order)

        seeds_folds = isinstance(alpha, str) and self.random_state is not None
        needs_seed = at_random or n_drawn < n_columns or seeds_folds
        layout: Layout = "raw" if at_random else None
        return TreeSpec(grow, criterion, needs_seed, n_drawn, trends, layout, is_binary=True)

    def _stopping_rules(self, n_rows: int) -> dict[str, float]:
        leaf = resolve_min_samples("min_samples_leaf", self.min_samples_leaf, 1, n_rows)
        split = resolve_min_samples("min_samples_split", self.min_samples_split, 2, n_rows)
        return {
            "max_depth": check_max_depth(self.max_depth),
            "min_samples_leaf": leaf,
            "min_samples_split": max(split, 2 * leaf),
            "min_weight_fraction_leaf": check_non_negative(
                "min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0.5
            ),
            "min_impurity_decrease": check_non_negative(
                "min_impurity_decrease", self.min_impurity_decrease
            ),
        }


def _check_targets(rows: Dataset, criterion: str, is_monotonic: bool) -> None:
    if criterion == "poisson":
        check_poisson_target(rows.y, rows.weights)
    if is_monotonic and not rows.has_one_score:
        raise ValueError("monotonic_cst cannot be used with several outputs or over two classes")


def _choose_alpha(
    tree: Tree,
    rows: Dataset,
    criterion: str,
    division: ValidationScheme,
    deal: Callable[[ValidationScheme], NDArray[np.int32]],
    grow_without: Callable[[NDArray[np.bool_]], Tree],
    one_standard_error: bool,
) -> float:
    if tree.n_nodes == 1 or division.count_groups(rows.has_weight) == 1:
        return 0.0
    shares, unit = rows.with_normalized_weights(), rows.loss_unit(tree)

    def try_folds(division: ValidationScheme) -> Iterator[cost_complexity.Fold]:
        folds = deal(division)
        for fold in range(folds.max() + 1):
            grown, judges = grow_without(folds == fold), shares.targets(criterion, folds != fold)
            yield grown, *held_out_losses(grown, rows.matrix, judges, unit)

    at_random = try_folds(division.randomized()) if division.method == "blocks" else None
    tolerance = CLASSIFICATION_TREE_TOLERANCE if rows.classifies else REGRESSION_TREE_TOLERANCE
    return cost_complexity.cross_validate(
        tree, try_folds(division), at_random, tolerance, one_standard_error
    )


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class DecisionTreeClassifier(_Cart, BaseTreeClassifier):
    """A CART classification tree with exact splits, unpruned by default.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss", "misclassification", "gain_ratio"}, default="gini"
        What a split must improve. "log_loss" is another name for "entropy".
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
        monotonic_cst: Constraints = None,
        categorical_features: Selection = None,
        n_jobs: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self._store(dict(locals()))

    def _settle_ties(self, tree: Tree, y: Any, n_rows: int) -> Tree:
        return tree


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class DecisionTreeRegressor(_Cart, BaseTreeRegressor):
    """A CART regression tree with exact splits, unpruned by default.

    Parameters
    ----------
    criterion : {"squared_error", "poisson", "absolute_error"}, default="squared_error"
        What a split must improve. Leaves hold means, or medians under "absolute_error".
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
        monotonic_cst: Constraints = None,
        categorical_features: Selection = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(dict(locals()))
