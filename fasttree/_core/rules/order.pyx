# cython: initializedcheck=False
"""Put rules in order, choose the default class, and drop the rules that the list can spare."""

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memmove

import numpy as np

from .bitset cimport Word, pop_row, weigh
from .coverage cimport RuleCoverage, weight_of_row

cdef double TOLERANCE = 1e-6  # rows


def order_rules(
    RuleCoverage evidence not None, const int32_t[:, ::1] rules, const int32_t[::1] classes,
    const int64_t[::1] class_starts,
):
    """The rules of the list, in order, and its default class.

    They come sorted by class, and keep their order within it.
    """
    cdef Arranger arranger = Arranger(evidence, classes, class_starts)
    with nogil:
        arranger.find_covers(rules)
        arranger.order_classes()
        arranger.choose_default()
        while not evidence.pool.should_stop(0) and arranger.drop_worst_rule():
            arranger.choose_default()
    evidence.pool.raise_if_stopped()
    return arranger.order.base[:arranger.size], arranger.default


@cython.final
@cython.internal
cdef class Arranger:
    cdef RuleCoverage evidence
    cdef const int32_t[::1] classes
    cdef const int64_t[::1] class_starts
    cdef Word[:, ::1] covers  # by rule
    cdef Word[:, ::1] mistaken  # by class: the rows of other classes that its rules cover
    cdef int32_t[::1] order
    cdef Py_ssize_t size, default
    cdef int32_t[::1] waiting  # classes that have rules, and no place yet
    cdef Word[::1] met_once, met_twice  # rows that meet so many rules of the list, or more
    cdef int32_t[::1] first  # by row: the place of the first rule that it meets
    cdef double[::1] benefits  # by place: the weight that a rule fixes, less that which it spoils
    cdef double[::1] uncovered  # by class

    def __cinit__(
        self, RuleCoverage evidence, const int32_t[::1] classes, const int64_t[::1] class_starts
    ):
        self.evidence, self.classes, self.class_starts = evidence, classes, class_starts
        self.covers = np.empty((len(classes), evidence.n_words), np.uint64)
        self.mistaken = np.zeros_like(evidence.of_class)
        self.order = np.empty(len(classes), np.int32)
        self.waiting = np.unique(classes)
        self.met_once = np.zeros(evidence.n_words, np.uint64)
        self.met_twice = np.zeros_like(self.met_once)
        self.first = np.empty(evidence.n_rows, np.int32)
        self.benefits, self.uncovered = np.empty(len(classes)), np.empty(evidence.n_classes)

    cdef void find_covers(self, const int32_t[:, ::1] rules) noexcept nogil:
        cdef Py_ssize_t rule, word, label
        for rule in range(rules.shape[0]):
            self.evidence.cover(&rules[rule, 0], &self.covers[rule, 0])
            label = self.classes[rule]
            for word in range(self.evidence.n_words):
                self.mistaken[label, word] |= (
                    self.covers[rule, word] & ~self.evidence.of_class[label, word]
                )

    cdef void order_classes(self) noexcept nogil:
        """Next comes the class with the fewest false positives among the rows still uncovered."""
        cdef Py_ssize_t i, best, n_waiting = self.waiting.shape[0]
        cdef double errors, fewest
        while n_waiting and not self.evidence.pool.should_stop(0):
            best, fewest = 0, INFINITY
            for i in range(n_waiting):
                errors = self.weigh_uncovered(&self.mistaken[self.waiting[i], 0])
                if errors < fewest - TOLERANCE:
                    best, fewest = i, errors
            self.append_class(self.waiting[best])
            n_waiting -= 1
            close_gap(&self.waiting[best], n_waiting - best)

    cdef void append_class(self, Py_ssize_t label) noexcept nogil:
        cdef Py_ssize_t rule, word
        for rule in range(self.class_starts[label], self.class_starts[label + 1]):
            self.order[self.size] = rule
            self.size += 1
            for word in range(self.evidence.n_words):
                self.met_once[word] |= self.covers[rule, word]

    cdef double weigh_uncovered(self, const Word* rows) noexcept nogil:
        cdef Py_ssize_t word
        cdef double total = 0
        for word in range(self.evidence.n_words):
            total += weigh(rows[word] & ~self.met_once[word], word, self.evidence.weights)
        return total

    cdef void choose_default(self) noexcept nogil:
        """The commonest class of the uncovered rows; of equals, the commoner among all rows."""
        cdef Py_ssize_t label
        cdef double lead
        self.default = 0
        for label in range(self.evidence.n_classes):
            self.uncovered[label] = self.weigh_uncovered(&self.evidence.of_class[label, 0])
            lead = self.uncovered[label] - self.uncovered[self.default]
            if -TOLERANCE <= lead <= TOLERANCE:
                lead = (
                    self.evidence.class_weights[label] - self.evidence.class_weights[self.default]
                )
            if lead > TOLERANCE:
                self.default = label

    cdef bint drop_worst_rule(self) noexcept nogil:
        """Drop the rule of least benefit, the last of equals, unless every rule has some."""
        cdef Py_ssize_t place, word, worst = -1
        cdef double least = 2 * TOLERANCE
        self.find_benefits()
        for place in range(self.size - 1, -1, -1):
            if self.benefits[place] < least - TOLERANCE:
                worst, least = place, self.benefits[place]
        if worst < 0:
            return False
        for word in range(self.evidence.n_words):
            self.met_once[word] &= self.met_twice[word] | ~self.covers[self.order[worst], word]
        self.size -= 1
        close_gap(&self.order[worst], self.size - worst)
        return True

    cdef void find_benefits(self) noexcept nogil:
        """Compare each row's first rule with its second, or with the default if it has none."""
        cdef Py_ssize_t place, word, rule
        cdef Word rows, firsts
        self.met_once[:], self.met_twice[:] = 0, 0
        for place in range(self.size):
            rule, self.benefits[place] = self.order[place], 0
            for word in range(self.evidence.n_words):
                rows = self.covers[rule, word] & ~self.met_twice[word]
                if not rows:
                    continue
                firsts = rows & ~self.met_once[word]
                self.credit(rows ^ firsts, word, self.classes[rule])
                self.met_twice[word] |= rows ^ firsts
                self.met_once[word] |= firsts
                while firsts:
                    self.first[pop_row(&firsts, word)] = place
        for word in range(self.evidence.n_words):
            self.credit(self.met_once[word] & ~self.met_twice[word], word, self.default)

    cdef inline void credit(self, Word rows, Py_ssize_t word, Py_ssize_t fallback) noexcept nogil:
        cdef Py_ssize_t row, place, label
        while rows:
            row = pop_row(&rows, word)
            place, label = self.first[row], self.evidence.labels[row]
            self.benefits[place] += weight_of_row(self.evidence.weights, row) * (
                <int>(label == self.classes[self.order[place]]) - <int>(label == fallback)
            )


cdef inline void close_gap(int32_t* gap, Py_ssize_t n_after) noexcept nogil:
    memmove(gap, gap + 1, n_after * sizeof(int32_t))
