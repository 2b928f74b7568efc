"""The sample of the training rows that pilot fits run on."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ...._core.data.matrix import Matrix
from ...._core.data.row_sampling import subsample_counts
from ...._core.data.row_values import copy_values
from ...._data.columns import ConvertedColumn
from ...._data.seeds import make_random_state
from ...._fit_data import Dataset
from ..early_stopping import LossRows

_MAX_FITTED_ROWS, _MAX_HELD_OUT_ROWS = 20_000, 10_000
_MIN_QUERIES = 100


def choose_rows(rows: LossRows, seed: int) -> NDArray[np.intp]:
    """Some of the rows that a model fits, and some of those that are only scored; ascending."""
    fitted, scored, _ = rows.weights_by_total(slice(None)) > 0
    parts = (fitted, _MAX_FITTED_ROWS), (scored & ~fitted, _MAX_HELD_OUT_ROWS)
    draw = draw_rows if rows.queries is None else partial(_draw_queries, rows.queries)
    return np.sort(np.concatenate([draw(np.flatnonzero(m), n, seed) for m, n in parts]))


def _draw_queries(
    queries: NDArray[np.int32], rows: NDArray[np.intp], limit: int, seed: int
) -> NDArray[np.intp]:
    if len(rows) <= limit:
        return rows
    random, sizes = make_random_state(seed), np.bincount(queries[rows])
    # Very large queries are thinned, or some model might hold out none of the few that fit.
    max_size = limit / min(int(np.count_nonzero(sizes)), _MIN_QUERIES)
    rows = rows[random.random(len(rows)) * sizes[queries[rows]] < max_size]
    sizes = np.bincount(queries[rows])
    order = random.permutation(len(sizes))
    is_drawn = np.zeros(len(sizes), bool)
    is_drawn[order] = np.cumsum(sizes[order]) - sizes[order] < limit
    is_drawn[order[sizes[order] > 0][:_MIN_QUERIES]] = True
    return rows[is_drawn[queries[rows]]]


def draw_rows(rows: NDArray[np.intp], limit: int, seed: int) -> NDArray[np.intp]:
    """Up to ``limit`` of the rows, at random and in their order."""
    return rows if len(rows) <= limit else rows[subsample_counts(len(rows), limit, seed) > 0]


def copy_matrix_rows(matrix: Matrix, rows: NDArray[np.intp]) -> Matrix:
    """Some rows of a dense matrix, with its numbers as doubles."""
    all_columns = np.arange(matrix.n_columns)
    values, is_categorical = copy_values(matrix, rows.astype(np.uint32), all_columns)
    columns: list[ConvertedColumn] = [(each, None, False) for each in values]
    for i in np.flatnonzero(is_categorical).tolist():
        columns[i] = np.nan_to_num(values[i], nan=-1).astype(np.int32), None, True
    return Matrix.from_columns(len(rows), columns)


def copy_dataset_rows(data: Dataset, rows: NDArray[np.intp]) -> Dataset:
    """Some rows of a dense dataset."""
    return replace(
        data,
        matrix=copy_matrix_rows(data.matrix, rows),
        y=data.y[rows],
        weights=None if data.weights is None else data.weights[rows],
        groups=None if data.groups is None else data.groups[rows],
        offsets=None if data.offsets is None else data.offsets[:, rows],
    )
