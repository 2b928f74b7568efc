"""CART: binary trees with exact splits."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.encoding import encode
from .._core.growth import grow
from .._core.matrix import Matrix
from .._core.search import Search
from .._core.targets import Targets
from .._core.team import Team
from .._data.schema import Schema, learn_schema
from .._data.targets import read_labels, read_values, require_counts, require_same_order
from .._data.weights import read_weights, weigh_classes
from .._threads import count_threads
from .._tree.tree import Tree
from . import parameters
from .single_tree import SingleTree, TreeClassifier, TreeRegressor

Constraints: TypeAlias = Sequence[int] | Mapping[Any, int] | None
Selection: TypeAlias = Collection[Any] | None

_VALUES_PER_THREAD = 4096

_SHARED_PARAMETERS = """max_depth : int, optional
        The most tests on any path.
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
        Seeds that draw. Nothing else is random.
    max_leaf_nodes : int, optional
        Grow at most this many leaves, always making the split that removes most impurity.
    min_impurity_decrease : float, default=0.0
        The least fall in impurity, times the node's share of the weight, that earns a split.
    monotonic_cst : array-like or dict, optional
        1, -1 or 0 for each column, or by column name: the prediction (of the second class's
        probability) may only rise with it, only fall, or is free. For one output or two classes.
    categorical_features : array-like, optional
        Names, positions or a mask of columns to take as categories whatever they hold, besides
        those that are categories by their dtype or as text.
    n_jobs : int, optional
        Threads for fitting and predicting. None and -1 use every core that the process may.
        Results never depend on it."""

_SHARED_ATTRIBUTES = """tree_ : Tree
        The fitted tree.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the impurity that the tree removes.
    n_features_in_ : int
        The number of columns in the training table.
    feature_names_in_ : ndarray of str
        Their names, if all of them were strings.
    ignored_features_ : list
        The text columns that were left out because their values seldom repeat.
    max_features_ : int
        The number of columns drawn for each split."""


def _documented(cls: type) -> None:
    if cls.__doc__:  # absent under -OO
        cls.__doc__ = cls.__doc__.format(
            parameters=_SHARED_PARAMETERS, attributes=_SHARED_ATTRIBUTES
        )


class _Cart(SingleTree):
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
    categorical_features: Selection

    def _store(self, arguments: dict[str, Any]) -> None:
        del arguments["self"]
        vars(self).update(arguments)

    @property
    def max_features_(self) -> int:
        self._require_fitted()
        return parameters.feature_count(self.max_features, len(self._schema.used))

    def _grow(
        self,
        schema: Schema,
        matrix: Matrix,
        criterion: str,
        y: NDArray[Any],
        width: int,
        weights: NDArray[np.float64] | None,
    ) -> Tree:
        rules = self._stopping_rules(matrix.n_rows, weights)
        max_leaves = parameters.limit("max_leaf_nodes", self.max_leaf_nodes, 2)
        max_features = parameters.feature_count(self.max_features, matrix.n_columns)
        seed = parameters.seed(self.random_state, needed=max_features < matrix.n_columns)
        trends = parameters.trends(self.monotonic_cst, schema)
        if trends is not None and width > (2 if isinstance(self, TreeClassifier) else 1):
            raise ValueError(
                "monotonic_cst cannot be used with several outputs or over two classes"
            )

        targets = Targets(criterion, y, width, weights)
        with Team(count_threads(self.n_jobs, matrix.n_values // _VALUES_PER_THREAD)) as team:
            search = Search(encode(matrix, team), targets, team, max_features, trends)
            arrays = grow(search, targets, rules, max_leaves, seed)
        if matrix.n_columns < len(schema.features):
            arrays["feature"] = np.array([*schema.used, -1], np.int32)[arrays["feature"]]
        return Tree._from_core(arrays, len(schema.features), width)

    def _stopping_rules(self, n_rows: int, weights: NDArray[np.float64] | None) -> dict[str, float]:
        leaf = parameters.row_count("min_samples_leaf", self.min_samples_leaf, 1, n_rows)
        split = parameters.row_count("min_samples_split", self.min_samples_split, 2, n_rows)
        return {
            "max_depth": parameters.limit("max_depth", self.max_depth, 1) or parameters.UNLIMITED,
            "min_samples_leaf": leaf,
            "min_samples_split": max(split, 2 * leaf),
            "min_weight_fraction_leaf": parameters.number(
                "min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0.5
            ),
            "min_impurity_decrease": parameters.number(
                "min_impurity_decrease", self.min_impurity_decrease
            ),
            "total_weight": n_rows if weights is None else float(weights.sum()),
        }


class DecisionTreeClassifier(_Cart, TreeClassifier):
    """A CART classification tree with exact splits, unpruned by default.

    Parameters
    ----------
    criterion : {{"gini", "entropy", "log_loss", "misclassification", "gain_ratio"}}, default="gini"
        What a split must improve. "log_loss" is another name for "entropy".
    {parameters}
    class_weight : dict or "balanced", optional
        A factor on the weights of each class's rows. "balanced" is inverse to the class's count.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes_,)
        The labels, sorted if they can be.
    n_classes_ : int
        How many there are.
    {attributes}

    Examples
    --------
    >>> import fasttree as ft
    >>> X = {{"sky": ["sun", "rain", "sun", "rain"], "wind": [3, 12, None, 5]}}
    >>> model = ft.DecisionTreeClassifier().fit(X, ["play", "stay", "play", "stay"])
    >>> model.predict({{"sky": "sun", "wind": 20}}).tolist()
    ['play']
    """

    class_weight: Mapping[Any, float] | str | None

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
        monotonic_cst: Constraints = None,
        categorical_features: Selection = None,
        n_jobs: int | None = None,
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self._store(dict(locals()))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : array, data frame, sparse matrix, list of rows or dict of columns
            Numbers, booleans, text, categories and times, with or without gaps.
        y : array-like of shape (n_rows,)
            Labels of any type.
        sample_weight : array-like of shape (n_rows,), optional
            A row of weight zero takes no part.

        Returns
        -------
        self
        """
        criteria = "gini", "entropy", "log_loss", "misclassification", "gain_ratio"
        criterion = parameters.choice("criterion", self.criterion, criteria)
        require_same_order(X, y=y, sample_weight=sample_weight)
        schema, matrix = learn_schema(X, self.categorical_features)
        classes, labels = read_labels(y, matrix.n_rows)
        weights = read_weights(sample_weight, matrix.n_rows)
        weights = weigh_classes(self.class_weight, classes, labels, weights)
        tree = self._grow(schema, matrix, criterion, labels, len(classes), weights)
        self._keep(schema, tree, classes)
        return self


class DecisionTreeRegressor(_Cart, TreeRegressor):
    """A CART regression tree with exact splits, unpruned by default.

    Parameters
    ----------
    criterion : {{"squared_error", "poisson", "absolute_error"}}, default="squared_error"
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
        criteria = "squared_error", "poisson", "absolute_error"
        criterion = parameters.choice("criterion", self.criterion, criteria)
        require_same_order(X, y=y, sample_weight=sample_weight)
        schema, matrix = learn_schema(X, self.categorical_features)
        values = read_values(y, matrix.n_rows)
        weights = read_weights(sample_weight, matrix.n_rows)
        if criterion == "poisson":
            require_counts(values, weights)
        tree = self._grow(schema, matrix, criterion, values, values.shape[1], weights)
        self._keep(schema, tree, None)
        return self


_documented(DecisionTreeClassifier)
_documented(DecisionTreeRegressor)
