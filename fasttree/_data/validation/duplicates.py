"""Duplicate detection: rows that were copied, oversampled or repeated by a join.

Rows can also be equal by chance, as in a table of a few categorical columns. New rows will then
equal training rows too, so such rows must not be kept in one fold. True duplicates differ in two
ways: they have the same target, and their values are too unlikely to coincide by chance.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.data.row_values import hash_rows
from ..factorize import factorize_pairs, factorize_values
from .joined_columns import cohen_kappa, find_joined_columns
from .row_sample import RowSampler

_MIN_DISTINCT_ROWS, _MIN_ENTITIES = 20, 100
_MIN_TARGET_KAPPA = 0.8
_MAX_DISCRETE_VALUES, _MAX_GRID_ROWS, _MAX_GRID_COLUMNS = 255, 65_536, 1024
_MIN_LOOKUP_ROWS = 8
# A larger set of equal rows is just a common value, such as all zeros, unless several other rows
# are repeated about as often, as they are after oversampling.
_MAX_COPIES, _MIN_REPEATED = 20, 5


class Duplicates(NamedTuple):
    """Groups of rows that are copies of each other."""

    groups: NDArray[np.int32]  # for each row of the sampler, numbered from 0
    columns: NDArray[np.intp]  # the columns in which copies are equal


class EqualRows:
    """The groups of rows that have equal ``keys``, which may or may not be duplicates."""

    def __init__(self, keys: NDArray[Any], y: NDArray[Any]) -> None:
        self.y, (self.first_rows, self.groups) = y, factorize_values(keys)
        self.sizes = np.bincount(self.groups)
        self.has_mixed_target = np.bincount(self.groups, y != y[self.first_rows][self.groups]) > 0

    def agree_on_target(self) -> bool:
        """Whether nearly every group of several rows has one target, beyond chance."""
        targets, is_repeated = factorize_values(self.y)[1], self.sizes > 1
        frequencies = np.bincount(targets)[targets[self.first_rows[is_repeated]]] / len(self.y)
        by_chance = np.mean(frequencies ** (self.sizes[is_repeated] - 1))
        observed = 1 - self.has_mixed_target[is_repeated].mean()
        return bool(cohen_kappa(observed, by_chance) >= _MIN_TARGET_KAPPA)

    def split_large_groups(self) -> NDArray[np.int32]:
        """Each row's group, with the rows of a group too large to be duplicates each alone."""
        sizes, groups = self.sizes, self.groups
        usual_size = np.median(sizes[sizes > 1]) if np.sum(sizes > 1) >= _MIN_REPEATED else 0
        stays_whole = (sizes <= _MAX_COPIES) | (~self.has_mixed_target & (sizes <= 10 * usual_size))
        return factorize_pairs(groups, np.where(stays_whole[groups], 0, np.arange(len(groups))))[1]

    def find_table_copies(self) -> NDArray[np.int32] | None:
        """Groups of k rows if the whole table is there k times, though some are equal by chance."""
        equal = factorize_pairs(self.groups, factorize_values(self.y)[1])[1]
        if (n_copies := np.gcd.reduce(np.bincount(equal))) == 1:
            return None
        copies = np.empty(len(equal), np.int32)
        copies[np.argsort(equal, kind="stable")] = np.arange(len(equal)) // n_copies
        return copies


def find_duplicates(sampler: RowSampler) -> Duplicates | None:
    """Look for rows that a join has repeated, and then for copies of whole rows."""
    if len(sampler.rows) <= _MIN_DISTINCT_ROWS or not sampler.matrix.n_columns:
        return None
    if len(sampler.rows) > _MIN_ENTITIES:
        for columns in find_joined_columns(sampler):
            hashes = hash_rows(sampler.matrix, columns)[sampler.rows]
            if found := _find_in_columns(sampler, columns, hashes, _MIN_ENTITIES):
                return found
    columns = np.arange(sampler.matrix.n_columns)
    return _find_in_columns(sampler, columns, sampler.row_hashes, _MIN_DISTINCT_ROWS)


def _find_in_columns(
    sampler: RowSampler, columns: NDArray[np.intp], hashes: NDArray[np.uint64], min_groups: int
) -> Duplicates | None:
    """The rows with equal ``hashes`` of these columns, unless chance explains them."""
    if np.diff(np.sort(hashes)).all():
        return None
    equal = EqualRows(hashes, sampler.y[sampler.rows])
    if len(distinct := sampler.rows[equal.first_rows]) < min_groups:
        return None
    if equal.agree_on_target() and not (
        _covers_grid(sampler, distinct, columns) or _is_lookup_table(sampler, distinct)
    ):
        return Duplicates(equal.split_large_groups(), columns)
    groups = equal.find_table_copies() if equal.has_mixed_target.any() else None
    return None if groups is None else Duplicates(groups, columns)


def is_factorial_design(sampler: RowSampler) -> bool:
    """Whether the rows are nearly every combination of the columns' values, as in an experiment."""
    if not sampler.matrix.n_columns:
        return False
    distinct = sampler.rows[factorize_values(sampler.row_hashes)[0]]
    return _covers_grid(sampler, distinct, np.arange(sampler.matrix.n_columns))


def _covers_grid(
    sampler: RowSampler, distinct: NDArray[np.intp], columns: NDArray[np.intp]
) -> bool:
    """Whether the columns' entropies allow at most twice as many combinations as occur."""
    if len(columns) > _MAX_GRID_COLUMNS:
        return False
    entropy, rows = 0.0, distinct[:: 1 + len(distinct) // _MAX_GRID_ROWS]
    for column in columns[:, None]:
        sample = sampler.take(rows, column)
        fractions = np.unique(sample.values, return_counts=True)[1] / len(rows)
        entropy -= float(fractions @ np.log(fractions))
        is_continuous = len(fractions) > _MAX_DISCRETE_VALUES and not sample.categorical[0]
        if is_continuous or entropy > math.log(2 * len(distinct)):
            return False
    return True


def _is_lookup_table(sampler: RowSampler, distinct: NDArray[np.intp]) -> bool:
    """Whether the groups are one column's categories, such as merchants, with many rows each.

    The task is then to learn each category's target, for new rows of the same categories.
    """
    if len(sampler.rows) < _MIN_LOOKUP_ROWS * len(distinct):
        return False
    sample = sampler.take(distinct[:: 1 + len(distinct) // _MAX_GRID_ROWS])
    codes = sample.values[sample.categorical]
    return any(len(np.unique(column)) >= 0.9 * len(column) for column in codes)
