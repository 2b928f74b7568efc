# Grows the whole subtree of a node from a copy of its rows that fits in the cache
# (split/local_table.pxd). The subtree is the one that would grow from the table.
from ..split.local_table cimport LocalTable
from .frontier cimport OpenNode
from .grower cimport Grower
from .stopping cimport StoppingRules


# Once the grower has its `sample`. `local.max_rows` is left as it is if no copy would pay.
cdef int local_subtrees_allocate(LocalTable* local, Grower grower) except -1

# Leaves the node's rows in the order of the leaves, and frees the node.
cdef void grow_local_subtree(
    LocalTable* local, Grower grower, const OpenNode* root, int thread_id
) noexcept nogil

# Whether the subtree is likely to read more values than the copy does.
cdef bint repays_copy(
    Grower grower, const StoppingRules* rules, const OpenNode* node
) noexcept nogil


cdef inline bint suits_local_copy(
    const LocalTable* local, Grower grower, const StoppingRules* rules, const OpenNode* node,
    int thread_id,
) noexcept nogil:
    return (
        node.n_rows <= local.max_rows
        and grower.workspaces[thread_id].stats.targets != &local.targets
        and repays_copy(grower, rules, node)
    )
