# cython: initializedcheck=False
"""The training rows, as sets."""

cimport cython
from libc.string cimport memset

import numpy as np

from .bitset cimport WORD_ROWS, words_for
from .conditions cimport BLOCK_WORDS, END, count_blocks


@cython.final
cdef class RuleCoverage:
    """What rules are judged on, and the team that judges them."""

    def __cinit__(
        self, BranchConditions branches not None, Matrix matrix not None, const int32_t[::1] labels,
        Py_ssize_t n_classes, const double[::1] weights, ThreadPool pool not None,
    ):
        cdef Py_ssize_t row
        self.branches, self.matrix, self.labels, self.pool = branches, matrix, labels, pool
        self.n_rows, self.n_words = matrix.n_rows, words_for(matrix.n_rows)
        self.n_classes = n_classes
        if weights is not None:
            self.weights, self.owner_of_weights = &weights[0], weights
        self.class_weights = np.bincount(labels, self.owner_of_weights, n_classes).astype(float)
        self.total_weight = np.sum(self.class_weights)
        self.meeting = np.empty((branches.size, self.n_words), np.uint64)
        self.of_class = np.zeros((n_classes, self.n_words), np.uint64)
        with nogil:
            for row in range(self.n_rows):
                self.of_class[labels[row], row // WORD_ROWS] |= <Word>1 << row % WORD_ROWS
            pool.run(mark_job, <void*>self, count_blocks(matrix) if branches.size else 0)
        pool.raise_if_stopped()

    cdef void cover(self, const int32_t* rule, Word* rows) noexcept nogil:
        """Write the rows that meet a rule."""
        cdef Py_ssize_t word, n_words = self.n_words
        cdef const Word* meeting
        memset(rows, 0xFF, n_words * sizeof(Word))
        while rule[0] != END:
            meeting = &self.meeting[rule[0], 0]
            for word in range(n_words):
                rows[word] &= meeting[word]
            rule += 1


cdef void mark_job(void* evidence, Py_ssize_t block, int thread_id) noexcept nogil:
    cdef Word* sets = &(<RuleCoverage>evidence).meeting[0, block * BLOCK_WORDS]
    (<RuleCoverage>evidence).branches.mark(
        (<RuleCoverage>evidence).matrix, block, sets, (<RuleCoverage>evidence).n_words
    )
