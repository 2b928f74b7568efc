"""CART: binary trees with exact splits."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.cart import grow_cart
from .._data.schema import Schema
from .._tree import complexity
from .._tree.pruning import held_out_losses
from .._tree.tree import Tree
from . import parameters
from .cart_recipe import Constraints, GrowsCart
from .docstrings import documented
from .single_tree import SingleTree, TreeClassifier, TreeRegressor
from .training import Rows, for_all_columns, read_regression

Selection: TypeAlias = Collection[Any] | None

_PARAMETERS = """{max_depth}
    {cart_limits}
    max_features : int, float, "sqrt" or "log2", optional
        How many columns to draw at random for each split. If none of them can split the node,
        the others are tried.
    random_state : int or RandomState, optional
        Seeds that draw, and the folds of ``ccp_alpha``, for which None is the same as 0.
    ccp_alpha : float, "cv" or "cv_1se", default=0.0
        Prune the subtrees that remove no more impurity than this for each leaf that they add.
        "cv" picks the value with the least cross-validated loss, and "cv_1se" the largest whose
        loss is within one standard error of that.
    n_folds : int, default=10
        The number of folds for that choice.
    {monotonic_cst}
    {table_parameters}"""

_ATTRIBUTES = """{tree_attributes}
    max_features_ : int
        The number of columns drawn for each split.
    ccp_alpha_ : float
        The value of ``ccp_alpha`` that ``fit`` used."""


class _Cart(GrowsCart, SingleTree):
    ccp_alpha: float | str
    n_folds: int

    _learnt = ("ccp_alpha_",)
    ccp_alpha_: float

    @property
    def max_features_(self) -> int:
        self._require_fitted()
        return parameters.feature_count(self.max_features, len(self._schema.used))

    def _grow(self, schema: Schema, rows: Rows) -> Tree:
        recipe, alpha = self._check_recipe(schema, rows), parameters.alpha(self.ccp_alpha)
        n_folds = parameters.integer("n_folds", self.n_folds, 2)
        seed = parameters.seed(self.random_state, recipe.max_features < rows.matrix.n_columns)
        rules = self._stopping_rules(len(rows.y), rows.total_weight)
        criterion, max_leaves = recipe.criterion, recipe.max_leaves

        targets = rows.targets(criterion)
        with rows.search(targets, self.n_jobs, recipe.max_features, recipe.trends) as search:

            def grow_without(held_out: NDArray[np.bool_]) -> Tree:
                weight = np.sum(~held_out if rows.weights is None else rows.weights[~held_out])
                fold_rules = self._stopping_rules(int(np.sum(~held_out)), float(weight))
                fold_targets = rows.targets(criterion, held_out)
                return rows.tree(grow_cart(search, fold_targets, fold_rules, max_leaves, seed))

            tree = rows.tree(grow_cart(search, targets, rules, max_leaves, seed))
            if isinstance(alpha, str):
                folds = rows.folds(n_folds, parameters.fold_seed(self.random_state))
                alpha = _choose_alpha(tree, rows, criterion, folds, grow_without, alpha == "cv_1se")
        tree, self.ccp_alpha_ = complexity.prune(tree, alpha), alpha
        return tree


def _choose_alpha(
    tree: Tree,
    rows: Rows,
    criterion: str,
    folds: NDArray[np.int32],
    grow_without: Callable[[NDArray[np.bool_]], Tree],
    one_standard_error: bool,
) -> float:
    if tree.n_nodes == 1:
        return 0.0
    shares, unit = rows.as_shares(), rows.loss_unit(tree)

    def try_fold(fold: int) -> tuple[Tree, NDArray[np.float64], NDArray[np.float64]]:
        grown, judges = grow_without(folds == fold), shares.targets(criterion, folds != fold)
        return grown, *held_out_losses(grown, rows.matrix, judges, unit)

    trials = map(try_fold, range(folds.max() + 1))
    return complexity.cross_validate(tree, trials, tree.n_samples[0], one_standard_error)


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class DecisionTreeClassifier(_Cart, TreeClassifier):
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

    def _grow_classifier(self, schema: Schema, classes: NDArray[Any], rows: Rows, y: Any) -> Tree:
        return self._grow(schema, rows)

    def _settle_ties(self, tree: Tree, y: Any, n_rows: int) -> Tree:
        return tree


@documented(parameters=_PARAMETERS, attributes=_ATTRIBUTES)
class DecisionTreeRegressor(_Cart, TreeRegressor):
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

    @documented()
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree.

        {fit_values}
        """
        schema, rows = read_regression(X, y, sample_weight, self.categorical_features)
        self._keep(schema, for_all_columns(self._grow(schema, rows), schema), None)
        return self
