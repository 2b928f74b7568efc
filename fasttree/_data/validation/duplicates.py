"""Duplicate detection: rows that were copied, oversampled or repeated by a join.

Rows can also be equal by chance, as in a table of a few categorical columns. New rows will then
equal training rows too, so such rows must not be kept in one fold. True duplicates differ in two
ways: they have the same target, and their values are too unlikely to coincide by chance.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._core.data.row_values import hash_rows
from ..factorize import factorize_pairs, factorize_values
from .joined_columns import cohen_kappa, find_joined_columns
from .row_sample import MISSING, RowSampler

_MIN_DISTINCT_ROWS, _MIN_ENTITIES = 20, 100
_MIN_TARGET_KAPPA = 0.8
_MAX_DISCRETE_VALUES, _MAX_GRID_ROWS, _MAX_GRID_COLUMNS = 255, 65_536, 1024
_MIN_LOOKUP_ROWS = 8
# A larger set of equal rows is just a common value, such as all zeros, unless several other rows
# are repeated about as often, as they are after oversampling.
_MAX_COPIES, _MIN_REPEATED = 20, 5

# For near duplicates.
_MIN_PAIRS, _MAX_ROUNDED_COLUMNS = 16, 12
_WIDTHS = 0.5 ** np.arange(1, 10)  # of a cell, in interquartile ranges
_MIN_STAYING_FRACTION, _MAX_CELL_GROWTH = 0.7, 1.3  # when the width is halved
_SHIFTS = 0.13, 0.46, 0.79  # duplicates that one grid separates are in one cell of another


class Duplicates(NamedTuple):
    """Groups of rows that are copies of each other."""

    groups: NDArray[np.int32]  # for each row of the sampler, numbered from 0
    columns: NDArray[np.intp]  # the columns in which copies are equal


class _EqualRows:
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
    equal = _EqualRows(hashes, sampler.y[sampler.rows])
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
        entropy -= float((fractions * np.log(fractions)).sum())  # BLAS would start threads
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


def find_near_duplicates(sampler: RowSampler) -> NDArray[np.int32] | None:
    """Each row's group, if many rows are copies that differ by added noise or by rounding.

    Numbers are rounded to a grid. As the grid gets finer, rows that were in one cell by chance soon
    separate, while near duplicates stay together.
    """
    if len(sampler.rows) <= _MIN_ENTITIES or not sampler.matrix.n_columns:
        return None
    sample = sampler.scattered
    is_continuous = ~sample.categorical & (sample.ranks.max(axis=1) > len(sample.y) // 2)
    columns = np.flatnonzero(is_continuous)[:_MAX_ROUNDED_COLUMNS]
    if len(columns) < 2:
        return None
    known = (values[values > MISSING] for values in np.sort(sample.values[columns]))
    iqrs = np.array([[v[3 * len(v) // 4] - v[len(v) // 4]] for v in known])
    if (width := _find_width(sample.values[columns], iqrs)) is None:
        return None

    values = sampler.take(sampler.rows, sampler.columns[columns]).values
    grids = [_assign_cells(values, iqrs * width, shift) for shift in _SHIFTS]
    groups = np.arange(len(sampler.rows))
    for cells in 2 * grids:  # connected components, by spreading each cell's lowest group
        lowest = np.full(cells.max() + 1, len(groups))
        np.minimum.at(lowest, cells, groups)
        groups = lowest[cells]
    equal = _EqualRows(groups, sampler.y[sampler.rows])
    if len(equal.sizes) < _MIN_ENTITIES or not equal.agree_on_target():
        return None
    return equal.split_large_groups()


def _find_width(values: NDArray[np.float64], iqrs: NDArray[np.float64]) -> float | None:
    """The smallest cell width at which most near duplicates stay together, if there are any."""
    n_distinct = int(_factorize_rows(values).max()) + 1
    found, n_found, previous = None, math.inf, None
    for width in _WIDTHS:
        n_cells = int(_assign_cells(values, iqrs * width, _SHIFTS[0]).max()) + 1
        if (n_merged := n_distinct - n_cells) < _MIN_PAIRS:
            break
        if found is None and previous and n_cells <= _MAX_CELL_GROWTH * previous:
            n_found = n_distinct - previous
        if n_merged >= _MIN_STAYING_FRACTION * n_found:
            found = float(width)
        previous = n_cells
    return found


def _assign_cells(
    values: NDArray[np.float64], widths: NDArray[np.float64], shift: float
) -> NDArray[np.int32]:
    with np.errstate(all="ignore"):  # missing values share the cell at minus infinity
        return _factorize_rows(np.floor(values / widths + shift))


def _factorize_rows(values: NDArray[np.float64]) -> NDArray[np.int32]:
    return factorize_values(hash_rows(Matrix.from_array(values.T), np.arange(len(values))))[1]
