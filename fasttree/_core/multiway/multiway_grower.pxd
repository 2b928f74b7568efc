# The base of the C4.5 and ID3 growers: classification trees whose splits have any number of
# branches. A subclass supplies the scan callbacks, and chooses the feature.
#
# - A category that no row of the node has gets no branch. An empty interval gets a leaf with the
#   node's own class probabilities.
# - The table has no RANKS column.
# - Missing values follow `missing_route`, in training as in prediction.
from libc.stdint cimport int32_t

from ..grow.frontier cimport Frontier, OpenNode
from ..grow.grower cimport Grower
from ..split.node_columns cimport ColumnSlice
from ..split.workspace cimport ScanCallbacks
from ..tree.tree_view cimport MissingRoute
from .information_gain cimport FeatureGain, MultiwaySplit, ScanContext, ScanRequest
from .partition cimport MultiwayPartition
from .sorted_values cimport SortedValues


cdef struct MultiwayState:  # one thread's
    ScanContext context
    ScanRequest request
    MultiwaySplit split
    MultiwayPartition partition
    int32_t* cursors


cdef class MultiwayGrower(Grower):
    cdef Py_ssize_t max_depth
    cdef double min_weight  # of each non-empty branch; with fractional rows, of any two
    cdef MissingRoute missing_route
    cdef SortedValues sorted_values
    cdef MultiwayState** states

    # The index of the winning slice, or -1.
    cdef Py_ssize_t choose_split(self, OpenNode* node, int thread_id, bint parallel) noexcept nogil
    # Fill in the thread's `split`; by default, by scanning the winner again.
    cdef void describe_split(
        self, ColumnSlice* winner, const FeatureGain* result, int thread_id
    ) noexcept nogil

    cdef int set_up(
        self, ScanCallbacks callbacks, const void* params, Py_ssize_t max_branches
    ) except -1
    cdef const FeatureGain* scan_features(
        self, OpenNode* node, int thread_id, bint parallel
    ) noexcept nogil
    cdef Py_ssize_t break_tie(
        self, const OpenNode* node, const FeatureGain* gains, Py_ssize_t winner, bint by_ratio
    ) noexcept nogil

    cdef void describe_presence(self, MultiwaySplit* split, Py_ssize_t feature) noexcept nogil
    cdef bint may_split(self, Py_ssize_t depth, double weight) noexcept nogil
    cdef bint split_node(
        self, OpenNode* node, Py_ssize_t winner, Frontier* children, int thread_id, bint parallel
    ) noexcept nogil
    cdef bint add_children(self, OpenNode* node, Frontier* children, int thread_id) noexcept nogil
