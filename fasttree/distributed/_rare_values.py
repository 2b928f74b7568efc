"""Find the rare and extreme values that the frame's sample missed, so that they get bins too."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from .._core.base.thread_pool import ThreadPool
from .._core.data.bin_mapper import BinMapper
from .._core.data.matrix import Matrix
from .._core.data.sample_coverage import find_uncovered
from ._engines import Frame
from ._schema_inference import FrameSummary, concat_frames

# Values per column. A wide frame keeps fewer, since a worker holds several partitions' at once.
_MIN_KEPT, _MAX_KEPT, _KEPT_CELLS = 256, 4096, 1 << 18

# From a partition to its used columns, and a mask of its rows of positive weight.
_Reader: TypeAlias = Callable[[Any], tuple[Matrix, Any]]
# By column: a NumPy or pandas array. A series for each would cost more than the search does.
_Values: TypeAlias = dict[Hashable, Any]


def add_rare_values(frame: Frame, summary: FrameSummary, read: _Reader, coverage: BinMapper) -> Any:
    """The sample, followed by copies of its first row in which each column has its rare values."""
    names = [summary.roles.features[i] for i in summary.schema.used_columns]
    limit = min(max(_KEPT_CELLS // max(len(names), 1), _MIN_KEPT), _MAX_KEPT)
    find = partial(_find_rare_values, read, names, coverage, limit)
    found = frame.partitions(summary.roles.names).reduce(find, partial(_merge_values, limit))
    if not found:
        return summary.sample
    n_rows = max(map(len, found.values()))
    added = summary.sample.take([0] * n_rows).reset_index(drop=True)
    for name, values in found.items():
        added[name] = _as_series(_concat_arrays(values, _as_array(added[name]))[:n_rows]).array
    return concat_frames([summary.sample, added])


def _find_rare_values(
    read: _Reader, names: list[Hashable], coverage: BinMapper, limit: int, rows: Any
) -> _Values | None:
    if not len(rows):
        return None
    matrix, eligible = read(rows)
    starts, indices = find_uncovered(matrix, coverage, eligible.view(np.uint8), ThreadPool(1))
    return {
        names[i]: _as_array(rows[names[i]]).take(indices[starts[i] : starts[i + 1]][:limit])
        for i in np.flatnonzero(np.diff(starts))
    }


def _merge_values(limit: int, one: _Values, other: _Values) -> _Values:
    both = one.keys() & other.keys()
    return one | other | {n: _concat_arrays(one[n], other[n])[:limit].copy() for n in both}


def _concat_arrays(one: Any, other: Any) -> Any:
    if isinstance(one, np.ndarray) and isinstance(other, np.ndarray) and one.dtype == other.dtype:
        return np.concatenate((one, other))
    return _as_array(concat_frames([_as_series(each).to_frame() for each in (one, other)])[0])


def _as_array(series: Any) -> Any:
    return series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array


def _as_series(array: Any) -> Any:
    import pandas as pd

    return pd.Series(array, dtype=array.dtype)
