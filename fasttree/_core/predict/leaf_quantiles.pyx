"""Quantile regression forests, and the weighted medians of AdaBoost.R2.

A row's distribution is the mixture of the distributions that its leaves hold.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t

import numpy as np

from ..base.arena cimport Arena, arena_alloc, arena_alloc_zeroed, arena_free
from ..base.fast_math cimport ceil_div
from ..base.radix_sort cimport SortedEntry, code_of, make_entry, sort_in_range
from ..base.thread_pool cimport ThreadPool

cdef enum:
    CHUNK_ROWS = 16
    ENTRIES_PER_BISECTION = 24  # of a leaf, that are merged in the time of its search for a level

cdef double LEVEL_TOLERANCE = 1 - 1e-12  # so that rounding cannot hide an exact match


cdef struct LeafRange:  # of a leaf's entries: those from `low` to `high` may hold the quantile
    int64_t start, low, middle, high


cdef struct MixtureBuffers:  # one thread's
    double* weights  # by rank; zero between rows
    SortedEntry* present
    SortedEntry* scratch
    LeafRange* ranges  # by tree


@cython.final
cdef class LeafDistributions:
    """For each node of some trees, a weighted distribution over `values`, which ascend.

    Nodes are numbered through all the trees, and tree t starts at `roots[t]`. Node i has its
    positive weights, and the ascending ranks of their values, at `starts[i]:starts[i + 1]`.
    """

    cdef const double[::1] values, weights
    cdef const int64_t[::1] roots, starts
    cdef const int32_t[::1] ranks
    cdef const double[::1] cumulative  # within each node; None if they are all too small to need it

    def __cinit__(self, values, roots, starts, ranks, weights):
        self.values, self.roots, self.starts = values, roots, starts
        self.ranks, self.weights, self.cumulative = ranks, weights, None
        if np.diff(starts).max() > ENTRIES_PER_BISECTION:
            self.cumulative = accumulate(self.starts, self.weights)

    def find_quantiles(self, leaves, levels, int n_threads):
        """For each row of `leaves`, the smallest values whose cumulative weights reach `levels`.

        The levels ascend. Each row has some weight in its leaves.
        """
        cdef QuantilePredictor predictor = QuantilePredictor(self, leaves, levels, n_threads)
        cdef Py_ssize_t n_chunks = ceil_div(len(leaves), CHUNK_ROWS)
        cdef ThreadPool pool = ThreadPool(n_threads)
        with pool, nogil:
            pool.run(quantile_job, <void*>predictor, n_chunks)
        return predictor.quantiles.base


@cython.final
@cython.internal
cdef class QuantilePredictor:
    cdef LeafDistributions source
    cdef const Py_ssize_t[:, :] leaves
    cdef const double[::1] levels
    cdef double[:, ::1] quantiles
    cdef Arena arena
    cdef MixtureBuffers* buffers

    def __cinit__(self, LeafDistributions source, leaves, levels, int n_threads):
        cdef Py_ssize_t thread_id, n = len(source.values) + 1
        self.source, self.leaves, self.levels = source, leaves, levels
        self.quantiles = np.empty((len(leaves), len(levels)))
        self.buffers = <MixtureBuffers*>arena_alloc(&self.arena, n_threads * sizeof(MixtureBuffers))
        if self.arena.exhausted:
            raise MemoryError
        for thread_id in range(n_threads):
            self.buffers[thread_id] = MixtureBuffers(
                <double*>arena_alloc_zeroed(&self.arena, n * sizeof(double)),
                <SortedEntry*>arena_alloc(&self.arena, n * sizeof(SortedEntry)),
                <SortedEntry*>arena_alloc(&self.arena, n * sizeof(SortedEntry)),
                <LeafRange*>arena_alloc(&self.arena, leaves.shape[1] * sizeof(LeafRange) + 64),
            )
        if self.arena.exhausted:
            raise MemoryError

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void predict_chunk(self, Py_ssize_t first, int thread_id) noexcept nogil:
        cdef Py_ssize_t row, n_searches = self.leaves.shape[1] * max(self.levels.shape[0], 1)
        for row in range(first, min(first + CHUNK_ROWS, self.leaves.shape[0])):
            if self.count_entries(row) > ENTRIES_PER_BISECTION * n_searches:
                self.bisect_row(row, self.buffers[thread_id].ranges)
            else:
                self.merge_row(row, self.buffers[thread_id])

    cdef inline const int64_t* bounds(self, Py_ssize_t row, Py_ssize_t tree) noexcept nogil:
        """The start and the end of the entries of a row's leaf."""
        return &self.source.starts[self.source.roots[tree] + self.leaves[row, tree]]

    cdef inline Py_ssize_t count_entries(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t tree, n = 0
        for tree in range(self.leaves.shape[1]):
            n += self.bounds(row, tree)[1] - self.bounds(row, tree)[0]
        return n

    cdef void bisect_row(self, Py_ssize_t row, LeafRange* ranges) noexcept nogil:
        """Search the ranks for each level, in a time that is logarithmic in the leaves' sizes."""
        cdef Py_ssize_t level, tree, low, high, middle, n_trees = self.leaves.shape[1]
        cdef const int64_t* bounds
        cdef double needed, weight
        cdef bint is_enough
        for level in range(self.levels.shape[0]):
            low, high = 0, self.source.values.shape[0] - 1
            for tree in range(n_trees):
                bounds = self.bounds(row, tree)
                ranges[tree] = LeafRange(bounds[0], bounds[0], bounds[1], bounds[1])
            needed = self.levels[level] * self.weight_to_middles(ranges) * LEVEL_TOLERANCE
            while low < high:
                middle = (low + high) >> 1
                for tree in range(n_trees):
                    ranges[tree].middle = find_above(&self.source.ranks[0], ranges[tree], middle)
                weight = self.weight_to_middles(ranges)
                is_enough = weight >= needed and weight > 0
                low, high = low if is_enough else middle + 1, middle if is_enough else high
                for tree in range(n_trees):
                    if is_enough:
                        ranges[tree].high = ranges[tree].middle
                    else:
                        ranges[tree].low = ranges[tree].middle
            self.quantiles[row, level] = self.source.values[low]

    cdef inline double weight_to_middles(self, const LeafRange* ranges) noexcept nogil:
        cdef Py_ssize_t tree
        cdef double weight = 0
        for tree in range(self.leaves.shape[1]):
            if ranges[tree].middle > ranges[tree].start:
                weight += self.source.cumulative[ranges[tree].middle - 1]
        return weight

    cdef void merge_row(self, Py_ssize_t row, MixtureBuffers buffers) noexcept nogil:
        cdef Py_ssize_t i, level = 0, n = self.add_leaf_weights(row, buffers)
        cdef const SortedEntry* ordered = sort_in_range(
            buffers.present, buffers.scratch, n, 0, self.source.values.shape[0] - 1
        )
        cdef double total = 0, cumulative = 0
        cdef Py_ssize_t rank, n_levels = self.levels.shape[0]
        for i in range(n):
            total += buffers.weights[code_of(ordered[i])]
        for i in range(n):
            rank = code_of(ordered[i])
            cumulative += buffers.weights[rank]
            buffers.weights[rank] = 0
            while level < n_levels and cumulative >= self.levels[level] * total * LEVEL_TOLERANCE:
                self.quantiles[row, level] = self.source.values[rank]
                level += 1

    cdef inline Py_ssize_t add_leaf_weights(
        self, Py_ssize_t row, MixtureBuffers buffers
    ) noexcept nogil:
        """Add up the weights in the row's leaves, and return the number of distinct values."""
        cdef Py_ssize_t tree, i, rank, n = 0
        for tree in range(self.leaves.shape[1]):
            for i in range(self.bounds(row, tree)[0], self.bounds(row, tree)[1]):
                rank = self.source.ranks[i]
                buffers.present[n] = make_entry(rank, 0)
                n += buffers.weights[rank] == 0
                buffers.weights[rank] += self.source.weights[i]
        return n


cdef inline int64_t find_above(const int32_t* ranks, LeafRange leaf, int32_t rank) noexcept nogil:
    """The first entry in the range with a higher rank, or else the range's end."""
    cdef int64_t half, first = leaf.low, n = leaf.high - leaf.low
    while n > 1:
        half = n >> 1
        first += half if ranks[first + half] <= rank else 0
        n -= half
    return first + (n > 0 and ranks[first] <= rank)


cdef double[::1] accumulate(const int64_t[::1] starts, const double[::1] weights):
    """Kahan sums, so that the rounding in a large leaf stays within LEVEL_TOLERANCE."""
    cdef double[::1] cumulative = np.empty(len(weights))
    cdef Py_ssize_t node, i
    cdef double total, lost, term
    with nogil:
        for node in range(starts.shape[0] - 1):
            total = lost = 0
            for i in range(starts[node], starts[node + 1]):
                term = weights[i] + lost
                cumulative[i] = total + term
                lost, total = term - (cumulative[i] - total), cumulative[i]
    return cumulative


cdef void quantile_job(void* predictor, Py_ssize_t chunk, int thread_id) noexcept nogil:
    (<QuantilePredictor>predictor).predict_chunk(chunk * CHUNK_ROWS, thread_id)


def running_medians(
    const double[:, ::1] estimates, const Py_ssize_t[:, ::1] order, const double[::1] votes
):
    """By tree and row, the weighted median of the row's estimates up to that tree.

    `order` sorts each row of `estimates`. The votes so far are in a Fenwick tree, by rank.
    """
    cdef Py_ssize_t row, tree, i, step, top = 1, n_trees = estimates.shape[1]
    cdef double[:, ::1] medians = np.empty((n_trees, estimates.shape[0]))
    cdef double[::1] sums = np.empty(n_trees + 1), totals = np.cumsum(votes)
    cdef Py_ssize_t[::1] ranks = np.empty(n_trees, np.intp)
    cdef double needed
    while 2 * top <= n_trees:
        top *= 2
    with nogil:
        for row in range(estimates.shape[0]):
            for i in range(n_trees):
                ranks[order[row, i]], sums[i + 1] = i, 0
            for tree in range(n_trees):
                i = ranks[tree] + 1
                while i <= n_trees:
                    sums[i] += votes[tree]
                    i += i & -i
                i, step, needed = 0, top, 0.5 * totals[tree] * LEVEL_TOLERANCE
                while step:  # count the ranks whose cumulative vote is less than half
                    if i + step < n_trees and sums[i + step] < needed:
                        i += step
                        needed -= sums[i]
                    step >>= 1
                medians[tree, row] = estimates[row, order[row, i]]
    return medians.base
