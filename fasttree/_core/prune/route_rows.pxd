# Depth-first traversal of a fitted tree by weighted rows, one node at a time, for pruning.
#
# - `visits` is a stack of nodes that rows have reached. Splitting a visit reorders its rows but
#   keeps them together, and they stay valid until an earlier visit is popped.
# - Fractional rows are copied when their visit is popped, and not before.
# - Rows that stop at an internal node make a visit to NO_NODE: one for all the missing values, and
#   one for each category that has no branch.
# - Once the pool has stopped, nothing more is pushed, so every loop over the stack ends.
from libc.stdint cimport int32_t, uint32_t

from ..base.radix_sort cimport SortedEntry
from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport Matrix
from ..split.targets cimport TargetData
from ..tree.tree_view cimport TreeNodes


cdef enum:
    NO_NODE = -1


cdef struct NodeVisit:
    int32_t node, parent
    Py_ssize_t start, n_rows
    double weight
    Py_ssize_t missing_start, n_missing
    double fraction  # of the weight of those missing rows
    Py_ssize_t top  # the end of the rows that are in use


cdef class RowTraversal:
    cdef const TreeNodes* nodes
    cdef const TargetData* targets
    cdef Matrix matrix
    cdef ThreadPool pool
    cdef object owners
    cdef bint learns_fractions  # from the rows at hand, rather than from the tree's weights
    cdef bint has_all_branches  # so that a category without one is unseen, and counts as missing
    cdef bint has_fractional_rows, has_binary_path
    cdef Py_ssize_t rows_since_check

    cdef uint32_t* rows
    cdef double* weights
    cdef Py_ssize_t row_capacity, weight_capacity
    cdef NodeVisit* visits
    cdef Py_ssize_t n_visits, visit_capacity
    cdef SortedEntry* order  # these two have one per row of the matrix
    cdef SortedEntry* scratch
    cdef double* densified  # a CSC column by row, and zero between uses; or NULL

    cdef void push(self, NodeVisit visit) noexcept nogil
    cdef NodeVisit pop(self) noexcept nogil
    # Push a visit for each branch that the rows take at `node`, in order.
    cdef void split_visit(self, NodeVisit visit, Py_ssize_t node) noexcept nogil
    cdef bint is_weighted(self) noexcept nogil

    cdef Py_ssize_t find_keys(self, NodeVisit visit, Py_ssize_t node) noexcept nogil
    cdef bint gather_values(self, NodeVisit visit, Py_ssize_t feature, double* out) noexcept nogil
    cdef void split_binary(self, NodeVisit visit, Py_ssize_t node) noexcept nogil
    cdef void permute(self, NodeVisit visit) noexcept nogil
    cdef double sum_weights(self, Py_ssize_t start, Py_ssize_t n_rows) noexcept nogil
    cdef void distribute_missing(
        self, NodeVisit missing, Py_ssize_t node, Py_ssize_t first_visit
    ) noexcept nogil
    cdef bint reserve_rows(self, Py_ssize_t n_rows) noexcept nogil
