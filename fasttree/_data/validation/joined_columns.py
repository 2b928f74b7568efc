"""Find the columns that a join has repeated, such as a customer's columns among their orders.

In some pairs of rows, these columns and the target are equal far more often than by chance.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .row_sample import RowSample, RowSampler

_MIN_PAIRS, _MAX_KEYS, _MAX_KEY_COLUMNS = 16, 3, 3
# Levels of Cohen's kappa. If each row has one duplicate, half of all neighbouring pairs agree.
_SOME, _NEIGHBOURS, _NEARLY_ALL = 0.1, 0.4, 0.8


def find_joined_columns(sampler: RowSampler) -> Iterator[NDArray[np.intp]]:
    """Candidate sets of columns: from neighbouring rows, then from rows tied in a likely key."""
    rows, next_rows = sampler.neighbours
    if _agreement(rows.y, next_rows.y, rows.y) >= _NEIGHBOURS:
        kappas = _agreement(rows.values, next_rows.values, rows.values)
        yield from _proper_subset(sampler, kappas >= max(_NEARLY_ALL * kappas.max(), _NEIGHBOURS))

    sample = sampler.scattered
    scores = np.array([_score_as_key(values, sample.y) for values in sample.ranks])
    for column in np.argsort(-scores, kind="stable")[:_MAX_KEYS]:
        if scores[column] >= _SOME:
            yield from _proper_subset(sampler, _columns_tied_with(sample, column))


def cohen_kappa(observed: Any, chance: Any) -> Any:
    """0 if the observed agreement is that of chance, and 1 if it is perfect."""
    return (observed - chance) / np.maximum(1 - chance, 1e-9)


def _score_as_key(values: NDArray[np.uint16], y: NDArray[Any]) -> float:
    """A lower bound on how much more often equal values have one target than adjacent ones do."""
    if len(values) - 1 - int(values.max()) < _MIN_PAIRS:
        return 0.0
    order = np.argsort(values, kind="stable")
    is_tied, same_target = values[order[1:]] == values[order[:-1]], y[order[1:]] == y[order[:-1]]
    is_first_tie = is_tied & ~np.append(False, is_tied[:-1])  # one pair for each repeated value
    if (n_pairs := int(np.count_nonzero(is_first_tie))) < _MIN_PAIRS:
        return 0.0
    agreement = cohen_kappa(same_target[is_first_tie].mean(), same_target[~is_tied].mean())
    return float(agreement - 2 / math.sqrt(n_pairs))


def _columns_tied_with(sample: RowSample, column: int) -> NDArray[np.bool_]:
    """Two customers can tie in one column, so extend the key until ties agree on the target."""
    key, chance = [column], _tie_probability(sample.ranks)
    while len(key) <= _MAX_KEY_COLUMNS:
        first, second = _tied_pairs(sample.ranks[key])
        if len(first) < _MIN_PAIRS:
            break
        kappas = _agreement(sample.ranks[:, first], sample.ranks[:, second], sample.ranks)
        candidates = np.flatnonzero((kappas >= _SOME) & (kappas < _NEARLY_ALL))
        if _agreement(sample.y[first], sample.y[second], sample.y) >= 1 - _SOME:
            return np.asarray(kappas >= _NEARLY_ALL)
        if not len(candidates):
            break
        key.append(candidates[chance[candidates].argmin()])
    return np.zeros(len(sample.ranks), bool)


def _tied_pairs(key: NDArray[np.uint16]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Two rows for each combination of values that is repeated."""
    order = np.lexsort(key)
    is_tied = (key[:, order[1:]] == key[:, order[:-1]]).all(axis=0)
    firsts = np.flatnonzero(is_tied & ~np.append(False, is_tied[:-1]))
    return order[firsts], order[firsts + 1]


def _proper_subset(sampler: RowSampler, is_joined: NDArray[np.bool_]) -> Iterator[NDArray[np.intp]]:
    """Skip a single column: if it determines the target, the model should probably learn it."""
    if 2 <= np.count_nonzero(is_joined) < len(is_joined):
        yield sampler.columns[is_joined]


def _agreement(first: NDArray[Any], second: NDArray[Any], shuffled: NDArray[Any]) -> Any:
    """Cohen's kappa of the pairs along the last axis."""
    return cohen_kappa((first == second).mean(axis=-1), _tie_probability(shuffled))


def _tie_probability(shuffled: NDArray[Any]) -> Any:
    return (shuffled[..., 1:] == shuffled[..., :-1]).mean(axis=-1)
