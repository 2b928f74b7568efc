"""The sample of the training rows that pilot fits run on."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...._core.data.matrix import Matrix
from ...._core.data.row_sampling import subsample_counts
from ...._core.data.row_values import copy_values
from ...._data.columns import ConvertedColumn
from ...._fit_data import Dataset
from ..early_stopping import LossRows

_MAX_FITTED_ROWS, _MAX_HELD_OUT_ROWS = 20_000, 10_000


def choose_rows(rows: LossRows, seed: int) -> NDArray[np.intp]:
    """Some of the rows that a model fits, and some of those that are only scored; ascending."""
    fitted, scored, _ = rows.weights_by_total(slice(None)) > 0
    parts = (fitted, _MAX_FITTED_ROWS), (scored & ~fitted, _MAX_HELD_OUT_ROWS)
    return np.sort(np.concatenate([draw_rows(np.flatnonzero(m), n, seed) for m, n in parts]))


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
