"""Which rows each tree of an ensemble is given."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from ..._core.data.row_sampling import bootstrap_counts, subsample_counts, weighted_bootstrap_counts
from ..._data.factorize import factorize_values
from ..._fit_data import Dataset

_MIN_RATE = 0.1  # without a floor, a few very heavy rows would be the whole of every sample
_ONE_ROW_IN, _ONE_GROUP_IN = 10, 3  # are set aside
_MAX_COPIES_IGNORED = 0.01  # of the rows


@dataclass(frozen=True, slots=True)
class RandomSample:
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
        draw = bootstrap_counts if self.replaces else subsample_counts
        return draw(self.n_eligible, self.n_draws, self.seed)

    def counts(self, rows: Dataset) -> NDArray[np.float64]:
        """How often each row is drawn."""
        return self._counts_and_factors(rows)[0]

    def draw(self, rows: Dataset, balanced: bool) -> Dataset:
        """The rows, weighted by those counts and, if ``balanced``, inversely to their classes'."""
        weights, factors = self._counts_and_factors(rows)
        if balanced:
            sizes = np.bincount(rows.y, weights)
            weights *= (self.n_draws / np.count_nonzero(sizes) / np.maximum(sizes, 1))[rows.y]
        if factors is not None:  # a very heavy row that is drawn twice must not overflow
            factors = factors * (weights > 0)
            weights *= factors if factors.max() < 1e280 else factors / 2**64
        return replace(rows, weights=weights)

    def seen(self, rows: Dataset) -> NDArray[np.bool_]:
        """Which rows were drawn, or share one of ``rows.groups`` with a row that was."""
        counts = self.counts(rows)
        if rows.groups is None:
            return counts > 0
        seen: NDArray[np.bool_] = (np.bincount(rows.groups, counts) > 0)[rows.groups]
        return seen & rows.has_weight

    def unseen(self, rows: Dataset) -> NDArray[np.intp]:
        """Rows that are out of bag, among which heavy rows are as common as in the table."""
        is_unseen = rows.has_weight & ~self.seen(rows)
        if self._sets_rows_aside:
            is_unseen[rows.has_weight] &= self._set_aside()
        return np.flatnonzero(is_unseen)

    @property
    def _sets_rows_aside(self) -> bool:
        return self.by_weight or self.groups is not None

    def _counts_and_factors(
        self, rows: Dataset
    ) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]:
        """How often each row is drawn, and the weight of one draw of it."""
        if not self._sets_rows_aside:
            return self._for_all_rows(self.draws(), rows), rows.weights
        # The other rows keep their chances: extra draws would add mostly light rows to the tree.
        is_kept = ~self._set_aside()
        n_kept = int(np.count_nonzero(is_kept))
        n_draws = max(round(self.n_draws * n_kept / self.n_eligible), 1)
        if rows.weights is None or not self.by_weight:
            counts = np.zeros(self.n_eligible)
            counts[is_kept] = replace(self, n_eligible=n_kept, n_draws=n_draws).draws()
            return self._for_all_rows(counts, rows), rows.weights
        weights = rows.weights if self.n_eligible == len(rows.y) else rows.weights[rows.has_weight]
        mean = weights.mean()
        rates, factors = split_weights(weights, mean)
        counts = weighted_bootstrap_counts(rates * is_kept, n_draws, self.seed)
        # C4.5 counts weight as rows, so the total is roughly kept. Whole weights are quicker.
        factors *= max(np.rint(mean), 1)
        return self._for_all_rows(counts, rows), self._for_all_rows(factors, rows)

    def _set_aside(self) -> NDArray[np.bool_]:
        """Rows that cannot be drawn. Otherwise no heavy row or large group would be out of bag."""
        seed = self.seed + 3
        if self.groups is None:
            return subsample_counts(self.n_eligible, self.n_eligible // _ONE_ROW_IN, seed) > 0
        n_groups = int(self.groups.max()) + 1
        return subsample_counts(n_groups, max(n_groups // _ONE_GROUP_IN, 1), seed)[self.groups] > 0

    def _for_all_rows(self, of_eligible: NDArray[np.float64], rows: Dataset) -> NDArray[np.float64]:
        if self.n_eligible == len(rows.y):
            return of_eligible
        values = np.zeros(len(rows.y))
        values[rows.has_weight] = of_eligible
        return values


def split_weights(
    weights: NDArray[np.float64], mean: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Positive weights as a relative rate of being drawn, and a factor of at most 1 on a draw."""
    relative = weights / mean
    rates = np.maximum(relative, _MIN_RATE)
    return rates, np.maximum(relative / rates, 1e-300)


def out_of_bag_groups(rows: Dataset) -> NDArray[np.int32] | None:
    """The user's groups, or else the copies of a row unless they are too few to change a score."""
    groups = rows.division().groups
    if groups is None or rows.groups is not None:
        return groups
    sizes = np.bincount(groups[rows.has_weight])
    return groups if sizes[sizes > 1].sum() > _MAX_COPIES_IGNORED * sizes.sum() else None


def setting_groups_aside(bags: Sequence[RandomSample], rows: Dataset) -> list[RandomSample] | None:
    """Bags like these that leave out whole ``rows.groups``; None if these often do so by chance.

    An even bootstrap sample leaves out a pair of rows one time in seven.
    """
    if rows.groups is None:
        return None
    groups = factorize_values(rows.groups[rows.has_weight])[1]
    is_bootstrap = bags[0].replaces and not bags[0].by_weight
    if not groups.any() or (is_bootstrap and np.bincount(groups).max() <= 2):
        return None
    return [replace(bag, groups=groups) for bag in bags]


def has_uneven_weights(rows: Dataset) -> bool:
    """Whether the rows that take part differ in weight."""
    return rows.weights is not None and bool(np.ptp(rows.weights[rows.has_weight]))


def checksum(rows: Dataset) -> int:
    """Of the targets in order, of which rows take part, and of weights that decide the draws."""
    total = zlib.crc32(rows.y.data, zlib.crc32(rows.has_weight.data))
    if rows.weights is not None and has_uneven_weights(rows):
        return zlib.crc32(rows.weights.tobytes(), total)
    return total
