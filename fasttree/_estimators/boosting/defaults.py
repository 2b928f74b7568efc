"""What "auto" means in gradient boosting. Each rule reads only the dimensions and the loss."""

import math
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from .objectives import Loss

_MOST_PLAIN_CATEGORIES, _MOST_BINNED_CATEGORIES = 32, 254
_MOST_PAIRED_COLUMNS, _MOST_PAIRED_OUTPUTS = 9, 4
_MIN_TIED_SHARE = 0.15


@dataclass(frozen=True, slots=True)
class Defaults:
    """As they stand here, those of plain boosting for a given number of rounds."""

    n_estimators: int = 100
    learning_rate: float = 0.1
    rounds_to_double: float = math.inf  # the rate rises by its first value in this many
    max_leaf_nodes: int = 31
    min_samples_leaf: int = 20
    subsample: float = 1.0
    max_features: float = 1.0
    max_thresholds: int | None = None
    n_iter_no_change: int = 40
    n_models: int = 1


def for_given_rounds(n_rows: int) -> Defaults:
    """The other libraries' customary values, but for a table of very few rows."""
    return Defaults(min_samples_leaf=min(max(n_rows // 10, 1), 20))


def for_automatic_rounds(n_rows: int, loss: Loss, rate_is_given: bool) -> Defaults:
    """Many small, varied steps. docs/boosting.md gives the reason for each."""
    n_scores = n_rows * len(loss.bases)
    tail = min(loss.parameter, 1 - loss.parameter) if loss.family == "pinball" else 1
    telling = 1 - math.tanh(loss.bases[0] / 2) ** 2 if loss.family == "logistic" else 1  # 4p(1 - p)
    chosen = Defaults(
        n_estimators=600,
        learning_rate=0.05,
        rounds_to_double=250,
        max_leaf_nodes=min(2 + int(math.sqrt(n_rows * telling)) // 5, 64),
        min_samples_leaf=min(max(n_rows // 20, 1), round(5 / tail)),
        subsample=0.9,
        max_features=0.5,
        max_thresholds=16,
        n_models=10 if n_rows < 1000 else 4 if n_scores < 100_000 else 2 if n_scores < 1e6 else 1,
    )
    if loss.tied_share >= _MIN_TIED_SHARE:
        # A leaf that mixes in tied rows moves them off their value, and a quantile's steps seldom
        # bring them back. So splits have to be exact rather than varied.
        chosen = replace(chosen, subsample=1.0, max_features=1.0, max_thresholds=None)
    if rate_is_given:
        return replace(chosen, n_estimators=10_000, rounds_to_double=math.inf)
    return chosen


def groups_of_categories(
    n_categories: NDArray[np.int32], thorough: bool, n_outputs: int
) -> list[tuple[int, ...]]:
    """The columns, alone and in pairs, that get target statistics."""
    most = _MOST_PLAIN_CATEGORIES if thorough else _MOST_BINNED_CATEGORIES
    largest_first = np.argsort(-n_categories, kind="stable")
    many: list[int] = largest_first[: np.count_nonzero(n_categories > most)].tolist()
    n_paired = _MOST_PAIRED_COLUMNS if thorough and n_outputs <= _MOST_PAIRED_OUTPUTS else 0
    return [*combinations(many, 1), *combinations(many[:n_paired], 2)]
