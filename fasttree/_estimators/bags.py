"""Which rows each tree of an ensemble is given."""

import zlib
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from .._core.bootstrap import choose_rows, count_draws, count_weighted_draws
from .._data.repeats import number_values
from .training import Rows

_MIN_RATE = 0.1  # without a floor, a few very heavy rows would be the whole of every sample
_SET_ASIDE_ONE_IN = 10


@dataclass(frozen=True, slots=True)
class Bag:
    """A sample of the rows of positive weight, or of the columns."""

    seed: int
    n_draws: int
    n_eligible: int
    replaces: bool = True
    source: int = 0  # the `checksum` of the rows that it was drawn from
    by_weight: bool = False  # otherwise it is drawn evenly
    # By eligible row, numbered from 0, if whole groups are set aside.
    groups: NDArray[np.int32] | None = field(default=None, compare=False)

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

    def seen(self, rows: Rows) -> NDArray[np.bool_]:
        """Which rows were drawn, or share one of ``rows.groups`` with a row that was."""
        counts = self.counts(rows)
        if rows.groups is None:
            return counts > 0
        seen: NDArray[np.bool_] = (np.bincount(rows.groups, counts) > 0)[rows.groups]
        return seen & rows.taking_part

    def unseen(self, rows: Rows) -> NDArray[np.intp]:
        """Rows that were not seen, among which heavy rows are as common as in the table."""
        is_unseen = rows.taking_part & ~self.seen(rows)
        if self._sets_rows_aside:
            is_unseen[rows.taking_part] &= self._set_aside()
        return np.flatnonzero(is_unseen)

    @property
    def _sets_rows_aside(self) -> bool:
        return self.by_weight or self.groups is not None

    def _counts_and_factors(
        self, rows: Rows
    ) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]:
        """How often each row is drawn, and the weight of one draw of it."""
        if not self._sets_rows_aside:
            return self._for_all_rows(self.draws(), rows), rows.weights
        if rows.weights is None or not self.by_weight:
            counts = np.zeros(self.n_eligible)
            kept = np.flatnonzero(~self._set_aside())
            n_draws = self.n_draws if self.replaces else min(self.n_draws, len(kept))
            counts[kept] = replace(self, n_eligible=len(kept), n_draws=n_draws).draws()
            return self._for_all_rows(counts, rows), rows.weights
        weights = rows.weights if self.n_eligible == len(rows.y) else rows.weights[rows.taking_part]
        mean = weights.mean()
        rates, factors = split_weights(weights, mean)
        # The other rows keep their chances: extra draws would add mostly light rows to the tree.
        is_kept = ~self._set_aside()
        n_draws = max(round(self.n_draws * np.count_nonzero(is_kept) / self.n_eligible), 1)
        counts = count_weighted_draws(rates * is_kept, n_draws, self.seed)
        # C4.5 counts weight as rows, so the total is roughly kept. Whole weights are quicker.
        factors *= max(np.rint(mean), 1)
        return self._for_all_rows(counts, rows), self._for_all_rows(factors, rows)

    def _set_aside(self) -> NDArray[np.bool_]:
        """Rows that cannot be drawn. Otherwise no heavy row or large group would be out of bag."""
        if self.groups is None:
            return (
                choose_rows(self.n_eligible, self.n_eligible // _SET_ASIDE_ONE_IN, self.seed + 3)
                > 0
            )
        n_groups = int(self.groups.max()) + 1
        chosen = choose_rows(n_groups, max(n_groups // _SET_ASIDE_ONE_IN, 1), self.seed + 3)
        return chosen[self.groups] > 0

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


def groups_to_set_aside(rows: Rows, by_weight: bool) -> NDArray[np.int32] | None:
    """None if chance is enough: an even sample leaves out a pair of rows one time in seven."""
    if rows.groups is None:
        return None
    groups = number_values(rows.groups[rows.taking_part])[1]
    return groups if by_weight or np.bincount(groups).max() > 2 else None


def has_uneven_weights(rows: Rows) -> bool:
    """Whether the rows that take part differ in weight."""
    return rows.weights is not None and bool(np.ptp(rows.weights[rows.taking_part]))


def checksum(rows: Rows) -> int:
    """Of the targets in order, of which rows take part, and of weights that decide the draws."""
    total = zlib.crc32(rows.y.data, zlib.crc32(rows.taking_part.data))
    if rows.weights is not None and has_uneven_weights(rows):
        return zlib.crc32(rows.weights.tobytes(), total)
    return total
