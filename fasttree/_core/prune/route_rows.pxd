# A descent sends weighted rows down a finished tree, node by node and depth first.
#
# - `visits` is a stack of nodes that rows have reached. Dividing a visit reorders its rows but
#   keeps them together, and they stay valid until a visit from before it is popped.
# - Rows that are divided by weight are copied when their visit is popped, not before.
# - Rows that end at an inner node make a visit to NO_NODE: all that miss the tested value, or all
#   that hold one category which has no branch.
# - Once the team has stopped, nothing more is pushed, so every loop over the stack ends.
from libc.stdint cimport int32_t, uint32_t

from ..base.radix_sort cimport SortedEntry
from ..base.thread_pool cimport ThreadPool
from ..data.matrix cimport Matrix
from ..split.targets cimport TargetData
from ..tree.tree_view cimport Nodes


cdef enum:
    NO_NODE = -1


cdef struct Visit:
    int32_t node, parent
    Py_ssize_t start, n_rows
    double weight
    Py_ssize_t stray_start, n_strays
    double share  # of the strays' weight
    Py_ssize_t top  # of the rows in use


cdef class RowTraversal:
    cdef const Nodes* nodes
    cdef const TargetData* goal
    cdef Matrix matrix
    cdef ThreadPool pool
    cdef object owners
    cdef bint learns_shares  # from the rows at hand, rather than from the tree's weights
    cdef bint has_all_branches  # so that a category without one is unseen, and counts as missing
    cdef bint met_strays
    cdef Py_ssize_t rows_since_check

    cdef uint32_t* rows
    cdef double* weights
    cdef Py_ssize_t room
    cdef Visit* visits
    cdef Py_ssize_t n_visits, visit_room
    cdef SortedEntry* order  # these two have one per row of the matrix
    cdef SortedEntry* spare

    cdef void push(self, Visit visit) noexcept nogil
    cdef Visit pop(self) noexcept nogil
    # Push a visit for each branch that the rows take at the node `test`, in order.
    cdef void divide(self, Visit visit, Py_ssize_t test) noexcept nogil
    cdef bint is_weighted(self) noexcept nogil

    cdef Py_ssize_t find_keys(self, Visit visit, Py_ssize_t test) noexcept nogil
    cdef void halve(self, Visit visit, Py_ssize_t test) noexcept nogil
    cdef void permute(self, Visit visit) noexcept nogil
    cdef double weigh(self, Py_ssize_t start, Py_ssize_t n_rows) noexcept nogil
    cdef void add_strays(self, Visit strays, Py_ssize_t test, Py_ssize_t base) noexcept nogil
    cdef bint reserve(self, Py_ssize_t n_rows) noexcept nogil
