# Grows classification trees in which a test has any number of branches. A subclass brings a
# judge and says which feature wins.
#
# - A category that no row of the node holds gets no branch. An empty interval gets a leaf with
#   the node's own class shares.
# - The table has no RANKS column.
# - `route` is where missing values go, in growing as in predicting.
from libc.stdint cimport int32_t

from ..grow.frontier cimport Frontier, OpenNode
from ..grow.grower cimport Grower
from ..split.node_columns cimport ColumnSlice
from ..split.workspace cimport ScanCallbacks
from ..tree.tree_view cimport Route
from .information_gain cimport Bench, Merit, Plan, Question
from .partition cimport Division
from .sorted_values cimport SortedValues


cdef struct Desk:  # one member's state
    Bench bench
    Question question
    Plan plan
    Division division
    int32_t* cursors


cdef class MultiwayGrower(Grower):
    cdef Py_ssize_t max_depth
    cdef double least_weight  # of each branch with rows; if rows are divided, of any two
    cdef Route route
    cdef SortedValues spectrum
    cdef Desk** desks

    # The index of the winning span, or -1.
    cdef Py_ssize_t choose(self, OpenNode* node, int thread_id, bint parallel) noexcept nogil
    # Fill in the member's plan; by default, by having the winner judged again.
    cdef void plan(self, ColumnSlice* winner, const Merit* merit, int thread_id) noexcept nogil

    cdef int furnish(self, ScanCallbacks judge, const void* policy, Py_ssize_t most_branches) except -1
    cdef const Merit* judge_all(self, OpenNode* node, int thread_id, bint parallel) noexcept nogil
    cdef Py_ssize_t break_tie(
        self, const OpenNode* node, const Merit* merits, Py_ssize_t winner, bint by_ratio
    ) noexcept nogil

    cdef void plan_presence(self, Plan* plan, Py_ssize_t feature) noexcept nogil
    cdef bint may_split(self, Py_ssize_t depth, double weight) noexcept nogil
    cdef bint divide(
        self, OpenNode* node, Py_ssize_t winner, Frontier* children, int thread_id, bint parallel
    ) noexcept nogil
    cdef bint add_children(self, OpenNode* node, Frontier* children, int thread_id) noexcept nogil
