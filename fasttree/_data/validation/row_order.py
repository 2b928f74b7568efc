"""Test whether neighbouring rows are dependent, as they are in groups or in time order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .row_sample import RowSample, RowSampler

_MIN_ROWS, _MIN_STEPS = 20, 20
_TARGET_Z, _COLUMN_Z = 3.0, 4.0  # the second is higher because there are many columns
_SORTED_SHARE = 0.9  # of the steps that go one way


def neighbours_are_dependent(sampler: RowSampler) -> bool:
    """Whether a model could tell a row's neighbours by their columns, and so learn its target.

    A row is compared with its neighbour and with another row whose target is like its own. So a
    table that is merely sorted by the target does not count.
    """
    if len(sampler.rows) < _MIN_ROWS:
        return False
    rows, next_rows = sampler.neighbours
    if not sampler.classifies and _goes_one_way(rows.y, next_rows.y):
        return False
    if sampler.classifies and _is_sorted_by_class_and_column(rows):
        return False
    target_z = _nearness(rows.y, next_rows.y, np.roll(rows.y, 1), sampler.classifies)
    if not sampler.matrix.n_columns:  # only the target is known
        return bool(target_z > _COLUMN_Z)
    by_target = np.argsort(next_rows.y, kind="stable")
    controls = np.empty_like(by_target)
    controls[by_target] = np.roll(by_target, 1)
    is_dependent = np.array([
        _nearness(own, after, after[controls], is_categorical) > _COLUMN_Z
        for own, after, is_categorical in zip(
            rows.values, next_rows.values, rows.categorical, strict=True
        )
    ])  # fmt: skip
    # Sorting by a column makes neighbours alike in it, however independent the rows are.
    in_order = rows.values[is_dependent][:, np.argsort(rows.positions)]
    if all(map(_is_sorted, in_order, rows.categorical[is_dependent])):
        return False
    return bool(target_z > _TARGET_Z or is_dependent.sum() >= 2)


def _is_sorted(values: NDArray[np.float64], is_categorical: bool) -> bool:
    """Categories may be in any order, as long as each has one run."""
    if is_categorical:
        return bool(_SORTED_SHARE * np.count_nonzero(np.diff(values)) < len(np.unique(values)))
    return _goes_one_way(values[:-1], values[1:])


def _goes_one_way(values: NDArray[Any], next_values: NDArray[Any]) -> bool:
    n_rises, n_falls = np.sum(next_values > values), np.sum(next_values < values)
    return bool(max(n_rises, n_falls) >= _SORTED_SHARE * (n_rises + n_falls))


def _is_sorted_by_class_and_column(sample: RowSample) -> bool:
    """Blocks would then hold out a value's rows of one class, and fit its rows of another."""
    order = np.argsort(sample.positions)
    is_within_class = np.diff(sample.y[order]) == 0
    if np.count_nonzero(~is_within_class) >= len(np.unique(sample.y)):
        return False
    steps = np.sign(np.diff(sample.values[:, order]))
    n_steps, net = np.abs(steps) @ is_within_class, steps @ is_within_class
    restarts = (steps[:, ~is_within_class] * net[:, None] < 0).any(axis=1)
    return bool(
        np.any(restarts & (n_steps >= _MIN_STEPS) & (np.abs(net) >= _SORTED_SHARE * n_steps))
    )


def _nearness(
    values: NDArray[Any], neighbours: NDArray[Any], controls: NDArray[Any], is_categorical: bool
) -> float:
    """A sign test's z-score that values are nearer to their neighbours than to the controls."""
    if is_categorical:
        near, far = values != neighbours, values != controls
    else:
        near, far = np.abs(values - neighbours), np.abs(values - controls)
    wins, losses = np.count_nonzero(near < far), np.count_nonzero(near > far)
    return float((wins - losses) / np.sqrt(np.maximum(wins + losses, 1)))
