"""Link functions, which turn raw scores into predictions."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._threads import count_threads

Link: TypeAlias = Literal[
    "identity", "exp", "softmax", "logistic", "sort", "softplus", "signed_square", "isolation"
]

_SCORES_PER_THREAD = 1 << 15


def apply_link(
    link: Link, scores: NDArray[np.float64], n_jobs: int | None, quantiles: Sequence[float] = ()
) -> NDArray[np.float64]:
    """For scores by row. The softmax takes a single score as the log-odds of two classes.

    "sort" puts each row's scores in the order of the ``quantiles``, so that they do not cross.
    "isolation" turns a relative path length into an isolation forest's score.
    """
    if link == "softmax":
        n_tasks = scores.size // _SCORES_PER_THREAD
        return _load_softmax()(scores, count_threads(n_jobs, n_tasks) if n_tasks else 1)
    if link == "sort":
        return np.sort(scores, axis=1).take(rank_quantiles(quantiles), axis=1)
    if link == "isolation":
        return -np.exp2(-scores)
    if link == "logistic":  # each score is the log-odds of a label
        pairs = apply_link("softmax", np.ascontiguousarray(scores).reshape(-1, 1), n_jobs)
        return pairs[:, 1].reshape(scores.shape)
    if link == "softplus":
        return np.logaddexp(0, scores)
    if link == "signed_square":
        return scores * np.abs(scores)
    return np.exp(scores) if link == "exp" else scores


def rank_quantiles(quantiles: Sequence[float]) -> list[int]:
    """The place of each in ascending order."""
    ranks: list[int] = np.argsort(quantiles).argsort().tolist()
    return ranks


@cache
def _load_softmax() -> Callable[[NDArray[np.float64], int], NDArray[np.float64]]:
    """So that only a program that uses boosting loads its kernels."""
    from .._core.boosting.softmax import probabilities

    return probabilities


def vote_scale(n_classes: int) -> float:
    """The factor on fractions of the votes that makes their softmax SAMME's probabilities."""
    return n_classes / max(n_classes - 1, 1) ** 2


def vote_slope_and_offset(n_classes: int) -> tuple[float, float]:
    """SAMME's score is slope * fraction of the votes - offset; of two classes, the second's."""
    n_others = max(n_classes - 1, 1)
    return (4, 2) if n_classes == 2 else (n_classes / n_others, 1 / n_others)
