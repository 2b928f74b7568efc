"""Which rows each tree of an ensemble is given."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._core.bootstrap import choose_rows, count_draws, count_weighted_draws
from .training import Rows

_MIN_RATE = 0.1  # without a floor, a few very heavy rows would be the whole of every sample
_ROWS_PER_SET_ASIDE = 10


@dataclass(frozen=True, slots=True)
class Bag:
    """A sample of the rows of positive weight, or of the columns."""

    seed: int
    n_draws: int
    n_eligible: int
    replaces: bool = True
    source: int = 0  # the `checksum` of the rows that it was drawn from
    by_weight: bool = False  # otherwise it is drawn evenly

    def draws(self) -> NDArray[np.float64]:
        """How often each of those is drawn, if they are drawn evenly."""
        draw = count_draws if self.replaces else choose_rows
        return draw(self.n_eligible, self.n_draws, self.seed)

    def counts(self, rows: Rows) -> NDArray[np.float64]:
        """How often each row is drawn."""
        return self._counts_and_factors(rows)[0]

    def draw(self, rows: Rows, balanced: bool) -> Rows:
        """The rows, weighted by those counts and, if ``balanced``, inversely to their classes'."""
        weights, factors = self._counts_and_factors(rows)
        if balanced:
            sizes = np.bincount(rows.y, weights)
            weights *= (self.n_draws / np.count_nonzero(sizes) / np.maximum(sizes, 1))[rows.y]
        if factors is not None:  # a very heavy row that is drawn twice must not overflow
            factors = factors * (weights > 0)
            weights *= factors if factors.max() < 1e280 else factors / 2**64
        return replace(rows, weights=weights)

    def unseen(self, rows: Rows) -> NDArray[np.intp]:
        """Rows that were not drawn, among which heavy rows are as common as in the table."""
        is_unseen = self._set_aside() if self.by_weight else self.draws() == 0
        found: NDArray[np.intp] = np.flatnonzero(rows.taking_part)[is_unseen]
        return found

    def _counts_and_factors(
        self, rows: Rows
    ) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]:
        """How often each row is drawn, and the weight of one draw of it."""
        if not self.by_weight:
            return self._for_all_rows(self.draws(), rows), rows.weights
        assert rows.weights is not None
        weights = rows.weights if self.n_eligible == len(rows.y) else rows.weights[rows.taking_part]
        mean = weights.mean()
        rates, factors = split_weights(weights, mean)
        counts = count_weighted_draws(rates * ~self._set_aside(), self.n_draws, self.seed)
        # C4.5 counts weight as rows, so the total is roughly kept. Whole weights are quicker.
        factors *= max(np.rint(mean), 1)
        return self._for_all_rows(counts, rows), self._for_all_rows(factors, rows)

    def _set_aside(self) -> NDArray[np.bool_]:
        """Rows that cannot be drawn. Otherwise no heavy row would ever be out of bag."""
        n_rows = self.n_eligible
        return choose_rows(n_rows, n_rows // _ROWS_PER_SET_ASIDE, self.seed + 3) > 0

    def _for_all_rows(self, of_eligible: NDArray[np.float64], rows: Rows) -> NDArray[np.float64]:
        if self.n_eligible == len(rows.y):
            return of_eligible
        values = np.zeros(len(rows.y))
        values[rows.taking_part] = of_eligible
        return values


def split_weights(
    weights: NDArray[np.float64], mean: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Positive weights as a relative rate of being drawn, and a factor of at most 1 on a draw."""
    relative = weights / mean
    rates = np.maximum(relative, _MIN_RATE)
    return rates, np.maximum(relative / rates, 1e-300)


def has_uneven_weights(rows: Rows) -> bool:
    """Whether the rows that take part differ in weight."""
    return rows.weights is not None and bool(np.ptp(rows.weights[rows.taking_part]))


def checksum(rows: Rows) -> int:
    """Of the targets in order, of which rows take part, and of weights that decide the draws."""
    total = zlib.crc32(rows.y.data, zlib.crc32(rows.taking_part.data))
    if rows.weights is not None and has_uneven_weights(rows):
        return zlib.crc32(rows.weights.tobytes(), total)
    return total
