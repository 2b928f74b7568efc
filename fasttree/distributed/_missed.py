"""Find the rare and far-out values that a survey's sample missed, so that they get bins too."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from .._core.coverage import find_missed
from .._core.cuts import Cuts
from .._core.matrix import Matrix
from .._core.team import Team
from ._engines import Frame
from ._survey import Survey, _stacked

_MAX_MISSED_VALUES = 4096  # of a column


def with_missed_values(
    frame: Frame, survey: Survey, read: Callable[[Any], tuple[Matrix, Any]], coverage: Cuts
) -> Any:
    """The sample, followed by copies of its first row in which each column has its missed values.

    ``read`` gives a partition's used columns, and flags for its rows of positive weight.
    """
    names = [survey.roles.features[i] for i in survey.schema.used]
    find = partial(_find, read, names, coverage)
    missed = frame.partitions(survey.roles.names).reduce(find, _join)
    if not missed:
        return survey.sample
    n_rows = max(map(len, missed.values()))
    added = survey.sample.take([0] * n_rows).reset_index(drop=True)
    for name, values in missed.items():
        added[name] = _stacked([values, added[[name]]])[name].array[:n_rows]
    return _stacked([survey.sample, added])


def _find(
    read: Callable[[Any], tuple[Matrix, Any]], names: list[Hashable], coverage: Cuts, rows: Any
) -> dict[Hashable, Any] | None:
    if not len(rows):
        return None
    matrix, eligible = read(rows)
    starts, indices = find_missed(matrix, coverage, eligible.view(np.uint8), Team(1))
    return {
        names[i]: rows[[names[i]]].take(indices[starts[i] : starts[i + 1]][:_MAX_MISSED_VALUES])
        for i in np.flatnonzero(np.diff(starts))
    }


def _join(one: dict[Hashable, Any], other: dict[Hashable, Any]) -> dict[Hashable, Any]:
    both = {
        name: _stacked([one[name], other[name]]).iloc[:_MAX_MISSED_VALUES]
        for name in one.keys() & other.keys()
    }
    return one | other | both
