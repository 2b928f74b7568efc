"""Bring columns of numbers of any size, and with any tails, to a spread of about 1.

A row of ``scales`` is a `Scale` of _core/recall_rows.pxd. Only sorting and plain arithmetic go
into it, so that every CPU finds the same.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._core.data.matrix import Matrix
from .._core.recall.features import MAX_SCALE_COUNT, read_distances

Floats: TypeAlias = NDArray[np.float64]

ORIGIN, KNEE, CENTRE, SPREAD, COUNT = range(5)

_SAMPLE = 2048
_CELLS_AT_ONCE = 1 << 20
_FEWEST_FOR_TAILS = 30
_HEAVY = 12  # the 99th percentile of distances over their median: 3.8 if normal, 64 if Cauchy


def refine_scales(
    scales: Floats, matrix: Matrix, rows: NDArray[np.uint32], columns: NDArray[np.intp]
) -> None:
    """Update, from these rows, those of the columns whose scales have not settled."""
    columns = columns[(scales[columns, COUNT] < MAX_SCALE_COUNT) | (scales[columns, SPREAD] == 0)]
    if len(rows) > _SAMPLE:
        # Steps of the golden ratio cover the table evenly, and fall in with no period of it.
        places = np.arange(_SAMPLE) * 0.6180339887498949 % 1 * len(rows)
        _refine(scales, matrix, rows[np.sort(places.astype(np.intp))], columns)
        columns = columns[scales[columns, SPREAD] == 0]  # they may vary in rows that were missed
    _refine(scales, matrix, rows, columns)


def _refine(
    scales: Floats, matrix: Matrix, rows: NDArray[np.uint32], columns: NDArray[np.intp]
) -> None:
    step = max(1, _CELLS_AT_ONCE // len(rows))
    with np.errstate(all="ignore"):
        for start in range(0, len(columns), step):
            some = columns[start : start + step]
            if len(new := some[scales[some, COUNT] == 0]):
                values = read_distances(matrix, rows, new, scales)
                scales[new, ORIGIN], scales[new, KNEE] = _choose_shapes(values)
            found = _measure(read_distances(matrix, rows, some, scales))
            scales[some, CENTRE:] = np.transpose(_pool(tuple(scales[some, CENTRE:].T), found))


def _choose_shapes(values: Floats) -> tuple[Floats, Floats]:
    """Each column's origin, and the knee of a logarithm if its tails are heavy."""
    values = _finite(values)
    least, median = _quantiles(values, 0, 0.5)
    distances = _distances(values, median)
    usual, far = _quantiles(distances, 0.5, 0.99)
    heavy = (far > _HEAVY * usual) & (np.isfinite(distances).sum(axis=1) >= _FEWEST_FOR_TAILS)
    origin = np.where(heavy & (median - least < 3 * usual), least, median)  # one tail, or two
    knee = np.zeros(len(values))
    [knee[heavy]] = _quantiles(_distances(values[heavy], origin[heavy]), 0.1)
    return origin, knee


def _measure(values: Floats) -> tuple[Floats, ...]:
    """Each column's mean, deviation and count, with its outer hundredths drawn in."""
    values = _finite(values)
    least, low, high, most = _quantiles(values, 0, 0.01, 0.99, 1)
    low, high = np.where(low < high, (low, high), (least, most))
    unit = np.maximum(np.maximum(-low, high), 1e-300)  # in which squares cannot overflow
    values = values.clip(low[:, None], high[:, None]) / unit[:, None]
    count = np.isfinite(values).sum(axis=1)
    mean = np.nansum(values, axis=1) / count.clip(1)
    variance = np.nansum((values - mean[:, None]) ** 2, axis=1) / count.clip(1)
    return mean * unit, np.where(low < high, np.sqrt(variance) * unit, 0), count


def _pool(old: tuple[Floats, ...], new: tuple[Floats, ...]) -> tuple[Floats, ...]:
    """The mean, deviation and count of two sets of values together."""
    count = old[2] + new[2]
    share = new[2] / count.clip(1)
    half_gap = np.where(old[2] * new[2] > 0, new[0] / 2 - old[0] / 2, 0)
    sizes = np.array([old[1], new[1], abs(half_gap)])
    unit = sizes.max(axis=0).clip(1e-300)
    parts = (sizes / unit) ** 2 * [1 - share, share, 4 * share * (1 - share)]
    mean = old[0] * (1 - share) + new[0] * share
    spread = np.sqrt(parts.sum(axis=0)) * unit
    return np.nan_to_num(mean), np.nan_to_num(spread), count.clip(0, MAX_SCALE_COUNT)


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)


def _distances(values: Floats, origins: Floats) -> Floats:
    """Those that are not zero."""
    distances = abs(values - origins[:, None])
    return np.where((distances > 0) & (distances < np.inf), distances, np.nan)


def _quantiles(values: Floats, *levels: float) -> Floats:
    """By level and column, passing over NaN; 0 for a column of nothing else."""
    last = (values == values).sum(axis=1).clip(1) - 1
    places = np.rint(np.outer(levels, last)).astype(np.intp)
    found: Floats = np.nan_to_num(np.sort(values, axis=1)[np.arange(len(values)), places])
    return found + 0.0  # sorts differ on where -0 goes
