# cython: initializedcheck=False
"""Turn each path into a rule, and drop the conditions that it does no worse without."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t
from libc.string cimport memmove, memset

import numpy as np

from ..prune.pessimistic_error cimport Confidence, estimated_errors
from .bitset cimport WORD_ROWS, Tally, Word, plus, tally
from .conditions cimport END
from .coverage cimport RuleCoverage

cdef double TOLERANCE = 1e-9  # rates that are this close are equal


def generalize_paths(
    RuleCoverage evidence not None, const int32_t[::1] leaves, const int32_t[::1] classes,
    const int32_t[::1] parent, const int32_t[::1] condition_of_node, Py_ssize_t depth,
    Confidence confidence,
):
    """A rule for each leaf, and its pessimistic error rate; infinity if it is of no use."""
    cdef Widener widener = Widener(evidence, len(leaves), depth)
    widener.leaves, widener.classes, widener.confidence = leaves, classes, confidence
    widener.parent, widener.condition_of_node = parent, condition_of_node
    with nogil:
        evidence.pool.run(widen_job, <void*>widener, leaves.shape[0])
    evidence.pool.raise_if_stopped()
    return widener.rules.base, widener.rates.base


@cython.final
@cython.internal
cdef class Widener:
    cdef RuleCoverage evidence
    cdef const int32_t[::1] leaves, classes, parent, condition_of_node
    cdef Confidence confidence
    cdef int32_t[:, ::1] rules
    cdef double[::1] rates
    cdef Word[:, ::1] failing_one, failing_two  # by member: rows that fail so many, or more
    cdef double[:, :, ::1] kept_out  # by member: a Tally for each condition of its rule

    def __cinit__(self, RuleCoverage evidence, Py_ssize_t n_rules, Py_ssize_t depth):
        self.evidence = evidence
        self.rules = np.full((n_rules, depth + 1), END, np.int32)
        self.rates = np.full(n_rules, INFINITY)
        self.failing_one = np.empty((evidence.pool.n_threads, evidence.n_words), np.uint64)
        self.failing_two = np.empty_like(self.failing_one)
        self.kept_out = np.empty((evidence.pool.n_threads, depth + 1, 2))

    cdef void widen(self, Py_ssize_t index, int thread_id) noexcept nogil:
        cdef int32_t* rule = &self.rules[index, 0]
        cdef Tally* kept_out = <Tally*>&self.kept_out[thread_id, 0, 0]
        cdef int32_t label = self.classes[index]
        cdef Py_ssize_t weakest, size = self.read_path(self.leaves[index], rule)
        cdef Tally covered
        while size and not self.evidence.pool.should_stop(thread_id):
            covered = self.count(rule, size, label, kept_out, thread_id)
            weakest = self.find_weakest(covered, kept_out, size)
            if weakest < 0:
                if self.pessimistic_rate(covered) < self.rate_of_guessing(label):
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
        cdef Py_ssize_t i, column = self.evidence.branches.column(condition)
        for i in range(size):
            if self.evidence.branches.column(rule[i]) == column and is_subset(
                &self.evidence.meeting[rule[i], 0], &self.evidence.meeting[condition, 0],
                self.evidence.n_words,
            ):
                return True
        return False

    cdef Tally count(
        self, const int32_t* rule, Py_ssize_t size, int32_t label, Tally* kept_out, int thread_id
    ) noexcept nogil:
        """Tally the rows that meet a rule, and those that each condition alone keeps out."""
        cdef Py_ssize_t i, word, n_words = self.evidence.n_words
        cdef Word* failing_one = &self.failing_one[thread_id, 0]
        cdef Word* failing_two = &self.failing_two[thread_id, 0]
        cdef const Word* of_class = &self.evidence.of_class[label, 0]
        cdef const double* weights = self.evidence.weights
        cdef const Word* meeting
        cdef Tally covered = Tally(0, 0)
        cdef Word rows
        memset(failing_one, 0, n_words * sizeof(Word))
        memset(failing_two, 0, n_words * sizeof(Word))
        memset(kept_out, 0, size * sizeof(Tally))
        failing_one[n_words - 1] = ~<Word>1 << (self.evidence.n_rows - 1) % WORD_ROWS  # no rows
        for i in range(size):
            meeting = &self.evidence.meeting[rule[i], 0]
            for word in range(n_words):
                failing_two[word] |= failing_one[word] & ~meeting[word]
                failing_one[word] |= ~meeting[word]
        for word in range(n_words):
            if not ~failing_two[word]:
                continue
            covered = plus(covered, tally(~failing_one[word], of_class[word], word, weights), 1)
            for i in range(size):
                rows = ~failing_two[word] & ~self.evidence.meeting[rule[i], word]
                if rows:
                    kept_out[i] = plus(kept_out[i], tally(rows, of_class[word], word, weights), 1)
        return covered

    cdef Py_ssize_t find_weakest(
        self, Tally covered, const Tally* kept_out, Py_ssize_t size
    ) noexcept nogil:
        """Of the conditions that can go, the one that leaves the lowest pessimistic rate; or -1."""
        cdef double pessimistic = self.pessimistic_rate(covered) + TOLERANCE
        cdef double observed = observed_rate(covered) + TOLERANCE
        cdef double rate, lowest = INFINITY
        cdef Py_ssize_t i, weakest = -1
        cdef Tally wider
        for i in range(size):
            wider = plus(covered, kept_out[i], 1)
            rate = self.pessimistic_rate(wider)
            if rate < lowest - TOLERANCE and (
                rate <= pessimistic or observed_rate(wider) <= observed
            ):
                weakest, lowest = i, rate
        return weakest

    cdef double pessimistic_rate(self, Tally rows) noexcept nogil:
        cdef double weight = rows.right + rows.wrong
        if rows.right < 1e-6:  # too light to estimate, which would read as no errors
            return 1
        return estimated_errors(self.confidence, weight, rows.wrong) / weight

    cdef double rate_of_guessing(self, int32_t label) noexcept nogil:
        return 1 - (self.evidence.class_weights[label] + 1) / (self.evidence.total_weight + 2)


cdef inline double observed_rate(Tally rows) noexcept nogil:
    return rows.wrong / (rows.right + rows.wrong) if rows.right else 1


cdef inline bint is_subset(const Word* some, const Word* rows, Py_ssize_t n_words) noexcept nogil:
    cdef Py_ssize_t word
    for word in range(n_words):
        if some[word] & ~rows[word]:
            return False
    return True


cdef void widen_job(void* widener, Py_ssize_t index, int thread_id) noexcept nogil:
    (<Widener>widener).widen(index, thread_id)
