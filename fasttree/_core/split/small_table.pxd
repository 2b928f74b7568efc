# A compact copy of the rows of one small subtree, with a SIMD lane for each feature that varies in
# it. The subtree's nodes are searched there (small_node.pxd), and no slice is partitioned for them.
#
# - A row's id is its position in the subtree's root.
# - For exact splits a key is a code, and there are at most SMALL_ROWS rows. A numeric feature with
#   missing values has a second lane, in which their key is -1.
# - For random splits a key is a value, or NaN. If every feature is tried, there are as many rows as
#   fit in the L2 cache. A categorical feature's keys are drawn anew for each node.
from libc.stdint cimport int32_t, uint16_t, uint32_t

from ..base.arena cimport Arena
from .node_columns cimport ColumnSlice
from .small_node_kernel cimport GROUP_LANES, LaneGroup, SmallNode
from .splitter cimport Splitter
from .targets cimport TargetData


cdef enum:
    MAX_SMALL_FEATURES = 128
    MAX_LANES = 2 * MAX_SMALL_FEATURES


cdef enum LaneKind:
    NUMERIC
    MISSING_LEFT  # follows the feature's NUMERIC lane
    FEW_CATEGORIES
    MANY_CATEGORIES


cdef struct Lanes:
    LaneGroup* groups
    int32_t[MAX_LANES] features
    LaneKind[MAX_LANES + 1] kinds  # NUMERIC after the last
    Py_ssize_t size
    bint are_all_numeric


cdef struct SmallTable:  # one thread's
    Py_ssize_t max_rows
    bint is_random
    uint32_t* rows  # by id
    uint16_t* ids  # of the subtree's rows, node by node
    uint16_t* sides  # by position in the node: 1 if its split sends the row right
    SmallNode node
    Lanes all, drawn
    ColumnSlice[MAX_SMALL_FEATURES] slices  # for a root that has none
    int32_t* lane_of  # by feature, among `all`; -1 if it has none


# The caller checks whether the arena is exhausted.
cdef SmallTable* small_table_allocate(
    Splitter splitter, const TargetData* targets, Arena* arena
) noexcept nogil

# `table.node` must be the root. `slices` are its own, or NULL.
cdef void small_table_fill(
    SmallTable* table, Splitter splitter, int thread_id, const ColumnSlice* slices,
    Py_ssize_t n_slices,
) noexcept nogil

# Copy the lanes of the features that `table.node` draws to `table.drawn`, in the order of the draw.
cdef void draw_lanes(SmallTable* table, Splitter splitter, int thread_id) noexcept nogil


cdef inline double* keys_of(const Lanes* lanes, size_t lane) noexcept nogil:
    """By id, with a stride of GROUP_LANES."""
    return lanes.groups[lane // GROUP_LANES].keys + lane % GROUP_LANES


cdef inline double* score_of(const Lanes* lanes, size_t lane) noexcept nogil:
    return &lanes.groups[lane // GROUP_LANES].scores[lane % GROUP_LANES]
