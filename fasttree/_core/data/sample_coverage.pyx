"""Find the rare values and outliers that the sample used for binning does not represent.

The sample's coverage is given as a `BinMapper`. A column flagged as categorical lists every covered
value. Any other column has the two ends of the covered range, or no edges if it is fully covered.
"""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t

import numpy as np

from ..base.fast_math cimport ceil_div, double_to_bits
from ..base.fast_paths cimport fast_paths
from ..base.thread_pool cimport ThreadPool
from .bin_mapper cimport BinMapper
from .matrix cimport ColumnView, ExactValue, Matrix, load_doubles
from .small_hash cimport fibonacci_hash

cdef enum:
    TILE_ROWS = 256
    HASH_BITS = 10


def find_uncovered(
    Matrix matrix not None, BinMapper coverage not None, const uint8_t[::1] eligible,
    ThreadPool pool not None,
):
    """The known values outside the coverage, in the eligible rows of a dense or CSC matrix.

    Returns the offset of each column's values, and their indices in its view (-1: a sparse zero).
    """
    cdef CoverageScanner scanner = CoverageScanner(matrix, coverage, eligible)
    with nogil:
        if matrix.sparse:
            pool.run(column_job, <void*>scanner, matrix.n_columns)
        else:
            pool.run(tile_job, <void*>scanner, scanner.tile_counts.shape[0])
    pool.raise_if_stopped()
    if not matrix.sparse:
        scanner.tile_counts.base.sum(axis=0, dtype=np.int64, out=scanner.starts.base[1:])
    np.cumsum(scanner.starts.base, out=scanner.starts.base)
    scanner.indices = np.empty(scanner.starts[matrix.n_columns] + 1, np.int32)
    scanner.is_counted = True
    with nogil:
        pool.run(column_job, <void*>scanner, matrix.n_columns)
    pool.raise_if_stopped()
    return scanner.starts.base, scanner.indices.base[:scanner.starts[matrix.n_columns]]


def find_first_uncovered(
    Matrix matrix not None, BinMapper coverage not None, const uint8_t[::1] eligible,
    Py_ssize_t limit,
):
    """By column of a dense matrix, the rows of up to `limit` of those values.

    A sample of repeated rows can leave nearly every value uncovered, and then this stops early.
    """
    cdef CoverageScanner scanner = CoverageScanner(matrix, coverage, eligible)
    cdef int32_t[::1] rows = np.empty(limit + TILE_ROWS, np.int32)
    cdef Py_ssize_t column, tile, n
    cdef list found = []
    for column in range(matrix.n_columns):
        n = 0
        with nogil:
            for tile in range(ceil_div(matrix.n_rows, TILE_ROWS)):
                n += scanner.scan_tile(column, &matrix.views[column], tile, &rows[n])
                if n >= limit:
                    break
        found.append(rows.base[:min(n, limit)].copy())
    return found


@cython.final
@cython.internal
cdef class CoverageScanner:
    """One pass counts and a second writes. Dense rows are counted in tiles, to suit any strides."""

    cdef Matrix matrix
    cdef BinMapper coverage
    cdef const uint8_t[::1] eligible
    cdef Py_ssize_t n_eligible
    cdef uint16_t[:, ::1] tile_counts  # by tile and column; empty if the matrix is sparse
    cdef double[:, ::1] hashed  # by dense column: its covered values, except those that collide
    cdef int64_t[::1] starts
    cdef int32_t[::1] indices
    cdef bint is_counted

    def __cinit__(self, Matrix matrix, BinMapper coverage, const uint8_t[::1] eligible):
        cdef Py_ssize_t column, i
        cdef Py_ssize_t n_tiles = 0 if matrix.sparse else ceil_div(matrix.n_rows, TILE_ROWS)
        cdef bint uses_hash = fast_paths.coverage_hash and not matrix.sparse
        self.matrix, self.coverage, self.eligible = matrix, coverage, eligible
        self.n_eligible = np.count_nonzero(eligible)
        self.tile_counts = np.zeros((n_tiles, matrix.n_columns), np.uint16)
        self.starts = np.zeros(matrix.n_columns + 1, np.int64)
        self.hashed = np.full((matrix.n_columns if uses_hash else 0, 1 << HASH_BITS), np.nan)
        for column in range(self.hashed.shape[0]):
            for i in range(coverage.starts[column], coverage.starts[column + 1]):
                self.hashed[column, slot_of(coverage.edges[i])] = coverage.edges[i]

    cdef void count_tile(self, Py_ssize_t tile) noexcept nogil:
        cdef int32_t[TILE_ROWS] found
        cdef Py_ssize_t j
        for j in range(self.matrix.n_columns):
            self.tile_counts[tile, j] = self.scan_tile(j, &self.matrix.views[j], tile, found)

    cdef void scan_column(self, Py_ssize_t column) noexcept nogil:
        """Count a sparse column's values, or write any column's. Sparse zeros fill the rest."""
        cdef ColumnView view = self.matrix.view(column)
        cdef int32_t[TILE_ROWS] found
        cdef Py_ssize_t tile, i, n = 0, first = 0, capacity = 0
        if self.is_counted:
            first, capacity = self.starts[column], self.starts[column + 1] - self.starts[column]
            if capacity == 0:
                return
        for tile in range(ceil_div(view.length, TILE_ROWS)):
            if self.matrix.sparse or self.tile_counts[tile, column]:
                for i in range(self.scan_tile(column, &view, tile, found)):
                    if n < capacity:
                        self.indices[first + n] = found[i]
                    n += 1
        for i in range(n, capacity):
            self.indices[first + i] = -1
        if not self.is_counted:
            self.starts[column + 1] = n + self.count_uncovered_zeros(column, &view)

    cdef Py_ssize_t scan_tile(
        self, Py_ssize_t column, const ColumnView* view, Py_ssize_t tile, int32_t* found
    ) noexcept nogil:
        """Write the indices of the tile's uncovered values, and return their number."""
        cdef Py_ssize_t i, index, start = tile * TILE_ROWS, n_found = 0
        cdef Py_ssize_t n = min(view.length - start, <Py_ssize_t>TILE_ROWS)
        cdef double[TILE_ROWS] values
        cdef int32_t[TILE_ROWS] candidates
        load_doubles(view, start, n, values)
        for i in range(self.find_candidates(column, values, n, candidates)):
            index = found[n_found] = start + candidates[i]
            if self.eligible[index if view.indices == NULL else view.indices[index]]:
                n_found += not self.covers(column, values[candidates[i]])
        return n_found

    cdef Py_ssize_t find_candidates(
        self, Py_ssize_t column, const double* values, Py_ssize_t n, int32_t* candidates
    ) noexcept nogil:
        """Filter out missing values, and nearly all covered ones, without a binary search."""
        cdef Py_ssize_t i, n_candidates = 0, first = self.coverage.starts[column]
        cdef double low = INFINITY, high = -INFINITY
        cdef const double* table
        if self.coverage.categorical[column] and self.hashed.shape[0]:
            table = &self.hashed[column, 0]
            for i in range(n):
                candidates[n_candidates] = i
                n_candidates += (table[slot_of(values[i])] != values[i]) & (values[i] == values[i])
            return n_candidates
        if not self.coverage.categorical[column]:
            if self.coverage.count_edges(column) == 0:
                return 0
            low, high = self.coverage.edges[first], self.coverage.edges[first + 1]
        for i in range(n):
            if values[i] < low or values[i] > high:
                candidates[n_candidates] = i
                n_candidates += 1
        return n_candidates

    cdef bint covers(self, Py_ssize_t column, double value) noexcept nogil:
        cdef Py_ssize_t first = self.coverage.starts[column]
        cdef Py_ssize_t n_edges = self.coverage.count_edges(column), n_lower
        if self.coverage.categorical[column]:
            n_lower = self.coverage.value_to_bin(column, ExactValue(value, 0))
            return n_lower < n_edges and self.coverage.edges[first + n_lower] == value
        return n_edges == 0 or self.coverage.edges[first] <= value <= self.coverage.edges[first + 1]

    cdef Py_ssize_t count_uncovered_zeros(
        self, Py_ssize_t column, const ColumnView* view
    ) noexcept nogil:
        cdef Py_ssize_t i, n = self.n_eligible
        if self.covers(column, 0):
            return 0
        for i in range(view.length):
            n -= self.eligible[view.indices[i]]
        return max(n, 0)


cdef inline Py_ssize_t slot_of(double value) noexcept nogil:
    return fibonacci_hash(double_to_bits(value), HASH_BITS)


cdef void tile_job(void* scanner, Py_ssize_t tile, int _thread_id) noexcept nogil:
    (<CoverageScanner>scanner).count_tile(tile)


cdef void column_job(void* scanner, Py_ssize_t column, int _thread_id) noexcept nogil:
    (<CoverageScanner>scanner).scan_column(column)
