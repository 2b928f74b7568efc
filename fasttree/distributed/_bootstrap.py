"""Draw a forest's samples on the partitions: each row a Poisson number of times."""

from dataclasses import dataclass
from functools import partial
from operator import add
from typing import Any

import numpy as np

from .._core.data.row_sampling import poisson_counts_by_key
from .._estimators.boosting.objectives import Floats
from .._estimators.ensemble.sampling import split_weights
from ._encoding import Kept, Totals
from ._engines import Partitions

_MAX_MEAN_DRAWS = 100  # of one row; a heavier one weighs more in each draw


@dataclass(frozen=True)
class Bootstrap:
    """As a `RandomSample`, it draws by weight if the weights differ."""

    draws_per_row: float  # of a row of the mean weight
    mean_weight: float | None = None  # None to draw evenly

    def weights(self, seed: int, part: Kept) -> Floats:
        """Of the rows in one tree."""
        if self.mean_weight is None:
            return part.weights * poisson_counts_by_key(part.keys, self.draws_per_row, seed)
        rates, factors = split_weights(part.weights, self.mean_weight)
        means = rates * self.draws_per_row
        capped = np.minimum(means, _MAX_MEAN_DRAWS)
        counts = poisson_counts_by_key(part.keys, capped, seed)
        weights: Floats = counts * factors * (means / capped) * self.mean_weight
        return weights


def plan_bootstrap(parts: Partitions[Any], totals: Totals, n_draws: int) -> Bootstrap:
    """For samples of ``n_draws`` rows on average."""
    if totals.lightest == totals.heaviest:
        return Bootstrap(n_draws / totals.n_rows)
    mean = totals.weight / totals.n_rows
    return Bootstrap(n_draws / parts.reduce(partial(_sum_rates, mean), add), mean)


def _sum_rates(mean_weight: float, part: Kept) -> float:
    return float(split_weights(part.weights, mean_weight)[0].sum())
