# Grows the whole subtree of a small node at once, from a compact copy of its rows
# (split/small_table.pxd). The subtree is the one that CART's builder would grow node by node.
from libc.stdint cimport int32_t, uint64_t

from ..split.small_table cimport MAX_SMALL_FEATURES, SmallTable
from .frontier cimport OpenNode
from .grower cimport Grower
from .node_builder cimport LinkedNode
from .stopping cimport StoppingRules


cdef struct PendingNode:
    LinkedNode* record
    uint64_t seed
    int32_t n_rows, depth


cdef struct SmallSubtrees:  # one thread's
    SmallTable* table  # NULL if the tree's settings need the general search
    PendingNode* stack


cdef int small_subtrees_allocate(
    SmallSubtrees* subtrees, Grower grower, const StoppingRules* rules
) except -1

# Leaves the node's rows in the order of the leaves. The caller frees the node.
cdef void grow_small_subtree(
    SmallSubtrees subtrees, Grower grower, const StoppingRules* rules, const OpenNode* root,
    int thread_id,
) noexcept nogil


cdef inline bint is_small(SmallSubtrees subtrees, const OpenNode* node) noexcept nogil:
    return (
        subtrees.table != NULL and node.n_rows <= subtrees.table.max_rows
        and node.n_slices <= MAX_SMALL_FEATURES
    )
