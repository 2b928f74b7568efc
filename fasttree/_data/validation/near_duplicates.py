"""Near-duplicate detection: copies whose numbers differ by added noise or by rounding.

Numbers are rounded to a grid. As the grid gets finer, rows that were in one cell by chance soon
separate, while near duplicates stay together.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._core.data.row_values import hash_rows
from ..factorize import factorize_values
from .duplicates import EqualRows
from .row_sample import MISSING, RowSampler

_MIN_GROUPS, _MIN_PAIRS = 100, 16
_MAX_COLUMNS = 12
_WIDTHS = 0.5 ** np.arange(1, 10)  # of a cell, in interquartile ranges
_MIN_STAYING_FRACTION, _MAX_CELL_GROWTH = 0.7, 1.3  # when the width is halved
_SHIFTS = 0.13, 0.46, 0.79  # duplicates that one grid separates are in one cell of another


def find_near_duplicates(sampler: RowSampler) -> NDArray[np.int32] | None:
    """The group of each of the sampler's rows; None unless many rows are near duplicates."""
    if len(sampler.rows) <= _MIN_GROUPS or not sampler.matrix.n_columns:
        return None
    sample = sampler.scattered
    is_continuous = ~sample.categorical & (sample.ranks.max(axis=1) > len(sample.y) // 2)
    columns = np.flatnonzero(is_continuous)[:_MAX_COLUMNS]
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
    equal = EqualRows(groups, sampler.y[sampler.rows])
    if len(equal.sizes) < _MIN_GROUPS or not equal.agree_on_target():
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
