"""Learning to rank with gradient boosting."""

from collections.abc import Collection, Sequence
from typing import Any, Self

import numpy as np

from ..._core.data.matrix import Matrix
from ..._data.queries import GAINS, max_by_query, read_ranking_rows
from ..._data.targets import check_index_alignment
from ..._fit_data import Dataset, FitData
from ..._parameters import check_choice, check_integer
from ...metrics import ndcg
from ..docstrings import documented
from ..tree.cart import Constraints
from .callbacks import Callback
from .estimators import ATTRIBUTES
from .interactions import Interactions
from .lambdarank import Lambdarank
from .listwise import LISTWISE_PARAMETERS, BaseListwiseBoosting
from .validation_sets import split_validation_sets

_MAX_CUTOFF = 1000  # a round's time is in proportion to it


@documented(parameters=LISTWISE_PARAMETERS, attributes=ATTRIBUTES)
class GradientBoostingRanker(BaseListwiseBoosting):
    """A sum of trees whose scores put the most relevant rows of each query first (LambdaMART).

    Parameters
    ----------
    k : int, default=10
        The number of ranks that matter, up to 1,000. The loss is 1 - NDCG@k.
    gain : {"exponential", "linear"}, default="exponential"
        What a row is worth in NDCG: ``2 ** y - 1``, or ``y``.
    scoring : str or None, default="loss"
        What to stop on: the loss, "ndcg", "mean_average_precision" or "mean_reciprocal_rank".
    {parameters}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> import numpy as np
    >>> import fasttree as ft
    >>> X, queries = {"match": ["title", "body", "none"] * 20}, np.arange(60) // 3
    >>> model = ft.GradientBoostingRanker().fit(X, [2, 1, 0] * 20, groups=queries)
    >>> np.argsort(-model.predict({"match": ["none", "title", "body"]})).tolist()
    [1, 2, 0]
    """

    k: int
    gain: str

    _listwise_task = "ranking"

    def __init__(
        self,
        *,
        k: int = 10,
        gain: str = "exponential",
        n_estimators: int | str = "auto",
        learning_rate: float | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: float | str = "auto",
        l1_regularization: float = 0.0,
        l2_regularization: float = 1.0,
        min_split_gain: float = 0.0,
        subsample: float | str = "auto",
        max_features: float | str | None = "auto",
        max_thresholds: int | str | None = "auto",
        max_bins: int = 255,
        monotonic_cst: Constraints = None,
        interaction_cst: Interactions = None,
        generate_features: bool | str = "auto",
        target_statistics: bool | str = "auto",
        min_samples_statistic: int = 3,
        early_stopping: bool | str = "auto",
        scoring: str | None = "loss",
        validation: Any = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | str | None = "auto",
        tol: float = 0.0,
        callbacks: Sequence[Callback] | None = None,
        warm_start: bool = False,
        verbose: int = 0,
        random_state: "int | np.random.RandomState | None" = None,
        categorical_features: Collection[Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._store(dict(locals()))

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        offset: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        groups_val: Any = None,
        sample_weight_val: Any = None,
        offset_val: Any = None,
    ) -> Self:
        """Grow the trees, one round after another.

        Parameters
        ----------
        X : array, data frame, sparse matrix, list of rows or dict of columns
            Numbers, booleans, text, categories and times, with or without missing values.
        y : array-like of shape (n_rows,)
            Each row's relevance, from 0. A query whose rows all have the same one is ignored.
        sample_weight : array-like of shape (n_rows,), optional
            The weight of each row's query, or 0 to ignore the row.
        groups : array-like of shape (n_rows,)
            The id of each row's query, in any order. It is required.
        offset : array-like of shape (n_rows,) or str, optional
            Added to the score, such as that of an earlier ranker. A name is that of a column of
            ``X``, which is then not a feature and is read again at prediction.
        X_val, y_val, groups_val, sample_weight_val, offset_val : optional
            Queries to evaluate each round on, and so to stop on. Nothing is fitted to them. Lists
            give several sets, of which the first decides when to stop.

        Returns
        -------
        self
        """
        given = {"sample_weight_val": sample_weight_val, "offset_val": offset_val}
        sets = split_validation_sets(X_val, y_val, **given, groups_val=groups_val)
        return self._read_and_fit(X, y, sample_weight, groups, offset, sets)

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, groups: Any = None, offset: Any = None
    ) -> float:
        """Measure NDCG, with this model's ``k`` and ``gain``.

        Parameters
        ----------
        X, y, sample_weight, groups
            As in ``fit``.
        offset : number, array-like or str, optional
            As in ``predict``.

        Returns
        -------
        float
            The mean over the queries that have a relevant row.
        """
        check_index_alignment(X, y=y, sample_weight=sample_weight, groups=groups)
        scores = self.predict(X, offset=offset)
        return ndcg(y, scores, groups=groups, k=self.k, gain=self.gain, sample_weight=sample_weight)

    def _make_objective(self, rows: Dataset, n_classes: int) -> Lambdarank:
        k = check_integer("k", self.k, 1, _MAX_CUTOFF)
        return Lambdarank(k, check_choice("gain", self.gain, GAINS))

    def _read_targets(self, matrix: Matrix, y: Any, sample_weight: Any, groups: Any) -> Dataset:
        """A query that has no pair to order gets no weight, so that it changes nothing."""
        relevance, queries, weights = read_ranking_rows(y, groups, sample_weight, matrix.n_rows)
        known = relevance if weights is None else np.where(weights > 0, relevance, np.nan)
        has_pairs = (max_by_query(known, queries) > -max_by_query(-known, queries))[queries]
        if not has_pairs.any():
            raise ValueError(
                "no query has two rows of different relevance, so there is nothing to rank. "
                "groups must be the same in all the rows of a query"
            )
        if not has_pairs.all():
            weights = np.where(has_pairs, 1.0 if weights is None else weights, 0.0)
        return Dataset(matrix, relevance[:, None], 1, weights, queries)

    def _read_validation_set(
        self, data: FitData, matrix: Matrix, y: Any, weight: Any, groups: Any = None
    ) -> Dataset:
        if groups is None:
            raise ValueError("X_val needs groups_val: the id of each row's query")
        relevance, queries, weights = read_ranking_rows(y, groups, weight, matrix.n_rows)
        if not (relevance if weights is None else relevance[weights > 0]).any():
            raise ValueError("y_val has no relevant row, so its NDCG is undefined")
        return Dataset(matrix, relevance[:, None], 1, weights, queries)
