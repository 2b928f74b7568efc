"""Quantile binning: choose each column's bin edges from a sample of its rows.

A sample misses rare values. So one pass over all the rows finds the values that it does not cover,
and their columns are binned again. In a column with few distinct values, the sample covers only the
values that it contains. In any other column it covers everything except far outliers.
"""

cimport cython
from libc.stdint cimport INT32_MAX, int16_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memmove, memset

import numpy as np

from ..base.arena cimport Arena, arena_alloc, arena_alloc_or_raise, arena_free, arena_reset
from ..base.fast_paths cimport fast_paths
from ..base.radix_sort cimport (
    SortedEntry, code_of, make_entry, position_of, sort_entries, sort_keys,
)
from ..base.thread_pool cimport Job, ThreadPool
from ..data.bin_mapper cimport MAX_EDGES, BinMapper
from ..data.encoded_table cimport MAX_BYTE_CODES
from ..data.matrix cimport (
    ColumnView, ExactValue, Matrix, exact_at, gather_keys, load_keys, zero_key,
)
from ..data.midpoints cimport threshold_between_rows
from ..data.small_hash cimport SmallHash, insert_words, small_hash_init, small_hash_overflowed

from ..data.sample_coverage import find_uncovered

cdef enum:
    MIN_ROWS_PER_RARE_BIN = 5  # for a value that the sample missed, or a group of outliers
    MIN_ROWS_BEFORE_FENCE = 32  # in an outer bin, so that their spread is a reliable measure
    MIN_BINS_FOR_OUTLIERS = 32  # with fewer, two bins cannot be spared


cdef struct ValueCount:
    int32_t index  # in the column's view; -1 for a sparse zero
    int32_t count
    bint is_sampled


cdef struct BinningScratch:  # each holds the sample, a column's uncovered values, and one more
    int64_t* keys
    uint32_t* indices
    SortedEntry* entries
    SortedEntry* sort_scratch
    ValueCount* values


def find_bins(
    Matrix matrix not None, const uint32_t[::1] rows, Py_ssize_t max_bins, ThreadPool pool not None,
    const uint8_t[::1] eligible=None,
):
    """At most `max_bins` bins of known values per column, with about equal numbers of `rows`.

    The rows ascend. If they are a sample, `eligible` flags all the rows that it was drawn from.
    """
    cdef BinFinder finder = BinFinder(matrix, rows, max_bins, pool, eligible is not None)
    if eligible is not None:
        starts, finder.uncovered = find_uncovered(matrix, finder.coverage(), eligible, pool)
        finder.uncovered_starts = starts
        finder.run(rebin_job, np.diff(starts).max(initial=0))
    return finder.collect(finder.n_edges, finder.edges, finder.remainders.base, finder.categorical)


def find_coverage(
    Matrix matrix not None, const uint32_t[::1] rows, Py_ssize_t max_bins, ThreadPool pool not None
):
    """What these rows cover, so that `find_first_uncovered` can search other machines' rows."""
    return BinFinder(matrix, rows, max_bins, pool, True).coverage()


@cython.final
@cython.internal
cdef class BinFinder:
    """Bins the sample as it is constructed."""

    cdef Matrix matrix
    cdef ThreadPool pool
    cdef const uint32_t[::1] rows
    cdef const uint8_t[::1] is_sampled  # by row, if the matrix is sparse
    cdef Py_ssize_t max_bins
    cdef Arena arena
    cdef BinningScratch* scratch  # by thread
    cdef int64_t[::1] offsets  # of the space reserved for each column's edges
    cdef int64_t[::1] n_edges, n_covered
    cdef double[::1] edges, covered  # the coverage is laid out like the edges
    cdef int16_t[::1] remainders
    cdef uint8_t[::1] categorical, has_few_values
    cdef bint is_sample
    cdef const int64_t[::1] uncovered_starts  # as from `find_uncovered`
    cdef const int32_t[::1] uncovered

    def __cinit__(self, Matrix matrix, rows, Py_ssize_t max_bins, ThreadPool pool, bint is_sample):
        cdef Py_ssize_t column, n
        self.matrix, self.rows, self.pool, self.is_sample = matrix, rows, pool, is_sample
        self.max_bins = min(max_bins, MAX_EDGES + 1)
        if matrix.sparse:
            self.is_sampled = np.bincount(rows, minlength=matrix.n_rows).astype(np.uint8)
        self.offsets = np.zeros(matrix.n_columns + 1, np.int64)
        for column in range(matrix.n_columns):
            n = matrix.view(column).length + is_sample  # the coverage may list a sparse zero
            self.offsets[column + 1] = self.offsets[column] + min(n, MAX_EDGES)
        self.n_edges = np.zeros(matrix.n_columns, np.int64)
        self.edges = np.empty(self.offsets[matrix.n_columns] + 1)
        self.remainders = np.zeros(len(self.edges), np.int16)
        self.categorical = np.zeros(matrix.n_columns, np.uint8)
        if is_sample:
            self.n_covered, self.covered = np.zeros_like(self.n_edges), np.empty_like(self.edges)
            self.has_few_values = np.zeros_like(self.categorical)
        self.run(bin_job, 0)

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef int run(self, Job job, Py_ssize_t max_uncovered) except -1:
        cdef Py_ssize_t i, n = self.rows.shape[0] + max_uncovered + 1
        arena_reset(&self.arena)
        self.scratch = <BinningScratch*>arena_alloc_or_raise(
            &self.arena, self.pool.n_threads * sizeof(BinningScratch)
        )
        for i in range(self.pool.n_threads):
            self.scratch[i] = BinningScratch(
                <int64_t*>arena_alloc(&self.arena, n * sizeof(int64_t)),
                <uint32_t*>arena_alloc(&self.arena, n * sizeof(uint32_t)),
                <SortedEntry*>arena_alloc(&self.arena, n * sizeof(SortedEntry)),
                <SortedEntry*>arena_alloc(&self.arena, n * sizeof(SortedEntry)),
                <ValueCount*>arena_alloc(&self.arena, n * sizeof(ValueCount)),
            )
        if self.arena.exhausted:
            raise MemoryError
        with nogil:
            self.pool.run(job, <void*>self, self.matrix.n_columns)
        return self.pool.raise_if_stopped()

    cdef BinMapper coverage(self):
        remainders = np.zeros_like(self.remainders)
        return self.collect(self.n_covered, self.covered, remainders, self.has_few_values)

    cdef BinMapper collect(self, int64_t[::1] counts, double[::1] edges, remainders, flags):
        """Close the unused space after each column's edges."""
        starts = np.concatenate(([0], np.cumsum(counts)), dtype=np.int64)
        positions = np.repeat((self.offsets.base - starts)[:self.matrix.n_columns], counts)
        positions += np.arange(len(positions))
        return BinMapper(starts, edges.base[positions], remainders[positions], flags.base)

    cdef void bin_column(self, Py_ssize_t column, BinningScratch scratch) noexcept nogil:
        cdef ColumnView view = self.matrix.view(column)
        cdef Py_ssize_t n = self.count_values(&view, scratch, NULL, 0)
        self.categorical[column] = view.categorical
        if view.categorical:
            self.keep_frequent_categories(column, &view, scratch, n)
        else:
            self.find_edges(column, &view, scratch.values, n, self.max_bins)
        if self.is_sample:
            self.record_coverage(column, &view, scratch.values, n)

    cdef void record_coverage(
        self, Py_ssize_t column, const ColumnView* view, const ValueCount* values, Py_ssize_t n
    ) noexcept nogil:
        cdef double* covered = &self.covered[self.offsets[column]]
        cdef const double* edges = &self.edges[self.offsets[column]]
        cdef Py_ssize_t i, n_edges = self.n_edges[column]
        if n < (<Py_ssize_t>MAX_EDGES if view.categorical else self.max_bins):
            self.has_few_values[column], self.n_covered[column] = True, n
            for i in range(n):
                covered[i] = exact_at(view, values[i].index).nearest
        elif not view.categorical and self.max_bins >= MIN_BINS_FOR_OUTLIERS and n_edges:
            self.n_covered[column] = 2
            covered[0] = find_outlier_fence(view, values, n, edges[0], -1)
            covered[1] = find_outlier_fence(view, values, n, edges[n_edges - 1], 1)

    cdef void rebin_column(self, Py_ssize_t column, BinningScratch scratch) noexcept nogil:
        cdef ColumnView view = self.matrix.view(column)
        cdef Py_ssize_t n, first = self.uncovered_starts[column]
        cdef Py_ssize_t n_uncovered = self.uncovered_starts[column + 1] - first
        if n_uncovered == 0:
            return
        if not self.has_few_values[column]:
            self.add_outlier_bins(column, &view, scratch, &self.uncovered[first], n_uncovered)
            return
        n = self.count_values(&view, scratch, &self.uncovered[first], n_uncovered)
        if view.categorical:
            self.keep_frequent_categories(column, &view, scratch, n)
        else:
            n = drop_isolated_values(scratch.values, n)
            self.find_edges(column, &view, scratch.values, n, self.max_bins)

    cdef void add_outlier_bins(
        self, Py_ssize_t column, const ColumnView* view, BinningScratch scratch,
        const int32_t* outliers, Py_ssize_t n_outliers,
    ) noexcept nogil:
        """Give a bin to the values beyond either end of the coverage, if there are enough."""
        cdef Py_ssize_t i, n, n_low = 0, first = self.offsets[column]
        cdef double low = self.covered[first], high = self.covered[first + 1]
        for i in range(n_outliers):
            n_low += exact_at(view, outliers[i]).nearest < low
        cdef bint has_low = n_low >= MIN_ROWS_PER_RARE_BIN
        cdef bint has_high = n_outliers - n_low >= MIN_ROWS_PER_RARE_BIN
        if not (has_low or has_high):
            return
        n = self.count_values(view, scratch, NULL, 0)
        self.find_edges(column, view, scratch.values, n, self.max_bins - has_low - has_high)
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

    cdef Py_ssize_t count_values(
        self, const ColumnView* view, BinningScratch scratch, const int32_t* uncovered,
        Py_ssize_t n_uncovered,
    ) noexcept nogil:
        """Sort and count the distinct known values of the sample and of `uncovered`."""
        cdef Py_ssize_t i, position, n = 0, n_known = 0, n_values = 0, n_zeros, n_sampled
        cdef int64_t* keys = scratch.keys
        cdef uint32_t* indices = scratch.indices
        if view.indices == NULL:
            n = self.rows.shape[0]
            gather_keys(view, &self.rows[0], n, keys)
            for i in range(n):
                indices[i] = self.rows[i]
        else:
            for i in range(view.length):
                load_keys(view, i, 1, keys + n)
                indices[n] = i
                n += self.is_sampled[view.indices[i]]
        for i in range(n):
            keys[n_known], indices[n_known] = keys[i], indices[i]
            n_known += not (view.may_be_missing and keys[i] == view.missing_key)
        if n == self.rows.shape[0] and n_uncovered == 0 and fast_paths.small_hash:
            if count_few_values(scratch, n_known, &n_values):
                return n_values
        n_zeros = self.rows.shape[0] - n  # one key stands for all the sample's sparse zeros
        keys[n_known], indices[n_known] = zero_key(view), -1
        n_sampled = n_known + (n_zeros > 0)
        for i in range(n_uncovered):
            keys[n_sampled + i], indices[n_sampled + i] = zero_key(view), uncovered[i]
            if uncovered[i] >= 0:
                load_keys(view, uncovered[i], 1, keys + n_sampled + i)
        sort_keys(keys, scratch.entries, scratch.sort_scratch, n_sampled + n_uncovered)
        for i in range(n_sampled + n_uncovered):
            position = position_of(scratch.entries[i])
            if code_of(scratch.entries[i]) == i:
                scratch.values[n_values] = ValueCount(indices[position], 0, position < n_sampled)
                n_values += 1
            scratch.values[n_values - 1].count += n_zeros if n_known == position < n_sampled else 1
        return n_values

    cdef void keep_frequent_categories(
        self, Py_ssize_t column, const ColumnView* view, BinningScratch scratch, Py_ssize_t n
    ) noexcept nogil:
        cdef Py_ssize_t i, index, n_kept = min(n, <Py_ssize_t>MAX_EDGES)
        for i in range(n):
            scratch.entries[i] = make_entry(INT32_MAX - scratch.values[i].count, i)
        sort_entries(scratch.entries, scratch.sort_scratch, n, 32)
        for i in range(n_kept):
            scratch.entries[i] = make_entry(position_of(scratch.entries[i]), 0)
        sort_entries(scratch.entries, scratch.sort_scratch, n_kept, 32)
        for i in range(n_kept):
            index = scratch.values[code_of(scratch.entries[i])].index
            self.edges[self.offsets[column] + i] = exact_at(view, index).nearest
        self.n_edges[column] = n_kept

    cdef void find_edges(
        self, Py_ssize_t column, const ColumnView* view, const ValueCount* values, Py_ssize_t n,
        Py_ssize_t max_bins,
    ) noexcept nogil:
        """Greedy: a value that would fill a bin gets its own, and the rest divide the others."""
        cdef Py_ssize_t i, n_edges = 0, rows_left = 0, rows_in_bin = 0, bins_left = max_bins
        cdef ExactValue edge
        for i in range(n):
            rows_left += values[i].count
        cdef Py_ssize_t frequent = rows_left // max_bins + 1
        for i in range(n):
            if values[i].count >= frequent:
                rows_left, bins_left = rows_left - values[i].count, bins_left - 1
        for i in range(n - 1):
            rows_in_bin += values[i].count * (values[i].count < frequent)
            if n_edges + 1 < max_bins and (
                n - i <= max_bins - n_edges or values[i].count >= frequent
                or rows_in_bin * bins_left * (1 + (values[i + 1].count >= frequent)) >= rows_left
            ):
                edge = threshold_between_rows(view, values[i].index, values[i + 1].index, 1, 2)
                self.edges[self.offsets[column] + n_edges] = edge.nearest
                self.remainders[self.offsets[column] + n_edges] = edge.remainder
                n_edges, bins_left = n_edges + 1, bins_left - (values[i].count < frequent)
                rows_left, rows_in_bin = rows_left - rows_in_bin, 0
        self.n_edges[column] = n_edges


cdef bint count_few_values(
    BinningScratch scratch, Py_ssize_t n, Py_ssize_t* n_values
) noexcept nogil:
    """Sort only the distinct keys. Returns False if there are too many for a small hash table."""
    cdef uint8_t* ids = <uint8_t*>scratch.entries
    cdef int32_t[4][MAX_BYTE_CODES] counts  # four copies, so that runs do not stall on a counter
    cdef Py_ssize_t i, id_
    cdef SmallHash table
    small_hash_init(&table, MAX_BYTE_CODES)
    insert_words(&table, <const uint64_t*>scratch.keys, sizeof(int64_t), 0, n, ids)
    if small_hash_overflowed(&table):
        return False
    memset(counts, 0, sizeof(counts))
    for i in range(n):
        counts[i & 3][ids[i]] += 1
    sort_keys(table.keys, scratch.entries, scratch.sort_scratch, table.count)
    for i in range(table.count):
        id_ = position_of(scratch.entries[i])
        scratch.values[i] = ValueCount(
            scratch.indices[table.first_rows[id_]],
            counts[0][id_] + counts[1][id_] + counts[2][id_] + counts[3][id_], True,
        )
    n_values[0] = table.count
    return True


cdef double find_outlier_fence(
    const ColumnView* view, const ValueCount* values, Py_ssize_t n, double edge, int direction
) noexcept nogil:
    """Where outliers begin, in the bin beyond this outermost edge.

    That is after an empty interval wider than all of the bin before it. The sample itself may have
    a few values beyond the fence.
    """
    cdef const ValueCount* outermost = values + (n - 1 if direction > 0 else 0)
    cdef Py_ssize_t i, n_outer = 0, n_inside = 0
    cdef double value, fence = edge
    while n_outer < n and direction * (
        exact_at(view, outermost[-direction * n_outer].index).nearest - edge
    ) > 0:
        n_outer += 1
    for i in range(n_outer - 1, -1, -1):
        value = exact_at(view, outermost[-direction * i].index).nearest
        if n_inside >= MIN_ROWS_BEFORE_FENCE and direction * (value - fence) > 0:
            break
        fence, n_inside = value + (value - edge), n_inside + outermost[-direction * i].count
    return fence


cdef Py_ssize_t drop_isolated_values(ValueCount* values, Py_ssize_t n) noexcept nogil:
    """Keep an uncovered value only if it repeats, or is next to a value that does.

    A bin for every value of every rare column would swell the histograms of a wide, sparse table.
    """
    cdef Py_ssize_t i, n_kept = 0
    cdef bint follows_repeated = False, keeps
    for i in range(n):
        keeps = values[i].is_sampled or values[i].count >= MIN_ROWS_PER_RARE_BIN or follows_repeated
        keeps |= i + 1 < n and values[i + 1].count >= MIN_ROWS_PER_RARE_BIN
        follows_repeated = values[i].count >= MIN_ROWS_PER_RARE_BIN
        values[n_kept] = values[i]
        n_kept += keeps
    return n_kept


cdef void bin_job(void* finder, Py_ssize_t column, int thread_id) noexcept nogil:
    (<BinFinder>finder).bin_column(column, (<BinFinder>finder).scratch[thread_id])


cdef void rebin_job(void* finder, Py_ssize_t column, int thread_id) noexcept nogil:
    (<BinFinder>finder).rebin_column(column, (<BinFinder>finder).scratch[thread_id])
