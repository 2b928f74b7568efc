"""Ranking metrics. Rows with tied scores count as the mean over all their orders."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.metrics.dcg import rank_discounts
from .._data.factorize import argsort_codes, factorize_values, find_run_ends
from .._data.queries import check_gains, compute_gains, max_by_query, read_ranking_rows
from .._data.targets import check_index_alignment
from ._inputs import Codes, Floats, Weights, check_rows, read_scores, weighted_mean

Indices: TypeAlias = NDArray[np.int64]

DEFAULT_CUTOFF = 10


class _Ranking(NamedTuple):
    """The rows in order of query, and then of descending score. The arrays are by position."""

    rows: Indices
    queries: Codes
    ranks: Indices  # from 0 in each query
    runs: Indices  # the number of each run of tied rows
    run_starts: Indices  # the first position of that run
    run_sizes: Indices

    @classmethod
    def of(cls, scores: Floats, queries: Codes) -> Self:
        score_ranks = factorize_values(-scores)[1]
        rows = argsort_codes(score_ranks)
        rows = rows[argsort_codes(queries[rows])]
        queries, sizes = queries[rows], np.bincount(queries)
        ranks = np.arange(len(rows)) - (np.cumsum(sizes) - sizes)[queries]
        ends = find_run_ends(queries.astype(np.int64) << 32 | score_ranks[rows])
        sizes = np.diff(ends, prepend=0)
        runs = np.repeat(np.arange(len(ends)), sizes)
        return cls(rows, queries, ranks, runs, (ends - sizes)[runs], sizes[runs])

    def sum_runs(self, values: NDArray[Any]) -> Floats:
        """By position, the total of the values of its run. The values are by row."""
        return np.bincount(self.runs, values[self.rows])[self.runs].astype(float, copy=False)

    def sum_queries(self, values: Floats, k: int | None) -> Floats:
        """By query, the total of the values of its first ``k`` positions."""
        counted = values if k is None else values * (self.ranks < k)
        return np.bincount(self.queries, counted).astype(float, copy=False)

    def dcg(self, gains: Floats, k: int | None) -> Floats:
        """By query."""
        discounts = rank_discounts(self.ranks.max() + 1)[self.ranks]
        return self.sum_queries(self.sum_runs(gains) / self.run_sizes * discounts, k)


@dataclass(frozen=True, eq=False)
class RankingMetrics:
    """Each array is by row, and no weight is 0. Queries with no relevant row are left out."""

    relevance: Floats
    scores: Floats
    queries: Codes
    weights: Weights

    @classmethod
    def read(cls, y: Any, scores: Any, groups: Any, sample_weight: Any) -> Self:
        """Check a user's input."""
        n_rows = check_rows(y, sample_weight, scores=scores)[0]
        check_index_alignment(None, y=y, groups=groups)
        relevance, queries, weights = read_ranking_rows(y, groups, sample_weight, n_rows)
        values = read_scores(scores, "scores", n_rows)
        if weights is None:
            return cls(relevance, values, queries, None)
        rows = weights > 0
        return cls(relevance[rows], values[rows], queries[rows], weights[rows])

    def ndcg(self, k: int | None = DEFAULT_CUTOFF, gain: str = "exponential") -> float:
        """See `ndcg`."""
        check_gains(self.relevance, gain)
        k, gains = _check_cutoff(k), compute_gains(self.relevance, gain)
        return self._average(
            self._ranking.dcg(gains, k), _Ranking.of(gains, self.queries).dcg(gains, k)
        )

    def mean_average_precision(self, k: int | None = None) -> float:
        """See `mean_average_precision`."""
        k, ranking = _check_cutoff(k), self._ranking
        n_in_run, n_above, offsets = self._count_relevant()
        # If a position holds a relevant row, so many of the earlier ones of its run do, on average.
        n_tied_above = offsets * (n_in_run - 1) / np.maximum(ranking.run_sizes - 1, 1)
        precisions = (n_above + n_tied_above + 1) / (ranking.ranks + 1)
        totals = ranking.sum_queries(n_in_run / ranking.run_sizes * precisions, k)
        return self._average(totals, np.minimum(self.n_relevant, k or np.inf))

    def mean_reciprocal_rank(self, k: int | None = None) -> float:
        """See `mean_reciprocal_rank`."""
        k, ranking = _check_cutoff(k), self._ranking
        n_in_run, n_above, offsets = self._count_relevant()
        n_left = ranking.run_sizes - offsets
        # The chance that a position holds a relevant row, if no earlier one does.
        chances = np.where((n_above == 0) & (n_in_run <= n_left), n_in_run / n_left, 0)
        log_misses = np.log1p(-chances * (chances < 1))
        all_missed = np.cumsum(log_misses) - log_misses
        is_first = chances * np.exp(np.minimum(all_missed - all_missed[ranking.run_starts], 0))
        totals = ranking.sum_queries(is_first / (ranking.ranks + 1), k)
        return self._average(totals, np.minimum(self.n_relevant, 1))

    @cached_property
    def n_relevant(self) -> Floats:
        """The number of relevant rows, by query."""
        return np.bincount(self.queries, self.relevance > 0).astype(float, copy=False)

    @cached_property
    def _ranking(self) -> _Ranking:
        return _Ranking.of(self.scores, self.queries)

    def _count_relevant(self) -> tuple[Floats, Indices, Indices]:
        """By position: the relevant rows in its run and above its run, and its index in the run."""
        ranking, is_relevant = self._ranking, self.relevance > 0
        before, positions = (
            np.append(0, np.cumsum(is_relevant[ranking.rows])),
            np.arange(len(is_relevant)),
        )
        n_above = before[ranking.run_starts] - before[positions - ranking.ranks]
        return ranking.sum_runs(is_relevant), n_above, positions - ranking.run_starts

    def _average(self, totals: Floats, ideals: Floats) -> float:
        if not (counts := ideals > 0).any():
            return np.nan
        weights = None if self.weights is None else max_by_query(self.weights, self.queries)[counts]
        return float(weighted_mean(totals[counts] / ideals[counts], weights))


def _check_cutoff(k: Any) -> int | None:
    if k is not None and (isinstance(k, bool) or not isinstance(k, Integral) or int(k) < 1):
        raise ValueError(f"k must be a positive integer or None; got {k!r}")
    return None if k is None else min(int(k), 2**31)


def ndcg(
    y: Any,
    scores: Any,
    *,
    groups: Any,
    k: int | None = DEFAULT_CUTOFF,
    gain: str = "exponential",
    sample_weight: Any = None,
) -> float:
    """Measure the normalized discounted cumulative gain, averaged over the queries.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        Each row's relevance, from 0. A query with no relevant row is left out.
    scores : array-like of shape (n_rows,)
        The highest is ranked first. Ties count as the mean over all their orders.
    groups : array-like of shape (n_rows,)
        The id of each row's query, in any order.
    k : int or None, default=10
        How many ranks count; None for all.
    gain : {"exponential", "linear"}, default="exponential"
        ``2 ** y - 1``, as in LightGBM and XGBoost, or ``y``, as in scikit-learn.
    sample_weight : array-like of shape (n_rows,), optional
        The weight of each row's query, or 0 to leave the row out.

    Returns
    -------
    float
        From 0 to 1; NaN if no row is relevant.

    Examples
    --------
    >>> round(ndcg([1, 0, 0, 1], [0.9, 0.1, 0.8, 0.2], groups=["a", "a", "b", "b"]), 3)
    0.815
    """
    return RankingMetrics.read(y, scores, groups, sample_weight).ndcg(k, gain)


def mean_average_precision(
    y: Any, scores: Any, *, groups: Any, k: int | None = None, sample_weight: Any = None
) -> float:
    """Measure the mean precision at a query's relevant rows, averaged over the queries.

    Parameters
    ----------
    y, scores, groups, sample_weight
        As for `ndcg`. A row is relevant if ``y`` is above 0.
    k : int, optional
        How many ranks count. The precisions are divided by the number of relevant rows, or by
        ``k`` if that is less.

    Returns
    -------
    float
        From 0 to 1; NaN if no row is relevant.

    Examples
    --------
    >>> mean_average_precision([1, 0, 0, 1], [4, 3, 2, 1], groups=[7, 7, 7, 7])
    0.75
    """
    return RankingMetrics.read(y, scores, groups, sample_weight).mean_average_precision(k)


def mean_reciprocal_rank(
    y: Any, scores: Any, *, groups: Any, k: int | None = None, sample_weight: Any = None
) -> float:
    """Measure 1 over the rank of a query's first relevant row, averaged over the queries.

    Parameters
    ----------
    y, scores, groups, sample_weight
        As for `ndcg`. A row is relevant if ``y`` is above 0.
    k : int, optional
        A query scores 0 if that rank is beyond this.

    Returns
    -------
    float
        From 0 to 1; NaN if no row is relevant.

    Examples
    --------
    >>> mean_reciprocal_rank([0, 1, 0, 1], [4, 3, 2, 1], groups=[7, 7, 7, 7])
    0.5
    """
    return RankingMetrics.read(y, scores, groups, sample_weight).mean_reciprocal_rank(k)
