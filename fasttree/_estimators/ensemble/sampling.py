"""Bootstrap samples and subsamples: which rows each tree of an ensemble is given."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ..._core.data.row_sampling import bootstrap_counts, subsample_counts, weighted_bootstrap_counts
from ..._data.factorize import factorize_values
from ..._fit_data import Dataset

_MIN_RATE = 0.1  # without a floor, a few very heavy rows would be the whole of every sample
_ROWS_PER_HELD_OUT, _GROUPS_PER_HELD_OUT = 10, 3


class WeightedRows(Protocol):
    """All that the draw of a sample depends on."""

    @property
    def weights(self) -> NDArray[np.float64] | None:
        """By row; None if they are all 1."""

    @property
    def has_weight(self) -> NDArray[np.bool_]:
        """Flag the rows of positive weight."""


@dataclass(frozen=True, slots=True)
class RandomSample:
    """A sample of the rows of positive weight, or of the features. It is redrawn from its seed."""

    seed: int
    n_draws: int
    n_eligible: int
    with_replacement: bool = True
    source: int = 0  # the `checksum` of the rows that it is drawn from
    by_weight: bool = False  # otherwise it is drawn uniformly
    # The group of each eligible row, numbered from 0, if whole groups are held out.
    groups: NDArray[np.int32] | None = field(default=None, compare=False)

    def uniform_counts(self) -> NDArray[np.float64]:
        """How often each eligible row or feature is drawn, if they are drawn uniformly."""
        draw = bootstrap_counts if self.with_replacement else subsample_counts
        return draw(self.n_eligible, self.n_draws, self.seed)

    def counts(self, rows: WeightedRows) -> NDArray[np.float64]:
        """How often each row is drawn."""
        return self._counts_and_factors(rows)[0]

    def draw(self, rows: Dataset, balanced: bool) -> Dataset:
        """Weight the rows by their counts and, if ``balanced``, inversely to their classes'."""
        weights, factors = self._counts_and_factors(rows)
        if balanced:
            counts = weights.copy()
            for codes in rows.codes_by_label:
                sizes = np.bincount(codes, counts)
                weights *= (self.n_draws / np.count_nonzero(sizes) / np.maximum(sizes, 1))[codes]
        if factors is not None:  # a very heavy row that is drawn twice must not overflow
            factors = factors * (weights > 0)
            weights *= factors if factors.max() < 1e280 else factors / 2**64
        return replace(rows, weights=weights)

    def in_bag(self, rows: Dataset) -> NDArray[np.bool_]:
        """Flag the rows that are drawn, or that share one of ``rows.groups`` with a row that is."""
        counts = self.counts(rows)
        if rows.groups is None:
            return counts > 0
        is_group_drawn: NDArray[np.bool_] = np.bincount(rows.groups, counts) > 0
        return is_group_drawn[rows.groups] & rows.has_weight

    def out_of_bag(self, rows: Dataset) -> NDArray[np.intp]:
        """List out-of-bag rows, among which heavy rows are as common as in the table."""
        is_out = rows.has_weight & ~self.in_bag(rows)
        if self._holds_rows_out:
            is_out[rows.has_weight] &= self._held_out()
        return np.flatnonzero(is_out)

    @property
    def _holds_rows_out(self) -> bool:
        return self.by_weight or self.groups is not None

    def _counts_and_factors(
        self, rows: WeightedRows
    ) -> tuple[NDArray[np.float64], NDArray[np.float64] | None]:
        """How often each row is drawn, and the weight of one draw of it."""
        if not self._holds_rows_out:
            return self._for_all_rows(self.uniform_counts(), rows), rows.weights
        # The other rows keep their chances: extra draws would add mostly light rows to the tree.
        is_kept = ~self._held_out()
        n_kept = int(np.count_nonzero(is_kept))
        n_draws = max(round(self.n_draws * n_kept / self.n_eligible), 1)
        if rows.weights is None or not self.by_weight:
            counts = np.zeros(self.n_eligible)
            counts[is_kept] = replace(self, n_eligible=n_kept, n_draws=n_draws).uniform_counts()
            return self._for_all_rows(counts, rows), rows.weights
        are_all_eligible = self.n_eligible == len(rows.weights)
        weights = rows.weights if are_all_eligible else rows.weights[rows.has_weight]
        mean = weights.mean()
        rates, factors = split_weights(weights, mean)
        counts = weighted_bootstrap_counts(rates * is_kept, n_draws, self.seed)
        # C4.5 counts weight as rows, so the total is roughly kept. Integer weights are faster.
        factors *= max(np.rint(mean), 1)
        return self._for_all_rows(counts, rows), self._for_all_rows(factors, rows)

    def _held_out(self) -> NDArray[np.bool_]:
        """Rows that cannot be drawn. Otherwise no heavy row or large group would be out of bag."""
        seed, n_rows = self.seed + 3, self.n_eligible
        if self.groups is None:
            return subsample_counts(n_rows, n_rows // _ROWS_PER_HELD_OUT, seed) > 0
        n_groups = int(self.groups.max()) + 1
        counts = subsample_counts(n_groups, max(n_groups // _GROUPS_PER_HELD_OUT, 1), seed)
        return counts[self.groups] > 0

    def _for_all_rows(
        self, of_eligible: NDArray[np.float64], rows: WeightedRows
    ) -> NDArray[np.float64]:
        if self.n_eligible == len(rows.has_weight):
            return of_eligible
        values = np.zeros(len(rows.has_weight))
        values[rows.has_weight] = of_eligible
        return values


@dataclass(frozen=True, eq=False)
class FoldSample:
    """The rows outside a fold, sampled as a tree of the ensemble samples the whole table."""

    is_held_out: NDArray[np.bool_]
    like: RandomSample | None  # None if that tree gets the rows as they are

    def draw(self, rows: Dataset, balanced: bool) -> Dataset:
        """As `RandomSample.draw`."""
        weights = np.where(self.is_held_out, 0.0, 1.0 if rows.weights is None else rows.weights)
        rows, n_kept = replace(rows, weights=weights), int(np.count_nonzero(weights))
        if self.like is None:
            return rows
        n_draws = max(round(self.like.n_draws * n_kept / self.like.n_eligible), 1)
        return replace(self.like, n_draws=n_draws, n_eligible=n_kept).draw(rows, balanced)

    def in_bag(self, _rows: Dataset) -> NDArray[np.bool_]:
        """Flag the rows outside the fold, since even those not drawn have relatives that are."""
        return ~self.is_held_out


def sample_features(seed: int, n_draws: int, n_features: int, bootstrap: bool) -> NDArray[np.intp]:
    """List the features that bagging gives to the tree of this seed."""
    return np.flatnonzero(RandomSample(seed + 2, n_draws, n_features, bootstrap).uniform_counts())


def split_weights(
    weights: NDArray[np.float64], mean: float
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Factor positive weights into a relative sampling rate, and a weight of at most 1 per draw."""
    relative = weights / mean
    rates = np.maximum(relative, _MIN_RATE)
    return rates, np.maximum(relative / rates, 1e-300)


def with_groups_held_out(samples: Sequence[RandomSample], rows: Dataset) -> list[RandomSample]:
    """Make like samples that leave out whole ``rows.groups``; none if these do so often enough.

    A uniform bootstrap sample leaves out a pair of rows one time in seven.
    """
    if rows.groups is None:
        return []
    groups = factorize_values(rows.groups[rows.has_weight])[1]
    is_uniform_bootstrap = samples[0].with_replacement and not samples[0].by_weight
    if not groups.any() or (is_uniform_bootstrap and np.bincount(groups).max() <= 2):
        return []
    return [replace(sample, groups=groups) for sample in samples]


def has_uneven_weights(rows: Dataset) -> bool:
    """Whether the rows of positive weight differ in weight."""
    return rows.weights is not None and bool(np.ptp(rows.weights[rows.has_weight]))


def checksum(rows: Dataset) -> int:
    """Hash the targets in order, which rows have weight, and weights that decide the draws."""
    total = zlib.crc32(rows.y.data, zlib.crc32(rows.has_weight.data))
    if rows.weights is not None and has_uneven_weights(rows):
        return zlib.crc32(rows.weights.tobytes(), total)
    return total
