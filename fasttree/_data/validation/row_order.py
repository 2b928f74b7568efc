"""A sign test for serial dependence: whether rows come in groups or in time order."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .row_sample import RowSample, RowSampler

_MIN_ROWS, _MIN_STEPS = 20, 20
_TARGET_Z, _COLUMN_Z = 3.0, 4.0  # the second is higher because there are many columns
_SORTED_FRACTION = 0.9  # of the steps that go in one direction


def neighbours_are_dependent(sampler: RowSampler) -> bool:
    """Whether a model could recognise a row's neighbours by their features, and copy their target.

    Each row is compared with its neighbour and with a control row that has a similar target, so a
    table that is merely sorted by the target does not count.
    """
    if len(sampler.rows) < _MIN_ROWS:
        return False
    rows, next_rows = sampler.neighbours
    if not sampler.classifies and _is_monotonic(rows.y, next_rows.y):
        return False
    if sampler.classifies and _is_sorted_by_class_and_column(rows):
        return False
    target_z = _sign_test(rows.y, next_rows.y, np.roll(rows.y, 1), sampler.classifies)
    if not sampler.matrix.n_columns:  # only the target is known
        return bool(target_z > _COLUMN_Z)
    by_target = np.argsort(next_rows.y, kind="stable")
    controls = np.empty_like(by_target)
    controls[by_target] = np.roll(by_target, 1)
    control_values = (values[controls] for values in next_rows.values)
    z_scores = map(_sign_test, rows.values, next_rows.values, control_values, rows.categorical)
    is_dependent = np.fromiter(z_scores, float) > _COLUMN_Z
    # Sorting by a column makes neighbours similar in it, even if the rows are independent.
    in_order = rows.values[is_dependent][:, np.argsort(rows.positions)]
    if all(map(_is_sorted, in_order, rows.categorical[is_dependent])):
        return False
    return bool(target_z > _TARGET_Z or is_dependent.sum() >= 2)


def _is_sorted(values: NDArray[np.float64], is_categorical: bool) -> bool:
    """Categories count as sorted in any order, as long as each forms one run."""
    if is_categorical:
        return bool(_SORTED_FRACTION * np.count_nonzero(np.diff(values)) < len(np.unique(values)))
    return _is_monotonic(values[:-1], values[1:])


def _is_monotonic(values: NDArray[Any], next_values: NDArray[Any]) -> bool:
    n_rises, n_falls = np.sum(next_values > values), np.sum(next_values < values)
    return bool(max(n_rises, n_falls) >= _SORTED_FRACTION * (n_rises + n_falls))


def _is_sorted_by_class_and_column(sample: RowSample) -> bool:
    """If so, blocks would hold out one class's rows of a value, and train on another's."""
    order = np.argsort(sample.positions)
    is_within_class = np.diff(sample.y[order]) == 0
    if np.count_nonzero(~is_within_class) >= len(np.unique(sample.y)):
        return False
    steps = np.sign(np.diff(sample.values[:, order]))
    n_steps, net = np.abs(steps) @ is_within_class, steps @ is_within_class
    restarts = (steps[:, ~is_within_class] * net[:, None] < 0).any(axis=1)
    is_sorted = (n_steps >= _MIN_STEPS) & (np.abs(net) >= _SORTED_FRACTION * n_steps)
    return bool(np.any(restarts & is_sorted))


def _sign_test(
    values: NDArray[Any], neighbours: NDArray[Any], controls: NDArray[Any], is_categorical: bool
) -> float:
    """The z-score of the values being nearer to their neighbours than to the controls."""
    if is_categorical:
        near, far = values != neighbours, values != controls
    else:
        near, far = np.abs(values - neighbours), np.abs(values - controls)
    wins, losses = np.count_nonzero(near < far), np.count_nonzero(near > far)
    return float((wins - losses) / np.sqrt(np.maximum(wins + losses, 1)))
