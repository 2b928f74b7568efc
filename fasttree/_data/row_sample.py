"""Samples of a training table, small enough to test for dependent rows at little cost."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core.matrix import Matrix
from .._core.row_values import copy_values
from .seeds import generator_for

_MAX_COLUMNS, _MAX_NEIGHBOURS = 128, 4096
MISSING = -1e308  # unlike NaN it equals itself, and its distance from any value is finite


@dataclass(frozen=True)
class RowSample:
    """Some rows of a table, by column and row."""

    values: NDArray[np.float64]
    categorical: NDArray[np.bool_]  # by column
    y: NDArray[Any]
    positions: NDArray[np.intp]  # in the table


@dataclass(frozen=True)
class Sampler:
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
        places = self._draw(len(self.rows) - 1, _MAX_NEIGHBOURS)
        return self.take(self.rows[places]), self.take(self.rows[places + 1])

    @cached_property
    def scattered(self) -> RowSample:
        """Random rows: k * sqrt(n) hold about k * k / 2 pairs of copies, if each row has one."""
        size = max(2048, 16 * math.isqrt(len(self.rows)))
        return self.take(self.rows[self._draw(len(self.rows), size)])

    def take(self, rows: NDArray[np.intp], columns: NDArray[np.intp] | None = None) -> RowSample:
        """These rows of the matrix."""
        values, categorical = copy_values(
            self.matrix, rows.astype(np.uint32), self.columns if columns is None else columns
        )
        np.fmax(values, MISSING, out=values)
        np.minimum(values, 1e307, out=values)
        return RowSample(values, categorical, self.y[rows], rows)

    @staticmethod
    def _draw(n: int, size: int) -> NDArray[np.intp]:
        generator = generator_for(0)
        if n <= 4 * size:
            return generator.permutation(n)[:size]
        return generator.permutation(np.unique(generator.randint(0, n, size)))
