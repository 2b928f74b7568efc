"""Samples of a training table, small enough to test for dependent rows at little cost."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..._core.data.matrix import Matrix
from ..._core.data.row_values import copy_values, hash_rows
from ..factorize import factorize_values

_MAX_COLUMNS, _MAX_NEIGHBOURS = 128, 4096
_MAX_SCATTERED = 2**16
MISSING = -1e308  # unlike NaN it equals itself, and its distance from any value is finite


@dataclass(frozen=True)
class RowSample:
    """Some rows of a table, by column and row."""

    values: NDArray[np.float64]
    categorical: NDArray[np.bool_]  # by column
    y: NDArray[Any]
    positions: NDArray[np.intp]  # in the table

    @cached_property
    def ranks(self) -> NDArray[np.uint16]:
        """Of the values in each column. NumPy sorts so narrow a type many times as fast."""
        return np.array([factorize_values(values)[1] for values in self.values], np.uint16)


@dataclass(frozen=True)
class RowSampler:
    """Draws from ``rows`` of a table. The draws have no seed, so a table has one verdict."""

    matrix: Matrix
    y: NDArray[Any]  # a label or a value for each row of the matrix
    classifies: bool
    rows: NDArray[np.intp]  # ascending

    @cached_property
    def columns(self) -> NDArray[np.intp]:
        """Those that are sampled: all of them, or an evenly spaced choice."""
        n = min(self.matrix.n_columns, _MAX_COLUMNS)
        return np.arange(n) * self.matrix.n_columns // max(n, 1)

    @cached_property
    def neighbours(self) -> tuple[RowSample, RowSample]:
        """Random rows, and the row after each."""
        places = _draw(len(self.rows) - 1, _MAX_NEIGHBOURS)
        return self.take(self.rows[places]), self.take(self.rows[places + 1])

    @cached_property
    def scattered(self) -> RowSample:
        """Random rows: k * sqrt(n) hold about k * k / 2 pairs of copies, if each row has one."""
        size = min(max(2048, 16 * math.isqrt(len(self.rows))), _MAX_SCATTERED)
        return self.take(self.rows[_draw(len(self.rows), size)])

    def take(self, rows: NDArray[np.intp], columns: NDArray[np.intp] | None = None) -> RowSample:
        """These rows of the matrix."""
        values, categorical = copy_values(
            self.matrix, rows.astype(np.uint32), self.columns if columns is None else columns
        )
        np.fmax(values, MISSING, out=values)
        np.minimum(values, 1e307, out=values)
        return RowSample(values, categorical, self.y[rows], rows)


def _draw(n: int, size: int) -> NDArray[np.intp]:
    """Distinct numbers under ``n``, in a random order: all of them, or nearly ``size``."""
    words = hash_rows(Matrix.from_array(np.arange(1, min(n, size) + 1)[:, None]), np.arange(1))
    if n <= size:
        return words.argsort()
    drawn = (words % n).astype(np.intp)
    return drawn.take(np.sort(factorize_values(drawn)[0]))
