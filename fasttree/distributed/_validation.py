"""Which rows boosting holds out, and which half of a target encoding each row is in.

The driver assigns a sample of the groups to folds, as one machine assigns them all. Every other
group goes with the sampled group before it: in the frame if the order matters, or else by hash.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.data.row_sampling import uniform_by_key
from .._data.factorize import factorize_values
from .._data.validation.scheme import ValidationScheme, count_short_blocks
from .._estimators.boosting.early_stopping import (
    FoldAssignment,
    HoldOut,
    assign_folds,
    cap_validation_weights,
)
from .._estimators.boosting.heavy_weights import Floats
from .._estimators.boosting.params import BoostingParams
from .._fit_data import Dataset
from ._dependence import RowDependence
from ._encoding import EncodedPartition
from ._engines import Partitions

MAX_SAMPLED_ROWS = 100_000
_MIN_SAMPLED_PER_CLASS = 1000


class _GroupedRows(NamedTuple):
    """Rows, and what assigning folds needs to know of their groups."""

    keys: NDArray[np.uint64]
    labels: NDArray[np.int32]  # all 0 in regression
    weights: Floats
    groups: NDArray[np.uint64]
    group_labels: NDArray[np.int32]
    group_sizes: NDArray[np.intp]
    positions: NDArray[np.int64]

    @classmethod
    def from_partition(cls, part: EncodedPartition, classifies: bool) -> "_GroupedRows":
        labels = part.y.astype(np.int32) if classifies else np.zeros(len(part.y), np.int32)
        by_group = labels, np.ones(len(labels), np.intp)
        if part.groups is not None:
            firsts, numbers = factorize_values(part.groups)
            by_group = labels[firsts][numbers], np.bincount(numbers)[numbers]
        return cls(part.keys, labels, part.weights, part.group_keys, *by_group, part.positions)

    def take(self, rows: NDArray[np.intp]) -> "_GroupedRows":
        return _GroupedRows._make(each[rows] for each in self)


class _NearestSampled:
    """Finds the sampled row that a row goes with, given positions from 0 to under 1."""

    def __init__(self, labels: NDArray[np.int32], positions: Floats) -> None:
        self._order = np.argsort(labels + positions, kind="stable")
        self._sorted = (labels + positions)[self._order]

    def __call__(self, labels: NDArray[np.int32], positions: Floats) -> NDArray[np.intp]:
        before = np.searchsorted(self._sorted, labels + positions, "right") - 1
        first_of_class = np.searchsorted(self._sorted, np.arange(labels.max() + 1))[labels]
        return self._order.take(np.maximum(before, first_of_class), mode="clip")


@dataclass
class FoldSampler:
    """Draws the sample, from partitions in which every group is whole."""

    parts: Partitions[EncodedPartition]
    dependence: RowDependence
    counts: Floats  # the rows of each class; empty in regression
    n_rows: int

    def cross_fit_keys(self) -> "CrossFitKeys":
        """The halves for target encoding."""
        if self.dependence.method == "random":
            return CrossFitKeys()
        return CrossFitKeys(self.sample.positions, count_short_blocks(self.n_rows))

    @cached_property
    def sample(self) -> _GroupedRows:
        """The sample has enough of every class, and an order that the partitions do not decide."""
        fractions = np.array([MAX_SAMPLED_ROWS / self.n_rows])
        if n_classes := len(self.counts):
            min_rows = min(_MIN_SAMPLED_PER_CLASS, MAX_SAMPLED_ROWS / n_classes)
            fractions = np.maximum(fractions, min_rows / self.counts)
        pieces = self.parts.reduce(partial(_draw, fractions, bool(n_classes)), add)
        sample = _GroupedRows._make(map(np.concatenate, zip(*pieces, strict=True)))
        order = sample.groups if self.dependence.method == "random" else sample.positions
        return sample.take(np.lexsort((sample.weights, sample.labels, sample.keys, order)))


def _hash_positions(rows: _GroupedRows) -> Floats:
    """The seed is not that of `_draw`, or the sampled groups would all come first."""
    return uniform_by_key(rows.groups, 2)


def _draw(fractions: Floats, classifies: bool, part: EncodedPartition) -> list[_GroupedRows]:
    rows = _GroupedRows.from_partition(part, classifies)
    return [rows.take(np.flatnonzero(uniform_by_key(part.keys, 0) < fractions[rows.labels]))]


@dataclass(frozen=True)
class CrossFitKeys:
    """Gives one key to the rows that must be in the same half: a group, or a short block."""

    positions: NDArray[np.int64] | None = None  # ascending, of a sample; None for whole groups
    n_blocks: int = 0

    def __call__(self, part: EncodedPartition) -> NDArray[np.uint64]:
        if self.positions is None:
            return part.group_keys
        blocks = np.linspace(0, self.n_blocks, len(self.positions), endpoint=False)
        return np.interp(part.positions, self.positions, blocks).astype(np.uint64)


class HoldOutRule:
    """Gives a partition's held-out rows, as `hold_out` gives a table's."""

    def __init__(self, sampler: FoldSampler, validation: Any, params: BoostingParams) -> None:
        sample, dependence, n_classes = sampler.sample, sampler.dependence, len(sampler.counts)
        self._method, self._has_copies = dependence.method, dependence.duplicates is not None
        self._n_rows, self._classifies = sampler.n_rows, bool(n_classes)
        groups = factorize_values(sample.groups)[1] if dependence.find_groups else None
        y = sample.labels if n_classes else sample.labels[:, None]
        no_columns = Matrix.from_columns(len(y), [])
        rows = Dataset(no_columns, y, n_classes or 1, None, None if self._has_copies else groups)
        scheme = ValidationScheme(self._method, groups)
        self._folds = assign_folds(validation, rows, scheme, self._copy_weights(sample), params)
        masks, n_full = self._folds.masks, self._folds.n_full
        held = HoldOut.build(masks, [], n_full, self._method, rows.has_weight)
        self.params = held.update_params(params)

        capped = cap_validation_weights(sample.weights, rows.labels) * self._folds.is_scored
        self._caps = np.zeros(n_classes or 1)  # by class, on a row's weight in a validation loss
        np.maximum.at(self._caps, sample.labels, capped)
        self._by_hash = _NearestSampled(sample.group_labels, _hash_positions(sample))
        self._by_position = None
        if self._method != "random":
            self._by_position = _NearestSampled(
                sample.group_labels, sample.positions / self._n_rows
            )

    def __call__(self, part: EncodedPartition, mean_weight: float) -> HoldOut:
        rows = _GroupedRows.from_partition(part, self._classifies)
        masks, random_masks, _, n_full = self._folds
        at_random = in_order = self._by_hash(rows.group_labels, _hash_positions(rows))
        if self._by_position is not None:
            in_order = self._by_position(rows.group_labels, rows.positions / self._n_rows)
        weights = np.minimum(part.weights, self._caps[rows.labels]) / mean_weight
        own_random = None if random_masks is None else random_masks[:, at_random]
        own = FoldAssignment(masks[:, in_order], own_random, weights > 0, n_full)
        masks, by_total = own.weigh(weights, self._copy_weights(rows))
        return HoldOut.build(masks, by_total, n_full, self._method, np.ones(len(weights), bool))

    def _copy_weights(self, rows: _GroupedRows) -> Floats | None:
        return 1 / rows.group_sizes if self._has_copies else None
