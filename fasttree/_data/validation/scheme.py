"""The one way in which rows are divided, by everything that holds some out or cross-fits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..columns import FactorColumn, NumberColumn
from ..factorize import factorize_pairs, factorize_values
from ..seeds import make_random_state
from ..targets import read_columns
from .duplicates import find_duplicates, is_grid
from .near_duplicates import find_near_copies
from .row_order import neighbours_are_dependent
from .row_sample import RowSampler

ValidationMethod = Literal["random", "blocks", "last"]
Labels = NDArray[np.int32] | None

_MIN_BLOCKS = 10
_MIN_RUNS_PER_CLASS = 5
_HALF_BLOCK_ROWS = 64


@dataclass(frozen=True)
class ValidationScheme:
    """Which rows stay together, and whether their order matters.

    "random" deals the groups at random. "blocks" gives each fold runs of neighbouring groups.
    "last" is as "blocks", but holds out the final rows.
    """

    method: ValidationMethod = "random"
    groups: NDArray[np.int32] | None = None  # by row; None if each row is a group

    @classmethod
    def infer(
        cls, matrix: Matrix, y: NDArray[Any], takes_part: NDArray[np.bool_], groups: Labels = None
    ) -> Self:
        """Look for copies, unless ``groups`` are given, and for dependent neighbours.

        ``y`` holds labels, or is by row and output. Rows that take no part are not looked at.
        """
        classifies, rows = y.ndim == 1, np.flatnonzero(takes_part)
        sampler = RowSampler(matrix, y if classifies else y[:, 0], classifies, rows)
        if (groups := groups_if_several(groups, takes_part)) is not None:
            sampler = replace(sampler, rows=np.sort(rows[factorize_values(groups[rows])[0]]))
        elif (copies := _find_copies(sampler)) is not None:
            groups = np.zeros(len(y), np.int32)
            groups[rows] = copies
        is_ordered = neighbours_are_dependent(sampler) and not is_grid(sampler)
        return cls("blocks" if is_ordered else "random", groups)

    def randomized(self) -> Self:
        """The same groups, whatever their order."""
        return replace(self, method="random")

    def count_groups(self, eligible: NDArray[np.bool_]) -> int:
        """Among these rows."""
        if self.groups is None:
            return int(np.count_nonzero(eligible))
        return int(np.count_nonzero(np.bincount(self.groups[eligible])))

    def group_sizes(self, eligible: NDArray[np.bool_]) -> NDArray[np.intp]:
        """For each row, how many of these rows its group has; at least 1."""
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
        groups = _Groups.among(self.groups, eligible, labels)
        if self.method == "random":
            order = groups.shuffled(seed, largest_first=True)
            turns = np.arange(len(order))
            # Back and forth, so that the first fold does not get the largest of every round.
            return groups.by_row(order, np.where(turns // n_folds % 2, ~turns, turns) % n_folds)
        order, blocks = groups.blocks(n_folds * math.ceil(_MIN_BLOCKS / n_folds))
        if blocks.max() + 1 < min(n_folds, len(order)):  # a large group has filled several
            return self.randomized().folds(eligible, labels, n_folds, seed)
        return groups.by_row(order, blocks % n_folds)

    def hold_out(
        self, eligible: NDArray[np.bool_], labels: Labels, share: float, seed: int
    ) -> NDArray[np.bool_]:
        """About this share of the eligible rows, and of each class; at least one group."""
        groups = _Groups.among(self.groups, eligible, labels)
        if self.method == "last":
            order = np.argsort(groups.first_rows, kind="stable")
            ends = np.cumsum(groups.sizes[order])
            is_held = ends > ends[-1] - max(int(share * ends[-1]), 1)
            return groups.by_row(order, is_held & (ends > ends[0])) > 0
        if self.method == "blocks":
            order, turns = groups.blocks(round(_MIN_BLOCKS / share))
        else:
            order, turns = groups.shuffled(seed), np.arange(len(groups.sizes))
            too_large = groups.sizes[order] > 2 * share * len(groups.rows)
            if self.groups is not None and 0 < too_large.sum() < len(order):
                share = min(share * len(groups.rows) / groups.sizes[order[~too_large]].sum(), 1)
                turns = np.where(too_large, -1, np.cumsum(~too_large) - 1)
        share = max(share, 1.001 / (turns.max() + 1))  # one of them, however it is rounded
        is_held = (np.floor((turns + 1) * share) > np.floor(turns * share)) & (turns >= 0)
        return groups.by_row(order, is_held) > 0

    def halves(self, eligible: NDArray[np.bool_], seed: int) -> Iterator[NDArray[np.uint8]]:
        """One random halving after another, as 0 or 1 for each row."""
        parts: NDArray[Any] = np.arange(np.count_nonzero(eligible))
        if self.method != "random":  # short blocks, so that most categories are in both halves
            groups = _Groups.among(self.groups, eligible, None)
            parts = groups.by_row(*groups.blocks(count_short_blocks(len(parts))))[eligible]
        elif self.groups is not None:
            parts = self.groups[eligible]
        generator, n_parts = make_random_state(seed), parts.max() + 1
        while True:
            halves = np.zeros(len(eligible), np.uint8)
            halves[eligible] = generator.randint(0, 2, n_parts, np.uint8)[parts]
            yield halves


def _find_copies(sampler: RowSampler) -> NDArray[np.int32] | None:
    """Exact or near ones, whichever put more rows together."""
    repeats = find_duplicates(sampler)
    found = (repeats.groups if repeats else None), find_near_copies(sampler)
    return min((groups for groups in found if groups is not None), key=np.max, default=None)


def count_short_blocks(n_rows: int) -> int:
    """Those that `ValidationScheme.halves` deals if the order matters."""
    return max(n_rows // _HALF_BLOCK_ROWS, 2 * _MIN_BLOCKS)


def assign_stratified_folds(
    eligible: NDArray[np.bool_], labels: Labels, n_folds: int, seed: int
) -> NDArray[np.int32]:
    """`ValidationScheme.folds` for independent rows. Every class is spread evenly."""
    rows = _by_class(make_random_state(seed).permutation(np.flatnonzero(eligible)), labels)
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
    def among(cls, groups: Labels, eligible: NDArray[np.bool_], labels: Labels) -> Self:
        rows = np.flatnonzero(eligible)
        numbers: NDArray[Any] = np.arange(len(rows))
        firsts = numbers
        if groups is not None:
            firsts, numbers = factorize_values(groups[rows])
        own_labels = None if labels is None else labels[rows[firsts]]
        return cls(len(eligible), rows, numbers, rows[firsts], np.bincount(numbers), own_labels)

    def shuffled(self, seed: int, largest_first: bool = False) -> NDArray[np.intp]:
        """The groups, class by class, so that dealing them in turn spreads each class evenly."""
        order = make_random_state(seed).permutation(len(self.sizes))
        if largest_first and len(self.sizes) < len(self.rows):
            order = order[np.argsort(-self.sizes[order], kind="stable")]
        return _by_class(order, self.labels)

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
            order = _by_class(order, self.labels)
            sizes, labels = self.sizes[order], self.labels[order]
            totals = np.bincount(labels, sizes)
            within_class = np.cumsum(sizes) - sizes / 2 - (np.cumsum(totals) - totals)[labels]
            blocks = (within_class * n_blocks // totals[labels]).astype(np.intp)
        return order, factorize_values(blocks)[1].astype(np.intp)

    def by_row(self, order: NDArray[np.intp], numbers: NDArray[Any]) -> NDArray[np.int32]:
        """Give each row the number of its group, where the groups are in this order; else -1."""
        by_group, by_row = np.empty(len(order), np.int32), np.full(self.n_rows, -1, np.int32)
        by_group[order] = numbers
        by_row[self.rows] = by_group[self.group_of_row]
        return by_row


def _by_class(order: NDArray[np.intp], labels: Labels) -> NDArray[np.intp]:
    return order if labels is None else order[np.argsort(labels[order], kind="stable")]


def _is_sorted_by_class(labels: NDArray[np.int32], blocks: NDArray[np.intp]) -> bool:
    """Whether the classes come in a few runs, or one block has most of some class."""
    counts = np.bincount(labels)
    if np.count_nonzero(np.diff(labels)) < _MIN_RUNS_PER_CLASS * np.count_nonzero(counts):
        return True
    firsts, cells = factorize_pairs(blocks, labels)
    in_class = counts[labels[firsts]]
    return bool(np.any((2 * np.bincount(cells) > in_class) & (in_class >= _MIN_BLOCKS)))


def groups_if_several(groups: Labels, takes_part: NDArray[np.bool_]) -> Labels:
    """None in place of a lone group, which could not be kept whole."""
    return groups if groups is not None and np.ptp(groups[takes_part]) else None


def read_groups(groups: Any, n_rows: int) -> Labels:
    """Number the user's groups. With several columns, a group is a combination of their values."""
    if groups is None:
        return None
    numbers = np.zeros(n_rows, np.int32)
    for column in read_columns(groups, "groups", n_rows)[0]:
        if isinstance(column, FactorColumn):
            values = column.codes
        else:
            values = column.values if isinstance(column, NumberColumn) else column.ticks
        numbers = factorize_pairs(numbers, factorize_values(values)[1])[1]
    return numbers
