"""CART: binary trees with exact splits."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.cart import grow_cart
from .._data.schema import Schema
from .._data.targets import require_counts
from .._tree import complexity
from .._tree.pruning import held_out_losses
from .._tree.tree import Tree
from . import parameters
from .docstrings import documented
from .single_tree import SingleTree, TreeClassifier, TreeRegressor
from .training import Rows, for_all_columns, read_regression

Constraints: TypeAlias = Sequence[int] | Mapping[Any, int] | None
Selection: TypeAlias = Collection[Any] | None

_PARAMETERS = """{max_depth}
    min_samples_split : int or float, default=2
        The fewest rows that a node needs to be split; a float is a share of all rows.
    min_samples_leaf : int or float, default=1
        The fewest rows on each side of a split; a float is a share of all rows.
    min_weight_fraction_leaf : float, default=0.0
        The least share of the total weight on each side of a split.
    max_features : int, float, "sqrt" or "log2", optional
        How many columns to draw at random for each split. If none of them can split the node,
        the others are tried.
    random_state : int or RandomState, optional
        Seeds that draw, and the folds of ``ccp_alpha``, for which None is the same as 0.
    max_leaf_nodes : int, optional
        Grow at most this many leaves, always making the split that removes most impurity.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity, times the node's share of the weight, that earns a split.
    ccp_alpha : float, "cv" or "cv_1se", default=0.0
        Prune the subtrees that remove no more impurity than this for each leaf that they add.
        "cv" picks the value with the least cross-validated loss, and "cv_1se" the largest whose
        loss is within one standard error of that.
    n_folds : int, default=10
        The number of folds for that choice.
    monotonic_cst : array-like or dict, optional
        1, -1 or 0 for each column, or by column name: the prediction (of the second class's
        probability) may only rise with it, only fall, or is free. For one output or two classes.
    {table_parameters}"""

_ATTRIBUTES = """{tree_attributes}
    max_features_ : int
        The number of columns drawn for each split.
    ccp_alpha_ : float
        The value of ``ccp_alpha`` that ``fit`` used."""


class _Cart(SingleTree):
    criterion: str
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
        self._require_fitted()
        return parameters.feature_count(self.max_features, len(self._schema.used))

    def _grow(self, schema: Schema, rows: Rows, criterion: str) -> Tree:
        max_leaves = parameters.limit("max_leaf_nodes", self.max_leaf_nodes, 2)
        max_features = parameters.feature_count(self.max_features, rows.matrix.n_columns)
        seed = parameters.seed(self.random_state, needed=max_features < rows.matrix.n_columns)
        alpha, n_folds = (
            parameters.alpha(self.ccp_alpha),
            parameters.integer("n_folds", self.n_folds, 2),
        )
        rules = self._stopping_rules(len(rows.y), rows.total_weight)
        trends = parameters.trends(self.monotonic_cst, schema)
        if trends is not None and rows.width > 1 + rows.classifies:
            raise ValueError(
                "monotonic_cst cannot be used with several outputs or over two classes"
            )

        targets = rows.targets(criterion)
        with rows.search(targets, self.n_jobs, max_features, trends) as search:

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
        return self._grow(schema, rows, self._criterion())

    def _settle_ties(self, tree: Tree, y: Any, n_rows: int) -> Tree:
        return tree

    def _criterion(self) -> str:
        criteria = "gini", "entropy", "log_loss", "misclassification", "gain_ratio"
        return parameters.choice("criterion", self.criterion, criteria)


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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array, data frame, sparse matrix, list of rows or dict of columns
            Numbers, booleans, text, categories and times, with or without gaps.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Finite numbers; none negative under "poisson".
        sample_weight : array-like of shape (n_rows,), optional
            A row of weight zero takes no part.

        Returns
        -------
        self
        """
        schema, rows = read_regression(X, y, sample_weight, self.categorical_features)
        if self._criterion() == "poisson":
            require_counts(rows.y, rows.weights)
        self._keep(
            schema, for_all_columns(self._grow(schema, rows, self._criterion()), schema), None
        )
        return self

    def _criterion(self) -> str:
        criteria = "squared_error", "poisson", "absolute_error"
        return parameters.choice("criterion", self.criterion, criteria)
