# The sparse engine: traversal of CSR rows along chains of the zero branch.
#
# A row is zero in nearly every feature that it is asked about, so the child that takes zero is
# stored right after its parent. The row runs along that chain, with no load that waits for another,
# until it comes to a feature for which it stores a value.
#
# - A chain ends in a node on the inner feature `n_inner`, which every row counts as storing.
# - A row marks the inner feature of each stored value with the value's index plus the row's number.
#   So no two rows have the same mark, and marks never need erasing.
from libc.stdint cimport int32_t, int64_t

from ..base.arena cimport Arena
from ..data.matrix cimport Matrix
from ..tree.feature_map cimport FeatureMap
from ..tree.tree_view cimport TreeNodes


cdef struct SparseNode:
    double threshold  # NaN if the split is more than one comparison
    int32_t feature  # inner
    int32_t other  # the position of the child that does not take zero; at a chain's end, the leaf


cdef struct SparseTree:
    SparseNode* nodes
    int32_t* positions  # by node of the source tree
    int32_t* source_nodes  # by position
    const TreeNodes* source


cdef int compile_sparse(
    SparseTree* tree, const TreeNodes* source, const FeatureMap* features, Arena* arena
) except -1

# Write the leaves of some rows, by tree and then by row. `marks` runs from index -1, for unused
# features, to `n_inner`, and is filled with -1 before the first call for a matrix.
cdef void traverse_sparse(
    const SparseTree* trees, Py_ssize_t n_trees, const FeatureMap* features, Matrix matrix,
    Py_ssize_t start, Py_ssize_t n_rows, int64_t* marks, int32_t* leaves,
) noexcept nogil
