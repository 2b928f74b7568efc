"""Bin mapper: from values to bins, by binary search of the bin edges."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t

import numpy as np

from ..base.fast_math cimport ceil_div
from ..base.fast_paths cimport fast_paths
from .matrix cimport Matrix, exact_at, exceeds, load_doubles


@cython.final
cdef class BinMapper:
    """Borrows contiguous arrays: int64 starts, float64 edges, int16 remainders, uint8 flags."""

    def __cinit__(self, starts, edges, remainders, categorical):
        self.arrays = starts, edges, remainders, categorical
        self.starts, self.edges, self.remainders, self.categorical = self.arrays

    def __reduce__(self):
        return BinMapper, self.arrays

    def transform(self, Matrix matrix not None):
        """The bins of a dense matrix, of shape (columns, rows)."""
        cdef uint8_t[:, ::1] bins = np.empty((matrix.n_columns, matrix.n_rows), np.uint8)
        cdef Py_ssize_t j, tile, start, n
        with nogil:
            for tile in range(ceil_div(matrix.n_rows, MAX_BATCH_SIZE)):
                start = tile * MAX_BATCH_SIZE
                n = min(matrix.n_rows - start, <Py_ssize_t>MAX_BATCH_SIZE)
                for j in range(matrix.n_columns):
                    self.values_to_bins(j, &matrix.views[j], start, n, &bins[j, start])
        return bins.base

    cdef Py_ssize_t count_edges(self, Py_ssize_t column) noexcept nogil:
        return self.starts[column + 1] - self.starts[column]

    cdef uint8_t value_to_bin(self, Py_ssize_t column, ExactValue value) noexcept nogil:
        cdef Py_ssize_t half, low = self.starts[column], n = self.count_edges(column) + 1
        cdef ExactValue edge
        if value.nearest != value.nearest:
            return n
        while n > 1:
            half = n >> 1
            edge = ExactValue(self.edges[low + half - 1], self.remainders[low + half - 1])
            low += half & -<Py_ssize_t>exceeds(value, edge)
            n -= half
        return low - self.starts[column]

    cdef void values_to_bins(
        self, Py_ssize_t column, const ColumnView* view, Py_ssize_t start, Py_ssize_t n,
        uint8_t* bins,
    ) noexcept nogil:
        cdef Py_ssize_t i, n_edges = self.count_edges(column)
        cdef const double* edges = &self.edges[self.starts[column]] if n_edges else NULL
        cdef bint has_own_bin, fits_doubles = (
            n_edges == 0 or max(fabs(edges[0]), fabs(edges[n_edges - 1])) < 2.0 ** 53
        )
        cdef double[MAX_BATCH_SIZE + 3] values
        cdef int32_t[MAX_BATCH_SIZE + 3] found
        load_doubles(view, start, n, values)
        if fits_doubles and fast_paths.batched_bin_search:
            search_edges(values, n, edges, n_edges, found)
        else:
            for i in range(n):
                found[i] = self.value_to_bin(column, exact_at(view, start + i))
        if self.categorical[column] and n_edges:
            for i in range(n):
                has_own_bin = edges[min(found[i], n_edges - 1)] == values[i]
                found[i] = found[i] if has_own_bin else n_edges
        for i in range(n):
            bins[i] = found[i] if values[i] == values[i] else n_edges + 1


cdef inline void search_edges(
    double* values, Py_ssize_t n, const double* edges, Py_ssize_t n_edges, int32_t* n_lower
) noexcept nogil:
    """Four interleaved binary searches, since each step of one has to wait for its last load."""
    cdef Py_ssize_t i, half, length, a, b, c, d
    values[n] = values[n + 1] = values[n + 2] = 0
    for i in range(0, n, 4):
        a = b = c = d = 0
        length = n_edges + 1
        while length > 1:
            half = length >> 1
            a += half & -<Py_ssize_t>(edges[a + half - 1] < values[i])
            b += half & -<Py_ssize_t>(edges[b + half - 1] < values[i + 1])
            c += half & -<Py_ssize_t>(edges[c + half - 1] < values[i + 2])
            d += half & -<Py_ssize_t>(edges[d + half - 1] < values[i + 3])
            length -= half
        n_lower[i], n_lower[i + 1], n_lower[i + 2], n_lower[i + 3] = a, b, c, d
