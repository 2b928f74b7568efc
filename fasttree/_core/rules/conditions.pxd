# The conditions of rules. Each is a branch of a tree, and a row matches it if the split sends the
# whole row down that branch. So rules compare values exactly as trees do.
#
# - Conditions are numbered in the order of their columns.
# - A rule is a row of a matrix: the numbers of its conditions, and then at least one END. A rule
#   that is matched against rows has at least one condition.
# - Nothing here changes once it is made, so any number of threads may share it.
from libc.stdint cimport int32_t

from ..data.matrix cimport Matrix
from ..tree.tree_view cimport TreeView
from .bitset cimport WORD_ROWS, Word


cdef enum:
    END = -1
    BLOCK_WORDS = 8  # a block of rows fills one cache line of each bitset
    BLOCK_ROWS = BLOCK_WORDS * WORD_ROWS


cdef class BranchConditions:
    cdef TreeView tree
    cdef const int32_t[::1] split_nodes  # the node that each condition branches from
    cdef const int32_t[::1] branches  # and which of its children it leads to, counted from 0
    cdef readonly Py_ssize_t size

    cdef int32_t column(self, Py_ssize_t condition) noexcept nogil
    cdef void evaluate(
        self, Matrix matrix, Py_ssize_t block, Word* sets, Py_ssize_t stride
    ) noexcept nogil
