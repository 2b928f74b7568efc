# The search of the nodes of a subtree of at most SMALL_ROWS rows, which most nodes of a full tree
# are. The subtree's codes are copied once into a compact table, with a SIMD lane for each feature
# that varies (small_node_kernel.pxd). No slice is partitioned after that.
#
# - A row's id is its position in the subtree's root, and a node is a bitset of ids.
# - A numeric feature with missing values has a second lane, in which they go left.
# - The split is the one that the splitter finds, except that its `score` may be rounded up.
from libc.stdint cimport int32_t, uint32_t, uint64_t

from ..base.arena cimport Arena
from .best_split cimport Split
from .node_columns cimport ColumnSlice
from .node_stats cimport NodeStats
from .small_node_kernel cimport SMALL_ROWS, LaneGroup, SmallNode
from .splitter cimport Splitter


cdef enum:
    MAX_SMALL_FEATURES = 128


cdef enum LaneKind:
    NUMERIC
    MISSING_LEFT  # follows the feature's NUMERIC lane
    FEW_CATEGORIES
    MANY_CATEGORIES


cdef struct Lanes:
    LaneGroup* groups
    int32_t[2 * MAX_SMALL_FEATURES + 1] features
    LaneKind[2 * MAX_SMALL_FEATURES + 1] kinds
    Py_ssize_t size
    bint are_all_numeric


cdef struct SmallTable:  # one thread's
    uint32_t[SMALL_ROWS] rows  # by id
    Py_ssize_t n_rows
    SmallNode node
    Lanes all, drawn
    ColumnSlice[MAX_SMALL_FEATURES] slices  # for a root that has none
    int32_t* lane_of  # by feature, among `all`; -1 if it has none


cdef SmallTable* small_table_allocate(Py_ssize_t n_columns, Arena* arena) noexcept nogil

# Copy the codes of the table's `rows`. `slices` are the root's, or NULL to copy every feature.
cdef void small_table_fill(
    SmallTable* table, Splitter splitter, const ColumnSlice* slices, Py_ssize_t n_slices
) noexcept nogil

# The caller has set `table.node`. Returns the ids that go left, or 0 if there is no split.
cdef uint32_t find_small_split(
    SmallTable* table, Splitter splitter, uint64_t seed, int thread_id, Split* split
) noexcept nogil
