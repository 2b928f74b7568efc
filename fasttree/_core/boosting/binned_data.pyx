"""Bin a table for boosting."""

cimport cython
from libc.string cimport memset

from ..base.arena cimport arena_alloc, arena_free
from ..base.simd_double cimport round_up_8
from ..base.thread_pool cimport ThreadPool
from ..data.bin_mapper cimport MOST_AT_ONCE
from ..data.matrix cimport ColumnView, ExactValue, Matrix

cdef enum:
    TILE_ROWS = MOST_AT_ONCE


@cython.final
cdef class BinnedData:
    """Made by `bin_matrices`, and finished by `slabs.lay_out`."""

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void* take(self, size_t size) except NULL:
        cdef void* memory = arena_alloc(&self.arena, size)
        if memory == NULL:
            raise MemoryError
        return memory


def bin_matrices(list matrices not None, BinMapper bin_mapper not None, ThreadPool pool not None):
    """The rows of the first matrix are counted, and those of any other ride along.

    The matrices are all dense or all CSC. The result has a lane for each column, and no slabs.
    """
    cdef Binner binner = Binner(matrices, bin_mapper, pool)
    cdef Matrix matrix
    for matrix in matrices:
        binner.matrix = matrix
        with nogil:
            binner.bin_matrix()
    with nogil:
        pool.run(survey_job, <void*>binner, binner.bins.n_columns)
    pool.raise_if_stopped()
    return binner.bins


def from_binned_columns(const uint8_t[:, ::1] columns, BinMapper bin_mapper not None):
    """As `bin_matrices`, given a row of bins for each column."""
    cdef BinnedData bins = new_bins(bin_mapper, columns.shape[1], columns.shape[1])
    cdef Py_ssize_t column
    bins.borrowed = columns
    with nogil:
        for column in range(bins.n_columns):
            bins.lanes[column].bins = <uint8_t*>&columns[column, 0]
            survey(&bins.lanes[column], bins.n_train)
    return bins


def make_histogram_layout(BinMapper bin_mapper not None):
    """Finished bins of no rows, with a lane for each column, in order."""
    cdef BinnedData bins = new_bins(bin_mapper, 0, 0)
    cdef Py_ssize_t column
    for column in range(bins.n_columns):
        bins.lanes[column].rank, bins.lanes[column].first_cell = column, bins.n_cells
        bins.n_cells += round_up_8(bins.lanes[column].n_bins)
    bins.n_lanes = bins.n_columns
    return bins


cdef BinnedData new_bins(BinMapper bin_mapper, Py_ssize_t n_rows, Py_ssize_t n_train):
    cdef BinnedData bins = BinnedData.__new__(BinnedData)
    cdef Py_ssize_t column
    cdef Lane* lane
    bins.bin_mapper, bins.n_columns = bin_mapper, len(bin_mapper.categorical)
    bins.n_rows, bins.n_train = n_rows, n_train
    bins.lanes = <Lane*>bins.take((bins.n_columns + 1) * sizeof(Lane))
    memset(bins.lanes, 0, (bins.n_columns + 1) * sizeof(Lane))
    for column in range(bins.n_columns):
        lane = &bins.lanes[column]
        lane.column, lane.n_bins = column, bin_mapper.count_edges(column) + 2
        lane.categorical = bin_mapper.categorical[column]
        lane.common_bin = bin_mapper.value_to_bin(column, ExactValue(0, 0))
    return bins


@cython.final
@cython.internal
cdef class Binner:
    cdef BinnedData bins
    cdef ThreadPool pool
    cdef Matrix matrix
    cdef Py_ssize_t first_row  # of that matrix

    def __cinit__(self, list matrices, BinMapper bin_mapper, ThreadPool pool):
        cdef Matrix matrix, first = matrices[0]
        cdef BinnedData bins = new_bins(bin_mapper, sum([matrix.n_rows for matrix in matrices]), first.n_rows)
        cdef Py_ssize_t column, size
        cdef Lane* lane
        self.bins, self.pool = bins, pool
        for column in range(bins.n_columns):
            lane, size = &bins.lanes[column], bins.n_rows
            if first.sparse:
                size = 0
                for matrix in matrices:
                    size += matrix.view(column).length
                lane.rows = <uint32_t*>bins.take(size * sizeof(uint32_t))
            lane.bins = <uint8_t*>bins.take(size)

    cdef void bin_matrix(self) noexcept nogil:
        if self.matrix.sparse:
            self.pool.run(stored_job, <void*>self, self.matrix.n_columns)
        else:
            self.pool.run(tile_job, <void*>self, (self.matrix.n_rows + TILE_ROWS - 1) // TILE_ROWS)
        self.first_row += self.matrix.n_rows

    cdef void bin_tile(self, Py_ssize_t start) noexcept nogil:
        cdef Py_ssize_t column, n = min(self.matrix.n_rows - start, <Py_ssize_t>TILE_ROWS)
        for column in range(self.matrix.n_columns):
            self.bins.bin_mapper.values_to_bins(
                column, &self.matrix.views[column], start, n,
                self.bins.lanes[column].bins + self.first_row + start,
            )

    cdef void bin_stored(self, Lane* lane) noexcept nogil:
        cdef ColumnView view = self.matrix.view(lane.column)
        cdef uint8_t[TILE_ROWS] found
        cdef Py_ssize_t i, n, start = 0
        while start < view.length:
            n = min(view.length - start, <Py_ssize_t>TILE_ROWS)
            self.bins.bin_mapper.values_to_bins(lane.column, &view, start, n, found)
            for i in range(n):
                lane.bins[lane.n_listed] = found[i]
                lane.rows[lane.n_listed] = self.first_row + view.indices[start + i]
                lane.n_listed += found[i] != lane.common_bin
            start += n


cdef void survey(Lane* lane, Py_ssize_t n) noexcept nogil:
    """Find how the `n` counted rows fall."""
    cdef int32_t[4][256] counts
    cdef Py_ssize_t i, count, most = 0
    if lane.rows != NULL:
        lane.radix = lane.common_bin + 1
        while lane.n_uncommon < lane.n_listed and lane.rows[lane.n_uncommon] < n:
            lane.radix = max(lane.radix, lane.bins[lane.n_uncommon] + 1)
            lane.n_uncommon += 1
        return
    memset(counts, 0, sizeof(counts))
    for i in range(n):
        counts[i & 3][lane.bins[i]] += 1
    for i in range(lane.n_bins):
        count = counts[0][i] + counts[1][i] + counts[2][i] + counts[3][i]
        lane.radix = i + 1 if count else lane.radix
        if count > most:
            most, lane.common_bin = count, i
    lane.n_uncommon = n - most


cdef void tile_job(void* binner, Py_ssize_t tile, int _thread_id) noexcept nogil:
    (<Binner>binner).bin_tile(tile * TILE_ROWS)


cdef void stored_job(void* binner, Py_ssize_t column, int _thread_id) noexcept nogil:
    (<Binner>binner).bin_stored(&(<Binner>binner).bins.lanes[column])


cdef void survey_job(void* binner, Py_ssize_t column, int _thread_id) noexcept nogil:
    survey(&(<Binner>binner).bins.lanes[column], (<Binner>binner).bins.n_train)
