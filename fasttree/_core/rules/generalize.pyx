# cython: initializedcheck=False
"""C4.5rules' generalisation: each path becomes a rule, less the conditions that do not help it."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memmove, memset

import numpy as np

from ..prune.pessimistic_error cimport Confidence, estimated_errors
from .bitset cimport WORD_ROWS, RuleCounts, Word, add_counts, count_rows
from .conditions cimport END
from .coverage cimport RuleCoverage

cdef double TOLERANCE = 1e-9  # rates that are this close are equal


def generalize_paths(
    RuleCoverage coverage not None, const int32_t[::1] leaves, const int32_t[::1] classes,
    const int32_t[::1] parent, const int32_t[::1] condition_of_node, Py_ssize_t depth,
    Confidence confidence,
):
    """A rule for each leaf, and its pessimistic error rate; infinity if it is of no use."""
    cdef RuleGeneralizer generalizer = RuleGeneralizer(coverage, len(leaves), depth)
    generalizer.leaves, generalizer.classes, generalizer.confidence = leaves, classes, confidence
    generalizer.parent, generalizer.condition_of_node = parent, condition_of_node
    with nogil:
        coverage.pool.run(generalize_job, <void*>generalizer, leaves.shape[0])
    coverage.pool.raise_if_stopped()
    return generalizer.rules.base, generalizer.rates.base


@cython.final
@cython.internal
cdef class RuleGeneralizer:
    cdef RuleCoverage coverage
    cdef const int32_t[::1] leaves, classes, parent, condition_of_node
    cdef Confidence confidence
    cdef int32_t[:, ::1] rules
    cdef double[::1] rates
    cdef Word[:, ::1] failing_one, failing_two  # by thread: rows that fail at least so many
    cdef double[:, :, ::1] excluded  # by thread: RuleCounts for each condition of its rule

    def __cinit__(self, RuleCoverage coverage, Py_ssize_t n_rules, Py_ssize_t depth):
        self.coverage = coverage
        self.rules = np.full((n_rules, depth + 1), END, np.int32)
        self.rates = np.full(n_rules, INFINITY)
        self.failing_one = np.empty((coverage.pool.n_threads, coverage.n_words), np.uint64)
        self.failing_two = np.empty_like(self.failing_one)
        self.excluded = np.empty((coverage.pool.n_threads, depth + 1, 2))

    cdef void generalize(self, Py_ssize_t index, int thread_id) noexcept nogil:
        cdef int32_t* rule = &self.rules[index, 0]
        cdef RuleCounts* excluded = <RuleCounts*>&self.excluded[thread_id, 0, 0]
        cdef int32_t label = self.classes[index]
        cdef Py_ssize_t weakest, size = self.read_path(self.leaves[index], rule)
        cdef RuleCounts covered
        while size and not self.coverage.pool.should_stop(thread_id):
            covered = self.count(rule, size, label, excluded, thread_id)
            weakest = self.find_weakest(covered, excluded, size)
            if weakest < 0:
                if self.pessimistic_rate(covered) < self.baseline_rate(label):
                    self.rates[index] = self.pessimistic_rate(covered)
                return
            memmove(rule + weakest, rule + weakest + 1, (size - weakest) * sizeof(int32_t))
            size -= 1

    cdef Py_ssize_t read_path(self, Py_ssize_t node, int32_t* rule) noexcept nogil:
        """Write the conditions above a node, the nearest first, and count them."""
        cdef Py_ssize_t size = 0
        while node:
            if not self.is_implied(self.condition_of_node[node], rule, size):
                rule[size] = self.condition_of_node[node]
                size += 1
            node = self.parent[node]
        return size

    cdef bint is_implied(
        self, int32_t condition, const int32_t* rule, Py_ssize_t size
    ) noexcept nogil:
        """Whether the rule has a condition on the same column that is at least as strict."""
        cdef Py_ssize_t i, column = self.coverage.conditions.column(condition)
        for i in range(size):
            if self.coverage.conditions.column(rule[i]) == column and is_subset(
                &self.coverage.matches[rule[i], 0], &self.coverage.matches[condition, 0],
                self.coverage.n_words,
            ):
                return True
        return False

    cdef RuleCounts count(
        self, const int32_t* rule, Py_ssize_t size, int32_t label, RuleCounts* excluded,
        int thread_id,
    ) noexcept nogil:
        """Count the rows that match a rule, and those that each condition alone excludes."""
        cdef Py_ssize_t i, word, n_words = self.coverage.n_words
        cdef Word* failing_one = &self.failing_one[thread_id, 0]
        cdef Word* failing_two = &self.failing_two[thread_id, 0]
        cdef const Word* of_class = &self.coverage.of_class[label, 0]
        cdef const double* weights = self.coverage.weights
        cdef const Word* matches
        cdef RuleCounts counts, covered = RuleCounts(0, 0)
        cdef Word rows
        memset(failing_one, 0, n_words * sizeof(Word))
        memset(failing_two, 0, n_words * sizeof(Word))
        memset(excluded, 0, size * sizeof(RuleCounts))
        failing_one[n_words - 1] = ~<Word>1 << (self.coverage.n_rows - 1) % WORD_ROWS  # padding
        for i in range(size):
            matches = &self.coverage.matches[rule[i], 0]
            for word in range(n_words):
                failing_two[word] |= failing_one[word] & ~matches[word]
                failing_one[word] |= ~matches[word]
        for word in range(n_words):
            if not ~failing_two[word]:
                continue
            counts = count_rows(~failing_one[word], of_class[word], word, weights)
            covered = add_counts(covered, counts, 1)
            for i in range(size):
                rows = ~failing_two[word] & ~self.coverage.matches[rule[i], word]
                if rows:
                    counts = count_rows(rows, of_class[word], word, weights)
                    excluded[i] = add_counts(excluded[i], counts, 1)
        return covered

    cdef Py_ssize_t find_weakest(
        self, RuleCounts covered, const RuleCounts* excluded, Py_ssize_t size
    ) noexcept nogil:
        """Of the conditions that can be dropped, the one that leaves the lowest rate; or -1."""
        cdef double pessimistic = self.pessimistic_rate(covered) + TOLERANCE
        cdef double observed = observed_rate(covered) + TOLERANCE
        cdef double rate, lowest = INFINITY
        cdef Py_ssize_t i, weakest = -1
        cdef RuleCounts without
        for i in range(size):
            without = add_counts(covered, excluded[i], 1)
            rate = self.pessimistic_rate(without)
            if rate < lowest - TOLERANCE and (
                rate <= pessimistic or observed_rate(without) <= observed
            ):
                weakest, lowest = i, rate
        return weakest

    cdef double pessimistic_rate(self, RuleCounts rows) noexcept nogil:
        cdef double weight = rows.correct + rows.wrong
        if rows.correct < 1e-6:  # too light to estimate, which would read as no errors
            return 1
        return estimated_errors(self.confidence, weight, rows.wrong) / weight

    cdef double baseline_rate(self, int32_t label) noexcept nogil:
        return 1 - (self.coverage.class_weights[label] + 1) / (self.coverage.total_weight + 2)


cdef inline double observed_rate(RuleCounts rows) noexcept nogil:
    return rows.wrong / (rows.correct + rows.wrong) if rows.correct else 1


cdef inline bint is_subset(const Word* some, const Word* rows, Py_ssize_t n_words) noexcept nogil:
    cdef Py_ssize_t word
    for word in range(n_words):
        if some[word] & ~rows[word]:
            return False
    return True


cdef void generalize_job(void* generalizer, Py_ssize_t index, int thread_id) noexcept nogil:
    (<RuleGeneralizer>generalizer).generalize(index, thread_id)
