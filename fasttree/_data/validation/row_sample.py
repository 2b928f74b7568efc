"""Small samples of a training table, on which the tests for dependent rows are cheap."""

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
    """Some rows of a table. ``values`` has shape (n_columns, n_rows)."""

    values: NDArray[np.float64]
    categorical: NDArray[np.bool_]  # by column
    y: NDArray[Any]
    positions: NDArray[np.intp]  # in the table

    @cached_property
    def ranks(self) -> NDArray[np.uint16]:
        """Dense ranks within each column, as uint16 because NumPy sorts that type much faster."""
        return np.array([factorize_values(values)[1] for values in self.values], np.uint16)


@dataclass(frozen=True)
class RowSampler:
    """Samples from ``rows``. It takes no seed, so the same table always gives the same result."""

    matrix: Matrix
    y: NDArray[Any]  # a label or a value for each row of the matrix
    classifies: bool
    rows: NDArray[np.intp]  # ascending

    @cached_property
    def columns(self) -> NDArray[np.intp]:
        """The columns to sample: all of them, or an evenly spaced subset."""
        n = min(self.matrix.n_columns, _MAX_COLUMNS)
        return np.arange(n) * self.matrix.n_columns // max(n, 1)

    @cached_property
    def neighbours(self) -> tuple[RowSample, RowSample]:
        """Random rows, and the row after each."""
        indices = _draw(len(self.rows) - 1, _MAX_NEIGHBOURS)
        return self.take(self.rows[indices]), self.take(self.rows[indices + 1])

    @cached_property
    def scattered(self) -> RowSample:
        """Random rows. If every row has a duplicate, k * sqrt(n) rows hold k * k / 2 pairs."""
        size = min(max(2048, 16 * math.isqrt(len(self.rows))), _MAX_SCATTERED)
        return self.take(self.rows[_draw(len(self.rows), size)])

    @cached_property
    def row_hashes(self) -> NDArray[np.uint64]:
        """A hash of all the columns, for each of ``rows``."""
        return hash_rows(self.matrix, np.arange(self.matrix.n_columns))[self.rows]

    def take(self, rows: NDArray[np.intp], columns: NDArray[np.intp] | None = None) -> RowSample:
        """Copy these rows, with missing and infinite values replaced by finite ones."""
        values, categorical = copy_values(
            self.matrix, rows.astype(np.uint32), self.columns if columns is None else columns
        )
        np.fmax(values, MISSING, out=values)
        np.minimum(values, 1e307, out=values)
        return RowSample(values, categorical, self.y[rows], rows)


def _draw(n: int, size: int) -> NDArray[np.intp]:
    """Distinct integers below ``n`` in a random order: all of them, or nearly ``size``."""
    hashes = hash_rows(Matrix.from_array(np.arange(1, min(n, size) + 1)[:, None]), np.arange(1))
    if n <= size:
        return hashes.argsort()
    drawn = (hashes % n).astype(np.intp)
    return drawn.take(np.sort(factorize_values(drawn)[0]))
