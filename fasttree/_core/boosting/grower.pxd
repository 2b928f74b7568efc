# Grows one tree from histograms of gradients, always making the split that gains most. It never
# sees a row: a subclass divides the rows and counts them, wherever they are.
#
# - Nodes are numbered as they are made, so siblings are adjacent.
# - A node's random numbers depend on its path alone.
from libc.math cimport ldexp, logb
from libc.stdint cimport int8_t, int32_t, uint8_t, uint64_t

from ..base.arena cimport Arena
from ..base.random cimport splitmix64
from .binned_data cimport BinnedData
from .histogram cimport Cell
from .leaf_values cimport NodeRecord
from .losses cimport GradientSums
from .row_partition cimport NodeRows, Units
from .split_finder cimport Offer, Question


cdef struct GrowerParams:  # the limits and penalties, in the units of the slopes
    Py_ssize_t max_leaves, max_depth, min_samples_leaf, max_features, max_thresholds
    double l1, l2, min_gain, subsample
    double typical_weight  # of a row: under 1 if a few heavy ones hold much of the total
    bint has_heavy_rows  # by their weights, or possibly by their hessians


cdef enum:
    MAX_RETRIES = 32  # columns of one node


cdef struct Retry:  # a column whose best split gave a side too few rows, one of them heavy
    int32_t lane
    double[2] more_hessian  # as in `Objective`


cdef struct GrowingNode:  # a node
    Question question
    Offer offer
    bint is_open  # a leaf whose offer is worth taking
    Cell* histogram  # or NULL
    NodeRows* row_ranges  # by shard, if the rows are here
    int32_t first_child  # 0 in a leaf
    int32_t depth
    Py_ssize_t n_rows  # of the sample
    uint8_t* is_drawn  # by rank of lane, while it is searched; NULL for all
    Retry* retries  # NULL unless some rows are heavy
    Py_ssize_t n_retries


cdef class LeafwiseGrower:
    cdef BinnedData bins
    cdef GrowerParams shape
    cdef const int8_t[::1] monotonic_cst  # by column; empty if there are none
    cdef Arena arena
    cdef bint failed  # for want of memory
    cdef Py_ssize_t n_nodes, most_nodes
    cdef GrowingNode* nodes
    cdef uint8_t* drawn  # two rows of flags
    cdef Units units
    cdef double chance_gain
    cdef double max_hessian_per_row  # so that a heavy row does not count as many rows of a leaf

    # For a subclass to supply. `divide` sets the children's `n_rows` and may correct their totals,
    # or else says that it cannot. A search ends with `weigh_offer` for each node that may split.
    cdef bint divide(self, GrowingNode* node, GrowingNode* children, Cell* totals) noexcept nogil
    cdef void search(self, GrowingNode* node) noexcept nogil
    cdef void search_children(self, GrowingNode* node, GrowingNode* smaller, GrowingNode* larger) noexcept nogil
    cdef void close(self, GrowingNode* node) noexcept nogil

    # The root has its `n_rows`, and `squares` is the sum of those of their gradients.
    cdef void grow_from(self, Cell total, double squares, uint64_t seed) noexcept nogil
    cdef void write_record(self, Py_ssize_t place, NodeRecord* record) noexcept nogil
    cdef bint may_split(self, const GrowingNode* node) noexcept nogil
    cdef void draw_columns(self, GrowingNode* node, uint8_t* flags) noexcept nogil
    cdef void offer_lanes(
        self, const GrowingNode* node, Py_ssize_t first, Py_ssize_t stop, Offer* best
    ) noexcept nogil
    cdef void weigh_offer(self, GrowingNode* node) noexcept nogil

    cdef double gain_of(self, const GrowingNode* node) noexcept nogil
    cdef void open(self, GrowingNode* node, Cell total, uint64_t seed) noexcept nogil
    cdef GrowingNode* best_leaf(self) noexcept nogil
    cdef void split(self, GrowingNode* node) noexcept nogil
    cdef void think_again(self, GrowingNode* node, const GrowingNode* too_few, int side) noexcept nogil
    cdef Retry* retry_of(self, const GrowingNode* node, Py_ssize_t lane) noexcept nogil
    cdef const Question* question_for(
        self, const GrowingNode* node, Py_ssize_t lane, Question* scratch
    ) noexcept nogil
    cdef void sharpen(self, GrowingNode* node) noexcept nogil
    cdef int trend_of(self, Py_ssize_t column) noexcept nogil


cdef inline uint64_t tree_seed(uint64_t seed, uint64_t round_, uint64_t output) noexcept nogil:
    return splitmix64(splitmix64(seed + round_) + output)


cdef inline Units units_for(GradientSums sizes, Py_ssize_t n_rows) noexcept nogil:
    """Powers of two, so that the order in which the sizes were summed does not show."""
    cdef double room = 2147483647.0 * 0.999 - n_rows  # for rounding
    return Units(
        ldexp(1, <int>logb(room / max(sizes.gradients, 1e-30))),
        ldexp(1, <int>logb(room / max(sizes.hessians, 1e-30))),
    )
