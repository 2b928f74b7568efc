"""Poisson bootstrap: each partition draws each of its rows a Poisson number of times."""

from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any

import numpy as np

from .._core.data.row_sampling import poisson_counts_by_key
from .._estimators.boosting.heavy_weights import Floats
from .._estimators.ensemble.sampling import split_weights
from ._encoding import RowPartition, TargetTotals
from ._engines import Partitions

_MAX_MEAN_DRAWS = 100  # of one row; a heavier one weighs more in each draw


@dataclass(frozen=True)
class PoissonBootstrap:
    """Draws rows in proportion to their weights, as a forest on one machine does."""

    draws_per_row: float  # of a row of the mean weight
    mean_weight: float | None = None  # None to draw evenly

    def weights(self, seed: int, part: RowPartition) -> Floats:
        """The rows' weights in one tree."""
        if self.mean_weight is None:
            return part.weights * poisson_counts_by_key(part.keys, self.draws_per_row, seed)
        rates, factors = split_weights(part.weights, self.mean_weight)
        means = rates * self.draws_per_row
        capped = np.minimum(means, _MAX_MEAN_DRAWS)
        counts = poisson_counts_by_key(part.keys, capped, seed)
        weights: Floats = counts * factors * (means / capped) * self.mean_weight
        return weights


def plan_bootstrap(parts: Partitions[Any], totals: TargetTotals, n_draws: int) -> PoissonBootstrap:
    """Plan samples of ``n_draws`` rows on average."""
    if totals.min_weight == totals.max_weight:
        return PoissonBootstrap(n_draws / totals.n_rows)
    mean = totals.weight / totals.n_rows
    return PoissonBootstrap(n_draws / parts.reduce(partial(_sum_rates, mean), add), mean)


def _sum_rates(mean_weight: float, part: RowPartition) -> float:
    return float(split_weights(part.weights, mean_weight)[0].sum())
