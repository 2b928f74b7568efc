"""Find rows that are copies of one observation: duplicated, oversampled, or repeated by a join.

Rows can also be equal by chance, as they are in a table of a few categorical columns. New rows
will then equal old ones too, so those rows must not be kept together. Copies are told apart by
two signs: they share their target, and their values are too unlikely to have met by chance.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._core.matrix import Matrix
from .._core.ranks import rank
from .._core.row_values import hash_rows
from .row_sample import Sampler

_MIN_DISTINCT_ROWS, _MIN_ENTITIES, _MIN_PAIRS = 20, 100, 16
_COPY_AGREEMENT, _JOIN_AGREEMENT = 0.8, 0.4  # beyond chance, from 0 to 1
_MAX_DISCRETE_VALUES = 255
# More equal rows than this are a common case, such as all zeros, unless several rows are repeated
# about as often, as oversampling does.
_MAX_COPIES, _MIN_REPEATED = 20, 5


class Repeats(NamedTuple):
    """The rows that are copies of each other."""

    groups: NDArray[np.int32]  # by row of the sampler, numbered from 0
    columns: NDArray[np.intp]  # those that copies share


def find_repeats(sampler: Sampler) -> Repeats | None:
    """None if no row is a copy."""
    if len(sampler.rows) <= _MIN_DISTINCT_ROWS or not sampler.matrix.n_columns:
        return None
    for columns in _joined_columns(sampler):
        if (groups := _copies(sampler, columns, _MIN_ENTITIES)) is not None:
            return Repeats(groups, columns)
    columns = np.arange(sampler.matrix.n_columns)
    groups = _copies(sampler, columns, _MIN_DISTINCT_ROWS)
    return None if groups is None else Repeats(groups, columns)


def number_values(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.int32]]:
    """The first place of each distinct value, and each value's number among them."""
    return rank(Matrix.from_array(values[:, None]))


def _copies(
    sampler: Sampler, columns: NDArray[np.intp], min_groups: int
) -> NDArray[np.int32] | None:
    """The groups of rows that are equal in these columns, unless chance explains them."""
    hashes = hash_rows(sampler.matrix, columns)[sampler.rows]
    if np.diff(np.sort(hashes)).all():
        return None
    firsts, groups = number_values(hashes)
    if len(firsts) < min_groups:
        return None
    y, sizes = sampler.y[sampler.rows], np.bincount(groups)
    is_mixed = np.bincount(groups, y != y[firsts][groups]) > 0
    is_repeated = sizes > 1
    chance = _chance_of_one_target(y, firsts, sizes, is_repeated)
    shares_target = _beyond_chance(1 - is_mixed[is_repeated].mean(), chance) >= _COPY_AGREEMENT
    if shares_target and not _fills_its_grid(sampler, sampler.rows[firsts], columns):
        usual_size = np.median(sizes[is_repeated]) if is_repeated.sum() >= _MIN_REPEATED else 0
        stays_whole = (sizes <= _MAX_COPIES) | (~is_mixed & (sizes <= 10 * usual_size))
        return _renumber(groups, np.where(stays_whole[groups], 0, np.arange(len(y))))
    return _whole_table_copies(groups, y) if is_mixed.any() else None


def _chance_of_one_target(
    y: NDArray[Any], firsts: NDArray[Any], sizes: NDArray[Any], is_repeated: NDArray[np.bool_]
) -> float:
    """How many of the repeated groups would have one target, were their other rows random."""
    _, targets = number_values(y)
    shares = np.bincount(targets)[targets[firsts[is_repeated]]] / len(y)
    return float(np.mean(shares ** (sizes[is_repeated] - 1)))


def _fills_its_grid(
    sampler: Sampler, distinct: NDArray[np.intp], columns: NDArray[np.intp]
) -> bool:
    """Whether the distinct rows are about all that their columns' values could combine to."""
    log_combinations, rows = 0.0, distinct[:: 1 + len(distinct) // 65536]
    for column in columns[:: 1 + len(columns) // 1024, None]:
        sample = sampler.take(rows, column)
        shares = np.unique(sample.values, return_counts=True)[1] / len(rows)
        log_combinations -= float(shares @ np.log(shares))
        is_continuous = len(shares) > _MAX_DISCRETE_VALUES and not sample.categorical[0]
        if is_continuous or log_combinations > math.log(2 * len(distinct)):
            return False
    return len(columns) < 1024


def _whole_table_copies(groups: NDArray[np.int32], y: NDArray[Any]) -> NDArray[np.int32] | None:
    """Among rows that also repeat by chance: the copies, if every row is there k times over."""
    equal = _renumber(groups, number_values(y)[1])
    if (n_copies := np.gcd.reduce(np.bincount(equal))) == 1:
        return None
    copies = np.empty(len(y), np.int32)
    copies[np.argsort(equal, kind="stable")] = np.arange(len(y)) // n_copies
    return copies


def _renumber(groups: NDArray[np.int32], parts: NDArray[Any]) -> NDArray[np.int32]:
    """Divide each group by ``parts``."""
    return number_values(groups.astype(np.int64) << 32 | parts)[1]


def _joined_columns(sampler: Sampler) -> Iterator[NDArray[np.intp]]:
    """Guesses at the columns that a join has repeated, such as a customer's among their orders.

    They are those that pairs of rows share far beyond chance. The pairs are first neighbours, and
    then rows with the same value in the column whose ties most often share their target.
    """
    if len(sampler.rows) <= _MIN_ENTITIES:
        return
    rows, next_rows = sampler.neighbours
    if _agreement(rows.y, next_rows.y, rows.y) >= _JOIN_AGREEMENT:
        yield from _shared_columns(sampler, _agreement(rows.values, next_rows.values, rows.values))

    # A sample of k * sqrt(n) rows holds about k * k / 2 pairs of copies if each row has one.
    sample = sampler.random(max(2048, 16 * math.isqrt(len(sampler.rows))))
    best, key, pairs = _JOIN_AGREEMENT, None, None
    for column, values in enumerate(sample.values):
        order = np.argsort(values, kind="stable")
        is_tied = np.diff(values[order], prepend=np.nan) == 0
        seconds = np.flatnonzero(is_tied[1:] & ~is_tied[:-1]) + 1  # one pair for each value
        if len(seconds) >= _MIN_PAIRS:
            tied = order[seconds - 1], order[seconds]
            agreement = _agreement(sample.y[tied[0]], sample.y[tied[1]], sample.y)
            if (lower_bound := agreement - 1 / math.sqrt(len(seconds))) > best:
                best, key, pairs = lower_bound, column, tied
    if pairs is not None:
        shared = _agreement(sample.values[:, pairs[0]], sample.values[:, pairs[1]], sample.values)
        shared[key] = best
        yield from _shared_columns(sampler, shared)


def _shared_columns(sampler: Sampler, agreement: NDArray[np.float64]) -> Iterator[NDArray[np.intp]]:
    is_shared = agreement >= max(0.8 * agreement.max(), _JOIN_AGREEMENT)
    if is_shared.any() and not is_shared.all():
        yield sampler.columns[is_shared]


def _agreement(first: NDArray[Any], second: NDArray[Any], others: NDArray[Any]) -> Any:
    """How often pairs are equal along the last axis, beyond how often shuffled ``others`` are."""
    chance = (others[..., 1:] == others[..., :-1]).mean(axis=-1)
    return _beyond_chance((first == second).mean(axis=-1), chance)


def _beyond_chance(observed: Any, chance: Any) -> Any:
    """Cohen's kappa: 0 at the level of chance, and 1 for agreement throughout."""
    return (observed - chance) / np.maximum(1 - chance, 1e-9)
