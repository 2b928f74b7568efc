"""Read and check what a ranking is judged by: relevance, queries and their weights."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.metrics.dcg import exponential_gains
from .targets import read_regression_target
from .validation.scheme import read_groups
from .weights import read_weights

GAINS = "exponential", "linear"
_MAX_EXPONENTIAL_RELEVANCE = 31  # anything higher is a count or an amount, and not a grade


class RankingRows(NamedTuple):
    """Each is by row. The rows of a query that have a weight all have the same one."""

    relevance: NDArray[np.float64]
    queries: NDArray[np.int32]  # numbered from 0
    weights: NDArray[np.float64] | None


def read_ranking_rows(y: Any, groups: Any, sample_weight: Any, n_rows: int) -> RankingRows:
    """The rows may be in any order."""
    relevance = read_regression_target(y, n_rows)
    if relevance.shape[1] > 1:
        raise ValueError(f"y has {relevance.shape[1]} columns, but a row has one relevance")
    if relevance.min() < 0:
        raise ValueError(f"y is negative at row {relevance.argmin()}; relevance starts at 0")
    if (queries := _read_queries(groups, n_rows)) is None:
        raise ValueError("ranking needs groups: the id of each row's query")
    if (weights := read_weights(sample_weight, n_rows)) is not None:
        differs = (weights != max_by_query(weights, queries)[queries]) & (weights > 0)
        if differs.any():
            raise ValueError(
                f"sample_weight differs within the query of row {differs.argmax()}. It weighs "
                "whole queries, so give a query's rows the same weight, or 0 to leave one out"
            )
    return RankingRows(relevance[:, 0], queries, weights)


def _read_queries(groups: Any, n_rows: int) -> NDArray[np.int32] | None:
    if isinstance(groups, list | tuple | np.ndarray) and len(groups) < n_rows:
        sizes = np.asarray(groups)
        if sizes.dtype.kind in "iu" and sizes.sum() == n_rows:
            raise ValueError(
                "groups holds the sizes of the queries, but needs an id for each row; pass "
                "np.repeat(np.arange(len(sizes)), sizes)"
            )
    return read_groups(groups, n_rows)


def check_gains(relevance: NDArray[np.float64], gain: str, label: str = "y") -> None:
    """Refuse an unknown kind of gain, or relevance that it does not suit."""
    if not (isinstance(gain, str) and gain in GAINS):
        raise ValueError(f"gain must be 'exponential' or 'linear'; got {gain!r}")
    if gain == "exponential" and relevance.max() > _MAX_EXPONENTIAL_RELEVANCE:
        raise ValueError(
            f"{label} is {relevance.max():g} at row {relevance.argmax()}, but gain='exponential' "
            f"takes grades of up to {_MAX_EXPONENTIAL_RELEVANCE}. Pass gain='linear'"
        )


def compute_gains(relevance: NDArray[np.float64], gain: str) -> NDArray[np.float64]:
    """What a row adds to the DCG at the first rank."""
    return relevance if gain == "linear" else exponential_gains(relevance)


def max_by_query(values: NDArray[np.float64], queries: NDArray[np.int32]) -> NDArray[np.float64]:
    """Each query's highest value that is not NaN; minus infinity if it has none."""
    highest = np.full(queries.max() + 1, -np.inf)
    np.fmax.at(highest, queries, values)
    return highest
