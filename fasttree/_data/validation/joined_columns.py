"""Guess which columns a join has repeated, such as a customer's among their orders.

They are the columns that some pairs of rows share far beyond chance, along with the target.
"""

import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .row_sample import RowSample, RowSampler

_MIN_PAIRS, _MAX_KEYS, _MAX_KEY_COLUMNS = 16, 3, 3
# Agreement beyond chance, from 0 to 1. Half of all neighbours are copies if each row has one.
_SOME, _NEIGHBOURS, _NEARLY_ALL = 0.1, 0.4, 0.8

Pairs: TypeAlias = tuple[NDArray[np.intp], NDArray[np.intp]]


def joined_columns(sampler: RowSampler) -> Iterator[NDArray[np.intp]]:
    """Guesses from neighbouring rows, and then from rows that are tied in some column."""
    rows, next_rows = sampler.neighbours
    if _agreement(rows.y, next_rows.y, rows.y) >= _NEIGHBOURS:
        shared = _agreement(rows.values, next_rows.values, rows.values)
        yield from _some_but_not_all(
            sampler, shared >= max(_NEARLY_ALL * shared.max(), _NEIGHBOURS)
        )

    sample = sampler.scattered
    promise = np.array([_promise_as_key(values, sample.y) for values in sample.ranks])
    for column in np.argsort(-promise, kind="stable")[:_MAX_KEYS]:
        if promise[column] >= _SOME:
            yield from _some_but_not_all(sampler, _shared_with_key(sample, column))


def beyond_chance(observed: Any, chance: Any) -> Any:
    """Cohen's kappa: 0 at the level of chance, and 1 for agreement throughout."""
    return (observed - chance) / np.maximum(1 - chance, 1e-9)


def _promise_as_key(values: NDArray[np.uint16], y: NDArray[Any]) -> float:
    """How much more often equal values share their target than adjacent ones do, at the least."""
    if len(values) - 1 - int(values.max()) < _MIN_PAIRS:
        return 0.0
    order = np.argsort(values, kind="stable")
    is_tied, shares_target = values[order[1:]] == values[order[:-1]], y[order[1:]] == y[order[:-1]]
    is_first_tie = is_tied & ~np.append(False, is_tied[:-1])  # so that no one value decides
    if (n_pairs := int(np.count_nonzero(is_first_tie))) < _MIN_PAIRS:
        return 0.0
    agreement = beyond_chance(shares_target[is_first_tie].mean(), shares_target[~is_tied].mean())
    return float(agreement - 2 / math.sqrt(n_pairs))


def _shared_with_key(sample: RowSample, column: int) -> NDArray[np.bool_]:
    """Different customers can tie in one column, so more are added until ties share the target."""
    key, chance = [column], _chance_of_a_tie(sample.ranks)
    while len(key) <= _MAX_KEY_COLUMNS:
        first, second = _tied_pairs(sample.ranks[key])
        if len(first) < _MIN_PAIRS:
            break
        shared = _agreement(sample.ranks[:, first], sample.ranks[:, second], sample.ranks)
        candidates = np.flatnonzero((shared >= _SOME) & (shared < _NEARLY_ALL))
        if _agreement(sample.y[first], sample.y[second], sample.y) >= 1 - _SOME:
            return np.asarray(shared >= _NEARLY_ALL)
        if not len(candidates):
            break
        key.append(candidates[chance[candidates].argmin()])
    return np.zeros(len(sample.ranks), bool)


def _tied_pairs(key: NDArray[np.uint16]) -> Pairs:
    """Two rows for each combination of values that is repeated."""
    order = np.lexsort(key)
    is_tied = (key[:, order[1:]] == key[:, order[:-1]]).all(axis=0)
    firsts = np.flatnonzero(is_tied & ~np.append(False, is_tied[:-1]))
    return order[firsts], order[firsts + 1]


def _some_but_not_all(
    sampler: RowSampler, is_shared: NDArray[np.bool_]
) -> Iterator[NDArray[np.intp]]:
    """One column alone that fixes the target is more likely to be what the model should learn."""
    if 2 <= np.count_nonzero(is_shared) < len(is_shared):
        yield sampler.columns[is_shared]


def _agreement(first: NDArray[Any], second: NDArray[Any], shuffled: NDArray[Any]) -> Any:
    """How often pairs are equal along the last axis, beyond chance."""
    return beyond_chance((first == second).mean(axis=-1), _chance_of_a_tie(shuffled))


def _chance_of_a_tie(shuffled: NDArray[Any]) -> Any:
    return (shuffled[..., 1:] == shuffled[..., :-1]).mean(axis=-1)
