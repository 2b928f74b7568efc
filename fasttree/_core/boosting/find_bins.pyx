"""Choose where to cut each column, from a sample of its rows.

A sample misses rare values. So one pass over all the rows finds those that it does not cover, and
their columns are cut again. In a column of few values it covers only those that it has. In a column
of many it covers all but those that lie far out.
"""

cimport cython
from libc.stdint cimport INT32_MAX, int16_t, int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memmove

import numpy as np

from ..base.arena cimport Arena, arena_alloc, arena_free, arena_reset
from ..base.radix_sort cimport (
    SortedEntry, code_of, make_entry, position_of, sort_entries, sort_keys,
)
from ..base.thread_pool cimport Job, ThreadPool
from ..data.bin_mapper cimport MOST_EDGES, BinMapper
from ..data.matrix cimport UINT64, ColumnView, ExactValue, Matrix, exact_at, gather_keys, load_keys
from ..data.midpoints cimport threshold_between_rows

from ..data.sample_coverage import find_uncovered

cdef enum:
    MIN_ROWS_FOR_A_BIN = 5  # of a value that the sample missed, or of a group that lies far out
    MIN_ROWS_BEFORE_A_GAP = 32  # in an outer bin, so that their span is a fair measure
    MIN_BINS_TO_SPARE_TWO = 32


cdef struct Value:
    int32_t index  # in the column's view; -1 for a sparse zero
    int32_t count
    bint is_sampled


cdef struct Scratch:  # each has room for the sample, a column's missed values, and one more
    int64_t* keys
    uint32_t* indices
    SortedEntry* entries
    SortedEntry* spare
    Value* values


def find_bins(
    Matrix matrix not None, const uint32_t[::1] rows, Py_ssize_t max_bins, ThreadPool pool not None,
    const uint8_t[::1] eligible=None,
):
    """At most `max_bins` bins of known values, about equally full of these ascending rows.

    If they are a sample, `eligible` flags all the rows that it was drawn from.
    """
    cdef Cutter cutter = Cutter(matrix, rows, max_bins, pool, eligible is not None)
    cutter.run(cut_job, 0)
    if eligible is not None:
        starts, cutter.missed = find_uncovered(matrix, cutter.coverage(), eligible, pool)
        cutter.missed_starts = starts
        cutter.run(recut_job, np.diff(starts).max(initial=0))
    return cutter.bin_mapper()


def find_coverage(
    Matrix matrix not None, const uint32_t[::1] rows, Py_ssize_t max_bins, ThreadPool pool not None
):
    """What these rows cover, for `find_uncovered` to seek in rows that are elsewhere."""
    cdef Cutter cutter = Cutter(matrix, rows, max_bins, pool, True)
    cutter.run(cut_job, 0)
    return cutter.coverage()


@cython.final
@cython.internal
cdef class Cutter:
    cdef Matrix matrix
    cdef ThreadPool pool
    cdef const uint32_t[::1] rows
    cdef const uint8_t[::1] is_sampled  # by row, if the matrix is sparse
    cdef Py_ssize_t max_bins
    cdef Arena arena
    cdef Scratch* scratch  # by member
    cdef int64_t[::1] room  # by column: where its edges may start
    cdef int64_t[::1] n_edges
    cdef double[::1] edges
    cdef int16_t[::1] remainders
    cdef uint8_t[::1] categorical
    cdef bint is_sample
    cdef int64_t[::1] n_covered  # the coverage, laid out as the edges are
    cdef double[::1] covered
    cdef uint8_t[::1] is_listed
    cdef const int64_t[::1] missed_starts  # as `find_uncovered` gives them
    cdef const int32_t[::1] missed

    def __cinit__(self, Matrix matrix, rows, Py_ssize_t max_bins, ThreadPool pool, bint is_sample):
        cdef Py_ssize_t column, n
        self.matrix, self.rows, self.pool, self.is_sample = matrix, rows, pool, is_sample
        self.max_bins = min(max_bins, MOST_EDGES + 1)
        if matrix.sparse:
            self.is_sampled = np.bincount(rows, minlength=matrix.n_rows).astype(np.uint8)
        self.room = np.zeros(matrix.n_columns + 1, np.int64)
        for column in range(matrix.n_columns):
            n = matrix.view(column).length + is_sample  # a sparse zero may be listed
            self.room[column + 1] = self.room[column] + min(n, MOST_EDGES)
        self.n_edges = np.zeros(matrix.n_columns, np.int64)
        self.edges = np.empty(self.room[matrix.n_columns] + 1)
        self.remainders = np.zeros(len(self.edges), np.int16)
        self.categorical = np.zeros(matrix.n_columns, np.uint8)
        if is_sample:
            self.n_covered, self.covered = np.zeros_like(self.n_edges), np.empty_like(self.edges)
            self.is_listed = np.zeros_like(self.categorical)

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef int run(self, Job job, Py_ssize_t n_missed) except -1:
        cdef Py_ssize_t thread_id, n = self.rows.shape[0] + n_missed + 1
        arena_reset(&self.arena)
        self.scratch = <Scratch*>arena_alloc(&self.arena, self.pool.n_threads * sizeof(Scratch))
        for thread_id in range(self.pool.n_threads if self.scratch != NULL else 0):
            self.scratch[thread_id] = Scratch(
                <int64_t*>arena_alloc(&self.arena, n * sizeof(int64_t)),
                <uint32_t*>arena_alloc(&self.arena, n * sizeof(uint32_t)),
                <SortedEntry*>arena_alloc(&self.arena, n * sizeof(SortedEntry)),
                <SortedEntry*>arena_alloc(&self.arena, n * sizeof(SortedEntry)),
                <Value*>arena_alloc(&self.arena, n * sizeof(Value)),
            )
        if self.arena.exhausted:
            raise MemoryError
        with nogil:
            self.pool.run(job, <void*>self, self.matrix.n_columns)
        return self.pool.raise_if_stopped()

    cdef BinMapper bin_mapper(self):
        return self.collect(self.n_edges, self.edges, self.remainders.base, self.categorical)

    cdef BinMapper coverage(self):
        remainders = np.zeros_like(self.remainders)
        return self.collect(self.n_covered, self.covered, remainders, self.is_listed)

    cdef BinMapper collect(self, int64_t[::1] counts, double[::1] edges, remainders, uint8_t[::1] flags):
        starts = np.concatenate(([0], np.cumsum(counts)), dtype=np.int64)
        places = np.repeat((self.room.base - starts)[:self.matrix.n_columns], counts)
        places += np.arange(len(places))
        return BinMapper(starts, edges.base[places], remainders[places], flags.base)

    cdef void cut(self, Py_ssize_t column, Scratch scratch) noexcept nogil:
        cdef ColumnView view = self.matrix.view(column)
        cdef Py_ssize_t n = self.list_values(&view, scratch, NULL, 0)
        self.categorical[column] = view.categorical
        if view.categorical:
            self.keep_commonest(column, &view, scratch, n)
        else:
            self.cut_evenly(column, &view, scratch.values, n, self.max_bins)
        if self.is_sample:
            self.note_coverage(column, &view, scratch.values, n)

    cdef void note_coverage(
        self, Py_ssize_t column, const ColumnView* view, const Value* values, Py_ssize_t n
    ) noexcept nogil:
        cdef double* covered = &self.covered[self.room[column]]
        cdef const double* edges = &self.edges[self.room[column]]
        cdef Py_ssize_t i, n_edges = self.n_edges[column]
        if n < (<Py_ssize_t>MOST_EDGES if view.categorical else self.max_bins):
            self.is_listed[column], self.n_covered[column] = True, n
            for i in range(n):
                covered[i] = exact_at(view, values[i].index).nearest
        elif not view.categorical and self.max_bins >= MIN_BINS_TO_SPARE_TWO and n_edges:
            self.n_covered[column] = 2
            covered[0] = find_fence(view, values, n, edges[0], -1)
            covered[1] = find_fence(view, values, n, edges[n_edges - 1], 1)

    cdef void recut(self, Py_ssize_t column, Scratch scratch) noexcept nogil:
        cdef ColumnView view = self.matrix.view(column)
        cdef Py_ssize_t n, first = self.missed_starts[column]
        cdef Py_ssize_t n_missed = self.missed_starts[column + 1] - first
        if n_missed == 0:
            return
        if not self.is_listed[column]:
            self.fence_off(column, &view, scratch, &self.missed[first], n_missed)
            return
        n = self.list_values(&view, scratch, &self.missed[first], n_missed)
        if view.categorical:
            self.keep_commonest(column, &view, scratch, n)
        else:
            n = drop_scattered(scratch.values, n)
            self.cut_evenly(column, &view, scratch.values, n, self.max_bins)

    cdef void fence_off(
        self, Py_ssize_t column, const ColumnView* view, Scratch scratch, const int32_t* missed,
        Py_ssize_t n_missed,
    ) noexcept nogil:
        """Give a bin to the values beyond either end of the coverage, if there are enough."""
        cdef Py_ssize_t i, n, n_low = 0, first = self.room[column]
        cdef double low = self.covered[first], high = self.covered[first + 1]
        cdef bint has_low, has_high
        for i in range(n_missed):
            n_low += exact_at(view, missed[i]).nearest < low
        has_low, has_high = n_low >= MIN_ROWS_FOR_A_BIN, n_missed - n_low >= MIN_ROWS_FOR_A_BIN
        if not (has_low or has_high):
            return
        n = self.list_values(view, scratch, NULL, 0)
        self.cut_evenly(column, view, scratch.values, n, self.max_bins - has_low - has_high)
        n = self.n_edges[column]
        if has_high and n and high > self.edges[first + n - 1]:
            self.edges[first + n], self.remainders[first + n] = high, 0
            n += 1
        if has_low and n and low < self.edges[first]:
            memmove(&self.edges[first + 1], &self.edges[first], n * sizeof(double))
            memmove(&self.remainders[first + 1], &self.remainders[first], n * sizeof(int16_t))
            self.edges[first], self.remainders[first] = low, 0
            n += 1
        self.n_edges[column] = n

    cdef Py_ssize_t list_values(
        self, const ColumnView* view, Scratch scratch, const int32_t* missed, Py_ssize_t n_missed
    ) noexcept nogil:
        """The distinct known values of the sample and of any that it missed, in order."""
        cdef Py_ssize_t i, position, n = 0, n_known = 0, n_values = 0, n_zeros, n_sampled
        cdef int64_t zero_key = <int64_t>(<SortedEntry>(view.dtype == UINT64) << 63)
        if view.indices == NULL:
            n = self.rows.shape[0]
            gather_keys(view, &self.rows[0], n, scratch.keys)
            for i in range(n):
                scratch.indices[i] = self.rows[i]
        for i in range(0 if view.indices == NULL else view.length):
            load_keys(view, i, 1, scratch.keys + n)
            scratch.indices[n] = i
            n += self.is_sampled[view.indices[i]]
        for i in range(n):
            scratch.keys[n_known], scratch.indices[n_known] = scratch.keys[i], scratch.indices[i]
            n_known += not (view.may_be_missing and scratch.keys[i] == view.missing_key)
        n_zeros = self.rows.shape[0] - n
        scratch.keys[n_known], scratch.indices[n_known] = zero_key, -1
        n_sampled = n_known + (n_zeros > 0)
        for i in range(n_missed):
            scratch.keys[n_sampled + i], scratch.indices[n_sampled + i] = zero_key, missed[i]
            if missed[i] >= 0:
                load_keys(view, missed[i], 1, scratch.keys + n_sampled + i)
        sort_keys(scratch.keys, scratch.entries, scratch.spare, n_sampled + n_missed)
        for i in range(n_sampled + n_missed):
            position = position_of(scratch.entries[i])
            if code_of(scratch.entries[i]) == i:
                scratch.values[n_values] = Value(scratch.indices[position], 0, position < n_sampled)
                n_values += 1
            scratch.values[n_values - 1].count += n_zeros if n_known == position < n_sampled else 1
        return n_values

    cdef void keep_commonest(
        self, Py_ssize_t column, const ColumnView* view, Scratch scratch, Py_ssize_t n
    ) noexcept nogil:
        cdef Py_ssize_t i, n_kept = min(n, <Py_ssize_t>MOST_EDGES)
        for i in range(n):
            scratch.entries[i] = make_entry(INT32_MAX - scratch.values[i].count, i)
        sort_entries(scratch.entries, scratch.spare, n, 32)
        for i in range(n_kept):
            scratch.entries[i] = make_entry(position_of(scratch.entries[i]), 0)
        sort_entries(scratch.entries, scratch.spare, n_kept, 32)
        for i in range(n_kept):
            self.edges[self.room[column] + i] = exact_at(
                view, scratch.values[code_of(scratch.entries[i])].index
            ).nearest
        self.n_edges[column] = n_kept

    cdef void cut_evenly(
        self, Py_ssize_t column, const ColumnView* view, const Value* values, Py_ssize_t n,
        Py_ssize_t max_bins,
    ) noexcept nogil:
        """A value that would fill a bin gets one, and the other rows share the other bins."""
        cdef Py_ssize_t i, n_edges = 0, n_rows = 0, n_held = 0, n_shared = max_bins, heavy
        cdef ExactValue edge
        for i in range(n):
            n_rows += values[i].count
        heavy = n_rows // max_bins + 1
        for i in range(n):
            if values[i].count >= heavy:
                n_rows, n_shared = n_rows - values[i].count, n_shared - 1
        for i in range(n - 1):
            n_held += values[i].count * (values[i].count < heavy)
            if n_edges + 1 < max_bins and (
                n - i <= max_bins - n_edges or values[i].count >= heavy
                or n_held * n_shared * (1 + (values[i + 1].count >= heavy)) >= n_rows
            ):
                edge = threshold_between_rows(view, values[i].index, values[i + 1].index, 1, 2)
                self.edges[self.room[column] + n_edges] = edge.nearest
                self.remainders[self.room[column] + n_edges] = edge.remainder
                n_edges += 1
                n_rows, n_shared, n_held = n_rows - n_held, n_shared - (values[i].count < heavy), 0
        self.n_edges[column] = n_edges


cdef double find_fence(
    const ColumnView* view, const Value* values, Py_ssize_t n, double edge, int direction
) noexcept nogil:
    """Where a value lies far out, in the bin past this outermost edge.

    That is beyond a gap wider than all of the bin before it. The sample may have a few such values.
    """
    cdef const Value* outermost = values + (n - 1 if direction > 0 else 0)
    cdef Py_ssize_t i, n_outer = 0, n_passed = 0
    cdef double value, fence = edge
    while n_outer < n and direction * (
        exact_at(view, outermost[-direction * n_outer].index).nearest - edge
    ) > 0:
        n_outer += 1
    for i in range(n_outer - 1, -1, -1):
        value = exact_at(view, outermost[-direction * i].index).nearest
        if n_passed >= MIN_ROWS_BEFORE_A_GAP and direction * (value - fence) > 0:
            break
        fence, n_passed = value + (value - edge), n_passed + outermost[-direction * i].count
    return fence


cdef Py_ssize_t drop_scattered(Value* values, Py_ssize_t n) noexcept nogil:
    """Keep a missed value only if it repeats, or sets a common value apart from the rest.

    A bin for every value of every rare column would swell the histograms of a wide, sparse table.
    """
    cdef Py_ssize_t i, n_kept = 0
    cdef bint follows_common = False, keeps
    for i in range(n):
        keeps = values[i].is_sampled or values[i].count >= MIN_ROWS_FOR_A_BIN or follows_common
        keeps |= i + 1 < n and values[i + 1].count >= MIN_ROWS_FOR_A_BIN
        follows_common = values[i].count >= MIN_ROWS_FOR_A_BIN
        values[n_kept] = values[i]
        n_kept += keeps
    return n_kept


cdef void recut_job(void* cutter, Py_ssize_t column, int thread_id) noexcept nogil:
    (<Cutter>cutter).recut(column, (<Cutter>cutter).scratch[thread_id])


cdef void cut_job(void* cutter, Py_ssize_t column, int thread_id) noexcept nogil:
    (<Cutter>cutter).cut(column, (<Cutter>cutter).scratch[thread_id])
