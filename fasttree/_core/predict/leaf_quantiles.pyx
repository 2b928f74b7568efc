"""Quantiles of a mixture of the distributions that a row's leaves hold."""

cimport cython
from libc.stdint cimport int32_t, int64_t

import numpy as np

from ..base.arena cimport Arena, arena_alloc, arena_alloc_zeroed, arena_free
from ..base.radix_sort cimport SortedEntry, code_of, make_entry, sort_in_range
from ..base.thread_pool cimport ThreadPool

cdef enum:
    ROWS_PER_ITEM = 16

cdef double SLACK = 1 - 1e-12  # a level that is met exactly is met, whatever the rounding


cdef struct Pool:  # one member's
    double* masses  # by rank; zero between rows
    SortedEntry* present
    SortedEntry* spare


@cython.final
cdef class LeafDistributions:
    """For each node of some trees, a weight on each of some `values`, which ascend.

    Nodes are numbered through all the trees, and tree t starts at `roots[t]`. The weights of node
    i, which are positive, and the ranks of its values are at `starts[i]:starts[i + 1]`.
    """

    cdef const double[::1] values, weights
    cdef const int64_t[::1] roots, starts
    cdef const int32_t[::1] ranks

    def __cinit__(self, values, roots, starts, ranks, weights):
        self.values, self.roots, self.starts = values, roots, starts
        self.ranks, self.weights = ranks, weights

    def find_quantiles(self, ends, levels, int n_threads):
        """For each row of `ends`, the least values that reach `levels`.

        Those ascend. Each row has some weight in its nodes.
        """
        cdef Mixer mixer = Mixer(self, ends, levels, n_threads)
        cdef Py_ssize_t n_items = (len(ends) + ROWS_PER_ITEM - 1) // ROWS_PER_ITEM
        cdef ThreadPool pool = ThreadPool(n_threads)
        with pool, nogil:
            pool.run(mix_job, <void*>mixer, n_items)
        return mixer.quantiles.base


@cython.final
@cython.internal
cdef class Mixer:
    cdef LeafDistributions leaves
    cdef const Py_ssize_t[:, :] ends
    cdef const double[::1] levels
    cdef double[:, ::1] quantiles
    cdef Arena arena
    cdef Pool* pools

    def __cinit__(self, LeafDistributions leaves, ends, levels, int n_threads):
        cdef Py_ssize_t thread_id, n = len(leaves.values) + 1
        self.leaves, self.ends, self.levels = leaves, ends, levels
        self.quantiles = np.empty((len(ends), len(levels)))
        self.pools = <Pool*>arena_alloc(&self.arena, n_threads * sizeof(Pool))
        for thread_id in range(n_threads if self.pools != NULL else 0):
            self.pools[thread_id] = Pool(
                <double*>arena_alloc_zeroed(&self.arena, n * sizeof(double)),
                <SortedEntry*>arena_alloc(&self.arena, n * sizeof(SortedEntry)),
                <SortedEntry*>arena_alloc(&self.arena, n * sizeof(SortedEntry)),
            )
        if self.arena.exhausted:
            raise MemoryError

    def __dealloc__(self):
        arena_free(&self.arena)

    cdef void mix(self, Py_ssize_t row, Pool pool) noexcept nogil:
        cdef Py_ssize_t i, level = 0, n = self.pour(row, pool)
        cdef const SortedEntry* in_order = sort_in_range(
            pool.present, pool.spare, n, 0, self.leaves.values.shape[0] - 1
        )
        cdef double total = 0, so_far = 0
        for i in range(n):
            total += pool.masses[code_of(in_order[i])]
        for i in range(n):
            so_far += pool.masses[code_of(in_order[i])]
            pool.masses[code_of(in_order[i])] = 0
            while level < self.levels.shape[0] and so_far >= self.levels[level] * total * SLACK:
                self.quantiles[row, level] = self.leaves.values[code_of(in_order[i])]
                level += 1

    cdef inline Py_ssize_t pour(self, Py_ssize_t row, Pool pool) noexcept nogil:
        """Add the row's nodes to the pool, and return how many values it has."""
        cdef Py_ssize_t tree, node, i, rank, n = 0
        for tree in range(self.ends.shape[1]):
            node = self.leaves.roots[tree] + self.ends[row, tree]
            for i in range(self.leaves.starts[node], self.leaves.starts[node + 1]):
                rank = self.leaves.ranks[i]
                pool.present[n] = make_entry(rank, 0)
                n += pool.masses[rank] == 0
                pool.masses[rank] += self.leaves.weights[i]
        return n


cdef void mix_job(void* mixer, Py_ssize_t item, int thread_id) noexcept nogil:
    cdef Py_ssize_t row, first = item * ROWS_PER_ITEM
    for row in range(first, min(first + ROWS_PER_ITEM, (<Mixer>mixer).ends.shape[0])):
        (<Mixer>mixer).mix(row, (<Mixer>mixer).pools[thread_id])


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
                i, step, needed = 0, top, 0.5 * totals[tree] * SLACK
                while step:  # count the ranks whose votes together fall short
                    if i + step < n_trees and sums[i + step] < needed:
                        i += step
                        needed -= sums[i]
                    step >>= 1
                medians[tree, row] = estimates[row, order[row, i]]
    return medians.base
