# cython: initializedcheck=False
"""Which rows meet each condition, and which rule of a list each row meets first."""

cimport cython

import numpy as np

from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport ExactValue
from ..tree.tree_view cimport Nodes, branch_for
from .bitset cimport WORD_ROWS, pop_row, words_for


cdef enum:
    BLOCK_ROWS = BLOCK_WORDS * WORD_ROWS


@cython.final
cdef class BranchConditions:
    """Some branches of a tree, as conditions."""

    def __cinit__(self, TreeView tree not None, const int32_t[::1] tests, const int32_t[::1] ranks):
        self.tree, self.tests, self.ranks, self.size = tree, tests, ranks, len(tests)

    def find_first_match(self, const int32_t[:, ::1] rules, Matrix matrix not None, int n_threads):
        """For each row, the first rule that it meets, or the number of rules if it meets none."""
        if self.size == 0:  # no rule has a condition
            return np.zeros(matrix.n_rows, np.intp)
        cdef Matcher matcher = Matcher(self, rules, matrix, n_threads)
        cdef ThreadPool pool = ThreadPool(n_threads)
        with pool, nogil:
            pool.run(match_job, <void*>matcher, count_blocks(matrix))
        return matcher.firsts.base

    cdef int32_t column(self, Py_ssize_t condition) noexcept nogil:
        return self.tree.nodes.feature[self.tests[condition]]

    cdef void mark(
        self, Matrix matrix, Py_ssize_t block, Word* sets, Py_ssize_t stride
    ) noexcept nogil:
        """Write the rows of a block that meet each condition, `stride` words apart."""
        cdef ExactValue[BLOCK_ROWS] values
        cdef Py_ssize_t condition, row, word, column = -1, start = block * BLOCK_ROWS
        cdef Py_ssize_t n = min(<Py_ssize_t>BLOCK_ROWS, matrix.n_rows - start)
        for condition in range(self.size):
            if self.column(condition) != column:
                column = self.column(condition)
                for row in range(n):
                    values[row] = matrix.value_at(start + row, column)
            for word in range(words_for(n)):
                row = word * WORD_ROWS
                sets[condition * stride + word] = rows_down_branch(
                    &self.tree.nodes, self.tests[condition], self.ranks[condition],
                    values + row, min(<Py_ssize_t>WORD_ROWS, n - row),
                )


cdef Py_ssize_t count_blocks(Matrix matrix) noexcept nogil:
    return (matrix.n_rows + BLOCK_ROWS - 1) // BLOCK_ROWS


cdef inline Word rows_down_branch(
    const Nodes* nodes, Py_ssize_t test, int32_t rank, const ExactValue* values, Py_ssize_t n
) noexcept nogil:
    cdef Word rows = 0
    cdef Py_ssize_t row
    for row in range(n):
        rows |= <Word>(branch_for(nodes, test, values[row]) == rank) << row
    return rows


@cython.final
@cython.internal
cdef class Matcher:
    """One call's rows on their way down a list of rules."""

    cdef BranchConditions branches
    cdef const int32_t[:, ::1] rules
    cdef Matrix matrix
    cdef Word[:, :, ::1] meeting  # by member, condition and word of the block
    cdef Py_ssize_t[::1] firsts

    def __cinit__(
        self, BranchConditions branches, const int32_t[:, ::1] rules, Matrix matrix, int n_threads
    ):
        self.branches, self.rules, self.matrix = branches, rules, matrix
        self.meeting = np.empty((n_threads, branches.size, BLOCK_WORDS), np.uint64)
        self.firsts = np.full(matrix.n_rows, len(rules), np.intp)

    cdef void match(self, Py_ssize_t block, int thread_id) noexcept nogil:
        cdef Word* meeting = &self.meeting[thread_id, 0, 0]
        cdef Py_ssize_t word, first = block * BLOCK_WORDS
        self.branches.mark(self.matrix, block, meeting, BLOCK_WORDS)
        for word in range(first, min(first + BLOCK_WORDS, words_for(self.matrix.n_rows))):
            self.match_word(word, meeting + word - first)

    cdef void match_word(self, Py_ssize_t word, const Word* meeting) noexcept nogil:
        cdef const int32_t* condition
        cdef Word rows, undecided = ~<Word>0
        cdef Py_ssize_t rule
        for rule in range(self.rules.shape[0]):
            rows, condition = undecided, &self.rules[rule, 0]
            while rows and condition[0] != END:
                rows &= meeting[<Py_ssize_t>condition[0] * BLOCK_WORDS]
                condition += 1
            undecided &= ~rows
            while rows:
                self.firsts[pop_row(&rows, word)] = rule


cdef void match_job(void* matcher, Py_ssize_t block, int thread_id) noexcept nogil:
    (<Matcher>matcher).match(block, thread_id)
