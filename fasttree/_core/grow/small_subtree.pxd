# Grows the whole subtree of a small node at once, from a compact copy of its codes
# (split/small_node.pxd). The subtree is the one that CART's builder would grow node by node.
from ..split.small_node cimport SmallTable
from .frontier cimport OpenNode
from .grower cimport Grower
from .stopping cimport StoppingRules


# Whether the tree's settings allow that. It must also be grown depth first.
cdef bint allows_small_subtrees(Grower grower, const StoppingRules* rules) noexcept

# Leaves the node's rows in the order of the leaves. The caller frees the node.
cdef void grow_small_subtree(
    Grower grower, const StoppingRules* rules, const OpenNode* root, SmallTable* table,
    int thread_id,
) noexcept nogil
