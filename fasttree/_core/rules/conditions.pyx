# cython: initializedcheck=False
"""Rule matching: the rows that match each condition, and each row's first matching rule."""

cimport cython

import numpy as np

from ..base.fast_math cimport ceil_div
from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport ExactValue
from ..tree.tree_view cimport TreeNodes, find_branch
from .bitset cimport count_words, pop_row


@cython.final
cdef class BranchConditions:
    """Some branches of a tree, as conditions."""

    def __cinit__(
        self, TreeView tree not None, const int32_t[::1] split_nodes, const int32_t[::1] branches
    ):
        self.tree, self.split_nodes, self.branches = tree, split_nodes, branches
        self.size = len(split_nodes)

    def find_first_match(self, const int32_t[:, ::1] rules, Matrix matrix not None, int n_threads):
        """For each row, the first rule that it matches, or the number of rules if there is none."""
        if self.size == 0:  # no rule has a condition
            return np.zeros(matrix.n_rows, np.intp)
        cdef FirstMatchSearch search = FirstMatchSearch(self, rules, matrix, n_threads)
        cdef ThreadPool pool = ThreadPool(n_threads)
        with pool, nogil:
            pool.run(match_job, <void*>search, ceil_div(matrix.n_rows, BLOCK_ROWS))
        return search.first_matches.base

    cdef int32_t column(self, Py_ssize_t condition) noexcept nogil:
        return self.tree.nodes.feature[self.split_nodes[condition]]

    cdef void evaluate(
        self, Matrix matrix, Py_ssize_t block, Word* sets, Py_ssize_t stride
    ) noexcept nogil:
        """Write a block's part of each condition's bitset. The bitsets are `stride` words apart."""
        cdef ExactValue[BLOCK_ROWS] values
        cdef Py_ssize_t condition, row, word, column = -1, start = block * BLOCK_ROWS
        cdef Py_ssize_t n = min(<Py_ssize_t>BLOCK_ROWS, matrix.n_rows - start)
        for condition in range(self.size):
            if self.column(condition) != column:
                column = self.column(condition)
                for row in range(n):
                    values[row] = matrix.value_at(start + row, column)
            for word in range(count_words(n)):
                row = word * WORD_ROWS
                sets[condition * stride + word] = rows_taking_branch(
                    &self.tree.nodes, self.split_nodes[condition], self.branches[condition],
                    values + row, min(<Py_ssize_t>WORD_ROWS, n - row),
                )


cdef inline Word rows_taking_branch(
    const TreeNodes* nodes, Py_ssize_t node, int32_t branch, const ExactValue* values, Py_ssize_t n
) noexcept nogil:
    cdef Word rows = 0
    cdef Py_ssize_t row
    for row in range(n):
        rows |= <Word>(find_branch(nodes, node, values[row]) == branch) << row
    return rows


@cython.final
@cython.internal
cdef class FirstMatchSearch:
    """The state of one call of `find_first_match`."""

    cdef BranchConditions conditions
    cdef const int32_t[:, ::1] rules
    cdef Matrix matrix
    cdef Word[:, :, ::1] matches  # by thread, condition and word of the block
    cdef Py_ssize_t[::1] first_matches

    def __cinit__(
        self, BranchConditions conditions, const int32_t[:, ::1] rules, Matrix matrix, int n_threads
    ):
        self.conditions, self.rules, self.matrix = conditions, rules, matrix
        self.matches = np.empty((n_threads, conditions.size, BLOCK_WORDS), np.uint64)
        self.first_matches = np.full(matrix.n_rows, len(rules), np.intp)

    cdef void match(self, Py_ssize_t block, int thread_id) noexcept nogil:
        cdef Word* matches = &self.matches[thread_id, 0, 0]
        cdef Py_ssize_t word, first = block * BLOCK_WORDS
        self.conditions.evaluate(self.matrix, block, matches, BLOCK_WORDS)
        for word in range(first, min(first + BLOCK_WORDS, count_words(self.matrix.n_rows))):
            self.match_word(word, matches + word - first)

    cdef void match_word(self, Py_ssize_t word, const Word* matches) noexcept nogil:
        cdef const int32_t* condition
        cdef Py_ssize_t n_past_end = max((word + 1) * WORD_ROWS - self.matrix.n_rows, 0)
        cdef Word rows, undecided = ~<Word>0 >> n_past_end  # a rule may have no conditions
        cdef Py_ssize_t rule
        for rule in range(self.rules.shape[0]):
            rows, condition = undecided, &self.rules[rule, 0]
            while rows and condition[0] != END:
                rows &= matches[<Py_ssize_t>condition[0] * BLOCK_WORDS]
                condition += 1
            undecided &= ~rows
            while rows:
                self.first_matches[pop_row(&rows, word)] = rule


cdef void match_job(void* search, Py_ssize_t block, int thread_id) noexcept nogil:
    (<FirstMatchSearch>search).match(block, thread_id)
