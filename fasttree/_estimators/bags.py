"""Which rows each tree of an ensemble is given."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._core.bootstrap import count_draws
from .._core.journey import find_values
from .._core.matrix import Matrix
from .._core.router import Router
from .training import Rows


@dataclass(frozen=True, slots=True)
class Bag:
    """A bootstrap sample, drawn evenly from the rows of positive weight."""

    seed: int
    n_draws: int
    n_eligible: int

    def counts(self, rows: Rows) -> NDArray[np.float64]:
        """How often each row is drawn."""
        drawn = count_draws(self.n_eligible, self.n_draws, self.seed)
        if self.n_eligible == len(rows.y):
            return drawn
        counts = np.zeros(len(rows.y))
        counts[rows.taking_part] = drawn
        return counts

    def draw(self, rows: Rows, balanced: bool) -> Rows:
        """The rows, weighted by those counts and, if ``balanced``, inversely to their classes'."""
        weights = self.counts(rows)
        if balanced:
            sizes = np.bincount(rows.y, weights)
            weights *= (self.n_draws / np.count_nonzero(sizes) / np.maximum(sizes, 1))[rows.y]
        if rows.weights is not None:  # a very heavy row that is drawn twice must not overflow
            weights *= rows.weights if rows.total_weight < 1e290 else rows.weights / 2**64
        return replace(rows, weights=weights)


def out_of_bag_means(
    router: Router, matrix: Matrix, rows: Rows, bags: Sequence[Bag], n_threads: int
) -> NDArray[np.float64]:
    """Each row's mean prediction from the trees that did not draw it; NaN if all did."""
    in_bag = np.empty((len(bags), (len(rows.y) + 7) // 8), np.uint8)
    n_judges = np.zeros(len(rows.y))
    for bits, bag in zip(in_bag, bags, strict=True):
        drawn = bag.counts(rows) > 0
        bits[:] = np.packbits(drawn, bitorder="little")
        n_judges += ~drawn
    sums = find_values(router, matrix, n_threads, in_bag)
    sums /= np.where(n_judges, n_judges, np.nan)[:, None]
    return sums
