"""Find the rare and far-out values that a survey's sample missed, so that they get bins too."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from .._core.base.thread_pool import ThreadPool
from .._core.data.bin_mapper import BinMapper
from .._core.data.matrix import Matrix
from .._core.data.sample_coverage import find_uncovered
from ._engines import Frame
from ._schema_inference import Survey, _stacked

# Of a column. A wide frame keeps fewer, since a worker holds several partitions' at once.
_MIN_KEPT, _MAX_KEPT, _KEPT_CELLS = 256, 4096, 1 << 18


def with_missed_values(
    frame: Frame, survey: Survey, read: Callable[[Any], tuple[Matrix, Any]], coverage: BinMapper
) -> Any:
    """The sample, followed by copies of its first row in which each column has its missed values.

    ``read`` gives a partition's used columns, and flags for its rows of positive weight.
    """
    names = [survey.roles.features[i] for i in survey.schema.used_columns]
    limit = min(max(_KEPT_CELLS // max(len(names), 1), _MIN_KEPT), _MAX_KEPT)
    find = partial(_find, read, names, coverage, limit)
    missed = frame.partitions(survey.roles.names).reduce(find, partial(_join, limit))
    if not missed:
        return survey.sample
    n_rows = max(map(len, missed.values()))
    added = survey.sample.take([0] * n_rows).reset_index(drop=True)
    for name, values in missed.items():
        added[name] = _stacked([values, added[[name]]])[name].array[:n_rows]
    return _stacked([survey.sample, added])


def _find(
    read: Callable[[Any], tuple[Matrix, Any]],
    names: list[Hashable],
    coverage: BinMapper,
    limit: int,
    rows: Any,
) -> dict[Hashable, Any] | None:
    if not len(rows):
        return None
    matrix, eligible = read(rows)
    starts, indices = find_uncovered(matrix, coverage, eligible.view(np.uint8), ThreadPool(1))
    return {
        names[i]: _taken(rows[[names[i]]], indices[starts[i] : starts[i + 1]][:limit])
        for i in np.flatnonzero(np.diff(starts))
    }


def _join(limit: int, one: dict[Hashable, Any], other: dict[Hashable, Any]) -> dict[Hashable, Any]:
    joined = one | other
    for name in one.keys() & other.keys():
        both = _stacked([one[name], other[name]])
        joined[name] = _taken(both, np.arange(min(len(both), limit)))
    return joined


def _taken(frame: Any, rows: Any) -> Any:
    """A copy with no index, which would double its size."""
    return frame.take(rows).reset_index(drop=True)
