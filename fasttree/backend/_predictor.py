"""Predict with any trees, from Python or from another package's Cython."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._data.features.feature_types import NUMBER
from .._data.schema import Schema
from .._model.link import rank_quantiles
from .._model.tree_model import Aggregation, TreeModel, are_valid_tree_weights
from .._parameters import check_bool
from .._pickling import pickled_by_name
from .._threads import count_threads
from .._tree.schema_check import check_splits_match_schema
from .._tree.tree import Tree
from .._tree.tree_arrays import TreeArrays
from ._columns import Columns
from ._table import Table


@pickled_by_name
class Predictor(Columns):
    """One tree or many, compiled to predict. Threads may share it, and it can be pickled.

    Parameters
    ----------
    trees : Tree, or iterable of Tree
        They must have the same ``n_features`` and ``n_values``.
    table : Table, optional
        The one whose columns the trees split on. Only their names, kinds and categories are kept.
        Without it, every column holds numbers and is found by its position.
    average : bool, default=True
        Whether to take the mean of the trees' values, rather than their sum.
    votes : array-like of shape (n_trees,), optional
        Positive. Each tree then gives its whole vote to its most probable class, and the mean is
        each class's fraction of all the votes.
    n_jobs : int, optional
        Threads for a call. None and -1 use every core that the process may.

    Examples
    --------
    >>> import fasttree as ft
    >>> table = ft.backend.Table({"age": [1, 2, 8, 9]})
    >>> trees = [table.grow(ft.DecisionTreeRegressor(), y) for y in ([0, 0, 4, 4], [2, 2, 2, 8])]
    >>> ft.backend.Predictor(trees, table).predict({"age": [0, 20]}).tolist()
    [[1.0], [6.0]]
    """

    def __init__(
        self,
        trees: Tree | Iterable[Tree],
        table: Table | None = None,
        *,
        average: bool = True,
        votes: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        tree_list = _read_trees(trees)
        schema = _schema_for(TreeArrays.of(tree_list), table)
        count_threads(n_jobs, 1)
        average, votes = check_bool("average", average), _read_votes(votes, tree_list)
        aggregation: Aggregation = "mean" if average else "sum"
        if votes is not None:
            aggregation = "vote" if average else "vote_sum"
        self._model = TreeModel(schema, tree_list, None, aggregation, votes)
        self.n_jobs = n_jobs

    @classmethod
    def of(cls, model: Any) -> Self:
        """Take the trees of a fitted model, which may then be fitted again or dropped.

        Parameters
        ----------
        model : estimator
            The results are ``predict_proba`` or ``predict`` for trees, forests and bagging, each
            class's fraction of the votes for AdaBoost, and raw scores for gradient boosting.
            Those of several quantiles are sorted, as in ``predict``. An isolation forest's are
            relative path lengths.

        Returns
        -------
        Predictor
        """
        fitted = model._get_model() if hasattr(type(model), "_get_model") else None
        if fitted is None or fitted.aggregation == "median":
            raise TypeError(
                "model must be one of fasttree's that sums or averages its trees; "
                f"got {type(model).__name__}"
            )
        if fitted.schema.has_offset:
            raise ValueError("a Predictor adds no offset, but this model was fitted with one")
        predictor = cls.__new__(cls)
        predictor._model, predictor.n_jobs = fitted, model.n_jobs
        return predictor

    def __getstate__(self) -> dict[str, Any]:
        from .._files.pickles import pack_model

        return pack_model(self._model) | {"n_jobs": self.n_jobs}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from .._files.pickles import unpack_model

        self._model, self.n_jobs = unpack_model(state), state["n_jobs"]

    def __repr__(self) -> str:
        return f"<Predictor: {len(self._model.trees)} trees, {self.n_features} columns>"

    @property
    def trees(self) -> list[Tree]:
        """The trees."""
        return list(self._model.trees)

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Combine the vectors that the trees give each row.

        Parameters
        ----------
        X : table, one row as a dict, or a Table
            The training ``Table`` is not read again.

        Returns
        -------
        ndarray of shape (n_rows, n_values)
        """
        scores = self._model.raw_scores(self._read(X, False), self.n_jobs)
        return self._model.apply_link(scores, self.n_jobs) if self._model.quantiles else scores

    def apply(self, X: Any) -> NDArray[np.intp]:
        """Find the node that each row ends in: a leaf, or a split with no single branch for it.

        Parameters
        ----------
        X : table, one row as a dict, or a Table

        Returns
        -------
        ndarray of shape (n_rows, n_trees)
        """
        return self._model.predict_leaves(self._read(X, False), self.n_jobs)

    def to_array(self, X: Any) -> NDArray[np.float64]:
        """Turn rows into the numbers that the trees compare, as the Cython interface takes them.

        Parameters
        ----------
        X : table, one row as a dict, or a Table

        Returns
        -------
        ndarray of shape (n_rows, n_features)
            C-contiguous, with numbers for categories and times, and NaN for missing values.

        Raises
        ------
        ValueError
            If rounding an integer past 2**53 could send its row the other way.
        """
        from .._core.predict.c_api import matrix_to_doubles

        values, rounded = matrix_to_doubles(self._read(X))
        bounds = TreeArrays.of(self._model.trees).arrays["upper"] if rounded.any() else np.empty(0)
        for column in np.flatnonzero(rounded.any(axis=0)).tolist():
            if np.isin(values[rounded[:, column], column], bounds).any():
                raise ValueError(
                    f"column {self._schema.name(column)!r} holds a value so near a threshold "
                    "that a double cannot tell them apart"
                )
        return values

    def __fasttree_model__(self) -> object:
        """The capsule that ``borrow`` of fasttree_predict.pxd opens."""
        from .._core.predict.c_api import CApiOwner

        if "_c_api" not in vars(self):
            # Of two threads that race here, both must get the owner that is kept alive.
            model, is_sum = self._model, self._model.aggregation == "sum"
            engines = (model.binned, model.bitvectors) if is_sum else (None, None)
            made = CApiOwner(model.compiled, *engines, rank_quantiles(model.quantiles))
            vars(self).setdefault("_c_api", made)
        owner: CApiOwner = vars(self)["_c_api"]
        return owner.capsule()

    @property
    def _schema(self) -> Schema:  # type: ignore[override]
        return self._model.schema

    def _read(self, X: Any, ordered: bool = True) -> Matrix:
        if not isinstance(X, Table):
            return self._model.read(X, "Predictor", ordered)
        return X._to_predict if X._schema is self._schema else self._read(X._given, ordered)


def _read_trees(trees: Any) -> list[Tree]:
    tree_list = list(trees) if isinstance(trees, Iterable) else [trees]
    for tree in tree_list:
        if not isinstance(tree, Tree):
            raise TypeError(
                f"trees must be fasttree.Tree objects; got {type(tree).__name__}. "
                "For a fitted model, use Predictor.of(model)"
            )
    if len({(tree.n_features, tree.n_values) for tree in tree_list}) != 1:
        raise ValueError("trees must be one or more, all with the same n_features and n_values")
    return tree_list


def _schema_for(trees: TreeArrays, table: Any) -> Schema:
    if table is None:
        if (trees.arrays["kind"] == Tree.CATEGORY_SET).any():
            raise ValueError("trees that split on categories need the Table that numbers them")
        return Schema(None, (NUMBER,) * trees.n_features)
    if not isinstance(table, Table):
        raise TypeError(f"table must be a fasttree.backend.Table; got {type(table).__name__}")
    if trees.n_features != table.n_features:
        raise ValueError(
            f"the trees read {trees.n_features} columns, but the table has {table.n_features}"
        )
    check_splits_match_schema(trees, table._schema)
    return table._schema


def _read_votes(votes: Any, trees: list[Tree]) -> NDArray[np.float64] | None:
    if votes is None:
        return None
    if trees[0].n_values == 1:
        raise ValueError("votes are for trees with two classes or more; see with_values")
    numbers = np.array(votes)
    is_valid = numbers.shape == (len(trees),) and numbers.dtype.kind in "iuf"
    numbers = numbers.astype(np.float64) if is_valid else numbers
    if not (is_valid and are_valid_tree_weights(numbers)):
        raise ValueError(f"votes must be a positive number for each of the {len(trees)} trees")
    return numbers
