"""Cross-validation folds and hold-out sets, for everything that validates or cross-fits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..columns import FactorColumn
from ..factorize import factorize_pairs, factorize_values
from ..seeds import make_random_state
from ..targets import read_columns
from .duplicates import Duplicates, find_duplicates, find_near_duplicates, is_factorial_design
from .row_order import neighbours_are_dependent
from .row_sample import RowSampler

ValidationMethod = Literal["random", "blocks", "last"]
Labels = NDArray[np.int32] | None

_MIN_BLOCKS = 10
_MIN_RUNS_PER_CLASS = 5
_HALF_BLOCK_ROWS = 64


@dataclass(frozen=True)
class ValidationScheme:
    """Which rows must stay together, and whether their order matters.

    "random" assigns groups to folds at random. "blocks" gives each fold runs of neighbouring
    groups. "last" is like "blocks", except that its hold-out set is the final rows.
    """

    method: ValidationMethod = "random"
    groups: NDArray[np.int32] | None = None  # by row; None if each row is a group
    duplicates: Duplicates | None = field(default=None, compare=False)  # exact ones, from `infer`

    @classmethod
    def infer(
        cls, matrix: Matrix, y: NDArray[Any], eligible: NDArray[np.bool_], groups: Labels = None
    ) -> Self:
        """Look among the eligible rows for serial dependence and, without ``groups``, duplicates.

        ``y`` holds class indices, or has shape (n_rows, n_outputs).
        """
        classifies, rows, duplicates = y.ndim == 1, np.flatnonzero(eligible), None
        sampler = RowSampler(matrix, y if classifies else y[:, 0], classifies, rows)
        if (groups := groups_if_several(groups, eligible)) is not None:
            sampler = replace(sampler, rows=np.sort(rows[factorize_values(groups[rows])[0]]))
        else:
            duplicates = find_duplicates(sampler)
            exact, near = duplicates.groups if duplicates else None, find_near_duplicates(sampler)
            if found := [each for each in (exact, near) if each is not None]:
                groups = np.zeros(len(y), np.int32)
                groups[rows] = min(found, key=np.max)  # whichever has fewer groups
        is_ordered = neighbours_are_dependent(sampler) and not is_factorial_design(sampler)
        return cls("blocks" if is_ordered else "random", groups, duplicates)

    def randomized(self) -> Self:
        """The same groups, ignoring their order."""
        return replace(self, method="random")

    def count_groups(self, eligible: NDArray[np.bool_]) -> int:
        """The number of groups that have an eligible row."""
        if self.groups is None:
            return int(np.count_nonzero(eligible))
        return int(np.count_nonzero(np.bincount(self.groups[eligible])))

    def group_sizes(self, eligible: NDArray[np.bool_]) -> NDArray[np.intp]:
        """For each row, the number of eligible rows in its group; at least 1."""
        if self.groups is None:
            return np.ones(len(eligible), np.intp)
        sizes = np.bincount(self.groups[eligible], minlength=self.groups.max() + 1)
        return np.maximum(sizes, 1)[self.groups]

    def folds(
        self, eligible: NDArray[np.bool_], labels: Labels, n_folds: int, seed: int
    ) -> NDArray[np.int32]:
        """Each row's fold, or -1 if it is not eligible. With too few groups, some are empty."""
        if self.method == "random" and self.groups is None:
            return assign_stratified_folds(eligible, labels, n_folds, seed)
        groups = _Groups.of_rows(self.groups, eligible, labels)
        if self.method == "random":
            order = groups.shuffled(seed, largest_first=True)
            positions = np.arange(len(order))
            # Snake order, so that the first fold does not get the largest group of every round.
            snaked = np.where(positions // n_folds % 2, ~positions, positions)
            return groups.by_row(order, snaked % n_folds)
        order, blocks = groups.blocks(n_folds * math.ceil(_MIN_BLOCKS / n_folds))
        if blocks.max() + 1 < min(n_folds, len(order)):  # a large group spans several blocks
            return self.randomized().folds(eligible, labels, n_folds, seed)
        return groups.by_row(order, blocks % n_folds)

    def hold_out(
        self, eligible: NDArray[np.bool_], labels: Labels, fraction: float, seed: int
    ) -> NDArray[np.bool_]:
        """A mask of about this fraction of the eligible rows and of each class; never empty."""
        groups = _Groups.of_rows(self.groups, eligible, labels)
        if self.method == "last":
            order = np.argsort(groups.first_rows, kind="stable")
            ends = np.cumsum(groups.sizes[order])
            is_held = ends > ends[-1] - max(int(fraction * ends[-1]), 1)
            return groups.by_row(order, is_held & (ends > ends[0])) > 0
        if self.method == "blocks":
            order, positions = groups.blocks(round(_MIN_BLOCKS / fraction))
        else:
            order, positions = groups.shuffled(seed), np.arange(len(groups.sizes))
            too_large = groups.sizes[order] > 2 * fraction * len(groups.rows)
            if self.groups is not None and 0 < too_large.sum() < len(order):
                n_candidates = groups.sizes[order[~too_large]].sum()
                fraction = min(fraction * len(groups.rows) / n_candidates, 1)
                positions = np.where(too_large, -1, np.cumsum(~too_large) - 1)
        fraction = max(fraction, 1.001 / (positions.max() + 1))  # at least one, despite rounding
        is_held = np.floor((positions + 1) * fraction) > np.floor(positions * fraction)
        return groups.by_row(order, is_held & (positions >= 0)) > 0

    def halves(self, eligible: NDArray[np.bool_], seed: int) -> Iterator[NDArray[np.uint8]]:
        """An endless series of random two-fold splits, as 0 or 1 for each row."""
        parts: NDArray[Any] = np.arange(np.count_nonzero(eligible))
        if self.method != "random":  # short blocks, so that most categories are in both halves
            groups = _Groups.of_rows(self.groups, eligible, None)
            parts = groups.by_row(*groups.blocks(count_short_blocks(len(parts))))[eligible]
        elif self.groups is not None:
            parts = self.groups[eligible]
        generator, n_parts = make_random_state(seed), parts.max() + 1
        while True:
            halves = np.zeros(len(eligible), np.uint8)
            halves[eligible] = generator.randint(0, 2, n_parts, np.uint8)[parts]
            yield halves


def count_short_blocks(n_rows: int) -> int:
    """The number of blocks that `ValidationScheme.halves` assigns if the order matters."""
    return max(n_rows // _HALF_BLOCK_ROWS, 2 * _MIN_BLOCKS)


def assign_stratified_folds(
    eligible: NDArray[np.bool_], labels: Labels, n_folds: int, seed: int
) -> NDArray[np.int32]:
    """Stratified k-fold, for independent rows."""
    rows = _sort_by_class(make_random_state(seed).permutation(np.flatnonzero(eligible)), labels)
    folds = np.full(len(eligible), -1, np.int32)
    folds[rows] = np.arange(len(rows)) % n_folds
    return folds


@dataclass(frozen=True)
class _Groups:
    """The groups of the eligible rows. A group has the label of its first row."""

    n_rows: int  # eligible or not
    rows: NDArray[np.intp]
    group_of_row: NDArray[Any]  # for each of ``rows``
    first_rows: NDArray[np.intp]
    sizes: NDArray[np.intp]
    labels: Labels

    @classmethod
    def of_rows(cls, groups: Labels, eligible: NDArray[np.bool_], labels: Labels) -> Self:
        rows = np.flatnonzero(eligible)
        ids: NDArray[Any] = np.arange(len(rows))
        first_indices = ids
        if groups is not None:
            first_indices, ids = factorize_values(groups[rows])
        group_labels = None if labels is None else labels[rows[first_indices]]
        return cls(len(eligible), rows, ids, rows[first_indices], np.bincount(ids), group_labels)

    def shuffled(self, seed: int, largest_first: bool = False) -> NDArray[np.intp]:
        """The groups in a random order within each class, so that a round robin stratifies."""
        order = make_random_state(seed).permutation(len(self.sizes))
        if largest_first and len(self.sizes) < len(self.rows):
            order = order[np.argsort(-self.sizes[order], kind="stable")]
        return _sort_by_class(order, self.labels)

    def blocks(self, n_blocks: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The groups in order, and the block of each. Blocks have about equally many rows.

        In a table that is sorted by class, a block is a run of each class.
        """
        order = np.argsort(self.first_rows, kind="stable")
        if len(order) <= n_blocks:
            return order, np.arange(len(order))
        sizes = self.sizes[order]
        blocks = ((np.cumsum(sizes) - sizes / 2) * n_blocks // len(self.rows)).astype(np.intp)
        if self.labels is not None and _is_sorted_by_class(self.labels[order], blocks):
            order = _sort_by_class(order, self.labels)
            sizes, labels = self.sizes[order], self.labels[order]
            totals = np.bincount(labels, sizes)
            within_class = np.cumsum(sizes) - sizes / 2 - (np.cumsum(totals) - totals)[labels]
            blocks = (within_class * n_blocks // totals[labels]).astype(np.intp)
        return order, factorize_values(blocks)[1].astype(np.intp)

    def by_row(self, order: NDArray[np.intp], ids: NDArray[Any]) -> NDArray[np.int32]:
        """Expand ``ids``, which are for the groups in this order, to rows; -1 if not eligible."""
        by_group, by_row = np.empty(len(order), np.int32), np.full(self.n_rows, -1, np.int32)
        by_group[order] = ids
        by_row[self.rows] = by_group[self.group_of_row]
        return by_row


def _sort_by_class(order: NDArray[np.intp], labels: Labels) -> NDArray[np.intp]:
    return order if labels is None else order[np.argsort(labels[order], kind="stable")]


def _is_sorted_by_class(labels: NDArray[np.int32], blocks: NDArray[np.intp]) -> bool:
    """Whether the classes come in a few runs, or one block has most of some class."""
    counts = np.bincount(labels)
    if np.count_nonzero(np.diff(labels)) < _MIN_RUNS_PER_CLASS * np.count_nonzero(counts):
        return True
    first_indices, pairs = factorize_pairs(blocks, labels)
    in_class = counts[labels[first_indices]]
    return bool(np.any((2 * np.bincount(pairs) > in_class) & (in_class >= _MIN_BLOCKS)))


def groups_if_several(groups: Labels, eligible: NDArray[np.bool_]) -> Labels:
    """The groups, or None if there is only one, which no split could keep whole."""
    return groups if groups is not None and np.ptp(groups[eligible]) else None


def read_groups(groups: Any, n_rows: int) -> Labels:
    """Factorise the user's groups. With several columns, a group is a combination of values."""
    if groups is None:
        return None
    ids = np.zeros(n_rows, np.int32)
    for column in read_columns(groups, "groups", n_rows)[0]:
        values = column.codes if isinstance(column, FactorColumn) else column.values
        ids = factorize_pairs(ids, factorize_values(values)[1])[1]
    return ids
