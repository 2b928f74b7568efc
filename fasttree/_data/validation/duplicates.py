"""Find rows that are copies of one observation: duplicated, oversampled, or repeated by a join.

Rows can also be equal by chance, as they are in a table of a few categorical columns. New rows
will then equal old ones too, so those rows must not be kept together. Copies are told apart by
two signs: they share their target, and their values are too unlikely to have met by chance.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..._core.data.row_values import hash_rows
from ..factorize import factorize_pairs, factorize_values
from .joined_columns import beyond_chance, joined_columns
from .row_sample import RowSampler

_MIN_DISTINCT_ROWS, _MIN_ENTITIES = 20, 100
_COPY_AGREEMENT = 0.8  # beyond chance, from 0 to 1
_MAX_DISCRETE_VALUES, _MAX_GRID_ROWS, _MAX_GRID_COLUMNS = 255, 65_536, 1024
_MIN_LOOKUP_ROWS = 8
# More equal rows than this are a common case, such as all zeros, unless several rows are repeated
# about as often, as oversampling does.
_MAX_COPIES, _MIN_REPEATED = 20, 5


class Duplicates(NamedTuple):
    """The rows that are copies of each other."""

    groups: NDArray[np.int32]  # by row of the sampler, numbered from 0
    columns: NDArray[np.intp]  # those that copies share


def find_duplicates(sampler: RowSampler) -> Duplicates | None:
    """None if no row is a copy."""
    if len(sampler.rows) <= _MIN_DISTINCT_ROWS or not sampler.matrix.n_columns:
        return None
    for columns in joined_columns(sampler) if len(sampler.rows) > _MIN_ENTITIES else ():
        if (groups := _copies(sampler, columns, _MIN_ENTITIES)) is not None:
            return Duplicates(groups, columns)
    columns = np.arange(sampler.matrix.n_columns)
    groups = _copies(sampler, columns, _MIN_DISTINCT_ROWS)
    return None if groups is None else Duplicates(groups, columns)


def _copies(
    sampler: RowSampler, columns: NDArray[np.intp], min_groups: int
) -> NDArray[np.int32] | None:
    """The groups of rows that are equal in these columns, unless chance explains them."""
    hashes = hash_rows(sampler.matrix, columns)[sampler.rows]
    if np.diff(np.sort(hashes)).all():
        return None
    firsts, groups = factorize_values(hashes)
    if len(firsts) < min_groups:
        return None
    y, distinct = sampler.y[sampler.rows], sampler.rows[firsts]
    if shares_target(firsts, groups, y) and not (
        _fills_its_grid(sampler, distinct, columns) or _is_lookup(sampler, distinct)
    ):
        return split_common_cases(firsts, groups, y)
    return _whole_table_copies(groups, y) if _is_mixed(firsts, groups, y).any() else None


def shares_target(firsts: NDArray[Any], groups: NDArray[np.int32], y: NDArray[Any]) -> bool:
    """Whether nearly all the groups of several rows have one target, beyond chance."""
    sizes, targets = np.bincount(groups), factorize_values(y)[1]
    is_repeated = sizes > 1
    shares = np.bincount(targets)[targets[firsts[is_repeated]]] / len(y)
    by_chance = np.mean(shares ** (sizes[is_repeated] - 1))
    observed = 1 - _is_mixed(firsts, groups, y)[is_repeated].mean()
    return bool(beyond_chance(observed, by_chance) >= _COPY_AGREEMENT)


def split_common_cases(
    firsts: NDArray[Any], groups: NDArray[np.int32], y: NDArray[Any]
) -> NDArray[np.int32]:
    """Sets of equal rows that are too large to be copies become a group for each row."""
    sizes = np.bincount(groups)
    is_mixed = _is_mixed(firsts, groups, y)
    usual_size = np.median(sizes[sizes > 1]) if np.sum(sizes > 1) >= _MIN_REPEATED else 0
    stays_whole = (sizes <= _MAX_COPIES) | (~is_mixed & (sizes <= 10 * usual_size))
    return factorize_pairs(groups, np.where(stays_whole[groups], 0, np.arange(len(y))))[1]


def is_grid(sampler: RowSampler) -> bool:
    """Whether the rows are about every combination of the columns' values, as in an experiment."""
    columns = np.arange(sampler.matrix.n_columns)
    if not len(columns):
        return False
    firsts = factorize_values(hash_rows(sampler.matrix, columns)[sampler.rows])[0]
    return _fills_its_grid(sampler, sampler.rows[firsts], columns)


def _is_mixed(
    firsts: NDArray[Any], groups: NDArray[np.int32], y: NDArray[Any]
) -> NDArray[np.bool_]:
    """By group, whether its targets differ."""
    return np.bincount(groups, y != y[firsts][groups]) > 0


def _fills_its_grid(
    sampler: RowSampler, distinct: NDArray[np.intp], columns: NDArray[np.intp]
) -> bool:
    """Whether the distinct rows are about all that their columns' values could combine to."""
    if len(columns) > _MAX_GRID_COLUMNS:
        return False
    log_combinations, rows = 0.0, distinct[:: 1 + len(distinct) // _MAX_GRID_ROWS]
    for column in columns[:, None]:
        sample = sampler.take(rows, column)
        shares = np.unique(sample.values, return_counts=True)[1] / len(rows)
        log_combinations -= float(shares @ np.log(shares))
        is_continuous = len(shares) > _MAX_DISCRETE_VALUES and not sample.categorical[0]
        if is_continuous or log_combinations > math.log(2 * len(distinct)):
            return False
    return True


def _is_lookup(sampler: RowSampler, distinct: NDArray[np.intp]) -> bool:
    """Whether the groups are a column's categories, such as merchants, with many rows to each.

    The task is then to learn each category's target, for new rows of the same ones.
    """
    if len(sampler.rows) < _MIN_LOOKUP_ROWS * len(distinct):
        return False
    sample = sampler.take(distinct[:: 1 + len(distinct) // _MAX_GRID_ROWS])
    codes = sample.values[sample.categorical]
    return any(len(np.unique(column)) >= 0.9 * len(column) for column in codes)


def _whole_table_copies(groups: NDArray[np.int32], y: NDArray[Any]) -> NDArray[np.int32] | None:
    """Among rows that also repeat by chance: the copies, if every row is there k times over."""
    equal = factorize_pairs(groups, factorize_values(y)[1])[1]
    if (n_copies := np.gcd.reduce(np.bincount(equal))) == 1:
        return None
    copies = np.empty(len(y), np.int32)
    copies[np.argsort(equal, kind="stable")] = np.arange(len(y)) // n_copies
    return copies
