"""Robust standardisation: bring numeric columns of any size and tails to a deviation of about 1.

A row of ``scales`` is a `ColumnScale` of _core/recall/features.pxd. It is computed by sorting and
basic arithmetic alone, so that every CPU gives the same bits.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.recall.features import MAX_SCALE_COUNT, read_distances

Floats: TypeAlias = NDArray[np.float64]

ORIGIN, KNEE, CENTER, SPREAD, COUNT = range(5)

_SAMPLE_SIZE = 2048
_BLOCK_VALUES = 1 << 20
_MIN_TAIL_VALUES = 30
_HEAVY_TAIL = 12  # the 99th percentile of distances over their median: 3.8 if normal, 64 if Cauchy


def refine_scales(
    scales: Floats, matrix: Matrix, rows: NDArray[np.uint32], columns: NDArray[np.intp]
) -> None:
    """Update, from these rows, the scales of the columns that still need more values."""
    columns = columns[(scales[columns, COUNT] < MAX_SCALE_COUNT) | (scales[columns, SPREAD] == 0)]
    if len(rows) > _SAMPLE_SIZE:
        # Golden-ratio steps cover the table evenly, without aliasing any period in it.
        indices = np.arange(_SAMPLE_SIZE) * 0.6180339887498949 % 1 * len(rows)
        _refine(scales, matrix, rows[np.sort(indices.astype(np.intp))], columns)
        columns = columns[scales[columns, SPREAD] == 0]  # they may vary outside the sample
    _refine(scales, matrix, rows, columns)


def _refine(
    scales: Floats, matrix: Matrix, rows: NDArray[np.uint32], columns: NDArray[np.intp]
) -> None:
    step = max(1, _BLOCK_VALUES // len(rows))
    with np.errstate(all="ignore"):
        for start in range(0, len(columns), step):
            block = columns[start : start + step]
            if len(new := block[scales[block, COUNT] == 0]):
                values = read_distances(matrix, rows, new, scales)
                scales[new, ORIGIN], scales[new, KNEE] = _choose_transforms(values)
            found = _compute_moments(read_distances(matrix, rows, block, scales))
            merged = _merge_moments(tuple(scales[block, CENTER:].T), found)
            scales[block, CENTER:] = np.transpose(merged)


def _choose_transforms(values: Floats) -> tuple[Floats, Floats]:
    """Each column's origin and, if its tails are heavy, the knee of a log transform."""
    values = _finite(values)
    minimum, median = _quantiles(values, 0, 0.5)
    distances = _distances(values, median)
    usual, far = _quantiles(distances, 0.5, 0.99)
    heavy = (far > _HEAVY_TAIL * usual) & (np.isfinite(distances).sum(axis=1) >= _MIN_TAIL_VALUES)
    origin = np.where(heavy & (median - minimum < 3 * usual), minimum, median)  # one tail, or two
    knee = np.zeros(len(values))
    [knee[heavy]] = _quantiles(_distances(values[heavy], origin[heavy]), 0.1)
    return origin, knee


def _compute_moments(values: Floats) -> tuple[Floats, ...]:
    """Each column's mean, deviation and count, winsorised at the 1st and 99th percentiles."""
    values = _finite(values)
    minimum, low, high, maximum = _quantiles(values, 0, 0.01, 0.99, 1)
    low, high = np.where(low < high, (low, high), (minimum, maximum))
    unit = np.maximum(np.maximum(-low, high), 1e-300)  # so that squares cannot overflow
    values = values.clip(low[:, None], high[:, None]) / unit[:, None]
    count = np.isfinite(values).sum(axis=1)
    mean = np.nansum(values, axis=1) / count.clip(1)
    variance = np.nansum((values - mean[:, None]) ** 2, axis=1) / count.clip(1)
    return mean * unit, np.where(low < high, np.sqrt(variance) * unit, 0), count


def _merge_moments(old: tuple[Floats, ...], new: tuple[Floats, ...]) -> tuple[Floats, ...]:
    """The mean, deviation and count of the union of two samples."""
    count = old[2] + new[2]
    fraction = new[2] / count.clip(1)
    half_shift = np.where(old[2] * new[2] > 0, new[0] / 2 - old[0] / 2, 0)
    sizes = np.array([old[1], new[1], abs(half_shift)])
    unit = sizes.max(axis=0).clip(1e-300)
    parts = (sizes / unit) ** 2 * [1 - fraction, fraction, 4 * fraction * (1 - fraction)]
    mean = old[0] * (1 - fraction) + new[0] * fraction
    spread = np.sqrt(parts.sum(axis=0)) * unit
    return np.nan_to_num(mean), np.nan_to_num(spread), count.clip(0, MAX_SCALE_COUNT)


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _distances(values: Floats, origins: Floats) -> Floats:
    """The distances from the origins, with NaN for those that are zero or infinite."""
    distances = abs(values - origins[:, None])
    return np.where((distances > 0) & (distances < np.inf), distances, np.nan)


def _quantiles(values: Floats, *levels: float) -> Floats:
    """By level and column, ignoring NaN; 0 for a column that is all NaN."""
    last = (values == values).sum(axis=1).clip(1) - 1
    indices = np.rint(np.outer(levels, last)).astype(np.intp)
    found: Floats = np.nan_to_num(np.sort(values, axis=1)[np.arange(len(values)), indices])
    return found + 0.0  # sorts differ on where -0 goes
