"""A table that is read and encoded once, for any number of trees."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .._data.schema import infer_schema
from .._data.targets import check_index_alignment
from .._estimators.tree.builder import EncodedData
from .._fit_data import FitData, read_labeled_rows, read_regression_rows
from .._model.shrinkage import shrink_tree
from .._parameters import check_indices, check_non_negative, resolve_seed
from .._threads import count_threads
from .._tree.tree import Tree
from ._columns import Columns

if TYPE_CHECKING:
    from .._core.boosting.binned_data import BinnedData


class Table(Columns):
    """A training table, read once. Each form of it that a tree needs is encoded once, too.

    It borrows the arrays of ``X``, which must not change while it is in use. Threads may share it.

    Parameters
    ----------
    X : array, data frame, sparse matrix, list of rows or dict of columns
        Numbers, booleans, text, categories and times, with or without missing values.
    categorical_features : array-like, optional
        Names, positions or a mask of columns to take as categories whatever they hold.
    n_jobs : int, optional
        Threads for each tree. None and -1 use every core that the process may.

    Examples
    --------
    >>> import fasttree as ft
    >>> table = ft.backend.Table({"sky": ["sun", "rain", "sun", "rain"], "wind": [3, 12, None, 5]})
    >>> table.grow(ft.DecisionTreeRegressor(), [1, 0, 1, 0])
    <Tree: 3 nodes, 2 leaves, depth 1>
    >>> table.categories(0)
    ['rain', 'sun']
    """

    def __init__(
        self, X: Any, *, categorical_features: Any = None, n_jobs: int | None = None
    ) -> None:
        count_threads(n_jobs, 1)
        schema, matrix = infer_schema(X, categorical_features)
        self._schema, self._matrix, self._encoded = (
            schema,
            matrix,
            EncodedData(schema, matrix, n_jobs),
        )
        self._bins: dict[int, BinnedData] = {}
        is_whole = not matrix.sparse and matrix.n_columns == len(schema.features)
        self._given, self._to_predict = X, matrix if is_whole else schema.read(X, "Table")

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return self._matrix.n_rows

    def __repr__(self) -> str:
        return f"<Table: {self.n_rows} rows, {self.n_features} columns>"

    def __reduce__(self) -> Any:
        raise TypeError("a Table cannot be pickled or copied; make another from the same X")

    def grow(
        self,
        estimator: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        features: Any = None,
    ) -> Tree:
        """Grow the tree that ``estimator.fit(X, y, sample_weight)`` would.

        Parameters
        ----------
        estimator : DecisionTreeClassifier, DecisionTreeRegressor, or another single tree
            It gives the parameters, ``random_state`` among them, and is not changed.
        y : array-like of shape (n_rows,) or (n_rows, n_outputs)
            Labels or regression targets. A node has a probability for each label, in sorted order.
        sample_weight : array-like of shape (n_rows,), optional
            A row of weight zero is ignored, so counts of draws make a sample.
        features : array-like of int, optional
            The positions of the only columns that the tree may split on.

        Returns
        -------
        Tree
        """
        data = self._read_fit_data(estimator, y, sample_weight)
        given = estimator.shrinkage  # as in an ensemble, a tree's default is no shrinkage
        is_default = isinstance(given, str) and given == estimator._defaults()["shrinkage"]
        strength = 0.0 if is_default else check_non_negative("shrinkage", given)
        columns = self._among_used(features)
        spec = estimator._make_spec(
            data, self._matrix.n_columns if columns is None else len(columns)
        )
        seed = resolve_seed(getattr(estimator, "random_state", None), spec.needs_seed)
        with self._encoded.builder(spec, data.rows, spec.sequential_layout(data.rows)) as builder:
            tree = builder.grow(data.rows, seed, columns).tree
        return shrink_tree(tree, strength) if strength else tree

    def grow_from_gradients(
        self,
        gradients: Any,
        hessians: Any = None,
        sample_weight: Any = None,
        *,
        learning_rate: float = 1.0,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: float = 20,
        l1_regularization: float = 0.0,
        l2_regularization: float = 0.0,
        min_split_gain: float = 0.0,
        subsample: float = 1.0,
        max_features: float | str | None = None,
        max_bins: int = 255,
        monotonic_cst: Any = None,
        random_state: Any = None,
    ) -> Tree:
        """Grow the tree that takes a Newton step on a loss, as gradient boosting does.

        Parameters
        ----------
        gradients : array-like of shape (n_rows,)
            Of each row's loss with respect to its score.
        hessians : array-like of shape (n_rows,), optional
            The second derivatives, none negative; 1 by default.
        sample_weight : array-like of shape (n_rows,), optional
            Multiplies both. A row of weight zero is ignored.
        learning_rate : float, default=1.0
            A leaf holds ``-learning_rate * G / (H + l2_regularization)``, with G and H the
            weighted sums over its rows.
        max_leaf_nodes, max_depth, min_samples_leaf, max_bins, monotonic_cst
            The limits, as `GradientBoostingRegressor` has them.
        l1_regularization, l2_regularization, min_split_gain
            The penalties, in the units of G, of H and of G² / H.
        subsample, max_features, random_state
            The fraction of rows drawn for the tree, the columns drawn for a split, and their seed.

        Returns
        -------
        Tree

        Examples
        --------
        >>> import fasttree as ft
        >>> table = ft.backend.Table([[1], [2], [8], [9]])
        >>> tree = table.grow_from_gradients([3, 1, -4, -4], min_samples_leaf=2)
        >>> tree.value.round(6).tolist()
        [[1.0], [-2.0], [4.0]]
        """
        options = {name: value for name, value in locals().items() if name != "self"}
        from ._gradients import Round  # so that only a program that boosts loads its kernels

        given = {name: options.pop(name) for name in ("gradients", "hessians", "sample_weight")}
        check_index_alignment(self._given, **given)
        this_round = Round(self._schema, self._matrix, given, options)
        with self._encoded.pool() as pool:
            if (n_bins := this_round.params.max_bins) not in self._bins:
                self._bins[n_bins] = this_round.make_bins(pool)
            return this_round.grow(self._bins[n_bins], pool)

    def _read_fit_data(self, estimator: Any, y: Any, sample_weight: Any) -> FitData:
        if not hasattr(type(estimator), "_make_spec"):
            raise TypeError(
                "estimator must be one of fasttree's single trees, such as "
                f"DecisionTreeRegressor(max_depth=3); got {estimator!r}"
            )
        if estimator.categorical_features is not None:
            raise ValueError("give categorical_features to the Table, not to the estimator")
        check_index_alignment(self._given, y=y, sample_weight=sample_weight)
        if estimator._estimator_type == "regressor":
            return FitData(self._schema, read_regression_rows(self._matrix, y, sample_weight))
        classes, rows = read_labeled_rows(self._matrix, y, sample_weight, estimator.class_weight)
        return FitData(self._schema, rows, classes, y)

    def _among_used(self, features: Any) -> NDArray[np.intp] | None:
        if features is None:
            return None
        wanted = check_indices("features", features, self.n_features)
        columns = np.flatnonzero(np.isin(self._schema.used_columns, wanted))
        if not len(columns):
            raise ValueError("features must include a column that a tree can learn from")
        return columns
