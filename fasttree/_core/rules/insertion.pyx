# cython: initializedcheck=False
"""The steps of a search for a short rule list: apply a list, and try inserting each other rule."""

cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

import numpy as np

from ..split.node_stats cimport weight_at
from .bitset cimport Word, pop_row
from .coverage cimport RuleCoverage


def find_first_rules(RuleCoverage coverage not None, const int32_t[:, ::1] rules):
    """For each row, the first rule that it matches, or the number of rules if there is none."""
    cdef int32_t[::1] first = np.full(coverage.n_rows, len(rules), np.int32)
    cdef Word[::1] rows = np.empty(coverage.n_words, np.uint64)
    cdef Py_ssize_t position, word
    with nogil:
        for position in range(rules.shape[0] - 1, -1, -1):
            coverage.cover(&rules[position, 0], &rows[0])
            for word in range(coverage.n_words):
                while rows[word]:
                    first[pop_row(&rows[word], word)] = position
    return first.base


def find_best_insertions(
    RuleCoverage coverage not None, const int32_t[:, ::1] rules, const int32_t[::1] classes,
    const int32_t[::1] first, const uint8_t[::1] is_correct, Py_ssize_t n_listed,
):
    """For each rule, the most weight that it can correct on balance, and at which position.

    `first` and `is_correct` are by row, under a list of `n_listed` rules.
    """
    cdef InsertionSearch search = InsertionSearch(coverage, len(rules), n_listed)
    search.rules, search.classes = rules, classes
    search.first, search.is_correct = first, is_correct
    with nogil:
        coverage.pool.run(insertion_job, <void*>search, rules.shape[0])
    coverage.pool.raise_if_stopped()
    return search.gains.base, search.positions.base


@cython.final
@cython.internal
cdef class InsertionSearch:
    cdef RuleCoverage coverage
    cdef const int32_t[:, ::1] rules
    cdef const int32_t[::1] classes, first
    cdef const uint8_t[::1] is_correct
    cdef double[::1] gains
    cdef int32_t[::1] positions
    cdef Word[:, ::1] covers  # by thread
    cdef double[:, ::1] changes  # by thread, and by the position that now decides the rows

    def __cinit__(self, RuleCoverage coverage, Py_ssize_t n_rules, Py_ssize_t n_listed):
        self.coverage = coverage
        self.gains, self.positions = np.zeros(n_rules), np.zeros(n_rules, np.int32)
        self.covers = np.empty((coverage.pool.n_threads, coverage.n_words), np.uint64)
        self.changes = np.empty((coverage.pool.n_threads, n_listed + 1))

    cdef void evaluate(self, Py_ssize_t rule, int thread_id) noexcept nogil:
        """A rule takes over the rows that are decided at its position or later."""
        cdef Word* rows = &self.covers[thread_id, 0]
        cdef double* changes = &self.changes[thread_id, 0]
        cdef Py_ssize_t word, row, position, n_positions = self.changes.shape[1]
        cdef double gain = 0
        memset(changes, 0, n_positions * sizeof(double))
        self.coverage.cover(&self.rules[rule, 0], rows)
        for word in range(self.coverage.n_words):
            while rows[word]:
                row = pop_row(rows + word, word)
                changes[self.first[row]] += weight_at(self.coverage.weights, row) * (
                    <int>(self.coverage.labels[row] == self.classes[rule]) - self.is_correct[row]
                )
        for position in range(n_positions - 1, -1, -1):
            gain += changes[position]
            if gain > self.gains[rule]:
                self.gains[rule], self.positions[rule] = gain, position


cdef void insertion_job(void* search, Py_ssize_t rule, int thread_id) noexcept nogil:
    (<InsertionSearch>search).evaluate(rule, thread_id)
