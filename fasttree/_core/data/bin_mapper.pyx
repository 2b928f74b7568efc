"""Bin mapper: from values to bins, by binary search of the bin edges."""

cimport cython
from libc.math cimport fabs

import numpy as np

from ..base.fast_math cimport ceil_div
from ..base.fast_paths cimport fast_paths
from ..base.platform cimport bit_length
from .bin_search cimport MAX_BATCH_SIZE, fill_search_tree, search, search_key
from .kernels cimport kernels
from .matrix cimport Matrix, exact_at, exceeds, is_64_bit_integer, load_doubles


@cython.final
cdef class BinMapper:
    """Borrows contiguous arrays: int64 starts, float64 edges, int16 remainders, uint8 flags."""

    def __cinit__(self, starts, edges, remainders, categorical):
        self.arrays = starts, edges, remainders, categorical
        self.starts, self.edges, self.remainders, self.categorical = self.arrays
        self.has_remainders = np.any(remainders)
        self.search_trees = np.empty(2 * len(self.edges) + 1, np.uint64)
        cdef Py_ssize_t column, start
        for column in range(len(self.starts) - 1):
            if self.count_edges(column):
                start = self.starts[column]
                fill_search_tree(
                    &self.edges[start], self.count_edges(column), &self.search_trees[2 * start]
                )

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
        cdef Py_ssize_t start = self.starts[column], n_edges = self.starts[column + 1] - start
        cdef uint64_t key = search_key(value.nearest)
        cdef uint8_t found
        if value.nearest != value.nearest:
            return n_edges + 1
        if value.remainder or self.has_remainders or not fast_paths.batched_bin_search:
            found = count_exceeded_edges(self, start, n_edges, value)
        else:
            search(&self.search_trees[2 * start], bit_length(n_edges), &key, 1)
            found = key - (1U << bit_length(n_edges))
        if self.categorical[column] and found < n_edges:
            return found if self.edges[start + found] == value.nearest else n_edges
        return found

    cdef void values_to_bins(
        self, Py_ssize_t column, const ColumnView* view, Py_ssize_t start, Py_ssize_t n,
        uint8_t* bins,
    ) noexcept nogil:
        cdef Py_ssize_t i, n_edges = self.count_edges(column)
        cdef const double* edges = &self.edges[self.starts[column]] if n_edges else NULL
        cdef const uint64_t* tree = &self.search_trees[2 * self.starts[column]]
        cdef bint has_own_bin, fits_doubles = (
            n_edges == 0 or not (self.has_remainders or is_64_bit_integer(view))
            or max(fabs(edges[0]), fabs(edges[n_edges - 1])) < 2.0 ** 53
        )
        cdef double[MAX_BATCH_SIZE] values
        if not (fits_doubles and fast_paths.batched_bin_search):
            for i in range(n):
                bins[i] = self.value_to_bin(column, exact_at(view, start + i))
            return
        load_doubles(view, start, n, values)
        kernels.digitize(tree, n_edges, values, n, bins)
        if self.categorical[column] and n_edges:
            for i in range(n):
                has_own_bin = edges[min(bins[i], n_edges - 1)] == values[i]
                bins[i] = bins[i] if has_own_bin else max(bins[i], n_edges)


cdef Py_ssize_t count_exceeded_edges(
    BinMapper mapper, Py_ssize_t start, Py_ssize_t n_edges, ExactValue value
) noexcept nogil:
    cdef Py_ssize_t half, low = start, n = n_edges + 1
    cdef ExactValue edge
    while n > 1:
        half = n >> 1
        edge = ExactValue(mapper.edges[low + half - 1], mapper.remainders[low + half - 1])
        low += half & -<Py_ssize_t>exceeds(value, edge)
        n -= half
    return low - start
