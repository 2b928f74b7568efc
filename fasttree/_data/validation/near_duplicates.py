"""Find copies whose numbers differ slightly, as they do after adding noise or changing precision.

Numbers are rounded to a grid. As the grid gets finer, rows that shared a cell by chance soon part,
while near copies go on sharing one.
"""

import math

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._core.data.row_values import hash_rows
from ..factorize import factorize_values
from .duplicates import shares_target, split_common_cases
from .row_sample import MISSING, RowSampler

_MIN_GROUPS, _MIN_PAIRS = 100, 16
_MAX_COLUMNS = 12
_WIDTHS = 0.5 ** np.arange(1, 10)  # of a cell, in interquartile ranges
_STAYING_SHARE, _MAX_CELL_GROWTH = 0.7, 1.3  # when the width is halved
_SHIFTS = 0.13, 0.46, 0.79  # copies that one grid parts share a cell of another


def find_near_copies(sampler: RowSampler) -> NDArray[np.int32] | None:
    """The group of each of the sampler's rows; None unless many rows are near copies."""
    if len(sampler.rows) <= _MIN_GROUPS or not sampler.matrix.n_columns:
        return None
    sample = sampler.scattered
    is_continuous = ~sample.categorical & (sample.ranks.max(axis=1) > len(sample.y) // 2)
    columns = np.flatnonzero(is_continuous)[:_MAX_COLUMNS]
    if len(columns) < 2:
        return None
    known = (values[values > MISSING] for values in np.sort(sample.values[columns]))
    spreads = np.array(
        [[values[3 * len(values) // 4] - values[len(values) // 4]] for values in known]
    )
    if (width := _find_width(sample.values[columns], spreads)) is None:
        return None

    values = sampler.take(sampler.rows, sampler.columns[columns]).values
    grids = [_cells(values, spreads * width, shift) for shift in _SHIFTS]
    groups = np.arange(len(sampler.rows))
    for cells in 2 * grids:  # each row takes the least number in its cell, and passes it on
        least = np.full(cells.max() + 1, len(groups))
        np.minimum.at(least, cells, groups)
        groups = least[cells]
    firsts, numbers = factorize_values(groups)
    y = sampler.y[sampler.rows]
    if len(firsts) < _MIN_GROUPS or not shares_target(firsts, numbers, y):
        return None
    return split_common_cases(firsts, numbers, y)


def _find_width(values: NDArray[np.float64], spreads: NDArray[np.float64]) -> float | None:
    """The finest at which most near copies still share a cell, if there are any."""
    n_distinct = int(_number_rows(values).max()) + 1
    found, n_found, previous = None, math.inf, None
    for width in _WIDTHS:
        n_cells = int(_cells(values, spreads * width, _SHIFTS[0]).max()) + 1
        if (n_sharing := n_distinct - n_cells) < _MIN_PAIRS:
            break
        if found is None and previous and n_cells <= _MAX_CELL_GROWTH * previous:
            n_found = n_distinct - previous
        if n_sharing >= _STAYING_SHARE * n_found:
            found = float(width)
        previous = n_cells
    return found


def _cells(
    values: NDArray[np.float64], widths: NDArray[np.float64], shift: float
) -> NDArray[np.int32]:
    with np.errstate(all="ignore"):  # missing values share the cell at minus infinity
        return _number_rows(np.floor(values / widths + shift))


def _number_rows(values: NDArray[np.float64]) -> NDArray[np.int32]:
    return factorize_values(hash_rows(Matrix.from_array(values.T), np.arange(len(values))))[1]
