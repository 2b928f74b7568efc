# Leaf-wise (best-first) tree grower: it always splits the leaf that gains most.
#
# - It never sees a row. A subclass partitions the rows and builds histograms, wherever they are.
# - Nodes are numbered as they are made, so siblings are adjacent.
# - A node's random numbers depend only on its path from the root.
from libc.stdint cimport int8_t, int32_t, uint8_t, uint64_t

from ..base.arena cimport Arena
from ..base.random cimport splitmix64
from .binned_data cimport BinnedData
from .histogram cimport PackedGradHess
from .interactions cimport InteractionFilter
from .leaf_values cimport NodeRecord
from .row_partition cimport NodeRows, QuantizationScale
from .split_finder cimport SplitContext, SplitInfo


cdef struct GrowerParams:  # limits and penalties, in the units of the unquantised gradients
    Py_ssize_t max_leaves, max_depth, min_samples_leaf, max_features, max_thresholds
    double l1, l2, min_gain, subsample
    double typical_weight  # of a row: under 1 if a few heavy rows hold much of the total
    bint has_heavy_rows  # by their weights, or possibly by their hessians


cdef struct SplitRetry:  # a feature whose best split left one side too few rows, one of them heavy
    int32_t feature
    double[2] extra_hessian  # as in `Regularization`


cdef struct GrowingNode:
    SplitContext context
    SplitInfo split
    bint is_open  # a leaf whose split is worth making
    PackedGradHess* histogram  # or NULL
    NodeRows* row_ranges  # by shard, if the rows are on this machine
    GrowingNode* parent  # NULL in the root
    int32_t first_child  # 0 in a leaf
    int32_t depth
    Py_ssize_t n_rows  # that are sampled
    uint8_t* feature_mask  # by rank, during the search; NULL for all features
    SplitRetry* retries  # NULL unless some rows are heavy
    Py_ssize_t n_retries


cdef class LeafwiseGrower:
    cdef BinnedData data
    cdef GrowerParams params
    cdef const int8_t[::1] monotonic_cst  # by column; empty if there are no constraints
    cdef InteractionFilter interactions  # or None
    cdef Arena arena
    cdef bint failed  # out of memory, or interrupted
    cdef Py_ssize_t n_nodes, max_nodes
    cdef GrowingNode* nodes
    cdef QuantizationScale scale
    cdef double noise_gain
    cdef double max_hessian_per_row  # so that one heavy row does not count as many rows of a leaf
    cdef double* column_gains  # if not NULL, raised to each column's best gain in any node

    # For a subclass to override. `partition` sets the children's `n_rows` and may correct their
    # totals, or returns False if it cannot. Each node's search ends with `finalize_split`.
    cdef bint partition(
        self, GrowingNode* node, GrowingNode* children, PackedGradHess* totals
    ) noexcept nogil
    cdef void find_split(self, GrowingNode* node) noexcept nogil
    cdef void find_child_splits(
        self, GrowingNode* node, GrowingNode* smaller, GrowingNode* larger
    ) noexcept nogil
    cdef void close_node(self, GrowingNode* node) noexcept nogil

    # For a subclass to call. Before growth it sets `scale` and the root's `n_rows`.
    cdef void grow_from_root(
        self, PackedGradHess total, double squared_gradients, uint64_t seed
    ) noexcept nogil
    # Once they have their `n_rows`. Returns the side with fewer.
    cdef int init_children(
        self, GrowingNode* node, GrowingNode* children, const PackedGradHess* totals
    ) noexcept nogil
    cdef void write_record(self, Py_ssize_t node_id, NodeRecord* record) noexcept nogil
    cdef bint may_split(self, const GrowingNode* node) noexcept nogil
    cdef void sample_features(self, GrowingNode* node, uint8_t* mask) noexcept nogil
    cdef void scan_features(
        self, const GrowingNode* node, Py_ssize_t first, Py_ssize_t stop, SplitInfo* best
    ) noexcept nogil
    cdef void finalize_split(self, GrowingNode* node) noexcept nogil


cpdef Py_ssize_t count_drawn_features(
    Py_ssize_t max_features, Py_ssize_t n_splittable, Py_ssize_t n_features
) noexcept nogil


cdef inline uint64_t tree_seed(uint64_t seed, uint64_t round_, uint64_t output) noexcept nogil:
    return splitmix64(splitmix64(seed + round_) + output)
