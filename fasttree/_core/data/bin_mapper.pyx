"""From values to bins."""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t

import numpy as np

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
        """Of a dense matrix, by column and row."""
        cdef uint8_t[:, ::1] bins = np.empty((matrix.n_columns, matrix.n_rows), np.uint8)
        cdef Py_ssize_t column, tile, start, n
        with nogil:
            for tile in range((matrix.n_rows + MOST_AT_ONCE - 1) // MOST_AT_ONCE):
                start = tile * MOST_AT_ONCE
                n = min(matrix.n_rows - start, <Py_ssize_t>MOST_AT_ONCE)
                for column in range(matrix.n_columns):
                    self.values_to_bins(column, &matrix.views[column], start, n, &bins[column, start])
        return bins.base

    cdef Py_ssize_t count_edges(self, Py_ssize_t column) noexcept nogil:
        return self.starts[column + 1] - self.starts[column]

    cdef uint8_t value_to_bin(self, Py_ssize_t column, ExactValue value) noexcept nogil:
        cdef Py_ssize_t half, last, first = self.starts[column], place = first
        cdef Py_ssize_t n_left = self.count_edges(column) + 1
        if value.nearest != value.nearest:
            return n_left
        while n_left > 1:
            half = n_left >> 1
            last = place + half - 1
            place += half & -<Py_ssize_t>exceeds(
                value, ExactValue(self.edges[last], self.remainders[last])
            )
            n_left -= half
        return place - first

    cdef void values_to_bins(
        self, Py_ssize_t column, const ColumnView* view, Py_ssize_t start, Py_ssize_t n, uint8_t* bins
    ) noexcept nogil:
        cdef Py_ssize_t i, first = self.starts[column], n_edges = self.count_edges(column)
        cdef const double* edges = &self.edges[first] if n_edges else NULL
        cdef double[MOST_AT_ONCE + 3] values
        cdef int32_t[MOST_AT_ONCE + 3] places
        cdef bint is_listed
        load_doubles(view, start, n, values)
        count_lower(values, n, edges, n_edges, places)
        if self.categorical[column] and n_edges:
            for i in range(n):
                is_listed = edges[min(places[i], n_edges - 1)] == values[i]
                places[i] = places[i] if is_listed else n_edges
        elif n_edges and max(fabs(edges[0]), fabs(edges[n_edges - 1])) >= 2.0 ** 53:
            for i in range(n):
                places[i] = self.value_to_bin(column, exact_at(view, start + i))
        for i in range(n):
            bins[i] = places[i] if values[i] == values[i] else n_edges + 1


cdef inline void count_lower(
    double* values, Py_ssize_t n, const double* edges, Py_ssize_t n_edges, int32_t* places
) noexcept nogil:
    """Four binary searches abreast, since each step of one waits for the last."""
    cdef Py_ssize_t i, half, n_left, a, b, c, d
    values[n] = values[n + 1] = values[n + 2] = 0
    for i in range(0, n, 4):
        a = b = c = d = 0
        n_left = n_edges + 1
        while n_left > 1:
            half = n_left >> 1
            a += half & -<Py_ssize_t>(edges[a + half - 1] < values[i])
            b += half & -<Py_ssize_t>(edges[b + half - 1] < values[i + 1])
            c += half & -<Py_ssize_t>(edges[c + half - 1] < values[i + 2])
            d += half & -<Py_ssize_t>(edges[d + half - 1] < values[i + 3])
            n_left -= half
        places[i], places[i + 1], places[i + 2], places[i + 3] = a, b, c, d
