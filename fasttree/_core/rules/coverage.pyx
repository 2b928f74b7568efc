# cython: initializedcheck=False
"""Rule coverage: the training rows that match each condition and each class."""

cimport cython
from libc.string cimport memset

import numpy as np

from ..base.fast_math cimport ceil_div
from .bitset cimport WORD_ROWS, count_words
from .conditions cimport BLOCK_ROWS, BLOCK_WORDS, END


@cython.final
cdef class RuleCoverage:
    """The rows on which rules are evaluated, and the threads that evaluate them."""

    def __cinit__(
        self, BranchConditions conditions not None, Matrix matrix not None,
        const int32_t[::1] labels, Py_ssize_t n_classes, const double[::1] weights,
        ThreadPool pool not None,
    ):
        cdef Py_ssize_t row
        self.conditions, self.matrix, self.labels, self.pool = conditions, matrix, labels, pool
        self.n_rows, self.n_words = matrix.n_rows, count_words(matrix.n_rows)
        self.n_classes = n_classes
        if weights is not None:
            self.weights, self.weights_array = &weights[0], weights
        self.class_weights = np.bincount(labels, self.weights_array, n_classes).astype(float)
        self.total_weight = np.sum(self.class_weights)
        self.matches = np.empty((conditions.size, self.n_words), np.uint64)
        self.of_class = np.zeros((n_classes, self.n_words), np.uint64)
        with nogil:
            for row in range(self.n_rows):
                self.of_class[labels[row], row // WORD_ROWS] |= <Word>1 << row % WORD_ROWS
            if conditions.size:
                pool.run(evaluate_job, <void*>self, ceil_div(matrix.n_rows, BLOCK_ROWS))
        pool.raise_if_stopped()

    cdef void evaluate_block(self, Py_ssize_t block) noexcept nogil:
        cdef Word* sets = &self.matches[0, block * BLOCK_WORDS]
        self.conditions.evaluate(self.matrix, block, sets, self.n_words)

    cdef void cover(self, const int32_t* rule, Word* rows) noexcept nogil:
        """Write the bitset of the rows that match a rule."""
        cdef Py_ssize_t word, n_words = self.n_words
        cdef const Word* matches
        memset(rows, 0xFF, n_words * sizeof(Word))
        while rule[0] != END:
            matches = &self.matches[rule[0], 0]
            for word in range(n_words):
                rows[word] &= matches[word]
            rule += 1


cdef void evaluate_job(void* coverage, Py_ssize_t block, int thread_id) noexcept nogil:
    (<RuleCoverage>coverage).evaluate_block(block)
