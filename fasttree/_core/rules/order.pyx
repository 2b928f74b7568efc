# cython: initializedcheck=False
"""C4.5rules' ordering: orders the classes, chooses the default, and drops rules that do no good."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memmove

import numpy as np

from ..split.node_stats cimport weight_at
from .bitset cimport Word, pop_row, weight_of
from .coverage cimport RuleCoverage

cdef double TOLERANCE = 1e-6  # rows


def order_rules(
    RuleCoverage coverage not None, const int32_t[:, ::1] rules, const int32_t[::1] classes,
    const int64_t[::1] class_starts,
):
    """The rules of the list, in order, and its default class.

    They come sorted by class, and keep their order within it.
    """
    cdef RuleOrderer orderer = RuleOrderer(coverage, classes, class_starts)
    with nogil:
        orderer.find_covers(rules)
        orderer.order_classes()
        orderer.choose_default()
        while not coverage.pool.should_stop(0) and orderer.drop_worst_rule():
            orderer.choose_default()
    coverage.pool.raise_if_stopped()
    return orderer.order.base[:orderer.size], orderer.default


@cython.final
@cython.internal
cdef class RuleOrderer:
    cdef RuleCoverage coverage
    cdef const int32_t[::1] classes
    cdef const int64_t[::1] class_starts
    cdef Word[:, ::1] covers  # by rule
    cdef Word[:, ::1] false_positives  # by class: the rows of other classes that its rules cover
    cdef int32_t[::1] order
    cdef Py_ssize_t size, default
    cdef int32_t[::1] waiting  # classes that have rules, and no position yet
    cdef Word[::1] matched_once, matched_twice  # rows that match at least so many rules
    cdef int32_t[::1] first  # by row: the position of its first matching rule
    cdef double[::1] benefits  # by position: the weight a rule corrects, less what it spoils
    cdef double[::1] uncovered  # by class

    def __cinit__(
        self, RuleCoverage coverage, const int32_t[::1] classes, const int64_t[::1] class_starts
    ):
        self.coverage, self.classes, self.class_starts = coverage, classes, class_starts
        self.covers = np.empty((len(classes), coverage.n_words), np.uint64)
        self.false_positives = np.zeros_like(coverage.of_class)
        self.order = np.empty(len(classes), np.int32)
        self.waiting = np.unique(classes)
        self.matched_once = np.zeros(coverage.n_words, np.uint64)
        self.matched_twice = np.zeros_like(self.matched_once)
        self.first = np.empty(coverage.n_rows, np.int32)
        self.benefits, self.uncovered = np.empty(len(classes)), np.empty(coverage.n_classes)

    cdef void find_covers(self, const int32_t[:, ::1] rules) noexcept nogil:
        cdef Py_ssize_t rule, word, label
        for rule in range(rules.shape[0]):
            self.coverage.cover(&rules[rule, 0], &self.covers[rule, 0])
            label = self.classes[rule]
            for word in range(self.coverage.n_words):
                self.false_positives[label, word] |= (
                    self.covers[rule, word] & ~self.coverage.of_class[label, word]
                )

    cdef void order_classes(self) noexcept nogil:
        """Next comes the class with the fewest false positives among the rows still uncovered."""
        cdef Py_ssize_t i, best, n_waiting = self.waiting.shape[0]
        cdef double errors, min_errors
        while n_waiting and not self.coverage.pool.should_stop(0):
            best, min_errors = 0, INFINITY
            for i in range(n_waiting):
                errors = self.uncovered_weight(&self.false_positives[self.waiting[i], 0])
                if errors < min_errors - TOLERANCE:
                    best, min_errors = i, errors
            self.append_class(self.waiting[best])
            n_waiting -= 1
            remove_first(&self.waiting[best], n_waiting - best)

    cdef void append_class(self, Py_ssize_t label) noexcept nogil:
        cdef Py_ssize_t rule, word
        for rule in range(self.class_starts[label], self.class_starts[label + 1]):
            self.order[self.size] = rule
            self.size += 1
            for word in range(self.coverage.n_words):
                self.matched_once[word] |= self.covers[rule, word]

    cdef double uncovered_weight(self, const Word* rows) noexcept nogil:
        cdef Py_ssize_t word
        cdef double total = 0
        for word in range(self.coverage.n_words):
            total += weight_of(rows[word] & ~self.matched_once[word], word, self.coverage.weights)
        return total

    cdef void choose_default(self) noexcept nogil:
        """The majority class of the uncovered rows; in a tie, the more frequent among all rows."""
        cdef Py_ssize_t label
        cdef double lead
        self.default = 0
        for label in range(self.coverage.n_classes):
            self.uncovered[label] = self.uncovered_weight(&self.coverage.of_class[label, 0])
            lead = self.uncovered[label] - self.uncovered[self.default]
            if -TOLERANCE <= lead <= TOLERANCE:
                lead = (
                    self.coverage.class_weights[label] - self.coverage.class_weights[self.default]
                )
            if lead > TOLERANCE:
                self.default = label

    cdef bint drop_worst_rule(self) noexcept nogil:
        """Drop the rule with the least benefit, the last in a tie, unless every rule has some."""
        cdef Py_ssize_t position, rule, word, worst = -1
        cdef double min_benefit = 2 * TOLERANCE
        self.find_benefits()
        for position in range(self.size - 1, -1, -1):
            if self.benefits[position] < min_benefit - TOLERANCE:
                worst, min_benefit = position, self.benefits[position]
        if worst < 0:
            return False
        rule = self.order[worst]
        for word in range(self.coverage.n_words):
            self.matched_once[word] &= self.matched_twice[word] | ~self.covers[rule, word]
        self.size -= 1
        remove_first(&self.order[worst], self.size - worst)
        return True

    cdef void find_benefits(self) noexcept nogil:
        """Compare each row's first rule with its second, or with the default if it has none."""
        cdef Py_ssize_t position, word, rule
        cdef Word rows, first_matches
        self.matched_once[:], self.matched_twice[:] = 0, 0
        for position in range(self.size):
            rule, self.benefits[position] = self.order[position], 0
            for word in range(self.coverage.n_words):
                rows = self.covers[rule, word] & ~self.matched_twice[word]
                if not rows:
                    continue
                first_matches = rows & ~self.matched_once[word]
                self.add_benefits(rows ^ first_matches, word, self.classes[rule])
                self.matched_twice[word] |= rows ^ first_matches
                self.matched_once[word] |= first_matches
                while first_matches:
                    self.first[pop_row(&first_matches, word)] = position
        for word in range(self.coverage.n_words):
            self.add_benefits(
                self.matched_once[word] & ~self.matched_twice[word], word, self.default
            )

    cdef inline void add_benefits(
        self, Word rows, Py_ssize_t word, Py_ssize_t fallback
    ) noexcept nogil:
        cdef Py_ssize_t row, position, label
        while rows:
            row = pop_row(&rows, word)
            position, label = self.first[row], self.coverage.labels[row]
            self.benefits[position] += weight_at(self.coverage.weights, row) * (
                <int>(label == self.classes[self.order[position]]) - <int>(label == fallback)
            )


cdef inline void remove_first(int32_t* items, Py_ssize_t n_after) noexcept nogil:
    memmove(items, items + 1, n_after * sizeof(int32_t))
