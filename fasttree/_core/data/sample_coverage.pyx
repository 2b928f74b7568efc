"""Find the values that a sample of rows does not stand for.

What a sample covers is given as `BinMapper`. A column that is flagged as categorical lists every value
that is covered. Any other has the two ends of a range, or no edges if all values are covered.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint64_t
from libc.string cimport memcpy

import numpy as np

from ..base.thread_pool cimport ThreadPool
from .bin_mapper cimport MOST_AT_ONCE, BinMapper
from .matrix cimport ColumnView, ExactValue, Matrix, load_doubles

cdef enum:
    TILE_ROWS = MOST_AT_ONCE
    HASH_BITS = 10


def find_uncovered(
    Matrix matrix not None, BinMapper coverage not None, const uint8_t[::1] eligible, ThreadPool pool not None
):
    """The known values outside the coverage, in the eligible rows of a dense or CSC matrix.

    Returns where each column's start, and their indices in its view. A sparse zero is -1.
    """
    cdef Finder finder = Finder(matrix, coverage, eligible)
    cdef Py_ssize_t n_tiles = finder.by_tile.shape[0]
    with nogil:
        pool.run(tile_job, <void*>finder, n_tiles)
        pool.run(column_job, <void*>finder, matrix.n_columns if matrix.sparse else 0)
    pool.raise_if_stopped()
    if not matrix.sparse:
        finder.by_tile.base.sum(axis=0, dtype=np.int64, out=finder.starts.base[1:])
    np.cumsum(finder.starts.base, out=finder.starts.base)
    finder.indices = np.empty(finder.starts[matrix.n_columns] + 1, np.int32)
    finder.is_listing = True
    with nogil:
        pool.run(column_job, <void*>finder, matrix.n_columns)
    pool.raise_if_stopped()
    return finder.starts.base, finder.indices.base[:finder.starts[matrix.n_columns]]


@cython.final
@cython.internal
cdef class Finder:
    """It counts first and then lists. Dense rows are counted in tiles, which suit any layout."""

    cdef Matrix matrix
    cdef BinMapper coverage
    cdef const uint8_t[::1] eligible
    cdef Py_ssize_t n_eligible
    cdef uint16_t[:, ::1] by_tile  # and by column; no tiles if the matrix is sparse
    cdef double[:, ::1] hashed  # by dense column: its listed values, but for those that collide
    cdef int64_t[::1] starts
    cdef int32_t[::1] indices
    cdef bint is_listing

    def __cinit__(self, Matrix matrix, BinMapper coverage, const uint8_t[::1] eligible):
        cdef Py_ssize_t column, i
        cdef Py_ssize_t n_tiles = 0 if matrix.sparse else (matrix.n_rows - 1) // TILE_ROWS + 1
        self.matrix, self.coverage, self.eligible = matrix, coverage, eligible
        self.n_eligible = np.count_nonzero(eligible)
        self.by_tile = np.zeros((n_tiles, matrix.n_columns), np.uint16)
        self.starts = np.zeros(matrix.n_columns + 1, np.int64)
        self.hashed = np.full((0 if matrix.sparse else matrix.n_columns, 1 << HASH_BITS), np.nan)
        for column in range(self.hashed.shape[0]):
            for i in range(coverage.starts[column], coverage.starts[column + 1]):
                self.hashed[column, slot_of(coverage.edges[i])] = coverage.edges[i]

    cdef void count_tile(self, Py_ssize_t tile) noexcept nogil:
        cdef int32_t[TILE_ROWS] found
        cdef Py_ssize_t column
        for column in range(self.matrix.n_columns):
            self.by_tile[tile, column] = self.scan(column, &self.matrix.views[column], tile, found)

    cdef void visit_column(self, Py_ssize_t column) noexcept nogil:
        """Count a sparse column, or list any. Sparse zeros take the room that is left."""
        cdef ColumnView view = self.matrix.view(column)
        cdef int32_t[TILE_ROWS] found
        cdef Py_ssize_t tile, i, n = 0, first = 0, room = 0
        if self.is_listing:
            first, room = self.starts[column], self.starts[column + 1] - self.starts[column]
            if room == 0:
                return
        for tile in range((view.length + TILE_ROWS - 1) // TILE_ROWS):
            if self.matrix.sparse or self.by_tile[tile, column]:
                for i in range(self.scan(column, &view, tile, found)):
                    if n < room:
                        self.indices[first + n] = found[i]
                    n += 1
        for i in range(n, room):
            self.indices[first + i] = -1
        if not self.is_listing:
            self.starts[column + 1] = n + self.count_missed_zeros(column, &view)

    cdef Py_ssize_t scan(
        self, Py_ssize_t column, const ColumnView* view, Py_ssize_t tile, int32_t* found
    ) noexcept nogil:
        """Write the indices of the tile's missed values, and say how many there are."""
        cdef Py_ssize_t i, index, start = tile * TILE_ROWS, n_found = 0
        cdef Py_ssize_t n = min(view.length - start, <Py_ssize_t>TILE_ROWS)
        cdef double[TILE_ROWS] values
        cdef int32_t[TILE_ROWS] doubtful
        load_doubles(view, start, n, values)
        for i in range(self.list_doubtful(column, values, n, doubtful)):
            index = found[n_found] = start + doubtful[i]
            if self.eligible[index if view.indices == NULL else view.indices[index]]:
                n_found += not self.covers(column, values[doubtful[i]])
        return n_found

    cdef Py_ssize_t list_doubtful(
        self, Py_ssize_t column, const double* values, Py_ssize_t n, int32_t* doubtful
    ) noexcept nogil:
        """Pass over missing values, and nearly all that are covered, without a search."""
        cdef Py_ssize_t i, n_doubtful = 0, first = self.coverage.starts[column]
        cdef Py_ssize_t n_edges = self.coverage.count_edges(column)
        cdef double low = INFINITY, high = -INFINITY
        cdef const double* table
        if self.coverage.categorical[column] and not self.matrix.sparse:
            table = &self.hashed[column, 0]
            for i in range(n):
                doubtful[n_doubtful] = i
                n_doubtful += (table[slot_of(values[i])] != values[i]) & (values[i] == values[i])
            return n_doubtful
        if not self.coverage.categorical[column]:
            if n_edges == 0:
                return 0
            low, high = self.coverage.edges[first], self.coverage.edges[first + 1]
        for i in range(n):
            if values[i] < low or values[i] > high:
                doubtful[n_doubtful] = i
                n_doubtful += 1
        return n_doubtful

    cdef bint covers(self, Py_ssize_t column, double value) noexcept nogil:
        cdef Py_ssize_t first = self.coverage.starts[column]
        cdef Py_ssize_t n_edges = self.coverage.count_edges(column), n_lower
        if self.coverage.categorical[column]:
            n_lower = self.coverage.value_to_bin(column, ExactValue(value, 0))
            return n_lower < n_edges and self.coverage.edges[first + n_lower] == value
        return n_edges == 0 or self.coverage.edges[first] <= value <= self.coverage.edges[first + 1]

    cdef Py_ssize_t count_missed_zeros(self, Py_ssize_t column, const ColumnView* view) noexcept nogil:
        cdef Py_ssize_t i, n = self.n_eligible
        if self.covers(column, 0):
            return 0
        for i in range(view.length):
            n -= self.eligible[view.indices[i]]
        return max(n, 0)


cdef inline Py_ssize_t slot_of(double value) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &value, 8)
    return ((bits ^ bits >> 32) * 0x9E3779B97F4A7C15ULL) >> (64 - HASH_BITS)


cdef void tile_job(void* finder, Py_ssize_t tile, int _thread_id) noexcept nogil:
    (<Finder>finder).count_tile(tile)


cdef void column_job(void* finder, Py_ssize_t column, int _thread_id) noexcept nogil:
    (<Finder>finder).visit_column(column)
